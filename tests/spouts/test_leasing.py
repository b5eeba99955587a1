"""What the spout asks the frontier for, and when."""

import contextlib
import re
import time

import pytest

from frontierbolt.testing import Item, ScriptedFrontier, WorkerDied
from support.components import SUBPROCESS_TIMEOUT, Spout, eventually, urls
from support.relay import Relay

slow = pytest.mark.slow


def items(count, host="a.test", **fields):
    return [Item(url, host, **fields) for url in urls(count, host)]


def test_a_tuple_has_the_url_the_key_and_the_metadata(start, scripted):
    scripted.add(Item("http://a.test/é", "queue", {"depth": ["1"], "two": ["a", "b"]}, "news"))
    [emission] = start().take(1)
    assert emission.values == [
        "http://a.test/é",
        "queue",
        {
            "depth": ["1"],
            "two": ["a", "b"],
            "frontierbolt.key": ["queue"],
            "frontierbolt.crawlid": ["news"],
        },
    ]
    assert emission.id is not None  # or Storm would not track it


def test_the_key_can_be_the_domain_while_the_metadata_keeps_the_queue(start, scripted):
    scripted.add(Item("http://WWW.a.co.uk/", "www.a.co.uk"))
    [emission] = start({"frontierbolt.spout.key.domain": True}).take(1)
    _, key, metadata = emission.values
    assert (key, metadata["frontierbolt.key"]) == ("a.co.uk", ["www.a.co.uk"])


@pytest.mark.parametrize(
    ("crawl_id", "hosts"),
    [(None, ["a", "b", "c"]), ("DEFAULT", ["a"]), ("my_crawl", ["b"])],
)
def test_the_spout_reads_its_crawl_or_every_crawl(start, scripted, crawl_id, hosts):
    scripted.add(
        *items(1, "a"), *items(1, "b", crawl_id="my%5fcrawl"), *items(1, "c", crawl_id="other")
    )
    spout = start({"urlfrontier.crawlid": crawl_id})
    spout.take(len(hosts))
    spout.outlast_requests()
    assert sorted(emission.values[1] for emission in spout.emitted) == hosts


def test_a_request_keeps_to_the_bucket_limits_and_hosts_take_turns(start, scripted):
    scripted.add(*items(5, "a"), *items(5, "b"), *items(5, "c"))
    spout = start(
        {
            "urlfrontier.max.buckets": 2,
            "urlfrontier.max.urls.per.bucket": 3,
            "spout.min.delay.queries": 600_000,
            "spout.max.delay.queries": 600_000,
        }
    )
    eventually(lambda: spout.metric("buffer_size") == 6)  # before Storm has asked for any
    spout.take(6)
    spout.run_for(0.2)
    assert [emission.values[1] for emission in spout.emitted] == ["a", "b"] * 3
    assert spout.urls[::2] == urls(3, "a")
    assert scripted.calls == ["GetURLs"]


def test_everything_is_emitted_once(start, scripted):
    everything = [item for host in range(30) for item in items(40, f"h{host}.test")]
    scripted.add(*everything)
    spout = start({"topology.max.spout.pending": 100})
    for _ in everything:
        [emission] = spout.take(1)
        scripted.add(Item(*emission.values[:2], due=0))
        spout.ack(emission.id)
    spout.outlast_requests()
    assert sorted(spout.urls) == sorted(item.url for item in everything)
    spout.wait(lambda: [spout.metric(name) for name in ("emitted", "acked")] == [1200, 1200])
    assert spout.metric("beingProcessed") == spout.metric("buffer_size") == 0


def test_leasing_runs_ahead_of_need_but_not_without_bound(start, scripted):
    scripted.add(*(item for host in range(300) for item in items(10, f"h{host}.test")))
    spout = start({"topology.max.spout.pending": 5, "spout.min.delay.queries": 1})
    spout.take(5)
    eventually(lambda: spout.metric("buffer_size") > 0)
    spout.run_for(0.5)
    assert len(spout.pending) == 5
    assert spout.metric("buffer_size") < 1000


@pytest.mark.parametrize(("fast_bucket", "grows"), [(0, False), (200, True)])
def test_a_quick_host_may_lease_more_if_allowed(start, scripted, fast_bucket, grows):
    scripted.add(*items(1000))
    spout = start({"frontierbolt.spout.fast.bucket": fast_bucket, "spout.min.delay.queries": 50})
    most = 0
    for _ in range(12):
        spout.wait(lambda: spout.pending or len(spout.emitted) == 1000)
        spout.outlast_requests(1)
        most = max(most, len(spout.pending))
        for emission in [each for each in spout.emitted if each.id in spout.pending]:
            scripted.add(Item(*emission.values[:2], due=0))
            spout.ack(emission.id)
    assert (most >= 20) == grows
    assert most < 400


