import ast
import importlib.metadata
import json
import re
import shutil
import tomllib
from types import SimpleNamespace

import nox.project
import pytest

from support.projects import FILES, PYPROJECT, Project
from support.runs import AT_A_COMMIT, load_plan
from wheelyard import cli
from wheelyard.base import installation


@pytest.fixture
def made(tmp_path):
    return Project(tmp_path).write(
        {name: text for name, text in FILES.items() if name != "noxfile.py"} | {"pyproject.toml": PYPROJECT}
    )


def init(made):
    assert cli.main(["init", "--offline", str(made.root), "--requirement", AT_A_COMMIT]) == 0


def script_dependencies(made):
    return nox.project.load_toml(made.root / "noxfile.py", missing_ok=True).get("dependencies", [])


def test_it_keeps_the_file_as_it_was_written(made):
    before = f"# kept\n{PYPROJECT}".replace("\n", "\r\n").encode("utf-8-sig")
    init(made.write({"pyproject.toml": before}))
    after = (made.root / "pyproject.toml").read_bytes()
    assert after.startswith(before)
    assert after.count(b"\n") == after.count(b"\r\n")


def test_it_offers_no_windows_preset_for_linux(made):
    listed = [
        {"name": "release", "generator": "Visual Studio 17 2022"},
        {"name": "ninja", "generator": "Ninja"},
    ]
    init(made.write({"CMakePresets.json": json.dumps({"version": 6, "configurePresets": listed})}))
    assert '# preset = "ninja"' in made.read("pyproject.toml")


def test_numpy_gets_a_scenario_of_its_own(made):
    init(made.replace("pyproject.toml", "= []", '= ["numpy", "six"]'))
    assert [scenario.name for scenario in load_plan(made).scenarios] == ["min", "latest", "latest-numpy"]


def test_a_new_noxfile_says_what_to_install(made):
    init(made)
    assert script_dependencies(made) == ["nox", AT_A_COMMIT]


def test_a_second_run_changes_nothing_and_repeats_the_next_steps(made, capsys):
    init(made)
    first = made.read("pyproject.toml"), made.read("noxfile.py")
    init(made)
    assert (made.read("pyproject.toml"), made.read("noxfile.py")) == first
    assert capsys.readouterr().out.count("verify status") == 2


THEIR_NOXFILE = """\
import nox


@nox.session(python=False)
def docs(session):
    print("theirs")


if __name__ == "__main__":
    nox.main()
"""


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("", []),
        ('# /// script\n# dependencies = ["nox"]\n# ///\n', [AT_A_COMMIT, "nox"]),
        ('# /// script\n# dependencies = [\n#   "nox",\n# ]\n# ///\n', [AT_A_COMMIT, "nox"]),
    ],
    ids=["no block", "one line", "many lines"],
)
def test_it_joins_a_noxfiles_own_dependencies(made, head, expected):
    init(made.write({"noxfile.py": head + THEIR_NOXFILE}))
    assert script_dependencies(made) == expected


def test_it_registers_before_a_noxfiles_main_block(made):
    init(made.write({"noxfile.py": THEIR_NOXFILE}))
    assert "__main__" in ast.unparse(ast.parse(made.read("noxfile.py")).body[-1])


def test_a_project_with_only_setup_py_gets_a_table(tmp_path):
    made = Project(tmp_path).write(
        {"setup.py": "from setuptools import setup\nsetup(name='a', python_requires='>=3.13')"}
    )
    init(made)
    assert tomllib.loads(made.read("pyproject.toml"))["tool"]["wheelyard"]["pythons"] == ["3.13", "3.14"]


def test_a_session_typed_as_a_command_is_pointed_to_nox(capsys):
    assert cli.main(["plan"]) == 2 and "nox -s plan" in capsys.readouterr().err


def test_nothing_is_written_when_a_part_cannot_be(made, capsys):
    assert (
        cli.main(
            ["init", "--offline", str(made.write({"noxfile.py": "def ("}).root), "--requirement", AT_A_COMMIT]
        )
        == 1
    )
    assert made.read("pyproject.toml") == PYPROJECT and "not valid Python" in capsys.readouterr().err


@pytest.fixture
def installed_from_a_path(monkeypatch):
    monkeypatch.setattr(installation, "requirement", lambda: "wheelyard @ file:///clone")


def test_nox_is_not_asked_to_install_an_address_on_every_run(made, installed_from_a_path):
    cli.main(["init", "--offline", str(made.root)])
    assert script_dependencies(made) == []


@pytest.mark.parametrize(("theirs", "added"), [("nox>=2024", []), ("nox<2", ["wheelyard @ file:///clone"])])
def test_an_address_joins_a_block_only_if_nox_would_leave_this_environment(
    made, installed_from_a_path, theirs, added
):
    made.write({"noxfile.py": f'# /// script\n# dependencies = ["{theirs}"]\n# ///\n{THEIR_NOXFILE}'})
    cli.main(["init", "--offline", str(made.root)])
    assert script_dependencies(made) == [*added, theirs]


def test_the_workflows_are_written_before_the_build_that_they_would_make_stale(made, capsys):
    init(made)
    assert re.findall(r"nox -s (\S+)", capsys.readouterr().out) == ["plan", "ci", "wheels-linux", "compare"]


def test_it_names_its_own_nox_if_that_is_not_on_path(made, capsys, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name, **_: None)
    init(made)
    assert "-m nox -s plan" in capsys.readouterr().out


