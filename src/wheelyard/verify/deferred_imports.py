"""Judging the imports within a wheel's functions, which loading its modules does not try.

Such an import is the usual way to use an optional package. So it is a fault only if it looks like an accident.
"""

from __future__ import annotations

import importlib.metadata
import posixpath
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.audit import contents
from wheelyard.audit.findings import Finding
from wheelyard.project.ownership import Ownership
from wheelyard.toolchains.pinned import uv
from wheelyard.verify import evidence, parts
from wheelyard.verify.requirements import WheelRequirements, canonical_name
from wheelyard.verify.resolution import Resolution


def check(
    wheel: Path, ownership: Ownership, requirements: WheelRequirements, resolved: Resolution, site: Path
) -> Iterator[Finding]:
    """Yield the faults. `site` must have the test requirements installed."""
    imports = parts.imports_by_file(wheel, ownership)
    packages = {file: {name.partition(".")[0] for name, _ in listed} for file, listed in imports.items()}
    deferred = [
        (file, name)
        for file, listed in imports.items()
        for name, context in listed
        if context.is_deferred and not context.is_guarded
        if "." not in name and name not in sys.stdlib_module_names
    ]
    if not deferred:
        return
    owners = _owners(site)
    imported = {owner for names in packages.values() for name in names for owner in owners.get(name, ())}
    meant = [
        *requirements.declared,
        *(item for item in resolved.asked_for if canonical_name(item) in imported),
    ]
    unmeant = set(evidence.unneeded_distributions(site, requirements, meant))
    unmeant &= uv.versions(resolved.for_tests).keys()
    declared = set(map(canonical_name, requirements.declared))
    for file, name in deferred:
        if name in owners:
            if owners[name] <= unmeant:
                message = f"a function imports {name}, which is here only because a test requirement needs it"
                yield Finding("undeclared-import", file, message)
        elif canonicalize_name(name) not in declared and _means_a_neighbour(wheel, file, name, packages):
            message = f"a function imports {name}, where the module beside it would be `.{name}`"
            yield Finding("broken-module", file, message)


def _owners(site: Path) -> dict[str, set[str]]:
    """Return the installed distributions that have each top-level package or module."""
    owners: dict[str, set[str]] = {}
    for path in site.glob("*.dist-info"):
        record = importlib.metadata.Distribution.at(path).read_text("RECORD") or ""
        for name in {line.partition("/")[0].partition(".")[0] for line in record.splitlines()}:
            owners.setdefault(name, set()).add(canonicalize_name(path.stem.rpartition("-")[0]))
    return owners


def _means_a_neighbour(wheel: Path, file: str, name: str, packages: Mapping[str, Collection[str]]) -> bool:
    """Return whether a file's folder has a module of some name, which is no adapter for another package of that name."""
    stem = posixpath.join(posixpath.dirname(file), name)
    neighbours = [path for path in packages if path == f"{stem}.py" or path.startswith(f"{stem}/")]
    if not neighbours or any(name in packages[path] for path in neighbours):
        return False
    return not contents.read_metadata(wheel).mentions(r"sys\.path\.")
