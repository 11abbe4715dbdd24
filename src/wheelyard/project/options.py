"""What a command asks for: the sessions, the options after `--`, and the part of the plan that those select."""

from __future__ import annotations

import argparse
import dataclasses
import difflib
import itertools
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, get_args

from wheelyard.base import host, terminal
from wheelyard.base.errors import ConfigError, require_known, suggest
from wheelyard.project.cells import Backend, Cell, NativeBuild
from wheelyard.project.matrix import Plan
from wheelyard.project.pythons import NAME_PATTERN, Python
from wheelyard.project.reader import BuildType, Route

SESSIONS = {
    "plan": "Show the matrix, and what this host can build.",
    "doctor": "Show the system, the tools, and the remedy for each missing one.",
    "affected": "Show what a change touches.",
    "toolchains": "Install all that the selected cells need, NVIDIA's toolkits included.",
    "images": "Build the container images that backends declare.",
    "native": "Configure, build, test, install and pack a CMake preset.",
    "wheels-linux": "Build, repair and audit a wheel.",
    "wheels-macos": "Build, repair and audit a wheel.",
    "wheels-windows": "Build, repair and audit a wheel.",
    "sdist": "Build the sdist, then build and test a wheel from it.",
    "verify": "Test the built wheels against a set of dependencies.",
    "floors": "Find the oldest dependency versions that really work.",
    "status": "Say whether everything selected passed, and write the reports.",
    "compare": "Show what users would lose since the last release.",
    "manifest": "Describe the build.",
    "store": "Copy the build to the shared folder.",
    "publish": "Upload what passed, then install it from the index and test it.",
    "github-release": "Attach what passed, and its checksums, to the tag's GitHub release.",
    "ci": "Write the CI workflows, or check them.",
    "docs": "Build and merge the documentation.",
    "clean": "Show the space that wheelyard uses, and free it.",
}


def parts_of(session: str, plan: Plan) -> list[str] | None:
    """Return the labels of a session's cells, presets or scenarios, or None for a session that never has parts."""
    if session.startswith("wheels-"):
        return [cell.label for cell in plan.cells if cell.session == session]
    if session == "native":
        return [native.preset for native in plan.natives]
    if session == "verify":
        return [scenario.name for scenario in plan.scenarios]
    return None


LEG_OPTIONS = "WHEELYARD_CI_OPTIONS"
"""The variable that holds the options which CI's plan job gave to one leg (one job) of a CI matrix."""
# The variables that stand in for an option that is not given.
_VARIABLES = {"route": "WHEELYARD_ROUTE", "image": "WHEELYARD_IMAGE", "store": "WHEELYARD_STORE"}
_IF_UNKNOWN = "`nox -s plan -- --help` lists the options. One for the test command goes after --test-args."


_WHEELS = ("wheels-linux", "wheels-macos", "wheels-windows")


def _switch(text: str, only: Sequence[str] = ()) -> Any:
    return field(default=False, metadata=_describe(text, only, action="store_true"))


def _value(name: str, text: str, only: Sequence[str] = (), default: str | int = "") -> Any:
    return field(default=default, metadata=_describe(text, only, metavar=name, type=type(default)))


def _values(name: str, text: str, only: Sequence[str] = ()) -> Any:
    return field(
        default_factory=list, metadata=_describe(f"{text} Repeatable.", only, metavar=name, action="append")
    )


def _describe(text: str, only: Sequence[str], **keywords: object) -> dict[str, Any]:
    """Return an option's metadata: the only sessions that use it, if not all do, and its keywords for argparse."""
    return {"only": only, "argparse": {"help": f"{_names(only)}: {text}" if only else text, **keywords}}


def _names(sessions: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys("wheels-*" if name in _WHEELS else name for name in sessions))


