"""wheelyard itself, on a Windows Python under Wine."""

import os
import subprocess

from support.projects import ROOT, program
from wheelyard.base import cache
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import conda, interpreters, uv
from wheelyard.verify.executors import emulated

# The unit tests of what can differ there: processes, variables, paths, files, line endings and the terminal.
# The rest are about values, or pretend to be each host themselves.
MODULES = [
    "bad_input",
    "base",
    "batch",
    "child_env",
    "ci_files",
    "config",
    "init",
    "job_settings",
    "leaks",
    "manifest_and_store",
    "own_files",
    "own_folders",
    "package_sources",
    "presets",
    "records",
    "requirement_files",
    "schedule",
    "source",
    "terminal",
    "wheel_packing",
]


def test_what_can_differ_passes_on_windows_python():
    program("wine")
    python, pins = Python(12), ROOT / "requirements-dev.txt"

    def fill(folder):
        target = uv.target(python, Platform.parse("win_amd64"))
        uv.run(
            "pip",
            "install",
            *target.options,
            "--target",
            folder,
            "-c",
            pins,
            "-r",
            ROOT / "pyproject.toml",
            "pytest",
            "hypothesis",
            "jsonschema",
            what="uv",
        )

    packages = cache.entry("for-tests-on-windows", pins.read_text(), fill)
    # Wine has no git, so outside CI's rules the tests that need it are skipped.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYT") and name != "CI"}
    env |= emulated.start_wine()
    env |= {"PYTHONPATH": f"Z:{ROOT / 'src'};Z:{packages}"}
    windows = interpreters.executable(interpreters.install(conda.Conda(Config()), python, "win-64"))
    command = [
        "wine",
        windows,
        "-m",
        "pytest",
        *(f"tests/unit/test_{name}.py" for name in MODULES),
        "tests/integration/test_nox.py",
        "-q",
        "-p",
        "no:cacheprovider",
    ]
    done = subprocess.run(
        command, cwd=ROOT, env=env, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == 0 and b" passed" in done.stdout, done.stdout.decode(errors="replace")[-6000:]
