"""A stand-in for PyPI's simple index, token exchange and upload, and for GitHub's identity tokens.

Its routes, rules and replies follow Warehouse's `oidc/views.py`, `forklift/legacy.py` and
`attestations/services.py`. It checks no signature, neither a token's nor an attestation's.
"""

import base64
import contextlib
import datetime
import hashlib
import json
import subprocess
import time
import urllib.parse
import uuid
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from support import servers
from wheelyard.toolchains.pinned import pypi

API_TOKEN = "pypi-a-maintainers-own-token"
JOB_TOKEN = "the-jobs-request-token"
WORKFLOW = "someone/tiny/.github/workflows/wheelyard.yml"
PUBLISH_PREDICATE = "attestations/publish/v1"


@dataclass
class File:
    project: str
    version: str
    data: bytes
    attestations: list
    uploaded: datetime.datetime


class Warehouse:
    def __init__(self):
        self.projects = {}
        """Each with the workflows that it trusts."""
        self.pending = {}
        """The project that a workflow may create."""
        self.files = {}
        self.size_limit = 1 << 20
        self.uploads_tried = 0
        self.token_outages = 0
        """How many of the next requests for a token get an error page."""
        self.secrets = [API_TOKEN, JOB_TOKEN]
        self._minted = {}
        self._used_identities = set()

    @contextlib.contextmanager
    def in_place_of_pypi(self, folder):
        """Yield the variables that bring its clients here. twine exchanges tokens with no other address."""
        code = "import twine.utils; print(twine.utils.DEFAULT_REPOSITORY)"
        upload_url = subprocess.check_output([pypi.install("twine", {}).python, "-c", code], text=True)
        hosts = [urllib.parse.urlsplit(url.strip()).hostname for url in (upload_url, PYPI_SIMPLE_ENDPOINT)]
        authority, tls = servers.company_certificate(folder, *hosts)
        with servers.serving(self, tunnel=tls) as url:
            yield {
                **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), url),
                **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
                "SSL_CERT_FILE": str(authority),
                "GITHUB_ACTIONS": "true",
                "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/identity?api-version=2.0",
                "ACTIONS_ID_TOKEN_REQUEST_TOKEN": JOB_TOKEN,
            }

    def __call__(self, request):
        path = urllib.parse.urlsplit(request.path).path
        if path == "/identity":
            return self._identity(request)
        if path == "/_/oidc/audience":
            return _json(200, {"audience": "pypi"})
        if path == "/_/oidc/mint-token" and self.token_outages:
            self.token_outages -= 1
            return 501, b"<html>Down</html>"  # twine itself retries some other codes
        if path == "/_/oidc/mint-token":
            return self._mint(json.loads(request.body)["token"])
        if path == "/legacy/":
            return self._upload(request)
        return self._listing(path.split("/")[2])

    def _identity(self, request):
        if request.headers["Authorization"] != f"bearer {JOB_TOKEN}":
            return 401, b""
        now = int(time.time())
        claims = {
            "aud": request.path.rpartition("audience=")[2],
            "iss": "https://issuer.example.invalid",
            "sub": "repo:someone/tiny:environment:pypi",
            "job_workflow_ref": f"{WORKFLOW}@refs/tags/v1.0",
            "jti": uuid.uuid4().hex,
            "iat": now,
            "nbf": now,
            "exp": now + 300,
        }
        parts = [json.dumps({"alg": "RS256"}), json.dumps(claims), "unsigned"]
        token = ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)
        self.secrets.append(token)
        return _json(200, {"value": token})

    def _mint(self, identity):
        claims = json.loads(base64.urlsafe_b64decode(identity.split(".")[1] + "=="))
        workflow = claims["job_workflow_ref"].partition("@")[0]
        if claims["aud"] != "pypi":
            return _no_token("invalid-token", "malformed or invalid token")
        if claims["jti"] in self._used_identities:
            return _no_token("invalid-reuse-token", "invalid token: already used")
        if new := self.pending.pop(workflow, None):
            self.projects[new] = {workflow}
        covered = {name for name, trusted in self.projects.items() if workflow in trusted}
        if not covered:
            return _no_token("invalid-publisher", "valid token, but no corresponding publisher")
        self._used_identities.add(claims["jti"])
        token = f"pypi-{uuid.uuid4().hex}"
        self._minted[token] = covered
        self.secrets.append(token)
        return _json(200, {"success": True, "token": token, "expires": int(time.time()) + 900})

    def _upload(self, request):
        self.uploads_tried += 1
        parts = {
            part.get_param("name", header="Content-Disposition"): part for part in servers.form_parts(request)
        }
        form = {name: part.get_payload(decode=True) for name, part in parts.items()}
        name, project = parts["content"].get_filename(), canonicalize_name(form["name"].decode())
        token = servers.password_of(request)
        is_trusted = token in self._minted
        if not is_trusted and token != API_TOKEN:
            return _refusal(403, "Invalid or non-existent authentication information.")
        if is_trusted and project not in self.projects:
            return _refusal(400, "Non-user identities cannot create new projects.")
        if is_trusted and project not in self._minted[token]:
            return _refusal(403, f"Invalid API Token: OIDC scoped token is not valid for project '{project}'")
        if name in self.files:
            return _refusal(400, f"File already exists ('{name}').")
        if len(form["content"]) > self.size_limit:
            return _refusal(
                400, f"File too large. Limit for project '{project}' is {self.size_limit >> 20} MB."
            )
        attestations = json.loads(form.get("attestations", "[]"))
        if "attestations" in form and (fault := _fault_of(attestations, name, form["content"], is_trusted)):
            return _refusal(400, f"Invalid attestations supplied during upload: {fault}")
        self.projects.setdefault(project, set())
        now = datetime.datetime.now(datetime.UTC)
        self.files[name] = File(project, form["version"].decode(), form["content"], attestations, now)
        return 200, b"OK"

    def _listing(self, project):
        if project not in self.projects:
            return 404, b""
        listed = [
            {
                "filename": name,
                "url": f"/packages/{name}",
                "hashes": {"sha256": hashlib.sha256(file.data).hexdigest()},
                "size": len(file.data),
                "upload-time": f"{file.uploaded:%Y-%m-%dT%H:%M:%S.%fZ}",
            }
            for name, file in self.files.items()
            if file.project == project
        ]
        page = {"meta": {"api-version": "1.1"}, "name": project, "files": listed, "versions": []}
        return 200, json.dumps(page).encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"}


def statement_of(attestation):
    return json.loads(base64.b64decode(attestation["envelope"]["statement"]))


def _fault_of(attestations, name, data, is_trusted):
    if not is_trusted:
        return "Attestations are only supported when using Trusted Publishing"
    if len(attestations) != 1:
        return "there must be one for each predicate type"
    statement = statement_of(attestations[0])
    if statement["subject"] != [{"name": name, "digest": {"sha256": hashlib.sha256(data).hexdigest()}}]:
        return "Could not verify the uploaded artifact using the included attestation"
    return "" if statement["predicateType"].endswith(PUBLISH_PREDICATE) else "unsupported predicate type"


def _json(status, body):
    return status, json.dumps(body).encode(), {"Content-Type": "application/json"}


def _no_token(code, description):
    return _json(
        422, {"message": "Token request failed", "errors": [{"code": code, "description": description}]}
    )


def _refusal(status, reason):
    """PyPI's front end drops the reason from the status line, so only the page has it."""
    title = f"{status} {reason}"
    page = f"<html>\n <head>\n  <title>{title}</title>\n </head>\n <body>\n  <h1>{title}</h1>\n{reason}\n </body>\n</html>"
    return status, page.encode(), {"Content-Type": "text/html"}
