"""Projects with no build backend, in each usual shape: from `init` to a passing `status`, and what stops them early."""

import io
import json
import os
import tomllib

import pytest
import tomlkit
from elftools.elf.elffile import ELFFile

from support import servers, shapes, wheels
from support.projects import CPU, ROOT, UNITTEST
from wheelyard import cli

FIVE_PYTHONS = ["3.9", "3.11", "3.12", "3.13", "3.14"]


def initialised(root, shape, pythons):
    """Run `init`, and add the lines that the shape's recipe marks. The result must have the recipe's settings."""
    made = shapes.without_backend(root, shape)
    assert cli.main(["init", "--offline", str(root)]) == 0
    recipe = shapes.RECIPES[shapes.WITH_NO_BACKEND[shape]]
    added = [line for line in recipe.splitlines() if line.endswith("# added")]
    assert len(added) < 10
    backend = "\n[tool.wheelyard.linux.cpu]\n"
    made.replace("pyproject.toml", backend, backend + "".join(f"{line}\n" for line in added))

    written = tomllib.loads(made.read("pyproject.toml"))
    table = written["tool"]["wheelyard"]
    usual = f"pythons = {json.dumps(table.pop('pythons'))}"
    del table["ci"], table["verify"], table["linux"]["cpu"]["platform"]
    assert written == tomllib.loads(recipe)
    return made.replace("pyproject.toml", usual, f"pythons = {json.dumps(pythons)}")


def search_paths(binary):
    tags = ELFFile(io.BytesIO(binary)).get_section_by_name(".dynamic").iter_tags()
    return [
        text for tag in tags for text in (getattr(tag, "rpath", None), getattr(tag, "runpath", None)) if text
    ]


@pytest.mark.parametrize(("shape", "title"), shapes.WITH_NO_BACKEND.items())
def test_a_recipe_quotes_its_projects_cmake_code(shape, title):
    code = "".join(path.read_text() for path in (ROOT / "tests/shapes" / shape).rglob("CMakeLists.txt"))
    quoted = shapes.CMAKE_IN_RECIPES[title].splitlines()
    assert quoted and [line for line in quoted if line not in code] == []


def test_a_packing_target_with_a_download(tmp_path, route):
    archive = wheels.tarred({"extra/extra.h": "#define EXTRA 100\n", "extra/LICENSE": os.urandom(8).hex()})
    requests = []

    def answer(request):
        requests.append(request.path)
        return 200, archive

    pythons = FIVE_PYTHONS if route.endswith("local") else ["3.9", "3.12"]  # the image has no more
    made = initialised(tmp_path / "first-folder", "target", pythons)
    with servers.serving(answer) as address:
        made.replace("CMakeLists.txt", "@ADDRESS@", address).replace(
            "CMakeLists.txt", "@HASH@", wheels.sha256(archive)
        )
        run = made.commit().nox("wheels-linux verify manifest status", route)
        assert len(made.wheels) == len(pythons) and requests == ["/extra-1.2.tar"]

        clone = made.copy(tmp_path / "second-folder")
        clone.nox("status", route)
        nightly = clone.nox("wheels-linux manifest", f"{route} --nightly --python 3.12")
        assert requests == ["/extra-1.2.tar"]

    assert "Next: nox -s publish" in run.stderr
    manifest = run.reports[-2]["manifest"]
    assert (manifest["name"], manifest["version"], manifest["repositories"][0]["name"]) == (
        "tiny",
        "1.0.dev0",
        "tiny",
    )
    wheel = made.wheel("*-cp312-*")
    assert wheel.evaluate() == "142"
    assert wheel.components["extra"]["hashes"] == [{"alg": "SHA-256", "content": wheels.sha256(archive)}]
    assert "tiny-1.0.dev0.dist-info/licenses/third-party/extra/LICENSE" in wheel.members
    paths = [
        path
        for binary in wheel.binaries.values()
        for text in search_paths(binary)
        for path in text.split(":")
    ]
    assert paths and all(path.startswith("$ORIGIN") for path in paths)

    manifest = nightly.report["manifest"]
    assert (manifest["name"], manifest["version"]) == ("tiny-nightly", "1.0.dev20260305")
    assert clone.wheel("tiny_nightly-1.0.dev20260305-*").evaluate("tiny.__version__") == "1.0.dev20260305"


def test_an_install_component_with_a_core_built_once(tmp_path, route):
    made = initialised(tmp_path / "tiny", "component", ["3.12", "3.13"]).commit()
    run = made.nox("wheels-linux verify status", route)
    assert [wheel.name.split("-")[2] for wheel in made.wheels] == ["cp312", "cp313"]
    assert run.stderr.count("building the core") == 1
    assert {cell["details"]["compilations"] for cell in run.cells.values()} == {1}
    assert [name for name in made.members() if name.startswith("tiny.libs/libcore-")]
    # No test may find a file by a path that was compiled into the core.
    assert [path.name for path in made.root.glob(".wheelyard/cores/*/install*")] == ["install.kept"]


