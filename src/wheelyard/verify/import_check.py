"""Runs in a test's environment, and imports the modules that a JSON file lists. It adds what it saw to that file.

It keeps to Python 3.8 and the standard library.
"""

from __future__ import annotations

import importlib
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


def main(file: Path) -> None:
    request = json.loads(file.read_text("utf-8"))
    missing = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name in request["modules"]:
            try:
                importlib.import_module(name)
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
