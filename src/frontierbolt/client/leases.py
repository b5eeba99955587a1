"""The spout's rules, without I/O: what to ask the frontier for, and what to emit next.

A leased URL is in exactly one state: buffered, in flight, or waiting for a replay. It is emitted
only while enough of its lease remains for the tuple's whole life. Every state has a deadline, after
which the URL is forgotten and the frontier serves it again, so no URL can block the spout for good.

No call ends a lease, so a dead spout's URLs wait for theirs to run out. A crawl's sole reader has
no need to keep others away, so it takes short leases. If one runs out while the URL is held, the
frontier serves the URL again, and that renews it.
"""

import heapq
import itertools
import math
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from typing import NamedTuple

from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.settings.storm import StormSettings
from frontierbolt.status.metadata import Identity, Metadata

_RATE_PERIOD_SECONDS = 2.0
_SLOW_ACKS = 10  # a queue with no more recent acks than this is not worth a request of its own
_MAX_DOUBLINGS = 3
_GAP_SECONDS_PER_TUPLE = 0.0001
_LONGEST_BUSY_GAP_SECONDS = 0.2
_SHORT_LEASE_SECONDS = 15
_MOST_OF_EVEN_SHARE = 1.2  # so if half of the fetchers stall, the rest keep 80% of their tuples
_LEAST_SHARE = 500  # one fast host needs about this many


class QueueId(NamedTuple):
    """A frontier queue, named as on the wire."""

    crawl_id: str
    key: str


@dataclass(slots=True, eq=False)
class Lease:
    url: str
    queue: QueueId
    metadata: Metadata
    usable_until: float
    failures: int = 0
    emitted_at: float = 0.0
    fetcher: int = 0  # the task that it was emitted to
    successor: "Lease | None" = None  # the URL's next lease, if it came before this one ended

    @property
    def identity(self) -> Identity:
        return self.queue.crawl_id, self.url


class LeaseRequest(NamedTuple):
    urls_per_queue: int
    max_queues: int
    queue: QueueId | None = None


class Fetchers(NamedTuple):
    """The tasks that share the spout's tuples."""

    tasks: int = 1
    task_of: Callable[[Lease], int] = lambda lease: 0


