"""The sdist, which wheels are built from.

The project's own build backend makes it once in a run, with the tools, dependencies and environment of a wheel.
"""

from __future__ import annotations

import contextlib
import email.parser
import os
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from wheelyard.agent.job import Job, Task
from wheelyard.base import archives, child_env, files, host, shell, terminal
from wheelyard.base.errors import EXPECTED, CommandError, ConfigError, WheelyardError
from wheelyard.base.memo import once
from wheelyard.building import diagnosis, requirements, routes, settings, systems
from wheelyard.building.routes import local, running
from wheelyard.building.routes.running import DynamicRequiresChangedError
from wheelyard.project import history, nightly, source_files
from wheelyard.project.cells import Cell, nearest_to_host_first
from wheelyard.project.nightly import Stamp
from wheelyard.project.pyproject import Project
from wheelyard.project.pythons import Python
from wheelyard.project.source import SourceTree
from wheelyard.records import staleness, step_keys
from wheelyard.records.record import SDIST_SUBJECT, SdistRecord
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel, dependencies
from wheelyard.toolchains.jobs import Build, Builder, Contribution, Layer, merge
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.worktree import BuildSource, Loan, WorkTree

_LEFT_BY_A_BUILD = re.compile(r"build/(lib|temp|bdist|scripts)([.-][^/]*)?/|dist/[^/]+\.(whl|tar\.gz)$")
_NO_STRAY_FILES = Contribution(layer=Layer.DEFAULTS, default_variables={"PYTHONDONTWRITEBYTECODE": "1"})
_ONLY_FOR_BDIST_WHEEL = ["--build-option"]


@dataclass(frozen=True)
class Sdist:
    """An unpacked sdist."""

    source: BuildSource
    name: str
    handed_on: SdistRecord | None = None
    """The sdist's record, if another job or machine made it."""

    @property
    def stem(self) -> str:
        """The archive's name without `.tar.gz`, which is also its top folder."""
        return f"{canonicalize_name(self.name).replace('-', '_')}-{self.source.version}"


@dataclass(frozen=True)
class _SdistToolchain:
    """The cell whose settings the sdist's job uses, and its builder, or None to run on the host with no toolchain."""

    cell: Cell
    builder: Builder | None


def source_for(run: Run, cell: Cell) -> BuildSource:
    """Return the files that a cell is built from: the sdist's, or else the user's own."""
    if not run.plan.builds_from_sdist(cell.backend):
        return _nightly_tree(run) if run.options.nightly else users_tree(run)
    return _with_loan(run) if cibuildwheel.settings(run, cell).may_read_the_checkout else obtain(run).source


@once
def _with_loan(run: Run) -> BuildSource:
    """Return the sdist in the project's place, among the rest of the user's source."""
    own, whole = obtain(run).source, users_tree(run)
    in_sdist = {PurePosixPath(whole.project_folder, name) for name in own.files}
    taken = in_sdist | {folder for path in in_sdist for folder in path.parents}
    lacking = {
        name: description
        for name, description in whole.files.items()
        if PurePosixPath(name) not in taken and in_sdist.isdisjoint(PurePosixPath(name).parents)
    }
    return replace(
        own,
        loan=Loan(whole.folder, lacking),
        project_folder=whole.project_folder,
        path_in_checkout=whole.path_in_checkout if own.checkout else ".",
    )


def users_tree(run: Run) -> BuildSource:
    tree = run.source()
    tree.require_whole()
    return BuildSource(
        folder=tree.root,
        files=tree.files,
        content=tree.content,
        project_folder=run.project.root.relative_to(tree.root).as_posix(),
        version=run.declared_version(),
        checkout=tree,
        path_in_checkout=tree.path_in_checkout(tree.root),
    )


