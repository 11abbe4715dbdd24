"""Write a nightly's name and version into a copy of the project, so that its sdist keeps them."""

from __future__ import annotations

import ast
import codecs
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard.base import files
from wheelyard.base.errors import EXPECTED, ConfigError
from wheelyard.project.pyproject import Project, setup_call

# The tools that SETUPTOOLS_SCM_PRETEND_VERSION tells the version to.
_SETUPTOOLS_SCM = re.compile(r"setuptools[-_]scm|hatch[-_]vcs|vcs[-_]versioning|use_scm_version")


def nightly_version(version: str, tag: str) -> str:
    """Return a version with a nightly's tag in place of any dev or local part."""
    release = re.sub(r"\.dev\d+$", "", Version(version).public)
    return f"{release}.{tag}"


def follow_rename(requirement: str, old: str, new: str) -> str:
    """Rename the project in a requirement, as in an extra that asks for the project's other extras."""
    name = re.split(r"[^\w.-]", requirement.strip())[0]
    if canonicalize_name(name) != canonicalize_name(old):
        return requirement
    return requirement.replace(name, new, 1)


@dataclass(frozen=True)
class Stamp:
    """A nightly's name and version, and those that they replace."""

    old_name: str
    name: str
    old_version: str
    version: str


def stamp(project: Project, copy: Path, wanted: Stamp) -> dict[str, str]:
    """Write a name and a version into a copy of the project. Return the variables to build its sdist with."""
    metadata = {"name": wanted.name}
    if project.static_version or not _SETUPTOOLS_SCM.search(project.packaging_text):
        metadata["version"] = wanted.version
    has_project_table = bool(project.table("project"))
    if has_project_table:
        _edit_pyproject(project, copy / "pyproject.toml", metadata)
    if (copy / "setup.py").is_file():
        _edit_setup(copy / "setup.py", wanted.old_name, metadata, add_keywords=not has_project_table)
    stamp_version_files(project, copy, wanted.old_version, wanted.version)
    (copy / "PKG-INFO").unlink(missing_ok=True)
    return {"SETUPTOOLS_SCM_PRETEND_VERSION": wanted.version}


def stamp_version_files(project: Project, copy: Path, old: str, new: str) -> None:
    """Replace the version in a copy's `nightly.version-files`, and in the files that the packaging reads it from."""
    for listed in project.config.nightly.version_files:
        is_replaced = _replace_version(project, copy / listed, old, new)
        if not is_replaced and not _replace_everywhere(copy / listed, old, new):
            where = project.where("nightly.version-files")
            raise ConfigError(
                f"{where}: {listed} does not hold the version {old}", "Remove it from the list."
            )
    for path in _version_files(project):
        _replace_version(project, copy / path, old, new)


def version_in_files(project: Project) -> str:
    """Return the version in the first file that `stamp_version_files` would edit, as it is spelt there, or ""."""
    for name in [*project.config.nightly.version_files, *_version_files(project)]:
        try:
            text = files.read_user_text(project.root / name)
        except EXPECTED:  # only a nightly needs the file, and its stamping reports the fault
            continue
        for match in re.finditer(_version_line(project, r"\d[\w.!+-]*"), text):
            with contextlib.suppress(InvalidVersion):
                Version(match[2])
                return match[2]
    return ""


def _edit_pyproject(project: Project, path: Path, metadata: dict[str, str]) -> None:
    import tomlkit

    document: Any = tomlkit.parse(files.read_user_text(path)).unwrap()
    table = document["project"]
    table.update(metadata)
    for extra in table.get("optional-dependencies", {}).values():
        extra[:] = [follow_rename(str(item), project.name, metadata["name"]) for item in extra]
    if "version" in metadata and "version" in table.get("dynamic", []):
        table["dynamic"].remove("version")
        _remove_version_providers(document.get("tool", {}))
    if package := _package_found_by_name(project):
        scikit_build = document.setdefault("tool", {}).setdefault("scikit-build", {})
        scikit_build.setdefault("wheel", {})["packages"] = [package]
    files.write_text(path, tomlkit.dumps(document))


