"""Faults that only root can arrange: a full disk, and another user with an empty cache."""

import os
import subprocess
import tempfile
from pathlib import Path

from support import engines, servers
from support.projects import CPU, UNITTEST, Project, need


def test_a_full_disk_is_named(tmp_path):
    (small := tmp_path / "small").mkdir()
    need(
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150k", "tmpfs", small]).returncode == 0,
        "the right to mount",
    )
    try:
        made = Project.quick(small / "tiny", sdist=True)
        assert "Free some space" in made.build(fails=True).stderr and not made.wheels
        subprocess.run(["mount", "-o", "remount,size=200m", small], check=True)
        made.nox("wheels-linux verify status")
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)


def test_an_ordinary_user_with_a_read_only_tree_a_new_cache_damage_and_no_network():
    """One test, since each of these needs a cache of its own."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        made, cache = Project.tiny(home / "tiny", CPU + UNITTEST), home / "own/cache"
        made.env |= {"HOME": str(home / "own"), "WHEELYARD_CACHE": str(cache)}
        (home / "own").mkdir()
        subprocess.run(["chmod", "-R", "a-w,a+rX", made.root], check=True)
        options = ["--wheelhouse", home / "own/wheelhouse"]
        if os.getuid() == 0:
            home.chmod(0o755)
            os.chown(home / "own", 65534, 65534)
            made.launcher = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            made.python = engines.python_for(made.launcher, home)
            (home / "closed").mkdir(mode=0o700)
            made.env["PATH"] = f"{os.environ['PATH']}:{home}/closed/environment/bin"  # as after `sudo -u`
        assert "--wheelhouse DIR" in made.build(fails=True).stderr
        made.nox("wheels-linux verify status", options)
        next(cache.glob("store/gcc-*/libexec/gcc/*/*/cc1")).write_bytes(b"")
        assert "was damaged" in made.build([*options, "--force", "-DCMAKE_C_FLAGS=-O1"]).stderr
        closed = f"http://127.0.0.1:{servers.free_port()}"
        offline = dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), closed) | {
            "NO_PROXY": "",
            "no_proxy": "",
            "UV_HTTP_RETRIES": "0",
        }
        made.nox("wheels-linux verify status", [*options, "--force"], env=offline)
        sizes = made.nox("clean", [*options, "--free", "objects", "--free", "tools"]).report["sizes"]
        assert sizes["tools"] > 1e8 and not list(cache.glob("store/*"))
        assert made.build([*options, "--force"]).built
        subprocess.run(["chmod", "-R", "u+w", made.root], check=True)
