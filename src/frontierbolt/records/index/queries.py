"""What readers can ask the index."""

import logging
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.links.scope import Drop
from frontierbolt.records.decoding import DamagedLineError, decode_record
from frontierbolt.records.index import database
from frontierbolt.records.index.update import HISTORIES, OFFSET_BITS, by_url
from frontierbolt.records.places import open_store
from frontierbolt.records.store import RecordStore, StoredFile, UnreadableFileError
from frontierbolt.records.visits import Visit
from frontierbolt.schema import CAUSE, DATA, ORIGIN, SPARE_CAUSE, Record
from frontierbolt.status.causes import cause_of
from frontierbolt.status.outcome import Cause, as_error
from frontierbolt.text import counted

logger = logging.getLogger(__name__)

_DAMAGE_SHOWN = 10
_MAX_REOPENINGS = 3
_ROWS = f"""
    SELECT urls.url, urls.is_check, host, {{time}}, {{loop}}, summary,
        visits.place = first_place, name, visits.place & {2**OFFSET_BITS - 1}, visits.fetched_at
    FROM {{tables}} CROSS JOIN files ON files.id = visits.place >> {OFFSET_BITS}
    WHERE {{condition}} ORDER BY name, visits.place
"""
_VISITS = f"""
    SELECT url, is_check, '', fetched_at, NULL, summary, false,
        name, place & {2**OFFSET_BITS - 1}, fetched_at
    FROM visits CROSS JOIN files ON files.id = place >> {OFFSET_BITS}
"""
_LAST_GOOD = "failed AND good_place"


class IndexedFile(NamedTuple):
    stored: StoredFile
    length: int  # of its whole lines, decompressed
    lines: int
    is_whole: bool  # nothing comes after them


class Place(NamedTuple):
    """Where a record is, and its own time, which confirms that it is still there."""

    file: str
    offset: int
    fetched_at: str


class Row(NamedTuple):
    """What the index knows about a URL, without reading its record."""

    url: str
    is_check: bool
    host: str
    summary: Record  # the record, cut down to its URL, its time and `SUMMARY_FIELDS`
    place: Place
    loop_length: int | None  # of the redirect loop that the URL is part of
    is_first: bool  # the record is the URL's oldest

    @property
    def status(self) -> str:
        return str(self.summary["status"])

    @property
    def http_status(self) -> int | None:
        return self.summary.get("http_status")

    @property
    def cause(self) -> Cause | None:
        return cause_of(self.summary)

    @property
    def fetched_at(self) -> str:
        return str(self.summary["fetched_at"])

    @property
    def redirect_to(self) -> str | None:
        return self.summary.get("redirect_to")


