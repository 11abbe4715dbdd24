"""Linting workflows, and playing a GitHub one on this machine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from support import servers
from support.projects import Project


def lint(root):
    tools = servers.from_pypi("zizmor", "check-jsonschema")
    github, azure = (
        sorted(root.glob(".github/workflows/*.yml")),
        sorted([*root.glob("azure-*.yml"), *root.glob("ci/azure-*.yml")]),
    )
    assert github or azure
    commands = (
        [
            [
                tools / "check-jsonschema",
                "--builtin-schema=vendor.azure-pipelines",
                "--regex-variant=nonunicode",
                *azure,
            ]
        ]
        if azure
        else []
    )
    if github:
        # Self-hosted labels are the user's own to declare to actionlint.
        commands.append(
            [servers.from_conda("actionlint") / "bin/actionlint", "-ignore", 'label ".*" is unknown', *github]
        )
        commands.append([tools / "zizmor", "--offline", "--color=never", *github])
        commands.append([tools / "check-jsonschema", "--builtin-schema=vendor.github-workflows", *github])
    for command in commands:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class Player:
    """Runs each job's own `run:` lines in a clone of its own, handing on only the declared artifacts."""

    def __init__(self, made, folder, env):
        self.made, self.folder, self.env = made, folder, env
        self.jobs = yaml.safe_load(made.read(".github/workflows/wheelyard.yml"))["jobs"]
        self.artifacts, self.outputs, self.count = {}, {}, 0

    def play(self, name):
        """Whether every copy of the job passed."""
        if "needs.plan.outputs" in self.jobs[name].get("if", "") and name not in self.outputs:
            return None
        copies = json.loads(self.outputs[name]) if "strategy" in self.jobs[name] else [{}]
        outcomes = [self._play(self.jobs[name], matrix) for matrix in copies]
        return all(outcomes)

    def _play(self, job, matrix):
        self.count += 1
        clone, outputs, passed = (
            Project(self.folder / str(self.count)),
            self.folder / f"{self.count}.outputs",
            True,
        )
        self.made.git("clone", "--quiet", ".", clone.root)
        outputs.touch()

        def fill(text):
            return re.sub(
                r"\$\{\{ (.*?) }}", lambda match: matrix.get(match[1].removeprefix("matrix."), ""), text
            )

        for step in job["steps"]:
            action, given = step.get("uses", ""), step.get("with", {})
            if "download-artifact" in action:
                for artifact, path in self.artifacts.items():
                    if Path(artifact).match(given["pattern"]):
                        shutil.copytree(path, clone.root / given["path"], dirs_exist_ok=True)
            elif "upload-artifact" in action:
                kept = self.artifacts[fill(given["name"])] = self.folder / f"{self.count}.artifact"
                kept.mkdir()
                for path in filter(Path.exists, (clone.root / line for line in given["path"].splitlines())):
                    target = kept / path.relative_to(clone.wheelhouse)
                    shutil.copytree(path, target, dirs_exist_ok=True) if path.is_dir() else shutil.copy(
                        path, target
                    )
            elif step.get("run", "").startswith("nox ") and passed:
                own = {
                    name: fill(value)
                    for name, value in step.get("env", {}).items()
                    if name != "WHEELYARD_CACHE"
                }
                env = (
                    os.environ
                    | self.env
                    | own
                    | {
                        "GITHUB_ACTIONS": "true",
                        "GITHUB_REF": "refs/heads/main",
                        "GITHUB_OUTPUT": str(outputs),
                    }
                )
                env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
                done = subprocess.run(
                    ["bash", "-ec", step["run"]], cwd=clone.root, env=env, capture_output=True, text=True
                )
                passed, self.log = done.returncode == 0, done.stderr
        if "outputs" in job:
            self.outputs = {
                key: value
                for line in outputs.read_text().splitlines()
                for key, _, value in [line.partition("=")]
                if key in job["outputs"]
            }
        return passed
