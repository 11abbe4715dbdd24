"""What each release wrote and offered, kept in `tests/data/release-N`.

To pin a release, run this module from `tests/` with that release's own Python environment:

    python -m support.releases data/release-3

`release-1` is 0.1.0, and `release-2` is 0.2.0.
"""

import dataclasses
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import wheelyard
from support import tour
from support.projects import ROOT, Project
from wheelyard.audit.kinds import KINDS
from wheelyard.project import options, reader, reference
from wheelyard.project.config import Config
from wheelyard.project.options import SESSIONS

RELEASES = sorted((ROOT / "tests/data").glob("release-*"))
# The options with which each release's own `status` was asked about its wheelhouse.
STATUS_OPTIONS = [
    "",
    "--backend linux.cpu",
    "--backend linux.arm64 --backend macos.x86_64 --waive macos.x86_64",
    "--python 3.13",
    "--preset release",
    "--backend linux.cpu --build-type Debug",
    "--backend linux.cpu -DEXTRA=2",
]
# Those that wheelyard reads, and those that it sets for a project's builds and tests.
_VARIABLES = {
    "read": [
        "WHEELYARD_CACHE",
        "WHEELYARD_CI_OPTIONS",
        "WHEELYARD_CI_TAGS",
        "WHEELYARD_CONDA_MIRROR",
        "WHEELYARD_ENGINE",
        "WHEELYARD_IMAGE",
        "WHEELYARD_NVIDIA_MIRROR",
        "WHEELYARD_OPTIONS",
        "WHEELYARD_PLACE",
        "WHEELYARD_REGISTRY_PASSWORD",
        "WHEELYARD_REGISTRY_USERNAME",
        "WHEELYARD_ROUTE",
        "WHEELYARD_STORE",
    ],
    "for builds": ["CI_BUILD_DEV_TAG", "CI_BUILD_NUMBER", "CIBUILDWHEEL", "CIBUILDWHEEL_BUILD_IDENTIFIER"],
    "for shells": ["WHEELYARD_BUILD_DIR"],
    "for tests": ["WHEELYARD_EXECUTOR", "WHEELYARD_SCENARIO"],
}


def read(release, name):
    return json.loads((release / name).read_text("utf-8"))


def _accepted_values(schema, definitions, path):
    """Each key of the config, with each type or value that it takes."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for alternative in schema.get("anyOf", ()):
        yield from _accepted_values(alternative, definitions, path)
    for choice in schema.get("enum", ()):
        yield f"{path} = {choice}"
    if "type" in schema:
        yield f"{path}: {schema['type']}"
    if "items" in schema:
        yield from _accepted_values(schema["items"], definitions, f"{path}[]")
    if isinstance(schema.get("additionalProperties"), dict):
        yield from _accepted_values(schema["additionalProperties"], definitions, f"{path}.*")
    for name, inner in schema.get("properties", {}).items():
        yield from _accepted_values(inner, definitions, f"{path}.{name}")


def _defaults(hint, path):
    if not dataclasses.is_dataclass(hint):
        for argument in getattr(hint, "__args__", ()):
            yield from _defaults(argument, path)
        return
    for name, key in reader.keys(hint).items():
        if key.required:
            continue
        default = key.field.default
        yield f"{path}.{name} = {'{}' if default is dataclasses.MISSING else json.dumps(default)}"
        yield from _defaults(key.hint, f"{path}.{name}")


def _command_options(command):
    code = f"import wheelyard.cli; wheelyard.cli.main(['{command}', '--help'])"
    usage = subprocess.check_output([sys.executable, "-c", code], text=True)
    return [f"{command} {option}" for option in _options_in(usage)]


def _options_in(usage):
    return re.findall(r"(?m)^  (?:-h, )?(--[\w-]+(?: [A-Z_=]+)?)(?:$|  )", usage)


def interface():
    """Every name that users may rely on, as lines that a later release may only add to."""
    schema = reference.schema()
    parameters = inspect.signature(wheelyard.register).parameters.values()
    return {
        "sessions": list(SESSIONS),
        "options": _options_in(options.usage()),
        "commands": _command_options("init") + _command_options("audit"),
        "config keys": list(_accepted_values(schema, schema["definitions"], "tool.wheelyard")),
        "config defaults": list(_defaults(Config, "tool.wheelyard")),
        "finding ids": list(KINDS),
        "exports": list(wheelyard.__all__),
        "register()": [f"{item.name} = {item.default!r}, {item.kind.description}" for item in parameters],
    }


def pin(target):
    def write(name, value):
        (target / name).write_text(json.dumps(value, indent=1) + "\n", "utf-8")

    with tempfile.TemporaryDirectory() as name:
        made, reports = tour.take(Path(name))
        left_out = shutil.ignore_patterns(".git", ".gitignore", ".lock", ".nox", ".wheelyard", "__pycache__")
        shutil.copytree(made.root, target / "project", ignore=left_out)
        shutil.copytree(Path(name, "store"), target / "store", ignore=left_out)
        kept = Project(target / "project").copy(Path(name, "kept"))
        write("status.json", {given: tour.answer(kept, "status", given) for given in STATUS_OPTIONS})
    write("interface.json", interface())
    write("variables.json", _VARIABLES)
    write("json-fields.json", {session: sorted(tour.fields(report)) for session, report in reports.items()})


if __name__ == "__main__":
    pin(Path(sys.argv[1]).resolve())
