import subprocess
import sys

import pytest

from support import golden, workflows
from support.projects import ROOT, Project, program
from wheelyard.toolchains.pinned import uv


@pytest.fixture
def everything(tmp_path):
    return golden.project("everything", tmp_path).commit()


@pytest.mark.parametrize("name", golden.NAMES)
def test_the_golden_files_pass_the_linters(name, tmp_path):
    made = golden.project(name, tmp_path).commit()
    assert sorted(made.nox("ci").report["changed"]) == sorted([*golden.stored(name), "wheelyard.lock"])
    workflows.lint(made.root)


def test_drift_is_caught(everything):
    everything.nox("ci")
    everything.replace("pyproject.toml", "A_KEY", "ANOTHER_KEY")
    assert "out of date" in everything.nox("ci", "--check", fails=True).stderr


def test_a_filter_does_not_change_the_workflows(everything):
    everything.nox("ci")
    assert everything.nox("ci", "--check --backend cpu").report["changed"] == []


def test_our_own_workflows_are_current_and_linted():
    Project(ROOT).nox("ci", "--check")
    workflows.lint(ROOT)


@pytest.mark.system
def test_our_own_dockerfile_passes_its_linter():
    subprocess.run(
        [program("npx"), "--yes", "dockerfile-utils@0.16", "lint", ROOT / "ci/Dockerfile"], check=True
    )


def test_it_works_when_installed_from_its_own_wheel(quick, tmp_path):
    uv.run("build", "--wheel", "--out-dir", tmp_path / "dist", ROOT, what="uv")
    made, (wheel,) = quick(), tmp_path.glob("dist/*.whl")
    (made.root / "noxfile.py").unlink()
    uv.run("venv", "--python", sys.executable, tmp_path / "env", what="uv")
    uv.run("pip", "install", "--python", tmp_path / "env", wheel, what="uv")
    subprocess.run([tmp_path / "env/bin/wheelyard", "init", "--offline"], cwd=made.root, check=True)
    assert "# /// script" not in made.read("noxfile.py")
    subprocess.run([tmp_path / "env/bin/nox", "-s", "ci"], cwd=made.root, check=True)
    assert f"wheelyard @ {wheel.as_uri()}" in made.read(".github/workflows/wheelyard.yml")
    subprocess.run(
        [tmp_path / "env/bin/nox", "-s", "wheels-linux", "verify", "status", "--", "--route=local"],
        cwd=made.root,
        check=True,
    )
