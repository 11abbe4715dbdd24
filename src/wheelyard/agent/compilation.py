"""Compute a compilation's cache key, by asking the compiler what the compilation depends on.

The key is a hash of the preprocessor's output. So a header that has appeared or hides another, a changed macro and a
time macro all show in it. Whatever would not show there makes the compilation uncacheable. `lookups.py` spares running
the preprocessor again on what it has seen.
"""

from __future__ import annotations

import codecs
import hashlib
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from . import lookups, processes

# With these options, the compiler looks for modules, other files or programs by itself, records its whole command line, or writes a
# file that ccache does not know of.
_UNSEEN_FILES = re.compile(
    r"-(B|wrapper|Xassembler|Wa(,-[^,]*)*,[^-]|[fg]record-command-line)"
    r"|-f(\S*module|plugin|profile|auto-profile|branch-probabilities|debug-macro|offload|lto-incremental)"
    r"|-(aux-info|-?keep|f(deps-|dump|opt-info|save-optimization-record|callgraph-info|time-trace))"
)
# These options change only the preprocessor's output, or ask for its list of dependencies.
_PREPROCESSOR_OPTION = re.compile(r"-([IDU]|isystem|iquote|idirafter|include(?!-)|imacros|M[FTQ])")
_DEPENDENCY_SWITCH = re.compile(r"-(MM?D|MP|Wp,-MM?D,[^,]*)")
_CMAKES_MODULE_OPTION = re.compile(r"-fmodules(-ts)?|-fmodule-mapper=.*|-fdeps-format=.*")
_PASSES_NEXT_WORD_ON = re.compile(r"-X[\w-]+|-mllvm")
_LINE_MARKER = re.compile(rb'(\n# \d+ )"(.*)"')
_PRECOMPILED_HEADER = re.compile(rb'#pragma GCC pch_preprocess "(.*)"')
_DIRECTIVE = re.compile(rb"\n[ \t]*#.*")
_NUMERIC_ESCAPE = re.compile(rb"\\(?:[01]?[0-7]{2}|x[0-7][0-9A-Fa-f])")
_BETWEEN_STRINGS = re.compile(rb'"\s*"')
# The values of __DATE__, __TIME__ and __TIMESTAMP__.
_TIME = re.compile(rb'"(\w{3} [ \d]\d \d{4}"|[\w ]{0,11}\d\d:\d\d:\d\d)')
# With these, the preprocessor writes or reads a file that `lookups.c` does not see.
_UNWATCHED_FILES = re.compile(r"-(Wp,.*-(M|remap)|Xpreprocessor|remap)")
_WRITES_DEPENDENCIES = ("DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")
# The assembler has two directives that read a file.
_ASSEMBLER_READS = re.compile(rb"\.(?i:incbin|include)\b(?![(.;,)=-]|\s+=)")


class UncacheableError(ValueError):
    """A compilation's result could depend on something that no key would hold."""


def uses_unseen_files(options: Iterable[str]) -> bool:
    """Return whether any option makes the compiler read or write something that the cache would not see."""
    words = [word for option in options for word in _for_host_compiler(option)]
    return any(_UNSEEN_FILES.match(word) or _names_a_file(word) for word in words)


def expanded(arguments: Iterable[str]) -> Iterator[str]:
    """Yield the arguments, with each response file's words in place of its name."""
    for word in arguments:
        if word.startswith("@"):
            yield from expanded(shlex.split(os.fsdecode(Path(word[1:]).read_bytes())))
        else:
            yield word


def describe(command: Sequence[str], job_folder: str, memory: lookups.Memory | None) -> lookups.Description:
    """Preprocess a command that turns one source file into one object, write its dependency file, and describe it.

    The description goes into `memory` too, if it depends only on files. Raise `UncacheableError` if the object could
    depend on something that the key would miss.
    """
    compiler, *arguments = command
    output, for_preprocessor, keyed = _split(list(expanded(arguments)))
    others = _without_unused_modules(keyed)
    if uses_unseen_files(others):
        raise UncacheableError
    is_cuda = Path(compiler).name == "nvcc"
    if not is_cuda:
        for_preprocessor += _dependency_defaults(for_preprocessor, output)
    identity, text = _preprocess(compiler, for_preprocessor, others, memory)
    files, key = _key(text, [compiler, identity, *keyed], job_folder)
    # The source must be the only file among the arguments. A source that needs no preprocessor names no files.
    if not files or [word for word in others if os.path.isfile(word)] != files[:1]:  # noqa: PTH113
        raise UncacheableError
    if is_cuda:
        _write_dependencies(for_preprocessor, output, files)

    options = [word for word in _without_language(others) if word != files[0]]
    described = lookups.Description(output, key, options, files)
    if memory and _depends_only_on_files(text, for_preprocessor):
        not_files = [word.rpartition("=")[2] for option in others for word in _for_host_compiler(option)]
        is_for_any_job = not _depends_on_folder(job_folder, text, for_preprocessor)
        memory.remember(
            described, _dependency_file(for_preprocessor), not_files, is_for_any_job=is_for_any_job
        )
    return described


