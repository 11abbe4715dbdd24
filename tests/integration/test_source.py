"""A build sees the checkout's files, times and git repository, and nothing that git ignores is released."""

import tarfile

import pytest

from support import languages
from support.projects import CPU, UNITTEST, Project


def in_sdist(made):
    (archive,) = made.wheelhouse.glob("*.tar.gz")
    with tarfile.open(archive) as opened:
        return {
            item.name.partition("/")[2]: opened.extractfile(item).read() for item in opened if item.isfile()
        }


def test_a_project_at_the_top_gets_gits_answers_about_the_checkout_and_its_submodule(quick, tmp_path):
    """`test_routes.py` has a project in a subfolder."""
    made = quick(sdist=True, files={".gitignore": "__pycache__\n"})
    made.append(
        "build.sh", "{ git describe --tags --dirty; git -C core describe --tags --dirty; } > tiny/git.txt"
    )
    made.make_submodule("core", tmp_path / "core", "core-7").git("tag", "v1.0")
    made.build()
    assert made.members()["tiny/git.txt"] == b"v1.0\ncore-7\n"
    made.append("core/core.c", "").build()
    assert made.members()["tiny/git.txt"] == b"v1.0-dirty\ncore-7-dirty\n"


def test_a_version_that_setup_py_asks_git_for_is_released(tmp_path):
    setup = """\
import email, os, subprocess
from setuptools import setup
if os.path.exists("PKG-INFO"):
    version = email.message_from_file(open("PKG-INFO"))["Version"]
else:
    version = subprocess.run(["git", "describe", "--tags"], capture_output=True, text=True).stdout.strip() or "0"
setup(version=version, packages=[])
"""
    made = languages.with_backend(
        tmp_path / "tiny", "setuptools", "setuptools.build_meta", {"setup.py": setup}
    )
    made.replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]').commit().git("tag", "v2.5")
    made.nox("sdist", "--check-later")
    assert (made.wheelhouse / "tiny-2.5.tar.gz").is_file()


def test_an_sdist_that_builds_only_in_a_checkout_fails(quick):
    made = quick(sdist=True).append("build.sh", "git rev-parse HEAD").commit()
    (step,) = made.nox("sdist", fails=True).report["steps"]
    assert (step["step"], step["message"].split(",")[0]) == ("sdist", "from the sdist alone")


def test_in_ci_an_sdist_that_builds_only_in_a_checkout_closes_the_gate(quick):
    made = quick(sdist=True).append("build.sh", "git rev-parse HEAD").commit()
    made.nox("sdist", "--check-later", env={"GITHUB_ACTIONS": "true", "GITHUB_JOB": "sdist"})
    (cell,) = made.build(env={"GITHUB_ACTIONS": "true", "GITHUB_JOB": "build"}, fails=True).cells.values()
    assert cell["message"].startswith("from the sdist alone")
    assert made.nox("status", fails=True).states["cp312-linux-cpu", "build"] == "failed"


def test_no_link_brings_an_ignored_or_outside_file_into_the_sdist(tmp_path):
    repository = Project(tmp_path / "repository")
    repository.write({".gitignore": ".env\n", "shared/a.h": "", "shared/.env": "", "../private/key": ""})
    made = Project.tiny(repository.root / "python")
    links = {"shared": "../shared", "top": "..", "private": "../../private", "absent": "/no/such/folder"}
    for name, target in links.items():
        (made.root / name).symlink_to(target)
    repository.commit()
    made.nox("sdist", "--check-later")
    names = in_sdist(made)
    assert "shared/a.h" in names
    assert [name for name in names if name.endswith((".env", "key", "absent"))] == []


ASKS_FOR_ITS_VERSION = "run_command('sh', 'version.sh').stdout().strip()"


def with_meson(root, version):
    made = languages.meson(root).replace("meson.build", "'1.0'", version)
    made.write({"version.sh": "sed -n 's/^Version: //p' PKG-INFO || git describe --tags"})
    return made.replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')


