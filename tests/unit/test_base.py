import contextlib
import os
import socket
import sys
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import wheels
from wheelyard.base import archives, cache, errors, files, process, secrets, shell
from wheelyard.base.errors import CommandError, WheelyardError
from wheelyard.native import other_languages

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@posix
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.text(" '\"$`\\;&é*{}a\n", max_size=8), st.sampled_from(["{x}", '"{x}"', "'{x}'"]))
def test_a_value_stays_text_in_a_command(value, form):
    assert (
        process.run(shell.expand(f"printf %s. {form}", {"x": value}), capture=True).stdout.decode()
        == f"{value}."
    )


@posix
@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ('printf %s "$(printf %s {x})"', "a 'b'"),
        ('printf %s "$(printf %s "{x}")/{x}"', "a 'b'/a 'b'"),
        ('printf %s "$( (printf %s {x}); printf %s {x})"', "a 'b'a 'b'"),
        ('printf %s "`printf %s {x}`"', "a 'b'"),
        ("printf %s '$(' {x}", "$(a 'b'"),
        ("printf %s '\\' {x}", "\\a 'b'"),
        ("# it's a comment\nprintf %s {x}", "a 'b'"),
        ('x=mine; printf %s "${x}"', "mine"),
        ("printf %s \\{x}", "{x}"),
    ],
)
def test_a_command_means_what_was_written(command, printed):
    assert process.run(shell.expand(command, {"x": "a 'b'"}), capture=True).text == printed


def test_a_path_with_spaces_survives_this_systems_shell(tmp_path):
    script = tmp_path / "a b & c.py"
    script.write_text("print('ran')")
    assert (
        process.run(
            shell.expand("{python} {script}", {"python": sys.executable, "script": script}), capture=True
        ).text
        == "ran"
    )


def test_a_failure_shows_the_compilers_error_and_no_secret(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2hunter2")
    lines = ["noise"] * 50 + ["a.c:1:2: error: hunter2hunter2", "ninja: build stopped"] + ["more"] * 50
    with process.supervised(), pytest.raises(CommandError) as caught:
        process.run(
            [sys.executable, "-c", "import sys; print(sys.stdin.read()); sys.exit(3)"],
            stdin="\n".join(lines).encode(),
        )
    assert caught.value.excerpt == "a.c:1:2: error: ***"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["one", "two"], ["one", "two"]),
        (
            [
                "E   KeyError: 1",
                "== short test summary info ==",
                "FAILED ../wheelyard-x_1/source/tests/a.py::b",
            ],
            ["E   KeyError: 1", "== short test summary info ==", "FAILED tests/a.py::b"],
        ),
        (
            ["mine.cpp:9:3:   required from here", "    9 | f(x);", "vector:1:2: error: no"],
            ["mine.cpp:9:3:   required from here", "vector:1:2: error: no"],
        ),
    ],
    ids=["no error", "pytest", "a template"],
)
def test_an_excerpt_has_the_lines_that_explain_a_failure(lines, expected):
    assert errors.relevant_lines(lines).splitlines() == expected


def test_an_excerpt_of_pytest_says_where_the_first_test_failed_and_counts_the_rest(tmp_path):
    (tmp_path / "library.py").write_text("def work():\n    return {}['key']\n")
    tests = "".join(f"def test_{number}():\n    library.work()\n" for number in range(9))
    (tmp_path / "test_it.py").write_text(f"import library\n{tests}")
    report = process.run([sys.executable, "-m", "pytest"], cwd=tmp_path, check=False).output
    lines = [" ".join(line.split()) for line in errors.relevant_lines(report.split("\n")).splitlines()]
    assert lines[:4] == ["test_it.py:3:", "> return {}['key']", "E KeyError: 'key'", "library.py:2: KeyError"]
    assert lines[-2] == "and 4 more" and "9 failed in" in lines[-1]


@pytest.mark.parametrize("pick", [errors.relevant_lines, errors.last_lines])
def test_the_patterns_see_only_the_start_of_a_huge_line(pick):
    line = "E " + "0" * 200_000 + "/cells/cp312/src/a.c:1:2: error: far away"
    assert pick(["first", line]).splitlines() == ["first", line[:300]]


def test_a_time_limit_stops_the_program():
    with pytest.raises(CommandError, match="time limit"):
        process.run([sys.executable, "-c", "import time; time.sleep(60)"], timeout=0.3)


def test_a_secret_that_pytest_has_shortened_is_hidden():
    secrets.declare("svcAAAA1111bbbb2222cccc3333dddd4444ZZZZ")
    assert secrets.redact("assert 'svcAAAA1111b...d4444ZZZZ' == ...") == "assert '***...***' == ..."


def test_addresses_lose_their_credentials():
    assert secrets.redact("see https://me:pw@host/x?sig=abc") == "see https://***@host/x?sig=***"
    assert secrets.without_credentials("https://me:p@w@host/x.git") == "https://host/x.git"


@pytest.mark.parametrize("pack", [wheels.zipped, wheels.tarred])
@pytest.mark.parametrize("name", ["../evil", "/evil", "a/../../evil", "C:/evil"])
def test_a_path_that_escapes_is_refused(tmp_path, pack, name):
    (tmp_path / "archive").write_bytes(pack({name: "x"}))
    with pytest.raises(WheelyardError, match="leaves it"):
        archives.unpack(tmp_path / "archive", tmp_path / "in/out")
    assert not list(tmp_path.rglob("evil"))


