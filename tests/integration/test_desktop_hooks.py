"""The parts of a Mac's and Windows' builds that can run on Linux."""

import os
import subprocess
import sys

from support.projects import CPU
from support.runs import run_of
from wheelyard.base import process
from wheelyard.building import sdist
from wheelyard.building.routes import before_all, running
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.pinned import conda


def test_before_all_runs_once_for_cells_that_build_side_by_side(tiny, tmp_path):
    hook = f"mkdir {{package}}/made && echo $WORD >> {tmp_path}/ran"
    made = tiny(f'{CPU}[tool.cibuildwheel]\nenvironment.WORD = "$(echo once)"\nbefore-all = "{hook}"\n')
    run = run_of(made)
    settings, source = (
        cibuildwheel.settings(run, run.plan.cells[0]),
        sdist.users_tree(run),
    )
    prepared = process.map_in_threads(
        lambda _: before_all.on_host(run, settings, source, os.environ), range(3), 3
    )
    assert (prepared[0].after_hook / "made").is_dir()
    assert (tmp_path / "ran").read_text() == "once\n"
    assert not (made.root / "made").exists()


def test_a_build_without_isolation_sees_what_before_build_installed(tmp_path):
    """cibuildwheel starts the agent in a temporary environment, which is where its hooks install."""
    for name in ("outer", "inner"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
    next(tmp_path.glob("outer/lib/*/site-packages")).joinpath("from_hook.py").touch()
    share = "import sys, pathlib, wheelyard_agent.venv as v; v.share_own_packages(pathlib.Path(sys.argv[1]))"
    inner = tmp_path / "inner/bin/python"
    subprocess.run(
        [tmp_path / "outer/bin/python", "-Bc", share, inner], cwd=running.agent_folder(), check=True
    )
    assert subprocess.run([inner, "-c", "import from_hook"]).returncode == 0


def test_a_library_that_lost_its_links_gets_its_names_back(tmp_path, compile_c):
    (tmp_path / "libzstd.so.1.5.7").write_bytes(compile_c("int f;", "-Wl,-soname,libzstd.so.1"))
    conda.restore_library_links(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "libzstd.so",
        "libzstd.so.1",
        "libzstd.so.1.5.7",
    ]
