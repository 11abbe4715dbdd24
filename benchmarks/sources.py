"""Third-party sources, and running Nox in them."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from wheelyard.base import archives, cache, files, index, process, web
from wheelyard.base.errors import WheelyardError
from wheelyard.project import pyproject
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Options, select
from wheelyard.project.pythons import Python
from wheelyard.records.run import Event, Run
from wheelyard.toolchains.pinned import package_sources

IMAGE = os.environ.get("WHEELYARD_IMAGE", "localhost/wheelyard-test")
PYTHON = os.environ.get("WHEELYARD_TO_TIME", sys.executable)
"""The interpreter whose wheelyard is timed, which can be another release's."""
_ROOT = Path(__file__).resolve().parent.parent
WORK = _ROOT / "build/benchmarks"
_INIT = "import sys, wheelyard.cli; sys.exit(wheelyard.cli.main(['init', *sys.argv[1:]]))"
# It replaces the project's own, which could run or download anything.
NOXFILE = "import wheelyard\n\nwheelyard.register()\n"
_LIBRARIES = {
    "protobuf": (
        "p/protobuf/protobuf_3.21.12.orig.tar.gz",
        "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
        'defines = { protobuf_BUILD_TESTS = false }\nprograms = ["protoc"]',
    ),
    "zeromq": (
        "z/zeromq3/zeromq3_4.3.4.orig.tar.gz",
        "0ff5a531c9ffaf0dfdc7dc78d13d1383088f454896d252934c429b2554d10559",
        "defines = { BUILD_STATIC = false, BUILD_TESTS = false, WITH_DOCS = false, ENABLE_CURVE = false }",
    ),
}


def release(name: str, version: str = "") -> list[DistributionPackage]:
    """Return the files of a release. With no version, it is the newest."""
    by_version: dict[Version, list[DistributionPackage]] = {}
    for package in index.packages(package_sources.user_sources().all_indexes[-1], name):
        with contextlib.suppress(InvalidVersion):
            if not package.is_yanked:
                by_version.setdefault(Version(package.version or ""), []).append(package)
    chosen = Version(version) if version else index.last_version(by_version, None)
    assert chosen
    return by_version[chosen]


def checkout(name: str, version: str, folder: Path) -> Path:
    """Unpack a release's sdist as `folder`. With no version, the newest."""
    package = next(item for item in release(name, version) if item.package_type == "sdist")
    unpacked = files.empty_folder(folder.with_name(f"{folder.name}.unpacked"))
    archives.unpack(_downloaded(package), unpacked)
    files.remove(folder)
    archives.sole_folder(unpacked).rename(folder)
    files.remove(unpacked)
    return folder


def example(folder: Path) -> Path:
    """Copy wheelyard's own example to `folder`."""
    files.remove(folder)
    shutil.copytree(_ROOT / "example", folder, ignore=shutil.ignore_patterns(".wheelyard", "wheelhouse"))
    return folder


def wheel_size(name: str, version: str, python: Python) -> int:
    """Of a release's smallest manylinux x86_64 wheel for a Python."""
    listed = index.packages(package_sources.user_sources().all_indexes[-1], name)
    wheels = [
        package
        for package in listed
        if package.version == version
        and re.search(r"manylinux\w+x86_64", package.filename)
        and python.can_install(package.filename)
    ]
    return min(package.size or _downloaded(package).stat().st_size for package in wheels)


def newest_wheel(name: str, pattern: re.Pattern[str]) -> Path | None:
    """One of the newest release's, if it has one whose name matches."""
    listed = [
        package
        for package in index.packages(package_sources.user_sources().all_indexes[-1], name)
        if package.package_type == "wheel" and not package.is_yanked
    ]
    versions = {package.filename: Version(package.version or "0") for package in listed}
    newest = max(version for version in versions.values() if not version.is_prerelease)
    for package in listed:
        if versions[package.filename] == newest and pattern.search(package.filename):
            return _downloaded(package)
    return None


def _downloaded(package: DistributionPackage) -> Path:
    name = package.filename
    return cache.entry("release", name, lambda place: web.download(package.url, place / name)) / name


def init(folder: Path, *options: str) -> str:
    """Run `wheelyard init`, as at the top of the project's own checkout, and return what it printed."""
    (folder / ".git").mkdir()
    result = process.run([sys.executable, "-c", _INIT, *options], cwd=folder, env=os.environ, capture=True)
    files.remove(folder / ".git")
    files.write_text(folder / "noxfile.py", NOXFILE)
    return result.text


def commit(folder: Path) -> None:
    """Make a folder a git checkout, with all its files tracked."""
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for command in (
        ["init", "--quiet"],
        ["add", "--force", "."],
        [*author, "commit", "--quiet", "-m", "All"],
    ):
        process.run(["git", *command], cwd=folder)


def dependency_table(name: str) -> str:
    """A library to build from source. Debian's source packages have the upstream archives."""
    path, sha256, more = _LIBRARIES[name]
    mirror = os.environ.get("DEBIAN_MIRROR") or process.probe(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"]
    )
    if not mirror:
        raise WheelyardError(f"there is no source for {name}", "Set DEBIAN_MIRROR to a mirror's address.")
    address = f"{mirror.split()[0].rstrip('/')}/pool/main/{path}"
    return f'[tool.wheelyard.dependencies.{name}]\nsource = "{address}"\nsha256 = "{sha256}"\n{more}\n'


def run_in(folder: Path) -> Run:
    """Return a run of a project, on the local route."""
    plan, options = Plan(pyproject.load(folder)), Options(route="local")
    return Run(plan, options, select(plan, options), Event())


def append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")


def nox(
    folder: Path, *arguments: str, env: Mapping[str, str] | None = None
) -> tuple[float, list[dict[str, Any]]]:
    """The seconds that a run took, and each session's JSON."""
    command = [PYTHON, "-m", "nox", "--script-mode=none", *arguments, "--json"]
    started = time.monotonic()
    result = process.run(command, cwd=folder, env={**os.environ, **(env or {})}, capture=True, check=False)
    took = time.monotonic() - started
    files.write_text(folder.with_name(f"{folder.name}.log"), result.output)
    return took, [json.loads(line) for line in result.text.splitlines()]


def config_lines(text: str) -> int:
    return len(re.findall(r"(?m)^\s*[^#\s]", text))