class RecordIndex:
    """The records of a store, as they were when it was opened. No method holds them all at once.

    A URL's record is its latest. If that is a 304, it is the last full record, with the time of
    the 304. A redirect that is part of a loop is an ERROR. Pages and link checks are kept apart:
    `checks=True` selects the checks.
    """

    def __init__(self, store: RecordStore, distrusted: Collection[str] = ()) -> None:
        self.store = store
        self._database = database.open_snapshot(store, distrusted)
        self._open_files: dict[str, IO[bytes]] = {}  # at most one
        self._closing = ExitStack()
        self._newer: RecordIndex | None = None  # finds the records that have moved

    @classmethod
    @contextmanager
    def open(
        cls, pages: str | Path, notice: Callable[[str], None] | None = logger.warning
    ) -> Iterator[Self]:
        """Open the index of a place. Each damaged line is skipped, and reported to `notice`."""
        with closing(cls(open_store(pages))) as index:
            if notice:
                for message in index._damage():
                    notice(message)
            yield index

    def close(self) -> None:
        self._closing.close()
        self._database.close()
        if self._newer:
            self._newer.close()

    def rows(
        self,
        *,
        checks: bool = False,
        errors_only: bool = False,
        host: str | None = None,
        last_good: bool = False,
    ) -> Iterator[Row]:
        """Yield a row for each URL, in the order of the files.

        With `last_good`, a URL that fails but is not gone gets its last good record, if it has one.
        """
        condition = "urls.is_check = ? AND coalesce(host = ?, true)"
        urls = "urls INDEXED BY failures" if errors_only else "urls"
        condition += " AND failed" if errors_only else ""
        return self._rows(condition, checks, host, urls=urls, last_good=last_good)

    def row(self, url: str, *, checks: bool = False) -> Row | None:
        return next(self._rows("urls.is_check = ? AND urls.url = ?", checks, url), None)

    def some_rows(self, limit: int) -> Iterator[Row]:
        """Yield the rows of the first pages that were indexed, however many others there are."""
        first = "SELECT is_check, url FROM visits WHERE NOT is_check ORDER BY place LIMIT ?"
        return self._rows(f"(urls.is_check, urls.url) IN ({first})", limit)

    def first_row(self, url: str) -> Row | None:
        """Return a page's first visit."""
        sql = _ROWS.format(
            tables="urls CROSS JOIN visits ON visits.place = first_place",
            time="visits.fetched_at",
            loop="NULL",
            condition="urls.is_check = 0 AND urls.url = ?",
        )
        return next(map(_as_row, self._query(sql, url)), None)

    def has(self, url: str, *, checks: bool = False) -> bool:
        return any(self._query("SELECT 1 FROM urls WHERE is_check = ? AND url = ?", checks, url))

    def count(self, *, checks: bool = False) -> int:
        [(count,)] = self._query("SELECT count(*) FROM urls WHERE is_check = ?", checks)
        return int(count)

    def host_counts(self) -> dict[str, int]:
        """Return how many different pages of each host have a record."""
        return dict(self._query("SELECT host, count(*) FROM urls WHERE is_check = 0 GROUP BY host"))

    def field_names(self) -> set[str]:
        """Return the fields of the pages' records, and of their last good records."""
        lists = self._query(
            """SELECT names FROM field_lists WHERE id IN (
                SELECT field_list FROM urls CROSS JOIN visits
                ON visits.place IN (urls.place, iif(failed, good_place, NULL))
                WHERE urls.is_check = 0)"""
        )
        shapes = (dict.fromkeys(msgspec.json.decode(names)) for (names,) in lists)
        return {name for shape in shapes for name in self._with_our_cause_apart(shape)}

    def records(
        self, *, checks: bool = False, errors_only: bool = False, last_good: bool = False
    ) -> Iterator[Record]:
        """Yield the whole record of each of the `rows`."""
        rows = self.rows(checks=checks, errors_only=errors_only, last_good=last_good)
        return map(self.read, rows)

    def record(self, url: str, *, checks: bool = False) -> Record | None:
        return self.read(row) if (row := self.row(url, checks=checks)) else None

    def read(self, row: Row) -> Record:
        """Return a row's whole record. It is fastest to read rows in the order that they came."""
        record = self._find(row.url, row.is_check, row.place)
        if row.url in self._data_of_targets and not row.is_check:
            record.setdefault(DATA, self._data_of_targets[row.url])
        return self._with_our_cause_apart(_as_shown(record, row.fetched_at, row.loop_length))

    def cut_links(self) -> Iterator[tuple[Row, str]]:
        """Yield each link that was dropped as a trap, with the row of the page that has it."""
        sql = _ROWS.format(
            tables="visits INDEXED BY cut_links CROSS JOIN urls USING (is_check, url)",
            condition="has_cut_links AND visits.is_check = 0"
            " AND visits.place IN (urls.place, good_place)",
            time="visits.fetched_at",
            loop="NULL",
        )
        for row in map(_as_row, self._query(sql)):
            yield from ((row, link) for link in self.read(row)["dropped"][Drop.TRAP])

    def histories(self, *, checks: bool = False) -> Iterator[tuple[str, list[Visit]]]:
        """Yield each URL with all its visits, the oldest first."""
        sql = HISTORIES.format(source="visits INDEXED BY visits_by_url", condition="is_check = ?")
        return ((url, history) for _, url, history, _ in by_url(self._query(sql, checks)))

    def history(self, url: str) -> list[Visit]:
        """Return a page's visits, the oldest first."""
        sql = HISTORIES.format(source="visits", condition="is_check = 0 AND url = ?")
        return next((history for _, _, history, _ in by_url(self._query(sql, url))), [])

    def visit_rows(self, places: Collection[int] | None = None) -> Iterator[Row]:
        """Yield the visits that have these `Visit.place`s, or else all, in the order written."""
        if places is None:
            return map(_as_row, self._query(f"{_VISITS} ORDER BY name, place"))
        sql = f"{_VISITS} WHERE place = ?"
        return (_as_row(row) for place in sorted(places) for row in self._query(sql, place))

    def visit_between(
        self, url: str, earliest: str, latest: str, *, checks: bool = False
    ) -> Row | None:
        """Return the first visit to a URL between these two times, which are included."""
        sql = f"""{_VISITS} WHERE is_check = ? AND url = ? AND fetched_at BETWEEN ? AND ?
            ORDER BY fetched_at, name DESC, place DESC LIMIT 1"""
        return next(map(_as_row, self._query(sql, checks, url, earliest, latest)), None)

    def files(self) -> Iterator[IndexedFile]:
        sql = "SELECT name, size, identity, version, offset, lines, is_whole FROM files ORDER BY 1"
        return (IndexedFile(StoredFile(*row[:4]), *row[4:]) for row in self._query(sql))

    def places_in(self, name: str) -> Iterator[tuple[int, int]]:
        """Yield the `Visit.place` and the offset of each record in a file."""
        return self._query(
            f"""SELECT place, place & {2**OFFSET_BITS - 1} FROM files CROSS JOIN visits
            ON place >= id << {OFFSET_BITS} AND place < (id + 1) << {OFFSET_BITS} WHERE name = ?""",
            name,
        )

    def _with_our_cause_apart(self, record: Record) -> Record:
        """Rename an error's `cause`, if `extract` gives other pages a field of that name."""
        is_ours = "error" in record and CAUSE in record and SPARE_CAUSE not in record
        if is_ours and self._has_users_cause:
            record[SPARE_CAUSE] = record.pop(CAUSE)
        return record

    @cached_property
    def _data_of_targets(self) -> dict[str, Any]:
        """The data that redirects pass on. A target that a link led to first was stored without."""
        redirects = self._query(
            """SELECT urls.redirect_to, summary
            FROM urls INDEXED BY redirects CROSS JOIN visits ON visits.place = urls.place
            WHERE urls.is_check = 0 AND urls.redirect_to NOT NULL AND instr(summary, '"data":')"""
        )
        found: dict[str, Any] = {}
        for target, summary in redirects:
            data = _data_in_origin(msgspec.json.decode(summary))
            while data is not None and target and target not in found:
                found[target] = data
                if (row := self.row(target)) is None:
                    break
                target, own = row.redirect_to, _data_in_origin(row.summary)
                data = data if own is None else own
        return found

    @cached_property
    def _has_users_cause(self) -> bool:
        lists = self._query("SELECT names FROM field_lists")
        shapes = (msgspec.json.decode(names) for (names,) in lists)
        return any(CAUSE in shape and "error" not in shape for shape in shapes)

    def _rows(
        self, condition: str, *values: object, urls: str = "urls", last_good: bool = False
    ) -> Iterator[Row]:
        good = _LAST_GOOD if last_good else "false"
        place = f"iif({good}, good_place, urls.place)"
        sql = _ROWS.format(
            tables=f"{urls} CROSS JOIN visits ON visits.place = {place}",
            time=f"iif({good}, good_at, urls.fetched_at)",
            loop=f"iif({good}, NULL, loop_length)",
            condition=condition,
        )
        return map(_as_row, self._query(sql, *values))

    def _damage(self) -> Iterator[str]:
        places = self._query(
            "SELECT name, line, problem FROM damage"
            f" CROSS JOIN files ON files.id = place >> {OFFSET_BITS} ORDER BY name, place"
        )
        count = 0
        for count, (name, line, problem) in enumerate(places, 1):
            if count <= _DAMAGE_SHOWN:
                yield f"{self.store.place}/{name} is damaged: skipped line {line}, {problem}"
        if count > _DAMAGE_SHOWN:
            yield f"Skipped {counted(count - _DAMAGE_SHOWN, 'more damaged line')}"

    def _query(self, sql: str, *values: object) -> Iterator[Any]:
        """Yield the rows of a query. If the index turns out to be damaged, rebuild it."""
        has_begun = False
        try:
            for row in self._database.execute(sql, values):
                has_begun = True
                yield row
            return
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.Error as error:
            if not database.is_damage(error):
                message = f"cannot read the index in {self.store.cache}: {error}"
                raise FrontierboltError(message) from error
            database.discard(self.store)
            if has_begun:
                raise FrontierboltError(
                    f"the index in {self.store.cache} was damaged: run the command again"
                ) from error
        self._database = database.open_snapshot(self.store)
        yield from self._database.execute(sql, values)

    def _find(self, url: str, is_check: bool, place: Place) -> Record:
        """Read a record, even if `compact` or `reparse` has moved it since the index was opened.

        If that visit has been dropped, return the URL's latest record.
        """
        if record := self._read_at(url, place):
            return record
        moved: list[str] = []
        for _ in range(_MAX_REOPENINGS):
            if self._newer is None:
                self._newer = RecordIndex(self.store, distrusted=moved)
            newer = self._newer._place_of(url, is_check, place.fetched_at)
            if newer and (record := self._newer._read_at(url, newer)):
                return record
            moved = [newer.file] if newer else []
            self._newer.close()
            self._newer = None
        raise FrontierboltError(
            f"the record of {url} was removed from {self.store.place} while it was being read: "
            "run the command again"
        )

    def _place_of(self, url: str, is_check: bool, fetched_at: str) -> Place | None:
        same = self.visit_between(url, fetched_at, fetched_at, checks=is_check)
        return row.place if (row := same or self.row(url, checks=is_check)) else None

    def _read_at(self, url: str, place: Place) -> Record | None:
        """Return the record at a place, or None if it is no longer there."""
        file = self._open_files.pop(place.file, None)
        self._open_files.clear()
        with suppress(FileNotFoundError, UnreadableFileError, DamagedLineError), self._closing:
            if file is None:
                self._closing.close()
                file = self._closing.enter_context(self.store.open(place.file))
            file.seek(place.offset)
            record = decode_record(file.readline())
            if (record["url"], record["fetched_at"]) == (url, place.fetched_at):
                # The next record is probably in the same file, so it stays open.
                self._open_files[place.file], self._closing = file, self._closing.pop_all()
                return record
        return None


def _data_in_origin(summary: Record) -> Any:
    return summary.get(ORIGIN, {}).get("data")


def _as_row(values: Any) -> Row:
    url, is_check, host, fetched_at, loop_length, summary, is_first, *place = values
    fields = _as_shown({"url": url, **msgspec.json.decode(summary)}, fetched_at, loop_length)
    return Row(url, bool(is_check), host, fields, Place(*place), loop_length, bool(is_first))


def _as_shown(record: Record, fetched_at: str, loop_length: int | None) -> Record:
    record["fetched_at"] = fetched_at
    if loop_length:
        return as_error(record, Cause.REDIRECT_LOOP, f"a redirect loop of {loop_length} URLs")
    return record
