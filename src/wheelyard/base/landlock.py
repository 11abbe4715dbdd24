"""Run a command that can write only in some folders. Linux's Landlock enforces that, and needs no root.

This file is also a program, `landlock.py FOLDER... -- COMMAND...`, and so imports only the standard library.
"""

from __future__ import annotations

import ctypes
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence

# These numbers are the kernel's, from <linux/landlock.h>, and are the same on every processor that Python runs on.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION = 1
_PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITE_FILE = 1 << 1
_REMOVE_OR_MAKE_ANYTHING = sum(1 << bit for bit in range(4, 13))
_MOVE_BETWEEN_FOLDERS = 1 << 13  # from version 2
_TRUNCATE = 1 << 14  # from version 3
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts")
_SHARED_MEMORY = "/dev/shm"  # for multiprocessing's locks
_WHY = (
    "This hook was written for a container. Here it can write only in its step's own folders and in $TMPDIR.\n"
    "If it failed because it was denied a write, use a container, or pass --unconfined-hooks."
)


def is_available() -> bool:
    return sys.platform == "linux" and _version() > 0


def command(folders: Sequence[object]) -> list[str]:
    """Return the words that go in front of a command to confine its writes to `folders`."""
    return [sys.executable, "-I", "-S", __file__, *map(str, folders), "--"]


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _version() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def _restrict(folders: Sequence[str]) -> None:
    """Confine this process, and all that it starts."""
    version = _version()
    to_files = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    to_folders = to_files | _REMOVE_OR_MAKE_ANYTHING | (_MOVE_BETWEEN_FOLDERS if version >= 2 else 0)
    handled = struct.pack("=Q", to_folders)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    rights = dict.fromkeys(_DEVICES, to_files) | dict.fromkeys([*folders, _SHARED_MEMORY], to_folders)
    for path in filter(os.path.exists, rights):
        rule = struct.pack("=Qi", rights[path], os.open(path, getattr(os, "O_PATH")))  # noqa: B009 (only Linux has it)
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    folders, words = arguments[:end], arguments[end + 1 :]
    temporary = tempfile.mkdtemp(prefix="tmp-", dir=folders[0])
    _restrict(folders)
    env = os.environ | dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR"), temporary)
    code = subprocess.call(words, env=env)
    if code:
        print(_WHY, file=sys.stderr)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
