"""Images that a project names or builds, and how they decide the route."""

import os
import re
import subprocess

from support import servers
from support.projects import CPU, NO_SDIST, UNITTEST


def test_an_image_is_built_once_for_its_inputs_and_used(quick, image):
    dockerfile = f"FROM {image}\nARG WORD\nCOPY value.h /opt/extra/\nENV CPATH=/opt/extra WORD=$WORD\n"
    table = f'dockerfile = {{ file = "ci/Dockerfile", arguments.WORD = "{os.urandom(4).hex()}" }}\n'
    made = quick(
        CPU + table + UNITTEST, files={"ci/Dockerfile": dockerfile, "ci/value.h": "#define VALUE 9\n"}
    )
    (made.root / "core/value.h").unlink()
    assert "nox -s images" in made.build("--route cibuildwheel", fails=True).stderr
    runs = [
        made.append(name, "").nox("images").report["images"][0]["details"]
        for name in ("module.c", "module.c", "ci/value.h")
    ]
    try:
        assert [run["built"] for run in runs] == [True, False, True] and runs[0]["image"] != runs[2]["image"]
        made.build("--route cibuildwheel")
        assert made.evaluate() == "9"
    finally:
        subprocess.run(["podman", "rmi", runs[0]["image"], runs[2]["image"]], check=False)


def test_a_dockerfile_can_start_from_the_image_that_cibuildwheel_pins(tiny, image):
    table = 'dockerfile = { file = "Dockerfile", arguments.BASE = "{pypa-image}" }\n'
    made = tiny(CPU + table, files={"Dockerfile": "FROM scratch\nARG BASE\nLABEL base=$BASE\n"})
    name = made.nox("images").report["images"][0]["details"]["image"]
    label = subprocess.check_output(
        ["podman", "image", "inspect", "--format={{.Labels.base}}", name], text=True
    )
    subprocess.run(["podman", "rmi", name], check=True)
    assert re.search(r"/manylinux2014_x86_64(:\d|@sha256:)", label)


def test_python_38_takes_the_older_cibuildwheel(tiny, image):
    made = tiny(pythons=("3.8",), top=NO_SDIST)
    assert (
        made.build(f"--route auto --image {image}")
        .cells["cp38-linux-cpu"]["tools"]["cibuildwheel"]
        .startswith("3.")
    )


def test_a_backends_own_image_that_cannot_be_pulled_is_not_built_locally(tiny, image):
    made = tiny(f'{CPU}image = "127.0.0.1:{servers.free_port()}/absent"\n')
    assert "cannot get 127.0.0.1" in made.build("--route auto", fails=True).stderr
    assert made.wheels == []


def test_plan_pulls_no_image(tiny, image):
    absent = f"127.0.0.1:{servers.free_port()}/absent"
    run = tiny().nox("plan", f"--route auto --image {absent}")
    assert "the first build will try to pull it" in run.stderr and "pulling" not in run.stderr
    assert run.report["cells"][0]["route"] == "cibuildwheel"
