"""The types of config values that are stricter than TOML's own, and `key`, which declares a config key."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field
from typing import Annotated, Any, Literal

from wheelyard.base.errors import ConfigError
from wheelyard.project.platforms import Platform
from wheelyard.project.pythons import NAME_PATTERN, Python


@dataclass(frozen=True)
class StringRule:
    """A rule for a string value: a pattern or, where a pattern cannot say enough, a `check` that raises ConfigError."""

    name: str
    pattern: str = ""
    detail: str = ""
    """What follows the name in an error, such as an example. The manual's page says it only once."""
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
