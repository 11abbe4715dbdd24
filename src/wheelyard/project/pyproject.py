"""Read a project's `[tool.wheelyard]`, its `[tool.cibuildwheel]`, and what its packaging files say without being run."""

from __future__ import annotations

import ast
import configparser
import contextlib
import functools
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wheelyard.base import files, terminal
from wheelyard.base.errors import ConfigError
from wheelyard.project import reader
from wheelyard.project.config import BUILT_IN_REPOSITORIES, Config

_LEGACY_BUILD = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}
_SIGNS_OF_A_PROJECT = ("pyproject.toml", "setup.py", "CMakeLists.txt")
CIBUILDWHEEL_FILES = ("cibuildwheel.toml", ".cibuildwheel.toml")
# Current cibuildwheel refuses this key. Dropping it is safe, since it only selected Pythons.
FREE_THREADED_KEY = "free-threaded-support"


@dataclass(frozen=True)
class Project:
    """A folder with `pyproject.toml`, `setup.py` or `CMakeLists.txt`, and its settings."""

    root: Path
    config: Config
    pyproject: dict[str, Any]
    docs_root: Path
    """The folder that the paths in `[tool.wheelyard.docs]` are relative to."""

    def where(self, key: str) -> str:
        """Return the file and the dotted name of a config key, to start a message with."""
        return f"{terminal.short(self.root / 'pyproject.toml')}: tool.wheelyard.{key}".rstrip(".")

    def table(self, *path: str) -> dict[str, Any]:
        """Return a table of `pyproject.toml`, or an empty table if it is not there."""
        return _table_at(self.pyproject, *path)

    @functools.cached_property
    def name(self) -> str:
        """The distribution's name, or an empty string if only a build can tell."""
        return self._metadata("name", "name")

    @property
    def static_version(self) -> str | None:
        version = self.table("project").get("version")
        return str(version) if version else None

    @functools.cached_property
    def requires_python(self) -> str:
        return self._metadata("requires-python", "python_requires")

    @property
    def build_system(self) -> dict[str, Any]:
        return _LEGACY_BUILD | self.table("build-system")

    @property
    def default_repository(self) -> str:
        """The index for `publish` and `compare`: `default-repository`, or else `pypi`.

        A project with its own index may be private, so without `default-repository` this raises.
        """
        own = [name for name in self.config.repositories if name not in BUILT_IN_REPOSITORIES]
        if own and not self.config.default_repository:
            raise ConfigError(
                f"{self.where('repositories')}: the project has {', '.join(own)}, so the index must be named",
                f'Pass --repository {own[0]}, or set default-repository = "{own[0]}". For PyPI, the name is pypi.',
            )
        return self.config.default_repository or "pypi"

    @property
    def source_root(self) -> Path:
        return (self.root / self.config.source.root).resolve()

    @functools.cached_property
    def presets_folder(self) -> Path:
        """The folder of the CMake project that the presets configure."""
        if named := self.config.source.presets:
            folder = (self.root / named).resolve()
            if not folder.is_relative_to(self.source_root) or not folder.is_dir():
                message = f"{self.where('source.presets')}: {named} is no folder of the source"
                raise ConfigError(message, "Correct it, or set `source.root` to a parent of both.")
            return folder
        source_dir = str(self.table("tool", "scikit-build", "cmake").get("source-dir", "."))
        nearest_first = [
            [self.root],
            [(self.root / source_dir).resolve()],
            [self.source_root],
            self.root.glob("*"),
            self.source_root.glob("*"),
        ]
        for folders in nearest_first:
            found = [folder for folder in folders if any(folder.glob("CMake*Presets.json"))]
            if len(found) == 1 and found[0].is_relative_to(self.source_root):
                return found[0]
        return self.root

    @functools.cached_property
    def packaging_text(self) -> str:
        """The text of everything that configures the Python build, to search for facts that have no standard key."""
        tools = {name: table for name, table in self.table("tool").items() if name != "wheelyard"}
        names = (
            ["meson.build"] if self.build_system["build-backend"] == "mesonpy" else ["setup.py", "setup.cfg"]
        )
        scripts = [path for name in names if (path := self.root / name).is_file()]
        texts = [path.read_text("utf-8", "replace") for path in scripts]
        return "\n".join([repr(self.build_system), repr(tools), *texts])

    def _metadata(self, standard: str, legacy: str) -> str:
        """Return the `standard` key of `[project]`, or else the `legacy` key of setup.py or setup.cfg."""
        if value := self.table("project").get(standard):
            return str(value)
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
            value = _setup_keywords((self.root / "setup.py").read_bytes()).get(legacy)
            if isinstance(value, ast.Constant):
                return str(value.value)
        parser = configparser.ConfigParser(interpolation=None)
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(self.root / "setup.cfg", "utf-8-sig")
        return parser.get("metadata" if legacy == "name" else "options", legacy, fallback="")


