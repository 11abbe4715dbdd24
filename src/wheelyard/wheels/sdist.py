"""Making the sdist, by the project's own build backend. It is kept unpacked, since wheels are built from it."""

from __future__ import annotations

import email.parser
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.agent.job import Job, Task
from wheelyard.base import archives, child_env, files, host, own_code, terminal
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.jobs import agent_process
from wheelyard.jobs.builder import JobRequest
from wheelyard.jobs.contribution import Contribution, Layer, merge
from wheelyard.jobs.worktree import BuildSource, WorkTree
from wheelyard.records.keys import Key
from wheelyard.run import variable_keys
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs
from wheelyard.source import copies, hashes, stamp
from wheelyard.source.outside import OutsideFiles
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import DEFAULT_PYTHONS, Python
from wheelyard.toolchains.pinned.toolbox import Toolbox
from wheelyard.wheels import assembly, named_paths, requirements
from wheelyard.wheels.builders import local
from wheelyard.wheels.builders.routes import Routes
from wheelyard.wheels.requirements import BuildRequirements
from wheelyard.wheels.systems import cmake

STATE_FILE = "sdist.json"


@dataclass(frozen=True)
class Sdist:
    """An unpacked sdist, and the distribution's name."""

    source: BuildSource
    name: str

    @property
    def stem(self) -> str:
        """Its file's name without `.tar.gz`, which is also its top folder."""
        return f"{canonicalize_name(self.name).replace('-', '_')}-{self.source.version}"


@dataclass(frozen=True)
class Nightly:
    """The name and version to write into the source, and the version that they replace."""

    name: str
    version: str
    old_version: str


def unpack(archive: Path, folder: Path, key: str = "") -> Sdist:
    """Unpack into a folder of ours, where `remembered` then finds it by the same key."""
    files.remove(folder / STATE_FILE)
    unpacked = files.empty_folder(folder / "unpacked")
    archives.unpack(archive, unpacked)
    top = archives.sole_folder(unpacked)
    described = hashes.describe_folder(top)
    state = {"key": key, "top": top.name, "files": described, "sizes": files.sizes(top)}
    files.write_json(folder / STATE_FILE, state)
    return _read(top, described)


def remembered(folder: Path, key: str) -> Sdist | None:
    state = files.read_state(folder / STATE_FILE)
    if state.get("key") != key:
        return None
    top = folder / "unpacked" / state["top"]
    return _read(top, state["files"]) if state["sizes"] == files.sizes(top) else None


def _read(folder: Path, described: dict[str, str]) -> Sdist:
    if "PKG-INFO" not in described:
        raise WheelyardError(
            "the sdist has no PKG-INFO", "Set `source.sdist = false` if the project has no sdist."
        )
    headers = email.parser.HeaderParser().parsestr((folder / "PKG-INFO").read_text("utf-8", "replace"))
    source = BuildSource(
        folder=folder, files=described, content=files.digest(described), version=headers["Version"]
    )
    return Sdist(source, headers["Name"])


