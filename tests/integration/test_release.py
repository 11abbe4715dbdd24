"""Releases, against real pypiserver and devpi on loopback."""

import base64
import contextlib
import hashlib
import json
import os
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from support import plain, servers
from support.projects import CPU, NO_SDIST, UNITTEST, Project
from wheelyard.base import index
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned import conda, interpreters, uv

PASSWORD = "correct-horse-battery"
LOGIN = {"TWINE_USERNAME": "user", "TWINE_PASSWORD": PASSWORD}
UPLOAD = "--repository staging --yes"
NIGHTLY = f"--nightly --backend linux.cpu --partial {UPLOAD}"


@contextlib.contextmanager
def pypiserver(folder):
    port = servers.free_port()
    (folder / "packages").mkdir()
    (folder / "passwords").write_text(
        "user:{SHA}" + base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
    )
    program = servers.from_pypi("pypiserver[passlib]") / "pypi-server"
    with servers.running(
        [
            program,
            "run",
            "-i127.0.0.1",
            f"-p{port}",
            "--disable-fallback",
            f"-P{folder}/passwords",
            folder / "packages",
        ],
        port,
    ) as url:
        yield f"{url}/", f"{url}/simple/"


@contextlib.contextmanager
def devpi(folder):
    programs, port = servers.from_pypi("devpi-server"), servers.free_port()
    subprocess.run(
        [programs / "devpi-init", "--no-root-pypi", "--root-passwd=root", f"--serverdir={folder}/devpi"],
        check=True,
        capture_output=True,
    )
    with servers.running(
        [
            programs / "devpi-server",
            "--offline-mode",
            "--host=127.0.0.1",
            f"--port={port}",
            f"--serverdir={folder}/devpi",
        ],
        port,
    ) as url:
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        headers["X-Devpi-Auth"] = base64.b64encode(b"root:root").decode()
        for path, body in (("user", {"password": PASSWORD}), ("user/dev", {"bases": [], "volatile": False})):
            urllib.request.urlopen(
                urllib.request.Request(f"{url}/{path}", json.dumps(body).encode(), headers, method="PUT")
            ).close()
        yield f"{url}/user/dev/", f"{url}/user/dev/+simple/"


def staging(upload, listing):
    return f'[tool.wheelyard.repositories.staging]\nupload-url = "{upload}"\nindex-url = "{listing}"\ndelay = 5\n'


def held(listing, name="tiny"):
    return sorted(package.filename for package in index.packages(listing, name))


@pytest.fixture(scope="module", params=[pypiserver, devpi])
def nightly(request, tmp_path_factory):
    """A project whose nightly has been uploaded, the index's address, and the report of `publish`."""
    folder = tmp_path_factory.mktemp("nightly")
    with request.param(folder) as (upload, listing):
        tables = CPU + "[tool.wheelyard.linux.arm64]\n" + UNITTEST + staging(upload, listing)
        made = Project.quick(folder / "tiny", tables, sdist=True).commit()
        yield made, listing, made.nox("wheels-linux sdist verify publish", NIGHTLY, env=LOGIN).report


def test_a_nightly_is_uploaded_and_tested_from_the_index(nightly):
    _, listing, report = nightly
    assert report["uploaded"] == report["tested"] == held(listing, "tiny-nightly")
    assert report["uploaded"][-1] == "tiny_nightly-1.0.dev20260305.tar.gz"


def test_a_nightly_leaves_the_checkout_clean(nightly):
    made, _, _ = nightly
    assert made.git("status", "--porcelain", ":(exclude)__pycache__") == ""


