"""Declaring config keys and their types, and converting TOML values to the dataclasses of config.py.

A wrong value raises an error that names its key.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import re
import types
import typing
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, field
from typing import Annotated, Any, Literal, TypeVar, cast, get_args, get_origin

from wheelyard.base.errors import ConfigError, require_known, suggest
from wheelyard.project.pythons import NAME_PATTERN, Python
from wheelyard.project.targets import Platform

_T = TypeVar("_T")
_PRIMITIVES: dict[Any, str] = {str: "string", bool: "boolean", int: "integer"}


@dataclass(frozen=True)
class StringRule:
    """A rule for a string value: a pattern or, where a pattern cannot say enough, a `check` that raises ConfigError."""

    name: str
    pattern: str = ""
    detail: str = ""
    """Text that follows the rule's name in an error, such as an example. The manual's tables leave it out."""
    check: Callable[[str], object] | None = None

    @property
    def label(self) -> str:
        return self.name + self.detail

    def apply(self, value: str) -> None:
        if self.check:
            self.check(value)
        elif not re.fullmatch(self.pattern, value):
            raise ConfigError(f'"{value}" is not valid', f"Expected: {self.label}.")


def key(doc: str, default: Any = MISSING, *, table: Callable[[], Any] | None = None) -> Any:
    """Declare a config key, with its text for the manual.

    `table` makes the default of a key that holds a table. A key with neither `default` nor `table` is required.
    """
    if table:
        return field(default_factory=table, metadata={"doc": doc})
    return field(default=default, metadata={"doc": doc})


def _check_requirement(text: str) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        Requirement(text)
    except InvalidRequirement:
        raise ConfigError(f'"{text}" is not a requirement', 'Write it like "numpy>=1.26".') from None


def size_in_bytes(size: str) -> int:
    """Return the number of bytes in a `Size`, such as "100 MB" or "1.5GiB"."""
    match = re.fullmatch(r"([\d.]+) ?([kKMG]?)(i?)B", size)
    assert match, "the config reader checks every size"
    number, prefix, binary = match.groups()
    base: int = 1024 if binary else 1000
    exponent = ("", "K", "M", "G").index(prefix.upper())
    return int(float(number) * base**exponent)


PythonName = Annotated[str, StringRule("Python version", NAME_PATTERN, check=Python.parse)]
PlatformTag = Annotated[str, StringRule("platform tag", check=Platform.parse)]
RequirementText = Annotated[str, StringRule("requirement", check=_check_requirement)]
Name = Annotated[str, StringRule("name", r"[A-Za-z0-9][A-Za-z0-9_-]*", " (letters, digits, - and _)")]
Distribution = Annotated[str, StringRule("distribution name", r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")]
Variable = Annotated[str, StringRule("environment variable's name", r"[A-Za-z_][A-Za-z0-9_]*")]
CMakeName = Annotated[str, StringRule("CMake variable's name", r"[A-Za-z0-9_./+-]+(:[A-Z]+)?")]
DottedVersion = Annotated[str, StringRule("version", r"\d+(\.\d+)*", ', such as "11.8"')]
Sha256 = Annotated[str, StringRule("SHA-256", r"[0-9a-fA-F]{64}", " (64 hexadecimal digits)")]
Size = Annotated[str, StringRule("size", r"\d+(\.\d+)? ?([kKMG]i?)?B", ', such as "100 MB"')]
Url = Annotated[str, StringRule("http or https address", r"https?://\S+")]
GpuArchitecture = Annotated[
    str, StringRule("CUDA architecture", r"\d{2,3}[af]?(-real|-virtual)?", ', such as "80-real"')
]
RelativePath = Annotated[
    str, StringRule("relative path", r"(?![/\\]|[A-Za-z]:)(?!(.*[/\\])?\.\.([/\\]|$)).*", " without ..")
]
Cron = Annotated[str, StringRule("cron line", r"[\w*/,-]+( [\w*/,-]+){4}")]
Scalar = str | bool | int
Defines = dict[CMakeName, Scalar]
Variables = dict[Variable, str | int]
Route = Literal["cibuildwheel", "local"]
BuildType = Literal["Debug", "Release", "RelWithDebInfo", "MinSizeRel"]


@dataclasses.dataclass(frozen=True)
class ConfigKey:
    """A field of a config dataclass, with its name in TOML."""

    name: str
    hint: Any
    field: dataclasses.Field[Any]

    @property
    def required(self) -> bool:
        return self.field.default is dataclasses.MISSING and self.field.default_factory is dataclasses.MISSING

    @property
    def doc(self) -> str:
        return str(self.field.metadata["doc"])


class WrittenFloat(float):
    """A TOML float that keeps its text, so that an unquoted 3.10 is not taken for Python 3.1."""

    text: str

    def __new__(cls, text: str) -> WrittenFloat:
        number = super().__new__(cls, text)
        number.text = text
        return number


def read(model: type[_T], table: object, where: str) -> _T:
    """Convert a TOML table to a config dataclass. Errors start with `where`, the table's file and dotted key."""
    return cast(_T, _convert(model, table, where))


