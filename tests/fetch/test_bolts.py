"""Both bolts as real processes."""

import base64
import os
import signal
import threading
import time

import pytest

from frontierbolt.metrics import read_metrics
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL
from frontierbolt.testing import BoltHost, WorkerDied
from support.crawls import until
from support.servers import ROBOTS, Site, held_until, reply

FETCHER = "frontierbolt.bolts.FetcherBolt"
REGULATOR = "frontierbolt.bolts.QueueRegulatorBolt"
UPDATER = "frontierbolt.bolts.StatusUpdaterBolt"
LOCAL = {"fetcher.server.delay": "0", "frontierbolt.private.allow": "127.0.0.1"}


def measured(folder):
    return {"frontierbolt.metrics.dir": str(folder), "frontierbolt.metrics.interval.secs": 0.05}


def figure(folder, role, name):
    return read_metrics(folder).get(role, {}).get(name, 0)


def test_a_url_alone_is_enough_and_is_counted(tmp_path):
    with Site({"/a": reply(body=b"\xff\x00")}) as site:
        with BoltHost(FETCHER, ["url"], config=LOCAL | measured(tmp_path)) as host:
            sent = host.send([f"{site.url}/a"])
            assert host.outcome(sent) == "ack"
            host.wait(lambda: figure(tmp_path, "fetcher", "fetched"))
        (emission,) = host.emitted
    url, content, metadata, status = emission.values
    assert (url, base64.b64decode(content), status) == (f"{site.url}/a", b"\xff\x00", "FETCHED")
    assert (metadata["fetch.statusCode"], list(emission.anchors)) == (["200"], [sent])
    expected = {"bytes_fetched": 2, "status_200": 1, "robots_fetched": 1, "in_queues": 0}
    assert expected.items() <= read_metrics(tmp_path)["fetcher"].items()


def test_bad_tuples_do_not_affect_other_tuples():
    config = {"fetcher.server.delay": 0}
    with Site() as site, BoltHost(FETCHER, ["metadata", "url"], config=config) as host:
        seeded = {"frontierbolt.private": "127.0.0.1", "depth": 2}
        tuples = [[{}, None], ["text", site.url], [None, "nonsense"], [seeded, site.url]]
        assert [host.outcome(host.send(values)) for values in tuples] == ["ack"] * 4
        assert [emission.values[3] for emission in host.emitted] == ["ERROR", "FETCHED"]
        assert host.emitted[1].values[2]["depth"] == ["2"]
        assert any("url is None" in line for line in host.logs)


@pytest.mark.parametrize(
    ("key", "value"), [("http.agent.name", "my bot/1"), ("frontierbolt.private.allow", "10.0/99")]
)
def test_a_bad_setting_stops_start_up(key, value):
    with pytest.raises(WorkerDied, match=f"{key} is '{value}'"):
        BoltHost(FETCHER, ["url"], config={key: value}).__enter__()


def test_intake_stops_at_the_limit_and_resumes(tmp_path):
    release = threading.Event()
    config = LOCAL | measured(tmp_path) | {"fetcher.max.urls.in.queues": 3}
    with Site({ROBOTS: held_until(release, reply(404))}) as site:
        with BoltHost(FETCHER, ["url"], config=config) as host:
            for number in range(30):
                host.send([f"{site.url}/{number}"])
            host.wait(lambda: figure(tmp_path, "fetcher", "in_queues") >= 3)
            host.run_for(0.3)
            assert figure(tmp_path, "fetcher", "in_queues") == 3
            release.set()
            host.wait(lambda: len(host.acked) == 30)
        assert len(site.paths) == 31


def test_draining_finishes_what_is_in_flight_and_fails_the_rest(tmp_path):
    release = threading.Event()
    hold = held_until(release, reply())
    config = LOCAL | {"frontierbolt.drain.file": str(tmp_path / "drain")}
    with Site({"/a": hold}) as site, Site({ROBOTS: hold}, host="127.0.0.2") as other:
        with BoltHost(
            FETCHER, ["url"], config=config | {"frontierbolt.private.allow": "*"}
        ) as host:
            flying, *queued = (host.send([url]) for url in (f"{site.url}/a", site.url, other.url))
            host.wait(lambda: "/a" in site.paths and other.paths)
            (tmp_path / "drain").touch()
            assert [host.outcome(each) for each in queued] == ["fail", "fail"]
            assert host.outcome(host.send([f"{site.url}/late"])) == "fail"
            release.set()
            assert host.outcome(flying) == "ack"
        assert (site.paths, other.paths) == ([ROBOTS, "/a"], [ROBOTS])


