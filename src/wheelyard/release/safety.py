"""What `publish` and `store` both require before any file leaves this machine: one commit, and no secret."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from wheelyard.audit import findings, leaks
from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.config import cibuildwheel_table
from wheelyard.release import twine
from wheelyard.run.inputs import RunInputs
from wheelyard.source.tree import SourceTree
from wheelyard.toolchains.pinned import package_sources

_MOST_LISTED = 40


def require_commit(inputs: RunInputs, tree: SourceTree, refusal: str) -> None:
    """With `--allow-dirty` it only lists what differs. `refusal` starts the error, as in "nothing is stored"."""
    names = (
        [*tree.uncommitted, *tree.changed_behind_a_filter(), *_ignored_settings(inputs, tree)]
        if tree.commit
        else []
    )
    if tree.commit and not names:
        return
    problem = "these files differ from the commit's" if names else "the source is not in a git commit"
    listed = names[:_MOST_LISTED]
    if len(names) > _MOST_LISTED:
        listed.append(f"and {len(names) - _MOST_LISTED} more")
    if inputs.options.allow_dirty:
        terminal.warn("\n  ".join([problem, *listed]))
        return
    what_to_do = "Commit, restore, delete or ignore each one" if names else "Commit it"
    remedy = f"{what_to_do}, and build again. --allow-dirty takes the source as it is."
    raise WheelyardError(f"{refusal}: {problem}", remedy, excerpt="\n".join(listed))


def _ignored_settings(inputs: RunInputs, tree: SourceTree) -> list[str]:
    """List the files that git ignores, and that the builds took settings from all the same."""
    plan = inputs.plan
    presets = {name for backend in inputs.selection.backends for name in backend.presets}
    presets |= {native.preset for native in inputs.selection.natives}
    paths = {
        cibuildwheel_table.file(inputs.project),
    }.union(*map(plan.presets.files_of, presets))
    inside = (path for path in paths if path.is_file() and path.is_relative_to(tree.root))
    ignored = [path for path in inside if path.relative_to(tree.root).as_posix() not in tree.files]
    return sorted(f"{tree.path_in_checkout(path)} (ignored, but the build reads it)" for path in ignored)


def require_no_secret(inputs: RunInputs, archives: Iterable[Path], refusal: str) -> None:
    """The build looked only for the secrets that it had, and an upload has others."""
    # Reading these settings declares their passwords.
    twine.read_pypirc()
    package_sources.of_the_user()
    for archive in archives:
        found = findings.mark_accepted(leaks.check(archive), inputs.config.audit.accept)
        if errors := [finding for finding in found if finding.severity == "error"]:
            listed = "\n".join(f"{finding.file}: {finding.message}" for finding in errors[:_MOST_LISTED])
            raise WheelyardError(f"{refusal}: {archive.name} has a secret", errors[0].remedy, excerpt=listed)
