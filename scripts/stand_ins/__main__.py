"""`python -m scripts.stand_ins NAME...` builds those that are not there yet."""

from __future__ import annotations

import argparse
import sys

from wheelyard.base import process, terminal
from wheelyard.base.errors import WheelyardError

from . import debian, manylinux, musllinux, nvidia
from .layout import StandIn

STAND_INS = {
    "manylinux": manylinux.MANYLINUX_2014,
    "manylinux_2_28": manylinux.MANYLINUX_2_28,
    "musllinux": musllinux.STAND_IN,
    "i686": debian.stand_in("i686", "i386"),
    "ppc64le": debian.stand_in("ppc64le", "ppc64el"),
}


def build(stand_in: StandIn) -> None:
    with process.scratch() as scratch:
        terminal.say(f"building {stand_in.name}")
        root = scratch / "root"
        stand_in.fill(root)
        stand_in.finish(root)
        process.run(["tar", "-C", root, "-cf", scratch / "image.tar", "."])
        process.run(["podman", "import", *stand_in.import_options(), scratch / "image.tar", stand_in.name])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.stand_ins", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*STAND_INS, "nvidia"])
    parser.add_argument("--force", action="store_true", help="build them even if they are there")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name == "nvidia":
            if arguments.force or not (nvidia.folder() / "settings.toml").exists():
                nvidia.build()
            continue
        stand_in = STAND_INS[name]
        if arguments.force or process.probe(["podman", "image", "exists", stand_in.name]) is None:
            build(stand_in)


if __name__ == "__main__":
    try:
        main()
    except WheelyardError as error:
        sys.exit(f"error: {error}")
