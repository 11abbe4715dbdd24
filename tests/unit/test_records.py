import dataclasses
import json
import re
from dataclasses import dataclass

import pytest

from wheelyard.base import secrets
from wheelyard.records import folder
from wheelyard.records.folder import Records, UnreadableRecordError, safe_name
from wheelyard.records.keys import Key
from wheelyard.records.record import KINDS, Artifact, Place, VerifyRecord, WheelRecord

WHEEL = WheelRecord(
    subject="a/b",
    outcome="passed",
    gate_key=Key({"source": "1"}),
    cache_key=Key({"define:A": "2"}),
    artifacts=[Artifact("a.whl", "00", 1)],
    notes=["a note"],
    incremental=True,
    compilations=7,
    dynamic_requires=["ninja"],
    build_number="1.0-1",
)


@dataclass(frozen=True, kw_only=True)
class LaterWheelRecord(WheelRecord):
    """As a later release might have it."""

    stripped: bool = False


@pytest.fixture
def records(tmp_path):
    return Records(tmp_path, Place("here"))


@pytest.mark.parametrize(
    "record", [WHEEL, *(kind(subject="x") for kind in KINDS)], ids=lambda record: record.step
)
def test_a_record_is_read_as_it_was_written(records, record):
    records.write(record)
    assert records.read(type(record), record.subject) == dataclasses.replace(record, place=Place("here"))


def test_a_field_that_is_added_later_takes_its_default_in_an_old_record(records):
    records.write(WHEEL)
    opened = records.read(LaterWheelRecord, "a/b")
    assert (opened.stripped, opened.compilations) == (False, 7)


def test_a_field_from_a_later_release_is_ignored(records):
    records.write(LaterWheelRecord(subject="a/b", stripped=True, compilations=7))
    assert records.read(WheelRecord, "a/b").compilations == 7


def test_a_skip_does_not_replace_another_machines_result(records):
    records.write(WHEEL)
    records.write(WheelRecord(subject="a/b", outcome="skipped"))
    assert records.read(WheelRecord, "a/b").passed


def test_a_result_replaces_a_skip(records):
    records.write(WheelRecord(subject="a/b", outcome="skipped"))
    records.write(WHEEL)
    assert records.skips(WheelRecord, "a/b") == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"compilations": 7', '"compilations": 8'), "is damaged"),
        (lambda text: text[:-9], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade wheelyard"),
    ],
    ids=["edited", "cut short", "empty", "not an object", "a later format"],
)
def test_a_record_that_cannot_be_trusted_is_refused(records, tmp_path, change, message):
    records.write(WHEEL)
    (path,) = tmp_path.iterdir()
    path.write_text(change(path.read_text()))
    with pytest.raises(UnreadableRecordError, match=message):
        records.read(WheelRecord, "a/b")
    assert records.read_if_intact(WheelRecord, "a/b") is None


def test_a_record_of_one_kind_is_not_taken_for_another(records, tmp_path):
    records.write(WHEEL)
    (path,) = tmp_path.iterdir()
    with pytest.raises(UnreadableRecordError):
        folder.load(VerifyRecord, path)


def test_a_secret_is_not_written(records, tmp_path):
    secrets.declare("hunter2-in-a-record")
    records.write(
        WheelRecord(subject="x", output="saw hunter2-in-a-record", dynamic_requires=["hunter2-in-a-record"])
    )
    (path,) = tmp_path.iterdir()
    stored = json.loads(path.read_bytes())
    assert (stored["output"], stored["details"]["asked"]) == ("saw ***", ["***"])


def test_an_attempt_is_the_newest_even_after_one_from_a_clock_that_is_ahead(records, tmp_path):
    records.write(dataclasses.replace(WHEEL, outcome="failed"))
    (path,) = tmp_path.iterdir()
    path.rename(path.with_name(re.sub(r"@\d{4}", "@2999", path.name)))
    later = Records(tmp_path, Place("here"))
    later.write(WHEEL)
    assert later.read(WheelRecord, "a/b").passed


def test_a_failure_that_could_not_be_written_leaves_no_pass_standing(records, tmp_path):
    records.write(WHEEL)
    records.write_empty(dataclasses.replace(WHEEL, outcome="failed"))
    with pytest.raises(UnreadableRecordError):
        Records(tmp_path, Place("here")).of_source(WheelRecord, "a/b", WHEEL.gate_key)


def test_subjects_that_differ_get_files_that_differ():
    assert len({safe_name(name) for name in ("a/b", "a_b", "a:b", "..")}) == 4
