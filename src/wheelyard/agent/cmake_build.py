"""Run CMake for a project that has no build backend: configure, check, build, pack, and collect the wheel.

A large project compiles for hours, so whatever would fail afterwards is looked for as soon as CMake has configured.
"""

from __future__ import annotations

import difflib
import functools
import json
import os
import re
import shlex
import shutil
import zipfile
from pathlib import Path
from typing import Any, Collection, Iterator, Mapping, Sequence

from . import commands, venv
from .job import CMakeBuild, Job, JobError

UNPACKED_LIBRARIES = "unpacked-libraries"
"""A subfolder of the job's folder, with the shared libraries that were built and not packed. The repair may bundle them."""
_API = ".cmake/api/v1"
_BINARY_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ")
# With any of these, a line may do without a program that it names, or find it in another way.
_SHELL_LOGIC = re.compile(r"\|\||[;`\n]|\$\(|\b(?:PYTHON)?PATH\b|&& (?:\.|source) ")
_PYTHON = re.compile(r"python[\d.]*t?(\.exe)?")
_IS_INSTALLED = (
    "import importlib.util, sys; del sys.path[0]; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
)
_MOST_LISTED = 8


class StepError(JobError):
    """A step of the build would fail, or has not made what it should."""


def run(job: Job, steps: CMakeBuild, arguments: Sequence[str], env: Mapping[str, str], output: str) -> str:
    """Carry out the steps, and return the name of the wheel that they left in `output`, or "" if they pack none."""
    tree = Path(job.folder, "build")
    commands.write(tree / _API / "query/client-wheelyard/codemodel-v2", "")
    commands.call(["cmake", "-S", steps.source, "-B", str(tree), "-G", "Ninja", *arguments], env, job.source)
    _check(job, steps, tree, env)
    if not steps.packs_wheel:
        commands.call(["cmake", "--build", str(tree)], env, job.source)
        commands.call(["cmake", "--install", str(tree)], env, job.source)
        return ""

    places = [Path(job.folder, "install")] if steps.component else [tree, Path(job.source)]
    earlier = _wheels_in(places)
    with venv.installing(job.settings, env) as (installer_env, _):  # packing often starts pip
        for target in steps.targets:
            commands.call(["cmake", "--build", str(tree), "--target", target], installer_env, job.source)
        if steps.command:
            commands.call_shell(steps.command, installer_env, str(tree))
        if steps.component:
            install = ["cmake", "--install", str(tree), "--component", steps.component]
            commands.call(install, installer_env, job.source)

    wheel = _choose_wheel(steps, places[0], _wheels_in(places) - earlier)
    _require_native_code(wheel)
    _offer_unpacked_libraries(tree, wheel, Path(job.folder, UNPACKED_LIBRARIES))
    shutil.move(str(wheel), Path(output, wheel.name))
    return wheel.name


def _check(job: Job, steps: CMakeBuild, tree: Path, env: Mapping[str, str]) -> None:
    """Raise if a configured build tree shows that the steps, or the audit after them, will fail."""
    outputs = {line.rpartition(": ")[0] for line in _ask_ninja(tree, env, "targets", "all")}
    for target in steps.targets:
        if target not in outputs:
            custom = [item["name"] for item in _replies(tree, "targets") if item["type"] == "UTILITY"]
            raise _unknown("target", target, custom)
    if steps.component:
        _require_component(tree, steps.component)
    for words in _simple_commands(steps.command):
        _require_script(job, words)

    lines = _ask_ninja(tree, env, "commands", *steps.targets)
    if steps.refused_flags:
        _refuse_flags(steps.refused_flags, lines)
    beginnings = {tuple(words[:3]) for line in [*lines, steps.command] for words in _simple_commands(line)}
    for missing in sorted({_lacks(words, env) for words in beginnings}):
        if missing and not _is_the_projects(job, missing, outputs):
            raise StepError(f"the build runs {missing}, which is not installed. Add it to `build-requires`.")


def _require_component(tree: Path, component: str) -> None:
    installers = [item for folder in _replies(tree, "directories") for item in folder["installers"]]
    components = {item["component"] for item in installers}
    takes_any = any(item.get("isForAllComponents") for item in installers)
    if installers and component not in components and not takes_any:
        raise _unknown("component", component, components)


def _refuse_flags(pattern: str, lines: Sequence[str]) -> None:
    for line in lines:
        if " -c " in line and (flag := re.search(rf" ({pattern}) ", line)):
            raise StepError(
                f"the build compiles with {flag[1]}, which the audit refuses as march-native. "
                "Turn off the option that adds it, in `defines`."
            )


def _ask_ninja(tree: Path, env: Mapping[str, str], *tool: str) -> list[str]:
    output = commands.output(["cmake", "--build", str(tree), "--", "-t", *tool], env)
    return output.splitlines()


