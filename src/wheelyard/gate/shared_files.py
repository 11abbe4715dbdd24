"""Two distributions of one release that install the same files, as one for CPUs and one for GPUs often do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.utils import NormalizedName, parse_wheel_filename

from wheelyard.audit import contents
from wheelyard.records.kinds import WheelRecord


def notes(wheelhouse: Path, wheels: Iterable[WheelRecord]) -> Iterator[str]:
    """At most one. It looks at one wheel of each distribution."""
    samples = {parse_wheel_filename(record.wheel.name)[0]: record for record in wheels}
    if len(samples) < 2:
        return
    first_owner: dict[str, str] = {}
    owners: set[str] = set()
    shared: set[str] = set()
    for distribution, paths in _telling_files(wheelhouse, samples):
        for path in paths:
            if first_owner.setdefault(path, distribution) != distribution:
                owners |= {first_owner[path], distribution}
                shared.add(path)
    if shared:
        yield (
            f"{' and '.join(sorted(owners))} install the same files, such as {min(shared)}. "
            "pip lets each overwrite the other, and uninstalling one breaks both. "
            "Tell users to install only one, or make one a plugin with files of its own that depends on the other."
        )


def _telling_files(
    wheelhouse: Path, samples: Mapping[NormalizedName, WheelRecord]
) -> Iterator[tuple[str, Iterable[str]]]:
    """Of each distribution, enough files to show with which others it shares any.

    The first file under each top-level name is enough, unless another distribution has that name with another first
    file, as in a namespace package. Only then is the wheel opened.
    """
    first_files = {
        distribution: record.first_files
        or contents.read_metadata(wheelhouse / record.wheel.name).first_files()
        for distribution, record in samples.items()
    }
    variants = Counter(map(_top, {path for paths in first_files.values() for path in paths}))
    for distribution, paths in first_files.items():
        if all(variants[_top(path)] == 1 for path in paths):
            yield distribution, paths
        else:
            wheel = contents.read_metadata(wheelhouse / samples[distribution].wheel.name)
            yield distribution, map(contents.installed_path, wheel.members)


def _top(path: str) -> str:
    return path.partition("/")[0]
