"""Servers on loopback."""

import base64
import contextlib
import email
import functools
import http.server
import re
import socket
import ssl
import subprocess
import sys
import threading
import time

from support.projects import program
from wheelyard.base import cache
from wheelyard.project.config import Config
from wheelyard.toolchains.pinned import conda, uv


@functools.cache
def from_pypi(*requirements):
    """The programs of some packages that only the tests need."""

    def fill(folder):
        uv.run("venv", "--allow-existing", "--python", sys.executable, folder, what="uv")
        uv.run("pip", "install", "--python", folder, "--compile-bytecode", *requirements, what="uv")

    return cache.entry("for-tests", requirements, fill) / "bin"


def from_conda(*names):
    return conda.Conda(Config()).install(conda.Packages(names[0], conda.host_subdir(), names, "2.28"))


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextlib.contextmanager
def running(command, port):
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(600):
                assert server.poll() is None, f"{command[0]} ended"
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@contextlib.contextmanager
def serving(answer, tls=None, port=0, tunnel=None, admits=lambda request: True):
    """`answer(request)` gives a status, a body and perhaps headers, or None to drop the connection.

    With `tunnel`, a server's TLS settings, it is a proxy that passes nothing on and answers for every host. It
    refuses a request to connect unless `admits(request)`.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self):
                status, body, *headers = reply
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | (headers[0] if headers else {})).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

        do_POST = do_HEAD = do_PATCH = do_DELETE = do_GET

        def do_CONNECT(self):
            self.send_response(200 if admits(self) else 407)
            self.end_headers()
            if not admits(self):
                return
            with tunnel.wrap_socket(self.connection, server_side=True) as inside:
                Handler(inside, self.client_address, self.server)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def form_parts(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    return email.message_from_bytes(head + request.body).get_payload()


def password_of(request):
    login = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
    return login.partition(":")[2]


class Index:
    """A package index for `serving`, with the files of a folder. With a `password`, it refuses any other."""

    def __init__(self, folder, password=""):
        self.folder = folder
        self.password = password
        self.status = 200
        """Any other is the answer to everything."""
        self.takes_ranges = True
        self.bytes_served = 0
        folder.mkdir(exist_ok=True)

    def __call__(self, request):
        if self.password and password_of(request) != self.password:
            return 401, b""
        if self.status != 200:
            return self.status, b""
        if request.command == "POST":
            return self._take_upload(request)
        name = request.path.strip("/").rpartition("/")[2]
        if (self.folder / name).is_file():
            return self._serve(request, (self.folder / name).read_bytes())
        paths = sorted(self.folder.glob(f"{name.replace('-', '_')}-*" if name else "*"))
        page = "".join(f'<a href="/files/{path.name}">{path.name}</a>' for path in paths)
        return 200 if paths else 404, page.encode(), {"Content-Type": "text/html"}

    def _serve(self, request, data):
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", ""))
        reply = (200, data)
        if asked and self.takes_ranges:
            first, last = map(int, asked.groups())
            reply = (206, data[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(data)}"})
        self.bytes_served += len(reply[1]) if request.command == "GET" else 0
        return reply

    def _take_upload(self, request):
        for part in form_parts(request):
            if part.get_filename():
                (self.folder / part.get_filename()).write_bytes(part.get_payload(decode=True))
        return 200, b""


def company_certificate(folder, *hosts):
    """A private authority's certificate file, and a server's settings with a certificate that it signed."""
    names = ",".join(["IP:127.0.0.1", *(f"DNS:{host}" for host in hosts)])
    new = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    authority = [
        "-subj",
        "/CN=company",
        "-addext",
        "keyUsage=keyCertSign",
        "-keyout",
        "ca.key",
        "-out",
        "ca.pem",
    ]
    server = [
        "-subj",
        "/CN=index",
        "-keyout",
        "key.pem",
        "-out",
        "cert.pem",
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
    ]
    server += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    for options in (authority, server):
        subprocess.run([*new, *options], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return folder / "ca.pem", context
