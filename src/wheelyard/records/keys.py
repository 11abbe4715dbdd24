"""Keys: what a step's result depends on, input by input, so that two can be compared and the difference named."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.memo import once

SOURCE = "source"


@dataclass(frozen=True)
class Key:
    """A hash or a version for each named input, such as `define:FOO` or `tool:gcc`. `|` joins two keys."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    source_files: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The hash of each file in the `source` input, if known. Records do not store these, since there are too many."""

    @classmethod
    def of(cls, values: Mapping[str, object], kind: str = "") -> Key:
        """Hash each JSON-like value. With a `kind`, the names become `KIND:NAME`."""
        return cls.of_versions({name: files.digest(value)[:32] for name, value in values.items()}, kind)

    @classmethod
    def of_versions(cls, versions: Mapping[str, str], kind: str = "") -> Key:
        """Make a key of values that are short and safe to show, without hashing them."""
        return cls({f"{kind}:{name}" if kind else name: value for name, value in versions.items()})

    @classmethod
    def of_source(cls, content: str, source_files: Mapping[str, str]) -> Key:
        """Make the key of a source. `content` is the hash of all its files together."""
        return cls({SOURCE: content}, source_files)

    def __or__(self, other: Key) -> Key:
        if twice := self.inputs.keys() & other.inputs.keys():
            raise ValueError(f"one input would hide another: {', '.join(sorted(twice))}")
        return Key({**self.inputs, **other.inputs}, self.source_files or other.source_files)

    def of_kind(self, kind: str) -> dict[str, str]:
        """Return the inputs that are named `KIND:NAME`, by NAME."""
        prefix = f"{kind}:"
        return {
            name.removeprefix(prefix): value for name, value in self.inputs.items() if name.startswith(prefix)
        }

    @property
    def digest(self) -> str:
        return files.digest(dict(self.inputs))

    def differences(self, other: Key) -> list[str]:
        """Return the names of the inputs that differ between two keys. A source file is named `source:PATH`."""
        names = _differing(self.inputs, other.inputs)
        if SOURCE in names and self.source_files and other.source_files:
            paths = _differing(self.source_files, other.source_files)
            position = names.index(SOURCE)
            names[position : position + 1] = [f"{SOURCE}:{path}" for path in paths] or [SOURCE]
        return names


def _differing(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    return [name for name in {**first, **second} if first.get(name) != second.get(name)]


_FORMAT = 1
_KEPT = 12


class Listings:
    """Stores the file hashes of the last few sources, so that a message can name the files that changed.

    They are kept in the wheelhouse, and so travel between CI jobs. No decision depends on them.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read = once(files.read_state)

    def remember(self, key: Key) -> None:
        if not key.source_files:
            return
        path = self._path(key)
        with contextlib.suppress(OSError):  # another thread may be trimming too
            if path.exists():
                path.touch()
                return
            files.write_json(path, {"format": _FORMAT, "files": key.source_files})
            newest_first = sorted(self._folder.glob("*.json"), key=lambda other: -other.stat().st_mtime_ns)
            for old in newest_first[_KEPT:]:
                old.unlink()

    def recall(self, key: Key) -> Key:
        """Return a record's key with its source files, if they are still known."""
        stored = self._read(self._path(key))
        if stored.get("format") != _FORMAT:
            return key
        return dataclasses.replace(key, source_files=stored["files"])

    def _path(self, key: Key) -> Path:
        return self._folder / f"{files.digest(key.inputs.get(SOURCE))[:32]}.json"
