"""The variables that each kind of child process gets. No other module hands on the caller's environment."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable

from wheelyard.base import secrets

# Nothing here can name a compiler, a header or a library.
_HARMLESS = re.compile(
    r"HOME|USER|LOGNAME|TMPDIR|TZ|CI|(HTTPS?|NO|ALL)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO",
    re.IGNORECASE,
)
_STEERS_A_BUILD = re.compile(
    r"(C|CXX|CPP|LD)FLAGS|CC|CXX|CL|LINK|C(PLUS)?_INCLUDE_PATH|CPATH|(DY)?(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH"
    r"|ARCHFLAGS|(CMAKE|SKBUILD|CONDA|CCACHE)_.*|VIRTUAL_ENV|PYTHON(PATH|HOME)|MACOSX_DEPLOYMENT_TARGET"
)
# What to build and how to test is wheelyard's business. It also writes the CI summary, once for all cells.
_NOT_FOR_CIBUILDWHEEL = re.compile(
    r"CIBW_(BUILD|SKIP|PLATFORM|OUTPUT_DIR|ARCHS.*|TEST_COMMAND.*)|GITHUB_STEP_SUMMARY"
)
# Settings for the user's own environments, which must not steer ours.
_NOT_FOR_UV = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME)|UV_(PYTHON|SYSTEM_PYTHON|RESOLUTION|PRERELEASE|OVERRIDE|NO_CACHE)"
)
_NOT_FOR_TESTS = re.compile(
    r"PYTHON\w+|PYTEST_\w+|VIRTUAL_ENV|CONDA_PREFIX|UV_\w+|ACTIONS_ID_TOKEN\w+|TWINE_\w+"
)
# A git hook sets these for its own repository.
_NOT_FOR_GIT = re.compile(r"GIT_(DIR|INDEX_FILE|WORK_TREE)")
_SCCACHE_STORAGE = re.compile(r"(SCCACHE|AWS|AZURE)_.*|ACTIONS_(CACHE_\w+|RESULTS_URL|RUNTIME_TOKEN)")


def _only(pattern: re.Pattern[str], variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if pattern.fullmatch(name)}


def _without(pattern: re.Pattern[str], variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not pattern.fullmatch(name)}


def _everything() -> dict[str, str]:
    return dict(os.environ)


def without_secrets(variables: dict[str, str]) -> dict[str, str]:
    """The variables whose names do not mark them as credentials."""
    return {name: value for name, value in variables.items() if not secrets.is_secret(name)}


def passed(names: Iterable[str]) -> dict[str, str]:
    """The caller's variables that a project asks for by name, as in `environment-pass`."""
    return {name: os.environ[name] for name in names if name in os.environ}


def tool() -> dict[str, str]:
    """For programs that run none of the project's code: the container engine, the pinned tools and probes."""
    return _everything()


def git() -> dict[str, str]:
    """git must neither write to the user's index nor wait for a password."""
    return _without(_NOT_FOR_GIT, _everything()) | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}


def uv() -> dict[str, str]:
    return _without(_NOT_FOR_UV, _everything())


def local_build() -> dict[str, str]:
    """For the local route, and for the repair after it."""
    return _only(_HARMLESS, _everything()) | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}


def desktop_build() -> dict[str, str]:
    """For builds on macOS and Windows, whose compilers need much of the environment."""
    return _without(_STEERS_A_BUILD, without_secrets(_everything())) | {"PYTHONUTF8": "1"}


def cibuildwheel(base: dict[str, str] | None = None) -> dict[str, str]:
    """For cibuildwheel. `base` is the build's own environment, where it builds on the host."""
    return _without(_NOT_FOR_CIBUILDWHEEL, without_secrets(_everything()) if base is None else base)


def sccache_server() -> dict[str, str]:
    """Where the shared objects are, and the credentials for that storage."""
    return _only(_SCCACHE_STORAGE, _everything())


def signing_hook() -> dict[str, str]:
    """For `after-repair`, which needs whatever credentials its signer takes."""
    return _everything()


def wheel_tests() -> dict[str, str]:
    """For `verify`: no credentials, and nothing that leads Python or pytest out of the new environment."""
    return _without(_NOT_FOR_TESTS, without_secrets(_everything()))


def native_tests() -> dict[str, str]:
    return without_secrets(_everything())


def docs_builder(declared_secrets: Collection[str]) -> dict[str, str]:
    """`declared_secrets` are those of all the projects. Each gets its own through `passed`."""
    hidden = {*declared_secrets, "PYTHONPATH", "PYTHONHOME"}
    return {name: value for name, value in without_secrets(_everything()).items() if name not in hidden}


def upload() -> dict[str, str]:
    """For twine. wheelyard names the repository, and CI gives a secret that is not set as an empty string."""
    return {
        name: value
        for name, value in _everything().items()
        if not name.startswith("TWINE_REPOSITORY") and (value or not name.startswith("TWINE_"))
    }
