"""One file of every certificate authority that the user trusts, for the programs and containers that take only a file."""

from __future__ import annotations

import functools
import os
import re
import ssl
from pathlib import Path

from wheelyard.base import cache, host, pip_settings, process
from wheelyard.base.errors import ConfigError

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_NAME = "certificates.pem"
# Where Debian, Fedora, SUSE and Alpine keep theirs. A Python that is not the system's own may look in none of them.
_LINUX_STORES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_ADMINISTRATORS_KEYCHAIN = "/Library/Keychains/System.keychain"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def bundle() -> Path:
    """Return a file with the authorities that the user names, the system's, and certifi's."""
    import certifi

    paths = [Path(os.environ[name]) for name in _VARIABLES if os.environ.get(name)]
    if from_pip := pip_settings.get("cert"):
        paths.append(_existing(from_pip, "cert"))
    paths += [Path(certifi.where()), Path(ssl.get_default_verify_paths().openssl_cafile)]
    if host.system() == "linux":
        paths += map(Path, _LINUX_STORES)
    text = _all_in(tuple(paths), host.system())
    return cache.entry("certificates", text, lambda folder: (folder / _NAME).write_text(text)) / _NAME


def variables(path: str = "") -> dict[str, str]:
    """Return the variables that make a program trust `bundle()`. `path` is its path in a container."""
    return dict.fromkeys((*_VARIABLES, "PIP_CERT"), path or str(bundle()))


def of_the_user() -> str:
    """Return the path of the user's client certificate, or "" if there is none."""
    named = os.environ.get("SSL_CLIENT_CERT") or pip_settings.get("client-cert")
    return str(_existing(named, "client-cert")) if named else ""


@functools.cache
def _all_in(paths: tuple[Path, ...], system: host.System) -> str:
    """Return the distinct certificates of some files, and of a system's own store."""
    texts = [path.read_text("ascii", "ignore") for path in paths if path.is_file()]
    found = _CERTIFICATE.findall("\n".join([*texts, *_in_the_systems_store(system)]))
    return "".join(f"{certificate}\n" for certificate in dict.fromkeys(found))


def _in_the_systems_store(system: host.System) -> list[str]:
    """Return the authorities of a system that keeps them in no file."""
    if system == "windows":
        return list(
            map(ssl.DER_cert_to_PEM_cert, ssl.create_default_context().get_ca_certs(binary_form=True))
        )
    if system == "macos":
        listed = process.probe(["security", "find-certificate", "-a", "-p", _ADMINISTRATORS_KEYCHAIN]) or ""
        return list(filter(_is_trusted_by_macos, _CERTIFICATE.findall(listed)))
    return []


def _is_trusted_by_macos(certificate: str) -> bool:
    """Return whether macOS trusts a certificate. A keychain also holds some that it does not."""
    with process.scratch() as scratch:
        (scratch / _NAME).write_text(f"{certificate}\n")
        return process.probe(["security", "verify-cert", "-l", "-L", "-c", scratch / _NAME]) is not None


def _existing(setting: str, name: str) -> Path:
    path = Path(os.path.expanduser(setting))  # noqa: PTH111 (pathlib's can raise)
    if not path.exists():
        raise ConfigError(
            f"pip's `{name}` is {setting}, which does not exist", "`pip config debug` lists the files."
        )
    return path
