"""The spout's decisions: what it holds, what to emit next, and what to ask for. No I/O.

A leased URL is buffered, in flight, or pausing before a replay, and is never in two of these at
once. It is emitted only while enough of its lease remains for the tuple's whole life; after that it
is forgotten, and the frontier serves it again.
"""

import heapq
import itertools
from collections import Counter, OrderedDict, deque
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import NamedTuple

from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.status.metadata import Identity, Metadata

_PACE_SECONDS = 2.0
_MAX_DOUBLINGS = 3


class Queue(NamedTuple):
    """A frontier queue, named as on the wire."""

    crawl_id: str
    key: str


@dataclass(slots=True, eq=False)
class Lease:
    url: str
    queue: Queue
    metadata: Metadata
    usable_until: float
    failures: int = 0
    successor: "Lease | None" = None

    @property
    def identity(self) -> Identity:
        return self.queue.crawl_id, self.url


class Request(NamedTuple):
    urls_per_queue: int
    max_queues: int
    queue: Queue | None = None


class Leases:
    def __init__(self, settings: SpoutSettings, counters: MutableMapping[str, float]) -> None:
        self._settings = settings
        self._counters = counters
        self._held: dict[Identity, Lease] = {}
        self._held_by_queue: Counter[Queue] = Counter()
        self._buffer: OrderedDict[Queue, deque[Lease]] = OrderedDict()
        self._in_flight: dict[str, Lease] = {}
        self._replays: list[tuple[float, int, Lease]] = []
        self._acked_during_request: dict[Identity, Lease] = {}
        self._requesting = False
        self._admitted: set[Identity] = set()  # kept only under a page limit
        self.unaudited: deque[Lease] = deque()  # acked, but perhaps only postponed
        self._numbers = itertools.count(1)
        self._acks: tuple[Counter[Queue], Counter[Queue]] = Counter(), Counter()  # now, and before
        self._acks_turn_at = 0.0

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
        return self._allowance(1) == 0 and not self.unaudited

    # From the frontier

    def requests(self, now: float, *, overdue: bool) -> list[Request]:
        """What to ask for: more from each fast queue that is running low, then from any queue."""
        settings = self._settings
        self._drop_stale(now)
        capacity = settings.max_buckets * settings.urls_per_bucket
        requests = []
        if self.waiting < capacity + settings.fast_bucket:
            for queue, pace in self._paces(now).most_common():
                wanted = min(pace, settings.fast_bucket)
                if wanted > settings.urls_per_bucket and self._held_by_queue[queue] <= wanted // 2:
                    requests.append(Request(wanted, 1, queue))
            del requests[settings.max_buckets :]
        if self.waiting <= capacity // 2 or (overdue and self.waiting < 2 * capacity):
            requests.append(Request(settings.urls_per_bucket, settings.max_buckets))
        return requests

    def begin(self, request: Request) -> Request | None:
        """Start a request, cut down so that it cannot lease past the page limit."""
        allowed = self._allowance(request.urls_per_queue * request.max_queues)
        if allowed == 0:
            return None
        self._requesting = True
        per_queue = min(request.urls_per_queue, allowed)
        return Request(per_queue, allowed // per_queue, request.queue)

    def offer(self, lease: Lease) -> None:
        held = self._held.get(lease.identity)
        if (earlier := held or self._acked_during_request.get(lease.identity)) is not None:
            # The same metadata means the same turn: our lease ran out, or the frontier restarted.
            # Other metadata means that our status is stored, and the URL is already due again.
            if earlier.metadata == lease.metadata:
                earlier.usable_until = lease.usable_until
                self._counters["duplicates"] += 1
                return
            if held is not None:
                held.successor = lease
                return
        if self._settings.max_pages >= 0 and lease.identity not in self._admitted:
            if self._allowance(1) == 0:
                return
            self._admitted.add(lease.identity)
        self._hold(lease)

    def end(self) -> None:
        self._requesting = False
        self._acked_during_request.clear()

    def audited(self, *, postponed: bool) -> None:
        """The first unaudited URL counts against the page limit only if it was really tried."""
        lease = self.unaudited.popleft()
        if postponed and lease.identity not in self._held:
            self._admitted.discard(lease.identity)

    # To and from Storm

    def take(self, now: float) -> tuple[str, Lease] | None:
        """The next URL to emit, with its tuple's ID. Queues take turns."""
        while (lease := self._next(now)) is not None:
            if now < lease.usable_until:
                tuple_id = str(next(self._numbers))
                self._in_flight[tuple_id] = lease
                return tuple_id, lease
            self._give_back(lease)
        return None

    def acked(self, tuple_id: str, now: float) -> None:
        if (lease := self._in_flight.pop(tuple_id, None)) is None:
            return
        self._counters["acked"] += 1
        if self._settings.fast_bucket:
            self._turn_acks(now)
            self._acks[0][lease.queue] += 1
        if self._settings.max_pages >= 0:
            self.unaudited.append(lease)
        if self._requesting:  # the answer on its way may have been made before this ack
            self._acked_during_request[lease.identity] = lease
        self._release(lease)

    def failed(self, tuple_id: str, now: float) -> None:
        if (lease := self._in_flight.pop(tuple_id, None)) is None:
            return
        self._counters["failed"] += 1
        due = now + self._settings.replay_pause_seconds * 2 ** min(lease.failures, _MAX_DOUBLINGS)
        lease.failures += 1
        if due < lease.usable_until and lease.successor is None:
            heapq.heappush(self._replays, (due, next(self._numbers), lease))
        else:
            self._give_back(lease)

    def abandon_waiting(self) -> None:
        """Forget all that is not in flight."""
        while (lease := self._next(float("inf"))) is not None:
            self._give_back(lease)

    # Internals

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
        if lease.successor is not None:
            self._hold(lease.successor)

    def _give_back(self, lease: Lease) -> None:
        self._counters["given_back"] += 1
        if lease.successor is None and not lease.failures:  # it was never emitted
            self._admitted.discard(lease.identity)
        self._release(lease)

    def _drop_stale(self, now: float) -> None:
        for queue, leases in list(self._buffer.items()):
            while leases and leases[0].usable_until <= now:
                self._give_back(leases.popleft())
            if not leases:
                del self._buffer[queue]

    def _allowance(self, wanted: int) -> int:
        limit = self._settings.max_pages
        return wanted if limit < 0 else min(wanted, limit - len(self._admitted))

    def _paces(self, now: float) -> Counter[Queue]:
        """How many pages each queue has finished in the last two to four seconds."""
        self._turn_acks(now)
        return self._acks[0] + self._acks[1]

    def _turn_acks(self, now: float) -> None:
        if now >= self._acks_turn_at:
            recent = now < self._acks_turn_at + _PACE_SECONDS
            self._acks = Counter(), self._acks[0] if recent else Counter()
            self._acks_turn_at = now + _PACE_SECONDS
