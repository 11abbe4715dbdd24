"""Strip a wheel's binaries, and the libraries that the repair bundles, before patchelf edits them.

With `keeps_symbols`, each one's debug information is first copied to a file of its own.
"""

from __future__ import annotations

import base64
import csv
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path, PurePosixPath
from typing import Mapping

from . import commands
from .job import Job, JobReport

REPAIR_TOOLS = "repair-tools"
"""A subfolder of the job's folder, which must be first on the repair's PATH."""
SYMBOLS = "symbols"
"""A subfolder of the job's folder, with the debug files and dSYM bundles."""
_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
_ELF_OPTIONS = {"debug": ["--strip-debug"], "all": ["--strip-unneeded"]}
_MACHO_OPTIONS = {"debug": ["-S"], "all": ["-S", "-x"]}
_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# An ELF file with none of these sections is left byte for byte, as it may be signed or carry a payload.
_SECTIONS = {"debug": r"\.z?debug_(info|line)", "all": r"\.z?debug_(info|line)|\.symtab"}
_SPLIT_ELF = ["objcopy", "--only-keep-debug"]
# auditwheel's first edit to each library that it bundles is to rename it.
_PATCHELF = """\
#!/bin/sh
PATH=${{PATH#*:}}
for file do :; done
case " $* " in *" --set-soname "*)
    if {keeps_symbols} && grep -qaE {debug_sections} "$file"; then {split} "$file" {symbols}/"${{file##*/}}.debug" || exit; fi
    if grep -qaE {sections} "$file"; then {strip} "$file" || exit; fi
esac
exec patchelf "$@"
"""


def apply(job: Job, wheel: Path, env: Mapping[str, str], report: JobReport) -> None:
    """Strip a wheel's binaries, and write a patchelf wrapper that strips the libraries that the repair bundles.

    Nothing is stripped on Windows, which keeps debug information out of its binaries.
    """
    level = _level(job)
    patchelf, symbols = Path(job.folder, REPAIR_TOOLS, "patchelf"), Path(job.folder, SYMBOLS)
    patchelf.unlink(missing_ok=True)
    shutil.rmtree(symbols, ignore_errors=True)
    if level not in _SECTIONS or sys.platform == "win32":
        return
    if not shutil.which("strip", path=env["PATH"]):
        report.warnings.append("there is no `strip` where it was built, so nothing was stripped")
        return
    symbols.mkdir()
    commands.write_script(patchelf, _patchelf_script(job, level, env))

    stripped = {}
    with zipfile.ZipFile(wheel) as archive:
        for number, member in enumerate(archive.infolist()):
            copy = Path(job.folder, "stripped", str(number), PurePosixPath(member.filename).name)
            if not _extract_if_binary(job, archive, member, copy):
                continue
            steps = _steps(copy, level, symbols / str(number) if job.task.keeps_symbols else None)
            if any(subprocess.run(step, env=env, check=False).returncode for step in steps):
                report.warnings.append(f"{member.filename} could not be stripped, and is left as it is")
            elif steps:
                stripped[member.filename] = copy
    if stripped:
        _replace_members(wheel, stripped)
    shutil.rmtree(Path(job.folder, "stripped"), ignore_errors=True)


def _patchelf_script(job: Job, level: str, env: Mapping[str, str]) -> str:
    return _PATCHELF.format(
        keeps_symbols="true" if job.task.keeps_symbols else "false",
        debug_sections=shlex.quote(_SECTIONS["debug"]),
        split=shlex.join(commands.located(_SPLIT_ELF, env)),
        symbols=shlex.quote(str(Path(job.folder, SYMBOLS))),
        sections=shlex.quote(_SECTIONS[level]),
        strip=shlex.join(commands.located(["strip", *_ELF_OPTIONS[level]], env)),
    )


