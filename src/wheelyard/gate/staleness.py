"""Naming what has changed since a record was made."""

from __future__ import annotations

from wheelyard.base.memo import Memo
from wheelyard.records import changes
from wheelyard.records.keys import SOURCE, Key
from wheelyard.records.listings import Listings
from wheelyard.records.record import Record
from wheelyard.run import gate_keys

OTHER_BUILD_TYPE = "it is a {old} build, and {new} is asked for"
# What to say when each other input of a gate key differs. The first that does is the reason.
_REASONS = {
    gate_keys.COMMIT: "it was built at another commit",
    gate_keys.TAGS: "git's tags have changed since",
    gate_keys.SHALLOW: "it was built in a clone with another depth of history",
    gate_keys.BRANCH: "it has the build number of {old}, and this is {new}",
    gate_keys.CIBUILDWHEEL_FILE: "cibuildwheel's own file of settings has changed since",
    "build-type": OTHER_BUILD_TYPE,
    "name": "it is named {old}, and {new} is asked for",
}


class Staleness:
    """`source` is the gate key of the source as it is now."""

    def __init__(self, listings: Listings, source: Key) -> None:
        self._listings = listings
        self._source = source
        self._changed_files = Memo(self._compare_source)  # many cells are from one source

    def reason(self, record: Record, wanted: Key, named_settings: Key) -> str:
        """Nothing, if the record's gate key is the wanted one. That has only one hash for all of `named_settings`."""
        recorded = record.gate_key
        changed = gate_keys.differences(recorded, wanted)
        if not changed:
            return ""
        if gate_keys.RULES in changed:
            return "an earlier wheelyard made it, whose results may be wrong"
        if "nightly" in changed:
            old, new = (_nightly(key) for key in (recorded, wanted))
            return f"it is {old}, and {new} is asked for"
        clauses = []
        if SOURCE in changed:
            clauses.append(self._changed_files(recorded.inputs.get(SOURCE, "")))
        if "settings" in changed:
            clauses.append(_changed_settings(record.cache_key, named_settings))
        if clauses:
            return "; ".join(clauses)
        name = next((name for name in _REASONS if name in changed), changed[0])
        old, new = (key.inputs.get(name, "") for key in (recorded, wanted))
        return _REASONS.get(name, "its {name} changed").format(name=name, old=old, new=new)

    def _compare_source(self, identity: str) -> str:
        then = self._listings.recall(Key({SOURCE: identity}))
        if not then.source_files:
            return "the source has changed since"
        return changes.describe(then, self._source)


def _nightly(key: Key) -> str:
    tag = key.inputs.get("nightly")
    return f"nightly {tag}" if tag else "no nightly"


def _changed_settings(cache_key: Key, now: Key) -> str:
    then = {
        name: value
        for name, value in cache_key.inputs.items()
        if name.partition(":")[0] in gate_keys.KINDS_OF_SETTING
    }
    return changes.describe(Key(then), now) or "a table under `dependencies` changed"
