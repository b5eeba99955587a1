"""Writes on their way to the frontier: the open batch, and those waiting for a stream or on one.

A stream pulls a write when it can send one. So a broken stream loses only what it had pulled, and a
write that expires before then is never sent.
"""

import bisect
import itertools
import math
from collections import OrderedDict
from collections.abc import Callable, MutableMapping

from msgspec import Struct

from frontierbolt.updater.model import MAX_ITEM_BYTES, EncodedItem, Lane, Limits

_ENTRY_BYTES = 5  # the tag and length before each item of a batch


class Write(Struct, eq=False):
    """One attempt to store a batch of discovered URLs, or a single URL, in one message."""

    items: list[EncodedItem]  # in the order of the answer's statuses
    deadline: float
    size: int = 0  # of its items
    queue: "_LaneQueue | None" = None  # None until it may be sent
    id: str = ""  # given when it is sent
    sent_at: float = 0.0


class _LaneQueue:
    """One lane's writes."""

    def __init__(self, id_prefix: str, capacity: int) -> None:
        self.ids = (f"{id_prefix}-{number}" for number in itertools.count(1))
        self.capacity = capacity
        self.unsent: OrderedDict[Write, None] = OrderedDict()
        self.sent: dict[str, Write] = {}
        self.gathers = False  # whether its stream carries many messages in a frame
        self.held_until = -math.inf


class Outbox:
    """Groups items into writes, whose IDs start with `id_prefix`, and holds them until they end."""

    def __init__(
        self,
        limits: Limits,
        counters: MutableMapping[str, float],
        clock: Callable[[], float],
        id_prefix: str,
    ) -> None:
        self.batching = limits.batch_size > 0
        self.flush_at = math.inf
        self.urls = 0  # in all the writes
        self._limits = limits
        self._counters = counters
        self._clock = clock
        self._writes: OrderedDict[Write, None] = OrderedDict()  # oldest first
        self._open: Write | None = None
        self._batches = _LaneQueue(f"{id_prefix}batch", limits.unsent_batches)
        self._singles = _LaneQueue(f"{id_prefix}url", limits.unsent_singles)

    def __len__(self) -> int:
        return len(self._writes)

    @property
    def oldest(self) -> Write | None:
        return next(iter(self._writes), None)

    @property
    def ready(self) -> bool:
        """Whether both streams are keeping up."""
        batches, singles = self._batches, self._singles
        return len(batches.unsent) < batches.capacity and len(singles.unsent) < singles.capacity

    @property
    def room(self) -> int:
        """How many more discovered URLs it would take to back their lane up."""
        if not self.batching:
            return self._singles.capacity - len(self._singles.unsent)
        batches = self._batches.capacity - len(self._batches.unsent)
        return batches * self._limits.batch_size - (len(self._open.items) if self._open else 0)

    def awaits_frontier(self) -> bool:
        batches, singles = self._batches, self._singles
        return bool(batches.unsent or batches.sent or singles.unsent or singles.sent)

    # Adding

    def add_discovered(self, items: list[EncodedItem]) -> None:
        if not self.batching:
            for item in items:
                self.release(self.add_single(item))
            return
        while items:
            if (batch := self._open) is None:  # later URLs must not postpone the flush
                batch = self._open = self._start([], 0)
                self.flush_at = self._clock() + self._limits.linger_seconds
            fitting = items[: self._limits.batch_size - len(batch.items)]
            sizes = [0, *itertools.accumulate([len(item.info) for item in fitting])]
            space = MAX_ITEM_BYTES - batch.size - _ENTRY_BYTES * (len(batch.items) + len(fitting))
            count = max(bisect.bisect_right(sizes, space) - 1, 0 if batch.items else 1)
            batch.items += items[:count]
            batch.size += sizes[count]
            self.urls += count
            items = items[count:]
            if len(batch.items) >= self._limits.batch_size:
                self.flush("full")
            elif items:
                self.flush("bytes")

    def add_single(self, item: EncodedItem) -> Write:
        """Start the write of one URL. It is not sent until it is released."""
        self.urls += 1
        return self._start([item], len(item.info))

    def release(self, single: Write) -> None:
        self._enqueue(self._singles, single)

    def flush(self, reason: str) -> None:
        if self._open:
            self._counters[f"flush.{reason}"] += 1
            self._enqueue(self._batches, self._open)
            self._open, self.flush_at = None, math.inf

    def _start(self, items: list[EncodedItem], size: int) -> Write:
        write = Write(items, self._clock() + self._limits.ack_timeout_seconds, size)
        self._writes[write] = None
        return write

    def _enqueue(self, queue: _LaneQueue, write: Write) -> None:
        if not queue.unsent:
            is_busy = queue.gathers and queue.sent
            queue.held_until = self._clock() + self._limits.gather_seconds if is_busy else -math.inf
        write.queue = queue
        queue.unsent[write] = None

    # Sending

    def gather(self, lane: Lane, enabled: bool) -> None:
        """Say whether the lane's stream carries many messages in a frame.

        A frame costs the same whatever it holds. So while the frontier is busy with one, the next
        waits a moment for more writes.
        """
        self._queue(lane).gathers = enabled

    def due_at(self, lane: Lane) -> float:
        """Return the time from which the lane has something to send."""
        queue = self._queue(lane)
        if not queue.unsent:
            return math.inf
        return queue.held_until if self.ready else -math.inf

    def take(self, lane: Lane, now: float) -> list[Write]:
        """Return the writes of the lane's next frame, which from now on count as sent."""
        if self.due_at(lane) > now:
            return []
        queue = self._queue(lane)
        writes = list(itertools.islice(queue.unsent, None if queue.gathers else 1))
        for write in writes:
            del queue.unsent[write]
            write.id, write.sent_at = next(queue.ids), now
            queue.sent[write.id] = write
            if lane is Lane.BATCH:
                self._counters["batches"] += 1
                self._counters["batched"] += len(write.items)
        return writes

    def unanswered(self, lane: Lane) -> dict[str, Write]:
        """Return the lane's sent writes, by ID."""
        return self._queue(lane).sent

    def _queue(self, lane: Lane) -> _LaneQueue:
        return self._batches if lane is Lane.BATCH else self._singles

    # Ending

    def remove(self, write: Write) -> None:
        """Forget a write that has ended, wherever it is."""
        del self._writes[write]
        self.urls -= len(write.items)
        if write is self._open:
            self._open, self.flush_at = None, math.inf
        elif write.queue is not None:
            write.queue.sent.pop(write.id, None)
            write.queue.unsent.pop(write, None)

    def fall_back(self) -> None:
        """Stop batching, and send singly all that was in a batch. Deadlines stay as they were."""
        self.batching = False
        writes, self._writes = self._writes, OrderedDict()
        for write in writes:
            if write is not self._open and write.queue is not self._batches:
                self._writes[write] = None
                continue
            for item in write.items:
                single = Write([item], write.deadline, len(item.info))
                self._writes[single] = None
                self.release(single)
        self._open, self.flush_at = None, math.inf
        self._batches.sent.clear()
        self._batches.unsent.clear()
