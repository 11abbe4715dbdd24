"""Reading each service's event, and speaking to it."""

import dataclasses
import json
import os

import pytest

from support.projects import LINUX
from support.runs import pipeline_of, run_of
from wheelyard.base import child_env
from wheelyard.ci import service
from wheelyard.ci.azure import Azure
from wheelyard.ci.provider import matches_filter
from wheelyard.records.record import Place
from wheelyard.records.run import Event

GITHUB = {"GITHUB_ACTIONS": "true"}
AZURE = {"TF_BUILD": "True"}
PULL_REQUEST = {"pull_request": {"number": 5, "head": {"sha": "abc"}, "labels": [{"name": "docs"}]}}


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
    assert dataclasses.replace(service.current_event(), job=None) == event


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
    assert service.current_event().job == place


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
    service.annotate_error("100%\nof it")
    assert capsys.readouterr().err.strip() == printed


def test_a_folded_log_cannot_command_azure(on, capsys, tmp_path):
    on(AZURE)
    (tmp_path / "log").write_text("##vso[task.complete]")
    service.fold_log("a", tmp_path / "log")
    assert capsys.readouterr().err.splitlines() == ["##[group]a", "## vso[task.complete]", "##[endgroup]"]


def test_a_folded_log_cannot_command_github(on, capsys, tmp_path):
    on(GITHUB)
    (tmp_path / "log").write_text("::add-mask::a")
    service.fold_log("a", tmp_path / "log")
    _, stop, text, resume, _ = capsys.readouterr().err.splitlines()
    assert text == "::add-mask::a"
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"


@pytest.fixture
def announced(on, tiny, tmp_path):
    """What the plan job hands on, on GitHub."""

    def outputs(top, options="", variables=None, payload=None):
        on(GITHUB | {"GITHUB_OUTPUT": str(tmp_path / "outputs")} | (variables or {}), payload)
        service.announce_jobs(pipeline_of(tiny("", top=top), options))
        return dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())

    return outputs


def test_plan_announces_only_the_jobs_that_this_run_needs(announced):
    outputs = announced("linux.cpu = {}\nwindows.cpu = {}", "--backend windows.cpu")
    assert list(outputs) == ["sdist", "build", "tags"]
    assert json.loads(outputs["build"])["include"] == [
        {
            "name": "windows_cpu",
            "runner": "windows-2025",
            "timeout": 120,
            "prepare": "",
            "session": "wheels-windows",
            "options": "--backend=windows.cpu --route=cibuildwheel",
            "tests": "true",
            "emulate": "",
        }
    ]


@pytest.mark.parametrize(
    ("head", "action", "label", "names"),
    [
        ("ours/a", "synchronize", "", ["linux_cpu", "windows_cpu"]),
        ("theirs/a", "labeled", "safe", ["linux_cpu", "windows_cpu"]),
        ("theirs/a", "synchronize", "", ["windows_cpu"]),
        ("theirs/a", "labeled", "bug", ["windows_cpu"]),
    ],
)
def test_a_fork_reaches_the_owners_machines_only_as_it_gets_the_label(announced, head, action, label, names):
    top = """
linux.cpu = {}
windows.cpu = {}
ci = { owner = "ours", pull-request-label = "safe", jobs.linux.runner = ["self-hosted"] }
"""
    pull_request = {"number": 1, "head": {"repo": {"full_name": head}}, "labels": [{"name": "safe"}]}
    payload = {"action": action, "label": {"name": label}, "pull_request": pull_request}
    outputs = announced(top, variables={"GITHUB_REPOSITORY": "ours/a"}, payload=payload)
    assert [leg["name"] for leg in json.loads(outputs["build"])["include"]] == names


@pytest.mark.parametrize(("tag", "is_ours"), [("v1.0", True), ("other-v1.0", False)])
def test_a_github_release_is_this_projects_if_its_tag_is(announced, tag, is_ours):
    variables = {"GITHUB_EVENT_NAME": "release", "GITHUB_REF": f"refs/tags/{tag}"}
    outputs = announced('ci = { publish = "pypi", release-on = "github-release" }', variables=variables)
    assert ("release" in outputs) is is_ours


@pytest.mark.parametrize(
    ("name", "patterns", "matches"),
    [
        ("v1.0", ["v*"], True),
        ("v1/0", ["v*"], False),
        ("v1/0", ["v**"], True),
        ("v10.2", ["v[0-9]+.[0-9]+"], True),
        ("v1x2", ["v[0-9]+.[0-9]+"], False),
        ("1.0", ["v?1.0"], True),
        ("v1-alpha", ["v*", "!*-alpha"], False),
        ("v1-alpha", ["v*", "!*-alpha", "v1*"], True),
    ],
)
def test_githubs_filter_patterns(name, patterns, matches):
    assert matches_filter(name, patterns) is matches


@pytest.mark.parametrize(
    ("pool", "machine"), [("default", ("Azure Pipelines", "ubuntu-24.04")), ("Ours", ("Ours", ""))]
)
def test_azures_legs_have_their_pools(on, tiny, pool, machine):
    on(AZURE | {"WHEELYARD_CI_POOL": pool})
    made = tiny("", ("3.12", "3.13"), f"{LINUX}windows.cpu = {{}}\nci.jobs.linux.shards = 2")
    legs = json.loads(Azure().outputs(pipeline_of(made))["build"])
    assert {name: (leg["matrix_pool"], leg["matrix_image"]) for name, leg in legs.items()} == {
        "linux_cpu__1": machine,
        "linux_cpu__2": machine,
        "windows_cpu": ("Azure Pipelines", "windows-2025"),
    }


@pytest.mark.parametrize(
    ("reason", "ref", "releases"),
    [
        ("IndividualCI", "refs/tags/v1.0", True),
        ("IndividualCI", "refs/tags/v1.0rc1", False),
        ("IndividualCI", "refs/tags/very.old", False),
        ("IndividualCI", "refs/heads/v1.0", False),
        ("Manual", "refs/tags/v1.0", False),
    ],
)
def test_on_azure_only_the_push_of_a_release_tag_releases(on, tiny, reason, ref, releases):
    on(AZURE | {"BUILD_REASON": reason, "BUILD_SOURCEBRANCH": ref})
    made = tiny(top='ci.tags = ["v[0-9]+.*", "!v*rc*"]')
    assert ("release" in Azure().outputs(pipeline_of(made))) is releases


@pytest.mark.parametrize(("variables", "left"), [(AZURE, ["SET"]), (GITHUB, ["SET", "UNSET"])])
def test_a_secret_that_azure_lacks_is_absent(on, variables, left):
    on(variables | {"SET": "$(OTHER)", "UNSET": "$(UNSET)"})
    child_env.forget_unset_azure_secrets()
    assert [name for name in ("SET", "UNSET") if name in os.environ] == left


@pytest.mark.parametrize(
    ("leg", "backends"), [("", ["linux.cpu", "windows.cpu"]), ("--backend=windows.cpu", ["windows.cpu"])]
)
def test_a_leg_narrows_what_the_whole_run_was_told_to_build(on, tiny, leg, backends):
    whole_run = "--backend linux.cpu --backend=windows.cpu --build-type Debug"
    on({"WHEELYARD_OPTIONS": whole_run, "WHEELYARD_CI_OPTIONS": leg})
    inputs = run_of(tiny("", top="linux.cpu = {}\nwindows.cpu = {}\nmacos.cpu = {}"))
    assert [backend.id for backend in inputs.selection.backends] == backends
    assert inputs.options.build_type == "Debug"
