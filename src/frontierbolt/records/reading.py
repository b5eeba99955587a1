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


class _Place(NamedTuple):
    """Compares by time, then by the order of writing."""

    fetched_at: str
    path: Path
    offset: int


@dataclass(slots=True)
class _History:
    latest: _Place
    unchanged: bool = False  # the latest is a 304
    content: _Place | None = None  # the latest that was fetched in full


def latest_records(folder: Path, only: str | None = None) -> Iterator[Record]:
    """Each URL's latest record, or `only` that URL's, in the order of the files.

    A 304 stands for the URL's last full record, with the time of the 304 as `fetched_at`. Memory
    grows with the number of URLs, but not with the size of their records.
    """
    histories = _index(folder, only)
    wanted: dict[Path, list[tuple[int, str]]] = {}
    for history in histories.values():
        place = history.content if history.unchanged and history.content else history.latest
        wanted.setdefault(place.path, []).append((place.offset, history.latest.fetched_at))
    for path, entries in sorted(wanted.items()):
        with path.open("rb") as file:
            for offset, fetched_at in sorted(entries):
                file.seek(offset)
                yield msgspec.json.decode(file.readline()) | {"fetched_at": fetched_at}


def latest_record(folder: Path, url: str) -> Record | None:
    return next(latest_records(folder, url), None)


def all_records(folder: Path) -> Iterator[Record]:
    """Every record as it was written, so a URL may come more than once."""
    for path, offset, line in _lines(folder):
        yield _decode(line, Record, path, offset)


def _index(folder: Path, only: str | None) -> dict[str, _History]:
    histories: dict[str, _History] = {}
    for path, offset, line in _lines(folder):
        summary = _decode(line, _Summary, path, offset)
        if only is not None and summary.url != only:
            continue
        place = _Place(summary.fetched_at, path, offset)
        unchanged = summary.http_status == _NOT_MODIFIED
        history = histories.setdefault(summary.url, _History(place))
        if place >= history.latest:
            history.latest, history.unchanged = place, unchanged
        if summary.status == "FETCHED" and not unchanged:
            history.content = max(place, history.content or place)
    return histories


def _lines(folder: Path) -> Iterator[tuple[Path, int, bytes]]:
    for path in sorted(folder.glob("*.jsonl")):
        with path.open("rb") as file:
            offset = 0
            for line in file:
                if not line.endswith(b"\n"):
                    break  # it is being written, or is torn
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
