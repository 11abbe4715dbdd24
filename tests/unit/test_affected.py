import pytest

from support.events import pull_request
from support.projects import Project
from support.runs import load_plan, run_of, run_session
from wheelyard.ci import affected
from wheelyard.ci.service import current_event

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


def impact_of(made, base=""):
    return affected.decide(load_plan(made).project, current_event(), base)


def scopes(made):
    """The components to build and those to test, or None if nothing runs."""
    impact = impact_of(made)
    return None if impact.skip else (set(impact.build), set(impact.test))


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
def test_rules_apply_to_uncommitted_and_committed_work(made, name, expected):
    assert scopes(made.write({name: ""})) == expected
    assert scopes(made.commit()) == expected


def test_a_rename_counts_twice_and_the_base_is_the_merge_base(made):
    made.git("checkout", "--quiet", "main")
    made.write({"stray.txt": ""}).commit().git("checkout", "--quiet", "topic")
    (made.root / "csharp").mkdir()
    made.git("mv", "module.c", "csharp/module.c")
    assert scopes(made.commit()) == ({"python", "tests", "csharp"},) * 2


def test_an_unknown_base_affects_everything(made):
    impact = impact_of(made, "nowhere")
    assert impact.build == ALL
    assert "is unknown" in impact.reason


def test_a_shallow_clone_affects_everything(made, tmp_path):
    made.commit().git("clone", "--quiet", "--depth=1", made.root.as_uri(), tmp_path / "shallow")
    impact = impact_of(Project(tmp_path / "shallow"))
    assert impact.build == ALL
    assert "shallow" in impact.reason


def test_a_merge_queue_affects_everything(made, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_EVENT_NAME", "merge_group")
    assert scopes(made) == (ALL, ALL)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["docs"], None),
        (["category: CSharp", "docs"], ({"csharp"},) * 2),
        (["category: new"], (ALL, ALL)),
        ([], (ALL, ALL)),
    ],
)
def test_labels(made, monkeypatch, tmp_path, labels, expected):
    made.replace("pyproject.toml", "affected = {", 'affected = { by = "labels",')
    pull_request(monkeypatch, tmp_path, *labels)
    assert scopes(made) == expected


def test_a_pull_request_may_need_a_label(tiny, monkeypatch, tmp_path):
    made = (
        tiny(top='ci = { pull-request-label = "run", pull-request-branches = ["rel-*"] }')
        .commit()
        .write({"x": ""})
    )
    pull_request(monkeypatch, tmp_path)
    assert impact_of(made).skip
    pull_request(monkeypatch, tmp_path, "run")
    assert not impact_of(made).skip


def test_a_service_with_no_labels_builds_every_pull_request(tiny, monkeypatch):
    made = tiny(top='ci.pull-request-label = "run"').commit().write({"x": ""})
    monkeypatch.setenv("TF_BUILD", "True")
    monkeypatch.setenv("SYSTEM_PULLREQUEST_PULLREQUESTID", "5")
    monkeypatch.setenv("SYSTEM_PULLREQUEST_TARGETBRANCH", "main")
    assert not impact_of(made).skip


def test_the_session_hands_its_answer_to_later_jobs(made, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    made.write({"csharp/a.cs": "", "__pycache__/noxfile.pyc": ""})
    answer = run_session(made, "affected").data
    assert answer["skip"] is False
    assert answer["components"]["csharp"] == {"build": True, "test": True}
    assert (tmp_path / "outputs").read_text().startswith("skip=false\ncomponents={")


def test_the_option_narrows_the_selection(made):
    selection = run_of(made.write({"csharp/a.cs": ""}), "--affected").selection
    assert [cell.id for cell in selection.cells] == ["cp312-linux-arm64"]
    assert [cell.id for cell in selection.unaffected] == ["cp312-linux-cpu"]


def test_a_component_that_is_only_built_leaves_its_backend_untested(made):
    selection = run_of(made.write({"core/new.c": ""}), "--affected").selection
    assert [backend.id for backend in selection.untested_backends] == ["linux.arm64"]
