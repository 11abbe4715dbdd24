"""The image that a cell is built and tested in: choosing it, pulling it, and building it from a Dockerfile."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from wheelyard.base import cache, child_env, files, locks, process, shell, terminal
from wheelyard.base.errors import EXPECTED, CommandError, ConfigError, Unavailable
from wheelyard.base.memo import once
from wheelyard.project import source_files
from wheelyard.project.cells import Backend, Cell
from wheelyard.project.config import Dockerfile
from wheelyard.project.pyproject import Project
from wheelyard.project.source import SourceTree, matcher
from wheelyard.project.targets import Platform, version_in_image_name
from wheelyard.records import steps
from wheelyard.records.record import ImageRecord
from wheelyard.records.run import Run
from wheelyard.toolchains import cibuildwheel, engine
from wheelyard.toolchains.engine import Engine, Image
from wheelyard.toolchains.pinned import package_sources
from wheelyard.toolchains.pinned.catalogue import Entry
from wheelyard.toolchains.pinned.toolbox import Toolbox, toolbox_of
from wheelyard.toolchains.pinned.uv import Installer

WITH_MORE_PYTHONS = "derived-images"
"""The user cache's folder for notes of images that had a Python installed."""
_PULL_SECONDS = 3600
_SHORT_NAME = re.compile(r"(many|musl)linux\w+")
OF_PYPA = re.compile(rf"{_SHORT_NAME.pattern}|[^/]+/pypa/(many|musl)linux[^/]+")


def for_cell(run: Run, cell: Cell, *, pull: bool, retry_failed_pull: bool = False, stock: str = "") -> Image:
    """Return a cell's image, or raise `Unavailable`. Without `pull`, a missing image is returned unchecked, with no id.

    `stock` is the short name of one of PyPA's images, to take instead.
    """
    settings, platform = cibuildwheel.settings(run, cell), cell.backend.platform
    found = engine_for(run, cell)
    entry = toolbox_of(run).catalogue.require(cell.python, platform)
    name = _name(run, cell, entry, stock or _named_image(run, cell))
    # The registry's login is only for the image that the Dockerfile names.
    is_of_dockerfile = bool(cell.backend.settings.dockerfile) and not run.options.image
    try:
        image_id = _obtain(
            run,
            found,
            name,
            platform,
            pull=pull,
            retry_failed_pull=retry_failed_pull,
            log_in=is_of_dockerfile,
        )
    except Unavailable as error:
        if is_of_dockerfile:
            raise Unavailable(error.message, "Run `nox -s images` first.") from None
        raise
    image = Image(
        engine=found,
        name=name,
        id=image_id,
        platform=platform,
        create_arguments=settings.create_arguments,
    )
    if image_id:
        _require_suitable(image, cell, entry)
    return image


def own_image(run: Run, cell: Cell) -> str:
    """Name the custom image that the project or the user chose for a cell, or return "" for none or one of PyPA's."""
    settings = cell.backend.settings
    if cell.backend.platform.system != "linux":
        return ""
    if run.options.image or (settings.image and not _SHORT_NAME.fullmatch(settings.image)):
        return run.options.image or settings.image
    if settings.dockerfile:
        return f"the image of {settings.dockerfile.file}"
    from_cibuildwheel = _named_image(run, cell)
    return "" if OF_PYPA.fullmatch(from_cibuildwheel) else from_cibuildwheel


def _name(run: Run, cell: Cell, entry: Entry, name: str) -> str:
    platform = cell.backend.platform
    if not name and cell.backend.settings.cuda:
        raise Unavailable(
            "the manylinux images have no CUDA", "Give the backend an `image` or a `dockerfile`."
        )
    if name and not _SHORT_NAME.fullmatch(name):
        return name
    return toolbox_of(run).catalogue.pinned_image(platform, name, entry.tool)


def _named_image(run: Run, cell: Cell) -> str:
    backend = cell.backend
    if run.options.image:
        return run.options.image
    if backend.settings.dockerfile:
        return dockerfile_image_name(run.project, run.source(), toolbox_of(run), backend)
    if backend.settings.image:
        return backend.settings.image
    from_cibuildwheel = cibuildwheel.settings(run, cell).image
    version = version_in_image_name(from_cibuildwheel)
    return "" if version and version > backend.platform.version else from_cibuildwheel


