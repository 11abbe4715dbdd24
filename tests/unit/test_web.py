"""HTTP, against servers on loopback."""

import gzip
import sys

import pytest

if sys.platform == "win32":  # pydantic's Rust module does not load under Wine 8
    pytest.importorskip("pypi_simple", exc_type=ImportError)

from support import servers
from wheelyard.base import index, process, web

CUT_SHORT = (200, b"cut", {"Content-Length": 9})


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    waited = []
    monkeypatch.setattr(process, "pause", waited.append)
    return waited


def replying(*replies):
    """A server that gives these replies in turn, and the last one from then on."""
    pending = list(replies)
    return servers.serving(lambda request: pending.pop(0) if len(pending) > 1 else pending[0])


@pytest.mark.parametrize("fault", [(429, b""), (503, b""), None, CUT_SHORT], ids=str)
def test_a_download_outlives_a_transient_error(tmp_path, fault):
    with replying(fault, fault, (200, b"body")) as url:
        web.download(url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"body"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((503, b""), "HTTP 503"),
        ((401, b""), "Check the credentials"),
        (CUT_SHORT, "cut short"),
        (None, "closed"),
    ],
)
def test_a_lasting_error_names_the_address_and_leaves_no_file(tmp_path, reply, message):
    with replying(reply) as url, pytest.raises(web.HttpError, match=message) as caught:
        web.download(f"{url}/a.zip?sig=private", tmp_path / "file")
    assert f"{url}/a.zip" in caught.value.message
    assert "private" not in str(caught.value)
    assert list(tmp_path.iterdir()) == []


def test_a_server_may_ask_for_a_wait_of_up_to_a_minute(pauses):
    with replying((429, b"", {"Retry-After": 7}), (429, b"", {"Retry-After": 9999}), (200, b"")) as url:
        web.get(url)
    assert pauses == [7, 60]


def test_a_redirect_to_another_host_carries_no_token():
    seen = []

    def noting(reply):
        return servers.serving(lambda request: seen.append(request.headers["Authorization"]) or reply)

    with noting((200, b"body")) as second, noting((302, b"", {"Location": second})) as first:
        assert web.get(first, {first: "Basic x"}) == b"body"
    assert seen == ["Basic x", None]


def test_an_archive_that_is_served_as_compressed_keeps_its_bytes(tmp_path):
    archive = gzip.compress(b"contents")
    with replying((200, archive, {"Content-Encoding": "gzip"})) as url:
        web.download(url, tmp_path / "a.tar.gz")
    assert (tmp_path / "a.tar.gz").read_bytes() == archive


def test_only_http_addresses_are_fetched(tmp_path):
    with pytest.raises(web.HttpError, match="cannot fetch file:"):
        web.get(tmp_path.as_uri())


def test_an_index_outlives_a_transient_error():
    page = (200, b'<a href="a-1.tar.gz">a-1.tar.gz</a>', {"Content-Type": "text/html"})
    with replying((502, b""), page) as url:
        assert [package.filename for package in index.packages(url, "a")] == ["a-1.tar.gz"]
