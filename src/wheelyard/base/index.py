"""Reading a package index."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wheelyard.base import process, secrets
from wheelyard.base.errors import WheelyardError

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage, PyPISimple

_ATTEMPTS = 4


@contextlib.contextmanager
def client(url: str, auth: tuple[str, str] | None = None) -> Iterator[PyPISimple]:
    import pypi_simple

    logging.getLogger("urllib3").setLevel(logging.ERROR)  # Nox would show its every request
    try:
        with pypi_simple.PyPISimple(url, auth) as opened:
            yield opened
    except (
        OSError,
        ValueError,
        pypi_simple.UnsupportedContentTypeError,
        pypi_simple.DigestMismatchError,
    ) as error:
        reason = secrets.redact(str(error))[:200]
        raise WheelyardError(
            f"cannot read {secrets.without_credentials(url)}: {reason}",
            "Check the address and the credentials.",
        ) from None


def packages(url: str, project: str, auth: tuple[str, str] | None = None) -> list[DistributionPackage]:
    """Every file of a project. One that the index does not know has none."""
    from pypi_simple import NoSuchProjectError

    with client(url, auth) as opened:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return opened.get_project_page(
                    project, timeout=60, headers={"Cache-Control": "no-cache"}
                ).packages
            except NoSuchProjectError:
                break
            except OSError as error:
                status = getattr(getattr(error, "response", None), "status_code", 500)
                if attempt == _ATTEMPTS or (status < 500 and status != 429):
                    raise
                process.pause(0.25 * 2**attempt)
    return []
