"""The writer's invariants, under any order of tuples, answers, failures and time.

The machine plays both Storm and the frontier, and judges only what those two could observe.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from frontierbolt.settings.updater import CacheSpec
from frontierbolt.updater.core import Writer
from frontierbolt.updater.model import Item, Lane, Limits, Verdict

TIMEOUT = 10.0

urls = st.sampled_from("abcdef")
lanes = st.sampled_from(Lane)
verdicts = st.sampled_from([Verdict.OK, Verdict.OK, Verdict.SKIPPED, Verdict.FAIL])


@dataclass
class Submitted:
    own: Item
    outlinks: list[Item]
    at: float


@dataclass
class Sent:
    lane: Lane
    id: str
    items: list[Item]
    expired_by: float  # when the frontier can be sure that the writer has given up on it


class WriterMachine(RuleBasedStateMachine):
    @initialize(
        window=st.integers(1, 8),
        max_bytes=st.sampled_from([12, 1000]),
        batch_size=st.sampled_from([0, 1, 2, 3, 3, 100]),
        cache_size=st.sampled_from([0, 2, 100]),
        fill_batches=st.booleans(),
        unsent=st.sampled_from([1, 4, 100]),
    )
    def start(self, window, max_bytes, batch_size, cache_size, fill_batches, unsent):
        cache = CacheSpec(cache_size)
        self.limits = Limits(
            window, max_bytes, batch_size, TIMEOUT, cache, fill_batches, unsent, unsent
        )
        self.writer = Writer(self.limits, self.on_settled, lambda *problem: None, Counter())
        self.now = 0.0
        self.numbers = itertools.count(1)
        self.submitted = {}
        self.settled = {}
        self.on_wire = []
        self.used_ids = set()
        self.stored_urls = set()
        self.confirmed_items = set()
        self.batching = batch_size > 0
        self.faults = 0
        self.slow_links = 0

    # Storm

    def item(self, url, known):
        number = next(self.numbers)
        return Item(("crawl", url), f"{url}{number}".encode(), number if known else None)

    @rule(
        url=urls,
        known=st.booleans(),
        links=st.none() | st.lists(urls, max_size=10),
        slow_link=st.none() | urls,
    )
    def tuple_arrives(self, url, known, links, slow_link):
        outlinks = [self.item(link, False) for link in links or ()]
        own = self.item(url, known)
        self.submitted[own.info] = Submitted(own, outlinks, self.now)
        made = None if links is None else self.make(outlinks, slow_link)
        self.writer.submit(own.info, own, self.now, made)

    def make(self, outlinks, slow_link):
        for item in outlinks:
            if item.identity[1] == slow_link:
                self.slow_links += 1
                self.writer.catch_up()
            yield item

    @rule()
    def input_runs_dry(self):
        self.writer.input_drained()

    def on_settled(self, token, verdict):
        assert token not in self.settled, "a tuple was settled twice"
        self.settled[token] = verdict
        job = self.submitted[token]
        if verdict is Verdict.FAIL:
            assert self.faults or self.now >= job.at + TIMEOUT, "a tuple failed for no reason"
        elif job.own.due is None:
            assert job.own.identity in self.stored_urls, "a tuple was acked unconfirmed"
            self.check_outlinks_stored(job)
        else:
            assert job.own in self.confirmed_items, "a tuple was acked unconfirmed"

    def check_outlinks_stored(self, job):
        missing = {link.identity for link in job.outlinks} - self.stored_urls
        assert not missing, "a page was written before its outlinks"

    # The frontier

    @rule(lane=lanes)
    def stream_sends_all(self, lane):
        while self.stream_sends_one(lane):
            pass

    @rule(lane=lanes)
    def stream_sends(self, lane):
        self.stream_sends_one(lane)

    def stream_sends_one(self, lane):
        message = self.writer.take(lane, self.now)
        if message is None:
            return False
        items = [write.item for write in message.writes]
        assert message.id not in self.used_ids, "an ID was used twice"
        assert all(self.now < write.deadline for write in message.writes), "an expired write left"
        if lane is Lane.BATCH:
            assert self.batching
            assert 0 < len(items) <= self.limits.batch_size
            assert all(item.due is None for item in items)
        for item in items:
            if item.info in self.submitted:
                self.check_outlinks_stored(self.submitted[item.info])
        self.used_ids.add(message.id)
        self.on_wire.append(Sent(lane, message.id, items, self.now + TIMEOUT))
        return True

    @precondition(lambda self: self.on_wire)
    @rule(data=st.data())
    def frontier_answers(self, data):
        sent = data.draw(st.sampled_from(self.on_wire))
        self.answer(sent, [data.draw(verdicts) for _ in sent.items])

    @precondition(lambda self: self.on_wire)
    @rule()
    def frontier_confirms_all(self):
        for sent in list(self.on_wire):
            self.answer(sent, [Verdict.OK] * len(sent.items))

    def answer(self, sent, statuses):
        self.on_wire.remove(sent)
        for item, status in zip(sent.items, statuses, strict=True):
            if status is Verdict.FAIL:
                self.faults += 1
                continue
            self.confirmed_items.add(item)
            if status is Verdict.OK or item.due is None:  # a skipped known write stores nothing
                self.stored_urls.add(item.identity)
        self.writer.answered(sent.lane, sent.id, statuses, self.now)

    @precondition(lambda self: self.on_wire)
    @rule(data=st.data(), surplus=st.sampled_from([-1, 1]))
    def frontier_miscounts(self, data, surplus):
        sent = data.draw(st.sampled_from(self.on_wire))
        self.on_wire.remove(sent)
        self.faults += 1
        statuses = [Verdict.OK] * (len(sent.items) + surplus)
        self.writer.answered(sent.lane, sent.id, statuses, self.now)

    @rule(data=st.data(), lane=lanes)
    def frontier_sends_a_stray_answer(self, data, lane):
        finished = self.used_ids - {sent.id for sent in self.on_wire}
        message_id = data.draw(st.sampled_from(["", "nonsense", *sorted(finished)]))
        self.writer.answered(lane, message_id, [Verdict.OK], self.now)

    @rule(lane=lanes)
    def stream_dies(self, lane):
        self.faults += self.forget_wire(lane)
        self.writer.stream_ended(lane, self.now)

    @precondition(lambda self: self.batching and self.writer.in_flight)
    @rule()
    def batches_turn_out_unimplemented(self):
        self.batching = False
        self.forget_wire(Lane.BATCH)  # not a fault: no tuple may fail for it
        self.writer.batches_unsupported(self.now)

    def forget_wire(self, lane):
        before = len(self.on_wire)
        self.on_wire = [sent for sent in self.on_wire if sent.lane is not lane]
        return before - len(self.on_wire)

    # Time

    @rule(seconds=st.sampled_from([0.3, 1.0, 6.0, TIMEOUT]))
    def time_passes(self, seconds):
        self.now += seconds
        self.faults += self.now >= TIMEOUT  # from now on a shared write may have expired
        while self.writer.wake_at <= self.now:
            before = self.slow_links
            self.writer.tick(self.now)
            assert self.writer.wake_at > self.now or self.slow_links > before, "a tick left work"

    # Invariants

    def unanswered(self):
        return [item for sent in self.on_wire if self.now < sent.expired_by for item in sent.items]

    @invariant()
    def one_known_write_per_url(self):
        known = [
            item.identity
            for item in self.unanswered()
            if item.due is not None and item.info not in self.settled
        ]
        assert len(known) == len(set(known)), "two known writes for a URL were in flight"

    @invariant()
    def window_is_respected(self):
        assert self.writer.in_flight <= self.limits.urls, "the window was exceeded"
        if self.now < TIMEOUT:  # nothing can have expired, so all that is on the wire counts
            assert len(self.unanswered()) <= self.limits.urls, "the window was exceeded"

    @invariant()
    def waiting_tuples_are_counted(self):
        assert self.writer.waiting_jobs == len(self.submitted) - len(self.settled)

    def teardown(self):
        """A healthy frontier brings the writer to rest, without any write having to expire."""
        if not hasattr(self, "writer"):
            return
        for _ in range(1000):
            for lane in Lane:
                self.stream_sends_all(lane)
            if self.on_wire:
                self.frontier_confirms_all()
            elif self.writer.outbox.flush_at < math.inf:
                self.time_passes(max(0.0, self.writer.outbox.flush_at - self.now) + 1e-9)
            elif self.writer.wake_at <= self.now:
                self.time_passes(0.0)
            elif not self.writer.outbox.awaits_frontier():
                break
        assert self.settled.keys() == self.submitted.keys(), "a tuple was never settled"
        at_rest = self.writer.in_flight, self.writer.held_bytes, self.writer.wake_at
        assert at_rest == (0, 0, math.inf), "the window was not empty at rest"
        assert self.writer.has_room


TestWriter = WriterMachine.TestCase
TestWriter.settings = settings(
    max_examples=400, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
