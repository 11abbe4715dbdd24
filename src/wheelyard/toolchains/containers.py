"""Run commands in a container that mounts the host's folders, and make the user the owner of the files that it writes."""

from __future__ import annotations

import contextlib
import shlex
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelyard.base import cache, files, host, process, secrets, shell, terminal
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.base.memo import Memo
from wheelyard.toolchains import engine
from wheelyard.toolchains.engine import Engine, Image

_COPY_IN_EACH = 'for folder in /probe/*; do cp "$folder/sent" "$folder/returned"; done; true'
_probed: Memo[tuple[Engine, tuple[Path, ...]], str] = Memo()
_PRIVATE = "/wheelyard/private"
_STAY_UP = "while :; do sleep 3600; done"


@dataclass(frozen=True)
class Mounts:
    """Folders of the host, each with its path in a container."""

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
        """Return a host path as the container sees it, through the innermost mount that holds it."""
        folders = {**self.read_only, **self.writable}
        holding = [folder for folder in folders if path.is_relative_to(folder)]
        if not holding:
            raise ValueError(f"{path} is not mounted")
        innermost = max(holding, key=lambda folder: len(folder.parts))
        return str(PurePosixPath(folders[innermost], path.relative_to(innermost).as_posix()))


@dataclass(frozen=True, kw_only=True)
class Container:
    """A container that stays up for several commands."""

    image: Image
    name: str
    mounts: Mounts
    private: Path
    """A mounted folder that is deleted with the container."""
    owner: str
    """The `UID:GID` that commands run as, or "" if the user already owns the files that the container's root writes."""

    def path(self, path: Path) -> str:
        return self.mounts.path(path)

    def copy_in(self, path: Path) -> str:
        """Copy a file or a folder into the container under the same name, and return its path there."""
        copy = self.private / files.digest(path)[:16] / path.name
        if not copy.exists() and path.is_dir():
            shutil.copytree(path, copy, symlinks=True)
        elif not copy.exists():
            files.copy(path, copy)
        return self.path(copy)

    def run(
        self,
        command: process.Argv,
        *,
        what: str = "",
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        first_on_path: Mapping[str, Sequence[Path]] | None = None,
        stdin: bytes = b"",
        capture: bool = False,
        check: bool = True,
        timeout: float | None = None,
        as_root: bool = False,
    ) -> process.Result:
        """Run a command as `process.run` does, with `env` added to the image's variables. Each `Path` is a host path.

        `first_on_path` maps PATH, or a variable like it, to the folders that go before the image's own.
        """
        user = "" if as_root else self.owner
        start = self._start(command, user, cwd, env or {}, first_on_path or {})
        argv = self._exec(user, ["--interactive"] if stdin else [], start)
        with self._giving_files_back() if as_root else contextlib.nullcontext():
            return process.run(argv, what=what, stdin=stdin, capture=capture, check=check, timeout=timeout)

    def interact(
        self,
        command: process.Argv,
        greeting: str,
        *,
        cwd: Path,
        env: Mapping[str, str],
        first_on_path: Mapping[str, Sequence[Path]],
    ) -> None:
        """Run a command in the container on the user's terminal."""
        start = self._start(command, self.owner, cwd, env, first_on_path)
        process.interact(self._exec(self.owner, engine.interactive_options(), start), greeting)

    def _exec(self, user: str, options: Sequence[str], command: Sequence[str]) -> list[str]:
        as_user = [f"--user={user}"] if user else []
        return [self.image.engine.name, "exec", *as_user, *options, self.name, *command]

    def _start(
        self,
        command: process.Argv,
        user: str,
        cwd: Path | None,
        env: Mapping[str, str],
        first_on_path: Mapping[str, Sequence[Path]],
    ) -> list[str]:
        """Write a script that runs a command, and return the arguments that start the script in the container."""
        words = [self.path(word) if isinstance(word, Path) else word for word in command]
        terminal.current().log(secrets.redact(f"in the container: {shlex.join(words)}"))
        variables = {"HOME": f"{_PRIVATE}/home", "USER": "wheelyard"} if user else {}
        # A script that deletes itself keeps the variables, which may be secrets, off the engine's command line.
        lines = ['rm -- "$0"']
        lines += [f"export {name}={shlex.quote(value)}" for name, value in {**variables, **env}.items()]
        for name, folders in first_on_path.items():
            first = shlex.quote(":".join(map(self.path, folders)))
            lines.append(f'export {name}={first}"${{{name}:+:${name}}}"')
        lines.append(f"cd {shlex.quote(self.path(cwd or self.private))} && exec {shlex.join(words)}")
        script = self.private / f"{uuid.uuid4().hex}.sh"
        files.write_text(script, shell.script(*lines))
        # Unlike `run`, `exec` leaves the image's entry point out.
        return [
            *self.image.facts().entry_point,
            *self.image.as_its_architecture(["/bin/sh", self.path(script)]),
        ]

    def _giving_files_back(self) -> contextlib.AbstractContextManager[None]:
        if not self.owner:
            return contextlib.nullcontext()
        chown = _give_back(list(self.mounts.writable.values()), self.owner)
        return process.afterwards(command=[self.image.engine.name, "exec", self.name, *chown])


