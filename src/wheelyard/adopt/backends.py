"""Choosing each wheel's floor and image, from the last release and from cibuildwheel's settings."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelyard.adopt.last_release import ReleasedWheel
from wheelyard.base.errors import Unavailable
from wheelyard.building.routes import images
from wheelyard.project import matrix
from wheelyard.project.pythons import Python
from wheelyard.project.targets import TARGETS, Platform, SystemVersion, Target, version_in_image_name
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.pinned.catalogue import Catalogue

_MANYLINUX_2014 = (2, 17)


@dataclass(frozen=True)
class BackendKey:
    """What the Pythons of one backend have in common."""

    platform: Platform
    image: str = ""
    """The image that the wheels were built in, if the platform alone would give another."""

    @property
    def order(self) -> tuple[int, SystemVersion, str]:
        return TARGETS.index(self.platform.target), self.platform.version, self.image


@dataclass(frozen=True)
class Chooser:
    catalogue: Catalogue
    released: Sequence[ReleasedWheel]
    defaults_to_2014: bool
    """Whether the project's cibuildwheel is older than 3, whose default image is manylinux2014."""

    def backend(self, target: Target, python: Python, settings: CibuildwheelSettings) -> BackendKey:
        tags = self._released_tags(target, python)
        if target.system == "linux":
            if (
                len({wheel.platforms[0] for wheel in self._released_for(target) if python in wheel.pythons})
                > 1
            ):
                # The release has a wheel from each of several images, and the oldest serves everyone.
                settings = (
                    replace(settings, image="") if images.OF_PYPA.fullmatch(settings.image) else settings
                )
            return self._for_linux(target, settings, tags)
        if target.system == "windows":
            return BackendKey(Platform(target))
        floor = tags[0].version if tags else _cibuildwheels_macos(python)
        stated = matrix.macos_platform(Platform(target), settings.deployment_target)
        platform = Platform.of("macos", target.arch, max(floor, stated.version) if stated else floor)
        return BackendKey(Platform.parse(str(platform)))  # the tag drops the minor version from macOS 11 on

    def _released_for(self, target: Target) -> list[ReleasedWheel]:
        usable = [wheel for wheel in self.released if wheel.pythons and wheel.platforms]
        return [wheel for wheel in usable if wheel.platforms[0].target == target]

    def _released_tags(self, target: Target, python: Python) -> list[Platform]:
        """Return the tags of the released wheel with the lowest floor. A new Python follows the newest released."""
        wheels = self._released_for(target)
        serving = [wheel for wheel in wheels if python in wheel.pythons]
        if serving:
            return min(serving, key=lambda wheel: wheel.platforms[0].version).platforms
        if not wheels or target.system == "macos":
            return []
        return max(wheels, key=lambda wheel: (wheel.pythons[-1].minor, wheel.platforms[0].version)).platforms

    def _for_linux(
        self, target: Target, settings: CibuildwheelSettings, tags: Sequence[Platform]
    ) -> BackendKey:
        is_2014 = self.defaults_to_2014 and target.first_tag <= _MANYLINUX_2014 and target.libc == "glibc"
        default = _MANYLINUX_2014 if is_2014 else target.default_version
        # auditwheel tags a wheel for its image, and also for the oldest glibc that it happens to run on.
        built_in = version_in_image_name(settings.image) or (tags[-1].version if tags else default)
        asked_for = re.findall(r"--plat[= ]+(\S+)", settings.repair_command or "")
        asked_for.append(settings.environment_values.get("AUDITWHEEL_PLAT", ""))
        floor = min(
            [built_in, *filter(None, map(version_in_image_name, asked_for)), *(tag.version for tag in tags)]
        )
        if target.libc == "musl":  # nothing can hold a wheel to an older musl than its image's
            return BackendKey(Platform(target, built_in if settings.image else target.default_version))
        platform = Platform(target, max(floor, target.first_tag))
        if built_in <= platform.version:
            return BackendKey(platform)
        if settings.image and not images.OF_PYPA.fullmatch(settings.image):
            return BackendKey(platform, settings.image)
        short_name = Platform(target, built_in).policy
        with contextlib.suppress(Unavailable):
            if self.catalogue.pinned_image(platform, short_name) != self.catalogue.pinned_image(platform, ""):
                return BackendKey(platform, short_name)
        return BackendKey(platform)


def _cibuildwheels_macos(python: Python) -> SystemVersion:
    """Return the oldest deployment target that cibuildwheel allows for a Python on an Intel Mac."""
    if python.minor >= 14 or not python.is_cpython:
        return (10, 15)
    return (10, 13) if python.minor >= 12 else (10, 9)
