import pytest

from support import feeds, servers, wheels
from support.runs import run_of
from wheelyard.base.errors import WheelyardError
from wheelyard.toolchains.dependencies import downloads, nuget

VERSIONS = [
    "1.0.0-aaa",
    "1.0.1-alpha10",
    "1.0.1-alpha2",
    "1.0.1-Beta",
    "1.0.1-rc.2",
    "1.0.1-rc.10",
    "1.0.1-rc.a",
    "1.0.1",
    "1.0.1.1",
    "1.10",
]


def test_versions_are_ordered_as_nuget_does():
    assert sorted(VERSIONS[5:] + VERSIONS[:5], key=nuget.order) == VERSIONS
    assert nuget.order("1.00") == nuget.order("1.0.0.0+build")


@pytest.fixture(scope="module")
def server():
    versions = dict.fromkeys(["1.9.0", "1.10.0-dev.10", "1.10.0-dev.9", "2.0.0"])
    with servers.serving(feeds.nuget_feed("A.Core", versions, unlisted=["2.0.0"])) as url:
        yield url


def test_the_newest_listed_version_is_found_across_pages(server):
    assert nuget.find(f"{server}/v3/index.json", "a.core", "nightly", {}).version == "1.10.0-dev.10"


def test_an_unlisted_version_is_found_by_its_number(server):
    feed = f"{server}/org/_apis/packaging/Feeds/f/packages?x=1"
    assert nuget.find(feed, "A.Core", "2.0", {}).version == "2.0.0"


@pytest.mark.parametrize(("name", "version"), [("A", "nightly"), ("A.Core", "3.0")])
def test_what_the_feed_lacks_is_named(server, name, version):
    with pytest.raises(WheelyardError, match=f"has no {name}"):
        nuget.find(f"{server}/v3/index.json", name, version, {})


def test_azures_rest_address_leads_to_its_v3_one():
    rest = "https://feeds.example.invalid/org/project/_apis/packaging/Feeds/Nightly/packages?api-version=6"
    assert (
        nuget.service_index(rest)
        == "https://pkgs.example.invalid/org/project/_packaging/Nightly/nuget/v3/index.json"
    )


@pytest.mark.parametrize("body", [b"", b"<html>sign in</html>", b"[]", b'{"resources": []}', b"\x1f\x8bcut"])
def test_a_broken_reply_is_a_clear_error(body):
    with servers.serving(lambda request: (200, body)) as url, pytest.raises(WheelyardError, match="NuGet v3"):
        nuget.find(url, "A", "nightly", {})


@pytest.mark.parametrize(
    ("options", "expected"),
    [("", "1.0.0-dev.2"), ("--force", "1.0.0-dev.3"), ("--pin a=1.0.0-dev.1", "1.0.0-dev.1")],
)
def test_a_source_keeps_its_nightly_until_forced_or_pinned(tiny, tmp_path, monkeypatch, options, expected):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))
    made = tiny(top='dependencies.a = { nuget = "A", version = "nightly", feed = "../feed" }')

    def release(name, version):
        made.write({f"../feed/{name}.{version}.nupkg": wheels.nupkg(name, version)})

    release("A", "1.0.0-dev.1")
    release("A", "1.0.0-dev.2")
    release("A.Gpu", "9.0.0")
    downloads.pin(run_of(made), "a")
    release("A", "1.0.0-dev.3")
    assert downloads.pin(run_of(made, options), "a") == {
        "kind": "nuget",
        "version": expected,
        "sha256": wheels.sha256(wheels.nupkg("A", expected)),
    }
