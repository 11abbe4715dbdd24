"""Drive Docker or Podman: find the engine, pull and inspect images, and derive new images from them."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from wheelyard.base import cache, child_env, files, host, process, terminal
from wheelyard.base.errors import CommandError, Unavailable
from wheelyard.project import targets
from wheelyard.project.targets import Platform

_RETRY_PULL_SECONDS = 3600
_SLOW_SECONDS = 300
_NOTE = "derived-image.json"
_LIST_PYTHONS = (
    'for python in /opt/python/*/bin/python; do test -x "$python" && echo "${python%/bin/python}"; done; '
    'command -v git; command -v manylinux-interpreters; echo "policy=$AUDITWHEEL_POLICY"'
)
# On a 64-bit kernel, `uname` reports a 64-bit machine to a 32-bit program, unless `linux32` starts the program.
_AS_32_BIT = 'case $(uname -m) in x86_64|aarch64) set -- linux32 "$@" ;; esac; exec "$@"'


@dataclass(frozen=True)
class Engine:
    """Runs the commands of a container engine. `name` is its program, such as `docker`."""

    name: str

    def image_id(self, image: str, platform: Platform | None = None) -> str:
        """Return an image's id, or an empty string if the engine lacks the image or has it only for another platform."""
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
        """Remove an image, unless it is in use or is not there."""
        process.probe([self.name, "rmi", image], timeout=_SLOW_SECONDS)

    def log_in(self, image: str) -> None:
        """Log in to an image's registry, if the `WHEELYARD_REGISTRY_*` variables hold credentials."""
        user = os.environ.get("WHEELYARD_REGISTRY_USERNAME")
        password = os.environ.get("WHEELYARD_REGISTRY_PASSWORD")
        if not user or not password:
            return
        command = [self.name, "login", "--username", user, "--password-stdin"]
        first_part, slash, _ = image.partition("/")
        names_a_host = slash and re.search("[.:]", first_part)  # and not an account on the default registry
        if names_a_host:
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
        """Pull an image. A failure does not raise: the image stays missing, and `pull_failed_lately` tells of it."""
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
    def _machine(self) -> list[str]:
        fields = (
            ["Host.Arch", "Host.CPUs", "Host.MemTotal"]
            if self.name == "podman"
            else ["Architecture", "NCPU", "MemTotal"]
        )
        question = " ".join(f"{{{{.{field}}}}}" for field in fields)
        return (process.probe([self.name, "info", f"--format={question}"]) or "").split()

    @property
    def arch(self) -> str:
        """The architecture of the machine that runs the containers, which is a virtual machine on a Mac or Windows."""
        return targets.canonical_architecture(self._machine[0]) if self._machine else host.arch()

    @property
    def size(self) -> host.Size:
        """The processors and memory of that machine. Docker Desktop gives it half of the host's memory."""
        numbers = [int(word) for word in self._machine[1:] if word.isdigit()]
        return host.Size(*numbers) if len(numbers) == 2 else host.size()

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
        """The option that gives a container every GPU. It needs NVIDIA's Container Toolkit."""
        return "--device=nvidia.com/gpu=all" if self.name == "podman" else "--gpus=all"

    def _failure_note(self, image: str, platform: Platform) -> Path:
        return cache.subfolder("failed-pulls") / files.digest(self.name, image, platform.arch)[:16]


def find(preferred: str = "docker") -> Engine:
    """Return the first engine that answers. If `WHEELYARD_ENGINE` is set, try only the engine that it names."""
    if named := os.environ.get("WHEELYARD_ENGINE"):
        names = [named]
    else:
        names = ["podman", "docker"] if preferred == "podman" else ["docker", "podman"]
    for name in map(_real_name, names):
        if _runs_linux_containers(name):
            return Engine(name)
    raise Unavailable("no container engine answers", "Start Docker or Podman.")


@dataclass(frozen=True)
class ImageFacts:
    """What an image holds, as found by running it."""

    entry_point: list[str]
    python_folders: list[str]
    installs_pythons: bool
    """Whether the image can fetch more Pythons, as PyPA's images do for GraalPy and the older PyPys."""
    policy: str
    """The image's `AUDITWHEEL_POLICY`, such as `musllinux_1_2`, or an empty string."""
    has_git: bool = True


