"""A site of many loopback hosts that notes every request, and can hold its answers back."""

import asyncio
import contextlib
import socket
import threading
import time
from itertools import count, pairwise
from typing import NamedTuple

from aiohttp import web

LINKS_PER_PAGE = 4

_subnets = count(1)  # no two sites share a host, so what a crawler knows of one spares the next


class Visit(NamedTuple):
    url: str
    host: str
    at: float
    headers: dict


class ManyHosts:
    """Each host has pages /0 to /N-1: a tree, whose pages also link back to its root."""

    def __init__(self, hosts, pages):
        self.visits = []
        self.held = []  # the URLs whose answers are being held back
        self._pages = pages
        self._holding = False
        subnet = next(_subnets)
        self.hosts = [f"127.0.{subnet}.{number + 1}" for number in range(hosts)]
        self._sockets = [socket.create_server((host, 0)) for host in self.hosts]
        origins = ["http://{}:{}".format(*each.getsockname()) for each in self._sockets]
        self.seeds = [f"{origin}/0" for origin in origins]
        self.urls = {f"{origin}/{number}" for origin in origins for number in range(pages)}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextlib.contextmanager
    def holding(self):
        """Answer nothing but the seeds meanwhile, so that tuples are sure to be in flight."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False

    def gaps(self):
        """The seconds between each request for a page and the next one to the same host."""
        ordered = sorted(self.visits, key=lambda visit: (visit.host, visit.at))
        return [b.at - a.at for a, b in pairwise(ordered) if a.host == b.host]

    async def _listen(self):
        app = web.Application()
        app.router.add_get(r"/{number:\d+}", self._page)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        for each in self._sockets:
            await web.SockSite(runner, each).start()
        return runner

    async def _page(self, request):
        url, number = str(request.url), int(request.match_info["number"])
        self.visits.append(Visit(url, request.host, time.monotonic(), dict(request.headers)))
        if self._holding and number:
            self.held.append(url)
            while self._holding:  # noqa: ASYNC110 (the flag belongs to another thread)
                await asyncio.sleep(0.05)
        first_child = number * LINKS_PER_PAGE + 1
        children = range(first_child, min(first_child + LINKS_PER_PAGE, self._pages))
        links = "".join(f'<a href="/{target}">{target}</a>' for target in (0, *children))
        return web.Response(
            text=f"<title>Page {number}</title>"
            f'<meta name="description" content="About page {number}">'
            f"<h1>Heading {number}</h1>{links}",
            content_type="text/html",
        )
