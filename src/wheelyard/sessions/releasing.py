"""The sessions that describe, keep and upload a build."""

from __future__ import annotations

from wheelyard.base import terminal
from wheelyard.release import aftercheck
from wheelyard.release import manifest as manifests
from wheelyard.release import publish as publisher
from wheelyard.release import store as shared_store
from wheelyard.release.repository import Repository
from wheelyard.run import service
from wheelyard.sessions.outcome import Outcome, Request


def manifest(request: Request) -> Outcome:
    described = manifests.write(request.context)
    for name, value in described["variables"].items():
        service.set_output(name, value)
    terminal.say(f"Wrote {terminal.short(request.context.workspace.wheelhouse / manifests.FILE)}.")
    return Outcome({"manifest": described})


def store(request: Request) -> Outcome:
    stored = shared_store.store(request.context)
    terminal.say(f"Stored in {stored['path']}" + (", which is now the latest." if stored["latest"] else "."))
    return Outcome(stored)


def publish(request: Request) -> Outcome:
    context = request.context
    repository, release = Repository.chosen(context), publisher.assemble(context)
    data: dict[str, object] = {
        "repository": repository.name,
        "files": [artifact.name for artifact in release.files],
    }
    data |= {"uploaded": [], "tested": []}
    if not context.options.check:
        found = publisher.check_first(context, release, repository)
        missing = [artifact for artifact, state in found.items() if state == "absent"]
        rows = [
            [a.name, terminal.size(a.size), a.sha256[:12], "to upload" if a in missing else "already there"]
            for a in found
        ]
        terminal.table(("file", "size", "SHA-256", repository.name), rows)
        if release.status.waivers:
            terminal.warn(
                f"no suitable hardware ran the wheels of {', '.join(sorted(release.status.waivers))}"
            )
        if not missing:
            terminal.say(f"{repository.name} has the whole release: nothing to upload.")
        if not context.options.yes:
            terminal.say("Nothing was uploaded. Add --yes to upload." if missing else "")
            return Outcome(data)
        publisher.upload(context, release, repository, missing)
        data["uploaded"] = [artifact.name for artifact in missing]
        if context.options.check_later or (context.options.nightly and not missing):
            return Outcome(data)
    data["tested"] = tested = aftercheck.check(context, release, repository)
    if tested:
        terminal.say(
            f"{repository.name} has the right bytes. Installed from it and tested: {', '.join(tested)}.",
            "green",
        )
    return Outcome(data)
