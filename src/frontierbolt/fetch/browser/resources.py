"""Fetches a page's resources: the scripts, style sheets and data that the browser asks for.

They go through the session like any other request, and robots.txt applies to them. They do not
wait for the host's delay, because they are part of the page's turn.
"""

import re
from collections.abc import Callable

from cachetools import TTLCache

from frontierbolt.fetch.cookies import domain_of
from frontierbolt.fetch.limits import send_within_limits
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.side_robots import SideRobots
from frontierbolt.fetch.transport import AddressRefused, FetchFailure, Request, Response, Transport
from frontierbolt.fetch.turns import Postponed
from frontierbolt.metrics import Metrics
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.fetcher import FetcherSettings

_CACHE_BYTES = 32 * 2**20
_CACHE_SECONDS = 300
_ENTRY_BYTES = 4096  # an estimate for a cached response's URL and headers
_NO_CACHE = re.compile(r"no-store|no-cache|max-age=0", re.IGNORECASE)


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
        self._robots = SideRobots(settings, session, known_robots, metrics)
        self._counters = metrics.counters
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
            if not await self._robots.allows(url, request):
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


def _may_be_cached(response: Response) -> bool:
    rules = ",".join(response.header_values("Cache-Control"))
    if response.status != 200 or response.header("Set-Cookie") or _NO_CACHE.search(rules):
        return False
    return _size(response) <= _CACHE_BYTES


def _size(response: Response) -> int:
    return len(response.body) + _ENTRY_BYTES
