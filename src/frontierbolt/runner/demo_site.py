"""The site that `--demo` crawls: a page for each number up to 100, a redirect and two errors."""

import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAST = 100

_HOME = """<p>Start at <a href="/1">one</a>, or skip to <a href="/dozen">a dozen</a>.
Nobody has finished the page on <a href="/infinity">infinity</a>,
and robots.txt keeps crawlers out of the <a href="/drafts/zero">drafts</a>."""


def _number_page(number: int) -> str:
    def links(numbers: list[int]) -> str:
        return ", ".join(f'<a href="/{n}">{n}</a>' for n in numbers) or "none"

    divisors = [n for n in range(1, number) if number % n == 0]
    multiples = list(range(2 * number, LAST + 1, number))
    return f"<p>Divisors: {links(divisors)}.<p>Multiples up to {LAST}: {links(multiples)}."


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        name = self.path.removeprefix("/")
        if name == "robots.txt":
            self._answer(HTTPStatus.OK, "User-agent: *\nDisallow: /drafts/\n", "text/plain")
        elif name == "":
            self._page(HTTPStatus.OK, "A small atlas of numbers", _HOME)
        elif name == "dozen":
            self._answer(HTTPStatus.MOVED_PERMANENTLY, "", "text/plain", location="/12")
        elif name in map(str, range(1, LAST + 1)):
            self._page(HTTPStatus.OK, f"The number {name}", _number_page(int(name)))
        else:
            self._page(HTTPStatus.NOT_FOUND, "No such page", "")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _page(self, status: HTTPStatus, title: str, body: str) -> None:
        html = f"<!doctype html><title>{title}</title><h1>{title}</h1>{body}"
        self._answer(status, html, "text/html")

    def _answer(self, status: HTTPStatus, text: str, kind: str, location: str = "") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)


class DemoSite(ThreadingHTTPServer):
    """Serves on loopback from a thread, until its context ends."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_bind(self) -> None:
        # HTTPServer's own also looks the address up in the DNS, which can take seconds.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request: object, client_address: object) -> None:
        """A crawl that is stopped drops its connections, which is not an error."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
