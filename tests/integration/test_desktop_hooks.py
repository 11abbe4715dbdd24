"""The parts of a Mac's and Windows' builds that can run on Linux."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from support import servers, wheels
from support.projects import CPU, Wheel
from support.runs import run_of
from wheelyard.agent import compiler_cache, stripping
from wheelyard.agent.job import Job, JobReport, JobSettings, Task
from wheelyard.base import certificates, files, host, process, shell
from wheelyard.building import routes, sdist
from wheelyard.building.routes import before_all, desktop, running
from wheelyard.project.pythons import Python
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.pinned import conda, pypi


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


def with_programs(folder, **scripts):
    for name, text in scripts.items():
        files.write_text(folder / name.replace("_", "-"), shell.script(text), executable=True)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("codesign", "is_stripped"),
    [
        ("echo 'code object is not signed at all' >&2; exit 1", True),
        ("echo 'CodeDirectory flags=0x20002(adhoc,linker-signed)' >&2", True),
        ("echo 'CodeDirectory flags=0x10000(runtime)' >&2", False),
    ],
)
def test_a_mac_strips_nothing_that_has_a_signature_of_its_own(tmp_path, monkeypatch, codesign, is_stripped):
    monkeypatch.setenv("PATH", with_programs(tmp_path, codesign=codesign, strip='echo stripped > "$2"'))
    wheel = wheels.wheel(tmp_path, {"tiny/a.so": b"\xcf\xfa\xed\xfe"})
    monkeypatch.setattr(stripping, "sys", types.SimpleNamespace(platform="darwin"))
    stripping.apply(
        Job(str(tmp_path), str(tmp_path), JobSettings(), Task(strip="debug")), wheel, os.environ, JobReport()
    )
    assert (Wheel(wheel).members["tiny/a.so"] == b"stripped\n") == is_stripped


def test_clang_is_cached_though_no_variable_names_it(tmp_path):
    env = {"PATH": with_programs(tmp_path / "bin", clang="true", ccache="true")}
    job = Job(str(tmp_path), str(tmp_path), JobSettings(ccache="ccache", wrap_compilers=True), Task())
    with compiler_cache.launchers(job, env, JobReport()):
        assert "cache/launcher" in Path(shutil.which("clang", path=env["PATH"])).read_text()


def test_of_a_macs_keychain_only_what_it_trusts_is_passed_on(tmp_path, monkeypatch):
    pems = [f"-----BEGIN CERTIFICATE-----\n{word}\n-----END CERTIFICATE-----" for word in ("GOOD", "BAD")]
    security = f"""[ $1 = verify-cert ] && exec grep -q GOOD "$5"; printf -- '{"".join(pems)}'"""
    monkeypatch.setenv("PATH", with_programs(tmp_path, security=security))
    assert certificates._in_the_systems_store("macos") == pems[:1]


def test_builds_in_containers_are_sized_by_the_engines_memory(tiny, tmp_path, monkeypatch):
    docker = "case $1 in info) echo aarch64 8 1500000000 ;; *) echo linux ;; esac"
    monkeypatch.setenv("PATH", with_programs(tmp_path / "bin", docker=docker))
    monkeypatch.setattr(host, "size", lambda: host.Size(8, 16 * 10**9))
    sizes = []
    for route in ("local", "auto"):
        run = run_of(tiny(), f"--route {route}")
        sizes.append(run.compilers_on(routes.smallest_machine(run, run.plan.cells)))
    assert sizes == [16, 1]


def test_an_older_cibuildwheel_reads_a_windows_backends_settings(tiny):
    made = tiny(
        "[tool.cibuildwheel]\nbefore-build = 'echo'", top='windows.x64 = {}\npins.cibuildwheel = "3.4.1"'
    )
    run = run_of(made)
    settings = cibuildwheel.settings(run, run.plan.cells[0])
    assert (settings.before_build, settings.repair_command) == ("echo", None)


def test_a_nox_that_is_too_old_still_lists_the_projects_own_sessions(tiny):
    made = tiny().append("noxfile.py", "import nox\n\n@nox.session\ndef own(session): pass")
    old = next(servers.from_pypi("nox==2023.4.22").parent.glob("lib/*/site-packages"))
    listed = subprocess.run(
        [sys.executable, "-m", "nox", "-l"],
        cwd=made.root,
        env=os.environ | {"PYTHONPATH": str(old)},
        capture_output=True,
        text=True,
    )
    assert (listed.returncode, "* own" in listed.stdout, "too old" in listed.stderr) == (0, True, True)


@pytest.mark.parametrize("tool", ["delocate", "delvewheel"])
def test_a_repair_tool_is_pinned_for_just_the_pythons_that_it_runs_on(tool):
    (locked,) = importlib.metadata.distributions(name=tool, path=[str(pypi.install(tool, {}).site)])
    for minor in range(8, 15):
        runs = f"3.{minor}" in SpecifierSet(locked.metadata["Requires-Python"])
        expected = f"packages: {tool}=={locked.version}" if runs else "pinned"
        assert desktop._pinning(tool, locked.version, Python(minor)) == expected


def test_a_macs_record_names_delocate_only_where_wheelyard_chooses_it(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", with_programs(tmp_path / "bin", xcrun="echo 15.0"))
    run = run_of(tiny(pythons=("3.8", "3.12"), top="macos.x86_64 = {}"))
    cells = [cell for cell in run.plan.cells if cell.backend.platform.system == "macos"]
    builders = [desktop.DesktopBuilder(run, cell, cell.backend.platform, cell.backend) for cell in cells]
    assert ["delocate" in builder.tools for builder in builders] == [False, True]
