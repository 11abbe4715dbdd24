"""Records as files, named so that folders from many machines merge by copying."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, TypeVar

from wheelyard.base import files, secrets
from wheelyard.base.errors import WheelyardError
from wheelyard.records.record import FORMAT, Record

R = TypeVar("R", bound=Record)
_MAY_HOLD_SECRETS = ("message", "remedy", "output", "details", "tools", "cache_inputs")


class UnreadableRecordError(WheelyardError):
    """A record is damaged, or from a later release."""


def safe_name(text: str) -> str:
    """Text as part of a file name. Texts that differ stay different."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]", "_", text).lstrip(".")
    return safe if safe == text else f"{safe}-{files.digest(text)[:6]}"


class Records:
    """A wheelhouse's `records/`. It holds one result for each step and subject, and one skip."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, record: R) -> R:
        data = record.as_json()
        for name in _MAY_HOLD_SECRETS:
            data[name] = _redacted(data[name])
        data["checksum"] = _checksum(data)
        skip_path = self._skip_path(type(record), record.subject)
        if record.outcome == "skipped":
            files.write_json(skip_path, data, indent=1)
        else:
            files.write_json(self._path(type(record), record.subject), data, indent=1)
            skip_path.unlink(missing_ok=True)
        return record

    def delete(self, kind: type[Record], subject: str) -> None:
        self._path(kind, subject).unlink(missing_ok=True)

    def read(self, kind: type[R], subject: str) -> R | None:
        """The record that passed or failed, if there is one. One that cannot be read raises."""
        path = self._path(kind, subject)
        return load(kind, path) if path.exists() else None

    def read_if_intact(self, kind: type[R], subject: str) -> R | None:
        """For steps that can simply run again: an unreadable record is no record."""
        return _load_if_intact(kind, self._path(kind, subject))

    def read_skip(self, kind: type[R], subject: str) -> R | None:
        return _load_if_intact(kind, self._skip_path(kind, subject))

    def _path(self, kind: type[Record], subject: str) -> Path:
        return self.folder / f"{kind.step}-{safe_name(subject)}.json"

    def _skip_path(self, kind: type[Record], subject: str) -> Path:
        """A skip has a name of its own, or it would overwrite another machine's result in a merge."""
        return self.folder / f"skipped-{self._path(kind, subject).name}"


def load(kind: type[R], path: Path) -> R:
    damaged = UnreadableRecordError(f"the record {path.name} is damaged", "Run its step again.")
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            message = f"the record {path.name} is in format {data['format']}"
            raise UnreadableRecordError(message, "Upgrade wheelyard to read it.")
        if data["checksum"] != _checksum(data) or data["step"] != kind.step:
            raise damaged
        return kind.from_json(data)
    except (OSError, ValueError, KeyError, TypeError):
        raise damaged from None


def _load_if_intact(kind: type[R], path: Path) -> R | None:
    try:
        return load(kind, path)
    except UnreadableRecordError:
        return None


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return secrets.redact(value) if isinstance(value, str) else value


def _checksum(data: dict[str, Any]) -> str:
    return files.digest({key: value for key, value in data.items() if key != "checksum"})
