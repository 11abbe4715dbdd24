"""Records: versioned JSON files whose names let folders from many machines merge by copying."""

from __future__ import annotations

import dataclasses
import datetime
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import wheelyard
from wheelyard.base import files, secrets
from wheelyard.base.errors import WheelyardError

FORMAT = 1
Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Artifact:
    name: str
    """Its path within the wheelhouse."""
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path, name: str = "") -> Artifact:
        return cls(name or path.name, files.sha256(path), path.stat().st_size)


@dataclass(frozen=True, kw_only=True)
class Record:
    step: str
    subject: str
    outcome: Outcome
    inputs: dict[str, str] = field(default_factory=dict)
    """What the gate key is made of, kept apart so that a stale record can say what changed."""
    cache_key: str = ""
    artifacts: list[Artifact] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    duration: float = 0.0
    message: str = ""
    remedy: str = ""
    output: str = ""
    log: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    finished: str = field(default_factory=lambda: datetime.datetime.now(datetime.UTC).isoformat())

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def error(self) -> WheelyardError:
        return WheelyardError(self.message, self.remedy, excerpt=self.output)

    def as_json(self) -> dict[str, Any]:
        head = {"format": FORMAT, "wheelyard": wheelyard.__version__, "gate_key": files.digest(self.inputs)}
        return head | dataclasses.asdict(self) | {"duration": round(self.duration, 2)}


class Unreadable(WheelyardError):
    """A record is damaged, or from a later release."""


def safe_name(text: str) -> str:
    """Text as part of a file name. Texts that differ stay different."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]", "_", text).lstrip(".")
    return safe if safe == text else f"{safe}-{files.digest(text)[:6]}"


def _hide_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _hide_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hide_secrets(item) for item in value]
    return secrets.redact(value) if isinstance(value, str) else value


def _checksum(data: dict[str, Any]) -> str:
    return files.digest({key: value for key, value in data.items() if key != "checksum"})


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, step: str, subject: str) -> Path:
        return self.folder / f"{step}-{safe_name(subject)}.json"

    def write(self, record: Record) -> Record:
        # A skip has a name of its own, or it would overwrite another machine's result in a merge.
        skipped = record.outcome == "skipped"
        data = record.as_json()
        data |= {key: _hide_secrets(data[key]) for key in ("message", "remedy", "output", "details", "tools")}
        path = self._path(f"skipped-{record.step}" if skipped else record.step, record.subject)
        files.write_json(path, data | {"checksum": _checksum(data)}, indent=1)
        if not skipped:
            self.delete(f"skipped-{record.step}", record.subject)
        return record

    def delete(self, step: str, subject: str) -> None:
        self._path(step, subject).unlink(missing_ok=True)

    def read(self, step: str, subject: str) -> Record | None:
        path = self._path(step, subject)
        return self.load(path) if path.exists() else None

    def read_skip(self, step: str, subject: str) -> Record | None:
        return self.usable(f"skipped-{step}", subject)

    def usable(self, step: str, subject: str) -> Record | None:
        """For steps that can simply run again: an unreadable record is no record."""
        try:
            return self.read(step, subject)
        except Unreadable:
            return None

    @staticmethod
    def load(path: Path) -> Record:
        try:
            data = json.loads(path.read_bytes())
            if data["format"] > FORMAT:
                raise Unreadable(
                    f"{path.name} is in format {data['format']}", "Upgrade wheelyard to read it."
                )
            if data["checksum"] != _checksum(data):
                raise ValueError("checksum")
            values = {item.name: data[item.name] for item in dataclasses.fields(Record)}
            values["artifacts"] = [Artifact(**item) for item in data["artifacts"]]
            return Record(**values)
        except (OSError, ValueError, KeyError, TypeError):
            raise Unreadable(f"the record {path.name} is damaged", "Run its step again.") from None
