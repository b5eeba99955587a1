"""The record store: the only code that knows where a crawl's files of records are kept.

A file is open while a task appends to it, and closed after that. A closed file is never appended
to again, but `reparse` may replace it and `compact` may delete it. Names are relative to the store.
"""

import fcntl
import gzip
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import RotatingFiles, remove_drafts, replacing, sync_folder

SUFFIX = ".jsonl"
CHECKS_FOLDER = "checks"  # holds the records of link checks

_RECORD_FILE = re.compile(r"[^.].*\.jsonl(\.(gz|bz2|xz|zst|zip))?")
_COMPACTED = re.compile(r"\.compact-[0-9a-f]{8}(?=\.jsonl)")
_BUFFER_BYTES = 64 * 1024


class UnreadableFileError(FrontierboltError):
    """The rest of a file cannot be decompressed."""


class StoredFile(NamedTuple):
    """A file of records, as it was when it was listed. Any change to it changes a field."""

    name: str
    size: int
    identity: str  # stays the same while the file is appended to
    version: str


class RecordStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cache = folder / ".index"  # for files that can be rebuilt

    def appender(
        self, task: str, max_bytes: int, max_seconds: float, *, checks: bool = False
    ) -> RotatingFiles:
        """Return the files that one task appends its records to."""
        folder = self.folder / CHECKS_FOLDER if checks else self.folder
        return RotatingFiles(folder, task, SUFFIX, max_bytes, max_seconds=max_seconds)

    def files(self) -> list[StoredFile]:
        """List the files of records by name, in subfolders too. Hidden ones are left out."""
        while True:
            with suppress(FileNotFoundError):  # its records may have moved to a file not listed
                return sorted(map(self._stat, self._names(self.folder, set())))

    def is_as_listed(self, file: StoredFile) -> bool:
        try:
            return self._stat(file.name) == file
        except FileNotFoundError:
            return False

    def is_closed(self, name: str) -> bool:
        """Return whether no task will append to the file."""
        try:
            with (self.folder / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return os.fstat(file.fileno()).st_size > 0  # a new file is locked a moment later
        except (BlockingIOError, FileNotFoundError):
            return False

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Open a file to read its lines. In a gzipped file, seeking backwards is slow."""
        if not name.endswith((SUFFIX, ".gz")):
            raise UnreadableFileError("only gzip is supported, so decompress the file")
        with (self.folder / name).open("rb", buffering=_BUFFER_BYTES) as file:
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped(name) else file
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise UnreadableFileError(str(error)) from error

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Wait until no other command is replacing or deleting files, and keep them waiting."""
        with self.lock("rewrite"):
            for folder in {(self.folder / file.name).parent for file in self.files()}:
                remove_drafts(folder)
            yield

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for a lock, which ends with the process. Ctrl-C ends the wait."""
        self.cache.mkdir(exist_ok=True)
        with (self.cache / f"{name}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def write(self, name: str, lines: Iterable[bytes], *, like: str) -> None:
        """Create or replace a closed file in one step, with the permissions of the file `like`."""
        path = self.folder / name
        with replacing(path) as draft:
            with (
                draft.open("wb") as file,
                gzip.GzipFile("", "wb", 6, file) if is_gzipped(name) else nullcontext(file) as out,
            ):
                out.writelines(lines)
            shutil.copymode(self.folder / like, draft)
        sync_folder(path.parent)

    def delete(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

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
            elif _RECORD_FILE.fullmatch(entry.name) and entry.is_file():
                yield Path(entry).relative_to(self.folder).as_posix()

    def _stat(self, name: str) -> StoredFile:
        status = (self.folder / name).stat()
        version = f"{status.st_mtime_ns} {status.st_ctime_ns}"
        return StoredFile(name, status.st_size, str(status.st_ino), version)


def is_gzipped(name: str) -> bool:
    return name.endswith(".gz")


def compacted_name(name: str) -> str:
    """Return a new name, which sorts beside this one, for a file that `compact` writes."""
    stem, _, compression = _COMPACTED.sub("", name).rpartition(SUFFIX)
    return f"{stem}.compact-{secrets.token_hex(4)}{SUFFIX}{compression}"


def is_compacted(name: str) -> bool:
    return bool(_COMPACTED.search(name))


def holds_checks(name: str) -> bool:
    return CHECKS_FOLDER in PurePosixPath(name).parts


def whole_lines(file: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a file's lines, but not a partial last one: its task is writing it, or was killed."""
    for line in file:
        if not line.endswith(b"\n"):
            return
        yield line
