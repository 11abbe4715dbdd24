"""Writing the generated workflows, or checking that they are current."""

from __future__ import annotations

from pathlib import Path

from wheelyard.base import files
from wheelyard.base.errors import WheelyardError, require_known
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.providers import registry

_MARK = "from [tool.wheelyard]. Change that, not this file."


def out_of_date(pipeline: Pipeline) -> dict[Path, str]:
    """The files that differ from what the config calls for, with their right text. One to delete has none."""
    services = pipeline.ci.services
    complaint = f"{pipeline.plan.project.where('ci.services')}: unknown service"
    require_known(services, [provider.name for provider in registry.PROVIDERS], complaint)
    header = f"# Written by `{pipeline.nox('ci')}` {_MARK}\n"
    changes = {}
    for provider in registry.PROVIDERS:
        rendered = provider.render(pipeline) if provider.name in services else {}
        for name in provider.paths(pipeline.ci):
            path = pipeline.top / name
            wanted = header + rendered[name] if name in rendered else ""
            present = files.read_user_text(path).replace("\r\n", "\n") if path.is_file() else ""
            is_ours = not present or _MARK in present.partition("\n")[0]
            if wanted and not is_ours:
                raise WheelyardError(
                    f"{name} was not written by wheelyard", f"Move it, or set `ci.{provider.name}-file`."
                )
            if is_ours and present != wanted:
                changes[path] = wanted
    return changes


def apply(changes: dict[Path, str]) -> None:
    for path, text in changes.items():
        if text:
            files.write_text(path, text)
        else:
            path.unlink()
