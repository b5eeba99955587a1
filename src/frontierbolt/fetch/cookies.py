"""Keeps cookies in memory, by a browser's rules of domain, path, expiry and `Secure`.

Each registered domain has a jar of its own, so a look-up does not scan every domain.
"""

import functools
import itertools
import time
from collections.abc import Iterable
from typing import Any

from cachetools import LRUCache
from publicsuffixlist import PublicSuffixList

from frontierbolt.fetch.set_cookie import Cookie, is_address, is_secure, parse_cookie, path_of
from frontierbolt.parse.urls import host_of

_MAX_PER_DOMAIN = 180
_KEPT_AFTER_EVICTION = 150
_MAX_TOTAL_BYTES = 64 * 2**20
_OVERHEAD_BYTES = 1000  # the memory that a cookie or a jar takes, besides its text

_serials = itertools.count()


class Cookies:
    """A bounded cookie store. `initial` holds URLs and Set-Cookie headers that are not evicted."""

    def __init__(self, initial: Iterable[tuple[str, str]] = ()) -> None:
        self._jars: LRUCache[str, _Jar] = LRUCache(_MAX_TOTAL_BYTES, getsizeof=_Jar.size)
        self._pinned: dict[str, _Jar] = {}
        for url, header in initial:
            jar = self._pinned.setdefault(domain_of(url), _Jar())
            jar.store(url, [header])
            jar.pinned_names.add(header.partition("=")[0])

    def header(self, url: str, *, by_proxy: bool = False) -> str | None:
        """Return the Cookie header for a request to `url`."""
        if not (cookies := self.of_site(url)):
            return None
        host, path = host_of(url), path_of(url)
        # Plain HTTP to loopback is trusted only because it stays on this machine.
        secure = url.startswith("https:") if by_proxy else is_secure(url)
        cookies = [cookie for cookie in cookies if cookie.goes_to(host, path, secure=secure)]
        cookies.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in cookies) or None

    def store(self, url: str, headers: Iterable[str]) -> None:
        """Apply the Set-Cookie headers of a response from `url`."""
        if (jar := self._jar(url)) is None:
            jar = _Jar()
        jar.store(url, headers)
        jar.evict()
        if (domain := domain_of(url)) not in self._pinned:
            self._jars[domain] = jar  # the cache measures it again

    def of_site(self, url: str) -> list[Cookie]:
        """Return the live cookies under the registered domain of `url`."""
        return jar.alive() if (jar := self._jar(url)) else []

    def _jar(self, url: str) -> "_Jar | None":
        if not self._pinned and not self._jars:
            return None
        domain = domain_of(url)
        return self._pinned[domain] if domain in self._pinned else self._jars.get(domain)


class _Jar:
    """One registered domain's cookies, the least recently set first."""

    def __init__(self) -> None:
        self.pinned_names: set[str] = set()
        self._cookies: dict[tuple[str, str, str], tuple[int, Cookie]] = {}  # with a serial number

    def alive(self) -> list[Cookie]:
        """Return the cookies that have not expired, in the order of their creation."""
        now = time.time()
        return [cookie for _, cookie in sorted(self._cookies.values()) if cookie.expires > now]

    def store(self, url: str, headers: Iterable[str]) -> None:
        now, site = time.time(), domain_of(url)
        for header in headers:
            if cookie := parse_cookie(header, url, site, now):
                key = cookie.domain, cookie.path, cookie.name
                serial, _ = self._cookies.pop(key, (next(_serials), None))
                if cookie.expires > now:
                    self._cookies[key] = serial, cookie

    def evict(self) -> None:
        """Drop the oldest cookies if there are too many."""
        if len(self._cookies) > _MAX_PER_DOMAIN:
            ranked = sorted(self._cookies, key=lambda key: key[2] in self.pinned_names)
            self._cookies = {key: self._cookies[key] for key in ranked[-_KEPT_AFTER_EVICTION:]}

    def size(self) -> int:
        sizes = [len(c.name) + len(c.value) + len(c.path) for _, c in self._cookies.values()]
        return sum(sizes) + _OVERHEAD_BYTES * (len(sizes) + 1)


def domain_of(url: str) -> str:
    """Return the URL's registered domain, which is what browsers call its site."""
    return _registered_domain(host_of(url))


@functools.lru_cache(maxsize=10_000)
def _registered_domain(host: str) -> str:
    return host if is_address(host) else _public_suffixes().privatesuffix(host) or host


@functools.cache
def _public_suffixes() -> Any:
    return PublicSuffixList()  # with the private section, such as github.io, as in browsers
