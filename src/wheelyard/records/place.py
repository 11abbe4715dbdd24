"""Where an attempt was made."""

from __future__ import annotations

import socket
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files


@dataclass(frozen=True)
class Place:
    """A CI job, or one checkout on one machine. The first release's records have an empty one."""

    name: str = ""
    round: str = ""
    """For a CI job, which run and re-run of it this is."""
    runner: str = ""
    """For a CI job, the machine that it got."""

    @classmethod
    def of_checkout(cls, root: Path) -> Place:
        return cls(f"checkout {files.digest(socket.gethostname(), root)[:8]}")

    def overrules(self, earlier: Place) -> bool:
        """Whether an attempt here takes the place of one that was made earlier, there.

        The copies of a CI job in a matrix can share its name. They run side by side, so each of them counts.
        """
        if not earlier.name:
            return True
        is_another_copy = self.round == earlier.round and self.runner != earlier.runner
        return self.name == earlier.name and not is_another_copy
