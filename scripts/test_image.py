"""Build `localhost/wheelyard-test`, a stand-in for a manylinux2014 image, with no registry. It needs root.

It has manylinux's layout, the local route's compilers and Pythons, and a minimal Debian. Its own glibc is
Debian's, so it shows that the container route works, not that a wheel runs on an old system.
"""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from wheelyard.base import files, host, process, shell, terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.config.model import Config
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import DEFAULT_PYTHONS, Python
from wheelyard.toolchains import gcc
from wheelyard.toolchains.pinned import conda, pypi, pythons, uv
from wheelyard.wheels.builders import engine

IMAGE = "localhost/wheelyard-test"
PLATFORM = Platform.of("linux", host.arch(), (2, 17))


def add_prefix(root: Path, packages: conda.Packages, place: str) -> Path:
    client = conda.Conda(Config())
    client.unpack(client.contents(packages), packages.subdir, root / place[1:], place)
    return root / place[1:]


def add_program(path: Path, *command: str) -> None:
    files.write_text(path, shell.script(f'exec {shell.words(*command)} "$@"'), executable=True)


def fill(root: Path) -> None:
    programs = root / "usr/local/bin"
    terminal.say("installing Debian")
    process.run(["debootstrap", "--variant=minbase", "--include=make", "bookworm", root])
    files.remove(root / "var/cache/apt")
    terminal.say("installing compilers and Pythons")
    gcc.as_manylinux(add_prefix(root, conda.compilers(PLATFORM), "/opt/gcc"))
    for name in (*gcc.COMPILERS, *gcc.PROGRAMS):
        add_program(programs / name, f"/opt/gcc/bin/{PLATFORM.arch}-conda-linux-gnu-{name}")
    for python in map(Python.parse, ("3.8", "3.9", *DEFAULT_PYTHONS)):
        place = f"/opt/python/{python.abi}-{python.abi}"
        prefix = add_prefix(root, conda.python(python), place)
        pythons.use_plain_flags(prefix)
        site = prefix / f"lib/python{python.version}/site-packages"
        tools = ["auditwheel", "patchelf"] if python == Python(12) else []
        options: list[str | Path] = [
            "--python",
            prefix / "bin/python",
            "--target",
            site,
            "--compile-bytecode",
        ]
        uv.run("pip", "install", *options, "pip", "build", *tools, what=f"installing into Python {python}")
        add_program(prefix / "bin/pip", f"{place}/bin/python", "-m", "pip")
        if tools:
            add_program(programs / "auditwheel", f"{place}/bin/python", "-m", "auditwheel")
            shutil.copy(site / "bin/patchelf", programs)
    cmake, ninja = pypi.cmake_folders({})
    shutil.copytree(cmake.parent, root / "usr/local", dirs_exist_ok=True)
    shutil.copy(ninja / "ninja", programs)
    shutil.copy(uv.executable(), programs)
    files.copy(Path("/etc/ssl/certs/ca-certificates.crt"), root / "etc/ssl/certs/ca-certificates.crt")


def main() -> None:
    found = engine.find("podman")
    if found.image_id(IMAGE) and "--force" not in sys.argv:
        return
    variables = {
        "AUDITWHEEL_PLAT": str(PLATFORM),
        "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
        "LC_ALL": "C.UTF-8",
    }
    variables["PATH"] = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    with process.scratch() as scratch:
        fill(scratch / "root")
        terminal.say(f"importing {IMAGE}")
        process.run(["tar", "-C", scratch / "root", "-cf", scratch / "image.tar", "."])
        changes = [f"--change=ENV {name}={value}" for name, value in variables.items()]
        process.run([found.name, "import", *changes, scratch / "image.tar", IMAGE])


if __name__ == "__main__":
    try:
        main()
    except WheelyardError as error:
        sys.exit(f"error: {error}")
