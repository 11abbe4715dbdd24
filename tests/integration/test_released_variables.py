"""Each environment variable of each release does its job in a real run. One that has no case here fails a test."""

import os

import pytest

from support import releases, servers
from support.projects import CPU, Project

TELLS_ITS_VARIABLES = """
[tool.wheelyard.verify]
command = "env; python -c 'import tiny'"
"""
# It has no image, and writes down how it was called.
ENGINE = """\
#!/bin/sh
echo "$*" >> "$0.calls"
case $1 in login) cat >> "$0.calls";; image | pull) exit 1;; esac
"""
SET_FOR_THE_PROJECT = {
    "CI_BUILD_DEV_TAG": "dev20260305",
    "CI_BUILD_NUMBER": "1.0.0-0-",
    "CIBUILDWHEEL": "1",
    "CIBUILDWHEEL_BUILD_IDENTIFIER": "cp312-manylinux_x86_64",
    "WHEELYARD_EXECUTOR": "native",
    "WHEELYARD_SCENARIO": "min",
}


def released(*kinds):
    listings = [releases.read(release, "variables.json") for release in releases.RELEASES]
    return sorted({name for listing in listings for kind in kinds for name in listing.get(kind, ())})


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    """A project whose build and tests have printed their variables, and its run."""
    made = Project.quick(tmp_path_factory.mktemp("variables") / "tiny", CPU + TELLS_ITS_VARIABLES, sdist=True)
    return made, made.append("build.sh", "env").commit().nox("wheels-linux sdist verify", "--check-later")


@pytest.fixture
def made(verified, tmp_path):
    return verified[0].copy(tmp_path / "tiny")


def variables_in(log):
    return dict(line.split("=", 1) for line in log.splitlines() if "=" in line)


@pytest.mark.parametrize("name", released("for builds"))
def test_a_build_gets_a_released_variable(verified, name):
    made, run = verified
    assert variables_in(made.read(f"wheelhouse/{run.cell['log']}"))[name].startswith(
        SET_FOR_THE_PROJECT[name]
    )


@pytest.mark.parametrize("name", released("for tests"))
def test_the_tests_get_a_released_variable(verified, name):
    made, run = verified
    log = made.read(f"wheelhouse/{run.scenarios['min']['log']}")
    assert variables_in(log)[name] == SET_FOR_THE_PROJECT[name]


@pytest.mark.parametrize("name", released("for shells"))
def test_a_builds_shell_gets_a_released_variable(made, name):
    assert variables_in(made.build("--shell", typed="env\n").stdout)[name].endswith("/build")


def moves_the_cache(made, name, folder):
    assert made.nox("clean", env={name: folder / "cache"}).report["sizes"]["tools"] == 0
    assert (folder / "cache").is_dir()


def gives_options(made, name, folder):
    made.replace("pyproject.toml", "'3.12'", "'3.12', '3.13'")
    assert len(made.nox("plan", env={name: "--python 3.13"}).report["cells"]) == 1


def hides_a_later_tag(made, name, folder):
    made.append("build.sh", "git tag > tiny/tags").commit().git("tag", "later")
    made.build(env={name: "none"})
    assert made.members()["tiny/tags"] == b""


def is_asked_for_conda_packages(made, name, folder):
    asked = []
    made.append(
        "pyproject.toml", f'[tool.wheelyard.dependencies]\nz.conda = ["absent-{os.urandom(4).hex()}"]'
    )
    with servers.serving(lambda request: asked.append(request.path) or (404, b"")) as url:
        made.build(env={name: f"{url}/mirror"}, fails=True)
    assert [path for path in asked if path.startswith("/mirror/linux-64/")]


def is_searched_for_nvidias_files(made, name, folder):
    table = f'[tool.wheelyard.linux.gpu]\ncuda = "11.8"\n[tool.wheelyard.nvidia.sha256]\n"redistrib_11.8.0.json" = "{"0" * 64}"'
    run = made.append("pyproject.toml", table).nox(
        "toolchains", "--backend gpu", env={name: folder}, fails=True
    )
    assert f"{folder} has no redistrib_11.8.0.json" in run.stderr


def names_the_place(made, name, folder):
    assert made.build(env={name: "the lab"}).cell["place"]["name"] == "the lab"


def stand_in_engine(folder):
    engine = Project(folder).write({"engine": ENGINE}).root / "engine"
    engine.chmod(0o755)
    return engine


def reaches_the_engines_login(made, name, folder):
    table = 'dockerfile = { file = "Dockerfile", repository = "registry.invalid/tiny" }\n'
    made.write({"Dockerfile": "FROM scratch\n"}).replace("pyproject.toml", CPU, CPU + table)
    login = {"WHEELYARD_REGISTRY_USERNAME": "someone", "WHEELYARD_REGISTRY_PASSWORD": "a-long-password"}
    made.nox("images", "--push", env={"WHEELYARD_ENGINE": stand_in_engine(folder), **login})
    calls = (folder / "engine.calls").read_text()
    assert "login --username someone --password-stdin registry.invalid\na-long-password" in calls


def names_the_image(made, name, folder):
    env = {"WHEELYARD_ENGINE": stand_in_engine(folder), name: "localhost/mine"}
    assert "localhost/mine" in made.build("--route cibuildwheel", env=env, fails=True).stderr


def chooses_the_route(made, name, folder):
    made.env["WHEELYARD_ENGINE"] = "no-such-engine"
    plans = [made.nox("plan", env={name: route}).report for route in ("local", "cibuildwheel")]
    assert [plan["cells"][0]["route"] for plan in plans] == ["local", ""]


def names_the_store(made, name, folder):
    (folder / "store").mkdir()
    made.nox("store", env={name: folder / "store"})
    assert list(folder.glob("store/**/*.whl"))


EFFECTS = {
    "WHEELYARD_CACHE": moves_the_cache,
    "WHEELYARD_CI_OPTIONS": gives_options,
    "WHEELYARD_CI_TAGS": hides_a_later_tag,
    "WHEELYARD_CONDA_MIRROR": is_asked_for_conda_packages,
    "WHEELYARD_ENGINE": reaches_the_engines_login,
    "WHEELYARD_IMAGE": names_the_image,
    "WHEELYARD_NVIDIA_MIRROR": is_searched_for_nvidias_files,
    "WHEELYARD_OPTIONS": gives_options,
    "WHEELYARD_PLACE": names_the_place,
    "WHEELYARD_REGISTRY_PASSWORD": reaches_the_engines_login,
    "WHEELYARD_REGISTRY_USERNAME": reaches_the_engines_login,
    "WHEELYARD_ROUTE": chooses_the_route,
    "WHEELYARD_STORE": names_the_store,
}


@pytest.mark.parametrize("name", released("read"))
def test_a_released_variable_has_its_effect(made, name, tmp_path):
    EFFECTS[name](made, name, tmp_path)
