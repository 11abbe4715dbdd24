"""Running uv, which makes every Python environment, and turning its failures into errors that name the index.

uv can also run in a container, where it asks the image's own Python which wheels it accepts.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import (
    cache,
    certificates,
    child_env,
    errors,
    files,
    host,
    pip_settings,
    process,
    secrets,
    shell,
    web,
)
from wheelyard.base.errors import CommandError, OfflineError, PackageIndexError, WheelyardError
from wheelyard.base.memo import once
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains import containers
from wheelyard.toolchains.containers import Container, Mounts
from wheelyard.toolchains.engine import Engine, Image
from wheelyard.toolchains.pinned import package_sources
from wheelyard.toolchains.pinned.package_sources import PackageSources

# The versions of glibc that uv has a platform for.
_GLIBC_MINORS = (17, 28, *range(31, 41))
_COMPILE = ("pip", "compile", "-", "--no-header", "--no-annotate", "--no-sources", "--quiet")
_NO_RETRIES = {"UV_HTTP_RETRIES": "0"}
# Set while no index can be reached. Every call still tries the network, but without retries.
_network_is_down = threading.Event()
_ADDRESS = r"(\w+://[^\s)`]+)"
_REFUSAL = re.compile(rf"An index (?:URL )?\({_ADDRESS}\).*?(40[13] \w+)")
_FAILED_REQUEST = re.compile(rf"(?:Failed to fetch:?|for url) [`(]?{_ADDRESS}")
_STATUS = re.compile(r"HTTP status \w+ error \(([^)]+)\)")
_CERTIFICATE = re.compile(r"invalid peer certificate|certificate verify failed")
_NO_CONNECTION = re.compile(r"dns error|tcp connect error|\(Connect\)\s+\S+ operation timed out")
_CHECK_LOGIN = "Check its user name and password."
_STATIC_BUILDS = ("x86_64", "aarch64")
_PATHS_OF_THE_HOST = ("UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "SSL_CLIENT_CERT")


@dataclass(frozen=True)
class Answer:
    """The output of a uv command."""

    lines: list[str]
    unreachable: str = ""
    """The reason that uv had to use only its cache, or an empty string if it did not."""

    def note(self, what: str) -> str:
        """Return a note for a record that `what` came from the cache, or an empty string if the index answered."""
        return f"{what} came from uv's cache, since {self.unreachable}" if self.unreachable else ""


Runner = Callable[[Sequence[str | Path], str, PackageSources, Mapping[str, str]], process.Result]
"""A function that starts uv, given its arguments, standard input, package sources and extra variables."""


@dataclass(frozen=True)
class ResolverTarget:
    """A Python to choose packages for: uv's options that describe it, and a runner if uv cannot run on this host."""

    options: tuple[str | Path, ...]
    runner: Runner | None = None


def run(
    *arguments: str | Path,
    what: str,
    remedy: str = "",
    requirements: Iterable[str] = (),
    sources: PackageSources | None = None,
    env: Mapping[str, str] | None = None,
    needs_network: bool = False,
    runner: Runner | None = None,
) -> Answer:
    """Run uv, with `requirements` on standard input.

    If no index can be reached, use uv's cache, unless `needs_network` is set. Raise for any other failure.
    """
    sources = sources or package_sources.user_sources()
    stdin = "".join(f"{line}\n" for line in requirements)

    def attempt(more: Mapping[str, str]) -> list[str]:
        result = (runner or _on_this_host)(arguments, stdin, sources, {**(env or {}), **more})
        return _lines_of(result, what, remedy)

    unreachable = "UV_OFFLINE is set" if _is_told_to_stay_offline() else ""
    if not unreachable:
        try:
            return Answer(attempt(_NO_RETRIES if _network_is_down.is_set() else {}))
        except _UnreachableIndexError as error:
            if _reaches_any_index(sources):
                _network_is_down.clear()
                raise
            _network_is_down.set()
            unreachable = error.message
    remedy_offline = "Check the network, and run again."
    if needs_network:
        raise OfflineError(f"{what} needs the network, and {unreachable}", remedy_offline)
    try:
        return Answer(attempt({"UV_OFFLINE": "1"}), unreachable)
    except CommandError as error:
        message = f"{what} needs more than the cache has, and {unreachable}"
        raise OfflineError(message, remedy_offline, excerpt=error.excerpt) from None


