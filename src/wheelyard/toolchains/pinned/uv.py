"""uv, which makes every Python environment."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from wheelyard.base import cache, child_env, host, process, secrets
from wheelyard.base.errors import CommandError
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import Python
from wheelyard.toolchains.pinned import pip_settings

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
    """The interpreter that wheelyard's own virtual environment was made from."""
    return str(getattr(sys, "_base_executable", sys.executable))


def python_of(environment: Path) -> Path:
    return environment / host.SCRIPTS / f"python{host.EXE}"


def site_of(environment: Path) -> Path:
    """An environment's site-packages."""
    return next(environment.glob("Lib/site-packages" if host.WINDOWS else "lib/python*/site-packages"))


def user_settings() -> dict[str, str]:
    """The user's variables for uv. Where those are silent, pip's settings are put in uv's terms."""
    given = child_env.uv()
    found = {name: value for name, value in given.items() if name.startswith("UV_")}
    if "UV_DEFAULT_INDEX" not in given and "UV_INDEX_URL" not in given:
        found["UV_DEFAULT_INDEX"] = pip_settings.get("index-url")
    if "UV_INDEX" not in given and "UV_EXTRA_INDEX_URL" not in given:
        found["UV_INDEX"] = given.get("PIP_EXTRA_INDEX_URL", "")
    if "SSL_CERT_FILE" not in given:
        found["SSL_CERT_FILE"] = pip_settings.get("cert")
    return {name: value for name, value in found.items() if value}


def default_index_url() -> str:
    """The index that installers here use."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    found = user_settings()
    return found.get("UV_DEFAULT_INDEX") or found.get("UV_INDEX_URL") or PYPI_SIMPLE_ENDPOINT


def variables() -> dict[str, str]:
    """What every run of uv is told: where its cache is, and which indexes to ask."""
    found = {
        "UV_CACHE_DIR": str(cache.subfolder("uv")),
        "UV_NO_PROGRESS": "1",
        "UV_PYTHON_DOWNLOADS": "never",
    }
    found |= user_settings()
    if _offline:
        found["UV_OFFLINE"] = "1"
    return found


def installer_variables() -> dict[str, str]:
    """The same for a job, whose hooks and images may install with pip."""
    return child_env.passed(("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")) | variables()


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
    stdin = "".join(f"{line}\n" for line in requirements).encode()
    while True:
        was_offline = _offline
        if was_offline:
            remedy = "No package index can be reached, and the cache lacks this."
        try:
            # It runs outside the project, whose [tool.uv] overrides would change the versions under test.
            return process.run(
                [executable(), *arguments],
                what=what,
                remedy=remedy,
                cwd=cache.root(),
                env={**child_env.uv(), **variables(), **(env or {})},
                stdin=stdin,
                capture=True,
            ).text
        except CommandError as error:
            if was_offline or not _UNREACHABLE.search(error.excerpt):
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
    command = ("pip", "compile", "-", "--no-header", "--no-annotate", "--no-sources", "--quiet")
    return run(*command, *options, what=what, remedy=remedy, requirements=requirements, env=env).splitlines()


def versions(pins: Iterable[str]) -> dict[str, str]:
    """Pinned lines as a table of names and versions. One pinned by its address has that for its version."""
    found = {}
    for line in pins:
        if match := re.match(r"(.*?)(?:==| @ )(\S+)", line):
            found[match[1]] = secrets.without_credentials(match[2])
    return found
