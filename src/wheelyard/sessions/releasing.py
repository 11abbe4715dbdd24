"""The sessions `manifest` and `store`, which describe a build and copy it to a shared folder."""

from __future__ import annotations

from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.ci import service
from wheelyard.release import contents, gate
from wheelyard.release import manifest as manifests
from wheelyard.release import store as shared_store
from wheelyard.sessions import checking
from wheelyard.sessions.results import Call, SessionResult

_REFUSAL = "nothing is stored"


def manifest(call: Call) -> SessionResult:
    written = manifests.write(call.run)
    for name, value in written["variables"].items():
        service.set_output(name, value)
    terminal.say(f"Wrote {terminal.short(call.run.workspace.wheelhouse / manifests.FILE)}.")
    return SessionResult({"manifest": written})


def store(call: Call) -> SessionResult:
    run = call.run
    root = shared_store.root_of(run)
    commit = run.revision()
    if not commit:
        raise WheelyardError(
            "`store` files a build under its commit, and there is none", "Commit the project to git."
        )
    contents.require_unsanitized(run, _REFUSAL)
    contents.require_commit(run, _REFUSAL)
    status = gate.evaluate(run)
    for check in status.checks:
        if check.state == "incremental":
            raise WheelyardError(f"{_REFUSAL}: {check.row} was built with --incremental", check.remedy)
    wheelhouse, written = run.workspace.wheelhouse, manifests.write(run)
    paths = [wheelhouse / artifact["name"] for artifact in written["artifacts"]]
    contents.require_no_secret(run, paths, _REFUSAL)
    checking.write_reports(run, status)  # the existing reports may be from another source
    stored = shared_store.add(root, run.workspace, written, commit)
    terminal.say(
        f"Stored in {stored.path}, which is now the latest."
        if stored.is_latest
        else f"Stored in {stored.path}."
    )
    return SessionResult({"path": str(stored.path), "latest": stored.is_latest})