def resolve(
    requirements: Sequence[str],
    for_python: ResolverTarget,
    *options: str | Path,
    what: str,
    remedy: str = "",
    sources: PackageSources | None = None,
    needs_network: bool = False,
) -> Answer:
    """Resolve requirements, and return one pinned line for each package that they need."""
    if not requirements:
        return Answer([])
    require_access(requirements[0], sources)
    return run(
        *_COMPILE,
        *for_python.options,
        *options,
        runner=for_python.runner,
        what=what,
        remedy=remedy,
        requirements=requirements,
        sources=sources,
        needs_network=needs_network,
    )


@functools.cache
def executable() -> str:
    import uv

    return os.fsdecode(uv.find_uv_bin())


def base_python() -> str:
    """Return the interpreter that wheelyard's own virtual environment was made from."""
    return str(getattr(sys, "_base_executable", sys.executable))


def python_of(environment: Path) -> Path:
    return environment / host.SCRIPTS / f"python{host.EXE}"


def site_of(environment: Path) -> Path:
    """Return an environment's site-packages folder."""
    return next(environment.glob("Lib/site-packages" if host.WINDOWS else "lib/*/site-packages"))


def constraint_files() -> list[str]:
    """Return the user's own constraint files, which apply to everything but wheelyard's tools."""
    named = (os.environ.get("UV_CONSTRAINT") or pip_settings.get("constraint")).split()
    return [name if "://" in name else str(Path(name).resolve()) for name in named]


def variables() -> dict[str, str]:
    """Return the environment variables for uv and pip, apart from those that name package sources.

    uv is told to copy files and not link them, so that no edit of an environment reaches its cache.
    """
    defaults = {
        "UV_CACHE_DIR": str(cache.subfolder("uv")),
        "UV_NO_PROGRESS": "1",
        "UV_NO_WRAP": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "SSL_CLIENT_CERT": certificates.of_the_user(),
    }
    found = defaults | child_env.uv_settings() | certificates.variables()
    found |= {"UV_LINK_MODE": "copy", "UV_CONSTRAINT": " ".join(constraint_files())}
    return {name: value for name, value in found.items() if value}


def config_texts(sources: PackageSources) -> dict[str, str]:
    """Return the texts of uv's and pip's config files, each under the variable that must name the file."""
    sources = sources.with_logins()
    return {"UV_CONFIG_FILE": sources.uv_config(), "PIP_CONFIG_FILE": sources.pip_config()}


@contextlib.contextmanager
def configured(sources: PackageSources | None = None) -> Iterator[dict[str, str]]:
    """Yield the variables for uv and pip, with the package sources (by default the user's) in temporary config files.

    The files keep passwords out of variables that a setup.py would inherit, and stop uv reading a personal `uv.toml`.
    """
    with process.scratch() as private:
        texts = config_texts(sources or package_sources.user_sources())
        for name, text in texts.items():
            files.write_text(private / name, text)
        yield variables() | {name: str(private / name) for name in texts}


def require_access(requirement: str, sources: PackageSources | None = None) -> None:
    """Raise if an index refuses access to a requirement's page. uv would skip that index silently."""
    if _is_told_to_stay_offline():
        return
    package = re.split(r"[^\w.-]", requirement.strip())[0]
    for index in (sources or package_sources.user_sources()).indexes:
        if not package_sources.local_path(index):
            _require_access_to(index, package)


def platform_option(platform: Platform) -> str:
    """Return the option that makes uv choose packages for another platform."""
    usable = [minor for minor in _GLIBC_MINORS if minor <= platform.version[1]]
    triple = platform.target.uv_triple.format(glibc=max(usable, default=_GLIBC_MINORS[0]))
    return f"--python-platform={triple}"


def target(python: Python, platform: Platform) -> ResolverTarget:
    """Return the resolver target for a CPython that need not be installed, on a platform that uv has a name for."""
    return ResolverTarget(
        (f"--python={base_python()}", f"--python-version={python.version}", platform_option(platform))
    )


def versions(pins: Iterable[str]) -> dict[str, str]:
    """Return the version of each package in some pinned lines. A package that is pinned by URL has the URL instead."""
    found = {}
    for line in pins:
        if match := re.match(r"(.*?)(?:==| @ )(\S+)", line):
            found[match[1]] = secrets.without_credentials(match[2])
    return found


