"""Each named input of verify's key and of the gate's is changed in turn. A key that gains an input with no case here fails a test."""

import dataclasses

import pytest
import tomlkit

from support import wheels
from support.projects import presets
from support.runs import run_of
from wheelyard.base import installation
from wheelyard.records import step_keys
from wheelyard.records.keys import Key
from wheelyard.records.record import Artifact
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.verify import scenarios, test_run
from wheelyard.verify.executors.executor import Executor
from wheelyard.verify.resolution import Resolution
from wheelyard.verify.subjects import WheelUnderTest

pytestmark = pytest.mark.needs_git

TABLES = """
defines.A = "{sdk}"
environment.A = "{sdk}"
environment-pass = ["GIVEN"]
linux.cpu.preset = "release"
dependencies.sdk = {{ archive = "https://example.invalid/sdk.zip", sha256 = "{zeros}" }}
native.release.tests.shell = {{ command = "check {{junit}}" }}
manifest.rebuild-on-number = true
verify = {{ command = "check", environment-pass = ["GIVEN"], environment.DATA = "{sdk}" }}
"""


class PlainExecutor(Executor):
    name = ""

    def resolver_target(self):
        return None


class World:
    """A project that uses every kind of input, and all that is around it."""

    def __init__(self, fake_builds, folder, monkeypatch):
        self.patch = monkeypatch
        tables = TABLES.format(sdk=(folder / "sdk").as_posix(), zeros="0" * 64)
        self.builds = fake_builds(tables, files={"CMakePresets.json": presets(), "../sdk/a.h": ""})
        self.made = self.builds.made
        self.links = folder / "links"
        self.options = []
        self.cibuildwheel = {}
        self.pins = {"dependency": "dep==1.0", "test-requirement": "runner==1.0"}
        self.executor = PlainExecutor()
        for name in ("dep", "runner"):
            wheels.wheel(self.links, name=name)
        variables = {"UV_FIND_LINKS": self.links, "CIBW_TEST_SKIP": "a"}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(cibuildwheel, "settings", lambda *_: CibuildwheelSettings(**self.cibuildwheel))

    def set(self, path, value):
        document = tomlkit.parse(self.made.read("pyproject.toml")).unwrap()
        table = document["tool"]["wheelyard"]
        *parents, name = path.split(".")
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
        self.made.write({"pyproject.toml": tomlkit.dumps(document)})

    def key(self, step):
        run = run_of(self.made, self.options)
        plan, cell = run.plan, run.plan.cells[0]
        if step == "gate":
            return step_keys.for_wheel(run, cell.backend)
        wheel = wheels.wheel(run.workspace.wheelhouse, name="tiny")
        subject = WheelUnderTest(Artifact.of(wheel), cell, cell.backend.platform)
        tests = test_run.TestRun(run, subject, plan.scenarios[0], self.executor)
        resolved = Resolution([self.pins["dependency"]], [self.pins["test-requirement"]])
        return scenarios.cache_key(tests, resolved)


def setting(path, value):
    return lambda world: world.set(path, value)


def variable(name, value="other"):
    return lambda world: world.patch.setenv(name, value)


def option(*words):
    return lambda world: world.options.extend(words)


def file(name, text="other"):
    return lambda world: world.made.write({name: text})


def git(*arguments):
    return lambda world: world.made.git(*arguments)


def pin(kind):
    return lambda world: world.pins.update({kind: world.pins[kind].replace("1.0", "2.0")})


def rebuilt(name):
    return lambda world: wheels.wheel(world.links, {"new.py": ""}, name=name)


def from_cibuildwheel(name, value):
    return lambda world: world.cibuildwheel.update({name: value})


OWN_CODE = {
    "wheelyard": lambda world: world.patch.setattr(installation, "code_digest", lambda *_: "a new audit rule")
}
SOURCE = {"source": file("core/value.h")}
CHANGES = {
    "verify": {
        **SOURCE,
        **OWN_CODE,
        "passed:GIVEN": variable("GIVEN"),
        "test-setting:": setting("verify.timeout", 1),
        "scenario:": setting("verify.scenarios.min.requires", ["more"]),
        "suite": from_cibuildwheel("before_test", "x"),
        "executor": lambda world: setattr(world.executor, "name", "another GPU"),
        "dependency:dep": pin("dependency"),
        "dependency-file:dep": rebuilt("dep"),
        "test-requirement:runner": pin("test-requirement"),
        "test-requirement-file:runner": rebuilt("runner"),
        "cibuildwheel-variable:CIBW_TEST_SKIP": variable("CIBW_TEST_SKIP"),
    },
    "gate": {
        **SOURCE,
        "commit": git("commit", "--allow-empty", "--message=more"),
        "settings": option("-DB=1"),
        "build-type": option("--build-type=Debug"),
        "name": setting("linux.cpu.distribution", "other"),
        "nightly": option("--nightly"),
        "tags": git("tag", "v2.0"),
        "branch": git("switch", "--create", "topic"),
        "rules": lambda world: world.patch.setattr(step_keys, "_CURRENT_RULES", Key({"rules": "next"})),
    },
}
NEED_A_COMMIT = ("commit", "nightly", "tags", "branch")


@pytest.fixture
def world(fake_builds, tmp_path, monkeypatch):
    return World(fake_builds, tmp_path, monkeypatch)


def matches(case, name):
    """A case that ends in a colon stands for every input of that kind."""
    return name.startswith(case) if case.endswith(":") else name == case


@pytest.mark.parametrize(("step", "case"), [(step, case) for step in CHANGES for case in CHANGES[step]])
def test_an_input_changes_its_key(world, step, case):
    if case in NEED_A_COMMIT:
        world.made.commit().git("tag", "nightly")
    before = dataclasses.replace(world.key(step), source_files={})
    CHANGES[step][case](world)
    after = world.key(step)
    assert after.digest != before.digest
    assert any(matches(case, name) for name in after.differences(before))


@pytest.mark.parametrize("step", CHANGES)
def test_every_input_has_a_case_and_none_changes_by_itself(world, step):
    world.made.commit()
    key = world.key(step)
    assert [name for name in key.inputs if not any(matches(case, name) for case in CHANGES[step])] == []
    assert world.key(step) == key
