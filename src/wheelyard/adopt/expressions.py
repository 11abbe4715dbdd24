"""Evaluating GitHub's `${{ }}` expressions, as far as a workflow's own text decides them.

An expression is rewritten as Python's syntax, parsed, and walked. Nothing is executed.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<text>'(?:[^']|'')*')|(?P<word>[\w-]+(?:\.[\w-]+|\[\d+\])*)(?P<call>\s*\()?|!=|&&|\|\||!"
)
_OPERATORS = {"&&": " and ", "||": " or ", "!": "~", "!=": "!="}  # `not` would bind less tightly than `==`
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": lambda whole, part: (
        _folded(part) in (map(_folded, whole) if isinstance(whole, list) else _folded(whole))
    ),
    "startswith": lambda whole, part: _folded(whole).startswith(_folded(part)),
    "endswith": lambda whole, part: _folded(whole).endswith(_folded(part)),
    "format": lambda text, *values: re.sub(r"\{(\d+)\}", lambda match: _text(values[int(match[1])]), text),
}
Context = Mapping[str, Any]
"""The known contexts, such as `matrix`. A value that still holds an expression is unknown."""


class _UnknownError(Exception):
    """The value depends on the run."""


def fill(text: str, context: Context) -> str:
    """Return text with the value of each expression that the context decides. The others stay as they are."""

    def value_of(match: re.Match[str]) -> str:
        try:
            return _text(_evaluate(match[1], context))
        except _UnknownError:
            return match[0]

    return _EXPRESSION.sub(value_of, text)


def holds(condition: str, context: Context) -> bool | None:
    """Return whether an `if` holds, or None if that depends on the run."""
    try:
        return _is_true(_evaluate(_EXPRESSION.sub(r"\1", condition) or "true", context))
    except _UnknownError:
        return None


def is_plain(text: str) -> bool:
    return "${{" not in text


def with_stand_ins(text: str, stand_in: str) -> str:
    return _EXPRESSION.sub(stand_in, text)


def _evaluate(expression: str, context: Context) -> Any:
    try:
        return _value(ast.parse(f"({_TOKEN.sub(_as_python, expression)})", mode="eval").body, context)
    except (SyntaxError, TypeError, IndexError, ValueError):
        raise _UnknownError from None


def _as_python(token: re.Match[str]) -> str:
    if token["text"]:
        return repr(token["text"][1:-1].replace("''", "'"))
    if token["call"]:
        return token[0].lower()
    if word := token["word"]:
        return repr(word) if word in ("true", "false") or word[0].isdigit() else f"lookup({word!r})"
    return _OPERATORS[token[0]]


def _value(node: ast.expr, context: Context) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.Invert(), operand):
            return not _is_true(_value(operand, context))
        case ast.BoolOp(operator, operands):
            for operand in operands:
                value = _value(operand, context)
                if _is_true(value) == isinstance(operator, ast.Or):
                    break
            return value
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as comparison], [right]):
            are_equal = _folded(_value(left, context)) == _folded(_value(right, context))
            return are_equal == isinstance(comparison, ast.Eq)
        case ast.Call(ast.Name("lookup"), [ast.Constant(str(path))]):
            return _look_up(path, context)
        case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(argument, context) for argument in arguments))
    raise _UnknownError


def _look_up(path: str, context: Context) -> Any:
    first, *names = re.findall(r"[\w-]+", path)
    if first == "null":
        return None
    if first not in context:
        raise _UnknownError
    value = context[first]
    for name in names:
        if isinstance(value, list) and name.isdigit():
            value = value[int(name)] if int(name) < len(value) else None
        elif isinstance(value, Mapping):
            if name not in value and first != "matrix":  # only a matrix is known in full
                raise _UnknownError
            value = value.get(name)
        elif not isinstance(value, str) or is_plain(value):
            value = None
    if isinstance(value, str) and not is_plain(value):
        raise _UnknownError
    return value


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)


def _folded(value: Any) -> str:
    return _text(value).lower()


def _is_true(value: Any) -> bool:
    """Return a value's truth. The YAML was read as text, so `false` and `0` are text here."""
    return _text(value) not in ("", "false", "0")
