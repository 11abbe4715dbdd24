"""A script that loads the parts of an installed wheel, one after another, and writes what happens to a journal.

It runs in a test's environment, so it keeps to Python 3.8 and the standard library. The journal gets a line as each part
ends, so the part after the last line is the one that crashed or hung.
"""

from __future__ import annotations

import contextlib
import dis
import errno
import faulthandler
import fnmatch
import functools
import importlib
import inspect
import json
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctypes import CDLL

_SITE = Path(__file__).parent
_NO_LOAD = getattr(os, "RTLD_NOLOAD", 0)


def _target(module: str, *attributes: str) -> object:
    return functools.reduce(getattr, attributes, importlib.import_module(module))


def _import(module: str, *attributes: str) -> None:
    """Import a module, or find a plugin. The program that loads a plugin may take its attributes for submodules."""
    importlib.import_module(module)
    try:
        _target(module, *attributes)
    except AttributeError:
        importlib.import_module(".".join([module, *attributes]))


def _command(module: str, *attributes: str) -> None:
    if not callable(_target(module, *attributes)):
        raise TypeError(f"{'.'.join([module, *attributes])} is not a function")


def _script(file: str, package: str, imports: str, text: str = "") -> None:
    """Compile a file, or else its given text, and run only some of its import statements."""
    compile(text or (_SITE / file).read_bytes(), file, "exec", dont_inherit=True)
    exec(compile(imports, file, "exec", dont_inherit=True), {"__name__": "script", "__package__": package})


def _library(file: str, *symbols: str) -> None:
    """Load a library, which binds every symbol. Look `symbols` up too, since an import may have loaded it lazily."""
    import ctypes  # a Python may have been built without it

    library = ctypes.CDLL(str(_SITE / file))
    for symbol in symbols:
        if not _defines(library, symbol) and not any(
            _defines(other, symbol) for other in _loaded_libraries()
        ):
            raise OSError(f"{file}: undefined symbol: {symbol}")


def _defines(library: CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except AttributeError:
        return False
    return True


def _loaded_libraries() -> Iterator[CDLL]:
    import ctypes

    yield ctypes.CDLL(None)
    for path in set(
        re.findall(r"(?m) (/.*\.so[.\d]*)$", Path("/proc/self/maps").read_text("utf-8", "replace"))
    ):
        with contextlib.suppress(OSError):
            yield ctypes.CDLL(path, _NO_LOAD)


def _version(module: str) -> object:
    return vars(importlib.import_module(module)).get("__version__")


_ACTIONS: dict[str, Any] = {
    "import": _import,
    "command": _command,
    "script": _script,
    "library": _library,
    "version": _version,
}


class _PlainSystem:
    """An audit hook that denies the wheel's code what this machine has and a user's may lack.

    That is the right to write to the installed package, and any library that the wheel's tag does not promise.
    """

    def __init__(self, packages: list[str], libraries: list[str]) -> None:
        self._packages = packages
        self._libraries = libraries
        self._access = os.access

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and self._is_own(arguments[0]) and not Path(os.fsdecode(arguments[0])).is_dir():
            raise PermissionError(errno.EACCES, "a user may not write to an installed package", arguments[0])
        if event == "ctypes.dlopen" and self._is_called_by_the_wheel() and self._may_be_absent(arguments[0]):
            raise OSError(f"{arguments[0]}: cannot open shared object file: not every system has it")

    def access(self, path: Any, mode: int, **options: Any) -> bool:
        """Answer as `os.access` does where the package is read-only."""
        return not (mode & os.W_OK and self._is_own(path)) and self._access(path, mode, **options)

    def _is_own(self, path: Any) -> bool:
        parts = () if isinstance(path, int) else Path(os.fsdecode(path)).parts
        if parts[: len(_SITE.parts)] != _SITE.parts or "__pycache__" in parts:
            return False
        return any(name.partition(".")[0] in self._packages for name in parts[len(_SITE.parts) :][:1])

    def _is_called_by_the_wheel(self) -> bool:
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if frame.f_globals.get("__name__") not in (__name__, "ctypes"):
                return self._is_own(frame.f_code.co_filename)
        return False

    def _may_be_absent(self, name: Any) -> bool:
        if not isinstance(name, str) or not name or Path(name).name != name:
            return False
        is_promised = any(fnmatch.fnmatch(name, pattern) for pattern in self._libraries)
        return not is_promised and not any(_SITE.rglob(name))


def _describe(error: BaseException, request: dict[str, Any]) -> dict[str, Any]:
    innermost = error.__traceback__
    while innermost and innermost.tb_next:
        innermost = innermost.tb_next
    assert innermost
    code = innermost.tb_frame.f_code
    was_raised = any(
        step.offset == innermost.tb_lasti and step.opname == "RAISE_VARARGS"
        for step in dis.get_instructions(code)
    )
    missing = _missing_module(error)
    return {
        "error": f"{type(error).__name__}: {error}",
        "types": [kind.__name__ for kind in type(error).__mro__],
        "missing": missing,
        "is_for_another_system": missing.partition(".")[0]
        in getattr(sys, "stdlib_module_names", request["standard"]),
        "is_deliberate": was_raised and code.co_name == "<module>",
    }


def _missing_module(error: BaseException | None) -> str:
    while error:
        if isinstance(error, ModuleNotFoundError) and error.name:
            return error.name
        error = error.__cause__ or error.__context__
    return ""


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text("utf-8"))
    del sys.argv[1:]
    warnings.simplefilter("ignore")
    own_process = os.getpid()
    system = _PlainSystem(request["packages"], request["libraries"])
    sys.addaudithook(system)
    os.access = system.access
    with (folder / "journal").open("w", 1, "utf-8") as journal, (folder / "crash").open("w") as crash:
        faulthandler.enable(crash)
        for action, *arguments in request["parts"]:
            faulthandler.dump_traceback_later(request["seconds"], exit=True, file=crash)
            outcome: dict[str, Any] = {}
            try:
                value = _ACTIONS[action](*arguments)
                outcome["value"] = value if isinstance(value, str) else ""
            except BaseException as error:
                outcome = _describe(error, request)
            if os.getpid() != own_process:
                break
            journal.write(json.dumps(outcome) + "\n")
    os._exit(0)  # a module may have started a thread that never ends


if __name__ == "__main__":
    main(Path(sys.argv[1]))
