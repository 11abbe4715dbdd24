"""A job's steps on GitHub Actions."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.ci.jobs import LEG_NAME, CiJob
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers.github_pins import ACTIONS
from wheelyard.ci.providers.github_syntax import all_of, expression, plain
from wheelyard.ci.providers.provider import Document
from wheelyard.ci.upload_lock import UploadLock
from wheelyard.records.incoming import FOLDER as INCOMING

# Set by a step, it is the path that a job in a container sees too.
_SET_CACHE = 'echo "WHEELYARD_CACHE=$RUNNER_TEMP/wheelyard" >> "$GITHUB_ENV"'
_CACHED = "\n".join(
    f"{expression('env.WHEELYARD_CACHE')}/{name}" for name in ("ccache", "zig", "store/dependency-*")
)
_CACHE_KEY = "steps.cache.outputs.cache-primary-key"
# In a container the checkout is another user's, and git would refuse to read it.
_TRUST_CHECKOUT = "git config --global --add safe.directory '*'"
# What root leaves there would stop the runner's next job.
_HAND_BACK = 'chown -R --reference="$RUNNER_TEMP" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"'
_ANYTHING_FAILED = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"


def steps(pipeline: Pipeline, job: CiJob, standing_options: str) -> Iterator[Document]:
    yield _checkout(pipeline)
    if job.settings.container:
        yield {"run": _TRUST_CHECKOUT}
    else:
        yield _action("setup-python", {"python-version": "3.13"})
    if job.compiles:
        yield {"run": _SET_CACHE}
        yield _restore_cache(pipeline)
    for step in job.settings.steps:
        yield {
            "name": step.name or None,
            "run": step.run or None,
            "uses": step.uses or None,
            "with": step.inputs or None,
        }
    for line in UploadLock(pipeline).commands() if job.publishes_to else [pipeline.install_command]:
        yield {"run": plain(line)}
    if job.downloads:
        inputs = {"pattern": _for_this_leg(job.downloads), "path": plain(f"{pipeline.wheelhouse}/{INCOMING}")}
        yield _action("download-artifact", inputs)
    yield from _commands(job, standing_options)
    if job.compiles:
        yield _action("cache/save", {"path": _CACHED, "key": expression(_CACHE_KEY)}, "always()", _CACHE_KEY)
    if job.uploads:
        yield _upload(pipeline, job)
    if job.settings.container:
        yield {"run": _HAND_BACK, "if": expression("always()"), "continue-on-error": True}
    if job.trigger == "always":
        yield {"name": "Fail if any job did", "if": expression(_ANYTHING_FAILED), "run": "exit 1"}


def _action(name: str, inputs: Document, *conditions: str) -> Document:
    commit, _ = ACTIONS[name.partition("/")[0]]
    return {"uses": f"actions/{name}@{commit}", "if": all_of(*conditions), "with": inputs}


def _for_this_leg(name: str) -> str:
    return name.replace(LEG_NAME, expression("matrix.name"))


def _checkout(pipeline: Pipeline) -> Document:
    inputs = {
        "persist-credentials": False,
        "fetch-depth": 0,  # any build can ask git about its history
        "submodules": "recursive" if pipeline.ci.submodules else None,
    }
    return _action("checkout", inputs)


def _restore_cache(pipeline: Pipeline) -> Document:
    stem = _for_this_leg(f"wheelyard-{pipeline.project_name}-{LEG_NAME}-")
    inputs = {
        "path": _CACHED,
        "key": f"{stem}{expression('github.run_id')}-{expression('github.run_attempt')}",
        "restore-keys": stem,
    }
    # A release compiles afresh: what another run left in a cache must not reach users.
    conditions = ["github.ref_type != 'tag'"]
    if pipeline.ci.nightly and pipeline.ci.nightly_publish:
        conditions.append("github.event_name != 'schedule'")
    return {"id": "cache"} | _action("cache/restore", inputs, *conditions)


def _commands(job: CiJob, standing_options: str) -> Iterator[Document]:
    env = {name: plain(value) for name, value in job.settings.environment.items()}
    if "WHEELYARD_OPTIONS" in env:
        env["WHEELYARD_OPTIONS"] = f"{standing_options} {env['WHEELYARD_OPTIONS']}".strip()
    env |= {name: expression(f"secrets.{name}") for name in job.settings.secrets}
    for command in job.commands:
        yield {
            "id": "plan" if job.trigger == "start" and command is job.commands[-1] else None,
            "run": plain(command.line),
            "if": all_of(
                "!cancelled()" if command.even_after_failure else None,
                f"matrix.{command.only_if}" if command.only_if else None,
            ),
            "env": env if env and command.is_nox else None,
        }


def _upload(pipeline: Pipeline, job: CiJob) -> Document:
    name = _for_this_leg(job.artifact)
    inputs = {
        "name": f"{name}-{expression('github.run_attempt')}" if job.is_merged_later else name,
        "path": "\n".join(plain(f"{pipeline.wheelhouse}/{path}") for path in job.uploads),
        "overwrite": None if job.is_merged_later else True,
    }
    return _action("upload-artifact", inputs, "always()")
