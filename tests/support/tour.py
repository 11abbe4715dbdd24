"""A tiny project that goes through every session, and leaves a record of every kind and outcome."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from support import servers, wheels
from support.projects import CMAKE, Project, presets

TABLES = """
[tool.scikit-build]
wheel.py-api = "cp312"

[tool.wheelyard.linux.cpu]
platform = "manylinux2014_x86_64"
preset = "release"
defines.EXTRA = 1
environment.GREETING = "hello"
dependencies = ["package"]
components = ["core"]

[tool.wheelyard.linux.arm64]
platform = "manylinux2014_aarch64"
pythons = ["3.12"]

[tool.wheelyard.linux.broken]
distribution = "tiny-broken"
pythons = ["3.12"]
defines.BROKEN = true

[tool.wheelyard.linux.gpu]
distribution = "tiny-gpu"
pythons = ["3.12"]
cuda = "10.1"
dockerfile.file = "Dockerfile"

[tool.wheelyard.macos.x86_64]
pythons = ["3.12"]

[tool.wheelyard.dependencies.package]
nuget = "Package"
version = "nightly"
feed = "../feed"
folders.include = "include"

[tool.wheelyard.native.release]
keep-tests = true
tests.shell = { command = "{build}/check && echo 1 ok", passed-pattern = '(\\d+) ok' }

[tool.wheelyard.verify]
command = "python -m unittest discover -s {project}/tests"
find-links = ["../links"]
scenarios.next = { advisory = true, command = "false", backends = ["cpu"] }

[tool.wheelyard.components.core]
paths = ["core/**"]

[tool.wheelyard.docs.main]
command = "echo Tiny > {output}/index.html"

[tool.wheelyard.ci]
install = ["./wheelyard"]
waive = ["linux.gpu"]
"""
# The sessions in order, with their options.
STOPS = [
    ("plan", ""),
    ("doctor", ""),
    ("affected", ""),
    ("images", ""),
    ("native", ""),
    ("wheels-linux", ""),
    ("wheels-macos", ""),
    ("wheels-windows", ""),
    ("sdist", ""),
    ("verify", ""),
    ("floors", "--backend linux.cpu --python 3.12"),
    ("docs", ""),
    ("status", ""),
    ("publish", "--backend linux.cpu --partial --repository staging"),
    ("manifest", ""),
    ("ci", ""),
    ("clean", ""),
]
# Where a JSON object's keys are names of things, such as packages, and not fields.
_NAMED_BY_DATA = ("tools", "toolchain", "versions", "installed", "tests", "components", "cache_inputs")
_JSON_TYPES = {list: "list", dict: "object", bool: "boolean", int: "number", float: "number", str: "string"}


def project(folder, index_url):
    repository = (
        f'repositories.staging = {{ upload-url = "{index_url}/", index-url = "{index_url}/simple/" }}'
    )
    files = {
        "CMakeLists.txt": CMAKE + 'if(BROKEN)\n  message(FATAL_ERROR "broken on purpose")\nendif()\n',
        "CMakePresets.json": presets(CMAKE_BUILD_TYPE="MinSizeRel"),
        "Dockerfile": "FROM scratch\nCOPY check.c /\n",
        "../feed/Package.1.0.0.nupkg": wheels.nupkg("Package", "1.0.0", {"include/package.h": ""}),
    }
    wheels.wheel(folder / "links", name="wheelyard_test_a")
    made = Project.tiny(folder / "tiny", TABLES, pythons=("3.12", "3.13"), top=repository, files=files)
    return made.replace("pyproject.toml", "dependencies = []", 'dependencies = ["wheelyard-test-a"]').commit()


def answer(made, session, options=""):
    """A session's JSON, whether it passes or not."""
    run = made.run(session, options)
    assert run.stdout, run.stderr
    return json.loads(run.stdout)


def take(folder):
    """Run every session. Gives the project, and each session's JSON. The store is `folder/store`."""
    with servers.serving(lambda request: (404, b"")) as index_url:
        made = project(folder, index_url)
        reports = {session: answer(made, session, options) for session, options in STOPS}
    shutil.rmtree(made.root / ".github")
    shutil.rmtree(made.wheelhouse / "logs")  # they name this machine's folders
    (folder / "store").mkdir()
    reports["store"] = answer(made, "store", ["--store", folder / "store", "--backend=linux.cpu"])
    answer(made, "manifest")
    command = [Path(sys.executable).with_name("wheelyard"), "audit", "--json", made.wheels[0]]
    reports["wheelyard audit"] = json.loads(subprocess.check_output(command, cwd=folder))
    return made, reports


def fields(value, path=""):
    """Every field of a JSON value as a dotted path, and again with its type unless it is null."""
    found = {path}
    if value is not None:
        found.add(f"{path}: {_JSON_TYPES[type(value)]}")
    if isinstance(value, list):
        for item in value:
            found |= fields(item, f"{path}[]")
    if isinstance(value, dict):
        named_by_data = path.rpartition(".")[2] in _NAMED_BY_DATA
        for name, item in value.items():
            found |= fields(item, f"{path}.*" if named_by_data else f"{path}.{name}")
    return found
