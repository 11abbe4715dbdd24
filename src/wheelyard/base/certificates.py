"""The certificate authorities that pip would trust, as one file for the programs that take only one."""

from __future__ import annotations

import os
import ssl
from pathlib import Path

from wheelyard.base import cache, pip_settings
from wheelyard.base.errors import ConfigError

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_FILE = "certificates.pem"


def bundle() -> Path | None:
    """None unless the user names some, since the system's are then enough."""
    named = [Path(os.environ[name]) for name in _VARIABLES if os.environ.get(name)]
    if from_pip := pip_settings.get("cert"):
        named.append(_pips_file(from_pip))
    if not named:
        return None
    import certifi

    usual = [Path(certifi.where()), Path(ssl.get_default_verify_paths().openssl_cafile)]
    contents = dict.fromkeys(path.read_bytes() for path in [*named, *usual] if path.is_file())
    text = b"\n".join(contents)
    return cache.entry("certificates", text, lambda folder: (folder / _FILE).write_bytes(text)) / _FILE


def _pips_file(setting: str) -> Path:
    path = Path(os.path.expanduser(setting))  # noqa: PTH111 (pathlib's can raise)
    if not path.exists():
        raise ConfigError(
            f"pip's `cert` is {setting}, which does not exist", "`pip config debug` lists the files."
        )
    return path


def variables(path: str = "") -> dict[str, str]:
    """Those that make a program trust the bundle. `path` is where it sees the file, if not where we do."""
    file = bundle()
    return dict.fromkeys((*_VARIABLES, "PIP_CERT"), path or str(file)) if file else {}
