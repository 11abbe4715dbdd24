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
from wheelyard.project.config import Dependency
from wheelyard.records.keys import Key
from wheelyard.toolchains.dependencies import notices
from wheelyard.toolchains.dependencies.downloads import Downloads
from wheelyard.toolchains.jobs import Build, Builder, Contribution, Layer, cmake_values
from wheelyard.toolchains.worktree import WorkTree

_STATIC_LIBRARY = {
    "CMAKE_INSTALL_LIBDIR": "lib",
    "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
    "BUILD_SHARED_LIBS": "OFF",
    "BUILD_TESTING": "OFF",
}

_NOT_FIXED = ".not-fixed-by-hashes"
_TRACE = "trace.json"
_RUN_A_PROGRAM = ("execute_process", "exec_program", "add_custom_command", "add_custom_target")
# A dependency can take long to build, so a change elsewhere in wheelyard keeps it.
_PACKAGES_THAT_BUILD = ("agent", "base", "project", "toolchains", "wheels")


@dataclass(frozen=True, kw_only=True)
class SourceBuild:
    """One dependency on one builder."""

    name: str
    dependency: Dependency
    builder: Builder
    build_type: str
    work: Path
    """The project's folder for dependencies that cannot be kept."""
    earlier: dict[str, Path]
    """The prefixes of the dependencies before it, which it may use."""

    def prefix(self, downloads: Downloads, built_for_build_platform: Callable[[], Path | None]) -> Path:
        """Build it, unless hashes fix its content and the user cache has it.

        In a cross build, its `programs` come from the other prefix.
        """

        def fill(prefix: Path, tree: WorkTree) -> None:
            self._compile(downloads, tree, prefix)
            if self.dependency.programs:
                self._take_programs(built_for_build_platform() or prefix, prefix)

        def fill_cache(prefix: Path) -> None:
            tree = WorkTree(files.empty_folder(prefix.with_name(f"{prefix.name}.work")))
            with process.afterwards(folder=str(tree.folder)):
                fill(prefix, tree)
                if _fetched_without_a_hash(tree) or _runs_commands_of_its_own(tree):
                    files.write_text(prefix / _NOT_FIXED, "")

        name, key = f"dependency-{self.name}", self._key(downloads).digest
        kept = cache.place(name, key)
        if not self._names_other_inputs() and not (kept / _NOT_FIXED).exists():
            return cache.pristine_entry(name, key, fill_cache)
        tree = WorkTree(files.empty_folder(self.work / kept.name))
        fill(files.empty_folder(tree.install), tree)
        return tree.install

    def _names_other_inputs(self) -> bool:
        """Whether a define holds a path or an address, or it may use a dependency that is not kept."""
        values = map(str, self.dependency.defines.values())
        if any("/" in value or "\\" in value for value in values):
            return True
        return any(prefix.is_relative_to(self.work) for prefix in self.earlier.values())

    def _key(self, downloads: Downloads) -> Key:
        dependency = self.dependency
        settings = {
            "archive": downloads.pin(self.name)["sha256"],
            "subdirectory": dependency.subdirectory,
            "programs": dependency.programs,
            "epoch": archives.epoch(),
            "build-type": self.build_type,
            "platform": self.builder.platform,
            "wheelyard": installation.code_digest(*_PACKAGES_THAT_BUILD),
        }
        earlier = Key.of(self.earlier, "dependency")
        return Key.of(settings) | Key.of(dependency.defines, "define") | earlier | self.builder.key

    def _compile(self, downloads: Downloads, tree: WorkTree, prefix: Path) -> None:
        with terminal.activity(self.name) as activity:
            downloads.unpack(self.name, tree.folder / "unpacked")
            archives.sole_folder(tree.folder / "unpacked").rename(tree.source)
            activity.step(f"building for {self.builder.platform}")
            try:
                self.builder.run(self._request(tree, prefix))
            except CommandError as error:
                message = f"building the dependency {self.name} failed"
                remedy = error.remedy or f"Check [tool.wheelyard.dependencies.{self.name}]."
                raise CommandError(message, remedy, excerpt=error.excerpt) from None
            notices.keep(tree.source, prefix, tree.build)

    def _request(self, tree: WorkTree, prefix: Path) -> Build:
        build = self.builder.job_path(tree.build, tree)
        commands = [
            Command(
                [
                    "cmake",
                    "-S",
                    self.dependency.subdirectory or ".",
                    "-B",
                    build,
                    "-G",
                    "Ninja",
                    CMAKE_ARGUMENTS,
                    "--trace-format=json-v1",
                    f"--trace-redirect={self.builder.job_path(tree.folder / _TRACE, tree)}",
                ]
            ),
            Command(["cmake", "--build", build]),
            Command(["cmake", "--install", build]),
        ]
        contributions = [
            Contribution(
                layer=Layer.DEFAULTS, defines={"CMAKE_BUILD_TYPE": self.build_type, **_STATIC_LIBRARY}
            ),
            Contribution(layer=Layer.OWN_TABLE, defines=cmake_values(self.dependency.defines)),
            Contribution(
                layer=Layer.REQUIRED, defines={"CMAKE_INSTALL_PREFIX": self.builder.job_path(prefix, tree)}
            ),
        ]
        prefixes = [*self.earlier.values(), prefix]
        return Build(
            tree=tree,
            task=Task(commands=commands, strip="auto"),
            contributions=contributions,
            prefixes=prefixes,
        )

    def _take_programs(self, origin: Path, prefix: Path) -> None:
        """They replace the target's, so both PATH and the package's imported targets find ones that run."""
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
    """Whether FetchContent or ExternalProject downloaded something that can change. CMake notes each download."""
    for note in tree.folder.rglob("*info.txt"):
        fields = dict(re.findall(r"(?m)^(\S+?)=(.*)", note.read_text("utf-8", "replace")))
        if fields.get("method", "source_dir") != "source_dir" and not fields.get("hash"):
            return True
    return False


def _runs_commands_of_its_own(tree: WorkTree) -> bool:
    """Whether CMake's trace shows the dependency's own code running a program, or downloading without a hash."""
    with (tree.folder / _TRACE).open(encoding="utf-8", errors="replace") as trace:
        for call in map(json.loads, trace):
            name, arguments = call.get("cmd", "").lower(), call.get("args", [])
            has_hash = "EXPECTED_HASH" in arguments or "EXPECTED_MD5" in arguments
            is_download = name == "file" and arguments[:1] == ["DOWNLOAD"] and not has_hash
            if (is_download or name in _RUN_A_PROGRAM) and f"/{tree.folder.name}/" in call["file"]:
                return True
    return False
