"""docs/architecture.md names real files, and has the layers in their real order."""

import re

import wheelyard
from support.projects import ROOT
from wheelyard.toolchains.jobs import Layer

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def test_every_module_and_package_that_it_names_exists():
    paths = set(re.findall(r"`((?:[\w-]+/)+(?:\w+\.py)?)`", PAGE)) - {
        "wheelhouse/records/",
        "wheelhouse/listings/",
    }
    assert paths
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/wheelyard" / path).exists()
    ] == []


def test_it_lists_the_layers_in_order():
    assert ", ".join(f"`{layer.name}`" for layer in Layer) in PAGE


def test_the_changelog_starts_with_the_packages_version():
    headings = re.findall(r"(?m)^## (\S+)", (ROOT / "docs/changelog.md").read_text("utf-8"))
    assert headings[0] == wheelyard.__version__