def _preprocess(
    compiler: str, words: Sequence[str], others: Sequence[str], memory: lookups.Memory | None
) -> tuple[str, bytes]:
    """Return a compiler's identity, and its preprocessor's output."""
    if Path(compiler).name == "nvcc":
        host_compiler, text = _preprocess_cuda(compiler, words)
        return os.fsdecode(_output([compiler, "--version"])) + _identity(host_compiler, others), text
    identity = _identity(compiler, others)
    command = [compiler, *words, "-E"]
    if "gcc version" in identity:
        # GCC then takes macros from a precompiled header, as the compilation will, and names it in place of its code.
        # It also opens each header by the path that it searched, and does not first follow links unseen.
        command += ["-fpch-preprocess", "-fno-canonical-system-headers"]
    watched = memory.watch(command) if memory else None
    return identity, _output(command) if watched is None else watched


def _key(text: bytes, command: Sequence[str], job_folder: str) -> tuple[list[str], str]:
    """Return the files that a preprocessor's output is from, and the key of compiling it with a command."""
    text = _PRECOMPILED_HEADER.sub(lambda match: _key_of_precompiled(match[1], job_folder), text)
    # The parts are code, a marker's line number, and its file, in turn.
    parts = _LINE_MARKER.split(b"\n" + text)
    if _assembler_reads_a_file(b"".join(parts[::3])):
        raise UncacheableError
    names = {escaped: _unescaped(escaped) for escaped in dict.fromkeys(parts[2::3])}
    files = [name for name in names.values() if Path(name).is_file()]

    portable = {escaped: os.fsencode(_portable(name, job_folder)) for escaped, name in names.items()}
    parts[2::3] = [portable[escaped] for escaped in parts[2::3]]
    key = hashlib.sha256(b"\0".join(parts))
    # An object may name a header by its real path.
    key.update(os.fsencode(_portable("\0".join([*command, *map(lookups.real_path, files)]), job_folder)))
    for name in files:
        key.update(hashlib.sha256(_layout(name)).digest())
    return files, key.hexdigest()


def _depends_only_on_files(text: bytes, words: Sequence[str]) -> bool:
    """Return whether the files that `lookups.c` sees are all that a preprocessor's output came from or went to."""
    has_other_files = any(map(_UNWATCHED_FILES.match, words)) or any(
        map(os.environ.get, _WRITES_DEPENDENCIES)
    )
    return not has_other_files and not _TIME.search(text) and not _PRECOMPILED_HEADER.search(text)


def _depends_on_folder(job_folder: str, text: bytes, words: Sequence[str]) -> bool:
    """Return whether another job's folder could change more of a preprocessor's output than the names of its files."""
    name = Path(job_folder).name
    is_in_a_macro = any(name in word and "=" in word and "-prefix-map=" not in word for word in words)
    is_in_the_code = os.fsencode(name) in _LINE_MARKER.sub(b"", b"\n" + text)
    return is_in_a_macro or is_in_the_code or " " in job_folder  # a dependency file escapes spaces


def _dependency_file(words: Sequence[str]) -> list[str]:
    """Return the path and the text of the dependency file that the preprocessor has written, if any."""
    if "-MD" not in words and "-MMD" not in words:
        return []
    named = [
        word[3:] or following for word, following in zip(words, [*words[1:], ""]) if word.startswith("-MF")
    ]
    return [named[-1], os.fsdecode(Path(named[-1]).read_bytes())]


def note_of_precompiled(header: str, job_folder: str) -> Path:
    """Return the file that holds a precompiled header's key. The header's own bytes differ on every run."""
    status = Path(header).stat()
    return Path(job_folder, "precompiled", f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}")


def _for_host_compiler(option: str) -> list[str]:
    """Return the options that nvcc's `-Xcompiler=` hands on, or else the option itself."""
    return re.split("[ ,]", option.partition("=")[2]) if option.startswith("-Xcompiler=") else [option]


def _names_a_file(option: str) -> bool:
    is_assignment = option.startswith("-") and "=" in option and not option.startswith(("-D", "-ccbin="))
    return is_assignment and os.path.isfile(option.rpartition("=")[2])  # noqa: PTH113 (pathlib's can raise)


def _without_unused_modules(options: list[str]) -> list[str]:
    """Drop CMake's module options if the module map is empty.

    From C++20 on, CMake gives GCC a map of each file's modules. With an empty map, GCC can read or write no
    module.
    """
    maps = [word.partition("=")[2] for word in options if word.startswith("-fmodule-mapper=")]
    if len(maps) != 1 or Path(maps[0]).read_bytes().split() != [b"$root", b"."]:
        return options
    return [word for word in options if not _CMAKES_MODULE_OPTION.fullmatch(word)]


