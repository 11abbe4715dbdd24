"""Reading a package index."""

from __future__ import annotations

import contextlib
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import pypi_simple
from packaging.version import Version
from pypi_simple import DistributionPackage

from wheelyard.base import process, secrets, web
from wheelyard.base.errors import PackageIndexError

Login = tuple[str, str]
"""A user name and a password."""
_AS_STORED = {"Accept-Encoding": "identity"}
_UNREADABLE = (OSError, ValueError, pypi_simple.UnsupportedContentTypeError, pypi_simple.DigestMismatchError)


def knows(url: str, project: str, login: Login | None = None) -> bool:
    """Return whether an index has a project, even with no files."""
    return _page(url, project, login) is not None


def packages(url: str, project: str, login: Login | None = None) -> list[DistributionPackage]:
    """Return every file that an index lists for a project, or an empty list for an unknown project."""
    page = _page(url, project, login)
    return page.packages if page else []


def last_version(versions: Collection[Version], ours: Version | None) -> Version | None:
    """Return the newest version up to `ours`, or else the newest of all, preferring final releases.

    A fix to an old series thus follows that series.
    """
    candidates = [version for version in versions if not ours or version <= ours] or list(versions)
    finals = [version for version in candidates if not version.is_prerelease]
    return max(finals or candidates, default=None)


def download(url: str, package: DistributionPackage, path: Path, login: Login | None = None) -> None:
    """Fetch a file that `packages` lists. The caller must check its hash."""
    with _client(url, login) as client:
        client.download_package(package, path, verify=False, timeout=web.TIMEOUT_SECONDS)


@contextlib.contextmanager
def opened_wheel(
    url: str, package: DistributionPackage, login: Login | None = None
) -> Iterator[zipfile.ZipFile]:
    """Open a wheel on an index. If the server takes range requests, only the parts that are read are fetched."""
    import remotezip

    with _client(url, login) as client, process.scratch() as scratch:
        options = {"timeout": web.TIMEOUT_SECONDS, "allow_redirects": True, "headers": _AS_STORED}
        try:
            # PyPI's file host refuses a range that is counted from the end.
            archive = remotezip.RemoteZip(
                package.url, session=client.s, support_suffix_range=False, **options
            )
        except remotezip.RemoteZipError:
            download(url, package, scratch / "wheel", login)
            archive = zipfile.ZipFile(scratch / "wheel")
        try:
            with archive:
                yield archive
        except remotezip.RemoteZipError as error:
            raise OSError(str(error)) from None


def files_of(url: str, project: str) -> dict[str, str]:
    """Return the `Requires-Python` of each of a project's files that is not yanked, by file name."""
    return _usable(packages(url, project))


def files_on_page(url: str) -> dict[str, str]:
    """Return the `Requires-Python` of each file that is not yanked on a `find-links` page, by file name."""
    try:
        return _linked(web.get(url))
    except web.HttpError as error:
        raise PackageIndexError(error.message, error.remedy) from None


def files_in_folder(path: Path) -> dict[str, str]:
    """Return the `Requires-Python`, where known, of each file in a local folder or page of links, by file name."""
    page = path if path.is_file() else path / "index.html"
    linked = _linked(page.read_bytes()) if page.is_file() else {}
    return {file.name: "" for file in path.glob("*.whl")} | linked


@contextlib.contextmanager
def _client(url: str, login: Login | None) -> Iterator[pypi_simple.PyPISimple]:
    try:
        with pypi_simple.PyPISimple(url, login, web.session()) as client:
            yield client
    except _UNREADABLE as error:
        reason = secrets.redact(str(error))[:200]
        raise PackageIndexError(
            f"cannot read {secrets.without_credentials(url)}: {reason}",
            "Check the address and the credentials.",
        ) from None


def _page(url: str, project: str, login: Login | None) -> pypi_simple.ProjectPage | None:
    with _client(url, login) as client:
        try:
            return client.get_project_page(
                project, timeout=web.TIMEOUT_SECONDS, headers={"Cache-Control": "no-cache"}
            )
        except pypi_simple.NoSuchProjectError:
            return None


def _linked(page: bytes) -> dict[str, str]:
    links = pypi_simple.RepositoryPage.from_html(page).links
    return _usable([DistributionPackage.from_link(link) for link in links])


def _usable(listed: list[DistributionPackage]) -> dict[str, str]:
    return {package.filename: package.requires_python or "" for package in listed if not package.is_yanked}
