"""What each kind of child process sees of the caller's environment."""

import os
import re

import pytest

from support.projects import ROOT
from wheelyard.base import child_env
from wheelyard.toolchains.pinned import pip_settings, uv

CALLERS = ("HOME", "CFLAGS", "PYTHONPATH", "GIT_DIR", "CIBW_SKIP", "SCCACHE_BUCKET", "TWINE_PASSWORD")


@pytest.mark.parametrize(
    ("kind", "seen"),
    [
        (child_env.local_build, "HOME"),
        (child_env.desktop_build, "HOME GIT_DIR CIBW_SKIP SCCACHE_BUCKET"),
        (child_env.cibuildwheel, "HOME CFLAGS PYTHONPATH GIT_DIR SCCACHE_BUCKET"),
        (child_env.sccache_server, "SCCACHE_BUCKET"),
        (child_env.wheel_tests, "HOME CFLAGS GIT_DIR CIBW_SKIP SCCACHE_BUCKET"),
        (child_env.native_tests, "HOME CFLAGS PYTHONPATH GIT_DIR CIBW_SKIP SCCACHE_BUCKET"),
        (lambda: child_env.docs_builder(["CFLAGS"]), "HOME GIT_DIR CIBW_SKIP SCCACHE_BUCKET"),
        (child_env.upload, " ".join(CALLERS)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_child_sees_only_its_share(monkeypatch, kind, seen):
    for name in CALLERS:
        monkeypatch.setenv(name, "given")
    assert [name for name in CALLERS if name in kind()] == seen.split()


def test_no_other_module_hands_on_the_environment():
    copies = re.compile(r"os\.environ(\.(items|copy)\(| \|)|(\*\*|dict\(|env=)os\.environ")
    source = ROOT / "src/wheelyard"
    found = [path for path in source.rglob("*.py") if copies.search(path.read_text("utf-8"))]
    # `secrets` reads it to know what to hide. The agent and the helpers run as children, on what they were given.
    allowed = {"base/child_env.py", "base/secrets.py", "agent/main.py", "agent/commands.py"}
    outside = {path.relative_to(source).as_posix() for path in found} - allowed
    assert {name for name in outside if not name.endswith("_helper.py")} == set()


@pytest.fixture
def pip_conf(monkeypatch, tmp_path):
    for name in os.environ:
        if name.startswith(("PIP_", "UV_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    pip_settings.forget()
    yield tmp_path / "pip.conf"
    pip_settings.forget()


def test_the_index_comes_from_pips_install_section_however_pip_allows_it_to_be_written(pip_conf):
    pip_conf.write_text(
        "[global]\nquiet = 1\nindex-url = http://a.invalid\n[install]\nindex_url: http://b.invalid\n"
    )
    assert uv.default_index_url() == "http://b.invalid"


def test_uvs_own_variable_wins_over_pips_settings(pip_conf, monkeypatch):
    pip_conf.write_text("[global]\nindex-url = http://a.invalid\n")
    monkeypatch.setenv("UV_INDEX_URL", "http://b.invalid")
    assert uv.default_index_url() == "http://b.invalid"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no XDG folders")
def test_where_pips_files_disagree_the_one_that_pip_prefers_wins(pip_conf, monkeypatch, tmp_path):
    pip_conf.write_text("[global]\nindex-url = http://preferred.invalid\n")
    (tmp_path / "system/pip").mkdir(parents=True)
    (tmp_path / "system/pip/pip.conf").write_text("[global]\nindex-url = http://system.invalid\n")
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    assert uv.default_index_url() == "http://preferred.invalid"