@dataclass(frozen=True)
class Options:
    """The options after `--`, one field each. Every session gets them all, so one command can run several sessions."""

    python: list[str] = _values("VERSION", "Only this Python.")
    backend: list[str] = _values("NAME", "Only this backend: linux.cpu, or cpu on every system.")
    architecture: list[str] = _values("NAME", "Only backends for this architecture, such as aarch64.")
    here: bool = _switch("Only the cells that this host can build and test.")
    sample: bool = _switch(
        "Only each backend's oldest and newest Python, and no backend whose build is emulated."
    )
    preset: list[str] = _values("NAME", "Only this preset.")
    affected: bool = _switch("Leave out what the change does not affect.")
    base: str = _value("REV", "The revision that a change is compared with.")
    route: str = _value("ROUTE", "auto, cibuildwheel or local. WHEELYARD_ROUTE sets it too.")
    test_in: str = _value(
        "PLACE", "Test Linux wheels on the host (the default, if it can) or in a container."
    )
    build_type: str = _value("TYPE", "Debug, Release, RelWithDebInfo or MinSizeRel.")
    cmake_arg: list[str] = _values(
        "ARG", "A CMake argument, as in --cmake-arg=--fresh. -DNAME=VALUE needs no flag."
    )
    sanitize: str = _value(
        "NAMES",
        "build and test the Linux cells with address, undefined or thread, apart from the release. Join names with commas.",
        [*_WHEELS, "verify", "status", "plan"],
    )
    nightly: bool = _switch("Use the nightly names and version.")
    reuse: bool = _switch(
        "keep what the gate would accept, and build only the rest.", [*_WHEELS, "sdist", "native", "docs"]
    )
    force: bool = _switch("Repeat tests and docs that have passed, and empty the trees of --incremental.")
    fail_fast: bool = _switch("Start no more builds or tests after the first failure.")
    unconfined_hooks: bool = _switch("Let cibuildwheel's hooks write anywhere, when no container runs them.")
    incremental: bool = _switch(
        "Keep build trees, for a quick edit loop. The gate does not accept such a wheel."
    )
    verbose: bool = _switch("Show the tools' own output as it comes, and every cell in each table.")
    test_args: list[str] = _values(
        "ARG", "add an argument to the test command, and leave no record.", ["verify"]
    )
    shell: bool = _switch(
        "open a shell in the environment of one cell's build or tests.", [*_WHEELS, "verify"]
    )
    jobs: int = _value(
        "N", "Use this many processors. By default all, up to one for each GB of memory.", default=0
    )
    image: str = _value("IMAGE", "The container image for every backend. WHEELYARD_IMAGE sets it too.")
    pin: list[str] = _values("NAME=VERSION", "The version of a NuGet dependency.")
    dependency: list[str] = _values("NAME", "only this dependency.", ["floors"])
    check_later: bool = _switch("leave the closing test to another job.", ["sdist", "publish"])
    waive: list[str] = _values("BACKEND", "Accept that no suitable hardware ran this backend's wheels.")
    repository: str = _value("NAME", "the index. By default, `default-repository`.", ["compare", "publish"])
    against: str = _value(
        "VERSION", "the release to compare with. By default, the last.", ["compare", "publish"]
    )
    partial: bool = _switch("release only the selected cells.", ["publish"])
    allow_dirty: bool = _switch("take uncommitted changes, and list them.", ["publish", "store"])
    yes: bool = _switch("really upload.", ["publish", "github-release"])
    check: bool = _switch(
        "only test what was released, or that the workflows are current.", ["publish", "ci"]
    )
    no_attestations: bool = _switch("make no attestations, even with trusted publishing.", ["publish"])
    push: bool = _switch("push the images too.", ["images"])
    store: str = _value("DIR", "the shared folder. WHEELYARD_STORE sets it too.", ["store"])
    docs_version: str = _value("NAME", "the version folder.", ["docs"])
    free: list[str] = _values("WHAT", "delete work, objects, tools or all.", ["clean"])
    wheelhouse: str = _value("DIR", "Where results go, instead of wheelhouse/ in the project.")
    json: bool = _switch("Print one line of JSON for each session.")
    help: bool = _switch("Show this.")

    @property
    def keeps_trees(self) -> bool:
        return self.incremental and not self.force

    @property
    def has_debug_information(self) -> bool:
        return self.build_type in ("Debug", "RelWithDebInfo") or bool(self.sanitize)

    @property
    def sanitizers(self) -> list[str]:
        return sorted({name.strip() for name in self.sanitize.split(",")}) if self.sanitize else []


# Each option's flag, and argparse's keywords for it.
FLAGS = {
    f"--{item.name.replace('_', '-')}": item.metadata["argparse"] for item in dataclasses.fields(Options)
}
# The values of these flags are other programs' options, which argparse would take for wheelyard's.
_TAKE_OPTIONS = ("--cmake-arg", "--test-args")


