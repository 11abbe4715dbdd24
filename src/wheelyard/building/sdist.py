"""An sdist, kept unpacked, since wheels are built from it."""

from __future__ import annotations

import email.parser
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import archives, files, trash
from wheelyard.base.errors import WheelyardError
from wheelyard.config.project import Project
from wheelyard.jobs.worktree import BuildSource
from wheelyard.source import copies, hashes
from wheelyard.source.tree import SourceTree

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


def unpack(archive: Path, folder: Path, links_that_leave: Sequence[str] = ()) -> Sdist:
    """Unpack into a folder of ours. A link to outside the source is dropped, with whatever was packed through it."""
    unpacked = folder / "unpacked"
    with trash.emptied(unpacked):
        archives.unpack(archive, unpacked, without_absolute_links=True)
        top = archives.sole_folder(unpacked)
        for name in links_that_leave:
            files.remove(top / name)
        return _read(top, hashes.describe_folder(top))


def as_in_checkout(unpacked: Sdist, project: Project, tree: SourceTree) -> Sdist:
    """Give an sdist the user's git repository and file times. A file that its build made or changed is the newest."""
    source, now = unpacked.source, time.time()
    in_source = project.root.relative_to(tree.root)
    for name, description in source.files.items():
        if description.startswith(hashes.LINK):
            continue
        if tree.files.get((in_source / name).as_posix(), "")[1:] == description[1:]:
            copies.copy_time(project.root / name, source.folder / name)
        else:
            os.utime(source.folder / name, (now, now))
    path = tree.path_in_checkout(project.root)
    return replace(unpacked, source=replace(source, checkout=tree, path_in_checkout=path))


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


def if_unpacked(project: Project, tree: SourceTree) -> Sdist | None:
    """A source that is an unpacked sdist is one already. Made again, it would lack what its version control listed."""
    if project.root != tree.root or "PKG-INFO" not in tree.files or tree.checkout:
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
    return as_it_is
