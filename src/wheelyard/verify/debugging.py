"""Setting gdb up in a test's sandbox, so that it finds the wheel's kept symbols and, by the build's paths, its source."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from wheelyard.base import files
from wheelyard.building import symbols
from wheelyard.project.cells import Cell
from wheelyard.records.record import WheelRecord
from wheelyard.records.run import Run
from wheelyard.toolchains import debugger
from wheelyard.verify.executors.executor import Sandbox
from wheelyard.verify.isolation import TestDirectory
from wheelyard.verify.subjects import WheelUnderTest

# What debug information calls the top of a build's copy of the source: on the local route and in a container, each as
# an absolute path and from the build tree.
_SOURCE_AS_BUILT = ("./src", "../src", "/project", "/wheelyard/cell/src", "../../../project")
_PATH = re.compile(r"[^\s(]*/[^\s:+)]+")


def with_short_paths(frame: str, source_files: Collection[str]) -> str:
    """Return a native frame with the project's files as the user knows them, and any others by their names alone."""

    def shortened(path: re.Match[str]) -> str:
        parts = path[0].split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((ending for ending in endings if ending in source_files), parts[-1])

    return _PATH.sub(shortened, frame)


def install_gdb(run: Run, subject: WheelUnderTest, sandbox: Sandbox, directory: TestDirectory) -> Path | None:
    """Return a script named `gdb` that works in the sandbox, or None if gdb cannot be had."""
    folder = directory.folder / "debugger"
    commands = [
        f"set debug-file-directory {sandbox.path(folder / symbols.FOLDER)}:/usr/lib/debug",
        *_source_rules(run, subject.cell, sandbox.path(directory.source)),
    ]
    text = debugger.script(run, subject.platform, sandbox.path, commands)
    if not text:
        return None
    for name in _symbol_files(run, subject):
        files.copy(run.workspace.wheelhouse / name, folder / name)
    files.write_text(folder / "gdb", text, executable=True)
    return folder / "gdb"


def _symbol_files(run: Run, subject: WheelUnderTest) -> set[str]:
    cells = run.plan.cells_of(subject.cell.backend)
    records = (run.workspace.records.read_if_intact(WheelRecord, cell.id) for cell in cells)
    own = [record for record in records if record and subject.wheel in record.artifacts]
    return {item.name for record in own for item in record.symbols if not run.workspace.problem_with(item)}


def _source_rules(run: Run, cell: Cell, copy: str) -> Iterator[str]:
    """Yield the commands that lead gdb from a build's paths to `copy`, which has the whole source."""
    tree = run.source()
    if not tree.checkout and run.plan.builds_from_sdist(
        cell.backend
    ):  # the build had only the project's folder
        copy = posixpath.normpath(f"{copy}/{run.project.root.relative_to(tree.root).as_posix()}")
    inner = tree.path_in_checkout(tree.root)
    for top in _SOURCE_AS_BUILT:
        as_built = top if inner == "." else f"{top}/{inner}"
        yield f"set substitute-path {debugger.quoted(as_built)} {debugger.quoted(copy)}"
