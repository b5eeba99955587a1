"""Reads records as a crawl appends them, and remembers across runs how far it has read."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.reading import Record, decode_line

_PATTERN = "*.jsonl"
_SAVE_SECONDS = 1.0


class _ReaderPosition(msgspec.Struct):
    """How far a reader is. It counts lines, because `reparse` changes their lengths."""

    skipped: set[str]  # the files of earlier runs
    lines_read: dict[str, int]


class RecordFollower:
    """Follows every file in a folder of records. It holds one record in memory at a time.

    It starts at the saved position, or else skips the files that exist. The position is kept only
    while there may be unread records. An old position repeats records, and never skips one.
    """

    def __init__(self, folder: Path, position_file: Path) -> None:
        self._folder = folder
        self._position_file = position_file
        self._saved_at = time.monotonic()
        self._offsets: dict[str, int] = {}  # in the files that this follower has opened
        try:
            self._position = msgspec.json.decode(position_file.read_bytes(), type=_ReaderPosition)
        except (FileNotFoundError, NotADirectoryError):
            self._position = _ReaderPosition({path.name for path in folder.glob(_PATTERN)}, {})
        except (OSError, msgspec.DecodeError) as error:
            raise FrontierboltError(
                f"cannot read {position_file} ({error}): delete it to read only new records"
            ) from None

    def read(self) -> Iterator[Record]:
        """Yield the unread records that are stored now. A record counts as read once yielded."""
        self._save_if_due()
        for name, size in self._unread_files():
            with suppress(FileNotFoundError):
                yield from self._read_file(name, size)

    def save(self) -> None:
        """Save the position, so that the next follower goes on from it."""
        self._saved_at = time.monotonic()
        draft = self._position_file.with_suffix(".tmp")
        try:
            draft.write_bytes(msgspec.json.encode(self._position))
            draft.replace(self._position_file)
        except OSError as error:
            raise FrontierboltError(f"cannot write to {draft.parent}: {error.strerror}") from error

    def close(self) -> None:
        """Save the position, or delete it if every record has been read."""
        with suppress(FrontierboltError, OSError):  # the older position will do
            if self._unread_files():
                self.save()
            else:
                self._position_file.unlink(missing_ok=True)

    def _read_file(self, name: str, size: int) -> Iterator[Record]:
        path, offsets, lines_read = self._folder / name, self._offsets, self._position.lines_read
        with path.open("rb") as file:
            if name not in offsets:
                offsets[name] = sum(map(len, islice(file, lines_read.setdefault(name, 0))))
            file.seek(offsets[name])
            # A line with no end is still being written, or its task was killed.
            while (start := offsets[name]) < size and (line := file.readline()).endswith(b"\n"):
                self._save_if_due()
                offsets[name] += len(line)  # first, so that a damaged line raises only once
                lines_read[name] += 1
                if not line.isspace():
                    yield decode_line(line, Record, path, start)

    def _save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            with suppress(FrontierboltError):  # the older position will do
                self.save()

    def _unread_files(self) -> list[tuple[str, int]]:
        sizes = sorted(self._sizes().items())
        return [(name, size) for name, size in sizes if size > self._offsets.get(name, 0)]

    def _sizes(self) -> dict[str, int]:
        sizes = {}
        for path in self._folder.glob(_PATTERN):
            if path.name in self._position.skipped:
                continue
            with suppress(FileNotFoundError):  # a task deletes a file whose first write failed
                sizes[path.name] = path.stat().st_size
        return sizes
