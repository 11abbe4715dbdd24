"""Deleting a large folder while other work goes on. A build tree can take as long to delete as to fill."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from wheelyard.base import files, process

# In a thread, each file would wait its turn for the interpreter's lock.
_DELETE = "import shutil, sys; shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextlib.contextmanager
def emptied(folder: Path) -> Iterator[None]:
    """The folder is empty at once, and what it held is gone when the block ends."""
    old = folder.with_name(f".{folder.name}.old")
    files.remove(old)  # a run that was killed leaves one
    if folder.is_symlink() or not folder.is_dir():
        files.empty_folder(folder)
        yield
        return
    folder.rename(old)
    folder.mkdir()
    command: process.Argv = [sys.executable, "-I", "-S", "-c", _DELETE, old]
    with process.alongside(command):
        yield
    files.remove(old)
