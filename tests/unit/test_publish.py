"""The release rules. Each case starts from a release that passed, and an index that is empty."""

import ast
import dataclasses
import datetime
import random
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

if sys.platform == "win32":  # pydantic's Rust module does not load under Wine 8
    pytest.importorskip("pypi_simple", exc_type=ImportError)

from support import wheels
from support.fake_index import FakeIndex
from support.projects import ROOT, presets
from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.base.errors import WheelyardError
from wheelyard.release import contents
from wheelyard.release.publish import Publisher
from wheelyard.release.repository import Repository
from wheelyard.release.twine import TransientError
from wheelyard.verify import executors

TABLES = """
linux.cpu = {}
windows.cpu = {}
native.release = {}
audit.max-size = "5 kB"
repositories.pypi.delay = 0
repositories.staging = { upload-url = "http://127.0.0.1:1/", index-url = "http://127.0.0.1:1/simple/" }
repositories.blind.upload-url = "http://127.0.0.1:1/"
"""
LINUX, WINDOWS = "cp312-linux-cpu", "cp312-windows-cpu"
FILES = [
    "tiny-1.0-cp312-cp312-manylinux_2_28_x86_64.whl",
    "tiny-1.0-cp312-cp312-win_amd64.whl",
    "tiny-1.0.tar.gz",
]
UPLOAD = "--repository pypi --yes --check-later"


@pytest.fixture(autouse=True)
def index(monkeypatch):
    return FakeIndex(monkeypatch)


@pytest.fixture
def records(tiny):
    return RecordFactory(tiny("", top=TABLES, files={"CMakePresets.json": presets()})).everything()


def publish(records, options=UPLOAD):
    """A project that is no commit may be released here, so that these tests need no git."""
    return run_session(records.made, "publish", f"{options} --allow-dirty")


def all_wheels(**changes):
    def change(records):
        for cell in (LINUX, WINDOWS):
            records.tested_wheel(cell, **changes)
        records.sdist(changes.get("version", "1.0"))

    return change


def nothing(records):
    pass


@dataclasses.dataclass
class Refusal:
    name: str
    change: Callable[[RecordFactory], object]
    reason: str
    options: str = ""
    detail: str = ""


REFUSALS = [
    Refusal(
        "a failed test",
        lambda r: r.test(LINUX, "min", outcome="failed", message="2 tests failed"),
        "the gate is closed",
        detail="2 tests failed",
    ),
    Refusal(
        "a new edit",
        lambda r: r.made.append("module.c", ""),
        "the gate is closed",
        detail="source has changed",
    ),
    Refusal("a failed preset", lambda r: r.native("release", outcome="failed"), "the gate is closed"),
    Refusal("--backend", nothing, "the options select only part of the release", "--backend linux.cpu"),
    Refusal("--python", nothing, "the options select only part of the release", "--python 3.12"),
    Refusal(
        "--architecture", nothing, "the options select only part of the release", "--architecture x86_64"
    ),
    Refusal("--sample", nothing, "--sample leaves part of the matrix out", "--sample --partial"),
    Refusal("only a preset", nothing, "the options select no wheel", "--preset release --partial"),
    Refusal("Debug by a define", lambda r: r.wheel(LINUX, build_type="debug"), f"{LINUX} is a Debug build"),
    Refusal(
        "Debug by the option",
        lambda r: RecordFactory(r.made, "--build-type Debug").everything(),
        f"{LINUX} is a Debug build",
        "--build-type Debug",
    ),
    Refusal("cross-built", lambda r: r.wheel(WINDOWS, route="local"), f"{WINDOWS} came by the local route"),
    Refusal(
        "incremental",
        lambda r: r.wheel(LINUX, incremental=True),
        "the gate is closed",
        detail="built with --incremental",
    ),
    Refusal(
        "a hook left out",
        lambda r: r.wheel(LINUX, route="local", hooks_left_out=["before-all"]),
        f"{LINUX} was built without cibuildwheel's before-all",
    ),
    Refusal(
        "no sdist",
        lambda r: r.remove("records/sdist-*"),
        "the wheelhouse has no current sdist, because it has not been built",
    ),
    Refusal(
        "an altered sdist",
        lambda r: r.damage("*.tar.gz"),
        "the wheelhouse has no current sdist, because tiny-1.0.tar.gz changed after it was built",
        detail="SHA-256 differs",
    ),
    Refusal("another sdist", lambda r: r.sdist(content="other"), "no tested wheel was built from this sdist"),
    Refusal("another version", lambda r: r.sdist("1.1"), f"{FILES[0]} and the sdist have different versions"),
    Refusal(
        "too large",
        all_wheels(files={"data": random.Random(0).randbytes(6000)}),
        "pypi would refuse part of the release",
        detail="over `audit.max-size`",
    ),
    Refusal(
        "a local version",
        all_wheels(version="1.0+mine"),
        "pypi would refuse part",
        detail="has a local version",
    ),
    Refusal(
        "a private project",
        all_wheels(metadata="Classifier: Private :: Do Not Upload\n"),
        "pypi would refuse part",
        detail="has the classifier Private",
    ),
    Refusal(
        "a requirement by address",
        all_wheels(metadata="Requires-Dist: six @ https://example.invalid/six.whl\n"),
        "pypi would refuse part",
        detail="requires six by its address",
    ),
]


