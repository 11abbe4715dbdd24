"""Generate docs/schema.json and docs/configuration.md from the dataclasses of config.py."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args, get_origin

from wheelyard.project.config import BackendSettings, Config, SharedSettings
from wheelyard.project.reader import ConfigKey, alternatives, describe, keys

_INTRODUCTION = """\
# Configuration

<!-- Written by `nox -s generate` from src/wheelyard/project/config.py. -->

Settings live in `pyproject.toml`, and paths are relative to it. [`schema.json`](schema.json) describes them for editors.
A key with no stated default is empty or false.

Among the types, [brackets] mean a list. A *name* has letters, digits, `-` and `_`. A *version* is like `"11.8"`,
and a *size* like `"100 MB"`. A *relative path* has no `..`. A *SHA-256* has 64 hexadecimal digits."""
_BACKEND_NOTE = """\
`macos.NAME` and `windows.NAME` take the same keys. A backend also takes the top level's keys down to `after-repair`:
`pythons`, `strip` and `after-repair` replace the top level's value, and the others add to it."""


def schema() -> dict[str, Any]:
    """Return the JSON Schema of `[tool.wheelyard]`."""
    tables: dict[str, Any] = {}
    top = _table_schema(Config, tables)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "[tool.wheelyard]",
        **top,
        "definitions": tables,
    }


def page() -> str:
    """Return the manual's page on configuration, in Markdown."""
    return "\n".join([_INTRODUCTION, *_section(Config, "tool.wheelyard", set())]) + "\n"


def _table_schema(model: Any, tables: dict[str, Any]) -> dict[str, Any]:
    known = keys(model).values()
    return {
        "type": "object",
        "additionalProperties": False,
        "required": [item.name for item in known if item.required],
        "properties": {item.name: {"description": item.doc, **_schema(item.hint, tables)} for item in known},
    }


def _schema(hint: Any, tables: dict[str, Any]) -> dict[str, Any]:
    if len(members := alternatives(hint)) > 1:
        return {"anyOf": [_schema(member, tables) for member in members]}
    (hint,) = members
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        rule = arguments[1]
        if rule.pattern:
            return {"type": "string", "pattern": f"^(?:{rule.pattern})$"}
        return {"type": "string"}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": _schema(arguments[0], tables)}
    if origin is dict:
        names, values = (_schema(argument, tables) for argument in arguments)
        return {"type": "object", "propertyNames": names, "additionalProperties": values}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        tables[hint.__name__] = _table_schema(hint, tables)
        return {"$ref": f"#/definitions/{hint.__name__}"}
    return {"type": describe(hint)}


def _section(model: Any, path: str, seen: set[type[Any]]) -> Iterator[str]:
    """Yield the lines that describe a table, and then its subtables. A class in `seen` is not described again."""
    yield from ("", f"## `[{path}]`", "", " ".join((inspect.getdoc(model) or "").split()), "")
    inherited = keys(SharedSettings) if model is BackendSettings else {}
    if inherited:
        yield from (_BACKEND_NOTE, "")
    own_keys = [item for item in keys(model).values() if item.name not in inherited]
    yield from ("| Key | Type | Meaning |", "|---|---|---|")
    for item in own_keys:
        if not _nested_model(item):
            yield f"| `{item.name}` | {describe(item.hint, briefly=True)} | {item.doc}{_default(item)} |"
    for item in own_keys:
        nested = _nested_model(item)
        if nested and nested not in seen:
            seen.add(nested)
            named = ".NAME" if get_origin(item.hint) is dict else ""
            yield from _section(nested, f"{path}.{item.name}{named}", seen)


def _default(item: ConfigKey) -> str:
    """Return the sentence on a key's default, unless the default is empty, false or zero."""
    if item.required:
        return " Required."
    if item.field.default is dataclasses.MISSING or not item.field.default:
        return ""
    return f" Default: `{json.dumps(item.field.default)}`."


def _nested_model(item: ConfigKey) -> type[Any] | None:
    """Return the dataclass of the table or tables that a key holds, or None if it holds plain values."""
    hint = alternatives(item.hint)[0]
    if get_origin(hint) is dict:
        hint = get_args(hint)[1]
    if get_origin(hint) is tuple:
        hint = get_args(hint)[0]
    return hint if isinstance(hint, type) and dataclasses.is_dataclass(hint) else None
