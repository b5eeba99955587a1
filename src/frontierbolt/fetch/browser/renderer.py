"""Turns the response for an HTML page into the page as its scripts leave it.

The fetcher gets every page in the usual way, and then passes it here, within the same turn and
deadline. Chromium has no network of its own: the session fetches whatever the page asks for.
"""

import dataclasses
import logging
import re
import time
from collections.abc import Callable
from urllib.parse import quote

from cachetools import LRUCache

from frontierbolt.fetch.browser.page import Interact, Rendering, Tab
from frontierbolt.fetch.browser.process import BrowserCrash, Chromium
from frontierbolt.fetch.browser.resources import Resources
from frontierbolt.fetch.hosts import Interrupted
from frontierbolt.fetch.robots import Robots
from frontierbolt.fetch.session import Session
from frontierbolt.fetch.transport import FetchFailure, Request, Response
from frontierbolt.metrics import Metrics
from frontierbolt.parse.charset import decode_page
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.status.fetch_keys import INCOMPLETE_HEADER
from frontierbolt.status.outcome import Cause

logger = logging.getLogger(__name__)

_MAX_CRASHES = 3  # in a row for one URL, before the page is taken to be their cause
_HTML_TYPE = re.compile(r"text/html|application/xhtml\+xml")
_STARTS_LIKE_HTML = re.compile(rb"\W*<(?:!doctype html|html|head|body|script)\b", re.IGNORECASE)
_MAY_HAVE_SCRIPT = re.compile(rb"<script|\bon[a-z]{3,30}\s*=|\0", re.IGNORECASE)  # \0: UTF-16
# These describe the source. Its data may change while it does not, so it needs no validators.
_SOURCE_HEADERS = ("content-type", "content-length", "content-encoding", "etag", "last-modified")
_STILL_POLLING = (
    "the page was still polling: if its content comes later, use --wait-for, "
    "or raise frontierbolt.browser.wait.secs"
)


class Renderer:
    def __init__(
        self,
        settings: BrowserSettings,
        fetcher: FetcherSettings,
        session: Session,
        known_robots: Callable[[str], Robots | None],
        metrics: Metrics,
        interact: Interact | None,
    ) -> None:
        self._settings = settings
        self._interact = interact
        self._chromium = Chromium(settings, fetcher.user_agent)
        self._resources = Resources(fetcher, session, known_robots, metrics)
        self._cookies = session.cookies
        self._counters = metrics.counters
        self._crashes: LRUCache[str, int] = LRUCache(1000)  # by URL

    async def close(self) -> None:
        await self._chromium.close()

    async def render(self, request: Request, source: Response) -> Response:
        """Return the rendered page, or `source` itself if the browser could not change it.

        Raise `Interrupted` if the browser crashed and the page should be requested again.
        """
        kind = _html_type(source)
        if not (200 <= source.status < 300 and kind):
            return source
        may_change = bool(self._interact or _MAY_HAVE_SCRIPT.search(source.body))
        if not (may_change or self._settings.wait_for):
            return source
        limit, seconds = request.size_limit(kind), request.seconds_left
        try:
            async with self._chromium.page() as page:
                # The time that Chromium took to start is not the page's.
                request = dataclasses.replace(request, deadline=time.monotonic() + seconds)
                rendering = await Tab(
                    page,
                    request,
                    _with_charset(source, kind),
                    self._resources,
                    self._cookies,
                    self._settings,
                    self._interact,
                    max_length=limit + 1,
                    may_change=may_change,
                ).render()
        except TimeoutError:
            message = "the page could not be rendered within http.timeout"
            raise FetchFailure(message, "Render timeout", cause=Cause.TIMEOUT) from None
        except BrowserCrash as crash:
            self._counters["render.crashes"] += 1
            self._crashes[request.url] = crashes = self._crashes.get(request.url, 0) + 1
            if crashes < _MAX_CRASHES:
                raise Interrupted from None
            raise FetchFailure(f"the page crashes the browser: {crash}", "Render crash") from None
        self._crashes.pop(request.url, None)
        self._counters["render.pages"] += 1
        if rendering.problems:
            logger.warning("%r is incomplete: %r", request.url, rendering.problems)
        return _response_for(rendering, source, kind, limit)


def _html_type(response: Response) -> str | None:
    declared = ",".join(response.header_values("Content-Type")).lower()
    if match := _HTML_TYPE.search(declared):
        return match[0]
    return "text/html" if not declared and _STARTS_LIKE_HTML.match(response.body[:1024]) else None


def _with_charset(source: Response, kind: str) -> Response:
    """Label a UTF-8 page as such. Chromium never guesses UTF-8, although the parser does."""
    declared = source.header("Content-Type")
    if decode_page(declared, source.body)[0] == "utf-8":
        declared = f"{kind}; charset=utf-8"
    headers = [header for header in source.headers if header[0].lower() != "content-type"]
    return dataclasses.replace(source, headers=[*headers, ("Content-Type", declared or kind)])


def _response_for(rendering: Rendering, source: Response, kind: str, limit: int) -> Response:
    if rendering.rate_limit:
        return rendering.rate_limit  # so the host is paused, and the page is fetched again
    if rendering.navigated_to:
        headers = [("Location", rendering.navigated_to)]
        headers += [("Set-Cookie", header) for header in rendering.set_cookies]
        sent = source.request_headers
        return Response(302, headers, reason="Navigated in the browser", request_headers=sent)
    notes = rendering.problems + [_STILL_POLLING] * rendering.is_polling
    if rendering.markup is None:
        headers = [*source.headers, *map(_as_header, notes)]
        return dataclasses.replace(
            source, headers=headers, truncated=source.truncated or "unspecified"
        )
    body, truncated = rendering.markup.encode(errors="replace"), source.truncated
    if len(body) > limit:
        body, truncated = body[:limit], "length"
        notes.append("the rendered page was cut at http.content.limit")
    elif rendering.timed_out:
        truncated = "time"
    elif rendering.problems:
        truncated = truncated or "unspecified"
    headers = [header for header in source.headers if header[0].lower() not in _SOURCE_HEADERS]
    headers += [("Content-Type", f"{kind}; charset=utf-8"), ("X-Crawler-Rendered", "true")]
    headers += map(_as_header, notes)
    return dataclasses.replace(source, headers=headers, body=body, truncated=truncated)


def _as_header(note: str) -> tuple[str, str]:
    """A note travels as a header, so that the WARC file keeps it for `reparse`."""
    return INCOMPLETE_HEADER, quote(note, safe=" ':,/", errors="replace")
