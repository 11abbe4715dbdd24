"""Checks that each binary finds the libraries that it needs, in the wheel or on the system.

loader.py searches the installed wheel as the system's loader would. The repair tools say which libraries every
machine of a platform has.
"""

from __future__ import annotations

import functools
import json
import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.audit import metadata
from wheelyard.audit.contents import Contents, installed_path, is_library, library_matches, library_stem
from wheelyard.audit.findings import Finding, Rules
from wheelyard.audit.loader import SITE_PACKAGES, Loader
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import process
from wheelyard.base.errors import CommandError
from wheelyard.project.targets import NO_VERSION, SystemVersion
from wheelyard.toolchains.pinned import pypi

# These libraries work only in the version that matches the user's GPU driver.
DRIVER_LIBRARIES = (
    "libcuda.so*",
    "libnvidia-*",
    "libnvcuvid.so*",
    "libnvoptix.so*",
    "nvcuda.dll",
    "nvml.dll",
)
_LOADS_LIBRARIES = r"add_dll_directory|CDLL|WinDLL|LoadLibrary|dlopen|RTLD_GLOBAL|_LIBRARY_PATH"
_HAS_VERSION = re.compile(r"\.so\.\d|\.\d+\.dylib$")
_OPENMP = re.compile(r"(?i)(lib)?(gomp|omp|iomp5(md)?|omp140|vcomp\d+)(-1)?")

_SANITIZERS = {"address": "libasan", "thread": "libtsan", "undefined": "libubsan"}

_GLIBC_LOADER = re.compile(r"ld(-linux.*|64)\.so\.\d")
_MUSL_LOADER = re.compile(r"(ld-musl|libc\.musl)-.*")
_ASSUMED_PRESENT = re.compile(r"assumed to be present.*((?:\n +\S+)+)")
# These DLLs are API sets, or come with Python's own Windows installer.
_WITH_WINDOWS_PYTHON = re.compile(r"(api|ext)-ms-.*|python3\d*t?\.dll|vcruntime140(_1)?\.dll|ucrtbase\.dll")


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    for tag in contents.machines:
        yield from _Needs(contents, tag, rules).check()
    yield from _check_openmp(contents)
    for sanitizer, path in sanitizer_runtimes(contents.members).items():
        yield Finding("sanitizer", path, f"it is the runtime of the {sanitizer} sanitizer")


def sanitizer_runtimes(paths: Iterable[str]) -> dict[str, str]:
    """Return those of some paths that are a sanitizer's runtime, by its name. One that must load first comes first."""
    by_stem = {library_stem(path): path for path in paths if is_library(path)}
    return {sanitizer: by_stem[stem] for sanitizer, stem in _SANITIZERS.items() if stem in by_stem}


@dataclass(frozen=True)
class LinuxPolicy:
    """The libraries and symbol versions that auditwheel allows for one Linux platform."""

    libc_version: SystemVersion
    libraries: frozenset[str]
    loader: re.Pattern[str]
    symbol_versions: dict[str, dict[str, list[str]]]
    """The symbol versions that a binary may need, by architecture and by family, such as GLIBCXX."""
    blacklist: dict[str, list[str]]
    """The symbols that only some distributions provide, by library."""

    def provides(self, library: str) -> bool:
        return library in self.libraries or bool(self.loader.fullmatch(library))


def linux_policy(tag: PlatformTag, pins: Mapping[str, str]) -> LinuxPolicy:
    """Return auditwheel's oldest policy that is at least as new as a tag. A later or plain `linux` tag gets the newest."""
    family = "musllinux" if tag.text.startswith("musllinux") else "manylinux"
    policies = _linux_policies(pypi.install("auditwheel", pins).site, family)
    if tag.version == NO_VERSION:
        return policies[-1]
    return next((policy for policy in policies if policy.libc_version >= tag.version), policies[-1])


