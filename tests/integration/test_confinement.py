"""With no container, a hook that was written for one can write only in its step's own folders."""

import pytest

from support.projects import CPU, UNITTEST, need
from wheelyard.base import landlock

HOOKS = {
    "before-build": ('before-build = "{}"', "wheels-linux"),
    "environment": ('environment.MADE = "$({})"', "wheels-linux"),
    "before-test": ('before-test = "{}"', "wheels-linux verify(min)"),
}


@pytest.fixture(autouse=True)
def has_landlock():
    need(landlock.is_available(), "Landlock")


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_cannot_write_outside(quick, tmp_path, hook):
    line, sessions = HOOKS[hook]
    command = f"touch {tmp_path}/made"
    made = quick(f"{CPU}{UNITTEST}[tool.cibuildwheel]\n{line.format(command)}\n")
    assert "was written for a container" in made.nox(sessions, fails=True).stderr
    assert not (tmp_path / "made").exists()


def test_a_hook_can_neither_change_nor_delete_the_checkout(quick, tmp_path):
    victim = tmp_path / "tiny/module.c"
    attempts = f"echo > {victim}; truncate -s 0 {victim}; rm {victim}; mv {victim} .; ln {victim} x; true"
    made = quick(f'{CPU}[tool.cibuildwheel]\nbefore-build = "{attempts}"\n')
    before = victim.read_bytes()
    made.build()
    assert victim.read_bytes() == before


def test_a_hook_can_install_compile_and_use_temporary_files(quick):
    hook = (
        "pip install --quiet six && gcc -c check.c -o $(mktemp) && python -c 'import six' && touch tiny/made"
    )
    made = quick(f'{CPU}[tool.cibuildwheel]\nbefore-build = "{hook}"\n')
    made.build()
    assert "tiny/made" in made.members()


def test_the_user_can_let_a_hook_write_anywhere(quick, tmp_path):
    quick(f'{CPU}[tool.cibuildwheel]\nbefore-build = "touch {tmp_path}/made"\n').build("--unconfined-hooks")
    assert (tmp_path / "made").exists()
