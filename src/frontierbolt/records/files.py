"""Append-only files that hold only whole records, whatever dies and however full the disk.

A task never adds to a file that it did not create, and locks the one that it is writing. The lock
ends with the process, which is how a later start tells a torn file from a live one.
"""

import contextlib
import fcntl
import mmap
import os
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from frontierbolt.errors import FrontierboltError

NAME_GLOB = f"{'[0-9]' * 8}T*-{'[0-9]' * 5}"  # what is not ours is not ours to cut


class DiskError(FrontierboltError):
    """Records cannot be written until the operator mends the disk or the folder."""

    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(
            f"cannot write records to {folder}: {error.strerror or error}. No page is marked "
            "fetched until it has room and is writable; the setting is frontierbolt.pages.dir"
        )


class RotatingFiles:
    """Files named `START-TASK-RANDOM-NUMBER.SUFFIX`, each made when it has something to hold."""

    def __init__(
        self,
        folder: Path,
        task: str,
        suffix: str,
        max_bytes: int,
        preamble: Callable[[str], bytes] = lambda name: b"",
    ) -> None:
        self._folder = folder
        # The random part keeps apart topologies that share a folder and start together.
        self._stem = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{task}-{secrets.token_hex(3)}"
        self._suffix = suffix
        self._max_bytes = max_bytes
        self._preamble = preamble
        self._buffer: list[bytes] = []
        self._descriptor: int | None = None
        self._number = 0
        self._synced_bytes = 0

    def add(self, record: bytes) -> None:
        self._buffer.append(record)

    def sync(self) -> None:
        """Put the added records on disk, or raise DiskError and leave no part of one there."""
        records, self._buffer = self._buffer, []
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
        descriptor, self._descriptor, self._synced_bytes = self._descriptor, None, 0
        if descriptor is not None:
            os.close(descriptor)

    @property
    def _path(self) -> Path:
        return self._folder / f"{self._stem}-{self._number:05}{self._suffix}"

    def _append(self, data: bytes) -> None:
        if self._descriptor is not None and os.fstat(self._descriptor).st_nlink == 0:
            self.close()  # somebody deleted the file, and what is added now would go with it
        if self._descriptor is None:
            self._number += 1
            self._folder.mkdir(parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
            self._descriptor = os.open(self._path, flags, 0o666)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            _sync_folder(self._folder)
            data = self._preamble(self._path.name) + data
        unwritten = memoryview(data)
        while unwritten:
            unwritten = unwritten[os.write(self._descriptor, unwritten) :]
        os.fsync(self._descriptor)
        self._synced_bytes += len(data)
        if self._synced_bytes >= self._max_bytes:
            self.close()

    def _roll_back(self) -> None:
        """Give the file up: after a failed sync, a later one may report success falsely."""
        if self._descriptor is None:
            return
        with contextlib.suppress(OSError):  # then the next start mends it
            if self._synced_bytes:
                os.ftruncate(self._descriptor, self._synced_bytes)
            else:
                self._path.unlink()
        with contextlib.suppress(OSError):
            self.close()


def mend(path: Path, whole_length: Callable[[mmap.mmap], int]) -> int:
    """Cut off a torn last record, unless the file is being written. Returns the bytes cut."""
    with path.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return 0
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            return 0
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            whole = whole_length(data)
        if whole < size:
            file.truncate(whole)
        return size - whole


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
