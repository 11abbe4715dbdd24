"""A CI job, in no service's words, and the settings that the project gives it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from wheelyard.config.automation import CiJobSettings, CiSettings
from wheelyard.targets.platforms import Platform

Trigger = Literal["start", "planned", "always", "release", "nightly"]
"""When a job runs: first; if the plan job calls for it; whatever came before; for a tag; on the schedule."""
EVERY_JOB = "*"
WHOLE_WHEELHOUSE = ""
_DEFAULT_TIMEOUT_MINUTES = 120
_ADDED_TOGETHER = ("secrets", "steps", "mounts")


@dataclass(frozen=True, kw_only=True)
class CiJob:
    """What a provider renders as one job, or as one matrix of them."""

    id: str
    commands: Sequence[str]
    settings: CiJobSettings
    needs: Sequence[str] = ()
    platform: Platform = Platform.of("linux", "x86_64")  # noqa: RUF009 (it is frozen)
    trigger: Trigger = "planned"
    shards: Sequence[str] = ("",)
    """The options of each of its copies in this run. None at all means that it does not run."""
    is_sharded: bool = False
    """Whether the service must run it as a matrix."""
    downloads: str = ""
    """The job whose wheelhouse it starts from, or EVERY_JOB."""
    uploads: Sequence[str] = ()
    """The paths in its wheelhouse that it hands on."""
    compiles: bool = False
    ends_with_tests: bool = False
    """Then its last command runs even after a failure, for the wheels that did build."""
    publishes_to: str = ""

    @property
    def download_pattern(self) -> str:
        """For the names of the artifacts that it needs."""
        return "wheelhouse-*" if self.downloads == EVERY_JOB else f"wheelhouse-{self.downloads}-*"

    def emulator_command(self, hosted_arch: str) -> str:
        """What lets a hosted Ubuntu machine run the job's container, where only a container can build for it."""
        target = self.platform.target
        if target.system != "linux" or hosted_arch in (target.arch, target.wider_arch, *target.gcc_hosts):
            return ""
        return "sudo apt-get update && sudo apt-get install -y qemu-user-static"

    def artifact_name(self, shard: str) -> str:
        return "report" if self.trigger == "always" else f"wheelhouse-{self.id}-{shard}"

    def with_secrets(self, names: Sequence[str]) -> CiJob:
        settings = dataclasses.replace(self.settings, secrets=(*self.settings.secrets, *names))
        return dataclasses.replace(self, settings=settings)


def job_id(name: str) -> str:
    """Every service takes letters, digits and underscores."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def settings_for(ci: CiSettings, *names: str) -> CiJobSettings:
    """The `default` table, and then the named ones. Lists of things to have add up, and other keys replace."""
    merged: dict[str, Any] = vars(CiJobSettings(timeout=_DEFAULT_TIMEOUT_MINUTES)).copy()
    for name in ("default", *names):
        for key, value in vars(ci.jobs.get(name, CiJobSettings())).items():
            if key in _ADDED_TOGETHER:
                merged[key] += value
            elif key == "environment":
                merged[key] = merged[key] | value
            elif value:
                merged[key] = value
    return CiJobSettings(**merged)
