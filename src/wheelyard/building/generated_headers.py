"""Whether the cells of a backend may trust each other's lists of included files.

ccache's direct mode skips the preprocessor if the files that a compilation included last time are unchanged. It cannot
see a new header that would now be found first. Cells with the same inputs have the same files, unless the build
generates a header for only some Pythons. So each build notes which it generated, and is checked against the others.
"""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from wheelyard.base import cache, files
from wheelyard.base.errors import CommandError
from wheelyard.building.compiler_cache import C_FAMILY
from wheelyard.jobs.worktree import BuildSource, WorkTree
from wheelyard.plan.cells import Backend, Cell

T = TypeVar("T")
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

    def checked(
        self, build: Callable[[], T], cell: Cell, digest: str, tree: WorkTree, source: BuildSource
    ) -> T | None:
        """Run a build with a digest of inputs that other cells have too.

        It gives None if the build generated a header that one of the others did not, since ccache may then have
        overlooked it. That goes for a build that failed, too.
        """
        failure = None
        with self._announced(digest):
            try:
                result = build()
            except CommandError as error:
                failure = error
            generated = _generated(tree, source)
            if not failure:
                note = _notes(digest) / f"{cell.python.short_name}.json"
                files.write_json(note, {"names": sorted(generated)})
        if generated and not self._all_others_have(generated, digest):
            files.write_text(self._warning(cell.backend), "")
            return None
        if failure:
            raise failure
        return result

    @contextlib.contextmanager
    def _announced(self, digest: str) -> Iterator[None]:
        ended = threading.Event()
        with self._lock:
            self._running.setdefault(digest, []).append(ended)
        try:
            yield
        finally:
            ended.set()

    def _all_others_have(self, headers: set[str], digest: str) -> bool:
        """This waits for the builds that are still running."""
        with self._lock:
            builds = list(self._running[digest])
        for ended in builds:
            ended.wait()
        notes = map(files.read_state, _notes(digest).glob("*.json"))
        return all(headers.issubset(note.get("names", ())) for note in notes)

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
