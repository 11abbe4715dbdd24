"""What a build gets for finding faults: debug information, the flags of `--sanitize`, and a gdb in its shell."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from wheelyard.audit import contents, libraries
from wheelyard.base.errors import WheelyardError
from wheelyard.building import repair
from wheelyard.toolchains import debugger
from wheelyard.toolchains.jobs import Build, Contribution, Layer

_FOR_CARGO = {"CARGO_PROFILE_RELEASE_DEBUG": "true", "CARGO_PROFILE_RELEASE_STRIP": "none"}
# MSVC appends these to its command lines. Alone, /DEBUG would turn the linker's optimisations off.
_FOR_MSVC = {"_CL_": "/Z7", "_LINK_": "/DEBUG /INCREMENTAL:NO /OPT:REF /OPT:ICF /PDBALTPATH:%_PDB%"}
# A build may run a generator that leaks, or import its module to write stubs.
_WHILE_BUILDING = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}


def has_debug_information(build: Build) -> bool:
    """Return whether wheelyard has a build compile with debug information, whatever its build system would do."""
    return build.run.options.has_debug_information or build.backend.settings.strip == "separate"


def strip_level(build: Build) -> str:
    """Return how much the agent strips from a build's wheel."""
    level = build.backend.settings.strip
    if build.run.options.sanitizers:  # a sanitizer reads the lines for its report from the binary itself
        return "none"
    if level:
        return "all" if level == "separate" else level
    if has_debug_information(build):
        return "none"
    return "all" if repair.strips(build.cibuildwheel.repair_command or "") else "auto"


def keeps_symbols(build: Build) -> bool:
    """Return whether debug information was asked for that the wheel will lack, so that it is kept apart."""
    return has_debug_information(build) and strip_level(build) != "none"


def layers(build: Build) -> list[Contribution]:
    if not has_debug_information(build):
        return []
    if build.builder.build_platform.system == "windows":
        variables = _FOR_CARGO | _FOR_MSVC if keeps_symbols(build) else {}
        return [Contribution(layer=Layer.DEFAULTS, default_variables=variables)]
    compile_flags, variables = ["-g"], _FOR_CARGO
    link_flags = ["-Wl,--build-id=sha1"] if build.builder.platform.system == "linux" else []
    if sanitizers := build.run.options.sanitizers:
        # Python's own flags, which setuptools passes on, would make signed overflow wrap unseen.
        compile_flags += [f"-fsanitize={','.join(sanitizers)}", "-fno-omit-frame-pointer", "-fno-wrapv"]
        link_flags.append("-Wl,--no-as-needed")
        variables = variables | _WHILE_BUILDING
    return [
        Contribution(
            layer=Layer.DEFAULTS,
            compile_flags=compile_flags,
            link_flags=link_flags,
            default_variables=variables,
        )
    ]


def debugger_layer(build: Build) -> Contribution:
    """Return the contribution that gives a build's shell a gdb, which finds the source by the work tree's paths."""
    folder = build.job_path(build.tree.folder)
    commands = [f"directory {debugger.quoted(folder)}"]
    script = debugger.script(build.run, build.builder.build_platform, build.job_path, commands)
    return Contribution(
        layer=Layer.DEFAULTS, scripts={"debugger/gdb": script} if script else {}, path=[f"{folder}/debugger"]
    )


def require_runtimes(wheel: Path, sanitizers: Collection[str]) -> None:
    """Raise unless the repair has bundled each sanitizer's runtime, which shows that the flags reached the compiler."""
    bundled = libraries.sanitizer_runtimes(contents.read_metadata(wheel).names)
    for name in sanitizers:
        if name not in bundled:
            raise WheelyardError(
                f"nothing in the wheel uses the {name} sanitizer",
                "It needs GCC, found on PATH or by CC and CXX, and a repair that bundles libraries.",
            )
