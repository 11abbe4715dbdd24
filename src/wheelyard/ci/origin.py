"""How other machines can install the wheelyard that is running here."""

from __future__ import annotations

import importlib.metadata
import json
import re
import tomllib
from pathlib import Path

import wheelyard
from wheelyard.base import files, secrets

SCRIPT_BLOCK = re.compile(r"(?m)^# /// script\r?\n((?:#.*\n)+?)# ///\r?$")


def installed() -> str:
    direct = json.loads(importlib.metadata.distribution("wheelyard").read_text("direct_url.json") or "{}")
    if not direct:
        return f"wheelyard=={wheelyard.__version__}"
    url = direct["url"] if "://git@" in direct["url"] else secrets.without_credentials(direct["url"])
    if vcs := direct.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"wheelyard @ {url}" + (
        f"#subdirectory={direct['subdirectory']}" if direct.get("subdirectory") else ""
    )


def script_dependencies(script: Path) -> list[str]:
    """From a script's PEP 723 block."""
    match = SCRIPT_BLOCK.search(files.read_user_text(script)) if script.is_file() else None
    try:
        return list(tomllib.loads(re.sub(r"(?m)^# ?", "", match[1])).get("dependencies", [])) if match else []
    except tomllib.TOMLDecodeError:
        return []


def for_ci(noxfile: Path) -> list[str]:
    listed = script_dependencies(noxfile)
    return listed if any(re.match(r"wheelyard\b", item) for item in listed) else [installed()]
