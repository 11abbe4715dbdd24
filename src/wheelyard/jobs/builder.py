"""The protocol that every route stands behind, and the agent that they all start."""

from __future__ import annotations

import contextlib
import functools
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packaging.utils import parse_wheel_filename

import wheelyard.agent
from wheelyard.agent.job import Job
from wheelyard.base import cache, files, process
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.config.values import Route
from wheelyard.jobs.worktree import WorkTree
from wheelyard.plan.cells import Cell
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python


@dataclass
class Report:
    """What a job had to say."""

    output: str = ""
    warnings: list[str] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    shared_hits: int = 0


class OtherRequirements(WheelyardError):
    """The build backend wants more, or less, than `build-system.requires` and what it asked for last time."""

    def __init__(self, asked: list[str]) -> None:
        super().__init__(f"the build backend keeps changing its requirements: {', '.join(asked)}")
        self.asked = asked


class Site(Protocol):
    """A place where one backend's jobs run. Making one installs nothing."""

    route: Route
    platform: Platform
    builder: Platform
    """The platform of the Python that runs the build."""
    tools: dict[str, str]
    key: str
    """Changes whenever the toolchain does."""

    def inside(self, path: Path, tree: WorkTree) -> str:
        """A path as a job in this tree sees it."""

    def python_key(self, python: Python) -> str:
        """Changes whenever that interpreter does."""

    def prefetch(self, python: Python) -> None:
        """Install ahead what a cell will need."""

    def run(self, job: Job, tree: WorkTree, python: Python | None = None) -> Report: ...

    def wheel(self, job: Job, tree: WorkTree, cell: Cell, libraries: Sequence[Path]) -> Report:
        """Run a job that makes a wheel, and leave that, repaired, alone in `tree.built`."""


@functools.cache
def recipe() -> str:
    """Changes with the code that builds, so that no wheel outlives a correction to it."""
    names = ("agent", "dependencies", "jobs", "native", "toolchains", "wheels")
    folders = [Path(wheelyard.__file__).with_name(name) for name in names]
    return files.digest([files.sha256(path) for folder in folders for path in sorted(folder.rglob("*.py"))])


def agent_folder() -> Path:
    """A folder that any Python can run as a program, and that containers can see."""
    import pyproject_hooks

    packages = {"wheelyard_agent": wheelyard.agent.__file__, "pyproject_hooks": pyproject_hooks.__file__}

    def fill(folder: Path) -> None:
        for name, file in packages.items():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(file).parent, folder / name, ignore=ignore, copy_function=shutil.copyfile)
            (folder / name).chmod(0o755)
        files.write_text(
            folder / "__main__.py", "import sys\nfrom wheelyard_agent.main import main\n\nmain(sys.argv[1])\n"
        )

    return cache.entry("agent", [recipe(), pyproject_hooks.__version__], fill)


@contextlib.contextmanager
def handed_over(job: Job, report: Report) -> Iterator[Path]:
    """Yield the job's file, in a private folder since it may hold secrets, and then fill in the report."""
    with process.scratch() as scratch:
        job.save(scratch / "job.json")
        try:
            yield scratch / "job.json"
        except CommandError:
            if (asked := files.read_state(scratch / "report.json").get("asked")) is not None:
                raise OtherRequirements(asked) from None
            raise
        told = files.read_state(scratch / "report.json")
    report.warnings += told.get("warnings", [])
    report.tools |= told.get("tools", {})
    report.shared_hits = told.get("shared_hits", 0)


def run_here(job: Job, python: Path | str, env: dict[str, str], what: str = "the build") -> Report:
    report = Report()
    with handed_over(job, report) as file:
        report.output = process.run(
            [python, "-I", agent_folder(), file], what=what, env=env, cwd=Path(job.folder)
        ).output
    return report


def sole_wheel(folder: Path) -> Path:
    found = list(folder.glob("*.whl"))
    if len(found) != 1:
        raise WheelyardError(f"the step ended well, but left {len(found)} wheels in {folder}", "See the log.")
    try:
        parse_wheel_filename(found[0].name)
    except ValueError:
        raise WheelyardError(
            f"{found[0].name} is not a wheel's name", "Name it NAME-VERSION-PYTHON-ABI-PLATFORM.whl."
        ) from None
    if found[0].name.endswith("-any.whl"):
        raise WheelyardError(
            f"{found[0].name} is a pure-Python wheel", "Make sure that the build compiles something."
        )
    return found[0]
