"""Fetches a page's resources: the scripts, style sheets and data that the browser asks for.

They go through the session like any other request, and robots.txt applies to them. They do not
wait for the host's delay, because they are part of the page's turn.
"""

import dataclasses
import re
import time
from collections.abc import Callable

from cachetools import TTLCache

from frontierbolt.fetch.cookies import domain_of
from frontierbolt.fetch.hosts import FetchTarget, Hosts
from frontierbolt.fetch.limits import send_within_limits
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.robots_cache import RobotsCache
from frontierbolt.fetch.transport import AddressRefused, FetchFailure, Request, Response, Transport
from frontierbolt.fetch.turns import Postponed
from frontierbolt.metrics import Metrics
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.metadata import PRIVATE_HOSTS

_CACHE_BYTES = 32 * 2**20
_CACHE_SECONDS = 300
_ENTRY_BYTES = 4096  # an estimate for a cached response's URL and headers
_NO_CACHE = re.compile(r"no-store|no-cache|max-age=0", re.IGNORECASE)
_ROBOTS_SECONDS = 10


class Withheld(FetchFailure):
    """The resource may well exist, but robots.txt or the size limit keeps it from the page."""


class Resources:
    def __init__(
        self,
        settings: FetcherSettings,
        session: Transport,
        known_robots: Callable[[str], Robots | None],
        metrics: Metrics,
    ) -> None:
        self._session = session
        self._skip_robots = settings.skip_robots
        self._known_robots = known_robots
        self._counters = metrics.counters
        # The fetcher's own queues cannot be used: open pages may be holding all of their turns.
        settings = dataclasses.replace(settings, delay_seconds=0)
        clock = time.monotonic
        self._hosts = Hosts(
            settings, RegulatorSettings(), session, _ROBOTS_SECONDS, clock, page_slots=lambda: 0
        )
        self._robots = RobotsCache(settings, self._hosts, lambda robots: 0, metrics, clock)
        self._cache: TTLCache[tuple[str, ...], Response] = TTLCache(
            _CACHE_BYTES, _CACHE_SECONDS, getsizeof=_size
        )

    async def get(
        self, request: Request, page: Request, *, is_static: bool, is_stream: bool
    ) -> Response:
        """Return the whole response to one of `page`'s requests, or raise `FetchFailure`.

        A stream has no end, so its response is what has arrived by the request's deadline.
        """
        if (url := normalise(request.url)) is None:
            raise FetchFailure("not an http or https URL")
        origin = split_origin(page.url)[0]
        request.size_limit = page.size_limit
        # The user's hook may make secret headers from the metadata.
        request.metadata = page.metadata if split_origin(url)[0] == origin else {}
        # A page must not act with the login or the permission that another site was given.
        request.anonymous = domain_of(url) != domain_of(origin)
        request.private_hosts = page.private_hosts if host_of(origin) in page.private_hosts else ()

        key = (origin, url, *request.private_hosts)
        if is_static and (cached := self._cache.get(key)):
            return cached
        response = await self._send(url, request, is_stream)
        if is_static and _may_be_cached(response):
            self._cache[key] = response
        return response

    async def _send(self, url: str, request: Request, is_stream: bool) -> Response:
        try:
            if not self._skip_robots and not (await self._rules(url, request)).allows(url):
                raise Withheld("robots.txt does not allow it")
            response = await send_within_limits(self._session, request, is_stream=is_stream)
        except AddressRefused:
            raise FetchFailure("its address is private: see frontierbolt.private.allow") from None
        except Postponed as postponement:
            raise FetchFailure(postponement.reason) from None
        self._counters["render.requests"] += 1
        self._counters["bytes_fetched"] += len(response.body)
        if response.truncated == "length":
            raise Withheld("it is larger than http.content.limit")
        if response.lacks_declared_bytes:
            raise FetchFailure("the connection closed before its end")
        return response

    async def _rules(self, url: str, request: Request) -> Robots:
        def target_of(url: str) -> FetchTarget:
            site = split_origin(url)[0]
            return FetchTarget(url, site, site, {PRIVATE_HOSTS: list(request.private_hosts)})

        target = target_of(url)
        if robots := self._known_robots(target.site) or self._robots.known(target.site):
            return robots
        self._hosts.tick()
        self._hosts.check_site(target)
        return await self._robots.load(target, target_of, request.deadline)


def _may_be_cached(response: Response) -> bool:
    rules = ",".join(response.header_values("Cache-Control"))
    if response.status != 200 or response.header("Set-Cookie") or _NO_CACHE.search(rules):
        return False
    return _size(response) <= _CACHE_BYTES


def _size(response: Response) -> int:
    return len(response.body) + _ENTRY_BYTES
