"""What each kind of child process sees of the caller's environment."""

import re

import pytest

from support.projects import ROOT
from wheelyard.base import child_env, secrets

ORDINARY = ("HOME", "CFLAGS", "PYTHONPATH", "GIT_DIR", "CIBW_SKIP", "SCCACHE_BUCKET", "SHLVL")
KINDS = {
    "tool": child_env.tool,
    "git": child_env.git,
    "uv": child_env.uv,
    "pip's settings": child_env.pip_config,
    "logging in": child_env.logging_in,
    "local build": child_env.local_build,
    "desktop build": child_env.desktop_build,
    "cibuildwheel": child_env.cibuildwheel,
    "sccache": child_env.sccache_server,
    "signing": lambda: child_env.signing_hook(["TWINE_PASSWORD"]),
    "tests": child_env.tests,
    "docs": child_env.docs_builder,
    "upload": child_env.upload,
}
WHOEVER_LOGS_IN = ["logging in", "signing", "upload"]


@pytest.mark.parametrize(
    ("kind", "seen"),
    [
        ("local build", "HOME"),
        ("desktop build", "HOME GIT_DIR CIBW_SKIP SCCACHE_BUCKET SHLVL"),
        ("cibuildwheel", "HOME CFLAGS PYTHONPATH GIT_DIR SCCACHE_BUCKET SHLVL"),
        ("sccache", "SCCACHE_BUCKET"),
        ("tests", "HOME"),
        ("docs", "HOME CFLAGS GIT_DIR CIBW_SKIP SCCACHE_BUCKET SHLVL"),
    ],
)
def test_a_child_sees_only_its_share(monkeypatch, kind, seen):
    for name in ORDINARY:
        monkeypatch.setenv(name, "given")
    assert [name for name in ORDINARY if name in KINDS[kind]()] == seen.split()


@pytest.mark.parametrize(
    ("name", "value", "owners"),
    [
        ("TWINE_PASSWORD", "marker", ["upload"]),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "marker", ["upload"]),
        ("UV_PUBLISH_TOKEN", "marker", []),
        ("PYPI_API_TOKEN", "marker", []),
        ("WHEELYARD_REGISTRY_PASSWORD", "marker", []),
        ("PIP_EXTRA_INDEX_URL", "https://me:marker@example.invalid", ["pip's settings"]),
        ("UV_INDEX", "https://marker@example.invalid", ["pip's settings"]),
        ("SCCACHE_AZURE_CONNECTION_STRING", "marker", ["sccache"]),
        ("AWS_SECRET_ACCESS_KEY", "marker", ["logging in", "sccache", "signing", "upload"]),
        ("DATABASE_URL", "postgres://me:marker@example.invalid", WHOEVER_LOGS_IN),
        ("OF_A_CI_JOB", "marker", WHOEVER_LOGS_IN),
        ("OF_A_DEPENDENCY", "marker", []),
    ],
)
def test_a_credential_reaches_only_its_owners(monkeypatch, name, value, owners):
    monkeypatch.setenv(name, value)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # it holds this test's parameters
    secrets.set_declared_variables(["OF_A_DEPENDENCY"], ["OF_A_CI_JOB"])
    assert [kind for kind, variables in KINDS.items() if "marker" in str(variables())] == owners


@pytest.mark.parametrize(
    "name", ["PATH", "LANG", "TMPDIR", "SYSTEMROOT", "HTTPS_PROXY", "SSL_CERT_FILE", "CUDA_VISIBLE_DEVICES"]
)
def test_tests_get_what_a_process_needs_to_run_reach_the_network_and_see_its_gpu(monkeypatch, name):
    monkeypatch.setenv(name, "given")
    assert child_env.tests()[name] == "given"


@pytest.mark.parametrize(
    "name",
    [
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "DYLD_LIBRARY_PATH",
        "PYTEST_ADDOPTS",
        "TINY_NO_NATIVE",
        "PATH_TO_DATA",
    ],
)
def test_tests_get_no_other_variable_of_the_callers(monkeypatch, name):
    monkeypatch.setenv(name, "given")
    assert name not in child_env.tests()


def test_the_uploads_password_is_withheld_under_another_name_too(monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "marker")
    monkeypatch.setenv("COPY", "marker")
    assert [kind for kind, variables in KINDS.items() if "COPY" in variables()] == []


def test_an_ssh_address_is_no_credential(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "ssh://me@example.invalid")
    assert "DOCKER_HOST" in child_env.tool()


def test_no_other_module_hands_on_the_environment():
    copies = re.compile(r"os\.environ(\.(items|copy)\(| \|)|(\*\*|dict\(|env=)os\.environ")
    source = ROOT / "src/wheelyard"
    found = [path for path in source.rglob("*.py") if copies.search(path.read_text("utf-8"))]
    # `secrets` reads it to know what to hide. The agent, `landlock` and the helpers run as children, on what they were given.
    allowed = {
        "base/child_env.py",
        "base/secrets.py",
        "base/landlock.py",
        "agent/main.py",
        "agent/commands.py",
        "agent/lookups.py",
        "agent/lto.py",
        "agent/launcher.py",
        "verify/preload.py",
    }
    outside = {path.relative_to(source).as_posix() for path in found} - allowed
    assert {name for name in outside if not name.endswith("_helper.py")} == set()
