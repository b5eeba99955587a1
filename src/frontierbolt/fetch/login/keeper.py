"""What happens when a page meets a wall. One event loop owns all the state here.

- A wall is never a page's result. The page is requested again after a login, or postponed.
- No other page is in flight during a login. A late answer from the old session could delete the
  new session's cookie, and another request for the form could change its token.
- Pages that meet a wall together share one login.
- A wall may be the page's own: one for other users, or a logout link. That is believed only if a
  *witness* shows that the session works: a page that is served with the credentials, and has a
  wall without them.
- A password that has not been seen to work is sent once.
- If nothing helps, the site is *locked*: the operator is alerted, and its URLs are postponed.
"""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from cachetools import LRUCache

from frontierbolt.fetch.cookie_file import sites_in_cookie_file
from frontierbolt.fetch.cookies import domain_of
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.fetch.hosts import FetchTarget, Hosts
from frontierbolt.fetch.login.submission import Login, LoginFailed
from frontierbolt.fetch.login.visit import Answer, PageVisit, Route
from frontierbolt.fetch.login.walls import Walls
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.queues import Turn
from frontierbolt.fetch.transport import Response, SiteUnreachable
from frontierbolt.fetch.turns import Postponed, Waiter
from frontierbolt.metrics import Metrics, WaitingHost
from frontierbolt.settings.access import AccessSettings
from frontierbolt.status.outcome import Cause

_POSTPONE_SECONDS = 5.0  # short, so that the run with new credentials finds the URLs due
_RECHECK_SECONDS = 30.0
_LATEST_PAGES = 2
_MAX_SITES = 10_000
_NO_CREDENTIAL = re.compile(  # headers that log nobody in
    r"accept(-.+)?|cache-control|dnt|from|pragma|referer|sec-.+|user-agent", re.IGNORECASE
)


class OffLimits(Exception):
    """The session works, but not for this page."""


class _State(Enum):
    """What the witnesses say about the session."""

    ALIVE = auto()
    ENDED = auto()
    UNKNOWN = auto()


@dataclass
class _Lock:
    reason: str
    url: str  # the page that met the wall
    recheck_at: float


