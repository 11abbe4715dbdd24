"""The wheelyard that is running: a digest of its code, and how other machines can install it."""

from __future__ import annotations

import functools
import importlib.metadata
import json
import re
from pathlib import Path

from wheelyard.base import files, secrets

_PACKAGE = Path(__file__).parent.parent
_CODE_AND_LOCKS = (".py", ".c", ".cmake", ".txt", ".json")


@functools.cache
def code_digest(*packages: str) -> str:
    """Return a digest of some of wheelyard's packages, or by default of all of them.

    With the digest in a key, no result outlives a correction to the code that made it.
    """
    folders = [_PACKAGE / name for name in packages] or [_PACKAGE]
    paths = [
        path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix in _CODE_AND_LOCKS
    ]
    return files.digest([files.sha256(path) for path in paths])


def requirement() -> str:
    """Return a requirement for the URL or commit that wheelyard was installed from, or "" if it came from an index.

    wheelyard is on no public index, so anyone could register its name there. It must never be asked for by name
    alone.
    """
    direct_url = importlib.metadata.distribution("wheelyard").read_text("direct_url.json")
    if not direct_url:
        return ""
    origin = json.loads(direct_url)
    url = origin["url"]
    if "://git@" not in url:  # that user name is no credential, and SSH needs it
        url = secrets.without_credentials(url)
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if origin.get("subdirectory"):
        url += f"#subdirectory={origin['subdirectory']}"
    return f"wheelyard @ {url}"


def is_by_name(requirement: str) -> bool:
    """Return whether a requirement would make an installer ask an index for wheelyard."""
    return bool(re.fullmatch(r"(?i)\s*wheelyard\s*([\[(<>=!~;][^@]*)?", requirement))
