"""Keeping this machine's folders out of `__FILE__` and debug information, so that wheels are reproducible."""

from __future__ import annotations

from wheelyard.base import cache
from wheelyard.jobs.worktree import WorkTree

# For a compiler's wrapper script. The folders come from variables, so that one script serves every work tree.
FLAGS = '"-ffile-prefix-map=${WHEELYARD_TREE:-/.}=." "-ffile-prefix-map=${WHEELYARD_STORE_ROOT:-/.}=/cache"'


def variables(tree: WorkTree) -> dict[str, str]:
    return {"WHEELYARD_TREE": str(tree.folder), "WHEELYARD_STORE_ROOT": str(cache.root())}
