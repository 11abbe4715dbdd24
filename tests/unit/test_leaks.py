"""The audit's search for the values of secrets."""

import json

import pytest

from support import wheels
from support.runs import run_session
from wheelyard.audit import packing, uploading
from wheelyard.audit.findings import Rules
from wheelyard.audit.wheel import audit
from wheelyard.base import secrets

VALUE = "a-value-for-no-eyes"


def found(folder, data):
    return [
        (item.file, item.message) for item in packing.check_secrets(wheels.wheel(folder, {"demo/data": data}))
    ]


def test_the_audit_fails_a_wheel_with_a_secret_and_does_not_give_the_value(tmp_path, monkeypatch):
    monkeypatch.setenv("A_TOKEN", VALUE)
    monkeypatch.setattr(uploading, "check", lambda wheel, rules: [])  # it would install twine
    findings = audit(wheels.wheel(tmp_path, {"demo/.env": f"A={VALUE}"}), Rules())
    assert [(item.file, item.severity) for item in findings if item.id == "secret"] == [
        ("demo/.env", "error")
    ]
    assert VALUE not in repr(findings)


@pytest.mark.parametrize(
    ("name", "value", "called"),
    [
        ("A_TOKEN", VALUE, "A_TOKEN"),
        ("A_TOKEN", f"{VALUE}\n", "A_TOKEN"),
        ("AN_INDEX", f"https://me:{VALUE}@example.invalid/", "the password in AN_INDEX"),
    ],
    ids=["a token", "one that ends a line", "in an address"],
)
def test_a_finding_names_the_variable(tmp_path, monkeypatch, name, value, called):
    monkeypatch.setenv(name, value)
    assert found(tmp_path, f"\0{VALUE}\0") == [("demo/data", f"it holds the value of {called}")]


def test_a_secret_is_found_across_the_blocks_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setenv("A_TOKEN", VALUE)
    assert len(found(tmp_path, bytes(2**20 - 5) + VALUE.encode())) == 1


@pytest.mark.parametrize(
    ("name", "value"), [("USE_TOKENIZERS", "false"), ("MAX_TOKENS", "128000"), ("MODEL", VALUE)]
)
def test_a_switch_or_an_ordinary_variable_is_not_searched_for(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert found(tmp_path, value) == []


def test_a_variable_that_is_only_passed_to_tests_is_hidden_but_not_searched_for(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL", VALUE)
    run_session(tiny("", top='verify.environment-pass = ["MODEL"]'), "status")
    assert secrets.redact(f"saw {VALUE}") == "saw ***"
    assert found(tmp_path, VALUE) == []


KEY_LINE = "QUJD" * 16


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('made"up\\value', json.dumps('made"up\\value')),
        ("made@up/value", "https://me:made%40up%2Fvalue@example.invalid"),
        (f"-----BEGIN KEY-----\n{KEY_LINE}\n-----END KEY-----", f"key: |\n  {KEY_LINE}\n"),
    ],
    ids=["JSON", "an address", "an indented key"],
)
def test_a_secret_is_found_and_hidden_in_another_spelling(tmp_path, monkeypatch, value, text):
    monkeypatch.setenv("SIGNING_SECRET", value)
    secrets.refresh()
    assert found(tmp_path, text)
    assert "***" in secrets.hide_values(text)


def test_the_first_line_of_a_key_is_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNING_SECRET", f"-----BEGIN KEY-----\n{KEY_LINE}\n-----END KEY-----")
    assert found(tmp_path, "-----BEGIN KEY-----") == []
