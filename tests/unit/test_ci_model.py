"""The jobs that a config calls for, in no service's words."""

import pytest

from support.projects import LINUX, presets
from support.runs import pipeline_of
from wheelyard.base.errors import ConfigError

WINDOWS = "windows.cpu = {}\n"
USUAL = ["plan", "sdist", "linux_cpu"]


@pytest.fixture
def jobs_of(tiny):
    def jobs(top, options=""):
        made = tiny("", ("3.11", "3.12", "3.13"), LINUX + top, {"CMakePresets.json": presets()})
        return {job.id: job for job in pipeline_of(made, options).jobs()}

    return jobs


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("", [*USUAL, "status"]),
        (WINDOWS, [*USUAL, "windows_cpu", "status"]),
        ("source.sdist = false", ["plan", "linux_cpu", "status"]),
        ("native.release = {}", ["plan", "sdist", "native_release", "linux_cpu", "status"]),
        (
            'linux.cpu.dockerfile = { file = "Dockerfile", repository = "example.invalid/a" }',
            ["plan", "images", "sdist", "linux_cpu", "status"],
        ),
        ('ci.jobs."linux.cpu".verify-runner = ["gpu"]', [*USUAL, "verify_linux_cpu", "status"]),
        ('store.root = "/store"', [*USUAL, "manifest", "store", "status"]),
        ('ci.jobs.lint.sessions = ["lint"]', [*USUAL, "lint", "status"]),
        ('ci.publish = "pypi"', [*USUAL, "status", "publish_release", "check_release"]),
        (
            'ci = { nightly = "0 0 * * *", nightly-publish = "testpypi" }',
            [*USUAL, "status", "publish_nightly", "check_nightly"],
        ),
    ],
)
def test_the_jobs_and_that_status_waits_for_all_before_it(jobs_of, top, names):
    jobs = jobs_of(top)
    assert list(jobs) == names
    assert list(jobs["status"].needs) == names[: names.index("status")]


@pytest.mark.parametrize(
    ("top", "job", "commands"),
    [
        ("", "plan", ["ci -- --check", "plan"]),
        ("", "linux_cpu", ["wheels-linux -- --backend=linux.cpu", "verify -- --backend=linux.cpu"]),
        ('ci.jobs."linux.cpu".verify-runner = ["gpu"]', "linux_cpu", ["wheels-linux -- --backend=linux.cpu"]),
        ('components.a.paths = ["a/**"]', "status", ["status -- --affected"]),
        ('ci.waive = ["cpu"]', "status", ["status -- --waive=cpu"]),
        ('ci.publish = "pypi"', "publish_release", ["publish -- --repository=pypi --yes --check-later"]),
        ('ci.publish = "pypi"', "check_release", ["publish -- --repository=pypi --check"]),
    ],
)
def test_each_step_is_one_nox_line(jobs_of, top, job, commands):
    assert list(jobs_of(top)[job].commands) == [f"nox -s {command}" for command in commands]


def test_only_the_upload_may_publish_and_only_after_status(jobs_of):
    jobs = jobs_of('ci.publish = "pypi"')
    assert [(job.id, job.needs) for job in jobs.values() if job.publishes_to] == [
        ("publish_release", ["status"])
    ]


@pytest.mark.parametrize(
    ("count", "options", "shards"),
    [
        (1, "", [""]),
        (2, "", ["--python=3.11 --python=3.13", "--python=3.12"]),
        (9, "--python 3.12 --python 3.13", ["--python=3.12", "--python=3.13"]),
        (2, "--backend windows.cpu", []),
    ],
)
def test_shards_deal_out_the_selected_pythons(jobs_of, count, options, shards):
    assert (
        list(jobs_of(f'{WINDOWS}ci.jobs."linux.cpu".shards = {count}', options)["linux_cpu"].shards) == shards
    )


def test_a_jobs_settings_add_to_its_systems_and_the_defaults(jobs_of):
    top = """
ci.jobs.default = { timeout = 10, secrets = ["A"], environment = { X = "1", Y = "1" } }
ci.jobs.linux = { timeout = 20, secrets = ["B"] }
ci.jobs."linux.cpu".environment.Y = "2"
"""
    settings = jobs_of(top)["linux_cpu"].settings
    assert (settings.timeout, settings.secrets, settings.environment) == (
        20,
        ("A", "B"),
        {"X": "1", "Y": "2"},
    )


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("ci.jobs.sdsit.timeout = 1", 'unknown job "sdsit"'),
        ('ci.jobs.plan.sessions = ["a"]', '"plan" has its own sessions'),
        ('ci.jobs.linux-cpu.sessions = ["a"]', 'two jobs would be named "linux_cpu"'),
        ('ci.waive = ["gpu"]', 'unknown backend "gpu"'),
        ('ci.publish = "pipy"', 'unknown repository "pipy"'),
    ],
)
def test_a_table_that_cannot_work_is_refused(jobs_of, top, message):
    with pytest.raises(ConfigError, match=rf"pyproject\.toml.*ci.*{message}"):
        jobs_of(top)
