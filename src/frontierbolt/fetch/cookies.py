"""Keeps cookies in memory, by a browser's rules of domain, path, expiry and `Secure`.

`http.cookiejar` applies the rules. Each registered domain has a jar of its own, so a cookie for a
public suffix such as `co.uk` reaches no other site, and a look-up does not scan every domain.
"""

import functools
import re
import time
import urllib.request
from collections.abc import Iterable
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any

from cachetools import LRUCache
from publicsuffixlist import PublicSuffixList

from frontierbolt.parse.urls import host_of

_MAX_HEADER_BYTES = 5 * 1024  # browsers allow 4096 for the name and value
_MAX_PER_DOMAIN = 180
_KEPT_AFTER_EVICTION = 150
_MAX_TOTAL_BYTES = 64 * 2**20
_OVERHEAD_BYTES = 1000  # the memory that a cookie or a jar takes, besides its text

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_IP_ADDRESS = re.compile(r"\[.*|[\d.]+")


class Cookies:
    """A bounded cookie store. `initial` holds URLs and Set-Cookie headers that are not evicted."""

    def __init__(self, initial: Iterable[tuple[str, str]] = ()) -> None:
        self._jars: LRUCache[str, _Jar] = LRUCache(_MAX_TOTAL_BYTES, getsizeof=_Jar.size)
        self._pinned: dict[str, _Jar] = {}
        for url, header in initial:
            jar = self._pinned.setdefault(domain_of(url), _Jar())
            jar.store(url, [header])
            jar.pinned_names.add(header.partition("=")[0])

    def header(self, url: str) -> str | None:
        """Return the Cookie header for a request to `url`."""
        if (jar := self._jar(url)) is None:
            return None
        request = urllib.request.Request(url)
        jar.add_cookie_header(request)
        return request.get_header("Cookie")

    def store(self, url: str, headers: Iterable[str]) -> None:
        """Apply the Set-Cookie headers of a response from `url`."""
        if (jar := self._jar(url)) is None:
            jar = _Jar()
        jar.store(url, headers)
        jar.evict()
        if (domain := domain_of(url)) not in self._pinned:
            self._jars[domain] = jar  # the cache measures it again

    def of_site(self, url: str) -> list[Cookie]:
        """Return all the cookies under the registered domain of `url`."""
        return list(self._jar(url) or ())

    def _jar(self, url: str) -> "_Jar | None":
        if not self._pinned and not self._jars:
            return None
        domain = domain_of(url)
        return self._pinned[domain] if domain in self._pinned else self._jars.get(domain)


class _Jar(CookieJar):
    def __init__(self) -> None:
        # Without this flag, a cookie with no Domain would also go to its host's subdomains.
        strict = DefaultCookiePolicy.DomainStrictNonDomain
        super().__init__(DefaultCookiePolicy(strict_ns_domain=strict))
        self.pinned_names: set[str] = set()

    def store(self, url: str, headers: Iterable[str]) -> None:
        valid = [
            h for h in headers if len(h) <= _MAX_HEADER_BYTES and not _CONTROL_CHARACTER.search(h)
        ]
        if "." not in (host := host_of(url)):  # http.cookiejar refuses a Domain with no dot
            own_domain = re.compile(rf";\s*domain=\.?{re.escape(host)}\s*(?=;|$)", re.IGNORECASE)
            valid = [own_domain.sub("", header) for header in valid]
        message = SimpleNamespace(get_all=lambda name, _: valid if name == "Set-Cookie" else [])
        response: Any = SimpleNamespace(info=lambda: message)
        self.extract_cookies(response, urllib.request.Request(url))

    def set_cookie(self, cookie: Cookie) -> None:
        vars(cookie).setdefault("set_at", time.monotonic())
        super().set_cookie(cookie)

    def evict(self) -> None:
        """Drop the oldest cookies if there are too many."""
        if len(self) > _MAX_PER_DOMAIN:
            ranked = sorted(self, key=lambda c: (c.name in self.pinned_names, vars(c)["set_at"]))
            self.clear()  # removing them one by one would leave an entry for each path
            for cookie in ranked[-_KEPT_AFTER_EVICTION:]:
                self.set_cookie(cookie)

    def size(self) -> int:
        sizes = [len(cookie.name) + len(cookie.value or "") + len(cookie.path) for cookie in self]
        return sum(sizes) + _OVERHEAD_BYTES * (len(sizes) + 1)


def domain_of(url: str) -> str:
    """Return the URL's registered domain, which is what browsers call its site."""
    return _registered_domain(host_of(url))


@functools.lru_cache(maxsize=10_000)
def _registered_domain(host: str) -> str:
    return host if _IP_ADDRESS.fullmatch(host) else _public_suffixes().privatesuffix(host) or host


@functools.cache
def _public_suffixes() -> Any:
    return PublicSuffixList()  # with the private section, such as github.io, as in browsers
