"""One HTTP request, with a deadline and a size limit. Redirects are the caller's business."""

import asyncio
import os
import ssl
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import quote_from_bytes

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from frontierbolt.fetch import encodings
from frontierbolt.fetch.addresses import AddressGuard, PrivateAddressError
from frontierbolt.settings.fetcher import FetcherSettings

_MAX_HEADER_BYTES = 64 * 1024  # real Content-Security-Policy headers exceed aiohttp's 8 kB
_KEEPALIVE_SECONDS = 5.0  # a broad crawl leaves an idle connection at every host that it visits
_DNS_CACHE_SECONDS = 300
_NO_LIMIT = sys.maxsize - 1
_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))


class FetchFailure(Exception):
    """No usable response came. `label` is StormCrawler's `fetch.exception`."""

    def __init__(self, label: str, message: str) -> None:
        super().__init__(message)
        self.label = label


class Unreachable(FetchFailure):
    """No connection was made, so the fault is the site's or the network's, not the page's."""


class AddressRefused(Exception):
    """The host has a private address, and nobody vouched for it."""


@dataclass(slots=True)
class Response:
    raw: aiohttp.ClientResponse
    body: bytes
    trimmed: bool

    @property
    def status(self) -> int:
        return self.raw.status

    def header(self, name: str) -> str | None:
        value = self.raw.headers.get(name)
        return None if value is None else header_text(value)

    @property
    def location(self) -> str | None:
        """Where a redirect leads. Escaping its bytes keeps them, whatever their charset."""
        if not 300 <= self.status < 400 or self.status == 304:
            return None
        value = self.raw.headers.get("Location", "")
        return quote_from_bytes(value.encode(errors="surrogateescape"), _PRINTABLE_ASCII) or None

    def request_head(self) -> str:
        request = self.raw.request_info
        lines = [f"{name}: {value}" for name, value in request.headers.items()]
        head = "\r\n".join([f"GET {request.url.raw_path_qs} HTTP/1.1", *lines, "", ""])
        return head.encode().decode("latin-1")

    def response_head(self) -> str:
        """The status line and headers as they came, a character for each byte."""
        major, minor = self.raw.version or aiohttp.HttpVersion11
        status_line = f"HTTP/{major}.{minor} {self.status} {self.raw.reason or ''}"
        lines = [status_line.encode(errors="surrogateescape")]
        lines += [name + b": " + value for name, value in self.raw.raw_headers]
        return b"\r\n".join([*lines, b"", b""]).decode("latin-1")


def header_text(value: str) -> str:
    """aiohttp keeps bytes that are not UTF-8 as lone surrogates, which cannot be stored."""
    if value.isascii():
        return value
    raw = value.encode(errors="surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


class HttpClient:
    """Must be made, used and closed in one running event loop."""

    def __init__(
        self,
        settings: FetcherSettings,
        guard: AddressGuard,
        deadline_seconds: float,
        resolver: AbstractResolver | None,
        *,
        every_body: bool,
    ) -> None:
        """Unless `every_body`, only the body of a 2xx is waited for."""
        self._every_body = every_body
        self._deadline_seconds = deadline_seconds
        headers = {
            "User-Agent": settings.user_agent,
            "Accept": settings.accept,
            "Accept-Language": settings.accept_language,
            "Accept-Encoding": encodings.ACCEPTED,
        }

        def session(socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
            return aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,
                    resolver=resolver,
                    ttl_dns_cache=_DNS_CACHE_SECONDS,
                    keepalive_timeout=_KEEPALIVE_SECONDS,
                    socket_factory=socket_factory,
                ),
                headers={name: value for name, value in headers.items() if value},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(connect=deadline_seconds / 2),
                auto_decompress=False,
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
            )

        # Two pools, or a link could ride on a connection that was opened for a seed.
        self._trusting = session(None)
        self._guarded = session(guard.open_socket)

    async def close(self) -> None:
        await self._trusting.close()
        await self._guarded.close()

    async def get(
        self,
        url: str,
        *,
        trusted: bool,
        limit_for: Callable[[str], int],
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Fetch a normalised URL. `limit_for` gives the size limit for a Content-Type, or -1."""
        session = self._trusting if trusted else self._guarded
        try:
            async with (
                asyncio.timeout(self._deadline_seconds),
                session.get(URL(url, encoded=True), headers=headers, allow_redirects=False) as raw,
            ):
                if raw.status >= 300 and not self._every_body:
                    return Response(raw, b"", trimmed=False)
                limit = limit_for(raw.headers.get("Content-Type", ""))
                return await _read(raw, _NO_LIMIT if limit < 0 else limit)
        except aiohttp.ClientConnectorError as error:
            raise _connection_failure(error) from None
        except aiohttp.ConnectionTimeoutError:
            raise Unreachable("Socket timeout fetching", "connection timed out") from None
        except TimeoutError:
            message = f"no complete answer within {self._deadline_seconds:g} s"
            raise FetchFailure("Socket timeout fetching", message) from None
        except UnicodeError:  # from the look-up: an empty or overlong label
            raise Unreachable("Unknown host", "the host's name is not valid") from None
        except (aiohttp.ClientError, encodings.EncodingError, OSError, ValueError) as error:
            raise FetchFailure(type(error).__name__, _one_line(error)) from None


async def _read(raw: aiohttp.ClientResponse, limit: int) -> Response:
    chunks, size = [], 0
    while size <= limit and (chunk := await raw.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    body, whole = b"".join(chunks)[:limit], size <= limit
    if layers := raw.headers.getall("Content-Encoding", None):
        try:
            body, decoded_whole = encodings.decode(body, ",".join(layers), limit)
        except encodings.EncodingError:
            if raw.status < 300:
                raise
            body, decoded_whole = b"", False  # a garbled error page must not hide its status
        whole = whole and decoded_whole
    return Response(raw, body, trimmed=not whole)


def _connection_failure(error: aiohttp.ClientConnectorError) -> Exception:
    cause = error.os_error
    if isinstance(cause, PrivateAddressError):
        return AddressRefused()
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return Unreachable("Unknown host", "the host's name was not found")
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Unreachable(type(error).__name__, f"bad certificate ({cause.verify_message})")
    if cause.errno and not isinstance(cause, ssl.SSLError):
        return Unreachable(type(error).__name__, os.strerror(cause.errno).lower())
    return Unreachable(type(error).__name__, _one_line(cause))


def _one_line(error: BaseException) -> str:
    """The text may quote the server, so it is made short and printable."""
    text = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    words = " ".join(text[:200].split())
    return "".join(filter(str.isprintable, words)) or type(error).__name__
