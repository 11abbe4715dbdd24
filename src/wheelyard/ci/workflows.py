"""Writing the generated CI files, or checking that they are current."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import re
from pathlib import Path

import yaml

from wheelyard.base import files
from wheelyard.base.errors import ConfigError, WheelyardError, require_known
from wheelyard.ci import feasibility, service
from wheelyard.ci.pipeline import Pipeline
from wheelyard.ci.provider import Provider

_MARK = "from [tool.wheelyard]. Change that, not this file."
_PREFIX_IN_HEADER = re.compile(r"# Written by `nox -s '?(.*)ci'?` ")
_FOLDER_KEYS = ("working-directory", "workingDirectory")


def out_of_date(pipeline: Pipeline) -> dict[Path, str]:
    """Return the right text for each CI file that differs from the config. Empty text means "delete the file"."""
    header = f"# Written by `{pipeline.nox('ci')}` {_MARK}\n"
    wanted_providers = _providers(pipeline)
    changes = {}
    for provider in service.PROVIDERS:
        own = _with_own_names(pipeline, provider)
        rendered = provider.render(own) if provider in wanted_providers else {}
        for name in provider.paths(own):
            path = pipeline.top / name
            wanted = header + rendered[name] if name in rendered else ""
            present = _read(path)
            is_ours = not present or _is_generated(present)
            if wanted and not is_ours:
                raise WheelyardError(
                    f"{name} was not written by wheelyard", f"Move it, or set `ci.{provider.name}-file`."
                )
            if is_ours and present != wanted:
                changes[path] = wanted
    return changes


def require_jobs_that_can_pass(pipeline: Pipeline) -> None:
    found = [
        problem for provider in _providers(pipeline) for problem in feasibility.problems(pipeline, provider)
    ]
    if found:
        *others, last = found
        raise ConfigError("\n".join([*map(str, others), last.message]), last.remedy)


def apply(changes: dict[Path, str]) -> None:
    """Write or delete the files that `out_of_date` returned."""
    for path, text in changes.items():
        if text:
            files.write_text(path, text)
        else:
            path.unlink()


def _providers(pipeline: Pipeline) -> list[Provider]:
    services = pipeline.ci.services
    complaint = f"{pipeline.plan.project.where('ci.services')}: unknown service"
    require_known(services, [provider.name for provider in service.PROVIDERS], complaint)
    return [provider for provider in service.PROVIDERS if provider.name in services]


def _read(path: Path) -> str:
    return files.read_user_text(path).replace("\r\n", "\n") if path.is_file() else ""


def _is_generated(text: str) -> bool:
    return _MARK in text.partition("\n")[0]


def _generated_text(pipeline: Pipeline, provider: Provider) -> str:
    texts = (_read(pipeline.top / name) for name in provider.paths(pipeline))
    return "".join(filter(_is_generated, texts))


def _with_own_names(pipeline: Pipeline, provider: Provider) -> Pipeline:
    """Return the pipeline, with `shares_repository` set if its CI files need the project's name in their names.

    The first project in a repository gets the plain names. A later one keeps its names even if the first is removed.
    """
    sharing = dataclasses.replace(pipeline, shares_repository=True)
    if _generated_text(sharing, provider) or _is_anothers(pipeline, _generated_text(pipeline, provider)):
        return sharing
    return pipeline


def _is_anothers(pipeline: Pipeline, text: str) -> bool:
    """Return whether a generated CI file belongs to another existing project, rather than to this one before a move."""
    prefix = _PREFIX_IN_HEADER.match(text)
    if not prefix:
        return False
    folder = pipeline.top / _working_folder(text)
    if folder == pipeline.noxfile_folder:
        return prefix[1] in pipeline.other_prefixes
    return "wheelyard" in _read(folder / "noxfile.py")


def _working_folder(text: str) -> str:
    with contextlib.suppress(yaml.YAMLError):
        words = (event.value for event in yaml.parse(text) if isinstance(event, yaml.ScalarEvent))
        for key, value in itertools.pairwise(words):
            if key in _FOLDER_KEYS:
                return value
    return "."
