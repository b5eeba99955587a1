"""Chooses which of a folder's records to export."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from frontierbolt.parse.hashing import hash_of_text
from frontierbolt.records.changes import find_changes
from frontierbolt.records.link_report import BROKEN_FIELDS, LinkReport
from frontierbolt.records.reading import Record, all_records, latest_records
from frontierbolt.settings.content import CONTENT_FIELDS, MAIN_FIELDS, REVISIT_FIELDS


@dataclass(frozen=True)
class Selection:
    """The latest record of each URL in `pages`, filtered. Each iteration reads the files again."""

    pages: Path
    broken: bool = False
    match: re.Pattern[str] | None = None
    unique: bool = False
    checks_links: bool = False  # the crawl did, so more is known about what is broken
    changed: bool = False
    since: str | None = None  # when the latest run began

    @cached_property
    def link_report(self) -> LinkReport:
        return LinkReport(self.pages)

    def __iter__(self) -> Iterator[Record]:
        if not self.unique:
            return self._matching()
        duplicates = _duplicates(self._matching())
        return (record for record in self._matching() if record["url"] not in duplicates)

    def columns(self) -> list[str]:
        """Return the standard columns, then every other field that some record has."""
        return ["change", *self._record_columns()] if self.changed else self._record_columns()

    def _record_columns(self) -> list[str]:
        if self.broken:
            return [*BROKEN_FIELDS, "linked_from"]
        names = {name for record in all_records(self.pages) for name in record}
        others = sorted(names.difference(MAIN_FIELDS, CONTENT_FIELDS, REVISIT_FIELDS))
        return [*MAIN_FIELDS, *others, *(name for name in CONTENT_FIELDS if name in names)]

    def matches(self, record: Record) -> bool:
        return self.match is None or bool(self.match.search(record["url"]))

    def _matching(self) -> Iterator[Record]:
        records = filter(self.matches, self._records())
        if not self.changed:
            return records
        changes = find_changes(self.pages, self.since)
        return (
            each | {"change": changes[each["url"]]} for each in records if each["url"] in changes
        )

    def _records(self) -> Iterable[Record]:
        if not self.broken:
            return latest_records(self.pages)
        return self.link_report.broken if self.checks_links else _broken(self.pages)


def _duplicates(records: Iterable[Record]) -> set[str]:
    """Return the URLs to leave out: for each content, all but the canonical or the shallowest."""
    copies: dict[str, list[tuple[int, str, object]]] = {}
    for record in records:
        if content := _content_hash(record):
            copy = record.get("depth") or 0, record["url"], record.get("canonical")
            copies.setdefault(content, []).append(copy)
    duplicates: set[str] = set()
    for group in copies.values():
        canonical = {target for _, _, target in group if isinstance(target, str)}
        ranked = sorted(
            (url not in canonical, depth, url.count("/"), len(url), url) for depth, url, _ in group
        )
        duplicates.update(rank[-1] for rank in ranked[1:])
    return duplicates


def _content_hash(record: Record) -> str | None:
    if "content_hash" not in record and record.get("text"):  # from an earlier release
        return hash_of_text(record.get("title"), record["text"])
    return str(record["content_hash"]) if record.get("content_hash") else None


def _broken(pages: Path) -> Iterator[Record]:
    """Yield each failed URL with the pages that link to it. Two passes keep memory small."""
    failed: dict[str, Record] = {}
    redirects: dict[str, str] = {}
    for record in latest_records(pages):
        if record["status"] == "ERROR":
            failed[record["url"]] = {name: record.get(name) for name in BROKEN_FIELDS}
        elif record.get("redirect_to"):
            redirects[record["url"]] = record["redirect_to"]

    # A link that redirects to a failed URL is broken too.
    ends = {url: _last_hop(url, redirects) for url in [*failed, *redirects]}
    sources: dict[str, list[str]] = {url: [] for url in failed}
    for record in latest_records(pages) if failed else ():
        for end in {ends.get(link, "") for link in record.get("outlinks") or ()}:
            if end in sources:
                sources[end].append(record["url"])
    for url in sorted(failed):
        yield failed[url] | {"linked_from": sorted(sources[url])}


def _last_hop(url: str, redirects: dict[str, str]) -> str:
    """Follow redirects to their end. There is one, because the URLs in a loop are errors."""
    while url in redirects:
        url = redirects[url]
    return url
