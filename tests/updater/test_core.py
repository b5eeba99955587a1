"""The writer's rules, one at a time, on a clock that the test holds."""

import dataclasses
import math
from collections import Counter

import pytest

from frontierbolt.settings.updater import CacheSpec, UpdaterSettings
from frontierbolt.updater.cache import ConfirmedCache
from frontierbolt.updater.core import Writer
from frontierbolt.updater.model import MAX_ITEM_BYTES, EncodedItem, Lane, Limits, PageLinks, Verdict

OK, SKIPPED, FAIL = Verdict


def found(url, size=10):
    return EncodedItem(("crawl", url), b"x" * size)


def fetched(url):
    return EncodedItem(("crawl", url), b"x" * 10, due=0)


class Rig:
    """A writer that is stepped after each event, as its streams do."""

    def __init__(self, **limits):
        self.settled, self.problems, self.counters, self.now = {}, [], Counter(), 0.0
        defaults = Limits(100, 2**25, 100, ack_timeout_seconds=60, cache=CacheSpec())
        self.writer = Writer(
            dataclasses.replace(defaults, **limits),
            self.settled.__setitem__,
            lambda problem, subject: self.problems.append((problem, subject)),
            self.counters,
            lambda: self.now,
        )

    def at(self, now):
        self.now = now
        self.writer.step()

    def submit(self, token, item, links=None, on_error=None):
        self.writer.submit(token, item, None if links is None else PageLinks(iter(links), on_error))
        self.writer.step()

    def discover(self, *urls):
        for url in urls:
            self.submit(url, found(url))

    def answer(self, lane, message_id, statuses):
        self.writer.answered(lane, message_id, statuses)
        self.writer.step()

    def sent(self, lane):
        """Take all that the lane has, as {message ID: URLs}."""
        writes = [write for frame in iter(lambda: self.writer.take(lane), []) for write in frame]
        return {write.id: "".join(item.identity[1] for item in write.items) for write in writes}


def test_a_full_batch_leaves_and_each_status_settles_its_own_tuple():
    rig = Rig(batch_size=3)
    rig.discover(*"abcd")
    assert rig.sent(Lane.BATCH) == {"batch-1": "abc"}
    rig.answer(Lane.BATCH, "batch-1", [OK, FAIL, SKIPPED])
    assert rig.settled == {"a": OK, "b": FAIL, "c": SKIPPED}


def test_a_trickle_does_not_postpone_the_flush():
    rig = Rig()
    rig.discover("a")
    rig.at(0.9)
    rig.discover("b")
    assert rig.writer.wake_at == 1.0
    rig.at(1.0)
    assert rig.sent(Lane.BATCH) == {"batch-1": "ab"}


def test_a_batch_leaves_in_time_under_a_short_ack_timeout():
    rig = Rig(ack_timeout_seconds=1.0)
    rig.discover("a")
    assert rig.writer.wake_at == 0.5


@pytest.mark.parametrize("cached", [False, True])
def test_after_a_slow_hook_no_link_is_built_until_the_pending_writes_end(cached):
    rig, made = Rig(), []
    if cached:
        rig.writer.cache.add([found("b").identity], 0.0)

    def links():
        for url in "abc":
            made.append(url)
            rig.now += 0.3 * (url == "b")
            yield found(url)

    rig.submit("p", fetched("p"), links())
    batch = "a" if cached else "ab"
    assert rig.sent(Lane.BATCH) == {"batch-1": batch}
    rig.at(1.0)
    assert (made, rig.writer.accepts_input) == (["a", "b"], False)
    rig.answer(Lane.BATCH, "batch-1", [OK] * len(batch))
    assert rig.sent(Lane.BATCH) == {"batch-2": "c"}
    assert rig.writer.accepts_input


def test_slow_rejections_do_not_close_intake_while_nothing_is_pending():
    rig = Rig()
    for token in range(5):
        rig.now += 0.3
        rig.writer.reject(token)
        assert rig.writer.accepts_input
    assert rig.settled == dict.fromkeys(range(5), SKIPPED)


