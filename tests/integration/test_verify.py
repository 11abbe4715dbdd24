"""Scenarios and the gate. The dependencies are small wheels in a folder, so their faults are known."""

from xml.etree import ElementTree

import pytest

from support import wheels
from support.projects import CPU, Project

VERIFY = """
[tool.wheelyard.verify]
command = "python -m unittest discover -s {project}/tests"
find-links = ["../links"]
latest-each = ["wheelyard-test-a", "wheelyard-test-b"]
"""
NEEDS = '["wheelyard-test-a>=2", "wheelyard-test-b>=1", "never; python_version < \'3\'"]'
CELL = "cp312-linux-cpu"


def release(made, letter, version, **more):
    wheels.wheel(
        made.root.parent / "links",
        {f"{letter}.py": f"version = {version}"},
        name=f"wheelyard_test_{letter}",
        version=str(version),
        **more,
    )


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    made = Project.tiny(tmp_path_factory.mktemp("passing") / "tiny", CPU + VERIFY).replace(
        "pyproject.toml", "= []", f"= {NEEDS}"
    )
    for letter, version in [("a", n) for n in range(1, 9)] + [("b", 1), ("b", 2)]:
        release(made, letter, version)
    return made, made.append("tiny/__init__.py", "import a, b").nox("wheels-linux verify status")


@pytest.fixture
def made(passing, tmp_path):
    Project(passing[0].root.parent).copy(tmp_path / "all")
    return Project(tmp_path / "all/tiny")


def results(run):
    return {result["details"]["scenario"]: result for result in run.reports[-1]["results"]}


def scenario(made, name, body):
    return made.append("pyproject.toml", f"[tool.wheelyard.verify.scenarios.{name}]\n{body}")


def test_each_scenario_has_its_versions(passing):
    found = {
        r["details"]["scenario"]: "".join(r["details"]["versions"].values())
        for r in passing[1].reports[1]["results"]
    }
    assert found == {
        "min": "21",
        "latest": "82",
        "latest-wheelyard-test-a": "81",
        "latest-wheelyard-test-b": "22",
    }
    assert set(passing[1].states.values()) == {"passed"}


def test_latest_is_resolved_afresh_and_the_rest_is_not_repeated(made):
    release(made, "b", 3)
    run = made.nox("verify")
    assert (
        results(run)["latest"]["details"]["installed"]["wheelyard-test-b"] == "3"
        and run.stderr.count(": testing") == 2
    )


@pytest.mark.parametrize(
    ("change", "state", "reason"),
    [
        (
            lambda made: made.wheels[0].write_bytes(made.wheels[0].read_bytes()[:-1] + b"x"),
            "stale",
            "SHA-256 differs",
        ),
        (lambda made: made.wheels[0].unlink(), "stale", "is not in wheelhouse"),
        (lambda made: made.append("module.c", ""), "stale", "the source has changed"),
        (
            lambda made: next(made.wheelhouse.glob("records/verify-*-min-*")).unlink(),
            "missing",
            "not been tested",
        ),
        (
            lambda made: next(made.wheelhouse.glob("records/verify-*-min-*")).write_text("{"),
            "unreadable",
            "damaged",
        ),
        (lambda made: next(made.wheelhouse.glob("records/wheel-*")).unlink(), "missing", "not been built"),
    ],
)
def test_the_gate_closes_and_says_why(made, change, state, reason):
    change(made)
    run = made.nox("status", "--waive cpu", fails=True)
    assert state in run.states.values() and reason in run.stderr


def test_other_options_are_another_build(made):
    assert (
        "a Release build, and Debug is asked for"
        in made.nox("status", "--build-type Debug", fails=True).stderr
    )


def test_a_low_floor_fails_min_and_floors_finds_both_ends(made, tmp_path):
    made.append("tests/test_tiny.py", "import a\nassert a.version >= 4, '<b>too old</b>'")
    made.nox("wheels-linux verify(latest)")
    assert made.nox("floors", "--dependency wheelyard-test-a").report["requirements"] == [
        "wheelyard-test-a>=4"
    ]
    assert 'mean "wheelyard-test-a"' in made.nox("floors", "--dependency wheelyard-tst-a", fails=True).stderr
    run = made.nox("verify", fails=True)
    assert "`nox -s floors` finds" in run.stderr
    outcomes = {name: result["outcome"] for name, result in results(run).items()}
    assert (outcomes["min"], outcomes["latest"], outcomes["latest-wheelyard-test-a"]) == (
        "failed",
        "passed",
        "passed",
    )
    made.nox("status", env={"GITHUB_STEP_SUMMARY": tmp_path / "summary"}, fails=True)
    assert (
        "&lt;b&gt;too old" in made.read("wheelhouse/report.html")
        and "❌ failed" in (tmp_path / "summary").read_text()
    )
    assert ElementTree.parse(made.wheelhouse / "junit.xml").getroot().get("failures") == "2"
    made.append("tests/test_tiny.py", "assert a.version < 7")
    assert made.nox("floors", "--dependency wheelyard-test-a").report["requirements"] == [
        "wheelyard-test-a>=4,<7"
    ]


