"""The sessions that serve CI, and the one that builds the documentation."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path

import nox.project
import nox.registry

from wheelyard.base import installation, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.building import batch
from wheelyard.building.routes import images
from wheelyard.ci import affected as changes
from wheelyard.ci import service, workflows
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.upload_lock import UploadLock
from wheelyard.docs import site as docs_site
from wheelyard.project.cells import Cell
from wheelyard.records.run import Run
from wheelyard.release import gate
from wheelyard.sessions import results
from wheelyard.sessions.results import Call, SessionResult, Verdict
from wheelyard.verify import suite


def affected(call: Call) -> SessionResult:
    run = call.run
    impact = changes.decide(run.project, run.event, run.options.base)
    terminal.say(impact.reason)
    rows = [
        [name, "yes" if name in impact.build else "no", "yes" if name in impact.test else "no"]
        for name in run.config.components
    ]
    if rows:
        terminal.table(("component", "build", "test"), rows)
    data = impact.as_json(run.config)
    for name in ("skip", "components"):
        service.set_output(name, json.dumps(data[name]))
    return SessionResult(data)


def pipeline_of(run: Run, prefix: str) -> Pipeline:
    """Describe the project's CI. The current folder is the noxfile's, since Nox runs sessions there."""
    listed = _noxfile_dependencies()
    names_wheelyard = any(re.match(r"wheelyard\b", requirement) for requirement in listed)
    prefixes = {
        name.removesuffix("wheels-linux") for name in nox.registry.get() if name.endswith("wheels-linux")
    }
    return Pipeline(
        plan=run.plan,
        selection=run.selection,
        event=run.event,
        route=run.route,
        own_image=functools.partial(images.own_image, run),
        needs_no_hardware=functools.partial(suite.needs_no_hardware, run),
        other_prefixes=prefixes - {prefix},
        noxfile_folder=Path.cwd(),
        session_prefix=prefix,
        requirements=listed if names_wheelyard else [installation.requirement() or "wheelyard"],
    )


def _noxfile_dependencies() -> list[str]:
    """Return the dependencies in the noxfile's PEP 723 block."""
    return list(nox.project.load_toml("noxfile.py", missing_ok=True).get("dependencies", []))


def ci(call: Call) -> SessionResult:
    pipeline = pipeline_of(call.run, call.prefix)
    pipeline.require_safe_install()
    workflows.require_jobs_that_can_pass(pipeline)
    only_check = call.run.options.check
    out_of_date = workflows.out_of_date(pipeline)
    lock = UploadLock(pipeline)
    if not lock.is_current():
        out_of_date[lock.path] = "" if only_check else lock.text()
    names = [terminal.short(path) for path in out_of_date]
    if only_check and names:
        raise WheelyardError(
            f"out of date: {', '.join(names)}", f"Run `{pipeline.nox('ci')}`, and commit the result."
        )
    workflows.apply(out_of_date)
    terminal.say(f"Updated {', '.join(names)}." if names else "The workflows are up to date.")
    if not pipeline.ci.publish and not only_check:
        terminal.say("They upload no release to an index. For that, set `ci.publish`.")
    for warning in lock.warnings():
        terminal.warn(warning)
    if "file://" in pipeline.install_command and not only_check:
        terminal.warn(
            "the workflows install wheelyard from a path on this machine. "
            "Set `ci.install` to something that CI can reach."
        )
    if any("file://" in requirement for requirement in _noxfile_dependencies()):
        terminal.warn(
            "noxfile.py's `dependencies` name a path on this machine, so Nox cannot start in CI. Change or remove it."
        )
    return SessionResult({"changed": names})


def docs(call: Call) -> SessionResult:
    run = call.run
    if call.impact and not call.impact.builds(run.config.docs.components):
        return SessionResult({"projects": []}, Verdict("skipped", "not affected"))
    site = docs_site.build(run, lambda cell: _current_wheel(run, cell))
    rows = [
        [name, results.result_text(record), record.revision[:11]] for name, record in site.records.items()
    ]
    terminal.table(("project", "result", "revision"), rows)
    needed = [(name, record) for name, record in site.records.items() if name not in site.left_out]
    results.explain(run, needed)
    for name in site.left_out:
        terminal.warn(f"{name} is left out: {site.records[name].message}")
    data = {
        "version": site.version,
        "left_out": site.left_out,
        "projects": results.as_json(site.records.values()),
    }
    if site.folder:
        terminal.say(f"The site is at {terminal.short(site.folder / 'index.html')}.")
    else:
        terminal.say("A project did not build, so the last site stays in place.")
    return results.of_steps(call, data, needed, has_failed=not site.folder)


def _current_wheel(run: Run, cell: Cell) -> Path:
    return batch.require_wheel(run, cell, {} if run.options.force else gate.current_wheels(run, [cell]))
