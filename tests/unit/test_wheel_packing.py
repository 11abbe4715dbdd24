"""Setting files aside during a repair, packing them again, and the memory that large files and lines take."""

import sys
import tracemalloc
import zipfile

import pytest

from support import wheels
from wheelyard.agent import set_aside
from wheelyard.audit import contents
from wheelyard.base import archives, files, process, trash
from wheelyard.ci import service
from wheelyard.project.platforms import Platform
from wheelyard.toolchains.components import Component
from wheelyard.wheels import sbom, wheelfile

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


def packed(folder, wheel, *, aside, **changes):
    names = set_aside.apply(folder, wheel) if aside else []
    rest = wheelfile.SetAside(folder / set_aside.WHOLE_WHEEL, names) if aside else None
    with wheelfile.conformed(wheel, PLATFORM, set_aside=rest, **changes):
        pass
    return wheelfile.sole_wheel(folder)


def recompressed(wheel, method, level=None):
    with zipfile.ZipFile(wheel) as archive:
        members = [(member, archive.read(member)) for member in archive.infolist()]
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.mkdir("demo/empty")
        for member, data in members:
            member.extra = b"UT\x01\x00\x00"
            archive.writestr(member, data, method, level)
    return wheel


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_repair_sees_only_binaries_and_what_it_may_move(tmp_path):
    wheel = wheels.wheel(tmp_path, FILES, TAG)
    assert set_aside.apply(tmp_path, wheel) == list(FILES)[:3]
    left = contents.read_whole(wheel, LARGE)
    assert [name for name in left.names if ".dist-info" not in name] == sorted(list(FILES)[3:])
    assert not [finding for finding in left.findings if finding.id == "record-mismatch"]


@pytest.mark.parametrize("changes", [{}, {"name": "other", "nightly_tag": "20260101", "requires": ["numpy"]}])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED, zipfile.ZIP_BZIP2])
def test_setting_files_aside_changes_no_byte_of_the_wheel(tmp_path, changes, method):
    results = []
    for aside in (False, True):
        folder = tmp_path / str(aside)
        wheel = wheels.wheel(folder, FILES | {"demo/./odd.py": ""}, TAG, executable=["demo/run.sh"])
        results.append(packed(folder, recompressed(wheel, method), aside=aside, **changes).read_bytes())
    assert results[0] == results[1]


def test_programs_stay_executable_on_any_host(tmp_path):
    wheel = wheels.wheel(tmp_path, FILES, TAG, executable=["demo/plugin", "demo-1.0.data/scripts/tool"])
    members = contents.read_metadata(packed(tmp_path, wheel, aside=True, name="other")).members
    programs = [name for name, member in members.items() if archives.is_executable(member)]
    assert programs == ["demo/plugin", "other-1.0.data/scripts/tool"]


def test_a_file_that_is_set_aside_is_not_compressed_again(tmp_path):
    wheel = recompressed(wheels.wheel(tmp_path, FILES, TAG), zipfile.ZIP_DEFLATED, level=0)
    result = contents.read_whole(packed(tmp_path, wheel, aside=True), LARGE)
    assert result.members["demo/__init__.py"].compress_size > len(FILES["demo/__init__.py"])
    assert not [finding for finding in result.findings if finding.id == "record-mismatch"]


def test_large_files_are_packed_in_little_memory(tmp_path):
    wheel = wheels.wheel(tmp_path, {"demo/data": bytes(LARGE), "demo/a.so": b"\x7fELF" + bytes(LARGE)}, TAG)

    def work():
        rest = wheelfile.SetAside(tmp_path / set_aside.WHOLE_WHEEL, set_aside.apply(tmp_path, wheel))
        with wheelfile.conformed(wheel, PLATFORM, set_aside=rest) as folder:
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


def test_an_emptied_folder_leaves_nothing_behind_even_after_a_failure(tmp_path):
    folder = tmp_path / "tree"
    files.write_text(folder / "deep/old", "")
    with pytest.raises(RuntimeError), trash.emptied(folder):
        raise RuntimeError
    files.write_text(folder / "deep/newer", "")
    with trash.emptied(folder):
        assert not list(folder.iterdir())
    assert list(tmp_path.rglob("*")) == [folder]
