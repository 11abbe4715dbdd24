"""TODO."""

from __future__ import annotations

import email.parser
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.agent.job import Job, Task
from wheelyard.base import archives, child_env, files, host, terminal, trash
from wheelyard.base.errors import EXPECTED, CommandError, WheelyardError
from wheelyard.base.memo import once
from wheelyard.project import history, source_files
from wheelyard.project.cells import Backend, Cell, nearest_to_host_first
from wheelyard.project.matrix import Plan
from wheelyard.project.nightly import nightly_version, stamp
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.source import SourceTree
from wheelyard.records.record import SDIST_SUBJECT, SdistRecord
from wheelyard.records.run import Checkout, Run
from wheelyard.records.step_keys import GateKeys
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.jobs import Build, Builder, Contribution, Layer, merge
from wheelyard.toolchains.pinned import uv
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.toolchains.worktree import BuildSource, WorkTree
from wheelyard.wheels import requirements, systems
from wheelyard.wheels.diagnosis import Diagnosis
from wheelyard.wheels.requirements import BuildRequirements
from wheelyard.wheels.routes import local, running
from wheelyard.wheels.settings import Recipe, Recipes

# WAS What a backend is built from: the sdist, or else the user's tree.


class BuildSources:
    """Gets the sdist once in a run. With `given_sdist`, that archive is built from as a user would, with no git."""

    def __init__(
        self,
        inputs: Run,
        workspace: Workspace,
        checkout: Checkout,
        gate_keys: GateKeys,
        builder: SdistBuilder,
        given_sdist: Path | None = None,
    ) -> None:
        self._inputs = inputs
        self._workspace = workspace
        self._checkout = checkout
        self._gate_keys = gate_keys
        self._builder = builder
        self._given_sdist = given_sdist
        self.sdist = once(self._obtain_sdist)
        self.handed_on: SdistRecord | None = None
        """The sdist's record, once the sdist has been taken from another job or machine."""

    def for_backend(self, backend: Backend) -> BuildSource:
        return self.sdist().source if self._inputs.plan.builds_from_sdist(backend) else self.users_tree()

    def users_tree(self) -> BuildSource:
        tree = self._checkout.tree()
        tree.require_whole()
        return BuildSource(
            folder=tree.root,
            files=tree.files,
            content=tree.content,
            project_folder=self._inputs.project.root.relative_to(tree.root).as_posix(),
            version=self._checkout.declared_version(),
            checkout=tree,
            path_in_checkout=tree.path_in_checkout(tree.root),
        )

    def missing_from_sdist(self, error_text: str) -> list[str]:
        """The files that the source has and the sdist lacks, if an error names them or their folder."""
        in_sdist = self.sdist().source.files
        tree = self.users_tree()
        prefix = "" if tree.project_folder == "." else f"{tree.project_folder}/"
        named_files = {word.strip("./").rpartition("/")[2] for word in re.findall(r"[\w./+-]+", error_text)}
        folders_in_sdist = {folder for name in in_sdist for folder in name.split("/")[:-1]}
        named_folders = set(re.findall(r"""["'/]([\w.+-]+)["']""", error_text)) - folders_in_sdist
        missing = []
        for path in tree.files:
            name = path.removeprefix(prefix)
            *folders, file_name = name.split("/")
            is_named = file_name in named_files or not named_folders.isdisjoint(folders)
            if is_named and path.startswith(prefix) and name not in in_sdist:
                missing.append(name)
        return missing

    def _obtain_sdist(self) -> Sdist:
        if self._given_sdist:
            return unpack(self._given_sdist, self._given_sdist.with_name("sdist"))
        self._checkout.tree().require_whole()
        with terminal.activity("sdist", self._workspace.log("sdist")):
            made = self._from_wheelhouse() or self._build_sdist()
        tree = self._checkout.tree()
        return made if made.source.folder == tree.root else as_in_checkout(made, self._inputs.project, tree)

    def _build_sdist(self) -> Sdist:
        project, work, source = self._inputs.project, self._workspace.work, self.users_tree()
        if not self._inputs.options.nightly:
            return self._builder.build(source, work / "sdist")
        old_version = project.static_version or self._builder.build(source, work / "sdist").source.version
        version = nightly_version(old_version, self._checkout.nightly_tag())
        nightly = Nightly(self._inputs.release_name(project.name), version, old_version)
        return self._builder.build(source, work / "sdist-nightly", nightly)

    def _from_wheelhouse(self) -> Sdist | None:
        """Unpack the sdist that an earlier job of this CI run made, so that every job builds from the same files.

        With `--reuse`, any that the gate would accept is taken.
        """
        record = self._workspace.records.read_if_intact(SdistRecord, SDIST_SUBJECT)
        if not record or not record.passed or record.gate_key != self._gate_keys.for_sdist():
            return None
        here = self._workspace.records.place
        if record.place == here:
            is_taken = self._inputs.options.reuse and self._checkout.has_content_of(record)
        else:
            is_taken = self._inputs.options.reuse or bool(self._inputs.event.service)
        (artifact,) = record.artifacts
        if not is_taken or self._inputs.options.force or self._workspace.problem_with(artifact):
            return None
        self.handed_on = record if record.place != here else None
        return unpack(self._workspace.wheelhouse / artifact.name, self._workspace.work / "handed-on")


