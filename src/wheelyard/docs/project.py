"""Building one project's pages, in its own environment, when its inputs have changed."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from wheelyard.base import child_env, files, host, process, secrets, shell, terminal
from wheelyard.base.errors import EXPECTED, CommandError, Unavailable, WheelyardError
from wheelyard.project import git, source_files
from wheelyard.project.config import Config, DocsProject
from wheelyard.project.pyproject import Project
from wheelyard.project.source import SourceTree, matcher, scan
from wheelyard.records import steps
from wheelyard.records.keys import Key
from wheelyard.records.record import DocsRecord
from wheelyard.records.run import Run
from wheelyard.toolchains.pinned import uv

_DOC_BUILDER = "hf-doc-builder"


@dataclass(frozen=True)
class InstallableWheel:
    """The project's built wheel, and a Python that can install it."""

    path: Path
    python: Path


@dataclass(frozen=True, kw_only=True)
class PagesBuild:
    """Builds the pages of one project of the site. `name` is "main", or its key in `docs.subprojects`."""

    run: Run
    name: str
    settings: DocsProject
    version: str
    wheel: InstallableWheel | None

    @property
    def pages(self) -> Path:
        """The folder with the project's last good pages."""
        return self._folder / "pages"

    def build(self) -> DocsRecord:
        return steps.record_step(
            self.run, DocsRecord(subject=self.name), self._work, may_fail=self.settings.optional
        )

    @property
    def _folder(self) -> Path:
        return self.run.workspace.work / "docs" / self.name

    @property
    def _placeholders(self) -> dict[str, str]:
        return {"version": self.version, "language": self.run.config.docs.language}

    def _work(self, blank: DocsRecord) -> DocsRecord:
        settings = self.settings
        absent = [name for name in settings.secrets if not os.environ.get(name)]
        if absent and self.run.event.pull_request:
            raise Unavailable(f"it needs the secret {absent[0]}, which this pull request does not get")
        root = self._clone() if settings.git else self._local_folder()
        source = scan(Project(root, Config(), {}, root), self.run.workspace.wheelhouse)
        revision = git.ask(root, "rev-parse", "HEAD")
        origin = secrets.without_credentials(settings.git)
        record = replace(blank, gate_key=Key({"revision": revision}), origin=origin)
        record = record.with_cache_key(self._cache_key(source, revision))

        earlier, why = steps.find_reusable(self.run, record)
        if earlier and earlier.pages == self._pages_hash():
            return steps.keep(self.run, earlier, record.gate_key)
        try:
            self._build_pages(source)
        except EXPECTED as error:
            return replace(record, why=why).finish(error)
        return replace(record, why=why, pages=self._pages_hash()).finish()

    def _build_pages(self, source: SourceTree) -> None:
        copy = source_files.copy(source.root, source.files, self._folder / "src")
        if self.settings.git:
            copy /= self.settings.folder
        env = self._install(copy)
        terminal.step("building")
        output = self._run_builder(copy, env)
        self._require_own_pages(output)
        files.remove(self.pages)
        shutil.copytree(output, self.pages)

    def _cache_key(self, source: SourceTree, revision: str) -> Key:
        is_input = matcher(self.settings.inputs or ["*"])
        input_files = {name: hashed for name, hashed in source.files.items() if is_input(name)}
        others = {
            **self._placeholders,
            "revision": revision if self.settings.git else "",
            "wheel": files.sha256(self.wheel.path) if self.wheel else "",
        }
        settings = Key.of(asdict(self.settings), "setting")
        return Key.of_source(files.digest(input_files), input_files) | settings | Key.of_versions(others)

    def _pages_hash(self) -> str:
        return files.digest(files.sizes(self.pages))

    def _local_folder(self) -> Path:
        root = (self.run.project.docs_root / self.settings.folder).resolve()
        if not root.is_dir():
            raise WheelyardError(f"its folder {root} does not exist", "Check `folder`.")
        return root

    def _clone(self) -> Path:
        settings, clone = self.settings, self._folder / "clone"
        is_repository = (clone / ".git").is_dir() and git.ask(
            clone, "config", "--file=.git/config", "core.bare"
        )
        if not is_repository:
            git.run(files.empty_folder(clone), "init", "--quiet")
        for lock in (clone / ".git").glob("*.lock"):  # from a run that was killed
            lock.unlink()
        as_folder = self.run.project.docs_root / settings.git
        address = str(as_folder) if as_folder.exists() else settings.git
        try:
            git.run(
                clone,
                "fetch",
                "--depth=1",
                "--end-of-options",
                address,
                settings.ref or "HEAD",
                env=child_env.git_fetch(settings.secrets),
            )
        except CommandError as error:
            terminal.step("cloning failed")
            raise CommandError(
                "it cannot be cloned", "Check `git` and `ref`.", excerpt=error.excerpt
            ) from None
        git.run(clone, "checkout", "--quiet", "--force", "--detach", "FETCH_HEAD")
        return clone

    def _install(self, copy: Path) -> dict[str, str]:
        """Make the documentation tool's Python environment, and return the variables that the tool runs with."""
        folder = self._folder / "env"
        env = child_env.docs_builder()
        terminal.step("installing")
        python = self.wheel.python if self.wheel else sys.executable
        uv.run("venv", "--clear", "--no-project", "--python", python, folder, what="`uv venv`")
        if requirements := self._requirements():
            uv.require_access(next(iter(self.settings.requires), _DOC_BUILDER))
            place = [f"--python={folder}", f"--directory={copy}"]  # the requirements may name files there
            uv.run("pip", "install", *place, *requirements, what="installing its requirements")
        env["VIRTUAL_ENV"] = str(folder)
        env["PATH"] = f"{folder / host.SCRIPTS}{os.pathsep}{env.get('PATH', '')}"
        env["GIT_CEILING_DIRECTORIES"] = str(self._folder)
        for name, value in self.settings.environment.items():
            env[name] = shell.fill(str(value), self._placeholders)
        return env | child_env.passed(self.settings.secrets)

    def _requirements(self) -> list[str]:
        """Return the documentation tool's requirements, as arguments for `uv pip install`."""
        settings = self.settings
        words = list(settings.requires)
        if settings.doc_builder:
            words.append(_DOC_BUILDER)
        if self.wheel:
            words.append(str(self.wheel.path))
        if settings.requirements_file:
            words += ["-r", settings.requirements_file]
        if settings.install:
            words.append(".")
        return words

    def _run_builder(self, copy: Path, env: dict[str, str]) -> Path:
        """Run the project's `command`, or else doc-builder, and return the folder that has the pages."""
        settings, placeholders = self.settings, self._placeholders
        output = files.empty_folder(self._folder / "output")
        if settings.command:
            command = shell.expand(settings.command, {**placeholders, "output": output})
            process.run(command, what="its builder", cwd=copy, env=env)
            return copy / shell.fill(settings.output, placeholders) if settings.output else output
        library, language = settings.library or self.name, placeholders["language"]
        options = [f"--build_dir={output}", f"--version={self.version}", f"--language={language}"]
        if not settings.library:
            options.append("--not_python_module")
        process.run(
            ["doc-builder", "build", library, settings.doc_builder, *options],
            what="doc-builder",
            cwd=copy,
            env=env,
        )
        return output / library / self.version / language

    def _require_own_pages(self, output: Path) -> None:
        names = files.sizes(output)
        if not names:
            raise WheelyardError(
                f"its builder succeeded, but left no pages in {output.name}", "Check `output`."
            )
        for name in names:
            if not (output / name).resolve().is_relative_to(self._folder.resolve()):
                raise WheelyardError(
                    f"its page {name} is a link to a file outside the project", "Remove the link."
                )
