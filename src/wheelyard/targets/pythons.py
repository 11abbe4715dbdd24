"""The Pythons that wheels can be built for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging import tags
from packaging.utils import parse_wheel_filename

from wheelyard.base.errors import ConfigError, suggest

PYTHONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t")
DEFAULT_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


@dataclass(frozen=True, order=True)
class Python:
    """A CPython 3. As a string it is `3.14`, or `3.14t` if it is free-threaded."""

    minor: int
    free_threaded: bool = False

    @classmethod
    def parse(cls, name: str) -> Python:
        if name not in PYTHONS:
            meant = re.sub("^(cp|py)3", "3.", name)
            raise ConfigError(f'unknown Python "{name}"', suggest(meant, PYTHONS))
        minor = name.removeprefix("3.").removesuffix("t")
        return cls(int(minor), name.endswith("t"))

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def abi(self) -> str:
        return f"cp3{self.minor}{self._suffix}"

    @property
    def _suffix(self) -> str:
        return "t" if self.free_threaded else ""

    def can_install(self, wheel_name: str) -> bool:
        """Whether the wheel's tags admit this Python, on whichever platform they name."""
        wheel_tags = parse_wheel_filename(wheel_name)[3]
        version = (3, self.minor)
        platforms = [tag.platform for tag in wheel_tags]
        supported = {
            *tags.cpython_tags(version, [self.abi], platforms),
            *tags.compatible_tags(version, f"cp3{self.minor}", platforms),
        }
        return not supported.isdisjoint(wheel_tags)

    def __str__(self) -> str:
        return self.version + self._suffix
