"""Keep the result of GCC's link-time optimisation in ccache.

The linker always runs, so it alone decides which libraries and symbols a link takes. It then hands GCC's
`lto-wrapper` a list of objects and their symbols' resolution, and gets back machine code. That step searches for
nothing, so it can be cached. `main` is the program that stands in for `lto-wrapper`.

pybind11 turns link-time optimisation on. Without this cache, that step takes most of an unchanged module's build time.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from . import commands, compilation, launcher

_REAL = "WHEELYARD_LTO_WRAPPER"
_CALL = "WHEELYARD_LTO_CALL"
_RESOLUTION = "-fresolution="
_KIND_OF_OUTPUT = "-flinker-output="
# The header of an archive's member ends with its size in ten digits, and two more bytes.
_END_OF_HEADER = 12
_WRITES_OTHER_FILES = re.compile(r"-(Wa,|save-temps|gsplit-dwarf|-coverage|ftest-coverage|fstack-usage)")
# GCC looks for its own programs in a `-B` folder first. CMake's trial links are not worth caching.
_LAUNCHER = """\
#!/bin/sh
case " $* " in *" -o cmTC_"*) ;; *" -flto"*)
    {real}=$("$1" -print-prog-name=lto-wrapper 2>/dev/null)
    case ${real} in /*) export {real}; set -- "$@" -B{folder}/; esac
esac
exec "$@"
"""


def scripts(job_folder: Path, ccache: str) -> dict[str, str]:
    """Return the text of each script, by its name in `folder`.

    The script `launcher` goes in front of a link command.
    """
    return {
        "launcher": _LAUNCHER.format(real=_REAL, folder=shlex.quote(str(folder(job_folder)))),
        "lto-wrapper": commands.script_calling(
            job_folder, __name__, "through-cache", str(job_folder), ccache
        ),
        "optimise": commands.script_calling(job_folder, __name__, "optimise"),
    }


def folder(job_folder: Path) -> Path:
    """Return the folder of the scripts, where GCC is told to look for `lto-wrapper` first."""
    return job_folder / "lto"


def main() -> None:
    if sys.argv[1] == "optimise":
        sys.exit(_optimise(Path(sys.argv[sys.argv.index("-o") + 1])))
    sys.exit(_through_cache(Path(sys.argv[2]), sys.argv[3], sys.argv[4:]))


def _through_cache(job_folder: Path, ccache: str, arguments: list[str]) -> int:
    """Run `lto-wrapper` through ccache.

    To ccache, a list of the inputs is a preprocessed source, and an archive of the outputs is its object.
    """
    inputs = _describe_inputs(job_folder, arguments)
    if not inputs:
        return subprocess.call([os.environ[_REAL], *arguments])
    env = dict(os.environ, CCACHE_NODIRECT="1", CCACHE_COMPILERCHECK="none")
    env.pop("CCACHE_DISABLE", None)
    # GCC sets these to folders of this machine and this job, and ccache would hash them.
    folders = {name: env.pop(name) for name in ("COMPILER_PATH", "GCC_EXEC_PREFIX") if name in env}
    env[_CALL] = json.dumps([arguments, folders])
    with tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch, "link-time.i"), Path(scratch, "link-time.o")
        source.write_text(hashlib.sha256(repr(inputs).encode()).hexdigest())
        compiler = folder(job_folder) / "optimise"
        code = subprocess.call([ccache, str(compiler), "-c", str(source), "-o", str(result)], env=env)
        if not code:
            _hand_to_linker(result)
    return code


def _describe_inputs(job_folder: Path, arguments: list[str]) -> list[str]:
    """Return everything that the optimisation depends on, or an empty list if that is unknown."""
    words = list(compilation.expanded(arguments))
    resolutions = [word[len(_RESOLUTION) :] for word in words if word.startswith(_RESOLUTION)]
    others = [word for word in words if not word.startswith(_RESOLUTION)]
    objects = [word for word in others if not word.startswith(_KIND_OF_OUTPUT)]
    options = os.environ["COLLECT_GCC_OPTIONS"].replace(f"'-B' '{folder(job_folder)}/'", "")
    if len(resolutions) != 1 or any(word.startswith("-") for word in objects):
        return []
    if os.environ.get("COLLECT_AS_OPTIONS") or any(map(_WRITES_OTHER_FILES.match, shlex.split(options))):
        return []
    if compilation.uses_unseen_files(shlex.split(options)):
        return []
    object_hashes = list(map(_hash, objects))
    if not all(launcher.is_self_contained(str(job_folder), sha256) for sha256 in object_hashes):
        return []

    texts = [options, *others, str(Path.cwd()), os.fsdecode(Path(resolutions[0]).read_bytes())]
    hashes = [*map(_hash, _programs()), *object_hashes]
    return [*(text.replace(str(job_folder), ".") for text in texts), *hashes]


def _programs() -> list[str]:
    driver = os.environ["COLLECT_GCC"]
    asked = [subprocess.check_output([driver, f"-print-prog-name={name}"]) for name in ("lto1", "as")]
    names = [driver, os.environ[_REAL], *(os.fsdecode(name).rstrip("\n") for name in asked)]
    return [__file__, *(shutil.which(name) or name for name in names)]


def _hash(name: str) -> str:
    """Return the hash of a file, or of an archive's member that is named by its offset.

    A hash of the whole archive would change with its timestamps.
    """
    match = re.fullmatch(r"(.*)@0x([0-9a-f]+)", name)
    if not match:
        return commands.sha256(Path(name)).hex()
    with Path(match[1]).open("rb") as archive:
        archive.seek(int(match[2], 16) - _END_OF_HEADER)
        size = int(archive.read(_END_OF_HEADER)[:-2])
        return hashlib.sha256(archive.read(size)).hexdigest()


def _optimise(result: Path) -> int:
    """Run the real `lto-wrapper`, and pack its objects in `result`. ccache calls this function as its compiler."""
    arguments, folders = json.loads(os.environ[_CALL])
    command = [os.environ[_REAL], *arguments]
    done = subprocess.run(command, env={**os.environ, **folders}, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        return 1
    with zipfile.ZipFile(result, "w") as archive:
        for number, name in enumerate(os.fsdecode(done.stdout).splitlines()):
            archive.write(name, str(number))
            Path(name).unlink()
    return 0


def _hand_to_linker(result: Path) -> None:
    """Unpack the optimised objects and print their paths.

    The linker reads the paths, and deletes the files afterwards.
    """
    with zipfile.ZipFile(result) as archive:
        for name in archive.namelist():
            with archive.open(name) as member, tempfile.NamedTemporaryFile(suffix=".o", delete=False) as copy:
                shutil.copyfileobj(member, copy)
            sys.stdout.buffer.write(os.fsencode(copy.name) + b"\n")
