"""TODO."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from wheelyard.base import child_env, files, pip_settings, process, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.base.memo import once
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.platforms import Platform
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.records.keys import Key
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.cibuildwheel import CibuildwheelReader, CibuildwheelSettings
from wheelyard.toolchains.jobs import Builder, Contribution, Layer
from wheelyard.toolchains.pinned import package_sources, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources
from wheelyard.toolchains.pinned.uv_in_container import InImage
from wheelyard.wheels.routes.running import DynamicRequiresChangedError

# WAS Build requirements, resolved afresh on each run.


T = TypeVar("T")


class BuildRequirements:
    """Pins the packages that a build's Python environment gets."""

    def __init__(self, project: Project, workspace: Workspace, cibuildwheel: CibuildwheelReader) -> None:
        self._project = project
        self._workspace = workspace
        self._cibuildwheel = cibuildwheel
        self._resolved = once(_resolve)

    def resolve(self, wanted: Iterable[str], cell: Cell, builder: Builder | None = None) -> uv.Answer:
        """Under the cell's constraints. For a builder's jobs, or else for this host."""
        limits = _constraints(self._project, cell.backend, self._cibuildwheel.settings(cell))
        return self._resolved(
            tuple(wanted), cell.python.version, _resolver_target(cell.python, builder), limits
        )

    def with_dynamic_requires(self, name: str, build: Callable[[list[str]], T]) -> T:
        """Build with what the build backend asked for last time, and again if it now asks for something else.

        To ask first would cost every build another start of the build backend, in a container too.
        """
        memory = self._workspace.work / "dynamic-requires" / f"{name}.json"
        try:
            return build(files.read_state(memory).get("requires", []))
        except DynamicRequiresChangedError as changed:
            files.write_json(memory, {"requires": changed.dynamic_requires})
            terminal.say_once(
                "The build backend asks for other requirements, so its step starts again with them."
            )
            return build(changed.dynamic_requires)


def _resolver_target(python: Python, builder: Builder | None) -> uv.ResolverTarget:
    """uv is told of a Python where it has words for it, and must otherwise ask the real one."""
    platform = builder.build_platform if builder else Platform.of_host()
    if not builder or (python.is_cpython and platform.target.uv_triple):
        return uv.target(python, platform)  # the free-threaded kind gets the same answer
    image = builder.image()
    return uv.ResolverTarget((f"--python={builder.interpreter(python)}",), InImage(image) if image else None)


def _resolve(
    wanted: tuple[str, ...], python: str, target: uv.ResolverTarget, limits: Constraints
) -> uv.Answer:
    remedy = "Check `build-system.requires` and `build-requires`"
    with process.scratch() as scratch:
        # Given as an option, constraints replace the user's own.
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


def installer_layer(pins: uv.Answer) -> Contribution:
    """Pins that came from uv's cache must be installed from it too."""
    return Contribution(
        layer=Layer.BUILDER, installer_variables={"UV_OFFLINE": "1"} if pins.unreachable else {}
    )


def key(pins: Sequence[str], kind: str = "requirement", sources: PackageSources | None = None) -> Key:
    """A package that is pinned by its address gets a hash, since that may hold credentials."""
    by_address = {line.partition(" @ ")[0]: line for line in pins if " @ " in line}
    by_version = uv.versions(line for line in pins if " @ " not in line)
    local_files = (sources or package_sources.of_the_user()).local_files(by_version) if by_version else {}
    return Key.of_versions(by_version, kind) | Key.of(by_address, kind) | Key.of(local_files, f"{kind}-file")


# WAS The constraints on a build's requirements, from wherever pip, uv or cibuildwheel would take them.


_VARIABLES = ("PIP_BUILD_CONSTRAINT", "PIP_CONSTRAINT", "UV_BUILD_CONSTRAINT", "UV_CONSTRAINT")
_PROJECT_FOLDER = re.compile(r"^(\{project\}|\{package\}|/project|\$\(pwd\)|`pwd`|\$PWD|\$\{PWD\})/")


@dataclass(frozen=True)
class Constraints:
    files: tuple[Path | str, ...] = ()
    """Paths, and addresses."""
    lines: tuple[str, ...] = ()


def _constraints(project: Project, backend: Backend, cibuildwheel: CibuildwheelSettings) -> Constraints:
    """The user's own PIP_CONSTRAINT and UV_CONSTRAINT are not among them, since every installer has those."""
    own = os.environ.get("UV_BUILD_CONSTRAINT") or pip_settings.get("build-constraint")
    named = [*_located(own, Path.cwd(), "your own build constraints")]
    passed = child_env.passed([*backend.settings.environment_pass, *cibuildwheel.environment_pass])
    for name in _VARIABLES:
        if name in backend.settings.environment:
            named += _located(str(backend.settings.environment[name]), project.root, name)
        elif name in passed:
            named += _located(passed[name], project.source_root, name)
        else:
            named += _located(cibuildwheel.constraints.get(name, ""), project.source_root, name)
    named += _located(
        cibuildwheel.constraints.get("build-frontend", ""), project.source_root, "build-frontend"
    )
    for_uv = project.table("tool", "uv").get("build-constraint-dependencies", [])
    lines = [item["requirement"] if isinstance(item, dict) else item for item in for_uv]
    return Constraints(tuple(dict.fromkeys(named)), tuple(lines))


def _located(value: str, folder: Path, setting: str) -> Iterator[Path | str]:
    """Each file that a setting names. pip and uv both split it at spaces."""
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
