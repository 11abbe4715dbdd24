"""The macros and conditions of one CMake preset."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from wheelyard.base import host, terminal
from wheelyard.base.errors import ConfigError

_MACRO = re.compile(r"\$(env|penv|vendor|)\{([^}]*)\}")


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


def invalid(path: Path, problem: str) -> ConfigError:
    """The error for a preset file that CMake would refuse too."""
    return ConfigError(f"{terminal.short(path)}: {problem}", "`cmake --list-presets` checks the file too.")


def file_dir(file: Path, root: Path, source: str) -> str:
    """The folder of a preset file, if the project that is at `root` were at `source`."""
    if file.parent.is_relative_to(root):
        return str(PurePosixPath(source, file.parent.relative_to(root).as_posix()))
    return file.parent.as_posix()


@dataclass
class Expander:
    """Expands a preset's `values`, read from `file` under `root`, as if the project were at `source`."""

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
        """CMake ignores a preset whose condition is false, or that uses a vendor's macro."""
        return self._holds(self.values.get("condition")) and not self._met_vendor_macro

    def expand(self, text: str, expanding: tuple[str, ...] = ()) -> str:
        """`expanding` lists the environment variables whose values led here."""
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
                raise invalid(self.file, f'$env{{{name}}} refers to itself in preset "{self.name}"')
            return self.expand(self._environment[name], (*expanding, name))
        if namespace:
            return self.parent_environment.get(name, "")
        built_in = self._built_in_macros()
        if name not in built_in:
            raise invalid(self.file, f'preset "{self.name}" uses the unknown macro ${{{name}}}')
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
            "fileDir": file_dir(self.file, self.root, self.source),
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
