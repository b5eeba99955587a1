"""Reads the records in a folder or a bucket."""

from frontierbolt.records.index import RecordIndex


def latest_record(place, url):
    with RecordIndex.open(place) as index:
        return index.record(url)


def all_records(place):
    """Every page's record as it was written. A URL may appear more than once."""
    with RecordIndex.open(place) as index:
        yield from (index.read(row) for row in index.visit_rows() if not row.is_check)
