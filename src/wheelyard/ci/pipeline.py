"""The jobs of a release, in no CI service's words."""

from __future__ import annotations

import dataclasses
import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from wheelyard.base import host
from wheelyard.base.errors import ConfigError, suggest
from wheelyard.ci import origin
from wheelyard.config import automation, releases
from wheelyard.plan.cells import Backend
from wheelyard.run import service
from wheelyard.run.context import Context
from wheelyard.source import git
from wheelyard.targets.platforms import Platform
from wheelyard.wheels import sdist

_FIXED = ("default", "plan", "images", "sdist", "native", "manifest", "store", "status", "publish", "docs")
_REGISTRY_SECRETS = ("WHEELYARD_REGISTRY_USERNAME", "WHEELYARD_REGISTRY_PASSWORD")
_LINUX = Platform.of("linux", "x86_64")


@dataclass
class Job:
    id: str
    commands: list[str]
    settings: automation.CiJobSettings
    needs: list[str] = field(default_factory=list)
    platform: Platform = _LINUX
    when: Literal["start", "planned", "always", "release", "nightly"] = "planned"
    shards: list[str] = field(default_factory=lambda: [""])
    """The options of each of its copies in this run. None at all means that it does not run."""
    takes: str = ""
    """A pattern for the jobs whose wheelhouses it starts from."""
    keeps: tuple[str, ...] = ()
    """What of its own wheelhouse it hands on."""
    compiles: bool = False
    sharded: bool = False
    ends_with_tests: bool = False
    """Then its last command runs even after a failure, for the wheels that did build."""
    uploads_to: str = ""


