"""Making the sdist by the project's own build backend, with the tools, dependencies and environment of a wheel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.agent.job import Task
from wheelyard.base import files, terminal, trash
from wheelyard.base.errors import EXPECTED, CommandError, WheelyardError
from wheelyard.base.memo import Memo
from wheelyard.building import requirements, sdist, sdist_job
from wheelyard.building.diagnosis import Diagnosis
from wheelyard.building.recipe import Recipes
from wheelyard.building.requirements import BuildRequirements
from wheelyard.building.sdist import Sdist
from wheelyard.building.sdist_job import Model
from wheelyard.building.systems import meson
from wheelyard.jobs.builder import Builder, JobRequest
from wheelyard.jobs.contribution import Contribution, Layer
from wheelyard.jobs.worktree import BuildSource, WorkTree
from wheelyard.plan.cells import Cell, nearest_to_host_first
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs
from wheelyard.source import history, stamp
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.toolbox import Toolbox

_NO_STRAY_FILES = Contribution(layer=Layer.DEFAULTS, default_variables={"PYTHONDONTWRITEBYTECODE": "1"})


@dataclass(frozen=True)
class Nightly:
    """The name and version to write into the source, and the version that they replace."""

    name: str
    version: str
    old_version: str


class SdistBuilder:
    """Builds the sdist from a copy of the source."""

    def __init__(
        self,
        *,
        inputs: RunInputs,
        checkout: Checkout,
        toolbox: Toolbox,
        requirements: BuildRequirements,
        builder_for: Callable[[Cell], Builder],
        recipes: Recipes,
        diagnosis: Diagnosis,
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._toolbox = toolbox
        self._requirements = requirements
        self._builder_for = builder_for
        self._recipes = recipes
        self._diagnosis = diagnosis
        self._model = Memo(self._choose_model)

    def build(self, source: BuildSource, folder: Path, nightly: Nightly | None = None) -> Sdist:
        """`source` is the user's tree."""
        if not nightly and (as_it_is := sdist.if_unpacked(self._inputs.project, self._checkout.tree())):
            return as_it_is
        return self._requirements.with_dynamic_requires(
            "sdist", lambda requires: self._build(source, folder, nightly, requires)
        )

    def _choose_model(self) -> Model | None:
        """The nearest backend that this host can build, whatever the options select, so that runs agree."""
        plan = self._inputs.plan
        for cell in nearest_to_host_first(
            map(plan.typical_cell, filter(plan.builds_from_sdist, plan.backends))
        ):
            try:
                builder = self._builder_for(cell)
                image = builder.image()
                if (
                    image
                    and (self._checkout.tree().checkout or self._needs_a_commit())
                    and not image.facts().has_git
                ):
                    continue
                self._recipes.prepare_dependencies(cell, builder)
            except EXPECTED:  # that backend's own cells report it
                continue
            return Model(cell, builder)
        return None

    def _needs_a_commit(self) -> bool:
        """Meson packs what is committed. And with no PKG-INFO left, only git can list an unpacked sdist's files."""
        project = self._inputs.project
        if project.build_system["build-backend"] == meson.BUILD_BACKEND:
            return True
        is_stamped_sdist = self._inputs.options.nightly and (project.root / "PKG-INFO").is_file()
        return is_stamped_sdist and not self._checkout.tree().checkout

    def _links_that_leave(self) -> list[str]:
        """By their paths from the project's folder."""
        tree, root = self._checkout.tree(), self._inputs.project.root
        paths = [tree.root / name for name in tree.links_that_leave]
        return [path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)]

    def _build(
        self, source: BuildSource, folder: Path, nightly: Nightly | None, dynamic_requires: list[str]
    ) -> Sdist:
        model = self._model()
        static_requires, pins = self._pins(model, dynamic_requires)

        terminal.step(
            f"building, with the tools of {model.cell.backend.id}" if model else "building, with no toolchain"
        )
        task = Task(
            requirements=pins.lines,
            hook="sdist",
            build_system=self._inputs.project.build_system,
            static_requires=static_requires,
            dynamic_requires=dynamic_requires,
        )
        with trash.emptied(folder):
            tree, stamped = self._stage(source, folder, model, nightly)
            contributions = [_NO_STRAY_FILES, stamped, requirements.installer_layer(pins)]
            request = JobRequest(tree=tree, task=task, contributions=contributions)
            built = sdist.unpack(self._run(request, model, source), folder, self._links_that_leave())
        if nightly and not _is_stamped(built, nightly):
            raise WheelyardError(
                f"the nightly came out as {built.name} {built.source.version}, not {nightly.name} {nightly.version}",
                "List the file that holds the version in `nightly.version-files`.",
            )
        return built

    def _pins(self, model: Model | None, dynamic_requires: list[str]) -> tuple[list[str], uv.Answer]:
        """The requirements that are declared, and the pins for them and the dynamic ones."""
        project = self._inputs.project
        settings = model.cell.backend.settings if model else project.config
        declared = [*project.build_system["requires"], *settings.build_requires]
        wanted = [*declared, *dynamic_requires]
        if model:
            return declared, self._requirements.resolve(wanted, model.cell, model.builder)
        return declared, self._requirements.resolve(wanted, sdist_job.cell_for_bare_host(self._inputs.plan))

    def _stage(
        self, source: BuildSource, folder: Path, model: Model | None, nightly: Nightly | None
    ) -> tuple[WorkTree, Contribution]:
        """Copy the source, and stamp it if it is a nightly's."""
        users_tree = self._checkout.tree()
        tree = WorkTree.for_source(folder, source)
        source.copy_to(tree.checkout)
        variables = {}
        if nightly:
            project = self._inputs.project
            variables = stamp.apply(project, tree.project, nightly.name, nightly.old_version, nightly.version)
        if self._needs_a_commit():
            history.commit_as_it_is(users_tree, tree.checkout)
        if model and (objects := model.builder.with_git_objects(source).git_objects):
            history.borrow_from(objects, users_tree, tree.checkout)
        return tree, Contribution(layer=Layer.REQUIRED, variables=variables)

    def _run(self, request: JobRequest, model: Model | None, source: BuildSource) -> Path:
        output = files.empty_folder(request.tree.built)
        try:
            if model:
                sdist_job.run_like_a_wheel(request, model, self._recipes, source)
            else:
                sdist_job.run_on_bare_host(request, self._inputs.plan, self._toolbox)
        except CommandError as error:
            remedy = self._diagnosis.for_sdist(error, model.cell if model else None)
            raise CommandError("building the sdist failed", remedy, excerpt=error.excerpt) from None
        return next(output.iterdir())


def _is_stamped(built: Sdist, nightly: Nightly) -> bool:
    has_name = canonicalize_name(built.name) == canonicalize_name(nightly.name)
    return has_name and built.source.version == nightly.version
