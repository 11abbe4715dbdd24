"""git gives a build, in its copy of the source, the answers that it would in the checkout."""

import dataclasses

import pytest

from support.projects import Project
from support.runs import run_of
from wheelyard.building import sdist
from wheelyard.project import git, history, source_files

pytestmark = pytest.mark.needs_git
QUESTIONS = (
    "describe --dirty",
    "status --porcelain",
    "rev-parse HEAD",
    "rev-parse --abbrev-ref HEAD",
    "rev-parse --show-prefix",
    "rev-list --count HEAD",
)


def answers(made):
    return {question: made.git(*question.split()) for question in QUESTIONS}


def source_of(made):
    return sdist.users_tree(run_of(made))


@pytest.fixture
def copy_of(tmp_path):
    return lambda made: Project(source_of(made).copy_to(tmp_path / "copy"))


def tagged(made):
    """Give a checkout three commits, and a tag on the second."""
    made.commit().commit().git("tag", "--annotate", "--message=release", "v1.0")
    return made.commit()


def plain(folder):
    return tagged(Project.tiny(folder))


def detached(folder):
    made = plain(folder)
    made.git("switch", "--quiet", "--detach")
    return made


def in_a_subfolder(folder):
    made = Project.tiny(folder / "bindings/python")
    tagged(Project(folder).write({"other/a.c": ""}))
    return made


def cloned(*options):
    def clone(folder):
        origin = plain(folder.with_name("origin"))
        origin.git("clone", "--quiet", *options, origin.root.as_uri(), folder)
        return Project(folder)

    return clone


def borrowing(folder):
    plain(folder.with_name("origin")).git("clone", "--quiet", "--shared", ".", folder)
    return Project(folder)


def linked_worktree(folder):
    plain(folder.with_name("origin")).git("worktree", "add", "--quiet", "-b", "topic", folder)
    return Project(folder)


def in_a_submodule(folder):
    outer = Project(folder).write({"a.c": ""}).commit()
    outer.git("submodule", "--quiet", "add", plain(folder.with_name("origin")).root, "inner")
    return Project(outer.commit().root / "inner")


def with_a_submodule(folder):
    inner = tagged(Project(folder.with_name("inner")).write({"a.c": "1"}))
    made = plain(folder)
    made.git("submodule", "--quiet", "add", inner.root, "third/inner")
    return made.commit()


LAYOUTS = {
    "plain": plain,
    "detached": detached,
    "in a subfolder": in_a_subfolder,
    "in a submodule": in_a_submodule,
    "with a submodule": with_a_submodule,
    "a shallow clone": cloned("--depth=2"),
    "other line endings": cloned("--config=core.autocrlf=true"),
    "borrowed objects": borrowing,
    "a linked worktree": linked_worktree,
}
CHANGES = {
    "edited": lambda made: made.append("module.c", ""),
    "staged": lambda made: made.write({"new.c": "", "module.c": ""}).git("add", "."),
    "deleted": lambda made: (made.root / "check.c").unlink(),
    "untracked": lambda made: made.write({"core/new.c": ""}),
    "ignored": lambda made: made.write({".git/info/exclude": "*.log\n", "a.log": ""}),
}


@pytest.fixture
def made(tmp_path):
    return plain(tmp_path / "checkout")


@pytest.mark.parametrize("is_edited", [False, True], ids=["clean", "edited"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_copy_answers_as_any_kind_of_checkout_does(tmp_path, copy_of, layout, is_edited):
    made = LAYOUTS[layout](tmp_path / "checkout")
    if is_edited:
        made.append("module.c", "// edited")
    in_copy = answers(copy_of(made))
    assert in_copy == answers(made)
    assert in_copy["describe --dirty"].endswith("-dirty") is is_edited


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_shows_the_users_own_changes(made, copy_of, change):
    CHANGES[change](made)
    assert answers(copy_of(made)) == answers(made)


@pytest.mark.parametrize(
    "change",
    [lambda inner: None, lambda inner: inner.write({"a.c": "2"}), lambda inner: inner.commit()],
    ids=["clean", "edited", "moved"],
)
@pytest.mark.parametrize("folder", [".", "third/inner"], ids=["around it", "within it"])
def test_a_copy_answers_for_a_submodule(tmp_path, copy_of, change, folder):
    made = with_a_submodule(tmp_path / "checkout")
    change(Project(made.root / "third/inner"))
    assert answers(Project(copy_of(made).root / folder)) == answers(Project(made.root / folder))


@pytest.mark.parametrize("is_edited", [False, True], ids=["clean", "edited"])
@pytest.mark.parametrize("layout", ["plain", "in a subfolder", "with a submodule"])
def test_what_an_sdist_adds_edits_or_leaves_out_does_not_show(tmp_path, layout, is_edited):
    made = LAYOUTS[layout](tmp_path / "checkout")
    if is_edited:
        made.append("module.c", "// edited")
    sdist = made.copy(tmp_path / "sdist", ".git", "tests", "check.c", "third")
    sdist.write({"PKG-INFO": "", "tiny/[a] b.py": ""}).append("pyproject.toml", "# stamped")
    source = dataclasses.replace(
        source_of(made), folder=sdist.root, files=source_files.describe_folder(sdist.root)
    )
    assert answers(Project(source.copy_to(tmp_path / "copy"))) == answers(made)


def test_an_incremental_copy_answers_for_the_new_commit(made, copy_of):
    copy = copy_of(made)
    made.append("module.c", "").commit()
    source_of(made).copy_to(copy.root, incrementally=True)
    assert answers(copy) == answers(made)


def test_a_copy_can_read_its_objects_from_a_mirror_alone(tmp_path):
    made = with_a_submodule(tmp_path / "checkout")
    expected, source, mirror = answers(made), source_of(made), tmp_path / "mirror"
    history.mirror_objects(source.checkout, mirror)
    copy = dataclasses.replace(source, git_objects=mirror.as_posix()).copy_to(tmp_path / "copy")
    made.root.rename(tmp_path / "out of reach")
    assert answers(Project(copy)) == expected


def test_a_copy_lacks_a_tag_that_was_pushed_during_a_ci_run(made, copy_of, monkeypatch):
    monkeypatch.setenv(git.TAGS_VARIABLE, git.describe_tags(made.root))
    made.git("tag", "v2.0")
    assert copy_of(made).git("tag") == "v1.0"


def test_a_copy_has_the_remotes_address_and_none_of_its_credentials(made, copy_of):
    made.git("remote", "add", "origin", "https://me:hunter2@example.invalid/a.git?token=hunter2")
    made.git("config", "remote.origin.pushurl", "https://hunter2@example.invalid/a.git")
    made.git("config", "submodule.a.url", "https://hunter2@example.invalid/b.git")
    made.git("config", "http.https://example.invalid/.extraheader", "AUTHORIZATION: basic hunter2")
    made.git("config", "credential.helper", "store --file=hunter2")
    copy = copy_of(made)
    assert copy.git("config", "remote.origin.url") == "https://example.invalid/a.git"
    assert [path for path in copy.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_what_a_build_does_with_git_leaves_the_real_repository_alone(made, copy_of):
    before = source_files.describe_folder(made.root / ".git")
    copy = copy_of(made).append("module.c", "").commit()
    copy.git("tag", "--delete", "v1.0")
    assert source_files.describe_folder(made.root / ".git") == before


def test_a_source_without_git_gets_no_repository(tiny, copy_of):
    assert not (copy_of(tiny()).root / ".git").exists()
