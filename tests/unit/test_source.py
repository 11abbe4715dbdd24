import itertools
import os
import tomllib
from pathlib import Path

import pytest

from support.projects import PYPROJECT, Project
from support.runs import load_plan, run_of
from wheelyard.base.errors import WheelyardError
from wheelyard.project import git, nightly, source_files

pytestmark = pytest.mark.needs_git
NOT_ON_WINDOWS = pytest.mark.skipif(os.name == "nt", reason="it needs links or permissions")


def tree_of(made):
    return run_of(made).source()


def link(made, name, target):
    (made.root / name).unlink(missing_ok=True)
    (made.root / name).symlink_to(target)
    return made


@pytest.mark.parametrize("lines", [1, 2**14 + 1], ids=["small files", "a text file over 16 MiB"])
def test_line_endings_change_the_content_but_not_the_identity(tiny, tmp_path, lines):
    made = tiny(files={"table.txt": f"{'x' * 1023}\n" * lines}).commit()
    made.git("clone", "--quiet", "--config=core.autocrlf=true", ".", tmp_path / "crlf")
    original, crlf = tree_of(made), tree_of(Project(tmp_path / "crlf"))
    assert crlf.identity == original.identity
    assert crlf.content != original.content


@pytest.mark.parametrize(("attributes", "is_same"), [("* text", True), ("* -text", False), ("", False)])
def test_only_gits_own_rules_make_line_endings_of_no_account(tiny, attributes, is_same):
    made = tiny(files={".gitattributes": attributes}).commit()
    made.git("config", "core.autocrlf", "false")
    before = tree_of(made).identity
    after = tree_of(made.replace("module.c", "\n", "\r\n"))
    assert (after.identity == before, after.uncommitted == []) == (is_same, is_same)


def test_a_commit_leaves_the_identity_as_it_was(tiny):
    made = tiny().commit().append("module.c", "").write({"new.c": ""})
    before = tree_of(made).identity
    assert tree_of(made.commit()).identity == before


def test_a_scan_leaves_the_repository_as_it_was(tiny):
    made = tiny().commit().append("module.c", "").write({"new.c": ""})
    before = source_files.describe_folder(made.root / ".git")
    tree_of(made)
    assert source_files.describe_folder(made.root / ".git") == before


@pytest.mark.parametrize("name", ["x.log", "wheelhouse/a.whl", "CMakeUserPresets.json"])
def test_an_ignored_file_is_not_part_of_the_identity(tiny, name):
    made = tiny(files={".gitignore": "*.log\n"}).commit().append(".git/info/exclude", "CMakeUser*")
    before = tree_of(made).identity
    assert tree_of(made.write({name: '{"version": 6}'})).identity == before


@pytest.mark.parametrize(
    "ignore_file", [".gitignore", "core/.gitignore", ".git/info/exclude", "../git/ignore"]
)
def test_every_ignore_file_of_gits_counts(tiny, tmp_path, monkeypatch, ignore_file):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    made = tiny().commit().write({"core/.env": ""})
    assert "core/.env" in tree_of(made).files
    assert "core/.env" not in tree_of(made.write({ignore_file: ".env\n"})).files


def test_a_tracked_file_is_source_though_an_ignore_file_matches_it(tiny):
    assert "module.c" in tree_of(tiny().commit().write({".gitignore": "*.c\n"})).files


def test_include_brings_in_an_ignored_file(tiny):
    made = tiny(
        top='source.include = ["made.h"]', files={".gitignore": "made.*\n", "made.h": "", "made.c": ""}
    )
    assert [name for name in tree_of(made.commit()).files if "made" in name] == ["made.h"]


@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "without git"])
@pytest.mark.parametrize(
    "mark",
    ["pyvenv.cfg", "conda-meta/history", "CMakeCache.txt"],
    ids=["a virtual environment", "a conda environment", "a CMake build tree"],
)
def test_an_untracked_environment_or_build_tree_is_not_source(tiny, mark, in_git):
    made = tiny().commit() if in_git else tiny()
    before = tree_of(made)
    after = tree_of(made.write({f"tiny/any/{mark}": "", "tiny/any/lib/deep/a.py": ""}))
    assert (after.files, after.uncommitted) == (before.files, [])


