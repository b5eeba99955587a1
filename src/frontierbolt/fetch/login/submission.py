"""Logs in: fetches the form, sends it, and judges the answer."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from frontierbolt.crashes.guard import folder_of_run
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.fetch.login.forms import Form, Markup
from frontierbolt.fetch.login.visit import MAX_REDIRECTS, PageVisit
from frontierbolt.fetch.login.walls import is_only_for_login, next_url, without_query
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import (
    AddressRefused,
    FetchFailure,
    Request,
    Response,
    SiteUnreachable,
)
from frontierbolt.locks import try_lock
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.access import AccessSettings

_PASSING = (408, 429, 502, 503, 504)
_REPEATS_THE_POST = (307, 308)
_LOCK_POLL_SECONDS = 0.1
_USE_COOKIES = "Log in with a browser instead, and give its cookies with --cookies"


class LoginFailed(Exception):
    """Another attempt would not help. The message says what the user can do."""


class _Page(NamedTuple):
    url: str
    response: Response


class Login:
    """Logs in at `frontierbolt.login.url`. One call may run at a time.

    A site may lock an account after a few wrong passwords. So a failure is final, also for the
    run's other tasks on this machine and for those that replace them.
    """

    def __init__(self, conf: Mapping[str, Any], credentials: Credentials) -> None:
        self._settings = settings = AccessSettings.read(conf)
        self._credentials = credentials
        self._url = normalise(settings.login_url) or ""
        named = map(normalise, [self._url, *settings.origins])
        self._hosts = [host_of(url) for url in named if url]  # these may have private addresses
        self._note: Path | None = None
        with suppress(OSError):  # the task has warned of it
            if folder := folder_of_run(conf):
                self._note = folder / f"login-{zlib.crc32(str(conf.get('storm.id')).encode()):x}"
        self.shown_url = without_query(self._url)
        self.has_worked = False  # whether the password seems to be right

    async def log_in(self, visit: PageVisit) -> str | None:
        """Return the page that the login led to, if it may show later whether that still holds.

        Raise `LoginFailed`, or `SiteUnreachable` if the site could not judge the password.
        """
        async with self._one_task_at_a_time():
            page = await self._open(visit, Request(self._url))
            form = Markup(*page).login_form()
            has_cookies = self.has_worked or self._settings.cookie_file
            if form is None and page.url != self._url and has_cookies:
                return None  # many sites turn away a user who is logged in already
            landing = await self._submit(visit, page, self._usable(form, page))
        # A page that asks for something, such as a second factor, is only half-way in.
        asks = any(form.text_fields for form in Markup(*landing).forms())
        return None if asks or landing.response.status >= 300 else landing.url

    def _usable(self, form: Form | None, page: _Page) -> Form:
        place = without_query(page.url)
        if page.response.status >= 400:
            raise LoginFailed(f"{place} answers HTTP {page.response.status}: check --login")
        if form is None:
            raise LoginFailed(
                f"{place} has no form with one password field: check --login. If a script draws "
                "the form or it has several steps, give a browser's cookies with --cookies instead"
            )
        if not form.works_without_script:
            raise LoginFailed(f"the form at {place} is not one that is posted. {_USE_COOKIES}")
        return form

    async def _submit(self, visit: PageVisit, page: _Page, form: Form) -> _Page:
        filled = form.filled(self._settings.user, self._settings.password)
        origin = split_origin(page.url)[0]
        headers = {"Content-Type": filled.content_type, "Origin": origin, "Referer": page.url}
        post = _Page(form.action or "", page.response)
        for _ in range(MAX_REDIRECTS):
            answer = await self._post(visit, Request(post.url, headers, "POST", filled.body))
            post = _Page(post.url, answer)
            if answer.status not in _REPEATS_THE_POST or not (again := next_url(*post)):
                break
            post = _Page(again, answer)
        landing = post
        if target := next_url(*post):
            with suppress(FetchFailure, LoginFailed):  # the pages will show whether it worked
                landing = await self._open(visit, Request(target))
        sets_cookie = answer.header("Set-Cookie") is not None
        if answer.status >= 400 or _asks_again(form, page, landing, sets_cookie=sets_cookie):
            how = f"HTTP {answer.status}" if answer.status >= 400 else "the form again"
            raise LoginFailed(
                f"the login at {self.shown_url} was refused: the site answered with {how}. "
                "Check the name and password in --user. They are not tried again in this run"
            )
        self.has_worked |= sets_cookie
        return landing

    async def _post(self, visit: PageVisit, request: Request) -> Response:
        origin = split_origin(request.url)[0]
        if not self._credentials.has_user_for(origin):
            raise LoginFailed(
                f"the form at {self.shown_url} would send the password to {origin}, which it was "
                "not given for. If you trust that site, list it with the seeds' origins in "
                "frontierbolt.login.origins"
            )
        try:
            return await self._send(visit, request, passing=_PASSING)
        except SiteUnreachable:
            raise
        except FetchFailure as failure:
            if self.has_worked:
                raise SiteUnreachable(str(failure)) from None
            raise LoginFailed(
                f"the login at {self.shown_url} got no answer ({failure}). The password may be "
                "wrong, so it is not tried again in this run"
            ) from None

    async def _open(self, visit: PageVisit, request: Request) -> _Page:
        """Request a page, and follow its redirects."""
        for _ in range(MAX_REDIRECTS):
            try:
                response = await self._send(visit, request, passing=(*_PASSING, 500))
            except FetchFailure as failure:
                raise SiteUnreachable(str(failure), cause=failure.cause) from None
            if (target := next_url(request.url, response)) is None:
                return _Page(request.url, response)
            request = Request(target)
        raise LoginFailed(f"{self.shown_url} redirects without end: check --login")

    async def _send(self, visit: PageVisit, request: Request, passing: tuple[int, ...]) -> Response:
        request.private_hosts = [*visit.request_for(request.url).private_hosts, *self._hosts]
        try:
            response = await visit.send(request)
        except AddressRefused:
            raise LoginFailed(
                f"the login leads to {host_of(request.url)}, whose address is private: "
                "add it to frontierbolt.private.allow"
            ) from None
        if response.status in passing or (self.has_worked and response.status >= 500):
            raise SiteUnreachable(f"HTTP {response.status}")
        return response

    @asynccontextmanager
    async def _one_task_at_a_time(self) -> AsyncIterator[None]:
        """Raise the failure that any task has noted, and note this one's."""
        if self._note is None:
            yield
            return
        with self._note.open("a+", encoding="utf-8") as note:
            while not try_lock(note):  # noqa: ASYNC110 - another process holds it
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            note.seek(0)
            if failure := note.read():
                raise LoginFailed(failure)
            try:
                yield
            except LoginFailed as error:
                note.write(str(error))
                raise


def _asks_again(form: Form, page: _Page, landing: _Page, *, sets_cookie: bool) -> bool:
    """Return whether the site asks for the login once more. A box on every page does not count."""
    markup = Markup(*landing)
    if (again := markup.login_form()) is None or again.has_other_purpose:
        return False
    is_same_page = without_query(landing.url) in map(without_query, [page.url, form.action or ""])
    is_same_box = again.action == form.action and not sets_cookie
    return is_same_page or is_same_box or is_only_for_login(markup)
