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
from wheelyard.targets import architectures
from wheelyard.targets.platforms import Platform

_RETRY_PULL_SECONDS = 3600
_SLOW_SECONDS = 300


def is_local_only(image: str) -> bool:
    """Whether an image's name says that no registry has it."""
    return image.startswith("localhost/")


@dataclass(frozen=True)
class Engine:
    """A container engine, by the name of its program."""

    name: str

    def image_id(self, image: str, platform: Platform | None = None) -> str:
        """Nothing if the image is not here, or is for another platform than the given one."""
        image_id, architecture = self._inspect(image)
        if not platform or not image_id or architecture == platform.target.oci_platform.split("/")[1]:
            return image_id
        # On Docker's containerd store one name can hold several platforms, and `inspect` may then show none.
        for_platform, _ = self._inspect(image, f"--platform={platform.target.oci_platform}")
        if for_platform or architecture:
            return for_platform
        return image_id if self._starts(image, platform) else ""

    def _inspect(self, image: str, *options: str) -> tuple[str, str]:
        command = [self.name, "image", "inspect", *options, "--format={{.Id}} {{.Architecture}}", image]
        image_id, _, architecture = (process.probe(command) or "").removeprefix("sha256:").partition(" ")
        return image_id, architecture

    def remove_image(self, image: str) -> None:
        """One that is in use, or is not there, is let be."""
        process.probe([self.name, "rmi", image], timeout=_SLOW_SECONDS)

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

    @functools.cached_property
    def arch(self) -> str:
        """That of the machine that runs its containers, which on a Mac or Windows is a virtual one."""
        question = "{{.Host.Arch}}" if self.name == "podman" else "{{.Architecture}}"
        answer = process.probe([self.name, "info", f"--format={question}"])
        return architectures.canonical_name(answer) if answer else host.arch()

    def emulates(self, platform: Platform) -> bool:
        is_apple_silicon = (host.system(), self.arch) == ("macos", "aarch64")  # which runs no 32-bit code
        runs_narrower_code = platform.target.wider_arch == self.arch and not is_apple_silicon
        return platform.arch != self.arch and not runs_narrower_code

    def can_run(self, image: str, platform: Platform) -> bool:
        return platform.arch == host.arch() or self._starts(image, platform)

    def _starts(self, image: str, platform: Platform) -> bool:
        options = ["--rm", "--pull=never", "--network=none", f"--platform={platform.target.oci_platform}"]
        return process.probe([self.name, "run", *options, image, "true"], timeout=_SLOW_SECONDS) is not None

    @property
    def gpu_option(self) -> str:
        """It needs NVIDIA's Container Toolkit."""
        return "--device=nvidia.com/gpu=all" if self.name == "podman" else "--gpus=all"

    def _failure_note(self, image: str, platform: Platform) -> Path:
        return cache.subfolder("failed-pulls") / files.digest(self.name, image, platform.arch)[:16]


def find(preferred: str = "docker") -> Engine:
    """`WHEELYARD_ENGINE` names the only one to try."""
    if named := os.environ.get("WHEELYARD_ENGINE"):
        names = [named]
    else:
        names = ["podman", "docker"] if preferred == "podman" else ["docker", "podman"]
    for name in map(_real_name, names):
        if _runs_linux_containers(name):
            return Engine(name)
    raise Unavailable("no container engine answers", "Start Docker or Podman.")


def _real_name(name: str) -> str:
    """The package podman-docker installs Podman under Docker's name."""
    if name == "docker" and (process.probe([name, "--version"]) or "").startswith("podman"):
        return "podman"
    return name


def _runs_linux_containers(name: str) -> bool:
    if not shutil.which(name):
        return False
    # `version` is much quicker than `info`, and fails too when no daemon answers.
    question = "{{.Server.Os}}" if name == "docker" else "{{.Client.Version}}"
    return process.probe([name, "version", f"--format={question}"]) not in (None, "windows")
