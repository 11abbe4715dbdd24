"""Where packages come from. That uv then agrees with pip is tested in tests/integration/test_indexes.py."""

import os
import sys
import tomllib

import pytest

from support import wheels
from wheelyard.base import cache, files, host, process
from wheelyard.toolchains.pinned import package_sources, uv
from wheelyard.toolchains.pinned.package_sources import PackageSources

A, B, C = (f"http://{letter}.invalid" for letter in "abc")


def test_pips_settings_are_read_however_pip_allows_them_to_be_written(pip_conf, tmp_path):
    pip_conf.write_text(
        f"[global]\nquiet = 1\nindex-url = {C}\nfind-links =\n  {tmp_path.as_uri()}\n  {tmp_path.as_uri()}/gone\n"
        f"[install]\nindex_url: {B}\nextra-index-url = {A}\n"
    )
    assert package_sources.user_sources() == PackageSources((A, B), (tmp_path.as_uri(),), uses_pypi=False)


def test_uvs_own_variables_win_over_pips_main_index_and_add_to_its_others(pip_conf, monkeypatch):
    pip_conf.write_text(f"[global]\nindex-url = {C}\nextra-index-url = {A}\n")
    monkeypatch.setenv("UV_INDEX_URL", B)
    monkeypatch.setenv("UV_INDEX", "my-own=http://d.invalid")
    monkeypatch.setenv("UV_INDEX_MY_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_OWN_PASSWORD", "p/w")
    assert package_sources.user_sources().indexes == ("http://me:p%2Fw@d.invalid", A, B)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no XDG folders")
def test_where_pips_files_disagree_the_one_that_pip_prefers_wins(pip_conf, tmp_path):
    pip_conf.write_text(f"[global]\nindex-url = {A}\n")
    files.write_text(tmp_path / "system/pip/pip.conf", f"[global]\nindex-url = {B}\n")
    assert package_sources.user_sources().indexes == (A,)


@pytest.mark.parametrize(
    ("sources", "indexes", "no_index"),
    [
        (PackageSources((A,)), [{"url": A}], None),
        (PackageSources((A, B), uses_pypi=False), [{"url": A}, {"url": B, "default": True}], None),
        (PackageSources(uses_pypi=False), None, True),
    ],
)
def test_uv_asks_pypi_only_if_pip_would(sources, indexes, no_index):
    settings = tomllib.loads(sources.uv_config())
    assert (settings.get("index"), settings.get("no-index")) == (indexes, no_index)


def test_a_local_wheel_that_is_built_again_under_its_old_version_is_told_apart(tmp_path):
    sources = PackageSources().adding([], [str(tmp_path)])
    wheels.wheel(tmp_path, name="other")
    wheels.wheel(tmp_path, name="my_tool")
    before = sources.local_files({"my-tool": "1.0"})
    wheels.wheel(tmp_path, {"new.py": ""}, name="my_tool")
    assert list(before) == ["my-tool"]
    assert sources.local_files({"my-tool": "1.0"}) != before


@pytest.mark.parametrize(
    "output",
    [
        "error: No solution found when resolving dependencies",
        "error: Failed to fetch: file:///folder/six/",
        "error: Failed to build `six`\n  urllib.error.URLError: timed out",
    ],
)
def test_not_every_failure_of_uv_is_the_indexs(output):
    assert uv.index_error_in(output) is None


@pytest.mark.parametrize(("lost", "kept"), [("damaged.py", ["whole.py"]), ("", [])])
def test_uvs_cache_heals_when_it_has_lost_a_file_or_a_whole_package(tmp_path, monkeypatch, lost, kept):
    if host.WINDOWS and process.probe([uv.executable(), "--version"]) is None:
        pytest.skip("uv does not start under Wine 8")
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path))
    paths = [wheels.wheel(tmp_path / "links", {f"{name}.py": ""}, name=name) for name in ("whole", "damaged")]
    install = [uv.executable(), "pip", "install", "--no-config", "--no-index", f"--python={sys.executable}"]
    install += [f"--cache-dir={cache.subfolder('uv')}", *paths]
    process.run([*install, f"--target={tmp_path / 'first'}"])
    assert cache.discard_damaged_uv_packages() == []

    (module,) = tmp_path.glob("uv/archive-v*/*/damaged.py")
    if not lost and host.WINDOWS:
        pytest.skip("uv makes no symbolic links on Windows")
    files.remove(module.parent / lost)
    assert cache.discard_damaged_uv_packages() == ["uv"]
    assert [path.name for path in tmp_path.glob("uv/archive-v*/*/*.py")] == kept
    assert cache.subfolder("uv") in cache.own_subfolders()
    process.run([*install, f"--target={tmp_path / 'second'}"])
    assert (tmp_path / "second/damaged.py").exists()
