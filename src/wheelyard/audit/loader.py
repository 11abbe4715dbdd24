"""A model of the system's dynamic loader, which tells what loading each of a wheel's binaries would load with it."""

from __future__ import annotations

import collections
import functools
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from wheelyard.audit.contents import Contents, installed_path
from wheelyard.audit.tags import PlatformTag

SITE_PACKAGES = "/env/lib/python3/site-packages"
_OWN_FOLDER = re.compile(r"^(\$ORIGIN|\$\{ORIGIN}|@loader_path)")


@dataclass
class Load:
    """The result of loading one binary into a new process."""

    members: list[str]
    """The binaries of the wheel that were loaded, in order."""
    is_needed: bool
    """Whether another binary of the wheel needs the first one, though it cannot reach it."""
    loaded: dict[str, str] = field(default_factory=dict)
    """The loaded members of the wheel, by their SONAMEs and by the names that they were requested under."""
    not_found: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a member and a library that the member needs and the wheel did not supply."""


class Loader:
    """A model of one platform's dynamic loader, with the wheel installed in an environment at /env."""

    def __init__(self, contents: Contents, tag: PlatformTag) -> None:
        self._tag = tag
        self.binaries = dict(contents.slices_for(tag))
        self._at = {self.spelling(self._place(name)): name for name in contents.members}

    def spelling(self, name: str) -> str:
        """Return a name as the loader compares it. Only Linux tells upper from lower case."""
        return name if self._tag.system == "linux" else name.lower()

    def file_name(self, path: str) -> str:
        return self.spelling(posixpath.basename(path))

    @functools.cached_property
    def loads(self) -> dict[str, Load]:
        """The result of loading each binary that a program may start from, by its name.

        Such a binary is needed by no other, or else none of those reaches it.
        """
        needed = {self.file_name(library) for binary in self.binaries.values() for library in binary.needed}
        loads = {
            name: self._load(name)
            for name, binary in self.binaries.items()
            if needed.isdisjoint(map(self.file_name, (name, binary.soname)))
        }
        reached = {member for load in loads.values() for member in load.members}
        return loads | {
            name: self._load(name, is_needed=True) for name in self.binaries if name not in reached
        }

    def _load(self, first: str, *, is_needed: bool = False) -> Load:
        result = Load([first], is_needed)
        self._note(result, first, self.binaries[first].soname)
        queue = collections.deque([[first]])
        while queue:
            chain = queue.popleft()
            for library in self.binaries[chain[0]].needed:
                found = result.loaded.get(self.spelling(library)) or self._search(library, chain)
                if not found:
                    result.not_found.append((chain[0], library))
                    continue
                self._note(result, found, library)
                if found in self.binaries and found not in result.members:
                    result.members.append(found)
                    self._note(result, found, self.binaries[found].soname)
                    queue.append([found, *chain])
        return result

    def folders(self, name: str) -> list[str]:
        """Return, as absolute folders, a binary's search paths that are relative to itself, such as `$ORIGIN/lib`."""
        paths = (self._expand(path, [name]) for path in self.binaries[name].search_paths)
        return [path for path in paths if path]

    def _note(self, result: Load, member: str, known_as: str) -> None:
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
        return f"{SITE_PACKAGES}/{installed_path(name)}"
