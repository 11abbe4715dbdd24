"""Servers on loopback."""

import contextlib
import functools
import http.server
import socket
import subprocess
import sys
import threading
import time

from wheelyard.base import cache
from wheelyard.config.model import Config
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
def serving(answer):
    """`answer(request)` gives a status, a body and perhaps headers, or None to drop the connection."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self):
                status, body, *headers = reply
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | (headers[0] if headers else {})).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
