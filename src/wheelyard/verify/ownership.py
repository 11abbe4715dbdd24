"""Telling a project's own code, which tests must take from the wheel, from the tests' helpers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from wheelyard.source import tree

_FOR_TESTS = re.compile(
    r"(?i)(^|[_-])(conf|py|unit|doc)?test(s|ing|suite|lib|utils?|data|cases?|helpers?)?($|[_-])"
)
# At the top of a project, these hold nothing that a wheel would.
_BESIDE_THE_CODE = re.compile(
    r"(?i)(example|sample|demo|doc|benchmark|script|tool|helper|fixture)s?|ci|setup|noxfile"
)
# Within a folder of tests whose own name does not say so.
_FOR_HELPERS = re.compile(r"(?i)(helper|fixture|util)s?|support|common|data")


class Ownership:
    """Paths are from the project's folder, or for the wheel's files from site-packages.

    `names` are those that the project's code is imported by. `helpers` are the project's own patterns.
    """

    def __init__(self, names: Iterable[str], helpers: Sequence[str]) -> None:
        spellings = {re.sub(r"[-.]", "_", name).lower() for name in names}
        # An extension module `_dial` usually comes with a package `dial`.
        self._names = (spellings | {name.lstrip("_") for name in spellings}) - {"test", "tests"}
        self._is_declared_helper = tree.matcher(helpers)

    def is_for_tests(self, path: str) -> bool:
        """By the project's word, or by the name of the file or of a folder above it."""
        others = [part for part in _parts(path) if part.lower() not in self._names]
        return self._is_declared_helper(path) or any(map(_FOR_TESTS.search, others))

    def is_own_code(self, module: str, path: str, test_files: Collection[str], project: Path) -> bool:
        """For a module that came from the source. `test_files` are those that tests were found in."""
        if path in test_files or self.is_for_tests(path):
            return False
        top_level = _parts(path)[0] if module == "__main__" else module.partition(".")[0]
        if top_level.lower() in self._names:
            return True
        if _BESIDE_THE_CODE.fullmatch(_parts(path)[0]):
            return False
        folders = {PurePosixPath(file).parent for file in test_files}
        return not any(_is_helper_in(folder, PurePosixPath(path), project) for folder in folders)


def _parts(path: str) -> list[str]:
    """Without the file's suffixes."""
    *folders, file = path.split("/")
    return [*folders, file.partition(".")[0]]


def _is_helper_in(folder: PurePosixPath, path: PurePosixPath, project: Path) -> bool:
    """A folder with tests in it is theirs, unless it is the project's top or a package, which may be its code."""
    if not folder.parts or folder not in path.parents:
        return False
    if (project / folder / "__init__.py").is_file():
        return path == folder / "__init__.py" and not (project / path).read_bytes().strip()
    return path.parent == folder or bool(_FOR_HELPERS.fullmatch(path.relative_to(folder).parts[0]))
