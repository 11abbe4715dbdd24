"""Putting the projects' pages together, with one table of contents and a landing page."""

from __future__ import annotations

import html
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from wheelyard.base import files, yaml_text
from wheelyard.base.errors import WheelyardError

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
class Section:
    """One project's part of the site: its pages, or else a link to another site."""

    name: str
    title: str
    pages: Path | None
    link: str | None = None


def merge(site: Path, version: str, language: str, main: Section, others: Sequence[Section]) -> None:
    """The main project's pages go in `<version>/<language>`, and each other's in a folder within that."""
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
        # The table can name only pages of its own kind, so one of those leads to the other site.
        address = quote(section.link, safe=":/?&=#%") if section.link else f"./{_front_page(folder)}"
        heading = re.sub(r"[^\w ]", lambda match: f"&#{ord(match[0])};", section.title)
        files.write_text(folder / "landing.mdx", f"# {heading}\n\n[Open the documentation]({address})\n")
        entries = [{"local": f"{section.name}/landing", "title": section.title}]
    return {"title": section.title, "isExpanded": False, "sections": entries}


def _in_folder(entries: Any, folder: str) -> Any:
    """A table of contents, for when its pages have moved into a folder."""
    if isinstance(entries, list):
        return [_in_folder(entry, folder) for entry in entries]
    if isinstance(entries, dict):
        return {
            key: f"{folder}/{item}" if key == "local" else _in_folder(item, folder)
            for key, item in entries.items()
        }
    return entries


def _front_page(folder: Path) -> str:
    """Its path, quoted for a link: an index if there is one, and otherwise the first page."""

    def rank(name: str) -> tuple[bool, bool, str]:
        return not name.startswith("index."), not name.endswith((".html", ".mdx")), name

    return quote(min(files.sizes(folder), key=rank))
