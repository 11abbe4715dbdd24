"""Which system and architecture a configure preset is meant for, by its settings or else by its name."""

from __future__ import annotations

import re

from wheelyard.base import host
from wheelyard.config.preset_macros import Preset
from wheelyard.config.presets import Presets
from wheelyard.targets import architectures
from wheelyard.targets.platforms import Platform

_SYSTEM_WORDS: dict[host.System, set[str]] = {
    "linux": {"linux", "ubuntu"},
    "macos": {"macos", "mac", "osx", "darwin", "xcode"},
    "windows": {"windows", "win", "win32", "win64", "msvc", "mingw"},
}
_WINDOWS_COMPILER = re.compile(r"(?i)(.*[/\\])?(clang-)?cl(\.exe)?")


def fits(presets: Presets, name: str, platform: Platform) -> bool:
    """Whether nothing in the preset says that it is for another target."""
    preset = presets.resolve(name, platform.system)
    system = _system(preset)
    arch = _arch(preset, presets.architecture(name))
    return preset.enabled and system in ("", platform.system) and arch in ("", platform.arch)


def _variable(preset: Preset, name: str) -> str:
    return next((value for typed, value in preset.variables.items() if typed.partition(":")[0] == name), "")


def _words(preset: Preset) -> list[str]:
    return re.findall(r"x86_64|[a-z0-9]+", preset.name.lower())


def _system(preset: Preset) -> str:
    compilers = (_variable(preset, f"CMAKE_{language}_COMPILER") for language in ("C", "CXX"))
    if preset.generator.startswith(("Visual Studio", "NMake")) or any(
        map(_WINDOWS_COMPILER.fullmatch, compilers)
    ):
        return "windows"
    if preset.generator == "Xcode":
        return "macos"
    words = {*_words(preset), _variable(preset, "CMAKE_SYSTEM_NAME").lower()}
    named = [system for system, its_words in _SYSTEM_WORDS.items() if words & its_words]
    return named[0] if len(named) == 1 else ""


def _arch(preset: Preset, generator_platform: str) -> str:
    for_macos = _variable(preset, "CMAKE_OSX_ARCHITECTURES")
    if ";" in for_macos:
        return "universal2"
    stated = [for_macos, generator_platform, _variable(preset, "CMAKE_SYSTEM_PROCESSOR")]
    # As Visual Studio's platform, x86 is 32-bit. In a name it is as often short for x86_64, as win32 is for Windows.
    words = [
        word.lower().replace("x86", "i686") if word.lower() == "x86" else word.lower() for word in stated
    ]
    words += [word for word in _words(preset) if word != "win32"]
    return next((architecture.name for word in words if (architecture := architectures.named(word))), "")
