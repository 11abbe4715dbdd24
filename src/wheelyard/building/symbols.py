"""A wheel's debug information as separate files, each at the path where debuggers look for it by its binary's id."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelyard.agent.stripping import SYMBOLS
from wheelyard.audit import contents
from wheelyard.audit.binaries import Binary
from wheelyard.base import files, terminal
from wheelyard.toolchains.worktree import WorkTree

FOLDER = "symbols"
"""The wheelhouse's folder for them."""


def of_wheel(wheel: Path, trees: Sequence[WorkTree]) -> dict[str, Path]:
    """Return the files that the builds in some trees left for a wheel's binaries, by their paths in the wheelhouse."""
    packed = contents.read_binaries(wheel)
    bundled = contents.bundled_libraries(packed.members)
    made = {id_: path for tree in trees for id_, path in _split_off(tree.folder / SYMBOLS)}
    found: dict[str, Path] = {}
    for name, binary in packed.slices():
        own = _pdb(binary, trees) if binary.system == "windows" else made.get(binary.build_id)
        if own:
            found |= _laid_out(binary, own)
        elif name not in bundled:
            terminal.warn_once(
                f"{name} has no debug information or no build id, so no symbols are kept for it"
            )
    return found


def is_one(artifact_name: str) -> bool:
    return artifact_name.startswith(f"{FOLDER}/")


def path_for_gdb(build_id: str) -> str:
    return f".build-id/{build_id[:2]}/{build_id[2:]}.debug"


def _split_off(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yield each ELF debug file and each dSYM bundle that the agent left, after its binary's id."""
    from wheelyard.audit import elf, macho  # their libraries are slow to import

    for path in folder.glob("*.debug"):
        if build_id := elf.build_id(path):
            yield build_id, path
    for path in folder.glob("*/*.dSYM/Contents/Resources/DWARF/*"):
        if files.found_in(path, [b"__debug_info"]):  # dsymutil writes a bundle for any binary
            yield from ((id_, path.parents[3]) for id_ in macho.uuids(path))


def _pdb(binary: Binary, trees: Sequence[WorkTree]) -> Path | None:
    """Return the .pdb file that a binary names. A build may make several of one name, so it must hold the binary's GUID."""
    if not binary.pdb:
        return None
    guid = uuid.UUID(binary.build_id[:32]).bytes_le
    candidates = [path for tree in trees for path in tree.folder.rglob("*.pdb") if path.name == binary.pdb]
    for path in candidates:
        if files.found_in(path, [guid]):
            kept = trees[0].folder / SYMBOLS / binary.build_id / path.name  # the build tree is about to move
            files.copy(path, kept)
            return kept
    return None


def _laid_out(binary: Binary, path: Path) -> dict[str, Path]:
    if binary.system == "linux":
        return {f"{FOLDER}/{path_for_gdb(binary.build_id)}": path}
    if binary.system == "windows":  # as on a symbol server
        return {f"{FOLDER}/{path.name}/{binary.build_id}/{path.name}": path}
    return {f"{FOLDER}/{binary.build_id}/{path.name}/{name}": path / name for name in files.sizes(path)}
