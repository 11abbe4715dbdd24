"""The tags that say which version a commit releases."""

from __future__ import annotations

import contextlib
import fnmatch
import re

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard.run.inputs import RunInputs
from wheelyard.source import git
from wheelyard.source.tree import SourceTree

_TAG_REF = "refs/tags/"
# As `v1.2`, `1.2`, `release-1.2` or `NAME-v1.2`.
_USUAL_PREFIXES = ("", "release", "releases", "rel", "version")


def release_tags(inputs: RunInputs, tree: SourceTree) -> dict[str, Version]:
    """The tags that release this commit, with their versions. In CI, the one that started the run."""
    started_by_tag = inputs.event.ref.startswith(_TAG_REF)
    if started_by_tag:
        names = [inputs.event.ref.removeprefix(_TAG_REF)]
    else:
        names = git.ask(tree.root, "tag", "--list", "--points-at=HEAD").splitlines() if tree.checkout else []
    ours = (*_USUAL_PREFIXES, canonicalize_name(inputs.project.name))
    found = {}
    for name in names:
        prefix, version = _split(name)
        is_declared = any(fnmatch.fnmatchcase(name, pattern) for pattern in inputs.config.ci.tags)
        if version and (started_by_tag or is_declared or prefix in ours):
            found[name] = version
    return found


def _split(tag: str) -> tuple[str, Version | None]:
    """The words before a tag's version, and the longest version that it ends with."""
    for start in re.finditer(r"(?:^|[-_/@])(?=[vV]?\d)", tag):
        with contextlib.suppress(InvalidVersion):
            return canonicalize_name(tag[: start.start()]), Version(tag[start.end() :])
    return tag, None
