"""The generated GitHub workflow, run whole by act."""

import pytest

from support import act, github_api, servers
from support.projects import CPU, ROOT, UNITTEST, presets
from wheelyard.toolchains.pinned import uv

USUAL = ["plan", "sdist", "build linux_cpu", "status"]
APART = """
[tool.wheelyard.native.release]
[tool.wheelyard.ci.jobs."linux.cpu"]
shards = 2
verify-runner = ["tester"]
"""
SKIP_DOCS = 'affected.skip-paths = ["docs/**"]'
EDIT = {"core/value.h": "#define VALUE 43\n"}
PASSWORD = "a-password-for-the-index"


def passing(*names):
    return dict.fromkeys(names, "success")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    uv.run("build", "--wheel", "--out-dir", folder, ROOT, what="uv")
    return folder


@pytest.fixture
def service_for(quick, tmp_path, shared):
    def make(top="", tables="", pythons=("3.12",)):
        (wheel,) = shared.glob("*.whl")
        top = f'route = "local"\nci.install = ["{wheel}"]\n{top}'
        made = quick(CPU + UNITTEST + tables, pythons, top, {"CMakePresets.json": presets()}, sdist=True)
        made.commit().nox("ci")
        return act.Service(made.commit(), tmp_path / "service", shared / "python")

    return make


@pytest.fixture
def index(tmp_path):
    """An index, and the lines that make a tag publish to it."""
    index = servers.Index(tmp_path / "index", PASSWORD)
    with servers.serving(index) as url:
        index.config = f"""
repositories.ours.upload-url = "{url}/"
repositories.ours.index-url = "{url}/simple/"
repositories.ours.index-password-variable = "READ_PASSWORD"
ci.publish = "ours"
ci.jobs.publish = {{ secrets = ["TWINE_PASSWORD"], environment.TWINE_USERNAME = "someone" }}
"""
        yield index


def push_a_tag(service, **more):
    service.made.git("tag", "v1.0")
    secrets = {"TWINE_PASSWORD": PASSWORD, "READ_PASSWORD": PASSWORD, "GITHUB_TOKEN": github_api.TOKEN}
    return service.push("refs/tags/v1.0", secrets=secrets, **more)


def test_a_pull_requests_sample_is_built_and_tested_and_publishes_nothing(service_for, index):
    top = f'{index.config}{SKIP_DOCS}\nci.pull-requests = "sample"'
    service = service_for(top, APART, ("3.11", "3.12", "3.13"))
    outcome = service.pull_request(EDIT)
    building = ["build linux_cpu-1", "build linux_cpu-2", "build native_release"]
    assert outcome.jobs == passing("plan", "sdist", *building, "verify linux_cpu", "status"), outcome.log
    assert outcome.passed
    assert "report" in service.artifacts
    assert sorted({path.name.split("-")[2] for path in service.folder.glob("artifacts/**/*.whl")}) == [
        "cp311",
        "cp313",
    ]
    assert list(index.folder.iterdir()) == []


def test_a_tag_is_stored_published_attached_and_tested_from_the_index(service_for, index, tmp_path):
    (tmp_path / "store").mkdir()
    top = f"""{index.config}store.root = "{tmp_path}/store"
ci.jobs.store.runner = ["tester"]
ci.pull-requests = "sample"
ci.github-release = true
"""
    service = service_for(top, pythons=("3.11", "3.12", "3.13"))
    github = github_api.Releases(act.REPOSITORY)
    with servers.serving(github) as service.api:
        outcome = push_a_tag(service)
    releasing = ["manifest", "store", "publish_release", "check_release linux_cpu", "github_release"]
    assert outcome.jobs == passing(*USUAL, *releasing), outcome.log
    assert sorted(path.suffix for path in index.folder.iterdir()) == [".gz", *[".whl"] * 3]
    del github.contents["SHA256SUMS"]
    assert github.contents == {path.name: path.read_bytes() for path in index.folder.iterdir()}
    assert not github.releases[0]["draft"]
    assert list(tmp_path.glob("store/**/*.whl"))
    assert "Installed from it and tested" in outcome.log
    assert PASSWORD not in outcome.log and github_api.TOKEN not in outcome.log
    assert service.caches == []


@pytest.mark.outside_ci
def test_a_change_to_the_docs_builds_nothing_and_passes(service_for):
    outcome = service_for(SKIP_DOCS).pull_request({"docs/index.md": "New."})
    assert outcome.jobs == passing("plan", "status"), outcome.log
    assert outcome.passed


@pytest.mark.outside_ci
def test_a_failing_test_keeps_a_tag_from_the_index(service_for, index):
    outcome = push_a_tag(service_for(index.config), env={"TINY_FAILS": "1"})
    assert outcome.jobs == passing(*USUAL) | {"build linux_cpu": "failure", "status": "failure"}, outcome.log
    assert list(index.folder.iterdir()) == []


@pytest.mark.outside_ci
@pytest.mark.parametrize("artifact", ["build-linux_cpu-2", "build-native_release", "verify-linux_cpu"])
def test_a_withheld_artifact_closes_the_gate(service_for, artifact):
    outcome = service_for("", APART, ("3.12", "3.13")).push(withheld=f"wheelhouse-{artifact}-1")
    assert outcome.jobs["status"] == "failure", outcome.log
    assert [line for line in outcome.log.splitlines() if line.startswith("[status]") and "missing" in line]


@pytest.mark.outside_ci
def test_the_latest_attempt_decides(service_for):
    service = service_for()
    results = [service.push(env=env).jobs["status"] for env in ({"TINY_FAILS": "1"}, {}, {"TINY_FAILS": "1"})]
    assert results == ["failure", "success", "failure"]
    assert len(service.caches) == 3