def _steps(binary: Path, level: str, kept: Path | None) -> list[list[str]]:
    """Return the commands that strip a binary, if it is worth it, and first copy its debug information to `kept`."""
    with binary.open("rb") as file:
        is_macho = file.read(4) in _MACHO_MAGIC
    if is_macho:
        split = [["dsymutil", str(binary), "-o", str(kept / f"{binary.name}.dSYM")]] if kept else []
        if sys.platform != "darwin":
            return [*split, ["llvm-strip", *_MACHO_OPTIONS[level], str(binary)]]
        return split if _is_signed(binary) else [*split, ["strip", *_MACHO_OPTIONS[level], str(binary)]]
    if not _has_section(binary, _SECTIONS[level]):
        return []
    has_lines = kept and _has_section(binary, _SECTIONS["debug"])
    split = [[*_SPLIT_ELF, str(binary), f"{kept}.debug"]] if has_lines else []
    return [*split, ["strip", *_ELF_OPTIONS[level], str(binary)]]


def _level(job: Job) -> str:
    if job.task.strip != "auto":
        return job.task.strip
    return "none" if _is_for_debugging(job) else "debug"


def _is_for_debugging(job: Job) -> bool:
    """Return whether the outermost build tree has Meson's `debug` on, or CMake's Debug or RelWithDebInfo type."""
    build = Path(job.folder, "build")
    for options in build.glob("meson-info/intro-buildoptions.json"):
        return any(item["name"] == "debug" and item["value"] for item in json.loads(options.read_bytes()))
    caches = [*build.rglob("CMakeCache.txt"), *Path(job.source).rglob("CMakeCache.txt")]
    if not caches:
        return False
    text = min(caches, key=lambda path: len(path.parts)).read_text("utf-8", "replace")
    return bool(re.search(r"(?mi)^CMAKE_BUILD_TYPE:\w+=(Debug|RelWithDebInfo)$", text))


def _extract_if_binary(job: Job, archive: zipfile.ZipFile, member: zipfile.ZipInfo, copy: Path) -> bool:
    # In a cross build for macOS, zig has stripped as it linked, unless the symbols were to be kept.
    takes_macho = sys.platform == "darwin" or job.task.keeps_symbols
    with archive.open(member) as stream:
        head = stream.read(18)
        is_macho = head.startswith(_MACHO_MAGIC) and not member.filename.endswith((".class", ".a", ".o"))
        # A program or a shared library, in either byte order.
        is_elf = head.startswith(b"\x7fELF") and sum(head[16:]) in (2, 3)
        is_binary = (is_macho and takes_macho) or (is_elf and sys.platform != "darwin")
        is_separate_debug_file = member.filename.endswith((".debug", ".dbg")) or ".dSYM/" in member.filename
        if not is_binary or is_separate_debug_file:
            return False
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as output:
            output.write(head)
            shutil.copyfileobj(stream, output)
    return True


def _is_signed(binary: Path) -> bool:
    """Return whether a Mach-O file has a signature that stripping would break. `strip` renews only the linker's."""
    shown = subprocess.run(
        ["codesign", "--display", "--verbose", str(binary)], capture_output=True, check=False
    )
    return not shown.returncode and b"linker-signed" not in shown.stderr


def _has_section(binary: Path, pattern: str) -> bool:
    text = b""
    with binary.open("rb") as file:
        while block := file.read(1 << 20):
            text = text[-len(pattern) :] + block
            if re.search(pattern.encode(), text):
                return True
    return False


def _replace_members(wheel: Path, replacements: Mapping[str, Path]) -> None:
    """Replace some files of a wheel. The result is not compressed, since the wheel is packed again later."""
    edited = wheel.with_suffix(".stripped")
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(edited, "w") as new:
        for member in old.infolist():
            name = member.filename
            copy = zipfile.ZipInfo(name, member.date_time)
            copy.external_attr, copy.file_size = member.external_attr, member.file_size
            if _RECORD.fullmatch(name):
                new.writestr(copy, _record_with(old.read(member).decode(), replacements))
                continue
            content = replacements[name].open("rb") if name in replacements else old.open(member)
            with content, new.open(copy, "w") as writer:
                shutil.copyfileobj(content, writer)
    edited.replace(wheel)


def _record_with(record: str, replacements: Mapping[str, Path]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in filter(None, csv.reader(record.splitlines())):
        if row[0] in replacements:
            path = replacements[row[0]]
            digest = base64.urlsafe_b64encode(commands.sha256(path)).rstrip(b"=").decode()
            row = [row[0], f"sha256={digest}", str(path.stat().st_size)]
        writer.writerow(row)
    return text.getvalue()
