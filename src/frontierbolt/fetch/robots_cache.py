"""Fetches each site's robots.txt once for all its URLs, and caches it (RFC 9309, 2.3 and 2.4)."""

import asyncio
import math
from collections.abc import Callable
from typing import NamedTuple

from cachetools import TTLCache

from frontierbolt.fetch.hosts import FetchTarget, Hosts, Interrupted
from frontierbolt.fetch.redirects import redirect_target
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.transport import (
    INCOMPLETE_BODY,
    NO_LIMIT,
    AddressRefused,
    FetchFailure,
    Request,
    Response,
)
from frontierbolt.fetch.turns import Abandoned, Postponed
from frontierbolt.metrics import Metrics
from frontierbolt.parse.urls import host_of
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.updater import CacheSpec
from frontierbolt.status.outcome import Cause

_MAX_REDIRECTS = 5
_MAX_AGE_SECONDS = 86400
_MIN_AGE_SECONDS = 60  # with less, a slow host might be asked for nothing but robots.txt
_RULES_PER_ENTRY = 200  # a larger file takes up several of the cache's entries
_MAX_LOADS = 10_000
_RETRY_SECONDS = 5.0


class _Load(NamedTuple):
    task: asyncio.Task[Robots]
    may_be_private: bool  # whether the page that started it may reach a private address


class RobotsCache:
    def __init__(
        self,
        settings: FetcherSettings,
        hosts: Hosts,
        delay_after: Callable[[Robots], float],
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        """`delay_after` returns the delay between the request for robots.txt and the next."""
        self._settings = settings
        self._hosts = hosts
        self._delay_after = delay_after
        self._metrics = metrics
        self._clock = clock
        spec = CacheSpec.parse(settings.robots_cache_spec)
        capacity = max(spec.size, 1)
        self._known: TTLCache[str, Robots] = TTLCache(
            capacity,
            min(max(spec.seconds, _MIN_AGE_SECONDS), _MAX_AGE_SECONDS),
            timer=clock,
            getsizeof=lambda robots: min(1 + robots.size // _RULES_PER_ENTRY, capacity),
        )
        self._loads: dict[str, _Load] = {}  # by site

    def known(self, site: str) -> Robots | None:
        return self._known.get(site)

    async def load(
        self, page: FetchTarget, target_of: Callable[[str], FetchTarget], wait_until: float
    ) -> Robots:
        """Return the rules for `page`, or raise `Postponed`, `AddressRefused` or `Abandoned`.

        The request runs in its own task, so it completes even if its turn comes later than any
        tuple can wait. A site has one such task at a time, and its other pages wait for that.
        """
        may_be_private = host_of(page.site) in page.private_hosts
        while page.site in self._loads or len(self._loads) < _MAX_LOADS:
            load = self._loads.get(page.site)
            if load is None or load.task.done():  # it is forgotten a moment after it ends
                task = asyncio.create_task(self._load(page, target_of))
                task.add_done_callback(lambda task: self._forget(page.site, task))
                load = self._loads[page.site] = _Load(task, may_be_private)
            await self._hosts.turns.wait_for(load.task, wait_until - self._clock())
            if not load.task.done():
                break
            try:
                return load.task.result()
            except AddressRefused:  # a page that has more permission tries for itself
                if load.may_be_private or not may_be_private:
                    raise
        if self._hosts.turns.closed:
            raise Abandoned
        until = self._clock() + _RETRY_SECONDS
        raise Postponed(Cause.ROBOTS_PENDING, "robots.txt has not arrived yet", until)

    def _forget(self, site: str, task: asyncio.Task[Robots]) -> None:
        if site in self._loads and self._loads[site].task is task:
            del self._loads[site]
        if not task.cancelled():
            task.exception()  # or asyncio logs an exception that no waiter retrieved

    async def _load(self, page: FetchTarget, target_of: Callable[[str], FetchTarget]) -> Robots:
        url, redirects = f"{page.site}/robots.txt", 0
        while True:
            try:
                found = await self._get(page, target_of(url), redirects)
            except Interrupted:
                continue
            if isinstance(found, Robots):
                self._metrics.count("robots.fetched")
                self._known[page.site] = found
                return found
            url, redirects = found, redirects + 1

    async def _get(self, page: FetchTarget, target: FetchTarget, redirects: int) -> Robots | str:
        """Request one URL. Return the rules, or the URL that it redirects to."""
        turn = await self._hosts.turns.take(
            target.host, self._settings.delay_seconds, math.inf, is_page=False
        )
        assert turn is not None
        limit = self._settings.robots_bytes
        request = Request(
            target.url,
            # The hook may make secret headers from the metadata, so another site gets none.
            metadata=page.metadata if target.site == page.site else {},
            size_limit=lambda content_type: NO_LIMIT if limit < 0 else limit,
            wants_error_body=False,
            private_hosts=page.private_hosts,
            external=page.policy.is_external,
        )
        try:
            response = await self._hosts.send(request, turn, page.policy.robots_seconds)
            self._metrics.count("robots.answered")
            if target.host != page.host:  # a redirect led here, and this host may want a pause
                self._hosts.record_response(target, response)
            if response.status == 429 or response.status >= 500:
                reason = f"robots.txt is unreachable: HTTP {response.status}"
                raise self._hosts.record_outage(page, reason, response)
            next_url = redirect_target(target.url, response)
            if next_url and redirects < _MAX_REDIRECTS:
                return next_url
            if response.lacks_declared_bytes:
                raise FetchFailure(INCOMPLETE_BODY)
            robots = self._read(response, target.url)
            if target.host == page.host:
                turn.delay = self._delay_after(robots)
            return robots
        except FetchFailure as failure:
            reason = f"robots.txt is unreachable: {failure}"
            raise self._hosts.record_outage(page, reason, failure) from None
        except AddressRefused:
            if not redirects:
                raise
            return Robots()  # as for any redirect that cannot be followed
        finally:
            self._hosts.turns.finish(turn)

    def _read(self, response: Response, url: str) -> Robots:
        if 200 <= response.status < 300:
            names = self._settings.robots_names
            return Robots.parse(response.body, url, names, trimmed=response.truncated == "length")
        if response.status == 403 and not self._settings.robots_403_allows:
            return Robots(["disallow: /"])
        return Robots()
