"""Every JSON field of every release, from real runs of today's sessions."""

import pytest

from support import releases, tour


@pytest.fixture(scope="module")
def reports(tmp_path_factory, image):
    return tour.take(tmp_path_factory.mktemp("tour"))[1]


@pytest.mark.parametrize(
    ("release", "session"),
    [(release, name) for release in releases.RELEASES for name in releases.read(release, "json-fields.json")],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_session_prints_every_released_field(reports, release, session):
    released = releases.read(release, "json-fields.json")[session]
    assert set(released) - tour.fields(reports[session]) == set()
