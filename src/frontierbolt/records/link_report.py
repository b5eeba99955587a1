"""Finds broken links in a crawl's page records and link-check records."""

import string
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from frontierbolt.parse.links.references import is_local_file
from frontierbolt.patterns import Pattern
from frontierbolt.records.index import RecordIndex
from frontierbolt.schema import LINK_CHECK, ORIGIN, SETS_COOKIE, Record
from frontierbolt.settings.link_check import LinkCheckSettings, statuses_in
from frontierbolt.status.causes import cause_of
from frontierbolt.status.outcome import Cause, Kind, kind_of

BROKEN_FIELDS = ("url", "status", "http_status", "error", "fetched_at")

_NOT_REQUESTED = (Cause.ROBOTS, Cause.PRIVATE_ADDRESS, Cause.NOT_CHECKED, Cause.SLOW_PATTERN)
_KEPT_IN_FRAGMENTS = "".join(set(string.punctuation).difference('"<>`'))  # browsers escape the rest
_LOCAL_FILE = "a file on its author's computer"
_COOKIE_LOOP = "not checked: the site redirects until it gets a cookie"


class _Fault(NamedTuple):
    row: Record
    cause: Cause

    @property
    def is_unchecked(self) -> bool:
        return self.cause in _NOT_REQUESTED or self.row["http_status"] == 429


