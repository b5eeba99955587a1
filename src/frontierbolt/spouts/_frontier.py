"""The spout that leases URLs from URLFrontier."""

from time import monotonic
from typing import Any

from frontierbolt.client.leases import Fetchers, Lease, Leases
from frontierbolt.client.reader import FrontierReader
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.status.keys import host_of, normalise_host, registered_domain, unescape
from frontierbolt.status.metadata import SERVED_CRAWL_ID, SERVED_KEY
from frontierbolt.storm.grouping import task_index, tasks_grouped_by
from frontierbolt.storm.spout import LoopSpout

_TUPLES_PER_NEXT = 50  # each `next` costs a round trip to Storm


class FrontierSpout(LoopSpout):
    """Emits `url`, `key` and `metadata` for each URL that is due, and replays those that fail.

    Pass the metadata on to the status updater: it names the URL's queue and crawl.
    """

    outputs: Any = ("url", "key", "metadata")
    _role = "spout"
    __first_unacked_at: float | None = None  # the first emit since the last ack

    def _open(self, conf: dict[str, Any]) -> None:
        frontier, settings = FrontierSettings.read(conf), SpoutSettings.read(conf)
        tasks = tasks_grouped_by("key", self.context)
        fetchers = Fetchers(tasks, lambda lease: task_index(self._key_of(lease), tasks))
        self._leases = leases = Leases(settings, self._storm, self._metrics.counters, fetchers)
        if leases.warning:
            self.logger.warning("%s", leases.warning)
        self._reader = reader = FrontierReader(
            frontier,
            frontier.address_for_reader(*self._task_position()),
            leases,
            on_leased=self._wake,
            warn=self._warn,
            metrics=self._metrics,
        )
        self._metrics.counters.update(emitted=0, acked=0, failed=0)
        self._metrics.gauge("beingProcessed", lambda: leases.in_flight)
        self._metrics.gauge("buffer_size", lambda: leases.waiting)
        self._metrics.gauge("numQueues", lambda: leases.queues)
        self._metrics.gauge("limit_reached", lambda: leases.limit_reached)
        self._metrics.gauge("draining", lambda: leases.draining)
        self._metrics.gauge("frontier_up", lambda: reader.connection.trouble is None)
        self._metrics.gauge("active", reader.active.is_set)
        self._metrics.gauge("unacked_seconds", self.__unacked_seconds)
        self._spawn(reader.run())

    def next_tuple(self) -> None:
        self._reader.active.set()  # Storm calls this only while the spout is active
        now = monotonic()
        for _ in range(_TUPLES_PER_NEXT):
            if not (taken := self._leases.take(now)):
                return
            self.__first_unacked_at = self.__first_unacked_at or now
            self._emit_lease(*taken)

    def _settled(self, tuple_id: str, *, acked: bool) -> None:
        if acked:
            self._leases.acked(tuple_id, monotonic())
            self._reader.progress.set()
            self.__first_unacked_at = monotonic() if self._pending() else None
        else:
            self._leases.failed(tuple_id, monotonic())

    def __unacked_seconds(self) -> int:
        """Return how long the topology has had pages without finishing any."""
        return int(monotonic() - self.__first_unacked_at) if self.__first_unacked_at else 0

    def _pending(self) -> int:
        return self._leases.in_flight + self._leases.waiting

    def activate(self) -> None:
        self._reader.active.set()

    def deactivate(self) -> None:
        self._reader.active.clear()

    def _drain(self) -> None:
        self._leases.drain()

    def _key_of(self, lease: Lease) -> str:
        key = lease.queue.key
        if self._leases.settings.key_by_domain:
            key = registered_domain(normalise_host(host_of(lease.url)))
        return unescape(key) or host_of(lease.url)

    def _emit_lease(self, tuple_id: str, lease: Lease) -> None:
        crawl_id, key = lease.queue
        metadata = {name: list(values) for name, values in lease.metadata.items()}
        metadata |= {SERVED_KEY: [key], SERVED_CRAWL_ID: [crawl_id]}
        self._metrics.count("replayed" if lease.failures else "emitted")
        emits = self._emits
        try:
            self.emit([lease.url, self._key_of(lease), metadata], tup_id=tuple_id)
        finally:
            if self._emits == emits:  # a subclass raised or skipped the emit, so no ack will come
                self._leases.failed(tuple_id, monotonic())
