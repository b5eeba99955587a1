"""The bolt that stores statuses in URLFrontier."""

import asyncio
import re
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from streamparse import Stream, Tuple

from frontierbolt.errors import UnstorableError
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.status import KeySettings
from frontierbolt.settings.updater import UpdaterSettings
from frontierbolt.status.keys import DEFAULT_KEY, QueueKeys, unescape
from frontierbolt.status.metadata import (
    AS_IS_DATE,
    SERVED_KEY,
    Metadata,
    Status,
    coerce_status,
)
from frontierbolt.status.rules import StatusRules
from frontierbolt.status.schedule import DELAY
from frontierbolt.storm.bolt import LoopBolt
from frontierbolt.updater.items import ItemBuilder, Update, checked_url
from frontierbolt.updater.model import FAIL, SKIPPED, Item, Limits, Verdict
from frontierbolt.updater.streams import FrontierWriter

_DISCOVERED = Status.DISCOVERED


class StatusUpdaterBolt(LoopBolt):
    """Stores each tuple's URL in the frontier, and acks it once the frontier has confirmed.

    It reads the fields `url`, `metadata`, `status` and, optionally, `outlinks`, from any stream.
    Override `queue_key` or `next_fetch` to customise it.
    """

    outputs: Any = (Stream(["key", "metadata"], "queue"), Stream(["url", "metadata"], "deletion"))
    _role = "updater"

    def queue_key(self, url: str, metadata: Metadata) -> str:
        """The frontier queue for a newly found URL. Do not change `metadata`: links share it."""
        return self._keys.key_for(url, metadata)

    def next_fetch(self, url: str, status: Status, metadata: Metadata) -> datetime | None:
        """When a URL is due again after an attempt to fetch it, or None for never."""
        return self._rules.next_fetch(status, metadata, time.time())

    def _open(self, conf: dict[str, Any]) -> None:
        frontier, settings = FrontierSettings.read(conf), UpdaterSettings.read(conf)
        self._keys = QueueKeys(KeySettings.read(conf))
        self._rules = StatusRules(conf, self._ignore_metadata)
        stock_keys = type(self).queue_key is StatusUpdaterBolt.queue_key
        self._items = ItemBuilder(
            self._rules, self, frontier.crawl_id_or_default, self._link_key, keys_by_site=stock_keys
        )
        self._emits_queue = self._is_subscribed("queue")
        self._emits_deletion = self._is_subscribed("deletion")
        self._counters = self._metrics.counters
        self._counters.update(received=0, acked=0, failed=0, batches=0, batched=0)
        self._backstop_seconds = settings.backstop_ms / 1000
        self._backstop: asyncio.TimerHandle | None = None
        self._blocked_since = 0.0
        self._writer = FrontierWriter(
            frontier,
            frontier.address_for_writer(*self._task_position()),
            Limits.from_settings(settings, self._storm.tuple_timeout_seconds),
            settle=self._settle_tuple,
            on_room=self._unblock,
            warn=self._warn,
            metrics=self._metrics,
        )
        self._spawn(self._writer.run())

    def process(self, tup: Tuple) -> None:
        self._counters["received"] += 1
        self._writer.pace()
        values = tup.values
        url, metadata = getattr(values, "url", None), getattr(values, "metadata", None)
        status, links = getattr(values, "status", None), getattr(values, "outlinks", None)
        try:
            url, status = checked_url(url), coerce_status(status)
            if status is _DISCOVERED:
                self._store_discovered(tup.id, url, metadata, links)
            else:
                self._store_known(tup.id, url, status, self._rules.read_metadata(metadata), links)
        except UnstorableError as error:  # a replay could not help
            self._reject("tuple", url, error)
            self._settle_tuple(tup.id, SKIPPED)
        if not self._writer.core.has_room:
            self._block()

    def _store_discovered(self, tuple_id: str, url: str, metadata: object, links: object) -> None:
        discovery = self._items.discovery(url, metadata)
        item = discovery.template.item(url)
        outlinks = (
            None
            if links is None
            else self._outlinks(url, self._rules.read_metadata(metadata), links)
        )
        if self._emits_queue and (outlinks or self._writer.is_news(item)):
            self.emit([unescape(discovery.wire_key), discovery.stored], stream="queue")
        self._writer.submit(tuple_id, item, outlinks)

    def _store_known(
        self, tuple_id: str, url: str, status: Status, metadata: Metadata, links: object
    ) -> None:
        outlinks = None
        try:
            if links is not None:
                outlinks = self._outlinks(url, metadata, links)
            update = self._items.known(url, status, metadata)
        except Exception as error:
            if SERVED_KEY not in metadata and links is None:
                raise UnstorableError(self._explain(error)) from None
            update = self._condemn(url, metadata, self._explain(error))
        if self._emits_queue:
            self.emit([unescape(update.wire_key), update.stored], stream="queue")
        if update.deleted and self._emits_deletion:
            self.emit([url, metadata], stream="deletion")
        self._writer.submit(tuple_id, update.item, outlinks)

    def _link_key(self, url: str, metadata: Metadata) -> str:
        """A link is better off in its host's queue than lost to a fault in the hook."""
        self._writer.pace()
        try:
            if isinstance(key := self.queue_key(url, metadata), str):
                return key or DEFAULT_KEY
            raise TypeError(f"queue_key returned {key!r:.80}, not a string")
        except Exception:
            self._report_exception("running queue_key")
            return self._keys.key_for(url, metadata)

    def _outlinks(self, url: str, metadata: Metadata, links: object) -> Iterator[Item]:
        return self._items.outlinks(url, metadata, links, partial(self._reject, "outlink"))

    def _condemn(self, url: str, metadata: Metadata, cause: str) -> Update:
        """Turn a page's own fault into its ERROR. Left unwritten, it would be served for ever."""
        update = self._items.last_resort(url, metadata, self._keys.key_for(url, metadata), cause)
        self._counters["pages.condemned"] += 1
        self._warn("condemned", "storing %.200r as an ERROR: %s", url, cause)
        return update

    def _explain(self, error: Exception) -> str:
        if isinstance(error, UnstorableError):
            return str(error)
        self._report_exception("running queue_key or next_fetch")
        return f"{error!r:.300}"

    def _reject(self, kind: str, url: object, error: UnstorableError) -> None:
        cause = str(error)
        self._counters[f"rejected.{kind}s"] += 1
        topic = re.split("['\"[{0-9]", cause)[0]  # limited by kind, so that none hides another
        self._warn(f"{kind} {topic}", "dropping the %s %.200r for good: %s", kind, url, cause)

    def _ignore_metadata(self, key: str, value: str) -> None:
        self._counters["metadata.ignored"] += 1
        kind = key if key in (AS_IS_DATE, DELAY) else "metadata"
        self._warn(kind, "ignoring the metadata %.80r, which cannot be parsed: %.80r", key, value)

    def _settle_tuple(self, tuple_id: str, verdict: Verdict) -> None:
        try:
            if verdict is FAIL:
                self._counters["failed"] += 1
                self.fail(tuple_id)
            else:
                self._counters["acked"] += 1
                self.ack(tuple_id)
        except Exception:  # a subclass's override, which must not leave the writer half way
            self._report_exception("settling a tuple")
            self._settle("fail" if verdict is FAIL else "ack", tuple_id)

    def _input_drained(self) -> None:
        if not self._pipe.has_input():
            self._writer.input_drained()

    def _block(self) -> None:
        if self._backstop is None:
            self._pause_intake()
            self._blocked_since = time.monotonic()
            self._backstop = self._loop.call_later(self._backstop_seconds, self._look_for_room)

    def _look_for_room(self) -> None:
        self._count_blocked_time()
        self._backstop = self._loop.call_later(self._backstop_seconds, self._look_for_room)
        if self._writer.core.has_room:
            self._unblock()

    def _unblock(self) -> None:
        if self._backstop is not None:
            self._backstop.cancel()
            self._backstop = None
            self._count_blocked_time()
            self._resume_intake()

    def _count_blocked_time(self) -> None:
        since, self._blocked_since = self._blocked_since, time.monotonic()
        self._counters["timeSpentThrottling"] += 1000 * (self._blocked_since - since)
