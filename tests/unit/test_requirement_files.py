import pytest

from support.projects import PYPROJECT, Project
from wheelyard.base.errors import ConfigError
from wheelyard.verify.requirements import RequirementsFile, dependency_group


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_pip_reads_it(tmp_path, encoding):
    main = "# top\r\n-r sub/more.txt\r\n--pre\r\na==1 \\\r\n  --hash=sha256:00  # why\r\n-c pins.txt\r\n"
    Project(tmp_path).write({"r.txt": main.encode(encoding), "sub/more.txt": "b>2", "pins.txt": "c<3"})
    assert RequirementsFile.read(tmp_path / "r.txt") == RequirementsFile(
        requirements=["b>2", "a==1"], constraints=["c<3"], prereleases=True
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b", r'r\.txt: "a b" is not a requirement'),
        ("-r r.txt", r"r\.txt: it includes itself"),
        ("-c absent.txt", r"absent\.txt: there is no such file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "r.txt").write_text(text)
    with pytest.raises(ConfigError, match=message):
        RequirementsFile.read(tmp_path / "r.txt")


def test_a_dependency_group_has_those_that_it_includes(plan_of):
    groups = "[dependency-groups]\nbase = ['a']\ntest = ['b', { include-group = 'Base' }]"
    assert dependency_group(plan_of("", PYPROJECT + groups).project, "test") == ["b", "a"]


@pytest.mark.parametrize(
    "groups",
    [
        'test = "pytest"',
        'test = [{ include = "a" }]',
        'test = [{ include-group = "test" }]',
        'test = ["a b"]',
        "tests = []",
    ],
)
def test_a_bad_dependency_group_is_named(plan_of, groups):
    project = plan_of("", f"{PYPROJECT}[dependency-groups]\n{groups}").project
    with pytest.raises(ConfigError, match=r"pyproject\.toml: dependency-groups\.test: "):
        dependency_group(project, "test")
