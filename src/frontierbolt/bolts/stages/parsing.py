"""The stage that parses each fetched page, stores its record, and emits it."""

import asyncio
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from streamparse import Tuple

from frontierbolt.bolts.stages.task import BoltTask, Stage
from frontierbolt.errors import FrontierboltError
from frontierbolt.parse.hooks import PageHooks
from frontierbolt.parse.reader import PageReader, ParseResult
from frontierbolt.records import stream
from frontierbolt.records.files import DiskError
from frontierbolt.records.folder import open_folder
from frontierbolt.records.places import open_store
from frontierbolt.records.sink import Sink
from frontierbolt.records.store import BucketError
from frontierbolt.records.storing import Replays
from frontierbolt.records.worker import FetchedPage, ParserWorker, StoredGroup
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.fetch_keys import REQUEST_HEAD, RESPONSE_HEAD
from frontierbolt.status.metadata import Status
from frontierbolt.status.outcome import Cause

_MAX_TUPLES = 256
_MAX_BYTES = 32 * 2**20
_LARGE_PAGE_BYTES = 2**20
_MAX_UNSYNCED_BYTES = 64 * 2**20
_RECHECK_SECONDS = 5
_PLACE = "parsing"


class Parsing(Stage):
    """Parses with those of `ParserBolt`'s hooks that `hooks` has.

    A page is emitted only after the sync that stores it. Each group of pages has a sync of its own,
    except with a bucket: there a sync makes an object, so the groups of a few seconds share one.
    `on_parsed` is called with each group.
    """

    def __init__(
        self,
        task: BoltTask,
        hooks: object,
        on_parsed: Callable[[StoredGroup], None] = lambda group: None,
    ) -> None:
        self._task = task
        self._on_parsed = on_parsed
        self._metrics = task.metrics_for("parser")
        self._reader = PageReader(task.conf, PageHooks.of(hooks, task.conf))
        self._reader_without_hooks = PageReader(task.conf, PageHooks())
        self._emits_records = stream.is_wanted(task.context)
        self._unparsed: deque[tuple[Tuple, FetchedPage]] = deque()
        self._unparsed_bytes = 0
        self._unsynced: list[tuple[Tuple, FetchedPage, ParseResult]] = []
        self._unsynced_bytes = 0
        self._settings = settings = ParserSettings.read(task.conf)
        self._sync_seconds = settings.upload_seconds if settings.writes_to_bucket else 0
        self._sync_at = 0.0
        self._store_up = not settings.writes_to_bucket
        self._blames_bucket = False  # for the last outage, so no page need be stored alone
        self._bucket_failures = 0  # in a row
        self._arrived = asyncio.Event()
        self._replays = Replays(task.tuple_seconds)
        self._worker = ParserWorker(self._read, task.guard)
        self._metrics.gauge("waiting", lambda: self.waiting)
        self._metrics.gauge("store_up", lambda: self._store_up)
        if settings.writes_to_bucket:
            self._metrics.gauge("bucket_failures", lambda: self._bucket_failures)
            task.spawn(self._reach_bucket())
        task.spawn(self._work(getattr(hooks, "open_sinks", self._open_folder)))

    def _open_folder(self) -> list[Sink]:
        return open_folder(self._settings, str(self._task.context["taskid"]))

    def receive(self, tup: Tuple) -> None:
        url = getattr(tup.values, "url", None)
        if not url or not isinstance(url, str):
            self._metrics.count("rejected")
            self._task.warn("rejected", "dropped a tuple whose url is %.80r", url)
            self._task.ack(tup)
            return
        content = getattr(tup.values, "content", None)
        metadata = getattr(tup.values, "metadata", None)
        status = getattr(tup.values, "status", Status.FETCHED)
        self.add(tup, FetchedPage(url, content, metadata, status))

    @property
    def waiting(self) -> int:
        return len(self._unparsed)

    def close(self) -> None:
        self._worker.close()

    @property
    def accepts_input(self) -> bool:
        return len(self._unparsed) < _MAX_TUPLES and self._unparsed_bytes <= _MAX_BYTES

    def add(self, tup: Tuple, page: FetchedPage) -> None:
        """Queue a page for the worker."""
        if self._unparsed_bytes > _MAX_BYTES and page.size > _LARGE_PAGE_BYTES:
            page.move_to_disk()
        self._unparsed.append((tup, page))
        self._unparsed_bytes += page.size
        self._arrived.set()

    def _read(self, url: str, content: object, metadata: object, status: object) -> ParseResult:
        guard = self._task.guard
        if verdict := guard.verdict(_PLACE, url):
            result = self._reader_without_hooks.read(url, b"", metadata, Status.ERROR)
            result.set_error(verdict, Cause.CRASH)
            return result
        with guard.holding(_PLACE, [url]):
            result = self._reader.read(url, content, metadata, status)
            if self._emits_records:
                stream.check(result)
        if content:  # a URL that was only postponed has proved nothing
            guard.clear(_PLACE, [url])
        return result

    async def _reach_bucket(self) -> None:
        """Report a bucket that cannot be written to at start-up, even if no page arrives."""
        while not self._store_up:
            try:
                await asyncio.to_thread(open_store(self._settings.pages_dir).check)
                self._store_up = True
            except BucketError as error:
                self._task.alert(str(error))
                await asyncio.sleep(_RECHECK_SECONDS)

    async def _work(self, open_sinks: Callable[[], Sequence[Sink]]) -> None:
        await self._worker.open(open_sinks)
        while True:
            if not self._unparsed:
                await self._wait_for_work()
            group, must_sync = self._next_group()
            is_due = time.monotonic() >= self._sync_at or self._unsynced_bytes > _MAX_UNSYNCED_BYTES
            self._take(await self._worker.store_group(group, sync=must_sync or is_due))

    async def _wait_for_work(self) -> None:
        """Wait for a page, or until the pages that have been parsed are due to be synced."""
        self._arrived.clear()
        with suppress(TimeoutError):
            seconds = self._sync_at - time.monotonic() if self._unsynced else None
            await asyncio.wait_for(self._arrived.wait(), seconds)

    def _next_group(self) -> tuple[list[FetchedPage], bool]:
        """Return the oldest pages, up to one that must be stored alone, and whether to sync now."""
        group: list[FetchedPage] = []
        for _, page in islice(self._unparsed, _MAX_TUPLES):
            has_failed = self._replays.goes_alone(page.url) and not self._blames_bucket
            if has_failed or self._worker.is_suspect(page.url):
                return group if group or self._unsynced else [page], True
            group.append(page)
        return group, not group

    def _take(self, group: StoredGroup) -> None:
        for result in group.results:
            tup, page = self._unparsed.popleft()
            self._unparsed_bytes -= page.size
            self._unsynced.append((tup, page, result))
            self._unsynced_bytes += page.size
        if group.is_synced:
            self._settle(group.outage)
        self._task.update_intake()
        self._on_parsed(group)

    def _settle(self, outage: Exception | None) -> None:
        """Emit the pages that a sync has stored, or have them replayed."""
        pages, self._unsynced, self._unsynced_bytes = self._unsynced, [], 0
        self._metrics.count("groups")
        if any(result.final for _, _, result in pages):
            self._store_up = outage is None
            self._bucket_failures = (
                self._bucket_failures + 1 if isinstance(outage, BucketError) else 0
            )
            self._sync_at = time.monotonic() + self._sync_seconds
        if outage is not None:
            self._report(outage)
        for tup, page, result in pages:
            if outage is not None and result.final:
                self._metrics.count("failed")
                self._task.fail_after(self._replays.next_delay(page.url), tup.id)
            else:
                if result.final:
                    self._replays.stored(page.url)
                self._emit_page(tup, result)

    def _report(self, outage: Exception) -> None:
        self._blames_bucket = isinstance(outage, BucketError)
        if isinstance(outage, DiskError):
            self._task.alert(str(outage))
        else:
            self._task.warn(
                "sink", "a sink failed, so pages will be fetched again: %s", _trace(outage)
            )

    def _emit_page(self, tup: Tuple, result: ParseResult) -> None:
        page = result.page
        for key in REQUEST_HEAD, RESPONSE_HEAD:
            page.metadata.pop(key, None)
        outlinks = [url if own is None else [url, own] for url, own in result.followed.items()]
        values = [page.url, page.metadata, result.status.value, outlinks]
        self._task.emit(values, anchors=[tup])
        if self._emits_records:
            self._task.emit([*values, stream.record_of(result)], stream.NAME, anchors=[tup])
        self._task.ack(tup)
        for name, number in result.counts().items():
            self._metrics.count(name, number)
        if (fault := result.fault) is not None:
            self._task.warn(
                f"page {type(fault)}", "%.300r is an ERROR: %s", page.url, _trace(fault)
            )


def _trace(error: Exception) -> str:
    """Format an error for the log. Quote its message, since it may hold text from a page."""
    if isinstance(error, FrontierboltError):
        return repr(str(error))
    return f"{error!r:.500}\n{''.join(traceback.format_tb(error.__traceback__))}"
