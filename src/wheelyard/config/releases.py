"""The tables that say how a release is named, described, kept and uploaded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from wheelyard.base.errors import require_known
from wheelyard.config.values import Distribution, Name, RelativePath, Url, Variable, key

BUILT_IN_REPOSITORIES = ("pypi", "testpypi")
ChangeKind = Literal[
    "platform",
    "libc",
    "python",
    "system-floor",
    "python-floor",
    "sdist",
    "file",
    "stub",
    "program",
    "entry-point",
    "dependency",
    "library",
    "size",
]


@dataclass(frozen=True, kw_only=True)
class NightlySettings:
    """What `--nightly` does to names and versions."""

    suffix: Name = key("Added to each distribution's name, after a hyphen.", "nightly")
    names: dict[Distribution, Distribution] = key("Nightly names that do not follow that rule.", table=dict)
    run_number: bool = key("Put the CI run's number, as five digits, after the date.", False)
    version_files: tuple[RelativePath, ...] = key("More files in which the version is replaced.", ())


@dataclass(frozen=True, kw_only=True)
class ManifestSettings:
    """The build's description, and the `CI_BUILD_*` variables."""

    product_type: Name = key("The kind of product, which also names its folder in the store.", "wheels")
    main_branches: tuple[str, ...] = key("Branches whose build numbers name no branch.", ("main", "master"))
    release_branches: tuple[str, ...] = key(
        "Patterns of branches that have no dev tag.", ("release/*", "releases/*")
    )
    rebuild_on_number: bool = key(
        "The wheels embed `CI_BUILD_NUMBER`, so one from another branch is stale.", False
    )


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    """The shared folder that `store` copies builds to."""

    root: str = key("The folder. `--store DIR` and `WHEELYARD_STORE` override it.", "")


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    """What users may lose since the last release. [Compare with the last release](comparing.md) has the kinds."""

    block: tuple[str, ...] = key("The kinds of loss that fail `compare` and stop `publish`, or `all`.", ())
    accept: tuple[str, ...] = key("Losses that are meant: a kind, or `kind:pattern` for some only.", ())

    def __post_init__(self) -> None:
        kinds = get_args(ChangeKind)
        require_known(self.block, ("all", *kinds), "`block` has the unknown kind")
        require_known(
            (entry.partition(":")[0] for entry in self.accept), kinds, "`accept` has the unknown kind"
        )


@dataclass(frozen=True, kw_only=True)
class RepositorySettings:
    """A package index. `pypi` and `testpypi` are built in."""

    upload_url: Url | None = key("Where twine uploads. By default, from this name's `.pypirc` section.", None)
    index_url: Url | None = key("Its simple index, to see what it holds and to install from.", None)
    index_username: str = key("A user name for reading the index.", "")
    index_password_variable: Variable | None = key("The variable with that user's password.", None)
    attestations: bool = key("Under trusted publishing, sign each file and upload its attestation.", True)
    delay: int = key("How many seconds an upload may take to show in the index.", 600)
