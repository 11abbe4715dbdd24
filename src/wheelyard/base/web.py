"""HTTP that retries transient errors, trusts pip's certificates, and keeps credentials on their own host."""

from __future__ import annotations

import logging
import ssl
import urllib.parse
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from wheelyard.base import certificates, files, process, secrets, terminal
from wheelyard.base.errors import WheelyardError

TIMEOUT_SECONDS = 60
_RETRIES = 3
_LONGEST_WAIT_SECONDS = 60
_BLOCK = 1 << 18
Credentials = Mapping[str, str]
"""The Authorization header for each origin, as `origin` spells it. No other origin sees the header."""

# Nox would show these libraries' debug lines, even while an index is read from a folder.
logging.getLogger("urllib3").setLevel(logging.ERROR)
logging.getLogger("charset_normalizer").setLevel(logging.ERROR)


class HttpError(WheelyardError):
    """A request failed. `status` is 0 if no reply came."""

    def __init__(self, url: str, reason: str, status: int = 0) -> None:
        refused = status in (401, 403)
        remedy = "Check the credentials." if refused else "Check the address and the network, and run again."
        super().__init__(f"cannot fetch {secrets.without_credentials(url)}: {reason}", remedy)
        self.status = status


def get(url: str, credentials: Credentials | None = None) -> bytes:
    """Return a document, decompressed if it was sent compressed."""
    with session(credentials) as opened:
        return _request(opened, url).content


def download(
    url: str, path: Path, credentials: Credentials | None = None, *, shows_progress: bool = True
) -> None:
    """Save a file exactly as it is served, whole or not at all."""
    with session(credentials) as opened, files.replacing(path) as partial:
        # urllib3 retries a request, but not a body that breaks off.
        for _ in range(1 + _RETRIES):
            reply = _request(opened, url, stream=True, headers={"Accept-Encoding": "identity"})
            with reply, partial.open("wb") as output:
                if _saved_whole(reply, output, shows_progress):
                    return
        raise HttpError(url, "the download was cut short")


def session(credentials: Credentials | None = None) -> requests.Session:
    opened = requests.Session()
    opened.headers["User-Agent"] = "wheelyard"
    adapter = _Adapter(credentials or {})
    opened.mount("http://", adapter)
    opened.mount("https://", adapter)
    return opened


def origin(url: str) -> str:
    parts = urllib.parse.urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()


class _InterruptibleRetry(urllib3.Retry):
    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        asked = self.get_retry_after(response) if response else None
        process.pause(min(asked or self.get_backoff_time(), _LONGEST_WAIT_SECONDS))


class _Adapter(HTTPAdapter):
    def __init__(self, credentials: Credentials) -> None:
        transient = (429, *range(500, 600))
        retry = _InterruptibleRetry(
            _RETRIES, backoff_factor=0.5, status_forcelist=transient, raise_on_status=False
        )
        super().__init__(max_retries=retry)
        self._credentials = credentials
        self._certificates = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._certificates.load_verify_locations(certificates.bundle())
        if client := certificates.of_the_user():
            self._certificates.load_cert_chain(client)

    def build_connection_pool_key_attributes(self, *arguments: Any, **keywords: Any) -> Any:
        address, pool = super().build_connection_pool_key_attributes(*arguments, **keywords)
        return address, {**pool, "ssl_context": self._certificates}

    def add_headers(self, request: requests.PreparedRequest, **keywords: Any) -> None:
        """Add the origin's credentials.

        requests calls this again after a redirect, so no token reaches another host.
        """
        if header := self._credentials.get(origin(request.url or "")):
            request.headers["Authorization"] = header


def _request(opened: requests.Session, url: str, **keywords: Any) -> requests.Response:
    try:
        reply = opened.get(url, timeout=TIMEOUT_SECONDS, **keywords)
    except requests.RequestException as error:
        cause = getattr(error.args[0], "reason", error)  # urllib3's wrapper would repeat the whole address
        raise HttpError(url, str(cause)) from None
    if not reply.ok:
        raise HttpError(url, f"HTTP {reply.status_code} {reply.reason}", reply.status_code)
    return reply


def _saved_whole(reply: requests.Response, output: IO[bytes], shows_progress: bool) -> bool:
    total = int(reply.headers.get("Content-Length") or 0)
    try:
        for block in reply.raw.stream(_BLOCK, decode_content=False):
            process.pause(0)
            output.write(block)
            if total and shows_progress:
                terminal.current().advance(output.tell(), total)
    except urllib3.exceptions.HTTPError:
        return False
    return True
