"""A script that imports the modules listed in a JSON file, and replaces the file's text with the outcome.

It runs in a test's environment, so it keeps to Python 3.8 and the standard library.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import json
import os
import re
import sys
import warnings
from pathlib import Path

_GIL_WARNING = re.compile(r"has been enabled to load module '([^']+)'")


def main(file: Path) -> None:
    request = json.loads(file.read_text("utf-8"))
    missing = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name in request["modules"]:
            try:
                _load(name)
            except (Exception, SystemExit) as error:
                if request["all_must_import"]:
                    raise
                missing[name] = _missing_module(error)
    needing_the_gil = [match[1] for item in caught if (match := _GIL_WARNING.search(str(item.message)))]
    answer = {
        "missing": {name: lacked for name, lacked in missing.items() if lacked},
        "has_gil": getattr(sys, "_is_gil_enabled", lambda: True)(),
        "needing_the_gil": needing_the_gil,
        "libc": _libc(),
    }
    file.write_text(json.dumps(answer), "utf-8")


def _libc() -> str:
    """Return the name and version of the glibc that this process runs on, `musl`, or "" away from Linux."""
    if not sys.platform.startswith("linux"):
        return ""
    try:
        return os.confstr("CS_GNU_LIBC_VERSION") or "musl"
    except (OSError, ValueError):
        return "musl"


def _missing_module(error: BaseException | None) -> str:
    """Return the name of the module whose absence led to an error, or an empty string."""
    while error:
        if isinstance(error, ModuleNotFoundError) and error.name:
            return error.name
        error = error.__cause__ or error.__context__
    return ""


def _load(name: str) -> None:
    """Import a module. For a `__main__`, run only its top-level imports, since importing it would run the program."""
    package, _, last = name.rpartition(".")
    if last != "__main__":
        importlib.import_module(name)
        return
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    module = ast.parse(Path(spec.origin).read_bytes())
    module.body = [node for node in module.body if isinstance(node, (ast.Import, ast.ImportFrom))]
    exec(compile(module, spec.origin, "exec"), {"__name__": name, "__package__": package})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
