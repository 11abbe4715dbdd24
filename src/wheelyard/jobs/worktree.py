"""A folder that is built in again and again, and is emptied whenever that could give a wrong result."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import CommandError
from wheelyard.config.project import read_toml
from wheelyard.source import copies

# CMake never forgets a cached value, or deletes what an old rule made.
_CONFIGURES = re.compile(
    r"(^|/)(CMakeLists\.txt|CMake\w*Presets\.json|setup\.(py|cfg)|VERSION[\w.]*)$|\.cmake(\.in)?$"
)
_NATIVE_FLAG = re.compile(r"(?<!\S)(-m(?:arch|cpu)=native|-xHost)(?!\S)")
_COMPILE_LINE = re.compile(r"(?m)^(?:\s*\w*FLAGS =|\S*(?:gcc|g\+\+|cc|c\+\+|clang\S*) .*-c ).*")


@dataclass(frozen=True)
class Source:
    """Files to build from: the user's tree, or an unpacked sdist."""

    folder: Path
    files: Mapping[str, str]
    content: str
    project: str = "."
    """Where `pyproject.toml` is within it."""
    version: str = ""

    def shape(self) -> str:
        """Changes when an old build tree can no longer be trusted."""
        path = self.folder / self.project / "pyproject.toml"
        packaging = read_toml(path) if path.is_file() else {}
        packaging.get("tool", {}).pop("wheelyard", None)
        return files.digest(
            [(name, _CONFIGURES.search(name) and hashed) for name, hashed in self.files.items()], packaging
        )


@dataclass(frozen=True)
class WorkTree:
    folder: Path
    project_folder: str = "."
    interchangeable: bool = False
    """Whether a container sees it at the same path as every other cell, so that they share objects."""

    @property
    def source(self) -> Path:
        return self.folder / "src"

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
        return self.folder / "built"

    @contextlib.contextmanager
    def updated(self, source: Source, settings: object, *, force: bool = False) -> Iterator[bool]:
        """Bring it up to date for one build. Gives whether it starts from nothing."""
        state, wanted = (
            self.folder / "state.json",
            {"shape": files.digest(source.shape(), settings, self.folder)},
        )
        found = files.read_state(state)
        # ExternalProject trusts its stamps, and never notices that its sources have changed.
        blind = found.pop("content", None) != source.content and self._has_external_projects()
        fresh = force or blind or found != wanted
        wanted["content"] = source.content
        files.remove(state)  # a build that is killed leaves none
        if fresh:
            files.remove(self.build)
        if force:
            files.remove(self.folder / "env")
        copies.sync(source.folder, source.files, self.source, keep_builds=not fresh)
        for folder in (self.built, self.install):
            files.empty_folder(folder)
        try:
            yield fresh
        except CommandError as error:
            # After a compiler's error the tree is sound. Any other failure may come from the tree itself.
            if re.search(r":\d+:\d+: (fatal )?error", error.excerpt) and "/env/" not in error.excerpt:
                files.write_json(state, wanted)
            else:
                files.remove(self.folder / "env/wheelyard.json")
            raise
        files.write_json(state, wanted)

    def _has_external_projects(self) -> bool:
        marks = (mark for tree in self.build_trees() for mark in tree.rglob("CMakeFiles/*-complete"))
        return any(not mark.name.endswith("-populate-complete") for mark in marks)  # those are FetchContent's

    def build_trees(self) -> list[Path]:
        caches = [*self.build.rglob("CMakeCache.txt"), *self.source.rglob("CMakeCache.txt")]
        return sorted((cache.parent for cache in caches), key=lambda path: len(path.parts))

    def build_type(self) -> str:
        """What CMake was really configured with."""
        texts = ((tree / "CMakeCache.txt").read_text("utf-8", "replace") for tree in self.build_trees()[:1])
        return "".join(re.findall(r"(?m)^CMAKE_BUILD_TYPE:\w+=(\w*)", next(texts, "")))

    def native_flag(self, output: str) -> str:
        """A flag that tied the code to this processor, from the build files or the build's output."""
        rules = [
            path
            for tree in self.build_trees()
            for name in ("build.ninja", "**/flags.make")
            for path in tree.glob(name)
        ]
        texts = [output, *(path.read_text("utf-8", "replace") for path in rules)]
        lines = (
            line
            for text in texts
            if "native" in text or "-xHost" in text
            for line in _COMPILE_LINE.findall(text)
        )
        return next((match[1] for line in lines if (match := _NATIVE_FLAG.search(line))), "")