def engine_for(run: Run, cell: Cell) -> Engine:
    """Return a container engine, preferring the one that the project's `container-engine` names."""
    return _find_engine(run, "podman" if "podman" in cibuildwheel.settings(run, cell).engine else "docker")


@once
def _find_engine(run: Run, preferred: str) -> Engine:
    return engine.find(preferred)


@once
def _obtain(
    run: Run,
    found: Engine,
    image: str,
    platform: Platform,
    *,
    pull: bool,
    retry_failed_pull: bool,
    log_in: bool,
) -> str:
    """Pull an image if need be, and return its id, or "" if `pull` forbids that. Raise if it cannot be had or run."""
    image_id = found.image_id(image, platform)
    may_pull = not engine.is_local_only(image) and (
        retry_failed_pull or not found.pull_failed_lately(image, platform)
    )
    if not image_id and may_pull:
        if not pull:
            terminal.say_once(f"{image} is not here yet: the first build will try to pull it")
            return ""
        if log_in:
            found.log_in(image)
        found.pull(image, platform)
        image_id = found.image_id(image, platform)
    if not image_id:
        raise Unavailable(
            f"{found.name} cannot get {image} for {platform.arch}",
            f"Check its name, and that `{found.name} pull` works.",
        )
    if not found.can_run(image, platform):
        raise Unavailable(
            f"{found.name} cannot emulate {platform.arch}",
            "Register qemu with binfmt, as the package qemu-user-static does.",
        )
    return image_id


def _require_suitable(image: Image, cell: Cell, entry: Entry) -> None:
    facts = image.facts()
    remedy = f"Give {cell.backend.id} another `image`."
    if facts.policy and not facts.policy.startswith(image.platform.target.tag_family):
        raise Unavailable(f"{image.name} is for {facts.policy}, and not for {image.platform}", remedy)
    can_be_installed = facts.installs_pythons and not cell.python.is_cpython
    if entry.python_folder not in facts.python_folders and not can_be_installed:
        raise Unavailable(f"{image.name} has no Python {cell.python}", remedy)


@once
def with_python(image: Image, entry: Entry) -> Image:
    """Return the image if it has an entry's Python, or else a copy in which `manylinux-interpreters` has installed it."""
    if entry.python_folder in image.facts().python_folders:
        return image
    name = entry.python_folder.rpartition("/")[2]
    folder = cache.subfolder(WITH_MORE_PYTHONS) / files.digest(image.engine.name, image.id, name)[:16]
    with locks.locked(folder / "lock"):
        if earlier := image.derived(folder):
            return earlier
        terminal.step(f"installing {name} in the image")
        script = shell.words("exec", "manylinux-interpreters", "ensure", name)
        try:
            with Installer(image, package_sources.user_sources()).script(script) as (command, mounts):
                return image.derive(folder, command, mounts.options, what=f"installing {name}")
        except CommandError as error:
            remedy = "Check the network, or give the backend another `image`."
            raise Unavailable(f"{image.name} cannot install {name}", remedy, excerpt=error.excerpt) from None


def dockerfile_image_name(project: Project, tree: SourceTree, toolbox: Toolbox, backend: Backend) -> str:
    """Name a backend's image. The tag is the hash of the Dockerfile, its arguments and the files that it copies."""
    declared = backend.settings.dockerfile
    assert declared
    file = project.root / declared.file
    if not file.is_file():
        where = project.where(f"{backend.id}.dockerfile.file")
        raise Unavailable(
            f"{where}: {declared.file} does not exist", "Give its path from the project's folder."
        )
    text = files.read_user_text(file).replace("\r\n", "\n")
    copied = _copied_files(text, _context(project, declared).resolve(), tree)
    repository = declared.repository
    if not repository:
        name = f"{project.name or 'wheelyard'}-{backend.name}"
        repository = re.sub(r"[^a-z0-9/]+", "-", f"localhost/{name}".lower())
    arguments = _arguments(declared, toolbox, backend)
    return f"{repository}:{files.digest(text, arguments, copied, backend.platform.arch)[:16]}"


