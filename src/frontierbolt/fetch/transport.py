"""The interface between the fetcher and whatever sends its requests.

The fetcher decides what to request and when. A `Session` adds credentials and cookies and checks
the address. A transport then sends the request, and follows no redirect.
"""

import math
import sys
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol
from urllib.parse import quote_from_bytes

from frontierbolt.status.metadata import Metadata
from frontierbolt.status.outcome import Cause

NO_LIMIT = sys.maxsize - 1
INCOMPLETE_BODY = "the connection closed before the whole Content-Length had arrived"

_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))


class FetchFailure(Exception):
    """No usable response arrived. This counts as one of the page's fetch errors."""

    cause = Cause.NO_RESPONSE

    def __init__(
        self, message: str, label: str | None = None, *, cause: Cause | None = None
    ) -> None:
        super().__init__(message)
        self.label = label or type(self).__name__  # StormCrawler's `fetch.exception`
        self.cause = cause or self.cause


class SiteUnreachable(FetchFailure):
    """The site, the network or the proxy is down. The site's URLs are postponed."""

    cause = Cause.UNREACHABLE


class ProxyUnreachable(SiteUnreachable):
    """The proxy is down or refuses the login, so nothing is known about the site."""

    cause = Cause.PROXY


class AddressRefused(Exception):
    """The host has only private addresses, and the user neither seeded nor allowed it."""


@dataclass(slots=True)
class Request:
    """One HTTP request."""

    url: str
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    method: str = "GET"
    body: bytes | None = field(default=None, repr=False)
    metadata: Metadata = field(default_factory=dict, repr=False)  # of the URL's tuple
    deadline: float = math.inf  # by `time.monotonic`
    size_limit: Callable[[str], int] = lambda content_type: NO_LIMIT  # bytes of body to keep
    wants_error_body: bool = True  # if not, a status of 300 or more needs no body
    private_hosts: Collection[str] = ()  # the seeded hosts, which may have private addresses
    anonymous: bool = False  # if so, it carries no login and no cookies
    external: bool = False  # it checks a link out of scope, so gets no secret and no hook
    addresses: Sequence[str] = ()  # the host's checked IP addresses, set by the session
    is_guarded: bool = False  # the crawl was given credentials for this page

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(slots=True)
class Response:
    """One HTTP response, with its body already decompressed.

    Header bytes that are not UTF-8 are kept as surrogate escapes.
    """

    status: int
    headers: Sequence[tuple[str, str]] = field(default=(), repr=False)
    body: bytes = field(default=b"", repr=False)
    # Why the body is incomplete, in the words of WARC-Truncated.
    truncated: Literal["length", "time", "disconnect", "unspecified"] | None = None
    version: str = "HTTP/1.1"
    reason: str = ""
    request_headers: dict[str, str] = field(default_factory=dict, repr=False)  # as they were sent

    def header_values(self, name: str) -> list[str]:
        name = name.lower()
        return [value for key, value in self.headers if key.lower() == name]

    def header(self, name: str) -> str | None:
        return next(iter(self.header_values(name)), None)

    @property
    def lacks_declared_bytes(self) -> bool:
        """Whether a page's body is known to be incomplete, and did not just end untidily."""
        if self.truncated != "disconnect" or self.status >= 300:
            return False
        return bool(self.header("Content-Length")) and not self.header("Transfer-Encoding")

    @property
    def location(self) -> str | None:
        """The target of a redirect. Bytes outside ASCII are escaped, whatever their charset."""
        if not 300 <= self.status < 400 or self.status == 304:
            return None
        value = (self.header("Location") or "").encode(errors="surrogateescape")
        return quote_from_bytes(value, _PRINTABLE_ASCII) or None


class Transport(Protocol):
    """Sends requests. `send` runs in the fetcher's event loop, many times at once."""

    async def send(self, request: Request) -> Response:
        """Return the response, whatever its status, or raise `SiteUnreachable`.

        Any other exception counts as one of the page's fetch errors.
        """
