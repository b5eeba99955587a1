"""The updater's invariants and liveness, under any order of tuples, answers, failures and time.

The machine plays Storm, the event loop, the user's hooks and the frontier. It judges only what
Storm and the frontier could observe.
"""

import itertools
import math
from collections import Counter, deque
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.settings.updater import CacheSpec
from frontierbolt.updater.core import Writer
from frontierbolt.updater.model import EncodedItem, Lane, Limits, Verdict
from frontierbolt.updater.tuples import StatusTuples
from support.customised import ExplodingKey

TIMEOUT = 10.0
SLOW_SECONDS = 0.3
SETTINGS = settings(
    max_examples=400, stateful_step_count=40, derandomize=True, deadline=None, database=None
)

# A URL's name says what the hooks do with it. There are few, so that they repeat and are cached.
urls = st.sampled_from(["a", "b", "c", "d", "slow", "slow2", "raises", "slow-raises"])
BAD_LINK, EXPLODING_LINK = None, "explodes"
links = st.lists(urls | st.sampled_from([BAD_LINK, EXPLODING_LINK]), max_size=8)
statuses = st.sampled_from(["DISCOVERED", "FETCHED", "UNKNOWN"])
tuples = st.tuples(urls, statuses, st.none() | links)
lanes = st.sampled_from(Lane)
verdicts = st.sampled_from([Verdict.OK, Verdict.OK, Verdict.SKIPPED, Verdict.FAIL])


@dataclass
class Tuple:
    id: str
    url: str
    status: str
    links: list | None
    own: EncodedItem | None = None  # its known write, once that has been sent

    @property
    def fields(self):
        # The tuple's ID travels as its queue key, which even an ERROR keeps.
        metadata = {} if self.status == "DISCOVERED" else {"frontierbolt.key": [self.id]}
        return SimpleNamespace(
            url=self.url, metadata=metadata, status=self.status, outlinks=self.links
        )

    @property
    def must_be_an_error(self):
        return "raises" in self.url or EXPLODING_LINK in (self.links or ())

    @property
    def storable_links(self):
        return set(itertools.takewhile(EXPLODING_LINK.__ne__, filter(None, self.links or ())))


@dataclass
class Sent:
    lane: Lane
    id: str
    items: list[EncodedItem]
    expired_by: float  # when the frontier can be sure that the writer has given up on it


