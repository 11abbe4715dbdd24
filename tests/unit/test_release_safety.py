"""What `publish` and `store` both require: one commit, and no secret in any file."""

import sys
from pathlib import Path

import pytest

if sys.platform == "win32":  # pydantic's Rust module does not load under Wine 8
    pytest.importorskip("pypi_simple", exc_type=ImportError)

from support.fake_index import FakeIndex
from support.projects import LINUX, Project, presets
from support.records import RecordFactory
from support.runs import run_session
from wheelyard.base import secrets
from wheelyard.toolchains import cibuildwheel

CELL = "cp312-linux-cpu"
VALUE = "a-value-for-no-eyes"
DIFFERS = "these files differ from the commit's"


class Outlet:
    """`publish` or `store`, and the files that it has let out."""

    def __init__(self, session, store, index):
        self.session = session
        self.refusal = {"publish": "nothing is uploaded", "store": "nothing is stored"}[session]
        self._store = store
        self._index = index

    def run(self, made, *options):
        own = ["--yes", "--check-later"] if self.session == "publish" else ["--store", self._store]
        return run_session(made, self.session, [*own, *options])

    @property
    def sent(self):
        return sorted([*self._index.attempts, *(path.name for path in self._store.rglob("tiny-1.0*"))])


@pytest.fixture
def outlets(monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(secrets, "_declared", set())
    (tmp_path / "store").mkdir()
    return lambda session: Outlet(session, tmp_path / "store", FakeIndex(monkeypatch))


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.needs_git) for name in ("publish", "store")])
def outlet(request, outlets):
    return outlets(request.param)


def built(made):
    return RecordFactory(made).everything().made


def test_a_commit_is_let_out(outlet, tiny):
    assert outlet.run(built(tiny().commit())).passed
    assert len(outlet.sent) == 2


def test_uncommitted_files_are_refused_and_listed(outlet, tiny, capsys):
    made = tiny().commit().append("module.c", "").write({"tiny/.env": ""})
    (made.root / "check.c").unlink()
    assert outlet.run(built(made)).data["error"] == f"{outlet.refusal}: {DIFFERS}"
    assert {"check.c", "module.c", "tiny/.env"} <= set(capsys.readouterr().err.split())
    assert outlet.sent == []


def test_allow_dirty_lets_uncommitted_files_out_and_lists_them(outlet, tiny, capsys):
    made = built(tiny().commit().write({"new.c": ""}))
    assert outlet.run(made, "--allow-dirty").passed
    assert f"{DIFFERS}\n  new.c" in capsys.readouterr().err
    assert len(outlet.sent) == 2


def test_a_long_list_of_uncommitted_files_says_how_many_it_leaves_out(outlet, tiny, capsys):
    outlet.run(tiny().commit().write({f"new/{number}.c": "" for number in range(43)}))
    assert "and 3 more" in capsys.readouterr().err


def test_publish_refuses_a_source_that_is_not_in_git(outlets, tiny):
    outlet = outlets("publish")
    assert outlet.run(built(tiny())).data["error"] == "nothing is uploaded: the source is not in a git commit"
    assert outlet.sent == []


@pytest.mark.needs_git
def test_publish_refuses_a_repository_before_its_first_commit(outlets, tiny):
    made = tiny()
    made.git("init", "--quiet")
    assert "not in a git commit" in outlets("publish").run(built(made)).data["error"]


@pytest.mark.parametrize(
    ("name", "text", "top"),
    [
        ("cibuildwheel.toml", '[tool.cibuildwheel]\nenvironment = "A=1"', ""),
        ("CMakeUserPresets.json", presets(), 'linux.cpu.preset = "release"'),
        ("CMakeUserPresets.json", presets(), "native.release = {}"),
    ],
    ids=["cibuildwheel's", "a backend's preset", "a native preset"],
)
def test_ignored_settings_that_the_build_used_are_refused(outlet, tiny, capsys, monkeypatch, name, text, top):
    monkeypatch.setattr(cibuildwheel, "_ask_for_all_cells", lambda run: {})
    made = tiny("", top=LINUX + top, files={".gitignore": name, name: text}).commit()
    assert outlet.run(built(made)).data["error"] == f"{outlet.refusal}: {DIFFERS}"
    assert name in capsys.readouterr().err.split()


