"""A build's requirements, resolved afresh on each run under the constraints that pip, uv or cibuildwheel would apply."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import child_env, files, pip_settings, process, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.base.memo import once
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.jobs import Builder, Contribution, Layer
from wheelyard.toolchains.pinned import package_sources, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.toolchains.pinned.uv import InImage

_VARIABLES = ("PIP_BUILD_CONSTRAINT", "PIP_CONSTRAINT", "UV_BUILD_CONSTRAINT", "UV_CONSTRAINT")
_PROJECT_FOLDER = re.compile(r"^(\{project\}|\{package\}|/project|\$\(pwd\)|`pwd`|\$PWD|\$\{PWD\})/")


@dataclass(frozen=True)
class Requirements:
    """The packages for a build's Python environment."""

    static: list[str]
    """The requirements that the project declares."""
    dynamic: list[str]
    """The requirements that the build backend is expected to ask for."""
    pins: uv.Answer
    to_install: list[str]
    """The pins, as lines of a requirements file."""

    @property
    def installer_layer(self) -> Contribution:
        """The contribution that makes uv install offline if the pins came from its cache. Otherwise it is empty."""
        variables = {"UV_OFFLINE": "1"} if self.pins.unreachable else {}
        return Contribution(layer=Layer.BUILDER, installer_variables=variables)


def resolve(
    run: Run, cell: Cell, builder: Builder | None, static: list[str], dynamic: list[str]
) -> Requirements:
    """Pin requirements under a cell's constraints, for a builder's jobs or else for this host."""
    limits = _constraints(run.project, cell.backend, cibuildwheel.settings(run, cell))
    pins = _resolve(
        run, (*static, *dynamic), cell.python.version, _resolver_target(cell.python, builder), limits
    )
    return Requirements(static, dynamic, pins, _with_hashes(pins.lines, limits))


def _with_hashes(pins: Sequence[str], limits: _Constraints) -> list[str]:
    """Add to each pin the hashes that a constraints file has for it, so that the installer checks them."""
    hashes = {}
    for path in limits.files:
        text = files.read_user_text(path) if isinstance(path, Path) else ""
        for name, version, rest in re.findall(
            r"(?m)^([\w.-]+)==([\w.+!]+)(.*)", re.sub(r"\\\r?\n", " ", text)
        ):
            hashes[f"{canonicalize_name(name)}=={version}"] = re.findall(r"--hash=\S+", rest)
    return [" ".join([pin, *hashes.get(pin, ())]) for pin in pins]


def last_dynamic(run: Run, name: str) -> list[str]:
    """Return the dynamic requirements of the last build of `name`, which is a backend's id or "sdist".

    The next build assumes that they are unchanged, since asking first would start the build backend twice.
    """
    return list(files.read_state(_memory(run, name)).get("requires", []))


def remember_dynamic(run: Run, name: str, dynamic: list[str]) -> None:
    files.write_json(_memory(run, name), {"requires": dynamic})
    terminal.say_once("The build backend asks for other requirements, so its step starts again with them.")


def _memory(run: Run, name: str) -> Path:
    return run.workspace.work / "dynamic-requires" / f"{name}.json"


def _resolver_target(python: Python, builder: Builder | None) -> uv.ResolverTarget:
    """Describe the job's Python to uv by version and platform or, if uv cannot name those, by its real interpreter."""
    platform = builder.build_platform if builder else Platform.of_host()
    if not builder or (python.is_cpython and platform.target.uv_triple):
        return uv.target(python, platform)  # a free-threaded Python is resolved as the ordinary build is
    image = builder.image()
    return uv.ResolverTarget((f"--python={builder.interpreter(python)}",), InImage(image) if image else None)


@once
def _resolve(
    run: Run, wanted: tuple[str, ...], python: str, target: uv.ResolverTarget, limits: _Constraints
) -> uv.Answer:
    remedy = "Check `build-system.requires` and `build-requires`"
    with process.scratch() as scratch:
        # `--constraints` overrides UV_CONSTRAINT, so the user's files are listed again.
        named = [*limits.files, *(name if "://" in name else Path(name) for name in uv.constraint_files())]
        if limits.lines:
            files.write_text(scratch / "constraints.txt", "\n".join(limits.lines))
            named.append(scratch / "constraints.txt")
        return uv.resolve(
            wanted,
            target,
            *(word for file in named for word in ("--constraints", file)),
            what=f"resolving the build requirements for Python {python}",
            remedy=f"{remedy}, and their constraints." if named else f"{remedy}.",
        )


def key(pins: Sequence[str], kind: str = "requirement", sources: PackageSources | None = None) -> Key:
    """Make a key of pinned requirements and their `find-links` files. A URL is hashed, since it may hold credentials."""
    by_address = {line.partition(" @ ")[0]: line for line in pins if " @ " in line}
    by_version = uv.versions(line for line in pins if " @ " not in line)
    local_files = (sources or package_sources.user_sources()).local_files(by_version) if by_version else {}
    return Key.of_versions(by_version, kind) | Key.of(by_address, kind) | Key.of(local_files, f"{kind}-file")


@dataclass(frozen=True)
class _Constraints:
    files: tuple[Path | str, ...] = ()
    """The paths and addresses of constraints files."""
    lines: tuple[str, ...] = ()


def _constraints(project: Project, backend: Backend, settings: CibuildwheelSettings) -> _Constraints:
    """Collect the build constraints, apart from the user's PIP_CONSTRAINT and UV_CONSTRAINT, which every install gets."""
    own = os.environ.get("UV_BUILD_CONSTRAINT") or pip_settings.get("build-constraint")
    named = [*_located(own, Path.cwd(), "your own build constraints")]
    passed = child_env.passed([*backend.settings.environment_pass, *settings.environment_pass])
    for name in _VARIABLES:
        if name in backend.settings.environment:
            named += _located(str(backend.settings.environment[name]), project.root, name)
        elif name in passed:
            named += _located(passed[name], project.source_root, name)
        else:
            named += _located(settings.constraints.get(name, ""), project.source_root, name)
    named += _located(settings.constraints.get("build-frontend", ""), project.source_root, "build-frontend")
    for_uv = project.table("tool", "uv").get("build-constraint-dependencies", [])
    lines = [item["requirement"] if isinstance(item, dict) else item for item in for_uv]
    return _Constraints(tuple(dict.fromkeys(named)), tuple(lines))


def _located(value: str, folder: Path, setting: str) -> Iterator[Path | str]:
    """Yield each file or URL that a setting names, or raise for a missing file. Like pip and uv, split at spaces."""
    for word in value.split():
        if "://" in word:
            yield word
            continue
        path = folder / _PROJECT_FOLDER.sub("", word)
        if not path.is_file():
            remedy = "Correct it."
            if setting in _VARIABLES:
                remedy = f"Name a file of the source in `environment.{setting}` of [tool.wheelyard], or make that empty."
            raise ConfigError(f"{setting}: there is no constraints file {word}", remedy)
        yield path
