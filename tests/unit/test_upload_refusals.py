"""What twine's output says of a failed upload."""

import pytest

from wheelyard.release.twine import TransientError, upload_error


def reply(status, reason):
    page = (
        f"<html><head><title>{status} {reason}</title></head>\n<body><h1>{status} {reason}</h1></body></html>"
    )
    return (
        f"INFO     Response from https://index.invalid/:\n         {status} {reason}\nINFO     {page}\n"
        f"ERROR    HTTPError: {status} Refused from https://index.invalid/\n"
    )


@pytest.mark.parametrize(
    ("output", "is_transient", "words"),
    [
        (reply(403, "Invalid or non-existent authentication information."), False, "Set TWINE_USERNAME"),
        (reply(403, "The user 'a' isn't allowed to upload to project 'b'."), False, "covers this project"),
        (reply(400, "File already exists"), False, "cannot be used twice"),
        (reply(400, "Project size too large."), False, "more room"),
        (
            reply(400, "Binary wheel 'a.whl' has an unsupported platform tag 'linux_x86_64'."),
            False,
            "`platform`",
        ),
        (reply(400, "Invalid attestations supplied during upload"), False, "--no-attestations"),
        (reply(400, "Something of its own"), False, "Correct what it names"),
        (reply(429, "Too Many Requests"), True, "again"),
        (reply(502, "File already exists"), True, "again"),
        ("\nERROR    NonInteractive: Credential not found", False, "Set TWINE_USERNAME"),
        ("\nERROR    InvalidConfiguration: Missing 'staging' section", False, "upload-url"),
        ("Traceback\nConnectionError: reset", True, "again"),
    ],
)
def test_the_remedy_fits_the_reason(output, is_transient, words):
    error = upload_error("staging", "a.whl", output)
    assert isinstance(error, TransientError) is is_transient
    assert words in error.remedy


def test_the_reason_is_shown_once_and_without_markup():
    assert upload_error("staging", "a.whl", reply(400, "No.")).excerpt == "400 No."
