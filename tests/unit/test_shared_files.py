"""Distributions of one release that overwrite each other."""

import pytest

from support.records import RecordFactory
from support.runs import run_session
from wheelyard.audit import contents

AS_THE_FIRST_RELEASE = {"metadata_sha256": "", "first_files": []}


def two_distributions(tiny, names_in_second, **fields):
    made = tiny("", ("3.12", "3.13"), 'linux.cpu = {}\nlinux.gpu.distribution = "tiny-gpu"')
    records = RecordFactory(made)
    for python in ("cp312", "cp313"):
        records.tested_wheel(f"{python}-linux-cpu", files={"tiny/__init__.py": "", "tiny/z.py": ""}, **fields)
        records.tested_wheel(f"{python}-linux-gpu", files=dict.fromkeys(names_in_second, ""), **fields)
    return made


@pytest.mark.parametrize("fields", [{}, AS_THE_FIRST_RELEASE])
@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["tiny/__init__.py"], 1),
        (["tiny/gpu.py", "tiny/z.py"], 1),
        (["tiny/gpu.py"], 0),
        (["tiny_gpu/__init__.py"], 0),
    ],
)
def test_status_says_once_that_two_distributions_own_the_same_files(tiny, capsys, names, count, fields):
    assert run_session(two_distributions(tiny, names, **fields), "status").passed
    assert capsys.readouterr().err.count("tiny and tiny-gpu install the same files") == count


@pytest.mark.parametrize("name", ["tiny/__init__.py", "tiny_gpu/__init__.py"])
def test_status_opens_no_wheel_where_the_records_tell_enough(tiny, monkeypatch, name):
    made = two_distributions(tiny, [name])
    monkeypatch.delattr(contents, "read_metadata")
    assert run_session(made, "status").passed
