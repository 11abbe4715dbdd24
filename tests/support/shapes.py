"""The small projects that the manual's recipes are tested on."""

import json
import re

from support.projects import FILES, PYPROJECT, ROOT, Project
from wheelyard.base import files

_SECTIONS = re.findall(
    r"(?s)\n## ([^\n]+)\n(.*?)```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8")
)
RECIPES = {title: table for title, _, table in _SECTIONS}
CMAKE_IN_RECIPES = {
    title: "".join(re.findall(r"(?s)```cmake\n(.*?)```", text)) for title, text, _ in _SECTIONS
}
WITH_NO_BACKEND = {
    "target": "A packing target",
    "component": "An install component",
    "script": "A script in the build tree",
}


def without_backend(root, shape):
    """One of the projects in tests/shapes, with the tiny project's code and tests. It has no noxfile or pyproject.toml."""
    shared = {name: text for name, text in FILES.items() if name not in ("noxfile.py", "CMakeLists.txt")}
    folder = ROOT / "tests/shapes" / shape
    own = {name: (folder / name).read_bytes() for name in files.sizes(folder)}
    return Project(root).write(shared | own)


def configured(root, shape, table):
    return without_backend(root, shape).write({"noxfile.py": FILES["noxfile.py"], "pyproject.toml": table})


def _for_table(root, table):
    """A project that has what a recipe's table names."""
    names = dict.fromkeys(re.findall(r'(?:preset = "|wheelyard\.native\.)([\w-]+)', table))
    if "cmake-wheel" in table:
        made = configured(root, "component", table)
        listed = [{"name": name, "cacheVariables": {"ENABLE_PYTHON": name != "core"}} for name in names]
    else:
        made = Project.tiny(root).write({"pyproject.toml": f"{PYPROJECT}\n{table}"})
        listed = [{"name": name} for name in names]
    return made.write({"CMakePresets.json": json.dumps({"version": 6, "configurePresets": listed})})


def recipe(root, title, *swaps):
    """Return a project for a recipe of the manual. Each swap is a pattern in its table, and what replaces that."""
    table = RECIPES[title]
    for old, new in swaps:
        table, count = re.subn(old, new, table)
        assert count, old
    return _for_table(root, table)
