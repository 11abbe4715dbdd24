"""Write the pages of the manual that come from the code: `scripts/nox -s generate`."""

from __future__ import annotations

import json
from pathlib import Path

from wheelyard.audit.kinds import KINDS
from wheelyard.base import files
from wheelyard.project import reference
from wheelyard.project.options import FLAGS, SESSIONS

DOCS = Path(__file__).resolve().parent.parent / "docs"
_NOTE = "<!-- Written by `nox -s generate`. -->"
_FINDINGS = """\
# Findings

{note}

Each finding is an error unless it says otherwise. You can [accept one](gate.md#the-audit) by its id.

| Id | Means | Remedy |
|---|---|---|
{findings}
"""
_SESSIONS = """\
# Sessions and options

{note}

Options come after `--`. They go to every session of the command, as in
`nox -s wheels-linux verify status -- --backend cpu --python 3.12`. An option that none of those sessions uses is an error.

| Session | Does |
|---|---|
{sessions}

To run one cell, preset or scenario, put its name in brackets and the whole in quotes: `wheels-linux(cp312-cpu)`, `native(PRESET)`,
`verify(min)`. With `--json`, each session prints one line on standard output, and all else goes to standard error.
With Nox's `--install-only`, every session is skipped.

| Option | Does |
|---|---|
{options}

| Variable | Does |
|---|---|
| `WHEELYARD_OPTIONS` | Options for every run, before those on the command line. It cannot hold `--yes`. |
| `WHEELYARD_CI_OPTIONS` | Set by the generated workflows: the options of one copy of a job. They replace any `--backend`, `--preset` and `--python` in `WHEELYARD_OPTIONS`. |
| `WHEELYARD_CI_TAGS`, `WHEELYARD_CI_POOL` | Set by the generated workflows: the tags that the run began with, and the Azure template's `pool`. |
| `WHEELYARD_CACHE` | The folder of the [user cache](caching.md#free-disk-space). |
| `WHEELYARD_PLACE` | A name for this machine in [test results](gate.md#results-from-several-machines). Set it if the host name changes between runs. |
| `WHEELYARD_ENGINE` | `docker` or `podman`, as the only engine to try. |
| `WHEELYARD_CONDA_MIRROR` | A mirror of conda-forge. |
| `WHEELYARD_NVIDIA_MIRROR` | An address or a folder with NVIDIA's files, for `toolchains`. |
| `WHEELYARD_REGISTRY_USERNAME`, `WHEELYARD_REGISTRY_PASSWORD` | The login for a `dockerfile`'s registry. |
"""


def _option_row(flag: str) -> str:
    usage = f"{flag} {FLAGS[flag].get('metavar', '')}".strip()
    return f"| `{usage}` | {FLAGS[flag]['help']} |"


def pages() -> dict[str, str]:
    """The text of each generated file, by its name in `docs/`."""
    sessions = "\n".join(f"| `{name}` | {text} |" for name, text in SESSIONS.items())
    options = "\n".join(map(_option_row, FLAGS))
    findings = "\n".join(f"| `{name}` | {kind.meaning} | {kind.remedy} |" for name, kind in KINDS.items())
    return {
        "configuration.md": reference.page(),
        "schema.json": json.dumps(reference.schema(), indent=1) + "\n",
        "sessions.md": _SESSIONS.format(note=_NOTE, sessions=sessions, options=options),
        "findings.md": _FINDINGS.format(note=_NOTE, findings=findings),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        files.write_text(DOCS / name, text)