# WAS An sdist, kept unpacked, since wheels are built from it.


_LEFT_BY_A_BUILD = re.compile(r"build/(lib|temp|bdist|scripts)([.-][^/]*)?/|dist/[^/]+\.(whl|tar\.gz)$")


@dataclass(frozen=True)
class Sdist:
    """An unpacked sdist, and the distribution's name."""

    source: BuildSource
    name: str

    @property
    def stem(self) -> str:
        """Its file's name without `.tar.gz`, which is also its top folder."""
        return f"{canonicalize_name(self.name).replace('-', '_')}-{self.source.version}"


def unpack(archive: Path, folder: Path, links_that_leave: Sequence[str] = ()) -> Sdist:
    """Unpack into a folder of ours. A link to outside the source is dropped, with whatever was packed through it."""
    unpacked = folder / "unpacked"
    with trash.emptied(unpacked):
        archives.unpack(archive, unpacked, without_absolute_links=True)
        top = archives.sole_folder(unpacked)
        for name in links_that_leave:
            files.remove(top / name)
        return _read(top, source_files.describe_folder(top))


def as_in_checkout(unpacked: Sdist, project: Project, tree: SourceTree) -> Sdist:
    """Give an sdist the user's git repository and file times. A file that its build made or changed is the newest."""
    source, now = unpacked.source, time.time()
    in_source = project.root.relative_to(tree.root)
    for name, description in source.files.items():
        if description.startswith(source_files.LINK):
            continue
        if tree.files.get((in_source / name).as_posix(), "")[1:] == description[1:]:
            source_files.copy_time(project.root / name, source.folder / name)
        else:
            os.utime(source.folder / name, (now, now))
    path = tree.path_in_checkout(project.root)
    return replace(unpacked, source=replace(source, checkout=tree, path_in_checkout=path))


def _read(folder: Path, described: dict[str, str]) -> Sdist:
    if "PKG-INFO" not in described:
        raise WheelyardError(
            "the sdist has no PKG-INFO", "Set `source.sdist = false` if the project has no sdist."
        )
    headers = email.parser.HeaderParser().parsestr((folder / "PKG-INFO").read_text("utf-8", "replace"))
    source = BuildSource(
        folder=folder, files=described, content=files.digest(described), version=headers["Version"] or ""
    )
    return Sdist(source, headers["Name"] or "")


def if_unpacked(project: Project, tree: SourceTree) -> Sdist | None:
    """A source that is an unpacked sdist is one already. Made again, it would lack what its version control listed."""
    if project.root != tree.root or "PKG-INFO" not in tree.files or tree.checkout:
        return None
    as_it_is = _read(
        tree.root, {name: hashed for name, hashed in tree.files.items() if not _LEFT_BY_A_BUILD.match(name)}
    )
    declared = (
        canonicalize_name(project.declared_name or as_it_is.name),
        project.static_version or as_it_is.source.version,
    )
    if declared != (canonicalize_name(as_it_is.name), as_it_is.source.version):
        return None  # it has been edited into another release
    return as_it_is


