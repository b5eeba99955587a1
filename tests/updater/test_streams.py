"""Streams and connections die, and the bolt carries on without a restart."""

import time

import psutil
import pytest

from frontierbolt.testing import Message
from support.components import ACK_TIMEOUT, BATCH_SIZE, WINDOW, Updater, batches, urls
from support.relay import Relay

slow = pytest.mark.slow


def assert_whole_window_is_free(bolt, size):
    assert bolt.pending == []
    bolt.frontier.script = None
    probes = urls(size, "window.test")
    sent = [bolt.fetched(url) for url in probes]
    for message in [bolt.arrival(url) for url in probes]:
        message.ack()
    assert bolt.outcomes(sent) == ["ack"] * size


def seconds_until_a_write_lands(bolt):
    """Replay a page for as long as it fails, as Storm would."""
    began = time.monotonic()
    bolt.wait(lambda: bolt.outcome(bolt.page("http://z.test/", urls(2, "z.test")), 90) == "ack", 90)
    return time.monotonic() - began


def test_an_old_frontier_gets_everything_singly_for_good(start, scripted):
    scripted.refuse("PutDiscovered", "UNIMPLEMENTED")
    bolt = start({BATCH_SIZE: 4})
    sent = [bolt.discovered(url) for url in urls(10)]
    sent.append(bolt.page("http://b.test/", urls(10, "b.test")))
    assert bolt.outcomes(sent) == ["ack"] * 11
    assert len(scripted.stored) == len(scripted.received) == 21
    assert [item.url for item in scripted.received if item.due is not None] == ["http://b.test/"]
    assert len(bolt.on("queue")) == 11  # not repeated
    assert len(bolt.logged("2.6", "sharded")) == 1

    attempts = scripted.calls.count("PutDiscovered")
    scripted.mend()
    scripted.end_streams()
    seconds_until_a_write_lands(bolt)
    assert scripted.calls.count("PutDiscovered") == attempts


def test_a_late_unimplemented_resends_what_is_in_flight_or_buffered(start, scripted):
    bolt = start({BATCH_SIZE: 4, WINDOW: 20})
    assert bolt.outcomes([bolt.discovered(url) for url in urls(4, "early.test")]) == ["ack"] * 4
    scripted.script = lambda message: message.rpc == "PutURLs" and message.ack()
    sent = [bolt.page("http://b.test/", urls(3, "b.test"))]
    sent += [bolt.discovered(url) for url in [*urls(10), "http://a.test/0"]]
    bolt.arrival("http://a.test/7").end_stream("UNIMPLEMENTED")
    assert bolt.outcomes(sent) == ["ack"] * 12
    singly = [m.items[0].url for m in scripted.messages if m.rpc == "PutURLs"]
    assert sorted(singly) == sorted([*urls(10), *urls(3, "b.test"), "http://b.test/"])
    assert_whole_window_is_free(bolt, 20)


@pytest.mark.parametrize("code", ["OK", "INTERNAL", "UNAVAILABLE", "CANCELLED"])
def test_a_dead_batch_stream_fails_only_what_was_on_it(start, scripted, code):
    scripted.script = None
    bolt = start({BATCH_SIZE: 4, WINDOW: 20})
    page = bolt.fetched("http://b.test/")
    own_write = bolt.arrival("http://b.test/")
    sent = [bolt.discovered(url) for url in urls(8)]
    last = bolt.arrival("http://a.test/7")
    scripted.script = Message.ack
    sent += [bolt.discovered(url) for url in urls(2, "buffered.test")]
    bolt.catch_up()
    last.end_stream(code)
    assert bolt.outcomes(sent[:8]) == ["fail"] * 8

    own_write.ack()
    sent += [page, bolt.page("http://a.test/", urls(8))]
    assert bolt.outcomes(sent[8:]) == ["ack"] * 4
    assert len(scripted.stored) == 12
    assert batches(scripted)[-1][-1] == "http://a.test/7"
    assert len(batches(scripted)) > 2  # it still batches
    assert_whole_window_is_free(bolt, 20)


