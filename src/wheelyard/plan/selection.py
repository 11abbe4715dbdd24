"""The part of the plan that the options select."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wheelyard.base import terminal
from wheelyard.base.errors import ConfigError, require_known, suggest
from wheelyard.plan.cells import Backend, Cell, NativeBuild
from wheelyard.plan.matrix import Plan
from wheelyard.plan.options import Options
from wheelyard.targets.pythons import NAME_PATTERN, Python


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What a run works on."""

    cells: list[Cell]
    natives: list[NativeBuild]
    """The presets that the gate wants. A filter on cells leaves them out, unless `--preset` names them."""
    named_pythons: frozenset[Python]
    named_backends: frozenset[Backend]
    waived_backends: frozenset[Backend]
    unaffected: Sequence[Cell | NativeBuild] = ()
    """What `--affected` left out."""
    untested_backends: frozenset[Backend] = frozenset()
    """Those that the change calls for building, but not for testing."""
    elsewhere: Mapping[str, str] = field(default_factory=dict)
    """Why `--here` left out each cell, by its id."""

    @property
    def backends(self) -> list[Backend]:
        return list(dict.fromkeys(cell.backend for cell in self.cells))

    @property
    def why_elsewhere(self) -> list[str]:
        """One line for each reason."""
        by_reason: dict[str, list[str]] = {}
        for cell, reason in self.elsewhere.items():
            by_reason.setdefault(reason, []).append(cell)
        return [
            f"--here leaves out {terminal.some(cells, 1)}: {reason}" for reason, cells in by_reason.items()
        ]


def select(plan: Plan, options: Options) -> Selection:
    """Apply the filters. One that matches nothing raises, and says what would match."""
    named_backends = _backends(plan, options.backend, "--backend")
    cells = [cell for cell in plan.cells if not named_backends or cell.backend in named_backends]
    cells = _for_architectures(cells, options.architecture)
    cells = _for_pythons(cells, options.python)
    filters_cells = bool(options.backend or options.python or options.here)

    presets = {native.preset: native for native in plan.natives}
    require_known(options.preset, presets, "--preset: unknown preset")
    natives = [presets[name] for name in dict.fromkeys(options.preset)]
    if not filters_cells:
        if options.preset:
            cells = []
        else:
            natives = [native for native in plan.natives if native.declared]
    if options.architecture:
        natives = [native for native in natives if native.backend.platform.arch in options.architecture]

    return Selection(
        cells=cells,
        natives=natives,
        named_pythons=frozenset(map(Python.parse, options.python)),
        named_backends=named_backends,
        waived_backends=_backends(plan, options.waive, "--waive"),
    )


def _backends(plan: Plan, names: Sequence[str], option: str) -> frozenset[Backend]:
    return frozenset(backend for name in names for backend in plan.find_backends(name, option))


def _for_architectures(cells: list[Cell], names: Sequence[str]) -> list[Cell]:
    available = [cell.backend.platform.arch for cell in cells]
    require_known(names, available, "--architecture: no selected backend is for")
    return [cell for cell in cells if not names or cell.backend.platform.arch in names]


def _for_pythons(cells: list[Cell], names: Sequence[str]) -> list[Cell]:
    available = [str(python) for python in sorted({cell.python for cell in cells})]
    for name in names:
        if name not in available:
            remedy = suggest(name, available)
            if re.fullmatch(NAME_PATTERN, name):
                remedy = f"Add it to `pythons`. {suggest('', available)}"
            raise ConfigError(f'--python: no selected cell has Python "{name}"', remedy)
    return [cell for cell in cells if not names or str(cell.python) in names]
