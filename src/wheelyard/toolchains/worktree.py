"""The work tree, in which a job builds a copy of the source. Only an incremental build keeps anything in it."""

from __future__ import annotations

import contextlib
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.agent.notices import FETCHED
from wheelyard.base import files, secrets
from wheelyard.base.errors import CommandError
from wheelyard.project import history, source_files
from wheelyard.project.pyproject import read_toml
from wheelyard.project.source import SourceTree
from wheelyard.records.keys import Key

# CMake never forgets a cached value, or deletes what an old rule made.
_CONFIGURES_THE_BUILD = re.compile(
    r"(^|/)(CMakeLists\.txt|CMake\w*Presets\.json|setup\.(py|cfg)|VERSION[\w.]*)$|\.cmake(\.in)?$"
)
_PUT_AWAY = ".kept"
_COMPILER_ERROR = re.compile(r":\d+:\d+: (fatal )?error")


@dataclass(frozen=True)
class Loan:
    """The files of the user's source that the sdist lacks. cibuildwheel's hooks see them, and the build does not."""

    root: Path
    files: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class BuildSource:
    """Files to build from: the user's tree, or an unpacked sdist."""

    folder: Path
    files: Mapping[str, str] = field(default_factory=dict)
    """Each file's kind and hash, or link target, by its path. A dependency's source, which is never copied, lists none."""
    content: str = ""
    """The hash of all the files together."""
    project_folder: str = "."
    """The folder of `pyproject.toml`, within a copy."""
    version: str = ""
    checkout: SourceTree | None = None
    """The user's source, whose git repository each copy gets."""
    path_in_checkout: str = "."
    """The path of a copy within the git repository."""
    loan: Loan | None = None
    """With a loan, a copy is laid out as the user's source is, and has the sdist in its `project_folder`."""
    git_objects: str = ""
    """The path of git's objects in a container."""
    after_hook: Path | None = None
    """The root of the copy of the source in which `before-all` has run. Builds start from that copy."""

    def copy_to(self, top: Path, *, incrementally: bool = False) -> Path:
        """Copy the files and any git repository into `top`, and return the files' folder there."""
        target = top / self.path_in_checkout
        own = target / self.project_folder if self.loan else target
        if incrementally:
            for name in self.loan.files if self.loan else ():
                files.remove(target / name)
            source_files.update(self.folder, self.files, own)
        else:
            files.remove(top)
            source_files.copy(self.folder, self.files, own)
        if self.checkout and self.checkout.checkout:
            history.lend(self.checkout, top)
            if self.git_objects:
                history.borrow_from(self.git_objects, self.checkout, top)
        if self.loan:  # after git has been told to overlook their absence
            source_files.add(self.loan.root, self.loan.files, target)
        return target

    def structure(self) -> str:
        """Hash what a configured build tree relies on: the files' names, and the files that configure it."""
        pyproject = self.folder / ("." if self.loan else self.project_folder) / "pyproject.toml"
        packaging = read_toml(pyproject) if pyproject.is_file() else {}
        packaging.get("tool", {}).pop("wheelyard", None)
        configuring = {
            name: hashed for name, hashed in self.files.items() if _CONFIGURES_THE_BUILD.search(name)
        }
        return files.digest(list(self.files), configuring, packaging)


