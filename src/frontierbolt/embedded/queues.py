"""The in-memory state of the queues: counters, leases, and the order in which they are served.

No request loops over all queues, so its cost does not grow with their number.
"""

import heapq
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

# A time, a serial number that breaks ties, and a queue.
_Event = tuple[float, int, "QueueState"]


@dataclass(slots=True, eq=False)
class QueueState:
    id: int
    key: str
    scheduled: int = 0
    completed: int = 0
    delay: int | None = None
    blocked_until: int = 0
    limit: int = 0
    next_due: float = inf  # no URL without a lease is due before this; one may be due later
    served_at: float = -inf
    leases: dict[int, float] = field(default_factory=dict)  # when each ends, by the URL's row
    turn: _Event | None = None  # its one valid entry among the crawl's turns


class CrawlQueues:
    """One crawl's queues and their totals. After changing a queue, call `reschedule`."""

    def __init__(self, id: str, default_delay: float) -> None:
        self.id = id
        self.default_delay = default_delay
        self.queues: dict[str, QueueState] = {}
        self.scheduled = 0
        self.completed = 0
        self.leased = 0
        self.active_queues = 0
        self._turns: list[_Event] = []  # a heap, which may hold replaced entries
        self._lease_ends: list[_Event] = []  # a heap
        self._serial = itertools.count()
        self._full: defaultdict[int, set[QueueState]] = defaultdict(set)  # by number of leases

    def count(self, queue: QueueState, scheduled: int, completed: int) -> None:
        """Add to the counters of a queue, which joins the crawl if it is new."""
        self.queues[queue.key] = queue
        self.active_queues += bool(queue.scheduled + scheduled) - bool(queue.scheduled)
        queue.scheduled += scheduled
        queue.completed += completed
        self.scheduled += scheduled
        self.completed += completed

    def remove(self, queue: QueueState) -> None:
        self.count(queue, -queue.scheduled, -queue.completed)
        self.release(queue, list(queue.leases))
        queue.turn = None
        del self.queues[queue.key]

    def ready_at(self, queue: QueueState) -> float:
        """Return the earliest time at which the queue might yield a URL."""
        if not queue.scheduled or 0 < queue.limit <= queue.completed:
            return inf
        delay = self.default_delay if queue.delay is None else queue.delay
        return max(queue.next_due, queue.served_at + delay, queue.blocked_until)

    def reschedule(self, queue: QueueState) -> None:
        ready_at = self.ready_at(queue)
        if ready_at == inf:
            queue.turn = None
        elif queue.turn is None or queue.turn[0] != ready_at:
            queue.turn = (ready_at, next(self._serial), queue)
            heapq.heappush(self._turns, queue.turn)
            if len(self._turns) > 2 * len(self.queues):  # drop replaced entries that are far ahead
                self._turns = [turn for turn in self._turns if turn is turn[2].turn]
                heapq.heapify(self._turns)

    def next_turn_at(self) -> float:
        turns = self._turns
        while turns and turns[0] is not turns[0][2].turn:
            heapq.heappop(turns)
        return turns[0][0] if turns else inf

    def take_turn(self) -> QueueState:
        """Pop the queue that is next. It gets no other turn until it is rescheduled."""
        queue = heapq.heappop(self._turns)[2]
        queue.turn = None
        return queue

    def set_aside(self, queue: QueueState) -> None:
        """Note a queue with too many leases to be served, so that later calls can skip it.

        It is rescheduled when it next changes, or when a call allows more leases.
        """
        self._full[len(queue.leases)].add(queue)

    def bring_back(self, max_leases: float) -> None:
        for leases in [number for number in self._full if number < max_leases]:
            for queue in self._full.pop(leases):
                self.reschedule(queue)

    def lease(self, queue: QueueState, rows: list[int], now: float, until: float) -> None:
        queue.leases.update(dict.fromkeys(rows, until))
        queue.served_at = now
        self.leased += len(rows)
        heapq.heappush(self._lease_ends, (until, next(self._serial), queue))

    def release(self, queue: QueueState, rows: list[int]) -> None:
        """End the leases of those rows that have one."""
        for row in rows:
            if queue.leases.pop(row, None) is not None:
                self.leased -= 1

    def expire_leases(self, now: float) -> None:
        queues: dict[QueueState, None] = {}  # an ordered set
        while self._lease_ends and self._lease_ends[0][0] <= now:
            queues[heapq.heappop(self._lease_ends)[2]] = None
        for queue in queues:
            if expired := [row for row, until in queue.leases.items() if until <= now]:
                self.release(queue, expired)
                queue.next_due = 0
                self.reschedule(queue)
