"""What a terminal of 80 columns shows, and a matrix that is too long for one screen."""

import io

import pytest
from rich.console import Console

from support.records import RecordFactory
from support.runs import run_of, run_session
from wheelyard.base import terminal
from wheelyard.base.errors import WheelyardError
from wheelyard.release import gate, reports
from wheelyard.sessions import closing
from wheelyard.sessions.closing import Closing

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


@pytest.fixture
def screen(monkeypatch):
    """Gives the lines that have been printed."""
    console = Console(file=io.StringIO(), width=80, markup=False)
    monkeypatch.setattr(terminal, "_rich", lambda: console)
    return lambda: console.file.getvalue().splitlines()


def status_of(records):
    return gate.evaluate(run_of(records.made))


def test_prose_is_wrapped_between_words_and_a_command_stays_whole(screen):
    command = "`nox -s toolchains -- --backend linux-cuda118-trt86 --route local`"
    text = f"Skipped a backend, because this machine has no compiler for it. Run {command} to install one."
    terminal.say(text)
    assert " ".join(line.strip() for line in screen()) == text
    assert max(map(len, screen())) <= 80
    assert any(command in line for line in screen())


def test_a_tools_output_and_lines_to_paste_are_not_wrapped(screen):
    output = "core.cpp:1:1: error: " + "a long message " * 8 + "ends."
    setting = "  environment = { " + ", ".join(f'NAME{number} = "1"' for number in range(9)) + " }"
    terminal.error(str(WheelyardError("it failed", f"Add this:\n{setting}", excerpt=output)))
    assert screen() == ["error: it failed", f"  | {output}", "  Add this:", setting]


def test_a_table_with_too_many_columns_loses_no_text(screen):
    head = [f"h{number}" for number in range(8)]
    terminal.table(head, [["passed (qemu)"] * 8])
    assert " ".join(screen()).count("passed") == " ".join(screen()).count("(qemu)") == 8


def test_a_status_that_is_too_wide_is_shown_by_backend(tiny, screen):
    scenarios = "".join(
        f"verify.scenarios.with-a-long-name-{number}.advisory = true\n" for number in range(4)
    )
    records = RecordFactory(tiny("", top="linux.cpu = {}\n" + scenarios)).everything()
    reports.show(status_of(records))
    assert screen()[1].split() == ["backend", "state", "Pythons"]


@pytest.fixture
def long_matrix(tiny):
    """Fifteen cells, of which one has failed."""
    made = tiny("", PYTHONS, top="linux.cpu = {}\nlinux.arm64 = {}\nmacos.arm64 = {}\n")
    records = RecordFactory(made).everything()
    records.remove("records/wheel-cp313-linux-arm64@*")
    records.wheel("cp313-linux-arm64", outcome="failed", message="it does not compile")
    return status_of(records)


def test_a_long_status_has_a_row_for_each_backend_and_state(long_matrix, screen):
    reports.show(long_matrix)
    rows = [" ".join(line.split()) for line in screen()]
    assert "linux.arm64 failed build 3.13" in rows
    assert "linux.arm64 passed 3.10 3.11 3.12 3.14" in rows
    assert not any(row.startswith("cp312-") for row in rows)


def test_the_details_of_a_long_status_are_a_step_away(long_matrix, screen):
    reports.show(long_matrix, in_full=True)
    assert sum(line.split()[1:] == ["passed"] * 3 for line in screen()) == 14
    page = reports.html_page(long_matrix, "tiny", "0" * 12, None)
    assert '<a href="#cp313-linux-arm64">failed</a>' in page
    assert '<tr id="cp313-linux-arm64">' in page
    assert "<details><summary>Every cell</summary>" in reports.markdown(long_matrix)


def test_the_closing_lines_do_not_hide_a_session_that_failed(screen):
    closing.show([Closing(done="Nothing blocks.", next_command="nox"), Closing(failed_session="compare")])
    assert screen() == ["", "Nothing blocks.", "Failed compare: see its error above."]


def test_a_stale_status_ends_with_the_command_that_brings_it_up_to_date(tiny):
    made = RecordFactory(tiny("", top="linux.cpu = {}\n")).everything().made
    made.append("module.c", "/* edited */")
    result = run_session(made, "status", "--python 3.12")
    assert result.closing.next_command == "nox -s wheels-linux verify status -- --python 3.12 --reuse"


def test_a_reason_does_not_repeat_the_state(tiny):
    records = RecordFactory(tiny("", top="linux.cpu = {}\n"))
    records.wheel("cp312-linux-cpu", outcome="failed", message="the build failed with exit code 1")
    status = status_of(records)
    assert status.reasons == ["cp312-linux-cpu: the build failed with exit code 1."]
    assert status.verdict == "Blocked by 1 check"