class SessionKeeper:
    """Sends the requests for pages that the crawl has credentials for."""

    def __init__(
        self,
        conf: Mapping[str, Any],
        route: Route,
        hosts: Hosts,
        alert: Callable[[str], None],
        metrics: Metrics,
        clock: Callable[[], float],
    ) -> None:
        settings = AccessSettings.read(conf)
        self._credentials = Credentials(settings)
        self._cookie_sites = sites_in_cookie_file(file) if (file := settings.cookie_file) else ()
        self._route = route
        self._walls = Walls(settings)
        self._login = Login(conf, self._credentials) if settings.login_url else None
        # A witness may then need only those, and say nothing about the login.
        self._has_other_credentials = bool(settings.headers or settings.cookie_file)
        self._hosts = hosts
        self._alert = alert
        self._counters = metrics.counters
        self._clock = clock
        self._logins = 0
        self._login_failure = ""
        self._has_pages = False  # whether any has been served
        self._alone = asyncio.Lock()  # held for a login
        self._in_flight = 0
        self._all_landed = asyncio.Event()
        self._served: LRUCache[str, list[str]] = LRUCache(_MAX_SITES)  # possible witnesses
        self._locks: LRUCache[str, _Lock] = LRUCache(_MAX_SITES)
        metrics.gauge("login_up", lambda: int(not self._locks))
        waiting_hosts = metrics.waiting_hosts
        metrics.waiting_hosts = lambda: [*waiting_hosts(), *self._locked_sites()]

    def guards(self, target: FetchTarget) -> bool:
        if target.policy.is_external:
            return False
        credentials = self._credentials
        headers = credentials.headers_for(target.site)
        if credentials.has_user_for(target.site) or not all(map(_NO_CREDENTIAL.fullmatch, headers)):
            return True
        return bool(self._cookie_sites) and domain_of(target.url) in self._cookie_sites

    async def send(
        self, target: FetchTarget, turn: Turn[Waiter], send_page: Callable[[], Awaitable[Response]]
    ) -> Response:
        """Return the page's response. This may also raise `Postponed` or `OffLimits`."""
        spare_seconds = turn.start_by - self._clock()
        visit = PageVisit(self._route, self._walls, target, send_page, turn.delay, spare_seconds)
        login = self._login if self._credentials.has_user_for(target.site) else None
        try:
            while True:
                async with self._turn_alone(turn.start_by):
                    await self._check_lock(visit)
                    if login and not self._logins:
                        await self._log_in(login, visit)
                logins, (response, wall) = self._logins, await self._request(visit)
                if wall is None:
                    return response
                async with self._turn_alone(turn.start_by):
                    if logins == self._logins and target.site not in self._locks:
                        return await self._meet_wall(login, visit, Answer(response, wall))
        except LoginFailed as failure:
            self._login_failure = str(failure)
            raise self._lock(target, str(failure), math.inf) from None

    async def _request(self, visit: PageVisit) -> Answer:
        self._in_flight += 1
        self._all_landed.clear()
        try:
            return await self._page(visit)
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._all_landed.set()

    async def _page(self, visit: PageVisit) -> Answer:
        answer = await visit.page()
        if answer.wall is None and answer.response.status in (200, 304):
            self._has_pages = True
            self._note_served(visit.target.url)
        return answer

    async def _meet_wall(self, login: Login | None, visit: PageVisit, answer: Answer) -> Response:
        """Return the page's response after all, or raise."""
        self._counters["login.walls"] += 1
        state = _State.UNKNOWN
        if login:
            answer, state = await self._try_again(login, visit, answer)
        elif answer.wall and answer.wall.is_in_place:
            state = await self._state(visit)
        if (wall := answer.wall) is None or (state is _State.ALIVE and wall.is_in_place):
            return answer.response
        if state is _State.ALIVE:
            raise OffLimits(f"the page {wall}, although the session works for others")
        advice = (
            "even after logging in. Check --user, or give --cookies instead"
            if login
            else "so the session has ended or never began. Give new credentials, or --login"
        )
        reason = (
            f"{visit.target.url} {wall}, {advice}. The URLs stay queued. "
            "If it is only this page, use --exclude or frontierbolt.login.ignore"
        )
        raise self._lock(visit.target, reason, self._clock() + _RECHECK_SECONDS)

    async def _try_again(
        self, login: Login, visit: PageVisit, answer: Answer
    ) -> tuple[Answer, _State]:
        """Log in if that may help. Return the page's new answer, and the state after it."""
        if self._in_flight:
            await self._all_landed.wait()
        state = await self._state(visit)
        if state is _State.UNKNOWN and not (login.has_worked and self._has_pages):
            return answer, state
        login.has_worked = True
        if state is not _State.ALIVE or self._has_other_credentials:
            await self._log_in(login, visit)
        if (answer := await self._page(visit)).wall is None:
            return answer, _State.ALIVE
        if (state := await self._state(visit)) is _State.ENDED:  # the page logs us out
            await self._log_in(login, visit)
            state = await self._state(visit)
        return answer, state

    async def _state(self, visit: PageVisit) -> _State:
        site = visit.target.site
        for url in [url for url in self._served.get(site, ()) if url != visit.target.url]:
            if is_walled := await visit.is_walled(url):
                return _State.ENDED
            if is_walled is False and await visit.is_walled(url, anonymous=True):
                self._served[site] = [url]
                return _State.ALIVE
        return _State.UNKNOWN

    def _note_served(self, url: str) -> None:
        """Keep the site's first page, which a login often leads to, and its latest ones."""
        pages = self._served.setdefault(split_origin(url)[0], [])
        if url not in pages:
            pages.append(url)
            del pages[1:-_LATEST_PAGES]

    async def _log_in(self, login: Login, visit: PageVisit) -> None:
        if self._login_failure:
            raise LoginFailed(self._login_failure)
        try:
            landing = await login.log_in(visit)
        except SiteUnreachable as failure:
            reason = f"cannot log in at {login.shown_url}: {failure}"
            raise self._hosts.record_outage(visit.target, reason, failure) from None
        self._logins += 1
        self._counters["login.logins"] += 1
        if landing:
            self._note_served(landing)

    async def _check_lock(self, visit: PageVisit) -> None:
        """Raise if the site is locked or down. A wall may be a passing fault, so look again."""
        self._hosts.check_site(target := visit.target)
        if (lock := self._locks.get(target.site)) is None:
            return
        if self._clock() >= lock.recheck_at:
            lock.recheck_at = self._clock() + _RECHECK_SECONDS
            if await visit.is_walled(lock.url) is False:
                del self._locks[target.site]
                return
        raise self._postponement(lock.reason)

    def _lock(self, target: FetchTarget, reason: str, recheck_at: float) -> Postponed:
        self._locks[target.site] = _Lock(reason, target.url, recheck_at)
        self._alert(reason)
        return self._postponement(reason)

    def _postponement(self, reason: str) -> Postponed:
        return Postponed(Cause.LOGIN, reason, self._clock() + _POSTPONE_SECONDS, whole_host=True)

    def _locked_sites(self) -> Iterator[WaitingHost]:
        for site, lock in list(self._locks.items()):
            yield WaitingHost(site, Cause.LOGIN, lock.reason, _RECHECK_SECONDS)

    @asynccontextmanager
    async def _turn_alone(self, start_by: float) -> AsyncIterator[None]:
        """Keep other pages from starting. Raise `Postponed` if the wait for that is too long."""
        try:
            async with asyncio.timeout(max(start_by - self._clock(), 0)):
                await self._alone.acquire()
        except TimeoutError:
            raise Postponed(Cause.BUSY, "a login is under way", self._clock()) from None
        try:
            yield
        finally:
            self._alone.release()
