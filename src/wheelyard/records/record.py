"""What every record has, and its JSON form. `kinds.py` adds each step's own fields."""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import wheelyard
from wheelyard.base import files
from wheelyard.base.errors import WheelyardError
from wheelyard.records.keys import Key
from wheelyard.records.place import Place

# A new field with a default needs no new format: older records open without it, and older readers ignore it.
FORMAT = 1
Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Artifact:
    """A file that a step made or tested."""

    name: str
    """Its path within the wheelhouse."""
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path, name: str = "") -> Artifact:
        return cls(name or path.name, files.sha256(path), path.stat().st_size)


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat()


@dataclass(frozen=True, kw_only=True)
class Record:
    """What came of one step on one subject, such as a cell. A subclass's fields are the JSON's `details`."""

    step: ClassVar[str]
    repeating: ClassVar[str] = "Rebuilding"
    """How the terminal says that the step runs again."""
    subject: str
    outcome: Outcome = "failed"
    gate_key: Key = field(default_factory=Key)
    """What `status` compares. Any host can compute it from the project alone."""
    cache_key: Key = field(default_factory=Key)
    """The inputs that only this host knows. `verify` and `docs` skip their work if it is unchanged."""
    cache_digest: str = ""
    """The hash of that. The first release stored nothing else."""
    artifacts: list[Artifact] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    duration: float = 0.0
    message: str = ""
    remedy: str = ""
    output: str = ""
    log: str = ""
    kept_log: str = ""
    """A copy of a failure's log, which no later attempt overwrites."""
    finished: str = field(default_factory=_now)
    notes: list[str] = field(default_factory=list)
    """Whatever was left out, or used in place of what was asked for."""
    why: str = ""
    """Why the step ran again, if it had run before."""
    incremental: bool = False
    """Whether it was built with `--incremental`."""
    place: Place = field(default_factory=Place)
    project: str = ""
    file: str = field(default="", compare=False)
    """The name of the file that it was read from."""

    def noting(self, *notes: str) -> Self:
        """With more notes. Empty ones are left out, and none is there twice."""
        return dataclasses.replace(self, notes=list(dict.fromkeys(filter(None, [*self.notes, *notes]))))

    @property
    def age(self) -> datetime.timedelta:
        return datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(self.finished)

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def error(self) -> WheelyardError:
        return WheelyardError(self.message, self.remedy, excerpt=self.output)

    def finish(self, outcome: Outcome, error: WheelyardError | None = None) -> Self:
        """This record with its outcome, the time, and the explanation of any error."""
        finished = dataclasses.replace(self, outcome=outcome, finished=_now())
        if not error:
            return finished
        return dataclasses.replace(finished, message=error.message, remedy=error.remedy, output=error.excerpt)

    def as_json(self) -> dict[str, Any]:
        details = {stored: getattr(self, name) for name, stored in self._detail_names().items()}
        return {
            "format": FORMAT,
            "wheelyard": wheelyard.__version__,
            "gate_key": self.gate_key.digest,
            "step": self.step,
            "subject": self.subject,
            "outcome": self.outcome,
            "inputs": dict(self.gate_key.inputs),
            "cache_key": self.cache_digest,
            "cache_inputs": dict(self.cache_key.inputs),
            "artifacts": [dataclasses.asdict(artifact) for artifact in self.artifacts],
            "tools": self.tools,
            "duration": round(self.duration, 2),
            "message": self.message,
            "remedy": self.remedy,
            "output": self.output,
            "log": self.log,
            "details": {name: value for name, value in details.items() if value is not None},
            "finished": self.finished,
            "kept_log": self.kept_log,
            "notes": self.notes,
            "why": self.why,
            "incremental": self.incremental,
            "place": dataclasses.asdict(self.place),
            "project": self.project,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """A field that the JSON lacks takes its default, and one that this release does not know is ignored."""
        stored_details = data["details"]
        details = {
            name: stored_details[stored]
            for name, stored in cls._detail_names().items()
            if stored in stored_details
        }
        return cls(
            subject=data["subject"],
            outcome=data["outcome"],
            gate_key=Key(data["inputs"]),
            cache_key=Key(data.get("cache_inputs", {})),
            cache_digest=data["cache_key"],
            artifacts=[Artifact(item["name"], item["sha256"], item["size"]) for item in data["artifacts"]],
            tools=data["tools"],
            duration=data["duration"],
            message=data["message"],
            remedy=data["remedy"],
            output=data["output"],
            log=data["log"],
            finished=data["finished"],
            kept_log=data.get("kept_log", ""),
            notes=data.get("notes", []),
            why=data.get("why", ""),
            incremental=data.get("incremental", False),
            place=Place(*(data.get("place", {}).get(item.name, "") for item in dataclasses.fields(Place))),
            project=data.get("project", ""),
            **details,
        )

    @classmethod
    def _detail_names(cls) -> dict[str, str]:
        """The subclass's own fields, each with its name in the JSON."""
        own_fields = dataclasses.fields(cls)[len(dataclasses.fields(Record)) :]
        return {item.name: item.metadata.get("json", item.name) for item in own_fields}
