"""Merging the projects' pages into one documentation site, with one table of contents and a landing page.

A new site replaces the last only when every project that it needs has built.
"""

from __future__ import annotations

import html
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from wheelyard.base import files, host, process, terminal, yaml_text
from wheelyard.base.errors import ConfigError, Unavailable, WheelyardError
from wheelyard.docs.project import InstallableWheel, PagesBuild
from wheelyard.project.cells import Cell
from wheelyard.project.config import DocsProject
from wheelyard.records.record import DocsRecord
from wheelyard.records.run import Run
from wheelyard.toolchains.pinned.toolbox import toolbox_of

MAIN = "main"
_REVISIONS = "revisions.json"
_CONTENTS = "_toctree.yml"
_PAGE = """\
<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>:root {{ color-scheme: light dark; font: 17px/1.8 system-ui, sans-serif; }} body {{ max-width: 40rem; margin: 3rem auto; padding: 0 1rem; }}</style>
<h1>{title}</h1>
<ul>
{items}
</ul>
</html>
"""


@dataclass(frozen=True)
class Site:
    """The result of building the documentation site."""

    version: str
    records: dict[str, DocsRecord]
    left_out: list[str]
    """The optional or skipped subprojects that did not build, and so are left out of the site."""
    folder: Path | None
    """The site's folder, or None if a failure kept the site from being made."""


def build(run: Run, wheel_of: Callable[[Cell], Path]) -> Site:
    """Build the projects side by side, and merge their pages. `wheel_of` returns a cell's current wheel."""
    version = _version(run)
    projects = _projects_with_pages(run)
    wheel = _wheel(run, wheel_of) if any(settings.wheel for settings in projects.values()) else None
    builds = {
        name: PagesBuild(
            run=run,
            name=name,
            settings=settings,
            version=version,
            wheel=wheel if settings.wheel else None,
        )
        for name, settings in projects.items()
    }
    results = process.map_in_threads(PagesBuild.build, builds.values(), max(run.processors, 2))
    records = dict(zip(builds, results, strict=True))

    def may_be_left_out(name: str) -> bool:
        return name != MAIN and (projects[name].optional or records[name].outcome == "skipped")

    unbuilt = [name for name, record in records.items() if not record.passed]
    left_out = list(filter(may_be_left_out, unbuilt))
    if left_out != unbuilt:
        return Site(version, records, left_out, None)
    pages = {name: build.pages for name, build in builds.items() if name not in left_out}
    return Site(version, records, left_out, _replace_site(run, version, pages, records))


def _projects_with_pages(run: Run) -> dict[str, DocsProject]:
    docs, where = run.config.docs, run.project.where("docs")
    remedy = "[tool.wheelyard.docs.main] is the main project."
    if not docs.main:
        raise ConfigError(f"{where}: no documentation is declared", remedy)
    if MAIN in docs.subprojects:
        raise ConfigError(f'{where}: a subproject is named "{MAIN}"', remedy)
    return {
        name: settings
        for name, settings in {MAIN: docs.main, **docs.subprojects}.items()
        if not settings.link
    }


def _version(run: Run) -> str:
    """Return the name of the site's version folder: `--docs-version`, `pr_NUMBER` or the branch, made safe."""
    pull_request = run.event.pull_request
    if run.options.docs_version:
        name = run.options.docs_version
    elif pull_request:
        name = f"pr_{pull_request}"
    else:
        commit = run.revision()
        name = commit.branch if commit else "main"
    return re.sub(r"[^\w.+-]", "-", name, flags=re.ASCII).lstrip(".-") or "main"


def _wheel(run: Run, wheel_of: Callable[[Cell], Path]) -> InstallableWheel:
    """Return a wheel of this host's first backend, for its newest CPython that has the GIL, if it has one."""
    cells = run.selection.cells or run.plan.cells
    for_this_host = [cell for cell in cells if any(part.is_host for part in cell.backend.platform.slices)]
    if not for_this_host:
        raise Unavailable(
            "a docs project has `wheel = true`, and no backend is for this host",
            f"Add one under [tool.wheelyard.{host.system()}], or run `nox -s docs` elsewhere.",
        )
    siblings = [cell for cell in for_this_host if cell.backend is for_this_host[0].backend]
    cell = max(
        siblings, key=lambda cell: (cell.python.is_cpython, not cell.python.free_threaded, cell.python)
    )
    return InstallableWheel(wheel_of(cell), toolbox_of(run).interpreter(cell.python))


