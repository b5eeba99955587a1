"""Decides which URLs are in a crawl's scope.

A seed's metadata names its host, and every link inherits that metadata. So no component needs the
list of seeds, and the scope is the same on a cluster, after `inject` and in a resumed crawl.
"""

import functools
from collections import Counter
from enum import StrEnum
from typing import Any

from frontierbolt.parse.urls import host_of
from frontierbolt.patterns import Pattern
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.metadata import PRIVATE_HOSTS, SCOPE, Metadata

IS_SEED = "isSeed"
UNDECIDED = "frontierbolt.undecided"  # a pattern took too long on the link, so the fetcher decides


class Drop(StrEnum):
    """Why a link was not followed. The values name counters, and appear in records."""

    SCHEME = "scheme"
    MALFORMED = "malformed"
    TOO_MANY = "too_many"
    TOO_LONG = "too_long"
    SCOPE = "scope"
    REPEATED_PATH = "repeated_path"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not_included"
    NOFOLLOW = "nofollow"
    DEPTH = "depth"
    LONG_CHAIN = "long_chain"
    SWITCHED_OFF = "switched_off"
    FILTER = "filter"
    URL_FILTER = "url_filter"
    TRAP = "trap"


def seed_metadata(url: str) -> Metadata:
    """Return the metadata of a normalised seed: its scope, and permission for a private address."""
    host = host_of(url)
    return {IS_SEED: ["true"], SCOPE: [host], PRIVATE_HOSTS: [host]}


class Scope:
    """Checks normalised URLs against the settings, with a cache because most links recur."""

    def __init__(self, settings: ParserSettings) -> None:
        self._settings = settings
        self._include = [Pattern(pattern) for pattern in settings.include]
        self._exclude = [Pattern(pattern) for pattern in settings.exclude]
        self._cached_check = functools.lru_cache(maxsize=16_384)(self._check)

    def drop_reason(self, url: str, hosts: tuple[str, ...]) -> Drop | None:
        """Return why `url` must not be followed, or None. `hosts` is its seed's scope.

        Raise `SlowPattern` if a pattern takes too long, as `excludes` and `includes` do.
        """
        if len(url) > self._settings.max_url_length:
            return Drop.TOO_LONG
        return self._cached_check(url, hosts)

    def _check(self, url: str, hosts: tuple[str, ...]) -> Drop | None:
        if not self.covers(host_of(url), hosts):
            return Drop.SCOPE
        segments = url.partition("?")[0].split("/")[3:]
        limit = self._settings.max_segment_repeats
        if len(segments) > limit and max(Counter(segments).values()) > limit:
            return Drop.REPEATED_PATH
        if self.excludes(url):
            return Drop.EXCLUDED
        return None if self.includes(url) else Drop.NOT_INCLUDED

    def includes(self, url: str) -> bool:
        return not self._include or any(pattern.search(url) for pattern in self._include)

    def excludes(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._exclude)

    def covers(self, host: str, hosts: tuple[str, ...]) -> bool:
        if self._settings.scope == "any" or host in hosts:
            return True
        domains = map(registered_domain, hosts)
        return self._settings.scope == "domain" and registered_domain(host) in domains


def registered_domain(host: str) -> str:
    """Return the registered domain, or the host itself if it is an address or has none."""
    if host.startswith("[") or host.rpartition(".")[2].isdigit():
        return host
    return _suffix_list().privatesuffix(host) or host


@functools.cache
def _suffix_list() -> Any:
    from publicsuffixlist import PublicSuffixList  # reads the whole list

    # Unlike queue keys, scope uses the list's private section too. Otherwise a seed on a hosting
    # service would bring every other customer's site into scope.
    return PublicSuffixList()
