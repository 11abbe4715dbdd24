"""A user's own Nox sessions, beside wheelyard's."""

import hashlib
from pathlib import Path

import pytest

from support.projects import ROOT, Project

NOXFILE = """\
import json

import nox

import wheelyard

wheelyard.register()


def report(session):
    wheels = [vars(wheel) | {"path": str(wheel.path)} for wheel in wheelyard.wheels(session)]
    print(json.dumps({"wheels": wheels, "arguments": wheelyard.arguments(session)}))


nox.session(report, name="look", venv_backend="none")
nox.session(report, name="after", venv_backend="none", requires=["wheels-linux"])
nox.session(lambda session: wheelyard.wheels(session, prefix="x-"), name="lost", venv_backend="none")
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = Project.quick(
        tmp_path_factory.mktemp("api"), pythons=("3.12", "3.13"), files={"noxfile.py": NOXFILE}
    )
    made.build()
    return made


@pytest.fixture
def made(built, tmp_path):
    return built.copy(tmp_path / "copy")


@pytest.mark.parametrize("python", ["3.12", "3.13"])
def test_requires_works_with_a_filter(built, python):
    (wheel,) = built.nox("after", f"--python {python}").report["wheels"]
    assert (wheel["python"], wheel["backend"]) == (python, "linux.cpu")
    assert wheel["sha256"] == hashlib.sha256(Path(wheel["path"]).read_bytes()).hexdigest()


def test_a_session_has_arguments_of_its_own(built):
    report = built.nox("after", "--to out --python 3.12 -- --python mine").report
    assert report["arguments"] == ["--to", "out", "--python", "mine"]
    assert [wheel["python"] for wheel in report["wheels"]] == ["3.12"]


def test_publish_takes_no_unknown_argument_even_beside_such_a_session(built):
    assert 'unknown option "--pyton"' in built.nox("look publish", "--pyton 3.12", fails=True).stderr


def test_a_stale_wheel_is_left_out_with_a_warning(made):
    run = made.append("core/core.c", "// edited").nox("look")
    assert run.report["wheels"] == [] and "core/core.c" in run.stderr


def test_a_failed_build_stops_the_session_that_requires_it(made):
    run = made.append("core/core.c", "#error no").nox("after", "--python 3.13", fails=True)
    assert [report.get("session") for report in run.reports] == ["wheels-linux"]


def test_an_unknown_prefix_is_a_short_error(built):
    assert 'with the prefix "x-"' in built.nox("lost", fails=True).stderr


def test_the_examples_session_writes_checksums(made, tmp_path):
    made.write({"noxfile.py": (ROOT / "example/noxfile.py").read_text()})
    made.nox("bundle", ["--python", "3.12", "--to", tmp_path / "out"])
    checksum, name = (tmp_path / "out/SHA256SUMS").read_text().split()
    assert checksum == hashlib.sha256((tmp_path / "out" / name).read_bytes()).hexdigest()
