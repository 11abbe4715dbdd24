"""A first `[tool.wheelyard]` for a project, from what its other settings say."""

from __future__ import annotations

import fnmatch
import json
from collections.abc import Iterator, Mapping
from typing import Any

from packaging.utils import canonicalize_name

from wheelyard.base import host
from wheelyard.config.project import Project
from wheelyard.plan.matrix import Plan
from wheelyard.targets.platforms import Platform
from wheelyard.toolchains.pinned import pypi
from wheelyard.verify import suite

_OFTEN_BREAKING = ("numpy", "protobuf")
_TEST_NAMES = ("test", "tests", "testing")


def text(project: Project) -> str:
    plan = Plan(project)
    cibuildwheel = project.table("tool", "cibuildwheel")
    for_linux = cibuildwheel | project.table("tool", "cibuildwheel", "linux")
    lines = ["[tool.wheelyard]", f"pythons = {json.dumps(_pythons(plan, cibuildwheel))}"]
    if cibuildwheel:
        lines.append("# The build and test settings in [tool.cibuildwheel] still apply.")
    lines += _backends(plan, for_linux)
    lines += ["", "[tool.wheelyard.verify]"]
    if for_linux.get("test-command"):
        lines.append("# The command is cibuildwheel's test-command.")
    else:
        lines += _test_command(project)
    lines += _latest_each(project)
    return "\n".join(lines) + "\n"


def _words(value: object) -> list[str]:
    """cibuildwheel takes a list, or a string of words."""
    if isinstance(value, list):
        return [str(item) for item in value]
    return value.split() if isinstance(value, str) else []


def _pythons(plan: Plan, cibuildwheel: Mapping[str, Any]) -> list[str]:
    """The default ones, less those that cibuildwheel skips, unless that leaves none."""
    skip_patterns = _words(cibuildwheel.get("skip"))
    kept = [
        cell
        for cell in plan.cells
        if not any(
            fnmatch.fnmatchcase(f"{cell.python.abi}-manylinux_x86_64", pattern) for pattern in skip_patterns
        )
    ]
    return [str(cell.python) for cell in kept or plan.cells]


def _backends(plan: Plan, for_linux: Mapping[str, Any]) -> Iterator[str]:
    """Those that the project or this host calls for, and the other usual ones as comments."""
    glibc = (2, 17) if "2014" in str(for_linux.get("manylinux-x86_64-image")) else (2, 28)
    builds_arm = host.arch() == "aarch64" or not {"aarch64", "all"}.isdisjoint(_words(for_linux.get("archs")))
    arm = Platform.of("linux", "aarch64", glibc)
    yield ""
    yield from _backend("cpu", Platform.of("linux", "x86_64", glibc), enabled=True)
    presets = [
        native.preset for native in plan.natives if plan.presets.resolve(native.preset, "linux").enabled
    ]
    if presets:
        best = min(presets, key=lambda name: "release" not in name.lower())
        yield f"# preset = {json.dumps(best)}  # to configure the wheels with it"
    yield ""
    yield from _backend("arm64", arm, enabled=builds_arm)
    if builds_arm:
        yield ""
    yield from _backend("universal2", Platform.of("macos", "universal2"), enabled=host.system() == "macos")
    yield from _backend("x64", Platform.of("windows", "x86_64"), enabled=host.system() == "windows")


def _backend(name: str, platform: Platform, *, enabled: bool) -> list[str]:
    lines = [f"[tool.wheelyard.{platform.system}.{name}]", f'platform = "{platform}"']
    return lines if enabled else [f"# {line}" for line in lines]


def _test_command(project: Project) -> Iterator[str]:
    command = suite.default_command(project.root)
    if not command:
        yield "# No tests were found, and a wheel that nothing tested cannot pass."
        yield '# command = "pytest {project}/tests"'
        yield '# requires = ["pytest"]'
        return
    extras = project.table("project", "optional-dependencies")
    requires: list[str] = next((items for name, items in extras.items() if name in _TEST_NAMES), [])
    if not any(item.startswith("pytest") for item in requires):
        requires = ["pytest", *requires]
    yield f"command = {json.dumps(command.replace('{package}', '{project}'))}"
    yield f"requires = {json.dumps(requires)}"
    if groups := [name for name in project.table("dependency-groups") if name in _TEST_NAMES]:
        yield f"groups = {json.dumps(groups)}"


def _latest_each(project: Project) -> Iterator[str]:
    declared = project.table("project").get("dependencies", [])
    names = {canonicalize_name(pypi.requirement_name(requirement)) for requirement in declared}
    often_breaking = [name for name in _OFTEN_BREAKING if name in names]
    if often_breaking and len(names) > 1:  # with one dependency, it would only repeat `latest`
        yield f"latest-each = {json.dumps(often_breaking)}  # each at its newest, with the rest at their minimum"
