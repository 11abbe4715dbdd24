"""Importing a wheel's modules where only the wheel's own dependencies are installed, and explaining a failure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import files, process
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.project.config import VerifySettings
from wheelyard.project.pythons import Python
from wheelyard.verify.evidence import Importable
from wheelyard.verify.executors.executor import Sandbox

_HELPER = "wheelyard_import_check"
_NUMPY_ABI = re.compile(
    r"compiled using NumPy 1\.x|numpy\.\w+ size changed|compiled against (NumPy C-)?A[BP]I version"
    r"|numpy\._?core\.multiarray failed to import|_ARRAY_API not found"
)
_NO_LIBRARY = re.compile(
    r"([\w.+-]+): cannot open shared object|Library not loaded: (?:\S*/)?([\w.+-]+)|loading shared library ([\w.+-]+)"
)
_NO_SYMBOL = re.compile(
    r"undefined symbol: (\w+)|[Ss]ymbol not found(?: in flat namespace|:) '?(\w+)|(\w+): symbol not found"
)
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")


@dataclass(frozen=True)
class _Outcome:
    """The result that import_check.py writes."""

    missing: dict[str, str]
    """Each module that failed to import because another module is missing, with the missing module's name."""
    has_gil: bool
    needing_the_gil: list[str]
    libc: str


@dataclass(frozen=True, kw_only=True)
class ImportChecks:
    """The import checks of one installed wheel. A check raises if it fails, and may return a note for the record."""

    sandbox: Sandbox
    env: Mapping[str, str]
    python: Python
    importable: Importable
    settings: VerifySettings

    def before_tests(self) -> tuple[str, str]:
        """Import the wheel before test requirements can hide an undeclared dependency.

        Return any note on the GIL, and the name of the C library that Python ran on.
        """
        try:
            outcome = self._import(self._first_modules(), all_must_import=True)
        except CommandError as error:
            message = "the wheel does not import with only its dependencies"
            remedy = import_remedy(error.output, self.importable.top_level, self.importable.files)
            error.message, error.remedy = message, remedy
            raise
        return self._judge_the_gil(outcome), outcome.libc

    def after_tests(self, used: Iterable[str], declared: Iterable[str]) -> str:
        """Import the modules in `used` with the test requirements removed, and return a note on the GIL, or "".

        Raise if a module needs an undeclared package, crashes, or turns the GIL back on. Other errors are ignored,
        since a module may rely on something that the tests had set up.
        """
        outcome = self._import(used, all_must_import=False)
        for module, lacked in outcome.missing.items():
            if canonicalize_name(lacked.partition(".")[0]) not in declared:
                raise WheelyardError(
                    f"the wheel's {module} imports {lacked}, which none of its dependencies brings",
                    "Declare it, as a dependency or in an extra. "
                    "If that module is only for tests, list its file in `verify.helpers`.",
                )
        return self._judge_the_gil(outcome)

    def without_extras(self) -> None:
        """Raise if a top-level package needs a module that a user who asks for no extra would lack."""
        packages = [name for name in self._first_modules() if "." not in name]
        for module, lacked in self._import(packages, all_must_import=False).missing.items():
            raise WheelyardError(
                f"{module} does not import without the wheel's extras: it needs {lacked}",
                "Declare that as a dependency, or list what must import in `verify.imports`.",
            )

    def _first_modules(self) -> Iterable[str]:
        if self.settings.imports is not None:
            return self.settings.imports
        if not self.importable.top_level:
            remedy = "If it holds only programs, set `verify.imports = []`."
            raise WheelyardError("the wheel has nothing to import", remedy)
        packages = [name for name in self.importable.top_level if name not in ("test", "tests")]
        return (*packages, *self.importable.extension_modules)

    def _import(self, modules: Iterable[str], *, all_must_import: bool) -> _Outcome:
        files.copy(Path(__file__).with_name("import_check.py"), self.sandbox.site_packages / f"{_HELPER}.py")
        env = {name: value for name, value in self.env.items() if name != "PYTHON_GIL"}
        with self.sandbox.scratch() as empty:
            file = empty / "modules.json"
            files.write_json(
                file, {"modules": list(dict.fromkeys(modules)), "all_must_import": all_must_import}
            )
            command: process.Argv = [self.sandbox.python, "-m", _HELPER, file]
            self.sandbox.run(command, what="the import", cwd=empty, env=env, timeout=self.settings.timeout)
            answer = files.read_state(file)
        if "has_gil" not in answer:
            raise CommandError("importing the wheel's modules ended Python", "No import may exit.")
        return _Outcome(**answer)

    def _judge_the_gil(self, outcome: _Outcome) -> str:
        """Raise or return a note if an import turned the GIL back on. Python names only the first such module."""
        if not self.python.free_threaded or not outcome.has_gil:
            return ""
        module = next(iter(outcome.needing_the_gil), "")
        if module and module.partition(".")[0] not in self.importable.top_level:
            return f"a dependency's {module} turns the GIL back on, which hides whether the wheel would"
        message = f"{module or 'a module'} turns the GIL back on"
        if self.settings.accept_gil:
            return f"{message}, which is accepted"
        raise WheelyardError(
            message, "Make it thread-safe and declare Py_MOD_GIL_NOT_USED, or set `verify.accept-gil = true`."
        )


def import_remedy(output: str, own_packages: Collection[str], own_files: Collection[str]) -> str:
    """Return the remedy for a failed import, or an empty string if its output shows no known cause.

    `own_packages` and `own_files` are the wheel's top-level packages and installed files.
    """
    output = "\n".join(line[:1000] for line in output.splitlines())  # so that a huge line costs no time
    if _NUMPY_ABI.search(output):
        return (
            "A module was built for another NumPy. If it is the wheel's, build with numpy>=2.0, which runs on 1.x "
            "too, or narrow the NumPy that the wheel admits."
        )
    if library := missing_library(output):
        return _library_remedy(library, own_files)
    if symbol := missing_symbol(output):
        if symbol.lstrip("_").startswith("Py"):
            return f"This Python has no {symbol}. Do not call it for this version."
        return f"Link the module with the library or the source file that defines {symbol}."
    if missing := _NO_MODULE.findall(output):
        if missing[-1].partition(".")[0] in own_packages:
            return f"The wheel lacks its own {missing[-1]}. Have the build install it."
        return "Declare what it needs as a dependency, or list what must import in `verify.imports`."
    return ""


def missing_library(output: str) -> str:
    """Return the library that a loader's error says it could not find, or ""."""
    match = _NO_LIBRARY.search(output)
    return "".join(filter(None, match.groups())) if match else ""


def missing_symbol(output: str) -> str:
    """Return the symbol that a loader's error says it could not bind, or ""."""
    match = _NO_SYMBOL.search(output)
    return "".join(filter(None, match.groups())) if match else ""


def _library_remedy(name: str, own_files: Collection[str]) -> str:
    if name.startswith("libpython"):
        return "A module must not link to libpython. With CMake, find `Development.Module` and link `Python::Module`."
    if paths := [path for path in own_files if path.rpartition("/")[2] == name]:
        return f"The wheel has {paths[0]}, but no search path reaches it. Set an RPATH from $ORIGIN or @loader_path."
    return f"The wheel leaves out {name}. Have it bundled, or add the package that has it to `requires`."
