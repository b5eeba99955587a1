"""The record store: what a folder and a bucket both offer, and how their files are named.

A file is open while a task appends to it, and closed after that. A closed file is never appended
to again, but `reparse` may replace it and `compact` may delete it. Names are relative to the store.
"""

import fcntl
import gzip
import re
import secrets
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Protocol, cast

from frontierbolt.errors import FrontierboltError

SUFFIX = ".jsonl"
WARC_SUFFIX = ".warc.gz"
CHECKS_FOLDER = "checks"  # holds the records of link checks
RECORD_FILE = re.compile(r"[^.].*\.jsonl(\.(gz|bz2|xz|zst|zip))?")

_COMPACTED = re.compile(r"\.compact-[0-9a-f]{8}(?=\.jsonl)")
_CHUNK_BYTES = 2**20


class UnreadableFileError(FrontierboltError):
    """The rest of a file cannot be decompressed."""


class BucketError(FrontierboltError):
    """A bucket cannot be reached, or refuses a request. It is never a page's fault."""


class StoredFile(NamedTuple):
    """A file of records, as it was when it was listed. Any change to it changes a field."""

    name: str
    size: int
    identity: str  # stays the same while the file is appended to
    version: str


class Appender(Protocol):
    """The series of files that one task writes."""

    def add(self, record: bytes) -> None: ...

    def sync(self) -> None:
        """Store the added records durably, or raise. Either way, none is left to store."""

    def close(self) -> None: ...


class RecordStore(ABC):
    """A crawl's files of records and its WARC files. `places.open_store` returns one."""

    place: str
    cache: Path  # on this machine, for files that can be rebuilt

    @abstractmethod
    def appender(
        self,
        task: str,
        max_bytes: int,
        max_seconds: float,
        *,
        suffix: str = SUFFIX,
        subfolder: str = "",
        preamble: Callable[[str], bytes] = lambda name: b"",
    ) -> Appender:
        """Return the files that one task appends to. Each begins with `preamble(its name)`."""

    @abstractmethod
    def check(self) -> None:
        """Raise `FrontierboltError` unless a file can be written."""

    @abstractmethod
    def exists(self) -> bool:
        """Return whether a crawl may have stored anything here."""

    @abstractmethod
    def files(self) -> list[StoredFile]:
        """List the files of records by name, in subfolders too. Hidden ones are left out."""

    @abstractmethod
    def archives(self) -> list[str]:
        """List the WARC files, the newest first."""

    @abstractmethod
    def are_as_listed(self, files: Collection[StoredFile]) -> bool: ...

    @abstractmethod
    def is_closed(self, name: str) -> bool:
        """Return whether no task will append to the file."""

    @abstractmethod
    def open_bytes(self, name: str) -> IO[bytes]:
        """Open a file as it is stored, or raise `FileNotFoundError`."""

    @abstractmethod
    def rewriting(self) -> AbstractContextManager[None]:
        """Wait until no other command is replacing or deleting files, and keep them waiting."""

    @abstractmethod
    def write_bytes(self, name: str, chunks: Iterable[bytes], *, like: str | None = None) -> None:
        """Create or replace a closed file in one step, with the permissions of the file `like`."""

    @abstractmethod
    def delete(self, names: Collection[str]) -> None: ...

    @abstractmethod
    def merge_archives(self) -> tuple[int, int]:
        """Join WARC files that are small only because they cannot be appended to.

        Return how many files were joined, and into how many. Call it while `rewriting`.
        """

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Open a file to read its lines. In a gzipped file, seeking backwards is slow."""
        if not name.endswith((SUFFIX, ".gz")):
            raise UnreadableFileError("only gzip is supported, so decompress the file")
        with self.open_bytes(name) as file:
            try:
                yield (
                    cast(IO[bytes], gzip.GzipFile("", "rb", fileobj=file))
                    if is_gzipped(name)
                    else file
                )
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise UnreadableFileError(str(error)) from error

    def chunks(self, name: str) -> Iterator[bytes]:
        """Yield a file's bytes, as they are stored."""
        with self.open_bytes(name) as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")

    def write(self, name: str, lines: Iterable[bytes], *, like: str) -> None:
        """Create or replace a file of records, which is compressed if its name says so."""
        self.write_bytes(name, gzipped(lines) if is_gzipped(name) else lines, like=like)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for a lock on the cache, which ends with the process. Ctrl-C ends the wait."""
        self.cache.mkdir(exist_ok=True)
        with (self.cache / f"{name}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def gzipped(chunks: Iterable[bytes], level: int = 6) -> Iterator[bytes]:
    compressor = zlib.compressobj(level, wbits=31)
    yield from filter(None, map(compressor.compress, chunks))
    yield compressor.flush()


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
