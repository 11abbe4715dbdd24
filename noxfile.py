"""wheelyard's sessions for the example, and those for working on wheelyard itself."""

from __future__ import annotations

import sys

import nox

import wheelyard

wheelyard.register("example")

task = nox.session(venv_backend="none", default=False)


def _python(session: nox.Session, *arguments: str) -> None:
    session.run(sys.executable, *arguments, external=True)


def _pytest(session: nox.Session, marks: str) -> None:
    # Where Python may not write bytecode, each run of Nox would compile every edited module again.
    _python(session, "-m", "compileall", "-q", "src")
    # Three workers keep two processors busy while one waits for an index or an engine.
    side_by_side = ["--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder"]
    _python(session, "-m", "pytest", "-m", f"{marks} and not outside_ci", *(session.posargs or side_by_side))


@task
def tests(session: nox.Session) -> None:
    """Run the unit tests and real local builds. Arguments go to pytest: `-- tests/unit` needs no compiler."""
    _pytest(session, "not system")


@nox.session(name="system-tests", venv_backend="none", default=False)
def system_tests(session: nox.Session) -> None:
    """Run the tests that need root and what .ci/install brings: container engines, Wine and NVIDIA's files."""
    _pytest(session, "system")


@task
def lint(session: nox.Session) -> None:
    """Run ruff, mypy for each system, and import-linter."""
    _python(session, "-m", "ruff", "check")
    _python(session, "-m", "ruff", "format", "--check")
    for system in ("linux", "darwin", "win32"):
        _python(session, "-m", "mypy", f"--platform={system}", f"--cache-dir=.mypy_cache/{system}")
    _python(session, "-c", "from importlinter.cli import lint_imports_command as run; run()")


@task
def generate(session: nox.Session) -> None:
    """Write the reference pages, the JSON Schema and the tests' golden CI files."""
    _python(session, "scripts/generate_reference.py")
    with session.chdir("tests"):
        _python(session, "-m", "support.golden")


@task
def locks(session: nox.Session) -> None:
    """Resolve the pinned tools afresh."""
    _python(session, "scripts/refresh_locks.py")


@task
def bench(session: nox.Session) -> None:
    """Time wheelyard beside cibuildwheel. `-- --help` lists the benchmarks."""
    _python(session, "-m", "benchmarks", *session.posargs)


@task
def projects(session: nox.Session) -> None:
    """Take real projects from the package index through init, build, audit and verify."""
    _python(session, "-m", "benchmarks.real_projects", *session.posargs)


@task
def audits(session: nox.Session) -> None:
    """Audit the newest wheels of popular projects from the package index."""
    _python(session, "-m", "benchmarks.real_wheels", *session.posargs)


@task
def architectures(session: nox.Session) -> None:
    """Build and test in an i686 container and an emulated one. It needs root, .ci/install and qemu-user-static."""
    _python(session, "-m", "scripts.stand_ins", "i686", "ppc64le")
    _python(session, "-m", "pytest", "-m", "outside_ci", "tests/system/test_other_architectures.py")


@task
def hosts(session: nox.Session) -> None:
    """Run wheelyard itself on a Windows Python under Wine, and on arm64 Linux under qemu. It needs .ci/install."""
    _python(session, "-m", "scripts.stand_ins", "manylinux_2_28")
    _python(session, "-m", "pytest", "-m", "outside_ci", "tests/system/test_hosts.py", *session.posargs)


@task
def gpu(session: nox.Session) -> None:
    """Build all of the example's Linux cells, and load TensorRT from NVIDIA's own package. It needs .ci/install."""
    _python(session, "-m", "pytest", "-m", "outside_ci", "tests/system/test_gpu.py")


@task
def workflows(session: nox.Session) -> None:
    """Run the generated GitHub workflow with act, through every case. CI runs only a pull request and a tag."""
    _python(session, "-m", "pytest", "-m", "", "tests/system/test_workflow_runs.py", *session.posargs)


@task
def migrations(session: nox.Session) -> None:
    """Run init on real projects from the package index, and compare its plan with their last releases."""
    _python(session, "-m", "benchmarks.migrations", *session.posargs)
