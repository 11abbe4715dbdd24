"""What a project's CI is generated from: its checked settings, and the machines that a service offers."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from wheelyard.base import host, installation
from wheelyard.base.errors import ConfigError, require_known
from wheelyard.project import git
from wheelyard.project.cells import Cell
from wheelyard.project.config import (
    BUILT_IN_REPOSITORIES,
    AffectedSettings,
    CiJobSettings,
    CiSettings,
    Config,
)
from wheelyard.project.matrix import Plan
from wheelyard.project.options import Selection
from wheelyard.project.targets import Platform, Target
from wheelyard.records.run import Event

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
    "github-release",
    "docs",
)


@dataclass(frozen=True)
class Machine:
    """A kind of GitHub runner or Azure agent."""

    names: tuple[str, ...]
    """The labels, image or pool that the service knows the machine by."""
    hosted_arch: str = ""
    """The architecture of a hosted machine. It is empty for a project's own machine, whose abilities are unknown."""


class Service(Protocol):
    """The machines that a CI service offers, and its keys in `[tool.wheelyard.ci]`."""

    name: str
    """The service's name in `ci.services`."""
    machine_key: str
    """The key in a table of `ci.jobs` that names a self-hosted machine, such as `runner`."""

    def hosted_machine(self, target: Target) -> Machine | None:
        """Return the hosted machine that builds for a target, if the service has one."""

    def own_machine(self, settings: CiJobSettings) -> Machine | None:
        """Return the project's own machine that a table of `ci.jobs` names for building, if any."""

    def own_test_machine(self, settings: CiJobSettings) -> Machine | None:
        """Return the project's own machine that a table of `ci.jobs` names for testing wheels, if any."""

    def has_upload_login(self, ci: CiSettings, settings: CiJobSettings) -> bool:
        """Return whether the job that uploads, whose table is `settings`, gets a password."""
        return "TWINE_PASSWORD" in settings.secrets

    def waived(self, ci: CiSettings) -> Sequence[str]:
        """Return the backends that are waived on this service alone."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Everything that a project's CI files and job matrices are made from.

    The constructor raises if `[tool.wheelyard.ci]` names an unknown job, backend, repository or `publish-from`.
    """

    plan: Plan
    selection: Selection
    """The cells and presets that this run needs. They decide the job matrices, and never affect the generated files."""
    event: Event
    """The event that started the CI run. It never affects the generated files."""
    route: str
    """The route that this run was told to take, or `auto`."""
    own_image: Callable[[Cell], str]
    """A function that returns the name of the project's own image for a cell, or an empty string."""
    needs_no_hardware: Callable[[Cell, Platform], bool] = lambda cell, platform: False
    """A function that tells whether a cell's wheel may be released though nothing has run it on an architecture."""
    noxfile_folder: Path
    session_prefix: str
    other_prefixes: Collection[str] = ()
    """The session prefixes of the other projects that the noxfile registers."""
    requirements: Sequence[str]
    """The requirements that install wheelyard, unless `ci.install` is set."""
    shares_repository: bool = False
    """Whether CI files and the required check get the project's name, since another project has the plain names."""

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
        if self.ci.github_release and "github" not in self.ci.services:
            raise ConfigError(
                f"{where}.github-release: only GitHub's workflow does that", 'Add "github" to `services`.'
            )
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
        """A label for the project's files, jobs and caches, which is the same in every clone."""
        project = self.plan.project
        return canonicalize_name(
            project.name or ("project" if project.root == self.top else project.root.name)
        )

    @property
    def top(self) -> Path:
        """The top folder of the git repository."""
        return git.top(self.plan.project.root) or self.noxfile_folder

    @property
    def working_folder(self) -> str | None:
        """The noxfile's folder relative to the repository's top, or None if it is the top."""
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
        """Raise if CI would ask a public index for wheelyard, where anyone could register that name."""
        arguments = self.install_arguments
        if any(map(installation.is_by_name, arguments)) and _asks_public_index(arguments):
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

    @property
    def uploads(self) -> bool:
        """Whether any job holds a right to upload."""
        return self.publishes or self.ci.github_release

    @property
    def uses_lfs(self) -> bool:
        return bool(git.ask(self.top, "ls-files", ":(attr:filter=lfs)"))

    def publishes_from(self, service: Service) -> bool:
        """Return whether this service uploads. Only one does, since two would race to upload the same release."""
        return self.publishes and service.name == (self.ci.publish_from or next(iter(self.ci.services), ""))

    def waived_on(self, service: Service) -> list[str]:
        return list(dict.fromkeys([*self.ci.waive, *service.waived(self.ci)]))

    def own_name(self, usual: str, separator: str = " ") -> str:
        """Return `usual`, with the project's name appended if `shares_repository` is set."""
        return f"{usual}{separator}{self.project_name}" if self.shares_repository else usual

    def own_file(self, usual: str) -> PurePosixPath:
        path = PurePosixPath(usual)
        return path.with_stem(self.own_name(path.stem, "-"))

    def nox(self, session: str, *options: str, then: str = "") -> str:
        """Return the command that runs one of wheelyard's sessions, and after it the session `then`, if given."""
        words = ["nox", "-s", *(self.session_prefix + name for name in (session, then) if name)]
        if options:
            words += ["--", *options]
        return shlex.join(words)

    def _from_top(self, path: Path) -> str:
        if not path.is_relative_to(self.top):
            message = f"{path} is outside the repository at {self.top}"
            raise ConfigError(message, "Keep the noxfile and the project in one.")
        return path.relative_to(self.top).as_posix()


def _asks_public_index(arguments: Sequence[str]) -> bool:
    """Return whether pip would ask PyPI or TestPyPI, either by default or because an argument has its address."""
    if not any(word.partition("=")[0] in ("--index-url", "-i", "--no-index") for word in arguments):
        return True
    hosts = [_host(word) for word in arguments if "://" in word]
    if not hosts:
        return False
    from pypi_simple import PYPI_SIMPLE_ENDPOINT  # it is slow to import, and fails under Wine

    public = _host(PYPI_SIMPLE_ENDPOINT)
    return any(name == public or name.endswith(f".{public}") for name in hosts)  # TestPyPI is a subdomain


def _host(argument: str) -> str:
    """Return the host of the address in an argument such as `--index-url=https://user@HOST:443/simple`."""
    try:
        return (urlsplit("//" + argument.partition("://")[2]).hostname or "").rstrip(".")
    except ValueError:  # pip will refuse the address too
        return ""
