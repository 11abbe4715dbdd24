"""GitHub Actions: rendering the jobs as workflows, and talking to the service during a run."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from packaging.version import Version

from wheelyard.base import files
from wheelyard.base.errors import ConfigError
from wheelyard.ci.job_graph import RELEASE_OUTPUT, TAGS_OUTPUT, JobGraph
from wheelyard.ci.jobs import LEG_NAME, CiJob, Leg, settings_for, with_secrets
from wheelyard.ci.pipeline import Machine, Pipeline
from wheelyard.ci.provider import (
    Document,
    Provider,
    as_yaml,
    container,
    escape,
    full_ref,
    matches_filter,
    run_number,
    send,
)
from wheelyard.ci.upload_lock import UploadLock
from wheelyard.project import git
from wheelyard.project.config import CiJobSettings, CiSettings
from wheelyard.project.reader import BuildType
from wheelyard.project.targets import Target
from wheelyard.records.record import Place
from wheelyard.records.run import Event
from wheelyard.records.workspace import INCOMING

# The pinned commit of each of GitHub's own actions, and that commit's release.
ACTIONS = {
    "checkout": ("3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    "setup-python": ("6d4fd22b20465ccc0f7354476588e8df7c9ca0e0", "v7.1.0"),
    "cache": ("55cc8345863c7cc4c66a329aec7e433d2d1c52a9", "v6.1.0"),
    "upload-artifact": ("043fb46d1a93c77aae656e7c1c64a875d1fc6a0a", "v7.0.1"),
    "download-artifact": ("3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
}
_PIN = re.compile(r"uses: (?P<action>actions/[\w/-]+)@[0-9a-f]{40} # (?P<version>v\d+(?:\.\d+)*)")
# A step sets the cache's path, so that the path is right in a job's container too.
_SET_CACHE = 'echo "WHEELYARD_CACHE=$RUNNER_TEMP/wheelyard" >> "$GITHUB_ENV"'
_CACHED = "\n".join("${{ env.WHEELYARD_CACHE }}/" + name for name in ("ccache", "zig", "store/dependency-*"))
_CACHE_KEY = "steps.cache.outputs.cache-primary-key"
# In a container the checkout is another user's, and git would refuse to read it.
_TRUST_CHECKOUT = "git config --global --add safe.directory '*'"
# Files that a container's root leaves in the workspace would stop the runner's next job.
_HAND_BACK = 'chown -R --reference="$RUNNER_TEMP" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"'
_ANYTHING_FAILED = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"
_IS_TAG = "github.event_name == 'push' && github.ref_type == 'tag'"
_IS_SCHEDULED = "github.event_name == 'schedule'"
_FROM_FORK = "github.event.pull_request.head.repo.full_name != github.repository"
_NOT_FROM_FORK = "github.event.pull_request.head.repo.full_name == github.repository"
_AFTER = {"success": None, "no failure": "!cancelled() && !failure()", "anything": "!cancelled()"}
_PULL_REQUEST_ACTIONS = ("opened", "reopened", "synchronize")


def release(pipeline: Pipeline, graph: JobGraph) -> str:
    """Return the text of the workflow that builds, tests and publishes."""
    jobs = graph.jobs()
    rendered = {job.id: _job(pipeline, job, _condition(pipeline, job)) for job in jobs}
    outputs = [job.id for job in jobs if job.trigger == "planned" or job.is_matrix]
    outputs.append(TAGS_OUTPUT)
    if _starts_from_releases(pipeline):
        outputs.append(RELEASE_OUTPUT)
    rendered["plan"]["outputs"] = {name: _expression(f"steps.plan.outputs.{name}") for name in outputs}
    options = _standing_options(pipeline)
    head = {
        "name": pipeline.own_name("wheelyard"),
        "on": _triggers(pipeline),
        **_workflow_settings(pipeline),
        "env": {"WHEELYARD_OPTIONS": options} if options else None,
    }
    return _text(head, jobs, rendered)


def docs_preview(pipeline: Pipeline, graph: JobGraph) -> str:
    """Return the text of the workflow that builds a pull request's docs.

    A fork's job has no secrets, and starts only when the label is added, so a later push must be labelled anew.
    """
    docs = pipeline.config.docs
    declared_secrets = [name for project in docs.projects for name in project.secrets]
    settings = with_secrets(settings_for(pipeline.ci, "docs"), declared_secrets)
    line = pipeline.nox("docs", "--affected") if docs.components else pipeline.nox("docs")
    own = graph.single_job("docs", "Builds a pull request's docs.", [line], settings)
    from_fork = graph.single_job(
        "docs_from_fork",
        "Builds a fork's, with no secrets, each time that a maintainer adds the label.",
        [line],
        dataclasses.replace(settings, secrets=()),
    )
    conditions = {
        own.id: f"{_NOT_FROM_FORK} && github.event.action != 'labeled'",
        from_fork.id: f"{_FROM_FORK} && {_just_labelled(docs.label)}",
    }
    jobs = [
        dataclasses.replace(
            job, uploads=["docs", "logs"], artifact=f"wheelhouse-{job.id}-1", is_merged_later=False
        )
        for job in (own, from_fork)
    ]
    in_owners = _in_owners_repository(pipeline)
    rendered = {job.id: _job(pipeline, job, _all_of(conditions[job.id], in_owners)) for job in jobs}
    head = {
        "name": pipeline.own_name("wheelyard docs"),
        "on": {"pull_request": {"types": [*_PULL_REQUEST_ACTIONS, "labeled"], "paths": docs.paths or None}},
        # Another label must not cancel the preview.
        **_workflow_settings(pipeline, group_suffix="-${{ github.event.label.name }}"),
    }
    return _text(head, jobs, rendered)


def keep_newer_actions(text: str, workflow: Path) -> str:
    """Return a workflow's new text, keeping any newer pin of an action in the existing file, such as Dependabot's."""
    present = files.read_user_text(workflow) if workflow.is_file() else ""
    theirs = {pin["action"]: pin for pin in _PIN.finditer(present)}

    def newer(ours: re.Match[str]) -> str:
        return max(ours, theirs.get(ours["action"], ours), key=lambda pin: Version(pin["version"]))[0]

    return _PIN.sub(newer, text)


def is_guarded(pipeline: Pipeline, machine: Machine | None) -> bool:
    """Return whether a machine is self-hosted and `ci.owner` is set. A fork then needs `pull-request-label` to use it."""
    return bool(pipeline.ci.owner and machine and "self-hosted" in machine.names)


def runs_on(machine: Machine) -> str | Sequence[str]:
    return machine.names[0] if len(machine.names) == 1 else machine.names


def _text(head: Document, jobs: Sequence[CiJob], rendered: Mapping[str, Document]) -> str:
    """Return a workflow's YAML, with what a dumper cannot write: each action's release as a comment, and a bare `on`."""
    text = as_yaml(head, [(job.purpose, {job.id: rendered[job.id]}) for job in jobs])
    for commit, version in ACTIONS.values():
        text = re.sub(rf"(?m)uses: actions/[\w/-]+@{commit}$", rf"\g<0> # {version}", text)
    return text.replace("\n'on':", "\non:", 1)


def _starts_from_releases(pipeline: Pipeline) -> bool:
    return pipeline.ci.release_on == "github-release"


def _triggers(pipeline: Pipeline) -> Document:
    ci, affected = pipeline.ci, pipeline.config.affected
    actions = list(_PULL_REQUEST_ACTIONS)
    if ci.pull_request_label or affected.by == "labels" or affected.skip_labels:
        actions += ["labeled", "unlabeled"]
    tags = () if _starts_from_releases(pipeline) else ci.tags
    triggers: Document = {}
    if ci.branches or tags:
        triggers["push"] = {"branches": ci.branches or None, "tags": tags or None}
    triggers["pull_request"] = {} if len(actions) == len(_PULL_REQUEST_ACTIONS) else {"types": actions}
    if _starts_from_releases(pipeline):
        triggers["release"] = {"types": ["published"]}
    if ci.merge_queue:
        triggers["merge_group"] = {}
    if ci.manual:
        build_type = {"type": "choice", "default": "Release", "options": get_args(BuildType)}
        triggers["workflow_dispatch"] = {"inputs": {"build_type": build_type}}
    if ci.nightly:
        triggers["schedule"] = [{"cron": ci.nightly}]
    return triggers


def _workflow_settings(pipeline: Pipeline, group_suffix: str = "") -> Document:
    # Outside a pull request each run is a group of its own, so it neither waits nor is cancelled.
    group = (
        "${{ github.workflow_ref }}-${{ github.event.pull_request.number || github.run_id }}" + group_suffix
    )
    folder = pipeline.working_folder
    return {
        "permissions": {"contents": "read"},
        "concurrency": {"group": group, "cancel-in-progress": True}
        if pipeline.ci.cancel_superseded
        else None,
        "defaults": {"run": {"shell": "bash", "working-directory": _plain(folder) if folder else None}},
    }


def _standing_options(pipeline: Pipeline) -> str:
    """Return the value of WHEELYARD_OPTIONS, which depends on the event that started the run."""
    options = []
    if pipeline.ci.nightly:
        options.append(_expression(f"{_IS_SCHEDULED} && '--nightly' || ''"))
    if pipeline.ci.pull_requests == "sample":
        options.append(_expression("github.event_name == 'pull_request' && '--sample' || ''"))
    if pipeline.ci.manual:
        options.append(
            _expression("inputs.build_type && format('--build-type={0}', inputs.build_type) || ''")
        )
    return " ".join(options)


def _condition(pipeline: Pipeline, job: CiJob) -> str | None:
    """Return a job's `if`. Only the plan and status jobs check the repository's owner, as the others depend on them."""
    if job.trigger == "planned":
        return _all_of(_AFTER[job.runs_after], f"needs.plan.outputs.{job.id}")
    if job.trigger == "start":
        return _all_of(_in_owners_repository(pipeline), _from_trusted_source(pipeline, job))
    if job.trigger == "always":
        if is_guarded(pipeline, job.machine):  # GitHub counts a required check that was skipped as passed
            where = pipeline.plan.project.where("ci.jobs.status")
            raise ConfigError(
                f"{where}: it must run for forks' pull requests too", "Give it a hosted `runner`."
            )
        return _all_of("always()", _in_owners_repository(pipeline))
    # Without a status function such as `cancelled`, GitHub skips a job if even an indirect dependency was skipped.
    has_passed = f"!cancelled() && needs.{job.needs[-1]}.result == 'success'"
    return _all_of(has_passed, _occasion(pipeline, job) if job.holds_upload_rights else None)


def _occasion(pipeline: Pipeline, job: CiJob) -> str:
    if job.trigger == "nightly":
        return _IS_SCHEDULED
    if _starts_from_releases(pipeline):
        return f"github.event_name == 'release' && needs.plan.outputs.{RELEASE_OUTPUT}"
    return _IS_TAG


def _in_owners_repository(pipeline: Pipeline) -> str | None:
    owner = pipeline.ci.owner
    return f"github.repository_owner == {_literal(owner)}" if owner else None


def _just_labelled(label: str) -> str:
    return f"github.event.action == 'labeled' && github.event.label.name == {_literal(label)}"


def _from_trusted_source(pipeline: Pipeline, job: CiJob) -> str | None:
    if not is_guarded(pipeline, job.machine):
        return None
    alternatives = ["github.event_name != 'pull_request'", _NOT_FROM_FORK]
    if label := pipeline.ci.pull_request_label:
        alternatives.append(_just_labelled(label))
    return f"({' || '.join(alternatives)})"


def _job(pipeline: Pipeline, job: CiJob, condition: str | None) -> Document:
    settings = job.settings
    env = {name: _expression(f"matrix.{variable}") for name, variable in job.leg_variables.items()}
    if job.needs:
        env[git.TAGS_VARIABLE] = _expression(f"needs.plan.outputs.{TAGS_OUTPUT}")
    matrix = _expression(f"fromJSON(needs.plan.outputs.{job.id})")
    return {
        "name": _title(pipeline, job),
        "needs": job.needs or None,
        "if": condition,
        "strategy": {"fail-fast": False, "matrix": matrix} if job.is_matrix else None,
        "runs-on": runs_on(job.machine) if job.machine else _expression("matrix.runner"),
        "timeout-minutes": _expression("matrix.timeout") if job.is_matrix else settings.timeout,
        "permissions": _permissions(job),
        "environment": job.publishes_to or None,
        "container": container(settings, _plain),
        "env": env or None,
        "outputs": None,  # `release` fills this in for the plan job
        "steps": list(_steps(pipeline, job)),
    }


def _permissions(job: CiJob) -> Document | None:
    if job.attaches:
        return {"contents": "write"}
    uses_trusted_publishing = job.publishes_to and "TWINE_PASSWORD" not in job.settings.secrets
    return {"contents": "read", "id-token": "write"} if uses_trusted_publishing else None


def _title(pipeline: Pipeline, job: CiJob) -> str | None:
    """Return a job's displayed name. GitHub knows a required check by this name alone, whatever its workflow."""
    if job.is_matrix:
        return f"{job.id.partition('_')[0]} {_expression('matrix.name')}"
    return pipeline.own_name(job.id) if pipeline.shares_repository else None


