"""Real uv, beside real pip, on indexes at loopback."""

import json
import subprocess
import sys

import pytest

from support import servers, wheels
from support.projects import CELL, CPU, UNITTEST
from wheelyard.base import index
from wheelyard.base.errors import OfflineError, PackageIndexError
from wheelyard.toolchains.pinned import package_sources, uv

NAME = "wheelyard-test-a"


def index_with(folder, *versions, password=""):
    for version in versions:
        wheels.wheel(folder, {"a.py": f"version = '{version}'"}, name="wheelyard_test_a", version=version)
    return servers.Index(folder, password)


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")


@pytest.fixture
def own_settings(pip_conf, monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    return pip_conf


@pytest.fixture
def old(tmp_path):
    """An index whose release is the one that a silent fallback would take."""
    with servers.serving(index_with(tmp_path / "old", "1")) as url:
        yield f"{url}/simple/"


def resolve(**keywords):
    return uv.resolve(
        [NAME], uv.ResolverTarget((f"--python={sys.executable}",)), what="resolving", **keywords
    )


def pips_choice():
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--dry-run",
        "--quiet",
        "--no-cache-dir",
        "--report=-",
        NAME,
    ]
    (package,) = json.loads(subprocess.check_output(command))["install"]
    return package["metadata"]["version"]


@pytest.mark.parametrize(
    ("settings", "variable", "version"),
    [
        ("index-url = {old}\nextra-index-url = {new}", "", "3"),
        ("index-url = {new}\nextra-index-url = {old}", "", "3"),
        ("index-url = {old}", "PIP_EXTRA_INDEX_URL", "3"),
        ("index-url = {old}\nfind-links = {folder}", "", "3"),
        ("index-url = {old}\nfind-links = {page}", "", "3"),
        ("index_url = {new}", "", "3"),
        ("index-url = {old}\n[install]\nindex-url = {new}", "", "3"),
        ("index-url = {new}\nno-index = yes\nfind-links = {old_folder}", "", "1"),
        ("index-url = {new}\nconstraint = {constraints}", "", "2"),
        ("index-url = {new}\npre = true", "", "4rc1"),
    ],
)
def test_wheelyard_takes_what_pip_would(
    own_settings, old, tmp_path, monkeypatch, settings, variable, version
):
    (tmp_path / "constraints.txt").write_text(f"{NAME}<3")
    with servers.serving(index_with(tmp_path / "new", "2", "3", "4rc1", password="the-password")) as url:
        url = url.replace("//", "//me:the-password@")
        places = {"old": old, "new": f"{url}/simple/", "page": f"{url}/", "folder": tmp_path / "new"}
        places |= {"old_folder": tmp_path / "old", "constraints": tmp_path / "constraints.txt"}
        own_settings.write_text(f"[global]\n{settings.format(**places)}\n")
        if variable:
            monkeypatch.setenv(variable, places["new"])
        assert (uv.versions(resolve().lines)[NAME], pips_choice()) == (version, version)


