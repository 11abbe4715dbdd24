"""Other machines for wheelyard itself to run on: a Debian root in a mount namespace, with Wine or under qemu."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support.projects import ROOT
from wheelyard.base import cache, certificates, files, process
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import conda, interpreters, package_sources, pypi, uv

sys.path.append(str(ROOT))
from scripts.stand_ins import debian, layout

_SHARED = ("/dev", "/proc", "/etc/hosts", "/etc/resolv.conf")
_SYSTEM_STORE = "/etc/ssl/certs/ca-certificates.crt"  # Wine fills Windows' store from it
_BINFMT = "/proc/sys/fs/binfmt_misc"
_VSWHERE = '#include <stdio.h>\nint main(void) { puts("C:\\\\VS"); }\n'
_GIT_SOURCE = (
    "g/git/git_2.39.5.orig.tar.xz",
    "c58da92c378df4a986ca33266897a7397e86c22ee266a284d8c2432c39066b59",
)
_BUILD_GIT = """
set -e
PATH=$PWD/mingw/usr/bin:$PATH tool=x86_64-w64-mingw32
cd git/*/
for name in NTSecAPI Psapi tlHelp32; do echo "#include <$name.h>" | tr A-Z a-z > $name.h; done
sed -i s/-DDETECT_MSYS_TTY// config.mak.uname  # that code crashes on a pipe of Wine's
make -j$(nproc) uname_S=MINGW uname_R=3 MSYSTEM=MINGW64 CC=$tool-gcc-win32 AR=$tool-ar CFLAGS=-w LDFLAGS=-static \\
    RC="$tool-windres -O coff --preprocessor=$tool-cpp-win32" USE_LIBPCRE= USE_NED_ALLOCATOR= \\
    NO_CURL=1 NO_EXPAT=1 NO_OPENSSL=1 NO_GETTEXT=1 NO_ICONV=1 git.exe
"""


class Machine:
    """A root whose `/host` is `folder`, and that finds packages where this machine's user does."""

    def __init__(self, root, folder, prologue="true"):
        self.root, self.folder, self._prologue = root, folder, prologue
        self.indexes = [index for index in package_sources.user_sources().indexes if index.startswith("http")]

    def start(self, command, env, cwd):
        binds = {path: path for path in _SHARED} | {
            self.folder: "/host",
            certificates.bundle(): _SYSTEM_STORE,
        }
        steps = [self._prologue]
        for outside, inside in binds.items():
            target = self.root / inside[1:]
            target.parent.mkdir(parents=True, exist_ok=True)
            if Path(outside).is_dir():
                target.mkdir(exist_ok=True)
            else:
                target.touch()
            steps.append(shlex.join(["mount", "--rbind", str(outside), str(target)]))
        steps.append(shlex.join(["exec", "unshare", f"--root={self.root}", f"--wd={cwd}", *command]))
        proxies = {name: value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}
        usual = {"PATH": "/usr/bin:/bin:/usr/sbin", "LC_ALL": "C.UTF-8", "HOME": "/host", **proxies}
        if self.indexes:
            usual["PIP_EXTRA_INDEX_URL"] = " ".join(self.indexes)
        done = subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-ec", "\n".join(steps)],
            env=usual | env,
            input=b"",
            capture_output=True,
            timeout=1500,
        )
        output = (done.stdout + done.stderr).decode(errors="replace")
        assert not done.returncode and "Traceback" not in output, output[-8000:]
        return done.stdout.decode(errors="replace")

    def nox(self, sessions, options="", env=None):
        words = ["-m", "nox", "-s", *sessions.split(), "--", "--json", *options.split()]
        return [json.loads(line) for line in self.python(*words, env=env).splitlines()]


def wheelyards_wheel(folder):
    uv.run("build", "--wheel", "--out-dir", folder, ROOT, what="uv")
    return next(folder.glob("wheelyard-*.whl"))


class Arm64(Machine):
    """Debian 12 for arm64. qemu is registered only in the namespace, so every program that wheelyard starts runs too."""

    def __init__(self, folder):
        made = cache.entry("arm64-root", "bookworm, with trixie's qemu", self._fill)
        super().__init__(
            made / "root",
            folder,
            f"mount -t binfmt_misc none {_BINFMT}; cat {made}/rule > {_BINFMT}/register",
        )
        self.project = folder / "a project"
        site = folder / "env/lib/python3.11/site-packages"
        files.write_text(folder / "env/pyvenv.cfg", "home = /usr/bin\n")
        target = uv.target(Python(11), Platform.of("linux", "aarch64"))
        uv.run("pip", "install", *target.options, "--target", site, wheelyards_wheel(folder), what="uv")
        (site / "bin").rename(folder / "env/bin")
        (folder / "env/bin/python").symlink_to("/usr/bin/python3.11")
        process.run([sys.executable, "-m", "compileall", "-q", site], check=False)

    @staticmethod
    def _fill(folder):
        debian.add_base(folder / "root", "arm64", "python3,git")
        layout.extract_debian(folder / "qemu", "trixie", "amd64", "qemu-user")  # uv aborts under Debian 12's
        rule = (folder / "qemu/usr/share/qemu/binfmt.d/qemu-aarch64.conf").read_text().split(":")
        files.write_text(
            folder / "rule", ":".join([*rule[:-2], str(folder / "qemu/usr/bin/qemu-aarch64"), "OF"])
        )

    def python(self, *arguments, env=None):
        own = {"QEMU_CPU": "neoverse-n1"}
        return self.start(["/host/env/bin/python", *arguments], own | (env or {}), "/host/a project")

    def git(self, *arguments):
        return self.start(["git", *arguments], {}, "/host/a project")


def _build_git(folder):
    """No registry has git for Windows, so it is compiled from Debian's source package."""
    path, sha256 = _GIT_SOURCE
    with process.scratch() as work:
        layout.unpack_debian_source(path, sha256, work / "git")
        layout.extract_debian(
            work / "mingw", "bookworm", "amd64", "gcc-mingw-w64-x86-64-win32,libz-mingw-w64-dev"
        )
        process.run(_BUILD_GIT, what="building git", cwd=work)
        files.copy(next(work.glob("git/*/git.exe")), folder / "git.exe")


