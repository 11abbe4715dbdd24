import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from support import wheels
from support.projects import Project
from wheelyard.agent import gpu
from wheelyard.base.errors import ConfigError
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.verify import floors, resolution, trial
from wheelyard.verify.requirement_files import RequirementsFile, group


def test_markers_and_extras_are_for_the_target():
    lines = ["a>=1; python_version < '3.12'", "a>=2; python_version >= '3.12'", "w; sys_platform == 'win32'"]
    lines += [
        "me[more]; extra == 'all'",
        "b[x]>=1; extra == 'more'",
        "c; extra == 'other'",
        "d; '3' < python_version",
    ]
    env = resolution.markers(Python(12), Platform.parse("win_arm64"))
    assert list(map(str, resolution.applicable(map(Requirement, lines), {"me"}, ["all"], env))) == [
        "a>=2",
        "w",
        "b[x]>=1",
        "d",
    ]


def test_requirements_files_are_read_as_pip_reads_them(tmp_path):
    main = "# top\r\n-r sub/more.txt\r\n--pre\r\na==1 \\\r\n  --hash=sha256:00  # why\r\n-c pins.txt\r\n"
    Project(tmp_path).write(
        {"r.txt": main.encode("utf-16"), "sub/more.txt": "b>2", "pins.txt": "c<3", "bad.txt": "a b"}
    )
    read = RequirementsFile(tmp_path / "r.txt")
    assert (read.requirements, read.constraints, read.prereleases) == (["b>2", "a==1"], ["c<3"], True)
    with pytest.raises(ConfigError, match=r'bad\.txt: "a b"'):
        RequirementsFile(tmp_path / "bad.txt")


@settings(derandomize=True, database=None)
@given(st.lists(st.integers(0, 60), min_size=4, max_size=4).map(sorted))
def test_bisection_finds_both_ends_of_the_working_range(numbers):
    oldest, hint, last, end = numbers
    assert floors.search(end + 1, lambda n: oldest <= n <= last, hint) == (
        oldest,
        last + 1 if last < end else None,
    )
    assert floors.search(end + 1, lambda n: False, hint) == (None, None)


def test_floors_are_declared_once_for_pythons_that_agree():
    found = [
        floors.Range("a", Python(minor), oldest, None, 1)
        for minor, oldest in ((10, "1"), (11, "1"), (12, "2"))
    ]
    found.append(floors.Range("b", Python(10), "1", "3", 1))
    assert floors.requirement_lines(found) == [
        "a>=1; python_version < '3.12'",
        "a>=2; python_version >= '3.12'",
        "b>=1,<3",
    ]


@pytest.mark.parametrize(
    ("major", "expected"), [("8 //!< Major.", "8.6.1"), ("TRT_MAJOR_ENTERPRISE", "10.6.1")]
)
def test_tensorrt_versions_are_read_through_macros(tmp_path, major, expected):
    defines = [
        "TRT_MAJOR_ENTERPRISE 10",
        f"NV_TENSORRT_MAJOR {major}",
        "NV_TENSORRT_MINOR 6",
        "NV_TENSORRT_PATCH 1",
    ]
    Project(tmp_path).write(
        {"include/x86_64-linux-gnu/NvInferVersion.h": "".join(f"#define {line}\n" for line in defines)}
    )
    assert gpu.tensorrt_version(tmp_path) == expected


@pytest.mark.parametrize("value", ['"pytest"', '[{ include = "a" }]'])
def test_a_malformed_dependency_group_is_refused(tiny, context_of, value):
    project = context_of(
        tiny(f"[dependency-groups]\na = ['b']\ngood = [{{ include-group = 'a' }}]\nbad = {value}")
    ).project
    assert group(project, "good") == ["b"]
    with pytest.raises(ConfigError, match="malformed"):
        group(project, "bad")


def test_a_plain_top_level_module_counts_as_a_package(tmp_path):
    path = wheels.wheel(tmp_path, dict.fromkeys(["a.so", "libb.so", "c/d.abi3.so", "c/libe.so"], ""))
    assert trial.modules(path) == (["a", "c"], ["c.d"])