@pytest.mark.parametrize("refusal", REFUSALS, ids=lambda refusal: refusal.name)
def test_publish_refuses(records, index, capsys, refusal):
    refusal.change(records)
    result = publish(records, f"{UPLOAD} {refusal.options}")
    assert not result.passed
    assert result.data["error"].startswith(f"nothing is uploaded: {refusal.reason}")
    assert refusal.detail in capsys.readouterr().err
    assert index.attempts == []


OTHER_BYTES = "pypi has other bytes under these names"
AFFECTED = "--affected leaves part of the matrix out"
OTHER_VERSION = "the tag is v1.1, but the version is 1.0"
CHANGED = f"{FILES[2]} changed just now"
LOSS = "users would lose what `compare.block` forbids"
TOO_OLD = ", and takes no more files after 14 days"
TWO_NEW = "trusted publishing can create only one project at a time, and tiny, tiny-windows are new"


def test_publish_refuses_a_name_that_the_index_has_with_other_bytes(records, index):
    index.files[FILES[2]] = b"other"
    assert OTHER_BYTES in publish(records).data["error"]
    assert index.attempts == []


@pytest.mark.parametrize("field", ["unaffected", "untested_backends"])
def test_publish_refuses_what_affected_has_narrowed(records, field):
    run = run_of(records.made, "--partial")
    selection = run.selection
    left_out = {"unaffected": selection.cells[:1], "untested_backends": selection.backends[:1]}
    inputs = dataclasses.replace(run, selection=dataclasses.replace(selection, **{field: left_out[field]}))
    with pytest.raises(contents.RefusalError, match=AFFECTED):
        contents.assemble(inputs)


def test_publish_refuses_a_file_that_changes_after_the_gate(records, index):
    run = run_of(records.made)
    release = contents.assemble(run)
    repository = Repository.named("pypi", run.project)
    records.damage("*.tar.gz")
    with pytest.raises(contents.RefusalError, match=CHANGED):
        Publisher(run, release, repository).upload(release.files)
    assert index.attempts == []


@pytest.mark.needs_git
def test_publish_refuses_a_tag_that_is_not_the_version(records, index):
    records.made.commit().git("tag", "v1.1")
    assert OTHER_VERSION in publish(RecordFactory(records.made).everything()).data["error"]
    assert index.attempts == []


@pytest.mark.needs_git
@pytest.mark.parametrize(
    ("tags", "passes"),
    [
        ("v1.0.0", True),
        ("v1.0rc1 v1.0", True),
        ("nightly other-v2.0", True),
        ("v1.0rc1", False),
        ("1.1", False),
        ("release/1.1", False),
        ("tiny-v1.1", False),
    ],
)
def test_which_tags_are_a_releases(records, tags, passes):
    records.made.commit()
    for tag in tags.split():
        records.made.git("tag", tag)
    assert publish(RecordFactory(records.made).everything()).passed is passes


