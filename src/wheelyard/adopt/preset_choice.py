"""Choose the configure preset that `init` proposes for a platform's wheels."""

from __future__ import annotations

import re
from pathlib import Path

from wheelyard.project.matrix import Plan
from wheelyard.project.presets import Preset, Presets, preset_fits
from wheelyard.project.targets import Platform

_IS_FALSE = re.compile(r"(?i)0|OFF|NO|FALSE|N|")
_FOR_A_GPU = re.compile(r"(?i)(\w+_)?(use|enable|with)_(cuda|rocm|hip|tensorrt)")
FOR_PYTHON = re.compile(r"(?i)(\w+_)?(use|enable|with|build)_(python|wheels?)(_bindings?)?")
"""The usual names of a CMake option that adds the bindings or the wheel."""
_INSTRUMENTS = re.compile(r"[-/]fsanitize|--coverage")
_GCC = ("gcc", "g++", "cc", "c++")


def best(plan: Plan, platform: Platform) -> Preset | None:
    """Return the preset that is likeliest to give a platform's release wheels, or None if none could."""
    presets = plan.presets
    names = [native.preset for native in plan.natives if preset_fits(presets, native.preset, platform)]
    resolved = [presets.resolve(name, platform.system) for name in names]
    usable = [preset for preset in resolved if _can_be_released(preset, platform)]
    return min(usable, key=lambda preset: _drawbacks(presets, preset, platform), default=None)


def _drawbacks(presets: Presets, preset: Preset, platform: Platform) -> list[int]:
    """Return what speaks against a preset, the gravest first."""
    for_python = [not _IS_FALSE.fullmatch(value) for value in _values(preset, FOR_PYTHON)]
    build_type = preset.variable("CMAKE_BUILD_TYPE")
    has_build_preset = bool(presets.companion("build", preset.name, platform.system))
    # A preset that others inherit from is often only a part of a configuration, even if it is not hidden.
    is_a_part = presets.is_inherited(preset.name) and not has_build_preset and not preset.binary_dir
    return [
        not all(for_python),
        build_type not in ("", "Release"),
        is_a_part,
        not any(for_python),
        not has_build_preset,
        not build_type and "release" not in preset.name.lower(),
        len(preset.variables),
    ]


def turns_on(preset: Preset, option: str) -> bool:
    return not _IS_FALSE.fullmatch(preset.variable(option))


def _can_be_released(preset: Preset, platform: Platform) -> bool:
    """Return whether a CPU backend has all that a preset needs, and its result is one that users should get."""
    if preset.toolchain_file and not Path(preset.toolchain_file).is_file():
        return False
    compilers = [preset.variable(f"CMAKE_{language}_COMPILER") for language in ("C", "CXX")]
    compilers += [preset.environment.get(name, "") for name in ("CC", "CXX")]
    if platform.system == "linux" and not set(filter(None, compilers)).issubset(_GCC):
        return False
    if not all(map(_IS_FALSE.fullmatch, _values(preset, _FOR_A_GPU))):
        return False
    settings = " ".join([*preset.variables.values(), *preset.environment.values()])
    return preset.variable("CMAKE_BUILD_TYPE").lower() != "debug" and not _INSTRUMENTS.search(settings)


def _values(preset: Preset, names: re.Pattern[str]) -> list[str]:
    return [value for name, value in preset.variables.items() if names.fullmatch(name.partition(":")[0])]
