"""TODO."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from packaging.utils import canonicalize_name

from wheelyard.base import host, installation
from wheelyard.base.errors import ConfigError, require_known
from wheelyard.project import git
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.config import (
    BUILT_IN_REPOSITORIES,
    AffectedSettings,
    CiJobSettings,
    CiSettings,
    Config,
)
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Selection
from wheelyard.project.platforms import Platform
from wheelyard.project.targets import Target
from wheelyard.records.run import Event

# WAS Which machine a job gets on a service, and what that machine can run.


@dataclass(frozen=True)
class Machine:
    """A kind of runner or agent."""

    names: tuple[str, ...]
    """What the service knows it by: labels, an image or a pool."""
    hosted_arch: str = ""
    """For one of the service's own, its processor. What the project's own can do is not known."""


class Service(Protocol):
    """The machines that a CI service offers, and its keys in `[tool.wheelyard.ci]`."""

    name: str
    """As `ci.services` has it."""
    machine_key: str
    """The key of a job's table that names a machine of the project's own."""

    def hosted_machine(self, target: Target) -> Machine | None:
        """The service's own machine that builds for a target."""

    def own_machine(self, settings: CiJobSettings) -> Machine | None:
        """The one that a table names for its jobs."""

    def own_test_machine(self, settings: CiJobSettings) -> Machine | None:
        """The one that a table names for its wheels' tests."""

    def waived(self, ci: CiSettings) -> Sequence[str]:
        """The backends that are waived on this service alone."""
        return ()


def choose_machine(service: Service, settings: CiJobSettings, platform: Platform) -> Machine:
    machine = service.own_machine(settings) or service.hosted_machine(platform.target)
    if not machine:
        raise ConfigError(
            f"{service.name} has no hosted machine for {platform}",
            f"Set `{service.machine_key}` for that backend in [tool.wheelyard.ci.jobs].",
        )
    return machine


def must_emulate(machine: Machine, platform: Platform) -> bool:
    """Whether a hosted machine needs qemu to run a platform's containers."""
    if not machine.hosted_arch or platform.system != "linux":
        return False
    return machine.hosted_arch not in (platform.arch, platform.target.wider_arch)


def lacks_for_tests(machine: Machine, backend: Backend) -> str:
    """What a hosted machine would need to run a backend's wheels, and does not have."""
    if not machine.hosted_arch:
        return ""
    if backend.settings.cuda:
        return "a GPU"
    has_arm_code = any(part.arch == "aarch64" for part in backend.platform.slices)
    can_emulate = backend.platform.system == "linux"
    if has_arm_code and machine.hosted_arch != "aarch64" and not can_emulate:
        return "an arm64 processor"
    return ""


# WAS What a project's CI is made from.


