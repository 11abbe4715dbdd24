"""The tables that say which parts a change affects, and how CI runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.base.errors import ConfigError
from wheelyard.config.values import Cron, Name, RelativePath, Route, Variable, Variables, key


@dataclass(frozen=True, kw_only=True)
class Component:
    """A part of the repository. When it changes, it is built and tested."""

    paths: tuple[str, ...] = key("Its files, as gitignore patterns relative to the project.", ())
    labels: tuple[str, ...] = key("Pull-request labels that mean it, beside `category: NAME`.", ())
    revalidate: tuple[str, ...] | Literal["all"] = key("Components that are then built and tested too.", ())
    build: tuple[str, ...] | Literal["all"] = key("Components that are then built, but not tested.", ())


@dataclass(frozen=True, kw_only=True)
class AffectedSettings:
    """How `affected` reads a change."""

    by: Literal["paths", "labels"] = key("What names the changed components in a pull request.", "paths")
    skip_paths: tuple[str, ...] = key("Nothing runs if every changed file matches one of these.", ())
    skip_labels: tuple[str, ...] = key("Nothing runs if the pull request has only these labels.", ())


@dataclass(frozen=True, kw_only=True)
class CiStep:
    """A step of your own, before a job's work."""

    name: str = key("Its title.", "")
    run: str = key("A bash script.", "")
    uses: str = key("GitHub: an action, best pinned to a commit.", "")
    inputs: dict[str, str] = key("The action's inputs.", table=dict)

    def __post_init__(self) -> None:
        if bool(self.run) == bool(self.uses):
            raise ConfigError("a step needs either `run` or `uses`", "Give exactly one.")


@dataclass(frozen=True, kw_only=True)
class CiJobSettings:
    """Settings for the jobs that the table names, the more specific winning: `default`, a system (`linux`),
    a backend (`"linux.cpu"`), or `plan`, `images`, `sdist`, `native`, `manifest`, `store`, `status`,
    `publish` or `docs`. Any other name, with `sessions`, is a job of your own that `status` waits for.
    """

    runner: tuple[str, ...] = key("GitHub: the runner's labels.", ())
    pool: str = key("Azure: the agent pool.", "")
    verify_runner: tuple[str, ...] = key(
        "GitHub: test the wheels on this runner, such as one with a GPU.", ()
    )
    verify_pool: str = key("Azure: test the wheels in this agent pool.", "")
    route: Route | None = key(
        "How its wheels and presets are built. By default the project's, or else [one that fits](ci.md#routes).",
        None,
    )
    timeout: int = key("The time limit in minutes. By default, 120.", 0)
    shards: int = key("Split a backend's Pythons over this many jobs. Each compiles the core.", 0)
    container: str = key("An image that the whole job runs in.", "")
    mounts: tuple[str, ...] = key("Its volumes, as `/host:/container`.", ())
    secrets: tuple[Variable, ...] = key("Secrets that its `nox` steps get as variables.", ())
    environment: Variables = key("More variables for its `nox` steps.", table=dict)
    steps: tuple[CiStep, ...] = key("Your own steps.", ())
    sessions: tuple[str, ...] = key("Your own job: the arguments of each `nox -s` step.", ())
    system: Literal["linux", "macos", "windows"] | None = key(
        "Your own job: its system. By default, Linux.", None
    )


@dataclass(frozen=True, kw_only=True)
class CiSettings:
    """The workflows that `nox -s ci` writes. Their paths are from the top of the repository."""

    services: tuple[Name, ...] = key("The services to write for, such as `github` and `azure`.", ("github",))
    github_file: RelativePath = key("GitHub's workflow.", ".github/workflows/wheelyard.yml")
    azure_file: RelativePath = key("Azure's pipeline. The template goes beside it.", "azure-pipelines.yml")
    install: tuple[str, ...] = key(
        "pip's arguments for installing wheelyard. By default, the noxfile's requirement, or else where it "
        "was installed from. To ask for it by name, add `--index-url` and an index of your own.",
        (),
    )
    owner: Name | None = key("GitHub: run only in this owner's repository.", None)
    submodules: bool = key("Check out submodules.", True)
    branches: tuple[str, ...] = key("Pushes to these branches are built.", ("main", "master"))
    merge_queue: bool = key("GitHub: run in the merge queue.", True)
    manual: bool = key("GitHub: allow manual runs, with a build type.", True)
    cancel_superseded: bool = key("Cancel a pull request's run when a newer one starts.", True)
    pull_request_label: str = key(
        "Build a pull request only if it has this label, or one of those targets.", ""
    )
    pull_request_branches: tuple[str, ...] = key("Patterns of those target branches.", ())
    tags: tuple[str, ...] = key("Patterns of the tags that are releases.", ("v*",))
    release_on: Literal["tag", "github-release"] = key(
        "GitHub: what starts a release. Pushing such a tag, or publishing a GitHub release that has one.",
        "tag",
    )
    publish: Name | None = key("The repository that releases go to. Without it, nothing is uploaded.", None)
    publish_from: Name | None = key(
        "The one service that uploads. By default, the first of `services`.", None
    )
    azure_upload_group: str = key("Azure: the variable group that has the upload's credentials.", "")
    nightly: Cron | None = key('When to build a nightly, such as "0 0 * * 1" for Mondays.', None)
    nightly_publish: Name | None = key("The repository that nightlies go to.", None)
    waive: tuple[str, ...] = key("Backends that `status` and `publish` waive.", ())
    github_waive: tuple[str, ...] = key("More of those, on GitHub alone.", ())
    azure_waive: tuple[str, ...] = key("More of those, on Azure alone.", ())
    jobs: dict[str, CiJobSettings] = key("Runners, limits, secrets and steps.", table=dict)
