"""Reading a Python module without running it: what it imports, on what conditions, and whether it is a script."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

_CATCHES_ABSENCE = re.compile(r"ImportError|NotFound|OSError|IOError|Exception")
_ASKS_ABOUT_THE_SYSTEM = re.compile(r"\b(sys|os|platform)\b|exists|is_?file|is_?dir")


@dataclass(frozen=True)
class Context:
    """The conditions on which a statement runs."""

    is_guarded: bool = False
    """Whether it runs only on some systems, or its failure is caught."""
    is_deferred: bool = False
    """Whether it is in a function."""
    is_for_type_checkers: bool = False


def is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def module_name(path: str) -> str:
    """Return the name that imports an installed file, or an empty string if no name does."""
    *packages, file = path.split("/")
    stem = file.partition(".")[0]
    name = ".".join(packages if stem == "__init__" else [*packages, stem])
    return name if is_module_name(name) else ""


def with_parents(module: str) -> list[str]:
    """Return the modules that importing one imports, as `a` and `a.b` for `a.b`."""
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def parse(text: str) -> ast.Module | None:
    """Return a module's syntax tree, or None if this Python cannot parse it. `verify` compiles it with the right one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def statements(body: Iterable[ast.stmt], context: Context = Context()) -> Iterator[tuple[ast.AST, Context]]:
    """Yield each simple statement in a body, and each expression in the head of a compound one, with its context."""
    for node in body:
        if not hasattr(node, "body") and not isinstance(node, ast.Match):
            yield node, context
            continue
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            yield from statements(node.body, replace(context, is_guarded=True, is_for_type_checkers=True))
            yield from statements(node.orelse, context)
            continue
        inner = _context_within(node, context)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                yield from statements([child], inner)
            elif isinstance(child, (ast.ExceptHandler, ast.match_case)):
                yield from statements(child.body, inner)
            else:
                yield child, inner


def imported_by(node: ast.AST, path: str) -> list[str]:
    """Return the absolute names that a statement in an installed file imports, with their parents.

    `from a import b` gives `a.b` too, though that may be no module.
    """
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        base = absolute_name("." * node.level + (node.module or ""), path)
        names = [f"{base}.{alias.name}" for alias in node.names]
    else:
        return []
    return [module for name in names for module in with_parents(name)]


def absolute_name(name: str, path: str) -> str:
    """Return the absolute form of a module's name, as an installed file would import it."""
    rest = name.lstrip(".")
    level = len(name) - len(rest)
    packages = path.split("/")[:-level] if level else []
    return ".".join(filter(None, [*packages, rest]))


def is_main_block(node: ast.AST) -> bool:
    """Return whether a statement is `if __name__ == "__main__":`."""
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)


def acts(node: ast.AST) -> bool:
    """Return whether a module's statement does more than define names when the module is imported."""
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)
    if is_main_block(node):
        return False
    if isinstance(node, (ast.If, ast.Try, ast.ExceptHandler)):
        return any(map(acts, ast.iter_child_nodes(node)))
    return isinstance(node, (ast.For, ast.While, ast.With))


def _context_within(node: ast.stmt, outer: Context) -> Context:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return replace(outer, is_deferred=True)
    return replace(outer, is_guarded=outer.is_guarded or _guards(node, outer))


def _guards(node: ast.stmt, context: Context) -> bool:
    if isinstance(node, ast.If):
        # Outside a function, a condition can hardly be about anything but the system.
        return not context.is_deferred or bool(_ASKS_ABOUT_THE_SYSTEM.search(ast.unparse(node.test)))
    if isinstance(node, ast.Try):
        caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers]
        return any(map(_CATCHES_ABSENCE.search, caught))
    if isinstance(node, ast.With):
        return any(_CATCHES_ABSENCE.search(ast.unparse(item)) for item in node.items)
    return False
