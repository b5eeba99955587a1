"""Decides which queued URLs must not be requested under the present settings.

Such a URL is *set aside*: it goes back to the frontier with its metadata and a code for the reason,
due a day later. It is then judged again, so it needs nothing from the frontier but a date, and is
fetched in the end if the settings come to allow it. `crawl` does not wait that day.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Self

from frontierbolt.fetch.host_counts import HostCounts, counts_folder
from frontierbolt.parse.links.scope import IS_SEED, UNDECIDED, Scope
from frontierbolt.parse.links.url_filters import UrlFilters
from frontierbolt.patterns import SlowPattern
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.status.causes import cause_in
from frontierbolt.status.checks import checked_link, is_check
from frontierbolt.status.keys import host_of, normalise_host
from frontierbolt.status.metadata import URL_PATH, Metadata, first, values_of
from frontierbolt.status.outcome import Cause
from frontierbolt.textfile import read_lines

FORGOTTEN_MARK = "frontierbolt.forgotten"  # from a `forget` that had no file to name the host in
SET_ASIDE_SECONDS = 24 * 3600

# Why a URL may be set aside, with the words that follow "the URL is".
REFUSALS = {
    Cause.EXCLUDED: "matched by --exclude",
    Cause.FORGOTTEN: "on a forgotten host",
    Cause.HOST_LIMIT: "on a host that is at --max-pages-per-host",
    Cause.NOT_RETRIED: "left for a crawl without --retry",  # stored only by earlier releases
}


def why_set_aside(metadata: Metadata) -> Cause | None:
    """Return why a scheduled URL is set aside, or None if it is not."""
    cause = cause_in(metadata)
    return cause if cause in REFUSALS else None


class ForgottenHosts:
    """The hosts in a file that may change at any time. A missing file has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: object = None
        self._hosts: frozenset[str] = frozenset()

    def read(self) -> frozenset[str]:
        try:
            stat = self._path.stat()
            if (version := (stat.st_ino, stat.st_mtime_ns, stat.st_size)) != self._version:
                with self._path.open("rb") as file:
                    names = [line.strip() for line in read_lines(file, str(self._path))]
                self._hosts = frozenset(normalise_host(name) for name in names if name)
                self._version = version
        except FileNotFoundError:
            return frozenset()
        return self._hosts


class Admission:
    """The rules for queued URLs. `forgotten` returns the hosts that are kept out."""

    def __init__(
        self, conf: Mapping[str, Any], counts: HostCounts, forgotten: Callable[[], Collection[str]]
    ) -> None:
        self._limit = RevisitSettings.read(conf).max_pages_per_host
        self._parser = ParserSettings.read(conf)
        self._scope = Scope(self._parser)
        self._filters_file = LinkSettings.read(conf).filters_file
        self._counts = counts
        self._forgotten = forgotten

    @classmethod
    def from_files(cls, conf: Mapping[str, Any]) -> Self:
        """Return a fetcher's rules, with the counts and the hosts that the settings point to."""
        settings = RevisitSettings.read(conf)
        counts = HostCounts(counts_folder(conf) if settings.max_pages_per_host >= 0 else None)
        file = settings.forgotten_file
        return cls(conf, counts, ForgottenHosts(Path(file).expanduser()).read if file else tuple)

    @property
    def has_rules(self) -> bool:
        return bool(self._limit >= 0 or self._parser.exclude or self._forgotten())

    def limits(self, url: str) -> bool:
        """Return whether the URL counts towards a limit on its host."""
        return self._limit >= 0 and not is_check(url)

    def refusal(self, url: str, metadata: Metadata) -> Cause | None:
        """Return why the URL would be set aside. One that `admit` raises for would not be."""
        try:
            return self._refusal(url, metadata)
        except SlowPattern:
            return None

    def _refusal(self, url: str, metadata: Metadata) -> Cause | None:
        host = host_name(url)
        if host in self._forgotten() or FORGOTTEN_MARK in metadata:
            return Cause.FORGOTTEN
        if not first(metadata, IS_SEED) and self._scope.excludes(checked_link(url)):
            return Cause.EXCLUDED
        is_full = self.limits(url) and self._counts[host] >= self._limit
        if is_full and not self._counts.includes(host, url, metadata):
            return Cause.HOST_LIMIT
        return None

    def admit(self, url: str, metadata: Metadata) -> Cause | None:
        """Return why the URL must not be requested, or else count it. This updates `metadata`.

        Raise `SlowPattern` if one of the user's patterns takes too long on the URL.
        """
        refusal = self._refusal(url, metadata)
        if refusal is None and UNDECIDED in metadata and not self._is_wanted(url, metadata):
            return Cause.EXCLUDED
        if refusal is None and self.limits(url):
            self._counts.add(host_name(url), url, metadata)
        return refusal

    def _is_wanted(self, url: str, metadata: Metadata) -> bool:
        """Try the other patterns again on a link that the parser could not decide on."""
        link, page = checked_link(url), [url, *values_of(metadata, URL_PATH)][-1]
        if self._filters_file and self._filters.apply(link, page) is None:
            return False
        return is_check(url) or self._scope.includes(link)

    @functools.cached_property
    def _filters(self) -> UrlFilters:
        return UrlFilters(self._filters_file)


def host_name(url: str) -> str:
    return normalise_host(host_of(url))
