"""Sends the further requests that one page needs, within that page's turn at its host."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import TTLCache

from frontierbolt.fetch.admission import Admission
from frontierbolt.fetch.hosts import FetchTarget
from frontierbolt.fetch.limits import send_within_limits
from frontierbolt.fetch.login.walls import Wall, Walls, is_html, next_url
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.side_robots import SideRobots
from frontierbolt.fetch.transport import AddressRefused, FetchFailure, Request, Response, Transport
from frontierbolt.fetch.turns import Postponed
from frontierbolt.parse.urls import host_of, stays_on_loopback
from frontierbolt.status.outcome import Cause

MAX_REDIRECTS = 10

_MAX_HTML_BYTES = 2 * 2**20
_HURRIED_GAP_SECONDS = 2.0  # replaces a longer delay with which the page's tuple would time out
_LOOK_SECONDS = 10.0
_KEPT_BYTES = 16 * 2**20
_KEPT_SECONDS = 60
_HEAD_BYTES = 4096  # an estimate


class Answer(NamedTuple):
    response: Response
    wall: Wall | None


class _Stop(NamedTuple):
    url: str
    response: Response | None  # None if it was not requested, or did not answer


class Lookahead:
    """A transport that keeps the pages which were requested to see where a redirect leads.

    The frontier usually sends the fetcher to them soon, and the site need not answer twice.
    """

    def __init__(self, session: Transport) -> None:
        self.session = session
        self._kept: TTLCache[tuple[str, ...], Response] = TTLCache(
            _KEPT_BYTES, _KEPT_SECONDS, getsizeof=lambda response: len(response.body) + _HEAD_BYTES
        )

    def keep(self, request: Request, response: Response) -> None:
        if response.status < 400 and not response.truncated and self.peek(request) is not response:
            self._kept[request.url, *request.private_hosts] = response

    def peek(self, request: Request) -> Response | None:
        return self._kept.get((request.url, *request.private_hosts))

    async def send(self, request: Request) -> Response:
        if self._kept and (kept := self._kept.pop((request.url, *request.private_hosts), None)):
            return kept
        return await self.session.send(request)


@dataclass
class Route:
    """What sends the further requests, and what may forbid them."""

    lookahead: Lookahead
    robots: SideRobots
    admission: Admission
    timeout_seconds: float


class PageVisit:
    """`send_page` requests the page as the fetcher does.

    `delay` is the host's. `spare_seconds` is how much later the page's turn could have come.
    """

    def __init__(
        self,
        route: Route,
        walls: Walls,
        target: FetchTarget,
        send_page: Callable[[], Awaitable[Response]],
        delay: float,
        spare_seconds: float,
    ) -> None:
        self.target = target
        self._route = route
        self._walls = walls
        self._send_page = send_page
        self._delay = delay
        self._hurry_at = time.monotonic() + spare_seconds + route.timeout_seconds / 2
        self._has_sent = False

    async def page(self) -> Answer:
        """Request the page, and find out whether a wall is in its way."""
        url, response = self.target.url, await self._paced(self._send_page)
        hops = await self._follow(url, response)
        if len(hops) > 2 and hops[-1].url == url:  # a sign-on host has let us back in
            response = await self._paced(self._send_page)
            hops = await self._follow(url, response)
        if (wall := self._wall(hops)) is None:
            for hop in hops[1:]:
                if hop.response is not None:
                    self._route.lookahead.keep(self.request_for(hop.url), hop.response)
        return Answer(response, wall)

    async def is_walled(self, url: str, *, anonymous: bool = False) -> bool | None:
        """Return whether a wall is in the way of another page, or None if it does not answer."""
        response = await self._look(url, anonymous)
        if response is None:
            return None
        if self._wall(await self._follow(url, response, anonymous)):
            return True
        return False if response.status < 500 else None

    async def send(self, request: Request, seconds: float | None = None) -> Response:
        """Send a request of which only an HTML body is wanted."""

        def start() -> Awaitable[Response]:
            request.deadline = time.monotonic() + (seconds or self._route.timeout_seconds)
            return send_within_limits(self._route.lookahead.session, request)

        request.size_limit = lambda content_type: _MAX_HTML_BYTES if is_html(content_type) else 0
        # The user's hook may make secret headers from the metadata.
        if split_origin(request.url)[0] == self.target.site:
            request.metadata = self.target.metadata
        return await self._paced(start)

    def request_for(self, url: str) -> Request:
        hosts = self.target.private_hosts
        if host_of(url) not in hosts and stays_on_loopback(self.target.url, url):
            hosts = [*hosts, host_of(url)]
        return Request(url, private_hosts=hosts)

    async def _follow(self, url: str, response: Response, anonymous: bool = False) -> list[_Stop]:
        """Return the chain of redirects from `url`. It ends if it comes back there."""
        hops = [_Stop(url, response)]
        while len(hops) <= MAX_REDIRECTS and (last := hops[-1]).response is not None:
            if (target := next_url(last.url, last.response)) is None:
                break
            if len(hops) == 1 and self._walls.is_exempt(url, target):
                break
            hops.append(
                _Stop(target, None if target == url else await self._look(target, anonymous))
            )
        return hops

    def _wall(self, hops: list[_Stop]) -> Wall | None:
        url, response = hops[-1]
        if url != hops[0].url:
            return self._walls.after_redirects([hop.url for hop in hops], response)
        return None if response is None else self._walls.in_place(url, response)

    async def _look(self, url: str, anonymous: bool) -> Response | None:
        seconds = min(_LOOK_SECONDS, self._route.timeout_seconds)
        request = self.request_for(url)
        request.anonymous, request.deadline = anonymous, time.monotonic() + seconds
        if self._route.admission.refusal(url, {}) in (Cause.EXCLUDED, Cause.FORGOTTEN):
            return None
        # This site's pages change when the session ends, but many may lead to one page elsewhere.
        kept = self._route.lookahead.peek(request)
        if kept and kept.status == 200 and split_origin(url)[0] != self.target.site:
            return kept
        try:
            if await self._route.robots.allows(url, request):
                return await self.send(request, seconds)
        except (AddressRefused, FetchFailure, Postponed):
            pass  # the address alone must then tell
        return None

    async def _paced(self, send: Callable[[], Awaitable[Response]]) -> Response:
        if self._has_sent:
            longest = max(self._hurry_at - time.monotonic(), _HURRIED_GAP_SECONDS)
            await asyncio.sleep(min(self._delay, longest))
        self._has_sent = True
        return await send()
