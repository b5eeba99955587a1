"""Decides when each tuple is acked or failed, and when the bolt reads another. No I/O.

A job is one tuple. A page's job writes its outlinks first, and its own item once all of them are
confirmed. Any other job has only its own item. A write is one message to the frontier: a batch, or
a single URL. The window is the URLs in pending writes. A known write stores the result of a fetch.
To settle is to ack or fail.

The model test checks these invariants:

1. Each job is settled exactly once, in `_settle`.
2. It succeeds only if the frontier confirmed its write, or an identical one.
3. A page's own write starts only after every one of its outlinks is confirmed.
4. At most one known write for a URL is released, because the frontier may reorder two.
5. The window never exceeds its limit, and is empty when no job is waiting.
6. Once the frontier answers and time passes, every job is settled and input resumes.

The sixth holds because there is no "paused" flag. `accepts_input` is computed from the pending
writes, and each write has a deadline.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from itertools import repeat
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
from frontierbolt.updater.outbox import Outbox, Write

Token = TypeVar("Token")

_WAITER_BYTES = 8  # memory per extra job that waits for a discovered URL
_SECONDS_PER_WRITE = 0.0002
_CONFIRMED: dict[int, Verdict] = {OK: OK, SKIPPED: SKIPPED}  # any other status is a failure


class _Job(Struct, Generic[Token], eq=False, gc=False):
    token: Token
    own: EncodedItem | None  # None once its write has started, or the job has failed
    is_page: bool = False
    awaited: int = 0  # for a page: outlinks not yet confirmed, plus one until all are read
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
        self.outbox = Outbox(limits, counters, clock, id_prefix)
        self.cache = ConfirmedCache(limits.cache)
        self.waiting_jobs = 0
        self.held_bytes = 0
        self._limits = limits
        self._on_settled = settle
        self._report = report
        self._counters = counters
        self._clock = clock
        self._discoveries: dict[Identity, _Job[Token]] = {}  # who started the write of each
        self._sharers: dict[Identity, list[_Job[Token]]] = {}  # who else waits for it
        # For each URL, only the first known write is released.
        self._known_writes: dict[Identity, deque[tuple[Write, _Job[Token]]]] = {}
        self._pages: deque[tuple[_Job[Token], PageLinks]] = deque()  # with links left to write
        self._ready_jobs: deque[_Job[Token]] = deque()  # waiting for room for their own write
        self._page_ended = False  # since the last `input_drained`
        self._turn_ends_at = math.inf  # set by the first tuple or link after a `step`
        self._overdue_deadline = -math.inf  # slow hooks delayed the writes that expire by then
        self._stepped_at = -math.inf
        self._blocked_at: float | None = None  # time of the last `step`, if input is paused

    # Flow control

    @property
    def in_flight(self) -> int:
        return self.outbox.urls

    @property
    def accepts_input(self) -> bool:
        """Whether to read another tuple. A tuple submitted anyway waits for room."""
        return self.waiting_jobs < self._limits.urls and not self._pages and self._has_room()

    @property
    def wake_at(self) -> float:
        """The time at which `step` is next due, if no event comes first."""
        if (oldest := self.outbox.oldest) is None:
            return math.inf
        times = [self.outbox.flush_at, oldest.deadline]
        times += [due for lane in Lane if (due := self.outbox.due_at(lane)) > self._stepped_at]
        if self._blocked_at is not None:
            times.append(self._blocked_at + self._limits.backstop_seconds)
        return min(times)

    @property
    def slack_seconds(self) -> float:
        """How long the `step` after an event may wait, so that one step serves many events.

        It is about the time that the streams need for the writes that are pending anyway.
        """
        return min(len(self.outbox) * _SECONDS_PER_WRITE, self._limits.gather_seconds)

    def _has_room(self) -> bool:
        """Whether a new tuple or outlink may start a write. It always may if none is pending."""
        return (oldest := self.outbox.oldest) is None or (
            self.outbox.urls < self._limits.urls
            and self.held_bytes < self._limits.bytes
            and oldest.deadline > self._overdue_deadline
            and self.outbox.ready
        )

    def _pace(self) -> None:
        """Check for slow hooks after building a tuple or outlinks.

        Nothing is sent or received while hooks run. If they run too long, new writes wait for the
        pending ones to end. Otherwise the pending writes would expire on every replay.
        """
        now = self._clock()
        if self._turn_ends_at == math.inf:
            self._turn_ends_at = now + self._limits.turn_seconds
        elif now > self._turn_ends_at:
            self._overdue_deadline = now + self._limits.ack_timeout_seconds

    # Events from Storm

    def submit(self, token: Token, item: EncodedItem, links: PageLinks | None = None) -> None:
        """Add a tuple. Its links are read lazily, so they may outnumber the window."""
        self.waiting_jobs += 1
        self.held_bytes += len(item.info)
        if links is None:
            self._ready_jobs.append(_Job(token, item))
        else:
            self._pages.append((_Job(token, item, is_page=True, awaited=1), links))
        self._fill_window()
        self._pace()

    def submit_run(self, tuples: Iterable[tuple[Token, EncodedItem]]) -> None:
        """Add discovered tuples that have no links, reading only as many as there is room for."""

        def jobs() -> Iterator[tuple[_Job[Token], EncodedItem]]:
            for token, item in tuples:
                self.waiting_jobs += 1
                yield _Job(token, None), item

        if self.accepts_input:
            self._discover(jobs(), most=self._limits.urls - self.waiting_jobs)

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

    def has_frame(self, lane: Lane) -> bool:
        """Whether a lane has writes to send now."""
        return self.outbox.due_at(lane) <= self._clock()

    def take(self, lane: Lane) -> list[Write]:
        """Return the writes of the next frame, for a stream that is able to send one."""
        now = self._clock()
        self._expire(now)
        return self.outbox.take(lane, now)

    def answered(self, lane: Lane, message_id: str, statuses: Sequence[int]) -> None:
        now = self._clock()
        self._expire(now)
        if (write := self.outbox.unanswered(lane).get(message_id)) is None:
            self._report("ack.unexpected", message_id)
            return
        self._counters["ack.count"] += 1
        self._counters["ack.seconds"] += now - write.sent_at
        if len(statuses) != len(write.items):  # they cannot be matched with the URLs
            self._report("ack.malformed", message_id)
            statuses = [FAIL] * len(write.items)
        self._end(write, map(_CONFIRMED.get, statuses, repeat(FAIL)), "write.refused")

    def stream_ended(self, lane: Lane) -> None:
        for write in list(self.outbox.unanswered(lane).values()):
            self._end(write, repeat(FAIL), "write.interrupted")

    # Time

    def step(self) -> None:
        """Expire old writes, flush an old batch, and start the writes that now have room."""
        now = self._stepped_at = self._clock()
        if self._blocked_at is not None:
            self._counters["timeSpentThrottling"] += 1000 * (now - self._blocked_at)
        self._expire(now)
        if now >= self.outbox.flush_at:
            self.outbox.flush("age")
        self._fill_window()
        self._turn_ends_at = math.inf
        self._blocked_at = None if self.accepts_input else self._clock()
        if self._blocked_at is not None and self.outbox.ready:
            self.outbox.flush("blocked")  # this batch's answer may free up room

    def _expire(self, now: float) -> None:
        while (oldest := self.outbox.oldest) is not None and oldest.deadline <= now:
            self._end(oldest, repeat(FAIL), "write.expired")

    # Starting writes

    def _fill_window(self) -> None:
        """Start as many writes as fit. Own writes go first, so new pages cannot starve old ones."""
        while self.outbox.urls < self._limits.urls:
            if self._ready_jobs:
                self._write_own(self._ready_jobs.popleft())
            elif self._pages and self._has_room():
                self._write_outlinks(*self._pages[0])
            else:
                break

    def _write_outlinks(self, job: _Job[Token], links: PageLinks) -> None:
        """Write a page's links while the window has room."""
        try:
            if not job.settled and not self._discover(zip(repeat(job), links.items)):
                return
        except Exception as error:
            self._replace_own(job, links.on_error(error))
        self._pages.popleft()
        self._end_page()
        self._end_wait(job, OK)

    def _replace_own(self, job: _Job[Token], item: EncodedItem | None) -> None:
        """Write `item` in place of the page's status, or fail the page if there is none."""
        assert job.own is not None
        if item is None:
            self._settle(job, FAIL)
        else:
            self.held_bytes += len(item.info) - len(job.own.info)
            job.own = item

    def _write_own(self, job: _Job[Token]) -> None:
        item, job.own = job.own, None
        assert item is not None
        if item.due is None:
            self.held_bytes -= len(item.info)
            self._discover([(job, item)])
            if job.is_page and not job.settled:
                self.outbox.flush("page")
            return
        if not job.is_page:
            self._end_page()
        write = self.outbox.add_single(item)
        same_url = self._known_writes.setdefault(item.identity, deque())
        same_url.append((write, job))
        if len(same_url) == 1:
            self.outbox.release(write)

    def _discover(
        self, found: Iterable[tuple[_Job[Token], EncodedItem | None]], most: float = math.inf
    ) -> bool:
        """Make each job wait for its discovered URL, unless that is confirmed already.

        Return True if all were read, and False if the room or the turn ran out first.
        """
        self._pace()
        most = min(most, self._limits.urls - self.outbox.urls, self.outbox.room)
        clock, max_bytes = self._clock, self._limits.bytes
        cached, discoveries = self.cache.candidates, self._discoveries
        new: list[EncodedItem] = []
        try:
            for job, item in found:
                now = clock()
                if item is None:
                    pass  # a link that can never be stored
                elif item.identity in cached and self.cache.holds(item.identity, now):
                    self._counters["cache.hits"] += 1
                    if job.own is None:
                        self._settle(job, SKIPPED)
                else:
                    if item.identity in discoveries:
                        self.held_bytes += _WAITER_BYTES
                        self._sharers.setdefault(item.identity, []).append(job)
                    else:
                        self.held_bytes += len(item.info)
                        discoveries[item.identity] = job
                        new.append(item)
                    job.awaited += 1
                most -= 1
                if most <= 0 or self.held_bytes >= max_bytes or now > self._turn_ends_at:
                    return False
            return True
        finally:
            self._counters["cache.misses"] += len(new)
            self.outbox.add_discovered(new)
            self._pace()

    def _end_page(self) -> None:
        if self._limits.fill_batches:
            self._page_ended = True
        else:
            self.outbox.flush("page")

    # Ending writes

    def _end(self, write: Write, verdicts: Iterable[Verdict], problem: str) -> None:
        """End a write with a verdict for each of its URLs. `problem` is the cause of a FAIL."""
        self.outbox.remove(write)
        self.held_bytes -= write.size
        results = zip(write.items, verdicts, strict=False)
        if write.items[0].due is None:
            self._end_discovered(results, problem)
        else:
            self._end_known(*next(results), problem)

    def _end_discovered(self, results: Iterable[tuple[EncodedItem, Verdict]], problem: str) -> None:
        stored = []
        for item, verdict in results:
            if verdict is FAIL:
                self._report(problem, item.identity[1])
            else:
                stored.append(item.identity)
            self._end_wait(self._discoveries.pop(item.identity), verdict)
            if self._sharers:
                for job in self._sharers.pop(item.identity, ()):
                    self.held_bytes -= _WAITER_BYTES
                    self._end_wait(job, FAIL if verdict is FAIL else SKIPPED)  # not new to this job
        self.cache.add(stored, self._clock())

    def _end_known(self, item: EncodedItem, verdict: Verdict, problem: str) -> None:
        if verdict is OK:
            self.cache.add([item.identity], self._clock())
        else:
            self._report(problem if verdict is FAIL else "write.skipped", item.identity[1])
        same_url = self._known_writes[item.identity]
        _, job = same_url.popleft()  # writes for one URL always end in order
        if same_url:
            self.outbox.release(same_url[0][0])
        else:
            del self._known_writes[item.identity]
        self._settle(job, verdict)

    def _end_wait(self, job: _Job[Token], verdict: Verdict) -> None:
        """Settle a job that waited for its own URL, or count one of a page's outlinks as done."""
        if job.own is None or verdict is FAIL:
            self._settle(job, verdict)
        else:
            job.awaited -= 1
            if job.awaited == 0:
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
