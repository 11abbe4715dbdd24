"""Name the Pythons that wheels are built for. Any version is accepted here, and each route knows which it can supply."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from wheelyard.base.errors import ConfigError

Implementation = Literal["cpython", "graalpy", "pypy"]

DEFAULT_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
# The Pythons that the local route has a lock for. For any other Python, it resolves the packages on first use.
LOCKED_PYTHONS = ("3.8", "3.9", *DEFAULT_PYTHONS, "3.15", "3.13t", "3.14t", "3.15t")
NAME_PATTERN = r"(pypy|graalpy)3\.[1-9]\d*|3\.[1-9]\d*t?"

_OLDEST_MINOR = 8
_FIRST_FREE_THREADED_MINOR = 13
_SHORT_PREFIXES: dict[Implementation, str] = {"cpython": "cp", "pypy": "pp", "graalpy": "gp"}
_OTHER_SPELLING = re.compile(r"(?i)(?:(pp|pypy)|(gp|graalpy)|cp|py|python)?-?3\.?(\d+)(t?)(?:\.\d+)?")


@dataclass(frozen=True, order=True)
class Python:
    """An implementation and version of Python 3, written `3.14`, `3.14t` or `pypy3.11`. CPython sorts first."""

    implementation: Implementation = field(default="cpython", kw_only=True)
    minor: int
    free_threaded: bool = False

    @classmethod
    def parse(cls, name: str) -> Python:
        if not re.fullmatch(NAME_PATTERN, name):
            raise ConfigError(f'unknown Python "{name}"', _how_to_write(name))
        prefix, _, rest = name.partition("3.")
        names: dict[str, Implementation] = {"": "cpython", "pypy": "pypy", "graalpy": "graalpy"}
        python = cls(int(rest.removesuffix("t")), rest.endswith("t"), implementation=names[prefix])
        if python.minor < _OLDEST_MINOR:
            raise ConfigError(
                f"Python {name} is too old", f"wheelyard builds for 3.{_OLDEST_MINOR} and later."
            )
        if python.free_threaded and python.minor < _FIRST_FREE_THREADED_MINOR:
            remedy = f"The first free-threaded Python is 3.{_FIRST_FREE_THREADED_MINOR}t."
            raise ConfigError(f"there is no Python {name}", remedy)
        return python

    @classmethod
    def of_identifier(cls, identifier: str) -> Python:
        """Return the Python of a cibuildwheel identifier, such as `cp314t-win32` or `gp312_250-win_amd64`."""
        short_name = re.split("[-_]", identifier)[0]
        by_prefix = {prefix: name for name, prefix in _SHORT_PREFIXES.items()}
        minor = int(short_name[3:].removesuffix("t"))
        return cls(minor, short_name.endswith("t"), implementation=by_prefix[short_name[:2]])

    @property
    def is_cpython(self) -> bool:
        return self.implementation == "cpython"

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def short_name(self) -> str:
        """The name in cell ids, such as `cp314t`, `pp311` or `gp312`. For CPython it is also the ABI tag."""
        return f"{_SHORT_PREFIXES[self.implementation]}3{self.minor}{self._suffix}"

    @property
    def _suffix(self) -> str:
        return "t" if self.free_threaded else ""

    def can_install(self, wheel_name: str) -> bool:
        """Return whether a wheel's tags admit this Python, whichever platform they name."""
        wheel_tags = parse_wheel_filename(wheel_name)[3]
        version = (3, self.minor)
        platforms = [tag.platform for tag in wheel_tags]
        supported = set(tags.compatible_tags(version, None, platforms))
        if self.is_cpython:
            supported.update(tags.cpython_tags(version, [self.short_name], platforms))
            supported.update(tags.compatible_tags(version, f"cp3{self.minor}", platforms))
        else:  # its ABI tag depends on its own release, which only the image or the installer knows
            interpreter = self.short_name if self.implementation == "pypy" else f"graalpy3{self.minor}"
            supported.update(tag for tag in wheel_tags if tag.interpreter == interpreter)
        return not supported.isdisjoint(wheel_tags)

    def __str__(self) -> str:
        prefix = "" if self.is_cpython else self.implementation
        return prefix + self.version + self._suffix


def _how_to_write(name: str) -> str:
    match = _OTHER_SPELLING.fullmatch(name)
    if not match:
        return 'Write it like "3.14", "3.14t", "pypy3.11" or "graalpy3.12".'
    pypy, graalpy, minor, suffix = match.groups()
    if pypy or graalpy:
        return f'Did you mean "{"pypy" if pypy else "graalpy"}3.{int(minor)}"?'
    return f'Did you mean "3.{int(minor)}{suffix.lower()}"?'


def admits_minor(required: SpecifierSet, minor: int) -> bool:
    """Return whether a `Requires-Python` admits any release of Python 3.`minor`."""
    return any(f"3.{minor}.{patch}" in required for patch in range(40))
