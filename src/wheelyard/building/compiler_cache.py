"""Setting up ccache, and sccache behind it, so that every Python and every checkout share compiled objects."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import archives, cache, child_env, files, terminal
from wheelyard.base.errors import CommandError
from wheelyard.base.memo import once
from wheelyard.building import instrumentation
from wheelyard.project.reader import size_in_bytes
from wheelyard.project.targets import Platform, Target
from wheelyard.records.run import Run
from wheelyard.toolchains.jobs import Build, Contribution, Layer
from wheelyard.toolchains.pinned import conda, glibc
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.worktree import WorkTree

_STATISTICS = "ccache.log"
# Raise this whenever the objects of earlier releases must not be used.
_GENERATION = 2
_CMAKES_OWN_TRIALS = ("CMakeScratch", "CMakeTmp", "CompilerId", "CompilerABI")


@dataclass(frozen=True)
class Statistics:
    """How many compilations a job had, and how many of them ccache answered."""

    hits: int
    compilations: int


def contributions(build: Build) -> list[Contribution]:
    """Return the settings with which `agent/launcher.py` calls the caches, and reset the tree's statistics."""
    kind = build.run.config.compiler_cache
    (build.tree.folder / _STATISTICS).unlink(missing_ok=True)
    found = []
    if kind != "none" and (ccache := _program("ccache", build)):
        found.append(_ccache(ccache, build))
    if kind == "sccache" and (sccache := _program("sccache", build)):
        found.append(_sccache(sccache, build))
    return found


def _program(name: str, build: Build) -> str:
    """Return a cache program's path in the job, or "" if its install failed."""
    image = build.builder.image()
    platform = Platform.of("linux", image.engine.arch) if image else Platform.of_host()
    if not platform.target.conda_subdir:
        return name
    program = _install(build.run, name, platform.target)
    in_the_image = build.builder.build_platform
    if program and image and (in_the_image.target != platform.target or not conda.runs_on(in_the_image)):
        program = glibc.with_own_libraries(toolbox_of(build.run).conda, program, platform.arch)
    return build.job_path(program) if program else ""


@once
def _install(run: Run, name: str, target: Target) -> Path | None:
    try:
        prefix = toolbox_of(run).conda.install(conda.programs(name, subdir=target.conda_subdir))
    except CommandError as error:
        terminal.warn_once(f"building without {name}: {error.message}")
        return None
    if target.system == "windows":
        return next(path for folder in ("bin", "Library/bin") for path in prefix.glob(f"{folder}/{name}.exe"))
    return prefix / "bin" / name


def _ccache(program: str, build: Build) -> Contribution:
    defaults = {
        "CCACHE_DIR": build.job_path(cache.subfolder("ccache")),
        "CCACHE_CONFIGPATH": build.job_path(cache.root() / "ccache/none.conf"),
        "CCACHE_MAXSIZE": f"{size_in_bytes(build.run.config.cache_size) // 1000}k",
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_COMPILERCHECK": "content",
        # ccache cannot see the sysroot behind a compiler, so each set of tools has objects of its own.
        # Nor does it see the flags that MSVC takes from a variable.
        "CCACHE_NAMESPACE": files.digest(
            _GENERATION, build.builder.tools, archives.epoch(), instrumentation.keeps_symbols(build)
        )[:16],
        "CCACHE_STATSLOG": build.job_path(build.tree.folder / _STATISTICS),
    }
    builder = build.builder
    is_native_linux = (
        builder.platform.system == "linux" and builder.platform.target == builder.build_platform.target
    )
    return Contribution(
        layer=Layer.COMPILER_CACHE,
        ccache=program,
        lookups=build.job_path(cache.subfolder("lookups")) if is_native_linux else "",
        caches_lto=build.builder.platform.system == "linux",
        default_variables=defaults,
    )


def _sccache(program: str, build: Build) -> Contribution:
    variables = {
        "SCCACHE_DIR": build.job_path(cache.subfolder("sccache")),
        "SCCACHE_CACHE_SIZE": f"{size_in_bytes(build.run.config.cache_size) // 1024}K",
    }
    return Contribution(
        layer=Layer.COMPILER_CACHE, sccache=program, sccache_variables=variables | child_env.sccache_server()
    )


def statistics(tree: WorkTree) -> Statistics:
    """Count the compilations and cache hits of a tree's last job, apart from CMake's own trial builds."""
    path = tree.folder / _STATISTICS
    text = path.read_text("utf-8", "replace") if path.exists() else ""
    # Each entry is a line "# FILE", and then a line for each counter that it raised.
    entries = [
        entry for entry in f"\n{text}".split("\n# ") if not any(word in entry for word in _CMAKES_OWN_TRIALS)
    ]
    hits = sum("_cache_hit" in entry for entry in entries)
    misses = sum("\ncache_miss" in entry or "\nrecache" in entry for entry in entries)
    return Statistics(hits, hits + misses)
