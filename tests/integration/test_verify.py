"""Scenarios and the gate. The dependencies are small wheels in a folder, so their faults are known."""

import gzip

import pytest

from support import wheels
from support.projects import CELL, CPU, Project

VERIFY = """
[tool.wheelyard.verify]
command = "python -m unittest discover -s {project}/tests"
find-links = ["../links"]
latest-each = ["wheelyard-test-a", "wheelyard-test-b"]
"""
NEEDS = ["wheelyard-test-a>=2", "wheelyard-test-b>=1", "never; python_version < '3'"]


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
    made = Project.quick(tmp_path_factory.mktemp("passing") / "tiny", CPU + VERIFY).depend_on(*NEEDS)
    for letter, version in [("a", n) for n in range(1, 9)] + [("b", 1), ("b", 2)]:
        release(made, letter, version)
    return made, made.append("tiny/__init__.py", "import a, b").nox("wheels-linux verify status")


@pytest.fixture
def made(passing, tmp_path):
    return passing[0].copy_with_neighbours(tmp_path)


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
        run.scenarios["latest"]["details"]["installed"]["wheelyard-test-b"] == "3"
        and run.stderr.count(": testing") == 2
    )


def with_test_of_a(made, condition):
    return made.append("tests/test_tiny.py", f"import a\nassert {condition}")


def test_a_low_floor_fails_only_the_scenarios_that_install_it(made):
    run = with_test_of_a(made, "a.version >= 4").nox("verify", fails=True)
    failed = [name for name, result in run.scenarios.items() if result["outcome"] == "failed"]
    assert failed == ["min", "latest-wheelyard-test-b"]
    assert "`nox -s floors` finds" in run.stderr


@pytest.mark.parametrize(
    ("condition", "requirement"),
    [("a.version >= 4", "wheelyard-test-a>=4"), ("4 <= a.version < 7", "wheelyard-test-a>=4,<7")],
)
def test_floors_finds_the_range_that_works(made, condition, requirement):
    run = with_test_of_a(made, condition).nox("floors", "--dependency wheelyard-test-a")
    assert run.report["requirements"] == [requirement]


def test_floors_corrects_a_misspelt_dependency(made):
    assert 'mean "wheelyard-test-a"' in made.nox("floors", "--dependency wheelyard-tst-a", fails=True).stderr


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
    assert "wheelyard-test-b" not in made.nox("verify(other)").scenarios["other"]["details"]["installed"]


@pytest.fixture
def with_test_tool(made):
    release(made, "tool", 1, metadata="Requires-Dist: wheelyard-test-a>=5\n")
    return made.replace("pyproject.toml", "find-links", 'requires = ["wheelyard-test-tool"]\nfind-links')


def test_a_test_requirement_cannot_move_a_version(with_test_tool):
    assert "may not move a version" in with_test_tool.nox("verify(min)", fails=True).stderr


def test_minimum_versions_do_not_send_a_test_requirement_back_to_an_ancient_sdist(with_test_tool):
    ancient = {"wheelyard_test_tool-0.1/setup.py": "raise SystemExit('it was built')"}
    with_test_tool.write({"../links/wheelyard_test_tool-0.1.tar.gz": gzip.compress(wheels.tarred(ancient))})
    error = " ".join(with_test_tool.nox("verify(min)", fails=True).stderr.split())
    assert "it was built" not in error and "Under test: wheelyard-test-a 2, wheelyard-test-b 1." in error


def test_a_test_requirement_cannot_hide_a_missing_dependency(with_test_tool):
    with_test_tool.append("tiny/__init__.py", "import tool")
    run = with_test_tool.nox("wheels-linux verify(latest)", fails=True)
    assert "does not import with only its dependencies" in run.stderr
    assert "No module named 'tool'" in run.stderr


