"""After any changes, each wheel equals the one that a plain build of the same checkout gives."""

import math
import os

import pytest

from support import plain
from support.awkward import BUILD_SYSTEMS, PYTHONS, Awkward
from wheelyard.base import files

# A sequence is some changes, a build and a comparison. Each project goes through several, with its caches kept.
SEQUENCES = int(os.environ.get("WHEELYARD_TEST_SEQUENCES", len(BUILD_SYSTEMS)))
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
    for python, wheel in zip(PYTHONS, project.made.wheels, strict=True):
        variables = {"GIVEN": project.made.env["GIVEN"]}
        reference = builder.build(
            project.repository.root, "python", python, backend, folder / python, variables
        )
        ours, theirs = plain.contents(wheel), plain.contents(reference)
        found += [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    files.remove(folder)
    return found


@pytest.fixture(scope="module", params=range(PROJECTS))
def project(request, tmp_path_factory):
    seed = request.param
    build_system = list(BUILD_SYSTEMS)[seed % len(BUILD_SYSTEMS)]
    awkward = Awkward(tmp_path_factory.mktemp(build_system), build_system, seed)
    awkward.made.build()
    return awkward


def test_after_random_changes_each_wheel_equals_a_plain_build(project, builder, tmp_path):
    applied = []
    for _ in range(project.seed, SEQUENCES, PROJECTS):
        kinds = project.chance.sample(list(project.changes), project.chance.randint(1, MOST_CHANGES))
        for kind in kinds:
            project.changes[kind]()
        applied.append(kinds)
        assert differences(project, builder, tmp_path / "plain") == [], applied


def test_after_every_kind_of_change_at_once_each_wheel_equals_a_plain_build(project, builder, tmp_path):
    for kind, change in project.changes.items():
        if kind != "an old file put back":  # it would undo the first
            change()
    assert differences(project, builder, tmp_path / "plain") == []
