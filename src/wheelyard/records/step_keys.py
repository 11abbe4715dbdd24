"""What each step's keys hold.

A gate key comes from the project and the options alone, so every host agrees on it. Released records hold gate keys,
so a key must come out the same for an unchanged project. A cache key names each setting, and has what only this host knows.
"""

from __future__ import annotations

import dataclasses
import hmac
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from wheelyard.base import cache, child_env, files
from wheelyard.base.memo import once
from wheelyard.project import pyproject, reader
from wheelyard.project.cells import Backend, NativeBuild, Scenario
from wheelyard.project.config import Config
from wheelyard.records.keys import Key
from wheelyard.records.run import Run

RULES = "rules"
"""The name of the gate key's input that holds the version of wheelyard's rules."""
_CURRENT_RULES = Key({RULES: "2"})
"""The version of the rules. Increase it to make every record of an earlier release stale."""

# These are inputs of a gate key, since any build can read them from git.
COMMIT, TAGS, SHALLOW, BRANCH = "commit", "tags", "shallow", "branch"
CIBUILDWHEEL_FILE = "cibuildwheel-file"
KINDS_OF_SETTING = (
    *("define", "environment", "setting", "native", "preset", "option", "platform"),
    *("test-setting", "scenario"),
)
"""The kinds of input in `build_settings` and `test_settings`."""

# The kinds of input for the caller's variables, and the value of a variable that is not set.
PASSED, CIBUILDWHEEL, UNSET = "passed", "cibuildwheel-variable", "unset"
_FOR_TESTS = re.compile(r"CIBW_(TEST_|BEFORE_TEST).*")
_WITHOUT_EFFECT = re.compile(r"CIBW_(BUILD|SKIP|PLATFORM|OUTPUT_DIR|ARCHS.*|BUILD_VERBOSITY.*|CACHE_PATH)")


def for_source(run: Run) -> Key:
    """Return the gate key of the source, which hashes files as git stores them."""
    return Key.of_source(run.source().identity, run.source().files_as_stored)


def for_sdist(run: Run) -> Key:
    """Return the gate key of the sdist."""
    return _for_checkout(run) | Key({"nightly": run.nightly_tag()})


def for_wheel(run: Run, backend: Backend) -> Key:
    """Return the gate key of a backend's wheels."""
    name = Key({"name": run.release_name(backend.distribution)})
    return for_sdist(run) | _for_build(run, backend, None) | name


def for_native(run: Run, native: NativeBuild) -> Key:
    """Return the gate key of a preset's build."""
    return _for_checkout(run) | _for_build(run, native.backend, native)


def for_test(run: Run, scenario: Scenario) -> Key:
    """Return the gate key of a scenario's test runs."""
    return _CURRENT_RULES | for_source(run) | Key({"settings": test_settings(run, scenario).digest})


def _for_checkout(run: Run) -> Key:
    source = run.source()
    key = _CURRENT_RULES | for_source(run)
    if pyproject.cibuildwheel_file(run.project).name in pyproject.CIBUILDWHEEL_FILES:  # git may ignore it
        key |= Key.of({CIBUILDWHEEL_FILE: repr(pyproject.cibuildwheel_table(run.project))})
    if not source.commit:
        return key
    repository = source.repositories[""]
    key |= Key({COMMIT: source.commit}) | Key.of({TAGS: repository.tags})
    return key | Key.of({SHALLOW: repository.shallow}) if repository.shallow else key


@once
def _for_build(run: Run, backend: Backend, native: NativeBuild | None) -> Key:
    settings = dict(build_settings(run, backend, native).inputs)
    del settings["option:build-type"]  # the key has it as a separate input, which defaults to Release
    dependencies = [[name, _as_toml(table)] for name, table in backend.dependencies.items()]
    key = Key(
        {"settings": files.digest(settings, dependencies), "build-type": run.options.build_type or "Release"}
    )
    if run.config.manifest.rebuild_on_number and (commit := run.revision()):
        return key | Key({BRANCH: commit.branch})
    return key


@once
def build_settings(run: Run, backend: Backend, native: NativeBuild | None) -> Key:
    """Return a key with an input for each of a backend's settings, its presets, its platform and the CMake options.

    Dependencies are left out, and so is cibuildwheel's table, which counts as part of the source.
    """
    settings = _as_toml(replace(backend.settings, pythons=(), components=(), release_routes=()))
    defines = settings.pop("defines", {})
    environment = settings.pop("environment", {})
    # Presets are resolved with no real folder or variables, so that every host gets the same key.
    presets = {
        name: dataclasses.astuple(run.plan.presets.resolve(name, backend.platform.system, "/", {}))
        for name in ([native.preset] if native else backend.presets)
    }
    options = {"cmake-arg": run.options.cmake_arg, "build-type": run.options.build_type}
    if run.options.sanitizers:
        options["sanitize"] = run.options.sanitizers
    return (
        Key.of(defines, "define")
        | Key.of(environment, "environment")
        | Key.of(settings, "setting")
        | Key.of(_as_toml(native.settings) if native else {}, "native")
        | Key.of(presets, "preset")
        | Key.of(options, "option")
        | Key({"platform": str(backend.platform)})
    )


@once
def test_settings(run: Run, scenario: Scenario) -> Key:
    """Return a key with an input for each setting that affects a scenario's test runs."""
    shared = _as_toml(replace(run.config.verify, scenarios={}, latest_each=()))
    own = _as_toml(replace(scenario.settings, advisory=False))
    return Key.of(shared, "test-setting") | Key.of(own, "scenario")


def _as_toml(value: Any) -> Any:
    """Convert part of the config to a TOML table. Defaults are omitted, so that a new key changes no hash."""
    if isinstance(value, dict):
        return {name: _as_toml(item) for name, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    table = {}
    model: Any = type(value)
    for name, key in reader.keys(model).items():
        default = key.field.default_factory() if callable(key.field.default_factory) else key.field.default
        if (item := getattr(value, key.field.name)) != default:
            table[name] = _as_toml(item)
    return table


def source_bytes(run: Run) -> Key:
    """Return the cache key of the source, which hashes the files' exact bytes, line endings included."""
    return Key.of_source(run.source().content, run.source().files)


def of_variables(variables: Mapping[str, str], kind: str) -> Key:
    """Hash variables with this machine's salt, since any may be a secret. Each hash starts with an id of the salt."""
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
    """Return whether two hashes from `of_variables` are of different values. With different salts, assume they are not."""
    if UNSET in (first, second):
        return first != second
    return first.partition("-")[0] == second.partition("-")[0] and first != second


def of_passed_variables(names: Iterable[str], config: Config) -> Key:
    """Hash the variables that a project passes on, set or not, apart from the credentials in `config.access_secrets`."""
    counted = [name for name in names if name not in config.access_secrets]
    given = child_env.passed(counted)
    unset = {name: UNSET for name in counted if name not in given}
    return of_variables(given, PASSED) | Key.of_versions(unset, PASSED)


def of_cibuildwheel_variables(*, for_tests: bool) -> Key:
    """Hash the `CIBW_*` variables that change a build or, with `for_tests`, a test run."""
    variables = {
        name: value
        for name, value in child_env.cibuildwheel_settings().items()
        if bool(_FOR_TESTS.fullmatch(name)) == for_tests and not _WITHOUT_EFFECT.fullmatch(name)
    }
    return of_variables(variables, CIBUILDWHEEL)
