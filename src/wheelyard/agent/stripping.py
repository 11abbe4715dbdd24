"""Strip a wheel's binaries, and the libraries that the repair bundles, before patchelf edits them."""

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
from pathlib import Path
from typing import Mapping

from . import commands
from .job import Job, JobReport

REPAIR_TOOLS = "repair-tools"
"""A subfolder of the job's folder, which must be first on the repair's PATH."""
_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
_ELF_OPTIONS = {"debug": ["--strip-debug"], "all": ["--strip-unneeded"]}
_MACHO_OPTIONS = {"debug": ["-S"], "all": ["-S", "-x"]}
_MACHO_MAGIC = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# An ELF file with none of these sections is left byte for byte, as it may be signed or carry a payload.
_SECTIONS = {"debug": r"\.z?debug_(info|line)", "all": r"\.z?debug_(info|line)|\.symtab"}
# auditwheel's first edit to each library that it bundles is to rename it.
_PATCHELF = """\
#!/bin/sh
PATH=${{PATH#*:}}
for file do :; done
case " $* " in *" --set-soname "*)
    if grep -qaE {sections} "$file"; then {strip} "$file" || exit; fi
esac
exec patchelf "$@"
"""


def apply(job: Job, wheel: Path, env: Mapping[str, str], report: JobReport) -> None:
    """Strip a wheel's binaries, and write a patchelf wrapper that strips the libraries that the repair bundles.

    Nothing is stripped on Windows, which keeps debug information out of its binaries.
    """
    level = _level(job)
    patchelf = Path(job.folder, REPAIR_TOOLS, "patchelf")
    patchelf.unlink(missing_ok=True)
    if level not in _SECTIONS or sys.platform == "win32":
        return
    program = shutil.which("strip", path=env["PATH"])
    if not program:
        report.warnings.append("there is no `strip` where it was built, so nothing was stripped")
        return
    strip = [program, *(_MACHO_OPTIONS if sys.platform == "darwin" else _ELF_OPTIONS)[level]]
    commands.write_script(
        patchelf, _PATCHELF.format(sections=shlex.quote(_SECTIONS[level]), strip=shlex.join(strip))
    )

    stripped = {}
    with zipfile.ZipFile(wheel) as archive:
        for number, member in enumerate(archive.infolist()):
            copy = Path(job.folder, "stripped", str(number))
            if not _extract_if_worth_stripping(archive, member, level, copy):
                continue
            if subprocess.run([*strip, str(copy)], env=env, check=False).returncode:
                report.warnings.append(f"{member.filename} could not be stripped, and is left as it is")
            else:
                stripped[member.filename] = copy
    if stripped:
        _replace_members(wheel, stripped)
    shutil.rmtree(Path(job.folder, "stripped"), ignore_errors=True)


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


def _extract_if_worth_stripping(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, level: str, copy: Path
) -> bool:
    with archive.open(member) as stream:
        head = stream.read(18)
        if sys.platform == "darwin":
            is_binary = head.startswith(_MACHO_MAGIC) and not member.filename.endswith((".class", ".a", ".o"))
        else:  # a program or a shared library, in either byte order
            is_binary = head.startswith(b"\x7fELF") and sum(head[16:]) in (2, 3)
        is_separate_debug_file = member.filename.endswith((".debug", ".dbg")) or ".dSYM/" in member.filename
        if not is_binary or is_separate_debug_file:
            return False
        copy.parent.mkdir(exist_ok=True)
        with copy.open("wb") as output:
            output.write(head)
            shutil.copyfileobj(stream, output)
    return not _is_signed(copy) if sys.platform == "darwin" else _has_section(copy, _SECTIONS[level])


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
