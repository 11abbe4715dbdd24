import pytest

from support import wheels
from wheelyard.verify.evidence import Importable, modules_left_out


@pytest.mark.parametrize(
    ("member", "top_level", "extension_modules"),
    [
        ("a.py", ["a"], []),
        ("a.so", ["a"], []),
        ("libb.so", [], []),
        ("c/d.abi3.so", ["c"], ["c.d"]),
        ("c/d.cp312-win_amd64.pyd", ["c"], ["c.d"]),
        ("c/libe.so", [], []),
        ("not-a-name/f.py", [], []),
    ],
)
def test_what_a_wheel_offers_to_import(tmp_path, member, top_level, extension_modules):
    assert Importable.of(wheels.wheel(tmp_path, {member: ""})) == Importable(top_level, extension_modules)


def test_the_modules_that_a_package_has_only_in_the_source_are_found(tmp_path):
    importable = Importable.of(wheels.wheel(tmp_path, {"a/__init__.py": "", "a/fast.abi3.so": ""}))
    source = ["src/a/__init__.py", "src/a/fast.py", "src/a/sub/x.py", "src/a/core.c", "docs/a/conf.py"]
    assert modules_left_out(importable, source) == ["a/sub/x.py"]
