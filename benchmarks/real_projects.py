"""`nox -s projects`: sdists from the package index, through `init`, build, audit and `verify`."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass
from typing import Any

import tomlkit

from benchmarks import sources
from wheelyard.base import files, process, terminal


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    """Empty for the newest."""
    settings: str = ""
    """What it needs on top of the table that `init` writes."""
    arm64: bool = False
    container: bool = False
    library: str = ""
    pythons: tuple[str, ...] = ("3.12",)


_ONNX_TESTS = " ".join(f"onnx.test.{name}_test" for name in ("helper", "checker", "numpy_helper", "basic"))
_ZMQ_TESTS = " ".join(
    f"{{project}}/tests/test_{name}.py"
    for name in ("context", "message", "multipart", "pair", "poll", "pubsub", "reqrep", "socket")
)
PROJECTS = (
    Project("spglib", "2.8.0", arm64=True, container=True),
    Project("soxr", "1.2.0", arm64=True, container=True),
    Project("qdldl", "0.1.9.post1", arm64=True),
    Project("awkward-cpp", "59", 'verify.command = "pytest {project}/tests-*"'),
    Project("levenshtein", "0.28.0"),
    Project("blosc", "1.11.4", 'verify.command = "python -m blosc.test"\nverify.requires = ["numpy"]'),
    Project(
        "pyzmq",
        "27.3.0",
        f'verify.command = "pytest {_ZMQ_TESTS}"\n'
        'verify.requires = ["pytest", "pytest-asyncio", "pytest-rerunfailures"]\n'
        'environment.ZMQ_PREFIX = "{dependency-zeromq}"\nenvironment.PYZMQ_LIBZMQ_RPATH = "OFF"',
        library="zeromq",
    ),
    Project(
        "onnx",
        "1.16.2",
        f'verify.command = "pytest --pyargs {_ONNX_TESTS}"\nverify.requires = ["pytest", "parameterized"]\n'
        'verify.latest-each = ["numpy", "protobuf"]',
        library="protobuf",
    ),
    Project(
        "onnx",
        "",
        'build-requires = ["nanobind"]\nverify.requires = ["pytest", "Pillow", "packaging", "cmake"]',
        library="protobuf",
    ),
)


def _merge(table: Any, more: dict[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        else:
            table[key] = value


def run(project: Project) -> list[list[str]]:
    folder = sources.checkout(
        project.name, project.version, sources.WORK / f"real-{project.name}-{project.version or 'newest'}"
    )
    process.run(
        [sys.executable, "-c", "import sys, wheelyard.cli; sys.exit(wheelyard.cli.main(['init']))"],
        cwd=folder,
    )
    needed = project.settings + (
        "\n" + sources.dependency_table(project.library).replace("tool.wheelyard.", "")
        if project.library
        else ""
    )
    document: Any = tomlkit.parse(files.read_user_text(folder / "pyproject.toml")).unwrap()
    _merge(document["tool"]["wheelyard"], tomlkit.parse(needed).unwrap())
    document["tool"]["wheelyard"]["linux"] = {"cpu": {}, "arm64": {}}  # the same two for every project
    files.write_text(folder / "pyproject.toml", tomlkit.dumps(document))
    ways = [
        *([("cpu", "cibuildwheel")] * project.container),
        ("cpu", "local"),
        *([("arm64", "local")] * project.arm64),
    ]
    rows = []
    for backend, route in ways:
        options = [
            f"--backend={backend}",
            f"--route={route}",
            f"--image={sources.IMAGE}",
            *(f"--python={p}" for p in project.pythons),
        ]
        sessions = ["wheels-linux", *(["verify"] if (backend, route) == ("cpu", "local") else [])]
        _, (built, *tested) = sources.nox(folder, "-s", *sessions, "--", *options)
        cell = built["cells"][0]
        findings = sorted({finding["id"] for finding in cell["details"].get("findings", [])})
        outcomes = [
            f"{r['details']['scenario']} {r['outcome']} {r['details'].get('tests', '')}"
            for s in tested
            for r in s.get("results", [])
            if r["details"]
        ]
        name = cell["artifacts"][0]["name"].split("-")[1] if cell["artifacts"] else project.version
        rows.append(
            [
                f"{project.name} {name}",
                f"{backend}, {route}",
                cell["outcome"],
                str(sources.config_lines(needed)),
                " ".join(findings),
                "; ".join(outcomes),
            ]
        )
        terminal.say(" | ".join(rows[-1]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s projects --", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="NAME or NAME==VERSION; by default, all")
    names = parser.parse_args().names
    chosen = [
        item
        for item in PROJECTS
        if not names or {item.name, f"{item.name}=={item.version or 'newest'}"} & set(names)
    ]
    rows = [row for project in chosen for row in run(project)]
    terminal.table(("project", "way", "build", "config lines", "findings", "verify"), rows)
    if not rows or any(row[2] != "passed" for row in rows):
        sys.exit(f"error: a project did not build, or none was chosen: see {sources.WORK}")


if __name__ == "__main__":
    with process.supervised():
        main()
