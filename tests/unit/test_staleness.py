"""What makes a built wheel stale, apart from an edit: git's history, exact bytes, and the caller's variables."""

import pytest

from support.projects import Project, presets
from support.records import RecordFactory
from support.runs import run_of
from wheelyard.building import batch
from wheelyard.project import git
from wheelyard.release import gate

CELL = "cp312-linux-cpu"


def state(builds, options=""):
    return gate.evaluate(run_of(builds.made, options)).rows[CELL]["build"]


def test_settings_that_are_edited_after_nox_has_started_are_an_error(fake_builds):
    builds = fake_builds()
    run = run_of(builds.made)
    builds.made.append("pyproject.toml", "[tool.other]")
    with builds.faking():
        (record,) = batch.build_wheels(run, run.plan.cells).values()
    assert "pyproject.toml has changed since Nox started" in record.message


@pytest.mark.needs_git
def test_a_sparse_checkout_is_refused(fake_builds):
    builds = fake_builds(files={"tiny/locale/de.txt": ""})
    builds.made.commit().git("sparse-checkout", "set", "--no-cone", "/*", "!/tiny/locale/")
    assert builds.run()[CELL].message == "this sparse checkout lacks tiny/locale/de.txt"


@pytest.fixture
def committed(fake_builds):
    builds = fake_builds()
    builds.made.commit()
    builds.run()
    return builds


@pytest.mark.needs_git
def test_a_wheel_is_stale_on_another_commit_of_the_same_files(committed):
    committed.made.commit()
    assert (state(committed).state, state(committed).reason) == ("stale", "it was built at another commit")


@pytest.mark.needs_git
def test_a_wheel_is_stale_once_its_history_has_a_new_tag(committed):
    committed.made.git("tag", "v2")
    assert (state(committed).state, state(committed).reason) == ("stale", "git's tags have changed since")


@pytest.mark.needs_git
def test_a_tag_outside_its_history_makes_a_wheel_stale_too(committed):
    committed.made.git("tag", "v2", committed.made.git("commit-tree", "-m", "apart", "HEAD^{tree}"))
    assert state(committed).state == "stale"


@pytest.mark.needs_git
def test_a_tag_that_was_pushed_during_a_ci_run_leaves_a_wheel_current(committed, monkeypatch):
    monkeypatch.setenv(git.TAGS_VARIABLE, git.describe_tags(committed.made.root))
    committed.made.git("tag", "v2")
    assert state(committed).state == "passed"


@pytest.mark.needs_git
@pytest.mark.parametrize("change", ["commit --quiet --allow-empty --message=more", "tag v2"])
def test_the_sdist_and_a_preset_are_stale_after_a_new_commit_or_tag(tiny, change):
    made = tiny(top="native.release = {}", files={"CMakePresets.json": presets()}).commit()
    RecordFactory(made).everything()
    made.git(*change.split())
    run = run_of(made)
    checks = [gate.check_sdist(run)[0], gate.evaluate(run).rows["native(release)"]["build"]]
    assert [check.state for check in checks] == ["stale", "stale"]


@pytest.mark.needs_git
@pytest.mark.parametrize(("embeds", "expected"), [("true", "stale"), ("false", "passed")])
def test_a_wheel_that_embeds_its_build_number_is_stale_on_another_branch(fake_builds, embeds, expected):
    builds = fake_builds(f"manifest.rebuild-on-number = {embeds}")
    builds.made.commit()
    builds.run()
    builds.made.git("switch", "--quiet", "--create", "topic")
    assert state(builds).state == expected


@pytest.fixture
def with_other_line_endings(committed):
    committed.made.git("config", "core.autocrlf", "true")
    committed.made.replace("module.c", "\n", "\r\n")
    return committed


@pytest.mark.needs_git
def test_other_line_endings_make_a_wheel_stale_in_the_place_that_built_it(with_other_line_endings):
    check = state(with_other_line_endings)
    assert (check.state, "line endings" in check.reason) == ("stale", True)


@pytest.mark.needs_git
def test_another_place_may_have_other_line_endings(with_other_line_endings, monkeypatch):
    monkeypatch.setenv("WHEELYARD_PLACE", "another machine")
    assert state(with_other_line_endings).state == "passed"


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [("41", "41", "passed"), ("41", "42", "stale"), (None, "42", "stale"), ("41", None, "passed")],
)
def test_the_gate_compares_a_passed_variable_that_is_set(fake_builds, monkeypatch, then, now, expected):
    builds = fake_builds('environment-pass = ["MAX_TOKENS"]')
    with monkeypatch.context() as for_the_build:
        if then:
            for_the_build.setenv("MAX_TOKENS", then)
        builds.run()
    if now:
        monkeypatch.setenv("MAX_TOKENS", now)
    check = state(builds)
    assert check.state == expected
    assert "MAX_TOKENS" in f"{check.reason} {check.notes}"


def test_the_gate_blocks_once_a_cibuildwheel_variable_is_gone(fake_builds, monkeypatch):
    monkeypatch.setattr("wheelyard.toolchains.cibuildwheel._ask_for_all_cells", lambda run: {})
    builds = fake_builds()
    monkeypatch.setenv("CIBW_ENVIRONMENT", "FAST=0")
    builds.run()
    monkeypatch.delenv("CIBW_ENVIRONMENT")
    assert state(builds).reason == "the variable CIBW_ENVIRONMENT has changed since"


def test_a_wheel_is_stale_once_an_ignored_file_of_cibuildwheels_settings_is_gone(tiny):
    made = tiny(top='source.exclude = ["cibuildwheel.toml"]')
    made.write({"cibuildwheel.toml": '[tool.cibuildwheel]\nenvironment = "A=1"\n'})
    RecordFactory(made).everything()
    (made.root / "cibuildwheel.toml").unlink()
    reason = gate.evaluate(run_of(made)).checks[0].reason
    assert reason == "cibuildwheel's own file of settings has changed since"


@pytest.mark.needs_git
def test_a_wheel_from_a_shallow_clone_is_stale_once_the_history_is_fetched(tiny, tmp_path):
    origin = tiny().commit().commit()
    origin.git("clone", "--quiet", "--depth=1", origin.root.as_uri(), tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    RecordFactory(clone).everything()
    clone.git("fetch", "--quiet", "--unshallow")
    assert "another depth of history" in gate.evaluate(run_of(clone)).checks[0].reason
