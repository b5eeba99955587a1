"""waitAck: which tuple waits for which write, and what may enter the window.

A job is one tuple. A page's job first writes its outlinks, and its own item once all of them are
confirmed; any other job has only its own item. The invariants, which the model test checks:

1. Each job is settled exactly once, in `_settle`.
2. It succeeds only if the frontier confirmed its write, or an identical one.
3. A page's own write starts only after every one of its outlinks is confirmed.
4. At most one known write for a URL is with the outbox. The frontier may reorder two.
5. The window is never exceeded, and is empty at rest.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from frontierbolt.status.metadata import Identity
from frontierbolt.updater.cache import ConfirmedCache
from frontierbolt.updater.model import FAIL, OK, SKIPPED, Item, Lane, Limits, Verdict
from frontierbolt.updater.outbox import Message, Outbox, Write

Token = TypeVar("Token")

_WAITER_BYTES = 8  # what it costs for one more job to share a write


class _Job(Struct, Generic[Token], eq=False):
    token: Token
    own: Item | None  # None once its write has started, or the job has failed
    is_page: bool
    awaited: int = 0  # outlinks not yet confirmed, plus one while more may come
    settled: bool = False


class Writer(Generic[Token]):
    """Calls `settle` once for each submitted token, and `report` with each problem and a URL or ID
    that it concerns. Neither may call back into the writer.
    """

    def __init__(
        self,
        limits: Limits,
        settle: Callable[[Token, Verdict], None],
        report: Callable[[str, str], None],
        counters: MutableMapping[str, float],
    ) -> None:
        self.outbox = Outbox(limits, counters)
        self.cache = ConfirmedCache(limits.cache)
        self.waiting_jobs = 0
        self.held_bytes = 0
        self._limits = limits
        self._on_settled = settle
        self._report = report
        self._counters = counters
        self._window: OrderedDict[Write, None] = OrderedDict()  # by deadline
        self._discoveries: dict[Identity, Write] = {}
        self._known_writes: dict[Identity, deque[Write]] = {}  # only the first is with the outbox
        self._feeding: deque[tuple[_Job[Token], Iterator[Item]]] = deque()
        self._cleared: deque[_Job[Token]] = deque()  # these need only a slot for their own write
        self._boundary_passed = False
        self._catching_up = False

    @property
    def in_flight(self) -> int:
        return len(self._window)

    @property
    def has_room(self) -> bool:
        """Whether to take another tuple. One that is submitted regardless waits for its turn."""
        return (
            self.outbox.ready
            and len(self._window) < self._limits.urls
            and self.waiting_jobs < self._limits.urls
            and self.held_bytes < self._limits.bytes
            and not (self._feeding or self._catching_up)
        )

    @property
    def wake_at(self) -> float:
        """When `tick` next has something to do."""
        if (oldest := next(iter(self._window), None)) is not None:
            return min(self.outbox.flush_at, oldest.deadline)
        return 0.0 if self._catching_up else math.inf

    def is_news(self, item: Item, now: float) -> bool:
        """Whether a discovered item would be written, being neither confirmed nor in flight."""
        return not (item.identity in self._discoveries or self.cache.holds(item.identity, now))

    # Events

    def submit(
        self, token: Token, item: Item, now: float, outlinks: Iterable[Item] | None = None
    ) -> None:
        """`outlinks` is consumed only as the window has room, so it may be of any length."""
        self.waiting_jobs += 1
        self.held_bytes += len(item.info)
        if outlinks is None:
            self._cleared.append(_Job(token, item, False))
        else:
            self._feeding.append((_Job(token, item, is_page=True, awaited=1), iter(outlinks)))
        self._advance(now)

    def input_drained(self) -> None:
        """No tuple is waiting to be submitted, so a postponed flush has nothing to wait for."""
        if self._boundary_passed:
            self._boundary_passed = False
            self.outbox.flush("page")

    def catch_up(self) -> None:
        """Take no tuple or outlink until a `tick` finds the window empty.

        An iterator of outlinks may call this.
        """
        self._catching_up = True

    def take(self, lane: Lane, now: float) -> Message | None:
        """The lane's stream can send: give it a message, if there is one."""
        self._expire(now)
        message = self.outbox.take(lane, now)
        self._advance(now)
        return message

    def answered(self, lane: Lane, message_id: str, statuses: Sequence[int], now: float) -> None:
        self._expire(now)
        message = self.outbox.claim(lane, message_id)
        if message is None:
            self._report("ack.unexpected", message_id)
        else:
            self._counters["ack.count"] += 1
            self._counters["ack.seconds"] += now - message.sent_at
            self._apply(message, statuses, now)
        self._advance(now)

    def stream_ended(self, lane: Lane, now: float) -> None:
        for write in self.outbox.claim_all(lane):
            self._fail(write, "write.interrupted", now)
        self._advance(now)

    def batches_unsupported(self, now: float) -> None:
        self.outbox.fall_back()
        self._advance(now)

    def tick(self, now: float) -> None:
        self._expire(now)
        if not self._window:
            self._catching_up = False
        if now >= self.outbox.flush_at:
            self.outbox.flush("age")
        self._advance(now)

    # Into the window

    def _advance(self, now: float) -> None:
        """Fill free slots. Own writes go first, or waiting pages would starve behind new ones."""
        while len(self._window) < self._limits.urls:
            if self._cleared:
                self._write_own(self._cleared.popleft(), now)
            elif self._feeding and self._admits_outlinks():
                self._write_outlinks(*self._feeding[0], now)
            else:
                break
        if not self.has_room:
            self.outbox.flush("blocked")  # the answer to this batch may be what makes room

    def _admits_outlinks(self) -> bool:
        if self._catching_up:
            return False
        if not self._window:
            return True  # no answer is coming that could free any bytes
        return (
            self.outbox.ready
            and len(self._window) < self._limits.urls
            and self.held_bytes < self._limits.bytes
        )

    def _write_outlinks(self, job: _Job[Token], outlinks: Iterator[Item], now: float) -> None:
        if not job.settled:
            for item in outlinks:
                if self._discover(item, job, now):
                    job.awaited += 1
                    if not self._admits_outlinks():
                        return
                elif self._catching_up:
                    return
        self._feeding.popleft()
        self._pass_boundary()
        self._outlink_done(job)

    def _write_own(self, job: _Job[Token], now: float) -> None:
        item, job.own = job.own, None
        assert item is not None
        self.held_bytes -= len(item.info)
        if item.due is None:
            if not self._discover(item, job, now):
                self._settle(job, SKIPPED)
            elif job.is_page:
                self.outbox.flush("page")
            return
        if not job.is_page:
            self._pass_boundary()
        write = self._enter_window(item, job, now)
        turns = self._known_writes.setdefault(item.identity, deque())
        turns.append(write)
        if len(turns) == 1:
            self.outbox.add(write, now)

    def _discover(self, item: Item, job: _Job[Token], now: float) -> bool:
        """Have `job` wait for a write of this URL. False if it is confirmed already."""
        if self.cache.holds(item.identity, now):
            self._counters["cache.hits"] += 1
            return False
        if (shared := self._discoveries.get(item.identity)) is not None:
            shared.waiters.append(job)
            shared.size += _WAITER_BYTES
            self.held_bytes += _WAITER_BYTES
        else:
            self._counters["cache.misses"] += 1
            write = self._discoveries[item.identity] = self._enter_window(item, job, now)
            self.outbox.add(write, now)
        return True

    def _enter_window(self, item: Item, job: _Job[Token], now: float) -> Write:
        write = Write(item, now + self._limits.ack_timeout_seconds, len(item.info), [job])
        self._window[write] = None
        self.held_bytes += write.size
        return write

    def _pass_boundary(self) -> None:
        if self._limits.fill_batches:
            self._boundary_passed = True
        else:
            self.outbox.flush("page")

    # Out of the window

    def _apply(self, message: Message, statuses: Sequence[int], now: float) -> None:
        if len(statuses) != len(message.writes):  # there is no telling which status is whose
            self._report("ack.malformed", message.id)
            statuses = [FAIL] * len(message.writes)
        for write, status in zip(message.writes, statuses, strict=True):
            if write.message is not message:
                continue  # it expired, though the rest of its batch has not
            if status == OK:
                self.cache.add(write.item.identity, now)
                self._end(write, OK, now)
            elif status == SKIPPED:
                if write.item.due is None:
                    self.cache.add(write.item.identity, now)
                else:
                    self._report("write.skipped", write.item.identity[1])
                self._end(write, SKIPPED, now)
            else:
                self._fail(write, "write.refused", now)

    def _expire(self, now: float) -> None:
        while self._window and (oldest := next(iter(self._window))).deadline <= now:
            self.outbox.withdraw(oldest)
            self._fail(oldest, "write.expired", now)

    def _fail(self, write: Write, problem: str, now: float) -> None:
        self._report(problem, write.item.identity[1])
        self._end(write, FAIL, now)

    def _end(self, write: Write, verdict: Verdict, now: float) -> None:
        write.message = None
        del self._window[write]
        self.held_bytes -= write.size
        if write.item.due is None:
            del self._discoveries[write.item.identity]
        else:
            self._next_turn(write.item.identity, now)
        for job in write.waiters:
            if job.own is None or verdict is FAIL:
                self._settle(job, verdict)
            else:
                self._outlink_done(job)
            if verdict is OK:
                verdict = SKIPPED  # the URL was new only for the first to find it

    def _next_turn(self, identity: Identity, now: float) -> None:
        turns = self._known_writes[identity]
        turns.popleft()  # always the one that ended: it was sent, or it expired, before the rest
        if turns:
            self.outbox.add(turns[0], now)
        else:
            del self._known_writes[identity]

    def _outlink_done(self, job: _Job[Token]) -> None:
        job.awaited -= 1
        if job.awaited == 0 and not job.settled:
            self._cleared.append(job)

    def _settle(self, job: _Job[Token], verdict: Verdict) -> None:
        if job.settled:
            return  # a page that has failed already, by another of its outlinks
        job.settled = True
        self.waiting_jobs -= 1
        if job.own is not None:
            self.held_bytes -= len(job.own.info)
            job.own = None
        self._on_settled(job.token, verdict)
