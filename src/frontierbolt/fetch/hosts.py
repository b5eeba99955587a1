"""Sends requests, and pauses the hosts and sites that are overloaded or down.

Delays and 429 pauses apply to a whole *host*. A *site* is one combination of scheme, host and
port: it has its own robots.txt, and may be down while the host's other sites are up.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cachetools import LRUCache

from frontierbolt.fetch.backoff import Backoff, Pause, retry_after_seconds
from frontierbolt.fetch.clock import StallDetector
from frontierbolt.fetch.limits import send_within_limits
from frontierbolt.fetch.policy import PAGE, Policy
from frontierbolt.fetch.queues import HostQueues, Turn
from frontierbolt.fetch.transport import (
    AddressRefused,
    FetchFailure,
    Request,
    Response,
    SiteUnreachable,
    Transport,
)
from frontierbolt.fetch.turns import Postponed, Turns, Waiter
from frontierbolt.metrics import Metrics, WaitingHost
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.metadata import PRIVATE_HOSTS, Metadata
from frontierbolt.status.outcome import Cause

_POSTPONEMENTS_SHOWN = 1000


@dataclass(slots=True)
class FetchTarget:
    url: str
    site: str
    host: str
    metadata: Metadata
    policy: Policy = PAGE

    @property
    def private_hosts(self) -> list[str]:
        return self.metadata.get(PRIVATE_HOSTS, [])


class Interrupted(Exception):
    """A request failed while this process was suspended, so the server may not be at fault."""


class Hosts:
    def __init__(
        self,
        settings: FetcherSettings,
        backoff: RegulatorSettings,
        transport: Transport,
        timeout_seconds: float,
        clock: Callable[[], float],
        page_slots: Callable[[], int],
    ) -> None:
        self._backoff = backoff
        self._transport = transport
        self._timeout_seconds = timeout_seconds
        self._clock = clock
        self._stalls = StallDetector(clock)
        self._overloaded = Backoff(backoff, backoff.base_seconds)  # by host
        self._down = Backoff(backoff, settings.unreachable_pause_seconds)  # by site
        # A host whose URLs went back to the frontier has no queue here to show why it waits.
        self._postponed: LRUCache[str, tuple[Cause, str, float]] = LRUCache(_POSTPONEMENTS_SHOWN)
        queues = HostQueues[Waiter](settings.concurrency, settings.host_concurrency, page_slots)
        self.turns = Turns(queues, clock)

    def tick(self) -> None:
        self._stalls.tick()
        self.turns.tick()

    async def send(
        self, request: Request, turn: Turn[Waiter], max_seconds: float = math.inf
    ) -> Response:
        started_at = self._clock()
        request.deadline = time.monotonic() + min(self._timeout_seconds, max_seconds)
        try:
            return await send_within_limits(self._transport, request)
        except AddressRefused:
            turn.delay = 0  # nothing was sent
            raise
        except FetchFailure:
            if self._stalls.stalled_since(started_at):
                raise Interrupted from None
            raise

    def record_response(self, target: FetchTarget, response: Response) -> Pause | None:
        """Pause the host on a back-off status, such as 429. Call this before `turns.finish`."""
        now = self._clock()
        self._down.reset(target.site, now)
        if response.status in self._backoff.status_codes:
            reason = f"the host answered HTTP {response.status}"
            return self._pause_host(target, reason, retry_after_of(response))
        self._overloaded.reset(target.host, now)
        return None

    def record_failure(self, target: FetchTarget, failure: FetchFailure) -> Pause | None:
        if not self._backoff.on_exceptions:
            return None
        return self._pause_host(target, f"a request to the host failed: {failure}", None)

    def record_outage(
        self, target: FetchTarget, reason: str, outage: Response | FetchFailure
    ) -> Postponed:
        """Pause a site when it or its robots.txt is unreachable. Return the postponement."""
        response = outage if isinstance(outage, Response) else None
        cause = outage.cause if isinstance(outage, SiteUnreachable) else Cause.UNREACHABLE
        retry_after = None if response is None else retry_after_of(response)
        now = self._clock()
        pause = self._down.pause(target.site, now, reason, retry_after, cause)
        overloaded = response is not None and response.status in self._backoff.status_codes
        if overloaded:
            self.turns.queues.pause(target.host, pause.until, now)
        postponement = Postponed(pause.cause, pause.reason, pause.until, whole_host=overloaded)
        postponement.outage = outage
        return postponement

    def check_site(self, target: FetchTarget) -> None:
        """Raise `Postponed` if the site is paused after an outage."""
        if pause := self._down.running(target.site, self._clock()):
            raise Postponed(pause.cause, pause.reason, pause.until)

    def postponement(
        self, target: FetchTarget, cause: Cause, reason: str, at_least_seconds: float
    ) -> Postponed:
        """Return the postponement for a URL that could not get its turn in time."""
        now = self._clock()
        if pause := self._overloaded.running(target.host, now):
            cause, reason = pause.cause, pause.reason
        until = max(self.turns.queues.ready_at(target.host), now + at_least_seconds)
        self._postponed[target.host] = cause, reason, until
        return Postponed(cause, reason, until, whole_host=True)

    def register_gauges(self, metrics: Metrics) -> None:
        queues, clock = self.turns.queues, self._clock
        metrics.gauge("activethreads", lambda: queues.in_flight)
        metrics.gauge("num_queues", lambda: len(queues))
        metrics.gauge("hosts_delayed", lambda: self._count_delayed(by_robots=False))
        metrics.gauge("hosts_crawl_delayed", lambda: self._count_delayed(by_robots=True))
        metrics.gauge("hosts_without_slot", lambda: queues.count_without_slot(clock())[0])
        metrics.gauge("hosts_awaiting_parser", lambda: queues.count_without_slot(clock())[1])
        metrics.gauge("hosts_backing_off", lambda: self._overloaded.count_running(clock()))
        metrics.gauge("hosts_unreachable", lambda: self._down.count_running(clock()))
        metrics.waiting_hosts = self._waiting

    def _waiting(self) -> Iterable[WaitingHost]:
        """Return each host or site that is waiting. Of several reasons, the later one here wins."""
        queues, now = self.turns.queues, self._clock()
        waits: dict[str, tuple[str, str, float]] = {}
        without_slot, awaiting_parser = queues.count_without_slot(now)
        if without_slot:
            waits |= dict.fromkeys(queues.ready(now), ("slots", "every slot is in use", now))
        elif awaiting_parser:
            waits |= dict.fromkeys(queues.ready(now), ("parser", "the parser is behind", now))
        waits |= {host: wait for host, wait in list(self._postponed.items()) if now < wait[2]}
        for turn in queues.delayed(now):
            cause, reason = "delay", f"{turn.delay:g} s between requests"
            if turn.waiter.by_robots:
                cause = Cause.CRAWL_DELAY
                reason = f"robots.txt sets a Crawl-delay of {turn.delay:g} s"
            waits[turn.host] = cause, reason, queues.ready_at(turn.host)
        for backoff in self._down, self._overloaded:
            for key, pause in backoff.all_running(now):
                waits[key] = pause.cause, pause.reason, pause.until
        return [WaitingHost(key, *wait[:2], wait[2] - now) for key, wait in waits.items()]

    def _count_delayed(self, *, by_robots: bool) -> int:
        now = self._clock()
        return sum(
            turn.waiter.by_robots == by_robots and not self._overloaded.running(turn.host, now)
            for turn in self.turns.queues.delayed(now)
        )

    def _pause_host(self, target: FetchTarget, reason: str, retry_after: float | None) -> Pause:
        now = self._clock()
        pause = self._overloaded.pause(target.host, now, reason, retry_after)
        self.turns.queues.pause(target.host, pause.until, now)
        return pause


def retry_after_of(response: Response) -> float | None:
    return retry_after_seconds(response.header("Retry-After"), time.time())