def load(root: Path, noxfile_folder: Path | None = None) -> Project:
    """Read the project in a folder. A pyproject.toml beside the noxfile may hold the `ci` and `docs` tables."""
    path = root / "pyproject.toml"
    if not any((root / name).is_file() for name in _SIGNS_OF_A_PROJECT):
        raise ConfigError(
            f"{root} has no pyproject.toml, setup.py or CMakeLists.txt",
            "Give wheelyard.register() the project's folder, relative to the noxfile.",
        )
    unconfigured = Project(root, Config(), read_toml(path) if path.is_file() else {}, root)
    _refuse_misspelt_table(unconfigured)
    config = reader.read(Config, unconfigured.table("tool").get("wheelyard", {}), unconfigured.where(""))
    project = Project(root, config, unconfigured.pyproject, root)
    if noxfile_folder and noxfile_folder != root and (noxfile_folder / "pyproject.toml").is_file():
        project = _with_repository_tables(project, noxfile_folder)
    if not root.is_relative_to(project.source_root):
        raise ConfigError(
            f"{project.where('source.root')}: it must hold the project", 'Use a parent, as in "..".'
        )
    requires = project.build_system["requires"]
    if not isinstance(requires, list) or not all(isinstance(item, str) for item in requires):
        message = f"{terminal.short(path)}: build-system.requires: expected list of string"
        raise ConfigError(message, 'Write it like ["scikit-build-core"].')
    return project


def read_toml(path: Path) -> dict[str, Any]:
    text = files.read_user_text(path)
    if "\n" not in text:  # classic Mac line endings
        text = text.replace("\r", "\n")
    try:
        return tomllib.loads(text, parse_float=reader.WrittenFloat)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{terminal.short(path)}: invalid TOML: {error}", "Correct that line.") from None
    except RecursionError:
        raise ConfigError(f"{terminal.short(path)}: a value is nested too deeply", "Flatten it.") from None


def setup_call(source: bytes) -> ast.Call | None:
    """Return the call of `setup()` in the source of a setup.py."""
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return next((call for call in calls if ast.unparse(call.func).rpartition(".")[2] == "setup"), None)


def cibuildwheel_file(project: Project) -> Path:
    """Return the file that has `[tool.cibuildwheel]`: one of `CIBUILDWHEEL_FILES`, or else pyproject.toml."""
    for name in CIBUILDWHEEL_FILES:
        path = project.root / name
        if path.is_file() and _table_at(read_toml(path), "tool", "cibuildwheel"):
            return path
    return project.root / "pyproject.toml"


def cibuildwheel_table(project: Project) -> dict[str, Any]:
    path = cibuildwheel_file(project)
    document = read_toml(path) if path.name in CIBUILDWHEEL_FILES else project.pyproject
    return _table_at(document, "tool", "cibuildwheel")


def cibuildwheel_text(table: dict[str, Any]) -> str:
    """Return a `[tool.cibuildwheel]` table as TOML text, without the obsolete key that cibuildwheel refuses."""
    import tomlkit

    accepted = {key: value for key, value in table.items() if key != FREE_THREADED_KEY}
    return tomlkit.dumps({"tool": {"cibuildwheel": accepted}})


def _setup_keywords(source: bytes) -> dict[str | None, ast.expr]:
    call = setup_call(source)
    return {keyword.arg: keyword.value for keyword in call.keywords} if call else {}


def _with_repository_tables(project: Project, noxfile_folder: Path) -> Project:
    outer = Project(noxfile_folder, Config(), read_toml(noxfile_folder / "pyproject.toml"), noxfile_folder)
    tables = {name: table for name in ("ci", "docs") if (table := outer.table("tool", "wheelyard", name))}
    read = reader.read(Config, tables, outer.where(""))
    config = replace(project.config, **{name: getattr(read, name) for name in tables})
    return replace(project, config=config, docs_root=noxfile_folder if "docs" in tables else project.root)


def _refuse_misspelt_table(project: Project) -> None:
    import difflib

    tables = [f"tool.{name}" for name in project.table("tool") if name != "wheelyard"]
    tables += [
        f"{top}.wheelyard" for top in project.pyproject if top != "tool" and project.table(top, "wheelyard")
    ]
    if near_misses := difflib.get_close_matches("tool.wheelyard", tables, n=1, cutoff=0.88):
        shown = terminal.short(project.root / "pyproject.toml")
        raise ConfigError(f"{shown}: unknown table [{near_misses[0]}]", 'Did you mean "tool.wheelyard"?')


def _table_at(document: dict[str, Any], *path: str) -> dict[str, Any]:
    found: Any = document
    for name in path:
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}