_PYPI = re.compile(r"//(test\.)?pypi\.\w+/")
_BUILT_IN_JOBS = (
    "default",
    "plan",
    "images",
    "sdist",
    "native",
    "manifest",
    "store",
    "status",
    "publish",
    "docs",
)


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Making one raises if `[tool.wheelyard.ci]` names something that the project lacks."""

    plan: Plan
    selection: Selection
    """It decides only which jobs and legs this run needs, and never what the files say."""
    event: Event
    """Nor does this."""
    route: str
    """The one that this run was told to take, or `auto`."""
    own_image: Callable[[Cell], str]
    """Names the project's own image for a cell, if it has one."""
    noxfile_folder: Path
    session_prefix: str
    other_prefixes: Collection[str] = ()
    """Those of the other projects that the noxfile registers."""
    requirements: Sequence[str]
    """What installs wheelyard, unless `ci.install` says otherwise."""
    shares_repository: bool = False
    """Whether another project has the usual names for its files and its check."""

    def __post_init__(self) -> None:
        where = self.plan.project.where("ci")
        known = [*_BUILT_IN_JOBS, *host.SYSTEMS, *(backend.id for backend in self.plan.backends)]
        for name, settings in self.ci.jobs.items():
            if not settings.sessions:
                require_known([name], known, f"{where}.jobs: unknown job")
            elif name in known:
                raise ConfigError(f'{where}.jobs: "{name}" has its own sessions', "Choose another name.")
        waivers = {
            "waive": self.ci.waive,
            "github-waive": self.ci.github_waive,
            "azure-waive": self.ci.azure_waive,
        }
        for key, names in waivers.items():
            for name in names:
                self.plan.find_backends(name, f"{where}.{key}")
        if self.ci.publish_from:
            require_known([self.ci.publish_from], self.ci.services, f"{where}.publish-from: unknown service")
        named = [name for name in (self.ci.publish, self.ci.nightly_publish) if name]
        require_known(
            named, [*BUILT_IN_REPOSITORIES, *self.config.repositories], f"{where}: unknown repository"
        )

    @property
    def config(self) -> Config:
        return self.plan.project.config

    @property
    def ci(self) -> CiSettings:
        return self.config.ci

    @property
    def project_name(self) -> str:
        return canonicalize_name(self.plan.project.name)

    @property
    def top(self) -> Path:
        """The top of the repository."""
        return git.top(self.plan.project.root) or self.noxfile_folder

    @property
    def working_folder(self) -> str | None:
        """Where Nox runs, if not at the top."""
        folder = self._from_top(self.noxfile_folder)
        return None if folder == "." else folder

    @property
    def wheelhouse(self) -> str:
        return self._from_top(self.plan.project.root / "wheelhouse")

    @property
    def install_arguments(self) -> Sequence[str]:
        return self.ci.install or self.requirements

    @property
    def install_command(self) -> str:
        return shlex.join(["python", "-m", "pip", "install", *self.install_arguments])

    def require_safe_install(self) -> None:
        """Refuse to ask PyPI for wheelyard, which is not on it."""
        arguments = self.install_arguments
        names_an_index = any(
            word.partition("=")[0] in ("--index-url", "-i", "--no-index") for word in arguments
        )
        asks_pypi = not names_an_index or any(map(_PYPI.search, arguments))
        if asks_pypi and any(map(installation.is_by_name, arguments)):
            raise ConfigError(
                f"{self.plan.project.where('ci.install')}: CI would ask a public index for wheelyard, "
                "where anyone can register that name",
                'Give its address, as in ["wheelyard @ git+https://HOST/PATH@COMMIT"], or add "--index-url" and your own index.',
            )

    @property
    def skips_unaffected(self) -> bool:
        """Whether anything in the config can make a change skip part of the work."""
        has_rules = self.config.components or self.config.affected != AffectedSettings()
        return bool(has_rules or self.ci.pull_request_label or self.ci.pull_request_branches)

    @property
    def publishes(self) -> bool:
        return bool(self.ci.publish or (self.ci.nightly and self.ci.nightly_publish))

    def publishes_from(self, service: Service) -> bool:
        """Two services would each build the release, and race to upload it."""
        return self.publishes and service.name == (self.ci.publish_from or next(iter(self.ci.services), ""))

    def waived_on(self, service: Service) -> list[str]:
        return list(dict.fromkeys([*self.ci.waive, *service.waived(self.ci)]))

    def own_name(self, usual: str, separator: str = " ") -> str:
        """A name that no other project in the repository has."""
        return f"{usual}{separator}{self.project_name}" if self.shares_repository else usual

    def own_file(self, usual: str) -> PurePosixPath:
        path = PurePosixPath(usual)
        return path.with_stem(self.own_name(path.stem, "-"))

    def nox(self, session: str, *options: str, then: str = "") -> str:
        """The command for one of wheelyard's sessions, and perhaps a second."""
        words = ["nox", "-s", *(self.session_prefix + name for name in (session, then) if name)]
        if options:
            words += ["--", *options]
        return shlex.join(words)

    def _from_top(self, path: Path) -> str:
        if not path.is_relative_to(self.top):
            message = f"{path} is outside the repository at {self.top}"
            raise ConfigError(message, "Keep the noxfile and the project in one.")
        return path.relative_to(self.top).as_posix()
