"""A dependency that is a CMake project, built static and with PIC by the wheel's own toolchain."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelyard.agent.job import CMAKE_ARGUMENTS, Command, Task
from wheelyard.base import archives, cache, files, host, installation, process, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.project.cells import Cell
from wheelyard.project.config import Dependency
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.toolchains.dependencies import downloads, notices
from wheelyard.toolchains.jobs import Build, Builder, Contribution, Layer, cmake_values
from wheelyard.toolchains.worktree import BuildSource, WorkTree

_STATIC_LIBRARY = {
    "CMAKE_INSTALL_LIBDIR": "lib",
    "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
    "BUILD_SHARED_LIBS": "OFF",
    "BUILD_TESTING": "OFF",
}

_NOT_FIXED = ".not-fixed-by-hashes"
_TRACE = "trace.json"
_RUN_A_PROGRAM = ("execute_process", "exec_program", "add_custom_command", "add_custom_target")
# Only a change to these packages of wheelyard rebuilds a dependency, which can be slow.
_PACKAGES_THAT_BUILD = ("agent", "base", "project", "toolchains", "building")


@dataclass(frozen=True)
class SourceDependency:
    """Builds one dependency from source, with one builder."""

    run: Run
    cell: Cell
    builder: Builder
    name: str
    earlier: dict[str, Path]
    """The prefixes of the dependencies that are declared before this one, which it may use."""

    def prefix(self, prefix_for_build_platform: Callable[[], Path | None]) -> Path:
        """Build the dependency and return its prefix. A cached build is reused if hashes pin all its inputs.

        In a cross build, its `programs` come from the prefix that the callback builds.
        """

        def fill(prefix: Path, tree: WorkTree) -> None:
            self._compile(tree, prefix)
            if self.dependency.programs:
                self._take_programs(prefix_for_build_platform() or prefix, prefix)

        def fill_cache(prefix: Path) -> None:
            tree = WorkTree(files.empty_folder(prefix.with_name(f"{prefix.name}.work")))
            with process.afterwards(folder=str(tree.folder)):
                fill(prefix, tree)
                if _fetched_without_a_hash(tree) or _runs_commands_of_its_own(tree):
                    files.write_text(prefix / _NOT_FIXED, "")

        name, key = f"dependency-{self.name}", self._key().digest
        kept = cache.entry_folder(name, key)
        if not self._names_other_inputs() and not (kept / _NOT_FIXED).exists():
            return cache.pristine_entry(name, key, fill_cache)
        tree = WorkTree(files.empty_folder(self._uncached / kept.name))
        fill(files.empty_folder(tree.install), tree)
        return tree.install

    @property
    def dependency(self) -> Dependency:
        return self.run.config.dependencies[self.name]

    @property
    def _uncached(self) -> Path:
        """The project's folder for dependencies that the user cache cannot keep."""
        return self.run.workspace.work / "dependencies"

    @property
    def _build_type(self) -> str:
        # Only MSVC cannot link a release library into a debug build.
        needs_debug = self.builder.platform.system == "windows" and self.run.options.build_type == "Debug"
        return "Debug" if needs_debug else "Release"

    def _names_other_inputs(self) -> bool:
        """Return whether a define holds a path or an address, or an earlier dependency is not cached."""
        values = map(str, self.dependency.defines.values())
        if any("/" in value or "\\" in value for value in values):
            return True
        return any(prefix.is_relative_to(self._uncached) for prefix in self.earlier.values())

    def _key(self) -> Key:
        settings = {
            "archive": downloads.pin(self.run, self.name)["sha256"],
            "subdirectory": self.dependency.subdirectory,
            "programs": self.dependency.programs,
            "epoch": archives.epoch(),
            "build-type": self._build_type,
            "platform": self.builder.platform,
            "wheelyard": installation.code_digest(*_PACKAGES_THAT_BUILD),
        }
        defines, earlier = Key.of(self.dependency.defines, "define"), Key.of(self.earlier, "dependency")
        return Key.of(settings) | defines | earlier | self.builder.key

    def _compile(self, tree: WorkTree, prefix: Path) -> None:
        build = Build(
            run=self.run,
            cell=self.cell,
            builder=self.builder,
            source=BuildSource(folder=tree.source),
            tree=tree,
            dependencies={**self.earlier, self.name: prefix},
        )
        build_tree = build.job_path(tree.build)
        folders = ["-S", self.dependency.subdirectory or ".", "-B", build_tree]
        trace = ["--trace-format=json-v1", f"--trace-redirect={build.job_path(tree.folder / _TRACE)}"]
        commands = [
            Command(["cmake", *folders, "-G", "Ninja", CMAKE_ARGUMENTS, *trace]),
            Command(["cmake", "--build", build_tree]),
            Command(["cmake", "--install", build_tree]),
        ]
        contributions = [
            Contribution(
                layer=Layer.DEFAULTS, defines={"CMAKE_BUILD_TYPE": self._build_type, **_STATIC_LIBRARY}
            ),
            Contribution(layer=Layer.OWN_TABLE, defines=cmake_values(self.dependency.defines)),
            Contribution(layer=Layer.REQUIRED, defines={"CMAKE_INSTALL_PREFIX": build.job_path(prefix)}),
        ]
        with terminal.activity(self.name) as activity:
            downloads.unpack(self.run, self.name, tree.folder / "unpacked")
            archives.sole_folder(tree.folder / "unpacked").rename(tree.source)
            activity.step(f"building for {self.builder.platform}")
            try:
                build.execute(Task(commands=commands, strip="auto"), contributions)
            except CommandError as error:
                message = f"building the dependency {self.name} failed"
                remedy = error.remedy or f"Check [tool.wheelyard.dependencies.{self.name}]."
                raise CommandError(message, remedy, excerpt=error.excerpt) from None
            notices.keep(tree.source, prefix, tree)

    def _take_programs(self, origin: Path, prefix: Path) -> None:
        """Copy the `programs` in `origin` over the target's, so that PATH and CMake find ones that run here."""
        suffix = host.EXE if self.builder.build_platform.system == "windows" else ""
        for program in self.dependency.programs:
            runnable = origin / "bin" / f"{program}{suffix}"
            if not runnable.is_file():
                raise WheelyardError(
                    f"the dependency {self.name} installs no bin/{program}",
                    f"Check `programs` and `defines` in [tool.wheelyard.dependencies.{self.name}].",
                )
            if origin == prefix:
                continue
            (prefix / "bin").mkdir(exist_ok=True)
            for target in {prefix / "bin" / runnable.name, *prefix.glob(f"bin/{program}.exe")}:
                shutil.copy(runnable, target)


def _fetched_without_a_hash(tree: WorkTree) -> bool:
    """Return whether FetchContent or ExternalProject downloaded something that can change. CMake notes each download."""
    for note in tree.folder.rglob("*info.txt"):
        fields = dict(re.findall(r"(?m)^(\S+?)=(.*)", note.read_text("utf-8", "replace")))
        if fields.get("method", "source_dir") != "source_dir" and not fields.get("hash"):
            return True
    return False


def _runs_commands_of_its_own(tree: WorkTree) -> bool:
    """Return whether CMake's trace shows the dependency's own code running a program, or downloading without a hash."""
    with (tree.folder / _TRACE).open(encoding="utf-8", errors="replace") as trace:
        for call in map(json.loads, trace):
            name, arguments = call.get("cmd", "").lower(), call.get("args", [])
            has_hash = "EXPECTED_HASH" in arguments or "EXPECTED_MD5" in arguments
            is_download = name == "file" and arguments[:1] == ["DOWNLOAD"] and not has_hash
            if (is_download or name in _RUN_A_PROGRAM) and f"/{tree.folder.name}/" in call["file"]:
                return True
    return False