@once
def _nightly_tree(run: Run) -> BuildSource:
    """Return the user's files with a nightly's version in the version files, for a build that has no sdist.

    The wheel gets its nightly name and version afterwards, so the packaging files are left alone.
    """
    project, source = run.project, users_tree(run)
    if not project.config.nightly.version_files and not nightly.version_in_files(project):
        return source
    if not source.version:
        raise ConfigError(
            f"{project.where('nightly.version-files')}: none of the files shows what the version is",
            'List one that has it as a line of its own, or as in __version__ = "1.0".',
        )
    version = nightly.nightly_version(source.version, run.nightly_tag())
    folder = source_files.copy(source.folder, source.files, run.workspace.work / "nightly")
    nightly.stamp_version_files(project, folder / source.project_folder, source.version, version)
    described = source_files.describe_folder(folder)
    return replace(source, folder=folder, files=described, content=files.digest(described), version=version)


@once
def obtain(run: Run) -> Sdist:
    """Return the run's unpacked sdist: `released_sdist`, or a reusable one from the wheelhouse, or else a new build."""
    if run.released_sdist:
        return _unpack(run.released_sdist, run.released_sdist.with_name("sdist"))
    tree = run.source()
    tree.require_whole()
    with terminal.activity("sdist", run.workspace.log("sdist")):
        made = _from_wheelhouse(run) or (_build_nightly(run) if run.options.nightly else _build_release(run))
    return made if made.source.folder == tree.root else _as_in_checkout(made, run.project, tree)


def remedy_for_missing_files(build: Build, error: CommandError) -> str:
    """Return a remedy if a build's error names a file, or its folder, that the source has and the sdist lacks."""
    if not build.run.plan.builds_from_sdist(build.backend):
        return ""
    in_sdist, tree = build.source.files, users_tree(build.run)
    prefix = "" if tree.project_folder == "." else f"{tree.project_folder}/"
    named_files = {word.strip("./").rpartition("/")[2] for word in re.findall(r"[\w./+-]+", error.excerpt)}
    folders_in_sdist = {folder for name in in_sdist for folder in name.split("/")[:-1]}
    named_folders = set(re.findall(r"""["'/]([\w.+-]+)["']""", error.excerpt)) - folders_in_sdist
    missing = []
    for path in tree.files:
        name = path.removeprefix(prefix)
        *folders, file_name = name.split("/")
        is_named = file_name in named_files or not named_folders.isdisjoint(folders)
        if is_named and path.startswith(prefix) and name not in in_sdist:
            missing.append(name)
    if not missing:
        return ""
    return (
        f"The source has {', '.join(missing[:3])}, but the sdist, which wheels are built from, lacks it. "
        "Include it there."
    )


def _from_wheelhouse(run: Run) -> Sdist | None:
    """Unpack the wheelhouse's sdist if it is current and may be reused, or else return None.

    In CI, another job's sdist is reused, so that every job builds from the same files. Any other needs `--reuse`.
    """
    workspace = run.workspace
    record = workspace.records.read_if_intact(SdistRecord, SDIST_SUBJECT)
    if not record or not record.passed or not staleness.is_current(record, step_keys.for_sdist(run)):
        return None
    is_from_here = record.place == workspace.records.place
    if is_from_here:
        is_taken = run.options.reuse and staleness.has_same_bytes(run, record)
    else:
        is_taken = run.options.reuse or bool(run.event.service)
    (artifact,) = record.artifacts
    if not is_taken or run.options.force or workspace.problem_with(artifact):
        return None
    unpacked = _unpack(workspace.wheelhouse / artifact.name, workspace.work / "handed-on")
    return replace(unpacked, handed_on=None if is_from_here else record)


def _build_release(run: Run) -> Sdist:
    return _if_unpacked(run.project, run.source()) or _build(run, run.workspace.work / "sdist", None)


