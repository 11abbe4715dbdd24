"""Install compilers, Pythons, qemu and other programs from conda-forge, without root."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, certificates, child_env, files, host, process, shell, terminal, web
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.base.memo import once
from wheelyard.project import targets
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains import components
from wheelyard.toolchains.pinned import package_sources, pypi

LOCK = pypi.LOCKS / "conda.json"
GCC = "14.3"
GCC_FOR_OLD_CUDA = "11.4"
RUST = "1.96"
_GCC_FOR_ARM = "15.2"
_OLDEST_GLIBC = (2, 17)
_ASK_AGAIN_SECONDS = 3600
_DOWNLOADS_AT_ONCE = 6
_REMEDY = "Check the network, or set `conda-mirror`."
# A third of a compiler's prefix: what a sysroot has for making locales, Objective-C, and static sanitizers.
_UNUSED = (
    "*/sysroot/usr/lib64/locale/locale-archive.tmpl",
    "*/sysroot/usr/share/i18n",
    "*/sysroot/usr/share/locale",
    "libexec/gcc/*/*/cc1obj*",
    "lib/gcc/*/*/lib*san.a",
)
HAS_NO_SOLUTION = re.compile(r"(?i)no candidates were found|cannot solve")


@dataclass(frozen=True)
class Packages:
    """The specs of one conda prefix. Specs that the lock does not cover are solved once, and the solution is kept."""

    name: str
    subdir: str
    """The conda platform that the packages run on. The functions that return `Packages` default to this host's."""
    specs: tuple[str, ...]
    glibc: str = "2.17"

    @property
    def key(self) -> str:
        return f"{self.subdir}: {', '.join(self.specs)}"


def host_subdir() -> str:
    return Platform.of_host().target.conda_subdir


def runs_on(platform: Platform) -> bool:
    """Return whether conda-forge has programs that can start on a platform."""
    is_too_old = platform.system == "linux" and platform.version < _OLDEST_GLIBC
    return bool(platform.target.conda_subdir) and not is_too_old


def python(version: Python, subdir: str = "") -> Packages:
    build = version.short_name if version.minor >= 13 else "cpython"
    return Packages(f"python-{version}", subdir or host_subdir(), (f"python {version.version}.* *_{build}",))


def default_gcc(subdir: str = "") -> str:
    """Return the version of GCC that runs on this host, or on the conda platform `subdir`."""
    return _GCC_FOR_ARM if (subdir or host_subdir()) == "linux-aarch64" else GCC


def compilers(platform: Platform, gcc: str = "", subdir: str = "") -> Packages:
    """Return the specs of GCC for a platform, with the sysroot that suits it."""
    gcc = gcc or default_gcc(subdir)
    platform = platform.sysroot
    target = platform.target.conda_subdir
    specs = (f"gxx_impl_{target} {gcc}.*", f"sysroot_{target} {platform.dotted_version}.*")
    return Packages(f"gcc-{gcc}-{platform}", subdir or host_subdir(), specs, platform.dotted_version)


def sysroot(platform: Platform) -> Packages:
    """Return the specs of a platform's glibc, and of a C++ runtime that runs on it."""
    target = platform.target.conda_subdir
    specs = (f"sysroot_{target} {platform.dotted_version}.*", "libstdcxx")
    return Packages(f"glibc-{platform}", target, specs, platform.dotted_version)


def gfortran_beside(gcc: str, platform: Platform) -> str:
    """Return the version of gfortran to use with a GCC.

    It is GCC's own, so that link-time optimisation spans both. With the default GCC on aarch64 it is a newer one.
    """
    return _GCC_FOR_ARM if (gcc, platform.arch) == (GCC, "aarch64") else gcc


def fortran(platform: Platform, version: str, subdir: str = "") -> Packages:
    """Return the specs of gfortran with a whole GCC of its own, since gfortran finds its parts relative to itself."""
    usual = compilers(platform, version, subdir)
    specs = (f"gfortran_impl_{platform.target.conda_subdir} {version}.*", *usual.specs)
    return Packages(f"gfortran-{version}-{platform.sysroot}", usual.subdir, specs, usual.glibc)


def rust(version: str = RUST, subdir: str = "") -> Packages:
    return programs(f"rust {version}.*", subdir=subdir)


def emulator(platform: Platform, subdir: str = "") -> Packages:
    """Return the specs of qemu, and of a sysroot that is new enough for today's wheels."""
    major, minor = max(platform.sysroot.version, (2, 28))
    specs = (platform.target.emulator, f"sysroot_{platform.target.conda_subdir} {major}.{minor}.*")
    return Packages("qemu", subdir or host_subdir(), specs, "2.28")


def programs(*names: str, subdir: str = "") -> Packages:
    return Packages(names[0].split()[0], subdir or host_subdir(), names)


