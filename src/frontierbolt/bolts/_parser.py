"""The bolt that turns every fetch into a record and a page tuple."""

import asyncio
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from streamparse import Tuple
from streamparse.thrift import storm_thrift

from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.page import Page
from frontierbolt.parse.reader import PageReader, ParseResult
from frontierbolt.records import stream
from frontierbolt.records.files import DiskError
from frontierbolt.records.folder import open_folder
from frontierbolt.records.sink import Sink, store
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.fetch_keys import REQUEST_HEAD, RESPONSE_HEAD
from frontierbolt.status.metadata import Status
from frontierbolt.storm.bolt import LoopBolt

__all__ = ["Page", "ParserBolt", "Sink"]

_GROUP_SECONDS = 0.05  # of parsing between two syncs, when there is always more to do
_MAX_PENDING_TUPLES = 256
_MAX_PENDING_BYTES = 32 * 2**20
_MIN_TIMEOUT_SECONDS = 120
_CLOSE_SECONDS = 5

T = TypeVar("T")


class ParserBolt(LoopBolt):
    """Parses each fetched page, stores its record, and then emits it for the status updater.

    The input is `url`, `content` (base64), `metadata` and `status`. The output is `url`,
    `metadata`, `status` and `outlinks`. The stream `records` has those fields and `record`, and is
    emitted only if a bolt subscribes to it.

    Override `follow`, `extract` or `open_sinks` to customise it. These hooks and the sinks run on
    one worker thread, so they may block.
    """

    outputs: Any = ("url", "metadata", "status", "outlinks")
    _role = "parser"
    _sinks: tuple[Sink, ...] = ()

    @classmethod
    def spec(cls, *args: Any, **options: Any) -> Any:
        """Return the bolt's place in a topology, with the stream `records` beside its `outputs`."""
        spec = super().spec(*args, **options)  # type: ignore[no-untyped-call]
        spec.outputs.setdefault(stream.NAME, storm_thrift.StreamInfo(stream.FIELDS, direct=False))
        return spec

    def follow(self, url: str, page: Page) -> bool:
        """Return whether to crawl `url`, a link from `page` that the settings allow."""
        return True

    def extract(self, page: Page) -> Mapping[str, Any]:
        """Return more fields for a fetched page's record. They may replace `title` and `text`."""
        return {}

    def open_sinks(self) -> list[Sink]:
        """Return the sinks that store pages. It is called once, after `initialize`."""
        return open_folder(self._settings, str(self.task_id))

    def _open(self, conf: dict[str, Any]) -> None:
        self._settings = ParserSettings.read(conf)
        self._reader = PageReader(conf, self.follow, self.extract)
        self._emits_records = stream.is_wanted(self.context)
        self._pending: list[Tuple] = []  # not yet acked or failed; the worker only gets copies
        self._activity = "open_sinks"  # what the worker is doing, for the timeout's message
        self._arrived = asyncio.Event()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="parser")
        self._metrics.gauge("waiting", lambda: len(self._pending))
        self._spawn(self._work())

    def process(self, tup: Tuple) -> None:
        url = getattr(tup.values, "url", None)
        if not url or not isinstance(url, str):
            self._metrics.count("rejected")
            self._warn("rejected", "dropped a tuple whose url is %.80r", url)
            self.ack(tup)
            return
        self._pending.append(tup)
        self._arrived.set()
        self._update_intake()

    def cleanup(self) -> None:
        """Close the sinks. An override must call this method."""
        for sink in self._sinks:
            # This waits for the current group, with a timeout in case a hook never returns.
            self._worker.submit(sink.close).result(_CLOSE_SECONDS)

    def _update_intake(self) -> None:
        """Read input only while there is room. Called after every change to `_pending`."""
        size = sum(map(_size, self._pending))
        if len(self._pending) >= _MAX_PENDING_TUPLES or size > _MAX_PENDING_BYTES:
            self._pause_intake()
        else:
            self._resume_intake()

    async def _work(self) -> None:
        self._sinks = tuple(await self._on_worker(self.open_sinks))
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while self._pending:
                self._settle_group(*await self._on_worker(self._store_group, self._pending.copy()))

    async def _on_worker(self, function: Callable[..., T], *args: object) -> T:
        """Run `function` on the worker thread. Stop the task if it does not return in time."""
        timeout = max(2 * self._storm.tuple_timeout_seconds, _MIN_TIMEOUT_SECONDS)
        work = self._loop.run_in_executor(self._worker, function, *args)
        await asyncio.wait([work], timeout=timeout)
        if not work.done():
            raise FrontierboltError(f"stuck for {timeout:g} s on {self._activity!r}")
        return work.result()

    def _store_group(self, tuples: list[Tuple]) -> tuple[list[ParseResult], Exception | None]:
        """Parse as many of `tuples` as time allows, and store them with one sync."""
        results = []
        deadline = time.monotonic() + _GROUP_SECONDS

        def parse() -> Iterator[ParseResult]:
            for tup in tuples:
                self._activity = tup.values.url
                content = getattr(tup.values, "content", None)
                metadata = getattr(tup.values, "metadata", None)
                status = getattr(tup.values, "status", Status.FETCHED)
                results.append(self._reader.read(tup.values.url, content, metadata, status))
                if self._emits_records:
                    stream.check(results[-1])
                yield results[-1]
                if time.monotonic() > deadline:
                    break

        return results, store(parse(), self._sinks)

    def _settle_group(self, results: list[ParseResult], outage: Exception | None) -> None:
        self._metrics.count("groups")
        if isinstance(outage, DiskError):
            self._alert(str(outage))
        elif outage is not None:
            self._warn("sink", "a sink failed, so pages will be fetched again: %s", _trace(outage))
        for result in results:
            tup = self._pending.pop(0)
            if outage is not None and result.final:
                self._metrics.count("failed")
                self.fail(tup)
            else:
                self._emit_page(tup, result)
        self._update_intake()

    def _emit_page(self, tup: Tuple, result: ParseResult) -> None:
        page = result.page
        for key in REQUEST_HEAD, RESPONSE_HEAD:
            page.metadata.pop(key, None)
        outlinks = [url if own is None else [url, own] for url, own in result.followed.items()]
        values = [page.url, page.metadata, result.status.value, outlinks]
        self.emit(values, anchors=[tup])
        if self._emits_records:
            self.emit([*values, stream.record_of(result)], stream.NAME, anchors=[tup])
        self.ack(tup)
        for name, number in result.counts().items():
            self._metrics.count(name, number)
        if (fault := result.fault) is not None:
            self._warn(f"page {type(fault)}", "%.300r is an ERROR: %s", page.url, _trace(fault))


def _size(tup: Tuple) -> int:
    content = getattr(tup.values, "content", None)
    return len(content) if isinstance(content, str) else 0


def _trace(error: Exception) -> str:
    """Format an error for the log. Quote its message, since it may hold text from a page."""
    if isinstance(error, FrontierboltError):
        return repr(str(error))
    return f"{error!r:.500}\n{''.join(traceback.format_tb(error.__traceback__))}"
