"""The jobs of a release and their order, independent of any CI service."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from wheelyard.base.errors import ConfigError
from wheelyard.base.host import System
from wheelyard.ci import jobs
from wheelyard.ci.jobs import (
    EVERY_PART,
    LEG_NAME,
    WHOLE_WHEELHOUSE,
    CiJob,
    Command,
    Trigger,
    job_id,
    settings_for,
    with_secrets,
)
from wheelyard.ci.pipeline import Machine, Pipeline, Service
from wheelyard.project.config import CiJobSettings, ManifestSettings
from wheelyard.project.options import LEG_OPTIONS
from wheelyard.project.targets import Platform

TAGS_OUTPUT = "tags"
"""The plan job's output that describes the commit's git tags."""
RELEASE_OUTPUT = "release"
"""The plan job's output that is set if the run is a release."""
_EMULATE = Command("sudo apt-get update && sudo apt-get install -y qemu-user-static", only_if="emulate")
_PREPARE = Command('nox -s "$PREPARE"', only_if="prepare")
_WITH_OPTIONS = {LEG_OPTIONS: "options"}


class JobGraph:
    """Works out a pipeline's jobs on one CI service, and the jobs that each needs."""

    def __init__(self, pipeline: Pipeline, service: Service) -> None:
        self._pipeline = pipeline
        self._service = service
        self._ci = pipeline.ci
        self._work = jobs.all_work(pipeline, service)
        self._affected = ["--affected"] if pipeline.skips_unaffected else []
        self._waivers = [f"--waive={name}" for name in pipeline.waived_on(service)]

    def jobs(self) -> list[CiJob]:
        """Return every job, each after the jobs that it needs."""
        self._refuse_equal_names(work.name for work in self._work)
        graph = [self._plan_job(), *self._image_jobs(), *self._sdist_jobs()]
        preparing = [job.id for job in graph]
        for suffix in dict.fromkeys(work.job_suffix for work in self._work):
            graph += self._building_jobs(suffix, preparing)
        graph += self._manifest_jobs([job.id for job in graph])
        publishing = list(self._publishing_jobs())
        graph += self._projects_own_jobs({job.id for job in [*graph, *publishing]})
        graph.append(self._status_job([job.id for job in graph]))
        graph += publishing
        self._refuse_equal_names(job.id for job in graph)
        return graph

    def single_job(
        self, name: str, purpose: str, lines: Sequence[str], settings: CiJobSettings, system: System = "linux"
    ) -> CiJob:
        """Return a job that runs some commands on one machine, with no matrix."""
        return CiJob(
            id=name,
            purpose=purpose,
            commands=[Command(line) for line in lines],
            settings=settings,
            machine=jobs.choose_machine(self._service, settings, Platform.of(system, "x86_64")),
        )

    def _refuse_equal_names(self, names: Iterable[str]) -> None:
        name, count = collections.Counter(names).most_common(1)[0]
        if count > 1:
            message = f'{self._pipeline.plan.project.where("ci")}: two jobs would be named "{name}"'
            raise ConfigError(message, "Rename a backend, preset or job.")

    def _session_job(self, name: str, purpose: str, *options: str) -> CiJob:
        """Return a job that runs the session of the same name. It is skipped if this run builds nothing."""
        job = self.single_job(
            name, purpose, [self._pipeline.nox(name, *options)], settings_for(self._ci, name)
        )
        is_wanted = any(work.is_selected for work in self._work)
        return replace(job, needs=["plan"], is_wanted=is_wanted, artifact=f"wheelhouse-{name}")

    def _plan_job(self) -> CiJob:
        purpose = "Checks that this file is current, and gives the other jobs their matrices."
        lines = [self._pipeline.nox("ci", "--check"), self._pipeline.nox("plan", *self._affected)]
        return replace(
            self.single_job("plan", purpose, lines, settings_for(self._ci, "plan")), trigger="start"
        )

    def _image_jobs(self) -> Iterator[CiJob]:
        pushing = [work for work in self._work if work.has_pushed_image]
        if pushing:
            one_each = {work.backend: work for work in pushing if work.is_selected and work.pushes_image}
            yield CiJob(
                id="images",
                purpose="Builds and pushes a backend's image, unless the registry has it.",
                commands=[_EMULATE, Command(self._pipeline.nox("images", "--push"))],
                settings=with_secrets(settings_for(self._ci, "images"), jobs.REGISTRY_SECRETS),
                legs=[work.image_leg() for work in one_each.values()],
                own_machines=_own_machines(work.image_leg().machine for work in pushing),
                leg_variables=_WITH_OPTIONS,
                needs=["plan"],
            )

    def _sdist_jobs(self) -> Iterator[CiJob]:
        # The sdist job also chooses NuGet nightlies, so that all later jobs take the same packages.
        plan = self._pipeline.plan
        uses_nuget = any(item.nuget for backend in plan.backends for item in backend.dependencies.values())
        if self._pipeline.config.source.sdist or uses_nuget:
            job = self._session_job(
                "sdist", "Packs the sdist that the wheels are built from.", "--check-later"
            )
            yield replace(job, uploads=[WHOLE_WHEELHOUSE])

    def _building_jobs(self, suffix: str, preparing: Sequence[str]) -> Iterator[CiJob]:
        group = [work for work in self._work if work.job_suffix == suffix]
        longest = max(work.settings.timeout for work in group)
        which = (
            f" It is for the table {suffix.removeprefix('_')}, which has settings of its own."
            if suffix
            else ""
        )
        tests = Command(self._pipeline.nox("verify"), only_if="tests", even_after_failure=True)
        build = CiJob(
            id=f"build{suffix}",
            purpose=f"Builds and tests a backend's wheels, or a preset.{which}",
            commands=[_EMULATE, _PREPARE, Command('nox -s "$SESSION"'), tests],
            settings=replace(group[0].settings, timeout=longest),
            legs=[leg for work in group for leg in work.building_legs()],
            own_machines=_own_machines(work.machine for work in group),
            leg_variables={"PREPARE": "prepare", "SESSION": "session", **_WITH_OPTIONS},
            needs=preparing,
            runs_after="no failure" if "images" in preparing else "success",
            downloads="wheelhouse-sdist-*" if "sdist" in preparing else "",
            uploads=[WHOLE_WHEELHOUSE],
            artifact=f"wheelhouse-build-{LEG_NAME}",
            compiles=True,
        )
        yield build
        if not suffix or any(work.is_tested_apart for work in group):
            yield CiJob(
                id=f"verify{suffix}",
                purpose=f"Tests the wheels of a backend that has a verify-{self._service.machine_key}.{which}",
                commands=[Command(self._pipeline.nox("verify"))],
                settings=replace(build.settings, container="", mounts=()),
                legs=[leg for work in group for leg in work.testing_legs()],
                own_machines=_own_machines(work.test_machine for work in group if work.is_tested_apart),
                leg_variables=_WITH_OPTIONS,
                needs=["plan", build.id],
                runs_after="anything",  # one backend's failure must not hide another's results
                downloads=f"{build.artifact}-*",
                uploads=["records", "logs"],
                artifact=f"wheelhouse-verify-{LEG_NAME}",
            )

    def _manifest_jobs(self, building: Sequence[str]) -> Iterator[CiJob]:
        config = self._pipeline.config
        stores = config.store.root or "store" in self._ci.jobs
        options = [*self._affected, *self._waivers]
        if stores or config.manifest != ManifestSettings():
            job = self._session_job("manifest", "Describes the build.", *options)
            yield replace(
                job, needs=building, runs_after="no failure", downloads=EVERY_PART, uploads=["manifest.yml"]
            )
        if stores:
            job = self._session_job("store", "Copies the build to the shared store.", *options)
            yield replace(job, needs=["plan", "manifest"], runs_after="no failure", downloads=EVERY_PART)

    def _projects_own_jobs(self, taken: set[str]) -> Iterator[CiJob]:
        for name, table in self._ci.jobs.items():
            if table.sessions:
                own_id = job_id(name)
                if own_id[:1].isdigit() or own_id in {*taken, TAGS_OUTPUT, RELEASE_OUTPUT}:
                    own_id = f"job_{own_id}"
                system = table.system or "linux"
                lines = [f"nox -s {arguments}" for arguments in table.sessions]
                settings = settings_for(self._ci, system, name)
                job = self.single_job(own_id, "One of the project's own jobs.", lines, settings, system)
                yield replace(job, needs=["plan"])

    def _status_job(self, all_before: Sequence[str]) -> CiJob:
        purpose = "Merges the results and applies the gate. Make this the only required check."
        job = self._session_job("status", purpose, *self._affected, *self._waivers)
        return replace(
            self._with_comparison(job),
            needs=all_before,
            trigger="always",
            downloads=EVERY_PART,
            uploads=["report.html", "junit.xml"],
            artifact="report",
            is_merged_later=False,
        )

    def _with_comparison(self, status: CiJob) -> CiJob:
        """Return the status job with `compare` added, if the project publishes or blocks on a loss.

        A private index is asked only if a loss can block, since a fork's pull request cannot read that index.
        """
        if not self._ci.publish and not self._pipeline.config.compare.block:
            return status
        repository = self._ci.publish or self._pipeline.plan.project.default_repository
        to_read = self._secrets_for_reading(repository)
        if to_read and not self._pipeline.config.compare.block:
            return status
        options = [*self._affected, *self._waivers, f"--repository={repository}"]
        line = self._pipeline.nox("status", *options, then="compare")
        return replace(status, commands=[Command(line)], settings=with_secrets(status.settings, to_read))

    def _secrets_for_reading(self, repository: str) -> list[str]:
        declared = self._pipeline.config.repositories.get(repository)
        return [declared.index_password_variable] if declared and declared.index_password_variable else []

    def _publishing_jobs(self) -> Iterator[CiJob]:
        uploads_here = self._pipeline.publishes_from(self._service)
        if uploads_here and self._ci.publish:
            yield from self._upload_and_check("release", self._ci.publish)
        if uploads_here and self._ci.nightly and self._ci.nightly_publish:
            yield from self._upload_and_check("nightly", self._ci.nightly_publish)
        if self._ci.github_release and self._service.name == "github":
            job = self.single_job(
                "github_release",
                "Attaches the release's files, checksums and symbols to its GitHub release.",
                [self._locked_nox("github-release", *self._waivers, "--yes")],
                settings_for(self._ci, "github-release"),
            )
            last = "publish_release" if uploads_here and self._ci.publish else "status"
            yield replace(job, needs=["plan", last], trigger="release", downloads=EVERY_PART, attaches=True)

    def _locked_nox(self, session: str, *options: str) -> str:
        """Return a command for a job that installs by the lock file, which Nox's own installing would bypass."""
        return self._pipeline.nox(session, *options).replace("nox", "nox --script-mode=none", 1)

    def _upload_and_check(self, trigger: Trigger, repository: str) -> Iterator[CiJob]:
        options = [f"--repository={repository}", *self._waivers]
        to_read = self._secrets_for_reading(repository)
        upload = self.single_job(
            f"publish_{trigger}",
            f"Uploads the {trigger}. It installs by a lock, and builds and tests nothing.",
            [self._locked_nox("publish", *options, "--yes", "--check-later")],
            with_secrets(settings_for(self._ci, "publish"), to_read),
        )
        yield replace(
            upload, needs=["plan", "status"], trigger=trigger, downloads=EVERY_PART, publishes_to=repository
        )
        work = jobs.best_for_checking(self._work)
        yield CiJob(
            id=f"check_{trigger}",
            purpose=f"Installs the {trigger} from the index and tests it, with no right to upload.",
            commands=[_EMULATE, _PREPARE, Command(self._pipeline.nox("publish", *options, "--check"))],
            settings=with_secrets(work.test_settings, to_read),
            legs=[work.checking_leg()],
            own_machines=_own_machines([work.test_machine]),
            leg_variables={"PREPARE": "prepare", **_WITH_OPTIONS},
            needs=["plan", upload.id],
            trigger=trigger,
            downloads=EVERY_PART,
        )


def _own_machines(candidates: Iterable[Machine]) -> list[Machine]:
    return list(dict.fromkeys(machine for machine in candidates if not machine.hosted_arch))
