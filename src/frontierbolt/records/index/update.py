"""Brings the index's tables into line with the files of records."""

import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import groupby
from sqlite3 import Connection
from typing import IO, Any

import msgspec

from frontierbolt.parse.links.scope import Drop
from frontierbolt.records import visits
from frontierbolt.records.decoding import DamagedLineError, decode_record
from frontierbolt.records.store import (
    RecordStore,
    StoredFile,
    UnreadableFileError,
    holds_checks,
    is_gzipped,
    whole_lines,
)
from frontierbolt.records.visits import Visit
from frontierbolt.schema import CAUSE, ORIGIN, SPARE_CAUSE, Record, is_unchanged
from frontierbolt.status.keys import host_of, normalise_host

OFFSET_BITS = 40  # a place is `file id << OFFSET_BITS | offset`

# What the index keeps of each record, so that planning a run reads no file.
SUMMARY_FIELDS = (
    *("status", "http_status", "redirect_to", "error", CAUSE, SPARE_CAUSE),
    *("depth", "referrer", "validators", ORIGIN),
)
# Each URL's visits, the oldest first. Of two at the same time, the later in the files is newer.
HISTORIES = f"""
    SELECT is_check, url, redirect_to, place, fetched_at, status, http_status, unchanged
    FROM {{source}} CROSS JOIN files ON files.id = place >> {OFFSET_BITS} WHERE {{condition}}
    ORDER BY is_check, url, fetched_at, name, place
"""

_CHECKED_BYTES = 4096


@dataclass
class _Progress:
    """How much of a file has been indexed."""

    offset: int = 0
    lines: int = 0
    checksum: int = 0
    is_whole: bool = False


def update(database: Connection, store: RecordStore, distrusted: Collection[str]) -> None:
    """Index what is new, and forget what is gone. Call it inside a transaction."""
    database.execute("CREATE TEMP TABLE stale (is_check, url, PRIMARY KEY (is_check, url))")
    before = database.total_changes
    while True:
        with suppress(FileNotFoundError):  # `compact` has moved a file's records, so list again
            _Indexer(database, store).add_files(distrusted)
            break
    if database.total_changes > before:
        _summarise_stale_urls(database)
        _mark_loops(database)
    database.execute("DROP TABLE stale")


class _Indexer:
    """Updates the visits, and lists in `stale` the URLs whose visits have changed."""

    def __init__(self, database: Connection, store: RecordStore) -> None:
        self._database = database
        self._store = store
        self._field_lists: dict[tuple[str, ...], int] = {}

    def add_files(self, distrusted: Collection[str]) -> None:
        listed = {file.name: file for file in self._store.files()}
        for number, *values in self._database.execute("SELECT * FROM files").fetchall():
            old, progress = StoredFile(*values[:4]), _Progress(*values[4:])
            new = None if old.name in distrusted else listed.get(old.name)
            if new == old:
                del listed[old.name]
            elif new and self._has_only_grown(old, new, progress):
                self._read(number, listed.pop(old.name), progress)
            else:
                self._forget(number)
        for file in listed.values():
            (last,) = self._database.execute("SELECT coalesce(max(id), 0) FROM files").fetchone()
            self._read(last + 1, file, _Progress())

    def _has_only_grown(self, old: StoredFile, new: StoredFile, progress: _Progress) -> bool:
        if new.identity != old.identity or new.size <= old.size or is_gzipped(new.name):
            return False
        with suppress(UnreadableFileError), self._store.open(new.name) as file:
            return _checksum(file, progress.offset) == progress.checksum
        return False

    def _forget(self, number: int) -> None:
        self._mark_stale(number, 0)
        for table in "visits", "damage":
            self._database.execute(
                f"DELETE FROM {table} WHERE place BETWEEN ? AND ?", _places(number, 0)
            )
        self._database.execute("DELETE FROM files WHERE id = ?", [number])

    def _read(self, number: int, stored: StoredFile, progress: _Progress) -> None:
        start, progress.is_whole = progress.offset, False
        try:
            with self._store.open(stored.name) as file:
                file.seek(start)
                self._database.executemany(
                    "INSERT INTO visits VALUES (?,?,?,?,?,?,?,?,?,?,?)",
                    self._visits(number, holds_checks(stored.name), file, progress),
                )
                progress.is_whole = file.tell() == progress.offset
                if not is_gzipped(stored.name):
                    progress.checksum = _checksum(file, progress.offset)
        except UnreadableFileError as error:
            self._note_damage(number, progress, f"and all after it ({error})")
        self._mark_stale(number, start)
        self._database.execute(
            "REPLACE INTO files VALUES (?,?,?,?,?,?,?,?,?)", (number, *stored, *astuple(progress))
        )

    def _visits(
        self, number: int, is_check: bool, file: IO[bytes], progress: _Progress
    ) -> Iterator[tuple[Any, ...]]:
        for line in whole_lines(file):
            try:
                if not line.isspace():
                    place = number << OFFSET_BITS | progress.offset
                    yield place, is_check, *self._columns(decode_record(line))
            except DamagedLineError as error:
                self._note_damage(number, progress, f"which is not a record ({error})")
            progress.offset += len(line)
            progress.lines += 1

    def _columns(self, record: Record) -> tuple[Any, ...]:
        dropped = record.get("dropped")
        return (
            record["url"],
            record["fetched_at"],
            record["status"],
            record["http_status"],
            is_unchanged(record),
            record.get("redirect_to") or None,
            isinstance(dropped, dict) and Drop.TRAP in dropped,
            self._field_list(tuple(record)),
            msgspec.json.encode({name: record[name] for name in SUMMARY_FIELDS if name in record}),
        )

    def _field_list(self, names: tuple[str, ...]) -> int:
        if names not in self._field_lists:
            (self._field_lists[names],) = self._database.execute(
                "INSERT INTO field_lists (names) VALUES (?)"
                " ON CONFLICT (names) DO UPDATE SET id = id RETURNING id",
                [msgspec.json.encode(names)],
            ).fetchone()
        return self._field_lists[names]

    def _note_damage(self, number: int, progress: _Progress, problem: str) -> None:
        place = number << OFFSET_BITS | progress.offset
        self._database.execute(
            "REPLACE INTO damage VALUES (?,?,?)", (place, progress.lines + 1, problem)
        )

    def _mark_stale(self, number: int, start: int) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO stale SELECT is_check, url FROM visits"
            " WHERE place BETWEEN ? AND ?",
            _places(number, start),
        )


