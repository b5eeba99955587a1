"""The stage that stores records in batches, and then emits their pages."""

import asyncio
import contextlib
import math
import traceback
from time import monotonic
from typing import Protocol

from streamparse import Tuple

from frontierbolt.bolts.stages.task import BoltTask, Stage
from frontierbolt.errors import SettingsError
from frontierbolt.records import stream
from frontierbolt.records.indexing import (
    Backlog,
    PendingPage,
    Records,
    is_passing_failure,
    is_unchanged,
    split,
)
from frontierbolt.records.storing import Replays, StoreFailure, StoreThread, attempt
from frontierbolt.settings.definition import invalid
from frontierbolt.settings.indexer import IndexerSettings
from frontierbolt.status.outcome import Cause

_PLACE = "the indexer's store"


class IndexerHooks(Protocol):
    permanent_errors: tuple[type[Exception], ...]

    def store(self, records: Records, gone: Records) -> None: ...

    def count(self, name: str, amount: float = 1) -> None: ...


class Indexing(Stage):
    """Calls `store` on `thread`. The rules are in `frontierbolt.records.indexing`."""

    def __init__(self, task: BoltTask, hooks: IndexerHooks, thread: StoreThread) -> None:
        self._task = task
        self._hooks = hooks
        self._thread = thread
        settings, timeout = IndexerSettings.read(task.conf), task.tuple_seconds
        if settings.wait_seconds >= timeout:
            key = IndexerSettings.definitions()["wait_seconds"].key
            raise invalid(key, settings.wait_seconds, f"less than the tuple timeout, {timeout:g}")
        self._check_wiring()
        self._replays = Replays(timeout)
        self._backlog = Backlog(settings, self._replays)
        self._arrived = asyncio.Event()
        metrics = task.metrics_for("indexer")
        metrics.gauge("waiting", lambda: len(self._backlog))
        metrics.gauge("store_up", lambda: not self._backlog.in_outage)
        task.spawn(self._work())

    def _check_wiring(self) -> None:
        context = self._task.context
        fields = context.get("source->stream->fields", {})
        for source, streams in context.get("source->stream->grouping", {}).items():
            for name in streams:
                if name.startswith("__"):  # Storm's own
                    continue
                if missing := [each for each in stream.FIELDS if each not in fields[source][name]]:
                    raise SettingsError(
                        f"its input, the stream {name!r} of {source!r}, lacks the fields "
                        f"{missing}: give it a ParserBolt's records, with `inputs=[parser]`"
                    )
        if not context.get("stream->target->grouping", {}).get("default"):
            self._task.logger.warning(
                "nothing reads this indexer's output, so a page can be marked fetched before it "
                "is stored: make the indexer the status updater's input, in place of the parser"
            )

    def receive(self, tup: Tuple) -> None:
        url, metadata, status, outlinks, record = (getattr(tup.values, f) for f in stream.FIELDS)
        is_page = isinstance(url, str) and isinstance(metadata, dict)
        if not is_page or not isinstance(record, dict | None):
            self._hooks.count("rejected")
            self._task.warn("rejected", "dropped a tuple that is not a record: %.200r", tup.values)
            self._task.ack(tup)
        elif record is None or is_unchanged(record):
            self._pass_on(tup.id, [url, metadata, status, outlinks], "pages_unchanged")
        elif is_passing_failure(record):
            self._pass_on(tup.id, [url, metadata, status, outlinks], "pages_failed")
        else:
            size = len(str(tup.values))
            self._add(
                PendingPage(tup.id, url, metadata, status, outlinks, record, size, monotonic())
            )

    @property
    def accepts_input(self) -> bool:
        # In an outage, unread tuples would time out and their replays would fill the JVM's heap.
        return self._backlog.in_outage or not self._backlog.is_full

    def _add(self, page: PendingPage) -> None:
        if verdict := self._task.guard.verdict(_PLACE, page.url):
            page.set_error(verdict, Cause.CRASH)
            self._emit_pages([page])
        elif self._backlog.is_full:  # only in an outage
            self._replay_later(page)
        else:
            if self._task.guard.is_suspect(_PLACE, page.url):
                page.max_batch = 1
            self._backlog.add(page)
            self._arrived.set()

    async def _work(self) -> None:
        while True:
            if (seconds := self._backlog.due_at - monotonic()) <= 0:
                await self._store_next_batch()
                self._task.update_intake()
            else:
                self._arrived.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds if math.isfinite(seconds) else None):
                        await self._arrived.wait()

    async def _store_next_batch(self) -> None:
        batch = self._backlog.next_batch()
        failure = await self._thread.run(lambda: self._store(batch))
        self._hooks.count("store_calls")
        if failure is None:
            self._emit_pages(self._backlog.stored(batch))
        elif failure.is_refusal:
            self._emit_pages(self._backlog.refused(batch, failure.error))
        else:
            self._backlog.failed(batch)
            for page in batch:
                self._replay_later(page)
            self._task.warn(
                "outage",
                "store raised %.500r for a batch of %d that starts with %.300r. The pages will be "
                "fetched again. If a record is at fault, add the exception to permanent_errors\n%s",
                *(failure.error, len(batch), batch[0].url),
                "".join(traceback.format_tb(failure.error.__traceback__)).rstrip(),
            )

    def _store(self, batch: list[PendingPage]) -> StoreFailure | None:
        hooks, guard, urls = self._hooks, self._task.guard, [page.url for page in batch]
        with guard.holding(_PLACE, urls, waits_for_store=True):
            failure = attempt(
                lambda: hooks.store(*split(batch)),
                lambda error: isinstance(error, hooks.permanent_errors),
            )
        if failure is None:
            guard.clear(_PLACE, urls, stored=True)
        return failure

    def _emit_pages(self, pages: list[PendingPage]) -> None:
        for page in pages:
            if page.refusal is None:
                counter = "pages_gone" if page.is_gone else "pages_stored"
            else:
                counter = "pages_refused"
                self._task.warn("refused", "%.300r is an ERROR: %r", page.url, page.refusal)
            self._pass_on(page.tuple_id, page.output(), counter)

    def _pass_on(self, tuple_id: str, values: list[object], counter: str) -> None:
        self._hooks.count(counter)
        self._task.emit(values, anchors=[tuple_id])
        self._task.ack(tuple_id)

    def _replay_later(self, page: PendingPage) -> None:
        self._hooks.count("pages_replayed")
        self._task.fail_after(self._replays.next_delay(page.url), page.tuple_id)