@pytest.mark.parametrize("path", ["/a", ROBOTS])
def test_a_timeout_while_the_process_was_stopped_is_not_the_pages_error(path):
    with Site() as site, BoltHost(FETCHER, ["url"], config=LOCAL | {"http.timeout": 1500}) as host:
        release = threading.Event()

        def stop_the_fetcher():
            del site.routes[path]
            os.kill(host.pid, signal.SIGSTOP)
            time.sleep(1.6)
            os.kill(host.pid, signal.SIGCONT)
            release.wait(60)
            return []

        site.routes[path] = stop_the_fetcher
        assert host.outcome(host.send([f"{site.url}/a"])) == "ack"
        release.set()
        assert host.emitted[0].values[3] == "FETCHED"
        assert site.paths.count(path) == 2


def regulator(frontier, folder):
    config = {"urlfrontier.address": frontier.address, "urlfrontier.crawlid": frontier.crawl_id}
    return BoltHost(REGULATOR, ["key", "metadata"], config=config | measured(folder))


def test_a_429_blocks_its_queue_and_no_other(frontier, tmp_path):
    for key in "a%5fb.test", "other.test", "%5fDEFAULT%5f":
        frontier.discover("http://a.test/", key=key)
    overloaded = {"fetch.statusCode": ["429"], "protocol.retry-after": ["600"]}
    with regulator(frontier, tmp_path) as host:
        tuples = [
            ["", overloaded],
            ["_DEFAULT_", overloaded],
            ["other.test", 5],
            ["other.test", {}],
        ]
        for values in [*tuples, ["a_b.test", overloaded]]:
            assert host.outcome(host.send(values)) == "ack"
        host.wait(lambda: figure(tmp_path, "regulator", "blocks"))
    assert sorted(frontier.queues()) == ["%5fDEFAULT%5f", "other.test"]


def test_the_regulating_updater_blocks_the_queue_of_a_paused_host(frontier, tmp_path):
    config = {"urlfrontier.address": frontier.address, "urlfrontier.crawlid": frontier.crawl_id}
    config |= measured(tmp_path) | {"frontierbolt.updater.queue.pauses.only": True}
    frontier.discover("http://a.test/", "http://a.test/next", key="a.test")
    frontier.discover("http://b.test/", "http://b.test/next", key="b.test")
    paused = {BLOCKED_UNTIL: [str(int(time.time()) + 600)]}
    config["frontierbolt.updater.regulate"] = True
    with BoltHost(UPDATER, ["url", "metadata", "status"], config=config) as host:
        for url, metadata in ("http://b.test/", {}), ("http://a.test/", paused):
            assert host.outcome(host.send([url, metadata, "FETCH_ERROR"])) == "ack"
        host.wait(lambda: figure(tmp_path, "regulator", "blocks"))
        assert not host.emitted
    assert frontier.queues() == ["b.test"]


def test_a_long_crawl_delay_paces_its_queue(frontier, tmp_path):
    for key in "slow.test", "fast.test":
        frontier.discover(*(f"http://{key}/{number}" for number in range(2)), key=key)
    with regulator(frontier, tmp_path) as host:
        host.send(["slow.test", {"robots.crawl.delay": ["600"]}])
        host.wait(lambda: figure(tmp_path, "regulator", "delays"))
    served = []

    def serve_one_of_each():
        for url in frontier.get(max_urls_per_queue=1):
            served.append(url)
            frontier.update(url, 0, key=url.split("/")[2])
        return "http://fast.test/1" in served

    until(serve_one_of_each, "the queue that has no delay", 60)
    serve_one_of_each()
    assert sorted(served) == ["http://fast.test/0", "http://fast.test/1", "http://slow.test/0"]


def test_a_command_is_retried_until_the_frontier_is_back(embedded_frontier, tmp_path):
    embedded_frontier.discover("http://a.test/", key="a.test")
    embedded_frontier.server.stop()
    with regulator(embedded_frontier, tmp_path) as host:
        assert host.outcome(host.send(["a.test", {"fetch.statusCode": "503"}])) == "ack"
        host.wait(lambda: figure(tmp_path, "regulator", "failed"))
        embedded_frontier.server.start()
        host.wait(lambda: figure(tmp_path, "regulator", "blocks"))
    assert embedded_frontier.queues() == []
