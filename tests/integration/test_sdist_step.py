"""What the sdist's job is given, sources that are sdists already, and the build's requirements."""

import shutil

import pytest

from support import languages, wheels
from support.projects import CPU, Project

ASKS_UNTIL_IT_HAS_IT = """
import importlib.util


def get_requires_for_build_wheel(config_settings=None):
    return [] if importlib.util.find_spec("tiny_build_helper") else ["tiny-build-helper"]
"""


def test_it_sees_the_compiler_the_dependencies_and_the_environment(tmp_path, route):
    check = "import os, subprocess\nassert os.environ['FROM_CIBW'] + os.environ['FROM_BACKEND'] == '12'\n"
    check += "subprocess.run('echo \"#include <zlib.h>\" | gcc -E - >/dev/null', shell=True, check=True)"
    tables = f'{CPU}environment.FROM_BACKEND = "2"\n[tool.wheelyard.dependencies]\nz.conda = ["zlib"]\n'
    made = languages.setuptools(
        tmp_path / "tiny", check, tables=tables + "[tool.cibuildwheel.environment]\nFROM_CIBW = '1'"
    )
    made.nox("sdist", f"{route} --check-later")
    assert (made.wheelhouse / "tiny-1.0.tar.gz").is_file()


def test_an_unpacked_sdist_is_built_as_it_is(tmp_path):
    checkout = languages.with_scm(tmp_path / "checkout")
    checkout.nox("sdist", "--check-later")
    shutil.unpack_archive(checkout.wheelhouse / "tiny-2.5.tar.gz", tmp_path, "gztar")
    made = Project(tmp_path / "tiny-2.5").write({"build/lib.linux-x86_64-cpython-312/tiny/stale.py": ""})
    made.build()
    assert "tiny/stale.py" not in made.members()
    assert (made.wheels[0].name.split("-")[1], made.evaluate()) == ("2.5", "42")


def test_one_that_was_edited_into_another_release_is_packed_again(quick):
    made = quick(sdist=True, files={"PKG-INFO": "Metadata-Version: 2.1\nName: tiny\nVersion: 0.9\n"})
    made.nox("sdist", "--check-later")
    assert [path.name for path in made.wheelhouse.glob("*.tar.gz")] == ["tiny-1.0.tar.gz"]


@pytest.fixture
def with_helper(quick, tmp_path):
    """A project whose build backend asks for a helper, of which there are two releases."""
    for version in ("1.0", "2.0"):
        wheels.wheel(
            tmp_path / "links",
            {"tiny_build_helper.py": ""},
            name="tiny_build_helper",
            version=version,
            tag="py3-none-any",
        )
    made = quick(files={"ci/limits.txt": "tiny-build-helper<2\n"}).append("backend.py", ASKS_UNTIL_IT_HAS_IT)
    made.env["UV_FIND_LINKS"] = str(tmp_path / "links")
    return made


def helper_version(made, *options, **more):
    return made.build(*options, **more).cells["cp312-linux-cpu"]["tools"]["tiny-build-helper"]


def test_a_build_backend_may_ask_only_for_what_it_lacks(with_helper):
    assert [helper_version(with_helper), helper_version(with_helper, "--force")] == ["2.0", "2.0"]


@pytest.mark.parametrize(
    "setting",
    [
        '[tool.cibuildwheel.environment]\nPIP_CONSTRAINT = "ci/limits.txt"',
        '[tool.cibuildwheel]\nbuild-frontend = { name = "uv", args = ["--build-constraints", "ci/limits.txt"] }',
        '[tool.wheelyard.environment]\nPIP_BUILD_CONSTRAINT = "{project}/ci/limits.txt"',
        '[tool.uv]\nbuild-constraint-dependencies = ["tiny-build-helper<2"]',
    ],
)
def test_build_constraints_are_honoured(with_helper, setting):
    assert helper_version(with_helper.append("pyproject.toml", setting)) == "1.0"


def test_constraints_that_cannot_be_found_are_an_error(with_helper):
    with_helper.append(
        "pyproject.toml", '[tool.cibuildwheel.environment]\nPIP_CONSTRAINT = "/tmp/made-later.txt"'
    )
    assert "there is no constraints file /tmp/made-later.txt" in with_helper.build(fails=True).stderr


@pytest.mark.system
def test_build_constraints_are_honoured_in_a_container(with_helper, image):
    with_helper.append(
        "pyproject.toml", '[tool.cibuildwheel.environment]\nUV_BUILD_CONSTRAINT = "$(pwd)/ci/limits.txt"'
    )
    assert helper_version(with_helper, f"--route cibuildwheel --image {image}") == "1.0"
