"""cibuildwheel's settings keep their meaning."""

import hashlib

import pytest

from support import wheels
from support.projects import BUILD_SH, CPU, UNITTEST, Project

NEEDS_2_14 = "#include <string.h>\nvoid copy(char *a, char *b, size_t size) { memcpy(a, b, size); }"


@pytest.fixture
def monorepo(tmp_path):
    """A project in `python/`, whose sdist has neither `python/ci/` nor anything above."""

    def make(settings, build=BUILD_SH):
        tables = f"{CPU}[tool.cibuildwheel]\n{settings}"
        files = {"ci/own.sh": "echo own", "build.sh": build}
        made = Project.quick(
            tmp_path / "all/python", tables, top='source.root = ".."', files=files, sdist=True
        )
        made.replace("backend.py", '(".git",', '(".git", "ci/",')
        Project(tmp_path / "all").write({"tools/top.sh": "echo top", "tools/tests.txt": "six"}).commit()
        return made

    return make


def test_hooks_start_at_the_top_and_see_what_the_sdist_lacks(monorepo, route):
    settings = """
before-build = "{ sh tools/top.sh; sh {project}/tools/top.sh; sh {package}/ci/own.sh; } > python/tiny/hook.txt"
environment.FROM_TOP = "$(sh tools/top.sh)"
"""
    build = f"{BUILD_SH}echo $FROM_TOP $(ls .. | grep -c tools) $(ls | grep -cx ci) $(git status -suno) > tiny/build.txt"
    made = monorepo(settings, build)
    made.build(route)
    members = made.members()
    assert members["tiny/hook.txt"].split() == [b"top", b"top", b"own"]
    assert members["tiny/build.txt"].split() == [b"top", b"0", b"0"]


def test_a_build_that_needs_what_the_sdist_lacks_still_fails(monorepo):
    made = monorepo('before-build = "sh python/ci/own.sh"', f"sh ci/own.sh\n{BUILD_SH}")
    assert "The source has ci/own.sh, but the sdist" in made.build(fails=True).stderr


def test_a_projects_own_audit_runs_on_the_wheel_with_its_requirements(monorepo):
    command = "sh {project}/tools/top.sh && python -c 'import six' && python -m zipfile -l {wheel} && exit 7"
    made = monorepo(f'audit-requires = ["six"]\naudit-command = "false {{abi3_wheel}} && {command}"')
    assert "audit-command failed with exit code 7" in made.build(fails=True).stderr


def test_test_requires_takes_pips_options_and_paths_from_the_top(monorepo):
    requires = '["--only-binary", ":all:", "--no-deps", "-U", "-r", "tools/tests.txt", "python-dateutil", "requests"]'
    command = "printenv SETTING && python -m unittest discover -s {project}/python/tests"
    made = monorepo(f'test-requires = {requires}\nenvironment.SETTING = "a b"\ntest-command = "{command}"')
    installed = made.nox("wheels-linux verify(min)").scenarios["min"]["details"]["installed"]
    assert sorted(installed) == ["python-dateutil", "requests", "six", "tiny"]


def test_before_sdist_puts_generated_files_in_the_sdist(quick):
    made = quick(top='before-sdist = "pip --version > {project}/tiny/made.txt"', sdist=True)
    made.build()
    assert made.members()["tiny/made.txt"].startswith(b"pip ")
    assert not (made.root / "tiny/made.txt").exists()


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ('test-requires = ["-e", "tools"]', 'test-requires has "-e"'),
        ('test-requires = ["-r", "absent.txt"]', "absent.txt: there is no such file"),
        ('build-frontend = {name = "pip", args = ["--use-feature=x"]}', "has `--use-feature=x`"),
    ],
)
@pytest.mark.parametrize("session", ["plan", "wheels-linux"])
def test_what_cannot_be_honoured_is_refused_before_any_build(quick, setting, error, session):
    made = quick(f"{CPU}[tool.cibuildwheel]\n{setting}")
    assert error in made.nox(session, fails=True).report["error"]
    assert not (made.root / ".wheelyard/cells").exists()