@pytest.mark.parametrize(
    "members",
    [
        [("link", tarfile.SYMTYPE, "../../evil")],
        [("link", tarfile.SYMTYPE, "/evil")],
        [("link", tarfile.LNKTYPE, "../../archive")],
        [("device", tarfile.CHRTYPE, "")],
        [
            ("real", tarfile.DIRTYPE, ""),
            ("link", tarfile.SYMTYPE, "real"),
            ("link/file", tarfile.REGTYPE, ""),
        ],
    ],
    ids=["link out", "absolute link", "hard link out", "device", "through a link"],
)
def test_a_hostile_tar_member_is_refused(tmp_path, members):
    with tarfile.open(tmp_path / "archive", "w") as archive:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    with pytest.raises(WheelyardError, match="unsafe to unpack"):
        archives.unpack(tmp_path / "archive", tmp_path / "in/out")
    assert not os.path.lexists(tmp_path / "in/out" / members[-1][0])


@pytest.mark.parametrize("suffix", [".tar.gz", ".zip"])
def test_packing_is_reproducible_and_whole(tmp_path, suffix):
    data = os.urandom(1 << 20) * 3
    for number in (1, 2):
        (tmp_path / f"{number}/sub").mkdir(parents=True)
        (tmp_path / f"{number}/sub/file").write_bytes(data)
        os.utime(tmp_path / f"{number}/sub/file", (number * 1e9,) * 2)
        archives.pack(tmp_path / str(number), tmp_path / f"{number}{suffix}", "top")
    assert files.sha256(tmp_path / f"1{suffix}") == files.sha256(tmp_path / f"2{suffix}")
    assert tarfile.is_tarfile(tmp_path / f"1{suffix}") == (suffix == ".tar.gz")
    archives.unpack(tmp_path / f"1{suffix}", tmp_path / "out")
    assert (tmp_path / "out/top/sub/file").read_bytes() == data


def test_a_cache_entry_that_was_not_filled_is_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        cache.entry("broken", 1, lambda folder: (folder / "half").touch() or 1 / 0)
    assert not list(tmp_path.glob("store/*"))


@pytest.mark.parametrize(("limit", "kept"), [(300, "abc"), (250, "bc"), (1, "c")])
def test_the_oldest_cache_entry_goes_first_but_never_one_just_used(tmp_path, monkeypatch, limit, kept):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path))
    made = {
        name: cache.entry(name, 1, lambda folder: (folder / "file").write_bytes(bytes(100))) for name in "abc"
    }
    os.utime(made["a"] / ".complete.json", (1000, 1000))
    os.utime(made["b"] / ".complete.json", (1001, 1001))
    with cache.kept_within(limit):
        pass
    assert "".join(name for name, folder in made.items() if folder.exists()) == kept


def test_a_tools_own_cache_goes_when_it_is_too_large_and_no_other_run_uses_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE", str(tmp_path))
    files.write_text(cache.subfolder("uv") / "large", "x" * 200)
    files.write_text(cache.subfolder("zig") / "small", "x")
    files.write_text(tmp_path / "locks/run-killed.lock", "")
    with cache.kept_within(100):
        with cache.kept_within(100):
            pass
        assert (tmp_path / "uv/large").exists()
    assert not (tmp_path / "uv").exists() and (tmp_path / "zig/small").exists()
    assert not (tmp_path / "locks/run-killed.lock").exists()


def test_tests_are_counted_by_their_outcomes(tmp_path):
    cases = '<testcase/><testcase><skipped/></testcase><testcase status="disabled"/><testcase><failure/></testcase>'
    (tmp_path / "r.xml").write_text(f"<testsuite>{cases}</testsuite>")
    assert other_languages.count_tests([tmp_path / "r.xml", tmp_path / "none.xml"]) == other_languages.Counts(
        passed=1, failed=1, skipped=2
    )


def test_a_trx_files_counters_are_read(tmp_path):
    counters = '<Counters total="7" passed="3" failed="1" error="1"/>'
    (tmp_path / "r.trx").write_text(
        f'<TestRun xmlns="urn:x"><ResultSummary>{counters}</ResultSummary></TestRun>'
    )
    assert other_languages.count_tests([tmp_path / "r.trx"]) == other_languages.Counts(
        passed=3, failed=2, skipped=2
    )


LINGERS = """
import socket, sys
line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
print(flush=True)
line.sendall(line.recv(1))
"""
LEAVES_A_CHILD = """
import subprocess, sys
child = subprocess.Popen([sys.executable, "-c", *sys.argv[1:]], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
child.stdout.readline()
"""


@pytest.mark.parametrize(("ends_children", "echo"), [(True, b""), (False, b"?")])
def test_what_a_program_leaves_running_can_be_ended_with_it(ends_children, echo):
    """MSVC leaves vctip.exe and mspdbsrv.exe, which would hold the build's folder."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
        process.run([sys.executable, "-c", LEAVES_A_CHILD, LINGERS, port], ends_children=ends_children)
        answer = b""
        with contextlib.suppress(ConnectionError), server.accept()[0] as line:
            line.sendall(b"?")
            answer = line.recv(1)
    assert answer == echo
