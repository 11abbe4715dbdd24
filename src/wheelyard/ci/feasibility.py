"""Finding the jobs that could never pass on a CI service, before their workflow is written."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.base.errors import ConfigError
from wheelyard.ci import jobs
from wheelyard.ci.jobs import Work
from wheelyard.ci.pipeline import Pipeline, Service
from wheelyard.project.config import BUILT_IN_REPOSITORIES, CiJobSettings, RepositorySettings


def problems(pipeline: Pipeline, service: Service) -> Iterator[ConfigError]:
    yield from _untestable(pipeline, service)
    yield from _store_out_of_reach(pipeline, service)
    yield from _uploads_without_login(pipeline, service)


def _untestable(pipeline: Pipeline, service: Service) -> Iterator[ConfigError]:
    for work in jobs.all_work(pipeline, service):
        if not work.native and not work.is_waived and (lacking := _lacks_for_tests(work)):
            name = work.backend.id
            yield ConfigError(
                f"{name} needs {lacking}, which {service.name}'s hosted machines lack, so `status` cannot pass there",
                f'Set `ci.jobs."{name}".verify-{service.machine_key}`, or add "{name}" to `ci.{service.name}-waive`.',
            )


def _lacks_for_tests(work: Work) -> str:
    """Return the hardware that a hosted machine lacks for a backend's tests, or an empty string."""
    backend, machine = work.backend, work.test_machine
    if not machine.hosted_arch:
        return ""
    if backend.settings.cuda:
        lacking, parts = "a GPU", list(backend.platform.slices)
    elif machine.hosted_arch != "aarch64" and backend.platform.system != "linux":  # Linux can emulate it
        lacking, parts = (
            "an arm64 processor",
            [part for part in backend.platform.slices if part.arch == "aarch64"],
        )
    else:
        return ""
    cells = work.pipeline.plan.cells_of(backend)
    return (
        ""
        if all(work.pipeline.needs_no_hardware(cell, part) for cell in cells for part in parts)
        else lacking
    )


def _store_out_of_reach(pipeline: Pipeline, service: Service) -> Iterator[ConfigError]:
    root = pipeline.config.store.root
    if (root or "store" in pipeline.ci.jobs) and _is_bare(service, jobs.settings_for(pipeline.ci, "store")):
        yield ConfigError(
            f"the store job would run on {service.name}'s hosted machine, which loses {root or 'the store'} when it ends",
            f"Set `ci.jobs.store.{service.machine_key}` to a machine that has the folder, or mount it in `ci.jobs.store.steps`.",
        )


def _uploads_without_login(pipeline: Pipeline, service: Service) -> Iterator[ConfigError]:
    ci = pipeline.ci
    settings = jobs.settings_for(ci, "publish")
    if not pipeline.publishes_from(service) or service.has_upload_login(ci, settings):
        return
    for name in dict.fromkeys(filter(None, [ci.publish, ci.nightly and ci.nightly_publish])):
        declared = pipeline.config.repositories.get(name, RepositorySettings())
        takes_an_identity = name in BUILT_IN_REPOSITORIES and not declared.upload_url
        if not takes_an_identity and _is_bare(service, settings):
            yield ConfigError(
                f"the job that uploads to {name} would have no login, and trusted publishing is only for PyPI",
                'Set ci.jobs.publish.secrets = ["TWINE_USERNAME", "TWINE_PASSWORD"].',
            )


def _is_bare(service: Service, settings: CiJobSettings) -> bool:
    """Return whether a job has a hosted machine, and no step or container of the project's own that could equip it."""
    return not (service.own_machine(settings) or settings.steps or settings.container)
