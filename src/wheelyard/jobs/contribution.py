"""The parts that a job's settings are made of, and the one place where they are merged."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wheelyard.agent.job import JobSettings

_TOOLCHAIN_FILE = "CMAKE_TOOLCHAIN_FILE"


class Layer(enum.IntEnum):
    """Where a contribution comes from. Within each field of the settings, a later layer wins over an earlier one."""

    DEFAULTS = enum.auto()
    """What wheelyard and the build systems assume."""
    BUILDER = enum.auto()
    TOOLCHAIN = enum.auto()
    COMPILER_CACHE = enum.auto()
    DEPENDENCIES = enum.auto()
    PRESET = enum.auto()
    CIBUILDWHEEL = enum.auto()
    """The project's `[tool.cibuildwheel]`."""
    BACKEND = enum.auto()
    """`[tool.wheelyard]` and the backend's table."""
    OWN_TABLE = enum.auto()
    """The table of the `native` preset, or of the dependency, that the job builds."""
    OPTIONS = enum.auto()
    """The command line."""
    REQUIRED = enum.auto()
    """What wheelyard relies on afterwards, such as where the build tree is."""


@dataclass(frozen=True, kw_only=True)
class Contribution(JobSettings):
    """Some of a job's settings. Fields that it leaves empty have no effect."""

    layer: Layer


def merge(contributions: Iterable[Contribution]) -> JobSettings:
    """Apply contributions by their layers, whatever order they come in.

    A later layer's entries replace those of the same name, and its single values replace earlier ones. Its lists
    are appended, except that its folders go first on PATH.
    """
    merged = {field.name: getattr(JobSettings(), field.name) for field in dataclasses.fields(JobSettings)}
    by_layer = sorted(contributions, key=lambda contribution: contribution.layer)
    for contribution in map(_with_toolchain_file_apart, by_layer):
        for name, earlier in merged.items():
            merged[name] = _combine(name, earlier, getattr(contribution, name))
    return JobSettings(**merged)


def _with_toolchain_file_apart(contribution: Contribution) -> Contribution:
    """As a define, the project's toolchain file would displace ours, which must include it instead."""
    file = define_value(contribution.defines, _TOOLCHAIN_FILE)
    if file is None:
        return contribution
    others = {
        name: value for name, value in contribution.defines.items() if define_name(name) != _TOOLCHAIN_FILE
    }
    return dataclasses.replace(contribution, defines=others, toolchain_file=file)


def _combine(field_name: str, earlier: Any, later: Any) -> Any:
    if field_name == "defines":
        return last_defines([*earlier.items(), *later.items()])
    if field_name == "path":
        return (*later, *earlier)
    if isinstance(earlier, Mapping):
        return {**earlier, **later}
    if isinstance(earlier, tuple):
        return (*earlier, *later)
    return later or earlier


def last_defines(defines: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The last value given for each variable, whether or not its name carries a type."""
    by_name = {define_name(typed_name): (typed_name, value) for typed_name, value in defines}
    return dict(by_name.values())


def define_name(typed_name: str) -> str:
    """`FOO` for `FOO:BOOL`."""
    return typed_name.partition(":")[0]


def define_value(defines: Mapping[str, str], name: str) -> str | None:
    """The value of a define, whether or not its name carries a type."""
    return next((value for typed_name, value in defines.items() if define_name(typed_name) == name), None)


def cmake_values(defines: Mapping[str, object]) -> dict[str, str]:
    """A table's defines as CMake spells them."""
    return {name: _cmake_value(value) for name, value in defines.items()}


def _cmake_value(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return str(value)
