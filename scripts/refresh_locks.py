"""Resolve wheelyard's pinned tools afresh: `scripts/nox -s locks`."""

from __future__ import annotations

from pathlib import Path

from wheelyard.base import files, process, terminal
from wheelyard.base.errors import CommandError
from wheelyard.config.model import Config
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import PYTHONS, Python
from wheelyard.targets.table import GLIBCS
from wheelyard.toolchains.pinned import conda, pypi, uv

ROOT = Path(__file__).resolve().parent.parent
UNIVERSAL = ("--universal", "--python-version=3.11", "--no-header", "--no-annotate", "--quiet")


def lock_pypi() -> None:
    for name, requirements in pypi.TOOLS.items():
        text = uv.run(
            "pip", "compile", "-", *UNIVERSAL, "--generate-hashes", what=name, requirements=requirements
        )
        files.write_text(pypi.LOCKS / f"{name}.txt", text + "\n")
    project = ROOT / "pyproject.toml"
    text = uv.run("pip", "compile", project, f"--group={project}:dev", *UNIVERSAL, what="development tools")
    files.write_text(ROOT / "requirements-dev.txt", text + "\n")


def conda_prefixes() -> list[conda.Packages]:
    hosts = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64")
    wanted = [conda.python(Python.parse(name), on) for on in hosts for name in PYTHONS]
    wanted += [conda.programs(name, on=on) for on in hosts for name in ("ccache", "sccache")]
    for on, own in (("linux-64", "x86_64"), ("linux-aarch64", "aarch64")):
        for glibc in GLIBCS:
            wanted += [conda.compilers(Platform.of("linux", arch, glibc), on=on) for arch in {own, "aarch64"}]
            wanted.append(conda.compilers(Platform.of("linux", own, glibc), conda.GCC_FOR_OLD_CUDA, on))
        wanted.append(conda.programs("make", "pkg-config", on=on))
    return [
        *wanted,
        conda.emulator(Platform.of("linux", "aarch64"), "linux-64"),
        conda.programs("cctools_osx-64", "sigtool", on="linux-64"),
    ]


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
    lock_conda()
