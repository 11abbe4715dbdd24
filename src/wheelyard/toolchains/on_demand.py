"""The local route's Fortran and Rust, which are installed when a build first calls them.

Together they take about 2 GB of disk, three times as much as GCC, and most projects need neither. No reading of a
project tells whether it does: many carry Fortran or Rust that their wheels leave out, and others fetch it during the
build. So each program is a stub on the job's PATH. The stub creates `NAME.wanted` in the work tree, and waits until
wheelyard, which watches for that file, has linked `NAME` to the compiler or created `NAME.failed`. The install runs
in wheelyard's own process since a job has neither its credentials nor its terminal.
"""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from wheelyard.base import cache, files, shell
from wheelyard.records.keys import Key
from wheelyard.toolchains import components, gcc, toolchain
from wheelyard.toolchains.components import Component
from wheelyard.toolchains.jobs import Contribution, Layer
from wheelyard.toolchains.pinned import conda
from wheelyard.toolchains.toolchain import NotLocalError, ToolchainRequest
from wheelyard.toolchains.worktree import WorkTree

_POLL_SECONDS = 0.05
_FORTRAN_FILE = re.compile(r".*\.(f|for|f77|f90|f95|f03|f08)", re.IGNORECASE)
# rustc's form of `toolchain.PREFIX_MAP_FLAGS`, with the folder that crates are unpacked in. The last match wins.
_RUST_PREFIX_MAPS = (
    '"--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo"'
    ' "--remap-path-prefix=${WHEELYARD_STORE_ROOT:-/.}=/cache"'
    ' "--remap-path-prefix=${WHEELYARD_TREE:-/.}=."'
)


class Compiler(Protocol):
    """A compiler that is installed on first use. Its constructor must install nothing."""

    name: str
    programs: Sequence[str]

    def install(self) -> Path:
        """Install the compiler, and return a folder with its `programs` and any `lib`.

        Raise `NotLocalError` if it cannot build for the target.
        """

    def is_suggested_by(self, file_names: Collection[str]) -> bool:
        """Return whether a source with these files may call the compiler. This only decides whether to install it early."""

    def shortcut(self, program: str) -> str:
        """Return a line of shell with which a program's stub may answer, and exit, while nothing is installed."""
        return ""

    def key(self) -> Key:
        """Return the compiler's part of every job's key, without downloading anything."""

    def versions(self) -> dict[str, str]: ...

    def library_folders(self) -> list[Path]: ...

    def components(self) -> list[Component]: ...


class OnDemand:
    """Installs a builder's Fortran, Rust or other on-demand compiler when a job first calls it."""

    def __init__(self, compilers: Sequence[Compiler]) -> None:
        self.compilers = compilers

    def key(self) -> Key:
        key = Key()
        for compiler in self.compilers:
            key |= compiler.key()
        return key

    def contribution(self, tree: WorkTree) -> Contribution:
        """Return the settings that put the stubs on a job's PATH."""
        stubs = {
            program: _stub(compiler, program) for compiler in self.compilers for program in compiler.programs
        }
        libraries = [str(_home(tree, compiler) / "lib") for compiler in self.compilers]
        return Contribution(
            layer=Layer.TOOLCHAIN,
            path=[str(cache.scripts("on-demand", stubs))],
            library_path=libraries,
            loader_path=libraries,
            default_variables={"WHEELYARD_ON_DEMAND": str(_folder(tree))},
        )

    def used(self, tree: WorkTree) -> list[Compiler]:
        """Return the compilers that builds have used since the work tree was last emptied."""
        return [compiler for compiler in self._wanted(tree) if not _home(tree, compiler, ".failed").exists()]

    def _wanted(self, tree: WorkTree) -> list[Compiler]:
        return [compiler for compiler in self.compilers if _home(tree, compiler, ".wanted").exists()]

    @contextlib.contextmanager
    def serving(self, tree: WorkTree) -> Iterator[list[str]]:
        """Install the compilers that a job in the block calls. Yield a list that afterwards has notes for its record.

        A job may do without a compiler that does not exist for the target, but not without one that failed to
        install.
        """
        _folder(tree).mkdir(parents=True, exist_ok=True)
        for compiler in self.compilers:
            files.remove(_home(tree, compiler))
            files.remove(_home(tree, compiler, ".failed"))
        is_over = threading.Event()
        errors: list[BaseException] = []

        def answer(compiler: Compiler) -> None:
            try:
                _home(tree, compiler).symlink_to(compiler.install())
            except BaseException as error:  # whatever it is, the stub must not wait for ever
                errors.append(error)
                _home(tree, compiler, ".failed").touch()

        def serve() -> None:
            answered: list[Compiler] = []
            while not is_over.wait(_POLL_SECONDS):
                for compiler in self._wanted(tree):
                    if compiler not in answered:
                        answered.append(compiler)
                        answer(compiler)

        server = threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True)
        server.start()
        notes: list[str] = []
        try:
            yield notes
        except Exception:
            is_over.set()
            server.join()  # or the job's next attempt would find the link made twice
            if not errors:
                raise
            raise errors[0] from None
        finally:
            is_over.set()
        server.join()
        for error in errors:
            if not isinstance(error, NotLocalError):
                raise error
            notes.append(f"the build did without a compiler that it called: {error.message}")


