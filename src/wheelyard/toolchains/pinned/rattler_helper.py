"""A script for py-rattler's environment that finds a channel, lists or solves its packages, or unpacks downloaded ones.

py-rattler can abort while the interpreter exits, so it is kept out of wheelyard's process.
"""

from __future__ import annotations

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler
from rattler.networking import AuthenticationMiddleware, RetryMiddleware

_VIRTUAL_PACKAGES = {
    "linux": {"__unix": "0", "__linux": "4.18"},
    "osx": {"__unix": "0", "__osx": "11.0"},
    "win": {"__win": "10"},
}


def _client() -> Any:
    return rattler.Client([RetryMiddleware(), AuthenticationMiddleware()])


def _gateway(request: dict[str, Any]) -> Any:
    return rattler.Gateway(cache_dir=Path(request["cache"]) / "repodata", client=_client())


async def list_names(request: dict[str, Any]) -> None:
    """Print the names of a platform's packages. `noarch` is left out, since its packages hold no libraries."""
    names = await _gateway(request).names([request["channel"]], [request["subdir"]])
    print(json.dumps([name.normalized for name in names]))


async def solve(request: dict[str, Any]) -> None:
    subdir = request["subdir"]
    system = subdir.partition("-")[0]
    virtual = dict(_VIRTUAL_PACKAGES[system])
    if system == "linux":
        virtual["__glibc"] = request["glibc"]
    records = await rattler.solve(
        [request["channel"]],
        request["specs"],
        gateway=_gateway(request),
        platforms=[subdir, "noarch"],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in virtual.items()
        ],
    )
    lines = [f"{record.subdir}/{record.file_name} {record.sha256.hex()} {record.size}" for record in records]
    print(json.dumps(sorted(lines)))


async def show_address(request: dict[str, Any]) -> None:
    print(str(rattler.Channel(request["channel"]).base_url).rstrip("/"))


async def install(request: dict[str, Any]) -> None:
    """Install packages that have been downloaded to the folder `cache`."""
    folder, records = Path(request["cache"]), []
    for path, sha256, size in (line.split() for line in request["packages"]):
        subdir, file_name = path.split("/")
        name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
        package = rattler.PackageRecord(
            name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256), size=int(size)
        )
        records.append(
            rattler.RepoDataRecord(package, file_name, (folder / file_name).as_uri(), folder.as_uri())
        )
    await rattler.install(
        records,
        request["prefix"],
        cache_dir=folder / "unpacked",
        platform=rattler.Subdir(request["subdir"]),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=request.get("final-prefix"),
    )


COMMANDS = {"address": show_address, "install": install, "names": list_names, "solve": solve}


def main() -> None:
    request = json.load(sys.stdin)
    code = 0
    try:
        asyncio.run(COMMANDS[sys.argv[1]](request))
    except Exception as error:
        print(f"wheelyard: {error}", file=sys.stderr)
        code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