@contextlib.contextmanager
def started(image: Image, mounts: Mounts, options: Sequence[str] = ()) -> Iterator[Container]:
    """Start a container. When the block ends, remove it with whatever still runs in it."""
    owner = probe_mounts(image)
    name = f"wheelyard-{uuid.uuid4()}"
    with process.scratch(shared_scratch()) as private, image.labelled() as label:
        (private / "home").mkdir()
        mounts |= Mounts({private: _PRIVATE})
        start = [image.engine.name, "run", "--detach", f"--name={name}", *image.options]
        start += [*mounts.options, label, *options]
        try:
            process.run([*start, "--entrypoint=/bin/sh", image.name, "-c", _STAY_UP])
        except CommandError as error:
            raise engine.cannot_start(image, error) from None
        yield Container(image=image, name=name, mounts=mounts, private=private, owner=owner)


def shared_scratch() -> Path:
    """Return the parent for temporary folders to mount. It is in the user cache, as an engine's VM may not share /tmp."""
    return cache.subfolder("jobs")


def probe_mounts(image: Image, folders: Sequence[Path] = ()) -> str:
    """Raise unless a container can write in the user cache and in `folders`. The check is made once in a run.

    Return the user as `UID:GID` if files that the container's root writes are not the user's, or else an empty
    string.
    """
    parents = (shared_scratch(), *folders)
    return _probed.get((image.engine, parents), lambda: _probe(image, parents))


def restoring_ownership(
    image: Image, mounts: Mounts, paths: Sequence[str], folders: Sequence[Path] = ()
) -> contextlib.AbstractContextManager[None]:
    """Return a context that ends by making the user own what a container's root wrote in `paths`.

    `folders` are passed to `probe_mounts`.
    """
    owner = probe_mounts(image, folders)
    if not owner:
        return contextlib.nullcontext()
    start = [image.engine.name, "run", "--rm", *image.options, *mounts.options, image.name]
    return process.afterwards(command=[*start, *_give_back(paths, owner)])


def _probe(image: Image, parents: Sequence[Path]) -> str:
    with contextlib.ExitStack() as cleanup:
        folders = [cleanup.enter_context(process.scratch(parent)) for parent in parents]
        for folder in folders:
            files.write_text(folder / "sent", "probe")
        mounts = Mounts({folder: f"/probe/{number}" for number, folder in enumerate(folders)})
        try:
            image.run(["/bin/sh", "-c", _COPY_IN_EACH], mounts.options, what="a container")
        except CommandError as error:
            raise engine.cannot_start(image, error) from None
        for folder in folders:
            if not (folder / "returned").exists():
                raise Unavailable(
                    f"{image.engine.name}'s containers cannot write in {folder.parent}",
                    "Share that folder with the engine's virtual machine, as writable.",
                )
        writer = (folders[0] / "returned").stat().st_uid
    owner = host.owner()
    return f"{owner[0]}:{owner[1]}" if owner and writer != owner[0] else ""


def _give_back(paths: Sequence[str], owner: str) -> list[str]:
    """Return the command that, in a container, makes `owner` the owner of root's files under some paths."""
    return ["find", *paths, "-user", "0", "-exec", "chown", "-h", owner, "{}", "+"]