def _arguments(declared: Dockerfile, toolbox: Toolbox, backend: Backend) -> dict[str, str]:
    if not any("{pypa-image}" in value for value in declared.arguments.values()):
        return declared.arguments
    placeholders = {"pypa-image": toolbox.catalogue.pinned_image(backend.platform, "")}
    return {name: shell.fill(value, placeholders) for name, value in declared.arguments.items()}


def _context(project: Project, declared: Dockerfile) -> Path:
    return project.root / declared.context if declared.context else (project.root / declared.file).parent


def _copied_patterns(text: str) -> list[str]:
    """Return gitignore patterns for what a Dockerfile takes from its context, or everything if that is unclear."""
    sources = []
    for arguments in re.findall(r"(?im)^\s*(?:COPY|ADD)\s+(?!.*--from=)(.*)", text.replace("\\\n", " ")):
        all_but_destination = re.findall(r'[^\s",\[\]]+', arguments)[:-1]
        sources += [word for word in all_but_destination if not word.startswith("--")]
    if "type=bind" in text or any("$" in source or not source.strip("./") for source in sources):
        return ["*"]
    return [f"/{source.removeprefix('./').strip('/')}" for source in sources]


def _copied_files(text: str, context: Path, tree: SourceTree) -> dict[str, str]:
    patterns = _copied_patterns(text)
    if context.is_relative_to(tree.root):
        prefix = "" if context == tree.root else f"{context.relative_to(tree.root).as_posix()}/"
        available = {
            name.removeprefix(prefix): hashed
            for name, hashed in tree.files.items()
            if name.startswith(prefix)
        }
    else:
        available = source_files.describe_folder(context) if patterns else {}
    is_copied = matcher(patterns)
    return {name: hashed for name, hashed in available.items() if is_copied(name) or name == ".dockerignore"}


def build_dockerfile(run: Run, backend: Backend) -> ImageRecord:
    """Build a backend's image unless the engine or its registry has it, push it with `--push`, and return the record."""

    def work(blank: ImageRecord) -> ImageRecord:
        image = dockerfile_image_name(run.project, run.source(), toolbox_of(run), backend)
        built, pushed, error = False, False, None
        try:
            found = engine_for(run, run.plan.typical_cell(backend))
            is_in_registry = _pull_if_useful(run, found, backend, image)
            if run.options.force or not (is_in_registry or found.image_id(image)):
                _build(found, run.project, toolbox_of(run), backend, image)
                built = True
            if run.options.push and (built or not is_in_registry):
                _push(found, image)
                pushed = True
        except EXPECTED as caught:
            error = caught
        return replace(blank, image=image, built=built, pushed=pushed).finish(error)

    return steps.record_step(run, ImageRecord(subject=backend.id), work)


def _pull_if_useful(run: Run, found: Engine, backend: Backend, image: str) -> bool:
    """Pull an image if the engine lacks it or `--push` is given, and return whether a pull succeeded."""
    if engine.is_local_only(image):
        if run.options.push:
            where = run.project.where(f"{backend.id}.dockerfile")
            raise ConfigError(f"{where}: there is nowhere to push it", "Set `repository`, with its registry.")
        return False
    if found.image_id(image) and not run.options.push:
        return False
    found.log_in(image)
    command = [found.name, "pull", f"--platform={backend.platform.target.oci_platform}", image]
    return process.probe(command, env=child_env.logging_in(), timeout=_PULL_SECONDS) is not None


def _push(found: Engine, image: str) -> None:
    terminal.step(f"pushing {image}")
    remedy = "Log in to the registry first."
    process.run(
        [found.name, "push", image], what=f"`{found.name} push`", remedy=remedy, env=child_env.logging_in()
    )


def _build(found: Engine, project: Project, toolbox: Toolbox, backend: Backend, image: str) -> None:
    declared = backend.settings.dockerfile
    assert declared
    terminal.step(f"building {image}")
    options = [
        f"--platform={backend.platform.target.oci_platform}",
        f"--file={project.root / declared.file}",
        f"--tag={image}",
        *(f"--build-arg={name}={value}" for name, value in _arguments(declared, toolbox, backend).items()),
    ]
    process.run(
        [found.name, "build", *options, _context(project, declared)],
        what=f"`{found.name} build`",
        env=child_env.logging_in(),
    )
