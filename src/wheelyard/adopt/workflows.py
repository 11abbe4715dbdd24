"""Reading how a project's own GitHub workflows run cibuildwheel, from their literal and matrix values.

Settings that exist only as CIBW_* variables would be lost with those workflows, so they become overrides.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from wheelyard.base import files, host
from wheelyard.base.errors import WheelyardError
from wheelyard.project import pyproject, targets

_ACTION = re.compile(r"(?i)pypa/cibuildwheel@(?:v(\d+)\.)?")
# A line that installs cibuildwheel, or lists its identifiers, does not count as a run.
_COMMAND = re.compile(
    r"(?m)^(?!.*(?:\binstall\b|--print-build-identifiers|^\s*#)).*\bcibuildwheel\b(?![./-])(.*)"
)
_OLDER_REQUIREMENT = re.compile(r"cibuildwheel(\[\w+\])? ?(==|~=) ?[123]\.")
_OPTION = re.compile(r"""--(only|archs|platform|config-file)[= ]+("[^"]*"|'[^']*'|\$\{\{.*?\}\}|\S+)""")
_FROM_MATRIX = re.compile(r"\$\{\{\s*matrix((?:\.[\w-]+|\[\d+\])+)\s*\}\}")
_RUNNERS: dict[host.System, str] = {"linux": "ubuntu|linux", "macos": "macos", "windows": "windows"}
_VARIABLE_FOR = {"only": "CIBW_BUILD", "archs": "CIBW_ARCHS", "platform": "CIBW_PLATFORM"}
_MOST_COMBINATIONS = 256  # GitHub's own limit
_SYSTEM_SELECTORS = {"linux": "*linux*", "macos": "*-macosx_*", "windows": "*-win*"}
_SETTING_VARIABLE = re.compile(
    r"CIBW_(?P<key>BEFORE_(ALL|BUILD|TEST)|BUILD_FRONTEND|CONFIG_SETTINGS|CONTAINER_ENGINE|ENVIRONMENT(_PASS)?"
    r"|REPAIR_WHEEL_COMMAND|TEST_(COMMAND|ENVIRONMENT|EXTRAS|GROUPS|REQUIRES|SOURCES)|(MANY|MUSL)LINUX_\w+_IMAGE)"
    r"(_(?P<system>LINUX|MACOS|WINDOWS))?"
)


@dataclass(frozen=True)
class Run:
    """One invocation of cibuildwheel."""

    system: str = ""
    """The system built for, from `--platform` or the runner, or an empty string if the workflow does not show it."""
    is_on_arm: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    builds_one_wheel: bool = False
    """Whether the run has `--only`, so that its variables say nothing about the whole release."""


@dataclass
class Workflows:
    """What a repository's workflows show about its use of cibuildwheel."""

    runs: list[Run] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """A phrase for each file or value that could not be read, with the reason."""
    use_older_release: bool = False
    """Whether a workflow asks for a cibuildwheel before version 4."""


@dataclass(frozen=True)
class Carried:
    """The workflows' CIBW_* variables, as settings for a config file."""

    overrides: list[dict[str, str]]
    """The entries to add to `[[tool.cibuildwheel.overrides]]`."""
    left: list[str]
    """The variables that an override cannot hold."""


def read(top: Path) -> Workflows:
    """Find every run of cibuildwheel in the workflows of the repository at `top`."""
    found = Workflows()
    for path in sorted(top.glob(".github/workflows/*.y*ml")):
        name = path.relative_to(top).as_posix()
        try:
            text = files.read_user_text(path)
            # Every value stays text, as it does for GitHub: 3.10 is not 3.1.
            document = yaml.load(text, yaml.BaseLoader) if "cibuildwheel" in text else {}
        except (yaml.YAMLError, WheelyardError):
            found.unread.append(f"{name}, which is not valid YAML")
            continue
        found.use_older_release |= bool(_OLDER_REQUIREMENT.search(text))
        for job in _table(document, "jobs").values():
            _read_job(found, name, _table(document, "env"), _table(job))
    found.unread = list(dict.fromkeys(found.unread))
    return found


def carried_settings(runs: Mapping[str, Run]) -> Carried:
    """Return the overrides that replace the workflows' variables. `runs` maps each identifier to its run."""
    by_identifier = {name: _settings(run) for name, run in runs.items() if targets.of_identifier(name)}
    by_selector: dict[str, dict[str, str]] = {}
    for key, value in dict.fromkeys(pair for settings in by_identifier.values() for pair in settings.items()):
        having = {name for name, settings in by_identifier.items() if settings.get(key) == value}
        by_selector.setdefault(_selector(having, set(by_identifier)), {})[key] = value
    overrides = [{"select": selector, **settings} for selector, settings in by_selector.items()]
    has_test_skip = any(run.variables.get("CIBW_TEST_SKIP") for run in runs.values())
    return Carried(overrides, ["CIBW_TEST_SKIP"] if has_test_skip else [])


