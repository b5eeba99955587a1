"""A server whose every byte is scripted, and a fetcher to point at it."""

import asyncio
import contextlib
import socket
import ssl
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from itertools import pairwise
from typing import NamedTuple

from frontierbolt.fetch.clock import monotonic_time
from frontierbolt.fetch.fetcher import Fetcher
from frontierbolt.metrics import Metrics
from support.sites import Server

ROBOTS = "/robots.txt"


class Visit(NamedTuple):
    path: str
    at: float
    headers: dict
    method: str
    body: bytes
    client_port: int


def reply(status=200, body=b"", **headers):
    """A response's bytes. `Retry_After=1` is the header Retry-After."""
    body = body.encode() if isinstance(body, str) else body
    fields = {"Content_Type": "text/html", "Content_Length": len(body), **headers}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in fields.items()]
    return "\r\n".join([f"HTTP/1.1 {status} Whatever", *lines, "", ""]).encode("latin-1") + body


def in_turn(*replies):
    """One reply after another, and then the last for ever."""
    left = list(replies)
    return lambda: left.pop(0) if len(left) > 1 else left[0]


def dripping(head=b"HTTP/1.1 200 OK\r\n\r\n", drop=b"x", seconds=0.05):
    def drip():
        yield head
        while True:
            yield drop
            time.sleep(seconds)

    return drip


def held_until(event, answer):
    def hold():
        event.wait(120)
        return answer

    return hold


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        details = dict(self.headers), self.command, body, self.client_address[1]
        self.server.requests.append(Visit(self.path, time.monotonic(), *details))
        usual = reply(404) if self.path == ROBOTS else reply(body=f"<title>{self.path}</title>")
        answer = self.server.routes.get(self.path, usual)
        answer = answer() if callable(answer) else answer
        self.close_connection = not isinstance(answer, bytes)
        for part in [answer] if isinstance(answer, bytes) else answer:
            self.wfile.write(part)

    do_HEAD = do_POST = do_PUT = do_GET


class Site(Server):
    """A route is bytes, parts to send before hanging up, or a function that gives either.

    With no route, robots.txt is missing and any other path is a small page.
    """

    def __init__(self, routes=(), **options):
        self.routes = dict(routes)
        super().__init__(_Handler, **options)
        self.port = self.server_address[1]

    @property
    def paths(self):
        return [visit.path for visit in self.requests]


def secure_site(authority, routes=(), ciphers=None, **identity):
    """A `Site` over TLS. With `ciphers`, it offers only those, and only TLS 1.2."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue(**identity))
    if ciphers:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)

    class SecureSite(Site):
        def finish_request(self, request, address):
            with context.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, address)

    site = SecureSite(routes)
    site.url = site.url.replace("http", "https")
    return site


def gaps(*sites):
    times = sorted(visit.at for site in sites for visit in site.requests)
    return [later - earlier for earlier, later in pairwise(times)]


@contextlib.contextmanager
def closed_port():
    """A loopback port that is ours and refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def seconds_until_due(metadata):
    (date,) = metadata["status.store.as.is.with.nextfetchdate"]
    return datetime.fromisoformat(date).timestamp() - float(metadata["fetch.time"][0])


class Fetching:
    """A `Fetcher` in a thread. Unless `config` says otherwise: no delay, and loopback allowed.

    It can look up only `names`, whose values are addresses or a function that returns them.
    """

    def __init__(self, config=(), names=(), **hooks):
        self.metrics = Metrics()
        self.skipped_seconds = 0  # moves the fetcher's clock on, as a laptop's sleep would
        self._config = {
            "fetcher.server.delay": 0,
            "frontierbolt.private.allow": "127.0.0.0/8",
            "topology.message.timeout.secs": 120,
            **dict(config),
        }
        self._names = dict(names)
        self._hooks = hooks
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        assert self._ready.wait(60)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._running.cancel)
        self._thread.join()

    def start(self, url, metadata=None):
        fetch = self._fetcher.fetch(url, metadata or {}, self._clock())
        return asyncio.run_coroutine_threadsafe(fetch, self._loop)

    def get(self, url, metadata=None):
        return self.start(url, metadata).result(60)

    def get_all(self, urls):
        return [future.result(60) for future in [self.start(url) for url in urls]]

    def figure(self, name):
        async def read():
            return self.metrics.snapshot().get(name, 0)

        return asyncio.run_coroutine_threadsafe(read(), self._loop).result(60)

    def _look_up(self, host):
        if host not in self._names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        addresses = self._names[host]
        return (addresses() if callable(addresses) else addresses).split()

    def _clock(self):
        return monotonic_time() + self.skipped_seconds

    async def _serve(self):
        self._loop = asyncio.get_running_loop()
        self._fetcher = Fetcher(
            self._config, self.metrics, lookup=self._look_up, clock=self._clock, **self._hooks
        )
        self._running = asyncio.create_task(self._fetcher.run())
        self._ready.set()
        await asyncio.wait([self._running])