@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "without git"])
def test_another_repositorys_clone_is_not_source(tiny, in_git):
    made = tiny().commit() if in_git else tiny()
    before = tree_of(made)
    Project(made.root / "tiny/theirs").write({"a.py": ""}).commit()
    after = tree_of(made)
    assert (after.files, after.uncommitted) == (before.files, [])


def test_a_folder_with_tracked_files_is_not_taken_for_a_build_tree(tiny):
    made = tiny().commit().write({"core/CMakeCache.txt": "", "core/new.c": ""})
    assert {"core/core.c", "core/new.c"} <= tree_of(made).files.keys()


@pytest.mark.parametrize(
    "change",
    [
        lambda made: made.write({"new.c": ""}),
        lambda made: made.append("module.c", ""),
        lambda made: (made.root / "check.c").unlink(),
    ],
    ids=["added", "edited behind git's back", "deleted"],
)
def test_uncommitted_work_changes_the_identity(tiny, change):
    made = tiny().commit()
    made.git("update-index", "--assume-unchanged", "module.c")
    before = tree_of(made).identity
    change(made)
    assert tree_of(made).identity != before


def test_a_checkout_that_was_imported_from_an_sdist_has_its_commit(tiny):
    made = tiny(files={"PKG-INFO": "Version: 1.0"}).commit()
    assert tree_of(made).commit == made.git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    "files", [{"tiny/PKG-INFO": ""}, {".gitignore": "tiny/"}], ids=["an sdist", "ignored"]
)
def test_the_checkout_around_a_folder_need_not_describe_it(tiny, tmp_path, files):
    made = tiny()
    Project(tmp_path).write(files).commit().git("rm", "-r", "--cached", "--ignore-unmatch", "tiny")
    assert (tree_of(made).commit, "module.c" in tree_of(made).files) == ("", True)


def stage(made):
    made.append("module.c", "").write({"new.c": ""}).git("add", "--all")


def edit_unseen(flag):
    return lambda made: made.append("module.c", "").git("update-index", flag, "module.c")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        pytest.param(lambda made: None, [], id="nothing"),
        pytest.param(lambda made: os.utime(made.root / "module.c", (1e9, 1e9)), [], id="a file's time"),
        pytest.param(lambda made: made.append("module.c", ""), ["module.c"], id="edited"),
        pytest.param(edit_unseen("--assume-unchanged"), ["module.c"], id="assumed unchanged"),
        pytest.param(edit_unseen("--skip-worktree"), ["module.c"], id="skipped by git"),
        pytest.param(stage, ["module.c", "new.c"], id="staged"),
        pytest.param(lambda made: (made.root / "check.c").unlink(), ["check.c"], id="deleted"),
        pytest.param(lambda made: made.git("mv", "check.c", "a.c"), ["a.c", "check.c"], id="renamed"),
        pytest.param(lambda made: made.write({"a b/é.c": ""}), ["a b/é.c"], id="untracked"),
        pytest.param(
            lambda made: (made.root / "check.c").chmod(0o755),
            ["check.c"],
            id="executable",
            marks=NOT_ON_WINDOWS,
        ),
    ],
)
def test_what_differs_from_the_commit_is_listed(tiny, change, expected):
    made = tiny().commit()
    change(made)
    assert tree_of(made).uncommitted == expected


def test_a_change_beside_a_project_in_a_subfolder_is_not_its_own(tiny, tmp_path):
    made = tiny()
    Project(tmp_path).commit().write({"other/a.c": "", "tiny/new.c": ""})
    assert tree_of(made).uncommitted == ["tiny/new.c"]


@NOT_ON_WINDOWS
@pytest.mark.parametrize(("target", "expected"), [("module.c", []), ("check.c", ["a.c"])])
def test_a_link_is_uncommitted_once_it_has_another_target(tiny, target, expected):
    made = link(tiny(), "a.c", "module.c").commit()
    assert tree_of(link(made, "a.c", target)).uncommitted == expected


@pytest.fixture
def with_submodule(tiny, tmp_path):
    inner = Project(tmp_path / "inner").write({"a.c": "1"}).commit()
    made = tiny().commit()
    made.git("submodule", "--quiet", "add", inner.root, "third/inner")
    return made.commit()


