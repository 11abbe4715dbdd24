"""The sdist: made once for each source, by the project's own backend, and the origin of every wheel."""

from __future__ import annotations

import contextlib
import email.parser
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.agent.job import Job
from wheelyard.base import archives, child_env, files, host, terminal
from wheelyard.base.errors import EXPECTED, CommandError, WheelyardError
from wheelyard.jobs import builder as site
from wheelyard.jobs.worktree import Source, WorkTree
from wheelyard.plan.cells import Backend
from wheelyard.run.context import Context
from wheelyard.source import copies, hashes, stamp
from wheelyard.targets.platforms import Platform
from wheelyard.targets.pythons import DEFAULT_PYTHONS, Python
from wheelyard.toolchains.pinned import pypi, pythons, uv
from wheelyard.wheels import requirements
from wheelyard.wheels.builders.local import LocalSite


@dataclass(frozen=True)
class Sdist:
    source: Source
    name: str

    @property
    def file_name(self) -> str:
        return f"{canonicalize_name(self.name).replace('-', '_')}-{self.source.version}.tar.gz"


def is_used(context: Context, backend: Backend) -> bool:
    return context.config.source.sdist and not backend.settings.cmake_wheel


def plain_source(context: Context) -> Source:
    """The user's tree as it is."""
    context.tree.require_submodules()
    project, version = context.project, context.project.static_version or ""
    with contextlib.suppress(OSError):
        text = (project.root / "CMakeLists.txt").read_text("utf-8", "replace")
        version = version or "".join(re.findall(r"(?is)\bproject\s*\([^)]*?VERSION\s+([\d.]+)", text)[:1])
    folder = project.root.relative_to(project.source_root).as_posix()
    return Source(project.source_root, context.tree.files, context.tree.content, folder, version)


def source_for(context: Context, backend: Backend) -> Source:
    return obtain(context).source if is_used(context, backend) else plain_source(context)


def obtain(context: Context) -> Sdist:
    return context.once("sdist", lambda: _obtain(context))


def _obtain(context: Context) -> Sdist:
    context.tree.require_submodules()
    with terminal.activity("sdist", context.workspace.log("sdist")):
        if handed_on := _from_wheelhouse(context):
            return handed_on
        plain = _Maker(context, "sdist")
        if not context.options.nightly:
            return plain.make()
        version = context.project.static_version or plain.make().source.version
        return _Maker(context, "sdist-nightly", version).make()


def _read(folder: Path, described: dict[str, str]) -> Sdist:
    if "PKG-INFO" not in described:
        raise WheelyardError(
            "the sdist has no PKG-INFO", "Set `source.sdist = false` if the project has no sdist."
        )
    headers = email.parser.HeaderParser().parsestr((folder / "PKG-INFO").read_text("utf-8", "replace"))
    return Sdist(
        Source(folder, described, files.digest(described), version=headers["Version"]), headers["Name"]
    )


def unpack(archive: Path, folder: Path, key: str) -> Sdist:
    files.remove(folder / "sdist.json")
    archives.unpack(archive, files.empty_folder(folder / "unpacked"))
    top = archives.sole_folder(folder / "unpacked")
    described = hashes.describe_folder(top)
    files.write_json(
        folder / "sdist.json", {"key": key, "top": top.name, "files": described, "sizes": files.sizes(top)}
    )
    return _read(top, described)


def _remembered(folder: Path, key: str) -> Sdist | None:
    state = files.read_state(folder / "sdist.json")
    top = folder / "unpacked" / state.get("top", "")
    return (
        _read(top, state["files"]) if state.get("key") == key and state["sizes"] == files.sizes(top) else None
    )


def _from_wheelhouse(context: Context) -> Sdist | None:
    """The sdist that another machine made from this source, so that every job builds from the same files."""
    work, record = context.workspace.work, context.records.usable("sdist", "source")
    if (
        not record
        or not record.artifacts
        or record.inputs != context.source_inputs()
        or any(work.glob("sdist*/sdist.json"))
    ):
        return None
    (artifact,) = record.artifacts
    if context.options.force or context.workspace.problem_with(artifact):
        return None
    folder = work / "handed-on"
    return _remembered(folder, artifact.sha256) or unpack(
        context.workspace.wheelhouse / artifact.name, folder, artifact.sha256
    )