def test_a_script_in_the_build_tree_with_a_library_that_it_does_not_pack(tmp_path, route):
    made = initialised(tmp_path / "tiny", "script", ["3.12"]).commit()
    made.nox("wheels-linux verify status", route)
    assert [name for name in made.members() if name.startswith("tiny.libs/libcore-")]


def with_steps(root, steps, cmake=""):
    table = f'[tool.wheelyard]\npythons = ["3.12"]\ndefines.ENABLE_PYTHON = true\n{CPU}cmake-wheel = {steps}\n{UNITTEST}'
    return shapes.configured(root, "component", table).append("CMakeLists.txt", cmake)


PACKS_WITH = "add_custom_target({} COMMAND ${{Python3_EXECUTABLE}} -m {} COMMAND {})\n"
EARLY_FAILURES = {
    "target": ({"target": ["all", "pakage_all"]}, 'CMake has no target "pakage_all". It has package_all'),
    "component": (
        {"component": "python_wheel"},
        'CMake has no component "python_wheel". It has python_wheels',
    ),
    "module": (
        {"target": ["all", "by_build"]},
        "runs build, which is not installed. Add it to `build-requires`",
    ),
    "program": ({"target": ["all", "by_program"]}, "runs no-such-packer, which is not installed"),
    "command": ({"command": "cd wheel && no-such-zipper ."}, "runs no-such-zipper, which is not installed"),
    "script": ({"command": "python {project}/setup.py bdist_wheel"}, "the project has no setup.py"),
    "flag": ({"target": ["all", "tuned"]}, "compiles with -march=native"),
}
LATE_FAILURES = {
    "no-wheel": ({"target": "core"}, "the build made no wheel"),
    "path": ({"path": "dist/*.whl"}, "dist/*.whl matches 0. The build made wheel/tiny-1.0-cp312"),
    "two-wheels": ({"command": "cp -r wheel again"}, "it is not set. The build made again/tiny-1.0-cp312"),
    "nothing-compiled": ({"target": "too_soon"}, "has no native code"),
}


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    """The results of one backend for each mistake, and of one that looks like a mistake and is none."""
    cmake = (
        PACKS_WITH.format("by_build", "build", "true")
        + PACKS_WITH.format("by_program", "wheel", "no-such-packer")
        + "add_library(tuned OBJECT EXCLUDE_FROM_ALL check.c)\ntarget_compile_options(tuned PRIVATE ${TUNING})\n"
        + "add_custom_target(too_soon COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/pack.py CMakeCache.txt)\n"
    )
    sound = {
        "command": "cd {project} && python -m tools.greet && export A=1 && true",
        "target": ["core", "all"],
    }
    cases = {name: steps for name, (steps, _) in (EARLY_FAILURES | LATE_FAILURES).items()} | {"sound": sound}
    backends = {name: {"distribution": f"tiny-{name}", "cmake-wheel": steps} for name, steps in cases.items()}
    backends["flag"]["defines"] = {"TUNING": "-march=native"}
    table = {"pythons": ["3.12"], "defines": {"ENABLE_PYTHON": True}, "linux": backends}
    made = shapes.configured(
        tmp_path_factory.mktemp("failing"), "component", tomlkit.dumps({"tool": {"wheelyard": table}})
    )
    made.append("CMakeLists.txt", cmake).write({"tools/greet.py": ""})
    return made, made.build(fails=True)


def test_mistakes_are_named_and_the_knowable_ones_before_anything_is_compiled(failing):
    made, run = failing
    for name, (_, expected) in (EARLY_FAILURES | LATE_FAILURES).items():
        assert expected in (made.wheelhouse / run.cells[f"cp312-linux-{name}"]["log"]).read_text(), name
        assert expected in run.stderr, name
    for name in EARLY_FAILURES:
        build_tree = made.root / f".wheelyard/cells/cp312-linux-{name}/build"
        assert (build_tree / "build.ninja").exists() and not list(build_tree.rglob("*.o")), name
    assert run.cells["cp312-linux-sound"]["outcome"] == "passed"


def test_a_nightly_whose_version_comes_from_another_file_is_refused(tmp_path):
    made = with_steps(tmp_path / "tiny", "{}").write({"VERSION": "2.0\n"})
    made.append("pyproject.toml", '[tool.wheelyard.nightly]\nversion-files = ["VERSION"]').commit()
    run = made.build("--nightly", fails=True)
    assert (
        run.cell["message"]
        == "the nightly came out as 1.0.dev20260305, but its version files say 2.0.dev20260305"
    )


def test_a_nightly_of_a_setup_py_that_computes_its_name_is_not_named_after_the_folder(tmp_path):
    setup = (
        'from setuptools import Extension, setup\nname = "tiny"\nsources = ["module.c", "core/core.c"]\n'
        'module = Extension("tiny._tiny", sources, ["core"], [("EXTRA", "0")])\n'
        'setup(name=name, version="1.0", packages=["tiny"], ext_modules=[module])\n'
    )
    made = shapes.configured(tmp_path / "folder", "script", f'[tool.wheelyard]\npythons = ["3.12"]\n{CPU}')
    made.write({"setup.py": setup, "MANIFEST.in": "graft core"}).commit().build("--nightly")
    assert made.wheel().name.startswith("tiny_nightly-1.0.dev20260305-")
