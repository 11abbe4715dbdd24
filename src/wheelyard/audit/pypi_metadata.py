"""A script that reads a METADATA file on standard input, and prints a line for each field that PyPI would refuse.

It runs in an environment of its own, which has the libraries that PyPI judges with.
"""

from __future__ import annotations

import email.utils
import sys
from collections.abc import Iterator

import email_validator
import rfc3986
import trove_classifiers
from packaging.metadata import RawMetadata, parse_email

_LONGEST_SUMMARY = 512
_LONGEST_LABEL = 32


def _objections(metadata: RawMetadata) -> Iterator[str]:
    if len(metadata.get("summary", "")) > _LONGEST_SUMMARY:
        yield f"its summary has over {_LONGEST_SUMMARY} characters"
    if metadata.get("license") and metadata.get("license_expression"):
        yield "it has both License and License-Expression"
    for classifier in metadata.get("classifiers", []):
        # A private project has such a classifier so that PyPI will refuse it.
        if classifier not in trove_classifiers.classifiers and not classifier.startswith("Private ::"):
            yield f'the classifier "{classifier}" is unknown or deprecated'
    for person in (metadata.get("author_email", ""), metadata.get("maintainer_email", "")):
        _, address = email.utils.parseaddr(person)
        if address and not _is_email_address(address):
            yield f'"{address}" is not an email address'
    links = metadata.get("project_urls", {})
    for label in links:
        if not 0 < len(label) <= _LONGEST_LABEL:
            yield f'the label "{label}" must have 1 to {_LONGEST_LABEL} characters'
    for url in (*links.values(), *filter(None, [metadata.get("home_page"), metadata.get("download_url")])):
        if not _is_web_address(url):
            yield f'"{url}" is not an http or https address'


def _is_email_address(address: str) -> bool:
    try:
        email_validator.validate_email(address, check_deliverability=False)
    except email_validator.EmailNotValidError:
        return False
    return True


def _is_web_address(url: str) -> bool:
    parsed = rfc3986.uri_reference(url).normalize()
    validator = rfc3986.validators.Validator().check_validity_of("host", "port", "path", "query")
    try:
        validator.validate(parsed)
    except rfc3986.exceptions.ValidationError:
        return False
    return parsed.scheme in ("http", "https")


if __name__ == "__main__":
    for objection in _objections(parse_email(sys.stdin.buffer.read())[0]):
        print(" ".join(objection.split()))
