"""Reads records as a crawl appends them, and remembers across runs how far it has read."""

import codecs
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.records.places import open_store
from frontierbolt.records.store import (
    StoredFile,
    UnreadableFileError,
    holds_checks,
    is_compacted,
    is_gzipped,
    whole_lines,
)
from frontierbolt.schema import Record
from frontierbolt.settings.places import is_bucket

logger = logging.getLogger(__name__)

_SAVE_SECONDS = 1.0


class ReaderPosition(msgspec.Struct):
    """How far a reader is. It counts lines, because `reparse` changes their lengths."""

    skipped: set[str]  # the files of earlier runs
    lines_read: dict[str, int]

    def has_read(self, name: str, lines: int) -> bool:
        """Return whether the reader needs no more of a closed file with this many lines."""
        return not self.wants(name) or self.lines_read.get(_key(name), 0) >= lines

    def wants(self, name: str) -> bool:
        # `compact` merges only the files that the reader has finished with.
        return not (_key(name) in self.skipped or is_compacted(name) or holds_checks(name))


def saved_position(path: Path) -> ReaderPosition | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=ReaderPosition)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise FrontierboltError(
            f"cannot read {path} ({error}): delete it to read only new records"
        ) from None


class RecordFollower:
    """Follows every file in a record store. It holds one record in memory at a time.

    It starts at the saved position, or else skips the files that exist. The position is kept only
    while there may be unread records. An old position repeats records, and never skips one.
    `may_save` can wait for the work that the records read so far led to, or refuse.
    """

    def __init__(
        self, place: str | Path, position_file: Path, may_save: Callable[[], bool] = lambda: True
    ) -> None:
        self._may_save = may_save
        self._last_line = "", 0  # its file and length
        self.poll_seconds = 1.0 if is_bucket(place) else 0.05  # each read lists the files
        self._store = open_store(place)
        self._position_file = position_file
        self._saved_at = time.monotonic()
        self._offsets: dict[str, int] = {}  # in the files that this follower has opened
        self._finished: set[StoredFile] = set()  # gzipped, so their sizes are not offsets
        self._position = saved_position(position_file) or ReaderPosition(
            {_key(file.name) for file in self._store.files()}, {}
        )

    def read(self) -> Iterator[Record]:
        """Yield the unread records that are stored now. A record counts as read once yielded."""
        self._save_if_due()
        for file in self._unread_files():
            try:
                yield from self._read_file(file)
            except FileNotFoundError:  # a task deletes a file whose first write failed
                continue
            except UnreadableFileError as error:
                logger.warning("%s/%s is damaged: %s", self._store.place, file.name, error)
                self._finished.add(file)

    def put_back(self) -> None:
        """Make the last record unread. The caller must then call `read` again."""
        key, length = self._last_line
        self._offsets[key] -= length
        self._position.lines_read[key] -= 1

    def save(self) -> None:
        """Save the position, so that the next follower goes on from it."""
        may_save, self._saved_at = self._may_save(), time.monotonic()
        if not may_save:
            return
        try:
            replace_file(self._position_file, msgspec.json.encode(self._position))
        except OSError as error:
            folder = self._position_file.parent
            raise FrontierboltError(f"cannot write to {folder}: {error.strerror}") from error

    def close(self) -> None:
        """Save the position, or delete it if every record has been read."""
        with suppress(FrontierboltError, OSError):  # the older position will do
            if self._unread_files() or not self._may_save():
                self.save()
            else:
                self._position_file.unlink(missing_ok=True)

    def _read_file(self, stored: StoredFile) -> Iterator[Record]:
        key, offsets, lines_read = _key(stored.name), self._offsets, self._position.lines_read
        with self._store.open(stored.name) as file:
            if key not in offsets:
                offsets[key] = sum(map(len, islice(file, lines_read.setdefault(key, 0))))
            file.seek(offsets[key])
            for line in whole_lines(file):
                self._save_if_due()
                offsets[key] += len(line)
                lines_read[key] += 1
                self._last_line = key, len(line)
                if record := self._decode(line, stored.name, lines_read[key]):
                    yield record
                if not self._has_more(stored):  # later lines wait, so that every file gets a turn
                    return
        if is_gzipped(stored.name):
            self._finished.add(stored)

    def _decode(self, line: bytes, name: str, number: int) -> Record | None:
        try:
            if not line.isspace():
                return msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=Record)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            path = f"{self._store.place}/{name}"
            logger.warning("%s is damaged: skipped line %d (%s)", path, number, error)
        return None

    def _save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            with suppress(FrontierboltError):  # the older position will do
                self.save()

    def _unread_files(self) -> list[StoredFile]:
        wanted = (file for file in self._store.files() if self._position.wants(file.name))
        return list(filter(self._has_more, wanted))

    def _has_more(self, file: StoredFile) -> bool:
        if file in self._finished:
            return False
        return is_gzipped(file.name) or file.size > self._offsets.get(file.name, 0)


def _key(name: str) -> str:
    """Return a name that a file keeps if it is gzipped."""
    return name.removesuffix(".gz")
