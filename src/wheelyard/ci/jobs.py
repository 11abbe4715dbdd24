"""CI jobs, independent of any service, and the machine, route and options that each backend or preset needs."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from wheelyard.base.errors import ConfigError
from wheelyard.ci.pipeline import Machine, Pipeline, Service
from wheelyard.project.cells import Backend, NativeBuild
from wheelyard.project.config import CiJobSettings, CiSettings
from wheelyard.project.targets import Platform

Trigger = Literal["start", "planned", "always", "release", "nightly"]
"""When a job runs: first, if the plan job asks for it, even after failures, for a release, or for a nightly."""
EVERY_PART = "wheelhouse-*"
LEG_NAME = "{leg}"
"""The placeholder, in an artifact's name, for the name of the running leg."""
WHOLE_WHEELHOUSE = ""
_DEFAULT_TIMEOUT_MINUTES = 120
_ADDED_TOGETHER = ("secrets", "steps", "mounts")
REGISTRY_SECRETS = ("WHEELYARD_REGISTRY_USERNAME", "WHEELYARD_REGISTRY_PASSWORD")


@dataclass(frozen=True)
class Command:
    """A shell command that is one step of a job."""

    line: str
    only_if: str = ""
    """The name of a leg's variable. If it is given, the step runs only where that variable is not empty."""
    even_after_failure: bool = False

    @property
    def is_nox(self) -> bool:
        """Whether the command runs Nox. Only such a step gets the job's variables and secrets."""
        return self.line.startswith("nox ")


@dataclass(frozen=True, kw_only=True)
class Leg:
    """One entry in a job's matrix: the machine, session and options for one run of the job."""

    name: str
    system: str
    machine: Machine
    timeout: int
    options: Sequence[str]
    session: str = ""
    prepare: str = ""
    """The Nox session to run before the leg's main session, if any."""
    tests: bool = False
    emulate: bool = False

    @property
    def variables(self) -> dict[str, str]:
        """The leg's values that the job's steps can refer to."""
        return {
            "name": self.name,
            "options": shlex.join(self.options),
            "session": self.session,
            "prepare": self.prepare,
            "tests": "true" if self.tests else "",
            "emulate": "true" if self.emulate else "",
        }


@dataclass(frozen=True, kw_only=True)
class CiJob:
    """A job for a provider to render. Only `legs` and `is_wanted` differ from run to run."""

    id: str
    purpose: str
    """A sentence that becomes the job's comment in the generated file."""
    commands: Sequence[Command]
    settings: CiJobSettings
    machine: Machine | None = None
    """The machine that runs the job, or None for a matrix, whose legs come from the plan job."""
    legs: Sequence[Leg] = ()
    own_machines: Sequence[Machine] = ()
    """The self-hosted machines that a leg of the job may get, in any run."""
    leg_variables: Mapping[str, str] = field(default_factory=dict)
    """The environment variables that the job's commands need, each with the leg's variable that holds its value."""
    needs: Sequence[str] = ()
    trigger: Trigger = "planned"
    is_wanted: bool = True
    runs_after: Literal["success", "no failure", "anything"] = "success"
    """The result that a planned job requires of the jobs it needs. A skipped job is not a success."""
    downloads: str = ""
    """A pattern for the names of the artifacts that the job downloads first."""
    uploads: Sequence[str] = ()
    """The paths in the wheelhouse that the job uploads as an artifact."""
    artifact: str = ""
    """The name of the artifact that the job uploads."""
    is_merged_later: bool = True
    """Whether a later job merges the artifact. If so, the artifact's name ends with `-` and the attempt's number."""
    compiles: bool = False
    publishes_to: str = ""
    attaches: bool = False
    """Whether the job attaches files to a GitHub release."""

    @property
    def holds_upload_rights(self) -> bool:
        return bool(self.publishes_to or self.attaches)

    @property
    def is_matrix(self) -> bool:
        return self.machine is None


