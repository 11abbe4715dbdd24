"""Read CMake presets as CMake does, but for any host and without starting CMake."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from wheelyard.base import files, host, terminal
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.project import targets
from wheelyard.project.targets import Platform

_MACRO = re.compile(r"\$(env|penv|vendor|)\{([^}]*)\}")
_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
_KINDS = ("configure", "build", "test")
_NOT_INHERITED = ("name", "hidden", "inherits", "description", "displayName")
_MERGED_BY_ENTRY = ("cacheVariables", "environment")
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_FIRST_VERSION_WITH_MACROS_IN_INCLUDE = 7
_FIRST_VERSION_WITH_OWN_FILE_DIR = 12
_SYSTEM_WORDS: dict[host.System, set[str]] = {
    "linux": {"linux", "ubuntu"},
    "macos": {"macos", "mac", "osx", "darwin", "xcode"},
    "windows": {"windows", "win", "win32", "win64", "msvc", "mingw"},
}
_WINDOWS_COMPILER = re.compile(r"(?i)(.*[/\\])?(clang-)?cl(\.exe)?")


@dataclass(frozen=True)
class Preset:
    """A configure preset with its inheritance applied and its macros expanded."""

    name: str
    enabled: bool
    generator: str
    binary_dir: str
    toolchain_file: str
    variables: dict[str, str]
    """Cache variables, as `NAME` or `NAME:TYPE`."""
    environment: dict[str, str]

    def variable(self, name: str) -> str:
        """Return a cache variable's value, whether or not its name carries a type, or "" if it is not set."""
        return next((value for typed, value in self.variables.items() if typed.partition(":")[0] == name), "")


