"""The only code that imports cibuildwheel, which has no public way to read its settings or install a Python.

It runs as a script in cibuildwheel's own environment. The first argument names one of `COMMANDS`.
"""

from __future__ import annotations

import argparse
import importlib
import inspect
import json
import os
import platform
import re
import runpy
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cibuildwheel import options, platforms
from cibuildwheel.architecture import Architecture
from cibuildwheel.environment import parse_environment
from cibuildwheel.frontend import BuildFrontendConfig
from cibuildwheel.platforms import windows
from cibuildwheel.selector import EnableGroup, selector_matches
from cibuildwheel.util.cmd import shell


def settings(reader: Any, identifier: str) -> dict[str, Any]:
    """Return the fields of `CibuildwheelSettings` for one build identifier."""

    def get(name: str, option_format: Any = None, **keywords: Any) -> str:
        return str(reader.get(name, option_format=option_format, **keywords))

    commands = options.ListFormat(sep=" && ")
    words = options.ListFormat(sep=" ", quote=shlex.quote)
    table = options.ShlexTableFormat(sep="; ", pair_sep=":", allow_merge=False)
    frontend, unknown_arguments = frontend_arguments(get("build-frontend", table, env_plat=False))
    config_settings: dict[str, list[str]] = {}
    pairs = shlex.split(get("config-settings", options.ShlexTableFormat(sep=" ", pair_sep="=")))
    for pair in [*pairs, *frontend.config_settings]:
        name, _, value = pair.partition("=")
        config_settings.setdefault(name, []).append(value)
    repair = get("repair-wheel-command", commands)
    repair_is_default = repair == reader.default_platform_options.get("repair-wheel-command", "")
    environment = get("environment", options.EnvironmentFormat())
    audit = get("audit-command", commands) if "audit-command" in reader.default_options else ""
    audit_is_own = audit and audit != reader.default_options["audit-command"]
    test_skip = get("test-skip", options.ListFormat(sep=" "), env_plat=False)
    family, _, arch = identifier.partition("-")[2].partition("_")
    image_key = f"{family}-{arch}-image"
    image = get(image_key, ignore_empty=True) if image_key in reader.default_options else ""
    assignments = parse_environment(environment).assignments
    # The values are left unexpanded, so that no command in them is run.
    written = {item.name: str(item.value).strip("\"'") for item in assignments}
    return {
        "before_all": get("before-all", commands),
        "before_build": get("before-build", commands),
        "environment": environment,
        "environment_values": written,
        "environment_pass": shlex.split(get("environment-pass", words)),
        "config_settings": config_settings,
        "repair_command": None if repair_is_default else repair,
        "isolated": not frontend.no_isolation,
        "unknown_frontend_arguments": unknown_arguments,
        "audit_commands": audit.split(" && ") if audit_is_own else [],
        "audit_requires": shlex.split(get("audit-requires", words)) if audit_is_own else [],
        "engine": get("container-engine", table),
        "image": "" if image == reader.default_options.get(image_key) else image,
        "deployment_target": written.get("MACOSX_DEPLOYMENT_TARGET", "") if family == "macosx" else "",
        "constraints": constraints(written, frontend.constraints),
        "dependency_versions": get("dependency-versions", table),
        "before_test": get("before-test", commands),
        "test_command": get("test-command", commands),
        "test_environment": get("test-environment", options.EnvironmentFormat()),
        "test_requires": shlex.split(get("test-requires", words)),
        "test_extras": get("test-extras", options.ListFormat(sep=",")).replace(",", " ").split(),
        "test_groups": shlex.split(get("test-groups", words)),
        "test_sources": shlex.split(get("test-sources", words)),
        "test_skipped": selector_matches(test_skip, identifier),
        "test_skipped_on": [
            machine
            for machine in ("x86_64", "arm64")
            if arch == "universal2" and selector_matches(test_skip, f"{identifier}:{machine}")
        ],
    }


