"""The record store in a folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from frontierbolt.records.files import (
    DiskError,
    RotatingFiles,
    open_marker,
    remove_drafts,
    replacing,
    sync_folder,
)
from frontierbolt.records.store import (
    RECORD_FILE,
    SUFFIX,
    WARC_SUFFIX,
    RecordStore,
    StoredFile,
)

_BUFFER_BYTES = 64 * 1024


class DiskStore(RecordStore):
    def __init__(self, folder: Path) -> None:
        self.place = str(folder)
        self.cache = folder / ".index"
        self._folder = folder

    def appender(
        self,
        task: str,
        max_bytes: int,
        max_seconds: float,
        *,
        suffix: str = SUFFIX,
        subfolder: str = "",
        preamble: Callable[[str], bytes] = lambda name: b"",
    ) -> RotatingFiles:
        folder = self._folder / subfolder
        return RotatingFiles(folder, task, suffix, max_bytes, preamble, max_seconds)

    def check(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise DiskError(self._folder, error) from error

    def exists(self) -> bool:
        return self._folder.is_dir()

    def files(self) -> list[StoredFile]:
        while True:
            with suppress(FileNotFoundError):  # its records may have moved to a file not listed
                return sorted(map(self._stat, self._names(self._folder, set())))

    def archives(self) -> list[str]:
        return sorted((path.name for path in self._folder.glob(f"*{WARC_SUFFIX}")), reverse=True)

    def are_as_listed(self, files: Collection[StoredFile]) -> bool:
        try:
            return all(self._stat(file.name) == file for file in files)
        except FileNotFoundError:
            return False

    def is_closed(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return os.fstat(file.fileno()).st_size > 0  # a new file is locked a moment later
        except (BlockingIOError, FileNotFoundError):
            return False

    def open_bytes(self, name: str) -> IO[bytes]:
        return (self._folder / name).open("rb", buffering=_BUFFER_BYTES)

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        with self.lock("rewrite"):
            for folder in {(self._folder / file.name).parent for file in self.files()}:
                remove_drafts(folder)
            yield

    def write_bytes(self, name: str, chunks: Iterable[bytes], *, like: str | None = None) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            with draft.open("wb") as file:
                file.writelines(chunks)
            if like:
                shutil.copymode(self._folder / like, draft)
        sync_folder(path.parent)

    def delete(self, names: Collection[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)
            open_marker(self._folder / name).unlink(missing_ok=True)  # a killed task leaves one

    def merge_archives(self) -> tuple[int, int]:
        return 0, 0

    def _names(self, folder: Path, seen: set[Path]) -> Iterator[str]:
        if not folder.is_dir() or folder.resolve() in seen:  # symbolic links may form a loop
            return
        seen.add(folder.resolve())
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        for entry in entries:
            if entry.is_dir():
                if not entry.name.startswith(".") and entry.name != "lost+found":
                    yield from self._names(Path(entry), seen)
            elif RECORD_FILE.fullmatch(entry.name) and entry.is_file():
                yield Path(entry).relative_to(self._folder).as_posix()

    def _stat(self, name: str) -> StoredFile:
        status = (self._folder / name).stat()
        version = f"{status.st_mtime_ns} {status.st_ctime_ns}"
        return StoredFile(name, status.st_size, str(status.st_ino), version)