@dataclass
class Presets:
    """All the presets of the CMake project in `root`. Their kinds are `configure`, `build` and `test`."""

    root: Path
    _entries: dict[tuple[str, str], _Entry] = field(default_factory=dict)
    _read_files: set[Path] = field(default_factory=set)

    @classmethod
    def load(cls, root: Path) -> Presets:
        presets = cls(root)
        for name in _FILES:
            if (root / name).is_file():
                presets._read(root / name, ())
        return presets

    def names(self, kind: str = "configure") -> list[str]:
        """Return the names of the presets of one kind that are not hidden."""
        return [
            name
            for (entry_kind, name), entry in self._entries.items()
            if entry_kind == kind and not entry.values.get("hidden")
        ]

    @property
    def files(self) -> list[Path]:
        return sorted(self._read_files)

    def files_of(self, name: str) -> set[Path]:
        """Return the files that define a configure preset and its ancestors."""
        entry = self._entries["configure", name]
        return {entry.file}.union(*map(self.files_of, entry.parents))

    def is_inherited(self, name: str) -> bool:
        """Return whether any configure preset inherits from this one."""
        return any(
            kind == "configure" and name in entry.parents for (kind, _), entry in self._entries.items()
        )

    def architecture(self, name: str) -> str:
        """Return a configure preset's `architecture`, such as `x64`."""
        given = self._merged("configure", name, ()).get("architecture")
        return str(given.get("value", "") if isinstance(given, dict) else given or "")

    def variables_read(self) -> set[str]:
        """Return the environment variables that any preset names."""
        texts = (json.dumps(entry.values) for entry in self._entries.values())
        return {name for text in texts for name in re.findall(r"\$p?env\{(\w+)\}", text)}

    def companion(self, kind: str, configure: str, system: host.System) -> str | None:
        """Return a configure preset's build or test preset, preferring the preset of the same name."""
        for name in sorted(self.names(kind), key=lambda name: name != configure):
            with self._expanding(kind, name, system, self.root.as_posix(), os.environ) as expander:
                if expander.values.get("configurePreset") == configure and expander.is_enabled():
                    return name
        return None

    def resolve(
        self,
        name: str,
        system: host.System,
        source: str | None = None,
        environment: Mapping[str, str] = os.environ,
    ) -> Preset:
        """Return a configure preset as CMake would see it on `system`, with the project at `source`."""
        if name not in self.names():
            hidden = ("configure", name) in self._entries
            problem = f'preset "{name}" is hidden' if hidden else f'there is no configure preset "{name}"'
            raise ConfigError(
                f"{terminal.short(self.root / _FILES[0])}: {problem}", suggest(name, self.names())
            )
        with self._expanding(
            "configure", name, system, source or self.root.as_posix(), environment
        ) as expander:
            return expander.preset()

    @contextlib.contextmanager
    def _expanding(
        self, kind: str, name: str, system: host.System, source: str, environment: Mapping[str, str]
    ) -> Iterator[_Expander]:
        """Yield a preset's expander, and raise a `ConfigError` if the block meets a malformed value."""
        file = self._entries[kind, name].file
        try:
            yield _Expander(name, self._merged(kind, name, ()), file, self.root, system, source, environment)
        except (TypeError, KeyError, AttributeError, RecursionError, re.error) as error:
            raise _invalid(file, f'preset "{name}" is malformed ({error})') from None

    def _read(self, path: Path, chain: tuple[Path, ...]) -> None:
        if path in chain:
            raise _invalid(path, "it includes itself")
        if path in self._read_files:
            return
        self._read_files.add(path)
        data = _parse(path)
        for included in data.get("include", []):
            if not isinstance(included, str):
                raise _invalid(path, '"include" must list paths')
            if data["version"] >= _FIRST_VERSION_WITH_MACROS_IN_INCLUDE:
                expander = _Expander("", {}, path, self.root, host.system(), self.root.as_posix(), os.environ)
                included = expander.expand(included)
            target = Path(os.path.normpath(path.parent / included))
            if not target.is_file():
                raise _invalid(path, f"it includes {included}, which does not exist")
            self._read(target, (*chain, path))
        for kind in _KINDS:
            for values in data.get(f"{kind}Presets", []):
                if not isinstance(values, dict) or not isinstance(values.get("name"), str):
                    raise _invalid(path, f"a {kind} preset has no name")
                if (kind, values["name"]) in self._entries:
                    raise _invalid(path, f'{kind} preset "{values["name"]}" is defined twice')
                _require_inheritable(path, values)
                if data["version"] >= _FIRST_VERSION_WITH_OWN_FILE_DIR:
                    values = self._with_own_file_dir(values, path)
                self._entries[kind, values["name"]] = _Entry(values, path)

    def _with_own_file_dir(self, values: dict[str, Any], path: Path) -> dict[str, Any]:
        """Expand `${fileDir}` at once, so that it means this file's folder whichever preset inherits it."""
        folder = json.dumps(_file_dir(path, self.root, "${sourceDir}"))[1:-1]
        return dict(json.loads(json.dumps(values).replace("${fileDir}", folder)))

    def _merged(self, kind: str, name: str, chain: tuple[str, ...]) -> dict[str, Any]:
        """Apply a preset's inheritance. Its own values win over its parents', and an earlier parent's over a later's."""
        entry = self._entries[kind, name]
        if name in chain:
            raise _invalid(entry.file, f'preset "{name}" inherits from itself')
        merged = dict(entry.values)
        for parent in entry.parents:
            if (kind, parent) not in self._entries:
                raise _invalid(entry.file, f'preset "{name}" inherits from "{parent}", which does not exist')
            for key, value in self._merged(kind, parent, (*chain, name)).items():
                if key in _MERGED_BY_ENTRY:
                    merged[key] = {**(value or {}), **(merged.get(key) or {})}
                elif key not in _NOT_INHERITED and value is not None and merged.get(key, "") == "":
                    merged[key] = value
        return merged


def preset_fits(presets: Presets, name: str, platform: Platform) -> bool:
    """Return whether a configure preset is enabled for a platform, and neither its settings nor its name imply another."""
    preset = presets.resolve(name, platform.system)
    system = _system(preset)
    arch = _arch(preset, presets.architecture(name))
    return preset.enabled and system in ("", platform.system) and arch in ("", platform.arch)