class Conda:
    """A solver and installer of prefixes, from conda-forge or the project's mirror of it."""

    def __init__(self, config: Config) -> None:
        self._pins = config.pins
        self._channel = os.environ.get("WHEELYARD_CONDA_MIRROR") or config.conda_mirror or "conda-forge"
        self._address = once(lambda: self._run_helper("address", {}, what="finding conda-forge"))
        self.has = once(self._has)
        self.names = once(self._names)

    def solve(self, packages: Packages) -> list[str]:
        """Solve specs against the channel, ignoring the lock, and return lines like those of `contents`."""
        with process.scratch() as scratch:
            request = {
                "subdir": packages.subdir,
                "specs": packages.specs,
                "glibc": packages.glibc,
                "cache": str(scratch),
            }
            answer = self._run_helper("solve", request, what=f"resolving {packages.key}")
        return list(json.loads(answer))

    def contents(self, packages: Packages) -> list[str]:
        """Return a line, `SUBDIR/FILE SHA256 SIZE`, for each package of a prefix."""
        if locked := _lock().get(packages.key):
            return locked

        def fill(folder: Path) -> None:
            with terminal.activity(packages.name) as activity:
                activity.step(f"resolving {', '.join(packages.specs)} for {packages.subdir}")
                files.write_json(folder / "solution.json", self.solve(packages))

        folder = cache.entry(f"solution-{packages.name}", [packages.key, packages.glibc, self._channel], fill)
        return list(json.loads((folder / "solution.json").read_text()))

    def _has(self, packages: Packages) -> bool:
        """Return whether the channel can satisfy some specs. Solving is slow, so a failure is remembered for an hour."""
        if packages.key in _lock():
            return True
        note = cache.subfolder("failed-solves") / files.digest(packages.key, self._channel)[:16]
        if note.exists() and time.time() - note.stat().st_mtime < _ASK_AGAIN_SECONDS:
            return False
        try:
            self.contents(packages)
        except CommandError as error:
            if not HAS_NO_SOLUTION.search(error.excerpt):
                raise
            files.write_text(note, str(time.time()))
            return False
        return True

    def _names(self, subdir: str) -> frozenset[str]:
        """Return the name of every package that the channel has for a conda platform.

        The list is slow to fetch, and serves only to propose packages, so it is kept for the day.
        """
        note = cache.subfolder("notes") / f"conda-names-{files.digest(self._channel, subdir)[:12]}.json"
        today = time.strftime("%Y-%m-%d")
        names = files.read_state(note).get(today)
        if not names:
            with process.scratch() as scratch:
                request = {"subdir": subdir, "cache": str(scratch)}
                names = json.loads(self._run_helper("names", request, what="listing conda-forge"))
            files.write_json(note, {today: names})
        return frozenset(names)

    def version(self, packages: Packages, name: str) -> str:
        """Return the version of one package in a prefix."""
        return dict(map(name_and_version, self.contents(packages))).get(name, "")

    def unpack(
        self, contents: Sequence[str], subdir: str, folder: Path, final_prefix: str | None = None
    ) -> None:
        """Install packages into a folder. `final_prefix` is the folder's path at run time, if a container changes it."""
        if subdir.startswith("osx") and host.system() != "macos":
            subdir = host_subdir()  # or py-rattler would call codesign, for programs that never run here
        # Downloads sit beside the prefix and go when it is done: files are linked, so nothing is copied.
        downloads = folder.with_name(f"{folder.name}.downloads")
        request = {
            "packages": contents,
            "subdir": subdir,
            "prefix": str(folder),
            "final-prefix": final_prefix,
            "cache": str(downloads),
        }
        with process.afterwards(folder=str(downloads)):
            self._download(contents, downloads)
            self._run_helper("install", request, what="installing from conda-forge")
            _keep_licenses(folder)
        if subdir.startswith("linux") and host.system() == "windows":
            restore_library_links(folder / "lib")

    def install(
        self,
        packages: Packages,
        adjust: Callable[[Path], object] | None = None,
        revision: object = "",
        *,
        only: str = "",
    ) -> Path:
        """Install a prefix and return it. `adjust` edits a new prefix, and `revision` must change with it.

        With `only`, just the packages whose names match that pattern are installed.
        """
        contents = [
            line for line in self.contents(packages) if re.fullmatch(only or ".*", name_and_version(line)[0])
        ]

        def fill(folder: Path) -> None:
            pypi.install("rattler", self._pins)
            with terminal.activity(packages.name) as activity:
                download = terminal.size(sum(int(line.split()[2]) for line in contents))
                activity.step(f"installing for {packages.subdir} ({download})")
                self.unpack(contents, packages.subdir, folder)
            remove(folder, _UNUSED)
            if adjust:
                adjust(folder)

        return cache.entry(packages.name, [contents, revision], fill)

    def _download(self, contents: Sequence[str], folder: Path) -> None:
        """Fetch packages as everything else is fetched. On a Mac and on Windows, py-rattler would ignore pip's `cert`."""
        address = self._address()
        total, fetched = sum(int(line.split()[2]) for line in contents), []

        def fetch(line: str) -> None:
            path, sha256, size = line.split()
            file = folder / path.partition("/")[2]
            if mirror := package_sources.local_path(address):
                files.copy(mirror / path, file)
            else:
                web.download(f"{address}/{path}", file, shows_progress=False)
            if files.sha256(file) != sha256:
                raise WheelyardError(f"{file.name} has another SHA-256 than it should", _REMEDY)
            fetched.append(int(size))
            terminal.current().advance(sum(fetched), total)

        try:
            process.map_in_threads(fetch, contents, _DOWNLOADS_AT_ONCE)
        except web.HttpError as error:
            raise CommandError(f"installing from conda-forge failed: {error.message}", _REMEDY) from None

    def _run_helper(self, command: str, request: Mapping[str, object], *, what: str) -> str:
        return process.run(
            [
                pypi.install("rattler", self._pins).python,
                *process.ISOLATED,
                Path(__file__).with_name("rattler_helper.py"),
                command,
            ],
            what=what,
            remedy=_REMEDY,
            env=child_env.tool() | certificates.variables(),
            stdin=json.dumps({"channel": self._channel, **request}).encode(),
            capture=True,
        ).text


