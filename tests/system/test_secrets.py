"""A marker in every credential, through a whole release. strace lists every program that starts, and its variables."""

import ast
import io
import re
import subprocess
import tarfile
from dataclasses import dataclass

import pytest

from support import servers, wheels
from support.projects import CMAKE, CPU, Project, presets, program
from wheelyard.base import cache

# For each credential, which programs may have it in their environment.
OWNERS = {
    "TWINE_PASSWORD": ["upload"],
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN": ["upload"],
    "UV_PUBLISH_TOKEN": [],
    "WHEELYARD_REGISTRY_PASSWORD": [],
    "PIP_EXTRA_INDEX_URL": ["pip's settings"],
    "SCCACHE_REDIS_PASSWORD": ["sccache's server"],
    # Nothing says that this one is only the build's, and a signer may need any secret.
    "SDK_TOKEN": ["the build", "sccache's server", "after-repair"],
    "DB_PASS": ["the tests"],
    "SCENARIO_LOGIN": [],
    "ARCHIVE_ACCESS": [],
    "STAGING_READER": [],
    "DOCS_ACCESS": ["the docs"],
}
TABLES = """
preset = "release"

[tool.cibuildwheel]
before-build = "pip download --quiet --no-deps --dest downloaded wheelyard-test-a"
before-test = "true"

[tool.wheelyard.dependencies.sdk]
archive = "{archives}/sdk.zip"
sha256 = "{sha256}"
token-variable = "ARCHIVE_ACCESS"

[tool.wheelyard.verify]
command = "python -m unittest discover -s {{project}}/tests"
requires = ["wheelyard-test-setup"]
environment-pass = ["DB_PASS"]
scenarios.leaky = {{ advisory = true, command = "echo login failed for $DB_PASS; false" }}
scenarios.private.indexes = ["{scenario}/simple/"]

[tool.wheelyard.repositories.staging]
upload-url = "{upload}/"
index-url = "{staging}/simple/"
index-password-variable = "STAGING_READER"

[tool.wheelyard.docs.main]
command = "echo $DOCS_ACCESS; echo page > {{output}}/index.html"
secrets = ["DOCS_ACCESS"]
"""
TOP = 'compiler-cache = "sccache"\nafter-repair = "env OWNER=after-repair true"\n'


def marker(name):
    return f"marker-{name.lower().replace('_', '-')}-end"


@dataclass
class Start:
    arguments: list[str]
    variables: list[str]

    @property
    def role(self):
        """Whose process it is."""
        command, names = " ".join(self.arguments), {item.partition("=")[0] for item in self.variables}
        signs = {
            "upload": "TWINE_REPOSITORY_URL" in names,
            "pip's settings": "PIP_QUIET" in names,
            "sccache's server": "SCCACHE_START_SERVER" in names,
            "the build": "CMAKE_TOOLCHAIN_FILE" in names or "CCACHE_DIR" in names,
            "the tests": "WHEELYARD_SCENARIO" in names,
            "the docs": "/docs/main" in str(self.variables) and "UV_CONFIG_FILE" not in names,
            "after-repair": "OWNER=after-repair" in command or "OWNER" in names,
        }
        return next((role for role, holds in signs.items() if holds), command[:200])


def starts_in(trace):
    lists = re.findall(r'execve\("[^"]*", (\[".*"\]), (\[.*\])', trace.read_text("utf-8", "replace"))
    return [Start(*map(ast.literal_eval, pair)) for pair in lists]


def source_distribution(folder):
    """Installing it runs its setup.py."""
    setup = "from setuptools import setup\nsetup(name='wheelyard-test-setup', version='1', py_modules=[])"
    with tarfile.open(folder / "wheelyard_test_setup-1.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("wheelyard_test_setup-1/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup.encode()))


@dataclass
class Release:
    made: Project
    output: str
    starts: list[Start]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    sdk = wheels.zipped({"include/sdk.h": str(folder)})  # new each time, so that it is really downloaded
    Project(folder).write({"archives/sdk.zip": sdk})
    wheels.wheel(folder / "extra", name="wheelyard_test_a")
    source_distribution(folder / "extra")
    (folder / "temporary").mkdir()

    def index(name, credential):
        return servers.serving(servers.Index(folder / name, marker(credential)))

    with (
        index("extra", "PIP_EXTRA_INDEX_URL") as extra,
        index("extra", "SCENARIO_LOGIN") as scenario,
        index("archives", "ARCHIVE_ACCESS") as archives,
        index("released", "TWINE_PASSWORD") as upload,
        index("released", "STAGING_READER") as staging,
    ):
        tables = TABLES.format(
            archives=archives,
            sha256=wheels.sha256(sdk),
            scenario=scenario.replace("//", "//me:$SCENARIO_LOGIN@"),
            upload=upload,
            staging=staging,
        )
        cmake = (
            CMAKE
            + 'string(LENGTH "${LOGIN}" length)\nif(length LESS 9)\n  message(FATAL_ERROR none)\nendif()\n'
        )
        files = {"CMakePresets.json": presets(LOGIN="$env{SDK_TOKEN}"), "CMakeLists.txt": cmake}
        made = Project.tiny(folder / "tiny", CPU + tables, top=TOP, files=files)
        made.replace("pyproject.toml", "dependencies = []", 'dependencies = ["wheelyard-test-a>=1"]').commit()
        made.env |= {name: marker(name) for name in OWNERS}
        made.env["PIP_EXTRA_INDEX_URL"] = f"{extra}/simple/".replace(
            "//", f"//me:{marker('PIP_EXTRA_INDEX_URL')}@", 1
        )
        made.env |= {"TWINE_USERNAME": "me", "TMPDIR": str(folder / "temporary")}
        trace = ["-f", "--seccomp-bpf", "-qq", "-v", "-s1000000", "-etrace=execve", "-esignal=none"]
        made.launcher = [program("strace"), *trace, f"-o{folder}/trace"]
        run = made.nox("wheels-linux sdist verify status docs publish", "--repository staging --yes")
    assert len(run.report["tested"]) == 2
    _nox_itself, *children = starts_in(folder / "trace")
    # Nox asks uv for its version before it reads the noxfile. `nox --list` is Nox itself again.
    ours = [start for start in children if start.arguments[1:3] not in (["self", "version"], ["-m", "nox"])]
    return Release(made, run.stdout + run.stderr, ours)


@pytest.mark.parametrize("name", OWNERS)
def test_a_credential_is_in_no_environment_but_its_owners(release, name):
    holders = {start.role for start in release.starts if marker(name) in str(start.variables)}
    assert holders == set(OWNERS[name])


def test_no_credential_is_on_a_command_line(release):
    commands = [" ".join(start.arguments) for start in release.starts]
    assert [command for command in commands if "marker-" in command] == []
    assert any("build_wheel" in command and "builds-v" in command for command in commands), "setup.py has run"


def test_no_credential_is_in_the_output(release):
    assert "login failed for ***" in release.output
    assert "marker-" not in release.output


def test_no_credential_is_left_in_a_file(release):
    root = release.made.root
    find = ["find", root.parent, cache.root(), "-ignore_readdir_race", "-type", "f"]
    find += ["-newer", root / "noxfile.py", "-exec", "grep", "-lsE", "|".join(map(marker, OWNERS)), "{}", "+"]
    assert subprocess.run(find, capture_output=True, text=True, check=False).stdout.split() == [
        str(root.parent / "trace")
    ]
