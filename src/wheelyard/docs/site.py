"""The whole site. It replaces the last one only when every project that it needs has built."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.base import files, host, process, terminal
from wheelyard.base.errors import ConfigError, Unavailable, WheelyardError
from wheelyard.config.documentation import DocsProject
from wheelyard.docs import merge
from wheelyard.docs.project import InstallableWheel, PagesBuild
from wheelyard.plan.cells import Cell
from wheelyard.records.kinds import DocsRecord
from wheelyard.records.workspace import Workspace
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs
from wheelyard.run.steps import Steps
from wheelyard.toolchains.pinned.toolbox import Toolbox

MAIN = "main"
_REVISIONS = "revisions.json"


@dataclass(frozen=True)
class Site:
    """How the build of a site went."""

    version: str
    records: dict[str, DocsRecord]
    left_out: list[str]
    """The subprojects that did not build, and that the site does without."""
    folder: Path | None
    """None if a failure kept it from being made."""


@dataclass(frozen=True, kw_only=True)
class SiteBuilder:
    """Builds the projects side by side, and merges their pages."""

    inputs: RunInputs
    workspace: Workspace
    checkout: Checkout
    steps: Steps
    toolbox: Toolbox
    build_wheel: Callable[[Cell], Path]

    def build(self) -> Site:
        version = self._version()
        projects = self._projects_with_pages()
        wheel = self._wheel() if any(settings.wheel for settings in projects.values()) else None
        builds = {
            name: PagesBuild(
                inputs=self.inputs,
                workspace=self.workspace,
                steps=self.steps,
                name=name,
                settings=settings,
                version=version,
                wheel=wheel if settings.wheel else None,
            )
            for name, settings in projects.items()
        }
        results = process.map_in_threads(PagesBuild.build, builds.values(), max(self.inputs.processors, 2))
        records = dict(zip(builds, results, strict=True))

        def may_be_left_out(name: str) -> bool:
            return name != MAIN and (projects[name].optional or records[name].outcome == "skipped")

        unbuilt = [name for name, record in records.items() if not record.passed]
        left_out = list(filter(may_be_left_out, unbuilt))
        if left_out != unbuilt:
            return Site(version, records, left_out, None)
        pages = {name: build.pages for name, build in builds.items() if name not in left_out}
        return Site(version, records, left_out, self._replace_site(version, pages, records))

    def _projects_with_pages(self) -> dict[str, DocsProject]:
        docs, where = self.inputs.config.docs, self.inputs.project.where("docs")
        remedy = "[tool.wheelyard.docs.main] is the main project."
        if not docs.main:
            raise ConfigError(f"{where}: no documentation is declared", remedy)
        if MAIN in docs.subprojects:
            raise ConfigError(f'{where}: a subproject is named "{MAIN}"', remedy)
        return {
            name: settings
            for name, settings in {MAIN: docs.main, **docs.subprojects}.items()
            if not settings.link
        }

    def _version(self) -> str:
        """The name of the version's folder."""
        pull_request = self.inputs.event.pull_request
        if self.inputs.options.docs_version:
            name = self.inputs.options.docs_version
        elif pull_request:
            name = f"pr_{pull_request}"
        else:
            commit = self.checkout.revision()
            name = commit.branch if commit else "main"
        return re.sub(r"[^\w.+-]", "-", name, flags=re.ASCII).lstrip(".-") or "main"

    def _wheel(self) -> InstallableWheel:
        """For the newest usual Python of the first backend that is for this host."""
        cells = self.inputs.selection.cells or self.inputs.plan.cells
        for_this_host = [cell for cell in cells if any(part.is_host for part in cell.backend.platform.slices)]
        if not for_this_host:
            raise Unavailable(
                "a docs project has `wheel = true`, and no backend is for this host",
                f"Add one under [tool.wheelyard.{host.system()}], or run `nox -s docs` elsewhere.",
            )
        siblings = [cell for cell in for_this_host if cell.backend is for_this_host[0].backend]
        cell = max(siblings, key=lambda cell: (not cell.python.free_threaded, cell.python))
        return InstallableWheel(self.build_wheel(cell), self.toolbox.interpreter(cell.python))

    def _replace_site(
        self, version: str, pages: Mapping[str, Path], records: Mapping[str, DocsRecord]
    ) -> Path:
        docs, event = self.inputs.config.docs, self.inputs.event
        assert docs.main
        main = merge.Section(MAIN, docs.main.title or self.inputs.project.name, pages[MAIN])
        others = [
            merge.Section(name, settings.title or name, pages.get(name), settings.link)
            for name, settings in docs.subprojects.items()
            if settings.link or name in pages
        ]
        revisions = {
            name: {"origin": records[name].origin, "revision": records[name].revision} for name in pages
        }
        target = self.workspace.wheelhouse / "docs"
        if files.sizes(target) and not (target / _REVISIONS).is_file():
            raise WheelyardError(
                f"{terminal.short(target)} is not a site that wheelyard made",
                "Move it, or give --wheelhouse another folder.",
            )
        new, old = target.with_name(".docs-new"), target.with_name(".docs-old")
        with process.afterwards(folder=str(new)):
            merge.merge(files.empty_folder(new), version, docs.language, main, others)
            files.write_text(new / "commit_sha", f"{event.head or records[MAIN].revision}\n")
            files.write_text(new / "pr_number", f"{event.pull_request}\n")
            files.write_json(new / _REVISIONS, {"format": 1, "projects": revisions}, indent=1)
            files.remove(old)
            if target.exists():
                target.rename(old)
            new.rename(target)
        files.remove(old)
        return target
