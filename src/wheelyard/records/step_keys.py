"""TODO."""

from __future__ import annotations

import dataclasses
import hmac
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from wheelyard.base import cache, child_env, files
from wheelyard.base.memo import once
from wheelyard.project import pyproject
from wheelyard.project.cells import Backend, NativeBuild, Scenario
from wheelyard.project.config import BackendSettings, Config
from wheelyard.project.matrix import Plan
from wheelyard.project.presets import Preset
from wheelyard.records.keys import Key
from wheelyard.records.run import Checkout, Run

# WAS The keys that `status` compares. They come from the project and the options alone, so every host agrees.
# WAS Records hold these keys, so they must come out the same for an unchanged project. The `settings` input
# WAS hashes the config's dataclasses by their field names: rename none, and give a new key an empty default.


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

    def __init__(self, inputs: Run, checkout: Checkout) -> None:
        self._inputs = inputs
        self._checkout = checkout
        self._build_settings = once(self._hash_build_settings)
        self._test_settings = once(self._hash_test_settings)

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
            pyproject.cibuildwheel_file(self._inputs.project).name in pyproject.CIBUILDWHEEL_FILES
        ):  # git may ignore it
            key |= Key.of({CIBUILDWHEEL_FILE: repr(pyproject.cibuildwheel_table(self._inputs.project))})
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


def named_build_settings(inputs: Run, backend: Backend, native: NativeBuild | None) -> Key:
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


# WAS The caller's variables as inputs of a key.
# WAS Any variable may be a secret, so its hash is salted, and a record tells nothing of its value.


PASSED = "passed"
CIBUILDWHEEL = "cibuildwheel-variable"
UNSET = "unset"

_FOR_TESTS = re.compile(r"CIBW_(TEST_|BEFORE_TEST).*")
_WITHOUT_EFFECT = re.compile(r"CIBW_(BUILD|SKIP|PLATFORM|OUTPUT_DIR|ARCHS.*|BUILD_VERBOSITY.*|CACHE_PATH)")


def of_variables(variables: Mapping[str, str], kind: str) -> Key:
    """Each hash starts with a mark of its salt, which is this machine's."""
    if not variables:
        return Key()
    folder = cache.entry("salt", 1, lambda folder: (folder / "salt").write_bytes(os.urandom(32)))
    salt = (folder / "salt").read_bytes()
    mark = files.digest(salt.hex())[:6]
    hashes = {
        name: f"{mark}-{hmac.digest(salt, os.fsencode(value), 'sha256').hex()[:24]}"
        for name, value in variables.items()
    }
    return Key.of_versions(hashes, kind)


def variables_differ(first: str, second: str) -> bool:
    """Whether two of these hashes are surely of different values. With different salts, nothing can be told."""
    if UNSET in (first, second):
        return first != second
    return first.partition("-")[0] == second.partition("-")[0] and first != second


def of_passed_variables(names: Iterable[str], config: Config) -> Key:
    """The variables that a project asks for, whether or not they are set. A credential for access is left out."""
    counted = [name for name in names if name not in config.access_secrets]
    given = child_env.passed(counted)
    return of_variables(given, PASSED) | Key.of_versions(
        {name: UNSET for name in counted if name not in given}, PASSED
    )


def of_cibuildwheel_variables(*, for_tests: bool) -> Key:
    """The `CIBW_*` variables that change a build, or those that change its tests."""
    variables = {
        name: value
        for name, value in child_env.cibuildwheel_settings().items()
        if bool(_FOR_TESTS.fullmatch(name)) == for_tests and not _WITHOUT_EFFECT.fullmatch(name)
    }
    return of_variables(variables, CIBUILDWHEEL)
