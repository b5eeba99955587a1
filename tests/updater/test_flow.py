"""The window and the transport hold intake back, and the worker lives meanwhile."""

import time

import psutil
import pytest

from frontierbolt.testing import Message
from support.components import BATCH_SIZE, SUBPROCESS_TIMEOUT, WINDOW, urls
from support.customised import InboxWatcher

MAX_BYTES = "frontierbolt.updater.max.bytes"


def settled_backlog(bolt):
    """The backlog, once the bolt has stopped reading."""
    while True:
        before = bolt.backlog
        bolt.run_for(0.3)
        if bolt.backlog == before:
            return before


def answer_all(frontier):
    frontier.script = Message.ack
    for message in list(frontier.messages):
        message.ack()


@pytest.mark.parametrize(
    "setting", [{WINDOW: 10}, {WINDOW: 1000, "urlfrontier.updater.max.messages": "10"}]
)
def test_the_window_bounds_urls_in_flight_and_an_ack_makes_room(start, scripted, setting):
    scripted.script = None
    bolt = start({BATCH_SIZE: 3, **setting})
    sent = [bolt.discovered(url) for url in urls(6)]
    sent += [bolt.fetched(url) for url in urls(30, "b.test")]
    bolt.wait(lambda: len(scripted.received) >= 10)
    bolt.run_for(0.2)
    assert len(scripted.received) == 10

    bolt.arrival("http://a.test/0").ack()
    bolt.wait(lambda: len(scripted.received) >= 13)
    bolt.run_for(0.2)
    assert len(scripted.received) == 13

    answer_all(scripted)
    assert bolt.outcomes(sent) == ["ack"] * 36
    bolt.wait(lambda: bolt.metric("timeSpentThrottling") >= 200)


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_tuples_that_wait_on_one_write_fill_the_window_too(start, scripted, status):
    scripted.script = None
    bolt = start({WINDOW: 10, BATCH_SIZE: 1})
    url = "http://a.test/" + "x" * 5000
    sent = [bolt.status(url, status) for _ in range(500)]
    bolt.arrival(url)
    assert settled_backlog(bolt) > 0
    answer_all(scripted)
    assert bolt.outcomes(sent) == ["ack"] * 500


def test_the_window_bounds_bytes(start, scripted):
    scripted.script = None
    bolt = start({MAX_BYTES: 100_000})
    sent = [bolt.fetched(url, {"_redirTo": "x" * 30_000}) for url in urls(20)]
    sent.append(bolt.fetched("http://a.test/", {"_redirTo": "larger than the window" * 10_000}))
    bolt.wait(lambda: len(scripted.received) >= 3)
    bolt.run_for(0.2)
    assert len(scripted.received) <= 4
    answer_all(scripted)
    assert bolt.outcomes(sent) == ["ack"] * 21


@pytest.mark.parametrize(
    ("rpc", "status"), [("PutURLs", "FETCHED"), ("PutDiscovered", "DISCOVERED")]
)
def test_a_transport_that_is_not_ready_blocks_intake(start, scripted, rpc, status):
    scripted.stall(rpc)
    bolt = start({MAX_BYTES: 10**10, BATCH_SIZE: 1})
    sent = [bolt.status(url, status, {"_redirTo": "x" * 10_000}) for url in urls(2000)]
    bolt.wait(lambda: rpc in scripted.calls)
    assert settled_backlog(bolt) > 0
    scripted.mend()
    assert bolt.outcomes(sent) == ["ack"] * 2000


def test_a_stream_error_wakes_a_blocked_bolt(start, scripted):
    scripted.script = None
    bolt = start({WINDOW: 3})
    sent = [bolt.fetched(url) for url in urls(6)]
    bolt.arrival(urls(3)[-1])
    scripted.script = Message.ack
    scripted.end_streams()
    assert bolt.outcomes(sent) == ["fail"] * 3 + ["ack"] * 3


@pytest.mark.parametrize("timeout", [pytest.param(30, marks=pytest.mark.slow), 2])
def test_the_worker_outlives_a_stall_of_three_subprocess_timeouts(start, scripted, timeout):
    scripted.script = None
    bolt = start({WINDOW: 10, SUBPROCESS_TIMEOUT: timeout})
    sent = [bolt.fetched(url) for url in urls(10)]
    bolt.arrival(urls(10)[-1])
    stall_ends = time.monotonic() + 3 * timeout
    process = psutil.Process(bolt.pid)
    before = process.memory_info().rss
    sent += [bolt.fetched(url, {"ballast": "x" * 100_000}) for url in urls(300, "b.test")]
    bolt.run_for(stall_ends - time.monotonic())
    assert process.memory_info().rss - before < 5_000_000
    assert bolt.backlog > 250

    answer_all(scripted)
    assert bolt.outcomes(sent) == ["ack"] * 310


def test_a_slow_frontier_keeps_the_backlog_in_storm_and_out_of_the_bolt(start):
    bolt = start({WINDOW: 5}, InboxWatcher)
    sent = [bolt.fetched(url) for url in urls(3000)]
    assert bolt.outcome(sent[500]) == "ack"
    assert 0 < bolt.wait(lambda: bolt.metric("inbox")) < 700  # a pipe holds about 500 of these


def test_a_flood_of_rejected_tuples_does_not_stall_the_bolt(start):
    bolt = start({})
    sent = [bolt.status("http://a.test/", "UNKNOWN") for _ in range(120_000)]
    assert bolt.outcome(bolt.fetched("http://a.test/"), timeout=120) == "ack"
    assert set(bolt.outcomes(sent)) == {"ack"}


def test_two_bolts_never_use_the_same_write_id(start, scripted):
    for bolt in start({}), start({}):
        assert bolt.outcome(bolt.page("http://a.test/", urls(1))) == "ack"
    assert len({message.id for message in scripted.messages}) == 4
