"""Keep the licence files of third-party code, and the facts that the SBOM needs, before its folder is deleted.

`fetch_content.cmake` runs this module as a program. That is why it imports only the standard library.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Mapping

FETCHED = "fetched"
"""A subfolder of the job's folder, with a folder of notices for each piece of content that FetchContent fetched."""
FACTS = "facts.json"
LICENSE_FILE = re.compile(
    r"(licen[cs]e|copying|copyright|notice|third.?party.?notices)s?([-._].*)?", re.IGNORECASE
)


def license_files(folder: Path) -> list[Path]:
    """Return the licence files at the top of a folder, and every file in a folder of licences there."""
    found = []
    for path in sorted(folder.glob("*")):
        if LICENSE_FILE.fullmatch(path.name):
            found += sorted(path.rglob("*"), key=Path.as_posix) if path.is_dir() else [path]
    return [path for path in found if path.is_file()]


def keep(source: Path, target: Path, facts: Mapping[str, object]) -> None:
    """Fill `target` with some facts, and with a folder `licenses` that has the licence files of `source`."""
    target.mkdir(parents=True, exist_ok=True)
    for path in license_files(source):
        copy = target / "licenses" / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    (target / FACTS).write_text(json.dumps(facts), "utf-8")


def _keep_fetched(fetched: str, name: str, folder: str, label: str, url_hash: str) -> None:
    """Keep the notices of content that FetchContent put in `folder`. `label` is its git tag, or its archive's name."""
    source = Path(folder)
    paths = (path.relative_to(source) for path in source.rglob("*") if not path.is_dir())
    facts = {
        "name": name,
        "label": label,
        "hash": url_hash,
        "commit": _commit(source),
        "paths": [path.as_posix() for path in paths if ".git" not in path.parts],
    }
    # Two parts of a project may fetch different content under one name.
    keep(source, Path(fetched, re.sub(r"[^\w.-]", "_", f"{name}-{label}")), facts)


def _commit(source: Path) -> str:
    if not (source / ".git").exists() or not shutil.which("git"):
        return ""
    command = ["git", "--git-dir=.git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, cwd=source, capture_output=True, text=True, check=False).stdout.strip()


if __name__ == "__main__":
    _keep_fetched(*sys.argv[1:])
