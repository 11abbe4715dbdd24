"""Where Python packages come from: the indexes and folders that pip would look in."""

from __future__ import annotations

import functools
import os
import re
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.base import child_env, pip_settings, process, secrets

_NAMED_INDEX = re.compile(r"([\w.-]+)=(.+)")


@dataclass(frozen=True)
class PackageSources:
    """The URLs of indexes and `find-links` pages, with their credentials. A local folder has a `file:` URL."""

    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    uses_pypi: bool = True
    """Whether PyPI is asked as well as `indexes`."""

    def adding(self, indexes: Iterable[str], find_links: Iterable[str]) -> PackageSources:
        """Return these sources with more indexes and links, which are asked first."""
        return replace(
            self,
            indexes=tuple(dict.fromkeys([*map(_as_address, indexes), *self.indexes])),
            find_links=tuple(dict.fromkeys([*map(_as_address, find_links), *self.find_links])),
        )

    @property
    def all_indexes(self) -> list[str]:
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        return [*self.indexes, PYPI_SIMPLE_ENDPOINT] if self.uses_pypi else list(self.indexes)

    @property
    def local_folders(self) -> list[Path]:
        """The local folders that an installer reads. They include an index's parent, since its pages may link there."""
        indexes = [path.parent for path in map(local_path, self.indexes) if path]
        links = [path if path.is_dir() else path.parent for path in map(local_path, self.find_links) if path]
        return list(dict.fromkeys([*indexes, *links]))

    def moved(self, new_path: Callable[[Path], str]) -> PackageSources:
        """Return these sources with each local path translated, as for a container."""

        def move(address: str) -> str:
            path = local_path(address)
            return f"file://{urllib.parse.quote(new_path(path))}" if path else address

        return replace(
            self, indexes=tuple(map(move, self.indexes)), find_links=tuple(map(move, self.find_links))
        )

    def with_logins(self) -> PackageSources:
        """Return these sources with their logins from netrc or a keyring, which a job or a container cannot read."""
        return replace(
            self,
            indexes=tuple(map(_with_login, self.indexes)),
            find_links=tuple(map(_with_login, self.find_links)),
        )

    def local_files(self, versions: Mapping[str, str]) -> dict[str, list[object]]:
        """Return the names, sizes and times of pinned packages' files in `find-links` folders.

        A local file can change while its version does not.
        """
        found: dict[str, list[object]] = {}
        for folder in filter(None, map(local_path, self.find_links)):
            for path in sorted(folder.glob("*-*")):
                match = re.match(r"(.+?)-(\d[^-]*?)(-|\.tar\.gz$|\.zip$)", path.name)
                if match and versions.get(name := canonicalize_name(match[1])) == match[2]:
                    status = path.stat()
                    found.setdefault(name, []).append([path.name, status.st_size, status.st_mtime_ns])
        return found

    def offered_files(self, project: str) -> dict[str, str]:
        """Return the `Requires-Python` of each file that a source offers for a project, by file name.

        A `find-links` source also lists other projects' files.
        """
        from wheelyard.base import index

        name = canonicalize_name(project)
        offered: dict[str, str] = {}
        for address in self.all_indexes:
            folder = local_path(address)
            offered |= index.files_in_folder(folder / name) if folder else index.files_of(address, name)
        for address in self.find_links:
            folder = local_path(address)
            offered |= index.files_in_folder(folder) if folder else index.files_on_page(address)
        return offered

    def uv_config(self) -> str:
        """Return the text of a `uv.toml` that makes uv take the best version that any source has, as pip does."""
        import tomlkit

        indexes: list[dict[str, object]] = [{"url": address} for address in self.indexes]
        if indexes and not self.uses_pypi:
            indexes[-1]["default"] = True
        settings = {
            "index-strategy": "unsafe-best-match",
            "system-certs": True,
            "no-index": not indexes and not self.uses_pypi,
            "find-links": list(self.find_links),
            "allow-insecure-host": pip_settings.get("trusted-host").split(),
            "keyring-provider": "subprocess" if uses_keyring() else "",
            "prerelease": "allow" if pip_settings.is_on("pre") else "",
            "http-proxy": pip_settings.get("proxy"),
            "https-proxy": pip_settings.get("proxy"),
            "index": indexes,
        }
        return tomlkit.dumps({name: value for name, value in settings.items() if value})

    def pip_config(self) -> str:
        """Return the text of a `pip.conf`, for a hook or an image that installs with pip."""
        extra = list(self.indexes)
        settings = {
            "no-index": "true" if not extra and not self.uses_pypi else "",
            "index-url": extra.pop() if extra and not self.uses_pypi else "",
            "extra-index-url": " ".join(extra),
            "find-links": " ".join(self.find_links),
            "trusted-host": " ".join(pip_settings.get("trusted-host").split()),
            "proxy": pip_settings.get("proxy"),
        }
        return "".join(["[global]\n", *(f"{name} = {value}\n" for name, value in settings.items() if value)])


