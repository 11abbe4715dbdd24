"""Find a package in a NuGet feed: a v3 service, which Azure Artifacts offers too, or a folder."""

from __future__ import annotations

import base64
import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from wheelyard.base import archives, secrets, web
from wheelyard.base.errors import WheelyardError

_VERSION = re.compile(r"(\d+(?:\.\d+){0,3})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
# The kinds of registration resource, best first. Only the newest kind lists SemVer 2 versions, as nightlies often are.
_REGISTRATIONS = tuple(
    f"RegistrationsBaseUrl{kind}"
    for kind in ("/3.6.0", "/Versioned", "/3.4.0", "", "/3.0.0-beta", "/3.0.0-rc")
)
_AZURE_REST = re.compile(r"(?i)(https?://)(.*?)/_apis/packaging/feeds/([^/?]+).*")
NEWEST = "nightly"
_Order = tuple[tuple[int, ...], bool, tuple[tuple[bool, int, str], ...]]


@dataclass(frozen=True)
class Offer:
    """One version of a package, as the feed spells it."""

    version: str
    location: str
    """The URL or the path of the package's file."""
    listed: bool = True
    """Whether the feed lists the version. An unlisted version is taken only if it is asked for by number."""


def find(feed: str, package: str, version: str, access: web.Credentials) -> Offer:
    """Return a feed's offer of a package at a version. `version` may be `NEWEST`, which admits prereleases."""
    shown = secrets.without_credentials(feed)
    try:
        offers = list(_served(feed, package, access) if "://" in feed else _in_folder(Path(feed), package))
    except (ValueError, KeyError, TypeError, AttributeError, *archives.DAMAGED):
        raise WheelyardError(
            f"{shown} did not answer as a NuGet v3 feed does", "Check `feed`, and the token."
        ) from None
    offers.sort(key=lambda offer: order(offer.version), reverse=True)
    for offer in offers:
        if offer.listed if version == NEWEST else same_version(offer.version, version):
            return offer
    wanted = package if version == NEWEST else f"{package} {version}"
    remedy = f"Its newest is {offers[0].version}." if offers else "Check `nuget` and `feed`."
    raise WheelyardError(f"{shown} has no {wanted}", remedy)


def order(version: str) -> _Order:
    """Return a key that sorts versions as NuGet does: by four numbers, then prereleases first, ignoring case."""
    match = _VERSION.fullmatch(version)
    if not match:
        raise WheelyardError(
            f'"{version}" is not a NuGet version', f'Write it like "1.20.0", or say "{NEWEST}".'
        )
    numbers = (*map(int, match[1].split(".")), 0, 0, 0)[:4]
    labels = match[2].upper().split(".") if match[2] else []
    is_release = not labels
    return numbers, is_release, tuple(map(_label_order, labels))


def same_version(first: str, second: str) -> bool:
    return order(first) == order(second)


def service_index(feed: str) -> str:
    """Return a feed's v3 URL. An Azure Artifacts REST URL is converted, since the v3 API matches ids exactly."""
    if match := _AZURE_REST.fullmatch(feed):
        place = re.sub(r"(^|\.)feeds\.", r"\1pkgs.", match[2], count=1)
        return f"{match[1]}{place}/_packaging/{match[3]}/nuget/v3/index.json"
    return feed


def credentials(url: str, token: str) -> web.Credentials:
    """Return basic authentication with a token as its password, for the host of one URL only."""
    if not token:
        return {}
    encoded = base64.b64encode(f"wheelyard:{token}".encode()).decode()
    secrets.declare(token)
    secrets.declare(encoded)
    return {web.origin(service_index(url)): f"Basic {encoded}"}


def identity(package: Path) -> tuple[str, str]:
    """Return the id and the version in a package's .nuspec."""
    try:
        with zipfile.ZipFile(package) as archive:
            name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.nuspec", name))
            root = ElementTree.fromstring(archive.read(name))
    except (*archives.DAMAGED, StopIteration, ElementTree.ParseError):
        raise WheelyardError(f"{package.name} is not a whole NuGet package", "Fetch it again.") from None
    return root.findtext("{*}metadata/{*}id", "").strip(), root.findtext("{*}metadata/{*}version", "").strip()


def _label_order(label: str) -> tuple[bool, int, str]:
    return (False, int(label), "") if label.isdigit() else (True, 0, label)


def _in_folder(folder: Path, package: str) -> Iterator[Offer]:
    for path in sorted(folder.rglob("*.nupkg")):
        if path.name.lower().startswith(f"{package.lower()}.") and not path.name.endswith(".symbols.nupkg"):
            name, version = identity(path)
            if name.lower() == package.lower():
                yield Offer(version, str(path))


def _served(feed: str, package: str, access: web.Credentials) -> Iterator[Offer]:
    def fetch(url: str) -> Any:
        return json.loads(web.get(url, access))

    resources = fetch(service_index(feed))["resources"]
    base, *_ = (item["@id"] for kind in _REGISTRATIONS for item in resources if item["@type"] == kind)
    try:
        pages = fetch(f"{base.rstrip('/')}/{package.lower()}/index.json")["items"]
    except web.HttpError as error:
        if error.status == 404:
            return
        raise
    for page in pages:
        leaves = page["items"] if "items" in page else fetch(page["@id"])["items"]
        for leaf in leaves:
            entry = leaf["catalogEntry"]
            if entry["id"].lower() == package.lower():
                yield Offer(entry["version"], leaf["packageContent"], entry.get("listed", True))
