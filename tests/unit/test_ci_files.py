"""The files that `ci` writes."""

import json
import re
from urllib.parse import urlsplit

import pytest
import yaml

from support import golden
from support.projects import LINUX, Project
from support.runs import AT_A_COMMIT, pipeline_of, run_session
from wheelyard.base import installation
from wheelyard.base.errors import WheelyardError
from wheelyard.ci import workflows
from wheelyard.ci.github import ACTIONS
from wheelyard.project import git

WORKFLOW = ".github/workflows/wheelyard.yml"
TEMPLATE = "azure-pipelines-template.yml"
BOTH = 'ci.services = ["github", "azure"]\n'


@pytest.mark.parametrize("name", golden.NAMES)
def test_the_files_are_the_golden_ones(name, tmp_path):
    """After a change that is meant, `nox -s generate` writes them anew."""
    assert golden.rendered(name, tmp_path) == golden.stored(name)


def test_six_backends_and_publishing_take_at_most_210_lines(tmp_path):
    assert len(golden.rendered("six-backends", tmp_path)[WORKFLOW].splitlines()) <= 210


def write(made, **changes):
    texts = workflows.out_of_date(pipeline_of(made, **changes))
    workflows.apply(texts)
    return [path.name for path in texts]


def test_written_files_are_current(tiny):
    made = tiny(top='ci.services = ["github", "azure"]')
    assert write(made) == ["wheelyard.yml", "azure-pipelines.yml", TEMPLATE]
    assert write(made) == []


def test_the_file_of_a_service_that_is_dropped_goes(tiny):
    made = tiny(top='ci.services = ["github"]')
    write(made)
    write(made.replace("pyproject.toml", "github", "azure"))
    assert not (made.root / WORKFLOW).exists()


