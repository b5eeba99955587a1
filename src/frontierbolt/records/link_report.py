"""Finds broken links in a crawl's page records and link-check records."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from frontierbolt.records.index import RecordIndex
from frontierbolt.schema import LINK_CHECK, ORIGIN, SETS_COOKIE, Record
from frontierbolt.status.causes import cause_of
from frontierbolt.status.outcome import Cause, Kind, kind_of

BROKEN_FIELDS = ("url", "status", "http_status", "error", "fetched_at")

_NOT_REQUESTED = (Cause.ROBOTS, Cause.PRIVATE_ADDRESS, Cause.NOT_CHECKED)
_COOKIE_LOOP = "not checked: the site redirects until it gets a cookie"


class _Fault(NamedTuple):
    row: Record
    cause: Cause

    @property
    def is_unchecked(self) -> bool:
        return self.cause in _NOT_REQUESTED or self.row["http_status"] == 429


class LinkReport:
    """Lists the `broken` links, and the `unchecked` ones, which could not be tested.

    Each is a row with `linked_from`. A URL whose last link has been removed is in neither list.
    Without `checks_links`, only the pages' own failures are known, and all count as broken.
    Two passes avoid storing who links to good URLs.
    """

    def __init__(self, index: RecordIndex, *, checks_links: bool = True) -> None:
        self.pages_without_checks = 0  # crawled before link checking was turned on
        self._index = index
        self._checks_links = checks_links
        self._faults: dict[str, _Fault] = {}
        self._redirects: dict[str, str] = {}  # including those in loops
        self._rows: dict[str, Record] = {}  # of the redirects, and of the pages with anchors
        self._anchors: dict[str, set[str]] = {}
        self._new_fragment: set[str] = set()  # the redirects that replace a link's fragment
        self._cookie_setters: list[str] = []  # external redirects that set a cookie
        self._linked: set[str] = set()  # the faults and redirects that something leads to
        self._sources: defaultdict[str, set[str]] = defaultdict(set)

        roots = self._read_results()
        self._find_mixed_loops()
        self._excuse_cookie_loops()
        for url in roots:
            self._linked.update(self._hops(url))
        for record in index.records() if checks_links or self._faults else ():
            self._read_links(record)

        self.broken: list[Record] = []
        self.unchecked: list[Record] = []
        for url in sorted(self._linked.intersection(self._faults)):
            fault = self._faults[url]
            rows = self.unchecked if checks_links and fault.is_unchecked else self.broken
            rows.append(fault.row | {"linked_from": sorted(self._sources[url])})

    def _results(self) -> Iterator[Record]:
        """Yield the latest result of each URL. A page's record overrides a check's."""
        index = self._index
        if not self._checks_links:
            yield from (row.summary for row in index.rows())
            return
        yield from index.records()
        yield from (index.read(row) for row in index.rows(checks=True) if not index.has(row.url))

    def _read_results(self) -> list[str]:
        """Note the faults, redirects and anchors. Return the URLs that count without a link."""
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
                    self._new_fragment.add(url)
                if record.get(SETS_COOKIE) and kind_of(record) is Kind.CHECK:
                    self._cookie_setters.append(url)
            elif "anchors" in details and not record.get("truncated"):
                self._anchors[url], self._rows[url] = set(details["anchors"]), row
            if (cause or target) and not self._needs_a_link(record):
                roots.append(url)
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

    def _read_links(self, record: Record) -> None:
        page, details = record["url"], self._details(record)
        is_html = record["status"] == "FETCHED" and record.get("content_type") == "text/html"
        self.pages_without_checks += bool(is_html and record.get("text") and not details)
        for link in [*(record.get("outlinks") or ()), *details.get("resources", ())]:
            if link in self._faults or link in self._redirects:
                hops = list(self._hops(link))
                if link != record.get("redirect_to"):  # a redirect counts only if it is linked to
                    self._linked.update(hops)
                if fault := next((url for url in hops if url in self._faults), None):
                    self._sources[fault].add(page)
        for link in details.get("malformed", ()):
            row = {"fetched_at": record["fetched_at"]}
            self._add(link, row, Cause.MALFORMED_URL, "malformed URL", source=page)
        for link, fragments in details.get("fragments", {}).items():
            self._check_fragments(page, link, fragments)

    def _check_fragments(self, page: str, link: str, fragments: list[str]) -> None:
        *redirects, end = self._hops(link)
        if end not in self._anchors or self._new_fragment.intersection(redirects):
            return
        for fragment in fragments:
            if self._anchors[end].isdisjoint([fragment, unquote(fragment)]):
                url = f"{end}#{unquote(fragment)}"
                self._add(url, self._rows[end], Cause.MISSING_ANCHOR, "missing anchor", source=page)

    def _add(self, url: str, row: Record, cause: Cause, error: str, source: str = "") -> None:
        own = {"url": url, "status": "ERROR", "error": error}
        self._faults[url] = _Fault(dict.fromkeys(BROKEN_FIELDS) | row | own, cause)
        if source:
            self._linked.add(url)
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