def test_in_ci_the_tag_is_the_one_that_started_the_run(records, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_REF", "refs/tags/python-v1.1")
    assert "the tag is python-v1.1, but" in publish(records).data["error"]


@pytest.mark.parametrize("word", ['route = "local"', 'linux.cpu.release-routes = ["local"]'])
def test_a_project_can_say_that_its_hooks_may_be_left_out(tiny, word):
    records = RecordFactory(tiny("", top=f'{word}\nlinux.cpu.pythons = ["3.12"]')).everything()
    records.wheel(LINUX, route="local", hooks_left_out=["before-all"])
    assert publish(records).passed


@pytest.mark.parametrize(
    ("days", "repository", "passes"), [(13, "pypi", True), (15, "pypi", False), (15, "staging", True)]
)
def test_pypi_takes_no_more_files_for_an_old_release(records, index, days, repository, passes):
    index.files["tiny-1.0-cp38-cp38-win32.whl"] = b"earlier"
    index.upload_time = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days)
    result = publish(records, f"--repository {repository} --yes --check-later")
    assert index.attempts == (FILES if passes else [])
    assert passes or TOO_OLD in result.data["error"]


@pytest.mark.parametrize(("room", "warns"), [(100, True), (100_000, False), (-1, False)])
def test_a_dry_run_warns_of_passing_the_default_quota(records, index, capsys, room, warns):
    """A project that is past it already has had it raised."""
    index.files["tiny-0.9.tar.gz"] = b"earlier"
    index.sizes["tiny-0.9.tar.gz"] = (10 << 30) - room
    assert publish(records, "--repository pypi").passed
    assert ("default quota" in capsys.readouterr().err) is warns


@pytest.mark.parametrize(
    ("has_sdist", "oldest", "python_tags", "warns"),
    [
        (False, "3.11", None, True),
        (False, "3.12", None, False),
        (False, "3.11", "py3-none", False),
        (True, "3.11", None, False),
    ],
)
def test_a_dry_run_warns_of_a_python_that_gets_no_file(tiny, capsys, has_sdist, oldest, python_tags, warns):
    records = RecordFactory(tiny("", top=f"linux.cpu = {{}}\nsource.sdist = {str(has_sdist).lower()}\n"))
    records.tested_wheel(LINUX, metadata=f"Requires-Python: >={oldest}\n", python_tags=python_tags)
    if has_sdist:
        records.sdist()
    assert publish(records, "--repository pypi").passed
    assert ("admits 3.11, for which" in capsys.readouterr().err) is warns


@pytest.fixture
def identity(monkeypatch, tmp_path):
    """Be in a GitHub job that may ask for an identity token, and that has no login."""
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", "http://127.0.0.1:1/")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "for-the-request")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)


@pytest.mark.parametrize(
    ("known", "first"), [([], None), (["tiny"], "tiny_windows"), (["tiny-windows"], "tiny")]
)
def test_trusted_publishing_creates_one_project_and_that_first(tiny, index, identity, known, first):
    index.empty_projects = set(known)
    records = RecordFactory(
        tiny("", top='linux.cpu = {}\nwindows.cpu.distribution = "tiny-windows"')
    ).everything()
    result = publish(records)
    assert next((name.partition("-")[0] for name in index.attempts), None) == first
    assert first or TWO_NEW in result.data["error"]


def test_a_new_project_is_named_before_any_upload(records, capsys):
    publish(records, "--repository pypi")
    assert "pypi does not know tiny yet" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("top", "options", "variables", "attests"),
    [
        ("", "", {}, True),
        ("", "--no-attestations", {}, False),
        ("repositories.pypi.attestations = false", "", {}, False),
        ("", "", {"TWINE_PASSWORD": "pypi-a-token"}, False),
        ("", "--repository staging", {}, False),
    ],
)
def test_when_files_are_attested(tiny, index, identity, monkeypatch, top, options, variables, attests):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    records = RecordFactory(tiny("", top=TABLES + top, files={"CMakePresets.json": presets()})).everything()
    assert (
        publish(records, f"{UPLOAD} {options}").data["attested"]
        == index.attested
        == (FILES if attests else [])
    )


@pytest.mark.parametrize("blocks", [False, True])
def test_losses_are_shown_before_yes_and_may_block(records, index, tmp_path, capsys, blocks):
    old = wheels.wheel(tmp_path, {"tiny/gone.py": ""}, "cp312-cp312-win_amd64", "tiny", "0.9")
    index.files[old.name] = old.read_bytes()
    records.made.append("pyproject.toml", 'compare.block = ["file"]' if blocks else "")
    RecordFactory(records.made).everything()
    publish(records, "--repository pypi")
    shown, _, _ = capsys.readouterr().err.partition("Add --yes")
    assert "tiny/gone.py" in shown
    result = publish(records)
    assert index.attempts == ([] if blocks else FILES)
    assert not blocks or LOSS in result.data["error"]