def _replies(tree: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Yield what CMake's file API says of each of the `targets` or, from CMake 3.21 on, the `directories`."""
    folder = tree / _API / "reply"
    index = json.loads(max(folder.glob("index-*.json")).read_bytes())
    model = json.loads((folder / index["reply"]["client-wheelyard"]["codemodel-v2"]["jsonFile"]).read_bytes())
    for item in model["configurations"][0][kind]:
        if "jsonFile" in item:
            yield json.loads((folder / item["jsonFile"]).read_bytes())


def _unknown(key: str, name: str, known: Collection[str]) -> StepError:
    nearest = difflib.get_close_matches(name, known, _MOST_LISTED, cutoff=0)
    return StepError(
        f'`cmake-wheel.{key}`: CMake has no {key} "{name}". It has {", ".join(nearest) or "no custom one"}. '
        "If an option adds it, set that in `defines`."
    )


def _simple_commands(line: str) -> Iterator[list[str]]:
    """Yield the words of each command in a POSIX shell's line, if the line is only commands that must all succeed."""
    is_compilation = " -c " in line and " && " not in line
    if os.name == "nt" or is_compilation or _SHELL_LOGIC.search(line):
        return
    try:
        words = shlex.split(line, comments=True)
    except ValueError:
        return
    command: list[str] = []
    for word in [*words, "&&"]:
        if word != "&&":
            command.append(word)
        elif command:
            yield command
            command = []


def _lacks(words: Sequence[str], env: Mapping[str, str]) -> str:
    """Return the program that a command runs, or the module of its `python -m`, if that is not installed, or else ""."""
    program = words[0]
    if not shutil.which(program, path=env["PATH"]):
        is_bare_name = re.fullmatch(
            r"[\w.+-]+", program
        )  # a path may be that of a program that is yet to be built
        return program if is_bare_name and not _is_built_in(program) else ""
    if not _PYTHON.fullmatch(Path(program).name) or len(words) < 3 or words[1] != "-m":
        return ""
    module = words[2]
    return "" if commands.succeeds([program, "-c", _IS_INSTALLED, module.partition(".")[0]], env) else module


@functools.lru_cache(maxsize=None)
def _is_built_in(name: str) -> bool:
    """Return whether a name, such as `cd`, is the shell's own."""
    return commands.succeeds(["/bin/sh", "-c", f"command -v {name}"], {"PATH": os.devnull})


def _is_the_projects(job: Job, name: str, outputs: Collection[str]) -> bool:
    """Return whether the project has a Python module of some name, or builds a program or a module of that name."""
    path = name.replace(".", "/")
    endings = (f"/{name}", f"/{path}.py", f"/{path}/__main__.py")
    folders = [Path(job.folder, "src"), Path(job.folder, "build")]
    modules = [file.as_posix() for folder in folders for file in folder.rglob("*.py")]
    return any(f"/{file}".endswith(endings) for file in [*outputs, *modules])


def _require_script(job: Job, words: Sequence[str]) -> None:
    """Raise if `cmake-wheel.command` has Python run a script that the source lacks."""
    if not _PYTHON.fullmatch(Path(words[0]).name) or not words[1:]:
        return
    if words[1].startswith(f"{job.source}/") and not Path(words[1]).exists():
        name = os.path.relpath(words[1], job.source)
        raise StepError(f"`cmake-wheel.command`: the project has no {name}. Correct the path.")


def _wheels_in(folders: Sequence[Path]) -> set[Path]:
    return {path for folder in folders for path in folder.rglob("*.whl")}


def _choose_wheel(steps: CMakeBuild, top: Path, made: Collection[Path]) -> Path:
    """Return the one wheel that `cmake-wheel.path` matches in `top` or, with no path, the one wheel that was made."""
    wheels = list(top.glob(steps.path) if steps.path else made)
    if len(wheels) == 1:
        return wheels[0]
    if not made:
        raise StepError(
            "the build made no wheel. Name the step that packs it in `cmake-wheel`: a `target`, a `command` "
            "or a `component`."
        )
    names = sorted(Path(os.path.relpath(path, top)).as_posix() for path in made)
    problem = f"{steps.path} matches {len(wheels)}" if steps.path else "it is not set"
    raise StepError(
        f"`cmake-wheel.path` must match one wheel, but {problem}. The build made {', '.join(names[:_MOST_LISTED])}."
    )


def _require_native_code(wheel: Path) -> None:
    try:
        archive = zipfile.ZipFile(wheel)
    except zipfile.BadZipFile:
        raise StepError(f"{wheel.name} is not a wheel. Check `cmake-wheel.path`.") from None
    with archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                if member.read(4).startswith(_BINARY_MAGIC):
                    return
    raise StepError(
        f"{wheel.name} has no native code. To compile before packing, put that first in `cmake-wheel.target`, "
        'as in ["all", "pack"].'
    )


def _offer_unpacked_libraries(tree: Path, wheel: Path, folder: Path) -> None:
    """Copy the build's shared libraries that a wheel lacks to a folder, under all their names.

    A binary from the build tree finds them by a relative path, which no longer holds in the wheel.
    """
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.rpartition("/")[2] for name in archive.namelist()}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for target in _replies(tree, "targets"):
        if target["type"] != "SHARED_LIBRARY":
            continue
        library = (tree / target["artifacts"][0]["path"]).resolve()
        for path in library.parent.glob("*"):
            if path.resolve() == library and path.name not in packed:
                shutil.copyfile(path, folder / path.name)