def _build_nightly(run: Run) -> Sdist:
    old_name, old_version = run.project.name, run.project.static_version
    if not old_name or not old_version:
        release = _build_release(run)
        old_name, old_version = old_name or release.name, release.source.version
    name, version = run.release_name(old_name), nightly.nightly_version(old_version, run.nightly_tag())
    built = _build(run, run.workspace.work / "sdist-nightly", Stamp(old_name, name, old_version, version))
    if (canonicalize_name(built.name), built.source.version) != (canonicalize_name(name), version):
        raise WheelyardError(
            f"the nightly came out as {built.name} {built.source.version}, not {name} {version}",
            "List the file that holds the version in `nightly.version-files`.",
        )
    return built


def _build(run: Run, folder: Path, stamp: Stamp | None) -> Sdist:
    try:
        archive = _run_job(run, folder, stamp, requirements.last_dynamic(run, "sdist"))
    except DynamicRequiresChangedError as changed:
        requirements.remember_dynamic(run, "sdist", changed.dynamic_requires)
        archive = _run_job(run, folder, stamp, changed.dynamic_requires)
    root, tree = run.project.root, run.source()
    links = [tree.root / name for name in tree.links_that_leave]
    return _unpack(archive, folder, [link.relative_to(root) for link in links if link.is_relative_to(root)])


@once
def _choose_toolchain(run: Run) -> _SdistToolchain:
    """Choose the backend most like this host that it can build. The selection of cells is ignored, so that runs agree."""
    plan = run.plan
    cells = nearest_to_host_first(map(plan.typical_cell, plan.backends))
    needs_git = run.source().checkout or _needs_a_commit(run)
    for cell in cells:
        if not plan.builds_from_sdist(cell.backend):
            continue
        with contextlib.suppress(*EXPECTED):  # that backend's own cells report it
            builder = routes.builders(run, cell)[0]
            image = builder.image()
            if not image or not needs_git or image.facts().has_git:
                dependencies.prepare(run, cell, builder)
                return _SdistToolchain(cell, builder)
    own = Python(sys.version_info.minor)
    return _SdistToolchain(
        replace(cells[0], python=own if plan.admits(own) else Python(cells[0].python.minor)), None
    )


def _needs_a_commit(run: Run) -> bool:
    """Return whether the source's copy must be committed to git.

    Meson packs only what is committed, and stamping an unpacked sdist as a nightly removes its PKG-INFO.
    """
    if run.project.build_system["build-backend"] == systems.MESON_BACKEND:
        return True
    is_stamped_sdist = run.options.nightly and (run.project.root / "PKG-INFO").is_file()
    return is_stamped_sdist and not run.source().checkout


def _run_job(run: Run, folder: Path, stamp: Stamp | None, dynamic_requires: list[str]) -> Path:
    """Copy the source, write any nightly name and version into it, call the build backend, and return the archive."""
    toolchain = _choose_toolchain(run)
    cell, builder = toolchain.cell, toolchain.builder
    build_requires = cell.backend.settings.build_requires if builder else run.config.build_requires
    static = [*run.project.build_system["requires"], *build_requires]
    if run.config.before_sdist:
        static.append("pip")
    requires = requirements.resolve(run, cell, builder, static, dynamic_requires)
    terminal.step(
        f"building, with the tools of {cell.backend.id}" if builder else "building, with no toolchain"
    )

    source = users_tree(run)
    tree = WorkTree.for_source(files.empty_folder(folder), source)
    source.copy_to(tree.checkout)
    variables = nightly.stamp(run.project, tree.project, stamp) if stamp else {}
    if _needs_a_commit(run):
        history.commit_copy(run.source(), tree.checkout)
    if builder and (objects := builder.with_git_objects(source).git_objects):
        history.borrow_from(objects, run.source(), tree.checkout)
    files.empty_folder(tree.built)

    project = builder.job_path(tree.project, tree) if builder else tree.project
    is_windows = builder.build_platform.system == "windows" if builder else host.WINDOWS
    task = Task(
        requirements=requires.to_install,
        before=shell.expand(run.config.before_sdist, {"project": project}, windows=is_windows),
        hook="sdist",
        build_system=run.project.build_system,
        static_requires=static,
        dynamic_requires=dynamic_requires,
    )
    layers = [
        _NO_STRAY_FILES,
        Contribution(layer=Layer.REQUIRED, variables=variables),
        requires.installer_layer,
    ]
    build = (
        replace(routes.new_build(run, cell, builder, source, tree), python=cell.python) if builder else None
    )
    try:
        if build:
            _run_like_a_wheel(build, task, layers)
        else:
            _run_on_bare_host(run, cell.python, tree, task, layers)
    except CommandError as error:
        remedy = diagnosis.for_sdist(run, build, error)
        raise CommandError("building the sdist failed", remedy, excerpt=error.excerpt) from None
    return next(tree.built.iterdir())


