"""Drops old visits from a store, and merges its small files.

1. Only a visit that no export needs is dropped, so it does not matter how many have gone so far.
2. A merged file is complete before the files that it replaces are deleted. After a kill, some
   records are there twice, which readers take for one visit.
3. Only neighbours by name are merged, and the new name sorts beside theirs. So records keep their
   order.
4. A file is left alone while a task appends to it, or while a follower has yet to read it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from frontierbolt.records.following import saved_position
from frontierbolt.records.index import IndexedFile, RecordIndex, Row
from frontierbolt.records.places import open_store
from frontierbolt.records.store import RecordStore, compacted_name, is_gzipped
from frontierbolt.records.visits import worth_keeping
from frontierbolt.schema import ORIGIN
from frontierbolt.status.outcome import Cause

_MERGED_BYTES = 64 * 2**20


@dataclass
class CompactionCounts:
    dropped: int = 0  # visits
    files_before: int = 0
    files_after: int = 0
    bytes_before: int = 0
    bytes_after: int = 0
    in_use: int = 0  # files that were left alone, because they are being written
    unread: int = 0  # or because the follower has yet to read them
    archives_before: int = 0  # WARC files that were joined
    archives_after: int = 0


class _Part(NamedTuple):
    """A file that may be rewritten."""

    file: IndexedFile
    dropped: int
    kept_bytes: int


def compact(
    pages: str | Path,
    keep: int,
    *,
    since: Callable[[], str | None] = lambda: None,
    reader_position: Path | None = None,
    notice: Callable[[str], None] | None = None,
    check_stop: Callable[[], None] = lambda: None,
) -> CompactionCounts:
    """Keep the last `keep` visits to each URL, and any older one that an export needs.

    `since` gives the time from which changes are measured. It is asked after the records are
    listed, since a new run may begin meanwhile. `check_stop` may raise, to end the work early.
    """
    store = open_store(pages)
    with store.rewriting():
        # In this order, a file that counts as closed is indexed to its end.
        closed = {file.name for file in store.files() if store.is_closed(file.name)}
        with RecordIndex.open(pages, notice) as index:
            kept = _places_to_keep(index, keep, since(), check_stop)
            position = saved_position(reader_position) if reader_position else None
            counts, parts = CompactionCounts(), list[_Part | None]()
            for file in index.files():
                counts.files_before += 1
                counts.bytes_before += file.stored.size
                if not file.stored.size:
                    continue
                is_closed = file.stored.name in closed
                is_read = position is None or position.has_read(file.stored.name, file.lines)
                counts.in_use += not is_closed
                counts.unread += is_closed and not is_read
                is_free = is_closed and is_read and file.is_whole
                parts.append(_measure(index, file, kept) if is_free else None)
            for group in _groups(parts):
                if len(group) > 1 or group[0].dropped:
                    counts.dropped += _merge(store, index, group, kept, check_stop)
        with RecordIndex.open(pages, None) as index:  # this shrinks the index too
            sizes = [file.stored.size for file in index.files()]
        counts.archives_before, counts.archives_after = store.merge_archives()
    counts.files_after, counts.bytes_after = len(sizes), sum(sizes)
    return counts


def _places_to_keep(
    index: RecordIndex, keep: int, since: str | None, check_stop: Callable[[], None]
) -> set[int]:
    first_needed = set(_first_visits_needed(index))
    kept: set[int] = set()
    for checks in False, True:
        for url, history in index.histories(checks=checks):
            check_stop()
            kept.update(visit.place for visit in worth_keeping(history, keep, since))
            if url in first_needed:
                kept.add(history[0].place)
    return kept


def _first_visits_needed(index: RecordIndex) -> Iterator[str]:
    """Yield the pages with no origin whose first visit tells `Origins` more than their latest."""

    def clues(row: Row) -> object:
        position = row.summary.get("referrer"), row.summary.get("depth")
        return position, row.redirect_to, row.cause is Cause.PRIVATE_ADDRESS

    for row in index.rows():
        is_traced = ORIGIN not in row.summary and not row.is_first
        if is_traced and (first := index.first_row(row.url)) and clues(first) != clues(row):
            yield row.url


def _measure(index: RecordIndex, file: IndexedFile, kept: set[int]) -> _Part:
    dropped = kept_bytes = 0
    start = None  # of the kept record that is being measured
    for place, offset in index.places_in(file.stored.name):
        kept_bytes += 0 if start is None else offset - start
        start = offset if place in kept else None
        dropped += start is None
    return _Part(file, dropped, kept_bytes + (0 if start is None else file.length - start))


def _groups(parts: Iterable[_Part | None]) -> Iterator[list[_Part]]:
    """Yield runs of neighbours that fit in one file. None is a file that must stay between them."""
    group: list[_Part] = []
    size = 0
    for part in parts:
        if group and not (
            part and _kind(part) == _kind(group[0]) and size + part.kept_bytes <= _MERGED_BYTES
        ):
            yield group
            group, size = [], 0
        if part:
            group.append(part)
            size += part.kept_bytes
    if group:
        yield group


def _kind(part: _Part) -> object:
    return PurePosixPath(part.file.stored.name).parent, is_gzipped(part.file.stored.name)


def _merge(
    store: RecordStore,
    index: RecordIndex,
    group: list[_Part],
    kept: set[int],
    check_stop: Callable[[], None],
) -> int:
    """Replace the files with one, and return how many visits that dropped."""
    files = [part.file.stored for part in group]

    def kept_lines() -> Iterator[bytes]:
        for stored in files:
            dropped = {start for place, start in index.places_in(stored.name) if place not in kept}
            offset = 0
            with store.open(stored.name) as file:
                for line in file:  # a damaged line stays too, since it may be mended by hand
                    check_stop()
                    if offset not in dropped:
                        yield line
                    offset += len(line)

    merged, lines = compacted_name(files[0].name), kept_lines()
    if first := next(lines, None):
        store.write(merged, chain([first], lines), like=files[0].name)
    if not store.are_as_listed(files):  # for example, one was still being copied in
        store.delete([merged] if first else [])
        return 0
    store.delete([stored.name for stored in files])
    return sum(part.dropped for part in group)
