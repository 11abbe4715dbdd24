"""Loading every part of an installed wheel, in processes that may crash or hang, and judging what fails."""

from __future__ import annotations

import contextlib
import functools
import json
import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard.audit import contents, libraries
from wheelyard.audit.contents import library_matches
from wheelyard.audit.findings import Finding
from wheelyard.base import files, terminal
from wheelyard.base.errors import CommandError
from wheelyard.verify import imports
from wheelyard.verify.evidence import Importable
from wheelyard.verify.executors.executor import Sandbox
from wheelyard.verify.parts import Need, Part

_HELPER = "wheelyard_load_check"
# One part may take this share of `verify.timeout`.
_SHARE_OF_THE_TIMEOUT = 0.1
_LEAST_SECONDS = 5
_MOST_FAULTS = 20
_LONGEST_MESSAGE = 300
# These are the errors that code for another system ends in, as `ctypes.windll` does on Linux.
_ON_ANOTHER_SYSTEM = {"ImportError", "AttributeError", "OSError", "SyntaxError", "AssertionError"}
_SYSTEMS_BY_WORD = {
    **dict.fromkeys(("macos", "macosx", "osx", "darwin"), "macos"),
    **dict.fromkeys(("windows", "win32"), "windows"),
    **dict.fromkeys(("cuda", "gpu"), "cuda"),
    "linux": "linux",
}
_NEEDS_A_NEWER_GLIBC = re.compile(r"version `GLIBC_[\w.]+' not found \(required by ([^)]+)\)")


@dataclass(frozen=True)
class Outcome:
    """What came of trying a part, as load_check.py describes it."""

    value: str = ""
    error: str = ""
    types: Sequence[str] = ()
    """The names of the exception's class and of its base classes."""
    missing: str = ""
    """The module whose absence led to the error."""
    is_for_another_system: bool = False
    """Whether the missing module is in the standard library of other systems, as `winreg` is."""
    is_deliberate: bool = False
    """Whether a `raise` or an `assert` at the top level of a module stopped the import."""


@dataclass(frozen=True)
class Trial:
    """A sandbox in which to try a wheel's parts."""

    sandbox: Sandbox
    env: Mapping[str, str]
    timeout: int
    packages: Sequence[str] = ()
    """The wheel's top-level names, whose code is denied what a user's system may lack."""
    system_libraries: Sequence[str] = ("*",)
    """Patterns of the libraries that such code may load by name."""

    def outcomes(self, parts: Sequence[Part]) -> list[Outcome]:
        """Try parts in order, in one process. After a part that ends the process, go on in a new one."""
        files.copy(Path(__file__).with_name("load_check.py"), self.sandbox.site_packages / f"{_HELPER}.py")
        found: list[Outcome] = []
        while len(found) < len(parts):
            found += self._until_it_ends(parts[len(found) :])
        return found

    def _until_it_ends(self, parts: Sequence[Part]) -> list[Outcome]:
        seconds = max(self.timeout * _SHARE_OF_THE_TIMEOUT, _LEAST_SECONDS)
        request = {
            "parts": [[part.action, *part.arguments] for part in parts],
            "seconds": seconds,
            "packages": self.packages,
            "libraries": self.system_libraries,
            # Pythons before 3.10 cannot list their own.
            "standard": sorted(sys.stdlib_module_names),
        }
        with self.sandbox.scratch() as folder:
            files.write_json(folder / "request.json", request)
            ending = Outcome(error="it exits", types=["SystemExit"])
            try:
                command: list[str | Path] = [self.sandbox.python, "-m", _HELPER, folder]
                self.sandbox.run(command, what="Python", cwd=folder, env=self.env, timeout=self.timeout)
            except CommandError as error:
                if not (folder / "crash").exists():
                    raise
                crash = (folder / "crash").read_text("utf-8", "replace").partition("\n")[0]
                hung = f"it had not ended after {seconds:g} s" if crash.startswith("Timeout") else ""
                ending = Outcome(error=hung or crash or error.message)
            found = [
                Outcome(**json.loads(line)) for line in (folder / "journal").read_text("utf-8").splitlines()
            ]
        return found if len(found) == len(parts) else [*found, ending]


