"""Applies robots.txt to the requests that are made within a page's turn."""

import dataclasses
import time
from collections.abc import Callable

from frontierbolt.fetch.hosts import FetchTarget, Hosts
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.robots_cache import RobotsCache
from frontierbolt.fetch.transport import Request, Transport
from frontierbolt.metrics import Metrics
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.metadata import PRIVATE_HOSTS

_ROBOTS_SECONDS = 10


class SideRobots:
    """Uses the rules that the fetcher knows, and fetches those of other sites."""

    def __init__(
        self,
        settings: FetcherSettings,
        session: Transport,
        known_robots: Callable[[str], Robots | None],
        metrics: Metrics,
    ) -> None:
        self._skip_robots = settings.skip_robots
        self._known_robots = known_robots
        # The fetcher's own queues cannot be used: open pages may be holding all of their turns.
        settings = dataclasses.replace(settings, delay_seconds=0)
        clock = time.monotonic
        self._hosts = Hosts(
            settings, RegulatorSettings(), session, _ROBOTS_SECONDS, clock, page_slots=lambda: 0
        )
        self._robots = RobotsCache(settings, self._hosts, lambda robots: 0, metrics, clock)

    def known(self, site: str) -> Robots | None:
        return self._known_robots(site) or self._robots.known(site)

    async def allows(self, url: str, request: Request) -> bool:
        """`url` is the request's, normalised. Raise `Postponed` or `AddressRefused` if in doubt."""
        return self._skip_robots or (await self._rules(url, request)).allows(url)

    async def _rules(self, url: str, request: Request) -> Robots:
        def target_of(url: str) -> FetchTarget:
            site = split_origin(url)[0]
            return FetchTarget(url, site, site, {PRIVATE_HOSTS: list(request.private_hosts)})

        target = target_of(url)
        if robots := self.known(target.site):
            return robots
        self._hosts.tick()
        self._hosts.check_site(target)
        return await self._robots.load(target, target_of, request.deadline)
