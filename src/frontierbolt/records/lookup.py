"""Finds one URL's record in a large folder, through an index of each file of records.

An index is a cache in `.index/`. It holds its file's size and modification time, and then a
checksum of the URL and an offset for each line. It is rebuilt whenever its file has changed, and
is kept only in memory if the folder is read-only.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from frontierbolt.records.explain import Inlinks, count_inlinks, find_inlinks
from frontierbolt.records.files import replace_file
from frontierbolt.records.reading import Record, RecordLine, latest_among, latest_record

# A folder of up to this size is read whole. In a larger one, this much is searched for links.
_SEARCHED_BYTES = 16 * 1024 * 1024
_MAX_LINKING_PAGES = 50
_BUFFER_BYTES = 1024 * 1024

_HEADER = struct.Struct("<4sQq")
_FORMAT = b"FBi1"
_ENTRY = struct.Struct("<IQ")
_CHECKSUM = struct.Struct("<I")
_LEADING_URL = re.compile(rb'\{"url": ?"([^"\\]*)"')


class _Addresses(msgspec.Struct):
    url: str
    redirect_to: str | None = None


def look_up(folder: Path, url: str) -> tuple[Record | None, Inlinks]:
    """Return a URL's latest record, and the pages that link to it.

    If a large folder has a record for the URL, only some of those pages are found.
    """
    paths = sorted(folder.glob("*.jsonl"))
    if sum(path.stat().st_size for path in paths) <= _SEARCHED_BYTES:
        return latest_record(folder, url), find_inlinks(folder, url)
    index = _FolderIndex(folder, paths)
    if (record := index.latest_record(url)) is None:
        return None, find_inlinks(folder, url)  # any of them may say why it was not followed
    pages = [record.get("referrer"), *islice(_pages_mentioning(paths, url), _MAX_LINKING_PAGES)]
    records = (index.latest_record(page) for page in dict.fromkeys(pages) if isinstance(page, str))
    inlinks = count_inlinks(filter(None, records), url)
    inlinks.complete = False
    return record, inlinks


class _FolderIndex:
    def __init__(self, folder: Path, paths: list[Path]) -> None:
        self._folder = folder
        self._entries = {path: _load_entries(path) for path in paths}

    def latest_record(self, url: str) -> Record | None:
        """Return the same as `reading.latest_record`. Redirects are followed, to detect a loop."""
        lines: list[RecordLine] = []
        seen, waiting = {url}, [url]
        while waiting:
            for path, offset, line in self._lines_for(waiting.pop()):
                lines.append((path, offset, line))
                target = found.redirect_to if (found := _addresses(line)) else None
                if target and target not in seen:
                    seen.add(target)
                    waiting.append(target)
        return next(latest_among(self._folder, lines, url), None)

    def _lines_for(self, url: str) -> Iterator[RecordLine]:
        """Yield the URL's lines, and those of any other URL with the same checksum."""
        checksum = _CHECKSUM.pack(zlib.crc32(url.encode(errors="replace")))
        for path, entries in self._entries.items():
            position = -1
            while (position := entries.find(checksum, position + 1)) >= 0:
                if position % _ENTRY.size == 0:
                    _, offset = _ENTRY.unpack_from(entries, position)
                    with path.open("rb") as file:
                        file.seek(offset)
                        yield path, offset, file.readline()


def _load_entries(path: Path) -> bytes:
    status = path.stat()  # before reading, so that a file that grows meanwhile is indexed again
    header = _HEADER.pack(_FORMAT, status.st_size, status.st_mtime_ns)
    cache = path.parent / ".index" / path.stem
    with suppress(OSError):
        if (saved := cache.read_bytes()).startswith(header):
            return saved.removeprefix(header)
    entries = b"".join(_ENTRY.pack(zlib.crc32(url), offset) for url, offset in _urls_in(path))
    with suppress(OSError):
        cache.parent.mkdir(exist_ok=True)
        replace_file(cache, header + entries)
    return entries


def _urls_in(path: Path) -> Iterator[tuple[bytes, int]]:
    """Yield the URL and the offset of each whole line."""
    offset = 0
    with path.open("rb", buffering=_BUFFER_BYTES) as file:
        for line in file:
            if not line.endswith(b"\n"):
                break
            if match := _LEADING_URL.match(line):
                yield match[1], offset
            elif found := _addresses(line):
                yield found.url.encode(), offset
            offset += len(line)


def _pages_mentioning(paths: list[Path], url: str) -> Iterator[str]:
    """Yield the URLs of the folder's first records that have this URL in them."""
    text = msgspec.json.encode(url)
    bytes_left = _SEARCHED_BYTES
    for path in paths:
        with path.open("rb", buffering=_BUFFER_BYTES) as file:
            for line in file:
                if text in line and (found := _addresses(line)):
                    yield found.url
                if (bytes_left := bytes_left - len(line)) <= 0:
                    return


def _addresses(line: bytes) -> _Addresses | None:
    try:
        return msgspec.json.decode(line, type=_Addresses)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
