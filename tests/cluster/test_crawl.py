"""The sample topology, built by Leiningen and deployed by `sparse submit`, on two workers.

A submission is slow, so the tests share one, and each gives it a site of its own to crawl.
"""

import os
import signal
import time
from collections import Counter

import pytest

from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.records.reading import latest_records
from support.commands import run
from support.crawls import until
from support.deployment import Deployment
from support.frontiers import connect
from support.hosts import ManyHosts

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

DELAY = 0.3
TUPLE_TIMEOUT = 20
REVISIT_MINUTES = 600
SEED_MINUTES = 60  # as in any continuous crawl

OPTIONS = {
    "http.agent.name": "from-config-json",
    "fetcher.server.delay": 0,  # outranked by the command line
    "frontierbolt.crawl.continuous": False,  # outranked by Topology.config
    "frontierbolt.metadata.path.max": 5,  # outranks the crawl's default
    "fetchInterval.default": str(REVISIT_MINUTES),
}
COMMAND_LINE = [
    *("--workers", 2),
    *("-o", "topology.multilang.serializer=frontierbolt.Serializer"),  # which project.clj builds
    *("-o", "fetchInterval.fetch.error=0.05"),  # a busy machine may hold an answer back too long
    *("-o", f"fetcher.server.delay='{DELAY}'"),  # quoted, so it arrives as a string
    *("-o", f"topology.message.timeout.secs={TUPLE_TIMEOUT}"),
    *(
        "-o",
        "spout.min.delay.queries=3600000",
    ),  # would stop all, but the spout's config outranks it
]


class Crawl(Deployment):
    def __init__(self, cluster, folder, virtualenvs):
        self._database = folder / "frontier.db"
        self.frontier = FrontierProcess(self._database)
        options = OPTIONS | {"urlfrontier.address": self.frontier.address}
        super().__init__(cluster, folder, virtualenvs, options)
        self.submitted = False

    def submit(self):
        self.sparse("submit", *COMMAND_LINE)
        self.submitted = True
        until(lambda: sum(map(len, self.cluster.workers().values())) == 8, "eight tasks", poll=0.5)
        until(lambda: self.metric("spout", "queries"), "the spout to be activated")

    def kill(self, wait):
        super().kill(wait)
        self.submitted = False

    def start_frontier_again(self):
        self.frontier.stop()
        self.frontier = FrontierProcess(self._database, port=self.frontier.port)

    def inject(self, site):
        run("inject", "-", "--frontier", self.frontier.address, stdin="\n".join(site.seeds))

    def stored(self, site):
        with connect(self.frontier.address, "DEFAULT") as client:
            return {url: item for url, item in client.records().items() if url in site.urls}

    def marked_fetched(self, site):
        def is_due_for_a_revisit(url, item):
            minutes = SEED_MINUTES if url in site.seeds else REVISIT_MINUTES
            return -30 < (item.refetchable_from_date - time.time()) / 60 - minutes < 2

        return {url for url, item in self.stored(site).items() if is_due_for_a_revisit(url, item)}

    def records(self, site):
        return {
            page["url"]: page for page in latest_records(self.pages) if page["url"] in site.urls
        }

    def assert_completes(self, site):
        until(lambda: self.marked_fetched(site) == site.urls, "every page", poll=0.5)
        statuses = {url: page["status"] for url, page in self.records(site).items()}
        assert statuses == dict.fromkeys(site.urls, "FETCHED")


@pytest.fixture(scope="module")
def shared(cluster, virtualenvs, tmp_path_factory):
    crawl = Crawl(cluster, tmp_path_factory.mktemp("crawl"), virtualenvs)
    try:
        yield crawl
        if crawl.submitted:
            crawl.kill(wait=0)
        crawl.wait_until_gone()
    finally:
        crawl.frontier.stop()


@pytest.fixture
def crawl(shared):
    if not shared.submitted:
        shared.submit()
    return shared


@pytest.fixture
def site():
    with ManyHosts(hosts=12, pages=12) as running:
        yield running


