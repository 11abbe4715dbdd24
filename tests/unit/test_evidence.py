import pytest

from support import wheels
from wheelyard.verify.evidence import Importable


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