@dataclass(frozen=True)
class WorkTree:
    """One job's folder: a copy of the source, a build tree, an install prefix and the output."""

    folder: Path
    project_folder: str = "."
    """The folder of `pyproject.toml`, within the copy of the source."""
    path_in_checkout: str = "."
    interchangeable: bool = False
    """Whether a container mounts the tree at the same path as every other cell's, so that they share cached objects."""

    @classmethod
    def for_source(cls, folder: Path, source: BuildSource, *, interchangeable: bool = False) -> WorkTree:
        return cls(folder, source.project_folder, source.path_in_checkout, interchangeable)

    @property
    def checkout(self) -> Path:
        """The top of the copy's git repository."""
        return self.folder / "src"

    @property
    def source(self) -> Path:
        return self.checkout / self.path_in_checkout

    @property
    def project(self) -> Path:
        return self.source / self.project_folder

    @property
    def build(self) -> Path:
        return self.folder / "build"

    @property
    def install(self) -> Path:
        return self.folder / "install"

    @property
    def built(self) -> Path:
        """The folder in which the job leaves its wheel, sdist or test report."""
        return self.folder / "built"

    @contextlib.contextmanager
    def prepared(self, source: BuildSource, settings: Key, *, keep: bool) -> Iterator[bool]:
        """Fill the tree for one build, and yield whether the build starts with no build tree.

        With `keep`, the build tree stays if the settings and the source's structure are unchanged. That is only
        a guess, since no project declares all that its build reads.
        """
        if keep:
            self.take_out()
        else:
            files.empty_folder(self.folder)
        state_file = self.folder / "state.json"
        state = {
            "structure": files.digest(source.structure(), settings.digest, self.folder),
            "content": source.content,
        }
        from_nothing = not self._can_keep_build_tree(files.read_state(state_file), state)
        files.remove(state_file)  # a build that is killed leaves none
        if from_nothing:
            files.remove(self.build)
            files.remove(self.folder / FETCHED)
        if source.after_hook:
            files.remove(self.checkout)
            shutil.copytree(source.after_hook, self.checkout, symlinks=True)
        else:
            source.copy_to(self.checkout, incrementally=not from_nothing)
        files.empty_folder(self.built)
        files.empty_folder(self.install)
        try:
            yield from_nothing
        except CommandError as error:
            # After a compile error in the project's own code the tree can be kept. Any other error may come from the tree.
            if _COMPILER_ERROR.search(error.excerpt) and "env/lib/" not in error.excerpt.lower():
                files.write_json(state_file, state)
            else:
                files.remove(self.folder / "env/wheelyard.json")
            raise
        finally:
            self._hide_secrets()
        files.write_json(state_file, state)

    def put_away(self) -> None:
        """Move the source and what was built aside, so that no test finds a file by a path that was compiled in."""
        with contextlib.suppress(PermissionError):  # on Windows, a compiler's server may still hold a folder
            for folder in filter(Path.exists, (self.checkout, self.build, self.install)):
                folder.rename(folder.with_suffix(_PUT_AWAY))

    def take_out(self) -> None:
        """Undo `put_away`."""
        for folder in self.folder.glob(f"*{_PUT_AWAY}"):
            files.remove(folder.with_suffix(""))
            folder.rename(folder.with_suffix(""))

    def _hide_secrets(self) -> None:
        """Blank out secret defines in CMake's cache and its file API's replies. The next build sets them again."""
        for tree in self._cmake_trees():
            for path in (tree / "CMakeCache.txt", *tree.glob(".cmake/api/*/reply/cache-*.json")):
                with contextlib.suppress(OSError):
                    text = path.read_bytes().decode(errors="surrogateescape")
                    files.write_text(path, secrets.hide_values(text))

    def _can_keep_build_tree(self, last: Mapping[str, str], now: Mapping[str, str]) -> bool:
        if last.get("structure") != now["structure"]:
            return False
        # ExternalProject trusts its stamps, and never notices that its sources have changed.
        return last.get("content") == now["content"] or not self._has_external_projects()

    def _has_external_projects(self) -> bool:
        stamps = (stamp for tree in self._cmake_trees() for stamp in tree.rglob("CMakeFiles/*-complete"))
        # The `-populate-complete` stamps are FetchContent's.
        return any(not stamp.name.endswith("-populate-complete") for stamp in stamps)

    def _cmake_trees(self) -> list[Path]:
        """List CMake's build trees, outermost first. A setup.py may put one within the source."""
        caches = [*self.build.rglob("CMakeCache.txt"), *self.source.rglob("CMakeCache.txt")]
        return sorted((cache.parent for cache in caches), key=lambda path: len(path.parts))

    def cached(self, name: str) -> str:
        """Return a variable of the outermost CMake cache, or "" if that lacks it or CMake did not run."""
        trees = self._cmake_trees()
        if not trees:
            return ""
        text = (trees[0] / "CMakeCache.txt").read_text("utf-8", "replace")
        match = re.search(rf"(?m)^{name}:\w+=(.*)", text)
        return match[1] if match else ""

    def build_type(self) -> str:
        """Return the build type that CMake was really configured with, or "" if CMake did not run."""
        return self.cached("CMAKE_BUILD_TYPE")

    def compile_flags(self, output: str) -> list[list[str]]:
        """Return the flags of each compilation that the build files or the build's output show."""
        folders = [self.build, *(tree for tree in self._cmake_trees() if tree.is_relative_to(self.source))]
        return _flags_in_build_files(folders) + _flags_in_output(output)


# CMake calls them FLAGS, and meson ARGS. A statement that has none has no such line.
_NINJA_COMPILATION = re.compile(r"(?m)^build .*: \w+?_COMPILER.*\n((?: +.*\n)*)")
_NINJA_FLAGS = re.compile(r"(?m)^ +(?:FLAGS|ARGS) =(.*)")
_MAKE_FLAGS = re.compile(r"(?m)^(?:C|CXX|CUDA|Fortran|OBJC|OBJCXX)_FLAGS =(.*)")
_COMPILER = re.compile(r"(gcc|g\+\+|cc|c\+\+|clang\S*|gfortran|cl\.exe)\"?$")


def _flags_in_build_files(folders: Iterable[Path]) -> list[list[str]]:
    """Read compile flags from Ninja's and Make's files, apart from CMake's own trial builds in CMakeFiles."""
    found: list[str] = []
    for folder in folders:
        for path in _outside_trials(folder, "build.ninja"):
            statements = _NINJA_COMPILATION.findall(path.read_text("utf-8", "replace"))
            found += [" ".join(_NINJA_FLAGS.findall(variables)) for variables in statements]
        for path in _outside_trials(folder, "CMakeFiles/*/flags.make"):
            found += _MAKE_FLAGS.findall(path.read_text("utf-8", "replace"))
    return [flags.split() for flags in dict.fromkeys(found)]


def _outside_trials(folder: Path, pattern: str) -> list[Path]:
    own_depth = pattern.count("CMakeFiles")
    return [path for path in folder.rglob(pattern) if path.parts.count("CMakeFiles") == own_depth]


def _flags_in_output(output: str) -> list[list[str]]:
    """Find compiler commands in a build's output, where setuptools prints them."""
    commands = (line.split() for line in output.splitlines() if " -c " in line or " /c " in line)
    return [words for words in commands if any(map(_COMPILER.search, words[:4]))]
