"""uv, which makes every Python environment."""

from __future__ import annotations

import configparser
import functools
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from wheelyard.base import cache, host, process, secrets
from wheelyard.base.errors import CommandError
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python

_FROM_PIP = {"INDEX_URL": "UV_DEFAULT_INDEX", "EXTRA_INDEX_URL": "UV_INDEX", "CERT": "SSL_CERT_FILE"}
# Settings for the user's own environments, which must not steer ours.
_IGNORED = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME)|UV_(PYTHON|SYSTEM_PYTHON|RESOLUTION|PRERELEASE|OVERRIDE|NO_CACHE)"
)
_UNREACHABLE = re.compile(
    r"dns error|error sending request|Request failed after|Connection refused|timed out"
)
# The versions of glibc that uv has a platform for.
_GLIBC_MINORS = (17, 28, *range(31, 41))
_offline = False


@functools.cache
def executable() -> str:
    import uv

    return os.fsdecode(uv.find_uv_bin())


def base_python() -> str:
    return str(getattr(sys, "_base_executable", sys.executable))


def python_of(environment: Path) -> Path:
    return environment / host.SCRIPTS / f"python{host.EXE}"


def site_of(environment: Path) -> Path:
    return next(environment.glob("Lib/site-packages" if host.WINDOWS else "lib/python*/site-packages"))


@functools.cache
def _pip_index() -> str:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    home = Path.home()
    names = [
        "/etc/pip.conf",
        home / ".pip/pip.conf",
        home / ".config/pip/pip.conf",
        home / "AppData/Roaming/pip/pip.ini",
    ]
    try:
        parser.read([*map(str, names), os.environ.get("PIP_CONFIG_FILE", "")], "utf-8-sig")
    except (configparser.Error, UnicodeError):
        return ""
    return parser.get("global", "index-url", fallback="")


def settings(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The index settings among some variables, with pip's put in uv's terms."""
    found = {
        name: value
        for name, value in variables.items()
        if name.startswith("UV_") and not _IGNORED.fullmatch(name)
    }
    for pip_name, name in _FROM_PIP.items():
        if (value := variables.get(f"PIP_{pip_name}")) and not {name, f"UV_{pip_name}"} & variables.keys():
            found[name] = value
    if variables is os.environ and _pip_index() and not {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & found.keys():
        found["UV_DEFAULT_INDEX"] = _pip_index()
    return found


def default_index_url() -> str:
    """The index that installers here use."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    found = settings()
    return found.get("UV_DEFAULT_INDEX") or found.get("UV_INDEX_URL") or PYPI_SIMPLE_ENDPOINT


def defaults() -> dict[str, str]:
    found = {"UV_CACHE_DIR": str(cache.root() / "uv"), "UV_NO_PROGRESS": "1", "UV_PYTHON_DOWNLOADS": "never"}
    return found | settings() | ({"UV_OFFLINE": "1"} if _offline else {})


def run(
    *arguments: str | Path,
    what: str,
    remedy: str = "",
    requirements: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
) -> str:
    """Run uv, with `requirements` on standard input. Without a network it falls back on its cache."""
    global _offline
    cache.root().mkdir(parents=True, exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if not _IGNORED.fullmatch(name)}
    while True:
        was_offline = _offline
        try:
            # It runs outside the project, whose [tool.uv] overrides would change the versions under test.
            return process.run(
                [executable(), *arguments],
                what=what,
                remedy="No package index can be reached, and the cache lacks this."
                if was_offline
                else remedy,
                cwd=cache.root(),
                env={**inherited, **defaults(), **(env or {})},
                stdin="".join(f"{line}\n" for line in requirements).encode(),
                capture=True,
            ).text
        except CommandError as error:
            if was_offline or "--refresh" in arguments or not _UNREACHABLE.search(error.excerpt):
                raise
            _offline = True


def platform_option(platform: Platform) -> str:
    """Makes uv choose packages for a machine other than this one."""
    usable = [minor for minor in _GLIBC_MINORS if minor <= platform.version[1]]
    triple = platform.target.uv_triple.format(glibc=max(usable, default=_GLIBC_MINORS[0]))
    return f"--python-platform={triple}"


def target(python: Python, platform: Platform) -> list[str]:
    """Options that make uv choose packages for a Python that it does not have at hand."""
    return [f"--python={base_python()}", f"--python-version={python.version}", platform_option(platform)]


def resolve(
    requirements: Sequence[str],
    *options: str | Path,
    what: str,
    remedy: str = "",
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """Every package that the requirements need, pinned, one to a line."""
    if not requirements:
        return []
    quiet = ("--no-header", "--no-annotate", "--no-sources", "--quiet")
    text = run(
        "pip", "compile", "-", *quiet, *options, what=what, remedy=remedy, requirements=requirements, env=env
    )
    return text.splitlines()


def versions(pins: Iterable[str]) -> dict[str, str]:
    """Pinned lines as a table of names and versions."""
    pairs = (re.split(r"==| @ ", line, maxsplit=1) for line in pins)
    return {pair[0]: secrets.without_credentials(pair[1].split()[0]) for pair in pairs if len(pair) == 2}
