"""Finds broken links in a crawl's page records and link-check records."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from frontierbolt.records.lines import CHECKS_FOLDER
from frontierbolt.records.reading import Record, latest_records
from frontierbolt.schema import LINK_CHECK
from frontierbolt.status.checks import NOT_CHECKED, SETS_COOKIE

BROKEN_FIELDS = ("url", "status", "http_status", "error", "fetched_at")

_NOT_REQUESTED = ("robots.txt:", "private address:", f"{NOT_CHECKED}:")  # error prefixes


class LinkReport:
    """Lists the `broken` links, and the `unchecked` ones, which could not be tested.

    Each is a row with `linked_from`. Two passes avoid storing who links to good URLs.
    """

    def __init__(self, pages: Path) -> None:
        self.pages_without_checks = 0  # crawled before link checking was turned on
        self._pages = pages
        self._results: dict[str, Record] = {}
        self._redirects: dict[str, str] = {}
        self._new_fragment: set[str] = set()  # the redirects that replace a link's fragment
        self._cookie_setters: list[str] = []  # external redirects that set a cookie
        self._loops: dict[str, str] = {}  # redirects that are errors
        self._anchors: dict[str, set[str]] = {}
        self._rows: dict[str, Record] = {}
        self._sources: dict[str, set[str]] = {}
        self._read_results()
        self._excuse_cookie_loops()
        self._read_links()
        rows: list[Record] = [
            row | {"linked_from": sorted(self._sources.get(url, ()))}
            for url, row in sorted(self._rows.items())
        ]
        self.broken = [row for row in rows if not _is_unchecked(row)]
        self.unchecked = [row for row in rows if _is_unchecked(row)]

    def _read_results(self) -> None:
        for record in chain(
            latest_records(self._pages), latest_records(self._pages / CHECKS_FOLDER)
        ):
            url, details = record["url"], record.get(LINK_CHECK, {})
            if url in self._results:  # the page record overrides the link check
                continue
            self._results[url] = {name: record.get(name) for name in BROKEN_FIELDS}
            if record.get(SETS_COOKIE):
                self._cookie_setters.append(url)
            if record["status"] == "ERROR":
                self._rows[url] = self._results[url]
                if record.get("redirect_to"):
                    self._loops[url] = record["redirect_to"]
            elif record.get("redirect_to"):
                self._redirects[url] = record["redirect_to"]
                if record["status"] == "REDIRECTION" and details.get("fragments"):
                    self._new_fragment.add(url)
            elif "anchors" in details and not record.get("truncated"):
                self._anchors[url] = set(details["anchors"])

    def _excuse_cookie_loops(self) -> None:
        """Mark redirect loops that set a cookie as unchecked. They may work in a browser."""
        for start in self._cookie_setters:
            url: str | None = start
            while url in self._rows:
                self._rows[url]["error"] = (
                    f"{NOT_CHECKED}: the site redirects until it gets a cookie"
                )
                url = self._loops.pop(url, None)

    def _read_links(self) -> None:
        for record in latest_records(self._pages):
            page, details = record["url"], record.get(LINK_CHECK, {})
            is_html = record["status"] == "FETCHED" and record.get("content_type") == "text/html"
            self.pages_without_checks += bool(is_html and record.get("text") and not details)
            for link in [*(record.get("outlinks") or ()), *details.get("resources", ())]:
                *_, end = self._hops(link)
                if end in self._rows:
                    self._sources.setdefault(end, set()).add(page)
            for link in details.get("malformed", ()):
                self._add(link, page, "malformed URL", {"fetched_at": record["fetched_at"]})
            for link, fragments in details.get("fragments", {}).items():
                self._check_fragments(page, link, fragments)

    def _check_fragments(self, page: str, link: str, fragments: list[str]) -> None:
        *redirects, end = self._hops(link)
        if end not in self._anchors or self._new_fragment.intersection(redirects):
            return
        for fragment in fragments:
            if self._anchors[end].isdisjoint([fragment, unquote(fragment)]):
                self._add(f"{end}#{unquote(fragment)}", page, "missing anchor", self._results[end])

    def _add(self, url: str, page: str, error: str, result: Record) -> None:
        own = {"url": url, "status": "ERROR", "error": error}
        self._rows[url] = dict.fromkeys(BROKEN_FIELDS) | result | own
        self._sources.setdefault(url, set()).add(page)

    def _hops(self, url: str) -> Iterator[str]:
        """Yield `url` and each URL that it redirects to in turn. A loop becomes a broken link."""
        seen = set()
        while url in self._redirects and url not in seen:
            seen.add(url)
            yield url
            url = self._redirects[url]
        if url in seen:  # a loop across pages and checks, which `latest_records` misses
            self._rows[url] = self._results[url] | {"status": "ERROR", "error": "a redirect loop"}
        yield url


def _is_unchecked(row: Record) -> bool:
    return row["http_status"] == 429 or (row["error"] or "").startswith(_NOT_REQUESTED)