def test_a_lost_answer_does_not_close_intake():
    rig = Rig()
    rig.submit("lost", fetched("p"))
    rig.sent(Lane.SINGLE)
    rig.at(30.0)
    rig.discover("a")
    assert rig.writer.accepts_input


def test_a_blocked_writer_wakes_for_the_backstop_and_counts_the_time():
    rig = Rig(urls=1, backstop_seconds=0.5)
    rig.discover("a")
    assert rig.writer.wake_at == 0.5
    rig.at(0.5)
    assert (rig.writer.wake_at, rig.counters["timeSpentThrottling"]) == (1.0, 500)


@pytest.mark.parametrize("replacement", [EncodedItem(("crawl", "E"), b"error", due=0), None])
def test_a_page_whose_links_raise_is_replaced_or_failed(replacement):
    def links():
        yield found("a")
        raise KeyError

    rig = Rig()
    rig.submit("page", fetched("p"), links(), on_error=lambda error: replacement)
    assert (rig.sent(Lane.SINGLE), rig.sent(Lane.BATCH)) == ({}, {"batch-1": "a"})
    rig.answer(Lane.BATCH, "batch-1", [OK])
    expected = ({"url-1": "E"}, {}) if replacement else ({}, {"page": FAIL})
    assert (rig.sent(Lane.SINGLE), rig.settled) == expected


def test_a_known_url_flushes_the_batch():
    rig = Rig()
    rig.discover("a")
    rig.submit("page", fetched("p"))
    assert (rig.sent(Lane.BATCH), rig.sent(Lane.SINGLE)) == ({"batch-1": "a"}, {"url-1": "p"})


def test_filling_batches_spans_pages_until_the_input_runs_dry():
    rig = Rig(fill_batches=True)
    rig.submit(1, fetched("p"), [found("a")])
    rig.submit(2, fetched("q"), [found("b")])
    assert rig.sent(Lane.BATCH) == {}
    rig.writer.input_drained()
    assert rig.sent(Lane.BATCH) == {"batch-1": "ab"}


def test_a_full_window_flushes_the_batch_that_will_empty_it():
    rig = Rig(urls=2)
    rig.discover("a", "b")
    assert not rig.writer.accepts_input
    assert rig.sent(Lane.BATCH) == {"batch-1": "ab"}


