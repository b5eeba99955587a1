"""The record store in a bucket. An object cannot be appended to, so every file is closed."""

import hashlib
import re
import secrets
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO

from frontierbolt.records import uploads
from frontierbolt.records.bucket_client import BucketClient
from frontierbolt.records.bucket_lock import BucketLock
from frontierbolt.records.store import (
    RECORD_FILE,
    SUFFIX,
    WARC_SUFFIX,
    BucketError,
    RecordStore,
    StoredFile,
)
from frontierbolt.settings.places import cache_dir

_HIDDEN = re.compile(r"(^|/)\.")
_PAGE_OF_LISTING = 1000
_SMALL_BYTES = 2 * 2**20
_READ_AHEAD = 16  # small objects


class BucketStore(RecordStore):
    def __init__(self, url: str) -> None:
        self.place = url
        self.cache = cache_dir() / "buckets" / hashlib.sha256(url.encode()).hexdigest()[:16]
        self._client = BucketClient(url)
        self._lock: BucketLock | None = None
        self._small: list[str] = []  # in the last listing
        self._ahead: dict[str, Future[bytes]] = {}
        self._readers = ThreadPoolExecutor(_READ_AHEAD, thread_name_prefix="bucket")

    def appender(
        self,
        task: str,
        max_bytes: int,
        max_seconds: float,
        *,
        suffix: str = SUFFIX,
        subfolder: str = "",
        preamble: Callable[[str], bytes] = lambda name: b"",
    ) -> uploads.Uploads:
        return uploads.Uploads(self._client.put, subfolder, task, suffix, preamble)

    def check(self) -> None:
        name = f".check-{secrets.token_hex(8)}"
        self._client.put(name, b"")
        with suppress(BucketError):  # a worker needs no right to delete
            self._client.delete([name])

    def exists(self) -> bool:
        return self._client.has_objects()

    def files(self) -> list[StoredFile]:
        return self._list(lambda name: bool(RECORD_FILE.fullmatch(name.rpartition("/")[2])))

    def archives(self) -> list[str]:
        return [file.name for file in reversed(self._archives())]

    def are_as_listed(self, files: Collection[StoredFile]) -> bool:
        return set(files) <= set(self.files())

    def is_closed(self, name: str) -> bool:
        return True

    def open_bytes(self, name: str) -> IO[bytes]:
        """Download an object. Readers go in the order of the names, so the next ones start too."""
        started = self._ahead.get(name)
        position = bisect_right(self._small, name)
        self._ahead = {
            other: self._ahead.get(other) or self._readers.submit(self._read, other)
            for other in self._small[position : position + _READ_AHEAD]
        }
        if started:
            return BytesIO(started.result())
        file = tempfile.SpooledTemporaryFile(_SMALL_BYTES)  # noqa: SIM115 - the caller closes it
        for chunk in self._client.get(name):
            file.write(chunk)
        file.seek(0)
        return file

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        self.cache.mkdir(0o700, parents=True, exist_ok=True)
        with super().lock(name):
            yield

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        with self.lock("rewrite"), BucketLock(self._client, self.cache) as self._lock:
            try:
                yield
            finally:
                self._lock = None

    def write_bytes(self, name: str, chunks: Iterable[bytes], *, like: str | None = None) -> None:
        with tempfile.TemporaryFile() as draft:
            draft.writelines(chunks)
            draft.seek(0)
            self._require_lock()
            self._client.put(name, draft)

    def delete(self, names: Collection[str]) -> None:
        ordered = sorted(names)
        for start in range(0, len(ordered), _PAGE_OF_LISTING):
            self._require_lock()
            self._client.delete(ordered[start : start + _PAGE_OF_LISTING])

    def merge_archives(self) -> tuple[int, int]:
        copies, merges = uploads.plan_merges(self._archives())
        self.delete(copies)
        for name, parts in merges.items():
            self.write_bytes(name, (chunk for part in parts for chunk in self.chunks(part)))
            self.delete(parts)
        return sum(map(len, merges.values())), len(merges)

    def _archives(self) -> list[StoredFile]:
        return self._list(lambda name: name.endswith(WARC_SUFFIX) and "/" not in name)

    def _list(self, is_wanted: Callable[[str], bool]) -> list[StoredFile]:
        """List objects. A long listing takes several requests, and so could miss both a merged
        file and its parts. It is repeated until nothing has been deleted meanwhile.
        """

        def wanted(files: list[StoredFile]) -> set[StoredFile]:
            # An empty object may only stand for a folder, and then cannot be read.
            return {f for f in files if f.size and is_wanted(f.name) and not _HIDDEN.search(f.name)}

        listing = self._client.objects()
        while len(listing) >= _PAGE_OF_LISTING:
            earlier, listing = listing, self._client.objects()
            if {file.name for file in wanted(earlier)} <= {file.name for file in listing}:
                break
        files = sorted(wanted(listing))
        self._small, self._ahead = [file.name for file in files if file.size <= _SMALL_BYTES], {}
        return files

    def _read(self, name: str) -> bytes:
        return b"".join(self._client.get(name))

    def _require_lock(self) -> None:
        if self._lock:
            self._lock.require()
