"""Which URLs a crawl may go on to.

Scope travels with the URL: a seed's metadata names its host, and every link inherits that. So no
component needs the list of seeds, and a cluster, `inject` and a resumed crawl all behave alike.
"""

import functools
import re
from collections import Counter
from enum import StrEnum
from typing import Any

from frontierbolt.parse.urls import host_of
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.metadata import PRIVATE_HOSTS, SCOPE, Metadata

IS_SEED = "isSeed"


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


def seed_metadata(url: str) -> Metadata:
    """What a seed carries: its scope, and leave to reach its host at a private address.

    `url` must be normalised.
    """
    host = host_of(url)
    return {IS_SEED: ["true"], SCOPE: [host], PRIVATE_HOSTS: [host]}


class Scope:
    """Judges normalised URLs. Most links recur on many pages, so verdicts are remembered."""

    def __init__(self, settings: ParserSettings) -> None:
        self._settings = settings
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        self._verdict = functools.lru_cache(maxsize=16_384)(self._judge)

    def refusal(self, url: str, roots: tuple[str, ...]) -> Drop | None:
        """Why `url` is not for a crawl whose seed gave it the hosts `roots`, or None if it is."""
        if len(url) > self._settings.max_url_length:
            return Drop.TOO_LONG
        return self._verdict(url, roots)

    def _judge(self, url: str, roots: tuple[str, ...]) -> Drop | None:
        if not self._covers(host_of(url), roots):
            return Drop.SCOPE
        segments = url.partition("?")[0].split("/")[3:]
        most = self._settings.max_segment_repeats
        if len(segments) > most and max(Counter(segments).values()) > most:
            return Drop.REPEATED_PATH
        if any(pattern.search(url) for pattern in self._exclude):
            return Drop.EXCLUDED
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return Drop.NOT_INCLUDED
        return None

    def _covers(self, host: str, roots: tuple[str, ...]) -> bool:
        if self._settings.scope == "any" or host in roots:
            return True
        return self._settings.scope == "domain" and _site(host) in map(_site, roots)


def _site(host: str) -> str:
    """The registered domain, or the host itself if it is an address or has no such domain."""
    if host.startswith("[") or host.rpartition(".")[2].isdigit():
        return host
    return _suffix_list().privatesuffix(host) or host


@functools.cache
def _suffix_list() -> Any:
    from publicsuffixlist import PublicSuffixList  # reads the whole list

    # Unlike queue keys, scope heeds the list's private section: a seed on a hosting service must
    # not open up every other customer's site.
    return PublicSuffixList()
