"""Checks that a wheel has the modules, data and stubs that its packages have in the source, and that it uses."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from wheelyard.audit import python_code
from wheelyard.audit.contents import Contents, installed_path, is_library
from wheelyard.audit.findings import Finding, Rules, Source
from wheelyard.project.ownership import Ownership, is_beside_the_code

_MODULE_SOURCES = (".py", ".pyx")
_IMPORT_FUNCTIONS = ("import_module", "__import__")
_WORD = re.compile(r"\w+")
_ASKS_IF_IT_EXISTS = re.compile(r"\b(exists|is_?file|is_?dir)\(")
_FINDS_ITS_OWN_FILES = re.compile(r"__file__|__path__|\bresources\b|_resources|pkgutil")


@dataclass
class _LeftOut:
    """The parts of the source's packages that a wheel lacks. Each has its path in the source."""

    modules: dict[str, str] = field(default_factory=dict)
    """The modules, by the names that import them."""
    data: dict[str, str] = field(default_factory=dict)
    """The other files, and whole folders of them, by their last names."""


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    if not rules.source:
        return
    installed = {installed_path(name): name for name in contents.members}
    in_source = _packages_in(rules.source, installed)
    ownership = Ownership({path.partition("/")[0] for path in installed}, rules.config.verify.helpers)
    yield from _check_stubs(in_source, installed)

    absent = {path: at for path, at in in_source.items() if path not in installed}
    left_out = _left_out(
        {path: at for path, at in absent.items() if not ownership.is_for_tests(path)}, installed
    )
    words = {_WORD.findall(name)[-1] for name in left_out.modules}
    words |= {word for name in left_out.data for word in _WORD.findall(name)[:1]}
    own_code = [path for path in installed if path.endswith(".py") and not ownership.is_for_tests(path)]
    texts = contents.texts(map(installed.__getitem__, own_code))
    uses = [
        use
        for path, text in zip(own_code, texts, strict=True)
        if words and not words.isdisjoint(_WORD.findall(text))
        for use in _uses(path, text, left_out)
    ]
    yield from (finding for finding, context in uses if not context.is_guarded)
    unused = set(rules.source.files) - {finding.file for finding, _ in uses}
    yield from _check_public_modules(left_out, unused)


def _packages_in(source: Source, installed: dict[str, str]) -> dict[str, str]:
    """Map the path that each file of the source's packages would have in the wheel to its path in the source.

    Modules that git ignores count too, since a build from the checkout would pack them.
    """
    top_level = {path.partition("/")[0] for path in installed if "/" in path}
    candidates: dict[str, dict[str, str]] = {}
    for path in source.files:
        parts = path.split("/")
        for depth, folder in enumerate(parts[:-1]):
            if folder in top_level:
                candidates.setdefault("/".join(parts[: depth + 1]), {})["/".join(parts[depth:])] = path

    def shared(folder: str) -> int:
        return sum(path in installed for path in candidates[folder] if path.endswith(".py"))

    # Of the folders with a package's name, the one that shares the most modules with the wheel is that package.
    packages = {
        posixpath.basename(folder): folder for folder in sorted(filter(shared, candidates), key=shared)
    }
    found = {}
    for name, folder in packages.items():
        for file in (source.root / folder).rglob("*.py"):
            within = file.relative_to(source.root / folder).as_posix()
            found[f"{name}/{within}"] = f"{folder}/{within}"
        found |= candidates[folder]
    return found


def _left_out(absent: dict[str, str], installed: dict[str, str]) -> _LeftOut:
    # A module may have been compiled, and a file may have been installed in another folder.
    modules = (
        python_code.module_name(path)
        for path in installed
        if path.endswith((".py", ".pyc")) or is_library(path)
    )
    offered = {parent for module in modules for parent in python_code.with_parents(module)}
    names = {part for path in installed for part in path.split("/")}
    left_out = _LeftOut()
    for path, in_source in sorted(absent.items()):
        if path.endswith(_MODULE_SOURCES):
            *packages, module = python_code.with_parents(python_code.module_name(path))
            if module and module not in offered:
                left_out.modules[module] = in_source
            for package in set(packages) - offered:  # it may have no `__init__.py`
                left_out.modules.setdefault(package, in_source)
        else:
            left_out.data |= {name: in_source for name in path.split("/") if name not in names}
    return left_out