def index_error_in(output: str) -> PackageIndexError | None:
    """Return an error for the package index's failure that uv's output shows, or None if no index is at fault."""
    shown = errors.last_lines(output.splitlines(), 6)

    def fault(kind: type[PackageIndexError], address: str, problem: str, remedy: str) -> PackageIndexError:
        return kind(f"the index at {secrets.without_credentials(address)} {problem}", remedy, excerpt=shown)

    if refusal := _REFUSAL.search(output):
        kind = _ForbiddenError if refusal[2].startswith("403") else _RefusedError
        return fault(kind, refusal[1], f"answered {refusal[2]}", _CHECK_LOGIN)
    request = _FAILED_REQUEST.search(output)
    if not request or request[1].startswith("file:"):
        return None
    if _CERTIFICATE.search(output):
        remedy = "Name your certificate authority's file in pip's `cert`, or in SSL_CERT_FILE."
        return fault(PackageIndexError, request[1], "has a certificate that is not trusted", remedy)
    if _NO_CONNECTION.search(output):
        return fault(
            _UnreachableIndexError, request[1], "cannot be reached", "Check its address and the network."
        )
    if status := _STATUS.search(output):
        remedy = _CHECK_LOGIN if status[1].startswith(("401", "403")) else "Run again when it works."
        return fault(PackageIndexError, request[1], f"answered {status[1]}", remedy)
    return fault(PackageIndexError, request[1], "gave no usable answer", "Run again when it works.")


def _is_told_to_stay_offline() -> bool:
    return os.environ.get("UV_OFFLINE", "").lower() in ("1", "true")


def _on_this_host(
    arguments: Sequence[str | Path], stdin: str, sources: PackageSources, env: Mapping[str, str]
) -> process.Result:
    with configured(sources) as installer:
        private = Path(installer["UV_CONFIG_FILE"]).parent
        return process.run(
            [executable(), *arguments],
            cwd=private,  # and not the project, whose [tool.uv] could move versions
            env={**child_env.uv(logs_in=package_sources.uses_keyring()), **installer, **env},
            stdin=stdin.encode(),
            capture=True,
            check=False,
        )


def _lines_of(result: process.Result, what: str, remedy: str = "") -> list[str]:
    if result.code:
        raise index_error_in(result.output) or result.error(what, remedy)
    return result.text.splitlines()


def _fault_of(index: str, package: str) -> PackageIndexError | None:
    """Ask one index for a package, and return an error if the index fails. Lacking the package is not a failure."""
    arguments = [*_COMPILE, "--no-deps", "--only-binary=:all:", "--refresh", f"--python={base_python()}"]
    env = _NO_RETRIES | {"UV_INDEX_STRATEGY": "first-index"}  # only then does uv report a refusal
    try:
        _lines_of(_on_this_host(arguments, package, PackageSources((index,), uses_pypi=False), env), "asking")
    except PackageIndexError as fault:
        return fault
    except CommandError:
        pass
    return None


def _reaches_any_index(sources: PackageSources) -> bool:
    faults = (
        _fault_of(index, "pip") for index in sources.all_indexes if not package_sources.local_path(index)
    )
    return any(not isinstance(fault, _UnreachableIndexError) for fault in faults)


@once
def _require_access_to(index: str, package: str) -> None:
    fault = _fault_of(index, package)
    merely_lacks_it = isinstance(fault, _ForbiddenError) and _has_readable_front_page(index)
    if isinstance(fault, _RefusedError) and not merely_lacks_it:
        raise fault


def _has_readable_front_page(index: str) -> bool:
    try:
        web.get(index)
    except WheelyardError:
        return False
    return True


class _UnreachableIndexError(PackageIndexError):
    """No connection could be made to an index."""


class _RefusedError(PackageIndexError):
    """The credentials for an index are wrong or missing."""


class _ForbiddenError(_RefusedError):
    """An index answered 403, which some indexes also do for a package that they lack."""


