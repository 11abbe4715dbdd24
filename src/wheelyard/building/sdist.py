"""An sdist, kept unpacked, since wheels are built from it."""

from __future__ import annotations

import email.parser
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import archives, files, trash
from wheelyard.base.errors import WheelyardError
from wheelyard.config.project import Project
from wheelyard.jobs.worktree import BuildSource
from wheelyard.source import hashes
from wheelyard.source.tree import SourceTree

STATE_FILE = "sdist.json"
_LEFT_BY_A_BUILD = re.compile(r"build/(lib|temp|bdist|scripts)([.-][^/]*)?/|dist/[^/]+\.(whl|tar\.gz)$")


@dataclass(frozen=True)
class Sdist:
    """An unpacked sdist, and the distribution's name."""

    source: BuildSource
    name: str

    @property
    def stem(self) -> str:
        """Its file's name without `.tar.gz`, which is also its top folder."""
        return f"{canonicalize_name(self.name).replace('-', '_')}-{self.source.version}"


def unpack(archive: Path, folder: Path, key: str = "") -> Sdist:
    """Unpack into a folder of ours, where `remembered` then finds it by the same key."""
    files.remove(folder / STATE_FILE)
    unpacked = folder / "unpacked"
    with trash.emptied(unpacked):
        archives.unpack(archive, unpacked)
        top = archives.sole_folder(unpacked)
        described = hashes.describe_folder(top)
    state = {"key": key, "top": top.name, "files": described, "sizes": files.sizes(top)}
    files.write_json(folder / STATE_FILE, state)
    return _read(top, described)


def remembered(folder: Path, key: str) -> Sdist | None:
    state = files.read_state(folder / STATE_FILE)
    if state.get("key") != key:
        return None
    top = folder / "unpacked" / state["top"]
    return _read(top, state["files"]) if state["sizes"] == files.sizes(top) else None


def _read(folder: Path, described: dict[str, str]) -> Sdist:
    if "PKG-INFO" not in described:
        raise WheelyardError(
            "the sdist has no PKG-INFO", "Set `source.sdist = false` if the project has no sdist."
        )
    headers = email.parser.HeaderParser().parsestr((folder / "PKG-INFO").read_text("utf-8", "replace"))
    source = BuildSource(
        folder=folder, files=described, content=files.digest(described), version=headers["Version"] or ""
    )
    return Sdist(source, headers["Name"] or "")


def if_unpacked(project: Project, tree: SourceTree, folder: Path) -> Sdist | None:
    """A source that is an unpacked sdist is one already. Made again, it would lack what its version control listed."""
    if project.root != tree.root or "PKG-INFO" not in tree.files or (tree.root / ".git").exists():
        return None
    as_it_is = _read(
        tree.root, {name: hashed for name, hashed in tree.files.items() if not _LEFT_BY_A_BUILD.match(name)}
    )
    declared = (
        canonicalize_name(project.declared_name or as_it_is.name),
        project.static_version or as_it_is.source.version,
    )
    if declared != (canonicalize_name(as_it_is.name), as_it_is.source.version):
        return None  # it has been edited into another release
    files.write_json(folder / STATE_FILE, {})
    return as_it_is
