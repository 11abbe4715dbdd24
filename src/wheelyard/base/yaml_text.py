"""Write readable YAML: keys in their given order, indented lists, literal blocks and no aliases."""

from __future__ import annotations

import re
from typing import Any

import yaml

# PyYAML knows only YAML 1.1's numbers. Text that a reader of 1.2 would take for one needs quotes too.
_NUMBER = re.compile(r"^(?:[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?|0o[0-7]+)$")
_LONGEST_ONE_LINER = 90


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _text)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NUMBER, list("-+.0123456789"))


class _CompactDumper(_Dumper):
    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        node = super().represent_mapping(tag, mapping, flow_style)
        for _, value in node.value:
            if isinstance(value, yaml.CollectionNode):
                value.flow_style = _fits_on_a_line(value)
        return node


def _fits_on_a_line(node: yaml.CollectionNode) -> bool:
    """Return whether a collection is short enough for one line, and needs no escapes there."""
    text = _as_one_line(node)
    return len(text) <= _LONGEST_ONE_LINER and not re.search(r"['\n]", text)


def _as_one_line(node: yaml.Node) -> str:
    """Return roughly how a node looks on one line.

    A collection within a list, such as a job's step, becomes a line break, so that the list never fits on a line.
    """
    if isinstance(node, yaml.MappingNode):
        return ", ".join(_as_one_line(part) for pair in node.value for part in pair)
    if isinstance(node, yaml.SequenceNode):
        return ", ".join(item.value if isinstance(item, yaml.ScalarNode) else "\n" for item in node.value)
    return str(node.value)


def dump(value: object, *, compact: bool = False) -> str:
    """Return a value as YAML. With `compact`, a short list or table is on the line of its key."""
    dumper = _CompactDumper if compact else _Dumper
    return yaml.dump(value, Dumper=dumper, sort_keys=False, width=1000, allow_unicode=True)
