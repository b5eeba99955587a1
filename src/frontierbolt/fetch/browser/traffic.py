"""Answers each request that one page in the browser makes.

Requests are intercepted with the DevTools protocol. Playwright's own routes would miss the second
step of a redirect, and would switch off the browser's checks on cross-origin requests.
"""

import asyncio
import base64
import contextlib
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from frontierbolt.fetch.browser.cookies import ScriptCookies
from frontierbolt.fetch.browser.devtools import DevTools
from frontierbolt.fetch.browser.resources import Resources, Withheld
from frontierbolt.fetch.browser.settling import ROUND_SECONDS, Polls, Settling
from frontierbolt.fetch.cookies import domain_of
from frontierbolt.fetch.heads import header_text
from frontierbolt.fetch.transport import FetchFailure, Request, Response
from frontierbolt.parse.urls import host_of, normalise
from frontierbolt.settings.access import HEADER_NAME
from frontierbolt.status.outcome import Cause

if TYPE_CHECKING:
    from playwright.async_api import Page
    from playwright.async_api import Request as BrowserRequest

_MAX_REQUESTS = 1000
_MAX_REQUESTS_AT_ONCE = 6
_MAX_IMAGES = 100
_MAX_RELOADS = 2
_STREAM_SECONDS = 2.0  # for which an event stream is read
_BLANK_IMAGE = Response(
    200,
    [("Content-Type", "image/gif"), ("Access-Control-Allow-Origin", "*")],
    base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
)

# No script can reach a shadow root that markup declares as closed, so page.js would lose it.
_CLOSED_ROOT = re.compile(rb"(?i)(<template\s[^<>]{0,200}?shadowrootmode=[\"']?)closed")

_STATIC_TYPES = ("Script", "Stylesheet")
_DATA_TYPES = ("XHR", "Fetch", "EventSource", "Preflight", "Other")  # a worker is "Other"
_SESSION_HEADERS = ("accept-encoding", "accept-language", "cookie", "user-agent")
# The body is decoded already, and the parser acts on a Refresh header.
_UNUSED_HEADERS = (
    "content-disposition",
    "content-encoding",
    "content-length",
    "refresh",
    "transfer-encoding",
)


