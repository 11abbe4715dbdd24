"""Which modules tests may take from the source."""

import pytest

from support.projects import Project
from wheelyard.project.ownership import Ownership


@pytest.mark.parametrize(
    ("module", "path", "test_file", "is_own"),
    [
        ("dial", "dial/__init__.py", "tests/test_a.py", True),
        ("plain", "src/plain.py", "tests/test_a.py", True),
        ("ns.part", "ns/part.py", "tests/test_a.py", True),
        ("ns.helpers", "ns/helpers.py", "tests/test_a.py", True),
        ("attestation", "attestation.py", "tests/test_a.py", True),
        ("pytest_dial.core", "pytest_dial/core.py", "tests/test_a.py", True),
        ("plain", "plain.py", "test_a.py", True),
        ("package.core", "package/core.py", "package/test_a.py", True),
        ("plain.core", "python/plain/core.py", "python/test_a.py", True),
        ("dial", "python/dial.py", "python/test_a.py", True),
        ("plugins.core", "plugins/core.py", "plugins/test_core.py", True),
        ("__main__", "dial/cli.py", "tests/test_a.py", True),
        ("third_party.fmt", "third_party/fmt.py", "tests/test_a.py", True),
        ("plugins", "plugins/__init__.py", "plugins/test_core.py", False),
        ("tests.util", "tests/util.py", "tests/test_a.py", False),
        ("support.deep", "python/tests/support/deep.py", "python/tests/test_a.py", False),
        ("conftest", "conftest.py", "tests/test_a.py", False),
        ("testutils", "testutils.py", "tests/test_a.py", False),
        ("helpers", "helpers.py", "tests/test_a.py", False),
        ("dial.tests.test_a", "dial/tests/test_a.py", "", False),
        ("examples.first", "examples/first.py", "tests/test_a.py", False),
        ("check", "check.py", "check.py", False),
        ("shared", "qa/shared.py", "qa/check.py", False),
        ("support.deep", "qa/support/deep.py", "qa/check.py", False),
        ("declared.one", "declared/one.py", "tests/test_a.py", False),
    ],
)
def test_own_code_is_told_from_the_tests_helpers(tmp_path, module, path, test_file, is_own):
    Project(tmp_path).write({"package/__init__.py": "from .core import answer", "plugins/__init__.py": ""})
    ownership = Ownership(["pytest-dial", "_dial", "ns"], ["declared/"])
    assert ownership.is_own_code(module, path, {test_file}, tmp_path) is is_own


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("dial/testing.py", True),
        ("dial/_testing/plugin.py", True),
        ("dial/pytest_plugin.py", True),
        ("dial/strategies.py", True),
        ("dial/latest.py", False),
        ("pytest_dial/core.py", False),
    ],
)
def test_a_module_of_the_wheel_may_itself_be_for_testing(path, expected):
    assert Ownership(["dial", "pytest_dial"], ["strategies.py"]).is_for_tests(path) is expected
