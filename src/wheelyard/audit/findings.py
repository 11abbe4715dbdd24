"""The audit's vocabulary: the kinds of fault, the findings, and the rules that a wheel is judged by.

This module also applies `audit.accept`, and formats findings. wheel.py says how to add a check.
"""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from wheelyard.base import terminal
from wheelyard.base.errors import require_known
from wheelyard.project.config import AuditSettings
from wheelyard.records.record import StoredFinding

Severity = Literal["error", "warning", "accepted"]
_MOST_MESSAGES = 4


@dataclass(frozen=True)
class FindingKind:
    """A kind of fault, as docs/findings.md describes it. The remedy is also shown with each finding."""

    meaning: str
    remedy: str


KINDS = {
    "tag-mismatch": FindingKind(
        "The file name and the wheel's metadata disagree.",
        "Build it again; do not rename a wheel.",
    ),
    "symbol-too-new": FindingKind(
        "A binary needs a newer glibc, libstdc++ or libgcc than the tag allows.",
        "Build against the tag's sysroot, or declare a newer `platform`.",
    ),
    "forbidden-symbol": FindingKind(
        "A binary uses a system library's symbol that only some distributions provide.",
        "Link that library statically, or avoid the symbol.",
    ),
    "wrong-libc": FindingKind(
        "A binary of a musllinux wheel needs glibc, or the other way round.",
        "Build it for the wheel's platform, or leave it out.",
    ),
    "wrong-architecture": FindingKind(
        "A binary is for another platform.",
        "Build it for the wheel's platform, or leave it out.",
    ),
    "missing-slice": FindingKind(
        "A binary of a universal2 wheel lacks an architecture.",
        "Build it for x86_64 and arm64.",
    ),
    "macos-too-new": FindingKind(
        "A binary needs a newer macOS than the tag says. Within the tag's major version, it is a warning.",
        "Set its deployment target, or declare a newer `platform`.",
    ),
    "foreign-module": FindingKind(
        "A module is for another Python.", "Keep old build output out of the package."
    ),
    "module-suffix": FindingKind(
        "A module's suffix names another platform, so Python does not find it.",
        "Take the suffix from the target's Python, and not from the build machine's.",
    ),
    "abi3-module": FindingKind(
        "An abi3 wheel has a module for one Python only.",
        "Build it for the stable ABI, or drop abi3.",
    ),
    "abi3-symbol": FindingKind(
        "An abi3 module uses a symbol outside the stable ABI of the tag's Python.",
        "Define Py_LIMITED_API for that version, or raise the tag.",
    ),
    "missing-library": FindingKind(
        "A needed library is not bundled, allowed or excluded. In a wheel that wheelyard did not build, it is a warning if a dependency may have it.",
        "Link it statically, put it where the repair finds it, or list it in `exclude-libraries`.",
    ),
    "unreachable-library": FindingKind(
        "A needed library is in the wheel, but not on the search path. It is a warning if other code may load the library first.",
        "Add its folder to INSTALL_RPATH, from $ORIGIN or @loader_path. On Windows, put it beside the module, or call `os.add_dll_directory`.",
    ),
    "driver-library": FindingKind(
        "A GPU driver's library is bundled.",
        "It must come from the user's driver: exclude it.",
    ),
    "graphics-library": FindingKind(
        "libGL, libEGL or another graphics dispatcher is bundled, and will not find the user's driver.",
        "List it in `exclude-libraries`.",
    ),
    "bad-signature": FindingKind(
        "arm64 code for macOS has no signature, or a broken one, so the system kills the process that loads it.",
        "Sign it after its last change, with `codesign --force --sign -`.",
    ),
    "executable-stack": FindingKind(
        "A binary asks for an executable stack, which glibc 2.41 refuses to load.",
        "Link with -Wl,-z,noexecstack.",
    ),
    "misaligned-segment": FindingKind(
        "A load segment's offset and address disagree, so the binary cannot be loaded.",
        "Strip it before patchelf edits it, not after.",
    ),
    "unreadable-binary": FindingKind("A binary is damaged.", "Build it again."),
    "record-mismatch": FindingKind(
        "RECORD does not match the files.",
        "Edit wheels only with `wheel unpack` and `wheel pack`.",
    ),
    "case-collision": FindingKind(
        "Two names differ only by case, so on macOS and Windows one file overwrites the other.",
        "Rename one.",
    ),
    "lfs-pointer": FindingKind(
        "A file is a Git LFS pointer instead of the real file.", "Run `git lfs pull`, and build again."
    ),
    "too-large": FindingKind(
        "The wheel is over the size limit.", "Strip or split it, or raise `audit.max-size`."
    ),
    "protobuf-floor": FindingKind(
        "Generated protobuf code is newer than the oldest protobuf that the wheel allows.",
        "Raise the floor, or generate the code with an older protoc.",
    ),
    "requires-python": FindingKind(
        "`Requires-Python` excludes every Python that the tag names, so nothing can install the wheel.",
        "Correct `requires-python`, or drop that Python from `pythons`.",
    ),
    "bad-metadata": FindingKind(
        "The metadata is invalid, or `twine check` refuses it.",
        "Correct it in pyproject.toml.",
    ),
    "gpu-architecture": FindingKind(
        "The wheel lacks code for one of `cuda-architectures`.",
        "Let CMAKE_CUDA_ARCHITECTURES through to every CUDA target.",
    ),
    "march-native": FindingKind(
        "The code is compiled for the build machine's own CPU.",
        "Remove the flag, or turn off the option that adds it, in `defines`.",
    ),
    "absolute-rpath": FindingKind(
        "A binary searches a folder of the build machine. It is a warning in a wheel that wheelyard did not build.",
        "Use $ORIGIN or @loader_path in INSTALL_RPATH.",
    ),
    "secret": FindingKind(
        "A file holds the value of a secret variable, or of a login that wheelyard has.",
        "Keep it out of the source and the build's output, and revoke it if it was ever pushed.",
    ),
    "builder-path": FindingKind(
        "A file names a folder that wheelyard built in, or its user cache. It is a warning.",
        "Keep the build's own paths, such as CMAKE_SOURCE_DIR, out of what is compiled or installed.",
    ),
    "two-openmp": FindingKind(
        "The wheel has or needs two OpenMP runtimes, which can crash or deadlock in one process. It is a warning.",
        "Build everything against one.",
    ),
    "flush-to-zero": FindingKind(
        "Loading a library turns subnormal numbers into zero, for all other code in the process too. It is a warning.",
        "Do not link with -ffast-math or -Ofast. Compiling with them is enough.",
    ),
    "small-pages": FindingKind(
        "An aarch64 binary may not load on a kernel with larger pages, such as RHEL 8's 64K or the Raspberry Pi 5's 16K. It is a warning.",
        "Link with -Wl,-z,max-page-size=65536.",
    ),
    "debug-information": FindingKind(
        "Over half of the unpacked wheel, and over 100 kB, is debug information. It is a warning.",
        "Strip it, and leave out .pdb and .dSYM files.",
    ),
    "not-executable": FindingKind(
        "A program will be installed without its executable bit. It is a warning.",
        "Install it with `install(PROGRAMS)` or `install(TARGETS)`.",
    ),
    "duplicate-library": FindingKind(
        "A library is packed several times, since a wheel cannot hold symlinks. It is a warning.",
        "Remove its VERSION and SOVERSION, or install only the name that is needed.",
    ),
    "stray-folder": FindingKind(
        "A folder such as `tests`, `include` or `lib` lands straight in site-packages, where it collides with other projects'. It is a warning.",
        "Install it within your package, or leave it out.",
    ),
    "no-binary": FindingKind(
        "A platform wheel has no compiled code. It is a warning.",
        "Check that the build installs its modules.",
    ),
    "cpu-baseline": FindingKind(
        "Every file is compiled with a flag such as -mavx2, so the wheel crashes on older processors. It is a warning.",
        "Give the flag only to code that is chosen at run time.",
    ),
    "not-optimised": FindingKind(
        "No file is optimised, though the build type is not Debug. It is a warning.",
        "Check the build type's spelling, and any flags that replace the usual ones.",
    ),
    "missing-stubs": FindingKind(
        "The source has stubs beside a `py.typed`, and the wheel has none of them. It is a warning.",
        "Add the .pyi files to the package's data, and to the sdist.",
    ),
    "unlicensed-library": FindingKind(
        "A bundled library has no licence in the wheel. It is a warning.",
        "Declare it under `dependencies`, or add its licence, with its name, to your `license-files`.",
    ),
    "no-lower-bound": FindingKind(
        "A dependency has no lower bound. It is a warning.",
        "`nox -s floors` finds a bound to declare.",
    ),
}
"""Every kind of fault, by its id. Projects name ids in `audit.accept`, so an id never changes."""


