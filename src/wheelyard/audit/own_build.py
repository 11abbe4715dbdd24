"""Checks that need the build beside the wheel, and so apply only to wheels that wheelyard built."""

from __future__ import annotations

import json
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import get_args

from wheelyard.audit.contents import SBOM, Contents, bundled_libraries, library_stem
from wheelyard.audit.findings import Finding, Rules, errors
from wheelyard.base import files
from wheelyard.project.reader import BuildType

_NATIVE = re.compile(r"-m(arch|cpu)=native|-xHost")
_ABOVE_THE_BASELINE = re.compile(
    r"-m(avx\w*|fma|f16c|bmi2?)|[/-]arch:AVX\w*"
    r"|-march=(x86-64-v[34]|core-avx\S+|znver\d|\w+(bridge|well|lake|rapids)\S*|armv9\S*|\S*\+sve\S*)"
)
_OPTIMISATION = re.compile(r"-O([0-3sgzxd]|fast)?|/O[12xd]")
_NO_OPTIMISATION = ("-O0", "-Od", "/Od")
_LICENCE_FILE = re.compile(r"(?i)licen[cs]e|copying|notice")


def check(contents: Contents, rules: Rules) -> Iterator[Finding]:
    if rules.own_build:
        yield from _check_licences(contents)
    if rules.builder_folders:
        yield from _check_builder_paths(contents, rules.builder_folders)


def check_flags(commands: Sequence[Sequence[str]], build_type: str) -> Iterator[Finding]:
    """Yield the faults in a build's compiler flags. `commands` has the words of each compilation."""
    if not commands:
        return
    for flag in sorted({word for words in commands for word in words if _NATIVE.fullmatch(word)}):
        yield Finding("march-native", "the build", f"it compiles with {flag}")
    # A flag such as -mavx2 on only some files is normal: a project chooses that code at run time.
    if all(any(map(_ABOVE_THE_BASELINE.fullmatch, words)) for words in commands):
        flag = next(filter(_ABOVE_THE_BASELINE.fullmatch, commands[0]))
        yield Finding(
            "cpu-baseline", "the build", f"it compiles every file with {flag} or the like", "warning"
        )
    if build_type.lower() != "debug" and not any(map(_is_optimised, commands)):
        is_known = build_type.lower() in ["", *map(str.lower, get_args(BuildType))]
        reason = "" if is_known else f', since CMake knows no build type "{build_type}"'
        yield Finding(
            "not-optimised", "the build", f"no file is compiled with optimisation{reason}", "warning"
        )


def refused_flags(accepted: Sequence[str]) -> str:
    """Return a pattern of the compiler flags that fail `check_flags`, or "" if `audit.accept` allows them."""
    return _NATIVE.pattern if errors([Finding("march-native", "the build", "")], accepted) else ""


def check_output(output: str) -> Iterator[Finding]:
    """Yield a finding for each optional setuptools extension that failed to compile, which does not stop a build."""
    for name in re.findall(r'building extension "([\w.]+)" failed', output):
        yield Finding("extension-failed", name, "it is optional, did not compile, and is left out")


def _is_optimised(words: Sequence[str]) -> bool:
    levels = list(filter(_OPTIMISATION.fullmatch, words))
    return bool(levels) and levels[-1] not in _NO_OPTIMISATION


def _check_licences(contents: Contents) -> Iterator[Finding]:
    """Yield a finding for each bundled library that neither the SBOM nor a licence file in the wheel covers."""
    licensed = _licensed_by_the_sbom(contents)
    libraries = [name for name in bundled_libraries(contents.members) if name not in licensed]
    if not libraries:
        return
    names = list(filter(_LICENCE_FILE.search, contents.members))
    text = "\n".join([*names, *contents.texts(names)])
    for name in libraries:
        word = re.escape(library_stem(name).removeprefix("lib").rstrip("0123456789-_"))
        if not re.search(rf"(?i)(?<![a-z])(lib)?{word}(lib)?(?![a-z])", text):
            yield Finding("unlicensed-library", name, "it is bundled with no licence", "warning")


def _licensed_by_the_sbom(contents: Contents) -> set[str]:
    licensed: set[str] = set()
    for text in contents.texts({f"{contents.info_folder}/{SBOM}"} & contents.members.keys()):
        for component in json.loads(text)["components"]:
            properties = [(item["name"], item["value"]) for item in component.get("properties", ())]
            if any(name == "wheelyard:license-file" for name, _ in properties):
                licensed.update(value for name, value in properties if name == "wheelyard:bundled-file")
    return licensed


def _check_builder_paths(contents: Contents, folders: Sequence[str]) -> Iterator[Finding]:
    """Yield a finding for each file that names a folder of the build machine.

    Such a path makes a wheel irreproducible, and may be searched on every user's machine.
    """
    wanted = [os.fsencode(folder) for folder in folders]
    with zipfile.ZipFile(contents.path) as archive:
        for name in contents.members:
            if name.startswith(f"{contents.info_folder}/sboms/"):  # maturin's records the build's folder
                continue
            with archive.open(name) as stream:
                found = files.found_in_stream(stream, wanted)
            if found:
                folder = os.fsdecode(min(found, key=wanted.index))
                yield Finding("builder-path", name, f"it names the build's folder {folder}", "warning")
