"""Docker or Podman, whichever answers."""

from __future__ import annotations

import os
import re
import shutil
import time
from dataclasses import dataclass

from wheelyard.base import cache, files, host, process, terminal
from wheelyard.base.errors import CommandError, Unavailable

_RETRY_PULL_SECONDS = 3600


@dataclass(frozen=True)
class Engine:
    name: str

    def image_id(self, image: str) -> str:
        found = process.probe([self.name, "image", "inspect", "--format={{.Id}} {{.Architecture}}", image])
        return (found or "").removeprefix("sha256:")

    def log_in(self, image: str) -> None:
        """CI gives a registry's credentials in two variables."""
        user = os.environ.get("WHEELYARD_REGISTRY_USERNAME")
        password = os.environ.get("WHEELYARD_REGISTRY_PASSWORD")
        if user and password:
            first = image.partition("/")[0]
            registry = [first] if "/" in image and re.search("[.:]", first) else []
            command = [self.name, "login", "--username", user, "--password-stdin", *registry]
            process.run(
                command, what=f"`{self.name} login`", remedy="Check the credentials.", stdin=password.encode()
            )

    def obtain(self, image: str, arch: str, *, insist: bool, pull: bool) -> str:
        """The id of an image, pulled if need be. Unless `insist`, a pull that just failed is not tried again.

        Without `pull`, an image that would be pulled is taken on trust, and has no id.
        """
        name = {"x86_64": "amd64", "aarch64": "arm64"}[arch]
        identity, _, found = self.image_id(image).partition(" ")
        failed = cache.root() / "failed-pulls" / files.digest(self.name, image, arch)[:16]
        lately = failed.exists() and time.time() - failed.stat().st_mtime < _RETRY_PULL_SECONDS
        if found != name and not image.startswith("localhost/") and (insist or not lately):
            if not pull:
                terminal.say(f"{image} is not here yet: the first build will try to pull it")
                return ""
            with terminal.activity(self.name) as activity:
                activity.step(f"pulling {image}")
                try:
                    process.run([self.name, "pull", f"--platform=linux/{name}", image])
                except CommandError:
                    files.write_text(failed, str(time.time()))
            identity, _, found = self.image_id(image).partition(" ")
        if found != name:
            raise Unavailable(
                f"{self.name} cannot get {image} for {arch}", "Check its name, or use --route local."
            )
        if (
            arch != host.arch()
            and process.probe([self.name, "run", "--rm", f"--platform=linux/{name}", image, "true"]) is None
        ):
            raise Unavailable(
                f"{self.name} cannot emulate {arch}", "Register qemu with binfmt, or use --route local."
            )
        return identity

    def writes_as_root(self) -> bool:
        """Whether files that a container makes would belong to root, and not to the caller."""
        owner = host.owner()
        if not owner or owner[0] == 0 or host.system() != "linux":
            return False
        question = "{{.Host.Security.Rootless}}" if self.name == "podman" else "{{.SecurityOptions}}"
        return not re.search(
            "true|rootless", process.probe([self.name, "info", f"--format={question}"]) or ""
        )


def find(preferred: str = "docker") -> Engine:
    """`WHEELYARD_ENGINE` names the only one to try."""
    named = os.environ.get("WHEELYARD_ENGINE")
    for name in [named] if named else sorted(("docker", "podman"), key=lambda name: name != preferred):
        # `version` is much quicker than `info`, and fails too when no daemon answers.
        question = "{{.Server.Os}}" if name == "docker" else "{{.Client.Version}}"
        if shutil.which(name) and process.probe([name, "version", f"--format={question}"]) not in (
            None,
            "windows",
        ):
            return Engine(name)
    raise Unavailable("no container engine answers", "Start Docker or Podman, or use --route local.")
