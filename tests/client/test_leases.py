"""The spout's rules, on a fake clock."""

from collections import Counter

import pytest

from frontierbolt.client.leases import Fetchers, Lease, LeaseRequest, Leases, QueueId
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.settings.storm import StormSettings


def lease(url, usable_until=100.0, **metadata):
    return Lease(url, QueueId("crawl", url[0]), metadata, usable_until)


def holding(*urls, max_pending=None, **settings):
    leases = Leases(SpoutSettings(**settings), StormSettings(max_pending=max_pending), Counter())
    for url in urls:
        leases.offer(lease(url))
    return leases


def emitted(leases, now=0.0):
    """{URL: tuple ID} of all that may be emitted now."""
    return {held.url: tuple_id for tuple_id, held in iter(lambda: leases.take(now), None)}


def test_queues_take_turns():
    assert list(emitted(holding("a1", "a2", "a3", "b1", "b2"))) == ["a1", "b1", "a2", "b2", "a3"]


def test_a_url_served_again_while_in_flight_is_not_emitted_again():
    leases = holding("a1")
    first = emitted(leases)
    leases.offer(lease("a1"))
    assert emitted(leases) == {}
    leases.acked(first["a1"], 0.0)
    assert emitted(leases) == {}


def test_an_answer_made_before_an_ack_does_not_bring_the_url_back():
    leases = holding("a1")
    first = emitted(leases)
    leases.begin(LeaseRequest(10, 10))
    leases.acked(first["a1"], 0.0)
    leases.offer(lease("a1"))
    leases.end()
    assert emitted(leases) == {}
    leases.offer(lease("a1"))
    assert list(emitted(leases)) == ["a1"]


def test_a_retry_served_before_the_ack_arrives_follows_it():
    leases = holding("a1")
    first = emitted(leases)
    leases.offer(lease("a1", errors=["1"]))
    assert emitted(leases) == {}
    leases.acked(first["a1"], 0.0)
    assert leases.take(0.0)[1].metadata == {"errors": ["1"]}


def test_replays_pause_for_longer_and_longer_until_the_lease_is_too_short():
    leases, times = holding(), []
    leases.offer(lease("a1", usable_until=30.0))
    for now in range(60):
        for tuple_id in emitted(leases, now).values():
            times.append(now)
            leases.failed(tuple_id, now)
    assert times == [0, 1, 3, 7, 15, 23]
    assert (leases.waiting, leases.in_flight, leases.queues) == (0, 0, 0)


def test_a_url_that_waited_too_long_is_left_to_the_frontier():
    leases = holding("a1")
    assert emitted(leases, now=100.0) == {}
    assert leases.waiting == 0


def test_the_buffer_is_refilled_at_half_and_is_bounded_even_when_overdue():
    def asks(held, overdue):
        leases = holding(*[f"a{n}" for n in range(held)], max_buckets=2, urls_per_bucket=5)
        return bool(leases.requests(20.0, answered_at=0.0 if overdue else 1.0))

    assert [asks(5, False), asks(6, False), asks(6, True), asks(20, True)] == [1, 0, 1, 0]


def test_only_a_fast_queue_may_lease_more_and_only_while_it_is_fast():
    leases = holding(*[f"a{n}" for n in range(50)], "b1", fast_bucket=40)
    for tuple_id in emitted(leases).values():
        leases.acked(tuple_id, 0.0)
    general = LeaseRequest(10, 10)
    assert leases.requests(3.0, answered_at=0.0) == [
        LeaseRequest(40, 1, QueueId("crawl", "a")),
        general,
    ]
    assert leases.requests(6.0, answered_at=0.0) == [general]


def test_no_request_can_lease_past_the_page_limit():
    assert holding(max_pages=25).begin(LeaseRequest(10, 10)) == LeaseRequest(10, 2)
    assert holding("a1", max_pages=4).begin(LeaseRequest(10, 10)) == LeaseRequest(3, 1)
    assert holding("a1", max_pages=1).begin(LeaseRequest(10, 10)) is None