@dataclass(frozen=True, kw_only=True)
class Judge:
    """The rules for which failures to load are faults of a wheel."""

    wheel: Path
    importable: Importable
    declared: Collection[str]
    """The distributions that the wheel asks for on any system, with any extra that is for users."""
    installed: Collection[str]
    systems: Collection[str]
    """The wheel's system, and "cuda" if it is built for that."""
    accepts: Callable[[Finding], bool]

    def findings(self, trial: Trial, parts: Sequence[Part], version: Version | None) -> Iterator[Finding]:
        """Try the parts, and yield the faults. Compare each package's `__version__` with `version`, if that is given."""
        packages = [part for part in parts if part.action == "import" and "." not in part.arguments[0]]
        versions = [
            Part(part.file, "version", part.arguments[:1]) for part in packages if not part.entry_point
        ]
        outcomes = trial.outcomes([*parts, *versions])
        faults = 0
        for part, outcome in zip(parts, outcomes, strict=False):
            finding = self._finding(part, outcome)
            if finding and finding.severity == "error" and not self.accepts(finding):
                # Parts can disturb each other, so a fault counts only if it also shows in a new process.
                finding = self._finding(part, trial.outcomes([*packages, part])[-1])
                faults += bool(finding)
            if finding:
                yield finding
            if faults == _MOST_FAULTS:
                return
        if version and len(versions) == 1:
            yield from _check_version(versions[0].file, outcomes[-1].value, version)

    def _finding(self, part: Part, outcome: Outcome) -> Finding | None:
        if not outcome.error or "SystemExit" in outcome.types or _is_beyond_this_machine(outcome.error):
            return None
        if part.action == "library":
            return self._for_library(part, outcome)
        # A name is no reason for a module not to compile: `windows.py` may hold window functions.
        is_by_name = "SyntaxError" not in outcome.types and self._is_named_for_another_system(part)
        may_be_for_another = part.need == Need.ON_SOME_SYSTEMS or is_by_name
        if may_be_for_another and not _ON_ANOTHER_SYSTEM.isdisjoint(outcome.types):
            return None
        if outcome.is_for_another_system:
            return None
        package = outcome.missing.partition(".")[0]
        if package and package not in self.importable.top_level:
            if outcome.is_deliberate and not part.entry_point:  # the module tells users what to install
                return None
            return self._for_missing_package(part, package)
        if part.entry_point:
            return Finding("broken-entry-point", part.file, f"{part.entry_point} fails: {_shown(outcome)}")
        if outcome.is_deliberate and not outcome.missing:  # the module says that it is not for this system
            return None
        if library := imports.missing_library(outcome.error):
            message = f"it loads {library}, which is neither in the wheel nor on every system"
            return Finding("missing-library", part.file, message)
        return Finding("broken-module", part.file, _shown(outcome))

    def _is_named_for_another_system(self, part: Part) -> bool:
        words = re.split(r"[/_.]", part.file.partition("/")[2].lower())
        return any(word in _SYSTEMS_BY_WORD and _SYSTEMS_BY_WORD[word] not in self.systems for word in words)

    def _for_library(self, part: Part, outcome: Outcome) -> Finding | None:
        """Return a library's fault. The audit has judged the libraries that it needs, and what the wheel's others define."""
        if outcome.missing == "_ctypes":
            return Finding(
                "broken-library", part.file, "it was not tried, since this Python has no ctypes", "warning"
            )
        symbol = imports.missing_symbol(outcome.error)
        if symbol and symbol.lstrip("_") not in self._defined_in_the_wheel:
            return Finding(
                "undefined-symbol", part.file, f"it uses {symbol}, which nothing defines when it is loaded"
            )
        return None if outcome.types else Finding("broken-library", part.file, _shown(outcome))

    @functools.cached_property
    def _defined_in_the_wheel(self) -> set[str]:
        slices = contents.read_binaries(self.wheel).slices()
        return {symbol.lstrip("_") for _, binary in slices for symbol in binary.exports}

    def _for_missing_package(self, part: Part, package: str) -> Finding | None:
        if part.need < Need.ALWAYS or canonicalize_name(package) in self.declared:
            return None
        message = f"it imports {package}, which none of the wheel's dependencies brings"
        # A distribution's name does not tell which packages it brings.
        if absent := sorted(set(self.declared).difference(self.installed)):
            return Finding(
                "undeclared-import",
                part.file,
                f"{message}, unless {terminal.join_truncated(absent)} does",
                "warning",
            )
        return Finding("broken-entry-point" if part.entry_point else "undeclared-import", part.file, message)


def too_new_outside(output: str, own_files: Collection[str]) -> str:
    """Return a library from outside the wheel that some output shows to need a newer glibc than it ran on, or ""."""
    needing = _NEEDS_A_NEWER_GLIBC.findall(output)
    own_names = {posixpath.basename(path) for path in own_files} if needing else set()
    return next((str(path) for path in needing if posixpath.basename(path) not in own_names), "")


def only_on_the_oldest(
    parts: Sequence[Part], oldest: Iterable[Outcome], usual: Iterable[Outcome], own_files: Collection[str]
) -> Iterator[Finding]:
    """Yield a finding for each library that loads on the usual system, and not on the oldest that its tag names."""
    for part, on_oldest, on_usual in zip(parts, oldest, usual, strict=True):
        other_library = too_new_outside(on_oldest.error, own_files) or imports.missing_library(
            on_oldest.error
        )
        if on_oldest.error and not other_library and not on_usual.error:
            yield Finding("broken-library", part.file, f"on the tag's own glibc, {_shown(on_oldest)}")


def broken_libraries(parts: Sequence[Part], outcomes: Iterable[Outcome]) -> Iterator[Finding]:
    """Yield a finding for each library that did not load alone, unless it lacks one that a dependency may bring.

    The audit has already refused a wheel that needs a library which nothing could bring.
    """
    for part, outcome in zip(parts, outcomes, strict=True):
        if outcome.error and not imports.missing_library(outcome.error):
            yield Finding("broken-library", part.file, _shown(outcome))


def _is_beyond_this_machine(error: str) -> bool:
    """Return whether an error comes from the lack of a GPU's driver, or of a newer processor's instructions."""
    return "Illegal instruction" in error or library_matches(
        imports.missing_library(error), libraries.DRIVER_LIBRARIES
    )


def _check_version(file: str, stated: str, version: Version) -> Iterator[Finding]:
    with contextlib.suppress(InvalidVersion):
        if Version(stated).base_version != version.base_version and Version(stated) != version:
            yield Finding(
                "version-mismatch", file, f"its __version__ is {stated}, in the release {version}", "warning"
            )


def _shown(outcome: Outcome) -> str:
    return re.sub(r"[^\s(']*/site-packages/", "", " ".join(outcome.error.split()))[:_LONGEST_MESSAGE]
