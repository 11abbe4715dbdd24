"""What only the place that made a record can tell: whether its variables and outside folders are still the same."""

from __future__ import annotations

from wheelyard.base import child_env, terminal
from wheelyard.base.memo import Memo
from wheelyard.records.kinds import BuildRecord, VerifyRecord
from wheelyard.records.record import Record
from wheelyard.records.workspace import Workspace
from wheelyard.run import variable_keys
from wheelyard.run.variable_keys import CIBUILDWHEEL, INHERITED, PASSED, UNSET
from wheelyard.source.outside import OutsideFiles


class ThisPlace:
    """Compares parts of a record's cache key with what a step would meet now."""

    def __init__(self, workspace: Workspace) -> None:
        self._place = workspace.records.place
        self._outside_files = OutsideFiles(workspace)
        self._inherited_now = Memo(
            lambda: variable_keys.of(child_env.wheel_tests(), INHERITED).of_kind(INHERITED)
        )

    def why_stale(self, record: Record) -> str:
        """Nothing, if all is as it was or the record is from elsewhere."""
        if record.place != self._place or not isinstance(record, BuildRecord | VerifyRecord):
            return ""
        if name := _changed_cibuildwheel_variable(record) or _changed_passed_variable(record):
            return f"the variable {name} has changed since"
        outside = record.outside if isinstance(record, BuildRecord) else {}
        for path, fingerprint in outside.items():
            if self._outside_files.fingerprint(path) != fingerprint:
                return f"{path} has changed since"
        return ""

    def notes(self, record: Record) -> list[str]:
        """A variable that was left in a shell may have steered the tests. Most do nothing, so none blocks."""
        if record.place != self._place or not isinstance(record, VerifyRecord):
            return []
        then = record.cache_key.of_kind(INHERITED)
        now = self._inherited_now() if then else {}
        changed = [name for name in then if variable_keys.differ(then[name], now.get(name, UNSET))]
        if not changed:
            return []
        return [f"the tests saw {terminal.some(changed, 8)}, which you have since changed or unset"]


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
