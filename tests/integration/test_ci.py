import subprocess
import sys

import pytest

from support import workflows
from support.projects import CPU, ROOT, UNITTEST, Project, presets, program
from wheelyard.toolchains.pinned import uv

EVERYTHING = """
[tool.wheelyard.linux.gpu]
cuda = "11.8"
dockerfile = { file = "Dockerfile", repository = "registry.example.invalid/a/b" }
[tool.wheelyard.macos.universal2]
[tool.wheelyard.windows.arm64]
[tool.wheelyard.components.core]
paths = ["core/**"]
[tool.wheelyard.docs]
paths = ["docs/**"]
main = { command = "make {output}", secrets = ["DOCS_KEY"] }
[tool.wheelyard.ci]
services = ["github", "azure"]
install = ["wheelyard @ git+https://example.invalid/w@1"]
owner = "someone"
pull-request-label = "it's: release"
publish = "pypi"
nightly = "0 0 * * 1"
nightly-publish = "testpypi"
waive = ["windows.arm64"]
jobs.store = { container = "python:3.13", mounts = ["/mnt:/mnt"], runner = ["self-hosted", "linux"], pool = "Stores" }
jobs."linux.gpu" = { shards = 2, verify-runner = ["self-hosted", "gpu"], secrets = ["A_KEY"], environment.A = "${{ x }}" }
jobs.lint = { sessions = ["lint"], steps = [{ name = "Mine", run = "echo one\\necho two" }] }
"""


@pytest.fixture
def everything(tiny):
    return tiny(CPU + EVERYTHING).commit()


def test_every_kind_of_job_passes_the_linters(everything):
    assert len(everything.nox("ci").report["changed"]) == 4
    workflows.lint(everything.root)


def test_drift_is_caught(everything):
    everything.nox("ci")
    everything.replace("pyproject.toml", "shards = 2", "timeout = 5")
    assert "out of date" in everything.nox("ci", "--check", fails=True).stderr


def test_a_filter_does_not_change_the_workflows(everything):
    everything.nox("ci")
    assert everything.nox("ci", "--check --backend cpu").report["changed"] == []


def test_our_own_workflows_are_current_and_linted():
    Project(ROOT).nox("ci", "--check")
    workflows.lint(ROOT)
    subprocess.run(
        [program("npx"), "--yes", "dockerfile-utils@0.16", "lint", ROOT / "ci/Dockerfile"], check=True
    )


def test_the_github_workflow_plays_job_by_job(tiny, tmp_path):
    tables = '[tool.wheelyard.linux.arm64]\nplatform = "manylinux2014_aarch64"\npythons = ["3.12"]\n[tool.wheelyard.native.release]\n'
    tables += (
        f'[tool.wheelyard.store]\nroot = "{tmp_path}/store"\n[tool.wheelyard.ci]\ninstall = ["wheelyard"]\n'
    )
    tables += '[tool.wheelyard.ci.jobs]\n"linux.cpu".shards = 2\n"linux.arm64".verify-runner = ["other"]\n'
    made = tiny(
        CPU + UNITTEST + tables,
        pythons=("3.12", "3.13"),
        files={"CMakePresets.json": presets(), "../store/.keep": ""},
    )
    made.commit().nox("ci")
    player = workflows.Player(made.commit(), tmp_path / "jobs", made.env)
    assert list(player.jobs) == [
        "plan",
        "sdist",
        "native_release",
        "linux_cpu",
        "linux_arm64",
        "verify_linux_arm64",
        "manifest",
        "store",
        "status",
    ]
    for name in player.jobs:
        assert player.play(name), player.log
    assert (tmp_path / "store/main/latest_wheels.json").exists()
    whole = dict(player.artifacts)
    for withheld in (
        "wheelhouse-linux_cpu-2",
        "wheelhouse-verify_linux_arm64-1",
        "wheelhouse-native_release-1",
    ):
        player.artifacts = {name: path for name, path in whole.items() if name != withheld}
        assert player.play("status") is False and "missing" in player.log


def test_it_works_when_installed_from_its_own_wheel(tiny, tmp_path):
    uv.run("build", "--wheel", "--out-dir", tmp_path / "dist", ROOT, what="uv")
    made, (wheel,) = tiny(), tmp_path.glob("dist/*.whl")
    (made.root / "noxfile.py").unlink()
    uv.run("venv", "--python", sys.executable, tmp_path / "env", what="uv")
    uv.run("pip", "install", "--python", tmp_path / "env", wheel, what="uv")
    subprocess.run([tmp_path / "env/bin/wheelyard", "init"], cwd=made.root, check=True)
    assert f"wheelyard @ {wheel.as_uri()}" in made.read("noxfile.py")
    subprocess.run(
        [tmp_path / "env/bin/nox", "-s", "wheels-linux", "verify", "status", "--", "--route=local"],
        cwd=made.root,
        check=True,
    )
