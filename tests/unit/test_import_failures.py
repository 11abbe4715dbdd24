import pytest

from wheelyard.verify import imports


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("ValueError: numpy.dtype size changed, may indicate binary incompatibility.", "another NumPy"),
        ("A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.0.0", "another NumPy"),
        ("ImportError: /x/_a.so: undefined symbol: PyLong_AsInt", "This Python has no PyLong_AsInt"),
        (
            "ImportError: libcore.so: cannot open shared object file: No such file",
            "has tiny/lib/libcore.so, but no search path",
        ),
        (
            "ImportError: dlopen(_a.so): Library not loaded: @rpath/libcore.so\n",
            "has tiny/lib/libcore.so, but no search path",
        ),
        ("ImportError: libtbb.so.12: cannot open shared object file", "leaves out libtbb.so.12"),
        ("ImportError: libpython3.12.so.1.0: cannot open shared object file", "must not link to libpython"),
        ("ModuleNotFoundError: No module named 'tiny.part'", "lacks its own tiny.part"),
        ("ModuleNotFoundError: No module named 'yaml'", "as a dependency"),
    ],
)
def test_the_remedy_fits_the_error(error, expected):
    assert expected in imports.import_remedy(error, ["tiny"], ["tiny/lib/libcore.so"])


def test_an_error_of_the_projects_own_has_none():
    assert imports.import_remedy("ZeroDivisionError: division by zero", ["tiny"], []) == ""
