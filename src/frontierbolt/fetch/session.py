"""Adds headers, credentials and cookies to a request, and checks its address.

All of that is decided from each request's own URL, so it holds for any caller and any transport.
"""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping

from frontierbolt.fetch.addresses import AddressGuard
from frontierbolt.fetch.cookie_file import read_cookie_file
from frontierbolt.fetch.cookies import Cookies
from frontierbolt.fetch.credentials import Credentials
from frontierbolt.fetch.dns import DnsCache, Lookup
from frontierbolt.fetch.origins import split_origin
from frontierbolt.fetch.transport import FetchFailure, Request, Response, Transport
from frontierbolt.parse.errors import only_exceptions
from frontierbolt.parse.urls import host_of
from frontierbolt.settings.access import HEADER_NAME, AccessSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.status.outcome import Cause

_LINE_BREAK = re.compile(r"[\r\n\0]")


class Session:
    """A transport that completes each request, and passes it on to another transport.

    `prepare` is the user's hook, and may be a coroutine function. The headers that it sets replace
    the configured ones, which replace the caller's.
    """

    def __init__(
        self,
        settings: FetcherSettings,
        access: AccessSettings,
        transport: Transport,
        lookup: Lookup,
        prepare: Callable[[Request], object],
    ) -> None:
        self._transport = transport
        self._prepare = prepare
        self._has_proxy = access.proxy is not None
        # Behind a proxy it is normal that names do not resolve.
        self._dns = DnsCache(lookup, cache_failures=self._has_proxy)
        self._guard = AddressGuard(settings.private_allowed)
        self._credentials = Credentials(access)
        defaults = {
            "User-Agent": settings.user_agent,
            "Accept": settings.accept,
            "Accept-Language": settings.accept_language,
        }
        self._default_headers = {name: value for name, value in defaults.items() if value}
        self.cookies: Cookies | None = None
        if access.keeps_cookies:
            self.cookies = Cookies(
                read_cookie_file(access.cookie_file) if access.cookie_file else ()
            )

    async def send(self, request: Request) -> Response:
        with only_exceptions():  # here, since a SystemExit in any task would stop the event loop
            return await self._send(request)

    async def _send(self, request: Request) -> Response:
        given = request.headers
        request = dataclasses.replace(request, headers=dict(given))
        if request.external:
            request.anonymous = True
        elif inspect.isawaitable(prepared := self._prepare(request)):
            await prepared
        try:
            origin, path = split_origin(request.url)
        except ValueError as error:
            raise FetchFailure(str(error), "Malformed URL", cause=Cause.MALFORMED_URL) from None
        request.url = url = origin + path
        request.addresses = await self._addresses(host_of(origin), request)
        from_hook = {name: v for name, v in request.headers.items() if given.get(name) != v}
        secrets = {} if request.anonymous else self._credentials.headers_for(origin)
        cookies = None if request.anonymous else self.cookies
        request.headers = _merged(self._default_headers, request.headers, secrets, from_hook)
        if cookies and (stored := cookies.header(url, by_proxy=self._has_proxy)):
            _add_cookies(request.headers, stored)
        response = await self._transport.send(request)
        response.request_headers = response.request_headers or request.headers
        if cookies and (set_cookies := response.header_values("Set-Cookie")):
            cookies.store(url, set_cookies)
        return response

    async def _addresses(self, host: str, request: Request) -> list[str]:
        """Return the addresses that may be connected to, or raise `AddressRefused`."""
        trusted = self._guard.trusts(host, request.private_hosts)
        if trusted and self._has_proxy:
            return []
        addresses = await self._dns.addresses(host, request.seconds_left / 2)
        return addresses if trusted else self._guard.permitted(host, addresses)


def _merged(*layers: Mapping[str, str]) -> dict[str, str]:
    """Merge headers by name, in any letter case. Later layers win."""
    merged = {}
    for layer in layers:
        for name, value in layer.items():
            if not HEADER_NAME.fullmatch(name) or _LINE_BREAK.search(value):
                raise FetchFailure(f"the request header {name!r:.40} is not one valid line")
            merged[name.lower()] = name, value
    return dict(merged.values())


def _add_cookies(headers: dict[str, str], stored: str) -> None:
    """Add the stored cookies to any Cookie header. A stored one replaces one of the same name."""
    key = next((name for name in headers if name.lower() == "cookie"), "Cookie")
    names = {pair.partition("=")[0] for pair in stored.split("; ")}
    given = [pair.strip() for pair in headers.get(key, "").split(";")]
    kept = [pair for pair in given if pair and pair.partition("=")[0] not in names]
    headers[key] = "; ".join([*kept, stored])
