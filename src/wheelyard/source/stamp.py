"""Write another name and version into a staged copy, so that its sdist keeps them for good."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.base import files
from wheelyard.base.errors import ConfigError
from wheelyard.config.project import Project, setup_call


def nightly_version(version: str, tag: str) -> str:
    return re.sub(r"\.dev\d+$", "", Version(version).public) + f".{tag}"


def follow_rename(requirement: str, old: str, new: str) -> str:
    """An extra that asks for the project's other extras must ask for them by the new name."""
    name = re.split(r"[^\w.-]", requirement.strip())[0]
    return (
        requirement.replace(name, new, 1)
        if canonicalize_name(name) == canonicalize_name(old)
        else requirement
    )


def apply(project: Project, copy: Path, name: str, old_version: str, version: str) -> dict[str, str]:
    """Edit the copy of the project. Gives the variables that its sdist must be built with."""
    from_git = bool(
        re.search(r"setuptools[-_]scm|hatch[-_]vcs|vcs[-_]versioning|use_scm_version", project.packaging_text)
    )
    from_git = from_git and not project.static_version
    values = {"name": name} if from_git else {"name": name, "version": version}
    if project.table("project"):
        _edit_pyproject(project, copy / "pyproject.toml", values)
    if (copy / "setup.py").is_file():
        _edit_setup(copy / "setup.py", project.name, values, add=not project.table("project"))
    for listed in project.config.nightly.version_files:
        if not _replace_version(copy / listed, old_version, version):
            where = project.where("nightly.version-files")
            raise ConfigError(
                f"{where}: {listed} does not hold the version {old_version}", "Remove it from the list."
            )
    for found in _version_files(project):
        _replace_version(copy / found, old_version, version)
    (copy / "PKG-INFO").unlink(missing_ok=True)
    return {"SETUPTOOLS_SCM_PRETEND_VERSION": version}


def _edit_pyproject(project: Project, path: Path, values: dict[str, str]) -> None:
    import tomlkit

    document: Any = tomlkit.parse(files.read_user_text(path)).unwrap()
    table, tools = document["project"], document.get("tool", {})
    table.update(values)
    for extra in table.get("optional-dependencies", {}).values():
        extra[:] = [follow_rename(str(item), project.name, values["name"]) for item in extra]
    if "version" in values and "version" in table.get("dynamic", []):
        table["dynamic"].remove("version")
        tools.get("scikit-build", {}).get("metadata", {}).pop("version", None)
        tools.get("setuptools", {}).get("dynamic", {}).pop("version", None)
        providers = tools.get("dynamic-metadata", [])
        for provider in [item for item in providers if item.get("field") == "version"]:
            providers.remove(provider)
    # scikit-build-core finds the package by the project's name.
    package = re.sub(r"[-.]", "_", project.name)
    folders = [
        f"{top}{package}" for top in ("src/", "python/", "") if (project.root / top / package).is_dir()
    ]
    by_name = "packages" not in project.table("tool", "scikit-build", "wheel")
    if folders and by_name and "scikit_build_core.build" in project.build_system["build-backend"]:
        document.setdefault("tool", {}).setdefault("scikit-build", {}).setdefault("wheel", {})["packages"] = (
            folders[:1]
        )
    files.write_text(path, tomlkit.dumps(document))


def _edit_setup(path: Path, old_name: str, values: dict[str, str], *, add: bool) -> None:
    source = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    call = setup_call(source)
    if not call:
        return
    call.keywords = [keyword for keyword in call.keywords if keyword.arg not in values]
    if add:
        call.keywords += [ast.keyword(key, ast.Constant(value)) for key, value in values.items()]
    for keyword in (keyword for keyword in call.keywords if keyword.arg == "extras_require"):
        for node in ast.walk(keyword.value):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "[" in node.value:
                node.value = follow_rename(node.value, old_name, values["name"])
    lines = source.splitlines(keepends=True)
    start = sum(map(len, lines[: call.lineno - 1])) + call.col_offset
    end = sum(map(len, lines[: (call.end_lineno or 1) - 1])) + (call.end_col_offset or 0)
    path.write_bytes(source[:start] + ast.unparse(call).encode() + source[end:])


def _version_files(project: Project) -> Iterator[str]:
    """Python files that the version is read from, so that `__version__` agrees with the metadata."""
    providers = [
        project.table("tool", "scikit-build", "metadata", "version"),
        project.table("tool", "hatch", "version"),
    ]
    providers += [
        item for item in project.table("tool").get("dynamic-metadata", []) if item.get("field") == "version"
    ]
    named = [provider.get("input") or provider.get("path") or "" for provider in providers]
    yield from (name for name in named if name.endswith(".py"))
    dynamic = project.table("tool", "setuptools", "dynamic", "version")
    yield from [dynamic["file"]] if isinstance(dynamic.get("file"), str) else dynamic.get("file", [])
    if module := dynamic.get("attr", "").rpartition(".")[0].replace(".", "/"):
        yield from (f"{top}{module}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))


def _replace_version(path: Path, old: str, new: str) -> bool:
    with contextlib.suppress(FileNotFoundError):
        text, count = re.subn(rf"(?<![\d.]){re.escape(old)}(?![\w.])", new, files.read_user_text(path))
        files.write_text(path, text)
        return count > 0
    return False
