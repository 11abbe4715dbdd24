"""The parts of a wheel that must load: its modules, scripts, entry points and libraries, read without running any."""

from __future__ import annotations

import ast
import enum
import functools
import itertools
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wheelyard.audit import contents, python_code, symbols
from wheelyard.audit.contents import Contents
from wheelyard.base import files
from wheelyard.base.memo import Memo
from wheelyard.project.ownership import Ownership

_SCRIPT_GROUPS = ("console_scripts", "gui_scripts")
_TARGET = re.compile(r"(?P<module>[\w.]+)\s*(:\s*(?P<attribute>[\w.]+))?\s*(?P<extras>\[.*])?")
_LARGEST_SCRIPT = 1 << 20
_LOADABLE = re.compile(r"(?i)\.(so(\.\d+)*|dylib|dll)$")


class Need(enum.IntEnum):
    """How surely a user needs a part to load. The less surely, the more kinds of failure are excused."""

    ON_SOME_SYSTEMS = 1
    """The wheel's code imports it only under a condition, or catches the failure."""
    ON_DEMAND = 2
    """Only functions import it, or nothing does and it is private, a script or another program's plugin."""
    ALWAYS = 3


@dataclass(frozen=True)
class Part:
    """One thing for load_check.py to try."""

    file: str
    """The installed path that a finding names."""
    action: Literal["import", "command", "script", "library", "version"]
    arguments: tuple[str, ...]
    need: Need = Need.ALWAYS
    entry_point: str = ""


@dataclass(frozen=True)
class _Code:
    """What reading one module shows."""

    imports: tuple[tuple[str, python_code.Context], ...] = ()
    opening_imports: str = ""
    """The import statements before anything else that the module does."""
    may_act: bool = True
    """Whether importing the module may run a program."""
    has_main_block: bool = False


# A project's wheels for different Pythons mostly have the same modules.
_codes: Memo[tuple[str, int, int], _Code] = Memo()
_libraries: Memo[str, list[Part]] = Memo()


def of_wheel(wheel: Path, ownership: Ownership) -> list[Part]:
    """Return all of a wheel's parts. Its list of files can be large, so each step reads that and lets it go."""
    native = libraries(wheel, ownership)
    entry_points, scripts = _entry_points_and_scripts(wheel)
    modules = _modules(_read_modules(wheel, ownership), entry_points)
    return [*modules, *entry_points, *scripts, *native]


def imports_by_file(
    wheel: Path, ownership: Ownership
) -> dict[str, tuple[tuple[str, python_code.Context], ...]]:
    """Return what each of a wheel's modules imports, and on what conditions. Scripts and data are left out."""
    codes = _read_modules(wheel, ownership)
    return {part.file: codes[part.file].imports for part in _modules(codes, []) if part.action == "import"}


def libraries(wheel: Path, ownership: Ownership) -> list[Part]:
    """Return the shared libraries and native modules that are installed in site-packages.

    A library that a repair tool bundled is left out, since loading the binary that needs it loads it too.
    """
    found = _libraries.get(files.sha256(wheel), functools.partial(_read_libraries, wheel))
    return [part for part in found if not ownership.is_for_tests(part.file)]


def _read_libraries(wheel: Path) -> list[Part]:
    packed = contents.read_binaries(wheel)
    paths = [contents.installed_path(name) for name in packed.members if _LOADABLE.search(name)]
    bundled = set(contents.bundled_libraries(paths))
    needed = symbols.not_among({contents.installed_path(name): binary for name, binary in packed.slices()})
    return [
        Part(path, "library", (path, *sorted(needed.get(path, ()))))
        for path in paths
        if path not in bundled and ".data/" not in path
    ]


def _entry_points_and_scripts(wheel: Path) -> tuple[list[Part], list[Part]]:
    packed = contents.read_metadata(wheel)
    return list(_entry_points(packed)), list(_installed_scripts(packed))


def _entry_points(packed: Contents) -> Iterator[Part]:
    for group, entries in packed.entry_points().items():
        is_script = group in _SCRIPT_GROUPS
        for name, target in entries.items():
            if match := _TARGET.fullmatch(target):
                attributes = match["attribute"].split(".") if match["attribute"] else []
                need = Need.ALWAYS if is_script and not match["extras"] else Need.ON_DEMAND
                yield Part(
                    name, "command" if is_script else "import", (match["module"], *attributes), need, target
                )
            elif is_script:
                yield Part(name, "command", (target,), entry_point=target)


