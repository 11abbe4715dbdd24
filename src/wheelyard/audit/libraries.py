"""TODO."""

from __future__ import annotations

import collections
import functools
import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.audit import metadata
from wheelyard.audit.contents import Contents, installed_path, library_matches, library_stem
from wheelyard.audit.findings import DRIVER_LIBRARIES, Finding, Rules
from wheelyard.audit.tags import PlatformTag
from wheelyard.base import host
from wheelyard.project.targets import NO_VERSION, SystemVersion
from wheelyard.toolchains.pinned import pypi

# WAS Does each binary get the libraries that it needs?


_LOADS_LIBRARIES = re.compile(r"add_dll_directory|CDLL|WinDLL|LoadLibrary|dlopen|RTLD_GLOBAL|_LIBRARY_PATH")
_OPENMP = re.compile(r"(?i)(lib)?(gomp|omp|iomp5(md)?|omp140|vcomp\d+)(-1)?")


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    for tag in contents.platforms:
        if tag.system in host.SYSTEMS:
            for arch in tag.arches:
                yield from _Needs(
                    contents, PlatformTag(tag.text, tag.system, (arch,), tag.version), rules
                ).check()
    yield from _check_openmp(contents)


class _Needs:
    """Those of a wheel's binaries for one system and processor."""

    def __init__(self, contents: Contents, tag: PlatformTag, rules: Rules) -> None:
        self._contents = contents
        self._tag = tag
        self._rules = rules
        self._loader = Loader(contents, tag)
        self._inside = {self._file_name(name): name for name in contents.members}
        self._inside |= {
            self._file_name(binary.soname): name for name, binary in self._loader.binaries.items()
        }

    def check(self) -> Iterator[Finding]:
        """It loads each binary that no other needs. A library is judged by how those get it."""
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
        libc = libc_named_by(library)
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
        """A library that is in the process already needs no search path."""
        message = f"no search path reaches {inside}"
        if self._tag.system == "windows" and self._has_loading_code:
            return  # Windows has no search paths, so that is the usual way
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
        """Whether it searches site-packages beyond the wheel. We would know of that in our own build."""
        if self._rules.own_build or not metadata.requirements(self._contents):
            return False
        own = {
            f"{SITE_PACKAGES}/{posixpath.dirname(installed_path(path))}" for path in self._contents.members
        }
        folders = [folder for folder in self._loader.folders(name) if folder.startswith(f"{SITE_PACKAGES}/")]
        return not own.issuperset(folders)

    def _is_left_to_the_system(self, library: str) -> bool:
        rules = self._rules
        patterns = (*rules.excluded, *rules.settings.allow_libraries, *DRIVER_LIBRARIES)
        is_allowed = library_matches(posixpath.basename(library), patterns)
        return is_allowed or system_provides(self._tag, library, rules.pins)

    def _file_name(self, path: str) -> str:
        return self._loader.spelling(posixpath.basename(path))


def _check_openmp(contents: Contents) -> Iterator[Finding]:
    named = [name for _, binary in contents.slices() for name in binary.needed]
    named += [binary.soname or name for name, binary in contents.slices()]
    runtimes = {posixpath.basename(name).lower() for name in named if _OPENMP.fullmatch(library_stem(name))}
    if len(runtimes) > 1:
        yield Finding("two-openmp", contents.path.name, f"it has {' and '.join(sorted(runtimes))}", "warning")


# WAS Finding a wheel's libraries as the system's loader would, once the wheel is installed.


SITE_PACKAGES = "/env/lib/python3/site-packages"
_OWN_FOLDER = re.compile(r"^(\$ORIGIN|\$\{ORIGIN}|@loader_path)")


@dataclass
class Load:
    """What comes of loading one file into a new process."""

    loaded: dict[str, str] = field(default_factory=dict)
    """The members, by each name that a later request would know them by."""
    not_found: list[tuple[str, str]] = field(default_factory=list)
    """Each member, and a library of its that the wheel did not supply."""


