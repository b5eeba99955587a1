"""Renders one page in Chromium: waits for it, scrolls it, runs the user's hook, and reads it."""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeAlias

from frontierbolt.fetch.browser.cookies import ScriptCookies
from frontierbolt.fetch.browser.devtools import DevTools
from frontierbolt.fetch.browser.process import BrowserCrash
from frontierbolt.fetch.browser.resources import Resources
from frontierbolt.fetch.browser.settling import ROUND_SECONDS, PageState, Scrolling, Settling
from frontierbolt.fetch.browser.traffic import Traffic
from frontierbolt.fetch.cookies import Cookies
from frontierbolt.fetch.transport import Request, Response
from frontierbolt.parse.errors import only_exceptions
from frontierbolt.settings.browser import BrowserSettings

if TYPE_CHECKING:
    from playwright.async_api import Page

Interact: TypeAlias = Callable[["Page", Request], Awaitable[object]]

_SCRIPT = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
_SCROLLING_SCRIPT = files(__package__).joinpath("scrolling.js").read_text(encoding="utf-8")

_SNAPSHOT_SECONDS = 3.0  # kept back from the deadline, but at most a third of the time
_MAX_LINKS_LOST = 10  # a "next" link or a banner may go as a page is scrolled


@dataclass
class Rendering:
    """What became of a page in the browser."""

    markup: str | None = None  # None if the page navigated, or left no document
    timed_out: bool = False
    is_polling: bool = False
    navigated_to: str | None = None
    set_cookies: list[str] = field(default_factory=list)
    rate_limit: Response | None = None  # a 429 from the page's own host
    problems: list[str] = field(default_factory=list)  # why the markup lacks something


