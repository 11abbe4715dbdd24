"""The order in which cells are built, how many at once, and with how many processors each.

A backend's first cell is its leader. It builds before the others, to fill the compiler cache, and its followers then
start in order and build side by side. Each build takes a share of the machine's compiler processes, and holds it
until it ends.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from wheelyard.base import process
from wheelyard.project.cells import Backend, Cell

# A leader compiles everything, and may run long after the other builds end. A follower mostly configures and packs.
_LEAST_LEADERS_SHARE = 8
_LEAST_FOLLOWERS_SHARE = 2
_MOST_INSTALLING = 4


class Schedule:
    """Runs a function for each cell in threads. The function calls `building` to wait for its turn.

    No build gets more than `processors` processors, and all builds together get no more than `compilers`.
    `may_serve` says whether one cell's wheel is likely to serve a later cell, which then waits for it.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        processors: int,
        compilers: int,
        may_serve: Callable[[Cell, Cell], bool] = lambda earlier, later: False,
    ) -> None:
        self._processors = processors
        self._may_serve = may_serve
        self._by_backend: dict[Backend, list[Cell]] = {}
        for cell in cells:
            self._by_backend.setdefault(cell.backend, []).append(cell)
        self._leaders = [siblings[0] for siblings in self._by_backend.values()]
        self._followers = [cell for cell in cells if self.earlier(cell)]
        self._finished = {cell: threading.Event() for cell in cells}
        self._installers = threading.Semaphore(min(_MOST_INSTALLING, processors))
        # Most threads only wait: for the package index, for a leader or for free processors.
        self._threads = 4 * compilers
        self._changed = threading.Condition()
        self._free = compilers
        self._wanting = set(self._leaders)
        self._not_started = set(cells)

    def run(self, work: Callable[[Cell], None]) -> None:
        """Call `work` for every cell, in order and leaders first, so that a cell only waits for one that has started."""

        def run_cell(cell: Cell) -> None:
            try:
                work(cell)
            finally:
                with self._changed:
                    self._wanting.discard(cell)
                    self._not_started.discard(cell)
                    self._finished[cell].set()
                    self._changed.notify_all()

        process.map_in_threads(run_cell, [*self._leaders, *self._followers], self._threads)

    def earlier(self, cell: Cell) -> list[Cell]:
        """Return the cells that come before a cell in its backend, the leader first."""
        siblings = self._by_backend[cell.backend]
        return siblings[: siblings.index(cell)]

    def wait_for(self, cells: Sequence[Cell]) -> None:
        """Wait until some cells have finished. To avoid a deadlock, they must come from `earlier`."""
        for cell in cells:
            self._finished[cell].wait()

    @contextlib.contextmanager
    def installing(self) -> Iterator[None]:
        """Wait for a turn to install a cell's tools, which followers do while their leader builds."""
        with self._installers:
            yield

    def expect(self, cell: Cell) -> None:
        """Note that a cell will be built, so that builds that start sooner leave processors for it."""
        with self._changed:
            self._wanting.add(cell)

    @contextlib.contextmanager
    def building(self, cell: Cell) -> Iterator[int]:
        """Wait for the cell's turn and for free processors, and yield the number that the build may use."""
        self.expect(cell)
        least = min(self._processors, _LEAST_FOLLOWERS_SHARE if self.earlier(cell) else _LEAST_LEADERS_SHARE)
        with self._changed:
            self._changed.wait_for(lambda: self._free >= least and self._is_next(cell))
            ready = sum(map(self._can_start, self._wanting))
            share = min(self._processors, max(least, self._free // ready))
            self._wanting.remove(cell)
            self._not_started.discard(cell)  # a cell builds again if the user cache was damaged
            self._free -= share
            self._changed.notify_all()
        try:
            yield share
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()

    def _is_next(self, cell: Cell) -> bool:
        ahead = self._not_started.intersection(self.earlier(cell))
        return self._can_start(cell) and not any(map(self._can_start, ahead))

    def _can_start(self, cell: Cell) -> bool:
        earlier = self.earlier(cell)
        awaited = [*earlier[:1], *(other for other in earlier if self._may_serve(other, cell))]
        return all(self._finished[other].is_set() for other in awaited)
