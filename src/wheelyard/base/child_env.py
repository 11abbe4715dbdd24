"""The variables that each kind of child process gets. No other module hands on the caller's environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from wheelyard.base import secrets

# None of these variables can name a compiler, a header or a library.
_HARMLESS = re.compile(
    r"HOME|USER|LOGNAME|TMPDIR|CI|(HTTPS?|NO|ALL)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO",
    re.IGNORECASE,
)
_STEERS_A_BUILD = re.compile(
    r"(C|CXX|CPP|LD)FLAGS|CC|CXX|CL|LINK|C(PLUS)?_INCLUDE_PATH|CPATH|(DY)?(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH"
    r"|ARCHFLAGS|(CMAKE|SKBUILD|CONDA|CCACHE)_.*|VIRTUAL_ENV|PYTHON(PATH|HOME)|MACOSX_DEPLOYMENT_TARGET"
)
# cibuildwheel gets the project's settings already resolved. wheelyard writes the CI summary, once for all cells.
_NOT_FOR_CIBUILDWHEEL = re.compile(r"CIBW_(?!CACHE_PATH|DEBUG_).*|GITHUB_STEP_SUMMARY")
# These settings are for the user's environments, and must not affect wheelyard's. Indexes reach uv in a file.
_NOT_FOR_UV = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME)"
    r"|UV_(PYTHON|SYSTEM_PYTHON|RESOLUTION|PRERELEASE|OVERRIDE|NO_CACHE|NO_CONFIG|OFFLINE)"
    r"|UV_(DEFAULT_INDEX|INDEX|INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS)"
)
_INSTALLERS = re.compile(r"(PIP|UV)_.*")
# What a process needs to run, to reach the network and to see its GPU.
_FOR_TESTS = re.compile(
    rf"{_HARMLESS.pattern}|PATH|LANG|LANGUAGE|LC_ALL|LC_CTYPE|TZ|DOTNET_ROOT"
    r"|CUDA_(VISIBLE_DEVICES|DEVICE_ORDER)|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES)"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|TE?MP|USER(NAME|PROFILE)|(LOCAL)?APPDATA"
    r"|PROGRAM(DATA|FILES|FILES\(X86\))|PROCESSOR_ARCHITECTURE|NUMBER_OF_PROCESSORS",
    re.IGNORECASE,
)
_FOR_UPLOADS = re.compile(
    r"(TWINE|UV_PUBLISH|PDM_PUBLISH|HATCH_INDEX|POETRY_PYPI_TOKEN)_\w+|(FLIT|MATURIN)_(PASSWORD|PYPI_TOKEN)"
    r"|(TEST_?)?PYPI_(API_)?(TOKEN|PASSWORD)"
)
# Trusted publishing gets its token with these variables.
_OF_THE_CI_IDENTITY = re.compile(r"ACTIONS_ID_TOKEN_\w+")
_FOR_TWINE = re.compile(r"TWINE_\w+")
_REGISTRY_LOGIN = re.compile(r"WHEELYARD_REGISTRY_\w+")
_PROXY = re.compile(r"(HTTPS?|ALL)_PROXY", re.IGNORECASE)
_FOR_CIBUILDWHEEL = re.compile(r"CIBW_.*")
_FOR_GIT = re.compile(r"GIT_CONFIG_.*")
# A git hook sets these for its own repository.
_NOT_FOR_GIT = re.compile(r"GIT_(DIR|INDEX_FILE|WORK_TREE)")
_SCCACHES_OWN = re.compile(r"SCCACHE_.*|ACTIONS_RUNTIME_TOKEN")
_SCCACHE_STORAGE = re.compile(r"(SCCACHE|AWS|AZURE)_.*|ACTIONS_(CACHE_\w+|RESULTS_URL|RUNTIME_TOKEN)")


def is_ordinary(name: str) -> bool:
    """Return whether tests get a variable by default, as they do PATH. Passing such a variable does not make it secret."""
    return bool(_FOR_TESTS.fullmatch(name))


def is_for_uploads(name: str) -> bool:
    return bool(_FOR_UPLOADS.fullmatch(name))


def passed(names: Iterable[str]) -> dict[str, str]:
    """Return the variables that a project asks for by name, as in `environment-pass`, except upload credentials."""
    return {name: os.environ[name] for name in names if name in os.environ and not is_for_uploads(name)}


def tool() -> dict[str, str]:
    """Return the environment for pinned tools and probes, which run no project code and log in nowhere."""
    return _without_secrets()


def logging_in() -> dict[str, str]:
    """Return the environment for logging in to a registry or a git host.

    Credential helpers may need any secret that is not known to be for another program.
    """
    theirs = _without_upload_credentials()
    for pattern in (_INSTALLERS, _REGISTRY_LOGIN, _SCCACHES_OWN):
        theirs = _without(pattern, theirs)
    return _without_secrets() | {name: value for name, value in theirs.items() if not secrets.has_owner(name)}


def pip_config() -> dict[str, str]:
    """Return the environment for asking pip what its settings are."""
    return _without_secrets() | _only(_INSTALLERS, _without_upload_credentials())


def git() -> dict[str, str]:
    """Return the environment for git commands that log in nowhere."""
    return _for_git(_without_secrets() | _only(_FOR_GIT, _without_upload_credentials()))


def git_fetch(names: Iterable[str]) -> dict[str, str]:
    """Return the environment for fetching a repository. `names` lists the fetched project's secrets."""
    return _for_git(logging_in() | passed(names))


