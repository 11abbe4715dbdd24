"""`compare`, against an index on loopback."""

import json
import random
import sys

import pytest

if sys.platform == "win32":  # pydantic's Rust module does not load under Wine 8
    pytest.importorskip("pypi_simple", exc_type=ImportError)

from support import events, servers, wheels
from support.fake_index import FakeIndex
from support.records import RecordFactory
from support.runs import run_session
from wheelyard.base.errors import ConfigError

CELL = "cp312-linux-cpu"
LINUX = "manylinux_2_28_x86_64"
SAME = f"cp312-cp312-{LINUX}"
BASE = {"tiny/__init__.py": ""}
NOISE = random.Random(0).randbytes(500_000)


class Setting:
    """A project at version 1.0, and an index."""

    def __init__(self, tiny, index, url):
        self._tiny, self.index, self._url = tiny, index, url

    def release(self, tag=SAME, version="0.9", files=None, entry_points="", **more):
        files = BASE | (files or {}) | {f"tiny-{version}.dist-info/entry_points.txt": entry_points}
        return wheels.wheel(self.index.folder, files, tag, "tiny", version, **more)

    def build(self, top="", files=None, entry_points="", **more):
        top = f'''linux.cpu.platform = "{LINUX}"
repositories.ours = {{ index-url = "{self._url}/simple/", index-password-variable = "READ" }}
{top}'''
        self.made = self._tiny("", top=top)
        files = BASE | (files or {}) | {"tiny-1.0.dist-info/entry_points.txt": entry_points}
        RecordFactory(self.made).tested_wheel(CELL, files=files, **more)
        return self

    def compare(self, options=""):
        return run_session(self.made, "compare", f"--repository ours {options}")

    def changes(self, options=""):
        (comparison,) = self.compare(options).data["comparisons"]
        return comparison["changes"]

    def losses(self):
        changes = [item for item in self.changes() if item["severity"] != "note"]
        return [(item["kind"], item["subject"], item["description"]) for item in changes]