class _Needs:
    """The check of the libraries that a wheel's binaries need, for one system and one architecture."""

    def __init__(self, contents: Contents, tag: PlatformTag, rules: Rules) -> None:
        self._contents = contents
        self._tag = tag
        self._rules = rules
        self._loader = Loader(contents, tag)
        self._mentions = functools.cache(contents.mentions)
        self._inside = {self._loader.file_name(name): name for name in contents.members}
        self._inside |= {
            self._loader.file_name(binary.soname): name for name, binary in self._loader.binaries.items()
        }

    def check(self) -> Iterator[Finding]:
        """Simulate loading each binary, alone or through one that needs it, and yield findings for libraries not found."""
        loads = self._loader.loads
        loaded = {name for load in loads.values() if not load.is_needed for name in load.loaded}
        for first, load in loads.items():
            for name, library in load.not_found:
                if self._is_left_to_the_system(library):
                    yield from self._check_upper_bound(name, library)
                else:
                    by_others = self._loader.spelling(library) in loaded
                    yield from self._judge(first, name, library, is_loaded_by_another=by_others)
        yield from self._check_system_names()

    def _judge(self, first: str, name: str, library: str, *, is_loaded_by_another: bool) -> Iterator[Finding]:
        inside = self._inside.get(self._loader.file_name(library))
        libc = _libc_named_by(library)
        if libc and not inside:
            yield Finding("wrong-libc", name, f"it is linked to {libc}, but the tag is {self._tag}")
        elif inside and not library.startswith(("/", "@loader_path")):
            yield from self._unreachable(first, name, inside, is_loaded_by_another=is_loaded_by_another)
        elif self._may_come_from_a_dependency(name):
            yield Finding(
                "missing-library", name, f"it needs {library}, perhaps from a dependency", "warning"
            )
            yield from self._check_upper_bound(name, library)
        else:
            yield Finding("missing-library", name, f"it needs {library}")

    def _unreachable(
        self, first: str, name: str, inside: str, *, is_loaded_by_another: bool
    ) -> Iterator[Finding]:
        """Yield the finding for a library that is in the wheel, but on no search path.

        The finding is a warning if other code may have loaded the library already.
        """
        message = f"no search path reaches {inside}"
        if self._tag.system == "windows" and self._mentions(_LOADS_LIBRARIES):
            return  # Windows binaries have no search paths, so Python code normally adds the folder
        is_plugin = not self._loader.binaries[first].is_program and not self._is_module(first)
        if self._mentions(_LOADS_LIBRARIES) or is_loaded_by_another or is_plugin:
            yield Finding("unreachable-library", name, f"{message}, so that must be loaded first", "warning")
        else:
            yield Finding("unreachable-library", name, message)

    @staticmethod
    def _is_module(name: str) -> bool:
        return name.endswith((".so", ".pyd")) and not re.fullmatch(r"lib[^.]*\.so", posixpath.basename(name))

    def _may_come_from_a_dependency(self, name: str) -> bool:
        """Return whether a binary searches site-packages beyond its wheel, or needs a library that an import may load.

        In wheelyard's own builds, any library from a dependency is declared, so the answer is no.
        """
        if self._rules.own_build or not metadata.requirements(self._contents):
            return False
        return bool(self._foreign_folders(name)) or any(
            map(self._imports_package_named_like, self._loader.binaries[name].needed)
        )

    def _imports_package_named_like(self, library: str) -> bool:
        """Return whether the wheel's code imports another project's package that has a library's name."""
        package = re.escape(library_stem(library).removeprefix("lib"))
        is_own = package in self._own_folders
        return not is_own and self._mentions(rf"(?m)^\s*(import|from) {package}\b")

    def _foreign_folders(self, name: str) -> list[str]:
        """Return the folders of site-packages that a binary searches and that the wheel puts no file in."""
        folders = [folder for folder in self._loader.folders(name) if folder.startswith(f"{SITE_PACKAGES}/")]
        relative = (folder.removeprefix(f"{SITE_PACKAGES}/") for folder in folders)
        return [folder for folder in relative if folder not in self._own_folders]

    @functools.cached_property
    def _own_folders(self) -> set[str]:
        return {posixpath.dirname(installed_path(path)) for path in self._contents.members}

    def _check_upper_bound(self, name: str, library: str) -> Iterator[Finding]:
        """Yield a finding if a library with a version in its name comes from a dependency with no upper bound."""
        if not _HAS_VERSION.search(library) or self._system_provides(library):
            return
        packages = {canonicalize_name(folder.partition("/")[0]) for folder in self._foreign_folders(name)}
        for requirement in metadata.requirements(self._contents):
            if canonicalize_name(requirement.name) in packages and not metadata.has_ceiling(requirement):
                message = f"it needs {library}, and {requirement} has no upper bound"
                yield Finding("no-upper-bound", name, message, "warning")

    def _check_system_names(self) -> Iterator[Finding]:
        if self._tag.is_manylinux:
            for name, binary in self._loader.binaries.items():
                if self._system_provides(binary.soname):
                    message = f"it is a second {binary.soname}, beside the system's"
                    yield Finding("system-library", name, message, "warning")

    def _is_left_to_the_system(self, library: str) -> bool:
        rules = self._rules
        patterns = (*rules.excluded, *rules.settings.allow_libraries, *DRIVER_LIBRARIES)
        is_allowed = library_matches(posixpath.basename(library), patterns)
        return is_allowed or self._system_provides(library)

    def _system_provides(self, library: str) -> bool:
        if self._tag.system == "linux":
            return linux_policy(self._tag, self._rules.pins).provides(library)
        if self._tag.system == "windows":
            name = library.lower()
            return bool(_WITH_WINDOWS_PYTHON.fullmatch(name)) or name in self._windows_libraries
        return library.startswith(("/usr/lib/", "/System/Library/"))

    @functools.cached_property
    def _windows_libraries(self) -> set[str]:
        return _windows_libraries(self._contents, self._tag, self._rules.pins)


