"""The jobs that a config calls for, in no service's words."""

import pytest

from support.projects import LINUX, presets
from support.runs import pipeline_of
from wheelyard.base.errors import ConfigError
from wheelyard.ci import feasibility, workflows
from wheelyard.ci.azure import Azure
from wheelyard.ci.github import GitHub
from wheelyard.ci.job_graph import JobGraph
from wheelyard.records.run import Event

WINDOWS = "windows.cpu = {}\n"
PUSHED_IMAGE = 'dockerfile = { file = "Dockerfile", repository = "example.invalid/a" }\n'
USUAL = ["plan", "sdist", "build", "verify"]
GITHUB = GitHub()


@pytest.fixture
def project(tiny):
    return lambda top: tiny("", ("3.11", "3.12", "3.13"), top, {"CMakePresets.json": presets()})


@pytest.fixture
def jobs_of(project):
    def jobs(top, options="", service=GITHUB, backend=LINUX):
        pipeline = pipeline_of(project(backend + top), options)
        return {job.id: job for job in JobGraph(pipeline, service).jobs()}

    return jobs


def lines(job):
    return [command.line for command in job.commands if command.is_nox]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("", [*USUAL, "status"]),
        (WINDOWS + "native.release = {}", [*USUAL, "status"]),
        ('ci.jobs."linux.cpu" = { verify-runner = ["gpu"], shards = 2, timeout = 5 }', [*USUAL, "status"]),
        ("source.sdist = false", ["plan", "build", "verify", "status"]),
        (
            f"{WINDOWS}linux.cpu.{PUSHED_IMAGE}",
            ["plan", "images", "sdist", "build_linux_cpu", *USUAL[2:], "status"],
        ),
        (f'{WINDOWS}ci.jobs.windows.secrets = ["A"]', [*USUAL, "build_windows", "status"]),
        ('native.release = {}\nci.jobs.native.container = "a"', [*USUAL, "build_native", "status"]),
        ('store.root = "/store"', [*USUAL, "manifest", "store", "status"]),
        ('ci.jobs.lint.sessions = ["lint"]', [*USUAL, "lint", "status"]),
        (
            'ci.jobs.3d.sessions = ["a"]\nci.jobs.build.sessions = ["b"]',
            [*USUAL, "job_3d", "job_build", "status"],
        ),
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
        ("", "build", ['"$PREPARE"', '"$SESSION"', "verify"]),
        ('components.a.paths = ["a/**"]', "status", ["status -- --affected"]),
        ('ci.waive = ["cpu"]', "status", ["status -- --waive=cpu"]),
        ('ci.github-waive = ["cpu"]', "status", ["status -- --waive=cpu"]),
        ('ci.azure-waive = ["cpu"]', "status", ["status"]),
        ('ci.publish = "testpypi"', "status", ["status compare -- --repository=testpypi"]),
        ('compare.block = ["all"]', "status", ["status compare -- --repository=pypi"]),
        ('ci.publish = "pypi"', "check_release", ['"$PREPARE"', "publish -- --repository=pypi --check"]),
    ],
)
def test_each_step_is_one_nox_line(jobs_of, top, job, commands):
    assert lines(jobs_of(top)[job]) == [f"nox -s {command}" for command in commands]


def test_only_the_upload_may_publish_and_only_after_status(jobs_of):
    (upload,) = (job for job in jobs_of('ci.publish = "pypi"').values() if job.publishes_to)
    assert upload.needs == ["plan", "status"]
    assert lines(upload) == ["nox --script-mode=none -s publish -- --repository=pypi --yes --check-later"]


def test_the_upload_and_its_check_can_read_a_private_index(jobs_of):
    top = """
repositories.ours = { upload-url = "https://a.invalid/", index-url = "https://a.invalid/s/", index-password-variable = "READ" }
ci = { publish = "ours", jobs.publish.secrets = ["TWINE_PASSWORD"] }
"""
    jobs = jobs_of(top)
    assert jobs["publish_release"].settings.secrets == ("TWINE_PASSWORD", "READ")
    assert jobs["check_release"].settings.secrets == ("READ",)


@pytest.mark.parametrize(
    ("backends", "name", "runner"),
    [
        ("macos.arm64 = {}\n", "macos_arm64", "macos-15"),
        ("macos.arm64 = {}\n" + LINUX, "linux_cpu", "ubuntu-24.04"),
        (f'{WINDOWS}{LINUX}ci.waive = ["linux.cpu"]\n', "windows_cpu", "windows-2025"),
    ],
)
def test_a_release_is_checked_where_its_wheels_run(jobs_of, backends, name, runner):
    (leg,) = jobs_of('ci.publish = "pypi"', backend=backends)["check_release"].legs
    assert (leg.name, leg.machine.names) == (name, (runner,))


