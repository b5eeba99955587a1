"""Sites on loopback that note every request, and wget as a second opinion on what they hold."""

import re
import shutil
import socketserver
import subprocess
import tempfile
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path
from typing import NamedTuple

import pytest

MANUALS = {
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "sqlite3-doc": Path("/usr/share/doc/sqlite3"),
    "apache2-doc": Path("/usr/share/doc/apache2-doc/manual"),
}


class Request(NamedTuple):
    path: str
    status: int
    headers: dict


class Server(socketserver.ThreadingTCPServer):
    """Serves from a thread until its context ends. `url` has no final slash."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, handler, host="127.0.0.1", port=0):
        super().__init__((host, port), handler)
        self.url = "http://{}:{}".format(*self.server_address)
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A crawl that is killed drops its connections."""

    def visits(self):
        """How often each URL was asked for, robots.txt apart."""
        return Counter(self.url + r.path for r in list(self.requests) if r.path != "/robots.txt")


class _Noting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_request(self, code="-", size="-"):
        self.server.requests.append(Request(self.path, int(code), dict(self.headers)))

    def log_message(self, *_):
        pass


class _Files(_Noting, SimpleHTTPRequestHandler):
    pass


def serve_folder(folder, **options):
    return Server(partial(_Files, directory=folder), **options)


def serve_manual(package, **options):
    """One of Debian's documentation packages. Skips the test if it is not installed."""
    if not (MANUALS[package] / "index.html").is_file():
        pytest.skip(f"needs Debian's {package}")
    return serve_folder(MANUALS[package], **options)


def serve(answer, **options):
    """`answer(path, headers)` gives HTML, or (status, headers, text), or None for a 404."""

    class Handler(_Noting):
        def do_GET(self):
            reply = answer(self.path, self.headers)
            if not isinstance(reply, tuple):
                reply = (404, {}, "") if reply is None else (200, {}, reply)
            status, headers, body = reply[0], reply[1], reply[2].encode()
            self.send_response(status)
            for name, value in ({"Content-Type": "text/html"} | headers).items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return Server(Handler, **options)


class Tree:
    """An `answer` with pages /0 to /N-1. Only its parent links to a page, so a lost link shows."""

    def __init__(self, pages, branches=4, padding=0):
        self.pages = pages
        self._branches = branches
        self._padding = "word " * (padding // 5)

    def __call__(self, path, headers):
        if not re.fullmatch(r"/\d+", path) or (number := int(path[1:])) >= self.pages:
            return None
        first = number * self._branches + 1
        children = range(first, min(first + self._branches, self.pages))
        links = "".join(f'<a href="/{target}">{target}</a> ' for target in (0, *children))
        return f"<title>Page {number}</title><p>{self._padding}<p>{links}"

    def urls(self, server):
        return {f"{server.url}/{number}" for number in range(self.pages)}


class GrowingTree(Tree):
    """A `Tree` with no end until `stop_growing`, so that a crawl cannot finish before its fault."""

    def __init__(self, pages):
        super().__init__(pages)
        self._growing, self._lock = True, threading.Lock()

    def __call__(self, path, headers):
        with self._lock:
            if self._growing and path[1:].isdigit():
                self.pages = max(self.pages, (int(path[1:]) + 1) * self._branches + 1)
            return super().__call__(path, headers)

    def stop_growing(self):
        with self._lock:
            self._growing = False


def wget_reaches(server, path, *options):
    """The status of each URL that `wget -r -l inf` asks for. The server then forgets them."""
    if shutil.which("wget") is None:
        pytest.skip("needs wget")
    with tempfile.TemporaryDirectory() as folder:
        command = ["wget", "-r", "-l", "inf", "-q", "--no-proxy", "--no-config", *options]
        code = subprocess.run([*command, server.url + path], cwd=folder).returncode
    assert code in (0, 8)  # 8: some link is broken
    reached = {server.url + r.path: r.status for r in server.requests if r.path != "/robots.txt"}
    server.requests.clear()
    return reached