def _uses(path: str, text: str, left_out: _LeftOut) -> Iterator[tuple[Finding, python_code.Context]]:
    """Yield a finding for each use that a module makes of something left out, with the conditions of that use."""
    tree = python_code.parse(text)
    finds_files = _FINDS_ITS_OWN_FILES.search(text)
    statements = [
        item for item in python_code.statements(tree.body if tree else []) if not item[1].is_for_type_checkers
    ]
    for node, context in statements:
        imported = [*python_code.imported_by(node, path), *_imported_by_calls(node, path)]
        if module := next((name for name in imported if name in left_out.modules), None):
            yield Finding("missing-module", left_out.modules[module], f"{path} imports {module}"), context
        for name in _names_in_paths(node) if finds_files else ():
            if name in left_out.data:
                finding = Finding("missing-data", left_out.data[name], f"{path} names {name}")
                yield (
                    finding,
                    python_code.Context(is_guarded=True) if _is_optional(node, statements) else context,
                )


def _is_optional(node: ast.AST, statements: list[tuple[ast.AST, python_code.Context]]) -> bool:
    """Return whether code asks if the path in a statement exists, or makes a guarded use of the variable that holds it."""
    if not isinstance(node, (ast.Assign, ast.AnnAssign)):
        return False
    variable = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    for other, context in statements:
        names = (part for part in ast.walk(other) if isinstance(part, (ast.Name, ast.Attribute)))
        if variable in map(ast.unparse, names) and (
            context.is_guarded or _ASKS_IF_IT_EXISTS.search(ast.unparse(other))
        ):
            return True
    return False


def _check_public_modules(left_out: _LeftOut, unused: Collection[str]) -> Iterator[Finding]:
    """Yield a finding for each module that is left out and that only users would import.

    A lone module is only a warning, since packages often hold the scripts that build them.
    """
    for module, file in left_out.modules.items():
        package, _, name = module.rpartition(".")
        is_public = not any(
            part.startswith("_") or is_beside_the_code(part) for part in module.split(".")[1:]
        )
        if is_public and file in unused and package not in left_out.modules:
            if file.endswith(f"/{name}/__init__.py"):
                yield Finding("missing-module", file, f"users cannot import the package {module}")
            elif file.endswith(f"/{name}.py"):
                yield Finding("missing-module", file, f"users cannot import {module}", "warning")


def _imported_by_calls(node: ast.AST, path: str) -> Iterator[str]:
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and _function_name(call) in _IMPORT_FUNCTIONS:
            for name in _texts(call.args[:1]):
                yield from python_code.with_parents(python_code.absolute_name(name, path))


def _names_in_paths(node: ast.AST) -> Iterator[str]:
    """Yield the last name of each string that is written like a file's path, or that is joined to a path."""
    for part in ast.walk(node):
        joined: list[str] = []
        if isinstance(part, ast.BinOp) and isinstance(part.op, ast.Div):
            joined = _texts([part.right])
        elif isinstance(part, ast.Call) and _function_name(part) in ("join", "joinpath"):
            joined = _texts(part.args)
        for text in (*joined, *(text for text in _texts([part]) if "." in text)):
            yield posixpath.basename(text.rstrip("/"))


def _texts(nodes: list[ast.expr] | list[ast.AST]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _function_name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _check_stubs(in_source: dict[str, str], installed: dict[str, str]) -> Iterator[Finding]:
    for marker in in_source:
        if marker.endswith("/py.typed"):
            folder = marker.removesuffix("py.typed")
            stubs = [path for path in in_source if path.startswith(folder) and path.endswith(".pyi")]
            if stubs and not any(path.startswith(folder) and path.endswith(".pyi") for path in installed):
                message = f"the wheel has none of the stubs in {posixpath.dirname(in_source[marker])}"
                yield Finding("missing-stubs", in_source[stubs[0]], message, "warning")
