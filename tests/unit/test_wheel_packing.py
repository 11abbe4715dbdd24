"""Packing a wheel again, and the memory that large files and lines take."""

import sys
import tracemalloc
import zipfile

import pytest

from support import wheels
from wheelyard.audit import contents
from wheelyard.base import archives, files, process
from wheelyard.building import sbom, wheelfile
from wheelyard.ci import service
from wheelyard.project.targets import Platform
from wheelyard.toolchains.components import Component

PLATFORM = Platform.of("linux", "x86_64", (2, 28))
TAG = f"cp312-cp312-{PLATFORM}"
FILES = {
    "demo/__init__.py": "text " * 1000,
    "demo/naïve name.txt": "",
    "demo/run.sh": "#!/bin/sh\n",
    "demo/plugin": b"\x7fELF and so on",
    "demo-1.0.data/scripts/tool": "#!python\n",
}
LARGE = 100 << 20


def packed(folder, wheel, **changes):
    with wheelfile.conformed(wheel, PLATFORM, **changes):
        pass
    return wheelfile.sole_wheel(folder)


def recompressed(wheel, method):
    with zipfile.ZipFile(wheel) as archive:
        members = [(member, archive.read(member)) for member in archive.infolist()]
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.mkdir("demo/empty")
        for member, data in members:
            member.extra = b"UT\x01\x00\x00"
            archive.writestr(member, data, method)
    return wheel


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "changes", [{}, {"name": "other", "nightly_tag": "20260101", "more_metadata": ["Requires-Dist: numpy"]}]
)
def test_the_backends_compression_changes_no_byte_of_the_wheel(tmp_path, changes):
    results = set()
    for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED, zipfile.ZIP_BZIP2):
        folder = tmp_path / str(method)
        wheel = wheels.wheel(folder, FILES | {"demo/./odd.py": ""}, TAG, executable=["demo/run.sh"])
        wheel = packed(folder, recompressed(wheel, method), **changes)
        assert "record-mismatch" not in [item.id for item in contents.read_whole(wheel, LARGE).findings]
        results.add(wheel.read_bytes())
    assert len(results) == 1


def test_programs_stay_executable_on_any_host(tmp_path):
    wheel = wheels.wheel(tmp_path, FILES, TAG, executable=["demo/plugin", "demo-1.0.data/scripts/tool"])
    members = contents.read_metadata(packed(tmp_path, wheel, name="other")).members
    programs = [name for name, member in members.items() if archives.is_executable(member)]
    assert programs == ["demo/plugin", "other-1.0.data/scripts/tool"]


def test_large_files_are_packed_in_little_memory(tmp_path):
    wheel = wheels.wheel(tmp_path, {"demo/data": bytes(LARGE), "demo/a.so": b"\x7fELF" + bytes(LARGE)}, TAG)

    def work():
        with wheelfile.conformed(wheel, PLATFORM) as folder:
            sbom.add(folder, [Component(name="runtime", version="1", marks=[b"mark"])])

    assert peak_of(work) < LARGE / 4


def test_a_long_line_of_output_takes_little_memory():
    code = f"import sys\nfor _ in range({LARGE >> 20}): sys.stdout.write('- ' * (1 << 19))\nprint('end')"
    results = []
    assert peak_of(lambda: results.append(process.run([sys.executable, "-c", code]))) < LARGE / 2
    assert results[0].output.endswith("end")


def test_only_the_end_of_a_huge_log_goes_to_the_ci_service(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    (tmp_path / "log").write_text("first\n" + "é" * (5 << 20) + "\nlast", "utf-8")
    service.fold_log("build", tmp_path / "log")
    shown = "".join(capsys.readouterr())
    assert ("build, its end" in shown, "first" in shown, "last" in shown) == (True, False, True)


def test_text_is_found_across_two_blocks(tmp_path):
    (tmp_path / "file").write_bytes(bytes((1 << 20) - 2) + b"mark")
    assert files.found_in(tmp_path / "file", [b"mark", b"other"]) == {b"mark"}
