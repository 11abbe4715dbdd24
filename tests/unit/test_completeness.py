"""A wheel against the source of its packages."""

import pytest

from support import wheels
from support.projects import Project
from wheelyard.audit import completeness, contents
from wheelyard.audit.findings import Rules, Source

LEFT_OUT = {
    "src/demo/_io/__init__.py": "",
    "src/demo/fast.pyx": "",
    "src/demo/units.json": "",
    "src/demo/templates/a.html": "",
    "src/demo/tests/__init__.py": "",
    "docs/demo/conf.py": "",
}
IN_A_FUNCTION = "def load(kind):\n    "


@pytest.fixture
def found(tmp_path):
    def check(code, packed=(), in_source=LEFT_OUT, ignored=()):
        files = {"src/demo/__init__.py": code, **in_source}
        root = Project(tmp_path / "source").write(files | dict.fromkeys(ignored, "")).root
        wheel = wheels.wheel(tmp_path, {"demo/__init__.py": code, **dict.fromkeys(packed, "")})
        findings = completeness.check(contents.read_metadata(wheel), Rules(source=Source(root, files)))
        return {(finding.id, finding.file) for finding in findings}

    return check


@pytest.mark.parametrize(
    "code",
    [
        "from . import _io",
        "import demo._io.text",
        IN_A_FUNCTION + "from ._io import load",
        IN_A_FUNCTION + "if kind == 'file':\n        from demo import _io",
        IN_A_FUNCTION + "return importlib.import_module('._io', __name__)",
        "try:\n    from . import _io\nexcept ValueError:\n    pass",
    ],
)
def test_a_module_that_the_code_imports_must_be_packed(found, code):
    assert found(code) == {("missing-module", "src/demo/_io/__init__.py")}
    assert found(code, ["demo/_io/__init__.py"]) == set()


@pytest.mark.parametrize(
    "code",
    [
        "import _io",
        "import demo.conf",
        IN_A_FUNCTION + "from . import tests",
        "try:\n    from . import _io\nexcept ImportError:\n    pass",
        "with contextlib.suppress(ImportError):\n    from . import _io",
        "if WINDOWS:\n    from . import _io",
        IN_A_FUNCTION + "if sys.platform == 'win32':\n        from . import _io",
        "if typing.TYPE_CHECKING:\n    from . import _io",
        "log = getLogger('demo._io')",
    ],
)
def test_a_module_that_the_code_can_do_without_may_be_left_out(found, code):
    assert found(code) == set()


@pytest.mark.parametrize(
    ("code", "file", "expected"),
    [
        ("", "io/__init__.py", ["error"]),
        ("", "io.py", ["warning"]),
        ("", "examples/__init__.py", []),
        ("", "setup.py", []),
        ("if WINDOWS:\n    from . import windows", "windows/__init__.py", []),
    ],
)
def test_a_public_module_must_be_packed_though_nothing_imports_it(tmp_path, code, file, expected):
    source = Source(tmp_path, ["demo/__init__.py", f"demo/{file}"])
    wheel = contents.read_metadata(wheels.wheel(tmp_path, {"demo/__init__.py": code}))
    assert [finding.severity for finding in completeness.check(wheel, Rules(source=source))] == expected


def test_a_module_may_have_been_compiled(found):
    assert found("from . import fast") == {("missing-module", "src/demo/fast.pyx")}
    assert found("from . import fast", ["demo/fast.cpython-312-x86_64-linux-gnu.so"]) == set()


def test_a_module_that_git_ignores_counts(found):
    assert found("from . import a_pb2", ignored=["src/demo/a_pb2.py"]) == {
        ("missing-module", "src/demo/a_pb2.py")
    }


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("resources.files('demo') / 'units.json'", "units.json"),
        ("path = Path(__file__).with_name('units.json')\nif other.exists():\n    pass", "units.json"),
        ("pkgutil.get_data('demo', 'units.json')", "units.json"),
        ("open(f'{dirname(__file__)}/templates/a.html')", "templates/a.html"),
        ("os.path.join(dirname(__file__), 'templates', name)", "templates/a.html"),
    ],
)
def test_a_file_that_the_code_names_must_be_packed(found, code, file):
    assert found(code) == {("missing-data", f"src/demo/{file}")}
    assert found(code, [f"demo/{file}"]) == set()


@pytest.mark.parametrize(
    "code",
    [
        "open('units.json', 'w')",
        "print(__file__, 'templates')",
        "path = Path(__file__).with_name('units.json')\ntext = path.read_text() if path.exists() else ''",
        "path = Path(__file__).with_name('units.json')\nif path.exists():\n    path.read_text()",
        "'Reads units.json, beside __file__.'",
        "try:\n    open(Path(__file__).with_name('units.json'))\nexcept FileNotFoundError:\n    pass",
    ],
)
def test_a_mere_mention_of_a_file_is_no_fault(found, code):
    assert found(code) == set()


def test_a_typed_package_must_keep_its_stubs(found):
    typed = {"src/demo/py.typed": "", "src/demo/a.pyi": ""}
    assert found("", in_source=typed) == {("missing-stubs", "src/demo/a.pyi")}
    assert found("", ["demo/a.pyi"], typed) == set()