def _installed_scripts(packed: Contents) -> Iterator[Part]:
    """Yield a part for each Python script that is installed as a command without being an entry point."""
    names = [
        name
        for name, member in packed.members.items()
        if ".data/scripts/" in name and member.file_size < _LARGEST_SCRIPT
    ]
    for name, text in zip(names, packed.texts(names), strict=True):
        if re.match(r"#!.*python", text):
            command = posixpath.basename(name)
            arguments = (command, "", _read_code(text, command).opening_imports, text)
            yield Part(command, "script", arguments, entry_point=command)


def _read_modules(wheel: Path, ownership: Ownership) -> dict[str, _Code]:
    codes = {}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            name = member.filename
            path = contents.installed_path(name)
            if path.endswith(".py") and python_code.module_name(path) and not ownership.is_for_tests(path):
                key = (path, member.CRC, member.file_size)
                codes[path] = _codes.get(key, functools.partial(_read_module, archive, name, path))
    return codes


def _read_module(archive: zipfile.ZipFile, name: str, path: str) -> _Code:
    return _read_code(archive.read(name).decode(errors="replace"), path)


def _read_code(text: str, path: str) -> _Code:
    tree = python_code.parse(text)
    if not tree:
        return _Code()
    imports = [
        (module, context)
        for node, context in python_code.statements(tree.body)
        for module in python_code.imported_by(node, path)
        # A private module may be for type checkers alone. A public one is for users too.
        if not context.is_for_type_checkers or module.rpartition(".")[2].startswith("_")
    ]
    opening = list(itertools.takewhile(lambda node: not python_code.acts(node), tree.body))
    statements = [ast.unparse(node) for node in opening if isinstance(node, (ast.Import, ast.ImportFrom))]
    return _Code(
        imports=tuple(dict.fromkeys(imports)),
        opening_imports="\n".join(statements),
        may_act=len(opening) < len(tree.body),
        has_main_block=any(map(python_code.is_main_block, tree.body)),
    )


def _modules(codes: dict[str, _Code], entry_points: list[Part]) -> Iterator[Part]:
    """Yield a part for each module. One that nothing imports and that may be a program is never run."""
    by_name = {python_code.module_name(path): code for path, code in codes.items()}
    imported = {
        name
        for importer, code in by_name.items()
        for name, _ in code.imports
        if not _is_within(importer, name)
    }
    needs = _needs(by_name, imported, entry_points)
    for path, code in codes.items():
        name = python_code.module_name(path)
        if name not in imported and _is_data(path, codes):
            continue
        is_library = name in imported or path.endswith("/__init__.py") or not code.may_act
        if is_library and not name.endswith("__main__"):
            yield Part(path, "import", (name,), needs[name])
        else:
            package = posixpath.dirname(path).replace("/", ".")
            yield Part(
                path, "script", (path, package, code.opening_imports), min(needs[name], Need.ON_DEMAND)
            )


def _needs(codes: dict[str, _Code], imported: set[str], entry_points: list[Part]) -> dict[str, Need]:
    """Return how surely each module is needed, starting from those that only a user would import."""
    needs: dict[str, Need] = {}
    by_entry_point = {part.arguments[0]: part.need for part in entry_points}
    for name in sorted(codes, key=lambda name: name.count(".")):
        package, _, last = name.rpartition(".")
        if name in by_entry_point:
            _spread(codes, needs, name, by_entry_point[name])
        elif not package:
            _spread(codes, needs, name, Need.ALWAYS)
        elif name not in imported:
            is_for_users = not (last.startswith("_") or codes[name].has_main_block)
            own = Need.ALWAYS if is_for_users else Need.ON_DEMAND
            _spread(codes, needs, name, min(own, needs.get(package, own)))
    return {name: needs.get(name, Need.ON_DEMAND) for name in codes}


def _spread(codes: dict[str, _Code], needs: dict[str, Need], start: str, start_need: Need) -> None:
    """Raise the need for a module, and for all that it imports, directly or not."""
    pending = [(start, start_need)]
    while pending:
        name, need = pending.pop()
        if name not in codes or needs.get(name, 0) >= need:
            continue
        needs[name] = need
        for module, context in codes[name].imports:
            if context.is_guarded:
                pending.append((module, Need.ON_SOME_SYSTEMS))
            else:
                pending.append((module, min(need, Need.ON_DEMAND) if context.is_deferred else need))


def _is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def _is_data(path: str, codes: dict[str, _Code]) -> bool:
    """Return whether a file is in a folder with no `__init__.py` inside a package, as templates and samples are."""
    folders = itertools.accumulate(path.split("/")[:-1], posixpath.join)
    are_packages = [f"{folder}/__init__.py" in codes for folder in folders]
    return are_packages != sorted(are_packages)
