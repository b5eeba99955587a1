"""`health` and `stats --watch`, on reports that the test writes."""

import json
import time
from types import SimpleNamespace

import pytest

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.metrics import WaitingHost
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.health import probe
from frontierbolt.runner.health.probe import check_health
from frontierbolt.runner.target import Target
from frontierbolt.settings.layers import Layer
from support.commands import at, dead_address, make_folder, run, running
from support.reports import publish, report

LATER = 4_000_000_000


def conf_of(frontier):
    return {"urlfrontier.address": frontier.address, "urlfrontier.crawlid": frontier.crawl_id}


def conditions(frontier):
    health = check_health(Target(None, [Layer("test", conf_of(frontier))]))
    return [finding.condition for finding in health.findings]


def fetcher(task, host, errors):
    return report(
        task,
        "fetcher",
        metrics={"parser": {f"errors_{cause}": number for cause, number in errors.items()}},
        rates={"parser": {"records": 2.5}},
        waiting_hosts=[WaitingHost(host, "backoff", "the host answered HTTP 429", 60 * task)],
    )


def test_a_watch_adds_up_all_the_workers(embedded_frontier):
    first = fetcher(2, "a.test\x1b[2J", {"timeout": 1, "http_404": 2})
    publish(embedded_frontier, first, fetcher(3, "b.test", {"http_404": 5}))
    with running("stats", "--watch", *at(embedded_frontier)) as watch:
        frame = [" ".join(watch.stdout.readline().split()) for _ in range(12)]
    assert frame[5:] == [
        "tasks 2 reporting",
        "pages 5.0/s",
        "errors 7 http 404, 1 timeout",
        "",
        "waiting host for reason",
        "b.test 3 min the host answered HTTP 429",
        "a.test\\x1b[2J 2 min the host answered HTTP 429",
    ]
    verdict = json.loads(run("health", "--json", *at(embedded_frontier)).stdout)
    expected = {"healthy": True, "condition": "working", "problems": [], "pages_per_second": 5}
    assert expected.items() <= verdict.items()


def test_an_unreachable_frontier_is_a_result():
    with dead_address() as address:
        verdict = json.loads(run("health", "--json", "--frontier", address, code=1).stdout)
    assert (verdict["healthy"], verdict["condition"]) == (False, "frontier_unreachable")
    assert address in verdict["reason"]


def test_with_no_topology_only_a_due_url_is_a_problem(either_frontier):
    frontier = either_frontier
    assert conditions(frontier) == ["idle"]
    frontier.update("http://a.test/later", LATER)
    assert conditions(frontier) == ["idle"]
    frontier.discover("http://b.test/")
    assert conditions(frontier) == ["not_running"]
    block = pb.BlockQueueParams(key="b.test", crawlID=frontier.crawl_id, time=LATER)
    frontier.stub.BlockQueueUntil(block)
    assert conditions(frontier) == ["idle"]


def test_a_task_whose_clock_is_behind_is_not_silent(embedded_frontier, monkeypatch):
    def late():
        return report(age=3600, interval_seconds=0.4)

    def report_meanwhile(seconds):
        assert seconds > late().interval_seconds
        publish(embedded_frontier, late())

    embedded_frontier.update("http://a.test/later", LATER)
    publish(embedded_frontier, late())
    with monkeypatch.context() as patch:
        patch.setattr(probe, "time", SimpleNamespace(time=time.time, sleep=report_meanwhile))
        assert conditions(embedded_frontier) == ["idle"]
    assert conditions(embedded_frontier) == ["silent"]


def test_a_submitted_crawl_needs_nimbus_only_to_explain_a_silence(embedded_frontier, tmp_path):
    make_folder(tmp_path, settings=conf_of(embedded_frontier))
    with dead_address() as nimbus:
        Deployment(nimbus, "crawl", "token").save(CrawlFolder(tmp_path))
        lines = run("health", "--dir", tmp_path, code=1).stdout.splitlines()
        publish(embedded_frontier, report(at=time.time() + 60))
        assert check_health(Target(tmp_path, [])).is_healthy
    assert lines[0] == "silent: no task of the submitted topology has reported"
    assert f"cannot reach Nimbus at {nimbus}" in lines[1]


@pytest.mark.slow
def test_a_bucket_that_is_down_is_named_though_no_task_has_noticed(embedded_frontier, bucket):
    options = *at(embedded_frontier), "--set", f"frontierbolt.pages.dir={bucket.url}"
    publish(embedded_frontier, report(at=time.time() + 60))
    assert run("health", *options).stdout.startswith("idle: ")
    bucket.server.kill()
    try:
        assert run("health", *options, code=1).stdout.startswith("store unreachable: ")
    finally:
        bucket.server.start()
