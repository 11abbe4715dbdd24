"""The keys that `status` compares. They come from the project and the options alone, so every host agrees.

Records hold these keys, so they must come out the same for an unchanged project. The `settings` input
hashes the config's dataclasses by their field names: rename none, and give a new key an empty default.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from wheelyard.base import files
from wheelyard.base.memo import Memo
from wheelyard.config import cibuildwheel_table
from wheelyard.config.builds import BackendSettings
from wheelyard.config.preset_macros import Preset
from wheelyard.plan.cells import Backend, NativeBuild, Scenario
from wheelyard.plan.matrix import Plan
from wheelyard.records.keys import Key
from wheelyard.run.checkout import Checkout
from wheelyard.run.inputs import RunInputs

RULES = "rules"
"""The input that a release raises if the results of earlier releases cannot be trusted."""
_CURRENT_RULES = Key({RULES: "2"})
# Any build can ask git, so what git would answer is part of its source.
COMMIT, TAGS, SHALLOW, BRANCH = "commit", "tags", "shallow", "branch"
CIBUILDWHEEL_FILE = "cibuildwheel-file"
KINDS_OF_SETTING = (
    *("define", "environment", "setting", "native", "preset", "option", "platform"),
    *("test-setting", "scenario"),
)
"""Those of the inputs that `named_build_settings` and `named_test_settings` give."""


class GateKeys:
    """The gate key of each kind of step."""

    def __init__(self, inputs: RunInputs, checkout: Checkout) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._build_settings = Memo(self._hash_build_settings)
        self._test_settings = Memo(self._hash_test_settings)

    def for_source(self) -> Key:
        tree = self._checkout.tree()
        return Key.of_source(tree.identity, tree.files_as_stored)

    def for_sdist(self) -> Key:
        return self._for_checkout() | Key({"nightly": self._checkout.nightly_tag()})

    def for_wheel(self, backend: Backend) -> Key:
        name = Key({"name": self._inputs.release_name(backend.distribution)})
        return self.for_sdist() | self._for_build(backend, None) | name

    def for_native(self, native: NativeBuild) -> Key:
        return self._for_checkout() | self._for_build(native.backend, native)

    def for_test(self, scenario: Scenario) -> Key:
        return _CURRENT_RULES | self.for_source() | Key({"settings": self._test_settings(scenario)})

    def named_test_settings(self, scenario: Scenario) -> Key:
        """What a test's `settings` input stands for, key by key."""
        for_all_scenarios, for_this_one = self._test_tables(scenario)
        return Key.of(given(for_all_scenarios), "test-setting") | Key.of(given(for_this_one), "scenario")

    def _for_checkout(self) -> Key:
        tree = self._checkout.tree()
        key = _CURRENT_RULES | self.for_source()
        if (
            cibuildwheel_table.file(self._inputs.project).name in cibuildwheel_table.FILES
        ):  # git may ignore it
            key |= Key.of({CIBUILDWHEEL_FILE: repr(cibuildwheel_table.read(self._inputs.project))})
        if not tree.commit:
            return key
        repository = tree.repositories[""]
        key |= Key({COMMIT: tree.commit}) | Key.of({TAGS: repository.tags})
        return key | Key.of({SHALLOW: repository.shallow}) if repository.shallow else key

    def _for_build(self, backend: Backend, native: NativeBuild | None) -> Key:
        build_type = self._inputs.options.build_type or "Release"
        key = Key({"settings": self._build_settings(backend, native), "build-type": build_type})
        if self._inputs.config.manifest.rebuild_on_number and (commit := self._checkout.revision()):
            return key | Key({BRANCH: commit.branch})
        return key

    def _hash_build_settings(self, backend: Backend, native: NativeBuild | None) -> str:
        tables: list[Any] = [settings_that_reach_a_build(backend)]
        if native:
            tables.append(native.settings)
        tables += backend.dependencies.values()
        tables += portable_presets(self._inputs.plan, backend, native)
        return files.digest(_given_keys(tables), str(backend.platform), self._inputs.options.cmake_arg)

    def _hash_test_settings(self, scenario: Scenario) -> str:
        return files.digest(_given_keys(self._test_tables(scenario)))

    def _test_tables(self, scenario: Scenario) -> list[Any]:
        for_all_scenarios = dataclasses.replace(self._inputs.config.verify, scenarios={}, latest_each=())
        for_this_one = dataclasses.replace(scenario.settings, advisory=False)
        return [for_all_scenarios, for_this_one]


def named_build_settings(inputs: RunInputs, backend: Backend, native: NativeBuild | None) -> Key:
    """What a build's `settings` input stands for, key by key, but for the dependencies."""
    settings = given(settings_that_reach_a_build(backend))
    defines = settings.pop("defines", {})
    environment = settings.pop("environment", {})
    presets = {preset.name: vars(preset) for preset in portable_presets(inputs.plan, backend, native)}
    options = {"cmake-arg": inputs.options.cmake_arg, "build-type": inputs.options.build_type}
    return (
        Key.of(defines, "define")
        | Key.of(environment, "environment")
        | Key.of(settings, "setting")
        | Key.of(given(native.settings) if native else {}, "native")
        | Key.of(presets, "preset")
        | Key.of(options, "option")
        | Key({"platform": str(backend.platform)})
    )


def given(table: Any) -> dict[str, Any]:
    """A table of the config by its TOML names, without the keys that it leaves empty."""
    values = dataclasses.asdict(table)
    return {
        name.replace("_", "-"): value for name, value in values.items() if value not in (None, "", (), {})
    }


def differences(recorded: Key, wanted: Key) -> list[str]:
    """The inputs for which a record is stale."""
    return Key(wanted.inputs).differences(Key(recorded.inputs))


def settings_that_reach_a_build(backend: Backend) -> BackendSettings:
    """Without the keys that say where and whether a wheel is wanted, and not what is in it."""
    return dataclasses.replace(backend.settings, pythons=(), components=(), release_routes=())


def portable_presets(plan: Plan, backend: Backend, native: NativeBuild | None) -> list[Preset]:
    """The presets of a build, resolved with no folder or variable of this machine's."""
    names = [native.preset] if native else backend.presets
    return [plan.presets.resolve(name, backend.platform.system, "/", {}) for name in names]


def _given_keys(tables: list[Any]) -> object:
    return _without_empty([dataclasses.asdict(table) for table in tables])


def _without_empty(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_empty(item) for key, item in value.items() if item not in (None, "", (), {})}
    if isinstance(value, list):
        return [_without_empty(item) for item in value]
    return value