class Loader:
    """That of one platform."""

    def __init__(self, contents: Contents, tag: PlatformTag) -> None:
        self._tag = tag
        self.binaries = dict(contents.slices_for(tag))
        self._at = {self.spelling(self._place(name)): name for name in contents.members}

    def spelling(self, name: str) -> str:
        """Only Linux tells upper from lower case."""
        return name if self._tag.system == "linux" else name.lower()

    def load(self, first: str) -> Load:
        result = Load()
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
        """Those of a binary's search paths that move with it, from the top of the environment."""
        paths = (self._expand(path, [name]) for path in self.binaries[name].search_paths)
        return [path for path in paths if path]

    def _note(self, result: Load, member: str, known_as: str) -> None:
        if known_as and not _OWN_FOLDER.match(known_as):
            result.loaded.setdefault(self.spelling(known_as), member)

    def _search(self, library: str, chain: Sequence[str]) -> str:
        """`chain` is the file that needs it, the one that needs that, and so on."""
        if self._tag.system == "windows":  # Python has it look beside the module
            places = [posixpath.join(self._folder(chain[-1]), library)]
        elif "/" in library and not library.startswith("@rpath/"):
            places = [self._expand(library, chain)]
        else:
            name = library.removeprefix("@rpath/")
            folders = [folder for member in self._whose_paths_count(chain) for folder in self.folders(member)]
            places = [posixpath.normpath(posixpath.join(folder, name)) for folder in folders]
        return next(filter(None, (self._at.get(self.spelling(place)) for place in places)), "")

    def _whose_paths_count(self, chain: Sequence[str]) -> Sequence[str]:
        """musl and macOS take those of the whole chain. glibc does so only with an RPATH."""
        if self._tag.system != "linux" or self._tag.libc == "musl":
            return chain
        if self.binaries[chain[0]].has_runpath:
            return chain[:1]
        return [member for member in chain if not self.binaries[member].has_runpath]

    def _expand(self, path: str, chain: Sequence[str]) -> str:
        """Nothing, for a path that does not start from a file of the wheel."""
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
        """Where a member lands, in an environment at /env."""
        if match := re.fullmatch(r"[^/]+\.data/(scripts|data)/(.+)", name):
            return f"/env/bin/{match[2]}" if match[1] == "scripts" else f"/env/{match[2]}"
        return f"{SITE_PACKAGES}/{installed_path(name)}"


# WAS The libraries that every machine of a platform has, as the repair tools list them.


_GLIBC_LOADER = re.compile(r"ld(-linux.*|64)\.so\.\d")
_MUSL_LOADER = re.compile(r"(ld-musl|libc\.musl)-.*")
# What Python's own Windows installer brings.
_WITH_WINDOWS_PYTHON = re.compile(r"(api|ext)-ms-.*|python3\d*t?\.dll|vcruntime140(_1)?\.dll|ucrtbase\.dll")


@dataclass(frozen=True)
class LinuxPolicy:
    """One of auditwheel's policies."""

    libc_version: SystemVersion
    libraries: frozenset[str]
    loader: re.Pattern[str]
    symbol_versions: dict[str, dict[str, list[str]]]
    """For each architecture and family, such as GLIBCXX, the versions that may be needed."""
    blacklist: dict[str, list[str]]
    """For some of the libraries, the symbols that only some distributions' copies have."""

    def provides(self, library: str) -> bool:
        return library in self.libraries or bool(self.loader.fullmatch(library))


def linux_policy(tag: PlatformTag, pins: Mapping[str, str]) -> LinuxPolicy:
    """Between two policies, the later one applies. A plain `linux` tag gets manylinux's newest."""
    family = "musllinux" if tag.text.startswith("musllinux") else "manylinux"
    policies = _linux_policies(pypi.install("auditwheel", pins).site, family)
    if tag.version == NO_VERSION:
        return policies[-1]
    return next((policy for policy in policies if policy.libc_version >= tag.version), policies[-1])


@functools.cache
def _linux_policies(site: Path, family: str) -> list[LinuxPolicy]:
    loader = _MUSL_LOADER if family == "musllinux" else _GLIBC_LOADER
    policies = []
    for entry in json.loads((site / f"auditwheel/policy/{family}-policy.json").read_bytes()):
        if entry["name"] != "linux":
            version = PlatformTag.parse(f"{entry['name']}_any").version
            libraries = frozenset(entry["lib_whitelist"])
            if "libX11.so.6" in libraries:  # which cannot itself be loaded without this
                libraries |= {"libxcb.so.1"}
            policies.append(
                LinuxPolicy(version, libraries, loader, entry["symbol_versions"], entry["blacklist"])
            )
    return sorted(policies, key=lambda policy: policy.libc_version)


def system_provides(tag: PlatformTag, library: str, pins: Mapping[str, str]) -> bool:
    if tag.system == "linux":
        return linux_policy(tag, pins).provides(library)
    if tag.system == "windows":
        return _windows_provides(library, tag.arches[0], pins)
    return library.startswith(("/usr/lib/", "/System/Library/"))


def libc_named_by(library: str) -> str:
    """`glibc` or `musl`, if the library is that itself."""
    if library == "libc.so.6" or _GLIBC_LOADER.fullmatch(library):
        return "glibc"
    return "musl" if library == "libc.so" or _MUSL_LOADER.fullmatch(library) else ""


def _windows_provides(library: str, arch: str, pins: Mapping[str, str]) -> bool:
    name = library.lower()
    known = _windows_libraries(pypi.install("delvewheel", pins).site, arch)
    return name in known or bool(_WITH_WINDOWS_PYTHON.fullmatch(name))


@functools.cache
def _windows_libraries(site: Path, arch: str) -> frozenset[str]:
    text = (site / "delvewheel/_dll_list.py").read_text("utf-8")
    suffix = {"x86_64": "x64", "aarch64": "arm64"}.get(arch, "x86")
    block = re.search(rf"(?s)ignore_names_{suffix} = \{{(.*?)\n\}}", text)
    return frozenset(re.findall(r"'([^']+)'", block[1] if block else text))