def _assembler_reads_a_file(code: bytes) -> bool:
    """Return whether inline assembly includes a file, with its escapes decoded and its strings joined."""
    decoded = _NUMERIC_ESCAPE.sub(lambda match: codecs.escape_decode(match[0])[0], code)
    return bool(_ASSEMBLER_READS.search(_BETWEEN_STRINGS.sub(b"", decoded)))


def _key_of_precompiled(escaped_name: bytes, job_folder: str) -> bytes:
    note = note_of_precompiled(_unescaped(escaped_name), job_folder)
    if not note.exists():
        raise UncacheableError
    return note.read_bytes()


def _unescaped(name: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(name)[0])


def _split(words: list[str]) -> tuple[str, list[str], list[str]]:
    """Split a compiler's arguments into the output path, those for preprocessing, and those that matter after it."""
    output = ""
    for_preprocessor: list[str] = []
    others: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "-o":
            output = next(remaining, "")
        elif word in ("-E", "-M", "-MM", "-"):
            raise UncacheableError
        elif _PREPROCESSOR_OPTION.fullmatch(word):
            for_preprocessor += [word, next(remaining, "")]
        elif _PREPROCESSOR_OPTION.match(word) or _DEPENDENCY_SWITCH.fullmatch(word):
            for_preprocessor.append(word)
        elif word.startswith("-fdeps-format="):  # the preprocessor would write its report in the wrong folder
            others.append(word)
        elif word not in ("-c", "-fpch-preprocess"):
            option = [word, next(remaining, "")] if _PASSES_NEXT_WORD_ON.fullmatch(word) else [word]
            for_preprocessor += option
            others += option
    if "-c" not in words or not output:
        raise UncacheableError
    return output, for_preprocessor, others


def _without_language(words: Sequence[str]) -> list[str]:
    return [word for before, word in zip(["", *words], words) if before != "-x" and not word.startswith("-x")]


def _dependency_defaults(words: Sequence[str], output: str) -> list[str]:
    """Return options for the dependency file's name and target.

    The compiler would take both from `-o`, which the preprocessor does not get.
    """
    if "-MD" not in words and "-MMD" not in words:
        return []
    defaults = []
    if not any(word.startswith("-MF") for word in words):
        defaults += ["-MF", str(Path(output).with_suffix(".d"))]
    if not any(word.startswith(("-MT", "-MQ")) for word in words):
        defaults += ["-MQ", output]
    return defaults


def _output(command: Sequence[str], *, stderr: int = subprocess.DEVNULL) -> bytes:
    """Return a command's output.

    If the command fails, raise `UncacheableError`: the compilation then fails too, and shows why.
    """
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, check=False
    )
    if done.returncode:
        raise UncacheableError
    return done.stdout


def _identity(compiler: str, others: Sequence[str]) -> str:
    """Return the driver's plan for an empty file, which shows what a wrapper adds and what `-march=native` means."""
    machine = [word for word in others if word.startswith(("-march", "-mcpu", "-mtune"))]
    plan = processes.plan(compiler, [*machine, "-c", "-xc", os.devnull, "-o", os.devnull])
    if not plan:
        raise UncacheableError
    return plan


def _preprocess_cuda(nvcc: str, words: Sequence[str]) -> tuple[str, bytes]:
    """Run every preprocessing pass that nvcc would, and return the host compiler and the joined output.

    nvcc's own `-E` shows only the pass for one GPU.
    """
    listed = os.fsdecode(_output([nvcc, "--dryrun", *words, "-c"], stderr=subprocess.STDOUT))
    steps = (step.rpartition(" -o ")[0] for step in re.findall(r"(?m)^#\$ (.* -E .*)", listed))
    passes = [shlex.split(step) for step in steps if "tmpxft" not in step]  # those that read the source
    if not passes:
        raise UncacheableError
    return passes[0][0], b"".join(map(_output, passes))


def _write_dependencies(words: Sequence[str], output: str, files: Sequence[str]) -> None:
    if "-MF" in words:
        target, *names = (name.replace(" ", "\\ ") for name in (output, *files))
        Path(words[words.index("-MF") + 1]).write_bytes(os.fsencode(f"{target}: {' '.join(names)}\n"))


def _portable(text: str, job_folder: str) -> str:
    """Put placeholders for the job's folder and the cache's, which differ between cells and machines.

    The compilers are told to leave those folders out of objects too.
    """
    text = text.replace(job_folder, "{job}")
    pinned = os.environ.get("WHEELYARD_STORE_ROOT")
    return text.replace(pinned, "{cache}") if pinned else text


def _layout(name: str) -> bytes:
    """Return a file's text without its preprocessor directives.

    The preprocessor's output loses the columns that an object can record, so the key needs the text. Without
    the directives, a macro that differs between Pythons affects only the files that use it.
    """
    return _DIRECTIVE.sub(b"\n", b"\n" + Path(name).read_bytes())
