"""Run uv in a container, where it can ask the image's own Python which wheels it accepts."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, files, process, web
from wheelyard.toolchains import containers
from wheelyard.toolchains.containers import Container, Mounts
from wheelyard.toolchains.engine import Engine, Image
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.package_sources import PackageSources

_STATIC_BUILDS = ("x86_64", "aarch64")
_PATHS_OF_THE_HOST = ("UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "SSL_CLIENT_CERT")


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
        if bundle := web.certificate_bundle():
            read_only[bundle.parent] = "/wheelyard/certificates"
        return Mounts({_cache_folder(self.image): "/wheelyard/uv-cache"}, read_only)

    @property
    def program(self) -> str:
        """The path of wheelyard's uv in the container, or an empty string if the image's own uv must be used."""
        program = _static_program(self.image.engine)
        return self.mounts.path(program) if program else ""

    @property
    def certificate_variables(self) -> dict[str, str]:
        bundle = web.certificate_bundle()
        return web.certificate_variables(self.mounts.path(bundle)) if bundle else {}

    @property
    def variables(self) -> dict[str, str]:
        found = {name: value for name, value in uv.variables().items() if name not in _PATHS_OF_THE_HOST}
        return (
            found | self.certificate_variables | {"UV_CACHE_DIR": self.mounts.path(_cache_folder(self.image))}
        )

    @property
    def config_texts(self) -> dict[str, str]:
        return uv.config_texts(self.sources.moved(self.mounts.path))

    def configure(self, container: Container, folder: Path) -> dict[str, str]:
        """Write the config files to a mounted folder, and return all the installer's variables."""
        variables = self.variables
        for name, text in self.config_texts.items():
            files.write_text(folder / name, text)
            variables[name] = container.path(folder / name)
        constraints = [
            name if "://" in name else container.copy_in(Path(name)) for name in uv.constraint_files()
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
    """Install a static uv for the engine's own processor, which starts in every image, even an emulated image."""
    if engine.arch not in _STATIC_BUILDS:
        return None
    requirement = f"uv=={importlib.metadata.version('uv')}"

    def fill(folder: Path) -> None:
        for_engine = [f"--python={uv.base_python()}", f"--python-platform={engine.arch}-unknown-linux-musl"]
        env = {"UV_CONSTRAINT": "", "UV_EXCLUDE_NEWER": "false"}
        arguments = [*for_engine, "--only-binary=:all:", f"--target={folder}", requirement]
        uv.run("pip", "install", *arguments, what="installing uv for containers", env=env)

    return next(cache.entry("uv", [requirement, engine.arch], fill).glob("*/uv"))


def _cache_folder(image: Image) -> Path:
    """Return uv's cache for an image's platform. A wheel built from an sdist does not name its libc, so none is
    shared.
    """
    folder = cache.subfolder("uv-containers") / str(image.platform)
    folder.mkdir(exist_ok=True)
    return folder
