"""What the resolver is asked. uv's own answers are tested in tests/integration/test_verify.py."""

import pytest
from packaging.requirements import Requirement

from support import wheels
from support.projects import PYPROJECT
from wheelyard.base.errors import CommandError, ConfigError, PackageIndexError
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import uv
from wheelyard.verify.requirements import RequirementsFile, WheelRequirements
from wheelyard.verify.resolution import LOWEST, ONLY_WHEELS, Resolver

REQUIRES_DIST = [
    "numpy>=1; python_version < '3.12'",
    "numpy>=2; python_version >= '3.12'",
    "protobuf>=3",
    "colorama; sys_platform == 'win32'",
    "tiny[plot]; extra == 'all'",
    "matplotlib[qt]>=1; extra == 'plot'",
    "pytest; extra == 'test'",
]
METADATA = "".join(
    [f"Provides-Extra: {extra}\n" for extra in ("all", "plot", "test")]
    + [f"Requires-Dist: {line}\n" for line in REQUIRES_DIST]
)


@pytest.fixture
def requirements_of(tmp_path):
    def read(minor=12, platform="manylinux_2_28_x86_64"):
        wheel = wheels.wheel(tmp_path / "wheels", name="tiny_gpu", metadata=METADATA)
        return WheelRequirements.read(wheel, "tiny", Python(minor), Platform.parse(platform))

    return read


class FakeIndex:
    """Answers as uv would if every package had the versions 1 and 9."""

    def __init__(self):
        self.questions = []

    def __call__(self, question):
        self.questions.append(question)
        version = 1 if LOWEST in question.options else 9
        pins = {}
        for line in question.requirements:
            name = Requirement(line).name
            pins.setdefault(name, f"{name}=={version}")
            if "==" in line:
                pins[name] = line
        return uv.Answer(list(pins.values()))


@pytest.fixture
def index():
    return FakeIndex()


@pytest.fixture
def resolver_for(plan_of, requirements_of, index):
    def make(scenario_name, table=""):
        plan = plan_of(table, PYPROJECT)
        (scenario,) = (scenario for scenario in plan.scenarios if scenario.name == scenario_name)
        return Resolver(plan.project, scenario, requirements_of(), Python(12), uv.ResolverTarget(()), index)

    return make


@pytest.fixture
def arguments(plan_of):
    return lambda words: RequirementsFile.of_arguments(words, plan_of("").project, "tiny")


def under_test(resolver):
    return resolver.under_test(resolver.dependencies([]))


@pytest.mark.parametrize(
    ("minor", "platform", "extras", "expected"),
    [
        (11, "manylinux_2_28_x86_64", [], ["numpy>=1", "protobuf>=3"]),
        (12, "manylinux_2_28_x86_64", [], ["numpy>=2", "protobuf>=3"]),
        (12, "win_arm64", [], ["numpy>=2", "protobuf>=3", "colorama"]),
        (12, "macosx_11_0_arm64", ["all"], ["numpy>=2", "protobuf>=3", "matplotlib[qt]>=1"]),
    ],
)
def test_markers_and_extras_are_for_the_target(requirements_of, minor, platform, extras, expected):
    assert list(map(str, requirements_of(minor, platform).with_extras(extras))) == expected


def test_an_extra_that_the_wheel_lacks_is_refused(requirements_of):
    with pytest.raises(ConfigError, match=r'(?s)no extra "gpu".*It has: all, plot, test'):
        requirements_of().with_extras(["gpu"])


@pytest.mark.parametrize(
    ("scenario", "table", "expected"),
    [
        ("min", "", ["numpy==1", "protobuf==1"]),
        ("latest", "", ["numpy==9", "protobuf==9"]),
        ("latest-numpy", 'verify.latest-each = ["numpy"]', ["numpy==9", "protobuf==1"]),
        ("latest-colorama", 'verify.latest-each = ["colorama"]', ["numpy==1", "protobuf==1"]),
        ("held", 'verify.scenarios.held.requires = ["numpy==5"]', ["numpy==5", "protobuf==9"]),
        ("lean", 'verify.scenarios.lean.without = ["Protobuf"]', ["numpy==9"]),
    ],
)
def test_a_scenario_chooses_the_versions_under_test(resolver_for, scenario, table, expected):
    assert under_test(resolver_for(scenario, table)) == expected


@pytest.mark.parametrize(
    ("table", "option"),
    [
        ("verify.scenarios.mine = {}", ONLY_WHEELS),
        ("verify.scenarios.mine = {}", "--refresh-package=numpy"),
        ("verify.scenarios.mine = {}", "--no-emit-package=tiny"),
        ("verify.scenarios.mine = {}", "--no-emit-package=tiny-gpu"),
        ("verify.scenarios.mine.prereleases = true", "--prerelease=allow"),
    ],
)
def test_the_resolver_is_told(resolver_for, index, table, option):
    under_test(resolver_for("mine", table))
    assert option in index.questions[-1].options


@pytest.fixture
def with_no_wheels(monkeypatch):
    answer = FakeIndex.__call__

    def refuse_wheels(self, question):
        if ONLY_WHEELS in question.options:
            raise CommandError("resolving failed", question.remedy)
        return answer(self, question)

    monkeypatch.setattr(FakeIndex, "__call__", refuse_wheels)


def test_a_dependency_with_no_wheel_is_an_error(resolver_for, with_no_wheels):
    with pytest.raises(CommandError, match="allow-sdists"):
        under_test(resolver_for("latest"))


