"""Chooses which of a folder's records to export."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from frontierbolt.patterns import Pattern
from frontierbolt.records.changes import find_changes
from frontierbolt.records.fingerprint import Fingerprint, variant_key
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.link_report import BROKEN_FIELDS, LinkReport
from frontierbolt.records.visits import before_and_after
from frontierbolt.schema import FIELDS, Record, default_columns
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.status.outcome import Cause


@dataclass(frozen=True)
class Selection:
    """The latest record of each URL, filtered. Each iteration reads the records again."""

    index: RecordIndex
    broken: bool = False
    match: Pattern | None = None
    unique: bool = False
    checks_links: bool = False  # the crawl did, so more is known about what is broken
    changed: bool = False
    since: str | None = None  # when the latest run began
    last_good: bool = False
    link_settings: LinkCheckSettings | None = None

    @cached_property
    def link_report(self) -> LinkReport:
        return LinkReport(self.index, checks_links=self.checks_links, settings=self.link_settings)

    def __iter__(self) -> Iterator[Record]:
        if not self.unique:
            return self._matching()
        return (record for record in self._matching() if record["url"] not in self._left_out)

    def columns(self) -> list[str]:
        """Return the standard columns, then every other field that some record has."""
        if self.broken:
            columns = [*BROKEN_FIELDS, "linked_from"]
        else:
            columns = default_columns(self.index.field_names())
        return ["change", *columns] if self.changed else columns

    def optional_columns(self) -> list[str]:
        """Return the names that a user may ask for even if no record has them."""
        return [] if self.broken else list(FIELDS)

    def matches(self, record: Record) -> bool:
        return self.match is None or self.match.search(record["url"])

    def is_gone(self, url: str) -> bool:
        """Return whether a matching page has left the site, or may no longer be kept.

        A passing failure changes nothing: the visit before it decides.
        """
        row = self.index.row(url)
        if row is None or not self.matches(row.summary):
            return False
        if row.cause is Cause.ROBOTS:
            return True
        _, now = before_and_after(self.index.history(url), None)
        if now is None:
            return False
        record = self.index.read(next(self.index.visit_rows([now.place])))
        return now.is_gone or bool(record.get("redirect_to") or record.get("noindex"))

    @cached_property
    def _changes(self) -> dict[str, str]:
        return find_changes(self.index, self.since)

    @cached_property
    def _left_out(self) -> set[str]:
        return _duplicates(self._matching())

    def _matching(self) -> Iterator[Record]:
        if not self.broken:
            rows = self.index.rows(last_good=self.last_good)
            records = (self.index.read(row) for row in rows if self._wants(row.summary))
        else:
            records = (record for record in self.link_report.broken if self._wants(record))
        if not self.changed:
            return records
        return (record | {"change": self._changes[record["url"]]} for record in records)

    def _wants(self, record: Record) -> bool:
        return self.matches(record) and (not self.changed or record["url"] in self._changes)


def _duplicates(records: Iterable[Record]) -> set[str]:
    """Return the URLs to leave out: all copies or variants but the canonical or the shallowest."""
    pages: list[tuple[int, str, set[str]]] = []
    canonical: set[str] = set()
    for record in records:
        if keys := set(filter(None, [Fingerprint.of(record).duplicate_key, variant_key(record)])):
            pages.append((record.get("depth") or 0, record["url"], keys))
            canonical.add(str(record.get("canonical")))

    def rank(page: tuple[int, str, set[str]]) -> tuple[object, ...]:
        depth, url, _ = page
        return url not in canonical, depth, url.count("/"), len(url), url

    duplicates: set[str] = set()
    seen: set[str] = set()
    for _, url, keys in sorted(pages, key=rank):
        if not seen.isdisjoint(keys):
            duplicates.add(url)
        seen |= keys
    return duplicates
