"""Writing the generated workflows, or checking that they are current."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from wheelyard.base import files, yaml_text
from wheelyard.base.errors import WheelyardError
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers import azure, github

_MARK = "from [tool.wheelyard]. Change that, not this file."


def _pruned(value: Any) -> Any:
    """None stands for a key that is not wanted."""
    if isinstance(value, dict):
        return {key: _pruned(item) for key, item in value.items() if item is not None}
    return [_pruned(item) for item in value if item is not None] if isinstance(value, list | tuple) else value


def _text(pipeline: Pipeline, document: dict[str, Any]) -> str:
    text = yaml_text.dump(_pruned(document))
    for action, (sha, version) in github.ACTIONS.items():
        text = text.replace(f"uses: actions/{action}@{sha}\n", f"uses: actions/{action}@{sha} # {version}\n")
    if any("release" in branch for branch in pipeline.ci.branches):
        # zizmor takes a push to such a branch for a release, but only a tag or the schedule uploads.
        text = re.sub(r"(?m)^ +lookup-only: .*", r"\g<0> # zizmor: ignore[cache-poisoning]", text)
    text = re.sub(r"(?m)^(?=jobs:|  - job: |  \w+:\n    (needs|if|runs-on):)", "\n", text).replace(
        "jobs:\n\n", "jobs:\n"
    )
    return f"# Written by `{pipeline.nox('ci')}` {_MARK}\n{text}"


def _documents(pipeline: Pipeline) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Every file that `ci` may write. Those that the config does not call for are None."""
    ci = pipeline.ci
    main, entry = PurePosixPath(ci.github_file), PurePosixPath(ci.azure_file)
    on_github, on_azure = "github" in ci.services, "azure" in ci.services
    yield str(main), github.workflow(pipeline) if on_github else None
    yield (
        str(main.with_stem(f"{main.stem}-docs")),
        github.preview(pipeline) if on_github and pipeline.context.config.docs.main else None,
    )
    template = entry.with_stem(f"{entry.stem}-template")
    yield str(entry), azure.entry(pipeline, template.name) if on_azure else None
    yield str(template), azure.template(pipeline) if on_azure else None


def update(pipeline: Pipeline, *, check: bool) -> list[Path]:
    """Gives the files that differ from what the config calls for."""
    changes: dict[Path, str] = {}
    for name, document in _documents(pipeline):
        path, text = pipeline.top / name, _text(pipeline, document) if document else ""
        old = files.read_user_text(path).replace("\r\n", "\n") if path.is_file() else ""
        ours = not old or _MARK in old.partition("\n")[0]
        if text and not ours:
            raise WheelyardError(
                f"{name} was not written by wheelyard", "Move it, or set `ci.github-file` or `ci.azure-file`."
            )
        if ours and old != text:
            changes[path] = text
    for path, text in () if check else changes.items():
        files.write_text(path, text) if text else path.unlink()
    return list(changes)
