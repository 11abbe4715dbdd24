"""CMake presets, read as CMake reads them, but for any host and without starting it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from wheelyard.base import files, host, terminal
from wheelyard.base.errors import ConfigError, suggest

FILES = ("CMakePresets.json", "CMakeUserPresets.json")
_KINDS = ("configure", "build", "test")
_NOT_INHERITED = ("name", "hidden", "inherits", "description", "displayName")
_MACRO = re.compile(r"\$(env|penv|vendor|)\{([^}]*)\}")
_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)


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


@dataclass(frozen=True)
class _Entry:
    values: dict[str, Any]
    file: Path
    version: int


@dataclass
class Presets:
    root: Path
    _entries: dict[tuple[str, str], _Entry] = field(default_factory=dict)
    _read_files: set[Path] = field(default_factory=set)

    @classmethod
    def load(cls, root: Path) -> Presets:
        presets = cls(root)
        for name in FILES:
            if (root / name).is_file():
                presets._read(root / name, ())
        return presets

    def names(self, kind: str = "configure") -> list[str]:
        return [n for (k, n), entry in self._entries.items() if k == kind and not entry.values.get("hidden")]

    def texts(self) -> list[str]:
        """Every preset as it is written."""
        return [json.dumps(entry.values) for entry in self._entries.values()]

    def follower(self, kind: str, configure: str, system: host.System) -> str | None:
        """The build or test preset for a configure preset, by preference the one of the same name."""
        for name in sorted(self.names(kind), key=lambda name: name != configure):
            values = self._merged(kind, name, ())
            if values.get("configurePreset") == configure:
                macros = _Macros(
                    self, name, values, self._entries[kind, name], system, self.root.as_posix(), os.environ
                )
                if macros.holds(values.get("condition")):
                    return name
        return None

    def resolve(
        self,
        name: str,
        system: host.System,
        source: str | None = None,
        parent: Mapping[str, str] = os.environ,
    ) -> Preset:
        """The preset as CMake would see it on `system`, with the project at `source`."""
        if name not in self.names():
            hidden = ("configure", name) in self._entries
            problem = f'preset "{name}" is hidden' if hidden else f'there is no configure preset "{name}"'
            raise ConfigError(
                f"{terminal.short(self.root / FILES[0])}: {problem}", suggest(name, self.names())
            )
        entry, values = self._entries["configure", name], self._merged("configure", name, ())
        macros = _Macros(self, name, values, entry, system, source or self.root.as_posix(), parent)
        try:
            return macros.preset()
        except (TypeError, KeyError, AttributeError, re.error) as error:
            raise _invalid(entry.file, f'preset "{name}" is malformed ({error})') from None

    def _read(self, path: Path, chain: tuple[Path, ...]) -> None:
        if path in chain:
            raise _invalid(path, "it includes itself")
        if path in self._read_files:
            return
        self._read_files.add(path)
        data = _parse(path)
        entry = _Entry({}, path, data["version"])
        for included in data.get("include", []):
            if entry.version >= 7:
                macros = _Macros(self, "", {}, entry, host.system(), self.root.as_posix(), os.environ)
                included = macros.expand(included)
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
                self._entries[kind, values["name"]] = _Entry(values, path, entry.version)

    def _merged(self, kind: str, name: str, chain: tuple[str, ...]) -> dict[str, Any]:
        """A preset's own values win over its parents', and an earlier parent's over a later one's."""
        entry = self._entries[kind, name]
        if name in chain:
            raise _invalid(entry.file, f'preset "{name}" inherits from itself')
        merged = dict(entry.values)
        parents = merged.get("inherits") or []
        for parent in [parents] if isinstance(parents, str) else parents:
            if (kind, parent) not in self._entries:
                raise _invalid(entry.file, f'preset "{name}" inherits from "{parent}", which does not exist')
            for key, value in self._merged(kind, parent, (*chain, name)).items():
                if key in ("cacheVariables", "environment"):
                    merged[key] = {**(value or {}), **(merged.get(key) or {})}
                elif key not in _NOT_INHERITED and value is not None and merged.get(key, "") == "":
                    merged[key] = value
        return merged


def _parse(path: Path) -> dict[str, Any]:
    text = _COMMENT.sub(
        lambda m: m[0] if m[0][0] == '"' else "\n" * m[0].count("\n"), files.read_user_text(path)
    )
    try:
        data = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise _invalid(path, f"invalid JSON at line {error.lineno}: {error.msg}") from None
    if not isinstance(data, dict) or not isinstance(data.get("version"), int | float):
        raise _invalid(path, '"version" must be a number')
    for key in ("include", *(f"{kind}Presets" for kind in _KINDS)):
        if not isinstance(data.get(key, []), list):
            raise _invalid(path, f'"{key}" must be a list')
    return data


def _invalid(path: Path, problem: str) -> ConfigError:
    return ConfigError(f"{terminal.short(path)}: {problem}", "`cmake --list-presets` checks the file too.")


@dataclass
class _Macros:
    presets: Presets
    name: str
    values: dict[str, Any]
    entry: _Entry
    system: host.System
    source: str
    parent: Mapping[str, str]
    vendor_specific: bool = False

    def preset(self) -> Preset:
        variables = {}
        for name, value in (self.values.get("cacheVariables") or {}).items():
            kind = "BOOL" if isinstance(value, bool) else ""
            if isinstance(value, dict):
                kind, value = value.get("type", ""), value["value"]
            if value is not None:
                text = str(value).upper() if isinstance(value, bool) else self.expand(value)
                variables[f"{name}:{kind}" if kind else name] = text
        environment = {
            name: self.expand(value, (name,))
            for name, value in (self.values.get("environment") or {}).items()
            if value is not None
        }
        binary_dir, toolchain = self._path("binaryDir"), self._path("toolchainFile")
        for name in [name for name in variables if name.partition(":")[0] == "CMAKE_TOOLCHAIN_FILE"]:
            value = variables.pop(name)
            toolchain = toolchain or self._absolute(value)
        enabled = self.holds(self.values.get("condition")) and not self.vendor_specific
        return Preset(
            self.name,
            enabled,
            self.values.get("generator", ""),
            binary_dir,
            toolchain,
            variables,
            environment,
        )

    def _path(self, key: str) -> str:
        return self._absolute(self.expand(self.values.get(key, "")))

    def _absolute(self, path: str) -> str:
        import posixpath

        rooted = not path or re.match(r"/|[A-Za-z]:", path)
        return path and posixpath.normpath(path if rooted else f"{self.source}/{path}")

    def expand(self, text: str, chain: tuple[str, ...] = ()) -> str:
        return _MACRO.sub(lambda match: self._macro(match[1], match[2], chain), text)

    def _macro(self, space: str, name: str, chain: tuple[str, ...]) -> str:
        own = (self.values.get("environment") or {}).get(name)
        if space == "vendor":
            self.vendor_specific = True
            return ""
        if space == "env" and own is not None:
            if name in chain:
                raise _invalid(self.entry.file, f'$env{{{name}}} refers to itself in preset "{self.name}"')
            return self.expand(own, (*chain, name))
        if space:
            return self.parent.get(name, "")
        source = PurePosixPath(self.source)
        folder = self.entry.file.parent
        inside = folder.is_relative_to(self.presets.root)
        known = {
            "sourceDir": self.source,
            "sourceParentDir": str(source.parent),
            "sourceDirName": source.name,
            "presetName": self.name,
            "generator": self.values.get("generator", ""),
            "hostSystemName": host.CMAKE_SYSTEM[self.system],
            "fileDir": str(source / folder.relative_to(self.presets.root).as_posix())
            if inside
            else folder.as_posix(),
            "dollar": "$",
            "pathListSep": ";" if self.system == "windows" else ":",
        }
        if name not in known:
            raise _invalid(self.entry.file, f'preset "{self.name}" uses the unknown macro ${{{name}}}')
        return str(known[name])

    def holds(self, condition: Any) -> bool:
        if not isinstance(condition, dict):
            return condition is not False
        match kind := condition["type"]:
            case "const":
                return bool(condition["value"])
            case "equals" | "notEquals":
                result = self.expand(condition["lhs"]) == self.expand(condition["rhs"])
            case "inList" | "notInList":
                result = self.expand(condition["string"]) in map(self.expand, condition["list"])
            case "matches" | "notMatches":
                result = bool(re.search(self.expand(condition["regex"]), self.expand(condition["string"])))
            case "anyOf" | "allOf":
                result = (any if kind == "anyOf" else all)(map(self.holds, condition["conditions"]))
            case "not":
                result = self.holds(condition["condition"])
            case _:
                raise KeyError(kind)
        return result != bool(kind.startswith("not"))