def test_sdists_can_be_allowed_and_are_then_noted(resolver_for, with_no_wheels):
    resolver = resolver_for("latest", "verify.allow-sdists = true")
    assert under_test(resolver) == ["numpy==9", "protobuf==9"]
    assert "among sdists too" in resolver.notes[0]


@pytest.mark.parametrize(("key", "field"), [("indexes", "indexes"), ("find-links", "find_links")])
def test_a_source_stays_off_the_command_line(resolver_for, index, monkeypatch, key, field):
    monkeypatch.setenv("LOGIN", "me:pw")
    under_test(resolver_for("mine", f'verify.scenarios.mine.{key} = ["https://${{LOGIN}}@example.invalid"]'))
    (question,) = index.questions
    assert getattr(question.sources, field)[0] == "https://me:pw@example.invalid"
    assert "example.invalid" not in str(question.options)


def test_an_index_whose_variable_is_not_set_is_an_error(resolver_for):
    with pytest.raises(PackageIndexError, match=r"at https://example\.invalid needs the variable NOT_SET"):
        resolver_for("mine", 'verify.scenarios.mine.indexes = ["https://me:$NOT_SET@example.invalid"]')


@pytest.mark.parametrize(("scenario", "needs_network"), [("min", False), ("latest", True)])
def test_only_the_newest_versions_cannot_come_from_the_cache(resolver_for, index, scenario, needs_network):
    under_test(resolver_for(scenario))
    assert [question.needs_network for question in index.questions] == [needs_network]


def test_a_scenario_with_only_constraints_does_not_share_the_answer_of_latest(resolver_for, index, tmp_path):
    (tmp_path / "mine.txt").write_text("-c pins.txt")
    (tmp_path / "pins.txt").write_text("numpy<7")
    for name in ("latest", "mine"):
        under_test(resolver_for(name, 'verify.scenarios.mine.requirements-file = "mine.txt"'))
    assert len(set(index.questions)) == 2


@pytest.mark.parametrize(("line", "noted"), [("numpy<7", ["numpy"]), ("torch<2", [])])
def test_the_users_constraint_on_a_version_under_test_is_noted(
    resolver_for, tmp_path, monkeypatch, line, noted
):
    (tmp_path / "mine.txt").write_text(line)
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "mine.txt"))
    resolver = resolver_for("latest")
    resolver.with_test_requirements(under_test(resolver), RequirementsFile(), [])
    assert [note.partition(" constrains ")[2] for note in resolver.notes if note] == noted


def test_a_scenarios_file_gives_requirements_and_constraints_for_each_python(resolver_for, index, tmp_path):
    (tmp_path / "3.12.txt").write_text("scipy\n-c pins.txt")
    (tmp_path / "pins.txt").write_text("numpy<7")
    under_test(resolver_for("mine", 'verify.scenarios.mine.requirements-file = "{python}.txt"'))
    (question,) = index.questions
    assert (question.requirements, question.constraints) == (
        ("numpy>=2", "protobuf>=3", "scipy"),
        ("numpy<7",),
    )


def test_the_newest_of_something_that_is_no_dependency_is_refused(resolver_for):
    with pytest.raises(ConfigError, match="latest-each: the wheel does not depend on scipy"):
        under_test(resolver_for("latest-scipy", 'verify.latest-each = ["scipy"]'))


@pytest.mark.parametrize(
    ("test_requires", "extras", "expected"),
    [
        (["hypothesis", "pywin32; os_name == 'nt'"], [], ("hypothesis",)),
        ([], ["test"], ("numpy>=2", "protobuf>=3", "pytest")),
        ([".[test]"], [], ("numpy>=2", "protobuf>=3", "pytest")),
        (["{project}[test]"], [], ("numpy>=2", "protobuf>=3", "pytest")),
        (["-r", "tests.txt"], [], ("from-the-file",)),
    ],
)
def test_test_requirements_are_read_as_cibuildwheel_has_them(
    resolver_for, arguments, index, tmp_path, test_requires, extras, expected
):
    (tmp_path / "tests.txt").write_text("from-the-file")
    resolver_for("min").with_test_requirements([], arguments(test_requires), extras)
    assert index.questions[-1].requirements == expected


def test_test_requirements_may_not_move_a_version_under_test(resolver_for, index):
    resolved = resolver_for("min").with_test_requirements(
        ["numpy==9"], RequirementsFile(["numpy", "pytest"]), []
    )
    assert index.questions[-1].constraints == ("numpy==9",)
    assert (resolved.under_test, resolved.for_tests) == (["numpy==9"], ["pytest==9"])


def test_pips_options_apply_only_to_the_test_requirements(resolver_for, arguments, index, tmp_path):
    (tmp_path / "pins.txt").write_text("pytest<9")
    words = ["--pre", "--no-binary=a,b", "-cpins.txt", "-i", "http://127.0.0.1:1/", "pytest"]
    resolver = resolver_for("latest")
    resolver.with_test_requirements([], arguments(words), [])
    under_test(resolver)
    for_tests, for_the_wheel = index.questions
    assert {"--prerelease=allow", "--no-binary=a", "--no-binary=b"} <= set(for_tests.options) - set(
        for_the_wheel.options
    )
    assert (for_tests.constraints, for_the_wheel.constraints) == (("pytest<9",), ())
    assert set(for_tests.sources.indexes) - set(for_the_wheel.sources.indexes) == {"http://127.0.0.1:1/"}
