"""Download the archives of native dependencies, check their hashes, and cache them by hash."""

from __future__ import annotations

import os
from pathlib import Path

from wheelyard.base import archives, cache, files, process, secrets, terminal, web
from wheelyard.base.errors import WheelyardError, require_known
from wheelyard.base.memo import once
from wheelyard.project.config import Dependency
from wheelyard.records import step_keys
from wheelyard.records.record import NugetRecord, PinnedDependency
from wheelyard.records.run import Run
from wheelyard.toolchains.dependencies import nuget


def pin(run: Run, name: str) -> PinnedDependency:
    """Return the hash of a `source`, `archive` or `nuget` dependency and, for NuGet, its version."""
    dependency = run.config.dependencies[name]
    if dependency.nuget:
        chosen = _choose_nuget_package(run, name)
        return {"kind": "nuget", "version": chosen.version, "sha256": chosen.sha256}
    _check_local_archive(run, name)
    return {"kind": dependency.kind, "sha256": (dependency.sha256 or "").lower()}


def unpack(run: Run, name: str, folder: Path) -> None:
    """Unpack a dependency's archive, after downloading it unless the user cache has it."""
    dependency, pinned = run.config.dependencies[name], pin(run, name)

    def fill(entry: Path) -> None:
        origin = dependency.source or dependency.archive or _find(run, name, pinned["version"]).location
        _fetch(run, name, origin, entry / "archive")
        _require_hash(name, entry / "archive", pinned["sha256"])

    entry = cache.entry("download", pinned["sha256"], fill)
    try:
        archives.unpack(entry / "archive", folder, f"the dependency {name}")
    except WheelyardError:
        cache.evict(entry)
        raise


@once
def _check_local_archive(run: Run, name: str) -> None:
    """Raise if a local archive lacks its declared hash. The cached copy would hide that the file was replaced."""
    dependency = run.config.dependencies[name]
    origin = dependency.source or dependency.archive
    if origin and "://" not in origin:
        _require_hash(name, run.project.root / origin, (dependency.sha256 or "").lower())


def _fetch(run: Run, name: str, origin: str, target: Path) -> None:
    if "://" not in origin:
        files.copy(run.project.root / origin, target)
        return
    with terminal.activity(name) as activity:
        activity.step(f"downloading {secrets.without_credentials(origin)}")
        web.download(origin, target, _credentials(run.config.dependencies[name]))


def _find(run: Run, name: str, version: str) -> nuget.Offer:
    dependency = run.config.dependencies[name]
    feed = dependency.feed if "://" in dependency.feed else str(run.project.root / dependency.feed)
    return nuget.find(feed, dependency.nuget, version, _credentials(dependency))


@once
def _choose_nuget_package(run: Run, name: str) -> NugetRecord:
    """Choose a NuGet package's version and record it, so that every cell of this source gets the same nightly."""
    dependency = run.config.dependencies[name]
    pinned_version = _versions_in_options(run).get(name)
    wanted = pinned_version or dependency.version
    gate_key = step_keys.for_source(run)
    earlier = run.workspace.records.read_if_intact(NugetRecord, name)
    if earlier and earlier.gate_key == gate_key and not run.options.force:  # noqa: SIM102
        if wanted == nuget.NEWEST or nuget.same_version(wanted, earlier.version):
            return earlier
    offer = _find(run, name, wanted)
    sha256 = _download_nuget_package(run, name, offer, None if pinned_version else dependency.sha256)
    record = NugetRecord(subject=name, gate_key=gate_key, version=offer.version, sha256=sha256)
    return run.workspace.records.write(record.finish())


def _versions_in_options(run: Run) -> dict[str, str]:
    """Return the versions that `--pin NAME=VERSION` gives."""
    pins = {}
    for option in run.options.pin:
        name, _, version = option.partition("=")
        pins[name] = version
    from_nuget = [name for name, dependency in run.config.dependencies.items() if dependency.nuget]
    require_known(pins, from_nuget, "--pin: unknown NuGet dependency")
    return pins


def _download_nuget_package(run: Run, name: str, offer: nuget.Offer, expected_sha256: str | None) -> str:
    """Put a package in the user cache, and return its hash."""
    wanted_id = run.config.dependencies[name].nuget
    with process.scratch() as scratch:
        package = scratch / f"{wanted_id}.nupkg"
        _fetch(run, name, offer.location, package)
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
