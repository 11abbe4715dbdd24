"""The kinds of value that keys take, beyond TOML's own types."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field
from typing import Annotated, Any, Literal

from wheelyard.base.errors import ConfigError
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import PYTHONS, Python


@dataclass(frozen=True)
class Rule:
    """What a string must look like. `check` raises a ConfigError, where a pattern cannot say enough."""

    label: str
    pattern: str = ""
    check: Callable[[str], object] | None = None
    choices: tuple[str, ...] = ()

    def apply(self, value: str) -> None:
        if self.check:
            self.check(value)
        elif not re.fullmatch(self.pattern, value):
            raise ConfigError(f'"{value}" is not valid', f"Expected: {self.label}.")


def key(doc: str, default: Any = MISSING, *, table: Callable[[], Any] | None = None) -> Any:
    """Declare a key. With neither `default` nor `table` it is required."""
    return (
        field(default_factory=table, metadata={"doc": doc})
        if table
        else field(default=default, metadata={"doc": doc})
    )


def _check_requirement(text: str) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        Requirement(text)
    except InvalidRequirement:
        raise ConfigError(f'"{text}" is not a requirement', 'Write it like "numpy>=1.26".') from None


def size_in_bytes(size: str) -> int:
    number, unit = re.findall(r"([\d.]+) ?(\w+)", size)[0]
    base: int = 1024 if "i" in unit else 1000
    return int(float(number) * base ** " KMG".find(unit[:-1][:1].upper() or " "))


PythonName = Annotated[str, Rule("Python version", check=Python.parse, choices=PYTHONS)]
PlatformTag = Annotated[str, Rule("platform tag", check=Platform.parse)]
Requirement = Annotated[str, Rule("requirement", check=_check_requirement)]
Name = Annotated[str, Rule("name (letters, digits, - and _)", r"[A-Za-z0-9][A-Za-z0-9_-]*")]
Distribution = Annotated[str, Rule("distribution name", r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")]
Variable = Annotated[str, Rule("environment variable's name", r"[A-Za-z_][A-Za-z0-9_]*")]
CMakeName = Annotated[str, Rule("CMake variable's name", r"[A-Za-z0-9_./+-]+(:[A-Z]+)?")]
Release = Annotated[str, Rule('version, such as "11.8"', r"\d+(\.\d+)*")]
Sha256 = Annotated[str, Rule("SHA-256 (64 hexadecimal digits)", r"[0-9a-fA-F]{64}")]
Size = Annotated[str, Rule('size, such as "100 MB"', r"\d+(\.\d+)? ?([kKMG]i?)?B")]
Url = Annotated[str, Rule("http or https address", r"https?://\S+")]
GpuArchitecture = Annotated[
    str, Rule('CUDA architecture, such as "80-real"', r"\d{2,3}[af]?(-real|-virtual)?")
]
Inside = Annotated[str, Rule("relative path without ..", r"(?![/\\]|[A-Za-z]:)(?!(.*[/\\])?\.\.([/\\]|$)).*")]
Cron = Annotated[str, Rule("cron line", r"[\w*/,-]+( [\w*/,-]+){4}")]
Scalar = str | bool | int
Defines = dict[CMakeName, Scalar]
Environment = dict[Variable, str | int]
Route = Literal["cibuildwheel", "local"]
BuildType = Literal["Debug", "Release", "RelWithDebInfo", "MinSizeRel"]
