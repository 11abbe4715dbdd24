"""A project's cibuildwheel matrix, as wheelyard's backends."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from wheelyard.adopt import identifiers, workflows
from wheelyard.adopt.workflows import Carried
from wheelyard.base import terminal
from wheelyard.project import git, matrix, pyproject, targets
from wheelyard.project.matrix import Plan
from wheelyard.project.platforms import Platform, version_in_image_name
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Target
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings, Question
from wheelyard.toolchains.dependencies import proposals
from wheelyard.toolchains.pinned.toolbox import Toolbox

_SYSTEM_NAMES = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}
_NOT_SUPPORTED = {"ios": "iOS", "android": "Android", "pyodide": "Pyodide"}


@dataclass(frozen=True, kw_only=True)
class Migration:
    backends: Mapping[Platform, list[Python]]
    left_out: Mapping[str, str]
    """Why each of the other identifiers is."""
    in_no_workflow: list[str]
    """Those that are kept, though no workflow is seen to build them."""
    carried: Carried
    has_test_command: bool
    unread: list[str]
    unversioned_images: list[str]
    """Those whose names do not tell which platform they give."""
    proposed_packages: list[str]
    """conda-forge's, for the libraries that a Linux `before-all` installs."""

    def report(self) -> Iterator[str]:
        """The lines that `init` ends with."""
        for what in self.unread:
            yield f"Could not read {what}."
        for name in self.carried.left:
            yield f"Not carried over: {name}. Move it into [tool.cibuildwheel]."
        for image in self.unversioned_images:
            yield f"The name of {image} has no version of glibc or musl. Check the `platform` of its backends."
        if self.in_no_workflow:
            yield f"The settings select {terminal.join_truncated(self.in_no_workflow)}, which no workflow builds. They are kept."
        if self.proposed_packages:
            yield (
                f"`before-all` installs libraries, and only a container runs it. To build without one, uncomment "
                f"[tool.wheelyard.dependencies], which takes {', '.join(self.proposed_packages)} from conda-forge."
            )
        kept: collections.Counter[str] = collections.Counter()
        for platform, pythons in self.backends.items():
            kept[_SYSTEM_NAMES[platform.system]] += len(pythons)
        by_system = ", ".join(f"{count} for {system}" for system, count in kept.items())
        total = kept.total() + len(self.left_out)
        yield f"Kept {kept.total()} of cibuildwheel's {total} wheels: {by_system or 'none'}."
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, its_reason in self.left_out.items() if its_reason == reason]
            yield f"Left out, since {reason}: {', '.join(names)}."


def of(project: Project) -> Migration | None:
    """None for a project that does not use cibuildwheel."""
    settings = pyproject.cibuildwheel_table(project)
    in_workflows = workflows.read(git.top(project.root) or project.root)
    if not (settings or in_workflows.runs or "cibuildwheel" in project.table("tool")):
        return None
    toolbox, plan = Toolbox(project.config), Plan(project)
    with terminal.activity("cibuildwheel") as activity:
        activity.step("listing its wheels")
        selected = identifiers.select(project, in_workflows, toolbox)
        runs = selected.runs
        left_out = {name: reason for name in runs if (reason := _why_left_out(plan, name))}
        kept = {name: run for name, run in runs.items() if name not in left_out}
        questions = [Question(name, run.system, run.variables) for name, run in kept.items()]
        answers = [CibuildwheelSettings(**item) for item in cibuildwheel.ask(toolbox, settings, questions)]
        hooks = dict.fromkeys(
            answer.before_all for name, answer in zip(kept, answers, strict=True) if "manylinux" in name
        )
        linux = Platform.of("linux", "x86_64")
        proposed_packages = proposals.for_command(toolbox.conda, "\n".join(hooks), project.source_root, linux)
    backends: dict[Platform, list[Python]] = {}
    for name, answer in zip(kept, answers, strict=True):
        target = targets.of_identifier(name)
        assert target
        backends.setdefault(_platform(target, answer), []).append(Python.of_identifier(name))
    in_table_order = sorted(
        backends, key=lambda platform: (targets.TARGETS.index(platform.target), platform.version)
    )
    images = dict.fromkeys(answer.image for answer in answers if answer.image)
    return Migration(
        backends={platform: sorted(backends[platform]) for platform in in_table_order},
        left_out=left_out
        | dict.fromkeys(selected.skipped_by_workflows, "a CIBW_* variable in the workflows skips them"),
        in_no_workflow=[name for name in selected.in_no_workflow if name in kept],
        carried=workflows.carried_settings(kept),
        has_test_command=any(answer.test_command for answer in answers),
        proposed_packages=proposed_packages,
        unread=in_workflows.unread,
        unversioned_images=[image for image in images if not version_in_image_name(image)],
    )


def _why_left_out(plan: Plan, identifier: str) -> str:
    if not targets.of_identifier(identifier):
        family = identifier.partition("-")[2].partition("_")[0]
        return f"wheelyard does not build for {_NOT_SUPPORTED.get(family, identifier.partition('-')[2])}"
    if not plan.admits(Python.of_identifier(identifier)):
        return f'requires-python is "{plan.project.requires_python}"'
    return ""


def _platform(target: Target, settings: CibuildwheelSettings) -> Platform:
    """As its image or its deployment target has it, and by the tag that its wheels get."""
    default = Platform(target, target.default_version)
    if target.system == "macos":
        return Platform.parse(str(matrix.macos_platform(default, settings.deployment_target) or default))
    version = version_in_image_name(settings.image)
    return Platform(target, version) if version else default
