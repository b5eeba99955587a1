"""Gets each site's robots.txt once, however many URLs wait for it (RFC 9309, 2.3 and 2.4)."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

from cachetools import TTLCache

from frontierbolt.fetch.client import FetchFailure, Refused, Response
from frontierbolt.fetch.hosts import Hosts, Interrupted, Target
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.turns import Abandoned, Postponed
from frontierbolt.metrics import Metrics
from frontierbolt.parse.urls import normalise
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.updater import CacheSpec

_MAX_REDIRECTS = 5
_MAX_AGE_SECONDS = 86400
_MIN_AGE_SECONDS = 60  # a shorter life could be spent on fetching robots.txt and nothing else
_RULES_PER_ENTRY = 200  # a larger file takes up several of the cache's entries
_MAX_LOADS = 10_000
_RETRY_SECONDS = 5.0


class RobotsCache:
    def __init__(
        self,
        settings: FetcherSettings,
        hosts: Hosts,
        gap_after: Callable[[Robots], float],
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        """`gap_after` gives the delay between the request for these rules and the next."""
        self._settings = settings
        self._hosts = hosts
        self._gap_after = gap_after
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
        self._loads: dict[tuple[str, bool], asyncio.Task[Robots]] = {}

    def known(self, site: str) -> Robots | None:
        return self._known.get(site)

    async def load(self, page: Target, aim: Callable[[str], Target], wait_until: float) -> Robots:
        """The rules for `page`. Raises `Postponed`, `Refused` or `Abandoned` if there are none yet.

        `aim` makes a target of a URL on the way. The request outlives those who wait for it, so
        that it succeeds even if its turn is further off than any tuple can wait.
        """
        key = page.site, page.trusted  # a refusal holds only for those who are not trusted
        if key not in self._loads and len(self._loads) < _MAX_LOADS:
            self._loads[key] = asyncio.create_task(self._load(page, aim))
            self._loads[key].add_done_callback(lambda task: self._forget(key, task))
        if load := self._loads.get(key):
            endings: list[asyncio.Future[Any]] = [load, self._hosts.turns.closed]
            await asyncio.wait(
                endings,
                timeout=wait_until - self._clock(),
                return_when=asyncio.FIRST_COMPLETED,
            )
            if load.done():
                return load.result()
        if self._hosts.turns.closed.done():
            raise Abandoned
        raise Postponed("robots.txt has not arrived yet", self._clock() + _RETRY_SECONDS)

    def _forget(self, key: tuple[str, bool], load: asyncio.Task[Robots]) -> None:
        del self._loads[key]
        if not load.cancelled():
            load.exception()  # its waiters may all have left, and asyncio would complain

    async def _load(self, page: Target, aim: Callable[[str], Target]) -> Robots:
        url, redirects = f"{page.site}/robots.txt", 0
        while True:
            try:
                found = await self._ask(page, aim(url), redirects)
            except Interrupted:
                continue
            if isinstance(found, Robots):
                self._metrics.count("robots.fetched")
                self._known[page.site] = found
                return found
            url, redirects = found, redirects + 1

    async def _ask(self, page: Target, target: Target, redirects: int) -> Robots | str:
        """The rules, or the URL at which to ask next."""
        turn = await self._hosts.turns.take(target.host, self._settings.delay_seconds, math.inf)
        assert turn is not None
        try:
            response = await self._hosts.request(target, turn, self._size_limit)
            self._metrics.count("robots.answered")
            if target.host != page.host:  # a redirect led here, and this host may want a pause
                self._hosts.note_response(target, response)
            if response.status == 429 or response.status >= 500:
                reason = f"robots.txt is unreachable: HTTP {response.status}"
                raise self._hosts.note_outage(page, reason, response)
            next_url = response.location and normalise(response.location, target.url)
            if next_url and redirects < _MAX_REDIRECTS:
                return next_url
            robots = self._read(response, target.url)
            if target.host == page.host:
                turn.delay = self._gap_after(robots)
            return robots
        except FetchFailure as failure:
            raise self._hosts.note_outage(page, f"robots.txt is unreachable: {failure}") from None
        except Refused:
            if not redirects:
                raise
            return Robots()  # like any other redirect that leads nowhere
        finally:
            self._hosts.turns.finish(turn)

    def _read(self, response: Response, url: str) -> Robots:
        if 200 <= response.status < 300:
            names = self._settings.robots_names
            return Robots.parse(response.body, url, names, trimmed=response.trimmed)
        if response.status == 403 and not self._settings.robots_403_allows:
            return Robots(["disallow: /"])
        return Robots()

    def _size_limit(self, content_type: str) -> int:
        return self._settings.robots_bytes
