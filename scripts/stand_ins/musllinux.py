"""musllinux_1_2 on x86_64. It has no glibc, so a program that needs one cannot start in it.

Its musl is Debian 13's, since today's wheels crash on Debian 12's. Its compiler is zig, and its Python is 3.11.
"""

from __future__ import annotations

import shutil
from pathlib import Path

from wheelyard.base import cache, child_env, files, host, process, shell
from wheelyard.project.targets import Platform
from wheelyard.toolchains.pinned import pypi

from . import layout

_PREFIX = "/opt/_internal/cpython-3.11"
_SOURCES = {
    "zlib": (
        "z/zlib/zlib_1.2.13.dfsg.orig.tar.bz2",
        "71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1",
    ),
    "python": (
        "p/python3.11/python3.11_3.11.2.orig.tar.gz",
        "2411c74bda5bbcfcddaf4531f66d1adc73f247f529aee981b029513aefdbf849",
    ),
}
# Python's build would take the host's triplet, headers and libraries.
_MUSL_GCC = shell.script(
    "case $1 in --print-multiarch|-print-multiarch) exit 0 ;; esac",
    "for word do",
    "    shift",
    '    case $word in -I/usr/*|-L/usr/*) ;; *) set -- "$@" "$word" ;; esac',
    "done",
    'exec musl-gcc "$@"',
)
_BUILD = f"""
set -e
export PATH="$PWD/bin:$PATH" CC=cc # Python remembers this name, and the image has it too
(cd zlib/*/ && CFLAGS=-fPIC ./configure --static --prefix="$OLDPWD/z" && make -j$JOBS libz.a && make install)
export ZLIB_CFLAGS="-I$PWD/z/include" ZLIB_LIBS="$PWD/z/lib/libz.a"
cd python/*/
./configure --build=x86_64-pc-linux-musl --prefix={_PREFIX} --with-pkg-config=no --without-ensurepip \\
    --without-static-libpython --disable-test-modules OPT=-O0 CPPFLAGS="$ZLIB_CFLAGS" LDFLAGS="-L$OLDPWD/z/lib"
make -j$JOBS
make install DESTDIR="$DESTINATION" COMPILEALL_OPTS=-j0
"""


def _build_python(destination: Path) -> None:
    with process.scratch() as work:
        for name, (path, sha256) in _SOURCES.items():
            layout.unpack_debian_source(path, sha256, work / name)
        files.write_text(work / "bin/cc", _MUSL_GCC, executable=True)
        env = child_env.local_build() | {"JOBS": str(host.cpus()), "DESTINATION": str(destination)}
        process.run(_BUILD, what="building Python", cwd=work, env=env)


def _add_system(root: Path) -> None:
    """musl, and Debian's static bash and busybox."""
    for folder in ("bin", "etc", "lib", "root", "tmp", "usr/bin", "usr/local/bin"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    with process.scratch() as scratch:
        layout.extract_debian(scratch / "debian", "trixie", "amd64", "musl,bash-static,busybox-static")
        extracted = scratch / "debian/usr"
        shutil.copy(extracted / "lib/x86_64-linux-musl/libc.so", root / "lib/ld-musl-x86_64.so.1")
        shutil.copy(extracted / "bin/bash-static", root / "bin/bash")
        shutil.copy(extracted / "bin/busybox", root / "bin/busybox")
    for name in ("libc.so", "libc.musl-x86_64.so.1"):
        (root / "lib" / name).symlink_to("ld-musl-x86_64.so.1")
    for name in process.run([root / "bin/busybox", "--list"], capture=True).text.split():
        if name not in ("busybox", "ar"):
            (root / "bin" / name).symlink_to("busybox")
    (root / "usr/bin/env").symlink_to("/bin/busybox")
    layout.add_root_user(root)


def _add_compiler(root: Path) -> None:
    zig = root / "opt/_internal/zig"
    shutil.copytree(pypi.install("zig", {}).site / "ziglang", zig)
    for unused in ("libc/mingw", "libc/include/any-windows-any", "libc/include/any-darwin-any", "libtsan"):
        files.remove(zig / "lib" / unused)
    compile_c = (
        "exec /opt/_internal/zig/zig cc -target x86_64-linux-musl -dynamic -g0 -fno-sanitize=undefined"
    )
    # zig crashes on the option with which CMake asks the linker for its inputs.
    compiler = shell.script(
        'case "$*" in *-Wl,--help*) exit 1 ;; esac',
        f'ZIG_GLOBAL_CACHE_DIR=/var/cache/zig ZIG_LOCAL_CACHE_DIR=/var/cache/zig {compile_c} "$@"',
    )
    for name in ("cc", "gcc"):
        files.write_text(root / "usr/bin" / name, compiler, executable=True)
    for name in ("ar", "ranlib"):
        layout.add_program(root / "usr/bin" / name, "/opt/_internal/zig/zig", name)
    layout.add_program(root / "usr/bin/strip", "true")


def _warm_up(root: Path) -> None:
    """zig compiles its own run-time library on first use, and Python its modules."""
    files.write_text(root / "tmp/a.c", "int main(void) { return 0; }\n")
    script = (
        "cd /tmp && cc a.c && cc -O3 -shared -fPIC a.c && rm a.* && "
        f"{_PREFIX}/bin/python -m compileall -qq {_PREFIX}/lib/python3.11/site-packages"
    )
    chroot = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", f"--root={root}"]
    (root / "proc").mkdir()
    (root / "dev").mkdir()
    process.run(["mknod", "-m666", root / "dev/null", "c", "1", "3"])
    process.run([*chroot, "/bin/sh", "-c", script], what="warming up", env=child_env.local_build())


def _fill(root: Path) -> None:
    _add_system(root)
    _add_compiler(root)
    built = cache.entry("musl-python", [_SOURCES, _MUSL_GCC, _BUILD], _build_python)
    prefix = root / _PREFIX[1:]
    shutil.copytree(built / _PREFIX[1:], prefix, symlinks=True)
    (prefix / "bin/python").symlink_to("python3.11")
    layout.add_python(root, "cp311-cp311", _PREFIX)
    (root / "opt/python/cp39-cp39").symlink_to(_PREFIX)  # cibuildwheel runs its own small scripts there
    site = prefix / "lib/python3.11/site-packages"
    layout.add_packages(site, "3.11", "pip", "build")
    layout.add_repair_tools(root, site, f"{_PREFIX}/bin/python")
    _warm_up(root)


STAND_IN = layout.StandIn(
    name="localhost/wheelyard-test-musl", platform=Platform.parse("musllinux_1_2_x86_64"), fill=_fill
)
