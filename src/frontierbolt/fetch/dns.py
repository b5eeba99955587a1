"""Looks up host names without letting a slow look-up delay the others.

uvloop and libcurl each resolve names on a few shared threads, which a few dead name servers fill.
"""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from typing import TypeAlias

from cachetools import TTLCache

from frontierbolt.fetch.backoff import MAX_HOSTS

Lookup: TypeAlias = Callable[[str], list[str]]  # blocks, and raises OSError for an unknown name

_CACHE_SECONDS = 300
_MAX_THREADS = 2000  # started only as needed; a look-up that timed out still holds its thread


def system_lookup(host: str) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class DnsCache:
    def __init__(self, lookup: Lookup, *, cache_failures: bool) -> None:
        self._lookup = lookup
        self._cache_failures = cache_failures
        self._threads = ThreadPoolExecutor(_MAX_THREADS, "dns")
        self._known: TTLCache[str, list[str]] = TTLCache(MAX_HOSTS, _CACHE_SECONDS)
        self._running: dict[str, asyncio.Future[list[str]]] = {}

    async def addresses(self, host: str, timeout: float) -> list[str]:
        """Return the host's IP addresses, or none if they are not found within `timeout`."""
        if (addresses := self._known.get(host)) is not None:
            return addresses
        try:
            addresses = [str(ip_address(host.strip("[]")))]
        except ValueError:
            addresses = []
            with contextlib.suppress(TimeoutError):
                addresses = await asyncio.wait_for(asyncio.shield(self._start(host)), timeout)
        if addresses or self._cache_failures:
            self._known[host] = addresses
        return addresses

    def _start(self, host: str) -> asyncio.Future[list[str]]:
        if host not in self._running:
            loop = asyncio.get_running_loop()
            self._running[host] = loop.run_in_executor(self._threads, self._look_up, host)
            self._running[host].add_done_callback(lambda _: self._running.pop(host))
        return self._running[host]

    def _look_up(self, host: str) -> list[str]:
        try:
            return self._lookup(host)
        except (OSError, UnicodeError):  # the latter for an empty or overlong label
            return []
