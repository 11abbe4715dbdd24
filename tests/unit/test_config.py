import dataclasses
import importlib
import re
import runpy
import sys
import tomllib

import pytest

from support.projects import CPU, PYPROJECT, ROOT, Project
from wheelyard.base.errors import ConfigError
from wheelyard.project import options, pyproject, reader, reference
from wheelyard.project.config import Config
from wheelyard.project.matrix import Plan
from wheelyard.project.options import select


@pytest.fixture
def jsonschema():
    """Its Rust module does not load under Wine 8."""
    if sys.platform == "win32":
        return pytest.importorskip("jsonschema", exc_type=ImportError)
    return importlib.import_module("jsonschema")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("pythons = [3.10]", ["tool.wheelyard.pythons", "3.10 is a float", "reads as 3.1", '"3.10"']),
        ('pythons = "3.12"', ["expected list", '["3.12"]']),
        ('pythons = ["3.7"]', ["3.7 is too old", "3.8 and later"]),
        ('pythons = ["cp315t"]', ['unknown Python "cp315t"', 'mean "3.15t"']),
        ('pythons = ["pp311"]', ['mean "pypy3.11"']),
        ('python = ["3.12"]', ['unknown key "python"', 'Did you mean "pythons"']),
        ("pythons = [", ["invalid TOML"]),
        ('route = "lcoal"', ['Did you mean "local"']),
        ('linux.cpu.platform = "manylinux2014_x86"', ["linux.cpu.platform", '"manylinux2014_x86_64"']),
        ('linux.cpu.platform = "win_amd64"', ["tool.wheelyard.windows.cpu"]),
        ('linux.platform = "manylinux2014_x86_64"', ["needs a name"]),
        ("linux.a = {}\nlinux.b = {}", ["would both make", "distribution ="]),
        ("linux.gpu.cuda = 11.8", ['"11.8"']),
        ('linux.cpu.preset = "none"', ['no configure preset "none"']),
        ('linux.cpu.components = ["x"]', ['unknown component "x"']),
        ('dependencies.z.source = "z.tar.gz"', ["`sha256` is missing"]),
        ('verify.requires = ["numpy 2"]', ["is not a requirement"]),
        ('docs.subprojects.a.link = "https://example.invalid"', ["no main project"]),
    ],
)
def test_bad_config_names_the_file_the_key_and_the_remedy(plan_of, table, words):
    with pytest.raises(ConfigError) as caught:
        plan_of(table)
    assert all(word in str(caught.value) for word in ["pyproject.toml", *words]), str(caught.value)


@pytest.mark.parametrize(
    "encode",
    [
        lambda t: t.replace("\n", "\r\n").encode(),
        lambda t: t.encode("utf-8-sig"),
        lambda t: t.encode("utf-16"),
    ],
)
def test_line_endings_and_marks_are_read(tmp_path, encode):
    Project(tmp_path).write(
        {"pyproject.toml": encode(f'{PYPROJECT}[tool.wheelyard]\npythons = ["3.10"]\n{CPU}')}
    )
    assert [cell.id for cell in Plan(pyproject.load(tmp_path)).cells] == ["cp310-linux-cpu"]


def test_default_is_one_backend_on_the_admitted_pythons(plan_of):
    plan = plan_of("", PYPROJECT.replace(">=3.8", ">=3.12.2,<3.14"))
    assert [cell.label for cell in plan.cells] == ["cp312-cpu", "cp313-cpu"]
    assert [scenario.name for scenario in plan.scenarios] == ["min", "latest"]


def test_example_has_every_python_on_every_linux_backend():
    cells = {cell.id for cell in Plan(pyproject.load(ROOT / "example")).cells}
    backends = ("cpu", "arm64", "cuda118", "cuda118-trt86")
    assert {f"cp3{minor}-linux-{name}" for minor in range(10, 15) for name in backends} <= cells


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--backend cpuu", 'Did you mean "cpu"'),
        ("--python 3.9", "no selected cell"),
        ("--pyhton 3.12", '"--python"'),
        ("--build-type debug", '"Debug"'),
    ],
)
def test_a_filter_that_matches_nothing_is_refused(plan_of, words, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        select(plan_of(CPU), options.parse(words.split()))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--backend cpu", ["cp312-linux-cpu", "cp312-windows-cpu"]),
        ("--backend windows.cpu", ["cp312-windows-cpu"]),
        ("--architecture aarch64", ["cp312-linux-arm64"]),
    ],
)
def test_a_filter_selects_cells(plan_of, words, expected):
    plan = plan_of('pythons = ["3.12"]\nlinux.cpu = {}\nlinux.arm64 = {}\nwindows.cpu = {}')
    assert [cell.id for cell in select(plan, options.parse(words.split())).cells] == expected


def test_standing_options_join_those_that_are_typed(monkeypatch):
    monkeypatch.setenv("WHEELYARD_OPTIONS", "--nightly")
    assert options.parse(["-DA=1"]) == options.Options(nightly=True, cmake_arg=["-DA=1"])


def test_standing_options_cannot_confirm_an_upload(monkeypatch):
    monkeypatch.setenv("WHEELYARD_OPTIONS", "--yes")
    with pytest.raises(ConfigError, match="--yes"):
        options.parse([])


def test_schema_and_reference_are_current():
    for name, text in runpy.run_path(ROOT / "scripts/generate_reference.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run `nox -s generate`"


def documented_tables():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for block in re.findall(r"(?s)```toml\n(.*?)```", page.read_text("utf-8")):
            has_only_standard_tables = tomllib.loads(block).keys() <= {"build-system", "project"}
            if not has_only_standard_tables:
                yield pytest.param(block, id=page.stem)


def assert_was_read(written, read):
    """Every value of a TOML table is in what the reader made of it, under the same name."""
    if dataclasses.is_dataclass(read):
        for name, value in written.items():
            assert_was_read(value, getattr(read, reader.keys(type(read))[name].field.name))
    elif isinstance(written, dict):
        assert list(read) == list(written)
        for name, value in written.items():
            assert_was_read(value, read[name])
    elif isinstance(written, list):
        for value, item in zip(written, read, strict=True):
            assert_was_read(value, item)
    else:
        assert read == written


@pytest.mark.parametrize("block", list(documented_tables()))
def test_every_table_in_the_docs_is_read_as_written(block):
    table = tomllib.loads(block)["tool"]["wheelyard"]
    assert_was_read(table, reader.read(Config, table, "docs"))


@pytest.mark.parametrize("block", list(documented_tables()))
def test_every_table_in_the_docs_fits_the_schema(block, jsonschema):
    jsonschema.Draft7Validator(reference.schema()).validate(tomllib.loads(block)["tool"]["wheelyard"])


def test_the_schema_refuses_what_the_reader_does(jsonschema):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"linux": {"cpu": {"platfrom": "x"}}}, reference.schema())


def test_requires_python_may_admit_only_some_releases_of_a_python(plan_of):
    plan = plan_of("", PYPROJECT.replace(">=3.8", ">=3.10.2,<3.10.9"))
    assert [str(cell.python) for cell in plan.cells] == ["3.10"]
