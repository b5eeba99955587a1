"""The parser's thread, which parses pages and stores their records in groups."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, NamedTuple, TypeVar

from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.reader import ParseResult
from frontierbolt.records.sink import Sink, store

T = TypeVar("T")

_GROUP_SECONDS = 0.15  # of parsing between two syncs, when there is always more to do
_CLOSE_SECONDS = 5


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
    outage: Exception | None  # why a sink could not store them
    seconds: float


class ParserWorker:
    """Runs the hooks and the sinks on one thread. A call that takes too long stops the task."""

    def __init__(self, read: Callable[[str, Any, Any, Any], ParseResult], timeout: float) -> None:
        self._read = read
        self._timeout = timeout
        self._sinks: Sequence[Sink] = ()
        self._activity = "open_sinks"  # what the thread is doing, for the timeout's message
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="parser")

    async def open(self, open_sinks: Callable[[], Sequence[Sink]]) -> None:
        self._sinks = tuple(await self._run(open_sinks))

    async def store_group(self, pages: Sequence[FetchedPage]) -> StoredGroup:
        """Parse the first of `pages`, as many as time allows, and store them with one sync."""
        return await self._run(lambda: self._store_group(pages))

    def close(self) -> None:
        for sink in self._sinks:
            # This waits for the current group, with a timeout in case a hook never returns.
            self._thread.submit(sink.close).result(_CLOSE_SECONDS)

    async def _run(self, function: Callable[[], T]) -> T:
        work = asyncio.get_running_loop().run_in_executor(self._thread, function)
        await asyncio.wait([work], timeout=self._timeout)
        if not work.done():
            raise FrontierboltError(f"stuck for {self._timeout:g} s on {self._activity!r}")
        return work.result()

    def _store_group(self, pages: Sequence[FetchedPage]) -> StoredGroup:
        results = []
        began = time.monotonic()

        def parse() -> Iterator[ParseResult]:
            for page in pages:
                self._activity = page.url
                results.append(
                    self._read(page.url, page.take_content(), page.metadata, page.status)
                )
                yield results[-1]
                if time.monotonic() > began + _GROUP_SECONDS:
                    break

        return StoredGroup(results, store(parse(), self._sinks), time.monotonic() - began)
