"""From a request to the job that the agent gets. Every builder's jobs are put together here."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from wheelyard.agent.job import Job, JobSettings
from wheelyard.base import archives, secrets
from wheelyard.building.compiler_cache import CompilerCache
from wheelyard.building.systems import registry as build_systems
from wheelyard.building.systems.request import SystemRequest
from wheelyard.jobs.builder import Builder, JobRequest
from wheelyard.jobs.contribution import Contribution, Layer, merge
from wheelyard.run.inputs import RunInputs


class JobAssembler:
    """Adds what every job has to what the step and the builder contribute, and merges it all."""

    def __init__(self, inputs: RunInputs, compiler_cache: CompilerCache) -> None:
        self._inputs = inputs
        self._compiler_cache = compiler_cache

    def assemble(self, request: JobRequest, builder: Builder, from_builder: Sequence[Contribution]) -> Job:
        tree = request.tree
        folder = builder.job_path(tree.folder, tree)
        contributions = [
            for_every_job(folder),
            *from_builder,
            *self._compiler_cache.contributions(request, builder),
            _dependencies(request, builder),
            *request.contributions,
        ]
        for_systems = SystemRequest(
            project=self._inputs.project,
            task=request.task,
            settings=merge(contributions),
            platform=builder.platform,
            build_platform=builder.build_platform,
            job_folder=folder,
            build_folder=builder.job_path(tree.build, tree),
            processors=request.processors or self._inputs.processors,
        )
        contributions += build_systems.contributions(for_systems)
        settings = _with_secret_defines_apart(merge(contributions))
        return Job(folder, builder.job_path(tree.project, tree), settings, request.task)


def for_every_job(job_folder: str) -> Contribution:
    """Fixed times, no git repository above the job's folder, no other cache, and output in the order of its writing."""
    variables = {
        "SOURCE_DATE_EPOCH": str(archives.epoch()),
        "GIT_CEILING_DIRECTORIES": job_folder,
        "PYTHONUNBUFFERED": "1",
        "CCACHE_DISABLE": "1",  # a ccache that the build finds for itself would use its unsound shortcuts
    }
    return Contribution(layer=Layer.DEFAULTS, default_variables=variables)


def _dependencies(request: JobRequest, builder: Builder) -> Contribution:
    is_cross = builder.platform.target != builder.build_platform.target

    def has_programs_that_run(prefix: Path) -> bool:
        """A conda prefix for another machine must not hide the host's programs."""
        return not (is_cross and (prefix / "conda-meta").exists())

    with_programs = filter(has_programs_that_run, request.prefixes)
    library_folders = [prefix / name for prefix in request.prefixes for name in ("lib", "lib64")]
    return Contribution(
        layer=Layer.DEPENDENCIES,
        prefixes=[builder.job_path(prefix, request.tree) for prefix in request.prefixes],
        include_path=[builder.job_path(prefix / "include", request.tree) for prefix in request.prefixes],
        library_path=[builder.job_path(folder, request.tree) for folder in library_folders],
        path=[builder.job_path(prefix / "bin", request.tree) for prefix in with_programs],
    )


def _with_secret_defines_apart(settings: JobSettings) -> JobSettings:
    """A preset can make a define of a secret variable, with `$env{}`."""
    hidden = [
        value
        for name, value in settings.variables.items()
        if secrets.is_secret(name) and secrets.is_worth_hiding(value)
    ]
    secret = {
        name: value
        for name, value in settings.defines.items()
        if secrets.has_login(value) or any(part in value for part in hidden)
    }
    others = {name: value for name, value in settings.defines.items() if name not in secret}
    return dataclasses.replace(settings, defines=others, secret_defines=secret)