def job_id(name: str) -> str:
    """Return a name with only letters, digits and underscores, which every service accepts."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def settings_for(ci: CiSettings, *names: str) -> CiJobSettings:
    """Merge the `default` table of `ci.jobs` with the named tables, in order.

    Secrets, steps, mounts and environment variables add up. For any other key, a later table wins.
    """
    merged: dict[str, Any] = vars(CiJobSettings(timeout=_DEFAULT_TIMEOUT_MINUTES)).copy()
    for name in ("default", *names):
        for key, value in vars(ci.jobs.get(name, CiJobSettings())).items():
            if key in _ADDED_TOGETHER:
                merged[key] += value
            elif key == "environment":
                merged[key] = merged[key] | value
            elif value:
                merged[key] = value
    return CiJobSettings(**merged)


def choose_machine(service: Service, settings: CiJobSettings, platform: Platform) -> Machine:
    """Return the machine that a job's settings name, or else the service's hosted machine for a platform."""
    machine = service.own_machine(settings) or service.hosted_machine(platform.target)
    if not machine:
        raise ConfigError(
            f"{service.name} has no hosted machine for {platform}",
            f"Set `{service.machine_key}` for that backend in [tool.wheelyard.ci.jobs].",
        )
    return machine


def with_secrets(settings: CiJobSettings, names: Sequence[str]) -> CiJobSettings:
    return replace(settings, secrets=tuple(dict.fromkeys([*settings.secrets, *names])))


@dataclass(frozen=True)
class Work:
    """The work of building a backend's wheels, or one preset with that backend's toolchain, on one service."""

    pipeline: Pipeline
    service: Service
    backend: Backend
    native: NativeBuild | None = None

    @property
    def name(self) -> str:
        return job_id(f"native-{self.native.preset}" if self.native else self.backend.id)

    @functools.cached_property
    def settings(self) -> CiJobSettings:
        tables = [self.backend.platform.system, self.backend.id, *(["native"] if self.native else [])]
        settings = settings_for(self.pipeline.ci, *tables)
        return with_secrets(settings, REGISTRY_SECRETS) if self.has_pushed_image else settings

    @property
    def test_settings(self) -> CiJobSettings:
        """The settings for testing the wheels. A separate test machine does not use the build's container."""
        return replace(self.settings, container="", mounts=()) if self.is_tested_apart else self.settings

    @property
    def job_suffix(self) -> str:
        """The suffix of the ids of the jobs that do this work, which is empty for the shared jobs.

        Steps, secrets and containers cannot come from a matrix, so a table with any of them gets jobs of its own.
        """
        system = self.backend.platform.system
        suffix = ""
        if self.has_pushed_image or self._needs_own_jobs(self.backend.id):
            suffix = f"_{job_id(self.backend.id)}"
        elif self._needs_own_jobs(system):
            suffix = f"_{system}"
        return f"{suffix}_native" if self.native and self._needs_own_jobs("native") else suffix

    @property
    def has_pushed_image(self) -> bool:
        dockerfile = self.backend.settings.dockerfile
        return bool(dockerfile and dockerfile.repository)

    @property
    def pushes_image(self) -> bool:
        """Whether this run pushes the backend's image. A fork has no login, so its legs build a missing image."""
        return self.has_pushed_image and not self.pipeline.event.from_fork

    @property
    def is_tested_apart(self) -> bool:
        return not self.native and bool(self.service.own_test_machine(self.settings))

    @property
    def machine(self) -> Machine:
        return choose_machine(self.service, self.settings, self.backend.platform)

    @property
    def test_machine(self) -> Machine:
        return self.service.own_test_machine(self.settings) or self.machine

    @property
    def is_waived(self) -> bool:
        return any(map(self.backend.matches, self.pipeline.waived_on(self.service)))

    @property
    def is_selected(self) -> bool:
        selection = self.pipeline.selection
        return self.native in selection.natives if self.native else self.backend in selection.backends

    @functools.cached_property
    def route(self) -> str:
        """The route that CI builds by. It is never `auto`, or a registry's outage could change how a release is built."""
        chosen = (self.settings.route, self.settings.environment.get("WHEELYARD_ROUTE"), self.pipeline.route)
        for route in chosen:
            if route and route != "auto":
                return str(route)
        return "local" if self._needs_local_route() else "cibuildwheel"

    @property
    def is_emulated(self) -> bool:
        return _must_emulate(self.machine, self.backend.platform) and self.route == "cibuildwheel"

    def building_legs(self) -> list[Leg]:
        if not self.is_selected:
            return []
        leg = self._compiling_leg(self.machine)
        if self.native:
            # The preparing session needs --backend.
            options = [
                f"--preset={self.native.preset}",
                *(leg.options if leg.prepare else [self._route_option]),
            ]
            return [replace(leg, session=f"{self.pipeline.session_prefix}native", options=options)]
        session = f"{self.pipeline.session_prefix}wheels-{self.backend.platform.system}"
        leg = replace(leg, session=session, tests=self._is_tested and not self.is_tested_apart)
        if self.settings.shards <= 1:
            return [replace(leg, options=[*leg.options, *self._named_pythons])]
        return [
            replace(leg, name=f"{leg.name}-{number}", options=[*leg.options, *pythons])
            for number, pythons in enumerate(self._shards(), 1)
        ]

    def testing_legs(self) -> list[Leg]:
        is_wanted = self.is_selected and self.is_tested_apart and self._is_tested
        if not is_wanted:
            return []
        leg = self._leg(self.test_machine)
        return [replace(leg, options=[*leg.options, *self._named_pythons])]

    def checking_leg(self) -> Leg:
        """Return the leg that checks a published release. It builds a wheel from the released sdist, and runs tests."""
        return self._compiling_leg(self.test_machine)

    def image_leg(self) -> Leg:
        settings = settings_for(self.pipeline.ci, "images")
        machine = choose_machine(self.service, settings, self.backend.platform)
        return Leg(
            name=job_id(self.backend.id),
            system=self.backend.platform.system,
            machine=machine,
            timeout=settings.timeout,
            options=[f"--backend={self.backend.id}"],
            emulate=_must_emulate(machine, self.backend.platform),
        )

    @property
    def _route_option(self) -> str:
        return f"--route={self.route}"

    @property
    def _is_tested(self) -> bool:
        return self.backend not in self.pipeline.selection.untested_backends

    @property
    def _pythons(self) -> list[str]:
        cells = self.pipeline.selection.cells
        return [f"--python={cell.python}" for cell in cells if cell.backend is self.backend]

    @property
    def _named_pythons(self) -> list[str]:
        return self._pythons if self.pipeline.selection.named_pythons else []

    def _needs_own_jobs(self, table_name: str) -> bool:
        table = self.pipeline.ci.jobs.get(table_name, CiJobSettings())
        return any((table.steps, table.secrets, table.environment, table.container, table.mounts))

    def _needs_local_route(self) -> bool:
        backend = self.backend
        if self.settings.container:  # a job's container is Linux, and has no container engine
            return True
        may_run_on_linux = backend.platform.system == "linux" or not self.machine.hosted_arch
        if backend.release_routes == ("local",) and may_run_on_linux:
            return True
        if backend.platform.system == "linux" and backend.settings.cuda:  # PyPA's images have no CUDA
            return not self.pipeline.own_image(self.pipeline.plan.typical_cell(backend))
        return False

    def _leg(self, machine: Machine) -> Leg:
        return Leg(
            name=self.name,
            system=self.backend.platform.system,
            machine=machine,
            timeout=self.settings.timeout,
            options=[f"--backend={self.backend.id}", self._route_option],
        )

    def _compiling_leg(self, machine: Machine) -> Leg:
        uses_containers = self.route == "cibuildwheel"
        prepare = ""
        if uses_containers and self.backend.settings.dockerfile and not self.pushes_image:
            prepare = f"{self.pipeline.session_prefix}images"
        elif not uses_containers and self.backend.settings.cuda:
            prepare = f"{self.pipeline.session_prefix}toolchains"
        emulate = uses_containers and _must_emulate(machine, self.backend.platform)
        return replace(self._leg(machine), prepare=prepare, emulate=emulate)

    def _shards(self) -> list[Sequence[str]]:
        """Return each shard's `--python` options, dividing the backend's selected cells among the shards in turn."""
        options = self._pythons
        count = min(self.settings.shards, len(options))
        return [options[number::count] for number in range(count)]


def all_work(pipeline: Pipeline, service: Service) -> list[Work]:
    """Return the work for every backend and declared preset, whether or not this run selects it."""
    natives = [native for native in pipeline.plan.natives if native.declared]
    return [
        *(Work(pipeline, service, backend) for backend in pipeline.plan.backends),
        *(Work(pipeline, service, native.backend, native) for native in natives),
    ]


def best_for_checking(work: Sequence[Work]) -> Work:
    """Return the work whose backend should test an uploaded release: ideally unwaived, with an sdist, on Linux x86_64."""

    def trouble(item: Work) -> tuple[bool, ...]:
        backend = item.backend
        return (
            item.is_waived,
            not item.pipeline.plan.releases_sdist(backend),
            bool(backend.settings.cuda),
            backend.platform.arch not in ("x86_64", "universal2"),
            backend.platform.system != "linux",
            backend.platform.target.libc == "musl",
        )

    return min((item for item in work if not item.native), key=trouble)


def _must_emulate(machine: Machine, platform: Platform) -> bool:
    """Return whether a hosted machine needs qemu to run a platform's containers."""
    if not machine.hosted_arch or platform.system != "linux":
        return False
    return machine.hosted_arch not in (platform.arch, platform.target.wider_arch)
