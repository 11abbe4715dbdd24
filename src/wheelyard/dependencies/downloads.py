"""The files of native dependencies, checked against their hashes and kept by them."""

from __future__ import annotations

import os
from pathlib import Path

from wheelyard.base import archives, cache, files, process, secrets, terminal, web
from wheelyard.base.errors import ConfigError, WheelyardError, suggest
from wheelyard.config.builds import Dependency
from wheelyard.dependencies import nuget
from wheelyard.records.record import Record
from wheelyard.run.context import Context


def _access(dependency: Dependency, url: str) -> web.Credentials:
    return nuget.credentials(url, os.environ.get(dependency.token_variable or "", ""))


def _fetch(context: Context, name: str, origin: str, access: web.Credentials, target: Path) -> None:
    if "://" not in origin:
        files.copy(context.project.root / origin, target)
        return
    with terminal.activity(name) as activity:
        activity.step(f"downloading {secrets.without_credentials(origin)}")
        web.download(origin, target, access)


def _feed(context: Context, dependency: Dependency) -> str:
    return dependency.feed if "://" in dependency.feed else str(context.project.root / dependency.feed)


def unpack(context: Context, name: str, folder: Path) -> None:
    archive = _archive(context, name)
    try:
        archives.unpack(archive, folder, f"the dependency {name}")
    except WheelyardError:
        cache.evict(archive.parent)
        raise


def _archive(context: Context, name: str) -> Path:
    dependency, pinned = context.config.dependencies[name], pin(context, name)

    def fill(folder: Path) -> None:
        origin = dependency.source or dependency.archive
        access = _access(dependency, origin or dependency.feed)
        origin = (
            origin or nuget.find(_feed(context, dependency), dependency.nuget, pinned["version"], access)[1]
        )
        _fetch(context, name, origin, access, folder / "archive")
        if (found := files.sha256(folder / "archive")) != pinned["sha256"]:
            raise WheelyardError(
                f"the dependency {name} has the SHA-256 {found}, not {pinned['sha256']}",
                "If the new file is the one you want, put its hash in `sha256`.",
            )

    return cache.entry("download", pinned["sha256"], fill) / "archive"


def pin(context: Context, name: str) -> dict[str, str]:
    """A dependency's hash and, for NuGet, its version."""
    dependency = context.config.dependencies[name]
    if not dependency.nuget:
        return {"sha256": (dependency.sha256 or "").lower()}
    return context.once(("pin", name), lambda: _pin_nuget(context, name, dependency))


def _pin_nuget(context: Context, name: str, dependency: Dependency) -> dict[str, str]:
    """The choice is recorded, so every later cell of this source, on any machine, takes the same nightly."""
    given = dict(item.partition("=")[::2] for item in context.options.pin)
    known = [key for key, item in context.config.dependencies.items() if item.nuget]
    for unknown in given.keys() - set(known):
        raise ConfigError(f'--pin: unknown NuGet dependency "{unknown}"', suggest(unknown, known))
    wanted, inputs = given.get(name, dependency.version), {"source": context.tree.identity}
    record = context.records.usable("dependency", name)
    if record and record.inputs == inputs and not context.options.force:
        same = wanted == "nightly" or nuget.order(wanted) == nuget.order(record.details["version"])
        if same:
            return record.details
    access = _access(dependency, dependency.feed)
    version, origin = nuget.find(_feed(context, dependency), dependency.nuget, wanted, access)
    with process.scratch() as scratch:
        package = scratch / f"{dependency.nuget}.nupkg"
        _fetch(context, name, origin, access, package)
        own_id, own_version = nuget.identity(package)
        if own_id.lower() != dependency.nuget.lower() or nuget.order(own_version) != nuget.order(version):
            raise WheelyardError(
                f"the feed sent {own_id} {own_version} for {dependency.nuget} {version}", "Check the feed."
            )
        found = files.sha256(package)
        if dependency.sha256 and name not in given and found != dependency.sha256.lower():
            raise WheelyardError(
                f"{dependency.nuget} {version} has the SHA-256 {found}, not {dependency.sha256}",
                "Check `sha256`.",
            )
        cache.entry("download", found, lambda folder: files.copy(package, folder / "archive"))
    details = {"version": version, "sha256": found}
    context.made(Record(step="dependency", subject=name, outcome="passed", inputs=inputs, details=details))
    return details
