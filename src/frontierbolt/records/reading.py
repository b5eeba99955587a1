"""Reads a store's records in one call. For more than one question, open its `RecordIndex`."""

from collections.abc import Iterator
from pathlib import Path

from frontierbolt.records.index import RecordIndex
from frontierbolt.schema import Record


def latest_records(place: str | Path) -> Iterator[Record]:
    """Yield the latest record of each page, in file order."""
    with RecordIndex.open(place) as index:
        yield from index.records()


def has_body(record: Record) -> bool:
    """Return whether the page was downloaded, even if it then could not be parsed."""
    return 200 <= (record.get("http_status") or 0) < 300
