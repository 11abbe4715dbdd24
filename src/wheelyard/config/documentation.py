"""The tables that say how the documentation is built."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.base.errors import ConfigError
from wheelyard.config.values import Name, RelativePath, RequirementText, Url, Variable, Variables, key


@dataclass(frozen=True, kw_only=True)
class DocsProject:
    """One project's pages. `[tool.wheelyard.docs.subprojects.NAME]` takes the same keys."""

    title: str = key("Its name in the table of contents.", "")
    folder: str = key("Its folder; with `git`, within that repository.", ".")
    git: str = key("A repository to clone.", "")
    ref: str = key("Its branch, tag or commit. By default, its main branch.", "")
    link: Url | None = key("Another site that it is only a link to.", None)
    doc_builder: RelativePath = key("The folder of its pages, for Hugging Face's `doc-builder`.", "")
    library: str = key("The package that `doc-builder` documents, if the pages have API parts.", "")
    command: str = key("Any other builder. It may use `{output}`, `{version}` and `{language}`.", "")
    output: RelativePath = key(
        "Where `command` leaves the pages, if not in `{output}`. It may use `{version}` and `{language}`.", ""
    )
    requires: tuple[RequirementText, ...] = key("What the builder needs.", ())
    requirements_file: RelativePath = key("A requirements file for the builder, in its folder.", "")
    install: bool = key("Install its folder as a package.", False)
    wheel: bool = key("Install this project's freshly built wheel.", False)
    inputs: tuple[str, ...] = key("Patterns of the files that its pages depend on. By default, all.", ())
    environment: Variables = key("Variables for the builder.", table=dict)
    secrets: tuple[Variable, ...] = key("Secret variables that it, and no other, sees.", ())
    optional: bool = key("If it fails, leave it out with a warning.", False)

    def __post_init__(self) -> None:
        if sum(map(bool, (self.link, self.doc_builder, self.command))) != 1:
            raise ConfigError(
                "it must have exactly one builder", "Give one of `doc-builder`, `command` and `link`."
            )
        if self.command and "{output}" not in self.command and not self.output:
            raise ConfigError(
                "nothing says where `command` leaves the pages", "Use `{output}` in it, or set `output`."
            )


@dataclass(frozen=True, kw_only=True)
class DocsSettings:
    """One site from several projects."""

    main: DocsProject | None = key("The project whose pages are at the top.", None)
    subprojects: dict[Name, DocsProject] = key("The others, each in a folder of its name.", table=dict)
    language: Name = key("The language's folder.", "en")
    paths: tuple[str, ...] = key("The preview runs only for changes to these. By default, for any.", ())
    label: str = key("The label that lets a fork's pull request build a preview.", "build-docs")
    components: tuple[str, ...] = key("With `--affected`, it runs only if one of these is affected.", ())

    @property
    def projects(self) -> list[DocsProject]:
        """The main one, and the others."""
        return [project for project in (self.main, *self.subprojects.values()) if project]

    def __post_init__(self) -> None:
        if (self.subprojects and not self.main) or (self.main and self.main.link):
            raise ConfigError("there is no main project", "Add [tool.wheelyard.docs.main] with a builder.")
        folded = [name.lower() for name in self.subprojects]
        for name in self.subprojects:
            if folded.count(name.lower()) > 1:
                raise ConfigError(f'the subproject "{name}" differs from another only in case', "Rename one.")
