"""When `auto` may take the local route, and what is then said of it."""

import pytest

from support.projects import LINUX
from support.runs import run_of
from wheelyard.base import host
from wheelyard.base.errors import Unavailable
from wheelyard.building import routes
from wheelyard.toolchains import cibuildwheel
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings

pytestmark = pytest.mark.skipif(not host.glibc(), reason="the local route needs Linux")


@pytest.fixture
def builder_of(tiny, monkeypatch):
    monkeypatch.setenv("WHEELYARD_ENGINE", "no-such-engine")

    def choose(top="", options="", cibuildwheel_image=""):
        monkeypatch.setattr(
            cibuildwheel, "settings", lambda *_: CibuildwheelSettings(image=cibuildwheel_image)
        )
        run = run_of(tiny("", top=LINUX + top), options)
        return routes.builders(run, run.plan.cells[0])[0]

    return choose


@pytest.mark.parametrize(
    "naming",
    [
        {"top": 'linux.cpu.image = "example.invalid/mine"'},
        {"top": 'linux.cpu.dockerfile.file = "Dockerfile"'},
        {"options": "--image example.invalid/mine"},
        {"cibuildwheel_image": "example.invalid/mine"},
    ],
    ids=["image", "dockerfile", "--image", "cibuildwheel's"],
)
def test_a_named_image_never_falls_back(builder_of, naming):
    with pytest.raises(Unavailable, match="no container engine"):
        builder_of(**naming)


@pytest.mark.parametrize("image", ["", "manylinux2014", "example.invalid/pypa/manylinux2014_x86_64:2025"])
def test_one_of_pypas_images_falls_back_with_a_note(builder_of, image):
    assert builder_of(cibuildwheel_image=image).notes == [
        "it took the local route, since no container engine answers"
    ]


def test_the_local_route_notes_the_image_that_it_did_not_use(builder_of):
    builder = builder_of('linux.cpu.image = "example.invalid/mine"', "--route local")
    assert builder.notes == ["it was built by the local route, and not in example.invalid/mine"]
