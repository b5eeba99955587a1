"""The bolt that stores records in an index before their pages are marked fetched."""

import asyncio
import contextlib
import inspect
import math
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any

from streamparse import Tuple
from streamparse.dsl.component import ComponentSpec

from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.records import stream
from frontierbolt.records.indexing import Backlog, PendingPage, Records, is_unchanged, split
from frontierbolt.settings.definition import invalid
from frontierbolt.settings.indexer import IndexerSettings
from frontierbolt.storm.bolt import LoopBolt

_MIN_TIMEOUT_SECONDS = 120
_CLEANUP_SECONDS = 5


class IndexerBolt(LoopBolt):
    """Stores the parser's records in batches, and then emits their pages for the status updater.

    Override `store`. It runs on one worker thread with `initialize` and `cleanup`, so it may block
    and they can share a connection. The rules are in `frontierbolt.records.indexing`.
    """

    outputs: Any = ("url", "metadata", "status", "outlinks")
    permanent_errors: tuple[type[Exception], ...] = ()
    """The exceptions with which `store` refuses a record. That page alone becomes an ERROR."""

    _role = "indexer"
    _counter_lock = threading.Lock()

    def store(self, records: Records, gone: Records) -> None:
        """Add or replace `records`, remove the URLs in `gone`, and return once that is durable.

        A URL is in a call at most once, but may come again in a later call. An exception that is
        not in `permanent_errors` is an outage: the pages are fetched and sent again.
        """
        raise NotImplementedError

    def count(self, name: str, amount: float = 1) -> None:
        """Add to one of this task's counters. Any thread may call it."""
        if not isinstance(name, str) or not math.isfinite(amount):
            raise ValueError(f"count takes a name and a finite number, not {name!r}, {amount!r}")
        with self._counter_lock:
            self._metrics.count(name, float(amount))

    @classmethod
    def spec(  # type: ignore[override]  # as streamparse's Bolt differs from its ShellBolt
        cls, name: str | None = None, inputs: Any = None, par: Any = None, config: Any = None
    ) -> Any:
        """Return the bolt's place in a topology. A parser in `inputs` means its `records`."""
        if isinstance(inputs, dict):
            inputs = {_records_of(source): grouping for source, grouping in inputs.items()}
        elif isinstance(inputs, list | tuple):
            inputs = [_records_of(source) for source in inputs]
        elif inputs is not None:
            inputs = [_records_of(inputs)]
        return super().spec(name, inputs, par, config)  # type: ignore[no-untyped-call]

    def _open(self, conf: dict[str, Any]) -> None:
        settings, timeout = IndexerSettings.read(conf), self._storm.tuple_timeout_seconds
        if settings.wait_seconds >= timeout:
            key = IndexerSettings.definitions()["wait_seconds"].key
            raise invalid(key, settings.wait_seconds, f"less than the tuple timeout, {timeout:g}")
        self._check_subclass()
        self._check_wiring()
        self._backlog = Backlog(settings, max_replay_seconds=timeout)
        self._arrived = asyncio.Event()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="indexer")
        # The base class calls these on the loop's thread, but sqlite3, for one, allows a
        # connection to be used only on the thread that opened it.
        vars(self)["initialize"] = self._on_worker(self.initialize, timeout=None)
        vars(self)["cleanup"] = self._on_worker(self.cleanup, timeout=_CLEANUP_SECONDS)
        self._metrics.gauge("waiting", lambda: len(self._backlog))
        self._metrics.gauge("store_up", lambda: not self._backlog.in_outage)
        self._spawn(self._work())

    def _check_subclass(self) -> None:
        store = type(self).store
        # These would return without running, and their pages would be marked fetched.
        deferred = inspect.iscoroutinefunction(store) or inspect.isasyncgenfunction(store)
        if store is IndexerBolt.store or deferred or inspect.isgeneratorfunction(store):
            raise SettingsError("define `store(self, records, gone)`, without async or yield")
        try:
            isinstance(None, self.permanent_errors)
        except TypeError:
            raise SettingsError("set permanent_errors to a tuple of exception classes") from None

    def _check_wiring(self) -> None:
        fields = self.context.get("source->stream->fields", {})
        for source, streams in self.context.get("source->stream->grouping", {}).items():
            for name in streams:
                if name.startswith("__"):  # Storm's own
                    continue
                if missing := [each for each in stream.FIELDS if each not in fields[source][name]]:
                    raise SettingsError(
                        f"its input, the stream {name!r} of {source!r}, lacks the fields "
                        f"{missing}: give it a ParserBolt's records, with `inputs=[parser]`"
                    )
        if not self._is_subscribed("default"):
            self.logger.warning(
                "nothing reads this indexer's output, so a page can be marked fetched before it "
                "is stored: make the indexer the status updater's input, in place of the parser"
            )

    def process(self, tup: Tuple) -> None:
        url, metadata, status, outlinks, record = (getattr(tup.values, f) for f in stream.FIELDS)
        is_page = isinstance(url, str) and isinstance(metadata, dict)
        if not is_page or not isinstance(record, dict | None):
            self.count("rejected")
            self._warn("rejected", "dropped a tuple that is not a record: %.200r", tup.values)
            self.ack(tup)
        elif record is None or is_unchanged(record):
            self.count("pages_unchanged")
            self.emit([url, metadata, status, outlinks], anchors=[tup])
            self.ack(tup)
        elif self._backlog.is_full:  # only in an outage
            self._replay_later(tup.id, url)
        else:
            size = len(str(tup.values))
            page = PendingPage(tup.id, url, metadata, status, outlinks, record, size, monotonic())
            self._backlog.add(page)
            self._arrived.set()

    def _accepts_input(self) -> bool:
        # In an outage, unread tuples would time out and their replays would fill the JVM's heap.
        return self._backlog.in_outage or not self._backlog.is_full

    async def _work(self) -> None:
        while True:
            if (seconds := self._backlog.due_at - monotonic()) <= 0:
                batch = self._backlog.next_batch()
                self._settle_batch(batch, await self._store_batch(batch))
                self._update_intake()
            else:
                self._arrived.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds if math.isfinite(seconds) else None):
                        await self._arrived.wait()

    async def _store_batch(self, batch: list[PendingPage]) -> Exception | None:
        """Call `store` and return what it raised. Stop the task if it does not return in time."""

        def attempt() -> Exception | None:
            try:
                self.store(*split(batch))
            except Exception as error:
                return error
            return None

        timeout = max(2 * self._storm.tuple_timeout_seconds, _MIN_TIMEOUT_SECONDS)
        work = self._loop.run_in_executor(self._worker, attempt)
        await asyncio.wait([work], timeout=timeout)
        if not work.done():
            raise FrontierboltError(f"store has not returned in {timeout:g} s: give it a timeout")
        return work.result()

    def _settle_batch(self, batch: list[PendingPage], error: Exception | None) -> None:
        self.count("store_calls")
        if error is None:
            self._emit_pages(self._backlog.stored(batch))
        elif isinstance(error, self.permanent_errors):
            self._emit_pages(self._backlog.refused(batch, error))
        else:
            self._backlog.failed(batch)
            for page in batch:
                self._replay_later(page.tuple_id, page.url)
            self._warn(
                "outage",
                "store raised %.500r for a batch of %d that starts with %.300r. The pages will be "
                "fetched again. If a record is at fault, add the exception to permanent_errors\n%s",
                *(error, len(batch), batch[0].url),
                "".join(traceback.format_tb(error.__traceback__)).rstrip(),
            )

    def _emit_pages(self, pages: list[PendingPage]) -> None:
        for page in pages:
            if page.refusal is not None:
                self.count("pages_refused")
                self._warn("refused", "%.300r is an ERROR: store raised %r", page.url, page.refusal)
            else:
                self.count("pages_gone" if page.is_gone else "pages_stored")
            self.emit(page.output(), anchors=[page.tuple_id])
            self.ack(page.tuple_id)

    def _replay_later(self, tuple_id: str, url: str) -> None:
        """Fail a tuple after a delay. Until then it counts against the spout's pending limit."""
        self.count("pages_replayed")
        self._loop.call_later(self._backlog.next_replay_delay(url), self.fail, tuple_id)

    def _on_worker(self, hook: Callable[..., None], timeout: float | None) -> Callable[..., None]:
        """Return a function that runs `hook` on the worker thread and waits for it."""
        return lambda *args: self._worker.submit(hook, *args).result(timeout)


def _records_of(source: Any) -> Any:
    offers_records = isinstance(source, ComponentSpec) and stream.NAME in source.outputs
    return source[stream.NAME] if offers_records else source
