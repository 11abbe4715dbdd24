"""Loading every part of a wheel with a real Python. Each fault stands beside what must not be taken for it."""

import os
import venv
import zipfile

import pytest
from packaging.version import Version

from support import wheels
from wheelyard.project.ownership import Ownership
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import loading, parts
from wheelyard.verify.evidence import Importable
from wheelyard.verify.executors.executor import Sandbox

ENTRY_POINTS = "demo-1.0.dist-info/entry_points.txt"
# The definition is a PyModuleDef of which only the name is set.
LAZY_MODULE = """
void *PyModuleDef_Init(void *); int {calls}(); int f(void) {{ return {calls}(); }}
static const void *definition[16] = {{(void *)1, [5] = "{name}"}};
void *PyInit_{name}(void) {{ return PyModuleDef_Init(definition); }}
"""
CRASH = "import ctypes\nvalue = ctypes.string_at(0)"


@pytest.fixture
def found(tmp_path):
    """Installs a wheel of some files, and gives each finding's id, with its severity unless it is an error, by file."""

    def load(files, declared=()):
        wheel = wheels.wheel(tmp_path, {"demo/__init__.py": "", **files})
        venv.create(tmp_path / "env", clear=True, symlinks=True)
        sandbox = Sandbox(tmp_path / "env", uv.site_of(tmp_path / "env"), [])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(sandbox.site_packages)
        judge = loading.Judge(
            wheel=wheel,
            importable=Importable.of(wheel),
            declared=declared,
            installed=(),
            systems=["linux"],
            accepts=lambda _: False,
        )
        trial = loading.Trial(
            sandbox, {"PATH": os.defpath}, timeout=30, packages=["demo"], system_libraries=["libm.so.6"]
        )
        findings = judge.findings(trial, parts.of_wheel(wheel, Ownership(["demo"], [])), Version("1.0"))
        return {item.file: f"{item.id} {item.severity}".removesuffix(" error") for item in findings}

    return load


def test_every_module_must_compile_and_import(found):
    broken = {
        "demo/syntax.py": "def main(:",
        "demo/windows.py": "def hann(:",
        "demo/name.py": "value = undefined",
        "demo/own.py": "from .gone import value",
        "demo/attribute.py": "from . import absent",
        "demo/for_linux.py": "from . import _linux",
        "demo/crash.py": CRASH,
        "demo/script.py": "from .gone import main\nmain()",
        "demo/lazy.py": "value = undefined",
    }
    sound = {"demo/sound.py": "def load():\n    from . import lazy"}
    assert found(broken | sound) == dict.fromkeys(broken, "broken-module")


def test_an_import_that_hangs_is_survived(found, monkeypatch):
    monkeypatch.setattr(loading, "_SHARE_OF_THE_TIMEOUT", 0)
    monkeypatch.setattr(loading, "_LEAST_SECONDS", 2)
    files = {"demo/a.py": "import time\nvalue = time.sleep(600)", "demo/b.py": "value = undefined"}
    assert found(files) == dict.fromkeys(files, "broken-module")


def test_a_module_for_another_system_is_no_fault(found):
    assert not found(
        {
            "demo/__init__.py": "import sys\nif sys.platform == 'win32':\n    from . import _windows",
            "demo/_windows.py": "from . import _calls",
            "demo/_calls.py": "from ctypes import windll",
            "demo/backend_macosx.py": "from . import _macosx",
            "demo/cuda.py": "from ._cuda import run",
            "demo/registry.py": "import winreg",
            "demo/cocoa.py": "import sys\nassert sys.platform == 'darwin'",
            "demo/gpu.py": "import ctypes\ndriver = ctypes.CDLL('libnvidia-absent.so.1')",
        }
    )


def test_a_script_is_not_run_and_data_is_not_compiled(found, tmp_path):
    marker = tmp_path / "ran"
    script = f"import sys\nopen({str(marker)!r}, 'w').close()\nprint(sys.argv[1])"
    others = {"demo/templates/setup.py": "{% name %}", "demo/tests/test_a.py": "import absent"}
    assert not found({"demo/tool.py": script, "demo/__main__.py": script, **others})
    assert not marker.exists()


def test_modules_that_fail_only_together_are_no_fault(found):
    assert not found(
        {"demo/a.py": "import os\nos.getcwd = None", "demo/b.py": "import os\nhere = os.getcwd()"}
    )


@pytest.mark.parametrize(
    ("file", "declared", "expected"),
    [
        ("demo/plot.py", [], "undeclared-import"),
        ("demo/plot.py", ["absent"], None),
        ("demo/plot.py", ["python-absent"], "undeclared-import warning"),
        ("demo/_plot.py", [], None),
    ],
)
def test_a_public_module_may_import_only_what_is_declared(found, file, declared, expected):
    assert found({file: "import absent"}, declared).get(file) == expected


