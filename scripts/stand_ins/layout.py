"""What the stand-ins share with PyPA's images: the entry point, the variables and where things are."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import archives, files, process, shell, web
from wheelyard.base.errors import WheelyardError
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import pypi, uv

_CERTIFICATES = "/opt/_internal/certs.pem"
_ENTRY_POINT = shell.script(
    'if [ "$AUDITWHEEL_ARCH $(uname -m)" = "i686 x86_64" ]; then',
    '    set -- linux32 "$@"',
    "fi",
    'exec "$@"',
)


@dataclass(frozen=True, kw_only=True)
class StandIn:
    name: str
    platform: Platform
    fill: Callable[[Path], None]
    """Makes the file system in a folder."""
    toolset: str = ""
    """Where the compilers are, if not in /usr."""
    locale: str = "C.UTF-8"

    def finish(self, root: Path) -> None:
        files.write_text(root / "usr/local/bin/manylinux-entrypoint", _ENTRY_POINT, executable=True)
        files.copy(Path("/etc/ssl/certs/ca-certificates.crt"), root / _CERTIFICATES[1:])

    def import_options(self) -> list[str]:
        arch = self.platform.arch
        variables = {
            "AUDITWHEEL_POLICY": self.platform.policy,
            "AUDITWHEEL_ARCH": arch,
            "AUDITWHEEL_PLAT": str(self.platform),
            "LC_ALL": self.locale,
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "PKG_CONFIG_PATH": "/usr/local/lib/pkgconfig",
            "SSL_CERT_FILE": _CERTIFICATES,
        }
        if self.toolset:
            variables["DEVTOOLSET_ROOTPATH"] = self.toolset
            variables["PATH"] = f"{self.toolset}/usr/bin:{variables['PATH']}"
            variables["LD_LIBRARY_PATH"] = f"{self.toolset}/usr/lib64:{self.toolset}/usr/lib:/usr/local/lib64"
        changes = [f"ENV {name}={value}" for name, value in variables.items()]
        changes += ['ENTRYPOINT ["manylinux-entrypoint"]', 'CMD ["/bin/bash"]']
        oci_arch = self.platform.target.oci_platform.split("/")[1]
        return [f"--arch={oci_arch}", *(f"--change={change}" for change in changes)]


def add_root_user(root: Path) -> None:
    files.write_text(root / "etc/passwd", "root:x:0:0:root:/root:/bin/bash\n")
    files.write_text(root / "etc/group", "root:x:0:\n")


def add_program(path: Path, *command: str) -> None:
    files.write_text(path, shell.script(f'exec {shell.words(*command)} "$@"'), executable=True)


def add_python(root: Path, folder_name: str, prefix: str) -> None:
    """Make an installed Python one of those in /opt/python."""
    link = root / "opt/python" / folder_name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(prefix)
    add_program(root / prefix[1:] / "bin/pip", f"{prefix}/bin/python", "-m", "pip")


def add_packages(site: Path, version: str, *names: str) -> None:
    """Pure-Python packages, for a Python that may not run here."""
    options = [f"--python={uv.base_python()}", f"--python-version={version}", f"--target={site}"]
    uv.run("pip", "install", *options, *names, what=f"installing {' '.join(names)}")


def add_repair_tools(root: Path, site: Path, python: str) -> None:
    """auditwheel, and the host's patchelf, which is static and edits any architecture's files."""
    add_packages(site, "3.11", "auditwheel")
    add_program(root / "usr/local/bin/auditwheel", python, "-m", "auditwheel")
    shutil.copy(pypi.install("auditwheel", {}).bin / "patchelf", root / "usr/local/bin")


def debian_mirror() -> str:
    listed = process.probe(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"])
    if not listed:
        raise WheelyardError("apt knows no Debian 12 mirror", "Run `apt-get update` on Debian 12.")
    return listed.split()[0].rstrip("/")


def unpack_debian_source(path: str, sha256: str, folder: Path) -> None:
    """Unpack the upstream archive of one of Debian's source packages. `path` is its place in the pool."""
    archive = folder.with_name(Path(path).name)
    web.download(f"{debian_mirror()}/pool/main/{path}", archive)
    if files.sha256(archive) != sha256:
        raise WheelyardError(f"{archive.name} has another SHA-256", "Check the Debian mirror.")
    archives.unpack(archive, files.empty_folder(folder))


def extract_debian(root: Path, suite: str, arch: str, packages: str) -> None:
    """Unpack packages and those that they need. Nothing in them is run, so they may be for any processor."""
    options = ["--variant=extract", f"--architectures={arch}", f"--include={packages}"]
    process.run(["mmdebstrap", *options, suite, root, debian_mirror()], what="mmdebstrap")
