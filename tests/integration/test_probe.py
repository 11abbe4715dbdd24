"""What the probe counts, under real pytest and unittest whose exit codes are dropped."""

import os
import subprocess
import sys

import pytest

from support.projects import Project
from wheelyard.base.errors import WheelyardError
from wheelyard.verify import evidence
from wheelyard.verify.executors.executor import Sandbox

PYTEST = "import pytest; pytest.main(['-p', 'no:cacheprovider', *{}])"
UNITTEST = "import unittest; unittest.main('test_a', exit=False)"
GOOD = "import demo, os, pytest, subprocess, sys, unittest\ndef test_good(): pass\n"
CASE = "import demo, unittest\nclass T(unittest.TestCase):\n def test_good(self): pass\n"
FAILING_CASE = "class Inner(unittest.TestCase):\n  def runTest(self): self.fail()"


@pytest.fixture
def watch(tmp_path):
    def run(runner, files):
        site = (
            Project(tmp_path / "site")
            .write({"demo.py": "", "sitecustomize.py": "import wheelyard_probe"})
            .root
        )
        source = Project(tmp_path / "source").write({"pytest.ini": "", **files}).root
        evidence.install_probe(site)
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        env |= {"PYTHONPATH": str(site), "PYTEST_PLUGINS": evidence.PYTEST_PLUGIN}
        with evidence.watching(Sandbox(tmp_path, site, []), ["demo"], [str(source)]) as seen:
            subprocess.run(
                [sys.executable, "-c", runner], cwd=source, env=env, capture_output=True, check=False
            )
        return seen

    return run


FAILURES = {
    "a failure": (PYTEST.format([]), GOOD + "def test_bad(): assert 0", "1 failed"),
    "a failure in a worker": (PYTEST.format(["-n2"]), GOOD + "def test_bad(): assert 0", "1 failed"),
    "a fixture's error": (PYTEST.format([]), GOOD + "def test_bad(absent): pass", "1 failed"),
    "a subtest": (
        PYTEST.format([]),
        GOOD + "def test_bad(subtests):\n with subtests.test(): assert 0",
        "failed",
    ),
    "an unexpected pass": (
        PYTEST.format([]),
        GOOD + "@pytest.mark.xfail(strict=True)\ndef test_bad(): pass",
        "1 failed",
    ),
    "collection": (PYTEST.format([]), GOOD + "import absent", "1 ended in an error"),
    "a sudden exit": (PYTEST.format([]), GOOD + "def test_bad(): os._exit(0)", "stopped before the end"),
    "an interruption": (
        PYTEST.format([]),
        GOOD + "def test_bad(): raise KeyboardInterrupt",
        "stopped before the end",
    ),
    "unittest's failure": (UNITTEST, CASE + " def test_bad(self): self.fail()", "1 failed"),
    "unittest's error": (UNITTEST, CASE + " def test_bad(self): 1 / 0", "1 ended in an error"),
    "unittest's subtest": (UNITTEST, CASE + " def test_bad(self):\n  with self.subTest(): 1 / 0", "1 failed"),
    "unittest's fixture": (UNITTEST, CASE + "def tearDownModule(): 1 / 0", "1 ended in an error"),
    "unittest, ended by native code": (
        UNITTEST,
        CASE + " def test_z(self): import ctypes; ctypes.CDLL(None).exit(0)",
        "stopped before the end",
    ),
    "unittest, then no atexit": (
        UNITTEST + "; import os; os._exit(0)",
        CASE + " def test_bad(self): 1 / 0",
        "error",
    ),
}


@pytest.mark.parametrize("case", FAILURES)
def test_a_counted_failure_fails_the_run(watch, case):
    runner, test, message = FAILURES[case]
    with pytest.raises(WheelyardError, match=f"exited with 0: .*{message}"):
        watch(runner, {"test_a.py": test}).require_passing_tests(["demo"])


def test_a_conftest_that_stops_pytest_is_no_pass(watch):
    seen = watch(PYTEST.format([]), {"test_a.py": GOOD, "conftest.py": "import demo, absent"})
    with pytest.raises(WheelyardError, match="no test passed"):
        seen.require_passing_tests(["demo"])


PASSES = {
    "what is left out": (
        PYTEST.format(["-k", "not slow"]),
        GOOD + "def test_slow(): pass\ndef test_s(): pytest.skip()\ndef test_x(): pytest.xfail()",
        {"deselected": 1, "passed": 1, "skipped": 1, "xfailed": 1},
    ),
    "pytest within a test": (
        PYTEST.format([]),
        GOOD + "def test_in(): assert pytest.main(['fails.py'])",
        {"passed": 2},
    ),
    "pytest as a test's child": (
        PYTEST.format([]),
        GOOD + "def test_in(): assert subprocess.call([sys.executable, '-m', 'pytest', 'fails.py'])",
        {"passed": 2},
    ),
    "unittest within pytest": (
        PYTEST.format([]),
        GOOD + f"def test_in():\n {FAILING_CASE}\n Inner().run()",
        {"passed": 2},
    ),
    "unittest within unittest": (
        UNITTEST,
        CASE + " def test_in(self):\n  unittest.FunctionTestCase(self.fail).run()",
        {"passed": 2},
    ),
}


@pytest.mark.parametrize("case", PASSES)
def test_failures_that_a_test_expects_are_not_counted(watch, case):
    runner, test, counts = PASSES[case]
    seen = watch(runner, {"test_a.py": test, "fails.py": "def test(): assert 0"})
    seen.require_passing_tests(["demo"])
    assert seen.counts == counts


def test_a_module_with_doctests_is_no_test_file(watch):
    files = {"test_a.py": GOOD, "own.py": '"""\n>>> 1\n1\n"""'}
    seen = watch(PYTEST.format(["--doctest-modules"]), files)
    assert (seen.test_files, seen.from_source["own.py"]) == ({"test_a.py"}, "own")


SKIPS = {
    "import pytest\npytest.importorskip('absent')\ndef test_b(): pass": True,
    "import pytest\ndef test_b(): pytest.importorskip('absent')": True,
    "import pytest\ntry: import absent\nexcept ImportError: pytestmark = pytest.mark.skip\ndef test_b(): pass": True,
    "import pytest\ndef test_b(): pytest.importorskip('absent')\ndef test_c(): pass": False,
    "import pytest\npytest.importorskip('winreg')": False,
    "import pytest\npytest.skip('no GPU', allow_module_level=True)": False,
}


def test_the_files_that_were_skipped_for_want_of_a_package_are_known(watch):
    files = {f"test_{number}.py": text for number, text in enumerate(SKIPS)}
    skipped = watch(PYTEST.format([]), files).skipped_for_want_of_packages()
    assert [finding.file for finding in skipped] == [name for name, text in files.items() if SKIPS[text]]
