"""Docker or Podman, whichever answers."""

from __future__ import annotations

import functools
import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import cache, child_env, files, host, process, terminal
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.targets.platforms import Platform

_RETRY_PULL_SECONDS = 3600


def is_local_only(image: str) -> bool:
    """Whether an image's name says that no registry has it."""
    return image.startswith("localhost/")


@dataclass(frozen=True)
class Engine:
    """A container engine, by the name of its program."""

    name: str

    def image_id(self, image: str, platform: Platform | None = None) -> str:
        """Nothing if the image is not here, or is for another platform than the given one."""
        answer = (
            process.probe([self.name, "image", "inspect", "--format={{.Id}} {{.Architecture}}", image]) or ""
        )
        image_id, _, architecture = answer.removeprefix("sha256:").partition(" ")
        if platform and architecture != platform.target.oci_platform.split("/")[1]:
            return ""
        return image_id

    def log_in(self, image: str) -> None:
        """CI gives a registry's credentials in two variables. Without them, this does nothing."""
        user = os.environ.get("WHEELYARD_REGISTRY_USERNAME")
        password = os.environ.get("WHEELYARD_REGISTRY_PASSWORD")
        if not user or not password:
            return
        command = [self.name, "login", "--username", user, "--password-stdin"]
        first_part, slash, _ = image.partition("/")
        if slash and re.search(
            "[.:]", first_part
        ):  # it is a host, and not an account on the default registry
            command.append(first_part)
        remedy = "Check WHEELYARD_REGISTRY_USERNAME and WHEELYARD_REGISTRY_PASSWORD."
        process.run(
            command,
            what=f"`{self.name} login`",
            remedy=remedy,
            env=child_env.logging_in(),
            stdin=password.encode(),
        )

    def pull_failed_lately(self, image: str, platform: Platform) -> bool:
        note = self._failure_note(image, platform)
        return note.exists() and time.time() - note.stat().st_mtime < _RETRY_PULL_SECONDS

    def pull(self, image: str, platform: Platform) -> None:
        """A failure is noted, and shows afterwards as a missing image."""
        with terminal.activity(self.name) as activity:
            activity.step(f"pulling {image}")
            try:
                process.run(
                    [self.name, "pull", f"--platform={platform.target.oci_platform}", image],
                    env=child_env.logging_in(),
                )
            except CommandError:
                files.write_text(self._failure_note(image, platform), str(time.time()))

    def can_run(self, image: str, platform: Platform) -> bool:
        if platform.arch == host.arch():
            return True
        command = [self.name, "run", "--rm", f"--platform={platform.target.oci_platform}", image, "true"]
        return process.probe(command) is not None

    @functools.cached_property
    def files_owner(self) -> str:
        """The caller as `UID:GID`, if the files that containers write would be root's. Otherwise nothing."""
        owner = host.owner()
        if not owner or owner[0] == 0 or host.system() != "linux":
            return ""
        question = "{{.Host.Security.Rootless}}" if self.name == "podman" else "{{.SecurityOptions}}"
        answer = process.probe([self.name, "info", f"--format={question}"]) or ""
        return "" if re.search("true|rootless", answer) else f"{owner[0]}:{owner[1]}"

    def _failure_note(self, image: str, platform: Platform) -> Path:
        return cache.subfolder("failed-pulls") / files.digest(self.name, image, platform.arch)[:16]


def find(preferred: str = "docker") -> Engine:
    """`WHEELYARD_ENGINE` names the only one to try."""
    if named := os.environ.get("WHEELYARD_ENGINE"):
        names = [named]
    else:
        names = ["podman", "docker"] if preferred == "podman" else ["docker", "podman"]
    for name in names:
        if _runs_linux_containers(name):
            return Engine(name)
    raise Unavailable("no container engine answers", "Start Docker or Podman, or use --route local.")


def _runs_linux_containers(name: str) -> bool:
    if not shutil.which(name):
        return False
    # `version` is much quicker than `info`, and fails too when no daemon answers.
    question = "{{.Server.Os}}" if name == "docker" else "{{.Client.Version}}"
    return process.probe([name, "version", f"--format={question}"]) not in (None, "windows")
