"""Fetches one URL: checks robots.txt, waits for the host's turn, and sends the request.

The wait, the request and the later bolts must all fit in Storm's tuple timeout. A URL whose request
cannot start in time is postponed: it goes back to the frontier with a later date.
One event loop owns all the state here.
"""

import asyncio
import dataclasses
import functools
import math
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from frontierbolt.fetch import results
from frontierbolt.fetch.admission import REFUSALS, SET_ASIDE_SECONDS, Admission
from frontierbolt.fetch.browser.page import Interact
from frontierbolt.fetch.browser.renderer import Renderer
from frontierbolt.fetch.clock import TICK_SECONDS, monotonic_time
from frontierbolt.fetch.curl import CurlTransport
from frontierbolt.fetch.dns import Lookup, system_lookup
from frontierbolt.fetch.hosts import FetchTarget, Hosts, Interrupted
from frontierbolt.fetch.link_check import LinkChecks
from frontierbolt.fetch.login.keeper import OffLimits, SessionKeeper
from frontierbolt.fetch.login.visit import Lookahead, Route
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.queues import Turn
from frontierbolt.fetch.redirects import MAX_REPEATS, follow_detour, url_to_repeat
from frontierbolt.fetch.results import FetchResult, ResponseRules
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.robots_cache import RobotsCache
from frontierbolt.fetch.session import Session
from frontierbolt.fetch.side_robots import SideRobots
from frontierbolt.fetch.transport import (
    INCOMPLETE_BODY,
    NO_LIMIT,
    AddressRefused,
    FetchFailure,
    Request,
    Response,
    SiteUnreachable,
    Transport,
)
from frontierbolt.fetch.turns import Abandoned, Postponed, Waiter
from frontierbolt.metrics import Metrics
from frontierbolt.parse.links.scope import Scope
from frontierbolt.parse.origin import keep_seed_fields
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.patterns import SlowPattern
from frontierbolt.settings.access import AccessSettings
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.settings.status import KeySettings, ScheduleSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.status import fetch_keys
from frontierbolt.status.keys import QueueKeys
from frontierbolt.status.metadata import SCOPE, Metadata, first, is_last_attempt, values_of
from frontierbolt.status.outcome import Cause, kind_of_url

# Fractions of the tuple timeout: for the whole fetch, and for one request.
_FETCHER_SHARE = 0.8
_REQUEST_SHARE = 0.5

# Lets the ack reach the spout. A URL served again before that waits for its lease to expire.
_MIN_POSTPONEMENT_SECONDS = 2.0

_NO_RULES = Robots()