@pytest.mark.parametrize(("line", "passes"), [("", True), ('compare.block = ["all"]', False)])
def test_a_last_release_that_cannot_be_read_stops_only_a_project_that_blocks(
    records, index, capsys, line, passes
):
    index.files["tiny-0.9-cp312-cp312-win_amd64.whl"] = b"damaged"
    records.made.append("pyproject.toml", line)
    assert publish(RecordFactory(records.made).everything()).passed is passes
    assert "is damaged" in capsys.readouterr().err


def test_the_first_half_of_an_upload_is_not_the_last_release(records, index):
    publish(records)
    del index.files[FILES[1]]
    assert [item["against"] for item in publish(records).data["comparisons"]] == [""]


def refusals_in_the_source():
    """The longest fixed part of the reason, for each place that refuses."""
    source = ROOT / "src/wheelyard"
    for path in [*source.glob("release/*.py"), source / "sessions/publishing.py"]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("RefusalError"):
                parts = [part.value for part in ast.walk(node.args[0]) if isinstance(part, ast.Constant)]
                yield max(parts, key=len)


@pytest.mark.parametrize("reason", sorted(refusals_in_the_source()))
def test_every_refusal_has_a_test(reason):
    tested = [
        OTHER_BYTES,
        AFFECTED,
        CHANGED,
        OTHER_VERSION,
        TOO_OLD,
        TWO_NEW,
        LOSS,
        *(refusal.reason for refusal in REFUSALS),
    ]
    tested.append(Path(__file__).with_name("test_github_release.py").read_text())
    assert any(reason in text for text in tested)


@pytest.mark.parametrize(
    ("name", "message"), [("pipy", 'unknown repository "pipy"'), ("blind", "`index-url` is missing")]
)
def test_a_repository_that_cannot_be_read_is_an_error(records, index, name, message):
    assert message in publish(records, f"--repository {name} --yes").data["error"]
    assert index.attempts == []


@pytest.mark.parametrize("session", ["publish", "compare"])
def test_a_project_with_a_repository_of_its_own_must_name_the_index(records, index, session):
    result = run_session(records.made, session, "--yes --allow-dirty" if session == "publish" else "")
    assert "the project has staging, blind, so the index must be named" in result.data["error"]
    assert index.attempts == []


@pytest.mark.parametrize(
    ("top", "options", "expected"),
    [
        ("linux.cpu = {}", "", "pypi"),
        ("linux.cpu = {}\nrepositories.testpypi.delay = 0", "", "pypi"),
        (TABLES + 'default-repository = "staging"', "", "staging"),
        (TABLES + 'default-repository = "pypi"', "", "pypi"),
        (TABLES + 'default-repository = "staging"', "--repository testpypi", "testpypi"),
    ],
    ids=["no table", "a built-in's table", "its own by default", "PyPI by default", "the option wins"],
)
def test_which_repository_a_release_goes_to(tiny, top, options, expected):
    records = RecordFactory(tiny("", top=top, files={"CMakePresets.json": presets()})).everything()
    assert publish(records, options).data["repository"] == expected


def test_an_unknown_default_repository_is_an_error(records):
    records.made.append("pyproject.toml", 'default-repository = "stagin"')
    assert 'default-repository: unknown repository "stagin"' in publish(records, "--yes").data["error"]


def test_a_release_goes_up_with_its_sdist_last(records, index):
    assert publish(records).data["uploaded"] == index.attempts == FILES


def test_nothing_goes_up_without_yes(records, index):
    assert publish(records, "--repository pypi").data["files"] == FILES
    assert index.attempts == []


def test_a_wheel_that_no_record_names_stays_behind(records, index):
    (records.made.wheelhouse / "tiny-0.9-cp312-cp312-win_arm64.whl").write_bytes(b"stray")
    assert publish(records).data["uploaded"] == FILES


