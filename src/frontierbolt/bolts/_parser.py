"""The bolt that turns every fetch into a record and a page tuple."""

import asyncio
import traceback
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

from streamparse import Tuple
from streamparse.thrift import storm_thrift

from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.page import Page
from frontierbolt.parse.reader import PageReader, ParseResult
from frontierbolt.records import stream
from frontierbolt.records.files import DiskError
from frontierbolt.records.folder import open_folder
from frontierbolt.records.sink import Sink
from frontierbolt.records.worker import FetchedPage, ParserWorker, StoredGroup
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.fetch_keys import REQUEST_HEAD, RESPONSE_HEAD
from frontierbolt.status.metadata import Status
from frontierbolt.storm.bolt import LoopBolt

__all__ = ["Page", "ParserBolt", "Sink"]

_MAX_TUPLES = 256
_MAX_BYTES = 32 * 2**20
_LARGE_PAGE_BYTES = 2**20
_MIN_TIMEOUT_SECONDS = 120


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
    _worker: ParserWorker | None = None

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
        return open_folder(self._parser_settings, str(self.task_id))

    def _open(self, conf: dict[str, Any]) -> None:
        self._parser_settings = ParserSettings.read(conf)
        self._parser_metrics = self._metrics_for("parser")
        self._reader = PageReader(conf, self.follow, self.extract)
        self._emits_records = stream.is_wanted(self.context)
        self._unparsed: deque[tuple[Tuple, FetchedPage]] = deque()  # not yet acked or failed
        self._unparsed_bytes = 0
        self._arrived = asyncio.Event()
        timeout = max(2 * self._storm.tuple_timeout_seconds, _MIN_TIMEOUT_SECONDS)
        self._worker = ParserWorker(self._read, timeout)
        self._parser_metrics.gauge("waiting", lambda: len(self._unparsed))
        self._spawn(self._work(self._worker))

    def process(self, tup: Tuple) -> None:
        url = getattr(tup.values, "url", None)
        if not url or not isinstance(url, str):
            self._parser_metrics.count("rejected")
            self._warn("rejected", "dropped a tuple whose url is %.80r", url)
            self.ack(tup)
            return
        content = getattr(tup.values, "content", None)
        metadata = getattr(tup.values, "metadata", None)
        status = getattr(tup.values, "status", Status.FETCHED)
        self._parse(tup, FetchedPage(url, content, metadata, status))

    def cleanup(self) -> None:
        """Close the sinks. An override must call this method."""
        if self._worker is not None:
            self._worker.close()
        super().cleanup()

    def _accepts_input(self) -> bool:
        return len(self._unparsed) < _MAX_TUPLES and self._unparsed_bytes <= _MAX_BYTES

    def _parse(self, tup: Tuple, page: FetchedPage) -> None:
        """Queue a page for the worker."""
        if self._unparsed_bytes > _MAX_BYTES and page.size > _LARGE_PAGE_BYTES:
            page.move_to_disk()
        self._unparsed.append((tup, page))
        self._unparsed_bytes += page.size
        self._arrived.set()

    def _read(self, *fields: Any) -> ParseResult:
        result = self._reader.read(*fields)
        if self._emits_records:
            stream.check(result)
        return result

    async def _work(self, worker: ParserWorker) -> None:
        await worker.open(self.open_sinks)
        while await self._arrived.wait():
            self._arrived.clear()
            while self._unparsed:
                pages = [page for _, page in islice(self._unparsed, _MAX_TUPLES)]
                self._settle_group(await worker.store_group(pages))

    def _settle_group(self, group: StoredGroup) -> None:
        self._parser_metrics.count("groups")
        if isinstance(outage := group.outage, DiskError):
            self._alert(str(outage))
        elif outage is not None:
            self._warn("sink", "a sink failed, so pages will be fetched again: %s", _trace(outage))
        for result in group.results:
            tup, page = self._unparsed.popleft()
            self._unparsed_bytes -= page.size
            if outage is not None and result.final:
                self._parser_metrics.count("failed")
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
            self._parser_metrics.count(name, number)
        if (fault := result.fault) is not None:
            self._warn(f"page {type(fault)}", "%.300r is an ERROR: %s", page.url, _trace(fault))


def _trace(error: Exception) -> str:
    """Format an error for the log. Quote its message, since it may hold text from a page."""
    if isinstance(error, FrontierboltError):
        return repr(str(error))
    return f"{error!r:.500}\n{''.join(traceback.format_tb(error.__traceback__))}"
