"""The jobs of a release, in no CI service's words."""

from __future__ import annotations

import collections
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.base import host
from wheelyard.base.errors import ConfigError, require_known
from wheelyard.ci.jobs import EVERY_JOB, WHOLE_WHEELHOUSE, CiJob, Trigger, job_id, settings_for
from wheelyard.config.automation import AffectedSettings, CiJobSettings, CiSettings
from wheelyard.config.model import Config
from wheelyard.config.releases import BUILT_IN_REPOSITORIES, ManifestSettings
from wheelyard.plan.cells import Backend, NativeBuild
from wheelyard.plan.matrix import Plan
from wheelyard.plan.selection import Selection
from wheelyard.source import git
from wheelyard.targets.platforms import Platform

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
_REGISTRY_SECRETS = ("WHEELYARD_REGISTRY_USERNAME", "WHEELYARD_REGISTRY_PASSWORD")
_ONCE = ("",)


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """Making one raises if `[tool.wheelyard.ci]` names something that the project lacks."""

    plan: Plan
    selection: Selection
    """It decides only which jobs this run needs, and never which there are."""
    noxfile_folder: Path
    session_prefix: str
    requirements: Sequence[str]
    """What installs wheelyard, unless `ci.install` says otherwise."""
    version_from_git: bool

    def __post_init__(self) -> None:
        where = self.plan.project.where("ci")
        known = [*_BUILT_IN_JOBS, *host.SYSTEMS, *(backend.id for backend in self.plan.backends)]
        for name, settings in self.ci.jobs.items():
            if not settings.sessions:
                require_known([name], known, f"{where}.jobs: unknown job")
            elif name in known:
                raise ConfigError(f'{where}.jobs: "{name}" has its own sessions', "Choose another name.")
        for name in self.ci.waive:
            self.plan.find_backends(name, f"{where}.waive")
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
    def install_command(self) -> str:
        return shlex.join(["python", "-m", "pip", "install", *(self.ci.install or self.requirements)])

    @property
    def skips_unaffected(self) -> bool:
        """Whether anything in the config can make a change skip part of the work."""
        has_rules = self.config.components or self.config.affected != AffectedSettings()
        return bool(has_rules or self.ci.pull_request_label or self.ci.pull_request_branches)

    def nox(self, session: str, *options: str) -> str:
        """The command for one of wheelyard's sessions."""
        words = ["nox", "-s", self.session_prefix + session]
        if options:
            words += ["--", *options]
        return shlex.join(words)

    def jobs(self) -> list[CiJob]:
        """Every job, each after those that it needs."""
        jobs = list(self._preparing_jobs())
        preparing = [job.id for job in jobs]
        jobs += [self._native_job(native, preparing) for native in self.plan.natives if native.declared]
        for backend in self.plan.backends:
            jobs += self._wheel_jobs(backend, preparing)
        jobs += self._manifest_jobs([job.id for job in jobs])
        jobs += self._projects_own_jobs()
        jobs.append(self._status_job([job.id for job in jobs]))
        if self.ci.publish:
            jobs += self._publishing_jobs("release", self.ci.publish)
        if self.ci.nightly and self.ci.nightly_publish:
            jobs += self._publishing_jobs("nightly", self.ci.nightly_publish)
        name, count = collections.Counter(job.id for job in jobs).most_common(1)[0]
        if count > 1:
            message = f'{self.plan.project.where("ci")}: two jobs would be named "{name}"'
            raise ConfigError(message, "Rename a backend, preset or job.")
        return jobs

    def _from_top(self, path: Path) -> str:
        if not path.is_relative_to(self.top):
            message = f"{path} is outside the repository at {self.top}"
            raise ConfigError(message, "Keep the noxfile and the project in one.")
        return path.relative_to(self.top).as_posix()

    @property
    def _affected_options(self) -> list[str]:
        return ["--affected"] if self.skips_unaffected else []

    @property
    def _waive_options(self) -> list[str]:
        return [f"--waive={name}" for name in self.ci.waive]

    def _if_anything_is_built(self, name: str, *options: str, needs: Sequence[str] = ("plan",)) -> CiJob:
        """A job that runs the session of its own name, unless this run builds nothing."""
        return CiJob(
            id=name,
            commands=[self.nox(name, *options)],
            settings=settings_for(self.ci, name),
            needs=needs,
            shards=_ONCE if self.selection.cells or self.selection.natives else (),
        )

    def _preparing_jobs(self) -> Iterator[CiJob]:
        commands = [self.nox("ci", "--check"), self.nox("plan", *self._affected_options)]
        yield CiJob(id="plan", commands=commands, settings=settings_for(self.ci, "plan"), trigger="start")
        pushed = [f"--backend={backend.id}" for backend in self.plan.backends if _has_pushed_image(backend)]
        if pushed:
            yield self._if_anything_is_built("images", "--push", *pushed).with_secrets(_REGISTRY_SECRETS)
        # That job also chooses NuGet nightlies, so that all later ones take the same.
        if any(
            self.plan.builds_from_sdist(backend) or _uses_nuget(backend) for backend in self.plan.backends
        ):
            yield replace(self._if_anything_is_built("sdist", "--check-later"), uploads=[WHOLE_WHEELHOUSE])

    def _building_job(
        self, name: str, backend: Backend, command: str, settings: CiJobSettings, preparing: Sequence[str]
    ) -> CiJob:
        commands = [command]
        if backend.settings.dockerfile and not _has_pushed_image(backend):
            commands.insert(0, self.nox("images", f"--backend={backend.id}"))
        job = CiJob(
            id=job_id(name),
            commands=commands,
            settings=settings,
            needs=preparing,
            platform=backend.platform,
            downloads="sdist" if "sdist" in preparing else "",
            uploads=[WHOLE_WHEELHOUSE],
            compiles=True,
        )
        return job.with_secrets(_REGISTRY_SECRETS) if _has_pushed_image(backend) else job

    def _native_job(self, native: NativeBuild, preparing: Sequence[str]) -> CiJob:
        backend = native.backend
        settings = settings_for(self.ci, backend.platform.system, backend.id, "native")
        command = self.nox("native", f"--preset={native.preset}")
        job = self._building_job(f"native-{native.preset}", backend, command, settings, preparing)
        return replace(job, shards=_ONCE if native in self.selection.natives else ())

    def _wheel_jobs(self, backend: Backend, preparing: Sequence[str]) -> list[CiJob]:
        """One job that builds and tests, or two if the tests have a runner of their own."""
        system, choice = backend.platform.system, f"--backend={backend.id}"
        settings = settings_for(self.ci, system, backend.id)
        build = self._building_job(
            backend.id, backend, self.nox(f"wheels-{system}", choice), settings, preparing
        )
        build = replace(build, shards=self._shards(backend, settings.shards), is_sharded=settings.shards > 1)
        verify_command = self.nox("verify", choice, *self._affected_options)
        if not settings.verify_runner and not settings.verify_pool:
            return [replace(build, commands=[*build.commands, verify_command], ends_with_tests=True)]
        is_tested = build.shards and backend not in self.selection.untested_backends
        verify = CiJob(
            id=f"verify_{build.id}",
            commands=[verify_command],
            settings=replace(
                settings, runner=settings.verify_runner, pool=settings.verify_pool, container="", mounts=()
            ),
            needs=["plan", build.id],
            platform=backend.platform,
            shards=_ONCE if is_tested else (),
            downloads=build.id,
            uploads=["records", "logs"],
        )
        return [build, verify]

    def _shards(self, backend: Backend, wanted: int) -> Sequence[str]:
        """The selected Pythons, dealt out in turn."""
        options = [f"--python={cell.python}" for cell in self.selection.cells if cell.backend is backend]
        if not options:
            return ()
        if wanted <= 1:
            return _ONCE
        count = min(wanted, len(options))
        return [" ".join(options[number::count]) for number in range(count)]

    def _manifest_jobs(self, building: Sequence[str]) -> Iterator[CiJob]:
        stores = self.config.store.root or "store" in self.ci.jobs
        options = [*self._affected_options, *self._waive_options]
        if stores or self.config.manifest != ManifestSettings():
            manifest = self._if_anything_is_built("manifest", *options, needs=building)
            yield replace(manifest, downloads=EVERY_JOB, uploads=["manifest.yml"])
        if stores:
            yield replace(
                self._if_anything_is_built("store", *options, needs=["plan", "manifest"]), downloads=EVERY_JOB
            )

    def _projects_own_jobs(self) -> Iterator[CiJob]:
        for name, table in self.ci.jobs.items():
            if table.sessions:
                system = table.system or "linux"
                yield CiJob(
                    id=job_id(name),
                    commands=[f"nox -s {arguments}" for arguments in table.sessions],
                    settings=settings_for(self.ci, system, name),
                    needs=["plan"],
                    platform=Platform.of(system, "x86_64"),
                )

    def _status_job(self, all_before: Sequence[str]) -> CiJob:
        return CiJob(
            id="status",
            commands=[self.nox("status", *self._affected_options, *self._waive_options)],
            settings=settings_for(self.ci, "status"),
            needs=all_before,
            trigger="always",
            downloads=EVERY_JOB,
            uploads=["report.html", "junit.xml"],
        )

    def _publishing_jobs(self, trigger: Trigger, repository: str) -> list[CiJob]:
        """The upload, and a check of it in a job that has no right to upload."""
        options = [f"--repository={repository}", *self._waive_options]
        upload = CiJob(
            id=f"publish_{trigger}",
            commands=[self.nox("publish", *options, "--yes", "--check-later")],
            settings=settings_for(self.ci, "publish"),
            needs=["status"],
            trigger=trigger,
            downloads=EVERY_JOB,
            publishes_to=repository,
        )
        check = CiJob(
            id=f"check_{trigger}",
            commands=[self.nox("publish", *options, "--check")],
            settings=settings_for(self.ci),
            needs=[upload.id],
            trigger=trigger,
            downloads=EVERY_JOB,
        )
        declared = self.config.repositories.get(repository)
        if declared and declared.index_password_variable:
            check = check.with_secrets([declared.index_password_variable])
        return [upload, check]


def _has_pushed_image(backend: Backend) -> bool:
    return bool(backend.settings.dockerfile and backend.settings.dockerfile.repository)


def _uses_nuget(backend: Backend) -> bool:
    return any(dependency.nuget for dependency in backend.dependencies.values())
