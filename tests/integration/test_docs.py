"""One site from three repositories, by real doc-builder, Sphinx and MkDocs."""

import json
import re

import pytest
import yaml

from support import events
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
VERSION = "--docs-version v1"


def built(run):
    return [project["subject"] for project in run.report["projects"] if not project["reused"]]


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """A project whose site has been built, beside the repositories that it came from."""
    folder = tmp_path_factory.mktemp("merged")
    Project(folder / "first").write(PAGES).commit()
    Project(folder / "second").write({"conf.py": "", "index.rst": "Title\n=====\n"}).commit()
    mkdocs = {
        "mkdocs.yml": "site_name: a",
        "docs/index.md": "# A",
        "docs/a.png": "png",
        "needs.txt": "mkdocs<2",
    }
    Project(folder / "third").write(mkdocs).commit()
    made = Project.tiny(folder / "tiny", TABLE)
    made.nox("docs", VERSION)
    return made


def test_subprojects_join_the_contents_after_the_first_section(merged):
    contents = yaml.safe_load(merged.read("wheelhouse/docs/v1/en/_toctree.yml"))
    assert [entry["title"] for entry in contents] == ["Start", "twin", "sphinx", "mkdocs", "<Other>", "More"]


def test_every_page_in_the_contents_is_there(merged):
    pages = re.findall(r"local: (\S+)", merged.read("wheelhouse/docs/v1/en/_toctree.yml"))
    assert {"twin/index", "twin/a/b", "a/b"} <= set(pages)
    assert [page for page in pages if not (merged.wheelhouse / f"docs/v1/en/{page}.mdx").is_file()] == []


@pytest.mark.parametrize("name", ["mkdocs/a.png", "sphinx/_static/basic.css"])
def test_a_subproject_keeps_its_other_files(merged, name):
    assert (merged.wheelhouse / "docs/v1/en" / name).is_file()


def test_the_landing_page_links_to_what_exists_and_escapes_titles(merged):
    landing = merged.read("wheelhouse/docs/index.html")
    links = re.findall('href="(.*?)"', landing)
    assert [link for link in links if not (merged.wheelhouse / "docs" / link).is_file()] == [
        "https://example.invalid/docs"
    ]
    assert "&lt;Other&gt;" in landing


def test_only_a_project_that_changed_is_built_again(merged):
    second = Project(merged.root.with_name("second")).append("index.rst", "Changed.").commit()
    assert built(merged.nox("docs", VERSION)) == ["sphinx"]
    assert "Changed." in merged.read("wheelhouse/docs/v1/en/sphinx/index.html")
    revisions = json.loads(merged.read("wheelhouse/docs/revisions.json"))
    assert revisions["projects"]["sphinx"]["revision"] == second.git("rev-parse", "HEAD")


@pytest.fixture
def plain(tiny):
    table = '[tool.wheelyard.docs]\nmain.command = "env > {output}/index.html"\n'
    return tiny(
        table
        + 'subprojects.a = { command = "env > {output}/index.html; echo $PLAIN", secrets = ["PLAIN"] }\n'
    ).commit()


def test_a_project_whose_secret_is_absent_is_left_out_of_a_pull_request(plain, monkeypatch, tmp_path):
    events.pull_request(monkeypatch, tmp_path)
    assert plain.nox("docs").report["left_out"] == ["a"]


def test_a_secret_reaches_only_its_own_project_and_no_log(plain):
    run = plain.nox("docs", VERSION, env={"PLAIN": "very-private"})
    assert "very-private" in plain.read("wheelhouse/docs/v1/en/a/index.html")
    assert "very-private" not in plain.read("wheelhouse/docs/v1/en/index.html")
    assert "very-private" not in run.stderr + plain.read("wheelhouse/logs/docs-a.log")


def test_a_pull_request_names_the_version(plain, tmp_path):
    (tmp_path / "event").write_text('{"pull_request": {"number": 7, "head": {"sha": "abc"}}}')
    plain.nox(
        "docs",
        env={"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": tmp_path / "event", "GITHUB_BASE_REF": "main"},
    )
    assert (plain.wheelhouse / "docs/pr_7/en/index.html").is_file()
    assert (plain.read("wheelhouse/docs/pr_number"), plain.read("wheelhouse/docs/commit_sha")) == (
        "7\n",
        "abc\n",
    )


def test_a_failure_names_its_log_and_keeps_the_last_site(plain):
    plain.nox("docs")
    before = plain.read("wheelhouse/docs/index.html")
    plain.append("pyproject.toml", 'subprojects.b = { git = "../none", command = "x {output}" }')
    stderr = plain.nox("docs", fails=True).stderr
    assert "b: it cannot be cloned" in stderr
    assert "logs/docs-b.log" in stderr
    assert plain.read("wheelhouse/docs/index.html") == before


def test_an_optional_project_that_fails_is_left_out(plain):
    plain.append(
        "pyproject.toml", 'subprojects.b = { optional = true, git = "../none", command = "x {output}" }'
    )
    assert "warning: b is left out" in plain.nox("docs").stderr


def test_a_subproject_may_not_hide_the_main_projects_pages(plain):
    plain.replace(
        "pyproject.toml", 'main.command = "', 'main.command = "mkdir {output}/A; touch {output}/A/x; '
    )
    assert 'pages of its own under "a"' in plain.nox("docs", fails=True).stderr
