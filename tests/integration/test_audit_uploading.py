"""The fields of a wheel's metadata, judged by the libraries that PyPI judges them with."""

from wheelyard.audit import uploading

SOUND = f"""\
Summary: {"a" * 512}
Classifier: Topic :: Scientific/Engineering
Classifier: Private :: Do Not Upload
Author-email: Zoë <zoe@example.com>
Project-URL: Source, https://example.com/demo
License-Expression: MIT
"""
REFUSED = f"""\
Summary: {"a" * 513}
Classifier: Topic :: Gauges
Classifier: Natural Language :: Ukranian
Author-email: zoe@localhost
Project-URL: Source, git@example.com:demo.git
Project-URL: {"b" * 33}, https://example.com
License: MIT
License-Expression: MIT
"""


def test_sound_fields_pass():
    assert uploading.objections_to_fields(SOUND.encode(), {}) == []


def test_each_field_that_pypi_refuses_is_named():
    objections = uploading.objections_to_fields(REFUSED.encode(), {})
    words = ["summary", "License-Expression", "Gauges", "Ukranian", "zoe@localhost", "label", "git@"]
    assert all(word in objection for word, objection in zip(words, objections, strict=True))


def test_the_audit_reports_them(ids):
    assert ids({}, "py3-none-any", metadata="Classifier: Topic :: Gauges\n") == {"pypi-refuses"}
