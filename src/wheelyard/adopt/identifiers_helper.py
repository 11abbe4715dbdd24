"""Print the build identifiers that some settings select, by cibuildwheel's own code. It runs in its environment."""

from __future__ import annotations

import json
import platform
import sys
from pathlib import Path
from typing import Any

from cibuildwheel import options, platforms
from cibuildwheel.architecture import Architecture
from cibuildwheel.selector import EnableGroup

_parse_groups = EnableGroup.parse_option_value


def known_groups(text: str) -> Any:
    """A project may enable a group that only another release has."""
    known = {"all", *(group.value for group in EnableGroup)}
    return _parse_groups(" ".join(word for word in text.split() if word in known))


def identifiers(folder: Path, system: str, machine: str, variables: dict[str, str]) -> list[str]:
    """As on a machine of that architecture, whatever this one's is."""
    platform.machine = lambda: machine
    Architecture.native_arch = staticmethod(lambda platform: Architecture(machine))
    arguments = options.CommandLineArguments.defaults()
    arguments.package_dir = folder
    chosen = options.Options(system, arguments, variables).globals
    module = platforms.ALL_PLATFORM_MODULES[system]
    return list(platforms.get_build_identifiers(module, chosen.build_selector, chosen.architectures))


def main() -> None:
    request = json.load(sys.stdin)
    EnableGroup.parse_option_value = staticmethod(known_groups)
    try:
        answers = [identifiers(Path(request["folder"]), **question) for question in request["questions"]]
    except Exception as error:
        sys.exit(f"wheelyard: {error}")
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
