"""Recognise a project that CMake builds with no build backend, and propose the `cmake-wheel` table that packs it."""

from __future__ import annotations

import ast
import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wheelyard.adopt import cmake_code
from wheelyard.adopt.cmake_code import Call
from wheelyard.adopt.preset_choice import FOR_PYTHON
from wheelyard.project import source
from wheelyard.project.pyproject import Project

_PACKS = re.compile(r"\bpip3? wheel\b|\bbdist_wheel\b|-m build\b|\bwheel pack\b|\.whl\b")
_NAMED_FOR_WHEELS = re.compile(r"(?i)(^|[-_])(wheels?|whl)($|[-_])")
_RUNS_MODULE = re.compile(r"-m (build|auditwheel)\b")
_FROM_PYPI = ("nanobind", "pybind11")
# The strings of a setup.py that compiles, and of one that only packs what is compiled already.
_COMPILES = re.compile(r"(?i)cmake(\.exe| .*)?|\S+\.(c|cc|cpp|cxx|cu|pyx|i)")
_BINARY = re.compile(r"\S*\.(so|pyd)\S*")


@dataclass(frozen=True)
class Proposal:
    """What `init` can tell of a project that needs `cmake-wheel`."""

    folder: str
    """The folder of the top CMakeLists.txt, from the project's folder."""
    steps: dict[str, str | list[str]]
    """The keys of `cmake-wheel`. There are none if no packing step was found."""
    evidence: str
    """The file and line that the steps were read from."""
    options: list[str]
    """The CMake options that seem to add the bindings or the wheel, and are off by default."""
    build_requires: list[str]
    packs_with_pip: bool
    version_files: list[str]

    def report(self) -> Iterator[str]:
        """Yield the lines that `init` prints about the proposal."""
        yield "The project has no build backend, so CMake builds the wheels, as `cmake-wheel` says."
        if self.steps:
            yield f"Guessed its {' and '.join(self.steps)} from {self.evidence}. Check that."
        else:
            yield "Found no step that packs a wheel. Set `cmake-wheel.target`, `command` or `component`."


def propose(project: Project) -> Proposal | None:
    """Return a proposal for a project, or None if it has a build backend or no CMakeLists.txt."""
    has_setup = (project.root / "setup.py").is_file()
    if project.table("build-system").get("build-backend") or (has_setup and not _setup_only_packs(project)):
        return None
    candidates = [project.presets_folder, project.root, project.root / "cmake"]
    top = next((folder for folder in candidates if (folder / "CMakeLists.txt").is_file()), None)
    if not top:
        return None
    tree = source.scan(project, project.root / "wheelhouse")
    submodules = tuple(f"{name}/" for name in tree.submodules)
    calls = cmake_code.read(tree.root, (name for name in tree.files if not name.startswith(submodules)))
    folder = top.relative_to(project.root).as_posix()
    steps, evidence = _steps_in_cmake(calls) or _command(calls, folder, has_setup=has_setup)
    return Proposal(
        folder=folder,
        steps=steps,
        evidence=evidence,
        options=_options(calls),
        build_requires=_build_requires(calls),
        packs_with_pip=any(re.search(r"\bpip3? wheel\b", call.text) for call in calls),
        version_files=_version_files(project, calls),
    )


def _setup_only_packs(project: Project) -> bool:
    """Return whether setup.py names compiled files, and neither sources nor CMake."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        nodes = ast.walk(ast.parse((project.root / "setup.py").read_bytes()))
        texts = [
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        uses_cmake = re.search(r"skbuild|CMakeExtension", project.packaging_text)
        return (
            any(map(_BINARY.fullmatch, texts)) and not uses_cmake and not any(map(_COMPILES.fullmatch, texts))
        )
    return False


def _steps_in_cmake(calls: Sequence[Call]) -> tuple[dict[str, str | list[str]], str] | None:
    """Return the keys for the target and the install component that seem to make the wheel, and where they are."""
    targets = {
        call.arguments[0]: call for call in calls if call.command == "add_custom_target" and call.arguments
    }
    components = {call.value_of("COMPONENT"): call for call in calls if call.command == "install"}
    steps: dict[str, str | list[str]] = {}
    places = []
    if target := _one_that_packs(targets):
        steps["target"] = ["all", target]  # a packing target seldom depends on all that it packs
        places.append(targets[target].place)
    if component := _one_that_packs(components):
        steps["component"] = component
        places.append(components[component].place)
    return (steps, " and ".join(places)) if steps else None


def _one_that_packs(calls: dict[str, Call]) -> str:
    """Return the first name whose call packs or handles a wheel, or else the first that is named for wheels, or ""."""
    names = [name for name in calls if name and "$" not in name]
    by_call = [name for name in names if _PACKS.search(calls[name].text)]
    return next(iter([*by_call, *filter(_NAMED_FOR_WHEELS.search, names)]), "")


def _command(calls: Sequence[Call], top: str, *, has_setup: bool) -> tuple[dict[str, str | list[str]], str]:
    """Return the key for a command that runs the setup.py which CMake writes, or else the project's, and its source."""
    for call in calls:
        if call.command == "configure_file" and len(call.arguments) > 1:
            folder, name = posixpath.split(cmake_code.in_build_tree(call.arguments[1], call, top))
            if name == "setup.py":
                change_folder = f"cd {folder} && " if folder else ""
                return {"command": f"{change_folder}python setup.py bdist_wheel"}, call.place
    return ({"command": "python {project}/setup.py bdist_wheel"}, "setup.py") if has_setup else ({}, "")


def _options(calls: Sequence[Call]) -> list[str]:
    options = [call.arguments for call in calls if call.command == "option" and call.arguments]
    off = [name for name, *rest in options if rest[1:] in ([], ["OFF"])]
    return list(dict.fromkeys(filter(FOR_PYTHON.fullmatch, off)))


def _build_requires(calls: Sequence[Call]) -> list[str]:
    """Return the Python packages that CMake looks for or runs, and does not fetch."""
    fetched = " ".join(
        call.text for call in calls if call.command in ("fetchcontent_declare", "add_subdirectory")
    )
    wanted = []
    for call in calls:
        if call.command == "find_package":
            wanted += [name for name in _FROM_PYPI if call.arguments[:1] == [name] and name not in fetched]
            wanted += ["numpy"] if "NumPy" in call.arguments else []
        elif call.command.startswith("add_custom_"):
            wanted += _RUNS_MODULE.findall(call.text)
    return list(dict.fromkeys(wanted))


def _version_files(project: Project, calls: Sequence[Call]) -> list[str]:
    """Return the top-level files that are named like VERSION, and that CMake reads."""
    read = " ".join(call.text for call in calls if call.command == "file")
    names = sorted(path.name for path in project.root.iterdir() if path.is_file())
    return [name for name in names if re.fullmatch(r"(?i)version(_\w+)?(\.txt)?", name) and name in read]