def _run_like_a_wheel(build: Build, task: Task, own_layers: Sequence[Contribution]) -> None:
    layers = [
        *settings.project_layers(build, for_wheel=False),
        *settings.config_settings_layers(build, without=_ONLY_FOR_BDIST_WHEEL),
        *own_layers,
    ]
    if build.builder.build_platform.system != "windows":  # its assignments need a POSIX shell
        layers.append(settings.cibuildwheel_layer(build))
    try:
        build.execute(task, layers)
    except CommandError:
        # `before-all` may be slow, and must run again on the sdist's files, so it runs here only after a failure.
        if build.builder.route == "local" or not build.cibuildwheel.before_all:
            raise
        terminal.step("building again, after before-all")
        files.remove(build.tree.build)
        routes.after_before_all(build).execute(task, layers)


def _run_on_bare_host(
    run: Run, python: Python, tree: WorkTree, task: Task, own_layers: Sequence[Contribution]
) -> None:
    toolbox = toolbox_of(run)
    variables = {name: str(value) for name, value in run.config.environment.items()}
    variables |= child_env.passed(run.config.environment_pass)
    layers = [
        running.for_every_job(str(tree.folder)),
        local.host_tools(toolbox),
        Contribution(layer=Layer.DEFAULTS, default_variables=systems.POLICY_MINIMUM),
        Contribution(layer=Layer.BACKEND, variables=variables),
        *own_layers,
    ]
    interpreter = sys.executable if python.minor == sys.version_info.minor else toolbox.interpreter(python)
    env = child_env.local_build() if host.glibc() else child_env.desktop_build()
    running.run_here(Job(str(tree.folder), str(tree.project), merge(layers), task), interpreter, env)


def _unpack(archive: Path, folder: Path, links_that_leave: Sequence[Path] = ()) -> Sdist:
    """Unpack an sdist. A link to outside the source is dropped, with whatever was packed through it."""
    unpacked = files.empty_folder(folder / "unpacked")
    archives.unpack(archive, unpacked, without_absolute_links=True)
    top = archives.sole_folder(unpacked)
    for link in links_that_leave:
        files.remove(top / link)
    return _read(top, source_files.describe_folder(top))


def _as_in_checkout(unpacked: Sdist, project: Project, tree: SourceTree) -> Sdist:
    """Give an sdist the user's git repository and file times. Files that its build made or changed get the current time."""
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


def _if_unpacked(project: Project, tree: SourceTree) -> Sdist | None:
    """Return the source as an `Sdist` if it is an unpacked sdist. Rebuilt without git, it could lose files."""
    if project.root != tree.root or "PKG-INFO" not in tree.files or tree.checkout:
        return None
    as_it_is = _read(
        tree.root, {name: hashed for name, hashed in tree.files.items() if not _LEFT_BY_A_BUILD.match(name)}
    )
    declared = (
        canonicalize_name(project.name or as_it_is.name),
        project.static_version or as_it_is.source.version,
    )
    if declared != (canonicalize_name(as_it_is.name), as_it_is.source.version):
        return None  # it has been edited into another release
    return as_it_is
