"""HTTP requests that retry passing faults and keep credentials on their own host."""

from __future__ import annotations

import http.client
import io
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from wheelyard.base import files, process, secrets, terminal
from wheelyard.base.errors import WheelyardError

_ATTEMPTS = 4
_LONGEST_WAIT = 60
# An origin, as `origin` gives it, and the Authorization header that only it may see.
Credentials = Mapping[str, str]


class HttpError(WheelyardError):
    """A request failed. `status` is 0 if no reply came."""

    def __init__(self, url: str, reason: str, status: int = 0) -> None:
        refused = status in (401, 403)
        remedy = "Check the credentials." if refused else "Check the address and the network, and run again."
        super().__init__(f"cannot fetch {secrets.without_credentials(url)}: {reason}", remedy)
        self.status = status


def origin(url: str) -> str:
    parts = urllib.parse.urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()


class _Authorize(urllib.request.BaseHandler):
    """Decides for each request anew, so a redirect to another host carries no token."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if header := self._credentials.get(origin(request.full_url)):
            request.add_unredirected_header("Authorization", header)
        return request

    https_request = http_request


def _transfer(url: str, output: IO[bytes], credentials: Credentials) -> None:
    if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
        raise HttpError(url, "it is not an http or https address")
    opener = urllib.request.build_opener(_Authorize(credentials))
    opener.addheaders = [("User-Agent", "wheelyard")]
    for attempt in range(1, _ATTEMPTS + 1):
        wait = 0.25 * 2**attempt
        output.seek(0)
        output.truncate()
        try:
            with opener.open(url, timeout=60) as reply:
                _save(reply, output)
            return
        except urllib.error.HTTPError as error:
            failure = HttpError(url, f"HTTP {error.code} {error.reason}", error.code)
            if error.code != 429 and error.code < 500:
                break
            asked = error.headers.get("Retry-After", "")
            wait = min(int(asked), _LONGEST_WAIT) if asked.isdigit() else wait
        except http.client.IncompleteRead:
            failure = HttpError(url, "the download was cut short")
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
            failure = HttpError(url, str(getattr(error, "reason", error)))
        if attempt < _ATTEMPTS:
            process.pause(wait)
    raise failure


def _save(reply: Any, output: IO[bytes]) -> None:
    total = int(reply.headers.get("Content-Length") or 0)
    while block := reply.read(1 << 18):
        process.pause(0)
        output.write(block)
        if total:
            terminal.current().advance(output.tell(), total)
    if output.tell() < total:
        raise http.client.IncompleteRead(b"")


def get(url: str, credentials: Credentials | None = None) -> bytes:
    body = io.BytesIO()
    _transfer(url, body, credentials or {})
    return body.getvalue()


def download(url: str, path: Path, credentials: Credentials | None = None) -> None:
    with files.replacing(path) as partial, partial.open("wb") as output:
        _transfer(url, output, credentials or {})
