"""The copy of the source that `--incremental` updates."""

import os
import sys

import pytest

from wheelyard.project import source_files


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no executable bit")
def test_a_file_that_only_became_executable_is_copied_again(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    source.mkdir()
    (source / "generate.sh").write_text("true")
    source_files.copy(source, source_files.describe_folder(source), copy)
    (source / "generate.sh").chmod(0o755)
    source_files.update(source, source_files.describe_folder(source), copy)
    assert os.access(copy / "generate.sh", os.X_OK)