def _check_openmp(contents: Contents) -> Iterator[Finding]:
    named = [name for _, binary in contents.slices() for name in binary.needed]
    named += [binary.soname or name for name, binary in contents.slices()]
    runtimes = {posixpath.basename(name).lower() for name in named if _OPENMP.fullmatch(library_stem(name))}
    if len(runtimes) > 1:
        yield Finding("two-openmp", contents.path.name, f"it has {' and '.join(sorted(runtimes))}", "warning")


@functools.cache
def _linux_policies(site: Path, family: str) -> list[LinuxPolicy]:
    loader = _MUSL_LOADER if family == "musllinux" else _GLIBC_LOADER
    policies = []
    for entry in json.loads((site / f"auditwheel/policy/{family}-policy.json").read_bytes()):
        if entry["name"] != "linux":
            version = PlatformTag.parse(f"{entry['name']}_any").version
            libraries = frozenset(entry["lib_whitelist"])
            if "libX11.so.6" in libraries:  # libX11 needs libxcb, so every system that has it has both
                libraries |= {"libxcb.so.1"}
            policies.append(
                LinuxPolicy(version, libraries, loader, entry["symbol_versions"], entry["blacklist"])
            )
    return sorted(policies, key=lambda policy: policy.libc_version)


def _libc_named_by(library: str) -> str:
    """Return `glibc` or `musl` if a library is that C library or its loader, and otherwise ""."""
    if library == "libc.so.6" or _GLIBC_LOADER.fullmatch(library):
        return "glibc"
    return "musl" if library == "libc.so" or _MUSL_LOADER.fullmatch(library) else ""


def _windows_libraries(contents: Contents, tag: PlatformTag, pins: Mapping[str, str]) -> set[str]:
    """Return the lower-case names of the needed DLLs that come with Windows, according to `delvewheel show`.

    delvewheel does not examine a wheel that it has repaired, so it is shown a new wheel with some of the binaries.
    """
    with process.scratch() as scratch:
        sample = scratch / f"sample-0-py3-none-{tag}.whl"
        _write_sample(contents, tag, sample)
        remedy = "Choose another version with `pins.delvewheel`."
        command = [*pypi.install("delvewheel", pins).module("delvewheel"), "show", sample]
        result = process.run(command, what="`delvewheel show`", remedy=remedy)
    listing = _ASSUMED_PRESENT.search(result.output)
    if not listing:
        raise CommandError("`delvewheel show` did not list the DLLs that Windows has", remedy)
    # delvewheel also lists DLLs that only some Pythons have, such as a debug build's.
    return {name for name in listing[1].split() if not name.startswith("python")}


def _write_sample(contents: Contents, tag: PlatformTag, sample: Path) -> None:
    """Write a wheel with enough of the smallest binaries to name every needed DLL."""
    by_size = sorted(contents.slices_for(tag), key=lambda item: contents.members[item[0]].file_size)
    named: set[str] = set()
    with zipfile.ZipFile(contents.path) as source, zipfile.ZipFile(sample, "w") as target:
        for number, (name, binary) in enumerate(by_size):
            if not named.issuperset(binary.needed):
                named.update(binary.needed)
                with (
                    source.open(name) as reader,
                    target.open(f"{number}.pyd", "w", force_zip64=True) as writer,
                ):
                    shutil.copyfileobj(reader, writer)
