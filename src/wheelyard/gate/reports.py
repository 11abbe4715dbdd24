"""The gate's answer, for a terminal, a CI summary, JUnit and a browser."""

from __future__ import annotations

import html
import re
from pathlib import Path
from xml.etree import ElementTree

from wheelyard.base import files, terminal
from wheelyard.gate.status import Check, Status
from wheelyard.run import service
from wheelyard.run.context import Context

_MARKS = {"passed": "✅", "waived": "⚠️", "not affected": "⏭️"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def label(check: Check) -> str:
    by = check.record.details.get("by") if check.record and check.state == "passed" else ""
    note = by or ("advisory" if check.advisory and check.state != "passed" else "")
    return f"{check.state} ({note})" if note else check.state


def reasons(status: Status) -> list[str]:
    """One line for each distinct cause."""
    alike: dict[tuple[str, str, str], list[Check]] = {}
    for check in status.checks:
        if check.reason:
            alike.setdefault((label(check), check.reason, check.remedy), []).append(check)
    lines = []
    for (state, reason, remedy), checks in alike.items():
        first = checks[0].row + ("" if checks[0].column == "build" else f" {checks[0].column}")
        more = f" and {len(checks) - 1} more" if len(checks) > 1 else ""
        lines.append(f"{first}{more}: {state}: {reason}. {remedy}".strip())
    return lines


def verdict(status: Status) -> str:
    blocking = sum(check.blocks for check in status.checks)
    waived = f", with waivers for {', '.join(sorted(status.waivers))}" if status.waivers else ""
    return f"Blocked by {blocking} of {len(status.checks)} checks" if blocking else f"Nothing blocks{waived}"


def show(status: Status) -> None:
    columns = status.columns
    terminal.table(
        ("cell", *columns),
        [[name, *(label(row[c]) if c in row else "" for c in columns)] for name, row in status.rows.items()],
    )
    for line in reasons(status):
        terminal.say(line)
    terminal.say(f"{verdict(status)}.", "bold green" if status.passed else "bold red")


def write(context: Context, status: Status) -> Path:
    service.summarise(_markdown(status))
    files.write_text(context.workspace.wheelhouse / "junit.xml", _junit(status))
    files.write_text(context.workspace.wheelhouse / "report.html", _page(context, status))
    return context.workspace.wheelhouse / "report.html"


def _markdown(status: Status) -> str:
    def text(value: str) -> str:
        return re.sub(r"[\\`*_\[\]|~]", r"\\\g<0>", html.escape(" ".join(value.split()), quote=False))

    def cell(check: Check | None) -> str:
        return (
            f"{_MARKS.get(check.state, '❌' if check.blocks else '⚠️')} {text(label(check))}" if check else ""
        )

    columns = status.columns
    lines = [
        f"### wheelyard: {text(verdict(status))}",
        "",
        f"| cell | {' | '.join(map(text, columns))} |",
        "|---" * (len(columns) + 1) + "|",
    ]
    lines += [
        f"| {text(name)} | {' | '.join(cell(row.get(c)) for c in columns)} |"
        for name, row in status.rows.items()
    ]
    return "\n".join([*lines, "", *(f"- {text(line)}" for line in reasons(status))])


def _junit(status: Status) -> str:
    failures = sum(check.blocks for check in status.checks)
    suite = ElementTree.Element(
        "testsuite", name="wheelyard", tests=str(len(status.checks)), failures=str(failures)
    )
    for check in status.checks:
        seconds = f"{check.record.duration if check.record else 0:.2f}"
        case = ElementTree.SubElement(suite, "testcase", classname=check.row, name=check.column, time=seconds)
        if check.state != "passed":
            outcome = ElementTree.SubElement(
                case, "failure" if check.blocks else "skipped", message=f"{label(check)}: {check.reason}"
            )
            outcome.text = check.record.output if check.record else ""
    return _NOT_XML.sub("", ElementTree.tostring(suite, "unicode", xml_declaration=False)) + "\n"


def _page(context: Context, status: Status) -> str:
    import jinja2

    template: jinja2.Template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    helpers = {"label": label, "size": terminal.size, "duration": terminal.duration}
    facts = {
        "name": context.name(context.project.name),
        "revision": context.revision,
        "identity": context.tree.identity,
    }
    return template.render(
        status=status,
        columns=status.columns,
        verdict=verdict(status),
        reasons=reasons(status),
        **facts,
        **helpers,
    )
