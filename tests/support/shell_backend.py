"""A build backend that runs `build.sh` and packs the folder `tiny`. `Project.quick` copies it into a project."""

import base64
import hashlib
import io
import os
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from pathlib import Path


def _describe():
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.2", f"Name: {project['name']}", f"Version: {project['version']}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in project["dependencies"]]
    if "readme" in project:
        lines += ["Description-Content-Type: text/markdown", "", project["readme"]["text"]]
    return f"{project['name'].replace('-', '_')}-{project['version']}", "\n".join([*lines, ""]).encode()


def _files(folder):
    return {path.as_posix(): path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    variables = {
        "CC": os.environ.get("CC", "gcc"),
        "INCLUDE": sysconfig.get_path("include"),
        "MODULE": f"tiny/_tiny{sysconfig.get_config_var('EXT_SUFFIX')}",
    }
    if code := subprocess.call(["sh", "-e", "build.sh"], env=os.environ | variables):
        sys.exit(code)
    stem, metadata = _describe()
    python = f"cp3{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{sysconfig.get_platform().replace('-', '_')}"
    files = _files("tiny") | {
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join([*map(_record_line, files.items()), f"{record},,\n"]).encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{stem}-{tag}.whl"), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return f"{stem}-{tag}.whl"


def _record_line(file):
    name, data = file
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def build_sdist(sdist_directory, config_settings=None):
    stem, metadata = _describe()
    files = {name: data for name, data in _files(".").items() if not name.startswith((".git", "__pycache__"))}
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for name, data in (files | {"PKG-INFO": metadata}).items():
            member = tarfile.TarInfo(f"{stem}/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return f"{stem}.tar.gz"
