"""Building one project's pages, in its own environment, when its inputs have changed."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from wheelyard.base import child_env, files, host, process, secrets, shell, terminal
from wheelyard.base.errors import CommandError, Unavailable, WheelyardError
from wheelyard.config.documentation import DocsProject
from wheelyard.config.model import Config
from wheelyard.config.project import Project
from wheelyard.records.record import Record
from wheelyard.run import steps
from wheelyard.run.context import Context
from wheelyard.source import copies, git, tree
from wheelyard.toolchains.pinned import uv

_DOC_BUILDER = "hf-doc-builder"


def pages(context: Context, name: str) -> Path:
    return context.workspace.work / "docs" / name / "pages"


class ProjectBuild:
    def __init__(
        self,
        context: Context,
        name: str,
        settings: DocsProject,
        version: str,
        wheel: tuple[Path, Path] | None,
    ) -> None:
        """`wheel` is the built wheel, and a Python that can install it."""
        self._context, self._name, self._settings, self._wheel = (
            context,
            name,
            settings,
            wheel if settings.wheel else None,
        )
        self._folder = pages(context, name).parent
        self._values = {"version": version, "language": context.config.docs.language}

    def build(self) -> Record:
        return steps.attempt(self._context, "docs", self._name, self._work)

    def _work(self, draft: steps.Draft) -> Record | None:
        context, settings, output = self._context, self._settings, pages(self._context, self._name)
        absent = [name for name in settings.secrets if not os.environ.get(name)]
        if absent and context.event.pull_request:
            raise Unavailable(f"it needs the secret {absent[0]}, which this pull request does not get")
        source, revision = self._clone() if settings.git else self._scan()
        relevant = tree.matcher(settings.inputs or ["*"])
        wheel = files.sha256(self._wheel[0]) if self._wheel else ""
        draft.inputs, draft.details = (
            {"revision": revision},
            {"origin": secrets.without_credentials(settings.git)},
        )
        draft.cache_key = files.digest(
            {n: h for n, h in source.files.items() if relevant(n)},
            settings.git and revision,
            settings,
            self._values,
            wheel,
        )
        earlier = steps.still_holds(context, context.records.usable("docs", self._name), draft.cache_key)
        if earlier and earlier.details["pages"] == files.digest(files.sizes(output)):
            return earlier
        copy = copies.stage(source, self._folder / "src") / (settings.folder if settings.git else ".")
        env = self._environment(copy)
        terminal.step("building")
        made = self._run_builder(copy, env, files.empty_folder(self._folder / "output"))
        if not files.sizes(made):
            raise WheelyardError(
                f"its builder ended well, but left no pages in {made.name}", "Check `output`."
            )
        for name in files.sizes(made):
            if not (made / name).resolve().is_relative_to(self._folder.resolve()):
                raise WheelyardError(
                    f"its page {name} is a link to a file outside the project", "Remove the link."
                )
        files.remove(output)
        shutil.copytree(made, output)
        draft.details["pages"] = files.digest(files.sizes(output))
        return None

    def _tree(self, root: Path) -> tree.SourceTree:
        return tree.scan(
            Project(root, Config(), {}, root), self._context.workspace, self._folder / "hashes.json"
        )

    def _scan(self) -> tuple[tree.SourceTree, str]:
        root = (self._context.project.docs_root / self._settings.folder).resolve()
        if not root.is_dir():
            raise WheelyardError(f"its folder {root} does not exist", "Check `folder`.")
        return self._tree(root), git.ask(root, "rev-parse", "HEAD")

    def _clone(self) -> tuple[tree.SourceTree, str]:
        settings, clone = self._settings, self._folder / "clone"
        beside = self._context.project.docs_root / settings.git
        if not git.ask(
            clone if (clone / ".git").is_dir() else files.empty_folder(clone),
            "config",
            "--file=.git/config",
            "core.bare",
        ):
            git.run(files.empty_folder(clone), "init", "--quiet")
        for lock in (clone / ".git").glob("*.lock"):  # from a run that was killed
            lock.unlink()
        try:
            git.run(
                clone,
                "fetch",
                "--depth=1",
                "--end-of-options",
                str(beside) if beside.exists() else settings.git,
                settings.ref or "HEAD",
            )
        except CommandError as error:
            terminal.step("cloning failed")
            raise CommandError(
                "it cannot be cloned", "Check `git` and `ref`.", excerpt=error.excerpt
            ) from None
        git.run(clone, "checkout", "--quiet", "--force", "--detach", "FETCH_HEAD")
        return self._tree(clone), git.ask(clone, "rev-parse", "HEAD")

    def _environment(self, copy: Path) -> dict[str, str]:
        settings, folder, docs = self._settings, self._folder / "env", self._context.config.docs
        listed = {name for item in (docs.main, *docs.subprojects.values()) if item for name in item.secrets}
        for name in listed & os.environ.keys():
            secrets.declare(os.environ[name])
        env = child_env.docs_builder(listed)
        terminal.step("installing")
        uv.run(
            "venv",
            "--clear",
            "--no-project",
            "--python",
            self._wheel[1] if self._wheel else sys.executable,
            folder,
            what="`uv venv`",
        )
        wanted = [
            *settings.requires,
            *([_DOC_BUILDER] if settings.doc_builder else []),
            *([str(self._wheel[0])] if self._wheel else []),
        ]
        wanted += [
            *(["-r", settings.requirements_file] if settings.requirements_file else []),
            *(["."] if settings.install else []),
        ]
        if wanted:  # installing may run the project's code, so it sees no more than the builder does
            command: list[str | Path] = [uv.executable(), "pip", "install", "--python", folder, *wanted]
            process.run(command, what="installing its requirements", cwd=copy, env=env | uv.variables())
        env |= {
            "VIRTUAL_ENV": str(folder),
            "PATH": f"{folder / host.SCRIPTS}{os.pathsep}{env.get('PATH', '')}",
        }
        env |= {"GIT_CEILING_DIRECTORIES": str(self._folder)}
        env |= {name: shell.fill(str(value), self._values) for name, value in settings.environment.items()}
        return env | {name: os.environ[name] for name in settings.secrets if name in os.environ}

    def _run_builder(self, copy: Path, env: dict[str, str], output: Path) -> Path:
        settings, values = self._settings, self._values
        if settings.command:
            process.run(
                shell.expand(settings.command, {**values, "output": output}),
                what="its builder",
                cwd=copy,
                env=env,
            )
            return copy / shell.fill(settings.output, values) if settings.output else output
        library = settings.library or self._name
        options = [
            "--build_dir",
            str(output),
            "--version",
            values["version"],
            "--language",
            values["language"],
        ]
        options += [] if settings.library else ["--not_python_module"]
        process.run(
            ["doc-builder", "build", library, settings.doc_builder, *options],
            what="doc-builder",
            cwd=copy,
            env=env,
        )
        return output / library / values["version"] / values["language"]
