"""Whether the cells of a backend may trust each other's lists of included files.

ccache's direct mode skips the preprocessor if the files that a compilation included last time are unchanged. It cannot
see a new header that would now be found first. Cells with the same inputs have the same files, unless the build
generates a header for only some Pythons. So each build notes which it generated, and is checked against the others.
"""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import cache, files
from wheelyard.building.compiler_cache import C_FAMILY
from wheelyard.jobs.worktree import BuildSource, WorkTree
from wheelyard.plan.cells import Backend, Cell

# A compilation that searches a folder with one in its name has another command line for each Python.
_PYTHON_VERSION = re.compile(r"(?<![\d.])3\.?\d\d?t?(?![\d.])")


class GeneratedHeaders:
    """The notes are kept with ccache's files, so that they go wherever those go."""

    def __init__(self, work: Path) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._running: dict[str, list[threading.Event]] = {}

    def differ_by_python(self, backend: Backend) -> bool:
        """Whether an earlier build in this checkout has shown that."""
        return self._warning(backend).exists()

    @contextlib.contextmanager
    def noting(self, cell: Cell, digest: str, tree: WorkTree, source: BuildSource) -> Iterator[None]:
        """Around a build with a digest of inputs that other cells have too."""
        ended = threading.Event()
        with self._lock:
            self._running.setdefault(digest, []).append(ended)
        try:
            yield
            note = {"names": sorted(_generated(tree, source))}
            files.write_json(_notes(digest) / f"{cell.python.short_name}.json", note)
        finally:
            ended.set()

    def has_more_than_others(self, cell: Cell, digest: str, tree: WorkTree, source: BuildSource) -> bool:
        """After `noting`. If so, ccache may have overlooked one. This waits for the builds that ran beside it."""
        own = _generated(tree, source)
        if not own:
            return False
        with self._lock:
            beside_it = list(self._running[digest])
        for ended in beside_it:
            ended.wait()
        notes = map(files.read_state, _notes(digest).glob("*.json"))
        if all(own.issubset(note.get("names", ())) for note in notes):
            return False
        files.write_text(self._warning(cell.backend), "")
        return True

    def _warning(self, backend: Backend) -> Path:
        return self._work / "headers-differ" / backend.id


def _notes(digest: str) -> Path:
    return cache.subfolder("ccache") / "generated-headers" / digest[:16]


def _generated(tree: WorkTree, source: BuildSource) -> set[str]:
    """The C family's files that a build added to its tree, but for CMake's own."""
    names = [f"build/{name}" for name in files.sizes(tree.build)]
    names += [f"src/{name}" for name in files.sizes(tree.source).keys() - source.files.keys()]
    return {
        _PYTHON_VERSION.sub("", name) for name in filter(C_FAMILY.search, names) if "/CompilerId" not in name
    }