def _table(value: Any, *path: str) -> dict[str, Any]:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _read_job(found: Workflows, file: str, outer_variables: Mapping[str, Any], job: dict[str, Any]) -> None:
    for step in _tables(job.get("steps")):
        action = _ACTION.match(str(step.get("uses", "")))
        command = _COMMAND.search(str(step.get("run", "")).replace("\\\n", " "))
        if not action and not command:
            continue
        found.use_older_release |= bool(action and action[1] in ("1", "2", "3"))
        written = {**outer_variables, **_table(job, "env"), **_table(step, "env")}
        variables = {name: str(value) for name, value in written.items() if name.startswith("CIBW_")}
        options = {name: str(value) for name, value in _table(step, "with").items()}
        if command:
            options = {name: value.strip("\"'") for name, value in _OPTION.findall(command[1])}
        selecting = {f"--{name}": value for name, value in options.items() if name in _VARIABLE_FOR}
        config_file = options.get("config-file", "").rpartition("/")[2]
        if config_file not in ("", "pyproject.toml", *pyproject.CIBUILDWHEEL_FILES):
            found.unread.append(
                f"{options['config-file']}, which {file} names: only cibuildwheel.toml is read"
            )
        for entry in _combinations(_table(job, "strategy", "matrix")):
            plain = _plain_values(variables, entry, file, found.unread)
            chosen = _plain_values(selecting, entry, file, found.unread)
            run = _run(_filled(str(job.get("runs-on", "")), entry), plain | _as_variables(chosen))
            found.runs.append(replace(run, builds_one_wheel=bool(chosen.get("--only"))))


def _as_variables(options: Mapping[str, str]) -> dict[str, str]:
    variables = {_VARIABLE_FOR[name.removeprefix("--")]: value for name, value in options.items() if value}
    if options.get("--only"):  # --only overrides every other choice
        variables |= {"CIBW_SKIP": "", "CIBW_ENABLE": "all"}
        variables |= {f"CIBW_ARCHS_{system.upper()}": "all" for system in host.SYSTEMS}
    return variables


def _plain_values(
    values: Mapping[str, str], entry: dict[str, Any], file: str, unread: list[str]
) -> dict[str, str]:
    """Return the values that are known for one job of a matrix, and report each unknown value in `unread`."""
    plain = {}
    for name, written in values.items():
        value = _filled(written, entry)
        if "${{" in value or (name.startswith("--") and "$" in value):
            unread.append(f"{name} in {file}, which has no plain value")
        else:
            plain[name] = value
    return plain


def _run(runner: str, variables: dict[str, str]) -> Run:
    systems = [system for system, pattern in _RUNNERS.items() if re.search(pattern, runner, re.IGNORECASE)]
    system = systems[0] if len(systems) == 1 else ""
    chosen = variables.pop("CIBW_PLATFORM", "auto")
    return Run(system if chosen == "auto" else chosen, "arm" in runner.lower(), variables)


def _combinations(matrix: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each job of a matrix, by GitHub's rules for `exclude` and `include`. An empty matrix has one job."""
    axes = {
        name: values
        for name, values in matrix.items()
        if name not in ("include", "exclude") and isinstance(values, list)
    }
    product = itertools.islice(itertools.product(*axes.values()), _MOST_COMBINATIONS)
    entries = [dict(zip(axes, values, strict=True)) for values in product]
    for excluded in _tables(matrix.get("exclude")):
        entries = [
            entry for entry in entries if any(entry.get(name) != value for name, value in excluded.items())
        ]
    added = []
    for included in _tables(matrix.get("include")):
        fitting = [
            entry for entry in entries if all(entry[name] == included.get(name, entry[name]) for name in axes)
        ]
        if not axes or not fitting:
            added.append(included)
            continue
        for entry in fitting:
            entry.update(included)
    yield from added if added and not axes else [*entries, *added]


def _filled(text: str, entry: dict[str, Any]) -> str:
    """Return text with one job's `${{ matrix.NAME }}` values filled in. Other expressions stay as they are."""

    def value_of(match: re.Match[str]) -> str:
        value: Any = entry
        for name in re.findall(r"[\w-]+", match[1]):
            if isinstance(value, list) and name.isdigit() and int(name) < len(value):
                value = value[int(name)]
            else:
                value = _table(value).get(name)
        return value if isinstance(value, str) else match[0]

    return _FROM_MATRIX.sub(value_of, text)


def _settings(run: Run) -> dict[str, str]:
    """Return a run's variables under their config keys. A variable for the run's system wins over a general one."""
    found = {}
    for name in sorted(run.variables):  # so CIBW_X_LINUX comes after CIBW_X
        match = _SETTING_VARIABLE.fullmatch(name)
        if not match or (match["system"] or run.system).lower() != run.system:
            continue
        key = match["key"].lower()
        if key.endswith("_image"):
            family, _, arch = key.removesuffix("_image").partition("_")
            if run.system == "linux" and run.variables[name]:
                found[f"{family}-{arch}-image"] = run.variables[name]
        else:
            found[key.replace("_", "-")] = run.variables[name]
    return found


def _selector(having: set[str], every: set[str]) -> str:
    """Return the broadest `select` patterns that match only the identifiers `having`, out of `every`."""
    if having == every:
        return "*"
    patterns = []
    by_system = {
        pattern: {name for name in every if _system(name) == system}
        for system, pattern in _SYSTEM_SELECTORS.items()
    }
    platforms = sorted({name.partition("-")[2] for name in every})
    by_platform = {
        f"*-{platform}": {name for name in every if name.endswith(f"-{platform}")} for platform in platforms
    }
    remaining = set(having)
    for pattern, matched in (by_system | by_platform).items():
        if matched and matched <= remaining:
            patterns.append(pattern)
            remaining -= matched
    return " ".join([*patterns, *sorted(remaining)])


def _system(identifier: str) -> str:
    target = targets.of_identifier(identifier)
    return target.system if target else ""