@dataclass(frozen=True, kw_only=True)
class Image:
    """A container image for one platform, and the engine that runs it."""

    engine: Engine
    name: str
    id: str
    """The image's id, which is empty until the image is pulled."""
    platform: Platform
    create_arguments: tuple[str, ...] = ()
    """The project's own options for creating each container."""

    @property
    def options(self) -> list[str]:
        """The options that every container of this image is created with."""
        options = [
            *self.create_arguments,
            f"--platform={self.platform.target.oci_platform}",
            "--pull=never",
            "--security-opt=label=disable",
        ]
        if self.engine.name == "podman":  # or a derived image would keep the proxy's password
            options.append("--http-proxy=false")
        has_own_network = any(word.startswith("--net") for word in self.create_arguments)
        if _is_on_loopback(self.proxies) and not has_own_network:
            options.append("--network=host")
        return options

    @property
    def proxies(self) -> dict[str, str]:
        """The user's proxy variables. A virtual machine cannot reach a proxy on loopback, and has its own settings."""
        found = child_env.proxies()
        return {} if host.system() != "linux" and _is_on_loopback(found) else found

    def as_its_architecture(self, command: Sequence[str]) -> list[str]:
        """Wrap a command so that, in a 32-bit image, it sees a 32-bit machine."""
        if self.platform.target.wider_arch:
            return ["/bin/sh", "-c", _AS_32_BIT, "sh", *command]
        return list(command)

    def run(
        self, command: Sequence[str], options: Sequence[str] = (), *, what: str, capture: bool = True
    ) -> process.Result:
        """Run a command in a new container, and remove the container afterwards."""
        with self.labelled() as label:
            argv = [self.engine.name, "run", "--rm", *self.options, *options, label, self.name, *command]
            return process.run(argv, what=what, capture=capture)

    @contextlib.contextmanager
    def labelled(self) -> Iterator[str]:
        """Yield a `--label` option. Containers that are created with it are removed when the block ends."""
        label = f"wheelyard={uuid.uuid4()}"
        with process.afterwards(label=label, engine=self.engine.name):
            yield f"--label={label}"

    def entering(self, label: str) -> list[str]:
        """Return the start of a command that runs a program, on this terminal, in the container that has a label."""
        having_label = f"--filter={label.removeprefix('--')}"
        container = process.run([self.engine.name, "ps", "--quiet", having_label], capture=True).text
        return [self.engine.name, "exec", *interactive_options(), container, *self.as_its_architecture([])]

    def facts(self) -> ImageFacts:
        """Return what the image holds. The answer is kept in the user cache."""

        def fill(folder: Path) -> None:
            files.write_json(folder / "facts.json", asdict(self._find_facts()))

        folder = cache.entry("image", [self.id, str(self.platform), _LIST_PYTHONS], fill)
        return ImageFacts(**files.read_state(folder / "facts.json"))

    def _find_facts(self) -> ImageFacts:
        try:
            lines = self.run(["/bin/sh", "-c", _LIST_PYTHONS], what="a container").text.splitlines()
        except CommandError as error:
            raise cannot_start(self, error) from None
        inspect = [self.engine.name, "image", "inspect", "--format={{json .Config.Entrypoint}}", self.name]
        return ImageFacts(
            entry_point=json.loads(process.run(inspect, capture=True).text) or [],
            python_folders=[line for line in lines if line.startswith("/opt/python/")],
            installs_pythons=any(line.endswith("/manylinux-interpreters") for line in lines),
            has_git=any(line.endswith("/git") for line in lines),
            policy=lines[-1].removeprefix("policy="),
        )

    def derive(self, folder: Path, command: Sequence[str], options: Sequence[str], *, what: str) -> Image:
        """Run a command, and commit the result as a new image. A note in `folder` lets `derived` find it later."""
        container = f"wheelyard-{uuid.uuid4()}"
        name = f"localhost/wheelyard-derived:{files.digest(folder)[:16]}"
        with self.labelled() as label:
            start = [self.engine.name, "run", f"--name={container}", *self.options, *options, label]
            process.run([*start, self.name, *self.as_its_architecture(command)], what=what)
            self.engine.remove_image(name)
            process.run([self.engine.name, "commit", container, name], what=f"`{self.engine.name} commit`")
        image_id = self.engine.image_id(name)
        files.write_json(folder / _NOTE, {"engine": self.engine.name, "name": name, "id": image_id})
        return replace(self, name=name, id=image_id)

    def derived(self, folder: Path) -> Image | None:
        """Return the image that `derive` made for a folder, if the engine still has it."""
        note = files.read_state(folder / _NOTE)
        if note and self.engine.image_id(note["name"]) == note["id"]:
            return replace(self, name=note["name"], id=note["id"])
        return None


def is_local_only(image: str) -> bool:
    """Return whether an image's name says that no registry has the image."""
    return image.startswith("localhost/")


def interactive_options() -> list[str]:
    """Return the options of an interactive `exec`. An engine refuses `--tty` where there is no terminal."""
    return ["--interactive", "--tty"] if sys.stdin.isatty() else ["--interactive"]


def remove_derived(parent: Path) -> None:
    """Remove the images that `Image.derive` made for the folders in `parent`."""
    for path in parent.glob(f"*/{_NOTE}"):
        if note := files.read_state(path):
            Engine(note["engine"]).remove_image(note["name"])


def cannot_start(image: Image, error: CommandError) -> Unavailable:
    message = f"{image.engine.name} cannot start a container of {image.name}"
    return Unavailable(message, f"See that `{image.engine.name} run` works.", excerpt=error.excerpt)


def _is_on_loopback(proxies: Mapping[str, str]) -> bool:
    addresses = (value for name, value in proxies.items() if name.upper() != "NO_PROXY")
    return any(re.match(r"(\w+://)?(.*@)?(localhost\b|127\.|\[::1])", address) for address in addresses)


def _real_name(name: str) -> str:
    """Return `podman` for a `docker` that is really Podman, as the package podman-docker installs it."""
    if name == "docker" and (process.probe([name, "--version"]) or "").startswith("podman"):
        return "podman"
    return name


def _runs_linux_containers(name: str) -> bool:
    if not shutil.which(name):
        return False
    # `version` is much quicker than `info`, and fails too when no daemon answers.
    question = "{{.Server.Os}}" if name == "docker" else "{{.Client.Version}}"
    return process.probe([name, "version", f"--format={question}"]) not in (None, "windows")
