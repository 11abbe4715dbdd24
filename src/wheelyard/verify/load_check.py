"""A script that loads the parts of an installed wheel, one after another, and writes what happens to a journal.

It runs in a test's environment, so it keeps to Python 3.8 and the standard library. The journal gets a line as each part
ends, so the part after the last line is the one that crashed or hung.
"""

from __future__ import annotations

import ctypes
import dis
import faulthandler
import functools
import importlib
import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any

_SITE = Path(__file__).parent


def _import(module: str, *attributes: str) -> object:
    return functools.reduce(getattr, attributes, importlib.import_module(module))


def _command(module: str, *attributes: str) -> None:
    if not callable(_import(module, *attributes)):
        raise TypeError(f"{'.'.join([module, *attributes])} is not a function")


def _script(file: str, package: str, imports: str, text: str = "") -> None:
    """Compile a file, or else its given text, and run only some of its import statements."""
    compile(text or (_SITE / file).read_bytes(), file, "exec", dont_inherit=True)
    exec(compile(imports, file, "exec", dont_inherit=True), {"__name__": "script", "__package__": package})


def _library(file: str) -> None:
    ctypes.CDLL(str(_SITE / file))  # which binds every symbol at once


def _version(module: str) -> object:
    return vars(importlib.import_module(module)).get("__version__")


_ACTIONS: dict[str, Any] = {
    "import": _import,
    "command": _command,
    "script": _script,
    "library": _library,
    "version": _version,
}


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