class Tab:
    """One page in the browser. `request` is the page's own, and `source` is its response."""

    def __init__(
        self,
        page: "Page",
        request: Request,
        source: Response,
        resources: Resources,
        cookies: Cookies | None,
        settings: BrowserSettings,
        interact: Interact | None,
        max_length: int,
        may_change: bool,
    ) -> None:
        self._page = page
        self._request = request
        self._settings = settings
        self._interact = interact
        self._max_length = max_length
        self._may_change = may_change
        self._result = Rendering()
        self._stop_at = request.deadline - min(_SNAPSHOT_SECONDS, request.seconds_left / 3)
        self._cookies = ScriptCookies(cookies, page.context, request.url)
        self._settling = Settling(settings.wait_seconds)
        self._traffic = Traffic(
            request, source, resources, self._cookies, self._settling, self._stop_at
        )
        self._selector = settings.wait_for  # until something has matched it
        self._scrolling = Scrolling()

    async def render(self) -> Rendering:
        """Raise `BrowserCrash`, or TimeoutError if nothing could be read by the deadline."""
        work = asyncio.create_task(self._render())

        def on_gone(_: "Page") -> None:
            work.cancel()  # its commands may never be answered

        self._page.on("crash", on_gone)
        self._page.on("close", on_gone)
        try:
            await asyncio.wait([work], timeout=self._request.seconds_left)
        finally:
            finished = work.done()
            work.cancel()
            self._traffic.stop()
        if not finished:
            raise TimeoutError
        if work.cancelled():
            raise BrowserCrash("the page's process died")
        if error := work.exception():
            raise BrowserCrash(_first_line(error)) from error
        return self._result

    async def _render(self) -> None:
        page, traffic, result = self._page, self._traffic, self._result
        self._devtools = DevTools(await page.context.new_cdp_session(page))
        await traffic.start(page, self._devtools)
        await page.add_init_script(_SCRIPT + (_SCROLLING_SCRIPT if self._settings.scroll else ""))
        await self._cookies.load()
        try:
            async with asyncio.timeout(self._stop_at - time.monotonic()):
                await page.goto(self._request.url, wait_until="commit", timeout=0)
                if self._interact:
                    # The selector or the end of the page may come only after the hook.
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(
                            self._settle(), (self._stop_at - time.monotonic()) / 2
                        )
                    await self._run_hook(self._interact)
                await self._settle()
        except TimeoutError:
            result.timed_out = True
        if not traffic.has_ended:
            await self._read()
        await self._cookies.save()
        result.set_cookies = self._cookies.changes
        result.navigated_to, result.rate_limit = traffic.navigated_to, traffic.rate_limit

    async def _settle(self) -> None:
        """Return when the page has the selector, is scrolled to its end, and is finished."""
        traffic, settling = self._traffic, self._settling
        while not traffic.has_ended:
            reported = None if traffic.awaited else await self._ask("state")
            state = PageState(*reported) if reported and not traffic.awaited else PageState()
            is_finished = settling.is_finished_after(state, is_receiving=traffic.is_receiving)
            if await self._finds_selector() or await self._scrolls(state, is_finished=is_finished):
                settling.restart()
            elif is_finished and not (self._selector and self._may_change):
                # A selector says that the content is there, whatever the page goes on asking for.
                if not self._settings.wait_for:
                    self._result.is_polling = traffic.polls.go_on(settling.idle_seconds(state))
                return
            await asyncio.sleep(ROUND_SECONDS)

    async def _finds_selector(self) -> bool:
        """Return whether the wait for the selector ends now."""
        found = self._selector and await self._ask("find", self._selector)
        if found == "invalid":
            self._result.problems.append(f"Chromium does not know the selector {self._selector!r}")
        if found:
            self._selector = ""
        return bool(found)

    async def _scrolls(self, state: PageState, *, is_finished: bool) -> bool:
        """Take the next step, if it is due. Return whether the page may have more to show."""
        scrolling = self._scrolling
        if not (self._settings.scroll and scrolling.is_due_after(state, is_finished=is_finished)):
            return False
        self._traffic.may_leave = False
        scrolling.position = await self._ask("scroll", self._max_length) or "moving"
        return scrolling.position == "moving"

    async def _run_hook(self, interact: Interact) -> None:
        async def run() -> None:
            try:
                with only_exceptions():
                    await interact(self._page, request)
            except Exception as error:
                self._result.problems.append(
                    f"interact raised {type(error).__name__}: {_first_line(error)}"
                )

        if self._traffic.has_ended:
            return
        request = dataclasses.replace(self._request, deadline=self._stop_at)
        self._traffic.may_leave = self._result.is_polling = False
        await self._page.context.request.dispose()  # its requests would pass by all our checks
        hook = asyncio.create_task(run())  # on its own, since it may ignore a cancellation
        try:
            while not (hook.done() or self._traffic.has_ended):
                await asyncio.wait([hook], timeout=ROUND_SECONDS)
        finally:
            if hook.cancel():
                self._result.problems.append("interact did not return within http.timeout")
        self._settling.restart()
        self._scrolling = Scrolling()
        await self._ask("rewind")

    async def _ask(self, function: str, *arguments: object) -> Any:
        with contextlib.suppress(Exception):  # the page is reloading
            return await self._devtools.call(function, *arguments)

    async def _read(self) -> None:
        """Stop the page's scripts, and take its markup and what that lacks."""
        result = self._result
        await self._devtools.stop_scripts(by_force=result.timed_out)
        await self._finds_selector()  # a busy page may not have answered
        if (lost := await self._ask("linksLost") or 0) > _MAX_LINKS_LOST:
            result.problems.append(f"the page removed {lost:,} links while it was scrolled")
        markup = await self._devtools.call("serialise", self._request.url, self._max_length)
        result.markup = markup if isinstance(markup, str) else None
        result.problems += list(self._unfinished())
        if result.timed_out and not result.problems:
            result.problems.append("the page was still busy at http.timeout")
        if self._traffic.missing:
            result.problems.append(f"a request failed: {self._traffic.missing}")

    def _unfinished(self) -> Iterator[str]:
        if self._selector:
            where = "within http.timeout" if self._may_change else "in this page without scripts"
            yield f"nothing matched {self._selector!r} {where}"
        if self._settings.scroll and self._scrolling.position != "end":
            limit = "http.content.limit" if self._scrolling.position == "full" else "http.timeout"
            yield f"scrolling stopped at {limit}, before the end of the page"
        if self._result.markup is None:
            yield "the page left no document, so this is its source"


def _first_line(error: BaseException) -> str:
    """Return the start of an error. Playwright goes on with a log, which quotes what was typed."""
    return str(error).partition("\n")[0][:200]
