"""The part of the plan that the options select."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.base.errors import ConfigError, suggest
from wheelyard.plan.matrix import Backend, Cell, NativeBuild, Plan
from wheelyard.plan.options import Options
from wheelyard.targets.pythons import PYTHONS, Python


@dataclass(frozen=True)
class Selection:
    cells: list[Cell]
    natives: list[NativeBuild]
    """The presets that the gate wants. A filter on cells leaves them out, unless `--preset` names them."""
    pythons: frozenset[Python]
    named: frozenset[Backend]
    waived: frozenset[Backend]

    @property
    def backends(self) -> list[Backend]:
        return list(dict.fromkeys(cell.backend for cell in self.cells))


def select(plan: Plan, options: Options) -> Selection:
    named = frozenset(
        backend for name in options.backend for backend in plan.find_backends(name, "--backend")
    )
    waived = frozenset(backend for name in options.waive for backend in plan.find_backends(name, "--waive"))
    cells = [cell for cell in plan.cells if not named or cell.backend in named]
    arches = list(dict.fromkeys(cell.backend.platform.arch for cell in cells))
    for name in set(options.architecture) - set(arches):
        raise ConfigError(f'--architecture: no selected backend is for "{name}"', suggest(name, arches))
    cells = [cell for cell in cells if cell.backend.platform.arch in (options.architecture or arches)]
    available = [str(python) for python in sorted({cell.python for cell in cells})]
    for name in set(options.python) - set(available):
        remedy = (
            f"Add it to `pythons`. {suggest('', available)}" if name in PYTHONS else suggest(name, available)
        )
        raise ConfigError(f'--python: no selected cell has Python "{name}"', remedy)
    pythons = frozenset(map(Python.parse, options.python))
    cells = [cell for cell in cells if not pythons or cell.python in pythons]
    presets = {native.preset: native for native in plan.natives}
    for name in set(options.preset) - set(presets):
        raise ConfigError(f'--preset: unknown preset "{name}"', suggest(name, presets))
    if options.preset:
        natives = [presets[name] for name in dict.fromkeys(options.preset)]
        cells = cells if named or pythons else []
    else:
        natives = [] if named or pythons else [native for native in plan.natives if native.declared]
    natives = [
        n for n in natives if not options.architecture or n.backend.platform.arch in options.architecture
    ]
    return Selection(cells, natives, pythons, named, waived)
