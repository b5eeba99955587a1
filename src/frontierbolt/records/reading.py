"""Reads a folder of records, which a crawl may still be writing."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from frontierbolt.errors import FrontierboltError

Record: TypeAlias = dict[str, Any]

_NOT_MODIFIED = 304


class _Summary(msgspec.Struct):
    url: str
    status: str
    http_status: int | None
    fetched_at: str


class _Position(NamedTuple):
    """Where a record is. Positions sort by fetch time, then by the order of writing."""

    fetched_at: str
    path: Path
    offset: int


@dataclass(slots=True)
class _History:
    latest: _Position
    unchanged: bool = False  # the latest is a 304
    content: _Position | None = None  # the latest that was fetched in full


def latest_records(folder: Path, only: str | None = None) -> Iterator[Record]:
    """Yield the latest record of each URL, or of the URL `only`, in file order.

    A 304 is replaced by the URL's last full record, with the `fetched_at` of the 304. Memory
    grows with the number of URLs, but not with the size of their records.
    """
    histories = _index(folder, only)
    wanted: dict[Path, list[tuple[int, str]]] = {}
    for history in histories.values():
        position = history.content if history.unchanged and history.content else history.latest
        wanted.setdefault(position.path, []).append((position.offset, history.latest.fetched_at))
    for path, entries in sorted(wanted.items()):
        with path.open("rb") as file:
            for offset, fetched_at in sorted(entries):
                file.seek(offset)
                yield msgspec.json.decode(file.readline()) | {"fetched_at": fetched_at}


def latest_record(folder: Path, url: str) -> Record | None:
    return next(latest_records(folder, url), None)


def all_records(folder: Path) -> Iterator[Record]:
    """Yield every record as it was written. A URL may appear more than once."""
    for path, offset, line in _lines(folder):
        yield _decode(line, Record, path, offset)


def _index(folder: Path, only: str | None) -> dict[str, _History]:
    histories: dict[str, _History] = {}
    for path, offset, line in _lines(folder):
        summary = _decode(line, _Summary, path, offset)
        if only is not None and summary.url != only:
            continue
        position = _Position(summary.fetched_at, path, offset)
        unchanged = summary.http_status == _NOT_MODIFIED
        history = histories.setdefault(summary.url, _History(position))
        if position >= history.latest:
            history.latest, history.unchanged = position, unchanged
        if summary.status == "FETCHED" and not unchanged:
            history.content = max(position, history.content or position)
    return histories


def _lines(folder: Path) -> Iterator[tuple[Path, int, bytes]]:
    for path in sorted(folder.glob("*.jsonl")):
        with path.open("rb") as file:
            offset = 0
            for line in file:
                if not line.endswith(b"\n"):
                    break  # a partial line: its task is still writing, or was killed
                if not line.isspace():
                    yield path, offset, line
                offset += len(line)


def _decode(line: bytes, kind: Any, path: Path, offset: int) -> Any:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FrontierboltError(
            f"{path} is damaged: the line at byte {offset} is not a record ({error})"
        ) from None
