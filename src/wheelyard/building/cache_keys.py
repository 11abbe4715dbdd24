"""What a build's record says of its inputs, and the key that an incremental build's tree is kept by."""

from __future__ import annotations

from collections.abc import Sequence

from wheelyard.base import archives, own_code
from wheelyard.building import recipe, requirements
from wheelyard.building.cibuildwheel_settings import CibuildwheelReader
from wheelyard.dependencies.prefixes import Dependencies
from wheelyard.jobs.builder import Builder
from wheelyard.plan.cells import Cell, NativeBuild
from wheelyard.records.keys import Key
from wheelyard.run import gate_keys, variable_keys
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs


class CacheKeys:
    """No ordinary build is skipped by these keys, so they need not hold all that a build reads."""

    def __init__(
        self,
        inputs: RunInputs,
        checkout: Checkout,
        dependencies: Dependencies,
        cibuildwheel: CibuildwheelReader,
    ) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._dependencies = dependencies
        self._cibuildwheel = cibuildwheel

    def for_record(self, cell: Cell, native: NativeBuild | None = None) -> Key:
        """The source's exact bytes, the settings and the caller's variables. `status` names a change by them."""
        return self._checkout.content_key() | self._for_settings(cell, native)

    def for_build_tree(
        self, cell: Cell, builder: Builder, pins: Sequence[str] = (), native: NativeBuild | None = None
    ) -> Key:
        """If this changes, even an incremental build starts with no build tree."""
        others = {
            "wheelyard": own_code.digest(),
            "epoch": archives.epoch(),
            "python": builder.python_key(cell.python),
            "cibuildwheel": self._cibuildwheel.settings(cell).for_build,
            "dependencies": self._dependencies.prepare(cell.backend, builder),
        }
        return self._for_settings(cell, native) | builder.key | requirements.key(pins) | Key.of(others)

    def _for_settings(self, cell: Cell, native: NativeBuild | None) -> Key:
        passed = recipe.passed_names(self._inputs.plan, cell.backend, self._cibuildwheel.settings(cell))
        return (
            gate_keys.named_build_settings(self._inputs, cell.backend, native)
            | variable_keys.cibuildwheel(for_tests=False)
            | variable_keys.passed(passed, self._inputs.config)
        )
