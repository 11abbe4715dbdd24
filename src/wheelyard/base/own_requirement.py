"""How other machines can install the wheelyard that is running here."""

from __future__ import annotations

import importlib.metadata
import json
import re

from wheelyard.base import secrets


def as_installed() -> str:
    """Give a requirement for the address or commit that it was installed from, or nothing if it came from an index.

    wheelyard is on no public index, so anyone could register its name there. It must never be asked for by name alone.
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
    """Whether an installer would ask an index for wheelyard."""
    return bool(re.fullmatch(r"(?i)\s*wheelyard\s*([\[(<>=!~;][^@]*)?", requirement))
