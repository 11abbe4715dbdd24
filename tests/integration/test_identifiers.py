"""Every wheel that the pinned cibuildwheel can build, on Linux, macOS and Windows."""

import json
import os
import subprocess

import pytest

from support.projects import Project
from support.runs import run_of
from wheelyard.base import host
from wheelyard.building.routes import frontend
from wheelyard.project import targets
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform, version_in_image_name
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.engine import Engine, Image
from wheelyard.toolchains.pinned import catalogue, pypi
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.worktree import WorkTree

# The older cibuildwheel lacks `audit-requires`, and the newer one refuses that group.
OWN_SETTINGS = """
[tool.cibuildwheel]
skip = "*"
enable = ["cpython-freethreading"]
audit-requires = ["abi3audit"]
before-build = "make -C {package}"
"""
# On x86_64, it leaves out PyPy for arm64 Macs.
AS_ON_ARM = "import platform; platform.machine = lambda: 'aarch64'\n"
# Runs cibuildwheel's own command for each request, as far as the point where it would start to build.
STOP_BEFORE_BUILDING = """
import contextlib, json, os, sys
from cibuildwheel import __main__, platforms

def describe(options, tmp_path):
    module = platforms.ALL_PLATFORM_MODULES[options.platform]
    (name,) = platforms.get_build_identifiers(module, options.globals.build_selector, options.globals.architectures)
    chosen = options.build_options(name)
    family, _, arch = name.partition("-")[2].partition("_")
    answers[name] = {
        "image": getattr(chosen, f"{family}_images")[arch] if options.platform == "linux" else "",
        "volumes": list(chosen.container_engine.create_args),
        "before_build": chosen.before_build,
        "frontend": list(chosen.build_frontend.args),
        "repair": chosen.repair_command,
    }

answers = {}
for module in platforms.ALL_PLATFORM_MODULES.values():
    module.build = describe
for arguments, variables in json.load(sys.stdin):
    os.environ.clear()
    os.environ.update(variables)
    sys.argv[1:] = arguments
    with contextlib.redirect_stdout(sys.stderr):
        __main__.main()
print(json.dumps(answers))
"""


def printed_identifiers(tool, folder):
    made = Project(folder).write({"setup.py": ""})
    command = [
        pypi.install(tool, {}).python,
        "-c",
        f"{AS_ON_ARM}from cibuildwheel.__main__ import main; main()",
    ]
    command += ["--print-build-identifiers", "--archs=all", "--enable=all"]
    listings = (
        subprocess.check_output([*command, f"--platform={name}"], cwd=made.root) for name in host.SYSTEMS
    )
    return b" ".join(listings).decode().split()


@pytest.fixture(scope="module")
def identifiers(tmp_path_factory):
    """All of the newer cibuildwheel's, and those that it has dropped."""
    newer, older = (printed_identifiers(tool, tmp_path_factory.mktemp("empty")) for tool in catalogue.TOOLS)
    return [*newer, *(name for name in older if name.startswith(("cp38-", "cp313t-")))]


@pytest.fixture(scope="module")
def run(tmp_path_factory, identifiers):
    """Of a project that declares them all."""
    pythons = {}
    for identifier in identifiers:
        pythons.setdefault(targets.of_identifier(identifier), []).append(
            str(Python.of_identifier(identifier))
        )
    backends = "".join(
        f'{target.system}.{target.cibuildwheel_name} = {{ platform = "{Platform(target, target.default_version)}", '
        f"pythons = {names} }}\n"
        for target, names in pythons.items()
    )
    return run_of(Project.tiny(tmp_path_factory.mktemp("all"), OWN_SETTINGS, top=backends))


@pytest.fixture(scope="module")
def accepted(tmp_path_factory, run):
    """What cibuildwheel made of our command and settings, by identifier."""
    folder = tmp_path_factory.mktemp("frontend")
    frontend.write_frontend(folder, "agent", "job")
    requests = {tool: [] for tool in catalogue.TOOLS}
    for cell in run.plan.cells:
        platform, settings = cell.backend.platform, cibuildwheel.settings(run, cell)
        entry = toolbox_of(run).catalogue.require(cell.python, platform)
        env = os.environ | frontend.variables(cell, platform, settings, ".", ["/a folder"])
        if platform.system == "linux":
            name = toolbox_of(run).catalogue.pinned_image(platform, "", entry.tool)
            image = Image(engine=Engine("podman"), name=name, id="", platform=platform)
            env |= frontend.container_variables(image, ["--volume=/a folder:/b"], settings)
        command = list(map(str, frontend.command(toolbox_of(run), entry, WorkTree(folder))))
        requests[entry.tool].append([command[command.index(frontend.FRONTEND) :], env])
    answers = {}
    for tool, request in requests.items():
        command = [pypi.install(tool, {}).python, "-c", AS_ON_ARM + STOP_BEFORE_BUILDING]
        done = subprocess.run(command, input=json.dumps(request), cwd=folder, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr[-2000:]
        answers |= json.loads(done.stdout)
    return answers


@pytest.mark.parametrize("tool", catalogue.TOOLS)
def test_the_locked_list_is_the_pinned_releases(tool):
    assert json.loads(catalogue.LOCK.read_text("utf-8"))[tool] == catalogue.read_installed(tool, {})


def test_cibuildwheel_would_build_exactly_each_cell(accepted, identifiers):
    assert len(identifiers) > 200
    assert sorted(accepted) == sorted(identifiers)


def test_it_reads_our_settings_with_the_projects(accepted):
    for identifier, settings in accepted.items():
        pip = "" if "linux" in identifier else "uv pip install pip && "
        assert settings["before_build"] == pip + "make -C {project}"
        assert "--no-isolation" in settings["frontend"]
        assert ("--require-archs x86_64,arm64" in settings["repair"]) == identifier.endswith("universal2")
        assert ("--analyze-existing" in settings["repair"]) == ("-win" in identifier)


def test_each_container_is_of_its_own_platform_and_has_our_mounts(accepted):
    for identifier, settings in accepted.items():
        target = targets.of_identifier(identifier)
        if target.system == "linux":
            assert str(Platform(target, target.default_version)) in settings["image"]
            assert "--volume=/a folder:/b" in settings["volumes"]


@pytest.mark.parametrize(("floor", "image"), [(5, 17), (24, 28), (28, 28), (99, 34)])
def test_a_floor_is_built_in_the_oldest_image_that_reaches_it(run, floor, image):
    name = toolbox_of(run).catalogue.pinned_image(Platform.parse(f"manylinux_2_{floor}_x86_64"), "")
    assert version_in_image_name(name) == (2, image)