@pytest.fixture
def setting(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("READ", "the-password")
    index = servers.Index(tmp_path / "index", "the-password")
    with servers.serving(index) as url:
        yield Setting(tiny, index, url)


@pytest.mark.parametrize(
    ("tag", "losses"),
    [
        (SAME, []),
        (f"cp311-cp311-{LINUX}", [("python", "3.11", "no longer served")]),
        (f"cp37-cp37m-{LINUX}", [("python", "3.7", "no longer served")]),
        (f"cp314-cp314t-{LINUX}", [("python", "3.14t", "no longer served")]),
        (f"pp311-pypy311_pp73-{LINUX}", [("python", "pypy3.11", "no longer served")]),
        (f"cp312-abi3-{LINUX}", [("python", "newer Pythons", "no longer served")]),
        ("cp312-cp312-win32", [("platform", "Windows i686", "no longer served")]),
        ("cp312-cp312-musllinux_1_2_x86_64", [("libc", "musllinux x86_64", "no longer served")]),
        ("py3-none-any", [("platform", "any", "no pure wheel serves the other platforms")]),
        (
            "cp312-cp312-manylinux2014_x86_64",
            [("system-floor", "manylinux x86_64", "needs glibc 2.28, was 2.17")],
        ),
        ("cp312-cp312-manylinux_2_34_x86_64", []),
    ],
)
def test_a_wheel_that_has_no_successor(setting, tag, losses):
    setting.release()
    setting.release(tag)
    assert setting.build().losses() == losses


@pytest.mark.parametrize(
    ("platform", "losses"),
    [
        ("macosx_11_0_arm64", [("platform", "macOS x86_64", "no longer served")]),
        ("macosx_10_15_universal2", [("system-floor", "macOS x86_64", "needs macOS 10.15, was 10.13")]),
    ],
)
def test_a_cell_that_is_not_built_counts_as_planned(setting, platform, losses):
    setting.release()
    setting.release("cp312-cp312-macosx_10_13_universal2")
    assert setting.build(f'macos.mac.platform = "{platform}"').losses() == losses
    assert setting.compare().data["comparisons"][0]["unbuilt_cells"] == 1


def test_an_abi3_wheel_serves_later_pythons_on_every_planned_platform(setting):
    for tag in (SAME, f"cp314-cp314-{LINUX}", "cp312-abi3-win_amd64"):
        setting.release(tag)
    assert setting.build("windows.cpu = {}", python_tags="cp312-abi3").losses() == []


def test_a_python_that_one_platform_loses_says_where(setting):
    for tag in (SAME, f"cp313-cp313-{LINUX}", "cp313-cp313-win_amd64"):
        setting.release(tag)
    (lost,) = (
        item
        for item in setting.build('windows.cpu.pythons = ["3.13"]').changes()
        if item["severity"] != "note"
    )
    assert (lost["subject"], lost["where"]) == ("3.13", ("manylinux x86_64",))


def needing(*lines):
    headers = [line if ": " in line else f"Requires-Dist: {line}" for line in lines]
    return {"metadata": "\n".join(headers) + "\n"}


def holding(*names, **more):
    return {"files": dict.fromkeys(names, ""), **more}


CONTENTS = [
    (holding("tiny/a.py"), {}, ("file", "tiny/a.py", "gone")),
    (holding("tiny-0.9.dist-info/LICENSE"), {}, ("file", ".dist-info/LICENSE", "gone")),
    (holding("tiny/a.pyi"), {}, ("stub", "tiny/a.pyi", "gone")),
    (holding("tiny/py.typed"), {}, ("stub", "tiny/py.typed", "gone")),
    (holding("tiny-0.9.data/scripts/tool"), {}, ("program", ".data/scripts/tool", "gone")),
    (
        holding("tiny/tool", executable=["tiny/tool"]),
        holding("tiny/tool"),
        ("program", "tiny/tool", "no longer executable"),
    ),
    (
        {"entry_points": "[console_scripts]\nTool = a:b"},
        {},
        ("entry-point", "Tool", "gone from console_scripts"),
    ),
    ({"entry_points": "[pytest11]\ntiny = a"}, {}, ("entry-point", "tiny", "gone from pytest11")),
    (holding("tiny.libs/libz-1a2b3c4d.so.1"), {}, ("library", "libz.so.1", "no longer bundled")),
    (needing("numpy>=1.20"), needing("numpy>=2"), ("dependency", "numpy", ">=2, was >=1.20")),
    (needing("numpy"), needing("numpy<3"), ("dependency", "numpy", "<3, was any version")),
    (needing("numpy>=1"), needing("numpy>=1,!=2.1"), ("dependency", "numpy", "!=2.1,>=1, was >=1")),
    ({}, needing("six>=1"), ("dependency", "six", "new: >=1")),
    (needing("Provides-Extra: gpu"), {}, ("dependency", "[gpu]", "the extra is gone")),
    (
        needing("Requires-Python: >=3.9"),
        needing("Requires-Python: >=3.12"),
        ("python-floor", "Requires-Python", ">=3.12, was >=3.9"),
    ),
    ({}, {"files": {"tiny/big": NOISE}}, ("size", "cp312-manylinux_2_28_x86_64", "tiny/big +500 kB")),
]


@pytest.mark.parametrize(("old", "new", "loss"), CONTENTS, ids=[" ".join(case[2]) for case in CONTENTS])
def test_a_loss_within_a_wheel(setting, old, new, loss):
    setting.release(**old)
    ((kind, subject, description),) = setting.build(**new).losses()
    assert (kind, subject) == loss[:2]
    assert description.endswith(loss[2])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (holding("tiny/a.cpython-312-x86_64-linux-gnu.so"), holding("tiny/a.abi3.so")),
        (holding("tiny-0.9.data/purelib/tiny/a.py"), holding("tiny/a.py")),
        (
            holding("tiny-0.9.dist-info/LICENSE", "tiny-0.9.dist-info/top_level.txt"),
            holding("tiny-1.0.dist-info/licenses/LICENSE"),
        ),
        (holding("tiny.libs/libz-1a2b3c4d.so.1.2"), holding("tiny.libs/libz-5e6f7a8b.so.1.3")),
        (holding("tiny-0.9.data/scripts/tool"), {"entry_points": "[console_scripts]\ntool = a:b"}),
        (needing("Some_Name (>=2)", "six"), needing("some-name>=1")),
        (needing("a>=1.0"), needing("a>=1")),
        ({"files": {"tiny/a": NOISE}}, holding("tiny/a")),
    ],
)
def test_a_change_that_is_no_loss(setting, old, new):
    setting.release(**old)
    assert setting.build(**new).losses() == []


def test_an_sdist_that_is_gone(setting):
    wheels.sdist(setting.index.folder / "tiny-0.9.tar.gz")
    assert setting.build().losses() == []
    assert setting.build("source.sdist = false").losses() == [("sdist", "the sdist", "no longer released")]


@pytest.mark.parametrize(
    ("versions", "options", "against"),
    [
        ("", "", ""),
        ("0.8 0.9 0.10 1.0rc1", "", "0.10"),
        ("0.9 1.0 2.0", "", "1.0"),
        ("0.9 2.0", "", "0.9"),
        ("2.0 3.0", "", "3.0"),
        ("0.9rc1", "", "0.9rc1"),
        ("0.8 0.9", "--against 0.8.0", "0.8"),
    ],
)
def test_which_release_is_the_last(setting, versions, options, against, capsys):
    for version in versions.split():
        setting.release(version=version)
    result = setting.build().compare(options)
    assert (result.passed, result.data["comparisons"][0]["against"]) == (True, against)
    assert ("no earlier release" in capsys.readouterr().err) is not bool(against)


