"""Reads a store's records in one call. For more than one question, open its `RecordIndex`."""

from collections.abc import Iterator
from pathlib import Path

from frontierbolt.records.index import RecordIndex
from frontierbolt.schema import Record, is_unchanged

__all__ = ["Record", "is_unchanged"]


def latest_records(place: str | Path) -> Iterator[Record]:
    """Yield the latest record of each page, in file order."""
    with RecordIndex.open(place) as index:
        yield from index.records()


def latest_record(place: str | Path, url: str) -> Record | None:
    with RecordIndex.open(place) as index:
        return index.record(url)


def all_records(place: str | Path) -> Iterator[Record]:
    """Yield every page's record as it was written. A URL may appear more than once."""
    with RecordIndex.open(place) as index:
        yield from (index.read(row) for row in index.visit_rows() if not row.is_check)


def has_body(record: Record) -> bool:
    """Return whether the page was downloaded, even if it then could not be parsed."""
    return 200 <= (record.get("http_status") or 0) < 300
