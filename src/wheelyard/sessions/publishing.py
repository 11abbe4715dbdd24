"""TODO."""

from __future__ import annotations

import dataclasses
import glob
from collections.abc import Sequence

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError, WheelyardError
from wheelyard.ci import service
from wheelyard.project.cells import Backend
from wheelyard.project.options import select
from wheelyard.records.record import Artifact
from wheelyard.release import contents, reports
from wheelyard.release.compare import Comparer, changes
from wheelyard.release.compare.changes import Comparison
from wheelyard.release.publish import Aftercheck, Publisher
from wheelyard.release.repository import Repository
from wheelyard.sessions import checking
from wheelyard.sessions.results import Call, SessionResult, Verdict, report_error
from wheelyard.sessions.services import Services

# WAS The session that sets this build beside the last release.


def compare(call: Call) -> SessionResult:
    services, inputs = call.services, call.services.inputs
    if inputs.selection.unaffected and not inputs.selection.cells:
        return SessionResult({"comparisons": []}, Verdict("skipped", "not affected"))
    repository = Repository.named(inputs.options.repository, inputs.project)
    status = services.gate.evaluate()
    if not status.wheels:
        raise WheelyardError(
            "no selected wheel is built from this source, so there is nothing to compare",
            "Build at least one, as with `nox -s wheels-linux`.",
        )
    wheelhouse = services.workspace.wheelhouse
    comparisons = Comparer(inputs=inputs, wheelhouse=wheelhouse, repository=repository).compare(status.wheels)
    for comparison in comparisons:
        changes.show(comparison)
        service.summarise(reports.section_markdown(changes.section(comparison)))
    changes.save(wheelhouse, status, comparisons)
    checking.write_report_page(services, status)
    data = {"comparisons": [comparison.as_json() for comparison in comparisons]}
    blocking = [change for comparison in comparisons for change in comparison.blocking]
    if not blocking:
        return SessionResult(data)
    entries = list(dict.fromkeys(f'"{change.kind}:{glob.escape(change.subject)}"' for change in blocking))
    report_error(
        "`compare.block` forbids the changes that are marked as errors\n"
        f"  Undo them. If you intend them, add these to `compare.accept`: {terminal.join_truncated(entries)}."
    )
    return SessionResult(data, Verdict("failed"))


# WAS The session that uploads a release, and then tests what the index has.


def publish(call: Call) -> SessionResult:
    services, options = call.services, call.services.inputs.options
    if options.test_args or options.shell:
        raise ConfigError("publish takes neither --test-args nor --shell", "Use them with `nox -s verify`.")
    tested_on = services.inputs.selection.backends
    if options.check and options.backend and not options.partial:
        services = _for_every_backend(services)
    repository = Repository.named(options.repository, services.inputs.project)
    if not options.check:
        contents.require_commit(services.inputs, services.checkout.tree(), contents.REFUSAL)
    release = contents.assemble(services.inputs, services.gate, services.checkout.tree())
    publisher = Publisher(services.inputs, services.workspace, release, repository)
    uploaded: list[Artifact] = []
    comparisons: list[Comparison] = []
    should_test = options.check
    if not options.check:
        paths = [services.workspace.wheelhouse / artifact.name for artifact in release.files]
        contents.require_no_secret(services.inputs, paths, contents.REFUSAL)
        missing = publisher.files_to_upload()
        _show_files(publisher, missing)
        if missing:
            comparisons = _compare(services, publisher)
        _name_new_projects(publisher)
        if options.yes:
            publisher.upload(missing)
            uploaded = missing
            repeats_a_nightly = options.nightly and not missing
            should_test = not options.check_later and not repeats_a_nightly
        elif missing:
            terminal.say("Nothing was uploaded. Add --yes to upload.")
    tested = _test_released(services, publisher, tested_on) if should_test else []
    return SessionResult(
        {
            "repository": repository.name,
            "files": [artifact.name for artifact in release.files],
            "uploaded": [artifact.name for artifact in uploaded],
            "attested": [artifact.name for artifact in uploaded] if publisher.attests else [],
            "tested": tested,
            "comparisons": [comparison.as_json() for comparison in comparisons],
        }
    )


def _for_every_backend(services: Services) -> Services:
    """With `--check`, `--backend` says only what this host is to test."""
    options = dataclasses.replace(services.inputs.options, backend=[])
    selection = select(services.inputs.plan, options)
    return Services(dataclasses.replace(services.inputs, options=options, selection=selection))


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


def _compare(services: Services, publisher: Publisher) -> list[Comparison]:
    """Unless a loss can block, a release that cannot be read does not hold up the next."""
    inputs = services.inputs
    comparer = Comparer(
        inputs=inputs,
        wheelhouse=services.workspace.wheelhouse,
        repository=publisher.repository,
        is_for_an_upload=True,
    )
    try:
        comparisons = comparer.compare(publisher.release.status.wheels)
    except WheelyardError as error:
        if inputs.config.compare.block or inputs.options.against:
            raise
        terminal.warn(f"this release is not compared with the last: {error.message}")
        return []
    for comparison in comparisons:
        changes.show(comparison)
    if blocking := [change for comparison in comparisons for change in comparison.blocking]:
        raise contents.RefusalError(
            "users would lose what `compare.block` forbids",
            "Restore it, or list what is meant in `compare.accept`.",
            [f"{change.kind}:{change.subject}" for change in blocking],
        )
    return comparisons


def _name_new_projects(publisher: Publisher) -> None:
    if not publisher.new_projects:
        return
    repository = publisher.repository
    needs = (
        "a pending trusted publisher"
        if repository.uses_trusted_publishing
        else "a login that may create projects"
    )
    terminal.warn(
        f"{repository.name} does not know {', '.join(publisher.new_projects)} yet, so this needs {needs}"
    )


def _test_released(services: Services, publisher: Publisher, backends: Sequence[Backend]) -> list[str]:
    if not publisher.confirm_listed():
        return []
    aftercheck = Aftercheck(
        plan=services.inputs.plan,
        workspace=services.workspace,
        executors=services.verifier.executors,
        trials=services.verifier.trials,
        build_from_sdist=services.build_from_released_sdist,
    )
    name = publisher.repository.name
    tested = aftercheck.run(publisher.release, publisher.repository, backends)
    if tested:
        terminal.say(
            f"{name} has the right bytes. Installed from it and tested: {', '.join(tested)}.", "green"
        )
    else:
        terminal.warn(
            f"{name} has the right bytes. They are not tested: this host cannot run the waived wheels."
        )
    return tested
