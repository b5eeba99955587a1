"""Reads a folder of records, which a crawl may still be writing."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from frontierbolt.errors import FrontierboltError

Record: TypeAlias = dict[str, Any]
RecordLine: TypeAlias = tuple[Path, int, bytes]  # a file, an offset in it, and the line there

_NOT_MODIFIED = 304


class _Summary(msgspec.Struct):
    url: str
    status: str
    http_status: int | None
    fetched_at: str
    redirect_to: str | None = None
    unchanged: Any = None


class _Position(NamedTuple):
    """Where a record is. Positions sort by fetch time, then by the order of writing."""

    fetched_at: str
    path: Path
    offset: int


@dataclass(slots=True)
class _History:
    latest: _Position
    unchanged: bool = False  # the latest is a 304 or a short record
    content: _Position | None = None  # the latest that was fetched in full
    redirect_to: str | None = None  # of the latest that is not a 304


def latest_records(folder: Path, only: str | None = None) -> Iterator[Record]:
    """Yield the latest record of each URL, or of the URL `only`, in file order.

    A 304 is replaced by the URL's last full record, with the `fetched_at` of the 304. A redirect
    that is part of a loop becomes an ERROR: the parser cannot see that, since it gets one URL at a
    time. Memory grows with the number of URLs, but not with the size of their records.
    """
    return latest_among(folder, _lines(folder), only)


def latest_among(
    folder: Path, lines: Iterable[RecordLine], only: str | None = None
) -> Iterator[Record]:
    """Do the same as `latest_records`, for some of a folder's lines."""
    inodes = {path: path.stat().st_ino for path in folder.glob("*.jsonl")}  # `reparse` changes them
    histories = _index(lines)
    loops = _loops({url: each.redirect_to for url, each in histories.items() if each.redirect_to})
    wanted: dict[Path, list[tuple[int, str]]] = {}
    for url, history in histories.items():
        if only in (None, url):
            position = history.content if history.unchanged and history.content else history.latest
            entry = position.offset, history.latest.fetched_at
            wanted.setdefault(position.path, []).append(entry)
    for path, entries in sorted(wanted.items()):
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_ino != inodes.get(path, path.stat().st_ino):
                raise FrontierboltError(f"{path} was replaced while it was being read: try again")
            for offset, fetched_at in sorted(entries):
                file.seek(offset)
                record = decode_line(file.readline(), Record, path, offset) | {
                    "fetched_at": fetched_at
                }
                if length := loops.get(record["url"]):
                    record |= {"status": "ERROR", "error": f"a redirect loop of {length} URLs"}
                yield record


def latest_record(folder: Path, url: str) -> Record | None:
    return next(latest_records(folder, url), None)


def is_unchanged(record: Record) -> bool:
    """Return whether the record only says that the URL's last full record is still up to date."""
    return record.get("http_status") == _NOT_MODIFIED or record.get("unchanged") is True


def has_body(record: Record) -> bool:
    """Return whether the page was downloaded, even if it then could not be parsed."""
    return 200 <= (record.get("http_status") or 0) < 300


def all_records(folder: Path) -> Iterator[Record]:
    """Yield every record as it was written. A URL may appear more than once."""
    return (record for _, _, record in located_records(folder))


def recorded_urls(pages_dir: str) -> Iterator[str]:
    """Yield the URL of every record in the folder that the setting names, if it names one."""
    if pages_dir:
        for path, offset, line in _lines(Path(pages_dir).expanduser()):
            yield decode_line(line, _Summary, path, offset).url


def located_records(folder: Path) -> Iterator[tuple[Path, int, Record]]:
    """Yield every record with its file and its offset there."""
    for path, offset, line in _lines(folder):
        yield path, offset, decode_line(line, Record, path, offset)


def _index(lines: Iterable[RecordLine]) -> dict[str, _History]:
    histories: dict[str, _History] = {}
    for path, offset, line in lines:
        summary = decode_line(line, _Summary, path, offset)
        position = _Position(summary.fetched_at, path, offset)
        unchanged = summary.http_status == _NOT_MODIFIED or summary.unchanged is True
        history = histories.setdefault(summary.url, _History(position))
        if position >= history.latest:
            history.latest, history.unchanged = position, unchanged
            if not unchanged:
                history.redirect_to = summary.redirect_to
        if summary.status == "FETCHED" and not unchanged:
            history.content = max(position, history.content or position)
    return histories


def _loops(redirects: dict[str, str]) -> dict[str, int]:
    """Return each URL that is part of a redirect loop, with its length. Empties `redirects`."""
    lengths: dict[str, int] = {}
    for url in list(redirects):
        chain = []
        while url in redirects:
            chain.append(url)
            url = redirects.pop(url)
        if url in chain:
            loop = chain[chain.index(url) :]
            lengths |= dict.fromkeys(loop, len(loop))
    return lengths


def _lines(folder: Path) -> Iterator[RecordLine]:
    for path in sorted(folder.glob("*.jsonl")):
        with path.open("rb") as file:
            offset = 0
            for line in file:
                if not line.endswith(b"\n"):
                    break  # a partial line: its task is still writing, or was killed
                if not line.isspace():
                    yield path, offset, line
                offset += len(line)


def decode_line(line: bytes, kind: Any, path: Path, offset: int) -> Any:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FrontierboltError(
            f"{path} is damaged: the line at byte {offset} is not a record ({error})"
        ) from None
