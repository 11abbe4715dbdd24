"""Which engine and which login a backend's Dockerfile gets."""

import pytest

from support import hosts
from support.projects import LINUX
from support.runs import run_of
from wheelyard.base.errors import Unavailable
from wheelyard.building.routes import images
from wheelyard.toolchains import cibuildwheel, engine
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings


@pytest.fixture
def made(tiny, monkeypatch):
    hosts.pretend(monkeypatch, "linux", "x86_64", ["docker"])
    table = 'linux.cpu.dockerfile = { file = "Dockerfile", repository = "own.invalid/tiny" }'
    return tiny("", top=LINUX + table, files={"Dockerfile": "FROM scratch"})


@pytest.mark.parametrize(("options", "registries"), [("", ["own.invalid"]), ("--image other.invalid/a", [])])
def test_the_login_goes_only_to_the_dockerfiles_own_registry(made, monkeypatch, options, registries):
    logins = []
    monkeypatch.setattr(engine.Engine, "image_id", lambda *_: "")
    monkeypatch.setattr(engine.Engine, "pull", lambda *_: None)
    monkeypatch.setattr(engine.Engine, "log_in", lambda self, image: logins.append(image.partition("/")[0]))
    run = run_of(made, options)
    with pytest.raises(Unavailable):
        images.for_cell(run, run.plan.cells[0], pull=True, retry_failed_pull=True)
    assert logins == registries


def test_an_image_is_built_by_the_engine_that_its_wheels_use(made, monkeypatch):
    asked_for = []
    monkeypatch.setattr(cibuildwheel, "settings", lambda *_: CibuildwheelSettings(engine="podman"))
    monkeypatch.setattr(engine, "find", lambda name: asked_for.append(name) or engine.Engine(name))
    monkeypatch.setattr(engine.Engine, "log_in", lambda *_: None)
    run = run_of(made)
    assert images.build_dockerfile(run, run.plan.backends[0]).passed
    assert asked_for == ["podman"]