@pytest.mark.parametrize(("line", "uploader"), [("", "github"), ('ci.publish-from = "azure"', "azure")])
def test_only_one_service_uploads(jobs_of, line, uploader):
    top = f'ci.services = ["github", "azure"]\nci.publish = "pypi"\n{line}'
    uploading = [
        service.name for service in (GITHUB, Azure()) if "publish_release" in jobs_of(top, service=service)
    ]
    assert uploading == [uploader]


@pytest.mark.parametrize(
    ("from_fork", "pushed", "prepare"), [(False, ["linux_cpu"], ""), (True, [], "images")]
)
def test_a_fork_builds_its_image_and_pushes_none(project, from_fork, pushed, prepare):
    pipeline = pipeline_of(project(f"{LINUX}linux.cpu.{PUSHED_IMAGE}"), event=Event(from_fork=from_fork))
    jobs = {job.id: job for job in JobGraph(pipeline, GITHUB).jobs()}
    assert [leg.name for leg in jobs["images"].legs] == pushed
    assert [leg.prepare for leg in jobs["build_linux_cpu"].legs] == [prepare]


def test_a_leg_says_what_to_run_and_where(jobs_of):
    legs = jobs_of(WINDOWS + "native.release = {}")["build"].legs
    assert [(leg.name, leg.session, leg.options, leg.tests, leg.machine.names) for leg in legs] == [
        (
            "linux_cpu",
            "wheels-linux",
            ["--backend=linux.cpu", "--route=cibuildwheel"],
            True,
            ("ubuntu-24.04",),
        ),
        (
            "windows_cpu",
            "wheels-windows",
            ["--backend=windows.cpu", "--route=cibuildwheel"],
            True,
            ("windows-2025",),
        ),
        ("native_release", "native", ["--preset=release", "--route=cibuildwheel"], False, ("ubuntu-24.04",)),
    ]


def test_a_verify_runner_moves_the_tests_to_the_verify_job(jobs_of):
    jobs = jobs_of(WINDOWS + 'ci.jobs."linux.cpu".verify-runner = ["gpu"]')
    assert [leg.name for leg in jobs["build"].legs if leg.tests] == ["windows_cpu"]
    assert [(leg.name, leg.machine.names) for leg in jobs["verify"].legs] == [("linux_cpu", ("gpu",))]


@pytest.mark.parametrize(
    ("top", "route", "prepare"),
    [
        ("", "cibuildwheel", ""),
        ('route = "local"', "local", ""),
        ('ci.jobs.linux.route = "local"', "local", ""),
        ('ci.jobs.default.environment.WHEELYARD_ROUTE = "local"', "local", ""),
        ('ci.jobs.default.container = "a"', "local", ""),
        ('linux.cpu.release-routes = ["local"]', "local", ""),
        ('linux.cpu.cuda = "11.8"', "local", "toolchains"),
        ('linux.cpu.cuda = "11.8"\nlinux.cpu.dockerfile.file = "Dockerfile"', "cibuildwheel", "images"),
    ],
)
def test_the_route_is_pinned(jobs_of, top, route, prepare):
    (leg,) = jobs_of(top)["build"].legs
    assert (leg.options[1], leg.prepare) == (f"--route={route}", prepare)


@pytest.mark.parametrize(
    ("count", "options", "shards"),
    [
        (1, "", {"linux_cpu": []}),
        (1, "--python 3.12", {"linux_cpu": ["3.12"]}),
        (2, "", {"linux_cpu-1": ["3.11", "3.13"], "linux_cpu-2": ["3.12"]}),
        (9, "--python 3.12 --python 3.13", {"linux_cpu-1": ["3.12"], "linux_cpu-2": ["3.13"]}),
        (2, "--backend windows.cpu", {}),
    ],
)
def test_shards_deal_out_the_selected_pythons(jobs_of, count, options, shards):
    legs = jobs_of(f'{WINDOWS}ci.jobs."linux.cpu".shards = {count}', options)["build"].legs
    assert {leg.name: leg.options[2:] for leg in legs if leg.system == "linux"} == {
        name: [f"--python={python}" for python in pythons] for name, pythons in shards.items()
    }


