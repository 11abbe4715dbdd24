"""Settings that let every Python, and every checkout, share compiled objects."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import archives, cache, child_env, files, terminal
from wheelyard.base.errors import CommandError
from wheelyard.base.memo import once
from wheelyard.project.platforms import Platform
from wheelyard.project.targets import Target
from wheelyard.project.values import size_in_bytes
from wheelyard.records.run import Run
from wheelyard.toolchains.jobs import Build, Builder, Contribution, Layer
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.worktree import WorkTree

_STATISTICS = "ccache.log"
# It changes whenever the objects of earlier releases must not be used.
_GENERATION = 2
_CMAKES_OWN_TRIALS = ("CMakeScratch", "CMakeTmp", "CompilerId", "CompilerABI")


@dataclass(frozen=True)
class Statistics:
    """How many compilations a job had, and how many of them ccache answered."""

    hits: int
    compilations: int


class CompilerCache:
    """ccache, and sccache behind it if the project asks for that. `agent/launcher.py` calls them."""

    def __init__(self, inputs: Run, client: conda.Conda) -> None:
        self._inputs = inputs
        self._client = client
        self._limit = size_in_bytes(inputs.config.cache_size)
        self._program = once(self._install)

    def contributions(self, request: Build, builder: Builder) -> list[Contribution]:
        """This also starts the job's statistics afresh."""
        kind = self._inputs.config.compiler_cache
        (request.tree.folder / _STATISTICS).unlink(missing_ok=True)
        found = []
        if kind != "none" and (ccache := self._path("ccache", request.tree, builder)):
            found.append(self._ccache(ccache, request, builder))
        if kind == "sccache" and (sccache := self._path("sccache", request.tree, builder)):
            found.append(self._sccache(sccache, request.tree, builder))
        return found

    def _path(self, name: str, tree: WorkTree, builder: Builder) -> str:
        """As the job sees it. Where conda-forge's cannot run, a bare name lets the agent take the image's own."""
        platform = builder.build_platform if builder.platform.system == "linux" else Platform.of_host()
        if not conda.runs_on(platform):
            return name
        program = self._program(name, platform.target)
        return builder.job_path(program, tree) if program else ""

    def _install(self, name: str, target: Target) -> Path | None:
        try:
            prefix = self._client.install(conda.programs(name, subdir=target.conda_subdir))
        except CommandError as error:
            terminal.warn_once(f"building without {name}: {error.message}")
            return None
        if target.system == "windows":
            return next(
                path for folder in ("bin", "Library/bin") for path in prefix.glob(f"{folder}/{name}.exe")
            )
        return prefix / "bin" / name

    def _ccache(self, program: str, request: Build, builder: Builder) -> Contribution:
        tree = request.tree
        defaults = {
            "CCACHE_DIR": builder.job_path(cache.subfolder("ccache"), tree),
            "CCACHE_CONFIGPATH": builder.job_path(cache.root() / "ccache/none.conf", tree),
            "CCACHE_MAXSIZE": f"{self._limit // 1000}k",
            "CCACHE_NOHASHDIR": "1",
            "CCACHE_COMPILERCHECK": "content",
            "CCACHE_NAMESPACE": _namespace(builder),
            "CCACHE_STATSLOG": builder.job_path(tree.folder / _STATISTICS, tree),
        }
        return Contribution(
            layer=Layer.COMPILER_CACHE,
            ccache=program,
            caches_lto=builder.platform.system == "linux",
            default_variables=defaults,
        )

    def _sccache(self, program: str, tree: WorkTree, builder: Builder) -> Contribution:
        variables = {
            "SCCACHE_DIR": builder.job_path(cache.subfolder("sccache"), tree),
            "SCCACHE_CACHE_SIZE": f"{self._limit // 1024}K",
        }
        return Contribution(
            layer=Layer.COMPILER_CACHE,
            sccache=program,
            sccache_variables=variables | child_env.sccache_server(),
        )


def _namespace(builder: Builder) -> str:
    """ccache cannot see the sysroot behind a compiler, so each set of tools has objects of its own."""
    return files.digest(_GENERATION, builder.tools, archives.epoch())[:16]


def statistics(tree: WorkTree) -> Statistics:
    """Of the last job in a tree, less CMake's own trials."""
    path = tree.folder / _STATISTICS
    text = path.read_text("utf-8", "replace") if path.exists() else ""
    # Each entry is a line "# FILE", and then a line for each counter that it raised.
    entries = [
        entry for entry in f"\n{text}".split("\n# ") if not any(word in entry for word in _CMAKES_OWN_TRIALS)
    ]
    hits = sum("_cache_hit" in entry for entry in entries)
    misses = sum("\ncache_miss" in entry or "\nrecache" in entry for entry in entries)
    return Statistics(hits, hits + misses)