@pytest.mark.parametrize("code", ["OK", "INTERNAL", "UNIMPLEMENTED"])
def test_a_dead_item_stream_fails_what_was_on_it(start, scripted, code):
    scripted.script = None
    bolt = start({WINDOW: 5})
    sent = [bolt.fetched(url) for url in urls(3)]
    waiting_its_turn = bolt.fetched("http://a.test/0")
    last = bolt.arrival("http://a.test/2")
    scripted.script = Message.ack
    last.end_stream(code)
    assert bolt.outcomes(sent) == ["fail"] * 3
    assert bolt.outcome(waiting_its_turn) == "ack"
    assert bolt.outcome(bolt.page("http://b.test/", urls(2, "b.test"))) == "ack"
    assert batches(scripted) == [urls(2, "b.test")]
    assert_whole_window_is_free(bolt, 5)


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_a_stream_that_never_answers_again_is_replaced(start, scripted, status):
    """The connection is sound: a proxy has lost its upstream, or the server the stream's slots."""
    scripted.script = lambda message: len(scripted.calls) > 1 and message.ack()
    bolt = start({ACK_TIMEOUT: 0.3, BATCH_SIZE: 1})
    bolt.wait(lambda: bolt.outcome(bolt.status("http://a.test/", status)) == "ack", timeout=15)


def test_a_stream_that_blocks_a_write_is_replaced(start, scripted):
    scripted.stall("PutURLs")
    bolt = start({ACK_TIMEOUT: 1})
    for url in urls(5):  # more than gRPC's flow control lets through
        bolt.status(url, "FETCHED", {"frontierbolt.padding": ["x" * 3_000_000]})
    bolt.wait(lambda: bolt.outcome(bolt.fetched("http://b.test/")) and len(scripted.calls) > 1)
    scripted.mend()
    seconds_until_a_write_lands(bolt)


def test_answers_just_before_a_stream_ends_are_kept(start, scripted):
    scripted.script = None
    bolt = start()
    sent = [bolt.fetched(url) for url in urls(60)]  # enough for a step to wait for more answers
    *answered, last = [bolt.arrival(url) for url in urls(60)]
    for message in answered:
        message.ack()
    last.end_stream("OK")
    assert bolt.outcomes(sent) == ["ack"] * 59 + ["fail"]


def test_50_resets_while_idle_lose_nothing_and_leak_nothing(start, scripted):
    bolt = start({BATCH_SIZE: 1})
    process = psutil.Process(bolt.pid)
    usage = []
    for number, url in enumerate(urls(50)):
        status = "FETCHED" if number % 2 else "DISCOVERED"
        # A write may cross the reset on the wire. It then fails, and is replayed.
        bolt.wait(lambda: bolt.outcome(bolt.status(url, status)) == "ack")  # noqa: B023
        usage.append((process.num_threads(), process.num_fds()))
        scripted.end_streams("INTERNAL" if number % 3 else "OK")
        bolt.run_for(0.01)
    assert list(scripted.stored) == urls(50)
    assert len(scripted.calls) >= 50
    assert len(bolt.failed) < 25
    assert all(late <= early + 4 for early, late in zip(usage[5], usage[-1], strict=True))


def test_the_whole_window_comes_back_after_a_restart(start, scripted):
    scripted.script = None
    bolt = start({WINDOW: 10})
    sent = [bolt.discovered(url) for url in urls(5)]
    sent += [bolt.fetched(url) for url in urls(5, "b.test")]
    bolt.wait(lambda: len(scripted.received) == 10)
    scripted.stop()
    assert bolt.outcomes(sent) == ["fail"] * 10

    during_outage = [bolt.page("http://c.test/", urls(3, "c.test")), bolt.fetched("http://d.test/")]
    bolt.run_for(0.3)
    scripted.script = Message.ack
    scripted.start()
    assert bolt.outcomes(during_outage) == ["ack"] * 2
    assert_whole_window_is_free(bolt, 10)