@dataclass(frozen=True)
class Arguments:
    """The arguments after `--`, split into wheelyard's and the rest, which may be for the noxfile's other sessions."""

    ours: list[str]
    others: list[str]
    """The arguments that wheelyard does not know, and all that follow a second `--`."""

    @classmethod
    def split(cls, arguments: Sequence[str]) -> Arguments:
        ours: list[str] = []
        others: list[str] = []
        words = iter(arguments)
        for word in words:
            if word == "--":
                others += words
            elif word in _TAKE_OPTIONS:
                ours.append("=".join([word, *itertools.islice(words, 1)]))
            elif word == "-D" or "metavar" in FLAGS.get(word, {}):
                ours += [word, *itertools.islice(words, 1)]
            elif word.partition("=")[0] in FLAGS or word.startswith("-D") or word == "-h":
                ours.append(word)
            else:
                others.append(word)
        return cls(ours, others)

    def require_only_ours(self) -> None:
        if self.others:
            given = self.others[0].partition("=")[0]
            remedy = (
                suggest(given, FLAGS) if difflib.get_close_matches(given, FLAGS, cutoff=0.7) else _IF_UNKNOWN
            )
            raise ConfigError(f'unknown option "{given}"', remedy)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(message, "`nox -s plan -- --help` lists the options.")


def _parser() -> _Parser:
    parser = _Parser(usage="nox -s SESSION... -- [OPTION...]", add_help=False, allow_abbrev=False)
    for flag, keywords in FLAGS.items():
        flags = ["-h", flag] if flag == "--help" else [flag]
        parser.add_argument(*flags, **keywords)
    parser.add_argument("-D", dest="cmake_arg", action="append", type="-D{}".format, help=argparse.SUPPRESS)
    parser.set_defaults(**vars(Options()))
    return parser


def usage() -> str:
    return _parser().format_help()