def test_a_submodules_files_are_part_of_the_source(with_submodule):
    assert "third/inner/a.c" in tree_of(with_submodule).files


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda inner: None, []),
        (lambda inner: inner.commit(), ["third/inner"]),
        (lambda inner: inner.write({"a.c": "2"}), ["third/inner/a.c"]),
        (lambda inner: inner.write({"b.c": ""}), ["third/inner/b.c"]),
    ],
    ids=["nothing", "moved", "edited", "untracked"],
)
def test_what_differs_in_a_submodule_is_listed(with_submodule, change, expected):
    change(Project(with_submodule.root / "third/inner"))
    assert tree_of(with_submodule).uncommitted == expected


def test_a_submodule_that_is_not_checked_out_is_named(with_submodule, tmp_path):
    with_submodule.git("clone", "--quiet", ".", tmp_path / "bare")
    with pytest.raises(WheelyardError, match="submodule third/inner"):
        tree_of(Project(tmp_path / "bare")).require_whole()


def copy_of(made):
    tree = tree_of(made)
    return Project(source_files.copy(tree.root, tree.files, made.root.with_name("copy")))


def test_a_copy_keeps_the_files_times(tiny):
    made = tiny().commit()
    times = {"module.c": 1e9, "check.c": 1.5e9}
    for name, time in times.items():
        os.utime(made.root / name, (time, time))
    copy = copy_of(made)
    assert {name: (copy.root / name).stat().st_mtime for name in times} == times


@NOT_ON_WINDOWS
def test_a_copy_keeps_a_file_executable(tiny):
    made = tiny()
    (made.root / "check.c").chmod(0o755)
    copy = copy_of(made.commit())
    assert [name for name in ("module.c", "check.c") if os.access(copy.root / name, os.X_OK)] == ["check.c"]


@NOT_ON_WINDOWS
@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "without git"])
@pytest.mark.parametrize("target", ["../module.c", "../core", "nowhere", "..", "link"])
def test_a_link_within_the_root_stays_a_link(tiny, target, in_git):
    made = link(tiny(), "tiny/link", target)
    copy = copy_of(made.commit() if in_git else made)
    assert (copy.root / "tiny/link").readlink() == Path(target)


@NOT_ON_WINDOWS
def test_an_absolute_link_into_the_root_leads_into_the_copy(tiny):
    made = tiny()
    copy = copy_of(link(made, "tiny/link", made.root / "core").commit())
    assert (copy.root / "tiny/link").resolve() == copy.root / "core"


@NOT_ON_WINDOWS
@pytest.mark.parametrize("is_absolute", [True, False], ids=["absolute", "relative"])
def test_a_link_out_of_the_checkout_stays_a_link(tiny, tmp_path, is_absolute):
    sdk = Project(tmp_path / "sdk").write({"a.h": ""}).root
    made = link(tiny(), "sdk", sdk if is_absolute else "../sdk").commit()
    assert (copy_of(made).root / "sdk").readlink() == sdk
    assert tree_of(made).links_that_leave == ["sdk"]


@pytest.fixture
def in_a_subfolder(tmp_path):
    """A project, and the checkout around it. That has a folder `lib` with an ignored file and an environment."""
    made = Project.tiny(tmp_path / "top/python")
    top = (
        Project(tmp_path / "top").write({".gitignore": ".env\n", "lib/a.c": "1", "LICENSE": "free"}).commit()
    )
    return made, top.write({"lib/.env": "", "lib/env/pyvenv.cfg": "", "lib/new.c": ""})


def names_under(made, folder):
    return [name for name in tree_of(made).files if name.partition("/")[0] == folder]


@NOT_ON_WINDOWS
def test_a_link_to_a_folder_elsewhere_in_the_checkout_brings_only_source_files(in_a_subfolder):
    made, _ = in_a_subfolder
    assert names_under(link(made, "lib", "../lib"), "lib") == ["lib/a.c", "lib/new.c"]


@NOT_ON_WINDOWS
def test_a_link_to_a_file_elsewhere_in_the_checkout_becomes_that_file(in_a_subfolder):
    made, _ = in_a_subfolder
    copy = copy_of(link(made, "LICENSE", "../LICENSE"))
    assert ((copy.root / "LICENSE").is_symlink(), copy.read("LICENSE")) == (False, "free")