def test_a_second_upload_sends_nothing(nightly):
    made, _, _ = nightly
    assert made.nox("publish", f"{NIGHTLY} --check-later", env=LOGIN).report["uploaded"] == []


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The programs of an environment with Python 3.12 and pip."""
    folder = tmp_path_factory.mktemp("environment")
    python = interpreters.executable(interpreters.install(conda.Conda(Config()), Python(12)))
    uv.run("venv", "--seed", "--python", python, folder, what="uv")
    return folder / "bin"


@pytest.mark.parametrize("kind", ["--only-binary", "--no-binary"])
def test_pip_installs_a_nightly_from_wheel_and_sdist(nightly, environment, kind):
    _, listing, _ = nightly
    options = [
        "--quiet",
        "--no-cache-dir",
        "--force-reinstall",
        "--no-build-isolation",
        "--pre",
        "-i",
        listing,
    ]
    env = os.environ | {"CC": str(plain.compilers() / "gcc"), "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(
        [environment / "pip", "install", *options, kind, ":all:", "tiny-nightly"], env=env, check=True
    )
    code = "import tiny, importlib.metadata as m; print(tiny.answer(), m.version('tiny-nightly'))"
    assert subprocess.check_output([environment / "python", "-I", "-c", code]) == b"42 1.0.dev20260305\n"


class Gateway:
    """Stands before the real index at an address that never changes, and can fail as networks do."""

    def __init__(self):
        self.target, self.faults, self.uploads = "", [], []

    def __call__(self, request):
        fault = self.faults.pop(0) if request.command == "POST" and self.faults else None
        if request.command == "POST":
            self.uploads.append("sdist" if b'.tar.gz"' in request.body else "wheel")
            commands = b"".join(
                path.read_bytes() for path in Path("/proc").glob("[0-9]*/cmdline") if path.exists()
            )
            self.uploads += ["password on a command line"] * (PASSWORD.encode() in commands)
        if fault in ("drop", 503) or callable(fault):
            return (503, b"") if fault == 503 else fault() if callable(fault) else None
        headers = {
            name: request.headers[name] for name in ("Authorization", "Content-Type") if request.headers[name]
        }
        try:
            reply = urllib.request.urlopen(
                urllib.request.Request(self.target + request.path[1:], request.body or None, headers)
            )
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return (
                None
                if fault == "lose the reply"
                else (reply.status, reply.read(), {"Content-Type": reply.headers["Content-Type"]})
            )


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    with servers.serving(gateway := Gateway()) as url:
        gateway.url = f"{url}/"
        made = Project.quick(
            tmp_path_factory.mktemp("ready") / "tiny",
            CPU + UNITTEST + 'environment-pass = ["TINY_FAILS"]\n' + staging(f"{url}/", f"{url}/simple/"),
            ("3.12", "3.13"),
            sdist=True,
        )
        made.commit().nox("wheels-linux sdist verify")
        yield made, gateway


@pytest.fixture
def made(ready, tmp_path):
    return ready[0].copy(tmp_path / "tiny")


@pytest.fixture(scope="module")
def real_index(tmp_path_factory):
    """The folder of its files, its upload address and its listing."""
    folder = tmp_path_factory.mktemp("index")
    with pypiserver(folder) as (upload, listing):
        yield folder / "packages", upload, listing


@pytest.fixture
def gateway(ready, real_index):
    """With no faults, before an empty index."""
    _, gateway = ready
    gateway.folder, gateway.target, listing = real_index
    for path in gateway.folder.iterdir():
        path.unlink()
    gateway.faults, gateway.uploads, gateway.held = [], [], lambda: held(listing)
    return gateway


def remove(pattern):
    return lambda made: next(made.wheelhouse.glob(pattern)).unlink()


@pytest.mark.parametrize("choice", ["-s publish", "-k publish", "--no-dependencies -s status publish"])
def test_no_way_of_calling_nox_gets_past_a_failed_test(made, gateway, choice):
    made.nox("verify(min)", "--force --python 3.12", env={"TINY_FAILS": "1"}, fails=True)
    assert "the tests failed" in made.nox(choice, UPLOAD, env=LOGIN, fails=True).stderr
    assert gateway.uploads == []


def test_a_tag_does_not_select_publish(made, gateway):
    assert "publish" not in made.run("-t cpu", UPLOAD, env=LOGIN).stdout
    assert gateway.uploads == []


def test_a_debug_build_is_refused(tiny, gateway):
    options = f"{UPLOAD} -DCMAKE_BUILD_TYPE=Debug"
    made = tiny(CPU + UNITTEST + staging(gateway.url, f"{gateway.url}simple/"), top=NO_SDIST).commit()
    assert "is a Debug build" in made.nox("wheels-linux verify publish", options, fails=True).stderr


def test_transient_errors_are_retried(made, gateway):
    gateway.faults = ["drop", "lose the reply", 503]
    report = made.nox("publish", f"{UPLOAD} --check-later", env=LOGIN).report
    assert gateway.held() == sorted(report["files"])
    assert gateway.uploads == ["wheel"] * 4 + ["sdist"]


def test_the_password_reaches_no_output_file_or_command_line(made, gateway):
    gateway.faults = [503]
    run = made.nox("manifest publish", UPLOAD, env=LOGIN)
    written = [path.read_bytes() for path in made.root.rglob("*") if path.is_file()]
    texts = [run.stdout.encode(), run.stderr.encode(), *written]
    assert [text for text in texts if PASSWORD.encode() in text] == []
    assert "password on a command line" not in gateway.uploads


def test_a_rerun_finishes_after_a_kill(made, gateway):
    reached = threading.Event()

    def hang_until_killed():
        reached.set()
        child.wait()

    gateway.faults = [None, hang_until_killed]
    child = made.start("publish", UPLOAD, env=LOGIN)
    assert reached.wait(120)
    child.kill()
    child.communicate()
    assert len(gateway.held()) == 1
    assert len(made.nox("publish", f"{UPLOAD} --check-later", env=LOGIN).report["uploaded"]) == 2


def test_the_check_needs_no_credentials(made, gateway):
    made.nox("publish", f"{UPLOAD} --check-later", env=LOGIN)
    assert len(made.nox("publish", "--repository staging --check").report["tested"]) == 2


def test_a_wrong_password_is_named_and_not_tried_again(made, gateway):
    run = made.nox("publish", UPLOAD, env=LOGIN | {"TWINE_PASSWORD": "not-the-one"}, fails=True)
    assert "refused the credentials" in run.stderr
    assert gateway.uploads == ["wheel"]


def test_other_bytes_on_the_index_stop_the_upload(made, gateway):
    (gateway.folder / "tiny-1.0.tar.gz").write_bytes(b"other")
    assert "has other bytes" in made.nox("publish", UPLOAD, env=LOGIN, fails=True).stderr
    assert gateway.uploads == []


def test_the_sdist_is_reproducible(made, tmp_path):
    fresh = made.copy(tmp_path / "fresh", "wheelhouse")
    fresh.nox("sdist", "--check-later", umask=0o077)
    name = "tiny-1.0.tar.gz"
    assert (fresh.wheelhouse / name).read_bytes() == (made.wheelhouse / name).read_bytes()


def test_another_job_builds_from_the_sdist_in_its_wheelhouse(made):
    remove("records/wheel-cp312*")(made)
    run = made.build("--python 3.12", env={"GITHUB_ACTIONS": "true", "GITHUB_JOB": "build"})
    assert run.built == ["cp312-linux-cpu"]
    assert "sdist: building" not in run.stderr


def test_outside_ci_the_sdist_of_another_checkout_is_not_trusted(made):
    assert "sdist: building" in made.build("--python 3.12").stderr


def test_an_sdist_that_twine_objects_to_fails(made):
    made.replace("pyproject.toml", 'readme = { text = "Tiny.", content-type = "text/markdown" }', "")
    assert "twine check --strict" in made.nox("sdist", fails=True).stderr


def test_runs_that_store_at_once_lose_nothing(made, tmp_path):
    (root := tmp_path / "store").mkdir()
    copies = [made, made.copy(tmp_path / "a"), made.copy(tmp_path / "b")]
    for child in [copy.start("store", ["--store", root]) for copy in copies]:
        _, stderr = child.communicate()
        assert child.returncode == 0, stderr
    stored = root.glob(f"main/commit/{made.git('rev-parse', 'HEAD')}/*/complete.json")
    assert sorted(path.parent.name for path in stored) == ["wheels", "wheels_1", "wheels_2"]
