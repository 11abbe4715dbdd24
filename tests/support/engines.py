"""Docker and rootless Podman, for the ordinary user that .ci/install adds."""

import contextlib
import functools
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.projects import ROOT, UNITTEST, Project, need, program
from wheelyard.toolchains.pinned import uv

USER = "wheelyard-test"
# With no network of their own, which a sandbox allows neither engine.
_HOST_NETWORK = '[tool.cibuildwheel]\ncontainer-engine = "{engine}; create_args: --network=host"\n'


def python_for(launcher, home):
    """A Python with wheelyard that another user can run.

    Ours may be in root's home. It then starts with the system's libpython, if at all, so the user gets a new
    environment on the system's Python.
    """
    asking = [*launcher, sys.executable, "-c", "import sys, nox, wheelyard; print(sys.version)"]
    if subprocess.run(asking, cwd=home, capture_output=True, text=True).stdout.strip() == sys.version:
        return sys.executable
    folder = home / "environment"
    uv.run("venv", "--python", shutil.which("python3", path=os.defpath), folder, what="uv")
    options = ["--compile-bytecode", "--link-mode=copy", "-c", ROOT / "requirements-dev.txt"]
    uv.run("pip", "install", "--python", folder, *options, ROOT, what="uv")
    return folder / "bin/python"


class Account:
    """That user, with one engine, in a temporary home."""

    def __init__(self, engine, home):
        self.engine = engine
        self.home = home
        self.uid = pwd.getpwnam(USER).pw_uid
        self.launcher = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--init-groups"]
        self.env = {
            "HOME": str(home),
            "USER": USER,
            "XDG_RUNTIME_DIR": str(home / "run"),
            "WHEELYARD_ENGINE": engine,
            # It is kept from run to run, as root's is.
            "WHEELYARD_CACHE": f"{pwd.getpwnam(USER).pw_dir}/cache",
            "DOCKER_HOST": f"unix://{home}/docker.sock",
            "CONTAINERS_REGISTRIES_CONF": str(home / "registries.conf"),
        }
        (home / "run").mkdir(mode=0o700)
        (home / "registries.conf").touch()
        self.give(home)

    def give(self, folder):
        subprocess.run(["chown", "-R", f"{USER}:", folder], check=True)

    def run(self, *arguments, check=True, **keywords):
        command = [*self.launcher, self.engine, *arguments]
        return subprocess.run(command, env=os.environ | self.env, cwd=self.home, check=check, **keywords)

    @functools.cached_property
    def python(self):
        return python_for(self.launcher, self.home)

    def load(self, image):
        """From root's Podman."""
        with subprocess.Popen(["podman", "save", image], stdout=subprocess.PIPE) as saving:
            self.run("load", stdin=saving.stdout)

    def project(self, name, backend, pythons=("3.11",), files=None):
        tables = (
            f"[tool.wheelyard.linux.one]\n{backend}\n{UNITTEST}{_HOST_NETWORK.format(engine=self.engine)}"
        )
        made = Project.quick(self.home / name, tables, pythons, files=files, sdist=True)
        made.launcher, made.python, made.env = self.launcher, self.python, self.env
        self.give(made.root)
        return made


@contextlib.contextmanager
def account(engine):
    need(
        os.getuid() == 0 and USER in [entry.pw_name for entry in pwd.getpwall()], f"root, and the user {USER}"
    )
    home = Path(tempfile.mkdtemp(prefix="wheelyard-"))  # pytest's own folders are closed to other users
    user = Account(engine, home)
    try:
        with _dockerd(user) if engine == "docker" else _rootless_podman(user):
            yield user
    finally:
        shutil.rmtree(home, ignore_errors=True)


@contextlib.contextmanager
def _dockerd(user):
    (user.home / "daemon.json").write_text("{}")
    places = {
        "config-file": "daemon.json",
        "data-root": "docker",
        "exec-root": "exec",
        "pidfile": "docker.pid",
    }
    command = [program("dockerd"), f"--host={user.env['DOCKER_HOST']}", f"--group={USER}"]
    command += [f"--{option}={user.home / name}" for option, name in places.items()]
    with subprocess.Popen(
        [*command, "--iptables=false", "--bridge=none"], stderr=subprocess.DEVNULL
    ) as daemon:
        try:
            while user.run("version", check=False, capture_output=True).returncode:
                assert daemon.poll() is None, "dockerd ended"
                time.sleep(0.2)
            yield
        finally:
            daemon.terminate()


@contextlib.contextmanager
def _rootless_podman(user):
    program("newuidmap")
    try:
        yield
    finally:
        user.run("system", "migrate", check=False)  # which ends the process that holds its namespaces