class Windows(Machine):
    """conda-forge's Windows Python under Debian 13's Wine, since uv and other Rust programs do not start on Debian 12's.

    The stand-ins are for Visual Studio, whose `cl` here is MinGW's GCC, and for cibuildwheel's download of Python.
    """

    HOME = "C:\\José Núñez"

    def __init__(self, folder):
        super().__init__(cache.entry("wine-root", "trixie", self._fill) / "root", folder)
        self._client = conda.Conda(Config())
        self._drive = folder / "wine/drive_c"
        self.project = self._drive / "José Núñez/a project"
        self.project.mkdir(parents=True)
        self.wine("wineboot", "--init")
        python = interpreters.install(self._client, Python(12), "win-64")
        shutil.copytree(python, self._drive / "Python")
        self._add_cibuildwheels_python(python)
        self._add_visual_studio()
        files.copy(
            cache.entry("windows-git", [_GIT_SOURCE, _BUILD_GIT], _build_git) / "git.exe",
            self._drive / "git/git.exe",
        )
        shutil.copy(wheelyards_wheel(folder), self.project.parent)
        self.wine("C:\\Python\\python.exe", "-m", "venv", f"{self.HOME}\\env")
        self.python("-m", "pip", "install", f"..\\{next(folder.glob('wheelyard-*.whl')).name}")

    @staticmethod
    def _fill(folder):
        command = ["mmdebstrap", "--variant=apt", "--include=wine,wine64", "trixie", folder / "root"]
        process.run([*command, layout.debian_mirror()], what="mmdebstrap")

    def _add_cibuildwheels_python(self, python):
        """It goes where cibuildwheel keeps what NuGet gave it."""
        import tomllib

        resources = pypi.install("cibuildwheel", {}).site / "cibuildwheel/resources"
        listed = tomllib.loads((resources / "build-platforms.toml").read_text())["windows"][
            "python_configurations"
        ]
        (version,) = (item["version"] for item in listed if item["identifier"] == "cp312-win_amd64")
        shutil.copytree(
            python, self._drive / f"José Núñez/cache/cibuildwheel/nuget-cpython/python.{version}/tools"
        )

    def _add_visual_studio(self):
        shutil.copytree(
            self._client.install(conda.programs("m2w64-gcc", subdir="win-64")) / "Library", self._drive / "VS"
        )
        programs = self._drive / "VS/mingw-w64/bin"
        shutil.copy(programs / "gcc.exe", programs / "cl.exe")
        script = '@set "PATH=C:\\VS\\mingw-w64\\bin;%PATH%"\r\n@set VCToolsVersion=14.0\r\n'
        files.write_text(self._drive / "VS/VC/Auxiliary/Build/vcvarsall.bat", script)
        installer = self._drive / "Program Files (x86)/Microsoft Visual Studio/Installer"
        files.write_text(installer / "vswhere.c", _VSWHERE)
        place = "C:\\Program Files (x86)\\Microsoft Visual Studio\\Installer\\vswhere"
        self.wine("gcc", f"{place}.c", "-o", f"{place}.exe", env={"WINEPATH": "C:\\VS\\mingw-w64\\bin"})

    def wine(self, *command, env=None):
        own = {
            "WINEPREFIX": "/host/wine",
            "WINEDEBUG": "-all",
            "XDG_RUNTIME_DIR": "/host",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",
            "WINEPATH": "C:\\git",
            "WHEELYARD_CACHE": f"{self.HOME}\\cache",
        }
        # Wine's services must end within the namespace, and would otherwise hold the pipes.
        script = 'wine "$@"; code=$?; wineserver --kill; exit $code'
        return self.start(
            ["sh", "-c", script, "sh", *command], own | (env or {}), "/host/wine/drive_c/José Núñez/a project"
        )

    def python(self, *arguments, env=None):
        return self.wine(f"{self.HOME}\\env\\Scripts\\python.exe", *arguments, env=env)

    def git(self, *arguments):
        return self.wine("git", *arguments)
