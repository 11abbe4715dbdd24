"""Choosing sessions and their parts, on the oldest Nox that wheelyard admits and on the newest."""

import importlib.metadata
import os
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from support.projects import ROOT, Project, Run
from wheelyard.project.pyproject import read_toml
from wheelyard.toolchains.pinned import uv

NOXFILE = """\
import nox, wheelyard

wheelyard.register()


@nox.session(python=False, requires=["wheels-linux"])
def after_all(session):
    session.log(f"after {len(wheelyard.wheels(session))}")


@nox.session(python=False, requires=["wheels-linux(cp313-cpu)"])
def after_one(session):
    session.log(f"given {wheelyard.arguments(session)}")


@nox.session(python=False)
def notifying(session):
    session.notify("wheels-linux")
"""
BOTH = ["cp312-linux-cpu", "cp313-linux-cpu"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = Project.tiny(
        tmp_path_factory.mktemp("tiny"), pythons=("3.12", "3.13"), files={"noxfile.py": NOXFILE}
    )
    made.build()
    return made


@pytest.fixture(scope="module", params=["oldest", "newest"])
def nox(request, built, tmp_path_factory):
    """Runs Nox with some arguments, and with `--reuse`, so that nothing is built again."""
    env, version = {}, importlib.metadata.version("nox")
    if request.param == "oldest":
        required = map(Requirement, read_toml(ROOT / "pyproject.toml")["project"]["dependencies"])
        ((floor,),) = (item.specifier for item in required if item.name == "nox")
        folder, version = tmp_path_factory.mktemp("nox"), floor.version
        arguments = [
            f"--python={sys.executable}",
            f"--target={folder}",
            "--compile-bytecode",
            f"nox=={version}",
        ]
        uv.run("pip", "install", *arguments, what="installing Nox")
        env = {"PYTHONPATH": str(folder)}

    def start(*arguments, options=("--reuse",)):
        command = [sys.executable, "-m", "nox", *arguments, "--", "--json", *options]
        child = subprocess.run(
            command, cwd=built.root, env=os.environ | built.env | env, capture_output=True, text=True
        )
        assert "raised exception" not in child.stderr and "filelock" not in child.stderr, child.stderr
        return Run(child.returncode, child.stdout, child.stderr)

    assert start("--version").stderr.strip() == version
    return start


@pytest.mark.parametrize(
    ("arguments", "cells"),
    [
        (["-s", "wheels-linux"], BOTH),
        (["-s", "wheels-linux(cp313-cpu)"], BOTH[1:]),
        (["-s", "wheels-linux(cp312-cpu)", "wheels-linux(cp313-cpu)"], BOTH),
        (["-k", "wheels and linux"], BOTH),
        (["-k", "cp312"], BOTH[:1]),
        (["-k", "wheels and linux and not cp312"], BOTH[1:]),
        (["-k", "after_all"], BOTH),
        (["-k", "notifying"], BOTH),
        (["-rs", "wheels-linux"], BOTH),
        (["-rk", "cp313"], BOTH[1:]),
    ],
    ids=str,
)
def test_the_selected_cells_run_together_and_once(nox, arguments, cells):
    run = nox(*arguments)
    assert run.code == 0, run.stderr
    assert [[cell["subject"] for cell in report["cells"]] for report in run.reports] == [cells]


def test_a_session_whose_cells_are_all_excluded_builds_none(nox):
    run = nox("-k", "wheels and linux and not cpu")
    assert (run.code, run.reports) == (0, [])


def test_a_session_can_require_all_cells(nox):
    assert "after 2" in nox("-s", "after_all").stderr


def test_a_session_can_require_one_cell_and_have_arguments_of_its_own(nox):
    run = nox("-s", "after_one", options=["--reuse", "--mine"])
    assert list(run.cells) == BOTH[1:]
    assert "given ['--mine']" in run.stderr


def test_a_failure_stops_the_session_that_requires_it(nox):
    run = nox("-s", "after_all", options=["--python", "3.9"])
    assert run.code == 1
    assert "after 0" not in run.stderr and "Prerequisite session" in run.stderr


def test_one_scenario_runs_alone(nox):
    run = nox("-s", "verify(min)", options=["--python", "3.12"])
    assert [(item["details"]["scenario"], item["outcome"]) for item in run.report["results"]] == [
        ("min", "passed")
    ]


def test_an_option_must_be_for_some_session_of_the_command(nox):
    assert nox("-s", "plan").report["error"] == "--reuse is only for wheels-*, sdist, native, docs"
    assert nox("-s", "plan", "wheels-linux").code == 0


def test_install_only_runs_nothing(nox):
    run = nox("--install-only", "-s", "wheels-linux", "publish", options=["--yes"])
    assert (run.code, run.reports) == (0, [])


def test_an_empty_keyword_selects_only_the_defaults(nox):
    """The noxfile's own sessions are its defaults, and they require the wheels."""
    assert {report["session"] for report in nox("-k", "").reports} == {"plan", "wheels-linux"}
