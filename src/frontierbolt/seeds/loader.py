"""Writes seeds to a frontier, with the status updater's writer.

A thread reads and encodes the seeds a little ahead. A pipe may block for any time, and meanwhile
the event loop must go on receiving answers and notice if the frontier goes away.
"""

import asyncio
import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from frontierbolt.client.admin import Admin
from frontierbolt.errors import FrontierboltError, UnstorableError
from frontierbolt.metrics import Metrics
from frontierbolt.seeds import Rejected, Seed
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.status import KeySettings
from frontierbolt.settings.updater import UpdaterSettings
from frontierbolt.status.keys import QueueKeys, escape
from frontierbolt.status.rules import LATEST_DATE
from frontierbolt.updater.model import EncodedItem, Limits, Verdict
from frontierbolt.updater.streams import FrontierWriter
from frontierbolt.updater.wire import ItemTemplate

_DEFAULTS = {
    "urlfrontier.batch.size": 256,
    "urlfrontier.max.messages.in.flight": 4096,
    "urlfrontier.cache.expireafter.sec": 20,
    "status.updater.use.cache": False,
}
_READ_AHEAD_BYTES = 256 * 1024
_SILENCE_SECONDS = 8.0  # a busy frontier may be quiet for a while; a dead one refuses at once
_CHECK_SECONDS = 0.05


@dataclass
class SeedCounts:
    new: int = 0
    known: int = 0
    restored: int = 0  # written with a date: the frontier does not say whether it had them
    rejected: int = 0

    @property
    def accepted(self) -> int:
        return self.new + self.known + self.restored

    def __str__(self) -> str:
        restored = f"{self.restored:,} restored, " if self.restored else ""
        return (
            f"{self.new:,} new, {self.known:,} already known, {restored}{self.rejected:,} rejected"
        )


def load_seeds(
    conf: Mapping[str, Any],
    sources: Iterable[Iterable[Seed | Rejected]],
    notify: Callable[[str], None],
    on_progress: Callable[[SeedCounts], None] = lambda _: None,
) -> SeedCounts:
    """Return once the frontier has confirmed every seed, or raise with the number it has not."""
    settings = FrontierSettings.read(conf)
    limits = Limits.from_settings(UpdaterSettings.read(_DEFAULTS | dict(conf)), float("inf"))
    with Admin(settings):  # report a wrong address before any input is consumed
        pass
    counts = SeedCounts()
    keys = QueueKeys(KeySettings.read(conf))

    def reject(entry: Rejected) -> None:
        counts.rejected += 1
        notify(str(entry))

    entries = _noting_logins(chain(*sources), notify)
    loader = _Loader(_items(entries, settings, keys, reject), counts, on_progress)
    try:
        asyncio.run(loader.run(settings, limits))
    except KeyboardInterrupt:
        notify(f"Interrupted after {counts}.")
        raise
    if loader.read_error:
        if counts.accepted:
            notify(f"Stored before the error: {counts}.")
        raise loader.read_error
    return counts


def _noting_logins(
    entries: Iterable[Seed | Rejected], notify: Callable[[str], None]
) -> Iterator[Seed | Rejected]:
    noted = False
    for entry in entries:
        if not noted and isinstance(entry, Seed) and entry.login:
            noted = True
            notify(
                f"{entry.where}: a URL's user and password are not stored in the frontier. Give "
                "them to `crawl`, or to the fetcher in frontierbolt.login.credentials"
            )
        yield entry


def _items(
    entries: Iterable[Seed | Rejected],
    settings: FrontierSettings,
    keys: QueueKeys,
    reject: Callable[[Rejected], None],
) -> Iterator[EncodedItem]:
    shared = template = None  # neighbouring seeds often differ in nothing but the URL
    for entry in entries:
        if isinstance(entry, Seed):
            crawl_id = settings.crawl_id_or_default
            if settings.crawl_id is None and entry.crawl_id.strip():
                crawl_id = entry.crawl_id
            key = entry.key or keys.key_for(entry.url, entry.metadata)
            try:
                if template is None or shared != (key, crawl_id, entry.metadata):
                    template = ItemTemplate(escape(key), escape(crawl_id), entry.metadata)
                    shared = (key, crawl_id, entry.metadata)
                yield template.item(entry.url, entry.due and min(entry.due, LATEST_DATE))
                continue
            except UnstorableError as error:
                entry = Rejected(entry.where, entry.url, str(error))
        reject(entry)