@pytest.mark.parametrize("late", [1, pytest.param(20, marks=slow)])
def test_writes_wait_for_a_frontier_that_starts_late(start, scripted, late):
    scripted.stop()
    bolt = start()
    sent = [bolt.page("http://a.test/", urls(3)), bolt.fetched("http://b.test/")]
    bolt.run_for(late)
    scripted.start()
    assert bolt.outcomes(sent, timeout=5) == ["ack"] * 2


def test_a_write_that_expired_unsent_is_never_delivered(start, scripted):
    scripted.stop()
    bolt = start({ACK_TIMEOUT: 1, BATCH_SIZE: 1})
    sent = [bolt.fetched("http://a.test/old"), bolt.discovered("http://a.test/older")]
    assert bolt.outcomes(sent) == ["fail"] * 2
    bolt.wait(lambda: bolt.logged(scripted.address))
    scripted.start()
    seconds_until_a_write_lands(bolt)
    assert {item.key for item in scripted.received} == {"z.test"}


def test_reopening_backs_off(start, scripted):
    scripted.refuse("PutURLs", "INTERNAL")
    bolt = start()
    until = time.monotonic() + 0.5
    while time.monotonic() < until:
        assert bolt.outcome(bolt.fetched("http://a.test/")) == "fail"
    assert 2 <= len(scripted.calls) < 10
    scripted.mend()
    assert seconds_until_a_write_lands(bolt) < 5


@pytest.mark.parametrize(
    ("ack_timeout", "mute_for", "old_connections"),
    [
        (1, 1.5, False),
        pytest.param(48, 20, True, marks=slow),
        pytest.param(48, 20, False, marks=slow),
        pytest.param(48, 55, False, marks=slow),
    ],
)
def test_work_resumes_after_the_connection_was_mute(
    scripted, ack_timeout, mute_for, old_connections
):
    with Relay(scripted.address) as relay, Updater(relay, {ACK_TIMEOUT: ack_timeout}) as bolt:
        bolt.wait(lambda: bolt.outcome(bolt.page("http://a.test/", urls(2))) == "ack")
        relay.mute()
        for url in urls(int(mute_for * 2), "b.test"):
            bolt.page(url, [f"{url}/link"])
            bolt.run_for(0.5)
        assert len(bolt.acked) == 1
        relay.recover(old_connections=old_connections)
        assert seconds_until_a_write_lands(bolt) < 5


@slow
def test_an_idle_bolt_sends_no_pings_and_keeps_its_streams(scripted):
    with Relay(scripted.address) as relay, Updater(relay, {ACK_TIMEOUT: 1}) as bolt:
        seconds_until_a_write_lands(bolt)
        bolt.run_for(0.5)  # gRPC answers data with a ping, to size its buffers
        before = relay.pings, relay.connections, len(scripted.calls)
        bolt.run_for(130)
        assert relay.pings == before[0]
        assert bolt.outcome(bolt.page("http://a.test/", urls(2))) == "ack"
        assert (relay.connections, len(scripted.calls)) == before[1:]


def test_a_proxy_in_the_environment_is_ignored(start, scripted, monkeypatch):
    with Relay(scripted.address) as proxy:
        for name in ("http_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://{proxy.address}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        bolt = start()
        assert bolt.outcome(bolt.fetched("http://a.test/")) == "ack"
        assert proxy.connections == 0


@pytest.mark.parametrize("seconds", [1, pytest.param(60, marks=slow)])
def test_failing_writes_are_counted_and_warned_of_but_not_each(start, scripted, seconds):
    scripted.script = Message.fail
    bolt = start()
    until = time.monotonic() + seconds
    while time.monotonic() < until or len(bolt.failed) < 30:
        for url in urls(10):
            assert bolt.outcome(bolt.fetched(url)) == "fail"
        bolt.wait(lambda: bolt.metric("failed") == len(bolt.failed))
    assert max(1, seconds // 30) <= len(bolt.logged("FAIL")) <= 2 + seconds // 5