def test_a_personal_uv_toml_has_no_effect(own_settings, old, tmp_path, monkeypatch):
    (tmp_path / "config/uv").mkdir(parents=True)
    (tmp_path / "config/uv/uv.toml").write_text("[pip]\nno-index = true\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    own_settings.write_text(f"[global]\nindex-url = {old}\n")
    assert resolve().lines == [f"{NAME}==1"]


@pytest.mark.parametrize("status", [401, 403, 500, "no connection", "no answer"])
def test_an_index_that_refuses_or_fails_is_an_error_that_names_it(own_settings, old, status):
    with servers.serving(lambda request: (status, b"") if isinstance(status, int) else None) as url:
        if status == "no connection":
            url = f"http://127.0.0.1:{servers.free_port()}"
        own_settings.write_text(f"[global]\nindex-url = {old}\nextra-index-url = {url}/simple/\n")
        with pytest.raises(PackageIndexError, match=f"the index at {url}/simple/"):
            resolve()


def test_an_index_that_forbids_only_what_it_lacks_is_no_error(own_settings, old):
    with servers.serving(lambda request: (200 if request.path == "/simple/" else 403, b"")) as url:
        own_settings.write_text(f"[global]\nindex-url = {old}\nextra-index-url = {url}/simple/\n")
        assert resolve().lines == [f"{NAME}==1"]


@pytest.mark.system  # for openssl
@pytest.mark.parametrize(
    "named_in", ["pip.conf", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "nowhere"]
)
def test_a_companys_certificate_is_trusted_where_pip_would_trust_it(
    own_settings, tmp_path, monkeypatch, named_in
):
    authority, tls = servers.company_certificate(tmp_path)
    with servers.serving(index_with(tmp_path / "new", "2"), tls) as url:
        cert = f"cert = {authority}" if named_in == "pip.conf" else ""
        own_settings.write_text(f"[global]\nindex-url = {url}/simple/\n{cert}\n")
        if named_in.isupper():
            monkeypatch.setenv(named_in, str(authority))
        if named_in == "nowhere":
            with pytest.raises(PackageIndexError, match="has a certificate that is not trusted"):
                resolve()
        else:
            assert resolve().lines == [f"{NAME}==2"]
            assert len(index.packages(f"{url}/simple/", NAME)) == 1


def test_with_no_network_the_cache_answers_and_says_so_and_the_next_call_tries_again(own_settings, tmp_path):
    port, index = servers.free_port(), index_with(tmp_path / "new", "2")
    own_settings.write_text(f"[global]\nindex-url = http://127.0.0.1:{port}/simple/\n")
    with pytest.raises(OfflineError, match="needs more than the cache has"):
        resolve()
    with servers.serving(index, port=port):
        assert resolve() == uv.Answer([f"{NAME}==2"])
    offline = resolve()
    assert offline.lines == [f"{NAME}==2"]
    assert f"127.0.0.1:{port}/simple/{NAME}/ cannot be reached" in offline.note("it")


def test_floors_lists_the_releases_of_every_source(own_settings, old, tmp_path):
    index_with(tmp_path / "folder", "3")
    index_with(tmp_path / f"on disk/{NAME}", "4")
    with servers.serving(index_with(tmp_path / "page", "2")) as page:
        own_settings.write_text(f"[global]\nindex-url = {old}\nfind-links = {page}/ {tmp_path}/folder\n")
        sources = package_sources.user_sources().adding([str(tmp_path / "on disk")], [])
        assert sorted(name.split("-")[1] for name in sources.offered_files(NAME)) == list("1234")


def depending_on(quick, url):
    made = quick(f'{CPU}{UNITTEST}scenarios.latest.indexes = ["{url}/simple/"]\n')
    return made.depend_on(f"{NAME}>=1")


def test_a_scenario_whose_index_refuses_fails_though_another_source_has_the_package(quick, tmp_path):
    index_with(tmp_path / "public", "1")
    with servers.serving(index_with(tmp_path / "private", "2", password="the-password")) as url:
        made = depending_on(quick, url.replace("//", "//me:$LOGIN@"))
        env = {"LOGIN": "expired", "UV_FIND_LINKS": tmp_path / "public"}
        run = made.nox("wheels-linux verify status", env=env, fails=True)
    assert (run.states[CELL, "min"], run.states[CELL, "latest"]) == ("passed", "failed")
    assert f"the index at {url}/simple/ answered 401" in run.stderr


def test_floors_takes_no_fault_of_the_index_for_a_release_that_fails(quick, tmp_path):
    index = index_with(tmp_path / "private", "1", "2")
    with servers.serving(lambda request: (502, b"") if "-1-" in request.path else index(request)) as url:
        run = depending_on(quick, url).nox("wheels-linux floors", fails=True)
    assert "answered 502" in run.report["error"]


def test_with_no_network_latest_is_skipped_and_its_old_record_stays(quick):
    made = quick(top='build-requires = ["six"]').depend_on("six>=1.10")
    made.nox("wheels-linux verify")
    closed = f"http://127.0.0.1:{servers.free_port()}"
    made.env |= dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), closed)
    made.env |= {"NO_PROXY": "", "no_proxy": ""}
    run = made.nox("wheels-linux verify status", fails=True)
    assert "resolving the newest versions needs the network" in run.stderr
    assert set(run.states.values()) == {"passed"}
    assert "latest: a later attempt was skipped" in run.stderr