def _steps(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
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
    for line in UploadLock(pipeline).commands() if job.holds_upload_rights else [pipeline.install_command]:
        yield {"run": _plain(line)}
    if job.downloads:
        inputs = {
            "pattern": _for_this_leg(job.downloads),
            "path": _plain(f"{pipeline.wheelhouse}/{INCOMING}"),
        }
        yield _action("download-artifact", inputs)
    yield from _commands(pipeline, job)
    if job.compiles:
        yield _action("cache/save", {"path": _CACHED, "key": _expression(_CACHE_KEY)}, "always()", _CACHE_KEY)
    if job.uploads:
        yield _upload(pipeline, job)
    if job.settings.container:
        yield {"run": _HAND_BACK, "if": _expression("always()"), "continue-on-error": True}
    if job.trigger == "always":
        yield {"name": "Fail if any job did", "if": _expression(_ANYTHING_FAILED), "run": "exit 1"}
        if "self-hosted" in settings_for(pipeline.ci, "plan").runner:
            yield {"if": _expression("needs.plan.result == 'skipped'"), "run": "exit 1"}


def _action(name: str, inputs: Document, *conditions: str) -> Document:
    commit, _ = ACTIONS[name.partition("/")[0]]
    return {"uses": f"actions/{name}@{commit}", "if": _all_of(*conditions), "with": inputs}


def _for_this_leg(name: str) -> str:
    return name.replace(LEG_NAME, _expression("matrix.name"))


def _checkout(pipeline: Pipeline) -> Document:
    inputs = {
        "persist-credentials": False,
        "fetch-depth": 0,  # any build can ask git about its history
        "submodules": "recursive" if pipeline.ci.submodules else None,
        "lfs": pipeline.uses_lfs or None,
    }
    return _action("checkout", inputs)


def _restore_cache(pipeline: Pipeline) -> Document:
    stem = _for_this_leg(f"wheelyard-{pipeline.project_name}-{LEG_NAME}-")
    inputs = {
        "path": _CACHED,
        "key": f"{stem}{_expression('github.run_id')}-{_expression('github.run_attempt')}",
        "restore-keys": stem,
    }
    # A release compiles afresh: what another run left in a cache must not reach users.
    conditions = ["github.ref_type != 'tag'"]
    if pipeline.ci.nightly and pipeline.ci.nightly_publish:
        conditions.append("github.event_name != 'schedule'")
    return {"id": "cache"} | _action("cache/restore", inputs, *conditions)


def _commands(pipeline: Pipeline, job: CiJob) -> Iterator[Document]:
    env = {name: _plain(value) for name, value in job.settings.environment.items()}
    if "WHEELYARD_OPTIONS" in env:
        env["WHEELYARD_OPTIONS"] = f"{_standing_options(pipeline)} {env['WHEELYARD_OPTIONS']}".strip()
    env |= {name: _expression(f"secrets.{name}") for name in job.settings.secrets}
    if job.attaches:
        env["GITHUB_TOKEN"] = _expression("github.token")
    for command in job.commands:
        yield {
            "id": "plan" if job.trigger == "start" and command is job.commands[-1] else None,
            "run": _plain(command.line),
            "if": _all_of(
                "!cancelled()" if command.even_after_failure else None,
                f"matrix.{command.only_if}" if command.only_if else None,
            ),
            "env": env if env and command.is_nox else None,
        }


def _upload(pipeline: Pipeline, job: CiJob) -> Document:
    name = _for_this_leg(job.artifact)
    may_have_symbols = job.compiles and any(backend.settings.strip for backend in pipeline.plan.backends)
    inputs = {
        "name": f"{name}-{_expression('github.run_attempt')}" if job.is_merged_later else name,
        "path": "\n".join(_plain(f"{pipeline.wheelhouse}/{path}") for path in job.uploads),
        "overwrite": None if job.is_merged_later else True,
        "include-hidden-files": True if may_have_symbols else None,  # they are in .build-id
    }
    return _action("upload-artifact", inputs, "always()")


def _expression(text: str) -> str:
    return "${{ " + text + " }}"


def _all_of(*conditions: str | None) -> str | None:
    given = [condition for condition in conditions if condition]
    return _expression(" && ".join(given)) if given else None


def _literal(text: str) -> str:
    """Return text as a quoted string for a GitHub expression."""
    return "'" + text.replace("'", "''") + "'"


def _plain(text: object) -> str:
    """Escape a user's text so that GitHub evaluates nothing in it."""
    return str(text).replace("${{", "${{ '${{' }}")


class GitHub(Provider):
    name = "github"
    machine_key = "runner"

    def event(self) -> Event | None:
        env = os.environ
        if not env.get("GITHUB_ACTIONS"):
            return None
        payload = files.read_state(Path(env.get("GITHUB_EVENT_PATH", "")))
        pull_request = payload.get("pull_request") or {}
        merge_group = payload.get("merge_group") or {}
        target = env.get("GITHUB_BASE_REF") or merge_group.get("base_ref")
        head_repository = pull_request.get("head", {}).get("repo") or {}
        return Event(
            service=self.name,
            name=env.get("GITHUB_EVENT_NAME", "push"),
            run_number=run_number(env.get("GITHUB_RUN_NUMBER", "")),
            ref=full_ref(target) if target else env.get("GITHUB_REF", ""),
            pull_request=str(pull_request.get("number", "")),
            head=pull_request.get("head", {}).get("sha", ""),
            from_fork=bool(pull_request) and head_repository.get("full_name") != env.get("GITHUB_REPOSITORY"),
            labels=tuple(label["name"] for label in pull_request.get("labels", ())),
            new_label=payload["label"]["name"] if payload.get("action") == "labeled" else "",
            job=Place(
                name=f"GitHub job {env.get('GITHUB_WORKFLOW', '')}/{env.get('GITHUB_JOB', '')}",
                round=f"{env.get('GITHUB_RUN_ID', '')}.{env.get('GITHUB_RUN_ATTEMPT', '')}",
                runner=env.get("RUNNER_NAME", ""),
            ),
        )

    def annotate_error(self, text: str) -> None:
        send(f"::error title=wheelyard::{escape(text, '%25')}")

    def fold(self, title: str, text: str) -> None:
        token = uuid.uuid4().hex
        send(
            f"::group::{escape(title, '%25')}",
            f"::stop-commands::{token}",
            text,
            f"::{token}::",
            "::endgroup::",
        )

    def set_output(self, name: str, value: str) -> None:
        _append("GITHUB_OUTPUT", f"{name}={value}")

    def summarise(self, markdown: str) -> None:
        _append("GITHUB_STEP_SUMMARY", markdown)

    def hosted_machine(self, target: Target) -> Machine | None:
        label = target.github_runner
        is_arm = label.endswith("-arm") or (target.system == "macos" and not label.endswith("-intel"))
        return Machine((label,), "aarch64" if is_arm else "x86_64") if label else None

    def own_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine(settings.runner) if settings.runner else None

    def own_test_machine(self, settings: CiJobSettings) -> Machine | None:
        return Machine(settings.verify_runner) if settings.verify_runner else None

    def waived(self, ci: CiSettings) -> Sequence[str]:
        return ci.github_waive

    def outputs(self, pipeline: Pipeline) -> dict[str, str]:
        event = pipeline.event
        # A label stays on a pull request, and must not vouch for commits that are pushed later.
        just_labelled = bool(event.new_label) and event.new_label == pipeline.ci.pull_request_label
        is_trusted = not event.from_fork or just_labelled

        def may_use(machine: Machine | None) -> bool:
            return is_trusted or not is_guarded(pipeline, machine)

        outputs = {}
        for job in JobGraph(pipeline, self).jobs():
            if legs := [_matrix_entry(leg) for leg in job.legs if may_use(leg.machine)]:
                outputs[job.id] = json.dumps({"include": legs})
            elif job.trigger == "planned" and not job.is_matrix and job.is_wanted and may_use(job.machine):
                outputs[job.id] = "true"
        if event.name == "release" and matches_filter(event.ref.removeprefix("refs/tags/"), pipeline.ci.tags):
            outputs[RELEASE_OUTPUT] = "true"
        return outputs

    def paths(self, pipeline: Pipeline) -> list[str]:
        main = pipeline.own_file(pipeline.ci.github_file)
        return [str(main), str(main.with_stem(f"{main.stem}-docs"))]

    def render(self, pipeline: Pipeline) -> dict[str, str]:
        main, docs = self.paths(pipeline)
        graph = JobGraph(pipeline, self)
        rendered = {main: release(pipeline, graph)}
        if pipeline.config.docs.main:
            rendered[docs] = docs_preview(pipeline, graph)
        return {path: keep_newer_actions(text, pipeline.top / path) for path, text in rendered.items()}


def _matrix_entry(leg: Leg) -> dict[str, object]:
    return {**leg.variables, "runner": runs_on(leg.machine), "timeout": leg.timeout}


def _append(variable: str, text: str) -> None:
    """Add a line to the file that an environment variable names, if the variable is set."""
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text + "\n")
