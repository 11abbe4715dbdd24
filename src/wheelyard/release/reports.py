"""Showing the gate's result in a terminal, a CI summary, a JUnit file and an HTML page."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from wheelyard.base import terminal
from wheelyard.project import cells
from wheelyard.project.git import Revision
from wheelyard.project.pythons import Python
from wheelyard.release.status import Check, RowSummary, Status

_Table = tuple[list[str], list[list[str]]]

_MARKS = {"passed": "✅", "not affected": "⏭️"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Section:
    """A table that another session, such as `compare`, adds to a report. A row's first value is its severity."""

    title: str
    note: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


def show(status: Status, *, in_full: bool = False) -> None:
    """Print the table, notes and reasons, but not the verdict. Unless `in_full`, a big table is shown by backend."""
    table = _table(status, lambda check: check.label)
    if not in_full and (_is_long(status) or not terminal.fits(*table)):
        table = _overview(status, lambda check: check.label)
    terminal.table(*table)
    show_notes(status)
    for line in status.reasons:
        terminal.say(line)


def show_notes(status: Status) -> None:
    for line in status.notes:
        terminal.say(f"note: {line}", "yellow")
    if status.age_warning:
        terminal.warn(status.age_warning)
    elif status.age_line:
        terminal.say(status.age_line)


def markdown(status: Status) -> str:
    def marked(check: Check) -> str:
        mark = "❌" if check.blocks else _MARKS.get("flaky" if check.flaky else check.state, "⚠️")
        return f"{mark} {check.label}"

    lines = [f"### wheelyard: {_plain_markdown(status.verdict)}", ""]
    in_full = _markdown_table(*_table(status, marked))
    if _is_long(status):
        lines += [*_markdown_table(*_overview(status, marked)), ""]
        in_full = ["<details><summary>Every cell</summary>", "", *in_full, "", "</details>"]
    lines += [*in_full, ""]
    lines += [f"- {_plain_markdown(reason)}" for reason in status.reasons]
    lines += [
        f"- {_plain_markdown(note)}"
        for note in [*status.notes, status.age_warning or status.age_line]
        if note
    ]
    return "\n".join(lines)


def section_markdown(section: Section) -> str:
    table = _markdown_table(section.head, section.rows) if section.rows else []
    return "\n".join(
        ["", f"### {_plain_markdown(section.title)}", "", *table, "", _plain_markdown(section.note)]
    )


def junit_xml(status: Status) -> str:
    failures = sum(check.blocks for check in status.checks)
    suite = ElementTree.Element(
        "testsuite", name="wheelyard", tests=str(len(status.checks)), failures=str(failures)
    )
    for check in status.checks:
        seconds = check.record.duration if check.record else 0
        case = ElementTree.SubElement(
            suite, "testcase", classname=check.row, name=check.column, time=f"{seconds:.2f}"
        )
        if check.notes:
            ElementTree.SubElement(case, "system-out").text = "\n".join(check.notes)
        if check.state != "passed":
            tag = "failure" if check.blocks else "skipped"
            outcome = ElementTree.SubElement(case, tag, message=f"{check.label}: {check.reason}")
            outcome.text = check.record.output if check.record else ""
    return _NOT_XML.sub("", ElementTree.tostring(suite, "unicode", xml_declaration=False)) + "\n"


def html_page(
    status: Status,
    name: str,
    source_identity: str,
    revision: Revision | None,
    sections: Sequence[Section] = (),
) -> str:
    import jinja2

    text = Path(__file__).with_name("report.html").read_text("utf-8")
    template: jinja2.Template = jinja2.Template(text, autoescape=True, trim_blocks=True)
    pythons, grid = _grid(status)
    return template.render(
        pythons=pythons,
        grid=grid if _is_long(status) else {},
        status=status,
        columns=status.columns,
        name=name,
        identity=source_identity,
        revision=revision,
        sections=sections,
        size=terminal.size,
        duration=terminal.duration,
    )


def _table(status: Status, show: Callable[[Check], str]) -> _Table:
    columns = status.columns
    rows = [
        [name, *(show(checks[column]) if column in checks else "" for column in columns)]
        for name, checks in status.rows.items()
    ]
    return ["cell", *columns], rows


def _overview(status: Status, show: Callable[[Check], str]) -> _Table:
    """Return a short table that groups the cells by backend and state."""
    states, others = [], []
    for summary in status.summaries:
        state = (show(summary.worst), ", ".join(summary.columns))
        if summary.worst.cell:
            states.append((summary.worst.cell, state))
        else:
            others.append([summary.row, *state, ""])
    return ["backend", "state", "checks", "Pythons"], [*cells.rows_by_backend(states), *others]


def _is_long(status: Status) -> bool:
    return len(status.rows) > cells.MOST_ROWS


def _grid(status: Status) -> tuple[list[Python], dict[str, dict[Python, RowSummary]]]:
    """Return the Pythons, and one row for each backend and Python, preferring a row that blocks."""
    grid: dict[str, dict[Python, RowSummary]] = {}
    for summary in status.summaries:
        if cell := summary.worst.cell:
            by_python = grid.setdefault(cell.backend.id, {})
            if cell.python not in by_python or summary.worst.blocks:
                by_python[cell.python] = summary
    return sorted({python for by_python in grid.values() for python in by_python}), grid


def _markdown_table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (f"| {' | '.join(map(_plain_markdown, cells))} |" for cells in (head, *rows))
    return [first, "|---" * len(head) + "|", *others]


def _plain_markdown(text: str) -> str:
    """Return text as one line, with Markdown and HTML escaped."""
    one_line = " ".join(text.split())
    return re.sub(r"[\\`*_\[\]|~]", r"\\\g<0>", html.escape(one_line, quote=False))
