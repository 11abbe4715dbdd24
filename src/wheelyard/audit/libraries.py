"""Checks that each binary finds the libraries that it needs, in the wheel or on the system.

`_Loader` searches the installed wheel as the system's loader would. The repair tools say which libraries every
machine of a platform has.
"""

from __future__ import annotations

import collections
import functools
import json
import posixpath
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelyard.audit import metadata
from wheelyard.audit.contents import Contents, installed_path, library_matches, library_stem
from wheelyard.audit.findings import Finding, Rules
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import host, process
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
_LOADS_LIBRARIES = re.compile(r"add_dll_directory|CDLL|WinDLL|LoadLibrary|dlopen|RTLD_GLOBAL|_LIBRARY_PATH")
_OPENMP = re.compile(r"(?i)(lib)?(gomp|omp|iomp5(md)?|omp140|vcomp\d+)(-1)?")

_SITE_PACKAGES = "/env/lib/python3/site-packages"
_OWN_FOLDER = re.compile(r"^(\$ORIGIN|\$\{ORIGIN}|@loader_path)")

_GLIBC_LOADER = re.compile(r"ld(-linux.*|64)\.so\.\d")
_MUSL_LOADER = re.compile(r"(ld-musl|libc\.musl)-.*")
_ASSUMED_PRESENT = re.compile(r"assumed to be present.*((?:\n +\S+)+)")
# These DLLs are API sets, or come with Python's own Windows installer.
_WITH_WINDOWS_PYTHON = re.compile(r"(api|ext)-ms-.*|python3\d*t?\.dll|vcruntime140(_1)?\.dll|ucrtbase\.dll")


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    for tag in contents.platforms:
        if tag.system in host.SYSTEMS:
            for arch in tag.arches:
                yield from _Needs(contents, replace(tag, arches=(arch,)), rules).check()
    yield from _check_openmp(contents)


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
        self._loader = _Loader(contents, tag)
        self._inside = {self._file_name(name): name for name in contents.members}
        self._inside |= {
            self._file_name(binary.soname): name for name, binary in self._loader.binaries.items()
        }

    def check(self) -> Iterator[Finding]:
        """Simulate loading each binary, alone or through one that needs it, and yield findings for libraries not found."""
        binaries = self._loader.binaries
        needed = {self._file_name(library) for binary in binaries.values() for library in binary.needed}
        loads = {name: self._loader.load(name) for name in binaries}
        firsts = [
            name
            for name, binary in binaries.items()
            if needed.isdisjoint(map(self._file_name, (name, binary.soname)))
        ]
        loaded = {member for name in firsts for member in loads[name].loaded.values()}
        for first in [*firsts, *(name for name in binaries if name not in loaded and name not in firsts)]:
            for name, library in loads[first].not_found:
                if not self._is_left_to_the_system(library):
                    by_others = any(self._loader.spelling(library) in loads[other].loaded for other in firsts)
                    yield from self._judge(first, name, library, is_loaded_by_another=by_others)

    def _judge(self, first: str, name: str, library: str, *, is_loaded_by_another: bool) -> Iterator[Finding]:
        inside = self._inside.get(self._file_name(library))
        libc = _libc_named_by(library)
        if libc and not inside:
            yield Finding("wrong-libc", name, f"it is linked to {libc}, but the tag is {self._tag}")
        elif inside and not library.startswith(("/", "@loader_path")):
            yield from self._unreachable(first, name, inside, is_loaded_by_another=is_loaded_by_another)
        elif self._may_come_from_a_dependency(name):
            yield Finding(
                "missing-library", name, f"it needs {library}, perhaps from a dependency", "warning"
            )
        else:
            yield Finding("missing-library", name, f"it needs {library}")

    def _unreachable(
        self, first: str, name: str, inside: str, *, is_loaded_by_another: bool
    ) -> Iterator[Finding]:
        """Yield the finding for a library that is in the wheel, but on no search path.

        The finding is a warning if other code may have loaded the library already.
        """
        message = f"no search path reaches {inside}"
        if self._tag.system == "windows" and self._has_loading_code:
            return  # Windows binaries have no search paths, so Python code normally adds the folder
        is_plugin = not self._loader.binaries[first].is_program and not self._is_module(first)
        if self._has_loading_code or is_loaded_by_another or is_plugin:
            yield Finding("unreachable-library", name, f"{message}, so that must be loaded first", "warning")
        else:
            yield Finding("unreachable-library", name, message)

    @staticmethod
    def _is_module(name: str) -> bool:
        return name.endswith((".so", ".pyd")) and not re.fullmatch(r"lib[^.]*\.so", posixpath.basename(name))

    @functools.cached_property
    def _has_loading_code(self) -> bool:
        sources = [name for name in self._contents.members if name.endswith((".py", ".pth"))]
        return any(map(_LOADS_LIBRARIES.search, self._contents.texts(sources)))

    def _may_come_from_a_dependency(self, name: str) -> bool:
        """Return whether a binary searches site-packages beyond its wheel.

        In wheelyard's own builds, any library from a dependency is declared, so the answer is no.
        """
        if self._rules.own_build or not metadata.requirements(self._contents):
            return False
        own = {
            f"{_SITE_PACKAGES}/{posixpath.dirname(installed_path(path))}" for path in self._contents.members
        }
        folders = [folder for folder in self._loader.folders(name) if folder.startswith(f"{_SITE_PACKAGES}/")]
        return not own.issuperset(folders)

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

    def _file_name(self, path: str) -> str:
        return self._loader.spelling(posixpath.basename(path))


