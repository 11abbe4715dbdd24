"""Reading each service's event, speaking to it, and writing its files."""

import dataclasses
import json

import pytest
import yaml

from support.runs import pipeline_of
from wheelyard.base.errors import WheelyardError
from wheelyard.ci import workflows
from wheelyard.ci.providers import registry
from wheelyard.records.place import Place
from wheelyard.run.event import Event

GITHUB = {"GITHUB_ACTIONS": "true"}
AZURE = {"TF_BUILD": "True"}
PULL_REQUEST = {"pull_request": {"number": 5, "head": {"sha": "abc"}, "labels": [{"name": "docs"}]}}
WORKFLOW = ".github/workflows/wheelyard.yml"


@pytest.fixture
def on(monkeypatch, tmp_path):
    """Be on a service, given its variables and GitHub's payload."""

    def enter(variables, payload=None):
        (tmp_path / "event.json").write_text(json.dumps(payload or {}))
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return enter


@pytest.mark.parametrize(
    ("variables", "payload", "event"),
    [
        ({}, None, Event()),
        (
            GITHUB | {"GITHUB_REF": "refs/tags/v1", "GITHUB_RUN_NUMBER": "7"},
            None,
            Event(service="github", name="push", run_number=7, ref="refs/tags/v1", labels=()),
        ),
        (
            GITHUB | {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_BASE_REF": "main"},
            PULL_REQUEST,
            Event(
                service="github",
                name="pull_request",
                ref="refs/heads/main",
                pull_request="5",
                head="abc",
                labels=("docs",),
            ),
        ),
        (
            GITHUB | {"GITHUB_EVENT_NAME": "merge_group", "GITHUB_REF": "refs/heads/queue"},
            {"merge_group": {"base_ref": "refs/heads/main"}},
            Event(service="github", name="merge_group", ref="refs/heads/main", labels=()),
        ),
        (
            AZURE
            | {"BUILD_REASON": "Schedule", "BUILD_BUILDID": "7", "BUILD_SOURCEBRANCH": "refs/heads/main"},
            None,
            Event(service="azure", name="schedule", run_number=7, ref="refs/heads/main"),
        ),
        (
            AZURE
            | {
                "BUILD_REASON": "PullRequest",
                "SYSTEM_PULLREQUEST_PULLREQUESTID": "5",
                "SYSTEM_PULLREQUEST_TARGETBRANCH": "main",
            },
            None,
            Event(service="azure", name="pull_request", ref="refs/heads/main", pull_request="5"),
        ),
    ],
    ids=["a laptop", "a tag", "a pull request", "a merge queue", "Azure's schedule", "Azure's pull request"],
)
def test_the_event_is_read(on, variables, payload, event):
    on(variables, payload)
    assert dataclasses.replace(registry.current_event(), job=None) == event


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ({}, None),
        (
            GITHUB
            | {"GITHUB_WORKFLOW": "w", "GITHUB_JOB": "j", "RUNNER_NAME": "r"}
            | {"GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": "2"},
            Place("GitHub job w/j", "7.2", "r"),
        ),
        (
            AZURE | {"SYSTEM_STAGENAME": "s", "SYSTEM_PHASENAME": "j", "SYSTEM_JOBNAME": "shard_1"},
            Place("Azure job s/j/shard_1"),
        ),
    ],
    ids=["a laptop", "GitHub", "Azure"],
)
def test_the_job_is_read(on, variables, place):
    on(variables, None)
    assert registry.current_event().job == place


@pytest.mark.parametrize(
    ("variables", "printed"),
    [
        ({}, ""),
        (GITHUB, "::error title=wheelyard::100%25%0Aof it"),
        (AZURE, "##vso[task.logissue type=error]100%AZP25%0Aof it"),
    ],
)
def test_an_error_is_one_line_for_the_service(on, capsys, variables, printed):
    on(variables)
    registry.annotate_error("100%\nof it")
    assert capsys.readouterr().err.strip() == printed


def test_a_folded_log_cannot_command_azure(on, capsys, tmp_path):
    on(AZURE)
    (tmp_path / "log").write_text("##vso[task.complete]")
    registry.fold_log("a", tmp_path / "log")
    assert capsys.readouterr().err.splitlines() == ["##[group]a", "## vso[task.complete]", "##[endgroup]"]