class _Maker:
    def __init__(self, context: Context, name: str, stamped_from: str = "") -> None:
        self._context, self._old_version = context, stamped_from
        self._folder = context.workspace.work / name
        # With this setting, scikit-build-core configures the project even for its sdist.
        self._configures = bool(context.project.table("tool", "scikit-build", "sdist").get("cmake")) and bool(
            host.glibc()
        )
        own = Python(sys.version_info.minor)
        self._own_python = context.plan.admits(own) and not self._configures
        declared = [
            cell.python
            for cell in context.selection.cells or context.plan.cells
            if str(cell.python) in DEFAULT_PYTHONS
        ]
        self._python = (
            own if self._own_python else min(declared or [cell.python for cell in context.plan.cells])
        )

    def make(self) -> Sdist:
        return requirements.with_asked(self._context, "sdist", self._make)

    def _make(self, asked: list[str]) -> Sdist:
        context = self._context
        builder = Platform.of(host.system(), host.arch(), host.glibc() or (11, 0))
        wanted = [*context.project.build_system["requires"], *context.config.build_requires, *asked]
        pins = requirements.resolve(context, wanted, self._python, builder)
        nightly = (context.name(context.project.name), context.nightly_tag) if self._old_version else None
        passed = child_env.without_secrets(child_env.passed(context.config.environment_pass))
        key = files.digest(context.tree.content, pins, passed, nightly, site.recipe(), archives.epoch())
        if not context.options.force and (known := _remembered(self._folder, key)):
            return known
        terminal.step("building")
        staged = copies.stage_with_history(context.tree, self._folder / "src")
        copy = staged / context.project.root.relative_to(context.project.source_root)
        job = Job(str(self._folder), str(copy), requirements=pins, hook="sdist", asked=asked)
        job.build_system = context.project.build_system
        job.defaults = {
            "SOURCE_DATE_EPOCH": str(archives.epoch()),
            "GIT_CEILING_DIRECTORIES": str(self._folder),
        }
        job.defaults |= {"CMAKE_POLICY_VERSION_MINIMUM": "3.5", "PYTHONDONTWRITEBYTECODE": "1"}
        job.variables = {name: str(value) for name, value in context.config.environment.items()}
        job.variables |= child_env.passed(context.config.environment_pass)
        version = stamp.nightly_version(self._old_version, nightly[1]) if nightly else ""
        if nightly:
            job.variables |= stamp.apply(context.project, copy, nightly[0], self._old_version, version)
        made = unpack(self._run(job), self._folder, key)
        if nightly and (canonicalize_name(made.name), made.source.version) != (
            canonicalize_name(nightly[0]),
            version,
        ):
            files.remove(self._folder / "sdist.json")
            raise WheelyardError(
                f"the nightly came out as {made.name} {made.source.version}, not {nightly[0]} {version}",
                "List the file that holds the version in `nightly.version-files`.",
            )
        return made

    def _run(self, job: Job) -> Path:
        context, output = self._context, files.empty_folder(self._folder / "built")
        try:
            if self._configures:
                declared = [backend.platform for backend in context.selection.backends]
                fitting = [item for item in declared if (item.system, item.arch) == ("linux", host.arch())]
                local = LocalSite(context, (fitting or [Platform.of("linux", host.arch())])[0])
                local.run(job, WorkTree(self._folder), self._python)
            else:
                job.path = [str(folder) for folder in pypi.cmake_folders(context.config.pins)]
                job.uv, job.installer_settings = uv.executable(), uv.installer_variables()
                python = (
                    sys.executable
                    if self._own_python
                    else pythons.executable(pythons.install(context.conda, self._python))
                )
                site.run_here(
                    job, python, child_env.local_build() if host.glibc() else child_env.desktop_build()
                )
        except CommandError as error:
            files.remove(self._folder / "env")
            remedy = "If git ignores a file that it needs, add that to `source.include`. If it has no sdist, set `source.sdist = false`."
            raise CommandError(
                "building the sdist failed", error.remedy or remedy, excerpt=error.excerpt
            ) from None
        return next(output.iterdir())


def left_out(context: Context, source: Source, text: str) -> list[str]:
    """Files and folders that the source has, the sdist lacks, and an error mentions."""
    with contextlib.suppress(*EXPECTED):
        words = {word.strip("./").rpartition("/")[2] for word in re.findall(r"[\w./+-]+", text)}
        held = {part for name in source.files for part in name.split("/")[:-1]}
        prefix = "" if context.project.root == context.tree.root else plain_source(context).project + "/"
        names = [name.removeprefix(prefix) for name in context.tree.files if name.startswith(prefix)]
        quoted = set(re.findall(r"""["'/]([\w.+-]+)["']""", text)) - held
        return [
            n
            for n in names
            if n not in source.files and (n.rpartition("/")[2] in words or quoted & set(n.split("/")[:-1]))
        ]
    return []