def test_an_advisory_failure_is_reported_and_does_not_block(made):
    scenario(made, "next", 'advisory = true\ncommand = "false"')
    assert made.nox("wheels-linux verify status").states[CELL, "next"] == "failed"


def test_a_named_scenario_can_pin_substitute_and_take_prereleases(made):
    wheels.wheel(
        made.root.parent / "links", {"b.py": "version = 'other'"}, name="wheelyard_test_c", version="1rc1"
    )
    command = """python -c 'import tiny, os; assert (tiny.a.version, tiny.b.version, os.environ["X"]) == (3, "other", "1")'"""
    body = 'without = ["wheelyard-test-b"]\nrequires = ["wheelyard-test-c"]\nprereleases = true\nenvironment.X = 1\n'
    scenario(made, "other", f"{body}requirements-file = 'pins-{{python}}.txt'\ncommand = '''{command} '''")
    made.write({"pins-3.12.txt": "wheelyard-test-a==3"})
    assert "wheelyard-test-b" not in results(made.nox("verify(other)"))["other"]["details"]["installed"]


def test_test_requirements_neither_move_a_version_nor_hide_a_dependency(made):
    release(made, "tool", 1, metadata="Requires-Dist: wheelyard-test-a>=5\n")
    made.replace("pyproject.toml", "find-links", 'requires = ["wheelyard-test-tool"]\nfind-links')
    assert "may not move a version" in made.nox("verify(min)", fails=True).stderr
    made.append("tiny/__init__.py", "import tool")
    run = made.nox("wheels-linux verify(latest)", fails=True)
    assert (
        "does not import with only its dependencies" in run.stderr and "No module named 'tool'" in run.stderr
    )


@pytest.mark.parametrize(
    ("test", "command", "message"),
    [
        ("import pytest, tiny\ndef test(): pytest.skip()", "pytest {project}/tests", "no test passed"),
        ("", "pytest {project}/tests", "the tests failed"),
        (
            "import tiny, unittest\n@unittest.skip('')\nclass T(unittest.TestCase):\n def test(s): pass\nunittest.main(exit=False)",
            "python {project}/tests/test_tiny.py",
            "no test passed",
        ),
        ("", "true", "never imported tiny"),
        ("", "sleep 60", "time limit"),
        (
            "import tiny\ndef test_a(): pass\ndef test_b(): assert 0",
            "pytest {project}/tests | cat",
            "the tests failed",
        ),
        ("", "rm $VIRTUAL_ENV/lib/*/*/tiny-*/direct_url.json; python -c 'import tiny'", "was replaced"),
        (
            "import sys, types\nsys.modules['tiny'] = m = types.ModuleType('tiny')\nm.__file__ = __file__",
            "python {project}/tests/test_tiny.py",
            "not the installed wheel",
        ),
    ],
)
def test_tests_that_prove_nothing_fail(made, test, command, message):
    made.replace(
        "pyproject.toml",
        "find-links",
        f'requires = ["pytest"]\ntimeout = {3 if "sleep" in command else 99}\nfind-links',
    )
    scenario(made.write({"tests/test_tiny.py": test}), "latest", f'command = "{command}"')
    assert message in made.nox("verify(latest)", fails=True).stderr


def test_a_flat_layout_tests_the_installed_wheel_with_cibuildwheels_keys(made):
    table = '[tool.cibuildwheel]\ntest-command = "cd {project} && python -m pytest"\ntest-requires = "pytest"\ntest-environment.X = "1"'
    made.replace("pyproject.toml", "command =", "# command =").append("pyproject.toml", table)
    made.append("tests/test_tiny.py", "    def test_parts(self):\n        with self.subTest(1): pass")
    check = "import os\nassert 'site-packages' in tiny.__file__ and os.environ['X'] == '1' and 'A_TOKEN' not in os.environ"
    made.write({"tests/__init__.py": ""}).append("tests/test_tiny.py", check)
    assert results(made.nox("verify(latest)", env={"A_TOKEN": "x"}))["latest"]["details"]["tests"] == {
        "passed": 2
    }


def test_tests_inside_the_wheel_do_not_see_the_projects_pytest_settings(made):
    made.write(
        {"tiny/test_inside.py": "def test(): pass", "pytest.ini": "[pytest]\naddopts = --no-such-option"}
    )
    made.replace("pyproject.toml", "find-links", 'requires = ["pytest"]\nfind-links')
    scenario(made, "latest", 'command = "pytest --pyargs tiny"').nox("wheels-linux verify(latest)")


def test_wheels_of_one_distribution_must_agree(tiny):
    other = '[tool.wheelyard.linux.new]\nplatform = "manylinux_2_28_x86_64"\nrequires = ["extra>=1"]\n'
    run = tiny(CPU + other).nox("wheels-linux status", fails=True)
    assert run.states["tiny (dependencies)", "build"] == "failed"


def test_floors_names_the_numpy_that_a_project_really_needs(tiny):
    made = tiny().replace("pyproject.toml", "= []", '= ["numpy>=1.26"]')
    made.append("tiny/__init__.py", "from numpy import unstack").nox(
        "wheels-linux verify(latest)"
    )  # new in 2.1
    made.nox("verify(min)", fails=True)
    assert made.nox("floors").report["requirements"] == ["numpy>=2.1.0"]
