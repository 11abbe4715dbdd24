"""The sessions that serve CI, and the one that builds the documentation."""

from __future__ import annotations

import json
from pathlib import Path

from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.ci import affected as change
from wheelyard.ci import origin, workflows
from wheelyard.ci.pipeline import Pipeline
from wheelyard.docs import site as sites
from wheelyard.plan.options import Options
from wheelyard.run import service
from wheelyard.run.context import Context
from wheelyard.sessions.outcome import Outcome, Request, as_json, explain_all, state


def affected(request: Request) -> Outcome:
    config = request.context.config
    verdict = change.decide(request.context)
    terminal.say(verdict.reason)
    if config.components:
        answers = {True: "yes", False: "no"}
        rows = [
            [name, answers[name in verdict.build], answers[name in verdict.test]]
            for name in config.components
        ]
        terminal.table(("component", "build", "test"), rows)
    data = verdict.as_json(config)
    for name in ("skip", "components"):
        service.set_output(name, json.dumps(data[name]))
    return Outcome(data)


def ci(request: Request) -> Outcome:
    context = request.context
    # The files are the same whatever this run's options select.
    pipeline = Pipeline(Context(context.plan, Options()), request.prefix)
    changed = [terminal.short(path) for path in workflows.update(pipeline, check=context.options.check)]
    if changed and context.options.check:
        raise WheelyardError(
            f"out of date: {', '.join(changed)}", f"Run `{pipeline.nox('ci')}`, and commit the result."
        )
    terminal.say(f"Wrote {', '.join(changed)}." if changed else "The workflows are up to date.")
    if "file://" in pipeline.install and not context.options.check:
        terminal.warn(
            "the workflows install wheelyard from a path on this machine. Set `ci.install` to something that CI can reach."
        )
    if any("file://" in item for item in origin.script_dependencies(Path("noxfile.py"))):
        terminal.warn(
            "noxfile.py's `dependencies` name a path on this machine, so Nox cannot start in CI. Change or remove it."
        )
    return Outcome({"changed": changed})


def docs(request: Request) -> Outcome:
    context = request.context
    if context.options.affected and not context.once("affected", lambda: change.decide(context)).builds(
        context.config.docs.components
    ):
        return Outcome({"projects": []}, {"": ("skipped", "not affected")})
    site = sites.build(context)
    rows = [
        [name, state(context, record, "built"), record.inputs.get("revision", "")[:11]]
        for name, record in site.records.items()
    ]
    terminal.table(("project", "result", "revision"), rows)
    explain_all(
        context, [(name, record) for name, record in site.records.items() if name not in site.left_out]
    )
    for name in site.left_out:
        record = site.records[name]
        terminal.warn(
            f"{name} is left out: {record.message}" + (f" (see {record.log})" if record.log else "")
        )
    data: dict[str, object] = {"version": site.version, "left_out": site.left_out}
    data["projects"] = as_json(context, site.records)
    if not site.folder:
        return Outcome(data, {"": ("failed", "a project did not build, so the last site stays in place")})
    terminal.say(f"The site is at {terminal.short(site.folder / 'index.html')}.")
    return Outcome(data)
