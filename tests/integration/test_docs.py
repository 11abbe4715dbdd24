"""One site from three repositories, by real doc-builder, Sphinx and MkDocs."""

import json
import re

import pytest
import yaml

from support.projects import Project

CONTENTS = "- title: Start\n  sections:\n  - local: index\n    title: Home\n- title: More\n  sections:\n  - title: Deep\n    sections:\n    - local: a/b\n      title: B\n"
PAGES = {"source/_toctree.yml": CONTENTS, "source/index.mdx": "# Home\n", "source/a/b.mdx": "# B\n"}
TABLE = """
[tool.wheelyard.docs.main]
git = "../first"
doc-builder = "source"
[tool.wheelyard.docs.subprojects]
twin = { git = "../first", ref = "main", doc-builder = "source" }
sphinx = { git = "../second", command = "sphinx-build . {output}", requires = ["sphinx"] }
mkdocs = { git = "../third", command = "mkdocs build", output = "site", requirements-file = "needs.txt" }
other = { link = "https://example.invalid/docs", title = "<Other>" }
"""


def built(run):
    return [project["subject"] for project in run.report["projects"] if not project["reused"]]


def test_three_builders_merge_and_only_what_changed_rebuilds(tiny, tmp_path):
    Project(tmp_path / "first").write(PAGES).commit()
    second = Project(tmp_path / "second").write({"conf.py": "", "index.rst": "Title\n=====\n"}).commit()
    Project(tmp_path / "third").write(
        {"mkdocs.yml": "site_name: a", "docs/index.md": "# A", "docs/a.png": "png", "needs.txt": "mkdocs<2"}
    ).commit()
    made, options = tiny(TABLE), "--docs-version v1"
    assert built(made.nox("docs", options)) == ["main", "twin", "sphinx", "mkdocs"]
    site, root = made.wheelhouse / "docs", made.wheelhouse / "docs/v1/en"
    contents = yaml.safe_load((root / "_toctree.yml").read_text())
    assert [entry["title"] for entry in contents] == ["Start", "twin", "sphinx", "mkdocs", "<Other>", "More"]
    pages = re.findall(r"local: (\S+)", (root / "_toctree.yml").read_text())
    assert {"twin/index", "twin/a/b", "a/b"} <= set(pages) and all(
        (root / f"{page}.mdx").is_file() for page in pages
    )
    assert (root / "mkdocs/a.png").read_text() == "png" and (root / "sphinx/_static/basic.css").is_file()
    landing = (site / "index.html").read_text()
    assert "&lt;Other&gt;" in landing and [
        link for link in re.findall('href="(.*?)"', landing) if not (site / link).is_file()
    ] == ["https://example.invalid/docs"]
    assert built(made.nox("docs", options)) == []
    second.append("index.rst", "Changed.").commit()
    assert (
        built(made.nox("docs", options)) == ["sphinx"]
        and "Changed." in (root / "sphinx/index.html").read_text()
    )
    assert json.loads((site / "revisions.json").read_text())["projects"]["sphinx"]["revision"] == second.git(
        "rev-parse", "HEAD"
    )


@pytest.fixture
def plain(tiny):
    table = '[tool.wheelyard.docs]\nmain.command = "env > {output}/index.html"\n'
    return tiny(
        table
        + 'subprojects.a = { command = "env > {output}/index.html; echo $PLAIN", secrets = ["PLAIN"] }\n'
    ).commit()


def test_a_secret_reaches_only_its_own_project_and_a_pull_request_names_the_version(plain, tmp_path):
    (tmp_path / "event").write_text('{"pull_request": {"number": 7, "head": {"sha": "abc"}}}')
    env = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": tmp_path / "event", "GITHUB_BASE_REF": "main"}
    assert plain.nox("docs", env=env).report["left_out"] == ["a"]
    run = plain.nox("docs", env=env | {"PLAIN": "very-private"})
    assert [
        "very-private" in plain.read(f"wheelhouse/docs/pr_7/en/{name}index.html") for name in ("", "a/")
    ] == [False, True]
    assert "very-private" not in run.stderr + plain.read("wheelhouse/logs/docs-a.log")
    assert plain.read("wheelhouse/docs/pr_number") + plain.read("wheelhouse/docs/commit_sha") == "7\nabc\n"


def test_a_failure_keeps_the_last_site_unless_the_project_is_optional(plain):
    plain.nox("docs")
    before = plain.read("wheelhouse/docs/index.html")
    run = plain.append("pyproject.toml", 'subprojects.b = { git = "../none", command = "x {output}" }').nox(
        "docs", fails=True
    )
    assert "b: it cannot be cloned" in run.stderr and "logs/docs-b.log" in run.stderr
    assert plain.read("wheelhouse/docs/index.html") == before
    assert (
        "warning: b is left out"
        in plain.replace("pyproject.toml", '{ git = "../none"', '{ optional = true, git = "../none"')
        .nox("docs")
        .stderr
    )
    plain.replace(
        "pyproject.toml", 'main.command = "', 'main.command = "mkdir {output}/A; touch {output}/A/x; '
    )
    assert 'pages of its own under "a"' in plain.nox("docs", fails=True).stderr
