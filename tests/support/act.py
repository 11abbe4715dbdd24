"""Running a project's GitHub workflow with act, on this machine and with no containers."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from support import servers
from wheelyard.base import cache
from wheelyard.ci.github import ACTIONS
from wheelyard.project.config import Config
from wheelyard.project.pythons import Python
from wheelyard.toolchains.pinned import conda, interpreters

REPOSITORY = "someone/tiny"
RUNNERS = ("ubuntu-24.04", "tester")
_INPUTS = {
    "checkout": ("persist-credentials", "fetch-depth", "submodules"),
    "setup-python": ("python-version",),
    "cache/restore": ("path", "key", "restore-keys"),
    "cache/save": ("path", "key"),
    "upload-artifact": ("name", "path", "overwrite"),
    "download-artifact": ("pattern", "path"),
}
_OPTIONS = (
    "--json",
    "--no-cache-server",
    "--action-offline-mode",
    "--no-skip-checkout",
    "--container-daemon-socket=-",
    "--artifact-server-addr=127.0.0.1",
    "--cache-server-addr=127.0.0.1",
    *(f"--platform={label}=-self-hosted" for label in RUNNERS),
)


@dataclass
class Outcome:
    passed: bool
    jobs: dict
    """The result of each job that ran, by the name that GitHub shows."""
    log: str


class Service:
    """One run of a workflow, with the artifacts of all its attempts. `environment` is a folder for jobs' Python."""

    def __init__(self, made, folder, environment):
        self.made, self.folder, self.environment = made, folder, environment
        self.attempt = 0
        self.api = "http://127.0.0.1:1"
        self._python = interpreters.executable(interpreters.install(conda.Conda(Config()), Python(13)))
        for name, inputs in _INPUTS.items():
            self._write_action(name, inputs)

    @property
    def artifacts(self):
        return sorted(path.name for path in self.folder.glob("artifacts/*"))

    @property
    def caches(self):
        return sorted(path.name for path in self.folder.glob("caches/*"))

    def push(self, ref="refs/heads/main", **more):
        return self._run("push", ref, {"ref": ref}, **more)

    def pull_request(self, changes, **more):
        """From a branch with these files changed. As on GitHub, the jobs get its merge with main."""
        made, ref = self.made, "refs/pull/1/merge"
        made.git("switch", "--quiet", "--create", "topic")
        head = made.write(changes).commit().git("rev-parse", "HEAD")
        made.git("switch", "--quiet", "--detach", "main")
        made.git("merge", "--quiet", "--no-ff", "--message=merge", "topic")
        made.git("update-ref", ref, "HEAD")
        source = {"ref": "topic", "sha": head, "repo": {"full_name": REPOSITORY}}
        pull_request = {"number": 1, "base": {"ref": "main"}, "head": source, "labels": []}
        return self._run("pull_request", ref, {"number": 1, "pull_request": pull_request}, **more)

    def _run(self, event, ref, payload, env=None, secrets=None, withheld=""):
        self.attempt += 1
        (self.folder / "event.json").write_text(json.dumps(payload))
        run = {"GITHUB_REF": ref, "GITHUB_REPOSITORY": REPOSITORY, "GITHUB_RUN_ATTEMPT": self.attempt}
        run["GITHUB_API_URL"] = self.api
        command = [
            servers.from_conda("act=0.2.87") / "bin/act",
            event,
            *_OPTIONS,
            f"--eventpath={self.folder / 'event.json'}",
            f"--action-cache-path={self.folder / 'jobs'}",
            *(f"--env={name}={value}" for name, value in run.items()),
            *(f"--secret={name}" for name in secrets or ()),
            *(
                f"--local-repository=actions/{name}@{commit}={self.folder / 'actions' / name}"
                for name, (commit, _) in ACTIONS.items()
            ),
        ]
        variables = {
            "ACT_DISABLE_VERSION_CHECK": "1",
            "STAND_IN_FOLDER": str(self.folder),
            "STAND_IN_ORIGIN": str(self.made.root),
            "STAND_IN_ENVIRONMENT": str(self.environment),
            "STAND_IN_CACHE": str(cache.root()),
            "STAND_IN_WITHHELD": withheld,
        }
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            command,
            cwd=self.made.root,
            env=inherited | variables | (env or {}) | (secrets or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        return _outcome(done)

    def _write_action(self, name, inputs):
        function = name.rpartition("/")[2].replace("-", "_")
        step = {
            "id": "only",
            "shell": "bash",
            "run": f'"{self._python}" -I "{Path(__file__).with_name("act_actions.py")}" {function}',
            "env": {"STAND_IN_INPUTS": "${{ toJSON(inputs) }}"},
        }
        action = {
            "name": name,
            "description": "A stand-in",
            "inputs": {key: {"description": key, "default": ""} for key in inputs},
            "runs": {"using": "composite", "steps": [step]},
        }
        if function == "restore":
            value = "${{ steps.only.outputs.cache-primary-key }}"
            action["outputs"] = {"cache-primary-key": {"description": "The key", "value": value}}
        path = self.folder / "actions" / name / "action.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(action))


def _outcome(done):
    jobs, lines = {}, []
    for line in done.stdout.splitlines():
        entry = json.loads(line) if line.startswith("{") else {"msg": line}
        name = " ".join(filter(None, [entry.get("jobID"), (entry.get("matrix") or {}).get("name")]))
        lines.append(f"[{name}] {entry['msg'].rstrip()}")
        if entry.get("jobResult") in ("success", "failure"):
            jobs[name] = entry["jobResult"]
    return Outcome(done.returncode == 0, jobs, "\n".join(lines))