def _replace_site(
    run: Run, version: str, pages: Mapping[str, Path], records: Mapping[str, DocsRecord]
) -> Path:
    docs, event = run.config.docs, run.event
    assert docs.main
    main = Section(MAIN, docs.main.title or run.project.name or MAIN, pages[MAIN])
    others = [
        Section(name, settings.title or name, pages.get(name), settings.link)
        for name, settings in docs.subprojects.items()
        if settings.link or name in pages
    ]
    revisions = {name: {"origin": records[name].origin, "revision": records[name].revision} for name in pages}
    target = run.workspace.wheelhouse / "docs"
    if files.sizes(target) and not (target / _REVISIONS).is_file():
        raise WheelyardError(
            f"{terminal.short(target)} is not a site that wheelyard made",
            "Move it, or give --wheelhouse another folder.",
        )
    new, old = target.with_name(".docs-new"), target.with_name(".docs-old")
    with process.afterwards(folder=str(new)):
        merge(files.empty_folder(new), version, docs.language, main, others)
        files.write_text(new / "commit_sha", f"{event.head or records[MAIN].revision}\n")
        files.write_text(new / "pr_number", f"{event.pull_request}\n")
        files.write_json(new / _REVISIONS, {"format": 1, "projects": revisions}, indent=1)
        files.remove(old)
        if target.exists():
            target.rename(old)
        new.rename(target)
    files.remove(old)
    return target


@dataclass(frozen=True)
class Section:
    """One project's part of the site: its pages, or else a link to another site."""

    name: str
    title: str
    pages: Path | None
    link: str | None = None


def merge(site: Path, version: str, language: str, main: Section, others: Sequence[Section]) -> None:
    """Copy the main project's pages to `<version>/<language>`, and each subproject's to a folder within that."""
    assert main.pages
    root = site / version / language
    shutil.copytree(main.pages, root)
    _refuse_clashes(root, others)
    address = quote(f"{version}/{language}")
    links = {main.title: f"{address}/{_front_page(root)}"}
    for section in others:
        if section.pages:
            shutil.copytree(section.pages, root / section.name)
        links[section.title] = section.link or f"{address}/{section.name}/{_front_page(root / section.name)}"
    if (root / _CONTENTS).is_file():
        entries = _read_contents(root, main.title)
        entries[1:1] = [
            _contents_entry(root, section) for section in others
        ]  # after the main project's first
        files.write_text(root / _CONTENTS, yaml_text.dump(entries))
    items = [
        f'<li><a href="{html.escape(link)}">{html.escape(title)}</a></li>' for title, link in links.items()
    ]
    title = html.escape(f"{main.title} ({version})")
    files.write_text(
        site / "index.html", _PAGE.format(language=language, title=title, items="\n".join(items))
    )


def _refuse_clashes(root: Path, others: Sequence[Section]) -> None:
    taken = {path.name.lower() for path in root.iterdir()} | {
        path.stem.lower() for path in root.glob("*.mdx")
    }
    for section in others:
        if section.name.lower() in taken:
            message = f'the main project has pages of its own under "{section.name}"'
            raise WheelyardError(message, "Rename them, or the subproject.")


def _read_contents(folder: Path, project: str) -> list[Any]:
    try:
        entries = yaml.safe_load(files.read_user_text(folder / _CONTENTS))
    except yaml.YAMLError:
        entries = None
    if not isinstance(entries, list):
        raise WheelyardError(f"the {_CONTENTS} of {project} is not a YAML list", "Correct it.")
    return entries


def _contents_entry(root: Path, section: Section) -> dict[str, Any]:
    folder = root / section.name
    if (folder / _CONTENTS).is_file():
        entries = _in_folder(_read_contents(folder, section.name), section.name)
    else:
        # The table of contents can name only doc-builder pages, so add one that links to the section.
        address = quote(section.link, safe=":/?&=#%") if section.link else f"./{_front_page(folder)}"
        heading = re.sub(r"[^\w ]", lambda match: f"&#{ord(match[0])};", section.title)
        files.write_text(folder / "landing.mdx", f"# {heading}\n\n[Open the documentation]({address})\n")
        entries = [{"local": f"{section.name}/landing", "title": section.title}]
    return {"title": section.title, "isExpanded": False, "sections": entries}


def _in_folder(entries: Any, folder: str) -> Any:
    """Return a table of contents whose pages have moved into a folder."""
    if isinstance(entries, list):
        return [_in_folder(entry, folder) for entry in entries]
    if isinstance(entries, dict):
        return {
            key: f"{folder}/{item}" if key == "local" else _in_folder(item, folder)
            for key, item in entries.items()
        }
    return entries


def _front_page(folder: Path) -> str:
    """Return a folder's index page, or else its first page, quoted for a link."""

    def rank(name: str) -> tuple[bool, bool, str]:
        return not name.startswith("index."), not name.endswith((".html", ".mdx")), name

    return quote(min(files.sizes(folder), key=rank))