@pytest.mark.parametrize(
    "requirement",
    [
        "wheelyard",
        "wheelyard==9",
        " Wheelyard >= 1",
        "wheelyard[a]",
        "wheelyard (>=1)",
        "wheelyard; os_name=='nt'",
    ],
)
def test_a_requirement_by_name_is_refused_before_anything_is_written(made, capsys, requirement):
    assert cli.main(["init", "--offline", str(made.root), "--requirement", requirement]) == 1
    assert "could come from a public index" in capsys.readouterr().err
    assert (made.read("pyproject.toml"), (made.root / "noxfile.py").exists()) == (PYPROJECT, False)


@pytest.mark.parametrize(
    "text", [AT_A_COMMIT, "wheelyard[a] @ https://example.invalid/w.whl", "./wheelyard", "wheelyard-plugin"]
)
def test_an_address_or_another_name_is_no_request_for_wheelyard_by_name(text):
    assert not installation.is_by_name(text)


def installed(monkeypatch, direct_url):
    ours, find = SimpleNamespace(read_text=lambda name: direct_url), importlib.metadata.distribution
    monkeypatch.setattr(
        importlib.metadata, "distribution", lambda name: ours if name == "wheelyard" else find(name)
    )


def test_a_wheelyard_from_git_is_asked_for_at_its_commit_and_with_no_login(monkeypatch):
    origin = {"url": "https://me:word@example.invalid/w", "vcs_info": {"vcs": "git", "commit_id": "0" * 40}}
    installed(monkeypatch, json.dumps(origin))
    assert installation.requirement() == AT_A_COMMIT


@pytest.mark.parametrize("theirs", [[], ["nox<2"]], ids=["a new noxfile", "one with a block"])
def test_a_wheelyard_from_an_index_is_not_added_to_a_noxfiles_dependencies(made, monkeypatch, theirs):
    installed(monkeypatch, None)
    if theirs:
        made.write({"noxfile.py": f"# /// script\n# dependencies = {theirs}\n# ///\n{THEIR_NOXFILE}"})
    assert cli.main(["init", "--offline", str(made.root)]) == 0
    assert script_dependencies(made) == theirs


def proposed(root, cmake, **files):
    """Run `init` on a project that has only these files, and return its Linux backend's table."""
    made = Project(root).write(
        {"CMakeLists.txt": cmake, **{name.replace("_", "."): text for name, text in files.items()}}
    )
    init(made)
    load_plan(made)
    return tomllib.loads(made.read("pyproject.toml"))["tool"]["wheelyard"]["linux"]["cpu"]


@pytest.mark.parametrize(
    ("cmake", "steps"),
    [
        ("ADD_CUSTOM_TARGET (dist COMMAND python -m build # or (not\n)", {"target": ["all", "dist"]}),
        (
            'set(OUT "${CMAKE_BINARY_DIR}/a.whl")\nset(PART py)\nadd_custom_target(made ALL DEPENDS ${OUT})\n'
            "install(TARGETS core COMPONENT core)\ninstall(FILES ${OUT} DESTINATION . COMPONENT ${PART})",
            {"target": ["all", "made"], "component": "py"},
        ),
        (
            'install(CODE "execute_process(COMMAND python setup.py bdist_wheel)" COMPONENT py)',
            {"component": "py"},
        ),
        (
            "set(STAGE ${CMAKE_CURRENT_BINARY_DIR}/py)\nconfigure_file(setup.py.in ${STAGE}/setup.py)",
            {"command": "cd py && python setup.py bdist_wheel"},
        ),
        ("#[[\nadd_custom_target(wheel)\n]]\nadd_custom_target(flywheeling)", {"target": ["all"]}),
    ],
)
def test_it_reads_the_packing_step_from_cmakes_files(tmp_path, capsys, cmake, steps):
    assert proposed(tmp_path, cmake)["cmake-wheel"] == steps
    assert re.search(
        r"Guessed its .* from CMakeLists.txt:\d|Found no step that packs", capsys.readouterr().out
    )


@pytest.mark.parametrize(
    "setup",
    [
        'run(["cmake", "--build", "."])\nsetup(package_data={"": ["*.so"]})',
        'setup(ext_modules=[Extension("a", ["a.cpp"])], package_data={"": ["*.so"]})',
        'from skbuild import setup\nsetup(package_data={"": ["*.so"]})',
    ],
)
def test_a_setup_py_that_compiles_stays_the_build(tmp_path, setup):
    assert "cmake-wheel" not in proposed(tmp_path, "add_custom_target(wheel)", setup_py=setup)


@pytest.mark.parametrize(
    "unusable",
    [
        {"cacheVariables": {"CMAKE_BUILD_TYPE": "Debug"}},
        {"cacheVariables": {"CMAKE_CXX_FLAGS": "-fsanitize=address"}},
        {"cacheVariables": {"CMAKE_CXX_COMPILER": "/opt/intel/icpx"}},
        {"cacheVariables": {"my_USE_CUDA": "ON"}},
        {"toolchainFile": "$env{NOT_SET}/vcpkg.cmake"},
    ],
)
def test_it_proposes_no_preset_that_a_release_cannot_be_built_with(tmp_path, unusable):
    listed = json.dumps({"version": 6, "configurePresets": [{"name": "release", **unusable}]})
    assert "preset" not in proposed(tmp_path, "", CMakePresets_json=listed)
