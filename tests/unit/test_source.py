import os
import tomllib

import pytest

from support.events import pull_request
from support.projects import PYPROJECT, Project
from wheelyard.base.errors import WheelyardError
from wheelyard.source import copies, revision, stamp

pytestmark = pytest.mark.needs_git


def test_identity_follows_content_not_the_checkout(tiny, tmp_path, context_of):
    made = tiny(files={".gitignore": "*.log\n"}).commit()
    first = context_of(made).tree
    made.git("-c", "core.autocrlf=true", "clone", "--quiet", ".", tmp_path / "crlf")
    crlf = context_of(Project(tmp_path / "crlf")).tree
    assert (crlf.identity, crlf.content == first.content) == (first.identity, False)
    made.write({"x.log": "", "wheelhouse/a.whl": "", "CMakeUserPresets.json": ""}).append(
        ".git/info/exclude", "CMakeUser*"
    )
    (made.root / "CMakeUserPresets.json").write_text('{"version": 6}')
    assert context_of(made).tree.identity == first.identity
    made.git("update-index", "--assume-unchanged", "module.c")
    seen = {first.identity}
    for change in (
        lambda: made.write({"new.c": ""}),
        lambda: made.append("module.c", ""),
        (made.root / "check.c").unlink,
    ):
        change()
        identity = context_of(made).tree.identity
        assert identity not in seen
        seen.add(identity)


def test_a_version_from_git_is_part_of_the_identity(tiny, context_of):
    made = tiny().replace("pyproject.toml", '["scikit-build-core"]', '["setuptools-scm"]').commit()
    before = context_of(made).tree.identity
    made.git("tag", "v2")
    assert context_of(made).tree.identity != before


def test_submodules_count_and_an_absent_one_is_named(tiny, tmp_path, context_of):
    inner = Project(tmp_path / "inner").write({"a.c": "1"}).commit()
    made = tiny().commit()
    made.git("submodule", "--quiet", "add", inner.root, "third/inner")
    assert "third/inner/a.c" in context_of(made.commit()).tree.files
    made.git("clone", "--quiet", ".", tmp_path / "bare")
    with pytest.raises(WheelyardError, match="submodule third/inner"):
        context_of(Project(tmp_path / "bare")).tree.require_submodules()


def test_sync_touches_only_what_changed_and_keeps_only_build_trees(tiny, tmp_path, context_of):
    made, copy = tiny(), Project(tmp_path / "copy")
    copies.sync(made.root, context_of(made).tree.files, copy.root)
    kept = (copy.root / "module.c").stat().st_mtime_ns
    copy.write({"out/lib/old.py": "", "out/cmake/CMakeCache.txt": "", "core/core.c": "edited by a build"})
    (made.root / "check.c").unlink()
    made.write({"core/value.h": "#define VALUE 43\n"})
    os.utime(made.root / "core/value.h", (1e9, 1e9))
    copies.sync(made.root, context_of(made).tree.files, copy.root, keep_builds=True)
    assert (
        (copy.root / "module.c").stat().st_mtime_ns == kept <= (copy.root / "core/value.h").stat().st_mtime_ns
    )
    assert copy.read("core/core.c") == made.read("core/core.c")
    assert [(copy.root / name).exists() for name in ("check.c", "out/lib", "out/cmake")] == [
        False,
        False,
        True,
    ]


def test_the_build_number_and_the_dev_tag(tiny, context_of, monkeypatch, tmp_path):
    made = tiny().commit()
    sha = made.git("rev-parse", "HEAD")[:11]
    assert context_of(made).build_variables("1.2rc1") == {
        "CI_BUILD_NUMBER": f"1.2.0-0-{sha}",
        "CI_BUILD_DEV_TAG": "dev20260305",
    }
    made.git("checkout", "--quiet", "--detach")
    assert context_of(made).revision.branch == "detached"
    for name, value in {
        "TF_BUILD": "True",
        "BUILD_BUILDID": "77",
        "BUILD_SOURCEBRANCH": "refs/heads/releases/1",
    }.items():
        monkeypatch.setenv(name, value)
    assert context_of(made).build_variables("1.2.3") == {
        "CI_BUILD_NUMBER": f"1.2.3-77-{sha}-releases/1",
        "CI_BUILD_DEV_TAG": "",
    }
    pull_request(monkeypatch, tmp_path, "a")
    assert (revision.event().pull_request, revision.event().labels, revision.event().ref) == (
        "5",
        ("a",),
        "refs/heads/main",
    )


@pytest.mark.parametrize(
    "url", ["https://me:secret@example.invalid/a.git", "https://secret@example.invalid/a.git?token=secret"]
)
def test_a_remote_loses_its_credentials(tiny, url):
    made = tiny().commit()
    made.git("remote", "add", "origin", url)
    assert revision.remote(made.root) == "https://example.invalid/a.git"


def test_stamping_renames_and_follows_self_references(tmp_path, context_of):
    extras = '[project.optional-dependencies]\nall = ["Tiny[a]", "tiny-other"]\n'
    provider = '[tool.scikit-build.metadata.version]\nprovider = "scikit_build_core.metadata.regex"\ninput = "tiny/v.py"\n'
    text = PYPROJECT.replace('version = "1.0"', 'dynamic = ["version"]') + extras + provider
    made = Project(tmp_path).write({"pyproject.toml": text, "tiny/v.py": '__version__ = "1.0"  # not 11.0'})
    stamp.apply(context_of(made).project, tmp_path, "tiny-weekly", "1.0", "1.0.dev5")
    after = tomllib.loads(made.read("pyproject.toml"))
    assert (after["project"]["name"], after["project"]["version"], after["project"]["dynamic"]) == (
        "tiny-weekly",
        "1.0.dev5",
        [],
    )
    assert after["project"]["optional-dependencies"]["all"] == ["tiny-weekly[a]", "tiny-other"]
    assert after["tool"]["scikit-build"]["wheel"]["packages"] == ["tiny"]
    assert made.read("tiny/v.py") == '__version__ = "1.0.dev5"  # not 11.0'
    assert stamp.nightly_version("1.2.1.dev3+gabc", "dev9") == "1.2.1.dev9"


def test_a_file_that_changes_after_the_scan_is_not_copied_under_its_old_hash(tiny, tmp_path, context_of):
    made = tiny()
    scanned = context_of(made).tree.files
    with pytest.raises(WheelyardError, match="changed during the run"):
        copies.sync(made.append("module.c", "").root, scanned, tmp_path / "copy")


def test_a_bad_pattern_is_a_clear_error(tiny, context_of):
    with pytest.raises(WheelyardError, match="forward slashes"):
        _ = context_of(tiny(top="source.exclude = ['third\\']")).tree