def test_an_idle_spout_paces_its_requests_and_storm(start, scripted):
    spout = start({"spout.min.delay.queries": 250})
    began, before, rounds = time.monotonic(), len(scripted.calls), []
    spout.wait(lambda: rounds.append(1) or len(scripted.calls) >= before + 5)
    seconds = time.monotonic() - began
    assert seconds > 0.9
    assert len(rounds) / seconds < 150  # Storm would ask 1,000 times a second

    scripted.add(*items(1))
    assert spout.take(1)


def test_a_request_that_hangs_does_not_block_replays(start, scripted):
    scripted.add(*items(1))
    spout = start({SUBPROCESS_TIMEOUT: 2})
    [emission] = spout.take(1)
    scripted.stall("GetURLs")
    spout.outlast_requests(1)
    spout.fail(emission.id)
    assert spout.take(1)[0].values == emission.values


@slow
def test_a_request_that_hangs_is_given_up(start, scripted):
    scripted.stall("GetURLs")
    start().wait(lambda: len(scripted.calls) > 1, timeout=90)


def test_an_item_as_large_as_a_frontier_takes_is_served(start, scripted):
    scripted.add(Item("http://a.test/", "a.test", {"big": ["x" * 4 * 1024 * 1024]}))
    assert len(start().take(1)[0].values[2]["big"][0]) == 4 * 1024 * 1024


@pytest.mark.parametrize(
    ("late", "hosts"), [(0, ["a.test"]), pytest.param(20, ["a.test", "b.test"], marks=slow)]
)
def test_the_frontier_may_start_late_or_restart(start, scripted, late, hosts):
    scripted.stop()
    spout = start()
    for host in hosts:
        spout.run_for(late)
        spout.wait(lambda: spout.logged(scripted.address) and not spout.metric("frontier_up"))
        scripted.add(*items(1, host))
        scripted.start()
        assert spout.take(1, timeout=5)[0].values[1] == host
        spout.wait(lambda: spout.metric("frontier_up"))
        scripted.stop()


def test_failing_requests_are_paced_and_their_warnings_rate_limited(start, scripted):
    scripted.refuse("GetURLs", "INTERNAL")
    scripted.add(*items(1))
    spout = start({"spout.min.delay.queries": 0})
    spout.outlast_requests(2)
    spout.run_for(0.5)
    assert len(scripted.calls) < 50
    assert 1 <= len(spout.logged("INTERNAL")) <= 2
    scripted.mend()
    assert spout.take(1)


@slow
@pytest.mark.parametrize("old_connections", [True, False], ids=["delayed", "forgotten"])
def test_work_resumes_after_the_connection_was_dead(scripted, old_connections):
    with Relay(scripted.address) as relay, Spout(relay) as spout:
        spout.wait(lambda: scripted.calls)
        relay.mute()
        spout.run_for(20)
        # A request that was given up may arrive now, and take leases that nobody hears of.
        scripted.add(*(item for host in range(200) for item in items(1, f"h{host}.test")))
        relay.recover(old_connections=old_connections)
        assert spout.take(1, timeout=5)


def test_a_proxy_in_the_environment_is_ignored(start, scripted, monkeypatch):
    scripted.add(*items(1))
    with Relay(scripted.address) as proxy:
        for name in ("http_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.setenv(name, f"http://{proxy.address}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert start().take(1)
        assert proxy.connections == 0


def test_a_deactivated_spout_leases_nothing(start, scripted):
    spout = start()
    spout.outlast_requests(1)
    spout.deactivate()
    before = len(scripted.calls)
    spout.run_for(0.5)
    assert len(scripted.calls) <= before + 1  # one may have been on its way
    scripted.add(*items(1))
    spout.activate()
    assert spout.take(1)


def test_each_node_has_its_own_reader():
    with contextlib.ExitStack() as running:
        nodes = [running.enter_context(ScriptedFrontier()) for _ in range(2)]
        nodes.sort(key=lambda node: node.address)
        config = {"urlfrontier.address": [node.address for node in reversed(nodes)]}
        for index, node in enumerate(nodes):
            node.add(*items(1, f"node{index}"))
        for index in range(2):
            with Spout(nodes[0], config, task_index=index, task_count=2) as spout:
                assert spout.take(1)[0].values[1] == f"node{index}"
        with pytest.raises(WorkerDied, match=r"1 task.*parallelism to 2"):
            Spout(nodes[0], config)


def test_several_spouts_may_share_one_address(start, scripted):
    scripted.add(*items(1))
    assert start({"urlfrontier.address": scripted.address}, task_index=1, task_count=2).take(1)


def test_a_bad_setting_stops_start_up_with_key_value_and_remedy(scripted):
    expected = r"urlfrontier.max.buckets.*'all'.*whole number"
    with pytest.raises(WorkerDied) as died:
        Spout(scripted, {"urlfrontier.max.buckets": "all"})
    assert re.search(expected, str(died.value))
    assert "Traceback" not in str(died.value)
