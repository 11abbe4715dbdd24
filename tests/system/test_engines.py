"""The container route for an ordinary user: on Docker, whose daemon is root, and on rootless Podman."""

import os
import subprocess
from pathlib import Path

import pytest

from support import engines, servers
from support.projects import program

MUSL = 'platform = "musllinux_1_2_x86_64"\n'
PASSWORD = "a-registry-password"


@pytest.fixture(scope="module", params=["docker", "podman"])
def user(request, musl_image):
    with engines.account(request.param) as account:
        account.load(musl_image)
        yield account


@pytest.fixture(scope="module")
def released(user, musl_image):
    made = user.project("tiny", f'{MUSL}image = "{musl_image}"')
    made.append("pyproject.toml", 'before-all = "touch {project}/made"\nbefore-test = "touch {project}/made"')
    return made, made.nox("wheels-linux verify status")


def test_a_wheel_is_built_and_tested(released):
    _, run = released
    assert list(run.states.values()) == ["passed"] * 3


def test_every_file_is_the_users_own(user, released):
    made, _ = released
    paths = [*made.root.rglob("*"), *Path(user.env["WHEELYARD_CACHE"]).rglob("*")]
    assert [path for path in paths if path.lstat().st_uid != user.uid] == []


def test_no_container_is_left_and_clean_removes_the_derived_image(user, released):
    made, _ = released
    assert user.run("ps", "--all", "--quiet", capture_output=True).stdout == b""
    assert b"wheelyard-derived" in user.run("images", capture_output=True).stdout
    made.nox("clean", "--free work")
    assert b"wheelyard-derived" not in user.run("images", capture_output=True).stdout


@pytest.fixture(scope="module")
def registry(user, tmp_path_factory):
    """The address of one that wants a password."""
    folder, port = tmp_path_factory.mktemp("registry"), servers.free_port()
    subprocess.run([program("htpasswd"), "-Bbc", folder / "passwords", "builder", PASSWORD], check=True)
    (folder / "config.yml").write_text(
        f"version: 0.1\nhttp: {{addr: '127.0.0.1:{port}'}}\nstorage: {{filesystem: {{rootdirectory: {folder}}}}}\n"
        f"auth: {{htpasswd: {{realm: tests, path: {folder}/passwords}}}}\n"
    )
    (user.home / "registries.conf").write_text(
        f'[[registry]]\nlocation = "127.0.0.1:{port}"\ninsecure = true\n'
    )
    with servers.running([program("docker-registry"), "serve", folder / "config.yml"], port):
        yield f"127.0.0.1:{port}"


def test_an_image_goes_through_a_registry(user, registry, musl_image):
    backend = f'{MUSL}dockerfile = {{ file = "Dockerfile", repository = "{registry}/builder" }}'
    made = user.project(
        "pushed", backend, files={"Dockerfile": f"FROM {musl_image}\nENV MARK={os.getpid()}\n"}
    )
    login = {"WHEELYARD_REGISTRY_USERNAME": "builder", "WHEELYARD_REGISTRY_PASSWORD": PASSWORD}

    refused = made.nox(
        "images", "--push", env=login | {"WHEELYARD_REGISTRY_PASSWORD": "a-wrong-one"}, fails=True
    )
    assert "Check WHEELYARD_REGISTRY_USERNAME" in refused.stderr
    pushed = made.nox("images", "--push", env=login).report["images"][0]["details"]
    assert pushed["pushed"]

    user.run("rmi", pushed["image"])
    user.run("logout", registry)
    run = made.nox("doctor", env=login)
    assert f"pulling {pushed['image']}" in run.stderr
    assert any(f"ran {pushed['image']}" in check["detail"] for check in run.report["checks"])
    assert PASSWORD not in run.stderr + made.read("wheelhouse/logs/image-linux.one.log")