@pytest.fixture(
    scope="module",
    params=[
        Project.tiny,
        lambda root: with_meson(root, "'1.0'"),
        lambda root: with_meson(root, ASKS_FOR_ITS_VERSION),
    ],
    ids=["scikit-build-core", "meson-python", "meson-python with a version from git"],
)
def edited(request, tmp_path_factory):
    """A project with changes that are not committed, and its sdist."""
    made = request.param(tmp_path_factory.mktemp("edited"))
    made.write({".gitignore": "ignored\n"}).commit().git("tag", "1.0")
    made.write({"module.c": "// edited", ".env": "", "ignored": "", "venv/pyvenv.cfg": ""})
    made.nox("sdist", "--check-later")
    return made


def test_the_sdist_has_the_edits_that_are_not_committed(edited):
    assert (edited.wheelhouse / "tiny-1.0.tar.gz").is_file()
    assert in_sdist(edited)["module.c"] == b"// edited"


def test_an_untracked_file_reaches_a_trial_build_and_is_not_published(edited):
    assert in_sdist(edited).keys() & {".env", "ignored", "venv/pyvenv.cfg"} == {".env"}
    run = edited.nox("publish", fails=True)
    assert "differ from the commit's" in run.report["error"]
    assert "| .env" in run.stderr


def test_a_personal_preset_that_git_ignores_is_built_by_native(tiny):
    preset = '{"version": 6, "configurePresets": [{"name": "mine"}]}'
    made = tiny(
        CPU + UNITTEST, files={".gitignore": "CMakeUserPresets.json\n", "CMakeUserPresets.json": preset}
    )
    assert made.commit().nox("native(mine)").report["presets"][0]["details"]["tests"] == {"ctest": 1}


def test_a_wheel_with_a_passed_secret_fails_and_is_not_kept(quick):
    made = quick(top='environment-pass = ["SDK_TOKEN"]').append("build.sh", "echo $SDK_TOKEN > tiny/info")
    run = made.build(env={"SDK_TOKEN": "made-up-123456"}, fails=True)
    assert "tiny/info: it holds the value of SDK_TOKEN" in run.stderr
    assert list(made.wheelhouse.rglob("*.whl")) == []


def test_mesons_dist_script_finds_a_clean_commit_clean(tmp_path):
    made = languages.meson(tmp_path / "repository/python")
    made.append(
        "meson.build",
        "meson.add_dist_script('sh', '-c', 'git -C \"$MESON_SOURCE_ROOT\" describe --tags --dirty > \"$MESON_DIST_ROOT/described\"')",
    )
    Project(tmp_path / "repository").write({"README": ""}).commit().git("tag", "v1.0")
    made.nox("sdist", "--check-later")
    with tarfile.open(made.wheelhouse / "tiny-1.0.tar.gz") as archive:
        assert archive.extractfile("tiny-1.0/described").read() == b"v1.0\n"


def test_the_version_follows_gits_tags_and_commits(tiny):
    table = '[tool.scikit-build]\nmetadata.version.provider = "scikit_build_core.metadata.setuptools_scm"\n[tool.setuptools_scm]\n'
    made = tiny(CPU + UNITTEST + table).replace("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    made.replace("pyproject.toml", '["scikit-build-core"]', '["scikit-build-core", "setuptools-scm"]')
    made.write({".gitignore": "__pycache__"}).commit().git("tag", "v1.0")
    made.commit().git("tag", "nightly")
    made.build()
    assert made.run("status").states["cp312-linux-cpu", "build"] == "passed"

    made.git("tag", "v2.0")  # beside the other tag
    assert made.nox("status", fails=True).states["cp312-linux-cpu", "build"] == "stale"
    made.nox("sdist", "--check-later")
    assert [path.name for path in made.wheelhouse.glob("*.tar.gz")] == ["tiny-2.0.tar.gz"]

    made.commit(date="2026-05-06T00:00:00Z").build("--nightly")
    assert [wheel.name.split("-cp")[0] for wheel in made.wheels] == ["tiny_nightly-2.1.dev20260506"]