@NOT_ON_WINDOWS
def test_a_link_to_an_ignored_file_elsewhere_in_the_checkout_brings_nothing(in_a_subfolder):
    made, _ = in_a_subfolder
    assert names_under(link(made, "settings", "../lib/.env"), "settings") == []


@NOT_ON_WINDOWS
def test_an_edit_behind_a_link_is_an_edit_of_the_source(in_a_subfolder):
    made, top = in_a_subfolder
    link(made, "lib", "../lib")
    top.git("add", "python", "lib/new.c")
    top.git("commit", "--quiet", "--message=link")
    before = tree_of(made)
    top.write({"lib/a.c": "2"})
    after = tree_of(made)
    assert (before.uncommitted, after.uncommitted) == ([], ["lib/a.c"])
    assert after.identity != before.identity


@NOT_ON_WINDOWS
def test_a_link_to_the_top_of_the_repository_does_not_loop(in_a_subfolder):
    made, _ = in_a_subfolder
    copy = copy_of(link(made, "top", ".."))
    walked = itertools.islice(os.walk(copy.root, followlinks=True), 100)
    assert max(len(Path(folder).relative_to(copy.root).parts) for folder, _, _ in walked) == 3
    assert copy.read("top/lib/a.c") == "1"


@pytest.fixture
def synced(tiny, tmp_path):
    """A project, its copy, and a function that brings the copy up to date."""
    made, copy = tiny(), Project(tmp_path / "copy")

    def sync():
        source_files.update(made.root, tree_of(made).files, copy.root)

    sync()
    return made, copy, sync


def test_only_a_changed_file_gets_a_new_time_in_the_copy(synced):
    made, copy, sync = synced
    kept = (copy.root / "module.c").stat().st_mtime_ns
    made.write({"core/value.h": "#define VALUE 43\n"})
    os.utime(made.root / "core/value.h", (1e9, 1e9))
    sync()
    assert (copy.root / "module.c").stat().st_mtime_ns == kept
    assert (copy.root / "core/value.h").stat().st_mtime_ns >= kept


def test_a_file_that_a_build_edited_is_restored(synced):
    made, copy, sync = synced
    copy.write({"core/core.c": "edited by a build"})
    sync()
    assert copy.read("core/core.c") == made.read("core/core.c")


def test_the_copy_keeps_build_trees_and_nothing_else_that_the_source_lacks(synced):
    made, copy, sync = synced
    copy.write({"out/lib/old.py": "", "out/cmake/CMakeCache.txt": ""})
    (made.root / "check.c").unlink()
    sync()
    assert [name for name in ("check.c", "out/lib", "out/cmake") if (copy.root / name).exists()] == [
        "out/cmake"
    ]


def test_the_build_number_and_the_dev_tag_on_a_laptop(tiny):
    made = tiny().commit()
    assert run_of(made).build_variables("1.2rc1") == {
        "CI_BUILD_NUMBER": f"1.2.0-0-{made.git('rev-parse', 'HEAD')[:11]}",
        "CI_BUILD_DEV_TAG": "dev20260305",
    }


def test_a_release_branch_in_ci_is_in_the_build_number_and_has_no_dev_tag(tiny, monkeypatch):
    made = tiny().commit()
    monkeypatch.setenv("TF_BUILD", "True")
    monkeypatch.setenv("BUILD_BUILDID", "77")
    monkeypatch.setenv("BUILD_SOURCEBRANCH", "refs/heads/releases/1")
    assert run_of(made).build_variables("1.2.3") == {
        "CI_BUILD_NUMBER": f"1.2.3-77-{made.git('rev-parse', 'HEAD')[:11]}-releases/1",
        "CI_BUILD_DEV_TAG": "",
    }


def test_a_detached_head_has_a_name(tiny):
    made = tiny().commit()
    made.git("checkout", "--quiet", "--detach")
    assert run_of(made).revision().branch == "detached"


