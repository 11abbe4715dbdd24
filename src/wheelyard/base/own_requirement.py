"""How other machines can install the wheelyard that is running here."""

from __future__ import annotations

import importlib.metadata
import json

import wheelyard
from wheelyard.base import secrets


def as_installed() -> str:
    """A requirement for this version, or for the address or commit that it was installed from."""
    direct_url = importlib.metadata.distribution("wheelyard").read_text("direct_url.json")
    if not direct_url:
        return f"wheelyard=={wheelyard.__version__}"
    origin = json.loads(direct_url)
    url = origin["url"]
    if "://git@" not in url:  # that user name is no credential, and SSH needs it
        url = secrets.without_credentials(url)
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if origin.get("subdirectory"):
        url += f"#subdirectory={origin['subdirectory']}"
    return f"wheelyard @ {url}"
