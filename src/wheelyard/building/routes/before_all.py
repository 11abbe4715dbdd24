"""cibuildwheel's `before-all`, run once for all the cells that would give it the same inputs.

The hook runs in a copy of the source, and every cell's work tree is then copied from that.
"""

from __future__ import annotations

import json
import shlex
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from wheelyard.base import archives, child_env, files, process, shell, terminal
from wheelyard.base.errors import CommandError
from wheelyard.base.memo import Memo
from wheelyard.project import git, history
from wheelyard.records import step_keys
from wheelyard.records.keys import Key
from wheelyard.records.run import Run
from wheelyard.records.workspace import Workspace
from wheelyard.toolchains import containers
from wheelyard.toolchains.cibuildwheel import CibuildwheelSettings
from wheelyard.toolchains.containers import Mounts
from wheelyard.toolchains.engine import Image
from wheelyard.toolchains.pinned import package_sources
from wheelyard.toolchains.pinned.catalogue import ADAPTER
from wheelyard.toolchains.pinned.toolbox import toolbox_of
from wheelyard.toolchains.pinned.uv import Installer
from wheelyard.toolchains.worktree import BuildSource

FOLDER = "before-all"
"""The name of the folder for `before-all`, within the project's work folder."""
PROJECT = "/project"
WORK = "/wheelyard/work"
TRUST_THE_COPY = git.with_settings({}, {"safe.directory": "*"})
"""The variables that let git in a container read the copied source, which another user owns."""
_GIT_OBJECTS = "git-objects"
_REMEDY = "Correct `before-all` in [tool.cibuildwheel]."

_images: Memo[tuple[Run, Path], Image] = Memo()
_on_host: Memo[tuple[Run, Path], None] = Memo()
_changing_the_host = threading.Lock()


def with_git_objects(source: BuildSource, workspace: Workspace) -> BuildSource:
    """Copy git's objects to the work folder, which containers mount, and return the source with their path there."""
    if not source.checkout or not source.checkout.checkout:
        return source
    history.mirror_objects(source.checkout, workspace.work / _GIT_OBJECTS)
    return replace(source, git_objects=f"{WORK}/{_GIT_OBJECTS}")


def in_image(
    run: Run, image: Image, settings: CibuildwheelSettings, source: BuildSource
) -> tuple[Image, BuildSource]:
    """Run `before-all` in a container, once in a run, and return the image and the source that it leaves."""
    if not settings.before_all:
        return image, source
    folder = _folder(run, settings, source, image.name, image.platform.target.cibuildwheel_name)
    derived = _images.get((run, folder), lambda: _derive(run, image, settings, source, folder))
    return derived, replace(source, after_hook=folder / "source")


def for_tests(run: Run, image: Image, settings: CibuildwheelSettings, source: BuildSource) -> Image:
    """Return the image that `before-all` left for this source. Run the hook only if none is current, or with `--force`."""
    folder = _folder(run, settings, source, image.name, image.platform.target.cibuildwheel_name)
    is_current = files.read_state(folder / "state.json") == _state(run, image, settings, source)
    earlier = image.derived(folder) if is_current and not run.options.force else None
    return earlier or in_image(run, image, settings, with_git_objects(source, run.workspace))[0]


def on_host(
    run: Run, settings: CibuildwheelSettings, source: BuildSource, env: Mapping[str, str]
) -> BuildSource:
    """Run `before-all` on a Mac or on Windows, once in a run, and return the source that it leaves."""
    if not settings.before_all:
        return source
    folder = _folder(run, settings, source, env)
    _on_host.get((run, folder), lambda: _run_on_host(run, settings, source, env, folder / "source"))
    return replace(source, after_hook=folder / "source")


def key(run: Run, image: Image, settings: CibuildwheelSettings) -> Key:
    """Return a key of the image and the settings that `before-all` runs with."""
    commands = [settings.before_all, settings.environment]
    return Key.of(
        {
            "image": image.id,
            "commands": commands,
            "engine": settings.engine,
            "epoch": archives.epoch(),
        }
    ) | step_keys.of_passed_variables(settings.environment_pass, run.config)


def _folder(run: Run, settings: CibuildwheelSettings, source: BuildSource, *place: object) -> Path:
    """Return the folder for `before-all`. Edits to the source do not change it, so a new image replaces the old."""
    hook = [settings.before_all, settings.environment, settings.environment_pass, settings.engine]
    return run.workspace.work / FOLDER / files.digest(hook, source.folder, place)[:16]


def _derive(
    run: Run, image: Image, settings: CibuildwheelSettings, source: BuildSource, folder: Path
) -> Image:
    state_file, top = folder / "state.json", folder / "source"
    files.remove(state_file)
    copy = source.copy_to(top)
    terminal.step("running before-all")
    installer = Installer(image, package_sources.user_sources())
    with installer.script(_script(settings, source)) as (command, for_script):
        objects = {run.workspace.work / _GIT_OBJECTS: source.git_objects} if source.git_objects else {}
        mounts = Mounts({copy: PROJECT}, objects) | for_script
        options = [*mounts.options, *(["--volume=/:/host"] if settings.mounts_host else [])]
        with containers.restoring_ownership(image, mounts, [PROJECT], [run.workspace.work]):
            try:
                derived = image.derive(folder, command, options, what="before-all")
            except CommandError as error:
                raise CommandError(error.message, error.remedy or _REMEDY, excerpt=error.excerpt) from None
    files.write_json(state_file, _state(run, image, settings, source))
    return derived


def _state(run: Run, image: Image, settings: CibuildwheelSettings, source: BuildSource) -> dict[str, str]:
    content = files.digest(source.content, source.loan.files if source.loan else {})
    return {"key": key(run, image, settings).digest, "source": content}


def _run_on_host(
    run: Run, settings: CibuildwheelSettings, source: BuildSource, env: Mapping[str, str], top: Path
) -> None:
    copy = source.copy_to(top)
    command = shell.expand(settings.before_all, {"project": copy, "package": copy / source.project_folder})
    with _changing_the_host:
        terminal.step("running before-all")
        process.run(
            [toolbox_of(run).install("cibuildwheel").python, *process.ISOLATED, ADAPTER, "hook"],
            what="before-all",
            remedy=_REMEDY,
            cwd=copy,
            env={**env, "CIBUILDWHEEL": "1"},
            stdin=json.dumps({"command": command, "environment": settings.environment}).encode(),
        )


def _script(settings: CibuildwheelSettings, source: BuildSource) -> str:
    """Return a shell script that runs `before-all` as cibuildwheel would."""
    variables = {
        "CIBUILDWHEEL": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
        "SOURCE_DATE_EPOCH": str(archives.epoch()),
        **TRUST_THE_COPY,
        **child_env.passed(settings.environment_pass),
    }
    folders = {"project": PROJECT, "package": PurePosixPath(PROJECT, source.project_folder)}
    command = shell.expand(settings.before_all, folders, windows=False)
    return shell.script(
        "set -ae",
        f"cd {PROJECT}",
        'PATH="/opt/python/cp39-cp39/bin:$PATH"',
        *(f"{name}={shlex.quote(value)}" for name, value in variables.items()),
        " ".join(settings.environment.splitlines()),
        f"exec sh -c {shlex.quote(command)}",
    )
