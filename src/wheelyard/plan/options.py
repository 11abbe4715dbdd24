"""The options after `--`. Every session takes them all, so that sessions can be chained."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, get_args

from wheelyard.base.errors import ConfigError, suggest
from wheelyard.config.values import BuildType

_VARIABLES = {"route": "WHEELYARD_ROUTE", "image": "WHEELYARD_IMAGE", "store": "WHEELYARD_STORE"}
_CHOICES = {"route": ("auto", "cibuildwheel", "local"), "build_type": get_args(BuildType)}


@dataclass(frozen=True)
class Options:
    python: list[str] = field(default_factory=list)
    backend: list[str] = field(default_factory=list)
    architecture: list[str] = field(default_factory=list)
    preset: list[str] = field(default_factory=list)
    affected: bool = False
    base: str = ""
    route: str = ""
    build_type: str = ""
    cmake_arg: list[str] = field(default_factory=list)
    nightly: bool = False
    force: bool = False
    jobs: int = 0
    image: str = ""
    pin: list[str] = field(default_factory=list)
    dependency: list[str] = field(default_factory=list)
    check_later: bool = False
    waive: list[str] = field(default_factory=list)
    repository: str = "pypi"
    partial: bool = False
    yes: bool = False
    check: bool = False
    push: bool = False
    store: str = ""
    docs_version: str = ""
    free: list[str] = field(default_factory=list)
    wheelhouse: str = ""
    json: bool = False
    help: bool = False


# The flag, its value's name (none for a switch), and what it does.
OPTIONS = (
    ("--python", "VERSION", "Only this Python. Repeatable."),
    ("--backend", "NAME", "Only this backend: linux.cpu, or cpu on every system. Repeatable."),
    ("--architecture", "NAME", "Only backends for x86_64, aarch64 or universal2. Repeatable."),
    ("--preset", "NAME", "native, status: only this preset. Repeatable."),
    ("--affected", "", "Leave out what the change does not affect."),
    ("--base", "REV", "The revision that a change is compared with."),
    ("--route", "ROUTE", "auto, cibuildwheel or local. WHEELYARD_ROUTE sets it too."),
    ("--build-type", "TYPE", "Debug, Release, RelWithDebInfo or MinSizeRel."),
    ("--cmake-arg", "ARG", "One more CMake argument, as in --cmake-arg=--fresh. -DNAME=VALUE needs no flag."),
    ("--nightly", "", "Use the nightly names and version."),
    ("--force", "", "Repeat work that is up to date."),
    ("--jobs", "N", "Use this many processors."),
    ("--image", "IMAGE", "The container image, in place of the backends' own. WHEELYARD_IMAGE sets it too."),
    ("--pin", "NAME=VERSION", "The version of a NuGet dependency. Repeatable."),
    ("--dependency", "NAME", "floors: only this dependency. Repeatable."),
    ("--check-later", "", "sdist, publish: leave the closing test to another job."),
    ("--waive", "BACKEND", "status, publish: accept that no suitable hardware ran its wheels. Repeatable."),
    ("--repository", "NAME", "publish: the index. By default, pypi."),
    ("--partial", "", "publish: release only the selected cells."),
    ("--yes", "", "publish: really upload."),
    (
        "--check",
        "",
        "publish: only install and test what was released. ci: fail if the workflows are out of date.",
    ),
    ("--push", "", "images: push them too."),
    ("--store", "DIR", "store: the shared folder."),
    ("--docs-version", "NAME", "docs: the version folder."),
    ("--free", "WHAT", "clean: delete work, objects, tools or all. Repeatable."),
    ("--wheelhouse", "DIR", "Where results go, in place of wheelhouse/ in the project."),
    ("--json", "", "Print one line of JSON for each session."),
    ("--help", "", "Show this."),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(message, "`nox -s plan -- --help` lists the options.")


def _parser() -> _Parser:
    parser = _Parser(usage="nox -s SESSION... -- [OPTION...]", add_help=False, allow_abbrev=False)
    for flag, value, text in OPTIONS:
        default = getattr(Options(), flag[2:].replace("-", "_"))
        details: dict[str, Any] = {"action": "store_true"}
        if value:
            details = {
                "metavar": value,
                **({"action": "append"} if default == [] else {"type": type(default)}),
            }
        parser.add_argument(
            *(["-h"] if flag == "--help" else []), flag, default=default, help=text, **details
        )
    parser.add_argument("-D", dest="cmake_arg", action="append", type="-D{}".format, help=argparse.SUPPRESS)
    return parser


def usage() -> str:
    return _parser().format_help()


def parse(arguments: Sequence[str]) -> Options:
    try:
        standing = shlex.split(os.environ.get("WHEELYARD_OPTIONS", ""))
    except ValueError as error:
        raise ConfigError(f"WHEELYARD_OPTIONS: {error}", "Quote it as for a POSIX shell.") from None
    namespace, unknown = _parser().parse_known_args([*standing, *arguments])
    if unknown:
        given = unknown[0].partition("=")[0]
        raise ConfigError(f'unknown option "{given}"', suggest(given, [flag for flag, _, _ in OPTIONS]))
    values = vars(namespace)
    for name, variable in _VARIABLES.items():
        values[name] = values[name] or os.environ.get(variable, "")
    for name, choices in _CHOICES.items():
        if values[name] and values[name] not in choices:
            flag = name.replace("_", "-")
            raise ConfigError(f'--{flag}: unknown value "{values[name]}"', suggest(values[name], choices))
    if values["jobs"] < 0:
        raise ConfigError(f"--jobs: {values['jobs']} is negative", "Give 1 or more.")
    if values["yes"] and "--yes" not in arguments:
        raise ConfigError(
            "WHEELYARD_OPTIONS has --yes", "Give it on the command line, so that no upload is an accident."
        )
    return Options(**values)