class LinkReport:
    """Lists the `broken` links, and the `unchecked` ones, which could not be tested.

    Each is a row with `linked_from`, under the URL that those pages contain, wherever that
    redirects to. A URL whose last link has been removed is in neither list.
    Without `checks_links`, only the pages' own failures are known, and all count as broken.
    Two passes avoid storing who links to good URLs.
    """

    def __init__(
        self,
        index: RecordIndex,
        *,
        checks_links: bool = True,
        settings: LinkCheckSettings | None = None,
    ) -> None:
        self.pages_without_checks = 0  # crawled before link checking was turned on
        self.pages_over_limit: list[str] = []  # with more links than were checked
        self._accepted = statuses_in(settings.accept if settings else ())
        self._ignored_anchors = [*map(Pattern, settings.ignored_anchors if settings else ())]
        self._index = index
        self._checks_links = checks_links
        self._faults: dict[str, _Fault] = {}
        self._redirects: dict[str, str] = {}  # including those in loops
        self._rows: dict[str, Record] = {}  # of the redirects, and of the pages with anchors
        self._anchors: dict[str, set[str]] = {}
        self._new_fragment: dict[str, str] = {}  # of the redirects that replace a link's fragment
        self._cookie_setters: list[str] = []  # external redirects that set a cookie
        self._sources: defaultdict[str, set[str]] = defaultdict(set)  # by the URL that is linked

        roots = self._read_results()
        self._find_mixed_loops()
        self._excuse_cookie_loops()
        self._check_redirect_targets()
        for record in index.records() if checks_links or self._faults else ():
            self._read_links(record)
        linked = {*self._sources, *(u for u, page in roots if self._redirects.get(page) != u)}

        self.broken: list[Record] = []
        self.unchecked: list[Record] = []
        for url in sorted(linked):
            if fault := self._fault_of(url):
                rows = self.unchecked if checks_links and fault.is_unchecked else self.broken
                rows.append(fault.row | {"linked_from": sorted(self._sources[url])})

    def _fault_of(self, link: str) -> _Fault | None:
        """Return the first fault on the way from `link`, unless its status is accepted."""
        end = next((url for url in self._hops(link) if url in self._faults), None)
        if end is None:
            return None
        row, cause = self._faults[end]
        if cause in (Cause.HTTP, Cause.NOT_CHECKED) and row["http_status"] in self._accepted:
            return None
        if end != link:
            row = row | {"url": link, "error": f"{row['error']}, after a redirect to {end}"}
        return _Fault(row, cause)

    def _results(self) -> Iterator[Record]:
        """Yield the latest result of each URL. A page's record overrides a check's."""
        index = self._index
        if not self._checks_links:
            yield from (row.summary for row in index.rows())
            return
        yield from index.records()
        yield from (index.read(row) for row in index.rows(checks=True) if not index.has(row.url))

    def _read_results(self) -> list[tuple[str, str]]:
        """Note the faults, redirects and anchors.

        Return the URLs that count without a link, each with its referrer.
        """
        roots = []
        for record in self._results():
            url, details = record["url"], self._details(record)
            row = {name: record.get(name) for name in BROKEN_FIELDS}
            cause, target = cause_of(record), record.get("redirect_to")
            if cause:
                self._faults[url] = _Fault(row, cause)
            if target:
                self._redirects[url], self._rows[url] = target, row
                if record["status"] == "REDIRECTION" and details.get("fragments"):
                    self._new_fragment[url] = details["fragments"][target][0]
                if record.get(SETS_COOKIE) and kind_of(record) is Kind.CHECK:
                    self._cookie_setters.append(url)
            elif "anchors" in details and not record.get("truncated"):
                self._anchors[url], self._rows[url] = set(details["anchors"]), row
            if (cause or target) and not self._needs_a_link(record):
                roots.append((url, record.get("referrer") or ""))
        return roots

    def _needs_a_link(self, record: Record) -> bool:
        """Return whether the URL came from a link, on a page whose present links are known."""
        origin, referrer = record.get(ORIGIN), record.get("referrer")
        if origin is None or referrer is None or origin.get("sitemap"):  # robots.txt may name it
            return False
        page = self._index.row(referrer) or self._index.row(referrer, checks=True)
        if page is None:
            return False
        return page.cause in (None, Cause.REDIRECT_LOOP) or page.http_status in (404, 410)

    def _find_mixed_loops(self) -> None:
        """Find the loops of both pages and checks. The index has found the others."""
        for start in self._redirects if self._checks_links else ():
            hops = list(self._hops(start))
            if self._redirects.get(hops[-1]) == start and self._faults.keys().isdisjoint(hops):
                self._add(start, self._rows[start], Cause.REDIRECT_LOOP, "a redirect loop")

    def _excuse_cookie_loops(self) -> None:
        """Mark redirect loops that set a cookie as unchecked. They may work in a browser."""
        for start in self._cookie_setters:
            for url in self._hops(start) if start in self._faults else ():
                if url in self._faults:
                    self._add(url, self._faults[url].row, Cause.NOT_CHECKED, _COOKIE_LOOP)

    def _check_redirect_targets(self) -> None:
        for url, target in self._redirects.items() if self._checks_links else ():
            if is_local_file(target):
                error = f"a redirect to {_LOCAL_FILE}"
                self._add(url, self._rows[url], Cause.BAD_REDIRECT, error)
            elif (fragment := self._new_fragment.get(url)) and self._lacks(target, fragment):
                error = f"missing anchor, after a redirect to {target}#{unquote(fragment)}"
                self._add(url, self._rows[url], Cause.MISSING_ANCHOR, error)

    def _read_links(self, record: Record) -> None:
        if record["status"] == "REDIRECTION":  # it counts only if it is linked to
            return
        page, details = record["url"], self._details(record)
        is_html = record["status"] == "FETCHED" and record.get("content_type") == "text/html"
        self.pages_without_checks += bool(is_html and record.get("text") and not details)
        if details.get("over_limit"):
            self.pages_over_limit.append(page)
        for link in [*(record.get("outlinks") or ()), *details.get("resources", ())]:
            is_suspect = link in self._faults or link in self._redirects
            if is_suspect and link != record.get("redirect_to") and self._fault_of(link):
                self._sources[link].add(page)
        for link in details.get("malformed", ()):
            row = {"fetched_at": record["fetched_at"]}
            error = _LOCAL_FILE if is_local_file(link) else "malformed URL"
            self._add(link, row, Cause.MALFORMED_URL, error, source=page)
        for link, fragments in details.get("fragments", {}).items():
            for fragment in fragments:
                if self._lacks(link, fragment):
                    *_, end = self._hops(link)
                    url = f"{link}#{unquote(fragment)}"
                    self._add(url, self._rows[end], Cause.MISSING_ANCHOR, "missing anchor", page)

    def _lacks(self, link: str, fragment: str) -> bool:
        """Return whether the page that `link` leads to is known to lack the anchor."""
        *redirects, end = self._hops(link)
        if end not in self._anchors or any(url in self._new_fragment for url in redirects):
            return False
        # A browser escapes the fragment, and looks for it so and then unescaped.
        names = [fragment, quote(fragment, _KEPT_IN_FRAGMENTS), unquote(fragment)]
        if not self._anchors[end].isdisjoint(names):
            return False
        spellings = [f"{url}#{name}" for url in (link, end) for name in names]
        return not any(each.search(url) for each in self._ignored_anchors for url in spellings)

    def _add(self, url: str, row: Record, cause: Cause, error: str, source: str = "") -> None:
        own = {"url": url, "status": "ERROR", "error": error}
        self._faults[url] = _Fault(dict.fromkeys(BROKEN_FIELDS) | row | own, cause)
        if source:
            self._sources[url].add(source)

    def _hops(self, url: str) -> Iterator[str]:
        """Yield `url` and each URL that it redirects to in turn, once."""
        seen = set()
        while url not in seen:
            seen.add(url)
            yield url
            url = self._redirects.get(url, url)

    def _details(self, record: Record) -> Record:
        """Return the record's `link_check`. In an older folder it may be a user's field."""
        details = record.get(LINK_CHECK)
        return details if self._checks_links and isinstance(details, dict) else {}
