"""Settings that let every Python, and every checkout, share compiled objects."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from wheelyard.agent.job import Job
from wheelyard.base import archives, cache, child_env, files, host
from wheelyard.base.errors import CommandError
from wheelyard.config.values import size_in_bytes
from wheelyard.jobs.builder import Site
from wheelyard.jobs.worktree import WorkTree
from wheelyard.run.context import Context
from wheelyard.toolchains.pinned import conda

_STATISTICS = "ccache.log"
_NEVER_INCLUDED = (".py", ".pyi", ".ipynb", ".md", ".rst", ".toml", ".yaml", ".yml")


def _program(context: Context, site: Site, name: str) -> Path | None:
    def install() -> Path | None:
        try:
            prefix = context.conda.install(conda.programs(name, on=site.builder.target.conda_subdir))
        except CommandError as error:
            context.warn(f"building without {name}: {error.message}")
            return None
        return next(
            path
            for folder in ("bin", "Library/bin")
            for path in prefix.glob(f"{folder}/{name}{host.EXE if site.builder.system == 'windows' else ''}")
        )

    return context.once((name, site.builder.system, site.builder.arch), install)


def _namespace(site: Site) -> str:
    return files.digest(site.tools, archives.epoch())[:16]


def is_first_fill(context: Context, site: Site) -> bool:
    """Whether to store objects by their command lines alone, which is quicker.

    The price is one more compilation when a define or the list of headers first changes, so it is not done
    where that is sure to follow: with a version that changes on its own, or with several backends alike.
    """
    mark = cache.root() / "ccache/projects" / files.digest(context.project.name, _namespace(site))[:16]

    def decide() -> bool:
        seen = mark.exists()
        files.write_text(mark, "")
        alike = [backend for backend in context.plan.backends if site.platform in backend.platform.slices]
        return not (seen or context.tree.git_description or context.options.nightly or len(alike) > 1)

    return context.once(mark, decide)


def equip(context: Context, site: Site, job: Job, tree: WorkTree, source_files: Mapping[str, str]) -> None:
    kind, root = context.config.compiler_cache, cache.root()
    limit = size_in_bytes(context.config.cache_size)
    if kind != "none" and (ccache := _program(context, site, "ccache")):
        job.ccache = site.inside(ccache, tree)
        (tree.folder / _STATISTICS).unlink(missing_ok=True)
        includable = [name for name in source_files if not name.endswith(_NEVER_INCLUDED)]
        job.defaults |= {
            "CCACHE_DIR": site.inside(root / "ccache", tree),
            "CCACHE_CONFIGPATH": site.inside(root / "ccache/none.conf", tree),
            "CCACHE_MAXSIZE": f"{limit // 1000}k",
            "CCACHE_BASEDIR": job.folder,
            "CCACHE_NOHASHDIR": "1",
            "CCACHE_COMPILERCHECK": "content",
            "CCACHE_NAMESPACE": _namespace(site),
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,pch_defines,time_macros",
            "CCACHE_STATSLOG": site.inside(tree.folder / _STATISTICS, tree),
            # Direct mode cannot see a new header that hides an old one. It does hash this variable,
            # which only Objective-C reads, so a changed list of files sends it back to the preprocessor.
            "OBJC_INCLUDE_PATH": f"/{files.digest(includable)[:16]}",
        }
    if kind == "sccache" and (sccache := _program(context, site, "sccache")):
        job.sccache = site.inside(sccache, tree)
        job.sccache_settings = {
            "SCCACHE_DIR": site.inside(root / "sccache", tree),
            "SCCACHE_CACHE_SIZE": f"{limit // 1024}K",
            **child_env.sccache_server(),
        }


def statistics(tree: WorkTree) -> tuple[int, int]:
    """Hits and compilations in the last job, less CMake's own trials."""
    path = tree.folder / _STATISTICS
    entries = f"\n{path.read_text('utf-8', 'replace')}".split("\n# ") if path.exists() else []
    real = [
        entry
        for entry in entries
        if not any(word in entry for word in ("CMakeScratch", "CMakeTmp", "CompilerId", "CompilerABI"))
    ]
    hits = sum("_cache_hit" in entry for entry in real)
    return hits, hits + sum("\ncache_miss" in entry or "\nrecache" in entry for entry in real)
