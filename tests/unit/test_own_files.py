"""wheelyard deletes only what it made, and keeps its own files out of the source."""

import os

import pytest

from support.projects import Project
from support.runs import run_of, run_session
from wheelyard.base import cache

OTHERS = ["notes.txt", "pip/http/a", "uv/b", "ccache/c", "store/d/e", "removed/f", "wine/system.reg"]


@pytest.fixture
def shared_cache(tmp_path, monkeypatch):
    """A cache folder where other programs keep things, some under the names that wheelyard uses."""
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "shared"))
    return Project(tmp_path / "shared").write(dict.fromkeys(OTHERS, "theirs")).root


def theirs(folder):
    return [name for name in OTHERS if (folder / name).exists()]


def test_clean_frees_only_what_wheelyard_made(tiny, shared_cache):
    ours = [
        cache.entry("tool", 1, lambda folder: None),
        cache.subfolder("zig"),
        cache.subfolder("cibuildwheel"),
    ]
    cache.subfolder("uv")
    assert run_session(tiny(), "clean", "--free all").passed
    assert theirs(shared_cache) == OTHERS
    assert [folder for folder in ours if folder.exists()] == []


def test_trimming_frees_only_what_wheelyard_made(shared_cache):
    cache.subfolder("uv")
    with cache.kept_within(1):
        pass
    assert theirs(shared_cache) == OTHERS


def test_only_our_own_partial_files_are_swept_up(tiny):
    made = tiny(files={"wheelhouse/.12-34.partial": "", "wheelhouse/.video.partial": ""})
    run_session(made, "status")
    assert [path.name for path in made.wheelhouse.glob("*.partial")] == [".video.partial"]


@pytest.mark.parametrize("place", ["cache", "."])
def test_a_cache_inside_the_project_is_not_source(tiny, monkeypatch, place):
    made = tiny()
    monkeypatch.setenv("WHEELYARD_CACHE", str(made.root / place))
    before = run_of(made).source().files
    cache.entry("tool", 1, lambda folder: (folder / "program").write_text(""))
    assert run_of(made).source().files == before


posix_names = pytest.mark.skipif(os.name == "nt", reason="Windows allows few of these in a name")


@posix_names
@pytest.mark.parametrize("name", ["a$b", "run-10:30", "a;b", "c#"])
def test_a_project_whose_path_build_tools_cannot_take_is_built_in_the_cache(tmp_path, shared_cache, name):
    work = run_of(Project.tiny(tmp_path / name)).workspace.work
    assert work.parent == shared_cache / "work"
    assert name not in work.name


@posix_names
def test_a_cache_whose_path_build_tools_cannot_take_is_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "a:b"))
    assert "has :, which build tools cannot take" in run_session(tiny(), "wheels-linux").data["error"]