def test_a_front_ends_config_settings_reach_the_backend(quick):
    made = quick(f'{CPU}[tool.cibuildwheel]\nbuild-frontend = "build; args: -v -Cflavour=mint"')
    made.replace(
        "backend.py",
        "    variables = {",
        "    assert config_settings['flavour'] == 'mint'\n    variables = {",
    )
    assert made.build().cell["outcome"] == "passed"


@pytest.mark.parametrize("is_right", [True, False])
def test_the_hashes_of_build_constraints_are_checked(quick, tmp_path, is_right):
    helper = wheels.wheel(tmp_path / "links", {"helper.py": ""}, "py3-none-any", "helper", "1.0")
    sha256 = hashlib.sha256(helper.read_bytes() if is_right else b"other").hexdigest()
    frontend = 'build-frontend = "uv; args: --build-constraints pins.txt --require-hashes"'
    pins = {"pins.txt": f"helper==1.0 \\\n    --hash=sha256:{sha256}\n"}
    made = quick(f"{CPU}[tool.cibuildwheel]\n{frontend}", top='build-requires = ["helper"]', files=pins)
    run = made.build(env={"UV_FIND_LINKS": tmp_path / "links"}, fails=not is_right)
    assert ("Hash mismatch" in run.stderr) != is_right


@pytest.fixture
def skipped(quick):
    return quick(f'{CPU}[tool.cibuildwheel]\ntest-command = "false"\ntest-skip = "*"')


def test_test_skip_releases_a_wheel_that_loads(skipped):
    run = skipped.nox("wheels-linux verify status")
    assert set(run.states.values()) == {"passed"}
    assert "loaded and not tested" in run.stderr


def test_test_skip_does_not_excuse_a_wheel_that_does_not_load(skipped):
    made = skipped.append("tiny/__init__.py", "import absent_module")
    assert made.nox("wheels-linux verify status", fails=True).states["cp312-linux-cpu", "min"] == "failed"


@pytest.mark.parametrize(("code", "state"), [("", "passed"), ("abort();", "failed")])
def test_without_its_dependencies_such_a_wheels_binaries_must_still_load(skipped, code, state):
    made = skipped.depend_on("six>=999")
    made.append("module.c", f"__attribute__((constructor)) static void start(void) {{ {code} }}")
    run = made.nox("wheels-linux verify status", fails=bool(code))
    assert run.states["cp312-linux-cpu", "latest"] == state


def test_pip_in_a_hook_installs_no_rust(quick):
    made = quick(
        f'{CPU}[tool.cibuildwheel]\nbefore-build = "pip install six && rustc --version | grep ^rustc"'
    )
    assert "rust" not in made.build().cell["tools"]


def test_a_c_wheel_has_no_gpl_text(quick):
    made = quick()
    made.build()
    assert [name for name in made.members() if "/licenses/" in name] == []
    assert "libgcc-devel_linux-64" in made.wheel().components


@pytest.mark.parametrize("minor", [5, 20])
def test_any_floor_is_built_and_tested(quick, minor):
    made = quick(CPU.replace("manylinux2014", f"manylinux_2_{minor}") + UNITTEST)
    made.nox("wheels-linux verify(min)")
    assert made.wheel().name.endswith(f"manylinux_2_{minor}_x86_64.whl")


def test_the_audit_names_the_binary_that_is_too_new_for_its_floor(quick, route):
    made = quick(CPU.replace("manylinux2014", "manylinux_2_5")).append("core/core.c", NEEDS_2_14)
    shown = " ".join(made.build(route, fails=True).stderr.split())
    assert "tiny/_tiny.cpython-312-x86_64-linux-gnu.so" in shown and "GLIBC_2.14" in shown


def test_an_extension_that_is_left_out_shows_why(quick):
    made = quick(files={"build.sh": BUILD_SH.replace("\n", " || true")}).append(
        "module.c", "#include <yaml.h>"
    )
    shown = made.build(fails=True).stderr
    assert (
        "has nothing compiled" in shown
        and "yaml.h: No such file" in shown
        and 'yaml.conda = ["yaml"]' in shown
    )