def by_url(rows: Iterable[Any]) -> Iterator[tuple[bool, str, list[Visit], dict[int, str | None]]]:
    """Group the rows of `HISTORIES`. Each URL also comes with where each visit redirected to."""
    for (is_check, url), group in groupby(rows, key=lambda row: row[:2]):
        own = list(group)
        yield is_check, url, [Visit(*row[3:]) for row in own], {row[3]: row[2] for row in own}


def _summarise_stale_urls(database: Connection) -> None:
    def summaries() -> Iterator[tuple[Any, ...]]:
        source = "stale CROSS JOIN visits USING (is_check, url)"
        rows = database.execute(HISTORIES.format(source=source, condition="true"))
        for is_check, url, history, redirects in by_url(rows):
            now, good = visits.current(history), visits.last_good(history)
            yield (
                *(is_check, url, normalise_host(host_of(url)), history[0].place),
                *(now.record.place, now.confirmed.fetched_at),
                *((good.record.place, good.confirmed.fetched_at) if good else (None, None)),
                *(now.record.status == "ERROR", redirects[now.record.place]),
            )

    database.execute("DELETE FROM urls WHERE (is_check, url) IN (SELECT * FROM stale)")
    database.executemany("INSERT INTO urls VALUES (?,?,?,?,?,?,?,?,?,?,NULL)", summaries())


def _mark_loops(database: Connection) -> None:
    """Make each redirect in a loop a failure. The parser cannot: it sees one URL at a time."""
    database.execute(
        "UPDATE urls INDEXED BY failures SET loop_length = NULL,"
        " failed = (SELECT status = 'ERROR' FROM visits WHERE visits.place = urls.place)"
        " WHERE failed AND loop_length"
    )
    for is_check in False, True:
        redirects = database.execute(
            "SELECT url, redirect_to FROM urls INDEXED BY redirects"
            " WHERE is_check = ? AND redirect_to NOT NULL",
            [is_check],
        )
        database.executemany(
            "UPDATE urls SET failed = true, loop_length = ? WHERE is_check = ? AND url = ?",
            ((len(loop), is_check, url) for loop in _loops(dict(redirects)) for url in loop),
        )


def _loops(redirects: dict[str, str]) -> Iterator[list[str]]:
    """Yield the URLs of each redirect loop. Empties `redirects`."""
    for url in list(redirects):
        chain = []
        while url in redirects:
            chain.append(url)
            url = redirects.pop(url)
        if url in chain:
            yield chain[chain.index(url) :]


def _places(number: int, start: int) -> tuple[int, int]:
    """Return the first and the last place of a file, from the offset `start` on."""
    return number << OFFSET_BITS | start, (number + 1 << OFFSET_BITS) - 1


def _checksum(file: IO[bytes], end: int) -> int:
    start = file.seek(max(end - _CHECKED_BYTES, 0))
    return zlib.crc32(file.read(end - start))
