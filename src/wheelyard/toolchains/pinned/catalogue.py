"""Look up the Pythons, targets and images that cibuildwheel supports."""

from __future__ import annotations

import configparser
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import host
from wheelyard.base.errors import Unavailable
from wheelyard.base.memo import once
from wheelyard.project import targets
from wheelyard.project.pythons import Python
from wheelyard.project.targets import Platform, version_in_image_name
from wheelyard.toolchains.pinned import pypi

# The identifiers of the two pinned releases of cibuildwheel, so that `plan` need install neither.
LOCK = pypi.LOCKS / "identifiers.json"
TOOLS = ("cibuildwheel", "cibuildwheel-3")
ADAPTER = Path(__file__).with_name("cibuildwheel_adapter.py")
"""The script through which wheelyard calls cibuildwheel's own code."""


@dataclass(frozen=True)
class Entry:
    """One Python on one target that cibuildwheel can build for."""

    identifier: str
    tool: str
    """The newest pinned release of cibuildwheel that has the identifier, as named in `TOOLS`."""
    python_folder: str
    """The Python's folder in a Linux image."""


def read_installed(tool: str, pins: Mapping[str, str]) -> dict[str, str]:
    """Return the identifiers that a release of cibuildwheel lists, each with its Python's folder in a Linux image."""
    resources = pypi.install(tool, pins).site / "cibuildwheel/resources"
    listed = tomllib.loads((resources / "build-platforms.toml").read_text("utf-8"))
    return {
        configuration["identifier"]: configuration.get("path_str", "")
        for system in host.SYSTEMS
        for configuration in listed[system]["python_configurations"]
    }


class Catalogue:
    """cibuildwheel's list of builds. It follows `pins.cibuildwheel`, so a newer release brings its newer Pythons."""

    def __init__(self, pins: Mapping[str, str]) -> None:
        self._pins = pins
        self._entries = once(self._read)

    def find(self, python: Python, platform: Platform) -> Entry | None:
        return self._entries().get((python, platform.target))

    def require(self, python: Python, platform: Platform) -> Entry:
        if entry := self.find(python, platform):
            return entry
        version = pypi.versions("cibuildwheel", self._pins)["cibuildwheel"]
        is_known = any(known == python for known, _ in self._entries())
        raise Unavailable(
            f"cibuildwheel {version} has no Python {python} for {platform.target.cibuildwheel_name}",
            "Take it out of that backend's `pythons`."
            if is_known
            else "Name a newer release in `pins.cibuildwheel`.",
        )

    def pythons(self) -> list[Python]:
        """Return the Pythons that the newer of the two releases of cibuildwheel builds for."""
        return sorted({python for (python, _), entry in self._entries().items() if entry.tool == TOOLS[0]})

    def pinned_image(self, platform: Platform, short_name: str, tool: str = TOOLS[0]) -> str:
        """Return the image that cibuildwheel pins for a short name such as `manylinux2014`.

        With no name, return the platform's usual image: the oldest with at least its glibc, or else the newest.
        The audit then holds the wheel to its tag. musl has no symbol versions to audit, so its image must match.
        """
        pinned = configparser.ConfigParser(inline_comment_prefixes="#")
        pinned.read(pypi.install(tool, self._pins).site / "cibuildwheel/resources/pinned_docker_images.cfg")
        images = {
            version: image
            for name, image in pinned.items(platform.arch)
            if name.startswith(platform.target.tag_family) and (version := version_in_image_name(name))
        }
        wanted = version_in_image_name(short_name) or platform.version
        if not short_name and platform.target.libc == "glibc":
            wanted = min((version for version in images if version >= wanted), default=max(images))
        if wanted not in images:
            raise Unavailable(
                f"cibuildwheel has no {short_name or platform.policy} image for {platform.arch}",
                "Give the backend an `image`.",
            )
        return images[wanted]

    def _read(self) -> dict[tuple[Python, targets.Target], Entry]:
        lists = json.loads(LOCK.read_text("utf-8"))
        if "cibuildwheel" in self._pins:
            lists["cibuildwheel"] = read_installed("cibuildwheel", self._pins)
        entries: dict[tuple[Python, targets.Target], Entry] = {}
        for tool in TOOLS:
            for identifier, folder in lists[tool].items():
                if target := targets.of_identifier(identifier):
                    entries.setdefault(
                        (Python.of_identifier(identifier), target), Entry(identifier, tool, folder)
                    )
        return entries