@dataclass(frozen=True)
class _Entry:
    """A preset as it is written, and the file that it is in."""

    values: dict[str, Any]
    file: Path

    @property
    def parents(self) -> list[str]:
        inherits = self.values.get("inherits") or []
        return [inherits] if isinstance(inherits, str) else inherits


@dataclass
class _Expander:
    """The evaluator of one preset's macros and conditions.

    `values` were read from `file`, under `root`, and are expanded as if the project were at `source`.
    """

    name: str
    values: dict[str, Any]
    file: Path
    root: Path
    system: host.System
    source: str
    parent_environment: Mapping[str, str]
    _met_vendor_macro: bool = False

    def preset(self) -> Preset:
        variables = self._cache_variables()
        environment = {
            name: self.expand(value, (name,))
            for name, value in self._environment.items()
            if value is not None
        }
        binary_dir = self._absolute(self.expand(self.values.get("binaryDir", "")))
        toolchain_file = self._absolute(self.expand(self.values.get("toolchainFile", "")))
        for name in list(variables):
            if name.partition(":")[0] == "CMAKE_TOOLCHAIN_FILE":
                as_variable = self._absolute(variables.pop(name))
                toolchain_file = toolchain_file or as_variable
        generator = self.values.get("generator", "")
        return Preset(
            self.name, self.is_enabled(), generator, binary_dir, toolchain_file, variables, environment
        )

    def is_enabled(self) -> bool:
        """Return whether CMake would offer the preset: its condition holds, and it uses no vendor's macro."""
        return self._holds(self.values.get("condition")) and not self._met_vendor_macro

    def expand(self, text: str, expanding: tuple[str, ...] = ()) -> str:
        """Expand the macros in a text. `expanding` lists the variables that are being expanded, to detect a cycle."""
        return _MACRO.sub(lambda match: self._macro(match[1], match[2], expanding), text)

    @property
    def _environment(self) -> dict[str, Any]:
        return self.values.get("environment") or {}

    def _cache_variables(self) -> dict[str, str]:
        variables = {}
        for name, value in (self.values.get("cacheVariables") or {}).items():
            kind = "BOOL" if isinstance(value, bool) else ""
            if isinstance(value, dict):
                kind, value = value.get("type", ""), value["value"]
            if value is not None:
                text = str(value).upper() if isinstance(value, bool) else self.expand(value)
                variables[f"{name}:{kind}" if kind else name] = text
        return variables

    def _absolute(self, path: str) -> str:
        if not path:
            return ""
        is_absolute = re.match(r"/|[A-Za-z]:", path)
        return posixpath.normpath(path if is_absolute else f"{self.source}/{path}")

    def _macro(self, namespace: str, name: str, expanding: tuple[str, ...]) -> str:
        if namespace == "vendor":
            self._met_vendor_macro = True
            return ""
        if namespace == "env" and self._environment.get(name) is not None:
            if name in expanding:
                raise _invalid(self.file, f'$env{{{name}}} refers to itself in preset "{self.name}"')
            return self.expand(self._environment[name], (*expanding, name))
        if namespace:
            return self.parent_environment.get(name, "")
        built_in = self._built_in_macros()
        if name not in built_in:
            raise _invalid(self.file, f'preset "{self.name}" uses the unknown macro ${{{name}}}')
        return built_in[name]

    def _built_in_macros(self) -> dict[str, str]:
        source = PurePosixPath(self.source)
        return {
            "sourceDir": self.source,
            "sourceParentDir": str(source.parent),
            "sourceDirName": source.name,
            "presetName": self.name,
            "configurePresetName": self.values.get("configurePreset", self.name),
            "generator": self.values.get("generator", ""),
            "hostSystemName": host.CMAKE_SYSTEM[self.system],
            "fileDir": _file_dir(self.file, self.root, self.source),
            "dollar": "$",
            "pathListSep": ";" if self.system == "windows" else ":",
        }

    def _holds(self, condition: Any) -> bool:
        if not isinstance(condition, dict):
            return condition is not False
        kind: str = condition["type"]
        match kind:
            case "const":
                result = bool(condition["value"])
            case "equals" | "notEquals":
                result = self.expand(condition["lhs"]) == self.expand(condition["rhs"])
            case "inList" | "notInList":
                result = self.expand(condition["string"]) in map(self.expand, condition["list"])
            case "matches" | "notMatches":
                result = bool(re.search(self.expand(condition["regex"]), self.expand(condition["string"])))
            case "anyOf":
                result = any(map(self._holds, condition["conditions"]))
            case "allOf":
                result = all(map(self._holds, condition["conditions"]))
            case "not":
                result = self._holds(condition["condition"])
            case _:
                raise KeyError(kind)
        return not result if kind.startswith("not") else result