def _words_of(variable: str) -> list[str]:
    try:
        arguments = Arguments.split(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise ConfigError(f"{variable}: {error}", "Quote it as for a POSIX shell.") from None
    arguments.require_only_ours()
    return arguments.ours


def _without_filters(words: Sequence[str]) -> list[str]:
    """Drop `--backend`, `--preset` and `--python`, which in one leg of a CI matrix would add the other legs' work."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--backend", "--preset", "--python")
    return parser.parse_known_args(words)[1]


def as_typed(arguments: Sequence[str]) -> Options:
    """Return the options of a command line that `parse` has accepted, without those that variables add."""
    return Options(**vars(_parser().parse_args(Arguments.split(arguments).ours)))


def unused_by(typed: Options, sessions: Collection[str]) -> ConfigError | None:
    """Return an error for the first option in `typed` that none of `sessions` uses, or None if there is no such option."""
    for item in dataclasses.fields(Options):
        only = item.metadata["only"]
        if getattr(typed, item.name) and only and set(only).isdisjoint(sessions):
            flag = f"--{item.name.replace('_', '-')}"
            return ConfigError(
                f"{flag} is only for {_names(only)}", "Add such a session, or drop the option."
            )
    return None


def parse(arguments: Sequence[str]) -> Options:
    """Read the options of a CI leg, then those of WHEELYARD_OPTIONS, and then those of the command line."""
    given = Arguments.split(arguments)
    given.require_only_ours()
    standing = _words_of("WHEELYARD_OPTIONS")
    if of_the_leg := _words_of(LEG_OPTIONS):
        standing = [*of_the_leg, *_without_filters(standing)]
    values = vars(_parser().parse_args([*standing, *given.ours]))
    for name, variable in _VARIABLES.items():
        values[name] = values[name] or os.environ.get(variable, "")
    options = Options(**values)
    if options.route:
        require_known([options.route], ("auto", *get_args(Route)), "--route: unknown value")
    if options.test_in:
        require_known([options.test_in], ("host", "container"), "--test-in: unknown value")
    if options.build_type:
        require_known([options.build_type], get_args(BuildType), "--build-type: unknown value")
    require_known(options.sanitizers, ("address", "undefined", "thread"), "--sanitize: unknown sanitizer")
    if {"address", "thread"} <= set(options.sanitizers):
        raise ConfigError("--sanitize: address and thread cannot share a process", "Run one after the other.")
    if options.reuse and options.force:
        raise ConfigError("--reuse keeps what --force repeats", "Give only one of them.")
    if options.jobs < 0:
        raise ConfigError(f"--jobs: {options.jobs} is negative", "Give 1 or more.")
    if options.yes and "--yes" not in given.ours:
        variable = LEG_OPTIONS if "--yes" in of_the_leg else "WHEELYARD_OPTIONS"
        raise ConfigError(
            f"{variable} has --yes", "Give it on the command line, so that no upload is an accident."
        )
    return options


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The cells and presets that a run works on."""

    cells: list[Cell]
    natives: list[NativeBuild]
    """The presets named by `--preset`, or else, without `--backend`, `--python` or `--here`, all declared presets."""
    named_pythons: frozenset[Python]
    named_backends: frozenset[Backend]
    waived_backends: frozenset[Backend]
    is_sample: bool = False
    unaffected: Sequence[Cell | NativeBuild] = ()
    """The cells and presets that `--affected` left out."""
    untested_backends: frozenset[Backend] = frozenset()
    """The backends that, with `--affected`, must be built and need not be tested."""
    elsewhere: Mapping[str, str] = field(default_factory=dict)
    """Why `--here` left out each cell, by its id."""

    @property
    def backends(self) -> list[Backend]:
        return list(dict.fromkeys(cell.backend for cell in self.cells))

    @property
    def why_elsewhere(self) -> list[str]:
        """A line for each reason that `--here` left cells out."""
        by_reason: dict[str, list[str]] = {}
        for cell, reason in self.elsewhere.items():
            by_reason.setdefault(reason, []).append(cell)
        return [
            f"--here leaves out {terminal.join_truncated(cells, 1)}: {reason}"
            for reason, cells in by_reason.items()
        ]


def select(plan: Plan, options: Options) -> Selection:
    """Apply the options' filters. A filter that matches nothing raises, and says what would match."""
    named_backends = _backends(plan, options.backend, "--backend")
    cells = [cell for cell in plan.cells if not named_backends or cell.backend in named_backends]
    cells = _for_architectures(cells, options.architecture)
    cells = _for_pythons(cells, options.python)
    if options.sanitize:
        cells = _for_sanitizers(cells)
    if options.sample:
        cells = _oldest_and_newest(cells)
    filters_cells = bool(options.backend or options.python or options.here or options.sanitize)

    presets = {native.preset: native for native in plan.natives}
    require_known(options.preset, presets, "--preset: unknown preset")
    natives = [presets[name] for name in dict.fromkeys(options.preset)]
    if not filters_cells:
        if options.preset:
            cells = []
        else:
            natives = [native for native in plan.natives if native.declared]
    if options.architecture:
        natives = [native for native in natives if native.backend.platform.arch in options.architecture]

    return Selection(
        cells=cells,
        natives=natives,
        named_pythons=frozenset(map(Python.parse, options.python)),
        named_backends=named_backends,
        is_sample=options.sample,
        waived_backends=_backends(plan, options.waive, "--waive"),
    )


def _backends(plan: Plan, names: Sequence[str], option: str) -> frozenset[Backend]:
    return frozenset(backend for name in names for backend in plan.find_backends(name, option))


def _for_architectures(cells: list[Cell], names: Sequence[str]) -> list[Cell]:
    available = [cell.backend.platform.arch for cell in cells]
    require_known(names, available, "--architecture: no selected backend is for")
    return [cell for cell in cells if not names or cell.backend.platform.arch in names]


def _for_sanitizers(cells: list[Cell]) -> list[Cell]:
    """Keep the cells that sanitizers work on: those for glibc and this machine's processor. They fail under qemu."""
    targets = {cell: cell.backend.platform.target for cell in cells}
    kept = [cell for cell, target in targets.items() if (target.libc, target.arch) == ("glibc", host.arch())]
    if not kept:
        raise ConfigError(
            f"--sanitize: no selected cell is for manylinux on {host.arch()}",
            "Select or declare such a backend.",
        )
    return kept


def _oldest_and_newest(cells: list[Cell]) -> list[Cell]:
    """Keep each backend's first and last CPython with the GIL or, if it has none, of the Pythons that it has."""
    kept: list[Cell] = []
    for backend in dict.fromkeys(cell.backend for cell in cells):
        own = [cell for cell in cells if cell.backend is backend]
        usual = [cell for cell in own if cell.python == Python(cell.python.minor)] or own
        kept += dict.fromkeys([usual[0], usual[-1]])
    return kept


def _for_pythons(cells: list[Cell], names: Sequence[str]) -> list[Cell]:
    available = [str(python) for python in sorted({cell.python for cell in cells})]
    for name in names:
        if name not in available:
            remedy = suggest(name, available)
            if re.fullmatch(NAME_PATTERN, name):
                remedy = f"Add it to `pythons`. {suggest('', available)}"
            raise ConfigError(f'--python: no selected cell has Python "{name}"', remedy)
    return [cell for cell in cells if not names or str(cell.python) in names]