def test_a_batch_leaves_before_it_would_pass_the_message_limit():
    rig = Rig()
    for url in "abc":
        rig.submit(url, found(url, MAX_ITEM_BYTES // 2 - 10))
    assert rig.sent(Lane.BATCH) == {"batch-1": "ab"}


def test_bytes_bound_the_window():
    rig = Rig(bytes=25)
    rig.submit("page", fetched("p"), map(found, "abcdef"))
    assert rig.sent(Lane.BATCH) == {"batch-1": "ab"}


def test_duplicates_count_against_the_window_as_tuples():
    rig = Rig(urls=3)
    for token in range(3):
        rig.submit(token, found("a"))
    assert (rig.writer.in_flight, rig.writer.accepts_input) == (1, False)
    assert rig.sent(Lane.BATCH) == {"batch-1": "a"}
    rig.answer(Lane.BATCH, "batch-1", [OK])
    assert rig.settled == {0: OK, 1: SKIPPED, 2: SKIPPED}


def test_duplicates_fail_with_the_write_that_they_share():
    rig = Rig()
    rig.discover("a")
    rig.submit("page", fetched("p"), map(found, "aa"))
    rig.sent(Lane.BATCH)
    rig.answer(Lane.BATCH, "batch-1", [FAIL])
    assert (rig.settled, rig.writer.held_bytes) == ({"a": FAIL, "page": FAIL}, 0)


def test_a_lane_that_is_not_sending_stops_intake():
    rig = Rig(batch_size=0, unsent_singles=4)
    rig.discover(*"abcd")
    assert not rig.writer.accepts_input
    rig.writer.take(Lane.SINGLE)
    assert rig.writer.accepts_input


def test_a_page_larger_than_the_window_gets_through_without_expiring():
    rig = Rig(urls=2)
    rig.submit("page", fetched("p"), map(found, "abcdef"))
    for number, links in enumerate(["ab", "cd", "ef"], start=1):
        rig.at(50.0 * number)
        assert rig.sent(Lane.SINGLE) == {}
        assert rig.sent(Lane.BATCH) == {f"batch-{number}": links}
        rig.answer(Lane.BATCH, f"batch-{number}", [OK, OK])
    assert rig.sent(Lane.SINGLE) == {"url-1": "p"}


def test_a_failed_outlink_fails_the_page_which_is_never_written():
    rig = Rig()
    rig.submit("page", fetched("p"), map(found, "ab"))
    rig.sent(Lane.BATCH)
    rig.answer(Lane.BATCH, "batch-1", [OK, FAIL])
    assert rig.settled == {"page": FAIL}
    assert rig.sent(Lane.SINGLE) == {}


def test_a_second_known_write_waits_for_the_first():
    rig = Rig()
    rig.submit(1, fetched("p"))
    rig.submit(2, fetched("p"))
    assert rig.sent(Lane.SINGLE) == {"url-1": "p"}
    rig.answer(Lane.SINGLE, "url-1", [FAIL])
    assert rig.sent(Lane.SINGLE) == {"url-2": "p"}
    rig.answer(Lane.SINGLE, "url-2", [OK])
    assert rig.settled == {1: FAIL, 2: OK}


def test_a_skipped_known_write_is_reported_and_not_cached():
    rig = Rig()
    rig.submit(1, fetched("p"))
    rig.sent(Lane.SINGLE)
    rig.answer(Lane.SINGLE, "url-1", [SKIPPED])
    assert (rig.settled, rig.problems) == ({1: SKIPPED}, [("write.skipped", "p")])
    assert rig.writer.is_new(found("p"))


def test_a_status_that_this_schema_lacks_is_a_failure():
    rig = Rig(batch_size=1)
    rig.discover("a")
    rig.sent(Lane.BATCH)
    rig.answer(Lane.BATCH, "batch-1", [7])
    assert rig.settled == {"a": FAIL}


def test_a_batch_has_the_deadline_of_its_first_url():
    rig = Rig(batch_size=2)
    rig.discover("a")
    rig.at(0.5)
    rig.discover(*"bcd")
    rig.sent(Lane.BATCH)
    rig.now = 60.2
    rig.answer(Lane.BATCH, "batch-1", [OK, OK])
    rig.answer(Lane.BATCH, "batch-2", [OK, OK])
    assert rig.settled == {"a": FAIL, "b": FAIL, "c": OK, "d": OK}


@pytest.mark.parametrize("falls_back", [False, True])
def test_an_expired_write_is_never_sent(falls_back):
    rig = Rig(batch_size=1)
    rig.discover("a")
    rig.at(0.5)
    rig.discover("b")
    if falls_back:
        rig.writer.outbox.fall_back()
    rig.now = 60.2
    assert list(rig.sent(Lane.SINGLE if falls_back else Lane.BATCH).values()) == ["b"]
    assert rig.settled == {"a": FAIL}


def test_a_run_gives_each_tuple_its_own_outcome():
    rig = Rig(batch_size=3)
    rig.writer.cache.add([found("k").identity], 0.0)
    rig.writer.submit_run((token, found(url)) for token, url in enumerate("abkacd"))
    assert (rig.settled, rig.sent(Lane.BATCH)) == ({2: SKIPPED}, {"batch-1": "abc"})
    rig.answer(Lane.BATCH, "batch-1", [OK, FAIL, OK])
    assert rig.settled == {0: OK, 1: FAIL, 2: SKIPPED, 3: SKIPPED, 4: OK}


@pytest.mark.parametrize(
    "limit", [{"urls": 3}, {"bytes": 25}, {"batch_size": 1, "unsent_batches": 3}]
)
def test_a_run_is_read_only_as_far_as_there_is_room(limit):
    rig, tuples = Rig(**limit), ((url, found(url)) for url in "abcde")
    rig.writer.submit_run(tuples)
    rig.writer.submit_run(tuples)
    assert (rig.writer.in_flight, [url for url, _ in tuples]) == (3, ["d", "e"])


def test_a_run_is_split_at_the_message_limit():
    rig = Rig()
    sizes = {"a": 10, "b": MAX_ITEM_BYTES, "c": MAX_ITEM_BYTES // 2, "d": 10}
    rig.submit("page", fetched("p"), [found(url, size) for url, size in sizes.items()])
    assert list(rig.sent(Lane.BATCH).values()) == ["a", "b", "cd"]


def test_a_frame_gathers_writes_only_while_the_frontier_is_busy():
    rig = Rig()
    rig.writer.outbox.gather(Lane.SINGLE, True)
    rig.submit(1, fetched("p"))
    assert len(rig.writer.take(Lane.SINGLE)) == 1
    rig.submit(2, fetched("q"))
    rig.at(0.009)
    rig.submit(3, fetched("r"))
    assert (rig.writer.take(Lane.SINGLE), rig.writer.wake_at) == ([], 0.01)
    rig.at(0.01)
    assert len(rig.writer.take(Lane.SINGLE)) == 2


def test_a_lane_that_is_backed_up_does_not_wait_to_gather():
    rig = Rig(unsent_singles=2)
    rig.writer.outbox.gather(Lane.SINGLE, True)
    rig.submit(1, fetched("p"))
    rig.writer.take(Lane.SINGLE)
    rig.submit(2, fetched("q"))
    rig.submit(3, fetched("r"))
    assert len(rig.writer.take(Lane.SINGLE)) == 2


def test_a_step_may_wait_only_while_many_writes_are_pending():
    rig = Rig(urls=1000, batch_size=0)
    assert rig.writer.slack_seconds == 0
    rig.discover("a")
    assert rig.writer.slack_seconds < 0.001
    rig.discover(*map(str, range(200)))
    assert rig.writer.slack_seconds == 0.01


def test_a_dead_stream_fails_only_what_it_had_taken():
    rig = Rig(batch_size=1)
    rig.discover("a", "b")
    rig.writer.take(Lane.BATCH)
    rig.writer.stream_ended(Lane.BATCH)
    assert rig.settled == {"a": FAIL}
    assert rig.sent(Lane.BATCH) == {"batch-2": "b"}


def test_fallback_resends_the_sent_the_waiting_and_the_buffered():
    rig = Rig(batch_size=2)
    rig.discover(*"abcde")
    rig.writer.take(Lane.BATCH)
    rig.writer.outbox.fall_back()
    rig.discover("f")
    assert "".join(rig.sent(Lane.SINGLE).values()) == "abcdef"
    assert (rig.settled, rig.sent(Lane.BATCH), rig.writer.outbox.flush_at) == ({}, {}, math.inf)


@pytest.mark.parametrize(("tuple_timeout", "expected"), [(30, 24), (300, 60)])
def test_the_ack_timeout_is_capped_by_the_tuple_timeout(tuple_timeout, expected):
    assert Limits.from_settings(UpdaterSettings(), tuple_timeout).ack_timeout_seconds == expected


def test_the_cache_forgets_the_least_recently_used():
    cache = ConfirmedCache(CacheSpec(size=2))
    cache.add(["a", "b"], 0)
    cache.holds("a", 0)
    cache.add(["c"], 0)
    assert [cache.holds(url, 0) for url in "abc"] == [True, False, True]


def test_a_large_cache_stays_nearly_full_of_the_newest():
    cache = ConfirmedCache(CacheSpec(size=1000))
    for number in range(3000):
        cache.add([number], 0)
        assert min(number, 980) <= len(cache) <= 1000
    assert list(cache.candidates) == list(range(3000 - len(cache), 3000))


@pytest.mark.parametrize(("event", "held"), [("Access", True), ("Write", False)])
def test_the_cache_expires_entries(event, held):
    cache = ConfirmedCache(CacheSpec.parse(f"expireAfter{event}=1m"))
    cache.add(["a"], 0)
    assert [cache.holds("a", now) for now in (50, 100, 161)] == [True, held, False]
