"""Keeping this machine's folders out of `__FILE__` and debug information, so that wheels are reproducible."""

from __future__ import annotations

from wheelyard.agent import cmake
from wheelyard.base import cache
from wheelyard.jobs.worktree import WorkTree

# For a compiler's wrapper script. The folders come from variables, so that one script serves every work tree.
FLAGS = '"-ffile-prefix-map=${WHEELYARD_TREE:-/.}=." "-ffile-prefix-map=${WHEELYARD_STORE_ROOT:-/.}=/cache"'


def variables(tree: WorkTree) -> dict[str, str]:
    return {"WHEELYARD_TREE": str(tree.folder), "WHEELYARD_STORE_ROOT": str(cache.root())}


def for_cmake(tree: WorkTree) -> str:
    """The toolchain file's line for a compiler that has no wrapper script."""
    option = f"$<$<COMPILE_LANGUAGE:C,CXX,OBJC,OBJCXX>:-ffile-prefix-map={tree.folder.as_posix()}=.>"
    return f"add_compile_options({cmake.quote(option)})"