@pytest.mark.parametrize(("version", "is_kept"), [("v99.0.0", True), ("v1.0.0", False)])
def test_an_action_that_the_project_has_updated_is_no_drift(tiny, version, is_kept):
    made = tiny()
    write(made)
    made.replace(WORKFLOW, " # ".join(ACTIONS["checkout"]), f"{'a' * 40} # {version}")
    assert write(made) == ([] if is_kept else ["wheelyard.yml"])
    assert (version in made.read(WORKFLOW)) is is_kept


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
    assert [name for name, job in jobs.items() if "id-token" in job.get("permissions", ())] == [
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


def test_a_token_replaces_the_identity(workflow_of):
    jobs = workflow_of('ci = { publish = "pypi", jobs.publish.secrets = ["TWINE_PASSWORD"] }')
    assert "id-token" not in json.dumps(jobs)
    assert [name for name, job in jobs.items() if "TWINE_PASSWORD" in json.dumps(job)] == ["publish_release"]


@pytest.mark.parametrize(
    "more",
    [
        "windows.arm64 = {}\nmacos.universal2 = {}",
        'linux.cpu.pythons = ["3.9", "3.14"]',
        'linux.gpu = { cuda = "11.8", distribution = "tiny-gpu" }\nci.jobs."linux.gpu" = { verify-runner = ["gpu"], shards = 2 }',
    ],
)
def test_another_backend_or_python_changes_no_file(tiny, more):
    made = tiny("", top=f'{LINUX}{BOTH}ci.publish = "pypi"')
    write(made)
    assert write(made.append("pyproject.toml", more)) == []


def test_each_job_says_what_it_is_for(tmp_path):
    text = golden.rendered("everything", tmp_path)[WORKFLOW]
    assert re.findall(r"(?m)^  # .+\n  (\w+):$", text) == list(yaml.safe_load(text)["jobs"])


def test_text_that_looks_like_a_number_is_quoted(tiny):
    made = tiny(top=BOTH + 'ci.jobs.default.environment = { A = "1e3", B = "0o17", C = "no" }')
    write(made)
    for name in (WORKFLOW, TEMPLATE):
        assert all(f"'{value}'" in made.read(name) for value in ("1e3", "0o17", "no"))


def test_azure_evaluates_nothing_in_a_users_text_but_its_own_variables(workflow_of):
    top = BOTH + 'ci.jobs.plan.environment.A = "${{ x }} $(SECRET) $(Build.BuildId)"'
    plan = workflow_of(top, TEMPLATE)[0]
    (value,) = {step["env"]["A"] for step in plan["steps"] if "env" in step}
    assert value == "${{ '$' }}{{ x }} $(dollar)(SECRET) $(Build.BuildId)"
    assert plan["variables"]["dollar"] == "$"


def test_in_a_container_git_trusts_the_checkout_and_the_cache_has_its_path_there(workflow_of):
    steps = workflow_of('ci.jobs.default.container = "python:3.13"')["build"]["steps"]
    assert "safe.directory" in steps[1]["run"]
    assert "runner.temp" not in json.dumps(steps)


def test_the_cache_is_saved_after_a_failure_too(workflow_of):
    (saving,) = (step for step in workflow_of("")["build"]["steps"] if "cache/save" in step.get("uses", ""))
    assert "always()" in saving["if"]


def test_a_release_can_start_from_a_github_release_alone(tiny):
    made = tiny(top='ci = { publish = "pypi", release-on = "github-release" }')
    write(made)
    triggers = yaml.safe_load(made.read(WORKFLOW))[True]  # to YAML 1.1, `on` is that
    assert triggers["release"] == {"types": ["published"]}
    assert "tags" not in triggers["push"]


@pytest.mark.needs_git
def test_two_projects_in_one_repository_get_a_workflow_and_a_check_each(tmp_path):
    first = Project.tiny(tmp_path / "first", top=BOTH)
    second = Project.tiny(tmp_path / "second", top=BOTH).replace("pyproject.toml", '"tiny"', '"other"')
    repository = Project(tmp_path).commit()
    write(first)
    assert write(second) == [
        "wheelyard-other.yml",
        "azure-pipelines-other.yml",
        "azure-pipelines-other-template.yml",
    ]
    assert write(first) == write(second) == []
    checks = [
        yaml.safe_load(repository.read(f".github/workflows/{name}.yml"))["jobs"]["status"].get("name")
        for name in ("wheelyard", "wheelyard-other")
    ]
    assert checks == [None, "status other"]


@pytest.mark.needs_git
def test_a_project_that_moves_keeps_its_workflow(tmp_path):
    made = Project.tiny(tmp_path / "before")
    Project(tmp_path).commit()
    write(made)
    assert write(Project(made.root.rename(tmp_path / "after"))) == ["wheelyard.yml"]


def test_every_job_fetches_the_whole_history(workflow_of):
    steps = [step for job in workflow_of('ci.publish = "pypi"').values() for step in job["steps"]]
    checkouts = [step for step in steps if step.get("uses", "").startswith("actions/checkout@")]
    assert {step["with"].get("fetch-depth") for step in checkouts} == {0}


def test_on_github_every_later_job_is_told_the_tags_that_plan_saw(workflow_of):
    jobs = workflow_of('ci.publish = "pypi"')
    assert "tags" in jobs.pop("plan")["outputs"]
    told = {job["env"][git.TAGS_VARIABLE] for job in jobs.values()}
    assert told == {"${{ needs.plan.outputs.tags }}"}


def test_on_azure_every_later_job_is_told_the_tags_that_plan_saw(workflow_of):
    _, *later = workflow_of(BOTH, TEMPLATE)
    told = {job["variables"][git.TAGS_VARIABLE] for job in later}
    assert told == {"$[ dependencies.plan.outputs['plan.tags'] ]"}


@pytest.fixture
def ci(tiny, monkeypatch):
    """Runs `ci` with a wheelyard that came from an index. Gives its error, and the workflow if there is one."""
    monkeypatch.setattr(installation, "requirement", lambda: "")

    def run(install=(), in_noxfile=()):
        made = tiny(top=f"ci.install = {list(install)}")
        made.write({"noxfile.py": f"# /// script\n# dependencies = {list(in_noxfile)}\n# ///\n"})
        monkeypatch.chdir(made.root)
        error = run_session(made, "ci").data.get("error", "")
        return error, made.read(WORKFLOW) if (made.root / WORKFLOW).exists() else ""

    return run


@pytest.mark.parametrize(
    ("install", "in_noxfile"),
    [
        ([], []),
        ([], ["nox", "wheelyard>=1"]),
        (["wheelyard==1"], [AT_A_COMMIT]),
        (["--extra-index-url", "https://own.invalid/", "wheelyard"], []),
        (["--find-links", "vendor", "wheelyard"], []),
    ],
    ids=[
        "no address is known",
        "in the noxfile",
        "in ci.install",
        "an extra index",
        "a folder of wheels",
    ],
)
def test_no_workflow_asks_the_default_index_for_wheelyard(ci, install, in_noxfile):
    error, workflow = ci(install, in_noxfile)
    assert "CI would ask a public index for wheelyard" in error
    assert workflow == ""


@pytest.fixture
def public_host():
    """The host of the default index, as its client defines it. That client does not load under Wine."""
    return urlsplit(pytest.importorskip("pypi_simple", exc_type=ImportError).PYPI_SIMPLE_ENDPOINT).hostname


@pytest.mark.parametrize(
    "options",
    [
        "--index-url https://{host}/simple",
        "--index-url=https://test.{host}/simple/",
        "-i https://user@{host}:443/simple",
        "-i https://{upper}./simple",
        "-i https://own.invalid/ --extra-index-url https://{host}/simple",
    ],
)
def test_no_workflow_asks_a_public_index_that_is_named_by_its_address(ci, public_host, options):
    error, workflow = ci([*options.format(host=public_host, upper=public_host.upper()).split(), "wheelyard"])
    assert "CI would ask a public index for wheelyard" in error
    assert workflow == ""


@pytest.mark.parametrize(
    "options",
    [
        "--index-url https://own.invalid/",
        "--index-url=https://own.invalid/",
        "-i https://own.invalid/",
        "-i https://pypi.invalid/simple",
        "-i https://{host}.own.invalid/simple",
        "-i https://own.invalid/{host}/simple",
    ],
)
def test_a_workflow_may_ask_a_private_index_for_wheelyard_by_name(ci, public_host, options):
    options = options.format(host=public_host)
    error, workflow = ci([*options.split(), "wheelyard==1"])
    assert error == ""
    assert f"pip install {options} wheelyard==1" in workflow


def test_a_workflow_may_ask_for_wheelyard_by_name_with_no_index(ci):
    error, workflow = ci(["--no-index", "--find-links", "vendor", "wheelyard==1"])
    assert error == ""
    assert "pip install --no-index --find-links vendor wheelyard==1" in workflow


def test_a_workflow_installs_wheelyard_from_the_noxfiles_address(ci):
    _, workflow = ci(in_noxfile=[AT_A_COMMIT])
    assert AT_A_COMMIT in workflow


@pytest.mark.needs_git
@pytest.mark.parametrize(("pattern", "is_fetched"), [("*.c", True), ("*.bin", False)])
def test_files_in_git_lfs_are_checked_out(tiny, pattern, is_fetched):
    made = tiny(top=BOTH).commit().write({".gitattributes": f"{pattern} filter=lfs"})
    write(made)
    assert ["lfs:" in made.read(name) for name in (WORKFLOW, TEMPLATE)] == [is_fetched] * 2


def test_symbols_are_handed_on_and_a_job_can_sanitize(tiny):
    job = 'ci.jobs.sanitize.sessions = ["wheels-linux verify -- --sanitize address,undefined"]'
    made = tiny(top=f'strip = "separate"\n{job}')
    write(made)
    jobs = yaml.safe_load(made.read(WORKFLOW))["jobs"]
    assert jobs["build"]["steps"][-1]["with"]["include-hidden-files"] is True
    assert (
        jobs["sanitize"]["steps"][-1]["run"] == "nox -s wheels-linux verify -- --sanitize address,undefined"
    )
    assert "sanitize" in jobs["status"]["needs"]