@dataclass(frozen=True)
class Installer:
    """The mounts, variables and config files that uv and pip need in a container to install from some sources."""

    image: Image
    sources: PackageSources

    @property
    def mounts(self) -> Mounts:
        folders = enumerate(self.sources.local_folders)
        read_only = {folder: f"/wheelyard/packages/{number}" for number, folder in folders}
        if program := _static_program(self.image.engine):
            read_only[program.parent] = "/wheelyard/uv"
        read_only[certificates.bundle().parent] = "/wheelyard/certificates"
        return Mounts({_cache_folder(self.image): "/wheelyard/uv-cache"}, read_only)

    @property
    def program(self) -> str:
        """The path of wheelyard's uv in the container, or an empty string if the image's own uv must be used."""
        program = _static_program(self.image.engine)
        return self.mounts.path(program) if program else ""

    @property
    def certificate_variables(self) -> dict[str, str]:
        path = self.mounts.path(certificates.bundle())
        return certificates.variables(path) | {"GIT_SSL_CAINFO": path}

    @property
    def variables(self) -> dict[str, str]:
        found = {name: value for name, value in variables().items() if name not in _PATHS_OF_THE_HOST}
        found |= self.certificate_variables
        return found | {"UV_CACHE_DIR": self.mounts.path(_cache_folder(self.image))}

    @property
    def config_texts(self) -> dict[str, str]:
        texts = config_texts(self.sources.moved(self.mounts.path))
        if client_certificate := certificates.of_the_user():
            text = files.read_user_text(Path(client_certificate))
            texts |= dict.fromkeys(("SSL_CLIENT_CERT", "PIP_CLIENT_CERT"), text)
        return texts

    @contextlib.contextmanager
    def script(self, text: str) -> Iterator[tuple[list[str], Mounts]]:
        """Yield a command and its read-only mounts, which run a script with the user's proxy, certificates and indexes.

        In files, those are neither on a command line nor in an image that is made from the container.
        """
        with process.scratch(containers.shared_scratch()) as private:
            mounts = Mounts({}, {private: "/wheelyard/private", **self.mounts.read_only})
            exported = self.certificate_variables | self.image.proxies
            for name, content in self.config_texts.items():
                files.write_text(private / name, content)
                exported[name] = mounts.path(private / name)
            lines = [f"export {name}={shell.words(value)}" for name, value in exported.items()]
            files.write_text(private / "run.sh", shell.script(*lines, text))
            yield ["/bin/sh", mounts.path(private / "run.sh")], mounts

    def configure(self, container: Container, folder: Path) -> dict[str, str]:
        """Write the config files to a mounted folder, and return all the installer's variables."""
        variables = self.variables | self.image.proxies
        for name, text in self.config_texts.items():
            files.write_text(folder / name, text)
            variables[name] = container.path(folder / name)
        constraints = [
            name if "://" in name else container.copy_in(Path(name)) for name in constraint_files()
        ]
        return variables | {"UV_CONSTRAINT": " ".join(constraints)} if constraints else variables


@dataclass(frozen=True)
class InContainer:
    """A `uv.Runner` for a container that has the `Installer`'s mounts. Each `Path` among the arguments is copied in."""

    container: Container

    def __call__(
        self, arguments: Sequence[str | Path], stdin: str, sources: PackageSources, env: Mapping[str, str]
    ) -> process.Result:
        container = self.container
        installer = Installer(container.image, sources)
        words = [container.copy_in(word) if isinstance(word, Path) else word for word in arguments]
        with process.scratch(container.private) as private:
            return container.run(
                [installer.program or "uv", *words],
                env={**installer.configure(container, private), **env},
                stdin=stdin.encode(),
                capture=True,
                check=False,
            )


@dataclass(frozen=True)
class InImage:
    """A `uv.Runner` that starts a container for each call."""

    image: Image

    def __call__(
        self, arguments: Sequence[str | Path], stdin: str, sources: PackageSources, env: Mapping[str, str]
    ) -> process.Result:
        with containers.started(self.image, Installer(self.image, sources).mounts) as container:
            return InContainer(container)(arguments, stdin, sources, env)


def _static_program(engine: Engine) -> Path | None:
    """Install a static uv for the engine's processor, if there is one. It starts in every image, even an emulated one."""
    if engine.arch not in _STATIC_BUILDS:
        return None
    requirement = f"uv=={importlib.metadata.version('uv')}"

    def fill(folder: Path) -> None:
        for_engine = [f"--python={base_python()}", f"--python-platform={engine.arch}-unknown-linux-musl"]
        env = {"UV_CONSTRAINT": "", "UV_EXCLUDE_NEWER": "false"}
        arguments = [*for_engine, "--only-binary=:all:", f"--target={folder}", requirement]
        run("pip", "install", *arguments, what="installing uv for containers", env=env)

    return next(cache.entry("uv", [requirement, engine.arch], fill).glob("*/uv"))


def _cache_folder(image: Image) -> Path:
    """Return uv's cache for an image's platform. Platforms share none, as a wheel built from an sdist names no libc."""
    folder = cache.subfolder("uv-containers") / str(image.platform)
    folder.mkdir(exist_ok=True)
    return folder
