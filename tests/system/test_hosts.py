"""wheelyard itself on other hosts, from `init` to an upload. `nox -s hosts` runs these."""

import subprocess

import pytest
from packaging.version import Version

from support import machines, servers
from support.projects import FILES, PYPROJECT, ROOT, Project, stand_in

pytestmark = pytest.mark.outside_ci
INIT = "import sys, wheelyard.cli; sys.exit(wheelyard.cli.main(['init', '--offline']))"
LOGIN = {"TWINE_USERNAME": "someone", "TWINE_PASSWORD": "a-password-for-the-index"}


def release(machine, index, url, session):
    """Take a new project to the index, and return the records of its wheel and its tests."""
    sources = {name: text for name, text in FILES.items() if name != "noxfile.py"}
    sources |= {"pyproject.toml": PYPROJECT.replace(">=3.8", ">=3.12,<3.13"), ".gitignore": "__pycache__\n"}
    made = Project(machine.project).write(sources)
    machine.python("-c", INIT)
    made.replace("pyproject.toml", '[tool.wheelyard.linux.cpu]\nplatform = "manylinux_2_28_x86_64"\n', "")
    made.append(
        "pyproject.toml",
        f'[tool.wheelyard.repositories.ours]\nupload-url = "{url}/"\nindex-url = "{url}/simple/"',
    )
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (
        ["init", "--quiet"],
        ["add", "--all"],
        [*who, "commit", "--quiet", "--message=all"],
        ["tag", "v1.0"],
    ):
        machine.git(*command)
    reports = machine.nox(f"{session} verify status sdist publish", "--repository ours --yes", LOGIN)
    assert [report["passed"] for report in reports] == [True] * 5
    published = reports[-1]
    assert (
        sorted(path.name for path in index.folder.iterdir()) == published["uploaded"] == published["tested"]
    )
    return reports[0]["cells"][0], reports[1]["results"]


@pytest.fixture
def index(tmp_path):
    index = servers.Index(tmp_path / "index")
    with servers.serving(index) as url:
        yield index, url


def test_windows(tmp_path, index):
    machine = machines.Windows(tmp_path)
    cell, results = release(machine, *index, "wheels-windows")
    assert (cell["artifacts"][0]["name"], cell["details"]["route"]) == (
        "tiny-1.0-cp312-cp312-win_amd64.whl",
        "cibuildwheel",
    )
    assert [result["details"]["tests"] for result in results] == [{"passed": 1}] * 2

    hook = "pip install six && python -c \"import six; open('tiny/é.txt', 'w')\""
    made = Project(machine.project).append(
        "pyproject.toml", f"[tool.cibuildwheel]\nbefore-build = '''{hook}'''"
    )
    made.append("pyproject.toml", 'before-all = "echo {project}"\nbefore-test = "pip install six"')
    machine.nox("wheels-windows verify(latest)")
    assert "tiny/é.txt" in made.members()


def test_arm64(tmp_path, index):
    cell, results = release(machines.Arm64(tmp_path), *index, "wheels-linux")
    assert (cell["artifacts"][0]["name"], cell["details"]["route"]) == (
        "tiny-1.0-cp312-cp312-manylinux_2_28_aarch64.whl",
        "local",
    )
    assert [(result["details"]["executor"], result["details"]["libc"]) for result in results] == [
        ("native", "glibc 2.28"),
        ("native", "glibc 2.36"),
    ]


AS_ON_A_MAC = """
import wheelyard
from wheelyard.base import host
from wheelyard.toolchains.pinned.catalogue import Catalogue

host.glibc = lambda: None
Catalogue.pinned_image = lambda self, platform, name, tool="": {images}[name or "manylinux2014"]
wheelyard.register()
"""


def test_the_example_passes_in_images_as_old_as_their_names(tmp_path, image):
    """numpy has no wheel for manylinux2014 on 3.14, and for 3.12 only up to 2.2."""
    old = "localhost/wheelyard-test:manylinux2014"
    subprocess.run(["podman", "tag", image, old], check=True)
    images = {"manylinux2014": old, "manylinux_2_28": stand_in("localhost/wheelyard-test-manylinux_2_28")}
    made = Project(ROOT / "example").copy(tmp_path / "example", "wheelhouse")
    made.write({"noxfile.py": AS_ON_A_MAC.format(images=images)})
    made.replace("pyproject.toml", 'latest-each = ["numpy", "protobuf"]', "")
    made.env = {"WHEELYARD_ENGINE": "podman"}
    run = made.nox("wheels-linux verify status", "--backend linux.cpu --python 3.12 --python 3.14")
    tests = [result["details"] for result in run.reports[1]["results"]]
    assert [test["libc"] for test in tests] == ["glibc 2.17", "glibc 2.28", "glibc 2.28", "glibc 2.28"]
    assert Version(tests[1]["versions"]["numpy"]) >= Version("2.3")
