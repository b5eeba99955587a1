"""From a URL to its outcome: robots.txt, the host's turn, the request.

A tuple's time is limited, so the fetcher never holds a URL for longer than leaves room for the
request and for the bolts that follow. What cannot start by then goes back to the frontier with a
date. One event loop owns everything here.
"""

import asyncio
import functools
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp.abc import AbstractResolver

from frontierbolt.fetch import results
from frontierbolt.fetch.addresses import AddressGuard
from frontierbolt.fetch.client import FetchFailure, HttpClient, Refused, Unreachable
from frontierbolt.fetch.clock import TICK_SECONDS, steady_time
from frontierbolt.fetch.hosts import Hosts, Interrupted, Target
from frontierbolt.fetch.results import Outcome, ResponseRules
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.robots_cache import RobotsCache
from frontierbolt.fetch.turns import Abandoned, Postponed, Turn
from frontierbolt.metrics import Metrics
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.settings.status import KeySettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.status import fetch_keys
from frontierbolt.status.keys import QueueKeys
from frontierbolt.status.metadata import PRIVATE_HOSTS, Metadata, first

# Shares of the tuple timeout.
_FETCHER_SHARE = 0.8
_REQUEST_SHARE = 0.5

# A URL that is served again before the spout has seen its ack has to wait out a whole lease.
_LEAST_POSTPONEMENT_SECONDS = 2.0

_NO_RULES = Robots()


