"""Stand-ins for GitHub's own actions, whose servers are GitHub's. Each takes its inputs as JSON.

They keep the rules that a workflow can trip over, as each action's README gives them.
"""

import fnmatch
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

SERVICE = Path(os.environ["STAND_IN_FOLDER"])
ARTIFACTS = SERVICE / "artifacts"


def run(*command):
    subprocess.run(command, check=True)


def append(variable, line):
    with Path(os.environ[variable]).open("a") as file:
        print(line, file=file)


def checkout(inputs):
    ref = os.environ["GITHUB_REF"]
    run("git", "init", "--quiet")
    run("git", "remote", "add", "origin", Path(os.environ["STAND_IN_ORIGIN"]).as_uri())
    if inputs["fetch-depth"] == "0":
        run("git", "fetch", "--quiet", "--tags", "origin")
        run("git", "fetch", "--quiet", "origin", ref)
    else:
        run("git", "fetch", "--quiet", "--no-tags", "--depth=1", "origin", f"{ref}:{ref}")
    run("git", "checkout", "--quiet", "--detach", "FETCH_HEAD")


def setup_python(inputs):
    """To save time, jobs share wheelyard's cache, and all but the upload share an environment."""
    assert inputs["python-version"] == "3.13"
    temporary = Path(os.environ["RUNNER_TEMP"])
    is_upload = os.environ["GITHUB_JOB"].startswith(("publish", "github_release"))
    environment = temporary / "python" if is_upload else Path(os.environ["STAND_IN_ENVIRONMENT"])
    if not environment.exists():
        run(sys.executable, "-m", "venv", environment)
    append("GITHUB_PATH", environment / "bin")
    (temporary / "wheelyard").symlink_to(os.environ["STAND_IN_CACHE"])


def restore(inputs):
    append("GITHUB_OUTPUT", f"cache-primary-key={inputs['key']}")


def save(inputs):
    key = SERVICE / "caches" / inputs["key"]
    key.parent.mkdir(exist_ok=True)
    key.touch(exist_ok=False)


def upload_artifact(inputs):
    """Names are relative to what the paths have in common. Hidden files stay behind, and a name is used once."""
    paths = [Path(line) for line in inputs["path"].splitlines()]
    root = Path(os.path.commonpath(paths))
    root = root.parent if root.is_file() else root
    found = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
    artifact = ARTIFACTS / inputs["name"]
    if inputs["overwrite"] == "true":
        shutil.rmtree(artifact, ignore_errors=True)
    assert not artifact.exists(), f"the run already has an artifact named {artifact.name}"
    for name in (file.relative_to(root) for file in found):
        if not any(part.startswith(".") for part in name.parts):
            (artifact / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / name, artifact / name)


def download_artifact(inputs):
    """Each goes into a folder of its name, unless it is the only one."""
    withheld = os.environ.get("STAND_IN_WITHHELD", "")
    found = [path for path in ARTIFACTS.glob(inputs["pattern"]) if not fnmatch.fnmatch(path.name, withheld)]
    for artifact in found:
        shutil.copytree(artifact, Path(inputs["path"], artifact.name if len(found) > 1 else ""))


if __name__ == "__main__":
    globals()[sys.argv[1]](json.loads(os.environ["STAND_IN_INPUTS"]))
