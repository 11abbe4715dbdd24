"""The sessions that describe a build and keep it."""

from __future__ import annotations

from typing import Any

from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.ci import service
from wheelyard.release import contents
from wheelyard.release import manifest as manifests
from wheelyard.release import store as shared_store
from wheelyard.sessions import checking
from wheelyard.sessions.results import Call, SessionResult
from wheelyard.sessions.services import Services

_REFUSAL = "nothing is stored"


def _write_manifest(services: Services) -> dict[str, Any]:
    return manifests.write(services.inputs, services.checkout, services.gate, services.workspace.wheelhouse)


def manifest(call: Call) -> SessionResult:
    written = _write_manifest(call.services)
    for name, value in written["variables"].items():
        service.set_output(name, value)
    terminal.say(f"Wrote {terminal.short(call.services.workspace.wheelhouse / manifests.FILE)}.")
    return SessionResult({"manifest": written})


def store(call: Call) -> SessionResult:
    services = call.services
    root = shared_store.root_of(services.inputs)
    commit = services.checkout.revision()
    if not commit:
        raise WheelyardError(
            "`store` files a build under its commit, and there is none", "Commit the project to git."
        )
    contents.require_commit(services.inputs, services.checkout.tree(), _REFUSAL)
    status = services.gate.evaluate()
    for check in status.checks:
        if check.state == "incremental":
            raise WheelyardError(f"{_REFUSAL}: {check.row} was built with --incremental", check.remedy)
    wheelhouse, written = services.workspace.wheelhouse, _write_manifest(services)
    paths = [wheelhouse / artifact["name"] for artifact in written["artifacts"]]
    contents.require_no_secret(services.inputs, paths, _REFUSAL)
    checking.write_reports(services, status)  # the last ones may be of another source
    stored = shared_store.add(root, wheelhouse, written, commit)
    terminal.say(
        f"Stored in {stored.path}, which is now the latest."
        if stored.is_latest
        else f"Stored in {stored.path}."
    )
    return SessionResult({"path": str(stored.path), "latest": stored.is_latest})