def test_a_retry_counts_once_against_the_page_limit():
    leases = holding("a1", max_pages=2)
    leases.acked(emitted(leases)["a1"], 0.0)
    leases.checked(postponed=False)
    for url in ("a1", "a2", "a3"):
        leases.offer(lease(url))
    assert list(emitted(leases)) == ["a1", "a2"]
    assert leases.limit_reached


def test_a_url_that_was_only_postponed_gives_its_place_back():
    leases = holding("a1", "a2", max_pages=2)
    for tuple_id in emitted(leases).values():
        leases.acked(tuple_id, 0.0)
    assert not leases.limit_reached
    leases.checked(postponed=False)
    leases.checked(postponed=True)
    assert leases.begin(LeaseRequest(10, 10)) == LeaseRequest(1, 1)


@pytest.mark.parametrize("gap", [0, -1])
def test_with_no_maximum_delay_a_full_buffer_is_never_topped_up(gap):
    leases = holding(*[f"a{n}" for n in range(60)], max_query_gap_ms=gap)
    assert leases.requests(50.0, answered_at=0.0) == []


def test_a_tuple_that_storm_never_settles_does_not_block_the_spout_for_good():
    leases = holding("a1", max_pending=1)
    lost = emitted(leases)
    leases.offer(lease("b1", usable_until=200.0))
    assert emitted(leases, now=60.0) == {}  # two tuple timeouts: it may still be alive
    assert list(emitted(leases, now=100.0)) == ["b1"]
    leases.acked(lost["a1"], 101.0)
    assert leases.in_flight == 1


def test_a_draining_spout_ends_up_holding_nothing():
    leases = holding("a1", "a2", "a3", max_pending=2)
    in_flight = emitted(leases)
    leases.offer(lease("a1", errors=["1"]))
    leases.drain()
    leases.offer(lease("b1"))
    leases.acked(in_flight["a1"], 0.0)
    leases.failed(in_flight["a2"], 0.0)
    assert (leases.waiting, leases.in_flight) == (0, 0)
    assert leases.begin(LeaseRequest(10, 10)) is None


@pytest.mark.parametrize(("in_flight", "seconds"), [(0, 0.02), (1000, 0.1), (5000, 0.2)])
def test_a_busy_topology_asks_less_often(in_flight, seconds):
    leases = holding(*[f"a{n}" for n in range(in_flight)], min_query_gap_ms=20)
    assert len(emitted(leases)) == in_flight
    assert leases.query_gap_seconds == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [({}, 100), ({"sole_reader": True}, 15), ({"sole_reader": True, "lease_seconds": 200}, 200)],
)
def test_a_sole_reader_takes_short_leases_unless_a_length_is_set(settings, seconds):
    leases = holding(**settings)
    assert (leases.lease_seconds, leases.warning) == (seconds, "")
    assert leases.usable_seconds > 30  # a short lease does not shorten the stay in the buffer


def test_a_stalled_fetcher_leaves_the_other_most_of_its_tuples():
    fetchers = Fetchers(2, lambda each: int(each.url[0] == "b"))
    storm = StormSettings(max_pending=2000)
    leases = Leases(SpoutSettings(sole_reader=True), storm, Counter(), fetchers)
    stalled = []
    for batch in range(5):
        for number in range(800):
            leases.offer(lease(f"a{batch}-{number}"))
            leases.offer(lease(f"b{batch}-{number}"))
        tuples = emitted(leases)
        stalled += [tuple_id for url, tuple_id in tuples.items() if url[0] == "b"]
        working = [tuple_id for url, tuple_id in tuples.items() if url[0] == "a"]
        assert len(working) == 800
        for tuple_id in working:
            leases.acked(tuple_id, 0.0)
    assert len(stalled) == 1200
    assert leases.requests(1.0, answered_at=1.0), "its URLs must not fill the buffer"

    for tuple_id in stalled:
        leases.failed(tuple_id, 0.0)
    assert len(emitted(leases, now=1.0)) == 1200
