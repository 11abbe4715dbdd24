import ast
import tomllib

import pytest

from support.projects import FILES, PYPROJECT, Project
from wheelyard import cli
from wheelyard.ci import origin


@pytest.fixture
def made(tmp_path):
    return Project(tmp_path).write(
        {name: text for name, text in FILES.items() if name != "noxfile.py"} | {"pyproject.toml": PYPROJECT}
    )


def init(made):
    assert cli.main(["init", str(made.root), "--requirement", "wheelyard==9"]) == 0


def test_it_keeps_the_file_as_written_and_is_safe_to_run_twice(made, capsys, context_of):
    text = f'# kept\n{PYPROJECT}\n[tool.cibuildwheel]\nskip = "cp310-*"\nlinux.archs = ["x86_64", "aarch64"]'
    before = text.replace("[]", '["numpy", "six"]').replace("\n", "\r\n").encode("utf-8-sig")
    init(made.write({"pyproject.toml": before}))
    after = (made.root / "pyproject.toml").read_bytes()
    assert after.startswith(before) and after.count(b"\n") == after.count(b"\r\n")
    plan = context_of(made).plan
    assert {"cp311-linux-cpu", "cp314-linux-arm64"} <= {cell.id for cell in plan.cells}
    assert plan.project.config.pythons[0] == "3.11" and plan.scenarios[-1].name == "latest-numpy"
    assert origin.for_ci(made.root / "noxfile.py") == ["nox", "wheelyard==9"]
    init(made)
    assert (made.root / "pyproject.toml").read_bytes() == after
    assert capsys.readouterr().out.count("verify status") == 2


@pytest.mark.parametrize(
    "head",
    [
        "",
        '# /// script\n# dependencies = ["nox"]\n# ///\n',
        '# /// script\n# dependencies = [\n#   "nox",\n# ]\n# ///\n',
    ],
)
def test_it_adds_to_a_noxfile_without_taking_a_name(made, head):
    body = "import nox\n\n\n@nox.session(python=False)\ndef docs(session):\n    print('theirs')\n"
    init(made.write({"noxfile.py": f'{head}{body}\n\nif __name__ == "__main__":\n    nox.main()\n'}))
    text = made.read("noxfile.py")
    assert "__main__" in ast.unparse(ast.parse(text).body[-1])
    assert origin.script_dependencies(made.root / "noxfile.py") == (["wheelyard==9", "nox"] if head else [])
    assert made.nox("docs").stdout.split() == ["theirs"]
    assert made.nox("wy-status", fails=True).report["session"] == "status"


def test_a_project_with_only_setup_py_gets_a_table(tmp_path):
    made = Project(tmp_path).write(
        {"setup.py": "from setuptools import setup\nsetup(name='a', python_requires='>=3.13')"}
    )
    init(made)
    assert tomllib.loads(made.read("pyproject.toml"))["tool"]["wheelyard"]["pythons"] == ["3.13", "3.14"]


def test_ci_warns_of_a_noxfile_that_works_only_here(made):
    cli.main(["init", str(made.root), "--requirement", "wheelyard @ file:///somewhere"])
    made.append("pyproject.toml", '[tool.wheelyard.ci]\ninstall = ["wheelyard==9"]')
    assert "so Nox cannot start in CI" in made.nox("ci").stderr


def test_a_session_typed_as_a_command_is_pointed_to_nox(capsys):
    assert cli.main(["plan"]) == 2 and "nox -s plan" in capsys.readouterr().err


def test_nothing_is_written_when_a_part_cannot_be(made, capsys):
    assert cli.main(["init", str(made.write({"noxfile.py": "def ("}).root), "--requirement=wheelyard"]) == 1
    assert made.read("pyproject.toml") == PYPROJECT and "not valid Python" in capsys.readouterr().err
