"""The JSON Schema and the reference page, both generated from the model."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args, get_origin

from wheelyard.config.builds import Backend, Shared
from wheelyard.config.model import Config
from wheelyard.config.reader import Key, alternatives, describe, keys


def schema() -> dict[str, Any]:
    tables: dict[str, Any] = {}
    top = _table_schema(Config, tables)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "[tool.wheelyard]",
        **top,
        "definitions": tables,
    }


def _table_schema(model: Any, tables: dict[str, Any]) -> dict[str, Any]:
    known = keys(model).values()
    return {
        "type": "object",
        "additionalProperties": False,
        "required": [item.name for item in known if item.required],
        "properties": {
            item.name: {"description": item.field.metadata["doc"], **_schema(item.hint, tables)}
            for item in known
        },
    }


def _schema(hint: Any, tables: dict[str, Any]) -> dict[str, Any]:
    if len(members := alternatives(hint)) > 1:
        return {"anyOf": [_schema(member, tables) for member in members]}
    (hint,) = members
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        rule = arguments[1]
        if rule.choices:
            return {"enum": list(rule.choices)}
        return {"type": "string", **({"pattern": f"^(?:{rule.pattern})$"} if rule.pattern else {})}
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


def page() -> str:
    head = [
        "# Configuration",
        "",
        "<!-- Written by `nox -s generate` from the model in src/wheelyard/config. -->",
        "",
        "Settings live in `pyproject.toml`, and paths are relative to it.",
        "[`schema.json`](schema.json) describes the same keys for editors.",
    ]
    return "\n".join([*head, *_section(Config, "tool.wheelyard", set())]) + "\n"


def _section(model: Any, path: str, seen: set[type[Any]]) -> Iterator[str]:
    yield from ("", f"## `[{path}]`", "", " ".join((inspect.getdoc(model) or "").split()), "")
    inherited = keys(Shared) if model is Backend else {}
    if inherited:
        names = ", ".join(f"`{name}`" for name in inherited)
        yield f"`macos.NAME` and `windows.NAME` take the same keys. A backend also takes {names}."
        yield from ("Tables and lists add to the top level's; `pythons` and `after-repair` replace it.", "")
    children = [(item, _child(item)) for item in keys(model).values() if item.name not in inherited]
    yield from ("| Key | Type | Default | Meaning |", "|---|---|---|---|")
    for item, child in children:
        if not child:
            shown = item.field.default not in (None, "", (), dataclasses.MISSING)
            default = "required" if item.required else f"`{json.dumps(item.field.default)}`" if shown else ""
            yield f"| `{item.name}` | {describe(item.hint)} | {default} | {item.field.metadata['doc']} |"
    for item, child in children:
        if child and child[0] not in seen:
            seen.add(child[0])
            yield from _section(child[0], f"{path}.{item.name}{child[1]}", seen)


def _child(item: Key) -> tuple[type[Any], str] | None:
    hint = alternatives(item.hint)[0]
    model, suffix = (get_args(hint)[-1], ".NAME") if get_origin(hint) is dict else (hint, "")
    model = get_args(model)[0] if get_origin(model) is tuple else model
    return (model, suffix) if isinstance(model, type) and dataclasses.is_dataclass(model) else None
