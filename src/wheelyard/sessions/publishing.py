"""The session that uploads a release, and then tests what the index has."""

from __future__ import annotations

from collections.abc import Sequence

from wheelyard.base import terminal
from wheelyard.gate import reports
from wheelyard.records.record import Artifact
from wheelyard.release import contents, tags
from wheelyard.release.aftercheck import Aftercheck
from wheelyard.release.publish import Publisher
from wheelyard.release.repository import Repository
from wheelyard.sessions.results import Call, SessionResult
from wheelyard.sessions.services import Services


def publish(call: Call) -> SessionResult:
    services, options = call.services, call.services.inputs.options
    repository = Repository.named(options.repository, services.inputs.project)
    release = contents.assemble(services.inputs, services.gate, services.checkout.tree())
    publisher = Publisher(services.inputs, services.workspace, release, repository)
    uploaded: list[Artifact] = []
    should_test = options.check
    if not options.check:
        missing = publisher.files_to_upload()
        _show_files(publisher, missing)
        _warn_of_uncommitted_files(services)
        if options.yes:
            publisher.upload(missing)
            uploaded = missing
            repeats_a_nightly = options.nightly and not missing
            should_test = not options.check_later and not repeats_a_nightly
        elif missing:
            terminal.say("Nothing was uploaded. Add --yes to upload.")
    tested = _test_released(services, publisher) if should_test else []
    return SessionResult(
        {
            "repository": repository.name,
            "files": [artifact.name for artifact in release.files],
            "uploaded": [artifact.name for artifact in uploaded],
            "tested": tested,
        }
    )


def _show_files(publisher: Publisher, missing: Sequence[Artifact]) -> None:
    name, release = publisher.repository.name, publisher.release
    rows = [
        [
            file.name,
            terminal.size(file.size),
            file.sha256[:12],
            "to upload" if file in missing else "already there",
        ]
        for file in release.files
    ]
    terminal.table(("file", "size", "SHA-256", name), rows)
    reports.show_notes(release.status)
    if release.status.waivers:
        terminal.warn(f"no suitable hardware ran the wheels of {', '.join(sorted(release.status.waivers))}")
    if not missing:
        terminal.say(f"{name} has the whole release: nothing to upload.")


def _warn_of_uncommitted_files(services: Services) -> None:
    if names := tags.uncommitted(services.checkout.tree()):
        terminal.warn(f"the tree is dirty, so no commit has what is released: {terminal.some(names)}")


def _test_released(services: Services, publisher: Publisher) -> list[str]:
    if not publisher.confirm_listed():
        return []
    aftercheck = Aftercheck(
        plan=services.inputs.plan,
        workspace=services.workspace,
        executors=services.verifier.executors,
        trials=services.verifier.trials,
        build_from_sdist=services.build_from_released_sdist,
    )
    tested = aftercheck.run(publisher.release, publisher.repository)
    terminal.say(
        f"{publisher.repository.name} has the right bytes. Installed from it and tested: {', '.join(tested)}.",
        "green",
    )
    return tested