@pytest.mark.parametrize(
    ("platform", "on_github", "on_azure"),
    [
        ("manylinux_2_28_i686", False, False),
        ("manylinux_2_28_aarch64", False, True),
        ("manylinux_2_28_s390x", True, True),
    ],
)
def test_qemu_is_installed_where_a_hosted_machine_must_emulate(jobs_of, platform, on_github, on_azure):
    backend = f'linux.one.platform = "{platform}"\nlinux.one.{PUSHED_IMAGE}'
    for service, emulates in ((GitHub(), on_github), (Azure(), on_azure)):
        jobs = jobs_of("", service=service, backend=backend)
        assert [leg.emulate for name in ("images", "build_linux_one") for leg in jobs[name].legs] == [
            emulates
        ] * 2


@pytest.mark.parametrize(
    ("top", "warnings"),
    [
        ("linux.arm64 = {}\nmacos.x86_64 = {}", []),
        ("macos.arm64 = {}", ["macos.arm64 needs an arm64 processor, which azure's"]),
        ("macos.universal2 = {}", ["macos.universal2 needs an arm64 processor, which azure's"]),
        ("windows.arm64 = {}", ["windows.arm64 needs an arm64 processor, which azure's"]),
        ('macos.arm64 = {}\nci.azure-waive = ["macos.arm64"]', []),
        ('macos.arm64 = {}\nci.jobs.macos.verify-pool = "Macs"', []),
        (
            'linux.gpu.cuda = "11.8"',
            ["linux.gpu needs a GPU, which github's", "linux.gpu needs a GPU, which azure's"],
        ),
        (
            'linux.gpu.cuda = "11.8"\nci.jobs.linux.verify-runner = ["gpu"]',
            ["linux.gpu needs a GPU, which azure's"],
        ),
    ],
)
def test_a_backend_that_a_service_cannot_test_is_named(project, top, warnings):
    pipeline = pipeline_of(project(top))
    found = [problem for service in (GITHUB, Azure()) for problem in feasibility.problems(pipeline, service)]
    assert [problem.message.partition(" hosted machines")[0] for problem in found] == warnings


def test_a_backend_whose_tests_are_skipped_needs_no_machine_for_them(project):
    pipeline = pipeline_of(
        project("macos.universal2 = {}"), needs_no_hardware=lambda cell, part: part.arch == "aarch64"
    )
    assert list(feasibility.problems(pipeline, Azure())) == []


OWN_INDEX = 'repositories.mine = { upload-url = "http://127.0.0.1:1/", index-url = "http://127.0.0.1:1/" }\nci.publish = "mine"'


@pytest.mark.parametrize(
    ("top", "error", "mend"),
    [
        ('store.root = "/builds"', "loses /builds", 'ci.jobs.store.runner = ["mine"]'),
        ('store.root = "/builds"', "loses /builds", 'ci.jobs.store.steps = [{ run = "mount /builds" }]'),
        (OWN_INDEX, "would have no login", 'ci.jobs.publish.secrets = ["TWINE_PASSWORD"]'),
    ],
)
def test_a_job_that_cannot_pass_is_refused(project, top, error, mend):
    with pytest.raises(ConfigError, match=error):
        workflows.require_jobs_that_can_pass(pipeline_of(project(LINUX + top)))
    assert list(feasibility.problems(pipeline_of(project(f"{LINUX}{top}\n{mend}")), GITHUB)) == []


def test_the_github_release_follows_the_upload_and_is_only_githubs(jobs_of):
    assert jobs_of("ci.github-release = true")["github_release"].needs == ["plan", "status"]
    top = 'ci.github-release = true\nci.publish = "pypi"'
    assert jobs_of(top)["github_release"].needs == ["plan", "publish_release"]
    assert "github_release" not in jobs_of(top, service=Azure())


def test_a_jobs_settings_add_to_its_systems_and_the_defaults(jobs_of):
    top = """
ci.jobs.default = { timeout = 10, secrets = ["A"], environment = { X = "1", Y = "1" } }
ci.jobs.linux = { timeout = 20, secrets = ["B"] }
ci.jobs."linux.cpu".environment.Y = "2"
"""
    settings = jobs_of(top)["build_linux_cpu"].settings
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
        ('ci.jobs.a-b.sessions = ["a"]\nci.jobs.a_b.sessions = ["a"]', 'two jobs would be named "a_b"'),
        ('ci.waive = ["gpu"]', 'unknown backend "gpu"'),
        ('ci.azure-waive = ["gpu"]', 'unknown backend "gpu"'),
        ('ci.publish-from = "azure"', 'unknown service "azure"'),
        ('ci.publish = "pipy"', 'unknown repository "pipy"'),
    ],
)
def test_a_table_that_cannot_work_is_refused(jobs_of, top, message):
    with pytest.raises(ConfigError, match=rf"pyproject\.toml.*ci.*{message}"):
        jobs_of(top)