class Fortran(Compiler):
    """conda-forge's gfortran, with the same sysroot as the local route's GCC."""

    name = "fortran"

    def __init__(self, request: ToolchainRequest) -> None:
        self._request = request
        self._client = request.toolbox.conda
        self._platform = request.platform
        self.programs = ["gfortran", "f95", f"{self._platform.arch}-linux-gnu-gfortran"]

    def install(self) -> Path:
        if self._platform.system != "linux":
            raise NotLocalError(
                f"the local route has no Fortran compiler for {self._platform}", self._platform
            )
        prefix = self._prefix()
        program = shell.words(prefix / f"bin/{self._platform.target.gcc_triple}-gfortran")
        # Use GCC's sysroot: build systems pass gfortran's folders to GCC's link, where a second glibc would conflict.
        sysroot = gcc.Gcc(self._client, self._platform, gcc.version(self._request)).sysroot()
        script = shell.script(
            f'exec {program} {shell.words(f"--sysroot={sysroot}")} {toolchain.PREFIX_MAP_FLAGS} "$@"'
        )

        def fill(folder: Path) -> None:
            for name in self.programs:
                files.write_text(folder / name, script, executable=True)
            gcc.link_runtimes(prefix, self._platform, folder / "lib")
            (folder / "lib/libgfortran.so").symlink_to("libgfortran.so.5")  # for `gcc -lgfortran`

        return cache.entry("fortran", [self.programs, script], fill)

    def is_suggested_by(self, file_names: Collection[str]) -> bool:
        return self._platform.system == "linux" and any(map(_FORTRAN_FILE.fullmatch, file_names))

    def key(self) -> Key:
        return Key.of({"gfortran": self._request.toolbox.pins.get("gfortran")}, "pin")

    def versions(self) -> dict[str, str]:
        package = f"gfortran_impl_{self._platform.target.conda_subdir}"
        return {"gfortran": self._client.version(self._packages(), package)}

    def library_folders(self) -> list[Path]:
        return gcc.runtime_folders(self._prefix(), self._platform)

    def components(self) -> list[Component]:
        return gcc.bundled_runtimes(self._prefix())

    def _packages(self) -> conda.Packages:
        version = self._request.toolbox.pins.get("gfortran")
        return conda.fortran(
            self._platform, version or conda.gfortran_beside(gcc.version(self._request), self._platform)
        )

    def _prefix(self) -> Path:
        return gcc.install(self._client, self._packages(), self._platform)


class Rust(Compiler):
    """conda-forge's rustc and cargo, which link through the local route's GCC."""

    name = "rust"
    programs = ("cargo", "rustc")

    def __init__(self, request: ToolchainRequest) -> None:
        self._client = request.toolbox.conda
        self._platform = request.platform
        self._version = request.toolbox.pins.get("rust", conda.RUST)

    def install(self) -> Path:
        if not self._platform.is_host:
            raise NotLocalError(
                f"the local route does not cross-compile Rust for {self._platform}", self._platform
            )
        folder = self._prefix() / "bin"
        scripts = {
            "cargo": shell.script(f'exec {shell.words(folder / "cargo")} "$@"'),
            "rustc": shell.script(
                f'exec {shell.words(folder / "rustc")} -C linker=gcc {_RUST_PREFIX_MAPS} "$@"'
            ),
        }
        return cache.scripts("rust-programs", scripts)

    def is_suggested_by(self, file_names: Collection[str]) -> bool:
        return self._platform.is_host and any(name.rpartition("/")[2] == "Cargo.toml" for name in file_names)

    def shortcut(self, program: str) -> str:
        """Answer `rustc --version`, which pip runs for its User-Agent whatever it installs."""
        if program != "rustc":
            return ""
        answer = f"exec echo rustc {shell.words(self._version)}" if self._platform.is_host else "exit 127"
        return f'[ "$*" != --version ] || {answer}'

    def key(self) -> Key:
        """Return the pinned version and a hash of the user's cargo settings, which can name a registry and add flags."""
        settings = [
            files.sha256(path) for path in sorted(Path.home().glob(".cargo/config*")) if path.is_file()
        ]
        return Key.of({"rust": self._version}, "pin") | Key.of({"cargo-config": settings})

    def versions(self) -> dict[str, str]:
        return {"rust": self._client.version(conda.rust(self._version), "rust")}

    def library_folders(self) -> list[Path]:
        return []

    def components(self) -> list[Component]:
        packages = components.conda_packages(self._prefix())
        return [
            dataclasses.replace(package.component, marks=[b"/rustc/"])
            for name, package in packages.items()
            if name.startswith("rust-std-")
        ]

    def _prefix(self) -> Path:
        return self._client.install(conda.rust(self._version))


def _folder(tree: WorkTree) -> Path:
    return tree.folder / "on-demand"


def _home(tree: WorkTree, compiler: Compiler, suffix: str = "") -> Path:
    return _folder(tree) / f"{compiler.name}{suffix}"


def _stub(compiler: Compiler, program: str) -> str:
    return shell.script(
        f'home="${{WHEELYARD_ON_DEMAND:?}}/{compiler.name}"',
        'until [ -d "$home" ]; do',
        f"    {compiler.shortcut(program)}",
        '    [ ! -e "$home.failed" ] || exit 127',
        '    : >"$home.wanted"',
        f"    sleep {_POLL_SECONDS}",
        "done",
        f'exec "$home/{program}" "$@"',
    )
