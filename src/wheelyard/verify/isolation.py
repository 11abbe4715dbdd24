"""Keeping a test run apart from the user's checkout and environments."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import cache, files, process
from wheelyard.project import source_files
from wheelyard.project.source import SourceTree

_STEER_PYTEST = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
)
_SITE_PACKAGES = ("lib/python*/site-packages", "Lib/site-packages")


@dataclass(frozen=True)
class TestDirectory:
    """The folder that one test run has to itself, away from the checkout."""

    folder: Path

    @property
    def environment(self) -> Path:
        return self.folder / "env"

    @property
    def source(self) -> Path:
        """A copy of the source, which the tests may change."""
        return self.folder / "source"

    @property
    def working_folder(self) -> Path:
        return self.folder / "tests"

    def fill_working_folder(self, names: Sequence[str]) -> None:
        """Copy `test-sources` to the working folder, which is otherwise empty, as in cibuildwheel."""
        for name in names:
            source, target = self.source / name, self.working_folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, dirs_exist_ok=True)
            else:
                shutil.copy(source, target)


@contextlib.contextmanager
def new_directory(tree: SourceTree) -> Iterator[TestDirectory]:
    """Make a test directory in the user cache, since a temporary folder may be small or may not let programs run."""
    is_cache_in_checkout = cache.root().is_relative_to(tree.checkout or tree.root)
    with process.scratch(None if is_cache_in_checkout else cache.subfolder("trials")) as folder:
        directory = TestDirectory(folder)
        directory.environment.mkdir()
        directory.working_folder.mkdir()
        source_files.copy(tree.root, tree.files, directory.source)
        # pytest searches parent folders for settings. An empty pytest.ini hides any that are not the project's.
        if any((parent / name).exists() for parent in folder.parents for name in _STEER_PYTEST):
            files.write_text(folder / "pytest.ini", "[pytest]\n")
        yield directory


def path_without_installations(search_path: str, distributions: Collection[str]) -> str:
    """Return PATH without the user's environments that have the project, whose programs would hide the wheel's."""
    folders = search_path.split(os.pathsep)
    system = os.defpath.split(os.pathsep)
    return os.pathsep.join(
        name for name in folders if name in system or not _has_any(Path(name).parent, distributions)
    )


def _has_any(prefix: Path, distributions: Collection[str]) -> bool:
    if not os.access(prefix, os.X_OK):
        return False
    notes = [path for site in _SITE_PACKAGES for path in prefix.glob(f"{site}/*-info")]
    return any(canonicalize_name(path.stem.partition("-")[0]) in distributions for path in notes)
