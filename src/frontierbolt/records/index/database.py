"""The index's SQLite file: its tables, and how it is opened, shared and rebuilt."""

import sqlite3
from collections.abc import Collection
from contextlib import suppress

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.index.update import update
from frontierbolt.records.store import RecordStore

# Raise the number when a table, or the way that a column is derived, changes.
_FILE_NAME = "records-1.db"

# A `place` is a file's id and an offset in it, as one number.
_TABLES = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE, size, identity, version,
    offset,    -- where the first line that has not been indexed begins
    lines,     -- how many come before it
    checksum,  -- of the bytes just before it
    is_whole   -- nothing comes after it
);
CREATE TABLE IF NOT EXISTS damage (place INTEGER PRIMARY KEY, line, problem);
CREATE TABLE IF NOT EXISTS field_lists (id INTEGER PRIMARY KEY, names UNIQUE);
CREATE TABLE IF NOT EXISTS visits (
    place INTEGER PRIMARY KEY, is_check, url, fetched_at, status, http_status, unchanged,
    redirect_to, has_cut_links, field_list, summary
);
CREATE INDEX IF NOT EXISTS visits_by_url ON visits (is_check, url, fetched_at);
CREATE TABLE IF NOT EXISTS urls (
    is_check, url, host, first_place, place, fetched_at, good_place, good_at, failed,
    redirect_to, loop_length, PRIMARY KEY (is_check, url)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS failures ON urls (is_check) WHERE failed;
CREATE INDEX IF NOT EXISTS redirects ON urls (is_check, redirect_to) WHERE redirect_to NOT NULL;
CREATE INDEX IF NOT EXISTS cut_links ON visits (is_check) WHERE has_cut_links;
"""


def open_snapshot(store: RecordStore, distrusted: Collection[str] = ()) -> sqlite3.Connection:
    """Bring the index up to date, and return a connection that sees no later change to it.

    The `distrusted` files are indexed again even if they look the same. If the index cannot be
    saved, as in a read-only folder or on a full disk, a temporary one is built.
    """
    with suppress(OSError, sqlite3.Error), store.lock("update"):
        path = str(store.cache / _FILE_NAME)
        try:
            return _updated(path, store, distrusted)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        _delete(store)
        return _updated(path, store, distrusted)
    return open_temporary(store)


def open_temporary(store: RecordStore) -> sqlite3.Connection:
    try:
        return _updated("", store, ())
    except sqlite3.Error as error:
        raise FrontierboltError(
            f"cannot index the records in {store.place}: {error}. Free some space there, or "
            "name another temporary folder in TMPDIR"
        ) from error


def discard(store: RecordStore) -> None:
    """Delete the index. Commands that have it open go on reading their snapshots."""
    with suppress(OSError), store.lock("update"):
        _delete(store)


def is_damage(error: sqlite3.Error) -> bool:
    """Return whether the index is at fault, and not its disk or its permissions."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    outside = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
    return code not in (*outside, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY)


def _delete(store: RecordStore) -> None:
    for suffix in "", "-wal", "-shm":
        (store.cache / (_FILE_NAME + suffix)).unlink(missing_ok=True)


def _updated(path: str, store: RecordStore, distrusted: Collection[str]) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            f"PRAGMA cache_size = -32000; BEGIN; {_TABLES}"
        )
        update(database, store, distrusted)  # one transaction, so a kill leaves the last state
        database.execute("COMMIT")
        database.execute("BEGIN")
        database.execute("SELECT count(*) FROM files").fetchone()  # starts the snapshot
    except BaseException:
        database.close()
        raise
    return database
