"""The values of secrets, in a wheel or in any other archive that is released or stored."""

from __future__ import annotations

from pathlib import Path

from wheelyard.audit.findings import Finding
from wheelyard.base import archives, files, secrets

ID = "secret"


def check(archive: Path) -> list[Finding]:
    """A finding names the variable, and never its value."""
    owners = {value.encode(errors="surrogateescape"): name for value, name in secrets.known().items()}
    if not owners:
        return []
    return [
        Finding(ID, member, f"it holds the value of {owners[value]}")
        for member, stream in archives.members(archive)
        for value in sorted(files.found_in_stream(stream, owners))
    ]