class Fetcher:
    def __init__(
        self,
        conf: Mapping[str, Any],
        metrics: Metrics,
        *,
        resolver: AbstractResolver | None = None,
        clock: Callable[[], float] = steady_time,
    ) -> None:
        self._settings = settings = FetcherSettings.read(conf)
        self._backoff = RegulatorSettings.read(conf)
        self._tuple_seconds = StormSettings.read(conf).tuple_timeout_seconds
        deadline = min(settings.timeout_ms / 1000, self._tuple_seconds * _REQUEST_SHARE)
        self._patience = self._tuple_seconds * _FETCHER_SHARE - deadline
        self._long_delay = self._patience
        if settings.long_crawl_delay_seconds >= 0:
            self._long_delay = min(self._patience, settings.long_crawl_delay_seconds)

        self._clock = clock
        self._counters = metrics.counters
        self._keys = QueueKeys(KeySettings(mode=settings.queue_mode))
        self._guard = AddressGuard(settings.private_allowed)
        archive = ParserSettings.read(conf).warc
        self._client = HttpClient(settings, self._guard, deadline, resolver, every_body=archive)
        self._hosts = Hosts(settings, self._backoff, self._client, clock)
        self._robots = RobotsCache(settings, self._hosts, self._gap_after_robots, metrics, clock)
        self._responses = ResponseRules(settings.kept_headers, archive=archive)
        self._hosts.register_gauges(metrics)

    async def run(self) -> None:
        """Keep time until cancelled. `fetch` relies on it."""
        try:
            while True:
                self._hosts.tick()
                await asyncio.sleep(TICK_SECONDS)
        finally:
            await self._client.close()

    def drain(self) -> None:
        """Abandon every URL whose request has not started."""
        self._hosts.turns.close()

    async def fetch(self, url: str, metadata: Metadata, arrived_at: float) -> Outcome:
        """Raises `Abandoned` for a URL that Storm has given up on, or after `drain`."""
        robots = _NO_RULES
        try:
            if (normalised := normalise(url)) is None:
                outcome = results.rejected(metadata, "malformed URL", "not an http or https URL")
            else:
                target = self._aim(normalised, metadata)
                robots = await self._rules_for(target, metadata, arrived_at + self._patience)
                outcome = await self._fetch(target, metadata, robots, arrived_at + self._patience)
                if self._settings.sitemap_discovery and (sitemaps := robots.sitemaps_for(url)):
                    outcome.metadata[fetch_keys.SITEMAPS] = sitemaps
        except Refused:
            self._counters["refused"] += 1
            message = "the host was not seeded, and is not in frontierbolt.private.allow"
            outcome = results.rejected(metadata, "private address", message)
        except Postponed as postponement:
            if self._clock() - arrived_at > self._tuple_seconds:
                raise Abandoned from None  # its replay may have been fetched by now
            outcome = self._postpone(metadata, postponement)
        if (crawl_delay := self._crawl_delay(robots)) > self._long_delay:
            outcome.metadata[fetch_keys.CRAWL_DELAY] = [str(math.ceil(crawl_delay))]
        outcome.metadata[fetch_keys.FETCH_TIME] = [f"{time.time():.3f}"]
        return outcome

    def _aim(self, url: str, metadata: Metadata) -> Target:
        site = url[: url.index("/", len("https://"))]
        trusted = self._guard.trusts(host_of(url), metadata.get(PRIVATE_HOSTS, ()))
        return Target(url, site, self._keys.key_for(url, metadata), trusted)

    async def _rules_for(self, target: Target, metadata: Metadata, start_by: float) -> Robots:
        self._hosts.check_site(target)
        if self._settings.skip_robots:
            return _NO_RULES
        if robots := self._robots.known(target.site):
            self._counters["robots.fromCache"] += 1
            return robots
        return await self._robots.load(target, lambda url: self._aim(url, metadata), start_by)

    async def _fetch(
        self, target: Target, metadata: Metadata, robots: Robots, start_by: float
    ) -> Outcome:
        if not robots.allows(target.url):
            self._counters["robots.forbidden"] += 1
            return results.rejected(metadata, "robots.txt", "the site does not allow this URL")
        delay, turns = self._delay(robots), self._hosts.turns
        by_robots = delay > self._settings.delay_seconds
        while turn := await turns.take(target.host, delay, start_by, by_robots=by_robots):
            try:
                return await self._request(target, turn, metadata)
            except Interrupted:
                self._counters["interrupted"] += 1
            finally:
                turns.finish(turn)
        reason = (
            f"robots.txt sets a Crawl-delay of {delay:g} s" if by_robots else "the host is busy"
        )
        # Half of a full queue is left by then, so the host does not stand idle.
        raise self._hosts.no_turn(target, reason, at_least_seconds=self._patience / 2)

    async def _request(self, target: Target, turn: Turn, metadata: Metadata) -> Outcome:
        self._hosts.check_site(target)  # it may have gone down while this URL waited
        limit_for = functools.partial(self._size_limit, target.url, metadata)
        headers = results.conditional_headers(metadata)
        try:
            response = await self._hosts.request(target, turn, limit_for, headers)
        except Unreachable as failure:
            raise self._hosts.note_outage(target, f"the site is unreachable: {failure}") from None
        except FetchFailure as failure:
            self._counters["exception"] += 1
            pause = self._hosts.note_failure(target, failure)
            outcome = results.failed(metadata, failure)
        else:
            self._counters["fetched"] += 1
            self._counters["bytes_fetched"] += len(response.body)
            self._counters[f"status_{response.status}"] += 1
            self._counters["trimmed"] += response.trimmed
            pause = self._hosts.note_response(target, response)
            outcome = self._responses.outcome(metadata, response)
        if pause is not None:
            self._block(outcome, pause.until)
        return outcome

    def _postpone(self, metadata: Metadata, postponement: Postponed) -> Outcome:
        self._counters["postponed"] += 1
        due = max(self._wall_time(postponement.until), time.time() + _LEAST_POSTPONEMENT_SECONDS)
        outcome = results.postponed(metadata, postponement.reason, due)
        if postponement.whole_host:
            self._block(outcome, postponement.until)
        return outcome

    def _block(self, outcome: Outcome, until: float) -> None:
        outcome.metadata[fetch_keys.BLOCKED_UNTIL] = [str(math.ceil(self._wall_time(until)))]

    def _wall_time(self, moment: float) -> float:
        return time.time() + moment - self._clock()

    def _crawl_delay(self, robots: Robots) -> float:
        return min(robots.crawl_delay, self._backoff.max_crawl_delay_seconds)

    def _delay(self, robots: Robots) -> float:
        if robots.crawl_delay and not self._settings.force_delay:
            return self._crawl_delay(robots)
        return max(self._crawl_delay(robots), self._settings.delay_seconds)

    def _gap_after_robots(self, robots: Robots) -> float:
        """A long Crawl-delay spaces pages only, or the rules could expire before the first one."""
        delay = self._delay(robots)
        return delay if delay <= self._long_delay else self._settings.delay_seconds

    def _size_limit(self, url: str, metadata: Metadata, content_type: str) -> int:
        page, sitemap = self._settings.page_bytes, self._settings.sitemap_bytes
        if page < 0 or not _may_be_sitemap(url, metadata, content_type.lower()):
            return page
        return sitemap if sitemap < 0 else max(page, sitemap)


def _may_be_sitemap(url: str, metadata: Metadata, content_type: str) -> bool:
    if "html" in content_type:
        return False
    if first(metadata, "isSitemap") == "true":
        return True
    return "sitemap" in url.lower() or (
        first(metadata, "isSeed") == "true" and "xml" in content_type
    )
