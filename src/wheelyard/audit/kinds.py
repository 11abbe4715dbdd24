"""Every kind of fault that the audit or `verify` can find in a wheel, with its meaning and its remedy."""

from __future__ import annotations

from dataclasses import dataclass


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
        "Declare a newer `platform`. If the binary is a dependency's, you can instead pin an older release of that, or build it from `source`. The local route compiles for glibc 2.17 at the oldest, so an older tag may need its own image and `--route cibuildwheel`.",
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
        "A module is for another Python.",
        "Keep old build output out of the package, and give the wheel the tag of the Python that built it.",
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
        "A module in an abi3, abi3t or py3-none wheel uses a symbol outside the stable ABI of the wheel's oldest Python.",
        "Define Py_LIMITED_API for that version, or give the wheel a narrower tag.",
    ),
    "missing-library": FindingKind(
        "A needed library is not bundled, allowed or excluded. In a wheel that wheelyard did not build, it is a warning if a dependency may have it.",
        "Link it statically, put it where the repair finds it, or list it in `exclude-libraries`.",
    ),
    "unreachable-library": FindingKind(
        "A needed library is in the wheel, but not on the search path. It is a warning if other code may load the library first.",
        "Add its folder to INSTALL_RPATH, from $ORIGIN or @loader_path. On Windows, put it beside the module, or call `os.add_dll_directory`.",
    ),
    "undefined-symbol": FindingKind(
        "A Linux binary uses a symbol that nothing it loads defines, on the oldest system that the tag names. The audit only warns if a library outside the wheel may have it, and `verify` then loads the binary.",
        "Link the binary with the library or the source file that defines the symbol.",
    ),
    "missing-version": FindingKind(
        "A Linux binary needs a symbol version that none of its libraries defines, so loading it fails or ends the process.",
        "Link it with the library that ships, and do not remove that with `patchelf --remove-needed`.",
    ),
    "driver-library": FindingKind(
        "A GPU driver's library is bundled.",
        "It must come from the user's driver: exclude it.",
    ),
    "sanitizer": FindingKind(
        "A sanitizer's runtime is bundled. The wheel is slow, and may not import at all.",
        "Remove -fsanitize from the project's flags. `--sanitize` builds and tests with it, apart from the release.",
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
    "missing-module": FindingKind(
        "The wheel lacks a module that its package has in the source, and that is public or that the wheel's code imports. A public module that nothing imports is a warning, unless it is a package.",
        "Add it to the packages that the build installs. If git ignores it, generate it in the build, or list it in `source.include`.",
    ),
    "missing-data": FindingKind(
        "The wheel's code names a file that its package has in the source and lacks in the wheel.",
        "Add it to the package's data, and to the sdist.",
    ),
    "extension-failed": FindingKind(
        "An optional extension module did not compile, so users would get the fallback.",
        "Correct the compiler's error, which is in the build's log.",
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
    "pypi-refuses": FindingKind(
        "PyPI would refuse the file, as for an unknown classifier, a bad address, an absent licence file or a script's name.",
        "Correct it in pyproject.toml. For a classifier that is newer than wheelyard, set `pins.trove-classifiers`.",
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
        "Use $ORIGIN or @loader_path in INSTALL_RPATH. If the wheel is packed from the build tree, also turn on CMAKE_BUILD_WITH_INSTALL_RPATH.",
    ),
    "secret": FindingKind(
        "A file holds the value of a secret variable, or of a login that wheelyard has.",
        "Keep it out of the source and the build's output, and revoke it if it was ever pushed.",
    ),
    "broken-module": FindingKind(
        "In `verify`, a module does not compile, or fails, crashes or hangs when it is imported, or a function imports a module beside it without the dot.",
        "Correct it, or leave it out of the wheel.",
    ),
    "broken-entry-point": FindingKind(
        "In `verify`, a command or another entry point does not load. The finding's file is the entry point's name.",
        "Correct its target in pyproject.toml, or the module that it names.",
    ),
    "broken-library": FindingKind(
        "In `verify`, loading a shared library crashes or hangs, or fails only on the oldest glibc that the tag names. It is a warning if Python has no ctypes to try with.",
        "Link it with every library that it uses, and check its constructors.",
    ),
    "undeclared-import": FindingKind(
        "In `verify`, a public module imports a package that no dependency brings, or a function imports one that only a test requirement happens to bring. It is a warning if an extra may bring it.",
        "Declare it, as a dependency or in an extra. If the module is only for tests, list it in `verify.helpers`.",
    ),
    "impossible-extra": FindingKind(
        "In `verify`, an extra cannot be installed anywhere. It is a warning if it lacks only a wheel for this Python or platform. The finding's file is the extra's name.",
        "Correct its requirements, so that they exist and agree with the wheel's own.",
    ),
    "skipped-tests": FindingKind(
        "In `verify`, with test requirements that wheelyard guessed, a whole file of tests was skipped for want of a package.",
        "List what the tests need in `verify.requires`, or in a `test` extra or dependency group.",
    ),
    "builder-path": FindingKind(
        "A file names a folder that wheelyard built in, or its user cache. It is a warning.",
        "Keep the build's own paths, such as CMAKE_SOURCE_DIR, out of what is compiled or installed.",
    ),
    "system-library": FindingKind(
        "The wheel has a library under the same name as one of the system's, such as libstdc++.so.6, so whichever loads first serves the whole process. It is a warning.",
        "Use the system's, or link it statically.",
    ),
    "static-tls": FindingKind(
        "A library takes over 512 bytes of the loader's small reserve for thread-local data, so it may not load beside others. It is a warning.",
        "Do not use the initial-exec TLS model.",
    ),
    "long-path": FindingKind(
        "A path may pass Windows' limit of 260 characters once the wheel is installed. It is a warning.",
        "Shorten it.",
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
        "A program will be installed without its executable bit. It is a warning unless it is a command, or the wheel's code names it and never calls `chmod`.",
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
    "version-mismatch": FindingKind(
        "In `verify`, the package's `__version__` is not the release's. It is a warning.",
        "Keep the version in one place, or read it with `importlib.metadata`.",
    ),
    "held-back": FindingKind(
        "In `verify`, the newest release of a dependency has no wheel for the C library that the tests ran on, so an older one was tested. It is a warning.",
        "Also verify the wheel on a newer system, as with `--test-in host`.",
    ),
    "no-upper-bound": FindingKind(
        "A binary needs one version of a dependency's library, and the dependency has no upper bound, so its next release may break the wheel. It is a warning.",
        "Admit only the releases that have that library.",
    ),
    "impossible-marker": FindingKind(
        "A requirement's marker compares a variable with a value that it never has, as in `sys_platform == 'Windows'`. It is a warning.",
        "Spell the value as Python does.",
    ),
    "no-lower-bound": FindingKind(
        "A dependency has no lower bound. It is a warning.",
        "`nox -s floors` finds a bound to declare.",
    ),
}
"""Every kind of fault, by its id. Projects name ids in `audit.accept`, so an id never changes."""