class Fetcher:
    def __init__(
        self,
        conf: Mapping[str, Any],
        metrics: Metrics,
        *,
        prepare: Callable[[Request], object] = lambda request: None,
        open_transport: Callable[[Transport], Transport] = lambda default: default,
        interact: Interact | None = None,
        page_slots: Callable[[], int] = lambda: sys.maxsize,
        alert: Callable[[str], None] = lambda message: None,
        lookup: Lookup = system_lookup,
        clock: Callable[[], float] = monotonic_time,
    ) -> None:
        settings, browser = FetcherSettings.read(conf), BrowserSettings.read(conf)
        if browser.render:  # pages then wait in the host queue, before their request timeout starts
            concurrency = min(settings.concurrency, browser.max_pages)
            settings = dataclasses.replace(settings, concurrency=concurrency)
        self._settings = settings
        self._backoff = RegulatorSettings.read(conf)
        self._tuple_seconds = StormSettings.read(conf).tuple_timeout_seconds
        deadline = min(settings.timeout_ms / 1000, self._tuple_seconds * _REQUEST_SHARE)
        self._max_wait = self._tuple_seconds * _FETCHER_SHARE - deadline
        long_delay = settings.long_crawl_delay_seconds
        self._long_delay = self._max_wait if long_delay < 0 else min(self._max_wait, long_delay)

        self._clock = clock
        self._counters = metrics.counters
        self._keys = QueueKeys(KeySettings(mode=settings.queue_mode))
        self._archive = ParserSettings.read(conf).warc
        self._max_errors = ScheduleSettings.read(conf).max_fetch_errors
        access = AccessSettings.read(conf)
        self._curl = CurlTransport(access)
        session = Session(settings, access, open_transport(self._curl), lookup, prepare)
        self._keeps_cookies = session.cookies is not None
        self._admission = Admission.from_files(conf)
        self._scope = Scope(ParserSettings.read(conf))
        self._checks = LinkChecks(conf, self._scope, clock)
        lookahead = Lookahead(session)
        self._hosts = Hosts(settings, self._backoff, lookahead, deadline, clock, page_slots)
        self._robots = RobotsCache(settings, self._hosts, self._delay_after_robots, metrics, clock)
        self._responses = ResponseRules(
            settings.kept_headers, archive=self._archive, keeps_cookies=self._keeps_cookies
        )
        self._hosts.register_gauges(metrics)
        self._side_robots = SideRobots(settings, session, self._robots.known, metrics)
        route = Route(lookahead, self._side_robots, self._admission, deadline)
        self._keeper = SessionKeeper(conf, route, self._hosts, alert, metrics, clock)
        self._renderer = None
        if browser.render:
            self._renderer = Renderer(
                browser, settings, session, self._robots.known, metrics, interact
            )

    async def run(self) -> None:
        """Run the timers that `fetch` needs, until cancelled."""
        try:
            while True:
                self._hosts.tick()
                await asyncio.sleep(TICK_SECONDS)
        finally:
            if self._renderer:
                await self._renderer.close()
            await self._curl.close()

    def start_waiting_requests(self) -> None:
        """Call this when `page_slots` may have grown."""
        self._hosts.turns.grant()

    def drain(self) -> None:
        """Abandon every URL whose request has not started."""
        self._hosts.turns.close()

    async def fetch(self, url: str, metadata: Metadata, arrived_at: float) -> FetchResult:
        """Fetch `url`. Raise `Abandoned` if its tuple has timed out, or after `drain`."""
        keep_seed_fields(metadata)
        try:
            if refusal := self._admission.admit(url, metadata):
                return self._set_aside(metadata, refusal)
        except SlowPattern as error:
            return results.rejected(metadata, Cause.SLOW_PATTERN, "not requested", str(error))
        if (normalised := normalise(url)) is None:
            message = "not an http or https URL"
            result = results.rejected(metadata, Cause.MALFORMED_URL, "malformed URL", message)
        else:
            target = self._target(normalised, metadata)
            target.policy = self._checks.policy_for(target, kind_of_url(url))
            result = target.policy.given_up() or await self._visit(url, target, arrived_at)
        result.metadata[fetch_keys.FETCH_TIME] = [f"{time.time():.3f}"]
        return result

    async def _visit(self, url: str, target: FetchTarget, arrived_at: float) -> FetchResult:
        """Read the site's robots.txt, and then fetch the URL or postpone it."""
        metadata, robots, start_by = target.metadata, _NO_RULES, arrived_at + self._max_wait
        earlier = values_of(metadata, fetch_keys.REPEATS)
        repeats = [spelling for spelling in earlier if normalise(spelling) == target.url]
        try:
            robots = await self._rules_for(target, start_by)
            result = await self._fetch(target, robots, repeats, start_by)
            if robots.sitemaps and self._discovers(target) and (found := robots.sitemaps_for(url)):
                result.metadata[fetch_keys.SITEMAPS] = found
        except AddressRefused:
            self._counters["refused"] += 1
            message = "the host was not seeded, and is not in frontierbolt.private.allow"
            result = results.rejected(metadata, Cause.PRIVATE_ADDRESS, "private address", message)
        except OffLimits as refusal:
            result = results.rejected(metadata, Cause.OFF_LIMITS, "off limits", str(refusal))
        except Postponed as postponement:
            if self._clock() - arrived_at > self._tuple_seconds:
                raise Abandoned from None  # its replay may have been fetched by now
            target.policy.record_outage(postponement)
            result = target.policy.given_up() or self._postpone(metadata, postponement)
            if repeats:
                result.metadata[fetch_keys.REPEATS] = repeats
        if (crawl_delay := self._crawl_delay(robots)) > self._long_delay:
            result.metadata[fetch_keys.CRAWL_DELAY] = [str(math.ceil(crawl_delay))]
        return result

    def _discovers(self, target: FetchTarget) -> bool:
        """Return whether the URL may carry its site's sitemaps. Out of scope they are dropped."""
        hosts = tuple(values_of(target.metadata, SCOPE))
        is_in_scope = not hosts or self._scope.covers(host_of(target.url), hosts)
        return self._settings.sitemap_discovery and is_in_scope

    def _set_aside(self, metadata: Metadata, refusal: Cause) -> FetchResult:
        self._counters["set_aside"] += 1
        due = time.time() + SET_ASIDE_SECONDS
        return results.postponed(metadata, refusal, REFUSALS[refusal], due)

    def _target(self, url: str, metadata: Metadata) -> FetchTarget:
        return FetchTarget(url, split_origin(url)[0], self._keys.key_for(url, metadata), metadata)

    async def _rules_for(self, target: FetchTarget, start_by: float) -> Robots:
        self._hosts.check_site(target)
        if self._settings.skip_robots:
            return _NO_RULES
        if robots := self._side_robots.known(target.site):
            self._counters["robots.fromCache"] += 1
            return robots
        target_of = functools.partial(self._target, metadata=target.metadata)
        return await self._robots.load(target, target_of, start_by)

    async def _fetch(
        self, target: FetchTarget, robots: Robots, repeats: list[str], start_by: float
    ) -> FetchResult:
        """Request the page, and again if it redirects to itself. `repeats` logs those redirects."""
        if not robots.allows(target.url):
            self._counters["robots.forbidden"] += 1
            message = "the site does not allow this URL"
            return results.rejected(target.metadata, Cause.ROBOTS, "robots.txt", message)
        delay, turns = self._delay(robots), self._hosts.turns
        by_robots = delay > self._settings.delay_seconds
        while turn := await turns.take(target.host, delay, start_by, by_robots=by_robots):
            try:
                # `forget` may have dropped the host while this URL waited.
                if self._admission.refusal(target.url, target.metadata) is Cause.FORGOTTEN:
                    turn.delay = 0
                    return self._set_aside(target.metadata, Cause.FORGOTTEN)
                if result := target.policy.given_up():
                    turn.delay = 0  # nothing was sent
                    return result
                if result := await self._request(target, turn, repeats):
                    return result
            except Interrupted:
                self._counters["interrupted"] += 1
            finally:
                turns.finish(turn)
        cause, reason = Cause.BUSY, "the host is busy"
        if by_robots:
            cause, reason = Cause.CRAWL_DELAY, f"robots.txt sets a Crawl-delay of {delay:g} s"
        # Retry when the host's queue is half empty, so that the host is never idle.
        raise self._hosts.postponement(target, cause, reason, at_least_seconds=self._max_wait / 2)

    async def _request(
        self, target: FetchTarget, turn: Turn[Waiter], repeats: list[str]
    ) -> FetchResult | None:
        """Send one request. On a redirect to repeat, add it to `repeats` and return None."""
        self._hosts.check_site(target)  # it may have gone down while this URL waited
        metadata, policy = target.metadata, target.policy
        url, sent_at = repeats[-1] if repeats else target.url, time.time()
        response = None
        try:
            response = await self._send(url, target, turn)
        except SiteUnreachable as failure:
            reason = f"the site is unreachable: {failure}"
            raise self._hosts.record_outage(target, reason, failure) from None
        except FetchFailure as failure:
            self._counters["exception"] += 1
            policy.record_failure(failure)
            pause = self._hosts.record_failure(target, failure)
            result = results.failed(metadata, failure.label, str(failure), failure.cause)
        else:
            policy.record_response(response)
            pause = None if policy.given_up() else self._hosts.record_response(target, response)
            keeps_cookies = self._keeps_cookies and not policy.is_external
            again = url_to_repeat(url, response, keeps_cookies=keeps_cookies)
            if again and len(repeats) < MAX_REPEATS:
                repeats.append(again)
                return None
            result = self._responses.result_of(url, metadata, response, sent_at)
            if keeps_cookies and policy.is_page:
                result.retry = self._retry_after_detour(target, response, result)
        policy.finish(result, response)
        if pause is not None:
            self._block(result, pause.until)
        return result

    def _retry_after_detour(
        self, target: FetchTarget, response: Response, result: FetchResult
    ) -> tuple[str, FetchResult] | None:
        if (start := follow_detour(target.url, target.metadata, response, result.metadata)) is None:
            return None
        due = time.time() + _MIN_POSTPONEMENT_SECONDS
        return start[0], results.postponed(start[1], Cause.NEEDS_COOKIE, "it needed a cookie", due)

    async def _send(self, url: str, target: FetchTarget, turn: Turn[Waiter]) -> Response:
        if not self._keeper.guards(target):
            return await self._send_once(url, target, turn, is_guarded=False)
        send = functools.partial(self._send_once, url, target, turn, is_guarded=True)
        response = await self._keeper.send(target, turn, send)
        if response.status >= 300 and not self._archive:
            response.body, response.truncated = b"", None
        return response

    async def _send_once(
        self, url: str, target: FetchTarget, turn: Turn[Waiter], *, is_guarded: bool
    ) -> Response:
        metadata, policy = target.metadata, target.policy
        request = Request(
            url,
            # A rendered page can change even if its HTML does not.
            {} if self._renderer else results.conditional_headers(metadata),
            metadata=metadata,
            size_limit=functools.partial(self._size_limit, url, metadata),
            wants_error_body=is_guarded or self._archive,  # a login form may come with a 401
            private_hosts=target.private_hosts,
            is_guarded=is_guarded,
        )
        response = await self._hosts.send(policy.limit(request), turn, policy.request_seconds)
        # Retry an incomplete body. On the last attempt, keep what arrived.
        if response.lacks_declared_bytes and not is_last_attempt(metadata, self._max_errors):
            raise FetchFailure(INCOMPLETE_BODY)
        self._counters["fetched"] += 1
        self._counters["bytes_fetched"] += len(response.body)
        self._counters[f"status_{response.status}"] += 1
        if self._renderer and policy.is_page:
            response = await self._renderer.render(request, response)
        self._counters["trimmed"] += response.truncated is not None
        return response

    def _postpone(self, metadata: Metadata, postponement: Postponed) -> FetchResult:
        self._counters["postponed"] += 1
        due = max(self._wall_time(postponement.until), time.time() + _MIN_POSTPONEMENT_SECONDS)
        result = results.postponed(metadata, postponement.cause, postponement.reason, due)
        if postponement.whole_host:
            self._block(result, postponement.until)
        return result

    def _block(self, result: FetchResult, until: float) -> None:
        result.metadata[fetch_keys.BLOCKED_UNTIL] = [str(math.ceil(self._wall_time(until)))]

    def _wall_time(self, moment: float) -> float:
        return time.time() + moment - self._clock()

    def _crawl_delay(self, robots: Robots) -> float:
        return min(robots.crawl_delay, self._backoff.max_crawl_delay_seconds)

    def _delay(self, robots: Robots) -> float:
        if robots.crawl_delay and not self._settings.force_delay:
            return self._crawl_delay(robots)
        return max(self._crawl_delay(robots), self._settings.delay_seconds)

    def _delay_after_robots(self, robots: Robots) -> float:
        """Return the delay after robots.txt. Skip a long Crawl-delay, or the rules may expire."""
        delay = self._delay(robots)
        return delay if delay <= self._long_delay else self._settings.delay_seconds

    def _size_limit(self, url: str, metadata: Metadata, content_type: str) -> int:
        page, sitemap = self._settings.page_bytes, self._settings.sitemap_bytes
        limits = [page, sitemap] if _may_be_sitemap(url, metadata, content_type.lower()) else [page]
        return NO_LIMIT if min(limits) < 0 else max(limits)


def _may_be_sitemap(url: str, metadata: Metadata, content_type: str) -> bool:
    if "html" in content_type:
        return False
    if first(metadata, "isSitemap") == "true":
        return True
    return "sitemap" in url.lower() or (
        first(metadata, "isSeed") == "true" and "xml" in content_type
    )
