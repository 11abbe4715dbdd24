"""What only the place that made a record can tell: whether its variables and its files' exact bytes are still the same."""

from __future__ import annotations

from wheelyard.base import child_env
from wheelyard.records.kinds import BuildRecord, VerifyRecord
from wheelyard.records.record import Record
from wheelyard.run import variable_keys
from wheelyard.run.checkout import Checkout
from wheelyard.run.variable_keys import CIBUILDWHEEL, PASSED, UNSET


def why_stale(record: Record, checkout: Checkout) -> str:
    """Compare a record of this place's with what its step would be given now. Nothing, if all is as it was."""
    if not checkout.has_content_of(record):
        return "the line endings or permissions of some file have changed since"
    if not isinstance(record, BuildRecord | VerifyRecord):
        return ""
    name = _changed_cibuildwheel_variable(record) or _changed_passed_variable(record)
    return f"the variable {name} has changed since" if name else ""


def _changed_cibuildwheel_variable(record: Record) -> str:
    """These are settings, so it counts too if one is no longer set."""
    then = record.cache_key.of_kind(CIBUILDWHEEL)
    now = variable_keys.cibuildwheel(for_tests=isinstance(record, VerifyRecord)).of_kind(CIBUILDWHEEL)
    changed = (
        name for name in then | now if variable_keys.differ(then.get(name, UNSET), now.get(name, UNSET))
    )
    return next(changed, "")


def _changed_passed_variable(record: Record) -> str:
    """One that is not set now does not count, since a token is often given only to the step that needs it."""
    then = record.cache_key.of_kind(PASSED)
    now = variable_keys.of(child_env.passed(then), PASSED).of_kind(PASSED)
    return next((name for name in now if variable_keys.differ(then[name], now[name])), "")
