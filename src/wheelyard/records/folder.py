"""A wheelhouse's records as files, and which of several attempts at one step count.

Every attempt has a file of its own, so the folders of many machines merge by copying, in any order.
A file's name has the step, subject, time, place and source, so a reader opens only the files that it needs.
"""

from __future__ import annotations

import datetime
import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from wheelyard.base import files, secrets
from wheelyard.base.errors import WheelyardError
from wheelyard.records.keys import SOURCE, Key
from wheelyard.records.record import FORMAT, Place, Record

_TIME_FORMAT = "%Y%m%dT%H%M%S%f"
_NAME = re.compile(r"([^@]+)(?:@(\d{8}T\d{12})-(\w+)-(\w+))?\.json")


def safe_name(text: str) -> str:
    """Make text safe as part of a file name. Texts that differ stay different."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]", "_", text).lstrip(".")
    return safe if safe == text else f"{safe}-{files.digest(text)[:6]}"


def place_mark(place: Place) -> str:
    return files.digest(place.name)[:8]


def source_mark(gate_key: Key) -> str:
    return files.digest(gate_key.inputs.get(SOURCE))[:8]


def time_mark(after: str = "") -> str:
    """Return the current time for a file name, moved past `after` if that came from a clock that is ahead."""
    now = datetime.datetime.now(datetime.UTC)
    if after >= now.strftime(_TIME_FORMAT):
        now = datetime.datetime.strptime(f"{after}Z", f"{_TIME_FORMAT}%z") + datetime.timedelta(
            microseconds=1
        )
    return now.strftime(_TIME_FORMAT)


@dataclass(frozen=True, order=True)
class FileName:
    """A record's file name, `STEM@TIME-PLACE-SOURCE.json`. 0.1.0 wrote `STEM.json`, which sorts as the oldest."""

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


R = TypeVar("R", bound=Record)
_MAY_HOLD_SECRETS = ("message", "remedy", "output", "details", "tools", "cache_inputs", "notes", "why")


class UnreadableRecordError(WheelyardError):
    """A record is damaged, or from a later release."""