def test_a_second_run_uploads_only_what_is_missing(records, index):
    publish(records)
    del index.files[FILES[1]]
    assert publish(records).data["uploaded"] == [FILES[1]]


def test_partial_lets_a_filter_through(records):
    assert publish(records, f"{UPLOAD} --backend windows.cpu --partial").data["uploaded"] == FILES[1:]


def test_a_private_index_takes_a_local_version(records):
    all_wheels(version="1.0+mine")(records)
    assert len(publish(records, "--repository staging --yes --check-later").data["uploaded"]) == 3


def test_release_routes_admit_a_cross_built_wheel(tiny):
    records = RecordFactory(tiny("", top='windows.cpu.release-routes = ["local"]')).everything()
    records.wheel(WINDOWS, route="local")
    assert publish(records).data["uploaded"] == FILES[1:]


def test_a_backend_with_a_name_of_its_own_needs_no_sdist(tiny):
    records = RecordFactory(tiny("", top='linux.cpu.distribution = "tiny-cpu"'))
    records.tested_wheel(LINUX)
    assert publish(records).data["uploaded"] == ["tiny_cpu-1.0-cp312-cp312-manylinux_2_28_x86_64.whl"]


@pytest.mark.needs_git
@pytest.mark.parametrize(("held", "passes"), [(3, True), (2, False)], ids=["in full", "in part"])
def test_a_nightly_that_another_run_has_released(records, index, held, passes):
    nightly = RecordFactory(records.made.commit(), "--nightly").everything()
    names = publish(nightly, "--repository pypi --nightly").data["files"]
    index.files = dict.fromkeys(names[:held], b"other")
    assert publish(nightly, f"{UPLOAD} --nightly").passed is passes
    assert index.attempts == []


@pytest.mark.parametrize(
    ("faults", "loses_replies", "attempts", "passes"),
    [
        ([TransientError("503")] * 3, False, 4, True),
        ([TransientError("503")] * 4, False, 4, False),
        ([WheelyardError("400")], False, 1, False),
        ([TransientError("no reply")], True, 1, True),
    ],
    ids=["transient", "lasting", "refused", "arrived all the same"],
)
def test_only_transient_errors_are_retried(records, index, faults, loses_replies, attempts, passes):
    index.faults, index.loses_replies = list(faults), loses_replies
    assert publish(records).passed is passes
    assert index.attempts.count(FILES[0]) == attempts


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files: files.pop(FILES[1]), f"pypi does not list {FILES[1]}"),
        (lambda files: files.update({FILES[1]: b"other"}), f"pypi has other bytes as {FILES[1]}"),
        (nothing, "the hashes on the index are right, but this host can run none of the wheels"),
    ],
)
def test_the_check_after_an_upload_fails(records, index, monkeypatch, change, message):
    monkeypatch.setattr(executors, "SELECTORS", [])
    publish(records)
    change(index.files)
    assert publish(records, "--repository pypi --check").data["error"] == message


def test_the_check_of_one_backend_compares_the_hashes_of_all(records, index):
    publish(records)
    index.files[FILES[1]] = b"other"
    assert FILES[1] in publish(records, "--repository pypi --check --backend linux.cpu").data["error"]


def test_a_check_of_waived_wheels_says_that_it_only_compared_hashes(records, monkeypatch, capsys):
    monkeypatch.setattr(executors, "SELECTORS", [])
    records.wheel(WINDOWS, files={"never": "tested"})
    for scenario in ("min", "latest"):
        records.test(WINDOWS, scenario, outcome="skipped", no_hardware=True)
    publish(records, f"{UPLOAD} --waive windows.cpu")
    result = publish(records, "--repository pypi --check --backend windows.cpu --waive windows.cpu")
    assert (result.passed, result.data["tested"]) == (True, [])
    assert "They are not tested" in capsys.readouterr().err


def test_the_check_does_not_trust_the_hash_that_the_index_states(records, index, monkeypatch):
    monkeypatch.setattr(executors, "SELECTORS", [lambda request: "an executor"])
    publish(records)
    listing = index.listing(set())
    monkeypatch.setattr(Repository, "listing", lambda self, distributions: listing)
    index.files = dict.fromkeys(index.files, b"other")
    assert (
        "came from the index with another SHA-256"
        in publish(records, "--repository pypi --check").data["error"]
    )