def test_a_package_that_only_a_function_needs_is_optional(found):
    assert not found(
        {"demo/__init__.py": "def plot():\n    from . import view", "demo/view.py": "import absent"}
    )


def test_every_command_must_load(found):
    commands = (
        "sound = demo.cli:main\ngone = demo.gone:main\nmisspelt = demo.cli:mian\nvalue = demo.cli:VALUE"
    )
    plugins = "plugin = demo.plugin\nby-path = demo:plugin\nmisnamed = demo.cli:absent\nlost = demo.lost"
    files = {
        ENTRY_POINTS: f"[console_scripts]\n{commands}\n[pytest11]\n{plugins}",
        "demo/cli.py": "VALUE = 1\ndef main(): pass",
        "demo/plugin.py": "import absent",
        "demo-1.0.data/scripts/old": "#!python\nfrom demo.gone import main\nmain()",
        "demo-1.0.data/scripts/good": "#!python\nfrom demo.cli import main\nmain(undefined)",
    }
    assert found(files) == dict.fromkeys(
        ["gone", "misspelt", "value", "misnamed", "lost", "old"], "broken-entry-point"
    )


def test_every_library_must_load_with_its_symbols_bound(found, compile_c):
    files = {
        "demo/libsound.so": compile_c("int helper(void) { return 1; }"),
        "demo/libplugin.so": compile_c("int helper(void); int f(void) { return helper(); }"),
        "demo/libunbound.so": compile_c("int absent(void); int f(void) { return absent(); }"),
        "demo/libcrash.so": compile_c(
            "__attribute__((constructor)) void f(void) { *(volatile int *)0 = 1; }"
        ),
    }
    assert found(files) == {"demo/libunbound.so": "undefined-symbol", "demo/libcrash.so": "broken-library"}


@pytest.mark.parametrize(
    ("stated", "expected"), [("0.9", "version-mismatch warning"), ("1.0.0", None), ("unknown", None)]
)
def test_the_package_must_state_the_releases_version(found, stated, expected):
    assert found({"demo/__init__.py": f"__version__ = '{stated}'"}).get("demo/__init__.py") == expected


def test_a_library_that_an_import_loaded_lazily_must_have_its_symbols_too(found, compile_c):
    files = {
        "demo/__init__.py": "import os, sys\nsys.setdlopenflags(os.RTLD_LAZY)\nfrom . import unbound, sound",
        "demo/unbound.so": compile_c(LAZY_MODULE.format(name="unbound", calls="absent"), "-Wl,-z,lazy"),
        "demo/sound.so": compile_c(
            LAZY_MODULE.format(name="sound", calls="getpid"), "-Wl,-z,lazy", "-nostdlib"
        ),
    }
    assert found(files) == {"demo/unbound.so": "undefined-symbol"}


def test_a_module_may_load_by_name_only_a_library_that_every_system_has(found):
    load = "import ctypes\nlibrary = ctypes.CDLL('{}')"
    optional = "import ctypes\ntry:\n    library = ctypes.CDLL('libdl.so.2')\nexcept OSError:\n    pass"
    files = {
        "demo/a.py": load.format("libdl.so.2"),
        "demo/b.py": load.format("libm.so.6"),
        "demo/c.py": optional,
    }
    assert found(files) == {"demo/a.py": "missing-library"}


def test_an_import_may_not_need_to_write_to_its_package(found):
    start = "import os, pathlib, tempfile\nhere = pathlib.Path(__file__).parent\n"
    broken = {
        "demo/file.py": "done = (here / 'cache').write_text('')",
        "demo/folder.py": "done = (here / 'new').mkdir()",
    }
    sound = {
        "demo/asks.py": "if os.access(here, os.W_OK):\n    done = (here / 'cache').write_text('')",
        "demo/reads.py": "done = here.mkdir(exist_ok=True), (here / 'reads.py').read_text()",
        "demo/elsewhere.py": "done = tempfile.TemporaryFile()",
    }
    files = {name: start + code for name, code in (broken | sound).items()}
    assert found(files) == dict.fromkeys(broken, "broken-module")


def test_a_module_may_tell_users_what_to_install(found):
    explains = "try:\n    import absent\nexcept ImportError as error:\n    raise ImportError('Install absent.') from error"
    assert not found({"demo/backend.py": explains})


def test_only_a_private_module_may_be_for_type_checkers_alone(found):
    files = {
        "demo/__init__.py": "import typing\nif typing.TYPE_CHECKING:\n    from . import _hints, hints",
        "demo/_hints.py": "from numbers import _Absent",
        "demo/hints.py": "from numbers import _Absent",
    }
    assert found(files) == {"demo/hints.py": "broken-module"}
