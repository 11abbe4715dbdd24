"""Resolve wheelyard's pinned tools afresh: `scripts/nox -s locks`."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelyard.base import files, process, terminal
from wheelyard.base.errors import CommandError
from wheelyard.ci import upload_lock
from wheelyard.project import targets
from wheelyard.project.config import Config
from wheelyard.project.pythons import LOCKED_PYTHONS, Python
from wheelyard.project.targets import TARGETS, Platform, Target
from wheelyard.toolchains.pinned import catalogue, conda, pypi, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources

ROOT = Path(__file__).resolve().parent.parent
UNIVERSAL = ("--universal", "--python-version=3.11", "--no-header", "--no-annotate", "--quiet")


def lock_pypi() -> None:
    for name, requirements in pypi.TOOLS.items():
        lock(pypi.LOCKS / f"{name}.txt", "-", "--generate-hashes", requirements=requirements)
    project = ROOT / "pyproject.toml"
    # hatchling asks for editables only once it is building an editable install.
    to_build = [*tomllib.loads(project.read_text())["build-system"]["requires"], "editables"]
    lock(upload_lock.SHIPPED, project, "-", "--generate-hashes", requirements=to_build)
    lock(ROOT / "requirements-dev.txt", project, f"--group={project}:dev")


def lock(path: Path, *arguments: str | Path, requirements: Sequence[str] = ()) -> None:
    """From PyPI alone, since a lock is for every machine."""
    answer = uv.run(
        *("pip", "compile", *arguments, *UNIVERSAL),
        what=f"resolving {path.name}",
        requirements=requirements,
        sources=PackageSources(),
        env={"UV_CONSTRAINT": ""},
        needs_network=True,
    )
    files.write_text(path, "\n".join(answer.lines) + "\n")


def lock_identifiers() -> None:
    lists = {tool: catalogue.read_installed(tool, {}) for tool in catalogue.TOOLS}
    files.write_json(catalogue.LOCK, lists, indent=1)


def conda_prefixes() -> list[conda.Packages]:
    subdirs = [target.conda_subdir for target in TARGETS if target.conda_subdir]
    wanted = [conda.python(Python.parse(name), subdir) for subdir in subdirs for name in LOCKED_PYTHONS]
    wanted += [conda.programs(name, subdir=subdir) for subdir in subdirs for name in ("ccache", "sccache")]
    for target in TARGETS:
        wanted += local_route_prefixes(target)
    return [*wanted, conda.programs("cctools_osx-64", "sigtool", subdir="linux-64")]


def local_route_prefixes(target: Target) -> Iterator[conda.Packages]:
    """What builds for a target on each host that can, and what emulates it."""
    for host_arch in target.gcc_hosts:
        subdir = targets.find("linux", host_arch).conda_subdir
        for version in targets.LOCAL_GLIBCS:
            platform = Platform(target, version)
            yield conda.compilers(platform, subdir=subdir)
            yield conda.fortran(platform, conda.gfortran_beside(conda.default_gcc(subdir), platform), subdir)
            if host_arch == target.arch:
                yield conda.compilers(platform, conda.GCC_FOR_OLD_CUDA, subdir)
        if host_arch == target.arch:
            yield conda.programs("make", subdir=subdir)
            yield conda.programs("gdb", subdir=subdir)
            yield conda.rust(subdir=subdir)
    if target.gcc_hosts:
        yield from (conda.sysroot(Platform(target, version)) for version in targets.LOCAL_GLIBCS)
    if target.emulator:
        yield conda.emulator(Platform(target, target.default_version), "linux-64")


def lock_conda() -> None:
    client = conda.Conda(Config())

    def solve(packages: conda.Packages) -> tuple[str, list[str]]:
        try:
            return packages.key, client.solve(packages)
        except CommandError:
            terminal.warn(f"not on this channel, so solved on first use: {packages.key}")
            return packages.key, []

    solved = process.map_in_threads(solve, conda_prefixes(), 3)
    files.write_json(conda.LOCK, {key: contents for key, contents in sorted(solved) if contents}, indent=1)


if __name__ == "__main__":
    lock_pypi()
    lock_identifiers()
    lock_conda()
