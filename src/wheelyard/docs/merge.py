"""Putting the projects' pages together, with one table of contents and a landing page."""

from __future__ import annotations

import html
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from wheelyard.base import files, yaml_text
from wheelyard.base.errors import WheelyardError
from wheelyard.config.documentation import DocsProject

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


def _read_contents(folder: Path, name: str) -> list[Any]:
    try:
        entries = yaml.safe_load(files.read_user_text(folder / _CONTENTS))
    except yaml.YAMLError:
        entries = None
    if not isinstance(entries, list):
        raise WheelyardError(f"the {_CONTENTS} of {name} is not a YAML list", "Correct it.")
    return entries


def prefixed(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {
            key: f"{name}/{item}" if key == "local" else prefixed(item, name) for key, item in value.items()
        }
    return [prefixed(item, name) for item in value] if isinstance(value, list) else value


def _front_page(folder: Path) -> str:
    names = sorted(
        files.sizes(folder),
        key=lambda name: (not name.startswith("index."), not name.endswith((".html", ".mdx")), name),
    )
    return names[0]


def _section(root: Path, name: str, settings: DocsProject) -> dict[str, Any]:
    title = settings.title or name
    if (root / name / _CONTENTS).is_file():
        return {
            "title": title,
            "isExpanded": False,
            "sections": prefixed(_read_contents(root / name, name), name),
        }
    # The table can name only pages of its own kind, so one of those leads to the other site.
    address = (
        quote(settings.link, safe=":/?&=#%") if settings.link else f"./{quote(_front_page(root / name))}"
    )
    text = re.sub(r"[^\w ]", lambda match: f"&#{ord(match[0])};", title)
    files.write_text(root / name / "landing.mdx", f"# {text}\n\n[Open the documentation]({address})\n")
    return {"title": title, "isExpanded": False, "sections": [{"local": f"{name}/landing", "title": title}]}


def merge(
    site: Path, inner: str, main: tuple[str, Path], others: Mapping[str, tuple[DocsProject, Path | None]]
) -> None:
    """`inner` is `<version>/<language>`. A subproject that is only a link has no pages."""
    root = site / inner
    shutil.copytree(main[1], root)
    taken = {path.name.lower() for path in root.iterdir()} | {
        path.stem.lower() for path in root.glob("*.mdx")
    }
    links = {main[0]: f"{quote(inner)}/{quote(_front_page(root))}"}
    for name, (settings, pages) in others.items():
        if name.lower() in taken:
            raise WheelyardError(
                f'the main project has pages of its own under "{name}"', "Rename them, or the subproject."
            )
        if pages:
            shutil.copytree(pages, root / name)
        links[settings.title or name] = (
            settings.link or f"{quote(inner)}/{name}/{quote(_front_page(root / name))}"
        )
    if (root / _CONTENTS).is_file():
        entries = _read_contents(root, main[0])
        entries[1:1] = [_section(root, name, settings) for name, (settings, _) in others.items()]
        files.write_text(root / _CONTENTS, yaml_text.dump(entries))
    items = "\n".join(
        f'<li><a href="{html.escape(address)}">{html.escape(title)}</a></li>'
        for title, address in links.items()
    )
    version, _, language = inner.partition("/")
    files.write_text(
        site / "index.html",
        _PAGE.format(language=language, title=html.escape(f"{main[0]} ({version})"), items=items),
    )