class Pipeline:
    def __init__(self, context: Context, prefix: str) -> None:
        self.context, self.ci, self._prefix = context, context.config.ci, prefix
        self.top = git.top(context.project.root) or Path.cwd()
        self.folder = self._relative(Path.cwd())
        self.wheelhouse = self._relative(context.project.root / "wheelhouse")
        self.install = shlex.join(
            ["python", "-m", "pip", "install", *(self.ci.install or origin.for_ci(Path("noxfile.py")))]
        )
        config = context.config
        self.filters = bool(
            config.components
            or config.affected != automation.AffectedSettings()
            or self.ci.pull_request_label
            or self.ci.pull_request_branches
        )
        self._waivers = [f"--waive={name}" for name in self.ci.waive]
        self._check()

    def _relative(self, path: Path) -> str:
        if not path.is_relative_to(self.top):
            raise ConfigError(
                f"{path} is outside the repository at {self.top}", "Keep the noxfile and the project in one."
            )
        return path.relative_to(self.top).as_posix()

    def _check(self) -> None:
        plan, where = self.context.plan, self.context.project.where("ci")
        known = [*_FIXED, *host.SYSTEMS, *(backend.id for backend in plan.backends)]
        for name, job in self.ci.jobs.items():
            if (name in known) == bool(job.sessions):
                problem = f'"{name}" has its own sessions' if job.sessions else f'unknown job "{name}"'
                raise ConfigError(
                    f"{where}.jobs: {problem}",
                    "Choose another name." if job.sessions else suggest(name, known),
                )
        for name in self.ci.waive:
            plan.find_backends(name, f"{where}.waive")
        repositories = [*releases.BUILT_IN_REPOSITORIES, *self.context.config.repositories]
        for name in {self.ci.publish or "pypi", self.ci.nightly_publish or "pypi"} - set(repositories):
            raise ConfigError(f'{where}: unknown repository "{name}"', suggest(name, repositories))

    def settings(self, *names: str) -> automation.CiJobSettings:
        merged: dict[str, Any] = {"timeout": 120}
        tables = [self.ci.jobs[name] for name in ("default", *names) if name in self.ci.jobs]
        for key, value in (pair for table in tables for pair in vars(table).items() if pair[1]):
            adds = key in merged and key in ("secrets", "steps", "mounts", "environment")
            merged[key] = (
                (merged[key] | value if key == "environment" else merged[key] + value) if adds else value
            )
        return automation.CiJobSettings(**merged)

    def nox(self, session: str, *options: str) -> str:
        return shlex.join(["nox", "-s", self._prefix + session, *(["--", *options] if options else [])])

    def jobs(self) -> list[Job]:
        context, config = self.context, self.context.config
        narrowed = ["--affected"] if self.filters else []
        found = [
            Job(
                "plan",
                [self.nox("ci", "--check"), self.nox("plan", *narrowed)],
                self.settings("plan"),
                when="start",
            )
        ]
        anything = [""] if context.selection.cells or context.selection.natives else []
        backends = context.plan.backends
        if any(self._pushed(backend) for backend in backends):
            own = self.settings("images")
            commands = [
                self.nox("images", "--push", *(f"--backend={b.id}" for b in backends if self._pushed(b)))
            ]
            found.append(
                Job(
                    "images",
                    commands,
                    dataclasses.replace(own, secrets=own.secrets + _REGISTRY_SECRETS),
                    ["plan"],
                    shards=anything,
                )
            )
        if any(
            sdist.is_used(context, b) or any(item.nuget for item in b.dependencies.values()) for b in backends
        ):
            found.append(
                Job(
                    "sdist",
                    [self.nox("sdist", "--check-later")],
                    self.settings("sdist"),
                    ["plan"],
                    shards=anything,
                    keeps=("",),
                )
            )
        first = [job.id for job in found]
        found += self._natives(first)
        found += [job for backend in backends for job in self._wheels(backend, first)]
        built = [job.id for job in found]
        if config.store.root or config.manifest != releases.ManifestSettings() or "store" in self.ci.jobs:
            options = [*narrowed, *self._waivers]
            found.append(
                Job(
                    "manifest",
                    [self.nox("manifest", *options)],
                    self.settings("manifest"),
                    built,
                    shards=anything,
                    takes="*",
                    keeps=("manifest.yml",),
                )
            )
            if config.store.root or "store" in self.ci.jobs:
                found.append(
                    Job(
                        "store",
                        [self.nox("store", *options)],
                        self.settings("store"),
                        ["plan", "manifest"],
                        shards=anything,
                        takes="*",
                    )
                )
        for name, own in self.ci.jobs.items():
            if own.sessions:
                system = own.system or "linux"
                commands = [f"nox -s {arguments}" for arguments in own.sessions]
                found.append(
                    Job(
                        _id(name),
                        commands,
                        self.settings(system, name),
                        ["plan"],
                        Platform.of(system, "x86_64"),
                    )
                )
        status = self.nox("status", *narrowed, *self._waivers)
        found.append(
            Job(
                "status",
                [status],
                self.settings("status"),
                [job.id for job in found],
                when="always",
                takes="*",
                keeps=("report.html", "junit.xml"),
            )
        )
        found += self._uploads()
        for name in {job.id for job in found if sum(other.id == job.id for other in found) > 1}:
            raise ConfigError(
                f'{context.project.where("ci")}: two jobs would be named "{name}"',
                "Rename a backend, preset or job.",
            )
        return found

    @staticmethod
    def _pushed(backend: Backend) -> bool:
        return bool(backend.settings.dockerfile and backend.settings.dockerfile.repository)

    def _building(
        self, name: str, backend: Backend, command: str, settings: automation.CiJobSettings, first: list[str]
    ) -> Job:
        own_image = (
            [self.nox("images", f"--backend={backend.id}")]
            if backend.settings.dockerfile and not self._pushed(backend)
            else []
        )
        settings = dataclasses.replace(
            settings, secrets=settings.secrets + _REGISTRY_SECRETS * self._pushed(backend)
        )
        takes = "sdist" if "sdist" in first else ""
        return Job(
            _id(name),
            [*own_image, command],
            settings,
            first,
            backend.platform,
            takes=takes,
            keeps=("",),
            compiles=True,
        )

    def _natives(self, first: list[str]) -> Iterator[Job]:
        for native in (native for native in self.context.plan.natives if native.declared):
            settings = self.settings(native.backend.platform.system, native.backend.id, "native")
            job = self._building(
                f"native-{native.preset}",
                native.backend,
                self.nox("native", f"--preset={native.preset}"),
                settings,
                first,
            )
            yield dataclasses.replace(job, shards=[""] * (native in self.context.selection.natives))

    def _wheels(self, backend: Backend, first: list[str]) -> Iterator[Job]:
        settings, choice = self.settings(backend.platform.system, backend.id), f"--backend={backend.id}"
        job = self._building(
            backend.id, backend, self.nox(f"wheels-{backend.platform.system}", choice), settings, first
        )
        pythons = [
            f"--python={cell.python}" for cell in self.context.selection.cells if cell.backend is backend
        ]
        count = min(max(settings.shards, 1), len(pythons))
        job.sharded = settings.shards > 1
        job.shards = [" ".join(pythons[number::count]) if job.sharded else "" for number in range(count)]
        verify = self.nox("verify", choice, *(["--affected"] if self.filters else []))
        if not settings.verify_runner and not settings.verify_pool:
            yield dataclasses.replace(job, commands=[*job.commands, verify], ends_with_tests=True)
            return
        yield job
        elsewhere = dataclasses.replace(
            settings,
            runner=settings.verify_runner,
            pool=settings.verify_pool,
            shards=0,
            container="",
            mounts=(),
        )
        shards = [""] * bool(job.shards and backend not in self.context.untested)
        yield Job(
            f"verify_{job.id}",
            [verify],
            elsewhere,
            ["plan", job.id],
            backend.platform,
            shards=shards,
            takes=job.id,
            keeps=("records", "logs"),
        )

    def _uploads(self) -> Iterator[Job]:
        targets: dict[Literal["release", "nightly"], str | None] = {
            "release": self.ci.publish,
            "nightly": self.ci.nightly and self.ci.nightly_publish,
        }
        for when, repository in targets.items():
            if repository:
                options, own = [f"--repository={repository}", *self._waivers], self.settings("publish")
                upload = Job(
                    f"publish_{when}",
                    [self.nox("publish", *options, "--yes", "--check-later")],
                    own,
                    ["status"],
                    when=when,
                    takes="*",
                )
                yield dataclasses.replace(upload, uploads_to=repository)
                reader = self.context.config.repositories.get(repository)
                reading = (
                    (reader.index_password_variable,) if reader and reader.index_password_variable else ()
                )
                plain = self.settings()
                plain = dataclasses.replace(plain, secrets=plain.secrets + reading)
                yield Job(
                    f"check_{when}",
                    [self.nox("publish", *options, "--check")],
                    plain,
                    [upload.id],
                    when=when,
                    takes="*",
                )


def _id(name: str) -> str:
    """Both services take letters, digits and underscores."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def set_outputs(context: Context, prefix: str) -> None:
    """Tell the service which jobs this run needs, as a matrix for each."""
    for job in Pipeline(context, prefix).jobs():
        if job.when == "planned" and job.shards:
            entries = [
                {"shard": str(number), "options": options} for number, options in enumerate(job.shards, 1)
            ]
            matrix = (
                entries
                if context.event.service == "github"
                else {f"shard_{entry['shard']}": entry for entry in entries}
            )
            service.set_output(job.id, json.dumps(matrix))