# WAS Making the sdist by the project's own build backend, with the tools, dependencies and environment of a wheel.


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
        inputs: Run,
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
        self._model = once(self._choose_model)

    def build(self, source: BuildSource, folder: Path, nightly: Nightly | None = None) -> Sdist:
        """`source` is the user's tree."""
        if not nightly and (as_it_is := if_unpacked(self._inputs.project, self._checkout.tree())):
            return as_it_is
        return self._requirements.with_dynamic_requires(
            "sdist", lambda requires: self._build(source, folder, nightly, requires)
        )

    def _choose_model(self) -> SdistToolchain | None:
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
            return SdistToolchain(cell, builder)
        return None

    def _needs_a_commit(self) -> bool:
        """Meson packs what is committed. And with no PKG-INFO left, only git can list an unpacked sdist's files."""
        project = self._inputs.project
        if project.build_system["build-backend"] == systems.MESON_BACKEND:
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
            request = Build(tree=tree, task=task, contributions=contributions)
            built = unpack(self._run(request, model, source), folder, self._links_that_leave())
        if nightly and not _is_stamped(built, nightly):
            raise WheelyardError(
                f"the nightly came out as {built.name} {built.source.version}, not {nightly.name} {nightly.version}",
                "List the file that holds the version in `nightly.version-files`.",
            )
        return built

    def _pins(self, model: SdistToolchain | None, dynamic_requires: list[str]) -> tuple[list[str], uv.Answer]:
        """The requirements that are declared, and the pins for them and the dynamic ones."""
        project = self._inputs.project
        settings = model.cell.backend.settings if model else project.config
        declared = [*project.build_system["requires"], *settings.build_requires]
        wanted = [*declared, *dynamic_requires]
        if model:
            return declared, self._requirements.resolve(wanted, model.cell, model.builder)
        return declared, self._requirements.resolve(wanted, cell_for_bare_host(self._inputs.plan))

    def _stage(
        self, source: BuildSource, folder: Path, model: SdistToolchain | None, nightly: Nightly | None
    ) -> tuple[WorkTree, Contribution]:
        """Copy the source, and stamp it if it is a nightly's."""
        users_tree = self._checkout.tree()
        tree = WorkTree.for_source(folder, source)
        source.copy_to(tree.checkout)
        variables = {}
        if nightly:
            project = self._inputs.project
            variables = stamp(project, tree.project, nightly.name, nightly.old_version, nightly.version)
        if self._needs_a_commit():
            history.commit_as_it_is(users_tree, tree.checkout)
        if model and (objects := model.builder.with_git_objects(source).git_objects):
            history.borrow_from(objects, users_tree, tree.checkout)
        return tree, Contribution(layer=Layer.REQUIRED, variables=variables)

    def _run(self, request: Build, model: SdistToolchain | None, source: BuildSource) -> Path:
        output = files.empty_folder(request.tree.built)
        try:
            if model:
                run_like_a_wheel(request, model, self._recipes, source)
            else:
                run_on_bare_host(request, self._inputs.plan, self._toolbox)
        except CommandError as error:
            remedy = self._diagnosis.for_sdist(error, model.cell if model else None)
            raise CommandError("building the sdist failed", remedy, excerpt=error.excerpt) from None
        return next(output.iterdir())


def _is_stamped(built: Sdist, nightly: Nightly) -> bool:
    has_name = canonicalize_name(built.name) == canonicalize_name(nightly.name)
    return has_name and built.source.version == nightly.version


# WAS Running the sdist's job: as one cell's wheel would be built or, where no cell can be, on the bare host.


_ONLY_FOR_BDIST_WHEEL = ["--build-option"]


@dataclass(frozen=True)
class SdistToolchain:
    """The cell whose build the sdist's job is like, and its builder."""

    cell: Cell
    builder: Builder


def run_like_a_wheel(request: Build, model: SdistToolchain, recipes: Recipes, source: BuildSource) -> None:
    """`before-all` may be slow, and must run again on the sdist's files, so it is run here only after a failure."""
    request = replace(request, python=model.cell.python)
    recipe = recipes.without_before_all(model.cell, model.builder, source)
    try:
        _run(request, recipe)
    except CommandError:
        if model.builder.route == "local" or not recipe.cibuildwheel.before_all:
            raise
        terminal.step("building again, after before-all")
        files.remove(request.tree.build)
        _run(request, recipes.prepare(model.cell, model.builder, source))


def _run(request: Build, recipe: Recipe) -> None:
    placeholders = recipe.placeholders(request.tree)
    contributions = [
        *recipe.project_layers(request.tree, placeholders, for_wheel=False),
        *recipe.config_settings_layers(placeholders, without=_ONLY_FOR_BDIST_WHEEL),
        *request.contributions,
    ]
    if recipe.builder.build_platform.system != "windows":  # its assignments need a POSIX shell
        contributions.append(recipe.cibuildwheel_environment(request.tree))
    recipe.builder.run(replace(request, contributions=contributions, prefixes=list(recipe.prefixes.values())))


def cell_for_bare_host(plan: Plan) -> Cell:
    """With the Python that runs wheelyard, if the project admits that."""
    cell = nearest_to_host_first(map(plan.typical_cell, plan.backends))[0]
    own = Python(sys.version_info.minor)
    return replace(cell, python=own if plan.admits(own) else Python(cell.python.minor))


def run_on_bare_host(request: Build, plan: Plan, toolbox: Toolbox) -> None:
    config, folder = plan.project.config, str(request.tree.folder)
    variables = {name: str(value) for name, value in config.environment.items()}
    variables |= child_env.passed(config.environment_pass)
    contributions = [
        running.for_every_job(folder),
        local.host_tools(toolbox),
        Contribution(layer=Layer.DEFAULTS, default_variables=systems.POLICY_MINIMUM),
        Contribution(layer=Layer.BACKEND, variables=variables),
        *request.contributions,
    ]
    job = Job(folder, str(request.tree.project), merge(contributions), request.task)
    python = cell_for_bare_host(plan).python
    interpreter = sys.executable if python.minor == sys.version_info.minor else toolbox.interpreter(python)
    env = child_env.local_build() if host.glibc() else child_env.desktop_build()
    running.run_here(job, interpreter, env)
