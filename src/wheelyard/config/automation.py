"""The tables that say which parts a change affects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.config.values import key


@dataclass(frozen=True, kw_only=True)
class Component:
    """A part of the repository. When it changes, it is built and tested."""

    paths: tuple[str, ...] = key("Its files, as gitignore patterns relative to the project.", ())
    labels: tuple[str, ...] = key("Pull-request labels that mean it, beside `category: NAME`.", ())
    revalidate: tuple[str, ...] | Literal["all"] = key("Components that are then built and tested too.", ())
    build: tuple[str, ...] | Literal["all"] = key("Components that are then built, but not tested.", ())


@dataclass(frozen=True, kw_only=True)
class Affected:
    """How `affected` reads a change."""

    by: Literal["paths", "labels"] = key("What names the changed components in a pull request.", "paths")
    skip_paths: tuple[str, ...] = key("Nothing runs if every changed file matches one of these.", ())
    skip_labels: tuple[str, ...] = key("Nothing runs if the pull request has only these labels.", ())
