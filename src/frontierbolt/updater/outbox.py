"""Writes on their way to the frontier: in the open batch, waiting for a stream, or on one.

A stream pulls a message when it can send one. So a dead stream takes only what it had pulled, and a
write that expires before then is never delivered.
"""

import itertools
import math
from collections import OrderedDict
from collections.abc import MutableMapping
from typing import Any

from msgspec import Struct

from frontierbolt.updater.model import MAX_ITEM_BYTES, Item, Lane, Limits

_ENTRY_BYTES = 5  # the tag and length before each item of a batch


class Write(Struct, eq=False):
    """One attempt to store an item. It holds one slot of the window until it ends."""

    item: Item
    deadline: float
    size: int
    waiters: list[Any]
    message: "Message | None" = None  # None once the write has ended


class Message(Struct, eq=False):
    writes: list[Write]  # once sent, in the order of the answer's statuses
    queue: "_Queue | None" = None  # None while this is the open batch
    id: str = ""  # given when it is sent
    sent_at: float = 0.0
    withdrawn: int = 0


class _Queue:
    """One lane's messages."""

    def __init__(self, id_prefix: str, capacity: int) -> None:
        self.ids = (f"{id_prefix}-{number}" for number in itertools.count(1))
        self.capacity = capacity
        self.unsent: OrderedDict[Message, None] = OrderedDict()
        self.sent: dict[str, Message] = {}


class Outbox:
    def __init__(self, limits: Limits, counters: MutableMapping[str, float]) -> None:
        self.batching = limits.batch_size > 0
        self.flush_at = math.inf
        self.ready = True
        self._limits = limits
        self._counters = counters
        self._open = Message([])
        self._open_bytes = 0
        self._batches = _Queue("batch", limits.unsent_batches)
        self._singles = _Queue("url", limits.unsent_singles)

    def add(self, write: Write, now: float) -> None:
        if write.item.due is not None or not self.batching:
            self._add_single(write)
            return
        size = len(write.item.info) + _ENTRY_BYTES
        if self._open_bytes + size > MAX_ITEM_BYTES:
            self.flush("bytes")
        batch = write.message = self._open
        if not batch.writes:  # a trickle must not postpone the flush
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

    def take(self, lane: Lane, now: float) -> Message | None:
        """The lane's next message, which from now on counts as sent."""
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
        self._reconsider_readiness()
        return message

    def claim(self, lane: Lane, message_id: str) -> Message | None:
        """The message that an answer is for. None if that ID is late, repeated or never used."""
        return self._queue(lane).sent.pop(message_id, None)

    def claim_all(self, lane: Lane) -> list[Write]:
        """Every write that a dead stream leaves unanswered."""
        queue = self._queue(lane)
        messages, queue.sent = queue.sent.values(), {}
        return [write for message in messages for write in _live(message)]

    def withdraw(self, write: Write) -> None:
        """Forget an expired write, and its message once nothing in that is alive."""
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
            self._reconsider_readiness()

    def fall_back(self) -> None:
        """Stop batching, and send singly everything that was in a batch."""
        self.batching = False
        writes = self.claim_all(Lane.BATCH)
        for message in [*self._batches.unsent, self._close_batch()]:
            writes += _live(message)
        self._batches.unsent.clear()
        self._reconsider_readiness()
        for write in writes:
            self._add_single(write)

    def _queue(self, lane: Lane) -> _Queue:
        return self._batches if lane is Lane.BATCH else self._singles

    def _add_single(self, write: Write) -> None:
        write.message = Message([write])
        self._enqueue(self._singles, write.message)

    def _close_batch(self) -> Message:
        batch, self._open = self._open, Message([])
        self._open_bytes, self.flush_at = 0, math.inf
        return batch

    def _enqueue(self, queue: _Queue, message: Message) -> None:
        message.queue = queue
        queue.unsent[message] = None
        if len(queue.unsent) >= queue.capacity:
            self.ready = False

    def _reconsider_readiness(self) -> None:
        # Waiting for half empty keeps intake from stopping and starting at every message.
        if not self.ready:
            self.ready = all(
                len(queue.unsent) <= queue.capacity // 2 for queue in (self._batches, self._singles)
            )


def _live(message: Message) -> list[Write]:
    return [write for write in message.writes if write.message is message]
