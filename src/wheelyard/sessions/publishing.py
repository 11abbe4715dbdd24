"""The sessions that talk to the places where releases are: `compare`, `publish` and `github-release`."""

from __future__ import annotations

import dataclasses
import glob
from collections.abc import Sequence

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError, PackageIndexError, WheelyardError
from wheelyard.ci import service
from wheelyard.project.cells import Backend
from wheelyard.project.options import select
from wheelyard.records.record import Artifact
from wheelyard.records.run import Run
from wheelyard.release import contents, gate, github, reports
from wheelyard.release.compare import changes, releases
from wheelyard.release.compare.changes import Comparison
from wheelyard.release.publish import Publisher, test_released
from wheelyard.release.repository import Repository
from wheelyard.sessions import checking
from wheelyard.sessions.results import Call, SessionResult, Verdict, report_error


def compare(call: Call) -> SessionResult:
    run = call.run
    if run.selection.unaffected and not run.selection.cells:
        return SessionResult({"comparisons": []}, Verdict("skipped", "not affected"))
    repository = Repository.named(run.options.repository, run.project)
    status = gate.evaluate(run)
    if not status.wheels:
        raise WheelyardError(
            "no selected wheel is built from this source, so there is nothing to compare",
            "Build at least one, as with `nox -s wheels-linux`.",
        )
    wheelhouse = run.workspace.wheelhouse
    try:
        comparisons = releases.compare(run, repository, status.wheels)
    except PackageIndexError as error:
        if not run.event.service:
            raise
        # An outage must block no merge. `publish` compares again before any upload.
        terminal.warn(f"nothing is compared: {error.message}")
        return SessionResult({"comparisons": []}, Verdict("skipped", "the index cannot be read"))
    for comparison in comparisons:
        changes.show(comparison)
        service.summarise(reports.section_markdown(changes.section(comparison)))
    changes.save(wheelhouse, status, comparisons)
    checking.write_report_page(run, status)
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


def publish(call: Call) -> SessionResult:
    run, options = call.run, call.run.options
    if options.test_args or options.shell:
        raise ConfigError("publish takes neither --test-args nor --shell", "Use them with `nox -s verify`.")
    tested_on = run.selection.backends
    if options.check and options.backend and not options.partial:
        run = _for_every_backend(run)
    repository = Repository.named(options.repository, run.project)
    if not options.check:
        contents.require_commit(run, contents.REFUSAL)
    release = contents.assemble(run)
    publisher = Publisher(run, release, repository)
    uploaded: list[Artifact] = []
    comparisons: list[Comparison] = []
    should_test = options.check
    if not options.check:
        paths = [run.workspace.wheelhouse / artifact.name for artifact in release.files]
        contents.require_no_secret(run, paths, contents.REFUSAL)
        missing = publisher.files_to_upload()
        _show_files(publisher, missing)
        if missing:
            comparisons = _compare(run, publisher)
        _name_new_projects(publisher)
        if options.yes:
            publisher.upload(missing)
            uploaded = missing
            repeats_a_nightly = options.nightly and not missing
            should_test = not options.check_later and not repeats_a_nightly
        elif missing:
            terminal.say("Nothing was uploaded. Add --yes to upload.")
    tested = _test_released(run, publisher, tested_on) if should_test else []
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


def github_release(call: Call) -> SessionResult:
    run = call.run
    contents.require_commit(run, contents.REFUSAL)
    release = contents.assemble(run)
    artifacts = [*release.files, *(item for record in release.status.natives for item in record.artifacts)]
    artifacts += github.pack_symbols(run, release.status.wheels.values())
    contents.require_no_secret(
        run, [run.workspace.wheelhouse / item.name for item in artifacts], contents.REFUSAL
    )
    tag = github.tag_of(run, release)
    terminal.table(("file", "size"), [[item.name, terminal.size(item.size)] for item in artifacts])
    attached = []
    if run.options.yes:
        attached = github.attach(run, tag, artifacts)
        terminal.say(f"The GitHub release {tag} has every file, and {github.CHECKSUMS}.", "green")
    else:
        terminal.say(f"Nothing was attached to {tag}. Add --yes to attach.")
    return SessionResult({"tag": tag, "files": [item.name for item in artifacts], "attached": attached})


def _for_every_backend(run: Run) -> Run:
    """Return the run without `--backend`, which with `--check` only chooses the wheels that this host tests."""
    options = dataclasses.replace(run.options, backend=[])
    selection = select(run.plan, options)
    return dataclasses.replace(run, options=options, selection=selection)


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


def _compare(run: Run, publisher: Publisher) -> list[Comparison]:
    """Compare with an earlier release, and raise if a loss blocks the upload.

    A release that cannot be read only gets a warning, unless `compare.block` or `--against` is set.
    """
    try:
        comparisons = releases.compare(
            run, publisher.repository, publisher.release.status.wheels, is_for_an_upload=True
        )
    except WheelyardError as error:
        if run.config.compare.block or run.options.against:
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


def _test_released(run: Run, publisher: Publisher, backends: Sequence[Backend]) -> list[str]:
    if not publisher.confirm_listed():
        return []
    name = publisher.repository.name
    tested = test_released(run, publisher.release, publisher.repository, backends)
    if tested:
        terminal.say(
            f"{name} has the right bytes. Installed from it and tested: {', '.join(tested)}.", "green"
        )
    else:
        terminal.warn(
            f"{name} has the right bytes. They are not tested: this host cannot run the waived wheels."
        )
    return tested
