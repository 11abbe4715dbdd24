"""The names of records' files. No two attempts share one, and a name says enough to choose which to open."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass

from wheelyard.base import files
from wheelyard.records.keys import SOURCE, Key
from wheelyard.records.place import Place

_TIME_FORMAT = "%Y%m%dT%H%M%S%f"
_NAME = re.compile(r"([^@]+)(?:@(\d{8}T\d{12})-(\w+)-(\w+))?\.json")


def safe_name(text: str) -> str:
    """Text as part of a file name. Texts that differ stay different."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]", "_", text).lstrip(".")
    return safe if safe == text else f"{safe}-{files.digest(text)[:6]}"


def place_mark(place: Place) -> str:
    return files.digest(place.name)[:8]


def source_mark(gate_key: Key) -> str:
    return files.digest(gate_key.inputs.get(SOURCE))[:8]


def time_mark(after: str = "") -> str:
    """The present, or just `after` another mark if some clock has made that the later one."""
    now = datetime.datetime.now(datetime.UTC)
    if after >= now.strftime(_TIME_FORMAT):
        now = datetime.datetime.strptime(f"{after}Z", f"{_TIME_FORMAT}%z") + datetime.timedelta(
            microseconds=1
        )
    return now.strftime(_TIME_FORMAT)


@dataclass(frozen=True, order=True)
class FileName:
    """`STEM@TIME-PLACE-SOURCE.json`. The first release wrote only `STEM.json`, which sorts as the oldest."""

    stem: str
    time: str = ""
    place: str = ""
    source: str = ""

    @classmethod
    def parse(cls, name: str) -> FileName | None:
        match = _NAME.fullmatch(name)
        return cls(*match.groups(default="")) if match else None

    def __str__(self) -> str:
        return (
            f"{self.stem}@{self.time}-{self.place}-{self.source}.json" if self.time else f"{self.stem}.json"
        )