def test_a_yanked_release_is_passed_over(setting, monkeypatch):
    index = FakeIndex(monkeypatch)
    index.files = {
        path.name: path.read_bytes() for path in (setting.release(version="0.8"), setting.release())
    }
    index.yanked = {f"tiny-0.9-{SAME}.whl"}
    assert setting.build().compare().data["comparisons"][0]["against"] == "0.8"


@pytest.mark.parametrize(
    ("options", "message"),
    [("--against 0.5", "ours has no tiny 0.5"), ("--against latest", '"latest" is no version')],
)
def test_a_release_that_is_not_there(setting, options, message):
    setting.release()
    assert message in setting.build().compare(options).data["error"]


def test_an_index_that_refuses_is_no_pass(setting, monkeypatch):
    monkeypatch.setenv("READ", "a-wrong-password")
    assert "cannot read" in setting.build().compare().data["error"]


def test_a_stale_wheel_is_not_compared(setting):
    setting.build().made.append("module.c", "")
    assert "nothing to compare" in setting.compare().data["error"]


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_wheel_is_downloaded_whole_only_if_the_index_takes_no_ranges(setting, takes_ranges):
    released = setting.release(files={"tiny/big": NOISE})
    setting.index.takes_ranges = takes_ranges
    (comparison,) = setting.build().compare().data["comparisons"]
    assert comparison["pairs"][0]["released_size"] == released.stat().st_size
    assert comparison["changes"][0]["subject"] == "tiny/big"
    assert (setting.index.bytes_served < len(NOISE) / 5) is takes_ranges


@pytest.mark.parametrize(
    ("top", "severity"),
    [
        ("", "warning"),
        ('compare.block = ["stub"]', "warning"),
        ('compare.block = ["file"]', "error"),
        ('compare = { block = ["all"], accept = ["file:tests/*"] }', "error"),
        ('compare = { block = ["all"], accept = ["file:tiny/*"] }', "accepted"),
    ],
)
def test_a_loss_blocks_only_if_the_project_says_so(setting, top, severity):
    setting.release(**holding("tiny/a.py"))
    assert [change["severity"] for change in setting.build(top).changes()] == [severity]
    assert setting.compare().passed is (severity != "error")


def test_a_third_partys_licence_is_named_with_its_package(setting):
    setting.release()
    setting.build(**holding("tiny-1.0.dist-info/licenses/third-party/libgcc/COPYING3"))
    assert [item["subject"] for item in setting.changes()] == [
        ".dist-info/licenses/third-party/libgcc/COPYING3"
    ]


def test_the_error_gives_the_entry_that_accepts_a_loss(setting, capsys):
    setting.release(**holding("tiny/old[1].py"))
    assert not setting.build('compare.block = ["all"]').compare().passed
    entry = capsys.readouterr().err.strip().rpartition("`compare.accept`: ")[2].removesuffix(".")
    assert setting.build(f'compare.block = ["all"]\ncompare.accept = [{entry}]').compare().passed


def test_a_misspelt_kind_is_refused(plan_of):
    with pytest.raises(ConfigError, match=r'(?s)compare.*unknown kind "stubs".*Did you mean "stub"'):
        plan_of('compare.block = ["stubs"]')


def test_it_feeds_the_reports_while_it_is_current(setting, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    setting.release(**holding("tiny/<b>.py"))
    setting.build().compare("--json")
    assert json.loads(capsys.readouterr().out)["comparisons"][0]["changes"][0]["subject"] == "tiny/<b>.py"
    assert "| warning | file | tiny/&lt;b&gt;.py | gone |" in (tmp_path / "summary").read_text()
    run_session(setting.made, "status")
    assert "<td>tiny/&lt;b&gt;.py</td>" in setting.made.read("wheelhouse/report.html")
    assert "compared with 0.9" in setting.made.read("wheelhouse/report.html")
    run_session(setting.build(**holding("tiny/other.py")).made, "status")
    assert "compared with 0.9" not in setting.made.read("wheelhouse/report.html")


@pytest.mark.parametrize(("in_ci", "outcome"), [(True, "skipped"), (False, "failed")])
def test_an_outage_of_the_index_blocks_no_merge(setting, monkeypatch, tmp_path, in_ci, outcome):
    if in_ci:
        events.pull_request(monkeypatch, tmp_path)
    setting.build('compare.block = ["all"]').index.status = 400
    assert setting.compare().verdict.outcome == outcome
