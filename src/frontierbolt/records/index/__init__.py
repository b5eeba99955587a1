"""The index of a crawl's records: a SQLite cache that every reader goes through.

The records are the truth. Opening the index first adds whatever the files have gained, so a crawl
spends nothing on it. It is rebuilt if it is missing or damaged, and may be deleted at any time.
"""

from frontierbolt.records.index.queries import IndexedFile, RecordIndex, Row

__all__ = ["IndexedFile", "RecordIndex", "Row"]