class SdistBuilder:
    """Builds the sdist from a copy of the source, unless the last one still holds."""

    def __init__(
        self,
        inputs: RunInputs,
        checkout: Checkout,
        toolbox: Toolbox,
        requirements: BuildRequirements,
        routes: Routes,
        outside_files: OutsideFiles,
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._toolbox = toolbox
        self._requirements = requirements
        self._routes = routes
        self._outside_files = outside_files

    def build(self, folder: Path, nightly: Nightly | None = None) -> Sdist:
        return self._requirements.with_dynamic_requires(
            "sdist", lambda requires: self._build(folder, nightly, requires)
        )

    def _build(self, folder: Path, nightly: Nightly | None, dynamic_requires: list[str]) -> Sdist:
        project, config = self._inputs.project, self._inputs.config
        wanted = [*project.build_system["requires"], *config.build_requires, *dynamic_requires]
        pins = self._requirements.resolve(wanted, self._python())
        key = self._key(pins.lines, nightly).digest
        if not self._inputs.options.force and (earlier := remembered(folder, key)):
            return earlier

        terminal.step("building")
        if not self._inputs.options.keeps_trees:
            files.empty_folder(folder)
        copy = copies.stage_with_history(self._checkout.tree(), folder / "src")
        project_folder = project.root.relative_to(project.source_root).as_posix()
        tree = WorkTree(folder, project_folder, source_folder=copy.relative_to(folder).as_posix())
        variables = {name: str(value) for name, value in config.environment.items()}
        variables |= child_env.passed(config.environment_pass)
        if nightly:
            variables |= stamp.apply(
                project, tree.project, nightly.name, nightly.old_version, nightly.version
            )
        task = Task(
            requirements=pins.lines,
            hook="sdist",
            build_system=project.build_system,
            dynamic_requires=dynamic_requires,
        )
        contributions = [
            Contribution(
                layer=Layer.DEFAULTS,
                default_variables={"PYTHONDONTWRITEBYTECODE": "1", **cmake.POLICY_MINIMUM},
            ),
            Contribution(layer=Layer.BACKEND, variables=variables),
            requirements.installer_layer(pins),
        ]
        archive = self._run(
            JobRequest(
                tree=tree, task=task, contributions=contributions, python=self._python(), inputs_digest=key
            )
        )
        sdist = unpack(archive, folder, key)
        if nightly and not _is_stamped(sdist, nightly):
            files.remove(folder / STATE_FILE)
            raise WheelyardError(
                f"the nightly came out as {sdist.name} {sdist.source.version}, not {nightly.name} {nightly.version}",
                "List the file that holds the version in `nightly.version-files`.",
            )
        return sdist

    def _key(self, pins: list[str], nightly: Nightly | None) -> Key:
        tree, config = self._checkout.tree(), self._inputs.config
        revision = self._checkout.revision() if tree.git_history else None
        others = {
            "nightly": nightly,
            "git-history": tree.git_history,
            "branch": revision.branch if revision else "",  # some tools put it in the version
            "incremental": self._inputs.options.incremental,
            "wheelyard": own_code.digest(),
            "epoch": archives.epoch(),
        }
        return (
            Key.of_source(tree.content, tree.files)
            | requirements.key(pins)
            | variable_keys.passed(config.environment_pass, config)
            | self._outside_files.key(named_paths.for_sdist(self._inputs.project))
            | Key.of(others)
        )

    def _needs_compiler(self) -> bool:
        """With this setting, scikit-build-core configures the project even for its sdist."""
        configures = self._inputs.project.table("tool", "scikit-build", "sdist").get("cmake")
        return bool(configures and host.glibc())

    def _uses_own_python(self) -> bool:
        return self._inputs.plan.admits(Python(sys.version_info.minor)) and not self._needs_compiler()

    def _python(self) -> Python:
        """The one that runs wheelyard if that will do, and otherwise one that a wheel needs anyway."""
        if self._uses_own_python():
            return Python(sys.version_info.minor)
        plan = self._inputs.plan
        cells = self._inputs.selection.cells or plan.cells
        usual = [cell for cell in cells if str(cell.python) in DEFAULT_PYTHONS]
        return Python(min(cell.python.minor for cell in usual or plan.cells))

    def _run(self, request: JobRequest) -> Path:
        output = files.empty_folder(request.tree.built)
        try:
            if self._needs_compiler():
                declared = [
                    backend.platform
                    for backend in self._inputs.selection.backends
                    if backend.platform.is_host
                ]
                self._routes.local(declared[0] if declared else Platform.of("linux", host.arch())).run(
                    request
                )
            else:
                self._run_without_compiler(request)
        except CommandError as error:
            files.remove(request.tree.folder / "env")
            remedy = (
                "If git ignores a file that it needs, add that to `source.include`. "
                "If it has no sdist, set `source.sdist = false`."
            )
            raise CommandError(
                "building the sdist failed", error.remedy or remedy, excerpt=error.excerpt
            ) from None
        return next(output.iterdir())

    def _run_without_compiler(self, request: JobRequest) -> None:
        folder = str(request.tree.folder)
        settings = merge(
            [assembly.for_every_job(folder), local.host_tools(self._toolbox), *request.contributions]
        )
        python = sys.executable if self._uses_own_python() else self._toolbox.interpreter(self._python())
        env = child_env.local_build() if host.glibc() else child_env.desktop_build()
        agent_process.run_here(Job(folder, str(request.tree.project), settings, request.task), python, env)


def _is_stamped(sdist: Sdist, nightly: Nightly) -> bool:
    return (
        canonicalize_name(sdist.name) == canonicalize_name(nightly.name)
        and sdist.source.version == nightly.version
    )
