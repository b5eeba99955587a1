"""Append-only files that hold only whole records, even after a crash or on a full disk.

A task only writes to files that it created, and locks the current one. The lock ends with the
process, so a later start can tell which files are safe to repair. For other programs, an empty file
`NAME.open` stands beside the current one.
"""

import contextlib
import fcntl
import math
import mmap
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from frontierbolt.errors import FrontierboltError
from frontierbolt.locks import try_lock

NAME_GLOB = f"{'[0-9]' * 8}T*-{'[0-9]' * 5}"  # only files named like this are repaired
_DRAFT_SUFFIX = ".frontierbolt-draft"


class DiskError(FrontierboltError):
    """Records cannot be written because of a problem with the disk or the folder."""

    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"cannot write records to {folder}: {error.strerror or error}. No page is marked "
            "fetched until that is fixed. Free some space, make the folder writable, or change "
            "frontierbolt.pages.dir"
        )


class RotatingFiles:
    """Files named `START-TASK-RANDOM-NUMBER.SUFFIX`, each created at its first write.

    A file is closed by the write that takes it past `max_bytes`, or by a timer after `max_seconds`.
    """

    def __init__(
        self,
        folder: Path,
        task: str,
        suffix: str,
        max_bytes: int,
        preamble: Callable[[str], bytes] = lambda name: b"",
        max_seconds: float = math.inf,
    ) -> None:
        self._folder = folder
        self._stem = new_stem(task)
        self._suffix = suffix
        self._max_bytes = max_bytes
        self._max_seconds = max_seconds
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()  # keeps the timer from closing a file during a write
        self._preamble = preamble
        self._buffer: list[bytes] = []
        self._descriptor: int | None = None
        self._number = 0
        self._synced_bytes = 0

    def add(self, record: bytes) -> None:
        self._buffer.append(record)

    def sync(self) -> None:
        """Write the added records to disk. Raise DiskError on failure, with no partial record."""
        records, self._buffer = self._buffer, []
        with self._lock:
            try:
                start = size = 0
                for end, record in enumerate(records, 1):
                    size += len(record)
                    if end == len(records) or self._synced_bytes + size >= self._max_bytes:
                        self._append(b"".join(records[start:end]))
                        start, size = end, 0
            except OSError as error:
                self._roll_back()
                raise DiskError(self._folder, error) from error

    def close(self) -> None:
        with self._lock:
            descriptor, self._descriptor, self._synced_bytes = self._descriptor, None, 0
            if self._timer:
                self._timer.cancel()
            if descriptor is not None:
                os.close(descriptor)
            with contextlib.suppress(OSError):  # if this fails, the next start removes it
                open_marker(self._path).unlink()

    @property
    def _path(self) -> Path:
        return self._folder / f"{self._stem}-{self._number:05}{self._suffix}"

    def _append(self, data: bytes) -> None:
        if self._descriptor is not None and os.fstat(self._descriptor).st_nlink == 0:
            self.close()  # the file was deleted, so anything appended to it would be lost
        if self._descriptor is None:
            self._number += 1
            self._folder.mkdir(parents=True, exist_ok=True)
            open_marker(self._path).touch()
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
            self._descriptor = os.open(self._path, flags, 0o666)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            sync_folder(self._folder)
            data = self._preamble(self._path.name) + data
            if self._max_seconds < threading.TIMEOUT_MAX:
                self._timer = threading.Timer(self._max_seconds, self.close)
                self._timer.daemon = True
                self._timer.start()
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[os.write(self._descriptor, unwritten) :]
        os.fsync(self._descriptor)
        self._synced_bytes += len(data)
        if self._synced_bytes >= self._max_bytes:
            self.close()

    def _roll_back(self) -> None:
        """Undo the last write and close the file. After a failed fsync, the next is unreliable."""
        with contextlib.suppress(OSError):  # if this fails, the next start repairs the file
            if self._descriptor is not None and self._synced_bytes:
                os.ftruncate(self._descriptor, self._synced_bytes)
            elif self._descriptor is not None:
                self._path.unlink()
        with contextlib.suppress(OSError):
            self.close()


def new_stem(task: str) -> str:
    """Return how a task's files begin. The random part separates topologies that start together."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{task}-{secrets.token_hex(3)}"


def open_marker(path: Path) -> Path:
    """Return the file that exists for as long as `path` may change."""
    return path.with_name(f"{path.name}.open")


def repair(path: Path, whole_length: Callable[[mmap.mmap], int]) -> int:
    """Close a file that no task holds, without its partial last record. Return the bytes lost."""
    with path.open("r+b") as file:
        if not try_lock(file):
            return 0
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            return 0
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            whole = whole_length(data)
        if whole < size:
            file.truncate(whole)
        open_marker(path).unlink(missing_ok=True)
        return size - whole


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, and then move it to `path`. A crash leaves the old or the new."""
    draft = path.with_name(f".{path.name[:50]}.{os.getpid()}{_DRAFT_SUFFIX}")
    try:
        with draft.open("wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield draft
            os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete the drafts that killed processes left in a folder."""
    for draft in folder.glob(f".*{_DRAFT_SUFFIX}"):
        with contextlib.suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_size:  # a new one is locked a moment later
                draft.unlink()


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
