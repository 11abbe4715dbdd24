"""A company's network, on loopback: a proxy with a login, a private authority, and a private index behind both."""

import base64
import os
import ssl
from pathlib import Path

import pytest

from support import servers, wheels
from support.projects import CPU, UNITTEST

HOST = "packages.company.invalid"
PROXY_PASSWORD, INDEX_PASSWORD = "for-the-proxy-4711", "for-the-index-0815"
SYSTEM_STORE = "/etc/ssl/certs/ca-certificates.crt"
TABLES = f"""{CPU}{UNITTEST}requires = ["for-tests"]
[tool.wheelyard.repositories.ours]
upload-url = "https://{HOST}/"
index-url = "https://{HOST}/simple/"
"""
FETCH = f"import urllib.request as r; r.urlopen('https://{HOST}/open')"


class Company:
    """The index has a name that only the proxy knows."""

    def __init__(self, folder):
        self.folder = folder
        self.index = servers.Index(folder / "index", INDEX_PASSWORD)
        for name in ("for_builds", "for_users", "for_tests"):
            wheels.wheel(self.index.folder, {f"{name}.py": ""}, "py3-none-any", name, "1.0")
        self.authority, self.tls = servers.company_certificate(folder, HOST)

    def __call__(self, request):
        return (200, b"") if request.path == "/open" else self.index(request)

    def admits(self, request):
        login = base64.b64encode(f"me:{PROXY_PASSWORD}".encode()).decode()
        return (
            request.headers.get("Proxy-Authorization") == f"Basic {login}" and request.path == f"{HOST}:443"
        )

    def move_in(self, made, proxy):
        """Make a project's runs see the authority in the system's store, and none of this machine's settings."""
        store = self.folder / "store.crt"
        store.write_text(Path(SYSTEM_STORE).read_text() + self.authority.read_text())
        (self.folder / "netrc").write_text(f"machine {HOST} login me password {INDEX_PASSWORD}\n")
        own = [
            name
            for name in os.environ
            if name.startswith(("PIP_", "UV_")) or SYSTEM_STORE in os.environ[name]
        ]
        settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": f"https://{HOST}/simple/"}
        made.launcher = [
            *("unshare", "--mount", "sh", "-ec", f'mount --bind "$0" {SYSTEM_STORE}; exec "$@"', store),
            *(
                "env",
                *(f"--unset={name}" for name in own),
                *(f"{name}={value}" for name, value in settings.items()),
            ),
        ]
        made.env |= {
            "NETRC": self.folder / "netrc",
            "HTTPS_PROXY": proxy.replace("//", f"//me:{PROXY_PASSWORD}@"),
        }


@pytest.fixture
def company(tmp_path):
    return Company(tmp_path)


@pytest.fixture
def project(quick, company, image):
    """Makes a project behind the proxy, after one ordinary run has installed wheelyard's tools, which the index lacks."""
    with servers.serving(company, tunnel=company.tls, admits=company.admits) as proxy:

        def make(options, more=""):
            quick().nox("wheels-linux verify(min)", options)
            made = quick(TABLES + more, top='build-requires = ["for-builds"]', sdist=True).depend_on(
                "for-users"
            )
            company.move_in(made.append("build.sh", "python -c 'import for_builds'"), proxy)
            return made

        yield make


@pytest.mark.parametrize("route", ["local", "cibuildwheel"])
def test_each_route_builds_tests_and_publishes_through_it(project, company, image, route):
    options = f"--route {route}" + ("" if route == "local" else f" --image {image} --test-in container")
    hooks = "" if route == "local" else f"[tool.cibuildwheel]\nbefore-all = '''python -c \"{FETCH}\"'''"
    made = project(options, hooks)
    if route != "local":  # a local build's Python has the system's store only by wheelyard's variables
        made.append("build.sh", f'python -c "{FETCH}"')
    login = {"TWINE_USERNAME": "me", "TWINE_PASSWORD": INDEX_PASSWORD}
    run = made.commit().nox("wheels-linux sdist verify publish", f"{options} --repository ours --yes", login)
    assert run.report["uploaded"] == run.report["tested"] == [made.wheels[0].name, "tiny-1.0.tar.gz"]
    kept = [path.read_bytes() for path in made.wheelhouse.rglob("*") if path.is_file()]
    for password in (PROXY_PASSWORD, INDEX_PASSWORD):
        assert password.encode() not in b"".join([*kept, run.stderr.encode()])


def test_a_client_certificate_and_a_keyring_reach_a_container(project, company, image, tmp_path):
    options = f"--route cibuildwheel --image {image} --test-in container"
    made = project(options)
    company.tls.verify_mode = ssl.CERT_REQUIRED
    company.tls.load_verify_locations(company.authority)
    (tmp_path / "client.pem").write_text(
        (tmp_path / "cert.pem").read_text() + (tmp_path / "key.pem").read_text()
    )
    (tmp_path / "netrc").write_text("")
    (tmp_path / "keyring").write_text(f'#!/bin/sh\n[ "$1 $3" = "get me" ] && echo {INDEX_PASSWORD}\n')
    (tmp_path / "keyring").chmod(0o755)
    made.launcher += [
        f"PIP_CLIENT_CERT={tmp_path}/client.pem",
        f"PIP_INDEX_URL=https://me@{HOST}/simple/",
        "PIP_KEYRING_PROVIDER=subprocess",
        f"PATH={tmp_path}:{os.environ['PATH']}",
    ]
    assert made.nox("wheels-linux verify(min)", options).scenarios["min"]["details"]["versions"] == {
        "for-users": "1.0"
    }