def user_sources() -> PackageSources:
    """Return the sources in the user's pip settings and uv variables, combined. uv's main index replaces pip's."""
    env = os.environ
    main = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL") or pip_settings.get("index-url")
    indexes = [
        *env.get("UV_INDEX", "").split(),
        *env.get("UV_EXTRA_INDEX_URL", "").split(),
        *pip_settings.get("extra-index-url").split(),
        main,
    ]
    uses_pypi = not main
    if pip_settings.is_on("no-index"):
        indexes, uses_pypi = [], False
    links = [*env.get("UV_FIND_LINKS", "").split(","), *pip_settings.get("find-links").split()]
    addresses = [_as_address(_with_named_login(index)) for index in indexes if index]
    return PackageSources(uses_pypi=uses_pypi).adding(
        filter(_is_there, addresses), filter(_is_there, map(_as_address, filter(None, links)))
    )


def uses_keyring() -> bool:
    provider = os.environ.get("UV_KEYRING_PROVIDER") or pip_settings.get("keyring-provider")
    return provider in ("subprocess", "import")


def local_path(address: str) -> Path | None:
    if not address.startswith("file:"):
        return None
    return Path(urllib.request.url2pathname(urllib.parse.urlsplit(address).path))


def _as_address(source: str) -> str:
    """Return a path as a `file:` URL. Return a URL as it is, and hide its password in all later output."""
    if "://" not in source:
        return Path(os.path.expanduser(source)).resolve().as_uri()  # noqa: PTH111 (pathlib's can raise)
    for password in secrets.passwords_in(source):
        secrets.declare(password)
    return source


def _with_login(address: str) -> str:
    import requests.utils

    parts = urllib.parse.urlsplit(address)
    if parts.password or local_path(address):
        return address
    user = urllib.parse.unquote(parts.username or "")
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    login = requests.utils.get_netrc_auth(bare)
    if user and (not login or login[0] != user):
        login = (user, _from_keyring(bare, user) if uses_keyring() else "")
    if not login or not login[1]:
        return address
    quoted = ":".join(urllib.parse.quote(part, safe="") for part in login)
    return _as_address(bare.replace("://", f"://{quoted}@", 1))


@functools.cache
def _from_keyring(address: str, user: str) -> str:
    """Ask the `keyring` command as pip and uv do: for the address, and then for its host."""
    services = (address, urllib.parse.urlsplit(address).netloc)
    answers = (
        process.probe(["keyring", "get", service, user], env=child_env.logging_in()) for service in services
    )
    return next(filter(None, answers), "")


def _is_there(address: str) -> bool:
    """Return False for a local folder that does not exist, which pip would skip."""
    path = local_path(address)
    return not path or path.exists()


def _with_named_login(index: str) -> str:
    """Convert uv's `NAME=URL` to a URL with the credentials from `UV_INDEX_NAME_USERNAME` and `_PASSWORD`."""
    match = _NAMED_INDEX.fullmatch(index)
    if not match:
        return index
    name, address = re.sub(r"\W", "_", match[1]).upper(), match[2]
    parts = [os.environ.get(f"UV_INDEX_{name}_{part}", "") for part in ("USERNAME", "PASSWORD")]
    if not any(parts):
        return address
    login = ":".join(urllib.parse.quote(part, safe="") for part in parts)
    return address.replace("://", f"://{login}@", 1)
