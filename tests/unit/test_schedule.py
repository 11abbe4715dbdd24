"""The scheduler, alone and with a builder that compiles nothing. Barriers and events prove what runs together, so nothing here is timed."""

import contextlib
import threading

import pytest

from wheelyard.base import host
from wheelyard.building.batch import Schedule

PATIENCE = 20
SIX_PYTHONS = 'pythons = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]\n'


def in_turn(schedule, build):
    """Work that waits for its leader and for room, as a real cell's does."""

    def work(cell):
        with schedule.building(cell) as processors:
            build(cell, processors)

    return work


def test_followers_start_only_after_their_own_leader(plan_of):
    cells = plan_of(f"{SIX_PYTHONS}linux.cpu = {{}}\nlinux.arm64 = {{}}").cells
    schedule, order = Schedule(cells, 8, 16), []
    schedule.run(in_turn(schedule, lambda cell, processors: order.append(cell.id)))
    assert sorted(order) == sorted(cell.id for cell in cells)
    for backend in ("cpu", "arm64"):
        assert next(name for name in order if name.endswith(backend)) == f"cp39-linux-{backend}"


def test_followers_start_in_order_though_the_last_is_ready_first(plan_of):
    cells = plan_of(SIX_PYTHONS).cells
    schedule, order = Schedule(cells, 2, 2), []
    has_asked = {cell: threading.Event() for cell in cells}

    def work(cell):
        if cell != cells[0]:
            schedule.wait_for(cells[:1])
            for later in cells[cells.index(cell) + 1 :]:
                has_asked[later].wait(PATIENCE)
        has_asked[cell].set()
        with schedule.building(cell):
            order.append(cell)

    schedule.run(work)
    assert order == list(cells)


def test_the_last_follower_gets_every_processor(plan_of):
    schedule, shares = Schedule(plan_of('pythons = ["3.12", "3.13"]').cells, 16, 32), []
    schedule.run(in_turn(schedule, lambda cell, processors: shares.append(processors)))
    assert shares == [16, 16]


def test_two_backends_lead_at_once(plan_of):
    schedule = Schedule(plan_of('pythons = ["3.12"]\nlinux.cpu = {}\nlinux.arm64 = {}').cells, 2, 4)
    together, arrivals = threading.Barrier(2), []
    schedule.run(in_turn(schedule, lambda cell, processors: arrivals.append(together.wait(PATIENCE))))
    assert sorted(arrivals) == [0, 1]


def test_more_waiting_cells_than_threads_do_not_deadlock(plan_of):
    backends = "".join(f'linux.b{number}.distribution = "d{number}"\n' for number in range(10))
    cells = plan_of(SIX_PYTHONS + backends).cells
    schedule, done = Schedule(cells, 1, 2), []
    schedule.run(lambda cell: schedule.wait_for(schedule.earlier(cell)) or done.append(cell))
    assert set(done) == set(cells)


def test_a_leader_that_raises_still_releases_its_followers(plan_of):
    cells = plan_of('pythons = ["3.12", "3.13"]').cells
    schedule, built = Schedule(cells, 2, 4), []

    def build(cell, processors):
        if cell == cells[0]:
            raise RuntimeError("a bug")
        built.append(cell)

    with pytest.raises(RuntimeError):
        schedule.run(in_turn(schedule, build))
    assert built == cells[1:]


class Machine:
    """Holds the first `at_once` builds that it counts until all of them run, and notes the most that ever did."""

    def __init__(self, counts, at_once):
        self._counts = counts
        self._to_hold = at_once
        self._together = threading.Barrier(at_once)
        self._lock = threading.Lock()
        self._running = {}
        self.most_builds = self.most_compilers = 0

    def build(self, cell, job):
        with self._lock:
            self._running[cell] = int(job.settings.default_variables["CMAKE_BUILD_PARALLEL_LEVEL"])
            self.most_builds = max(self.most_builds, len(self._running))
            self.most_compilers = max(self.most_compilers, sum(self._running.values()))
            is_held = self._counts(cell) and self._to_hold > 0
            self._to_hold -= is_held
        if is_held:
            self._together.wait(PATIENCE)
        with self._lock:
            del self._running[cell]


def build_on(monkeypatch, builds, machine, cpus, gigabytes, options=""):
    monkeypatch.setattr(host, "cpus", lambda: cpus)
    monkeypatch.setattr(host, "memory", lambda: gigabytes * 10**9)
    builds.while_building = machine.build
    assert all(record.passed for record in builds.run(options).values())


@pytest.mark.parametrize(
    ("cpus", "gigabytes", "options", "at_once", "compilers"),
    [
        (1, 8, "", 2, 2),
        (2, 8, "", 2, 4),
        (16, 64, "", 4, 32),
        (64, 256, "", 16, 128),
        (64, 64, "", 8, 64),
        (64, 16, "", 2, 16),
        (16, 4, "", 1, 4),
        (16, 4, "--jobs 8", 1, 8),
        (64, 256, "--jobs 2", 2, 4),
    ],
)
def test_many_backends_fill_the_machine_within_its_memory(
    fake_builds, monkeypatch, cpus, gigabytes, options, at_once, compilers
):
    builds = fake_builds("".join(f'linux.b{number}.distribution = "d{number}"\n' for number in range(15)))
    machine = Machine(lambda cell: True, at_once)
    build_on(monkeypatch, builds, machine, cpus, gigabytes, options)
    assert (machine.most_builds, machine.most_compilers) == (at_once, compilers)


@pytest.mark.parametrize(("cpus", "gigabytes", "at_once"), [(2, 8, 2), (16, 64, 6), (64, 256, 6), (64, 8, 4)])
def test_followers_fill_the_machine_within_its_memory(fake_builds, monkeypatch, cpus, gigabytes, at_once):
    builds = fake_builds(pythons=[f"3.{minor}" for minor in range(8, 15)])
    machine = Machine(lambda cell: cell.python.minor > 8, at_once)
    expected = threading.Semaphore(0)

    def build(cell, job):  # a real leader outlasts its followers' checks
        if cell.python.minor == 8:
            assert all(expected.acquire(timeout=PATIENCE) for _ in range(7))
        Machine.build(machine, cell, job)

    monkeypatch.setattr(Schedule, "installing", lambda self: expected.release() or contextlib.nullcontext())
    machine.build = build
    build_on(monkeypatch, builds, machine, cpus, gigabytes)
    assert (machine.most_builds, machine.most_compilers) == (at_once, min(2 * cpus, gigabytes))


def test_this_machines_memory_is_known():
    assert 10**8 < host.memory() < 10**14
