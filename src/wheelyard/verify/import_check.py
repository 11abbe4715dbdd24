"""Runs in a test's environment, and imports the modules that a JSON file lists. It adds what it saw to that file.

It keeps to Python 3.8 and the standard library.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import json
import re
import sys
import warnings
from pathlib import Path

_GIL_WARNING = re.compile(r"has been enabled to load module '([^']+)'")


def missing_module(error: BaseException | None) -> str:
    """The module whose absence led to an error, if any did."""
    while error:
        if isinstance(error, ModuleNotFoundError) and error.name:
            return error.name
        error = error.__cause__ or error.__context__
    return ""


def load(name: str) -> None:
    """To import a `__main__` would run the program, so only its own import statements are run."""
    package, _, last = name.rpartition(".")
    if last != "__main__":
        importlib.import_module(name)
        return
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    module = ast.parse(Path(spec.origin).read_bytes())
    module.body = [node for node in module.body if isinstance(node, (ast.Import, ast.ImportFrom))]
    exec(compile(module, spec.origin, "exec"), {"__name__": name, "__package__": package})


def main(file: Path) -> None:
    request = json.loads(file.read_text("utf-8"))
    missing = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name in request["modules"]:
            try:
                load(name)
            except (Exception, SystemExit) as error:
                if request["all_must_import"]:
                    raise
                missing[name] = missing_module(error)
    needing_the_gil = [match[1] for item in caught if (match := _GIL_WARNING.search(str(item.message)))]
    answer = {
        "missing": {name: lacked for name, lacked in missing.items() if lacked},
        "has_gil": getattr(sys, "_is_gil_enabled", lambda: True)(),
        "needing_the_gil": needing_the_gil,
    }
    file.write_text(json.dumps(answer), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
