"""Why hosts still have URLs, how the summary names them, and what it costs to find out."""

from contextlib import closing
from pathlib import Path

import pytest

from frontierbolt.cli.summary import Summary
from frontierbolt.client.admin import Admin
from frontierbolt.embedded.store import UrlStore
from frontierbolt.runner.events import CrawlResult, Ending
from frontierbolt.runner.hosts_left import ListingRequest, list_hosts_left
from frontierbolt.runner.monitor import FrontierMonitor
from frontierbolt.settings.frontier import FrontierSettings
from support.commands import needs_listing
from support.components import eventually, urls

FAR = 4_000_000_000
CRAWL_DELAY = {"frontierbolt.postponed": ["robots.txt sets a Crawl-delay of 45 s"]}
BUSY = {"frontierbolt.postponed": ["the host is busy"]}
DOWN = {"frontierbolt.postponed": ["unreachable"]}
HTTP_500 = {"fetch.error.count": ["1"], "error.message": ["HTTP 500"]}
HTTP_429 = HTTP_500 | {"error.message": ["HTTP 429"], "frontierbolt.blocked.until": [str(FAR + 1)]}
TIMEOUT = HTTP_500 | {"error.message": ["timed out"], "fetch.exception": ["timeout"]}

# A host's URLs, as dates and metadata. Then its date, its trouble, and whether it is waited for.
HOSTS = {
    "later": ([(FAR, {})], (FAR, None, False)),
    "slow": ([(FAR, CRAWL_DELAY)], (FAR, None, True)),
    "down": ([(FAR, DOWN)], (FAR, "unreachable", False)),
    "down.with.many": ([(5, {})] * 30 + [(FAR, DOWN)], (5, "unreachable", False)),
    "delayed": ([(5, {})], (0, None, True)),
    "busy": ([(FAR, BUSY)], (FAR, None, True)),
    "paused": ([(5, {})], (0, "its queue is paused", False)),
    "paused.slow": ([(5, CRAWL_DELAY)], (0, "its queue is paused", False)),
    "overloaded": ([(5, HTTP_429)], (FAR + 1, "HTTP 429", False)),
    "answering": ([(5, {}), (6, HTTP_500)], (5, "HTTP 500", True)),
    "answering.later": ([(FAR, HTTP_500)], (FAR, "HTTP 500", False)),
    "silent": ([(5, {}), (6, TIMEOUT), (FAR, BUSY)], (5, "timed out", False)),
    "slow.with.a.timeout": ([(6, CRAWL_DELAY), (7, TIMEOUT)], (6, None, True)),
}


def admin_of(frontier):
    return Admin(FrontierSettings(address=(frontier.address,), crawl_id=frontier.crawl_id))


def test_a_listing_tells_trouble_from_slowness_and_from_the_schedule(either_frontier):
    either_frontier.update("http://done/", 0)
    for key, (entries, _) in HOSTS.items():
        for url, (due, metadata) in zip(urls(len(entries), key), entries, strict=True):
            either_frontier.update(url, due, key, metadata)
    with admin_of(either_frontier) as admin:
        admin.block("paused", FAR)
        admin.block("paused.slow", FAR)
        hosts = list_hosts_left(admin)
    found = {host.key: (host.due_at, host.trouble, host.is_slow) for host in hosts}
    assert found == {key: expected for key, (_, expected) in HOSTS.items()}
    assert (hosts[0].key, hosts[0].urls) == ("down.with.many", 31)


def test_a_queue_is_found_though_its_counter_has_drifted(frontier, monkeypatch):
    """Queueing a completed URL again makes the reference server take its queue for empty."""
    needs_listing(frontier)
    frontier.update("http://a.test/", 0)
    frontier.update("http://a.test/", FAR, metadata=DOWN)
    if frontier.kind == "embedded":  # make it answer as that server does
        queues = Admin.queues
        monkeypatch.setattr(Admin, "has_bulk", False)
        monkeypatch.setattr(
            Admin, "queues", lambda self, servable=False: [] if servable else queues(self)
        )
        monkeypatch.setattr(Admin, "longest_queues", lambda self: [])
    with admin_of(frontier) as admin:
        assert [(host.key, host.urls) for host in list_hosts_left(admin)] == [("a.test", 1)]


def test_the_cause_decides_and_the_wording_does_not(either_frontier):
    for key, cause in ("slow", "crawl_delay"), ("down", "unreachable"), ("full", "host_limit"):
        metadata = BUSY | {"frontierbolt.cause": [cause]}
        either_frontier.update(f"http://{key}/", FAR, key, metadata)
    with admin_of(either_frontier) as admin:
        found = {host.key: (host.is_slow, host.is_set_aside) for host in list_hosts_left(admin)}
    assert found == {"slow": (True, False), "down": (False, False), "full": (False, True)}


def test_the_summary_names_the_one_url_that_failed(either_frontier):
    either_frontier.discover(*urls(8), *urls(2, "b.test"))
    either_frontier.update("http://a.test/3", FAR, metadata=HTTP_500)
    either_frontier.update("http://b.test/1", FAR, metadata=DOWN)
    with admin_of(either_frontier) as admin:
        result = CrawlResult(Ending.LIMIT, queued=10, hosts_left=list_hosts_left(admin))
    assert Summary(result, Path("crawl")).failure().split("\n  ")[1:] == [
        "a.test (8 waiting): HTTP 500 for http://a.test/3",
        "b.test (2): unreachable",
    ]


def test_the_embedded_frontier_is_not_asked_for_completed_urls(embedded_frontier, monkeypatch):
    monkeypatch.setattr(UrlStore, "scan", lambda *_: pytest.fail("a whole queue was read"))
    embedded_frontier.update("http://a.test/done", 0)
    embedded_frontier.update("http://a.test/left", FAR)
    with admin_of(embedded_frontier) as admin:
        assert [(host.key, host.urls) for host in list_hosts_left(admin)] == [("a.test", 1)]
        assert admin.next_due() == FAR


def test_the_monitor_lists_again_when_urls_are_added(either_frontier):
    either_frontier.discover(*urls(1))
    with (
        admin_of(either_frontier) as admin,
        closing(FrontierMonitor(admin, embedded=True)) as monitor,
    ):
        monitor.listing_request = ListingRequest(period=1, version=1)
        eventually(lambda: len(monitor.state.hosts_left) == 1)
        either_frontier.discover(*urls(2, "b.test"))
        eventually(lambda: len(monitor.state.hosts_left) == 2)
        eventually(lambda: monitor.state.busiest_hosts == (("b.test", 2), ("a.test", 1)))
