"""Which components a change calls for building and testing. When in doubt, all."""

from __future__ import annotations

import dataclasses
import fnmatch
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import terminal
from wheelyard.config.model import Config
from wheelyard.run.context import Context
from wheelyard.source import git, hashes, tree


class _Unsure(Exception):
    """Everything is affected, for this reason."""


@dataclass(frozen=True)
class Verdict:
    reason: str
    skip: bool = False
    build: frozenset[str] = frozenset()
    test: frozenset[str] = frozenset()

    def builds(self, components: Sequence[str]) -> bool:
        return not self.skip and (not components or not self.build.isdisjoint(components))

    def tests(self, components: Sequence[str]) -> bool:
        return not self.skip and (not components or not self.test.isdisjoint(components))

    def as_json(self, config: Config) -> dict[str, object]:
        scopes = {
            name: {"build": name in self.build, "test": name in self.test} for name in config.components
        }
        return {"skip": self.skip, "components": scopes, "reason": self.reason}


def decide(context: Context) -> Verdict:
    try:
        return _decide(context)
    except _Unsure as doubt:
        everything = frozenset(context.config.components)
        return Verdict(f"everything is affected: {doubt}", False, everything, everything)


def _decide(context: Context) -> Verdict:
    config, event = context.config, context.event
    if event.service and not event.pull_request and not context.options.base:
        raise _Unsure(f"this is a {event.name.replace('_', ' ')}, not a pull request")
    if event.pull_request and (config.ci.pull_request_label or config.ci.pull_request_branches):
        target = event.ref.removeprefix("refs/heads/")
        if config.ci.pull_request_label not in event.labels and not any(
            fnmatch.fnmatchcase(target, p) for p in config.ci.pull_request_branches
        ):
            return Verdict(
                "nothing runs: the pull request has neither the label nor the target that builds need", True
            )
    labels = {label.lower() for label in event.labels}
    skip_labels = {
        spelling.lower()
        for label in config.affected.skip_labels
        for spelling in (label, f"category: {label}")
    }
    if labels and labels <= skip_labels:
        return Verdict("nothing runs: the pull request has only skip labels", True)
    by_labels = config.affected.by == "labels" and event.service == "github"
    changed = _changed_files(context) if config.affected.skip_paths or not by_labels else []
    skipped = tree.matcher(config.affected.skip_paths)
    relevant = [name for name in changed if not skipped(name)]
    if not relevant and (changed or not by_labels):
        return Verdict(
            "nothing runs: " + ("every changed file is on the skip list" if changed else "nothing changed"),
            True,
        )
    return _spread(
        config, _from_labels(config, labels - skip_labels) if by_labels else _from_paths(config, relevant)
    )


def _from_labels(config: Config, labels: set[str]) -> set[str]:
    owners = {
        label.lower(): name
        for name, item in config.components.items()
        for label in (f"category: {name}", *item.labels)
    }
    for label in sorted(labels - owners.keys()):
        if label.startswith("category:"):
            raise _Unsure(f'the label "{label}" names no component')
    if not labels & owners.keys():
        raise _Unsure("no label names a component")
    return {owners[label] for label in labels & owners.keys()}


def _from_paths(config: Config, names: Iterable[str]) -> set[str]:
    matchers = {name: tree.matcher(component.paths) for name, component in config.components.items()}
    found = set()
    for path in names:
        owners = {name for name, matches in matchers.items() if matches(path) or matches(f"{path}/")}
        if not owners:
            raise _Unsure(f"{path} is in no component")
        found |= owners
    return found


def _spread(config: Config, changed: set[str]) -> Verdict:
    """The lists are not followed further: a component that is only revalidated passes nothing on."""

    def listed(key: str) -> set[str]:
        lists = [getattr(config.components[name], key) for name in changed]
        return {
            name
            for names in lists
            for name in (config.components if names == "all" or "all" in names else names)
        }

    test = changed | listed("revalidate")
    return Verdict(
        f"changed: {', '.join(sorted(changed))}", False, frozenset(test | listed("build")), frozenset(test)
    )


def _changed_files(context: Context) -> list[str]:
    """Since the merge base, relative to the project. A rename counts under both names."""
    root = context.project.root
    top = git.top(root)
    if not top or not git.ask(root, "rev-parse", "HEAD"):
        raise _Unsure("there is no git history")
    if git.ask(root, "rev-parse", "--is-shallow-repository") == "true":
        raise _Unsure("the clone is shallow")
    names = git.listing(top, "diff", "-z", "--name-only", "--no-renames", _merge_base(context, top), "--")
    untracked = git.listing(top, "ls-files", "-z", "--others", "--exclude-standard")
    names += [name for name in untracked if hashes.NEVER_SOURCE.isdisjoint(name.split("/"))]
    found = [posixpath.relpath(f"/{name}", f"/{root.relative_to(top).as_posix()}") for name in names]
    return [name for name in found if name.partition("/")[0] != "wheelhouse"]


def _merge_base(context: Context, top: Path) -> str:
    target = context.event.ref.removeprefix("refs/heads/")
    branches = [target] if context.event.pull_request else ["HEAD", *context.config.manifest.main_branches]
    candidates = (
        [context.options.base]
        if context.options.base
        else [f"origin/{name}" for name in branches] + [n for n in branches if n != "HEAD"]
    )
    for candidate in candidates:
        if base := git.ask(top, "merge-base", "HEAD", "--end-of-options", candidate):
            return base
    raise _Unsure(f'the base "{candidates[0]}" is unknown')


def narrow(context: Context) -> None:
    """Take what is not affected out of the selection."""
    verdict, selection = context.once("affected", lambda: decide(context)), context.selection
    terminal.say(verdict.reason)
    cells = [cell for cell in selection.cells if verdict.builds(cell.backend.settings.components)]
    natives = [native for native in selection.natives if verdict.builds(native.settings.components)]
    context.unaffected += [
        cell for cell in selection.cells if not verdict.builds(cell.backend.settings.components)
    ]
    context.unaffected += [
        n for n in context.plan.natives if n.declared and not verdict.builds(n.settings.components)
    ]
    context.untested = {cell.backend for cell in cells if not verdict.tests(cell.backend.settings.components)}
    context.selection = dataclasses.replace(selection, cells=cells, natives=natives)
