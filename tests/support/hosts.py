"""Other hosts than this one, for tests of what wheelyard chooses there."""

import shutil

from wheelyard.base import host, process
from wheelyard.base.errors import Unavailable
from wheelyard.toolchains import engine
from wheelyard.toolchains.engine import Image, ImageFacts
from wheelyard.toolchains.pinned.catalogue import Catalogue
from wheelyard.toolchains.pinned.conda import Conda

_ANSWERS = {"nvidia-smi": "GPU 0: Tesla T4 (UUID: GPU-0)", "arch": "", "xcrun": "clang 17", "pkgutil": ""}
_IN_THE_IMAGE = ["/opt/python/cp312-cp312", "/opt/python/pp311-pypy311_pp80"]


def pretend(monkeypatch, system, arch, programs=()):
    """A host with only some programs. Its `docker` has every image, and emulates every processor."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(host, "system", lambda: system)
    monkeypatch.setattr(host, "arch", lambda: arch)
    monkeypatch.setattr(host, "glibc", lambda: (2, 31) if system == "linux" else None)
    monkeypatch.setattr(shutil, "which", lambda name: name in programs)
    monkeypatch.setattr(
        process, "probe", lambda argv, **_: _ANSWERS.get(argv[0]) if argv[0] in programs else None
    )
    monkeypatch.setattr(Conda, "_has", lambda self, packages: "3.99" not in packages.key)
    monkeypatch.setattr(
        Catalogue,
        "pinned_image",
        lambda self, platform, name, _: f"example.invalid/{name or platform.policy}_{platform.arch}",
    )

    def find(preferred="docker"):
        if "docker" not in programs:
            raise Unavailable("no container engine answers", "Start Docker or Podman.")
        return engine.Engine("docker")

    monkeypatch.setattr(engine, "find", find)
    monkeypatch.setattr(engine.Engine, "image_id", lambda *_: "an-id")
    monkeypatch.setattr(engine.Engine, "can_run", lambda *_: True)
    monkeypatch.setattr(Image, "facts", lambda self: ImageFacts([], _IN_THE_IMAGE, False, ""))
    monkeypatch.setattr(Image, "run", lambda *_, **__: None)
