"""The `wheelyard` command. Its subcommands, `init` and `audit`, need no noxfile."""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import wheelyard
from wheelyard.audit import findings
from wheelyard.audit.findings import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base import process, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.project import pyproject, reader
from wheelyard.project.config import AuditSettings
from wheelyard.project.matrix import Plan
from wheelyard.project.options import SESSIONS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wheelyard", description="Everything else is a Nox session: see `nox -l`."
    )
    parser.add_argument("--version", action="version", version=wheelyard.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    init = commands.add_parser("init", help="add a noxfile and a [tool.wheelyard] table to a project")
    init.add_argument("project", nargs="?", default=".", type=Path, help="its folder")
    init.add_argument(
        "--requirement",
        default="",
        help="the address from which Nox installs wheelyard, as in 'wheelyard @ URL'",
    )
    init.add_argument("--offline", action="store_true", help="do not read the last release")
    init.set_defaults(run=_init)
    check = commands.add_parser("audit", help="check wheels for any system, without running them")
    check.add_argument("wheels", nargs="+", metavar="WHEEL", type=Path)
    check.add_argument("--json", action="store_true", help="print one line of JSON")
    check.add_argument(
        "--accept", action="append", default=[], metavar="ID", help="accept a finding; repeatable"
    )
    check.add_argument("--allow-library", action="append", default=[], metavar="PATTERN", help="repeatable")
    check.add_argument("--max-size", metavar="SIZE", help='such as "200 MB"')
    check.set_defaults(run=_audit)
    return parser


def _init(arguments: argparse.Namespace) -> int:
    from wheelyard.adopt import init

    init.initialise(arguments.project.resolve(), arguments.requirement, offline=arguments.offline)
    return 0


def _projects_rules() -> Rules:
    """Return the audit rules of the wheelyard project in the current folder, or else the default rules."""
    from wheelyard.building.repair import excluded_libraries

    if not Path("pyproject.toml").is_file():
        return Rules()
    loaded = pyproject.load(Path.cwd())
    if not loaded.table("tool", "wheelyard"):
        return Rules()
    excluded = tuple(pattern for backend in Plan(loaded).backends for pattern in excluded_libraries(backend))
    return Rules(loaded.config, excluded)


def _rules(arguments: argparse.Namespace) -> Rules:
    """Return the project's audit rules with the options applied."""
    rules = _projects_rules()
    given_size = {"max-size": arguments.max_size or rules.settings.max_size}
    settings = dataclasses.replace(
        rules.settings,
        accept=(*rules.settings.accept, *arguments.accept),
        allow_libraries=(*rules.settings.allow_libraries, *arguments.allow_library),
        max_size=reader.read(AuditSettings, given_size, "options").max_size,
    )
    findings.require_known_ids(settings.accept, "--accept")
    return dataclasses.replace(rules, config=dataclasses.replace(rules.config, audit=settings))


def _audit(arguments: argparse.Namespace) -> int:
    rules = _rules(arguments)
    results = [_audit_one(path, rules, show=not arguments.json) for path in arguments.wheels]
    passed = all(result["passed"] for result in results)
    if arguments.json:
        terminal.write(sys.stdout, json.dumps({"passed": passed, "wheels": results}))
    return 0 if passed else 1


def _audit_one(path: Path, rules: Rules, *, show: bool) -> dict[str, Any]:
    """Audit one wheel, and return its part of the JSON."""
    try:
        found = audit(path, rules)
    except EXPECTED as caught:
        error = explain(caught)
        terminal.error(str(error))
        return {"wheel": path.name, "passed": False, "refusal": error.message, "findings": []}
    passed = all(finding.severity != "error" for finding in found)
    if show:
        headline = f"{path.name}: {'passed' if passed else 'failed'}"
        terminal.write(sys.stdout, "\n  ".join([headline, *findings.lines(found)]))
    return {
        "wheel": path.name,
        "passed": passed,
        "refusal": "",
        "findings": [finding.as_json() for finding in found],
    }


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if words and words[0] in SESSIONS:
        terminal.error(f"{words[0]} is a Nox session\n  Run `nox -s {words[0]}`.")
        return 2
    arguments = _parser().parse_args(words)
    try:
        with process.supervised():
            return int(arguments.run(arguments))
    except EXPECTED as error:
        terminal.error(str(explain(error)))
        return 1
    except KeyboardInterrupt:
        return 130