@functools.cache
def keys(model: Any) -> dict[str, ConfigKey]:
    """Return the keys of a config dataclass, by their names in TOML."""
    hints = typing.get_type_hints(model, include_extras=True)
    found = [
        ConfigKey(item.name.replace("_", "-"), hints[item.name], item) for item in dataclasses.fields(model)
    ]
    return {item.name: item for item in found}


def alternatives(hint: Any) -> list[Any]:
    """Return the members of a union type, without None, which stands for an absent key."""
    if get_origin(hint) in (typing.Union, types.UnionType):
        return [member for member in get_args(hint) if member is not type(None)]
    return [hint]


def describe(hint: Any, *, briefly: bool = False) -> str:
    """Return a field's type in words, such as "list of requirement", or `briefly` in the manual's notation."""
    members = alternatives(hint)
    if len(members) > 1:
        return " or ".join(describe(member, briefly=briefly) for member in members)
    (member,) = members
    origin, arguments = get_origin(member), get_args(member)
    if origin is Annotated:
        return str(arguments[1].name if briefly else arguments[1].label)
    if origin is Literal:
        return " or ".join(json.dumps(choice) for choice in arguments)
    if origin is tuple:
        item = describe(arguments[0], briefly=briefly)
        return f"[{item}]" if briefly else f"list of {item}"
    if origin is dict:
        return f"table of {describe(arguments[1], briefly=briefly)}"
    return _PRIMITIVES.get(member, "table")


def _toml_type(hint: Any) -> type:
    """Return the type that tomllib uses for a value of a field's type."""
    origin = get_origin(hint)
    if origin in (Annotated, Literal):
        return str
    if origin is tuple:
        return list
    return hint if hint in _PRIMITIVES else dict


def _convert(hint: Any, value: Any, where: str) -> Any:
    chosen = next((member for member in alternatives(hint) if type(value) is _toml_type(member)), None)
    if chosen is None:
        raise _wrong_type(hint, value, where)
    origin, arguments = get_origin(chosen), get_args(chosen)
    if origin is tuple:
        return tuple(_convert(arguments[0], item, where) for item in value)
    if origin is dict:
        return {
            _convert(arguments[0], name, where): _convert(arguments[1], item, f"{where}.{name}")
            for name, item in value.items()
        }
    if origin is Literal and value not in arguments:
        raise ConfigError(f'{where}: unknown value "{value}"', suggest(value, arguments))
    if origin is Annotated:
        with _located(where):
            arguments[1].apply(value)
    return _table(chosen, value, where) if isinstance(value, dict) else value


def _table(model: Any, table: dict[str, Any], where: str) -> Any:
    known = keys(model)
    require_known(table, known, f"{where}: unknown key")
    for item in known.values():
        if item.required and item.name not in table:
            raise ConfigError(f'{where}: "{item.name}" is missing', item.doc)
    values = {}
    for name, value in table.items():
        values[known[name].field.name] = _convert(known[name].hint, value, f"{where}.{name}")
    with _located(where):
        return model(**values)


@contextlib.contextmanager
def _located(where: str) -> Iterator[None]:
    """Put the file and key before an error from a config dataclass's own checks, which know neither."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{where}: {error.message}", error.remedy) from None


def _wrong_type(hint: Any, value: Any, where: str) -> ConfigError:
    wanted = [_toml_type(member) for member in alternatives(hint)]
    shown = value.text if isinstance(value, WrittenFloat) else json.dumps(value, default=str)[:60]
    if isinstance(value, WrittenFloat) and str in wanted:
        lossy = f", which TOML reads as {float(value)}" if str(float(value)) != shown else ""
        return ConfigError(f"{where}: {shown} is a float{lossy}", f'Put it in quotes: "{shown}".')
    remedy = ""
    if str in wanted and isinstance(value, int):
        remedy = f'Put it in quotes: "{shown}".'
    elif list in wanted and isinstance(value, str | float):
        remedy = f"Write a list: [{shown if isinstance(value, str) else json.dumps(shown)}]."
    elif dict in wanted and where.split(".")[-2] in ("linux", "macos", "windows"):
        system = where.split(".")[-2]
        remedy = f"A backend needs a name, as in [tool.wheelyard.{system}.cpu]."
    return ConfigError(f"{where}: expected {describe(hint)}, not {shown}", remedy)
