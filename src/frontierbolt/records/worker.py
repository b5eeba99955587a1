"""The parser's thread, which parses pages and stores their records in groups."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

from frontierbolt.crashes.guard import Guard
from frontierbolt.parse.reader import ParseResult
from frontierbolt.records.sink import Sink, SinkGroup, place_of
from frontierbolt.records.storing import CLOSE_SECONDS, StoreThread

_GROUP_SECONDS = 0.15  # of parsing between two syncs, when there is always more to do


class FetchedPage:
    """A page that waits to be parsed. Only its URL has been checked."""

    def __init__(self, url: str, content: object, metadata: object, status: object) -> None:
        self.url = url
        self.metadata = metadata
        self.status = status
        self.size = len(content) if isinstance(content, str | bytes) else 0
        self._content = content
        self._file: IO[bytes] | None = None

    def move_to_disk(self) -> None:
        """Keep a raw body in a temporary file, if there is room for one."""
        if isinstance(self._content, bytes):
            with suppress(OSError):
                file = tempfile.TemporaryFile()  # noqa: SIM115 - closed in `take_content`
                file.write(self._content)
                file.seek(0)
                self._file, self._content = file, None

    def take_content(self) -> object:
        if self._file is None:
            return self._content
        with self._file:
            return self._file.read()


class StoredGroup(NamedTuple):
    results: list[ParseResult]
    outage: Exception | None  # why a sink could not store them, and those that waited for this sync
    seconds: float
    is_synced: bool


class ParserWorker:
    """Runs the hooks and the sinks on one thread."""

    def __init__(self, read: Callable[[str, Any, Any, Any], ParseResult], guard: Guard) -> None:
        self._read = read
        self._guard = guard
        self._sinks: Sequence[Sink] = ()
        self._unsynced: SinkGroup | None = None
        self._thread = StoreThread("parser")

    async def open(self, open_sinks: Callable[[], Sequence[Sink]]) -> None:
        def open_guarded() -> None:
            with self._guard.holding("open_sinks"):
                self._sinks = tuple(open_sinks())

        await self._thread.run(open_guarded)

    def is_suspect(self, url: str) -> bool:
        """Return whether the page may have killed a task while a sink had it."""
        return any(self._guard.is_suspect(place_of(sink), url) for sink in self._sinks)

    async def store_group(self, pages: Sequence[FetchedPage], *, sync: bool) -> StoredGroup:
        """Parse and write the first of `pages`, as many as time allows.

        Without `sync`, they wait in the sinks for a later call that has it.
        """
        return await self._thread.run(lambda: self._store_group(pages, sync))

    def close(self) -> None:
        for sink in self._sinks:
            self._thread.run_and_wait(sink.close, CLOSE_SECONDS)

    def _store_group(self, pages: Sequence[FetchedPage], sync: bool) -> StoredGroup:
        results = []
        began = time.monotonic()
        group = self._unsynced or SinkGroup(self._sinks, self._guard)
        self._unsynced = None if sync else group
        for page in pages:
            results.append(self._read(page.url, page.take_content(), page.metadata, page.status))
            if results[-1].final:
                group.write(results[-1])
            if time.monotonic() > began + _GROUP_SECONDS:
                break
        outage = group.sync() if sync else None
        return StoredGroup(results, outage, time.monotonic() - began, sync)
