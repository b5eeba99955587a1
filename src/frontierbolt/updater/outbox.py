"""Writes on their way to the frontier: in the open batch, waiting for a stream, or on one.

A stream pulls a message when it can send one. So a broken stream loses only what it had pulled, and
a write that expires before then is never sent.
"""

import itertools
import math
from collections import OrderedDict
from collections.abc import MutableMapping
from typing import Any

from msgspec import Struct

from frontierbolt.updater.model import MAX_ITEM_BYTES, EncodedItem, Lane, Limits

_ENTRY_BYTES = 5  # the tag and length before each item of a batch


class Write(Struct, eq=False):
    """One attempt to store an item. It holds one slot of the window until it ends."""

    item: EncodedItem
    deadline: float
    size: int
    waiters: list[Any]
    message: "OutboxMessage | None" = None  # None once the write has ended


class OutboxMessage(Struct, eq=False):
    """A batch of writes, or a single one."""

    writes: list[Write]  # once sent, in the order of the answer's statuses
    queue: "_LaneQueue | None" = None  # None while this is the open batch
    id: str = ""  # given when it is sent
    sent_at: float = 0.0
    withdrawn: int = 0  # how many of its writes have expired


class _LaneQueue:
    """One lane's messages."""

    def __init__(self, id_prefix: str, capacity: int) -> None:
        self.ids = (f"{id_prefix}-{number}" for number in itertools.count(1))
        self.capacity = capacity
        self.unsent: OrderedDict[OutboxMessage, None] = OrderedDict()
        self.sent: dict[str, OutboxMessage] = {}


class Outbox:
    """Groups writes into messages, whose IDs start with `id_prefix`."""

    def __init__(
        self, limits: Limits, counters: MutableMapping[str, float], id_prefix: str
    ) -> None:
        self.batching = limits.batch_size > 0
        self.flush_at = math.inf
        self._limits = limits
        self._counters = counters
        self._open = OutboxMessage([])
        self._open_bytes = 0
        self._batches = _LaneQueue(f"{id_prefix}batch", limits.unsent_batches)
        self._singles = _LaneQueue(f"{id_prefix}url", limits.unsent_singles)

    @property
    def ready(self) -> bool:
        """Whether both streams are keeping up."""
        batches, singles = self._batches, self._singles
        return len(batches.unsent) < batches.capacity and len(singles.unsent) < singles.capacity

    def add(self, write: Write, now: float) -> None:
        if write.item.due is not None or not self.batching:
            self._add_single(write)
            return
        size = len(write.item.info) + _ENTRY_BYTES
        if self._open_bytes + size > MAX_ITEM_BYTES:
            self.flush("bytes")
        batch = write.message = self._open
        if not batch.writes:  # later writes must not postpone the flush
            self.flush_at = now + self._limits.linger_seconds
        batch.writes.append(write)
        self._open_bytes += size
        if len(batch.writes) >= self._limits.batch_size:
            self.flush("full")

    def flush(self, reason: str) -> None:
        if self._open.writes:
            self._counters[f"flush.{reason}"] += 1
            self._enqueue(self._batches, self._close_batch())

    def has_unsent(self, lane: Lane) -> bool:
        return bool(self._queue(lane).unsent)

    def awaits_frontier(self) -> bool:
        return any(queue.unsent or queue.sent for queue in (self._batches, self._singles))

    def take(self, lane: Lane, now: float) -> OutboxMessage | None:
        """Return the lane's next message, which from now on counts as sent."""
        queue = self._queue(lane)
        if not queue.unsent:
            return None
        message, _ = queue.unsent.popitem(last=False)
        if message.withdrawn:
            message.writes, message.withdrawn = _live(message), 0
        message.id, message.sent_at = next(queue.ids), now
        queue.sent[message.id] = message
        if lane is Lane.BATCH:
            self._counters["batches"] += 1
            self._counters["batched"] += len(message.writes)
        return message

    def claim(self, lane: Lane, message_id: str) -> OutboxMessage | None:
        """Remove and return an answered message, or None if the ID is late or unknown."""
        return self._queue(lane).sent.pop(message_id, None)

    def claim_all(self, lane: Lane) -> list[Write]:
        """Remove and return every write that an ended stream leaves unanswered."""
        queue = self._queue(lane)
        messages, queue.sent = queue.sent.values(), {}
        return [write for message in messages for write in _live(message)]

    def withdraw(self, write: Write) -> None:
        """Forget an expired write, and its message if all of its writes have expired."""
        message, write.message = write.message, None
        if message is None:
            return
        message.withdrawn += 1
        if message.withdrawn < len(message.writes):
            return
        if message.queue is None:
            self._close_batch()
        else:
            message.queue.sent.pop(message.id, None)
            message.queue.unsent.pop(message, None)

    def fall_back(self) -> None:
        """Stop batching, and send singly everything that was in a batch."""
        self.batching = False
        writes = self.claim_all(Lane.BATCH)
        for message in [*self._batches.unsent, self._close_batch()]:
            writes += _live(message)
        self._batches.unsent.clear()
        for write in writes:
            self._add_single(write)

    def _queue(self, lane: Lane) -> _LaneQueue:
        return self._batches if lane is Lane.BATCH else self._singles

    def _add_single(self, write: Write) -> None:
        write.message = OutboxMessage([write])
        self._enqueue(self._singles, write.message)

    def _close_batch(self) -> OutboxMessage:
        batch, self._open = self._open, OutboxMessage([])
        self._open_bytes, self.flush_at = 0, math.inf
        return batch

    def _enqueue(self, queue: _LaneQueue, message: OutboxMessage) -> None:
        message.queue = queue
        queue.unsent[message] = None


def _live(message: OutboxMessage) -> list[Write]:
    return [write for write in message.writes if write.message is message]