class Traffic:
    """One page's requests. `request` is the page's own, and `source` is its response."""

    def __init__(
        self,
        request: Request,
        source: Response,
        resources: Resources,
        cookies: ScriptCookies,
        settling: Settling,
        stop_at: float,
    ) -> None:
        self.may_leave = True  # if not, going to another URL is refused
        self.navigated_to: str | None = None
        self.rate_limit: Response | None = None  # a 429 from the page's own host
        self.missing: str | None = None  # the first request to its own site that failed, and why
        self.awaited = 0  # requests that are being fetched, apart from polls
        self.polls = Polls()
        self._request = request
        self._source = source
        self._resources = resources
        self._cookies = cookies
        self._settling = settling
        self._stop_at = stop_at
        self._main_frame = ""
        self._answers: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(_MAX_REQUESTS_AT_ONCE)
        self._requests = self._images = self._reloads = 0
        self._open: set[BrowserRequest] = set()  # as the browser sees them, which is for longer

    async def start(self, page: "Page", devtools: DevTools) -> None:
        self._devtools = devtools
        devtools.on("Fetch.requestPaused", self._on_request)
        page.on("request", lambda request: self._open.add(request))
        page.on("requestfinished", lambda request: self._open.discard(request))
        page.on("requestfailed", lambda request: self._open.discard(request))
        await devtools.send("Fetch.enable")

    def stop(self) -> None:
        for task in self._answers:
            task.cancel()

    @property
    def is_receiving(self) -> bool:
        return bool(self._open)

    @property
    def has_ended(self) -> bool:
        """Whether the page's result is a redirect or a 429, whatever it shows."""
        return bool(self.navigated_to or self.rate_limit)

    def _on_request(self, event: dict[str, Any]) -> None:
        task = asyncio.create_task(self._answer(event))
        self._answers.add(task)
        task.add_done_callback(self._answers.discard)

    async def _answer(self, event: dict[str, Any]) -> None:
        reply = {"requestId": event["requestId"]}
        with contextlib.suppress(Exception):  # the page cancelled the request, or has gone
            if response := await self._response_to(event):
                await self._devtools.send(
                    "Fetch.fulfillRequest", reply | _encoded(response, event["resourceType"])
                )
            else:  # with any other reason, a navigation would show an error page
                await self._devtools.send("Fetch.failRequest", reply | {"errorReason": "Aborted"})

    async def _response_to(self, event: dict[str, Any]) -> Response | None:
        if not self._main_frame:
            self._main_frame = event["frameId"]
            return self._source
        request, kind = _decoded(event["request"]), event["resourceType"]
        is_download = "networkId" not in event
        if kind == "Document" and event["frameId"] == self._main_frame and not is_download:
            with self._awaiting():
                return await self._navigate(request)
        if kind == "Image":
            return await self._image(request, is_redirect="redirectedRequestId" in event)
        if kind not in (*_STATIC_TYPES, *_DATA_TYPES) or _is_optional(request):
            return None
        if kind in _DATA_TYPES and self.polls.is_poll(request):
            with contextlib.nullcontext() if _is_stream(request) else self.polls.answering(request):
                await asyncio.sleep(ROUND_SECONDS)  # a page may poll as fast as it is answered
                return await self._fetch(request, is_static=False)
        with self._awaiting():
            return await self._fetch(request, is_static=kind in _STATIC_TYPES)

    @contextlib.contextmanager
    def _awaiting(self) -> Iterator[None]:
        """Keep the page from being finished, until some time after the block."""
        self.awaited += 1
        try:
            yield
        finally:
            self.awaited -= 1
            self._settling.restart()

    async def _navigate(self, request: Request) -> Response | None:
        """Note where the page wants to go. A reload with the same cookies gets the same source."""
        await self._cookies.save()
        is_leaving = normalise(request.url) != normalise(self._request.url)
        if request.method != "GET":
            self._note_missing(request, "forms are not submitted")
        elif is_leaving and not self.may_leave:
            self._note_missing(request, "a scroll or a hook may not leave the page")
        elif is_leaving or self._cookies.changes:
            self.navigated_to = request.url
        elif self._reloads < _MAX_RELOADS:
            self._reloads += 1
            self.polls = Polls()
            self._open.clear()
            return self._source
        else:  # refusing a navigation also stops the parser
            self._note_missing(request, "the page keeps reloading")
        return None

    async def _image(self, request: Request, *, is_redirect: bool) -> Response | None:
        """Fetch an image only if a script waits for it, since it may ask whether it exists."""
        with contextlib.suppress(Exception):  # the page is reloading
            is_awaited = is_redirect or await self._devtools.call("awaitsImage", request.url)
            if is_awaited and self._images < _MAX_IMAGES:
                return await self._fetch_image(request)
        return _BLANK_IMAGE

    async def _fetch_image(self, request: Request) -> Response | None:
        self._images += 1
        request.deadline = time.monotonic() + (self._stop_at - time.monotonic()) / 2
        try:
            with contextlib.nullcontext() if self.polls.is_poll(request) else self._awaiting():
                return await self._get(request, is_static=True)
        except Withheld:
            return _BLANK_IMAGE
        except FetchFailure:
            return None

    async def _fetch(self, request: Request, *, is_static: bool) -> Response | None:
        self._requests += 1
        if self._requests > _MAX_REQUESTS:
            self._note_missing(request, f"the page made more than {_MAX_REQUESTS} requests")
            return None
        is_stream = _is_stream(request)
        request.deadline = self._request.deadline
        try:
            response = await self._get(request, is_static=is_static, is_stream=is_stream)
        except Exception as error:  # the user's hook or transport may raise anything
            if not (is_stream and isinstance(error, FetchFailure) and error.cause is Cause.TIMEOUT):
                self._note_missing(request, str(error) or type(error).__name__)
            return None
        self.polls.record_answer(request, response)
        if response.status == 429 and host_of(request.url) == host_of(self._request.url):
            self.rate_limit = response
        elif response.status >= 500 or (response.status == 401 and self._request.is_guarded):
            self._note_missing(request, f"HTTP {response.status}")
        return response

    async def _get(self, request: Request, *, is_static: bool, is_stream: bool = False) -> Response:
        async with self._slots:
            await self._cookies.save()
            if is_stream:
                request.deadline = min(request.deadline, time.monotonic() + _STREAM_SECONDS)
            return await self._resources.get(
                request, self._request, is_static=is_static, is_stream=is_stream
            )

    def _note_missing(self, request: Request, reason: str) -> None:
        # Another site's script is most often an advertisement or a tracker.
        if domain_of(request.url) == domain_of(self._request.url) and not self.missing:
            self.missing = f"{request.url.partition('?')[0]:.300}: {reason}"


def _is_optional(request: Request) -> bool:
    """Return whether this is a request for an icon, or a prefetch. Neither has its own type."""
    return bool(_header(request, "sec-purpose")) or _header(request, "accept").startswith("image/")


def _is_stream(request: Request) -> bool:
    return _header(request, "accept").startswith("text/event-stream")


def _header(request: Request, name: str) -> str:
    return next((value for key, value in request.headers.items() if key.lower() == name), "")


def _decoded(request: dict[str, Any]) -> Request:
    headers = {k: v for k, v in request["headers"].items() if k.lower() not in _SESSION_HEADERS}
    parts = [base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())]
    body = b"".join(parts) if parts or request["method"] in ("POST", "PUT") else None
    return Request(request["url"], headers, request["method"], body)


def _encoded(response: Response, kind: str) -> dict[str, Any]:
    body = _CLOSED_ROOT.sub(rb"\1open", response.body) if kind == "Document" else response.body
    return {
        "responseCode": response.status,
        "responsePhrase": "OK",  # without one, Chromium refuses a status that it does not know
        "responseHeaders": [
            {"name": name, "value": "".join(filter(str.isprintable, header_text(value)))}
            for name, value in response.headers
            if HEADER_NAME.fullmatch(name) and name.lower() not in _UNUSED_HEADERS
        ],
        "body": base64.b64encode(body).decode(),
    }