class Leases:
    def __init__(
        self,
        settings: SpoutSettings,
        storm: StormSettings,
        counters: MutableMapping[str, float],
        fetchers: Fetchers | None = None,
    ) -> None:
        self.settings = settings
        self.draining = False
        # A tuple can live for two timeouts. The third is for time in the buffer and for replays.
        timeout = storm.tuple_timeout_seconds
        self._max_age = math.ceil(3 * timeout + 10)
        self.lease_seconds = settings.lease_seconds or self._max_age
        # The frontier counts from the start of the current second, so it grants up to one less.
        self.usable_seconds = self.lease_seconds - 1 - 2 * timeout
        self.warning = ""
        if self.usable_seconds < 1:
            self.usable_seconds = self.lease_seconds / 2
            self.warning = (
                f"urlfrontier.delay.requestable is {self.lease_seconds}, but a tuple can live for "
                f"twice topology.message.timeout.secs ({timeout:g}), so a URL may be served again "
                f"while it is being fetched: unset it, or set it to {self._max_age}"
            )
        if settings.sole_reader and not settings.lease_seconds:
            self.lease_seconds = min(self.lease_seconds, _SHORT_LEASE_SECONDS)
        self._max_in_flight = storm.max_pending or math.inf
        # Only a short lease is cheap to give back.
        has_short_leases = self.lease_seconds <= _SHORT_LEASE_SECONDS
        self._fetchers = fetchers if fetchers and has_short_leases else Fetchers()
        even_share = self._max_in_flight / self._fetchers.tasks
        self._max_share = max(even_share * _MOST_OF_EVEN_SHARE, _LEAST_SHARE)
        self._shares: Counter[int] = Counter()  # tuples in flight, by fetcher
        self._counters = counters
        self._held: dict[Identity, Lease] = {}
        self._held_by_queue: Counter[QueueId] = Counter()
        self._buffer: OrderedDict[QueueId, deque[Lease]] = OrderedDict()
        self._in_flight: OrderedDict[str, Lease] = OrderedDict()  # oldest first
        self._replays: list[tuple[float, int, Lease]] = []
        self._acked_during_request: dict[Identity, Lease] = {}
        self._requesting = False
        self._counted: set[Identity] = set()  # URLs that count against the page limit, if any
        self.unchecked: deque[Lease] = deque()  # acked, but perhaps postponed and not fetched
        self._numbers = itertools.count(1)
        self._acks: Counter[QueueId] = Counter()
        self._earlier_acks: Counter[QueueId] = Counter()
        self._rotate_at = 0.0
        self._fast_queues: set[QueueId] = set()  # with more than _SLOW_ACKS recent acks

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def waiting(self) -> int:
        return len(self._held) - len(self._in_flight)

    @property
    def queues(self) -> int:
        return len(self._held_by_queue)

    @property
    def limit_reached(self) -> bool:
        return self._allowance(1) == 0 and not self.unchecked

    @property
    def query_gap_seconds(self) -> float:
        """The least time between requests. A busy topology can do with fewer, larger ones."""
        busy = min(self.in_flight * _GAP_SECONDS_PER_TUPLE, _LONGEST_BUSY_GAP_SECONDS)
        return max(self.settings.min_query_gap_ms / 1000, busy)

    # From the frontier

    def requests(self, now: float, *, answered_at: float) -> list[LeaseRequest]:
        """Return what to ask for: more from each fast queue that is low, then from any queue."""
        settings = self.settings
        overdue = 0 < settings.max_query_gap_ms / 1000 <= now - answered_at
        self._drop_stale(now)
        capacity = settings.max_buckets * settings.urls_per_bucket
        requests = []
        if self.waiting < capacity + settings.fast_bucket:
            for queue, acks in self._fast_queues_by_acks(now):
                wanted = min(acks, settings.fast_bucket)
                if wanted > settings.urls_per_bucket and self._held_by_queue[queue] <= wanted // 2:
                    requests.append(LeaseRequest(wanted, 1, queue))
            del requests[settings.max_buckets :]
        if self.waiting <= capacity // 2 or (overdue and self.waiting < 2 * capacity):
            requests.append(LeaseRequest(settings.urls_per_bucket, settings.max_buckets))
        return requests

    def begin(self, request: LeaseRequest) -> LeaseRequest | None:
        """Start a request, reduced to fit the page limit. Return None if it must not be sent."""
        allowed = self._allowance(request.urls_per_queue * request.max_queues)
        if allowed == 0 or self.draining:
            return None
        self._requesting = True
        per_queue = min(request.urls_per_queue, allowed)
        return LeaseRequest(per_queue, allowed // per_queue, request.queue)

    def offer(self, lease: Lease) -> None:
        """Buffer a URL that the frontier has served, unless it is a duplicate."""
        if self.draining:
            self._counters["given_back"] += 1
            return
        held = self._held.get(lease.identity)
        if (earlier := held or self._acked_during_request.get(lease.identity)) is not None:
            # With the same metadata, our lease ran out or the frontier restarted.
            # With other metadata, our status is stored and the URL is already due again.
            if earlier.metadata == lease.metadata:
                earlier.usable_until = lease.usable_until
                self._counters["duplicates"] += 1
                return
            if held is not None:
                held.successor = lease
                return
        if self.settings.max_pages >= 0 and lease.identity not in self._counted:
            if self._allowance(1) == 0:
                return
            self._counted.add(lease.identity)
        self._hold(lease)

    def end(self) -> None:
        self._requesting = False
        self._acked_during_request.clear()

    def checked(self, *, postponed: bool) -> None:
        """Remove the first unchecked URL. If it was postponed, it does not count as a page."""
        lease = self.unchecked.popleft()
        if postponed and lease.identity not in self._held:
            self._counted.discard(lease.identity)

    # To and from Storm

    def take(self, now: float) -> tuple[str, Lease] | None:
        """Return the next URL to emit, with its tuple's ID. Queues take turns.

        URLs for a fetcher that has its full share are left to the frontier. Otherwise a stalled
        fetcher would come to hold every pending tuple, or its URLs would fill the buffer.
        """
        self._fail_lost_tuples(now)
        if self.in_flight >= self._max_in_flight:
            return None
        while (lease := self._next(now)) is not None:
            lease.fetcher = self._fetchers.task_of(lease)
            if now < lease.usable_until and self._shares[lease.fetcher] < self._max_share:
                tuple_id = str(next(self._numbers))
                self._in_flight[tuple_id] = lease
                self._shares[lease.fetcher] += 1
                lease.emitted_at = now
                return tuple_id, lease
            self._abandon(lease)
        return None

    def acked(self, tuple_id: str, now: float) -> None:
        if (lease := self._in_flight.pop(tuple_id, None)) is None:
            return
        self._shares[lease.fetcher] -= 1
        self._counters["acked"] += 1
        if self.settings.fast_bucket:
            self._rotate_acks(now)
            self._acks[lease.queue] += 1
            if self._recent_acks(lease.queue) > _SLOW_ACKS:
                self._fast_queues.add(lease.queue)
        if self.settings.max_pages >= 0:
            self.unchecked.append(lease)
        if self._requesting:  # the frontier may have built its answer before this ack
            self._acked_during_request[lease.identity] = lease
        self._release(lease)

    def failed(self, tuple_id: str, now: float) -> None:
        if (lease := self._in_flight.pop(tuple_id, None)) is None:
            return
        self._shares[lease.fetcher] -= 1
        self._counters["failed"] += 1
        due = now + self.settings.replay_pause_seconds * 2 ** min(lease.failures, _MAX_DOUBLINGS)
        lease.failures += 1
        if due < lease.usable_until and lease.successor is None and not self.draining:
            heapq.heappush(self._replays, (due, next(self._numbers), lease))
        else:
            self._abandon(lease)

    def drain(self) -> None:
        """Stop leasing and emitting for good, and forget every URL that is not in flight."""
        self.draining = True
        while (lease := self._next(math.inf)) is not None:
            self._abandon(lease)

    # Internals

    def _fail_lost_tuples(self, now: float) -> None:
        """Fail tuples that Storm will never settle, as when a subclass emits them without an ID."""
        while self._in_flight:
            tuple_id, oldest = next(iter(self._in_flight.items()))
            if now - oldest.emitted_at < self._max_age:
                return
            self.failed(tuple_id, now)

    def _next(self, now: float) -> Lease | None:
        if self._replays and self._replays[0][0] <= now:
            return heapq.heappop(self._replays)[2]
        if not self._buffer:
            return None
        queue, leases = self._buffer.popitem(last=False)
        if len(leases) > 1:
            self._buffer[queue] = leases
        return leases.popleft()

    def _hold(self, lease: Lease) -> None:
        self._held[lease.identity] = lease
        self._held_by_queue[lease.queue] += 1
        self._buffer.setdefault(lease.queue, deque()).append(lease)

    def _release(self, lease: Lease) -> None:
        del self._held[lease.identity]
        self._held_by_queue[lease.queue] -= 1
        if not self._held_by_queue[lease.queue]:
            del self._held_by_queue[lease.queue]
        if lease.successor is not None and not self.draining:
            self._hold(lease.successor)

    def _abandon(self, lease: Lease) -> None:
        self._counters["given_back"] += 1
        if lease.successor is None and not lease.failures:  # it was never emitted
            self._counted.discard(lease.identity)
        self._release(lease)

    def _drop_stale(self, now: float) -> None:
        for queue, leases in list(self._buffer.items()):
            while leases and leases[0].usable_until <= now:
                self._abandon(leases.popleft())
            if not leases:
                del self._buffer[queue]

    def _allowance(self, wanted: int) -> int:
        limit = self.settings.max_pages
        return wanted if limit < 0 else min(wanted, limit - len(self._counted))

    def _fast_queues_by_acks(self, now: float) -> list[tuple[QueueId, int]]:
        self._rotate_acks(now)
        return Counter({q: self._recent_acks(q) for q in self._fast_queues}).most_common()

    def _recent_acks(self, queue: QueueId) -> int:
        """Return how many pages a queue has finished in the last two to four seconds."""
        return self._acks[queue] + self._earlier_acks[queue]

    def _rotate_acks(self, now: float) -> None:
        if now >= self._rotate_at:
            recent = now < self._rotate_at + _RATE_PERIOD_SECONDS
            self._acks, self._earlier_acks = Counter(), self._acks if recent else Counter()
            self._rotate_at = now + _RATE_PERIOD_SECONDS
            self._fast_queues = {q for q in self._fast_queues if self._recent_acks(q) > _SLOW_ACKS}
