"""The `wheelyard` command, for the two jobs that need no noxfile."""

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
from wheelyard.audit.rules import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base import process, terminal
from wheelyard.base.errors import EXPECTED, explain
from wheelyard.config import project, reader
from wheelyard.config.checks import AuditSettings
from wheelyard.plan.sessions import SESSIONS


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
        help="how the noxfile installs wheelyard; by default, as it was here",
    )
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

    init.initialise(arguments.project.resolve(), arguments.requirement)
    return 0


def _rules(arguments: argparse.Namespace) -> Rules:
    """The options, on top of the settings of a project in the current folder."""
    from wheelyard.plan.matrix import Plan
    from wheelyard.wheels.repair import excluded_libraries

    rules = Rules()
    if Path("pyproject.toml").is_file() and project.load(Path.cwd()).table("tool", "wheelyard"):
        plan = Plan(project.load(Path.cwd()))
        excluded = tuple(pattern for backend in plan.backends for pattern in excluded_libraries(backend))
        rules = Rules(plan.project.config.audit, plan.project.config.pins, excluded)
    own = rules.settings
    size = reader.read(AuditSettings, {"max-size": arguments.max_size or own.max_size}, "options").max_size
    accept, allowed = (*own.accept, *arguments.accept), (*own.allow_libraries, *arguments.allow_library)
    findings.require_known_ids(accept, "accept")
    return dataclasses.replace(
        rules, settings=dataclasses.replace(own, accept=accept, allow_libraries=allowed, max_size=size)
    )


def _audit(arguments: argparse.Namespace) -> int:
    rules = _rules(arguments)
    results: list[dict[str, Any]] = []
    for path in arguments.wheels:
        found, refusal = [], ""
        try:
            found = audit(path, rules)
        except EXPECTED as error:
            refusal = explain(error).message
            terminal.error(str(explain(error)))
        passed = not refusal and all(item.severity != "error" for item in found)
        results.append(
            {
                "wheel": path.name,
                "passed": passed,
                "refusal": refusal,
                "findings": [item.as_json() for item in found],
            }
        )
        if not arguments.json and not refusal:
            terminal.write(
                sys.stdout,
                "\n  ".join([f"{path.name}: {'passed' if passed else 'failed'}", *findings.lines(found)]),
            )
    passed = all(result["passed"] for result in results)
    if arguments.json:
        terminal.write(sys.stdout, json.dumps({"passed": passed, "wheels": results}))
    return 0 if passed else 1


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