def test_two_workers_fetch_every_page_once_and_politely(crawl, site):
    assert crawl.is_listed()
    assert len(crawl.cluster.workers()) == 2
    crawl.inject(site)
    finish = ["wait", "--idle", "--timeout", 300, "--frontier", crawl.frontier.address]

    assert run(*finish).stdout.startswith("Idle")

    assert crawl.marked_fetched(site) == set(crawl.records(site)) == site.urls
    assert Counter(visit.url for visit in site.visits) == Counter(site.urls)
    assert min(site.gaps()) >= DELAY
    work = ("fetcher", "fetched", 4), ("parser", "records", 4), ("updater", "acked", 2)
    for role, counter, tasks in work:
        shares = crawl.metric_by_task(role, counter)
        assert len(shares) == tasks
        assert min(shares) > 0, f"a {role} task had no work"


def test_settings_arrive_from_every_place(crawl):
    with ManyHosts(hosts=1, pages=6) as site:
        crawl.inject(site)
        crawl.assert_completes(site)  # the spout's config, Topology.config, config.json's interval

    assert all(v.headers["User-Agent"].startswith("from-config-json ") for v in site.visits)
    assert min(site.gaps()) >= DELAY  # the command line
    *path, grandchild = (site.seeds[0].removesuffix("0") + number for number in "015")
    assert crawl.stored(site)[grandchild].info.metadata["url.path"].values == path  # config.json
    assert crawl.records(site)[grandchild]["description"] == "About page 5"  # src/bolts


@pytest.mark.parametrize("with_spout", [False, True], ids=["bolts only", "with the spout"])
def test_the_crawl_completes_after_a_worker_is_killed(crawl, site, with_spout):
    """Storm fails the tuples that a dead bolt held. A dead spout's leases run out."""
    (victim,) = (
        worker
        for worker, tasks in crawl.cluster.workers().items()
        if ("BroadSpout" in tasks) == with_spout
    )
    timed_out = crawl.metric("spout", "failed")
    with site.holding():
        crawl.inject(site)
        until(lambda: len(site.held) >= len(site.seeds), "a request to every host")
        victim.kill()
        victim.wait(60)

    crawl.assert_completes(site)

    visits = Counter(visit.url for visit in site.visits)
    assert any(visits[url] > 1 for url in site.held), "the worker took no request with it"
    if not with_spout:
        assert crawl.metric("spout", "failed") > timed_out


def test_the_crawl_completes_after_the_frontier_restarts(crawl, site):
    workers, failed = set(crawl.cluster.workers()), crawl.metric("updater", "failed")
    with site.holding():
        crawl.inject(site)
        until(lambda: len(site.held) >= len(site.seeds), "a request to every host")
        os.kill(crawl.frontier.pid, signal.SIGKILL)
    until(lambda: crawl.metric("updater", "failed") > failed, "the outage to fail a tuple")
    crawl.start_frontier_again()

    crawl.assert_completes(site)

    assert set(crawl.cluster.workers()) == workers


def test_sparse_kill_drains_what_is_in_flight_and_starts_nothing_new(crawl):
    def deactivations():
        return crawl.cluster.worker_logs().count("Deactivating spout")

    before = deactivations()
    with ManyHosts(hosts=12, pages=1000) as site:
        crawl.inject(site)
        until(lambda: len(site.visits) >= 100, "the crawl to be in full flow")
        crawl.kill(wait=TUPLE_TIMEOUT)
        until(lambda: deactivations() > before, "Storm to deactivate the spout")
        visits_until_then = len(site.visits)
        crawl.wait_until_gone()

    assert len(site.visits) > visits_until_then, "nothing was in flight"
    assert crawl.metric("spout", "beingProcessed") == 0
    visited = {visit.url for visit in site.visits}
    records = crawl.records(site)
    assert crawl.marked_fetched(site) == set(records) == visited
    found = {link for page in records.values() for link in page["outlinks"]}
    assert set(crawl.stored(site)) == found > visited  # the rest wait for the next submission
