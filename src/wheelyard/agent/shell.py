"""`--shell`: after the build, wait while the user works in its environment.

The agent has no terminal. So it writes the environment to a file, and wheelyard runs this module as a program,
beside the agent and on the user's terminal. That is why it imports only the standard library.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator, Mapping


def offer_beside(job_file: Path) -> Path:
    return job_file.with_name("shell.json")


def variables(step: str) -> dict[str, str]:
    """Return the variables that an interactive shell needs on top of a step's own."""
    return {"PS1": f"({step}) \\W\\$ ", "HISTFILE": "", "TERM": os.environ.get("TERM", "dumb")}


@contextlib.contextmanager
def offered_afterwards(
    offer: Path, env: Mapping[str, str], source: str, build: str, failures: tuple[type[Exception], ...]
) -> Iterator[None]:
    """Offer a shell when the block ends or raises one of `failures`, and exit once wheelyard deletes `offer`."""
    try:
        yield
        outcome = "passed"
    except failures as error:
        print(error, flush=True)
        outcome = "failed"
    description = {
        "command": [sys.executable, "-I", __file__, str(offer)],
        "outcome": outcome,
        "env": {**env, "WHEELYARD_BUILD_DIR": build},
        "source": source,
    }
    unfinished = offer.with_suffix(".tmp")
    unfinished.write_text(json.dumps(description), "utf-8")
    unfinished.replace(offer)
    while offer.exists():
        time.sleep(0.1)
    sys.exit("wheelyard: the shell was closed")


def _command(env: Mapping[str, str]) -> list[str]:
    """Return an interactive shell's command. Start-up files are skipped, as they could change variables."""
    if os.name == "nt":
        return ["cmd", "/d"]
    bash = shutil.which("bash", path=env.get("PATH"))
    return [bash, "--norc", "--noprofile"] if bash else ["sh"]


if __name__ == "__main__":
    offered = json.loads(Path(sys.argv[1]).read_text("utf-8"))
    environment = {**offered["env"], **variables("build")}
    subprocess.run(_command(environment), env=environment, cwd=offered["source"], check=False)