def _remove_version_providers(tools: dict[str, Any]) -> None:
    tools.get("scikit-build", {}).get("metadata", {}).pop("version", None)
    tools.get("setuptools", {}).get("dynamic", {}).pop("version", None)
    providers = tools.get("dynamic-metadata", [])
    providers[:] = [provider for provider in providers if provider.get("field") != "version"]


def _package_found_by_name(project: Project) -> str | None:
    """Return the package folder that scikit-build-core finds by the project's name, and would lose in a rename."""
    if "scikit_build_core.build" not in project.build_system["build-backend"]:
        return None
    if "packages" in project.table("tool", "scikit-build", "wheel"):
        return None
    package = re.sub(r"[-.]", "_", project.name)
    folders = (f"src/{package}", f"python/{package}", package)
    return next((folder for folder in folders if (project.root / folder).is_dir()), None)


def _edit_setup(path: Path, old_name: str, metadata: dict[str, str], *, add_keywords: bool) -> None:
    source = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    call = setup_call(source)
    if not call:
        return
    call.keywords = [keyword for keyword in call.keywords if keyword.arg not in metadata]
    if add_keywords:
        call.keywords += [ast.keyword(key, ast.Constant(value)) for key, value in metadata.items()]
    for keyword in call.keywords:
        if keyword.arg == "extras_require":
            _rename_in_extras(keyword.value, old_name, metadata["name"])
    lines = source.splitlines(keepends=True)
    start = sum(map(len, lines[: call.lineno - 1])) + call.col_offset
    end = sum(map(len, lines[: (call.end_lineno or 1) - 1])) + (call.end_col_offset or 0)
    path.write_bytes(source[:start] + ast.unparse(call).encode() + source[end:])


def _rename_in_extras(extras: ast.expr, old: str, new: str) -> None:
    for node in ast.walk(extras):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "[" in node.value:
            node.value = follow_rename(node.value, old, new)


def _version_files(project: Project) -> Iterator[str]:
    """Yield the files that the version may be read from, so that `__version__` agrees with the metadata."""
    dynamic = project.table("tool").get("dynamic-metadata", [])
    providers = [
        project.table("tool", "scikit-build", "metadata", "version"),
        project.table("tool", "hatch", "version"),
        *(item for item in dynamic if item.get("field") == "version"),
    ]
    for provider in providers:
        path = provider.get("input") or provider.get("path") or ""
        if path.endswith(".py"):
            yield path
    setuptools = project.table("tool", "setuptools", "dynamic", "version")
    named = setuptools.get("file", [])
    yield from [named] if isinstance(named, str) else named
    module, _, _ = setuptools.get("attr", "").rpartition(".")
    if module:
        stem = module.replace(".", "/")
        yield from (f"{stem}.py", f"{stem}/__init__.py", f"src/{stem}.py", f"src/{stem}/__init__.py")


def _version_line(project: Project, version: str) -> str:
    """Return a pattern for a version that is assigned or is a whole line. The groups are the line's start and the version."""
    attribute = project.table("tool", "setuptools", "dynamic", "version").get("attr", "").rpartition(".")[2]
    names = "|".join(filter(None, ["_*(?i:version)_*", re.escape(attribute)]))
    assignment = rf"""(?:{names})(?: *: *str)? *= *(?:\w+ *= *)*["']"""
    return rf"(?m)^([ \t]*{assignment}|[ \t]*(?={version}\s*$))({version})(?![\w.])"


def _replace_version(project: Project, path: Path, old: str, new: str) -> bool:
    """Replace the version where it is assigned or is a whole line, not in other values. Return whether it was found."""
    return _substitute(path, _version_line(project, re.escape(old)), new)


def _replace_everywhere(path: Path, old: str, new: str) -> bool:
    return _substitute(path, rf"()(?<![\d.]){re.escape(old)}(?![\w.])", new)


def _substitute(path: Path, pattern: str, new: str) -> bool:
    """Replace each match in a file, keeping the pattern's first group. Return whether there was a match."""
    if not path.exists():
        return False
    text, count = re.subn(pattern, lambda match: match[1] + new, files.read_user_text(path))
    files.write_text(path, text)
    return count > 0