def uv(*, logs_in: bool = False) -> dict[str, str]:
    """Return the environment for uv.

    uv runs the setup.py of any package that has no wheel, so it gets secrets only with `logs_in`, for a keyring.
    """
    return _without(_NOT_FOR_UV, logging_in() if logs_in else _without_secrets())


def pip() -> dict[str, str]:
    """Return the environment in which pip installs wheelyard's tools. The user's indexes reach pip in a file."""
    return _without(_INSTALLERS, uv())


def uv_settings() -> dict[str, str]:
    """Return the `UV_*` variables that a job passes on to its installer."""
    return {name: value for name, value in uv().items() if name.startswith("UV_")}


def local_build() -> dict[str, str]:
    """Return the environment for a build by the local route, and for its repair."""
    return _only(_HARMLESS, _without_upload_credentials()) | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}


def desktop_build() -> dict[str, str]:
    """Return the environment for a build on macOS or Windows, whose compilers need many variables."""
    return _without(_STEERS_A_BUILD, _without_secrets()) | {"PYTHONUTF8": "1"}


def cibuildwheel(base: dict[str, str] | None = None) -> dict[str, str]:
    """Return the environment for cibuildwheel. If it builds on the host, `base` is the build's environment."""
    given = _without_secrets() if base is None else base
    return _without(_NOT_FOR_CIBUILDWHEEL, given)


def cibuildwheel_settings() -> dict[str, str]:
    """Return the caller's `CIBW_*` variables."""
    return _only(_FOR_CIBUILDWHEEL, _without_upload_credentials())


def sccache_server() -> dict[str, str]:
    """Return the variables that locate sccache's shared storage and log in to it."""
    return _only(_SCCACHE_STORAGE, _without_upload_credentials())


def signing_hook(names: Iterable[str]) -> dict[str, str]:
    """Return the environment for `after-repair`: that of `logging_in`, for a signer, and the variables in `names`."""
    return logging_in() | passed(names)


def tests() -> dict[str, str]:
    """Return the basic variables, such as PATH, that tests get on this machine. A project must ask for any others."""
    return _only(_FOR_TESTS, _without_upload_credentials())


def proxies() -> dict[str, str]:
    """Return the variables that name a proxy, and those that say which hosts to reach without it."""
    named = _only(_PROXY, _without_upload_credentials())
    return named | passed(["NO_PROXY", "no_proxy"]) if named else {}


def container_tests() -> dict[str, str]:
    """Return the variables that tests in a container get on top of the image's own, as under cibuildwheel."""
    return passed(["CI"])


def docs_builder() -> dict[str, str]:
    """Return the environment for building documentation. A project gets its own secrets through `passed`."""
    return {
        name: value for name, value in _without_secrets().items() if name not in ("PYTHONPATH", "PYTHONHOME")
    }


def ci_identity() -> dict[str, str]:
    """Return the variables with which a GitHub job that has `id-token: write` proves its identity."""
    return _only(_OF_THE_CI_IDENTITY, dict(os.environ))


def attesting() -> dict[str, str]:
    """Return the environment for signing attestations with the CI job's identity."""
    return _without_secrets() | ci_identity()


def upload() -> dict[str, str]:
    """Return the environment for twine.

    `TWINE_REPOSITORY*` is left out, since wheelyard names the repository. So are empty `TWINE_*`
    variables, since CI passes an unset secret as an empty string.
    """
    own = _only(_FOR_TWINE, dict(os.environ)) | ci_identity()
    may_use_a_keyring = not own.get("TWINE_PASSWORD")
    others = logging_in() if may_use_a_keyring else _without_secrets()
    return {
        name: value
        for name, value in (others | own).items()
        if not name.startswith("TWINE_REPOSITORY") and (value or not name.startswith("TWINE_"))
    }


def forget_unset_azure_secrets() -> None:
    """Remove Azure's placeholders for unset secrets from this process's environment.

    Azure hands a step the text `$(NAME)` for a secret that is not set, as in a fork's pull request. The
    variable is then absent for the noxfile's other sessions too.
    """
    if os.environ.get("TF_BUILD"):
        for name in list(os.environ):
            if os.environ[name].upper() == f"$({name.upper()})":
                del os.environ[name]


def _only(pattern: re.Pattern[str], variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if pattern.fullmatch(name)}


def _without(pattern: re.Pattern[str], variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not pattern.fullmatch(name)}


def _without_upload_credentials() -> dict[str, str]:
    """Return the environment without upload credentials, or any variable that copies their values."""
    given = dict(os.environ)
    passwords = {value for name, value in _only(_FOR_UPLOADS, given).items() if secrets.is_secret(name)}
    passwords = set(filter(secrets.is_worth_hiding, passwords))
    others = _without(_OF_THE_CI_IDENTITY, _without(_FOR_UPLOADS, given))
    return {name: value for name, value in others.items() if value not in passwords}


def _without_secrets() -> dict[str, str]:
    """Return the environment without secrets.

    A proxy's address stays, with its password, since nothing could be reached without it.
    """
    everything = _without_upload_credentials()
    open_to_all = {
        name: value
        for name, value in everything.items()
        if not secrets.is_secret(name) and not secrets.has_login(value)
    }
    return open_to_all | _only(_PROXY, everything)


def _for_git(given: dict[str, str]) -> dict[str, str]:
    """Adjust an environment so that git neither writes to the user's index nor waits for a password."""
    return _without(_NOT_FOR_GIT, given) | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