def test_an_ignored_preset_that_a_tracked_one_inherits_is_refused(outlet, tiny):
    """CMake lets a file of presets include another, which git may ignore."""
    tracked = '{"version": 6, "include": ["mine.json"], "configurePresets": [{"name": "ci", "inherits": "release"}]}'
    files = {".gitignore": "mine.json", "mine.json": presets(FAST="1"), "CMakePresets.json": tracked}
    made = tiny("", top=LINUX + 'linux.cpu.preset = "ci"', files=files).commit()
    assert outlet.run(built(made)).data.get("error") == f"{outlet.refusal}: {DIFFERS}"


def test_ignored_presets_that_no_build_used_do_not_matter(outlet, tiny):
    made = tiny(files={".gitignore": "CMakeUser*", "CMakeUserPresets.json": presets()}).commit()
    assert outlet.run(built(made)).passed


def leaking(made, where="wheel"):
    records = RecordFactory(made).everything()
    files = {"tiny/.env": f"A={VALUE}\n"}
    if where == "wheel":
        records.tested_wheel(CELL, files=files)
    else:
        records.sdist(files=files)
    return made


@pytest.mark.parametrize("where", ["wheel", "sdist"])
def test_a_file_with_a_secret_is_refused_and_named_without_the_value(
    outlet, tiny, monkeypatch, capsys, where
):
    made = leaking(tiny().commit(), where)
    monkeypatch.setenv("TWINE_PASSWORD", VALUE)
    error = outlet.run(made, "--json").data["error"]
    assert error.startswith(outlet.refusal)
    assert error.endswith(f"{'.whl' if where == 'wheel' else '.tar.gz'} has a secret")
    shown = "".join(capsys.readouterr())
    assert "tiny/.env: it holds the value of TWINE_PASSWORD" in shown
    assert VALUE not in shown
    assert outlet.sent == []


def test_a_password_from_pypirc_is_refused(outlet, tiny, tmp_path):
    Project(tmp_path).write({".pypirc": f"[pypi]\nusername = __token__\npassword = {VALUE}\n"})
    assert "has a secret" in outlet.run(leaking(tiny().commit())).data.get("error", "")
    assert outlet.sent == []


@pytest.mark.parametrize(
    ("top", "name", "is_refused"),
    [
        ('environment-pass = ["HF_TOKEN"]', "HF_TOKEN", True),
        ('ci.jobs.default.secrets = ["LICENCE"]', "LICENCE", True),
        ('verify.environment-pass = ["HF_TOKEN"]', "HF_TOKEN", True),
        ('verify.environment-pass = ["LICENCE"]\nci.jobs.default.secrets = ["LICENCE"]', "LICENCE", True),
        ('verify.environment-pass = ["MODEL"]', "MODEL", False),
        ('environment-pass = ["MODEL"]', "MODEL", False),
    ],
)
def test_which_variables_values_may_not_be_released(outlets, tiny, monkeypatch, top, name, is_refused):
    monkeypatch.setenv(name, VALUE)
    result = outlets("publish").run(leaking(tiny("", top=LINUX + top)), "--allow-dirty")
    assert (result.passed, "has a secret" in result.data.get("error", "")) == (not is_refused, is_refused)


def test_a_project_can_accept_the_finding(outlets, tiny, monkeypatch):
    monkeypatch.setenv("PUBLIC_TOKEN", VALUE)
    made = leaking(tiny(top='audit.accept = ["secret"]'))
    assert outlets("publish").run(made, "--allow-dirty").passed