def frontend_arguments(setting: str) -> tuple[argparse.Namespace, list[str]]:
    """Parse the arguments that `build-frontend` has for pip, build or uv. Return those that are not known too."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--no-isolation", "--no-build-isolation", "-n", action="store_true")
    parser.add_argument("--config-settings", "--config-setting", "-C", action="append", default=[])
    names = ("--build-constraint", "--build-constraints", "--dependency-constraints-txt")
    parser.add_argument(*names, dest="constraints", action="append", default=[])
    parser.add_argument("--require-hashes", action="store_true")  # the constraints' hashes are always checked
    # These cannot change a wheel.
    parser.add_argument("--installer")
    parser.add_argument("--verbose", "-v", "--quiet", "-q", "--skip-dependency-check", "-x", action="count")
    parser.add_argument("--no-deps", "--no-cache-dir", "--no-clean", "--wheel", "-w", action="count")
    has_arguments = "args" in setting
    return parser.parse_known_args(
        BuildFrontendConfig.from_config_string(setting).args if has_arguments else []
    )


def constraints(variables: dict[str, str], of_frontend: list[str]) -> dict[str, str]:
    found = {
        name: value
        for name, value in variables.items()
        if re.fullmatch(r"(PIP|UV)_(BUILD_)?CONSTRAINT", name)
    }
    if of_frontend:
        found["build-frontend"] = " ".join(of_frontend)
    return found


def print_settings() -> None:
    request = json.load(sys.stdin)
    answers = []
    try:
        for question in request["questions"]:
            reader = options.OptionsReader(
                Path(request["file"]), platform=question["system"], env=question["variables"]
            )
            with reader.identifier(question["identifier"]):
                answers.append(settings(reader, question["identifier"]))
    except Exception as error:
        sys.exit(f"wheelyard: {error}")
    print(json.dumps(answers))


_parse_groups = EnableGroup.parse_option_value


def known_groups(text: str) -> Any:
    """Parse `enable` without the groups that only another release of cibuildwheel has."""
    known = {"all", *(group.value for group in EnableGroup)}
    return _parse_groups(" ".join(word for word in text.split() if word in known))


def identifiers(folder: Path, system: str, machine: str, variables: dict[str, str]) -> list[str]:
    """Return the builds that cibuildwheel would select on a machine of some architecture, whatever this host's is."""
    platform.machine = lambda: machine
    Architecture.native_arch = staticmethod(lambda platform: Architecture(machine))
    arguments = options.CommandLineArguments.defaults()
    arguments.package_dir = folder
    chosen = options.Options(system, arguments, variables).globals
    module = platforms.ALL_PLATFORM_MODULES[system]
    return list(platforms.get_build_identifiers(module, chosen.build_selector, chosen.architectures))


def print_identifiers() -> None:
    request = json.load(sys.stdin)
    EnableGroup.parse_option_value = staticmethod(known_groups)
    try:
        answers = [identifiers(Path(request["folder"]), **question) for question in request["questions"]]
    except Exception as error:
        sys.exit(f"wheelyard: {error}")
    print(json.dumps(answers))


def run_hook() -> None:
    request = json.load(sys.stdin)
    os.environ.update(parse_environment(request["environment"]).as_dictionary(prev_environment=os.environ))
    try:
        shell(request["command"])
    except Exception as error:
        sys.exit(getattr(error, "returncode", 1))


_INSTALLERS = {"cp": "install_cpython", "pp": "install_pypy", "gp": "install_graalpy"}


def install_python(system: str, identifier: str) -> None:
    platform = importlib.import_module(f"cibuildwheel.platforms.{system}")
    (configuration,) = (
        item for item in platform.all_python_configurations() if item.identifier == identifier
    )
    install = getattr(platform, _INSTALLERS[identifier[:2]])
    with tempfile.TemporaryDirectory() as scratch:
        # Each installer takes some of these, and which ones differs from release to release.
        special = {"tmp": Path(scratch), "configuration": configuration}
        names = inspect.signature(install).parameters
        arguments = {name: special.get(name) or getattr(configuration, name) for name in names}
        print(install(**arguments))


def build(*arguments: str) -> None:
    """Run cibuildwheel. It finds its Python with `where`, whose answer is in a code page that garbles an accent."""
    usual = windows.call

    def call(*words: Any, **keywords: Any) -> Any:
        if words[0] == "where":
            found = shutil.which(f"{words[1]}.exe", path=keywords["env"]["PATH"])
            return f"{found}\n"
        return usual(*words, **keywords)

    windows.call = call
    sys.argv = ["cibuildwheel", *arguments]
    runpy.run_module("cibuildwheel", run_name="__main__")


COMMANDS: dict[str, Callable[..., None]] = {
    "settings": print_settings,
    "identifiers": print_identifiers,
    "build": build,
    "hook": run_hook,
    "python": install_python,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