class _ReadAhead(threading.Thread):
    """Fills `ready`, and waits after each portion until the loop has taken it."""

    def __init__(self, items: Iterator[EncodedItem], on_portion: Callable[[], object]) -> None:
        super().__init__(name="seeds", daemon=True)
        self.ready: deque[EncodedItem] = deque()
        self.taken = threading.Event()
        self.error: Exception | None = None
        self.done = self.abandoned = False
        self._items = items
        self._on_portion = on_portion

    def run(self) -> None:
        size = 0
        try:
            for item in self._items:
                if self.abandoned:
                    return
                self.ready.append(item)
                if (size := size + len(item.info)) >= _READ_AHEAD_BYTES:
                    size = 0
                    self.taken.clear()
                    self._on_portion()
                    self.taken.wait()
        except Exception as error:
            self.error = error
        finally:
            self.done = True


class _Loader:
    def __init__(
        self,
        items: Iterator[EncodedItem],
        counts: SeedCounts,
        on_progress: Callable[[SeedCounts], None],
    ) -> None:
        self.read_error: Exception | None = None
        self._items = items
        self._counts = counts
        self._on_progress = on_progress
        self._submitted = 0
        self._failed = False
        self._problem = ""  # what the writer last reported before a write failed
        self._wake = asyncio.Event()

    async def run(self, settings: FrontierSettings, limits: Limits) -> None:
        loop = asyncio.get_running_loop()
        writer = FrontierWriter[bool](
            settings,
            settings.addresses[0],  # any node takes any write
            limits,
            settle=self._settle,
            on_step=self._wake.set,
            warn=self._warn,
            metrics=Metrics(),
        )
        reader = _ReadAhead(self._items, lambda: loop.call_soon_threadsafe(self._wake.set))
        reader.start()
        try:
            async with asyncio.TaskGroup() as tasks:
                streams = tasks.create_task(writer.run())
                await self._feed(reader, writer)
                streams.cancel()
        finally:
            reader.abandoned = True

        if self._failed:
            unconfirmed = self._submitted + len(reader.ready) - self._counts.accepted
            raise FrontierboltError(
                f"the frontier at {writer.connection.address} failed with {unconfirmed:,} "
                f"unconfirmed{'' if reader.done else ' and the rest unread'}, "
                f"after {self._counts}. It is safe to inject them all again. "
                f"Cause: {self._problem}"
            )
        self.read_error = reader.error

    async def _feed(self, reader: _ReadAhead, writer: FrontierWriter[bool]) -> None:
        reached_at = time.monotonic()
        while not self._failed:
            all_read = reader.done  # read first, since the thread may still add items
            while reader.ready and writer.core.accepts_input:
                item = reader.ready.popleft()
                self._submitted += 1
                writer.core.submit(item.due is not None, item)
                writer.step_soon()
            if not reader.ready:
                reader.taken.set()
                if all_read:
                    if not writer.core.waiting_jobs:
                        return
                    if writer.core.outbox.flush_at < math.inf:
                        writer.core.outbox.flush("end")
                        writer.step_soon()
            if (trouble := writer.connection.trouble) is None:
                reached_at = time.monotonic()
            elif "refused" in trouble or time.monotonic() - reached_at > _SILENCE_SECONDS:
                self._failed = True
            self._on_progress(self._counts)
            self._wake.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_SECONDS):
                    await self._wake.wait()

    def _settle(self, dated: bool, verdict: Verdict) -> None:
        if verdict is Verdict.OK and dated:
            self._counts.restored += 1
        elif verdict is Verdict.OK:
            self._counts.new += 1
        elif verdict is Verdict.SKIPPED and not dated:
            self._counts.known += 1
        else:
            self._failed = True
            self._wake.set()

    def _warn(self, kind: str, text: str) -> None:
        if kind != "fallback" and not self._failed:
            self._problem = text