def remove(prefix: Path, patterns: Iterable[str]) -> None:
    for path in [path for pattern in patterns for path in prefix.glob(pattern)]:
        files.remove(path)


def spec_name(spec: str) -> str:
    """Return the package that a match spec is for: `zlib` for `zlib 1.3.*`."""
    return re.split(r"[^\w.+-]", spec)[0]


def name_and_version(line: str) -> tuple[str, str]:
    """Return a package's name and version from a line of `Conda.contents`."""
    file_name = line.split()[0].partition("/")[2]
    name, version, _ = file_name.rsplit("-", 2)
    return name, version


def restore_library_links(folder: Path) -> None:
    """Copy each shared library to its names for the loader and the linker.

    Linux packages that are unpacked on Windows, for a container, lose their symbolic links.
    """
    for library in sorted(folder.glob("*.so.*")):
        for_loader = soname(library)
        if not for_loader:
            continue
        for name in (for_loader, f"{library.name.partition('.so')[0]}.so"):
            if not (folder / name).exists():
                files.copy(library, folder / name)


def emulator_command(client: Conda, platform: Platform, sysroot: Path | None = None) -> str:
    """Return the start of a shell command that runs a platform's programs with qemu, needing neither root nor binfmt."""
    prefix = client.install(emulator(platform))
    sysroot = sysroot or prefix / platform.target.gcc_triple / "sysroot"
    qemu = shell.words(prefix / "bin" / platform.target.emulator, "-L", sysroot)
    return f'{qemu} -cpu "${{QEMU_CPU:-{platform.target.emulated_cpu}}}"'


def emulator_for_builds(client: Conda, platform: Platform, sysroot: Path, libraries: Sequence[Path]) -> Path:
    """Return a script that runs the target's programs with qemu, for CMake and Meson.

    FindPython starts the host's Python through the script too, so it emulates only programs of the target.
    """
    architecture = targets.architecture_named(platform.arch)
    assert architecture
    # An ELF header has the machine at byte 18, in the file's own byte order.
    low, high = (f"{byte:02x}" for byte in architecture.elf_machine.to_bytes(2, "little"))
    folders = shell.words(":".join(map(str, libraries)))
    script = shell.script(
        'case $(od -An -tx1 -j18 -N2 -- "$1" 2>/dev/null) in',
        f'    " {low} {high}"|" {high} {low}") ;;',
        '    *) exec "$@" ;;',
        "esac",
        f'exec {emulator_command(client, platform, sysroot)} -E LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:-/.}}":{folders} "$@"',
    )
    return cache.scripts("emulator", {"run": script}) / "run"


@functools.cache
def _lock() -> dict[str, list[str]]:
    return dict(json.loads(LOCK.read_text()))


def _keep_licenses(prefix: Path) -> None:
    """Copy each package's licences into the prefix, since they are only in the downloads, which are deleted."""
    for path in prefix.glob("conda-meta/*.json"):
        record = files.read_state(path)
        info = Path(record["extracted_package_dir"], "info")
        about = prefix / components.ABOUT / record["name"]
        files.copy(info / "index.json", about / "index.json")
        for licenses in info.glob("licenses"):
            shutil.copytree(licenses, about / "licenses")
        for older_kind in info.glob("LICENSE.txt"):
            files.copy(older_kind, about / older_kind.name)


def soname(library: Path) -> str:
    """Return a file's SONAME, or "" if it is no ELF library."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    with contextlib.suppress(ELFError), library.open("rb") as file:
        for segment in ELFFile(file).iter_segments():
            if isinstance(segment, DynamicSegment):
                return "".join(vars(tag)["soname"] for tag in segment.iter_tags("DT_SONAME"))
    return ""