def _invalid(path: Path, problem: str) -> ConfigError:
    """Return the error for a preset file that CMake would refuse too."""
    return ConfigError(f"{terminal.short(path)}: {problem}", "`cmake --list-presets` checks the file too.")


def _file_dir(file: Path, root: Path, source: str) -> str:
    """Return the folder of a preset file, as if the project at `root` were at `source`."""
    if file.parent.is_relative_to(root):
        return str(PurePosixPath(source, file.parent.relative_to(root).as_posix()))
    return file.parent.as_posix()


def _require_inheritable(path: Path, values: dict[str, Any]) -> None:
    """Check the types that inheritance relies on. The rest are checked as the preset is expanded."""
    name, parents = values["name"], values.get("inherits") or []
    if not isinstance(parents, str | list) or not all(isinstance(parent, str) for parent in parents):
        raise _invalid(path, f'preset "{name}": "inherits" must list names')
    for key in _MERGED_BY_ENTRY:
        if not isinstance(values.get(key) or {}, dict):
            raise _invalid(path, f'preset "{name}": "{key}" must be an object')


def _without_comment(match: re.Match[str]) -> str:
    """Keep a matched string, and reduce a matched comment to its line breaks, so that errors name the right line."""
    return match[0] if match[0].startswith('"') else "\n" * match[0].count("\n")


def _parse(path: Path) -> dict[str, Any]:
    text = _STRING_OR_COMMENT.sub(_without_comment, files.read_user_text(path))
    try:
        data = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise _invalid(path, f"invalid JSON at line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise _invalid(path, "it is nested too deeply") from None
    if not isinstance(data, dict) or not isinstance(data.get("version"), int | float):
        raise _invalid(path, '"version" must be a number')
    for key in ("include", *(f"{kind}Presets" for kind in _KINDS)):
        if not isinstance(data.get(key, []), list):
            raise _invalid(path, f'"{key}" must be a list')
    return data


def _words(preset: Preset) -> list[str]:
    return re.findall(r"x86_64|[a-z0-9]+", preset.name.lower())


def _system(preset: Preset) -> str:
    compilers = (preset.variable(f"CMAKE_{language}_COMPILER") for language in ("C", "CXX"))
    has_windows_compiler = any(map(_WINDOWS_COMPILER.fullmatch, compilers))
    if has_windows_compiler or preset.generator.startswith(("Visual Studio", "NMake")):
        return "windows"
    if preset.generator == "Xcode":
        return "macos"
    words = {*_words(preset), preset.variable("CMAKE_SYSTEM_NAME").lower()}
    named = [system for system, its_words in _SYSTEM_WORDS.items() if words & its_words]
    return named[0] if len(named) == 1 else ""


def _arch(preset: Preset, generator_platform: str) -> str:
    for_macos = preset.variable("CMAKE_OSX_ARCHITECTURES")
    if ";" in for_macos:
        return "universal2"
    stated = [for_macos, generator_platform, preset.variable("CMAKE_SYSTEM_PROCESSOR")]
    # In a setting, x86 means 32-bit. In a preset's name, x86 often means x86_64, and win32 any Windows.
    words = ["i686" if word == "x86" else word for word in map(str.lower, stated)]
    words += [word for word in _words(preset) if word != "win32"]
    named = filter(None, map(targets.architecture_named, words))
    return next((architecture.name for architecture in named), "")
