"""Deciding which components a change calls for building and testing. When in doubt, all of them are affected."""

from __future__ import annotations

import dataclasses
import fnmatch
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.project import git, source
from wheelyard.project.cells import Cell, NativeBuild
from wheelyard.project.config import CiSettings, Config
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Selection
from wheelyard.project.pyproject import Project
from wheelyard.records.run import Event


class _UnsureError(Exception):
    """The impact of a change cannot be known, so everything is affected. The message says why."""


@dataclass(frozen=True)
class Impact:
    """The components that a change calls for building and for testing. With `skip`, nothing runs."""

    reason: str
    skip: bool = False
    build: frozenset[str] = frozenset()
    test: frozenset[str] = frozenset()

    def builds(self, components: Sequence[str]) -> bool:
        """Return whether to build a backend or preset with these components. One with none is built unless `skip`."""
        return not self.skip and (not components or not self.build.isdisjoint(components))

    def tests(self, components: Sequence[str]) -> bool:
        return not self.skip and (not components or not self.test.isdisjoint(components))

    def as_json(self, config: Config) -> dict[str, object]:
        scopes = {
            name: {"build": name in self.build, "test": name in self.test} for name in config.components
        }
        return {"skip": self.skip, "components": scopes, "reason": self.reason}


def decide(project: Project, event: Event, base: str) -> Impact:
    """Return a change's impact. `base` is the revision to compare with, by default the target or main branch."""
    try:
        return _decide(project, event, base)
    except _UnsureError as doubt:
        everything = frozenset(project.config.components)
        return Impact(f"everything is affected: {doubt}", build=everything, test=everything)


def narrow(plan: Plan, selection: Selection, impact: Impact) -> Selection:
    """Return the selection without the cells and presets that the change does not affect."""

    def is_built(item: Cell | NativeBuild) -> bool:
        return impact.builds(
            item.backend.settings.components if isinstance(item, Cell) else item.settings.components
        )

    cells = list(filter(is_built, selection.cells))
    candidates: list[Cell | NativeBuild] = [*selection.cells]
    candidates += [native for native in plan.natives if native.declared]
    return dataclasses.replace(
        selection,
        cells=cells,
        natives=list(filter(is_built, selection.natives)),
        unaffected=[item for item in candidates if not is_built(item)],
        untested_backends=frozenset(
            cell.backend for cell in cells if not impact.tests(cell.backend.settings.components)
        ),
    )


def _nothing_runs(reason: str) -> Impact:
    return Impact(f"nothing runs: {reason}", skip=True)


def _decide(project: Project, event: Event, base: str) -> Impact:
    config, settings = project.config, project.config.affected
    if event.service and not event.pull_request and not base:
        raise _UnsureError(f"this is a {event.name.replace('_', ' ')}, not a pull request")
    if event.pull_request and not _is_admitted(event, config.ci):
        return _nothing_runs("the pull request has neither the label nor the target that builds need")
    labels = {label.lower() for label in event.labels or ()}
    skip_labels = {
        spelling.lower() for label in settings.skip_labels for spelling in (label, f"category: {label}")
    }
    if labels and labels <= skip_labels:
        return _nothing_runs("the pull request has only skip labels")

    by_labels = settings.by == "labels" and event.labels is not None
    changed = _changed_files(project, event, base) if settings.skip_paths or not by_labels else []
    is_skipped = source.matcher(settings.skip_paths)
    relevant = [name for name in changed if not is_skipped(name)]
    if changed and not relevant:
        return _nothing_runs("every changed file is on the skip list")
    if by_labels:
        return _with_dependents(config, _from_labels(config, labels - skip_labels))
    if not changed:
        return _nothing_runs("nothing changed")
    return _with_dependents(config, _from_paths(config, relevant))


def _is_admitted(event: Event, ci: CiSettings) -> bool:
    """Return whether a pull request has the label or target branch that the project requires, if it requires any."""
    if not ci.pull_request_label and not ci.pull_request_branches:
        return True
    target = event.ref.removeprefix("refs/heads/")
    has_target = any(fnmatch.fnmatchcase(target, pattern) for pattern in ci.pull_request_branches)
    if ci.pull_request_label and event.labels is None:
        return True  # the service has no labels, so nobody could ever add it
    return has_target or ci.pull_request_label in (event.labels or ())


def _from_labels(config: Config, labels: set[str]) -> set[str]:
    owners = {
        label.lower(): name
        for name, component in config.components.items()
        for label in (f"category: {name}", *component.labels)
    }
    for label in sorted(labels - owners.keys()):
        if label.startswith("category:"):
            raise _UnsureError(f'the label "{label}" names no component')
    components = {owners[label] for label in labels if label in owners}
    if not components:
        raise _UnsureError("no label names a component")
    return components


def _from_paths(config: Config, paths: Iterable[str]) -> set[str]:
    matchers = {name: source.matcher(component.paths) for name, component in config.components.items()}
    components = set()
    for path in paths:
        # A changed submodule is listed as a file.
        owners = {name for name, matches in matchers.items() if matches(path) or matches(f"{path}/")}
        if not owners:
            raise _UnsureError(f"{path} is in no component")
        components |= owners
    return components


def _with_dependents(config: Config, changed: set[str]) -> Impact:
    """Return the impact of changed components, with those in their `build` and `revalidate` lists.

    The lists are not followed further: a component that is only revalidated passes nothing on.
    """

    def expanded(names: Sequence[str]) -> Iterable[str]:
        return config.components if names == "all" or "all" in names else names

    test, build = set(changed), set(changed)
    for name in changed:
        test.update(expanded(config.components[name].revalidate))
        build.update(expanded(config.components[name].build))
    return Impact(
        f"changed: {', '.join(sorted(changed))}", build=frozenset(build | test), test=frozenset(test)
    )


def _changed_files(project: Project, event: Event, base: str) -> list[str]:
    """Return the paths changed since the merge base, relative to the project. A rename counts under both names."""
    root = project.root
    top = git.top(root)
    if not top or not git.ask(root, "rev-parse", "HEAD"):
        raise _UnsureError("there is no git history")
    if git.ask(root, "rev-parse", "--is-shallow-repository") == "true":
        raise _UnsureError("the clone is shallow")
    merge_base = _merge_base(top, [base] if base else _likely_bases(project.config, event))
    names = git.listing(top, "diff", "-z", "--name-only", "--no-renames", merge_base, "--")
    untracked = git.listing(top, "ls-files", "-z", "--others", "--exclude-standard")
    names += [name for name in untracked if source.TOOL_CACHES.isdisjoint(name.split("/"))]
    from_project = [posixpath.relpath(f"/{name}", f"/{root.relative_to(top).as_posix()}") for name in names]
    return [name for name in from_project if name.partition("/")[0] != "wheelhouse"]


def _likely_bases(config: Config, event: Event) -> list[str]:
    if event.pull_request:
        target = event.ref.removeprefix("refs/heads/")
        return [f"origin/{target}", target]
    branches = config.manifest.main_branches
    return ["origin/HEAD", *(f"origin/{branch}" for branch in branches), *branches]


def _merge_base(top: Path, candidates: Sequence[str]) -> str:
    for candidate in candidates:
        if commit := git.ask(top, "merge-base", "HEAD", "--end-of-options", candidate):
            return commit
    raise _UnsureError(f'the base "{candidates[0]}" is unknown')
