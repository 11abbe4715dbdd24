import pytest

from support import wheels
from wheelyard.audit import packing

POINTER = f"version https://lfs.example.invalid/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


@pytest.mark.parametrize(("text", "found"), [(POINTER, ["a/model.bin"]), (f"# {POINTER}", [])])
def test_a_pointer_in_place_of_a_file_is_found(tmp_path, text, found):
    assert [
        finding.file for finding in packing.check_lfs_pointers(wheels.wheel(tmp_path, {"a/model.bin": text}))
    ] == found
