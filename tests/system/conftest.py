import pytest

from support import servers
from support.projects import need, stand_in
from wheelyard.base import cache


@pytest.fixture(scope="session")
def musl_image():
    return stand_in("localhost/wheelyard-test-musl")


@pytest.fixture(scope="session")
def nvidia_mirror():
    """The address of NVIDIA's downloads on loopback, and the table that a project needs to take them."""
    folder = cache.root() / "nvidia-stand-in"
    need((folder / "settings.toml").exists(), "the mirror of NVIDIA's files")
    with servers.serving(lambda request: (200, (folder / request.path[1:]).read_bytes())) as address:
        yield address, (folder / "settings.toml").read_text()


@pytest.fixture(scope="session")
def with_nvidia(nvidia_mirror):
    """Has `toolchains` install NVIDIA's SDKs for a project."""
    address, table = nvidia_mirror

    def install(made, options=""):
        made.append("pyproject.toml", table).env |= {"CUDA_VISIBLE_DEVICES": ""}
        made.nox("toolchains", options, env={"WHEELYARD_NVIDIA_MIRROR": address})
        return made

    return install