class Records:
    """Reads and writes a wheelhouse's `records/` for one run in one place. The folder is listed only once."""

    def __init__(self, folder: Path, place: Place, project: str = "") -> None:
        self.folder = folder
        self.place = place
        self._project = project
        self._lock = threading.RLock()
        self._listed: dict[str, list[FileName]] | None = None

    def write(self, record: R) -> R:
        """Store a record under this place's name, and delete this place's earlier skips of the same step."""
        record = replace(record, place=self.place, project=self._project)
        data = record.as_json()
        for name in _MAY_HOLD_SECRETS:
            data[name] = _redacted(data[name])
        data["checksum"] = _checksum(data)
        with self._lock:
            file_name = self._new_name(record)
            self.forget_skips(type(record), record.subject)
            files.write_json(self.folder / str(file_name), data, indent=1)
            self._by_stem().setdefault(file_name.stem, []).append(file_name)
        return replace(record, file=str(file_name))

    def write_empty(self, record: Record) -> None:
        """Write an empty record file, which works on a full disk. It is unreadable, so an earlier pass no longer counts."""
        (self.folder / str(self._new_name(record))).touch()

    def forget_skips(self, kind: type[Record], subject: str) -> None:
        for name in self._names(_skip_stem(kind, subject)):
            if name.place in ("", place_mark(self.place)):
                (self.folder / str(name)).unlink(missing_ok=True)

    def read(self, kind: type[R], subject: str) -> R | None:
        """Return the newest pass or failure from any place, or None if there is none. Raise if it is unreadable."""
        names = self._names(_stem(kind, subject))
        return load(kind, self.folder / str(names[0])) if names else None

    def read_if_intact(self, kind: type[R], subject: str) -> R | None:
        """Return the newest pass or failure, or None if it is missing or unreadable, for a step that can run again."""
        names = self._names(_stem(kind, subject))
        return self._load_if_intact(kind, names[0]) if names else None

    def skips(self, kind: type[R], subject: str) -> list[R]:
        """Return the records of a step's skips, newest first."""
        loaded = (self._load_if_intact(kind, name) for name in self._names(_skip_stem(kind, subject)))
        return [record for record in loaded if record]

    def of_source(self, kind: type[R], subject: str, gate_key: Key) -> list[R]:
        """Return the passes and failures of a gate key's source, and any whose file names no source, newest first.

        An unreadable record raises, since it may be a failure, unless its place has stored a later record.
        """
        found = []
        later_places: set[str] = set()
        for name in self._names(_stem(kind, subject)):
            if name.source not in ("", source_mark(gate_key)):
                continue
            try:
                found.append(load(kind, self.folder / str(name)))
            except UnreadableRecordError:
                is_overruled = name.place in later_places if name.place else bool(later_places)
                if not is_overruled:
                    raise
            later_places.add(name.place)
        return found

    def files_of_source(self, identity: str) -> list[str]:
        """Return the wheelhouse's paths of the records of one source or of none, and of the logs that they wrote last."""
        records = {f"records/{path.name}": files.read_state(path) for path in self.folder.glob("*.json")}
        current = [
            name for name, data in records.items() if data.get("inputs", {}).get(SOURCE, identity) == identity
        ]
        last_writer: dict[str, str] = {}
        for name, data in sorted(records.items(), key=lambda item: item[1].get("finished", "")):
            last_writer |= dict.fromkeys((data.get("log", ""), data.get("kept_log", "")), name)
        logs = [f"logs/{name}" for name in files.sizes(self.folder.with_name("logs"))]
        return [*current, *(log for log in logs if last_writer.get(log, "") in current)]

    def failed_here(self, kind: type[Record], subject: str) -> bool:
        """Return whether this place's latest attempt at a step failed, or left an unreadable record. Skips are ignored."""
        own = [name for name in self._names(_stem(kind, subject)) if name.place == place_mark(self.place)]
        if not own:
            return False
        record = self._load_if_intact(kind, own[0])
        return not record or not record.passed

    def last_project(self) -> str:
        """Return the name of the project that wrote the newest record, if it has one."""
        with self._lock:
            names = [name for listed in self._by_stem().values() for name in listed]
        newest = max(names, key=lambda name: name.time, default=None)
        return str(files.read_state(self.folder / str(newest)).get("project", "")) if newest else ""

    def _by_stem(self) -> dict[str, list[FileName]]:
        if self._listed is None:
            self._listed = {}
            for path in self.folder.glob("*.json"):
                if name := FileName.parse(path.name):
                    self._listed.setdefault(name.stem, []).append(name)
        return self._listed

    def _names(self, stem: str) -> list[FileName]:
        """Return the file names with a stem, newest first."""
        with self._lock:
            names = sorted(self._by_stem().get(stem, ()), reverse=True)
        return [name for name in names if (self.folder / str(name)).exists()]

    def _new_name(self, record: Record) -> FileName:
        stem = (_skip_stem if record.outcome == "skipped" else _stem)(type(record), record.subject)
        newest = max((name.time for name in self._names(stem)), default="")
        return FileName(stem, time_mark(newest), place_mark(self.place), source_mark(record.gate_key))

    def _load_if_intact(self, kind: type[R], name: FileName) -> R | None:
        try:
            return load(kind, self.folder / str(name))
        except UnreadableRecordError:
            return None


def _stem(kind: type[Record], subject: str) -> str:
    return f"{kind.step}-{safe_name(subject)}"


def _skip_stem(kind: type[Record], subject: str) -> str:
    """Return the stem for a skip's file. It has a prefix, so that a skip never replaces a pass or a failure."""
    return f"skipped-{_stem(kind, subject)}"


def load(kind: type[R], path: Path) -> R:
    damaged = UnreadableRecordError(
        f"the record {path.name} is damaged", "Run its step again where it ran, or delete it."
    )
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            message = f"the record {path.name} is in format {data['format']}"
            raise UnreadableRecordError(message, "Upgrade wheelyard to read it.")
        if data["checksum"] != _checksum(data) or data["step"] != kind.step:
            raise damaged
        return replace(kind.from_json(data), file=path.name)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged from None


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return secrets.redact(value) if isinstance(value, str) else value


def _checksum(data: dict[str, Any]) -> str:
    return files.digest({key: value for key, value in data.items() if key != "checksum"})


class Attempts(Generic[R]):
    """Splits one step's records into each place's newest, which count, and the rest. Lists are newest first."""

    def __init__(self, newest_first: Sequence[R]) -> None:
        self.counting: list[R] = []
        self.overruled: list[R] = []
        for position, record in enumerate(newest_first):
            is_overruled = any(later.place.overrules(record.place) for later in newest_first[:position])
            (self.overruled if is_overruled else self.counting).append(record)

    @property
    def failures(self) -> list[R]:
        """The failures that count, any one of which blocks the gate."""
        return [record for record in self.counting if not record.passed]

    @property
    def passes(self) -> list[R]:
        return [record for record in self.counting if record.passed]

    @property
    def earlier_failures(self) -> list[R]:
        """The failures that a later record replaced, which make a pass flaky."""
        return [record for record in self.overruled if not record.passed]
