"""The files of native dependencies, checked against their hashes and kept by them."""

from __future__ import annotations

import os
from pathlib import Path

from wheelyard.base import archives, cache, files, process, secrets, terminal, web
from wheelyard.base.errors import WheelyardError, require_known
from wheelyard.base.memo import once
from wheelyard.project.config import Dependency
from wheelyard.records.record import NugetRecord, PinnedDependency
from wheelyard.records.run import Run
from wheelyard.records.step_keys import GateKeys
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains.dependencies import nuget


class Downloads:
    """Gets the archives of `source`, `archive` and `nuget` dependencies, each by its name in the config."""

    def __init__(self, inputs: Run, workspace: Workspace, gate_keys: GateKeys) -> None:
        self._inputs = inputs
        self._records = workspace.records
        self._gate_keys = gate_keys
        self._nuget_choice = once(self._choose_nuget_package)
        self._check_local_archive = once(self._hash_local_archive)

    def pin(self, name: str) -> PinnedDependency:
        """Its hash and, for NuGet, its version."""
        dependency = self._inputs.config.dependencies[name]
        if dependency.nuget:
            chosen = self._nuget_choice(name)
            return {"kind": "nuget", "version": chosen.version, "sha256": chosen.sha256}
        self._check_local_archive(name)
        return {"kind": dependency.kind, "sha256": (dependency.sha256 or "").lower()}

    def unpack(self, name: str, folder: Path) -> None:
        archive = self._archive(name)
        try:
            archives.unpack(archive, folder, f"the dependency {name}")
        except WheelyardError:
            cache.evict(archive.parent)
            raise

    def _archive(self, name: str) -> Path:
        dependency = self._inputs.config.dependencies[name]
        pinned = self.pin(name)

        def fill(folder: Path) -> None:
            origin = (
                dependency.source or dependency.archive or self._find(dependency, pinned["version"]).location
            )
            self._fetch(name, origin, folder / "archive")
            _require_hash(name, folder / "archive", pinned["sha256"])

        return cache.entry("download", pinned["sha256"], fill) / "archive"

    def _hash_local_archive(self, name: str) -> None:
        """The cache has its own copy, and would hide that the project's file has been replaced."""
        dependency = self._inputs.config.dependencies[name]
        origin = dependency.source or dependency.archive
        if origin and "://" not in origin:
            _require_hash(name, self._inputs.project.root / origin, (dependency.sha256 or "").lower())

    def _fetch(self, name: str, origin: str, target: Path) -> None:
        if "://" not in origin:
            files.copy(self._inputs.project.root / origin, target)
            return
        with terminal.activity(name) as activity:
            activity.step(f"downloading {secrets.without_credentials(origin)}")
            web.download(origin, target, _credentials(self._inputs.config.dependencies[name]))

    def _find(self, dependency: Dependency, version: str) -> nuget.Offer:
        feed = (
            dependency.feed if "://" in dependency.feed else str(self._inputs.project.root / dependency.feed)
        )
        return nuget.find(feed, dependency.nuget, version, _credentials(dependency))

    def _choose_nuget_package(self, name: str) -> NugetRecord:
        """The choice is recorded, so every later cell of this source, on any machine, takes the same nightly."""
        dependency = self._inputs.config.dependencies[name]
        pinned_version = self._pin_options().get(name)
        wanted = pinned_version or dependency.version
        gate_key = self._gate_keys.for_source()
        earlier = self._records.read_if_intact(NugetRecord, name)
        is_of_this_source = earlier and earlier.gate_key == gate_key and not self._inputs.options.force
        if (
            earlier
            and is_of_this_source
            and (wanted == nuget.NEWEST or nuget.same_version(wanted, earlier.version))
        ):
            return earlier
        offer = self._find(dependency, wanted)
        sha256 = self._download_nuget_package(name, offer, None if pinned_version else dependency.sha256)
        record = NugetRecord(
            subject=name, outcome="passed", gate_key=gate_key, version=offer.version, sha256=sha256
        )
        return self._records.write(record)

    def _pin_options(self) -> dict[str, str]:
        """The versions that `--pin NAME=VERSION` gives."""
        pins = {}
        for option in self._inputs.options.pin:
            name, _, version = option.partition("=")
            pins[name] = version
        from_nuget = [
            name for name, dependency in self._inputs.config.dependencies.items() if dependency.nuget
        ]
        require_known(pins, from_nuget, "--pin: unknown NuGet dependency")
        return pins

    def _download_nuget_package(self, name: str, offer: nuget.Offer, expected_sha256: str | None) -> str:
        """Put it in the user cache, and give its hash."""
        wanted_id = self._inputs.config.dependencies[name].nuget
        with process.scratch() as scratch:
            package = scratch / f"{wanted_id}.nupkg"
            self._fetch(name, offer.location, package)
            package_id, version = nuget.identity(package)
            if package_id.lower() != wanted_id.lower() or not nuget.same_version(version, offer.version):
                message = f"the feed sent {package_id} {version} for {wanted_id} {offer.version}"
                raise WheelyardError(message, f"Check `dependencies.{name}.feed`.")
            sha256 = files.sha256(package)
            if expected_sha256 and sha256 != expected_sha256.lower():
                message = f"{wanted_id} {offer.version} has the SHA-256 {sha256}, not {expected_sha256}"
                raise WheelyardError(message, f"Check `dependencies.{name}.sha256`.")
            cache.entry("download", sha256, lambda folder: files.copy(package, folder / "archive"))
        return sha256


def _require_hash(name: str, archive: Path, expected: str) -> None:
    sha256 = files.sha256(archive)
    if sha256 != expected:
        raise WheelyardError(
            f"the dependency {name} has the SHA-256 {sha256}, not {expected}",
            f"If the new file is the one you want, put its hash in `dependencies.{name}.sha256`.",
        )


def _credentials(dependency: Dependency) -> web.Credentials:
    token = os.environ.get(dependency.token_variable or "", "")
    return nuget.credentials(dependency.source or dependency.archive or dependency.feed, token)
