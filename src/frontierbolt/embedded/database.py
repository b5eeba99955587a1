"""The frontier's file: its schema, its version, and how it is opened."""

import shlex
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from frontierbolt.errors import FrontierboltError

APPLICATION_ID = int.from_bytes(b"FBlt")

# Users keep these files. A change to the schema needs a new version, and a migration to it.
VERSION = 1

_SCHEMA = f"""
BEGIN;

CREATE TABLE frontier (active INTEGER NOT NULL);  -- one row; 0 while paused
INSERT INTO frontier VALUES (1);

CREATE TABLE queues (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    crawl         TEXT NOT NULL,
    key           TEXT NOT NULL,
    scheduled     INTEGER NOT NULL DEFAULT 0,  -- its urls with due > 0
    completed     INTEGER NOT NULL DEFAULT 0,  -- its urls with due = 0
    delay         INTEGER,                     -- seconds; NULL for the server's default
    blocked_until INTEGER NOT NULL DEFAULT 0,
    crawl_limit   INTEGER NOT NULL DEFAULT 0,  -- 0 for none
    UNIQUE (crawl, key)
);

CREATE TABLE urls (
    id       INTEGER PRIMARY KEY,  -- rises in order of discovery
    queue    INTEGER NOT NULL,     -- queues.id
    url      TEXT NOT NULL,
    due      INTEGER NOT NULL,     -- epoch seconds; 0 once completed
    created  INTEGER NOT NULL,     -- epoch seconds
    metadata BLOB NOT NULL,        -- a serialised URLInfo in which only `metadata` is set
    UNIQUE (queue, url)
);

CREATE INDEX schedule ON urls (queue, due) WHERE due > 0;

PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};

COMMIT;
"""

_TUNING = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;         -- a commit returns once it is on the disk
PRAGMA fullfsync = ON;             -- which on macOS takes more than fsync
PRAGMA cache_size = -65536;        -- KiB
PRAGMA wal_autocheckpoint = 8192;  -- pages; busy ones are then copied once for many commits
"""

# Long enough for a server that has just been killed to release the file.
_LOCK_TIMEOUT_SECONDS = 2.0


def connect(path: Path) -> sqlite3.Connection:
    """Open or create a frontier's file, and lock it until it is closed."""
    try:
        with ExitStack() as on_error:
            db = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
            on_error.callback(db.close)
            # Leases and counters are held in memory, so a second server would contradict this one.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            is_new = _check_format(db, path)
            db.executescript(_TUNING)
            db.executescript(_SCHEMA if is_new else "BEGIN EXCLUSIVE; COMMIT")
            on_error.pop_all()
            return db
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise FrontierboltError(f"{path} is in use by another process") from error
        raise FrontierboltError(
            f"cannot open the frontier in {path}: {explain(error, path)}"
        ) from error


def explain(error: sqlite3.Error, path: Path) -> str:
    """Return SQLite's message, and what to do about it if that is known."""
    # SQLite reports a full disk only for ENOSPC. A quota or a size limit shows as a write error.
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR_WRITE:
        return f"{error} (is the disk full?)"
    if _is_damage(error) and path.with_name("crawl.json").exists():
        command = f"frontierbolt crawl --refresh --dir {shlex.quote(str(path.parent))}"
        return f"{error}. `{command}` rebuilds it from the records"
    return str(error)


def move_if_damaged(path: Path) -> Path | None:
    """Check a file that no server has open. If it is damaged, rename it and return the new path."""
    if not path.is_file():
        return None
    try:
        with closing(sqlite3.connect(path)) as db:
            if db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
                return None
    except sqlite3.Error as error:
        if not _is_damage(error):
            return None  # the server will report it
    moved = path.replace(f"{path}.damaged")
    with suppress(FileNotFoundError):
        Path(f"{path}-wal").replace(f"{moved}-wal")
    return moved


def _is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _check_format(db: sqlite3.Connection, path: Path) -> bool:
    """Return whether the file is empty. Raise if this release must not write to it."""
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if application != APPLICATION_ID:
        if application or db.execute("SELECT 1 FROM sqlite_master").fetchall():
            raise FrontierboltError(f"{path} is another program's database, not a frontier")
        return True
    if version > VERSION:
        raise FrontierboltError(
            f"{path} is a frontier of format {version}, and this release reads up to format "
            f"{VERSION}: upgrade frontierbolt"
        )
    return False
