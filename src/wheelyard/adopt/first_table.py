"""Writing a project's first `[tool.wheelyard]` table from its other settings."""

from __future__ import annotations

import collections
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence

from packaging.utils import canonicalize_name

from wheelyard.adopt import preset_choice
from wheelyard.adopt.backends import BackendKey
from wheelyard.adopt.cmake_wheel import Proposal
from wheelyard.adopt.migration import Migration
from wheelyard.base import host
from wheelyard.project.matrix import Plan
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.dependencies import proposals
from wheelyard.toolchains.pinned import pypi
from wheelyard.verify import suite

_OFTEN_BREAKING = ("numpy", "protobuf")
_BACKEND_NAMES = {"manylinux_x86_64": "cpu", "win_amd64": "x64", "win32": "win32"}


def text(project: Project, migration: Migration, cmake: Proposal | None) -> str:
    """Return the table as TOML, with the migration's matrix or, if it has none, a default matrix."""
    plan = Plan(project)
    lines = ["[tool.wheelyard]"]
    if migration.source_root != ".":
        lines.append(f"source.root = {json.dumps(migration.source_root)}  # where cibuildwheel started")
    if migration.backends:
        lines += _carried_matrix(plan, migration, cmake)
        lines += _proposed_dependencies(migration.proposed_packages)
    else:
        lines += _default_matrix(plan, cmake)
    lines += ["", "[tool.wheelyard.ci]", 'pull-requests = "sample"', *migration.uploads.lines()]
    verify = [] if migration.has_test_command else list(_test_command(project))
    verify += _latest_each(project)
    if verify:
        lines += ["", "[tool.wheelyard.verify]", *verify]
    return "\n".join(lines) + "\n"


def guesses(project: Project, migration: Migration) -> Iterator[str]:
    """Yield a line for each part of the table that nothing in the project states."""
    if not migration.backends:
        yield "Guessed: the matrix. Check its `pythons` and backends."
    if migration.has_test_command:
        return
    if command := suite.default_command(project.root):
        yield f"Guessed: the tests are `{command.replace('{package}/', '')}`. If not, set `verify.command`."
    else:
        yield "No tests were found, and a wheel that nothing tested cannot pass. Set `verify.command`."


def _pythons(pythons: Iterable[Python]) -> str:
    return f"pythons = {json.dumps([str(python) for python in pythons])}"


def _carried_matrix(plan: Plan, migration: Migration, cmake: Proposal | None) -> Iterator[str]:
    """Yield the TOML lines of a migrated matrix. A backend lists `pythons` only if they differ from the commonest."""
    backends = migration.backends
    ((commonest, _),) = collections.Counter(map(tuple, backends.values())).most_common(1)
    if migration.uses_cibuildwheel:
        yield "# cibuildwheel's build and test settings still apply. This table replaces `build`, `skip` and `archs`."
    yield _pythons(commonest)
    if cmake:
        yield from _for_all_cmake_builds(plan, cmake)
    for system, keys in itertools.groupby(backends, key=lambda key: key.platform.system):
        yield ""
        yield f"[tool.wheelyard.{system}]"
        for key in keys:
            name, platform = _backend_name(key, list(backends)), key.platform
            yield f'{name}.platform = "{platform}"'
            if key.image:
                yield f"{name}.image = {json.dumps(key.image)}"
            if tuple(backends[key]) != commonest:
                yield f"{name}.{_pythons(backends[key])}"
            if migration.proposed_packages and not platform.target.gcc_hosts:  # it goes on using `before-all`
                yield f"{name}.dependencies = []"
            if cmake:
                yield from (f"{name}.{line}" for line in _cmake_build(plan, platform, cmake))
            elif name == "cpu":
                yield from _preset_hint(plan, platform, "cpu.")


def _proposed_dependencies(packages: Sequence[str]) -> Iterator[str]:
    """Yield a table of native dependencies, commented out since it would also change what a container bundles."""
    if packages:
        yield from ["", "# In place of what `before-all` installs, for the local route:"]
        yield from (
            f"# {line}" for line in ["[tool.wheelyard.dependencies]", *proposals.table_lines(packages)]
        )


