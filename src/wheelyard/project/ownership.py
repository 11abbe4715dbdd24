"""Telling a project's own code from its tests and their helpers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from wheelyard.project import source

_FOR_TESTS = re.compile(
    r"(?i)(^|[_-])(conf|py|unit|doc)?test(s|ing|suite|lib|utils?|data|cases?|helpers?)?($|[_-])"
)
_BESIDE_THE_CODE = re.compile(
    r"(?i)(example|sample|demo|doc|benchmark|script|tool|helper|fixture)s?|ci|setup|noxfile"
)
# The names of helper folders, inside a folder that has tests but is not named like `tests`.
_FOR_HELPERS = re.compile(r"(?i)(helper|fixture|util)s?|support|common|data")


class Ownership:
    """The rules that tell a project's own code, which tests must take from the wheel, from the tests' helpers.

    `names` are the names that import the project's code, and `helpers` are the patterns of `verify.helpers`. Paths are
    relative to the project's folder or, for the wheel's files, to site-packages.
    """

    def __init__(self, names: Iterable[str], helpers: Sequence[str]) -> None:
        spellings = {re.sub(r"[-.]", "_", name).lower() for name in names}
        # An extension module `_dial` usually comes with a package `dial`.
        self._names = (spellings | {name.lstrip("_") for name in spellings}) - {"test", "tests"}
        self._is_declared_helper = source.matcher(helpers)

    def is_for_tests(self, path: str) -> bool:
        """Return whether a file is for tests, by `verify.helpers` or by the name of the file or a folder above it."""
        others = [part for part in _parts(path) if part.lower() not in self._names]
        return self._is_declared_helper(path) or any(map(_FOR_TESTS.search, others))

    def is_own_code(self, module: str, path: str, test_files: Collection[str], project: Path) -> bool:
        """Return whether a module imported from the source belongs in the wheel. `test_files` are files with tests."""
        if path in test_files or self.is_for_tests(path):
            return False
        top_level = _parts(path)[0] if module == "__main__" else module.partition(".")[0]
        if top_level.lower() in self._names:
            return True
        if is_beside_the_code(_parts(path)[0]):
            return False
        folders = {PurePosixPath(file).parent for file in test_files}
        return not any(_is_helper_in(folder, PurePosixPath(path), project) for folder in folders)


def is_beside_the_code(name: str) -> bool:
    """Return whether a folder or a module is named like those that hold none of a wheel's code, as `examples` is."""
    return bool(_BESIDE_THE_CODE.fullmatch(name))


def _parts(path: str) -> list[str]:
    """Split a path into its folders and its file name without suffixes."""
    *folders, file = path.split("/")
    return [*folders, file.partition(".")[0]]


def _is_helper_in(folder: PurePosixPath, path: PurePosixPath, project: Path) -> bool:
    """Return whether a file is a helper of the tests in a folder.

    Helpers are the files beside the tests, and in subfolders such as `helpers`. The project's top folder has none,
    and a package has only an empty `__init__.py`, since both may hold real code.
    """
    if not folder.parts or folder not in path.parents:
        return False
    if (project / folder / "__init__.py").is_file():
        return path == folder / "__init__.py" and not (project / path).read_bytes().strip()
    return path.parent == folder or bool(_FOR_HELPERS.fullmatch(path.relative_to(folder).parts[0]))
