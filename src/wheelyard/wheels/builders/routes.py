"""Choosing how a cell is built on this host."""

from __future__ import annotations

from wheelyard.base import host, terminal
from wheelyard.base.errors import Unavailable
from wheelyard.jobs.builder import Site
from wheelyard.plan.cells import Cell
from wheelyard.run.context import Context
from wheelyard.targets.platforms import Platform
from wheelyard.wheels.builders.container import ContainerSite
from wheelyard.wheels.builders.desktop import DesktopSite
from wheelyard.wheels.builders.local import LocalSite


def choose(context: Context, cell: Cell) -> list[Site]:
    """One site, or one for each half of a cross-built universal2 wheel."""
    backend, platform = cell.backend, cell.backend.platform
    route = context.options.route or context.config.route
    reason = None
    if route != "local":
        try:
            if platform.system == "linux":
                return [ContainerSite(context, cell, insist=route != "auto")]
            return [DesktopSite(context, platform)]
        except Unavailable as error:
            if route != "auto" or host.system() != "linux":
                raise
            reason = error.message
    sites: list[Site] = context.once(
        backend, lambda: [LocalSite(context, part, backend) for part in platform.slices]
    )
    if reason:
        context.once(("route", reason), lambda: terminal.say(f"taking the local route: {reason}"))
    return sites


def for_host(context: Context, site: Site) -> Site:
    """Where to build programs that a cross build must run."""
    if (site.platform.system, site.platform.arch) in (
        (site.builder.system, site.builder.arch),
        ("macos", "universal2"),
    ):
        return site
    if site.route == "local":
        return LocalSite(context, Platform.of("linux", host.arch(), (2, 17)))
    return DesktopSite(context, site.builder)