def _backend_name(key: BackendKey, all_keys: Sequence[BackendKey]) -> str:
    """Name a backend after its architecture, and if need be its floor and a number."""
    platform = key.platform
    name = _BACKEND_NAMES.get(platform.target.cibuildwheel_name, platform.machine.replace("aarch64", "arm64"))
    if platform.target.libc == "musl":
        name = "musl" if platform.arch == "x86_64" else f"musl-{name}"
    if any(other.platform.target == platform.target and other.platform != platform for other in all_keys):
        name += f"-{platform.dotted_version.replace('.', '_')}"
    position = [other for other in all_keys if other.platform == platform].index(key)
    return f"{name}-{position + 1}" if position else name


def _default_matrix(plan: Plan, cmake: Proposal | None) -> Iterator[str]:
    """Yield the default matrix's TOML lines. Backends other than `linux.cpu` are comments unless they suit this host."""
    yield _pythons(cell.python for cell in plan.cells)
    if cmake:
        yield from _for_all_cmake_builds(plan, cmake)
    backends = [
        ("cpu", Platform.of("linux", "x86_64"), True),
        ("arm64", Platform.of("linux", "aarch64"), host.arch() == "aarch64"),
        ("universal2", Platform.of("macos", "universal2"), host.system() == "macos"),
        ("x64", Platform.of("windows", "x86_64"), host.system() == "windows"),
    ]
    for name, platform, is_enabled in backends:
        lines = [f"[tool.wheelyard.{platform.system}.{name}]", f'platform = "{platform}"']
        if cmake:
            lines += _cmake_build(plan, platform, cmake)
        elif name == "cpu":
            lines += _preset_hint(plan, platform)
        yield ""
        yield from lines if is_enabled else (f"# {line}" for line in lines)


def _for_all_cmake_builds(plan: Plan, cmake: Proposal) -> Iterator[str]:
    if plan.project.root / cmake.folder != plan.project.presets_folder:
        yield f"source.presets = {json.dumps(cmake.folder)}  # the folder that CMake configures"
    if cmake.build_requires:
        yield f"build-requires = {json.dumps(cmake.build_requires)}"
    if cmake.packs_with_pip:
        yield 'environment.PIP_NO_BUILD_ISOLATION = "0"  # pip then packs with `build-requires`, and needs no network'
    if cmake.version_files:
        yield f"nightly.version-files = {json.dumps(cmake.version_files)}"


def _cmake_build(plan: Plan, platform: Platform, cmake: Proposal) -> Iterator[str]:
    """Yield the keys of a backend whose wheels CMake builds."""
    preset = preset_choice.best(plan, platform)
    if preset:
        yield f"preset = {json.dumps(preset.name)}"
    for option in cmake.options:
        if not preset or not preset_choice.turns_on(preset, option):
            yield f"defines.{option} = true  # a guess, from its name"
    for key, value in cmake.steps.items():
        yield f"cmake-wheel.{key} = {json.dumps(value)}"
    if not cmake.steps:
        yield 'cmake-wheel.target = ["all"]  # add the target that packs the wheel, or set `cmake-wheel.command`'


def _preset_hint(plan: Plan, platform: Platform, prefix: str = "") -> Iterator[str]:
    if preset := preset_choice.best(plan, platform):
        yield f"# {prefix}preset = {json.dumps(preset.name)}  # to configure the wheels with it"


def _test_command(project: Project) -> Iterator[str]:
    command = suite.default_command(project.root)
    if not command:
        yield "# No tests were found, and a wheel that nothing tested cannot pass."
        yield '# command = "pytest {project}/tests"'
        yield '# requires = ["pytest"]'
        return
    # While these are unset, `verify` guesses them, and fails if its guess leaves whole files of tests skipped.
    yield "# The tests get pytest, and your `test` extra or dependency group. To choose for yourself:"
    yield f"# command = {json.dumps(command.replace('{package}', '{project}'))}"
    yield '# requires = ["pytest"]'


def _latest_each(project: Project) -> Iterator[str]:
    declared = project.table("project").get("dependencies", [])
    names = {canonicalize_name(pypi.requirement_name(requirement)) for requirement in declared}
    often_breaking = [name for name in _OFTEN_BREAKING if name in names]
    if often_breaking and len(names) > 1:  # with one dependency, it would only repeat `latest`
        yield f"latest-each = {json.dumps(often_breaking)}  # each at its newest, with the rest at their minimum"