# A test file, the command that runs it, and the complaint.
PROVE_NOTHING = {
    "skipped": ("import pytest, tiny\ndef test(): pytest.skip()", "pytest FILE", "no test passed"),
    "empty": ("", "pytest FILE", "the tests failed"),
    "skipped_by_unittest": (
        "import tiny, unittest\n@unittest.skip('')\nclass T(unittest.TestCase):\n def test(s): pass\nunittest.main(exit=False)",
        "python FILE",
        "no test passed",
    ),
    "no_import": ("", "true", "never imported tiny"),
    "piped": (
        "import tiny\ndef test_a(): pass\ndef test_b(): assert 0",
        "pytest FILE | cat",
        "the tests failed",
    ),
    "reinstalled": (
        "",
        "rm $VIRTUAL_ENV/lib/*/*/tiny-*/direct_url.json; python -c 'import tiny'",
        "was replaced",
    ),
    "imitated": (
        "import sys, types\nsys.modules['tiny'] = m = types.ModuleType('tiny')\nm.__file__ = __file__",
        "python FILE",
        "not the installed wheel",
    ),
}


@pytest.fixture(scope="module")
def proving_nothing(passing, tmp_path_factory):
    """The results of one run, which has a scenario for each case."""
    made = passing[0].copy_with_neighbours(tmp_path_factory.mktemp("nothing"))
    made.replace("pyproject.toml", "find-links", 'requires = ["pytest"]\nfind-links')
    for name, (test, command, _) in PROVE_NOTHING.items():
        path = f"tests/test_{name}.py"
        scenario(
            made.write({path: test}), name, f'command = "{command}"'.replace("FILE", f"{{project}}/{path}")
        )
    return made.nox(" ".join(f"verify({name})" for name in PROVE_NOTHING), fails=True).scenarios


@pytest.mark.parametrize("case", PROVE_NOTHING)
def test_tests_that_prove_nothing_fail(proving_nothing, case):
    assert proving_nothing[case]["outcome"] == "failed"
    assert PROVE_NOTHING[case][2] in proving_nothing[case]["message"]


def test_tests_that_hang_fail(made):
    scenario(
        made.replace("pyproject.toml", "find-links", "timeout = 1\nfind-links"),
        "latest",
        'command = "sleep 60"',
    )
    assert "time limit" in made.nox("verify(latest)", fails=True).stderr


def test_a_flat_layout_tests_the_installed_wheel_with_cibuildwheels_keys(made):
    table = '[tool.cibuildwheel]\ntest-command = "cd {project} && python -m pytest"\ntest-requires = "pytest"\ntest-environment.X = "1"'
    made.replace("pyproject.toml", "command =", "# command =").append("pyproject.toml", table)
    made.append("tests/test_tiny.py", "    def test_parts(self):\n        with self.subTest(1): pass")
    check = "import os\nassert 'site-packages' in tiny.__file__ and os.environ['X'] == '1' and 'A_TOKEN' not in os.environ"
    made.write({"tests/__init__.py": ""}).append("tests/test_tiny.py", check)
    assert made.nox("verify(latest)", env={"A_TOKEN": "x"}).scenarios["latest"]["details"]["tests"] == {
        "passed": 2
    }


def test_tests_inside_the_wheel_do_not_see_the_projects_pytest_settings(made):
    made.write(
        {"tiny/test_inside.py": "def test(): pass", "pytest.ini": "[pytest]\naddopts = --no-such-option"}
    )
    made.replace("pyproject.toml", "find-links", 'requires = ["pytest"]\nfind-links')
    run = scenario(made, "latest", 'command = "pytest --pyargs tiny"').nox("wheels-linux verify(latest)")
    assert run.scenarios["latest"]["details"]["tests"] == {"passed": 1}


def test_wheels_of_one_distribution_must_agree(quick):
    other = '[tool.wheelyard.linux.new]\nplatform = "manylinux_2_28_x86_64"\nrequires = ["extra>=1"]\n'
    run = quick(CPU + other).nox("wheels-linux status", fails=True)
    assert run.states["tiny (dependencies)", "build"] == "failed"


def test_floors_names_the_numpy_that_a_project_really_needs(quick):
    made = quick().depend_on("numpy>=1.26")
    made.append("tiny/__init__.py", "from numpy import unstack").nox(
        "wheels-linux verify(latest)"
    )  # new in 2.1
    made.nox("verify(min)", fails=True)
    assert made.nox("floors").report["requirements"] == ["numpy>=2.1.0"]
