"""Which image a cell is built in, and building those that the project declares."""

from __future__ import annotations

import configparser
import re

from wheelyard.base import files, process, terminal
from wheelyard.base.errors import ConfigError, Unavailable
from wheelyard.plan.cells import Backend, Cell
from wheelyard.records.record import Record
from wheelyard.run import steps
from wheelyard.run.context import Context
from wheelyard.source import hashes, tree
from wheelyard.targets.platforms import Platform
from wheelyard.wheels import project_settings
from wheelyard.wheels.builders import cibuildwheel, engine


def reference(context: Context, backend: Backend) -> str:
    """A Dockerfile's image, tagged by the hash of the file, its arguments and what it copies."""
    declared = backend.settings.dockerfile
    assert declared
    file = context.project.root / declared.file
    if not file.is_file():
        where = context.project.where(f"{backend.id}.dockerfile.file")
        raise ConfigError(
            f"{where}: {declared.file} does not exist", "Give its path from the project's folder."
        )
    text = files.read_user_text(file).replace("\r\n", "\n")
    folder = (context.project.root / declared.context if declared.context else file.parent).resolve()
    lines = re.findall(r"(?im)^\s*(?:COPY|ADD)\s+(?!.*--from=)(.*)", text.replace("\\\n", " "))
    sources = [
        word for line in lines for word in re.findall(r'[^\s",\[\]]+', line)[:-1] if not word.startswith("--")
    ]
    everything = "type=bind" in text or any("$" in word or not word.strip("./") for word in sources)
    copied = tree.matcher(
        ["*"] if everything else [f"/{word.removeprefix('./').strip('/')}" for word in sources]
    )
    root = context.tree.root
    if folder.is_relative_to(root):
        prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        available = {
            name.removeprefix(prefix): hashed
            for name, hashed in context.tree.files.items()
            if name.startswith(prefix)
        }
    else:
        available = hashes.describe_folder(folder) if sources or everything else {}
    inputs = {name: hashed for name, hashed in available.items() if copied(name) or name == ".dockerignore"}
    name = declared.repository or re.sub(
        r"[^a-z0-9/]+", "-", f"localhost/{context.project.name}-{backend.name}".lower()
    )
    return f"{name}:{files.digest(text, declared.arguments, inputs, backend.platform.arch)[:16]}"


def choose(context: Context, cell: Cell) -> str:
    backend, platform = cell.backend, cell.backend.platform
    image = context.options.image or (
        reference(context, backend) if backend.settings.dockerfile else backend.settings.image
    )
    own = project_settings.read(context, cell).image
    if not image and own:
        alias = re.search(r"manylinux(2014|_2_\d+)", own)
        glibc = (2, 17 if alias[1] == "2014" else int(alias[1][3:])) if alias else (0, 0)
        image = own if glibc <= platform.version else ""
    if not image and backend.settings.cuda:
        raise Unavailable(
            "the manylinux images have no CUDA", "Give the backend an `image` or a `dockerfile`."
        )
    return _pinned(context, cell, image or _alias(platform))


def _alias(platform: Platform) -> str:
    return str(platform).removesuffix(f"_{platform.arch}")


def _pinned(context: Context, cell: Cell, image: str) -> str:
    """cibuildwheel's short names stand for images that it pins."""
    if not re.fullmatch(r"manylinux\w+", image):
        return image
    parser = configparser.ConfigParser()
    parser.read(cibuildwheel.tool(context, cell).site / "cibuildwheel/resources/pinned_docker_images.cfg")
    return parser.get(cell.backend.platform.arch, image, fallback=image).split()[0]


def build(context: Context, backend: Backend) -> Record:
    def work(draft: steps.Draft) -> None:
        declared, image, found = backend.settings.dockerfile, reference(context, backend), engine.find()
        assert declared
        draft.details |= {"image": image, "built": False, "pushed": False}
        if context.options.push and image.startswith("localhost/"):
            where = context.project.where(f"{backend.id}.dockerfile")
            raise ConfigError(f"{where}: there is nowhere to push it", "Set `repository`, with its registry.")
        here = bool(found.image_id(image))
        in_registry = False
        if not image.startswith("localhost/") and (context.options.push or not here):
            found.log_in(image)
            in_registry = process.probe([found.name, "pull", image], timeout=3600) is not None
        if context.options.force or not (here or in_registry):
            terminal.step(f"building {image}")
            file = context.project.root / declared.file
            platform = "linux/arm64" if backend.platform.arch == "aarch64" else "linux/amd64"
            arguments = [f"--build-arg={name}={value}" for name, value in declared.arguments.items()]
            folder = context.project.root / declared.context if declared.context else file.parent
            command = [
                found.name,
                "build",
                f"--platform={platform}",
                f"--file={file}",
                f"--tag={image}",
                *arguments,
            ]
            process.run([*command, folder], what=f"`{found.name} build`")
            draft.details["built"] = True
        if context.options.push and (draft.details["built"] or not in_registry):
            terminal.step(f"pushing {image}")
            process.run(
                [found.name, "push", image],
                what=f"`{found.name} push`",
                remedy="Log in to the registry first.",
            )
            draft.details["pushed"] = True

    return steps.attempt(context, "image", backend.id, work)