def test_a_folded_log_cannot_command_github(on, capsys, tmp_path):
    on(GITHUB)
    (tmp_path / "log").write_text("::add-mask::a")
    registry.fold_log("a", tmp_path / "log")
    _, stop, text, resume, _ = capsys.readouterr().err.splitlines()
    assert text == "::add-mask::a"
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"


def test_plan_announces_only_the_jobs_that_this_run_needs(on, tiny, tmp_path):
    on(GITHUB | {"GITHUB_OUTPUT": str(tmp_path / "outputs")})
    registry.announce_jobs(
        pipeline_of(tiny("", top="linux.cpu = {}\nwindows.cpu = {}"), "--backend windows.cpu")
    )
    once = json.dumps([{"shard": "1", "options": ""}])
    assert (tmp_path / "outputs").read_text().splitlines() == [f"sdist={once}", f"windows_cpu={once}"]


def write(made):
    changes = workflows.out_of_date(pipeline_of(made))
    workflows.apply(changes)
    return [path.relative_to(made.root).as_posix() for path in changes]


def test_written_files_are_current(tiny):
    made = tiny(top='ci.services = ["github", "azure"]')
    assert write(made) == [WORKFLOW, "azure-pipelines.yml", "azure-pipelines-template.yml"]
    assert write(made) == []


def test_the_file_of_a_service_that_is_dropped_goes(tiny):
    made = tiny(top='ci.services = ["github"]')
    write(made)
    write(made.replace("pyproject.toml", "github", "azure"))
    assert not (made.root / WORKFLOW).exists()


def test_someone_elses_file_is_kept(tiny):
    made = tiny(files={WORKFLOW: "theirs"})
    with pytest.raises(WheelyardError, match="was not written by wheelyard"):
        write(made)
    assert made.read(WORKFLOW) == "theirs"


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ('ci.services = ["githb"]', r'(?s)ci\.services: unknown service "githb".*Did you mean "github"'),
        ('ci = { owner = "a", jobs.default.runner = ["self-hosted"] }', "hosted `runner`"),
    ],
    ids=["an unknown service", "a required check that could be skipped"],
)
def test_a_workflow_that_cannot_work_is_refused(tiny, top, message):
    with pytest.raises(WheelyardError, match=message):
        write(tiny(top=top))


@pytest.fixture
def workflow_of(tiny):
    def jobs(top, name=WORKFLOW):
        made = tiny(top=top)
        write(made)
        return yaml.safe_load(made.read(name))["jobs"]

    return jobs


def test_only_the_uploads_may_ask_for_an_identity_token(workflow_of):
    jobs = workflow_of('ci = { publish = "pypi", nightly = "0 0 * * 1", nightly-publish = "testpypi" }')
    assert [name for name, job in jobs.items() if "id-token" in job["permissions"]] == [
        "publish_release",
        "publish_nightly",
    ]


def test_no_expression_is_pasted_into_a_command(workflow_of):
    jobs = workflow_of('ci.jobs."linux.cpu" = { shards = 2, environment.A = "${{ x }}" }')
    commands = [step["run"] for job in jobs.values() for step in job["steps"] if "run" in step]
    assert commands
    assert [command for command in commands if "${{" in command] == []


def test_a_forks_docs_get_no_secrets_and_wait_for_a_label(workflow_of):
    top = 'docs.main = { command = "make {output}", secrets = ["DOCS_KEY"] }'
    jobs = workflow_of(top, ".github/workflows/wheelyard-docs.yml")
    assert "secrets.DOCS_KEY" in json.dumps(jobs["docs"])
    assert "secrets." not in json.dumps(jobs["docs_from_fork"])
    assert "action == 'labeled'" in jobs["docs_from_fork"]["if"]


@pytest.mark.parametrize(
    ("platform", "on_github", "on_azure"),
    [
        ("manylinux_2_28_i686", False, False),
        ("manylinux_2_28_aarch64", False, False),
        ("musllinux_1_2_aarch64", False, True),
        ("manylinux_2_28_s390x", True, True),
    ],
)
def test_qemu_is_installed_where_a_hosted_machine_must_emulate(tiny, platform, on_github, on_azure):
    made = tiny("", top=f'linux.one.platform = "{platform}"\nci.services = ["github", "azure"]')
    emulating = [
        path.name for path, text in workflows.out_of_date(pipeline_of(made)).items() if "qemu" in text
    ]
    assert ("wheelyard.yml" in emulating, "azure-pipelines-template.yml" in emulating) == (
        on_github,
        on_azure,
    )