@pytest.mark.parametrize(
    "url", ["https://me:secret@example.invalid/a.git", "https://secret@example.invalid/a.git?token=secret"]
)
def test_a_remote_loses_its_credentials(tiny, url):
    made = tiny().commit()
    made.git("remote", "add", "origin", url)
    assert git.remote_url(made.root) == "https://example.invalid/a.git"


def test_stamping_renames_and_follows_self_references(tmp_path):
    extras = '[project.optional-dependencies]\nall = ["Tiny[a]", "tiny-other"]\n'
    provider = '[tool.scikit-build.metadata.version]\nprovider = "scikit_build_core.metadata.regex"\ninput = "tiny/v.py"\n'
    text = PYPROJECT.replace('version = "1.0"', 'dynamic = ["version"]') + extras + provider
    made = Project(tmp_path).write({"pyproject.toml": text, "tiny/v.py": '__version__ = "1.0"  # not 11.0'})
    nightly.stamp(load_plan(made).project, tmp_path, nightly.Stamp("tiny", "tiny-weekly", "1.0", "1.0.dev5"))
    after = tomllib.loads(made.read("pyproject.toml"))
    assert (after["project"]["name"], after["project"]["version"], after["project"]["dynamic"]) == (
        "tiny-weekly",
        "1.0.dev5",
        [],
    )
    assert after["project"]["optional-dependencies"]["all"] == ["tiny-weekly[a]", "tiny-other"]
    assert after["tool"]["scikit-build"]["wheel"]["packages"] == ["tiny"]
    assert made.read("tiny/v.py") == '__version__ = "1.0.dev5"  # not 11.0'


def test_a_nightlys_version_replaces_any_dev_and_local_parts():
    assert nightly.nightly_version("1.2.1.dev3+gabc", "dev9") == "1.2.1.dev9"


def test_a_file_that_changes_after_the_scan_is_not_copied_under_its_old_hash(tiny, tmp_path):
    made = tiny()
    scanned = tree_of(made).files
    with pytest.raises(WheelyardError, match="changed during the run"):
        source_files.copy(made.append("module.c", "").root, scanned, tmp_path / "copy")


def test_a_bad_pattern_is_a_clear_error(tiny):
    with pytest.raises(WheelyardError, match="forward slashes"):
        tree_of(tiny(top="source.exclude = ['third\\']"))


@pytest.mark.needs_git
def test_a_file_is_named_if_a_filter_keeps_part_of_it_out_of_the_commit(tiny):
    made = tiny(files={".gitattributes": "*.ini filter=scrub\n*.bat eol=crlf\n", "a.bat": "a\r\n"}).commit()
    made.git("config", "filter.scrub.clean", "sed /private/d")
    made.write({"a.ini": "public\nprivate\n"}).commit()
    tree = run_of(made).source()
    assert (tree.uncommitted, tree.changed_behind_a_filter()) == ([], ["a.ini"])


@pytest.mark.needs_git
def test_where_git_ignores_the_executable_bit_a_file_has_the_commits(tiny):
    made = tiny().commit()
    made.git("config", "core.fileMode", "false")
    before = run_of(made).source().files
    (made.root / "module.c").chmod(0o755)
    assert run_of(made).source().files == before


@pytest.mark.needs_git
def test_a_subfolder_with_a_committed_pkg_info_belongs_to_its_commit(tmp_path):
    made = Project.tiny(tmp_path / "python", files={"PKG-INFO": ""})
    head = Project(tmp_path).commit().git("rev-parse", "HEAD")
    assert run_of(made).source().commit == head


def test_a_nightly_replaces_the_version_and_no_value_that_happens_to_equal_it(tiny):
    others = 'FORMAT_VERSION = "1.0"\nSCALE = 1.0\nHEAD = \'<?xml version="1.0"?>\'\n'
    made = tiny('[tool.setuptools.dynamic]\nversion.attr = "tiny.RELEASE"\n')
    made.write({"tiny/__init__.py": f'RELEASE = "1.0"\n__version__: str = "1.0"\n{others}'})
    nightly.stamp(run_of(made).project, made.root, nightly.Stamp("tiny", "tiny", "1.0", "1.0.dev1"))
    assert made.read("tiny/__init__.py") == f'RELEASE = "1.0.dev1"\n__version__: str = "1.0.dev1"\n{others}'
