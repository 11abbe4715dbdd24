"""What the job that uploads installs."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.projects import ROOT
from support.runs import AT_A_COMMIT, pipeline_of
from wheelyard.base.errors import WheelyardError
from wheelyard.ci.upload_lock import SHIPPED, UploadLock


@pytest.fixture
def lock_for(tiny):
    def lock(*install, top='ci.publish = "pypi"'):
        return UploadLock(pipeline_of(tiny(top=f"{top}\nci.install = {list(install)}")))

    return lock


def test_the_shipped_lock_has_hashes_and_meets_our_own_requirements():
    entries = re.split(r"(?m)^(?=[a-z])", SHIPPED.read_text())[1:]
    assert [entry for entry in entries if "--hash=sha256:" not in entry] == []
    versions = dict(entry.split()[0].split("==") for entry in entries)
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for needed in map(
        Requirement, pyproject["project"]["dependencies"] + pyproject["build-system"]["requires"]
    ):
        assert versions[canonicalize_name(needed.name)] in needed.specifier


def test_nothing_but_the_lock_brings_dependencies(lock_for):
    assert lock_for("-i", "https://mirror.invalid/", AT_A_COMMIT).commands() == [
        "python -P -m pip install --index-url=https://mirror.invalid/ --require-hashes -r wheelyard.lock",
        f"python -P -m pip install --no-deps --no-build-isolation -i https://mirror.invalid/ '{AT_A_COMMIT}'",
    ]


@pytest.mark.parametrize(
    ("install", "warns"),
    [
        (AT_A_COMMIT, False),
        (f"https://example.invalid/wheelyard-1-py3-none-any.whl#sha256={'0' * 64}", False),
        ("wheelyard @ git+https://example.invalid/w@main", True),
        ("./tools/wheelyard", True),
    ],
)
def test_what_could_change_under_the_job_is_a_warning(lock_for, install, warns):
    assert bool(list(lock_for(install).warnings())) is warns


def test_a_lock_is_current_until_its_inputs_change(lock_for):
    lock = lock_for(AT_A_COMMIT)
    assert not lock.is_current()
    lock.path.write_text(lock.text(), newline="\r\n")
    assert lock.is_current()
    assert not lock_for(AT_A_COMMIT, "six").is_current()


def test_a_project_that_uploads_nothing_has_no_lock(lock_for):
    lock = lock_for(AT_A_COMMIT, top="")
    assert (lock.is_current(), lock.text()) == (True, "")


def test_someone_elses_file_is_kept(lock_for):
    lock = lock_for(AT_A_COMMIT)
    lock.path.write_text("theirs")
    with pytest.raises(WheelyardError, match="was not written by wheelyard"):
        lock.is_current()