def _check_openmp(contents: Contents) -> Iterator[Finding]:
    named = [name for _, binary in contents.slices() for name in binary.needed]
    named += [binary.soname or name for name, binary in contents.slices()]
    runtimes = {posixpath.basename(name).lower() for name in named if _OPENMP.fullmatch(library_stem(name))}
    if len(runtimes) > 1:
        yield Finding("two-openmp", contents.path.name, f"it has {' and '.join(sorted(runtimes))}", "warning")


@dataclass
class _Load:
    """The result of loading one binary into a new process."""

    loaded: dict[str, str] = field(default_factory=dict)
    """The loaded members of the wheel, by their SONAMEs and by the names that they were requested under."""
    not_found: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a member and a library that the member needs and the wheel did not supply."""


class _Loader:
    """A model of one platform's dynamic loader, with the wheel installed in an environment at /env."""

    def __init__(self, contents: Contents, tag: PlatformTag) -> None:
        self._tag = tag
        self.binaries = dict(contents.slices_for(tag))
        self._at = {self.spelling(self._place(name)): name for name in contents.members}

    def spelling(self, name: str) -> str:
        """Return a name as the loader compares it. Only Linux tells upper from lower case."""
        return name if self._tag.system == "linux" else name.lower()

    def load(self, first: str) -> _Load:
        result = _Load()
        self._note(result, first, self.binaries[first].soname)
        seen = {first}
        queue = collections.deque([[first]])
        while queue:
            chain = queue.popleft()
            for library in self.binaries[chain[0]].needed:
                found = result.loaded.get(self.spelling(library)) or self._search(library, chain)
                if not found:
                    result.not_found.append((chain[0], library))
                    continue
                self._note(result, found, library)
                if found in self.binaries and found not in seen:
                    seen.add(found)
                    self._note(result, found, self.binaries[found].soname)
                    queue.append([found, *chain])
        return result

    def folders(self, name: str) -> list[str]:
        """Return, as absolute folders, a binary's search paths that are relative to itself, such as `$ORIGIN/lib`."""
        paths = (self._expand(path, [name]) for path in self.binaries[name].search_paths)
        return [path for path in paths if path]

    def _note(self, result: _Load, member: str, known_as: str) -> None:
        if known_as and not _OWN_FOLDER.match(known_as):
            result.loaded.setdefault(self.spelling(known_as), member)

    def _search(self, library: str, chain: Sequence[str]) -> str:
        """Return the member that supplies a library, or "".

        `chain` is the binary that needs the library, then the binary that needs that binary, and so on.
        """
        if self._tag.system == "windows":  # Python makes Windows look beside the module
            places = [posixpath.join(self._folder(chain[-1]), library)]
        elif "/" in library and not library.startswith("@rpath/"):
            places = [self._expand(library, chain)]
        else:
            name = library.removeprefix("@rpath/")
            folders = [folder for member in self._whose_paths_count(chain) for folder in self.folders(member)]
            places = [posixpath.normpath(posixpath.join(folder, name)) for folder in folders]
        return next(filter(None, (self._at.get(self.spelling(place)) for place in places)), "")

    def _whose_paths_count(self, chain: Sequence[str]) -> Sequence[str]:
        """Return the binaries in a chain whose search paths apply.

        musl and macOS use the whole chain, and glibc does so only for an RPATH.
        """
        if self._tag.system != "linux" or self._tag.libc == "musl":
            return chain
        if self.binaries[chain[0]].has_runpath:
            return chain[:1]
        return [member for member in chain if not self.binaries[member].has_runpath]

    def _expand(self, path: str, chain: Sequence[str]) -> str:
        """Return the absolute form of a path that starts from a file of the wheel, or "" for any other path."""
        start, _, rest = path.partition("/")
        if _OWN_FOLDER.fullmatch(start):
            folder = self._folder(chain[0])
        elif start == "@executable_path" and self.binaries[chain[-1]].is_program:
            folder = self._folder(chain[-1])
        else:
            return ""
        return re.sub(r"/python3\.\d+t?/", "/python3/", posixpath.normpath(f"{folder}/{rest}"))

    def _folder(self, name: str) -> str:
        return posixpath.dirname(self._place(name))

    @staticmethod
    def _place(name: str) -> str:
        """Return the absolute path where a member is installed."""
        if match := re.fullmatch(r"[^/]+\.data/(scripts|data)/(.+)", name):
            return f"/env/bin/{match[2]}" if match[1] == "scripts" else f"/env/{match[2]}"
        return f"{_SITE_PACKAGES}/{installed_path(name)}"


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
