"""Decides when each tuple is acked or failed, and when the bolt reads another. No I/O.

A job is one tuple. A page's job writes its outlinks first, and its own item once all of them are
confirmed. Any other job has only its own item. The window is the set of pending writes. A known
write stores the result of a fetch. To settle is to ack or fail.

The model test checks these invariants:

1. Each job is settled exactly once, in `_settle`.
2. It succeeds only if the frontier confirmed its write, or an identical one.
3. A page's own write starts only after every one of its outlinks is confirmed.
4. At most one known write for a URL is in the outbox, because the frontier may reorder two.
5. The window never exceeds its limit, and is empty when no job is waiting.
6. Once the frontier answers and time passes, every job is settled and input resumes.

The sixth holds because there is no "paused" flag. `accepts_input` is computed from the pending
writes, and each write has a deadline.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, MutableMapping, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from frontierbolt.status.metadata import Identity
from frontierbolt.updater.cache import ConfirmedCache
from frontierbolt.updater.model import (
    FAIL,
    OK,
    SKIPPED,
    EncodedItem,
    Lane,
    Limits,
    PageLinks,
    Verdict,
)
from frontierbolt.updater.outbox import Outbox, OutboxMessage, Write

Token = TypeVar("Token")

_WAITER_BYTES = 8  # memory per extra job that shares a write


class _Job(Struct, Generic[Token], eq=False):
    token: Token
    own: EncodedItem | None  # None once its write has started, or the job has failed
    is_page: bool
    awaited: int = 0  # outlinks not yet confirmed, plus one until all are read
    settled: bool = False


class Writer(Generic[Token]):
    """Tracks tuples from `submit` until they are settled.

    Call `step` after each event or run of events, and again at `wake_at`. The writer calls `settle`
    once for each token, and `report` with a problem and the URL or message ID that it concerns.
    Neither may call back into the writer.
    """

    def __init__(
        self,
        limits: Limits,
        settle: Callable[[Token, Verdict], None],
        report: Callable[[str, str], None],
        counters: MutableMapping[str, float],
        clock: Callable[[], float],
        id_prefix: str = "",
    ) -> None:
        self.outbox = Outbox(limits, counters, id_prefix)
        self.cache = ConfirmedCache(limits.cache)
        self.waiting_jobs = 0
        self.held_bytes = 0
        self._limits = limits
        self._on_settled = settle
        self._report = report
        self._counters = counters
        self._clock = clock
        self._window: OrderedDict[Write, None] = OrderedDict()  # oldest first
        self._discoveries: dict[Identity, Write] = {}
        self._known_writes: dict[Identity, deque[Write]] = {}  # only the first is in the outbox
        self._pages: deque[tuple[_Job[Token], PageLinks]] = deque()  # with links left to write
        self._ready_jobs: deque[_Job[Token]] = deque()  # waiting for room for their own write
        self._page_ended = False  # since the last `input_drained`
        self._turn_ends_at = math.inf  # set by the first tuple or link after a `step`
        self._overdue_deadline = -math.inf  # slow hooks delayed the writes that expire by then
        self._blocked_at: float | None = None  # time of the last `step`, if input is paused

    # Flow control

    @property
    def in_flight(self) -> int:
        return len(self._window)

    @property
    def accepts_input(self) -> bool:
        """Whether to read another tuple. A tuple submitted anyway waits for room."""
        return self.waiting_jobs < self._limits.urls and not self._pages and self._has_room()

    @property
    def wake_at(self) -> float:
        """The time at which `step` is next due, if no event comes first."""
        if not self._window:
            return math.inf
        due = min(self.outbox.flush_at, next(iter(self._window)).deadline)
        if self._blocked_at is not None:
            due = min(due, self._blocked_at + self._limits.backstop_seconds)
        return due

    def _has_room(self) -> bool:
        """Whether a new tuple or outlink may start a write. It always may if none is pending."""
        return not self._window or (
            len(self._window) < self._limits.urls
            and self.held_bytes < self._limits.bytes
            and next(iter(self._window)).deadline > self._overdue_deadline
            and self.outbox.ready
        )

    def _pace(self) -> float:
        """Check for slow hooks after building a tuple or outlink. Return the current time.

        Nothing is sent or received while hooks run. If they run too long, new writes wait for the
        pending ones to end. Otherwise the pending writes would expire on every replay.
        """
        now = self._clock()
        if self._turn_ends_at == math.inf:
            self._turn_ends_at = now + self._limits.turn_seconds
        elif now > self._turn_ends_at:
            self._overdue_deadline = now + self._limits.ack_timeout_seconds
        return now

    # Events from Storm

    def submit(self, token: Token, item: EncodedItem, links: PageLinks | None = None) -> None:
        """Add a tuple. Its links are read lazily, so they may outnumber the window."""
        now = self._pace()
        self.waiting_jobs += 1
        self.held_bytes += len(item.info)
        if links is None:
            self._ready_jobs.append(_Job(token, item, False))
        else:
            self._pages.append((_Job(token, item, is_page=True, awaited=1), links))
        self._fill_window(now)

    def reject(self, token: Token) -> None:
        """Ack a tuple that can never be stored, since a replay could not help."""
        self._pace()
        self._on_settled(token, SKIPPED)

    def input_drained(self) -> None:
        """Run any deferred end-of-page flush. Call this when no more tuples are waiting."""
        if self._page_ended:
            self._page_ended = False
            self.outbox.flush("page")

    def is_new(self, item: EncodedItem) -> bool:
        """Whether a discovered item is neither confirmed nor in flight."""
        identity = item.identity
        return not (identity in self._discoveries or self.cache.holds(identity, self._clock()))

    # Events from the frontier

    def take(self, lane: Lane) -> OutboxMessage | None:
        """Return the next message for a stream that is able to send one."""
        now = self._clock()
        self._expire(now)
        return self.outbox.take(lane, now)

    def answered(self, lane: Lane, message_id: str, statuses: Sequence[int]) -> None:
        now = self._clock()
        self._expire(now)
        message = self.outbox.claim(lane, message_id)
        if message is None:
            self._report("ack.unexpected", message_id)
        else:
            self._counters["ack.count"] += 1
            self._counters["ack.seconds"] += now - message.sent_at
            self._apply(message, statuses, now)

    def stream_ended(self, lane: Lane) -> None:
        for write in self.outbox.claim_all(lane):
            self._fail(write, "write.interrupted", self._clock())

    # Time

    def step(self) -> None:
        """Expire old writes, flush an old batch, and start the writes that now have room."""
        now = self._clock()
        if self._blocked_at is not None:
            self._counters["timeSpentThrottling"] += 1000 * (now - self._blocked_at)
        self._expire(now)
        if now >= self.outbox.flush_at:
            self.outbox.flush("age")
        self._fill_window(now)
        self._turn_ends_at = math.inf
        self._blocked_at = None if self.accepts_input else self._clock()
        if self._blocked_at is not None and self.outbox.ready:
            self.outbox.flush("blocked")  # this batch's answer may free up room

    # Starting writes

    def _fill_window(self, now: float) -> None:
        """Start as many writes as fit. Own writes go first, so new pages cannot starve old ones."""
        while len(self._window) < self._limits.urls:
            if self._ready_jobs:
                self._write_own(self._ready_jobs.popleft(), now)
            elif self._pages and self._has_room():
                self._write_outlinks(*self._pages[0])
                now = self._clock()
            else:
                break

    def _write_outlinks(self, job: _Job[Token], links: PageLinks) -> None:
        """Write a page's links while the window has room."""
        try:
            for item in () if job.settled else links.items:
                now = self._pace()
                if item is not None and self._discover(item, job, now):
                    job.awaited += 1
                if not self._has_room():
                    return
        except Exception as error:
            self._pace()
            self._replace_own(job, links.on_error(error))
        self._pages.popleft()
        self._end_page()
        self._outlink_done(job)

    def _replace_own(self, job: _Job[Token], item: EncodedItem | None) -> None:
        """Write `item` in place of the page's status, or fail the page if there is none."""
        assert job.own is not None
        if item is None:
            self._settle(job, FAIL)
        else:
            self.held_bytes += len(item.info) - len(job.own.info)
            job.own = item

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
            self._end_page()
        write = self._start_write(item, job, now)
        same_url = self._known_writes.setdefault(item.identity, deque())
        same_url.append(write)
        if len(same_url) == 1:
            self.outbox.add(write, now)

    def _discover(self, item: EncodedItem, job: _Job[Token], now: float) -> bool:
        """Make `job` wait for a write of this URL. Return False if it is confirmed already."""
        if self.cache.holds(item.identity, now):
            self._counters["cache.hits"] += 1
            return False
        if (shared := self._discoveries.get(item.identity)) is not None:
            shared.waiters.append(job)
            shared.size += _WAITER_BYTES
            self.held_bytes += _WAITER_BYTES
        else:
            self._counters["cache.misses"] += 1
            write = self._discoveries[item.identity] = self._start_write(item, job, now)
            self.outbox.add(write, now)
        return True

    def _start_write(self, item: EncodedItem, job: _Job[Token], now: float) -> Write:
        write = Write(item, now + self._limits.ack_timeout_seconds, len(item.info), [job])
        self._window[write] = None
        self.held_bytes += write.size
        return write

    def _end_page(self) -> None:
        if self._limits.fill_batches:
            self._page_ended = True
        else:
            self.outbox.flush("page")

    # Ending writes

    def _apply(self, message: OutboxMessage, statuses: Sequence[int], now: float) -> None:
        if len(statuses) != len(message.writes):  # they cannot be matched with the writes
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
            self._send_next_known(write.item.identity, now)
        for job in write.waiters:
            if job.own is None or verdict is FAIL:
                self._settle(job, verdict)
            else:
                self._outlink_done(job)
            if verdict is OK:
                verdict = SKIPPED  # only the first job sees the URL as new

    def _send_next_known(self, identity: Identity, now: float) -> None:
        same_url = self._known_writes[identity]
        same_url.popleft()  # writes for one URL always end in order
        if same_url:
            self.outbox.add(same_url[0], now)
        else:
            del self._known_writes[identity]

    def _outlink_done(self, job: _Job[Token]) -> None:
        job.awaited -= 1
        if job.awaited == 0 and not job.settled:
            self._ready_jobs.append(job)

    def _settle(self, job: _Job[Token], verdict: Verdict) -> None:
        if job.settled:
            return  # another outlink has already failed this page
        job.settled = True
        self.waiting_jobs -= 1
        if job.own is not None:
            self.held_bytes -= len(job.own.info)
            job.own = None
        self._on_settled(job.token, verdict)
