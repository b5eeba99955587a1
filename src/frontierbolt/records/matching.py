"""Finds the record that each response in the WARC files belongs to."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta

from frontierbolt.parse.urls import normalise
from frontierbolt.records.archive import ArchivedResponse, read_responses
from frontierbolt.records.index import RecordIndex, Row
from frontierbolt.records.reading import has_body

_ROUNDING = timedelta(milliseconds=2)
_LONGEST_FETCH = timedelta(hours=1)


def responses_with_rows(
    index: RecordIndex, notice: Callable[[str], None]
) -> Iterator[tuple[ArchivedResponse, Row]]:
    """Yield each response that has a record with a body, and that visit's row.

    A response has no record if the crawl was killed before writing it, or if `compact` dropped it.
    A response names the time of its record. An older one does not, so it gets the first record
    after its own date, unless a later response also would. A first pass finds those.
    """
    spellings = defaultdict(list)  # WARC files use the normalised form
    for row in index.rows():
        if (normalised := normalise(row.url)) != row.url:
            spellings[normalised].append(row.url)

    def row_of(response: ArchivedResponse) -> Row | None:
        earliest = response.record_time or _as_fetch_time(response.date - _ROUNDING)
        latest = response.record_time or _as_fetch_time(response.date + _LONGEST_FETCH)
        urls = [response.url, *spellings.get(response.url, ())]
        rows = filter(None, (index.visit_between(url, earliest, latest) for url in urls))
        return min(rows, key=lambda row: row.fetched_at, default=None)

    with closing(sqlite3.connect("", check_same_thread=False)) as dates:  # on disk, if it is large
        dates.execute("CREATE TABLE dates (url, fetched_at, date, UNIQUE (url, fetched_at, date))")
        for response in read_responses(index.store, lambda _: None, older_only=True):
            if found := row_of(response):
                dates.execute("REPLACE INTO dates VALUES (?, ?, ?)", _key(found, response))
        later = "SELECT 1 FROM dates WHERE url = ? AND fetched_at = ? AND date > ?"
        for response in read_responses(index.store, notice):
            found = row_of(response)
            if found is None or dates.execute(later, _key(found, response)).fetchone():
                continue
            if has_body(found.summary):
                yield response, found


def _key(row: Row, response: ArchivedResponse) -> tuple[str, str, float]:
    return row.url, row.fetched_at, response.date.timestamp()


def _as_fetch_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