class UpdaterMachine(RuleBasedStateMachine):
    writer_class = Writer

    @initialize(
        window=st.integers(1, 8),
        max_bytes=st.sampled_from([100, 10_000]),
        batch_size=st.sampled_from([0, 1, 2, 3, 3, 100]),
        cache_size=st.sampled_from([0, 2, 100]),
        fill_batches=st.booleans(),
        unsent=st.sampled_from([1, 4, 100]),
        takes_runs=st.booleans(),
        gathers=st.booleans(),
    )
    def start(
        self, window, max_bytes, batch_size, cache_size, fill_batches, unsent, takes_runs, gathers
    ):
        self.limits = Limits(
            *(window, max_bytes, batch_size, TIMEOUT, CacheSpec(cache_size), fill_batches),
            backstop_seconds=2.0,
            unsent_batches=unsent,
            unsent_singles=unsent,
        )
        self.now = 0.0
        self.writer = self.writer_class(
            self.limits, self.on_settled, lambda *_: None, Counter(), lambda: self.now
        )
        for lane in Lane:
            self.writer.outbox.gather(lane, gathers)
        self.takes_runs = takes_runs  # as the bolt does, unless `process` is overridden
        self.bolt = StatusTuples(
            {},
            self.writer,
            hooks=self,
            has_own_keys=True,
            streams={"deletion"},
            emit=self.on_deletion,
            warn=lambda *_: None,
            report_exception=lambda _: None,
            counters=Counter(),
        )
        self.tuples, self.settled = {}, {}
        self.unread, self.reading = deque(), True
        self.on_wire, self.used_ids = [], set()
        self.stored_urls, self.confirmed = set(), []
        self.batching = batch_size > 0
        self.faults = 0

    # The user's hooks

    def run_hook(self, url):
        if "slow" in url:
            self.now += SLOW_SECONDS
        if "raises" in url:
            raise KeyError(url)

    def queue_key(self, url, metadata):
        self.run_hook(url)
        return ExplodingKey("key") if url == EXPLODING_LINK else "key"

    def next_fetch(self, url, status, metadata):
        self.run_hook(url)

    # The event loop

    def step(self):
        """Do as the bolt does after any event: step, and read tuples for as long as it may."""
        self.writer.step()
        while self.unread and self.writer.accepts_input:
            while self.unread and self.writer.accepts_input:
                waiting = len(self.unread)
                if self.takes_runs:
                    self.writer.submit_run(self.read_run())
                if len(self.unread) == waiting:
                    tup = self.unread.popleft()
                    self.bolt.receive(tup.id, tup.fields)
            if not self.unread:
                self.writer.input_drained()
            self.writer.step()
        self.reading = self.writer.accepts_input

    def read_run(self):
        while self.unread and (item := self.bolt.discovered_item(self.unread[0].fields)):
            yield self.unread.popleft().id, item

    @rule(seconds=st.sampled_from([0.01, 0.3, 1.0, 6.0, TIMEOUT]))
    def time_passes(self, seconds):
        self.now += seconds
        if self.writer.wake_at <= self.now:
            stepped_at = self.now
            self.step()
            assert self.writer.wake_at > stepped_at, "a step left work"

    # Storm

    @rule(chunk=st.lists(tuples, min_size=1, max_size=4))
    def tuples_arrive(self, chunk):
        for fields in chunk:
            tup = self.tuples[str(len(self.tuples))] = Tuple(str(len(self.tuples)), *fields)
            self.unread.append(tup)
        if self.reading:
            self.step()

    def on_deletion(self, stream, values):
        assert self.tuples[values[1]["frontierbolt.key"][0]].must_be_an_error

    def on_settled(self, token, verdict):
        assert token not in self.settled, "a tuple was settled twice"
        self.settled[token] = verdict
        tup = self.tuples[token]
        if tup.status == "UNKNOWN":
            assert verdict is Verdict.SKIPPED, "a tuple that can never be stored was not acked"
        elif verdict is Verdict.FAIL:
            assert self.faults or self.now >= TIMEOUT, "a tuple failed for no reason"
        elif tup.status == "DISCOVERED":
            assert tup.url in self.stored_urls, "a tuple was acked unconfirmed"
            self.check_links_stored(tup)
        else:
            assert any(item is tup.own for item in self.confirmed), "a tuple was acked unconfirmed"

    def check_links_stored(self, tup):
        assert tup.storable_links <= self.stored_urls, "a page was written before its outlinks"

    # The frontier

    @rule(lane=lanes)
    def stream_sends_all(self, lane):
        while self.send_one(lane):
            pass

    @rule(lane=lanes)
    def stream_sends(self, lane):
        self.send_one(lane)

    def send_one(self, lane):
        if not self.writer.has_frame(lane):
            return False
        for message in self.writer.take(lane):
            self.check_message(lane, message)
        self.step()
        return True

    def check_message(self, lane, message):
        items = list(message.items)
        assert message.id not in self.used_ids, "an ID was used twice"
        assert self.now < message.deadline, "an expired write left"
        if lane is Lane.BATCH:
            assert self.batching
            assert 0 < len(items) <= self.limits.batch_size
            assert all(item.due is None for item in items)
        elif items[0].due is not None:
            info = pb.URLInfo.FromString(items[0].info)
            tup = self.tuples[info.key]
            tup.own = items[0]
            self.check_links_stored(tup)
            is_error = "error.cause" in info.metadata
            assert is_error == tup.must_be_an_error, "a page was written with the wrong status"
        self.used_ids.add(message.id)
        self.on_wire.append(Sent(lane, message.id, items, self.now + TIMEOUT))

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
            self.confirmed.append(item)
            if status is Verdict.OK or item.due is None:  # a skipped known write stores nothing
                self.stored_urls.add(item.identity[1])
        self.writer.answered(sent.lane, sent.id, statuses)
        self.step()

    @precondition(lambda self: self.on_wire)
    @rule(data=st.data(), surplus=st.sampled_from([-1, 1]))
    def frontier_miscounts(self, data, surplus):
        sent = data.draw(st.sampled_from(self.on_wire))
        self.on_wire.remove(sent)
        self.faults += 1
        self.writer.answered(sent.lane, sent.id, [Verdict.OK] * (len(sent.items) + surplus))
        self.step()

    @rule(data=st.data(), lane=lanes)
    def frontier_sends_a_stray_answer(self, data, lane):
        finished = self.used_ids - {sent.id for sent in self.on_wire}
        message_id = data.draw(st.sampled_from(["", "nonsense", *sorted(finished)]))
        self.writer.answered(lane, message_id, [Verdict.OK])
        self.step()

    @rule(lane=lanes)
    def stream_dies(self, lane):
        self.faults += self.forget_wire(lane)
        self.writer.stream_ended(lane)
        self.step()

    @precondition(lambda self: self.batching and self.writer.in_flight)
    @rule()
    def batches_turn_out_unimplemented(self):
        self.batching = False
        self.forget_wire(Lane.BATCH)  # not a fault: no tuple may fail for it
        self.writer.outbox.fall_back()
        self.step()

    def forget_wire(self, lane):
        before = len(self.on_wire)
        self.on_wire = [sent for sent in self.on_wire if sent.lane is not lane]
        return before - len(self.on_wire)

    # Invariants

    def unanswered(self):
        return [item for sent in self.on_wire if self.now < sent.expired_by for item in sent.items]

    @invariant()
    def one_known_write_per_url(self):
        known = [
            item.identity
            for item in self.unanswered()
            if item.due is not None and pb.URLInfo.FromString(item.info).key not in self.settled
        ]
        assert len(known) == len(set(known)), "two known writes for a URL were in flight"

    @invariant()
    def window_is_respected(self):
        assert self.writer.in_flight <= self.limits.urls, "the window was exceeded"
        if self.now < TIMEOUT:  # nothing can have expired, so all that is on the wire counts
            assert len(self.unanswered()) <= self.limits.urls, "the window was exceeded"

    @invariant()
    def waiting_tuples_are_counted(self):
        assert self.writer.waiting_jobs == len(self.tuples) - len(self.unread) - len(self.settled)

    # Liveness

    def teardown(self):
        """From any state, a healthy frontier settles every tuple and leaves intake open.

        Time passes only for a write to leave, so this does not depend on any write expiring.
        """
        if not hasattr(self, "writer"):
            return
        outbox = self.writer.outbox
        for _ in range(10_000):
            for lane in Lane:
                self.stream_sends_all(lane)
            if self.on_wire:
                self.frontier_confirms_all()
            elif any(map(self.writer.has_frame, Lane)):
                continue
            elif (due := min(outbox.flush_at, *map(outbox.due_at, Lane))) < math.inf:
                assert self.writer.wake_at <= due, "nothing would wake the writer to send"
                self.time_passes(max(0.0, due - self.now) + 1e-9)
            elif not outbox.awaits_frontier():
                break
        assert self.reading, "intake never opened again"
        assert self.settled.keys() == self.tuples.keys(), "a tuple was never settled"
        at_rest = self.writer.in_flight, self.writer.held_bytes, self.writer.wake_at
        assert at_rest == (0, 0, math.inf), "the window was not empty at rest"


TestUpdater = UpdaterMachine.TestCase
TestUpdater.settings = SETTINGS


class StoredPauseWriter(Writer):
    """Stores the pause after slow hooks in a flag, which only the end of a write clears."""

    paused = False

    @property
    def accepts_input(self):
        return super().accepts_input and not self.paused

    def _pace(self):
        super()._pace()
        self.paused |= self._clock() > self._turn_ends_at

    def _end(self, *arguments):
        super()._end(*arguments)
        self.paused = self.paused and self.in_flight > 0


def test_the_model_finds_a_pause_that_only_one_path_ends():
    class Machine(UpdaterMachine):
        writer_class = StoredPauseWriter

    quick = settings(SETTINGS, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match="intake never opened again"):
        run_state_machine_as_test(Machine, settings=quick)
