"""Engines that cannot be had here, by what they are known to answer."""

import shutil
from pathlib import Path

import pytest

from wheelyard.base import process
from wheelyard.base.errors import Unavailable
from wheelyard.project.targets import Platform
from wheelyard.toolchains import containers, engine
from wheelyard.toolchains.containers import Mounts
from wheelyard.toolchains.engine import Image

X86_64 = Platform.of("linux", "x86_64")


def answering(monkeypatch, answers):
    """Each key is part of a command."""

    def probe(argv, **_):
        return next((answer for part, answer in answers.items() if part in " ".join(argv)), None)

    monkeypatch.delenv("WHEELYARD_ENGINE", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: True)
    monkeypatch.setattr(process, "probe", probe)


def test_podman_under_dockers_name_is_podman(monkeypatch):
    answering(monkeypatch, {"docker --version": "podman version 4.3.1", " version --format": "4.3.1"})
    assert engine.find().name == "podman"


@pytest.mark.parametrize(
    ("answers", "found"),
    [
        ({"inspect": "sha256:one amd64"}, "one"),
        ({"inspect --format": "sha256:one arm64"}, ""),
        ({"inspect --platform": "sha256:two amd64", "inspect": "sha256:one"}, "two"),
        ({"inspect --format": "sha256:one", "docker run": ""}, "one"),
        ({"inspect --format": "sha256:one"}, ""),
    ],
    ids=["plain", "another platform", "containerd", "older containerd", "older containerd, another platform"],
)
def test_an_image_counts_only_for_its_platform(monkeypatch, answers, found):
    answering(monkeypatch, answers)
    assert engine.Engine("docker").image_id("name", X86_64) == found


def test_a_folder_that_the_engine_does_not_share_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        Image, "run", lambda *_, **__: None
    )  # as Colima, which mounts an empty folder in its place
    image = Image(engine=engine.Engine("docker"), name="name", id="one", platform=X86_64)
    with pytest.raises(Unavailable, match=r"(?s)cannot write in .*jobs.*Share that folder"):
        containers.probe_mounts(image)


def test_a_path_is_that_of_the_innermost_mount():
    both = Mounts({Path("work"): "/work"}, {Path("work/cell/src"): "/project"})
    assert [both.path(Path(name)) for name in ("work/cell/src/a", "work/cell/b")] == [
        "/project/a",
        "/work/cell/b",
    ]
