"""The keys that decide whether a wheel, or a preset, is built again."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from wheelyard.base import archives, own_code
from wheelyard.dependencies.prefixes import Dependencies
from wheelyard.jobs.builder import Builder
from wheelyard.jobs.worktree import BuildSource
from wheelyard.plan.cells import Backend, Cell, NativeBuild
from wheelyard.records.keys import Key
from wheelyard.run import gate_keys, variable_keys
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs
from wheelyard.toolchains.pinned import pypi
from wheelyard.wheels import recipe, requirements
from wheelyard.wheels.cibuildwheel_settings import CibuildwheelReader


class CacheKeys:
    """A result's key is the key of its build tree, plus the source and whatever is done after the build."""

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

    def for_wheel(self, cell: Cell, tree_key: Key, source: BuildSource) -> Key:
        """`tree_key` is from `for_build_tree`."""
        config = self._inputs.config
        stamp = {
            "name": self._inputs.release_name(cell.backend.distribution),
            "nightly": self._checkout.nightly_tag(),
        }
        audit = {
            "settings": dataclasses.asdict(config.audit),
            "policies": pypi.versions("auditwheel", config.pins),
        }
        return self.for_files(source) | tree_key | Key.of_versions(stamp) | Key.of(audit, "audit")

    def for_files(self, source: BuildSource) -> Key:
        """The files that are built, which for most wheels are those of the sdist."""
        if not self._inputs.config.manifest.rebuild_on_number:
            return source.key
        return source.key | Key.of_versions(self._checkout.build_variables(source.version))

    def for_build_tree(self, cell: Cell, builders: Sequence[Builder], pins: Sequence[str]) -> Key:
        """If this changes, the cell's build tree is emptied too."""
        python = Key({"python": builders[0].python_key(cell.python)})
        return self.for_settings(cell, builders) | python | requirements.key(pins)

    def for_settings(self, cell: Cell, builders: Sequence[Builder], native: NativeBuild | None = None) -> Key:
        """All that a backend's builds depend on but the source, the Python and the build requirements."""
        plan, options, backend = self._inputs.plan, self._inputs.options, cell.backend
        cibuildwheel = self._cibuildwheel.settings(cell)
        presets = {preset.name: vars(preset) for preset in gate_keys.portable_presets(plan, backend, native)}
        passed = recipe.passed_variables(plan, backend, cibuildwheel)
        general = {
            "platform": str(backend.platform),
            "wheelyard": own_code.digest(),
            "epoch": str(archives.epoch()),
            "compiler-cache": "off" if self._inputs.config.compiler_cache == "none" else "on",
        }
        return (
            _backend_table(backend)
            | Key.of(_given(native.settings) if native else {}, "native")
            | Key.of(presets, "preset")
            | Key.of({"cmake-arg": options.cmake_arg, "build-type": options.build_type}, "option")
            | cibuildwheel.build_key
            | variable_keys.passed(passed, self._inputs.config)
            | self._native_dependencies(backend)
            | _tools(builders)
            | Key.of_versions(general)
        )

    def _native_dependencies(self, backend: Backend) -> Key:
        pinned = self._dependencies.describe(backend)
        return Key.of(
            {name: [_given(table), pinned[name]] for name, table in backend.dependencies.items()},
            "dependency",
        )


def _backend_table(backend: Backend) -> Key:
    settings = _given(gate_keys.settings_that_reach_a_build(backend))
    defines = settings.pop("defines", {})
    environment = settings.pop("environment", {})
    return Key.of(defines, "define") | Key.of(environment, "environment") | Key.of(settings, "setting")


def _given(table: Any) -> dict[str, Any]:
    """A table of the config by its TOML names, without the keys that it leaves empty."""
    values = dataclasses.asdict(table)
    return {
        name.replace("_", "-"): value for name, value in values.items() if value not in (None, "", (), {})
    }


def _tools(builders: Sequence[Builder]) -> Key:
    """The halves of a universal2 wheel each have a builder."""
    if len(builders) == 1:
        return builders[0].key
    key = Key()
    for builder in builders:
        key |= Key.of_versions(builder.key.inputs, builder.platform.arch)
    return key
