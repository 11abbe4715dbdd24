"""The lock file of the CI job that holds the upload's credentials. It pins every package by its hash."""

from __future__ import annotations

import argparse
import contextlib
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wheelyard.base import files, secrets, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.ci.pipeline import Pipeline
from wheelyard.toolchains.pinned import pypi, uv

SHIPPED = pypi.LOCKS / "wheelyard.txt"
"""The lock that ships with wheelyard: its dependencies, and the packages that build it from source."""
_MARK = "for the job that uploads."
_PIP = ("python", "-P", "-m", "pip", "install")  # with -P, no folder of the project's can pose as pip
_FIXED_ADDRESS = re.compile(r"@[0-9a-f]{40,64}(#|$)|[#&]sha(256|384|512)=")
_COMPILE = ("--universal", "--python-version=3.11", "--generate-hashes", "--only-binary=:all:")


class UploadLock:
    """The upload job's lock file, which is beside the noxfile, and the commands that install from it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._name = f"{pipeline.session_prefix}wheelyard.lock"
        for_the_noxfile = [
            item for item in pipeline.requirements if pypi.requirement_name(item) != "wheelyard"
        ]
        arguments = [*pipeline.install_arguments]
        arguments += [item for item in for_the_noxfile if item not in arguments]
        self._arguments = arguments
        self._index_options, rest = _split_off_indexes(arguments)
        self._by_name, self._others = _split_off_names(rest)

    @property
    def path(self) -> Path:
        return self._pipeline.noxfile_folder / self._name

    def commands(self) -> list[str]:
        """Return two pip commands: one installs the lock, and one adds only what has no hash, such as a checkout."""
        return [
            shlex.join([*_PIP, *self._index_options, "--require-hashes", "-r", self._name]),
            shlex.join([*_PIP, "--no-deps", "--no-build-isolation", *self._arguments]),
        ]

    def is_current(self) -> bool:
        """Return whether the lock file matches its inputs, without using the network."""
        first_line = files.read_user_text(self.path).partition("\n")[0].strip() if self.path.is_file() else ""
        if first_line and _MARK not in first_line:
            if self._pipeline.uploads:
                raise WheelyardError(f"{self._name} was not written by wheelyard", "Move it.")
            return True
        return first_line == (self._header() if self._pipeline.uploads else "")

    def text(self) -> str:
        """Return the lock file's text, which is empty for a project that uploads nothing."""
        if not self._pipeline.uploads:
            return ""
        return f"{self._header()}\n{self._resolved() if self._by_name else SHIPPED.read_text()}"

    def warnings(self) -> Iterator[str]:
        """Yield a warning for each way that the upload job's code could change with no change to the repository."""
        if not self._pipeline.uploads:
            return
        locked = uv.versions(files.read_user_text(self.path).splitlines()) if self.path.is_file() else {}
        loose = [item for item in self._by_name if pypi.requirement_name(item).lower() not in locked]
        loose += [item for item in self._others if not _FIXED_ADDRESS.search(item)]
        if loose:
            yield (
                f"the job that uploads installs {secrets.redact(' '.join(loose))} with no hash. "
                "In `ci.install`, name a release or a whole commit id."
            )
        if (default := self._pipeline.ci.jobs.get("default")) and default.steps:
            yield "`ci.jobs.default.steps` run in the job that uploads too. Move them to the tables that need them."

    def _header(self) -> str:
        digest = files.digest(self._by_name, self._index_options, SHIPPED.read_text())[:12]
        return f"# Written by `{self._pipeline.nox('ci')}` {_MARK} Its inputs: {digest}"

    def _resolved(self) -> str:
        shipped = SHIPPED.read_text()
        pins = [line.removesuffix("\\") for line in shipped.splitlines() if "==" in line]
        target = uv.ResolverTarget((f"--python={uv.base_python()}",))
        try:
            answer = uv.resolve(
                [*self._by_name, *pins],
                target,
                *_COMPILE,
                *self._index_options,
                what=f"locking {' '.join(self._by_name)}",
                needs_network=True,
            )
        except WheelyardError as error:
            terminal.warn(f"{error.message}. To try again, delete {self._name}.")
            return shipped
        return "\n".join(answer.lines) + "\n"


def _split_off_indexes(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split pip's arguments into the options that say where packages are, and all the rest."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in (("--index-url", "-i"), ("--extra-index-url",), ("--find-links", "-f")):
        as_given = f"{flags[0]}={{}}".format
        parser.add_argument(*flags, dest="options", action="append", type=as_given, nargs="?", default=[])
    known, rest = parser.parse_known_args(arguments)
    return [option for option in known.options if option], rest


def _split_off_names(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split pip's arguments into the requirements that an index serves, and the addresses, paths and files."""
    by_name, others = [], []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        takes_a_path = previous in ("-r", "--requirement", "-e", "--editable", "-c", "--constraint")
        if not takes_a_path and _is_by_name(argument):
            by_name.append(argument)
        elif not argument.startswith("-") or "=" in argument:
            others.append(argument)
    return by_name, others


def _is_by_name(argument: str) -> bool:
    with contextlib.suppress(InvalidRequirement):
        return not Requirement(argument).url and not argument.endswith((".whl", ".tar.gz", ".zip"))
    return False