@dataclass(frozen=True)
class Finding:
    """One fault in one file of a wheel. An error fails the audit, and a warning does not."""

    id: str
    """A key of `KINDS`."""
    file: str
    message: str
    """A clause about the file, such as "it needs libz.so.1"."""
    severity: Severity = "error"

    @property
    def remedy(self) -> str:
        return KINDS[self.id].remedy

    def as_json(self) -> StoredFinding:
        return {
            "id": self.id,
            "file": self.file,
            "message": self.message,
            "severity": self.severity,
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        return f"{self.severity} {summary([self])}"


def require_known_ids(accepted: Sequence[str], where: str) -> None:
    """Refuse an entry of `audit.accept` whose id is not in `KINDS`."""
    require_known((item.partition(":")[0] for item in accepted), KINDS, f"{where}: unknown finding")


def mark_accepted(findings: Iterable[Finding], accepted: Sequence[str]) -> list[Finding]:
    """Return the findings without duplicates, errors first, and with those in `audit.accept` marked as accepted."""
    marked = [
        replace(finding, severity="accepted") if _is_accepted(finding, accepted) else finding
        for finding in findings
    ]
    return sorted(dict.fromkeys(marked), key=lambda finding: get_args(Severity).index(finding.severity))


def grouped(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group findings by their id and severity."""
    alike: dict[tuple[str, Severity], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.id, finding.severity), []).append(finding)
    return list(alike.values())


def summary(group: Sequence[Finding]) -> str:
    """Return one line for a group of findings, with a count of the files."""
    files = list(dict.fromkeys(finding.file for finding in group))
    messages = list(dict.fromkeys(finding.message for finding in group))
    more = f"; and {len(messages) - _MOST_MESSAGES} more" if len(messages) > _MOST_MESSAGES else ""
    return (
        f"[{group[0].id}] {terminal.join_truncated(files, 1)}: {'; '.join(messages[:_MOST_MESSAGES])}{more}"
    )


def lines(findings: Sequence[Finding]) -> list[str]:
    """Return the lines that show findings on a terminal, each kind with its remedy unless it is accepted."""
    shown = []
    for group in grouped(findings):
        first = group[0]
        shown.append(f"{first.severity} {summary(group)}")
        if first.severity != "accepted":
            shown.append(f"  {first.remedy}")
    return shown


@dataclass(frozen=True)
class Rules:
    """The project's settings for the audit, and what is known of how the wheel was built."""

    settings: AuditSettings = field(default_factory=AuditSettings)
    pins: dict[str, str] = field(default_factory=dict)
    excluded: tuple[str, ...] = ()
    """Patterns of the libraries that were left out on purpose."""
    own_build: bool = False
    """Whether wheelyard built the wheel."""
    gpu_architectures: tuple[str, ...] = ()
    builder_folders: tuple[str, ...] = ()
    """The folders of the build and of its tools, which no file in the wheel should name."""
    keeps_debug_information: bool = False
    """Whether the project asked to keep debug information in the wheel."""
    typing_files: tuple[str, ...] = ()
    """The stubs and `py.typed` markers in the source."""


def _is_accepted(finding: Finding, accepted: Sequence[str]) -> bool:
    for entry in accepted:
        kind, _, pattern = entry.partition(":")
        if kind == finding.id and fnmatch.fnmatchcase(finding.file, pattern or "*"):
            return True
    return False
