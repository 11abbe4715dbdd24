"""After any changes, each wheel equals the one that a plain build of the same checkout gives."""

import functools
import math
import os

import pytest

from support import plain
from support.awkward import BUILD_SYSTEMS, Awkward
from wheelyard.base import files

# A sequence is some changes, a build and a comparison. Each project goes through several, with its caches kept.
SEQUENCES = int(os.environ.get("WHEELYARD_TEST_SEQUENCES", 1))
PROJECTS = len(BUILD_SYSTEMS) * math.ceil(SEQUENCES / 100)
MOST_CHANGES = 8


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    requirements = [requirement for requirement, _ in BUILD_SYSTEMS.values()]
    return plain.PlainBuilder(tmp_path_factory.mktemp("plain"), requirements)


def differences(project, builder, folder):
    """Build both ways, and name what differs."""
    project.made.build()
    backend = BUILD_SYSTEMS[project.build_system][1]
    found = []
    for python, wheel in zip(project.pythons, project.made.wheels, strict=True):
        variables = {"GIVEN": project.made.env["GIVEN"]}
        reference = builder.build(
            project.repository.root, "python", python, backend, folder / python, variables
        )
        ours, theirs = plain.contents(wheel), plain.contents(reference)
        found += [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    files.remove(folder)
    return found


@pytest.fixture(scope="module")
def project_of(tmp_path_factory):
    """Gives the project of a seed, which has been built once."""

    @functools.cache
    def make(seed):
        build_system = list(BUILD_SYSTEMS)[seed % len(BUILD_SYSTEMS)]
        pythons = ("3.12", "3.13") if seed < SEQUENCES else ("3.12",)
        awkward = Awkward(tmp_path_factory.mktemp(build_system), build_system, seed, pythons)
        awkward.first_run = awkward.made.build()
        return awkward

    return make


@pytest.mark.parametrize("seed", range(len(BUILD_SYSTEMS)), ids=BUILD_SYSTEMS)
def test_the_audit_finds_no_fault_with_a_build_systems_usual_flags(project_of, seed):
    findings = project_of(seed).first_run.cells["cp312-linux-cpu"]["details"]["findings"]
    assert findings == []


@pytest.mark.parametrize("seed", range(min(SEQUENCES, PROJECTS)))
def test_after_random_changes_each_wheel_equals_a_plain_build(project_of, seed, builder, tmp_path):
    project = project_of(seed)
    applied = []
    for _ in range(project.seed, SEQUENCES, PROJECTS):
        kinds = project.chance.sample(list(project.changes), project.chance.randint(1, MOST_CHANGES))
        for kind in kinds:
            project.changes[kind]()
        applied.append(kinds)
        assert differences(project, builder, tmp_path / "plain") == [], applied


@pytest.mark.parametrize("seed", range(PROJECTS))
def test_after_every_kind_of_change_at_once_each_wheel_equals_a_plain_build(
    project_of, seed, builder, tmp_path
):
    project = project_of(seed)
    for kind, change in project.changes.items():
        if kind != "an old file put back":  # it would undo the first
            change()
    assert differences(project, builder, tmp_path / "plain") == []
