import os
import re
import subprocess
from pathlib import Path

import pytest

from support import fake_builder
from support.projects import PYPROJECT, Project, program, stand_in
from support.runs import load_plan
from wheelyard.base import pip_settings, secrets
from wheelyard.project.config import Config
from wheelyard.project.targets import Platform
from wheelyard.toolchains.gcc import Gcc
from wheelyard.toolchains.pinned import conda

collect_ignore = ["data"]
# These start first, so that no processor waits for one at the end.
_LONGEST = ("test_windows.py", "test_workflow_runs.py", "test_gpu.py", "test_differential.py")

# The tests say for themselves when they are in a CI service, and what options they want.
_STEERS_A_RUN = re.compile(
    r"(GITHUB|ACTIONS_ID_TOKEN|CIBW|TWINE|SCCACHE)_\w+|TF_BUILD|SOURCE_DATE_EPOCH"
    r"|WHEELYARD_(OPTIONS|ROUTE|IMAGE|STORE|PLACE|CI_\w+)"
)
for name in filter(_STEERS_A_RUN.fullmatch, list(os.environ)):
    del os.environ[name]


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).with_name("system")):
            item.add_marker(pytest.mark.system)
    items.sort(key=lambda item: item.path.name not in _LONGEST)


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_git"):
        program("git")


@pytest.fixture
def tiny(tmp_path):
    return lambda *arguments, **keywords: Project.tiny(tmp_path / "tiny", *arguments, **keywords)


@pytest.fixture
def quick(tmp_path):
    return lambda *arguments, **keywords: Project.quick(tmp_path / "tiny", *arguments, **keywords)


@pytest.fixture
def fake_builds(tmp_path, monkeypatch):
    """Makes a tiny project that a fake builder builds, with a user cache of its own."""
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))

    def make(*arguments, **keywords):
        return fake_builder.FakeBuilds(fake_builder.project(tmp_path / "tiny", *arguments, **keywords))

    return make


@pytest.fixture
def plan_of(tmp_path):
    """The plan of a project that has only a pyproject.toml, given the body of its wheelyard table."""

    def load(table, head=PYPROJECT):
        return load_plan(Project(tmp_path).write({"pyproject.toml": f"{head}\n[tool.wheelyard]\n{table}"}))

    return load


@pytest.fixture
def pip_conf(monkeypatch, tmp_path):
    """pip's one file of settings. None of this machine's count."""
    for name in os.environ:
        if name.startswith(("PIP_", "UV_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    (tmp_path / "pip.conf").touch()
    pip_settings.forget()
    yield tmp_path / "pip.conf"
    pip_settings.forget()


@pytest.fixture(autouse=True)
def no_secrets_of_another_project():
    secrets.set_declared_variables(())


@pytest.fixture(scope="session")
def image():
    return stand_in("localhost/wheelyard-test")


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    """Compile a shared library or a program with the local route's compiler, and give its bytes."""
    folder = tmp_path_factory.mktemp("compiled")

    def run(
        text="int f(void) { return 1; }",
        *flags,
        platform="manylinux2014_x86_64",
        name="a.so",
        language="c",
        program=False,
    ):
        target = Platform.parse(platform)
        compiler = (
            Gcc(conda.Conda(Config()), target, conda.GCC).install() / f"bin/{target.arch}-conda-linux-gnu-gcc"
        )
        kind = [] if program else ["-shared", "-fPIC"]
        command = [compiler, *kind, f"-x{language}", "-", "-o", name, "-L.", *flags]
        subprocess.run(command, input=text.encode(), cwd=folder, check=True)
        return (folder / name).read_bytes()

    return run
