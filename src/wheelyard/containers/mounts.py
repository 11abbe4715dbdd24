"""The host's folders within a container: their paths there, whether they really arrive, and who owns what is written."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelyard.base import cache, files, host, process
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.base.memo import Results
from wheelyard.containers import image as images
from wheelyard.containers.engine import Engine
from wheelyard.containers.image import Image

_COPY_IN_EACH = 'for folder in /probe/*; do cp "$folder/sent" "$folder/returned"; done; true'
_probed: Results[tuple[Engine, tuple[Path, ...]], str] = Results()


@dataclass(frozen=True)
class Mounts:
    """Each folder, and where the container has it."""

    writable: Mapping[Path, str] = field(default_factory=dict)
    read_only: Mapping[Path, str] = field(default_factory=dict)

    def __or__(self, other: Mounts) -> Mounts:
        return Mounts({**self.writable, **other.writable}, {**self.read_only, **other.read_only})

    @property
    def options(self) -> list[str]:
        options = [f"--volume={outside}:{inside}" for outside, inside in self.writable.items()]
        return options + [f"--volume={outside}:{inside}:ro" for outside, inside in self.read_only.items()]

    def has(self, path: Path) -> bool:
        return any(map(path.is_relative_to, [*self.writable, *self.read_only]))

    def path(self, path: Path) -> str:
        """By the innermost folder that holds it."""
        folders = {**self.read_only, **self.writable}
        holding = [folder for folder in folders if path.is_relative_to(folder)]
        if not holding:
            raise ValueError(f"{path} is not mounted")
        innermost = max(holding, key=lambda folder: len(folder.parts))
        return str(PurePosixPath(folders[innermost], path.relative_to(innermost).as_posix()))


def shared_scratch() -> Path:
    """The place for temporary folders that are mounted. Some engines' virtual machines share no other."""
    return cache.subfolder("jobs")


def probe(image: Image, folders: Sequence[Path] = ()) -> str:
    """Have a container write in the user cache and in some other folders, once in a run. It raises if it cannot.

    Gives the caller as `UID:GID` if what the container's root writes is not the caller's, and otherwise nothing.
    """
    parents = (shared_scratch(), *folders)
    return _probed.get((image.engine, parents), lambda: _probe(image, parents))


def _probe(image: Image, parents: Sequence[Path]) -> str:
    with contextlib.ExitStack() as cleanup:
        folders = [cleanup.enter_context(process.scratch(parent)) for parent in parents]
        for folder in folders:
            files.write_text(folder / "sent", "probe")
        mounts = Mounts({folder: f"/probe/{number}" for number, folder in enumerate(folders)})
        try:
            image.run(["/bin/sh", "-c", _COPY_IN_EACH], mounts.options, what="a container")
        except CommandError as error:
            raise images.cannot_start(image, error) from None
        for folder in folders:
            if not (folder / "returned").exists():
                raise Unavailable(
                    f"{image.engine.name}'s containers cannot write in {folder.parent}",
                    "Share that folder with the engine's virtual machine, as writable.",
                )
        writer = (folders[0] / "returned").stat().st_uid
    owner = host.owner()
    return f"{owner[0]}:{owner[1]}" if owner and writer != owner[0] else ""


def give_back(paths: Sequence[str], owner: str) -> list[str]:
    """The command, for a container, that gives the caller the files which its root wrote."""
    return ["find", *paths, "-user", "0", "-exec", "chown", "-h", owner, "{}", "+"]


def given_back(
    image: Image, mounts: Mounts, paths: Sequence[str], folders: Sequence[Path] = ()
) -> contextlib.AbstractContextManager[None]:
    """When the block ends, the caller owns what a container's root wrote in `paths`. `folders` are for `probe`."""
    owner = probe(image, folders)
    if not owner:
        return contextlib.nullcontext()
    start = [image.engine.name, "run", "--rm", *image.options, *mounts.options, image.name]
    return process.afterwards(command=[*start, *give_back(paths, owner)])
