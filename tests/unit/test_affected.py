import pytest

from support.events import pull_request
from support.projects import Project
from wheelyard.ci import affected

pytestmark = pytest.mark.needs_git
TABLES = """
linux.cpu.components = ["python"]
linux.arm64.components = ["csharp"]
affected = { skip-paths = ["*.md"], skip-labels = ["docs"] }
components.core = { paths = ["core/**"], revalidate = ["python"], build = ["csharp"] }
components.python = { paths = ["tiny/**", "module.c"], revalidate = ["tests"] }
components.tests = { paths = ["tests/**"], build = "all" }
components.csharp = { paths = ["csharp/**"] }
"""
ALL = {"core", "python", "tests", "csharp"}


@pytest.fixture
def made(tiny):
    made = tiny("", top=TABLES).commit()
    made.git("checkout", "--quiet", "-b", "topic")
    return made


def scopes(context):
    verdict = affected.decide(context)
    return None if verdict.skip else (set(verdict.build), set(verdict.test))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "core/new.c",
            ({"core", "python", "csharp"}, {"core", "python"}),
        ),  # not `tests`: lists are not followed
        ("tests/new.py", (ALL, {"tests"})),
        ("core/notes.md", None),
        ("stray.txt", (ALL, ALL)),
    ],
)
def test_rules_apply_to_uncommitted_and_committed_work(made, context_of, name, expected):
    assert scopes(context_of(made.write({name: ""}))) == expected
    assert scopes(context_of(made.commit())) == expected


def test_a_rename_counts_twice_and_the_base_is_the_merge_base(made, context_of):
    made.git("checkout", "--quiet", "main")
    made.write({"stray.txt": ""}).commit().git("checkout", "--quiet", "topic")
    (made.root / "csharp").mkdir()
    made.git("mv", "module.c", "csharp/module.c")
    assert scopes(context_of(made.commit())) == ({"python", "tests", "csharp"},) * 2


def test_doubt_affects_everything_and_says_why(made, context_of, tmp_path, monkeypatch):
    assert "is unknown" in affected.decide(context_of(made, "--base", "nowhere")).reason
    made.commit().git("clone", "--quiet", "--depth=1", made.root.as_uri(), tmp_path / "shallow")
    assert "shallow" in affected.decide(context_of(Project(tmp_path / "shallow"))).reason
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_EVENT_NAME", "merge_group")
    assert scopes(context_of(made)) == (ALL, ALL)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["docs"], None),
        (["category: CSharp", "docs"], ({"csharp"},) * 2),
        (["category: new"], (ALL, ALL)),
        ([], (ALL, ALL)),
    ],
)
def test_labels(made, context_of, monkeypatch, tmp_path, labels, expected):
    made.replace("pyproject.toml", "affected = {", 'affected = { by = "labels",')
    pull_request(monkeypatch, tmp_path, *labels)
    assert scopes(context_of(made)) == expected


def test_a_pull_request_may_need_a_label(tiny, context_of, monkeypatch, tmp_path):
    made = (
        tiny(top='ci = { pull-request-label = "run", pull-request-branches = ["rel-*"] }')
        .commit()
        .write({"x": ""})
    )
    pull_request(monkeypatch, tmp_path)
    assert affected.decide(context_of(made)).skip
    pull_request(monkeypatch, tmp_path, "run")
    assert not affected.decide(context_of(made)).skip


def test_status_tells_not_affected_from_missing_and_publish_takes_neither(made, tmp_path):
    made.write({"csharp/a.cs": "", "__pycache__/noxfile.pyc": ""})
    report = made.nox("affected", env={"GITHUB_OUTPUT": tmp_path / "outputs"}).report
    assert (report["skip"], report["components"]["csharp"]) == (False, {"build": True, "test": True})
    assert (tmp_path / "outputs").read_text().startswith("skip=false\ncomponents={")
    states = made.nox("status", "--affected", fails=True).states
    assert states == {("cp312-linux-cpu", "build"): "not affected", ("cp312-linux-arm64", "build"): "missing"}
    assert "--affected leaves" in made.nox("publish", "--affected --partial", fails=True).stderr
