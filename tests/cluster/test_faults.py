"""Faults and changes on separate machines, one after another, in one crawl of the sample topology.

Storm takes half a minute to give up on a worker, so these have a target of their own:
`make test-faults`. It prints each figure.
"""

import shutil
import time

import pytest
from streamparse.thrift import storm_thrift as thrift

from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.storm.cluster.nimbus import Nimbus
from frontierbolt.storm.grouping import task_index
from support.cluster import NIMBUS_PORT
from support.commands import run
from support.crawls import until
from support.deployment import ROOT, Deployment
from support.frontiers import connect
from support.hosts import ManyHosts
from support.stored import all_records

pytestmark = [pytest.mark.cluster, pytest.mark.faults, pytest.mark.timeout(900)]

DELAY = 2
RESUME_SECONDS = 20
LONGEST_WAIT_SECONDS = 28  # of a URL in a fetcher


class Crawl(Deployment):
    """Each machine keeps its records on its own disk. Times are `time.monotonic`'s."""

    def __init__(self, cluster, folder, virtualenvs, frontier, site):
        options = {
            "urlfrontier.address": frontier.address,
            "frontierbolt.pages.dir": str(cluster.disk / "pages"),
            "fetcher.server.delay": DELAY,
        }
        super().__init__(cluster, folder, virtualenvs, options)
        self.frontier, self.site = frontier, site
        self.nimbus = Nimbus(cluster.nimbus)
        shutil.copytree(ROOT / "src", folder / "jar/resources")
        self._jar = shutil.make_archive(str(folder / "crawl"), "zip", folder / "jar")

    def submit(self):
        self.sparse("submit", "-j", self._jar, "--workers", 2)

    def rebalance(self, workers):
        self.nimbus._call("rebalance", "crawl", thrift.RebalanceOptions(0, workers))

    def machines_of(self, component):
        """The machine that Nimbus has given each of the component's tasks."""
        by_address = {machine.address: machine for machine in self.cluster.machines}
        tasks = self.nimbus.topology("crawl").tasks
        return [by_address[task.host] for task in tasks if task.component == component]

    def machine_without_the_spout(self):
        (machine,) = set(self.machines_of("fetcher")) - set(self.machines_of("spout"))
        return machine

    def hosts_of(self, machine):
        fetchers = self.machines_of("fetcher")
        return {h for h in self.site.hosts if fetchers[task_index(h, len(fetchers))] is machine}

    def spouts(self):
        """The workers in which a spout's process has started."""
        return {worker for worker, tasks in self.cluster.workers().items() if "BroadSpout" in tasks}

    def visits(self, since, hosts=None):
        """The times of each host's requests."""
        times = {host: [] for host in hosts or self.site.hosts}
        for visit in list(self.site.visits):
            if visit.at >= since:
                times.get(visit.host.partition(":")[0], []).append(visit.at)
        return times

    def rate(self, seconds, hosts=None):
        """Wait, and return the requests a second meanwhile."""
        start = time.monotonic()
        time.sleep(seconds)
        return sum(map(len, self.visits(start, hosts).values())) / (time.monotonic() - start)

    def await_every_host(self, since, requests=1):
        """Return how long it took until each host had had this many requests."""

        def times():
            visits = self.visits(since).values()
            return min(map(len, visits)) >= requests and [each[requests - 1] for each in visits]

        return max(until(times, "requests to every host", seconds=300, poll=0.5)) - since

    def await_full_flow(self):
        def flows():
            start = time.monotonic()
            time.sleep(5 * DELAY)
            return min(map(len, self.visits(start).values())) >= 4

        until(flows, "every host to be asked at its delay", seconds=300)

    def seconds_to_resume(self, earlier_spouts):
        """From the start of a new spout's process until every host has been asked."""
        until(lambda: self.spouts() - earlier_spouts, "a new spout", seconds=300, poll=0.2)
        return self.await_every_host(time.monotonic())

    def least_gap(self, since, apart=1):
        """The least time between two requests to a host that are this many `apart`."""
        visits = self.visits(since).values()
        return min(b - a for times in visits for a, b in zip(times, times[apart:], strict=False))

    def repeats(self):
        return len(self.site.visits) - len({visit.url for visit in self.site.visits})

    def lost_pages(self):
        """Pages that the frontier will not serve again, although their record or a link is gone."""
        with connect(self.frontier.address, "DEFAULT") as client:
            stored = client.records()
            soon = time.time() + 600
            done = [url for url, item in stored.items() if item.refetchable_from_date > soon]
            known = client.records().keys()  # a listing is not a snapshot
        disks = [machine.disk / "pages" for machine in self.cluster.machines]
        records = [page for disk in disks if disk.exists() for page in all_records(disk)]
        whole = {
            p["url"] for p in records if p["status"] == "FETCHED" and known >= {*p["outlinks"]}
        }
        assert len(done) > len(self.site.hosts)
        given_up = {url for url, item in stored.items() if not item.refetchable_from_date}
        visited = {visit.url for visit in self.site.visits}
        return (({*done} | given_up) - whole) | (visited - known)


@pytest.fixture(scope="module")
def shared(cluster, virtualenvs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    frontier = FrontierProcess(folder / "frontier.db", queue_delay=1)
    with frontier, ManyHosts(hosts=24, pages=5000) as site:
        crawl = Crawl(cluster, folder, virtualenvs, frontier, site)
        run("inject", "-", "--frontier", frontier.address, stdin="\n".join(site.seeds))
        crawl.submit()
        yield crawl
        crawl.kill(wait=0)
        crawl.wait_until_gone()


@pytest.fixture
def report(request, capsys):
    def show(**figures):
        with capsys.disabled():
            print(f"\n{request.node.name}:", *(f"{k}={v:.4g}" for k, v in figures.items()))

    return show


@pytest.fixture
def crawl(request, shared, report):
    """The crawl in full flow. Afterwards it is audited for lost pages and for its delays."""
    shared.await_full_flow()
    start, repeats = time.monotonic(), shared.repeats()
    yield shared
    for machine in shared.cluster.machines:
        machine.mend()
    lost, gap = shared.lost_pages(), shared.least_gap(start)
    report(lost=len(lost), least_gap=gap, repeats=shared.repeats() - repeats)
    assert not lost
    # With two fetchers for a host, each keeps the delay on its own.
    fetchers = 2 if "cut_from_nimbus" in request.node.name else 1
    assert shared.least_gap(start, apart=fetchers) >= DELAY


def test_steady_crawling_postpones_few_urls(crawl, report):
    crawl.await_every_host(time.monotonic(), requests=20)

    fetched, postponed = (crawl.metric("fetcher", name) for name in ("fetched", "postponed"))
    report(fetched=fetched, postponed=postponed)
    assert postponed < 0.05 * fetched
    assert crawl.repeats() == 0


def test_a_worker_cut_from_the_frontier_holds_up_only_its_own_hosts(crawl, report):
    victim = crawl.machine_without_the_spout()
    its_hosts = crawl.hosts_of(victim)
    others = set(crawl.site.hosts) - its_hosts
    before = crawl.rate(10, others)

    victim.cut(crawl.frontier.port)
    cut_at = time.monotonic()
    during = crawl.rate(120, others)
    its_rate = sum(map(len, crawl.visits(cut_at, its_hosts).values())) / 120 / len(its_hosts)
    victim.mend()
    resumed = crawl.await_every_host(time.monotonic())

    report(others_before=before, others_during=during, seconds_to_resume=resumed)
    assert its_rate < 0.8 / DELAY, "the cut had no effect"
    assert during >= 0.8 * before


def test_every_host_resumes_soon_after_the_spouts_machine_dies(crawl, report):
    (victim,), spouts = crawl.machines_of("spout"), crawl.spouts()
    crawl.cluster.switch_off(victim)
    try:
        seconds = crawl.seconds_to_resume(spouts)
    finally:
        crawl.cluster.switch_on(victim)

    report(seconds_to_resume=seconds)
    assert seconds <= RESUME_SECONDS


def test_a_worker_cut_from_nimbus_soon_leaves_its_hosts_to_its_replacement(crawl, report):
    victim = crawl.machine_without_the_spout()
    workers = set(crawl.cluster.workers(victim))
    victim.cut(NIMBUS_PORT)
    until(lambda: victim not in crawl.machines_of("fetcher"), "a replacement", 300, poll=1)
    replaced_at = time.monotonic()
    assert set(crawl.cluster.workers(victim)) == workers, "the old worker has already stopped"

    # The spout hears of the replacement within Storm's task.refresh.poll.secs, which is 10.
    time.sleep(10 + LONGEST_WAIT_SECONDS)
    alone_at = time.monotonic()
    seconds = crawl.await_every_host(alone_at, requests=5) + alone_at - replaced_at

    report(seconds_to_full_flow=seconds)
    assert crawl.least_gap(alone_at) >= DELAY


def test_a_spout_cut_from_nimbus_at_most_doubles_the_requests_to_a_host(crawl, report):
    (victim,), spouts = crawl.machines_of("spout"), crawl.spouts()
    victim.cut(NIMBUS_PORT)
    until(lambda: crawl.spouts() - spouts, "a new spout", seconds=300, poll=1)
    rate = crawl.rate(60) / len(crawl.site.hosts)
    assert crawl.spouts() > spouts, "the old spout has already stopped"
    victim.mend()
    until(lambda: not crawl.cluster.workers(victim), "the old worker to be stopped", poll=1)

    report(requests_per_host_and_delay=rate * DELAY)


def test_a_rebalance_spreads_the_fetchers_over_more_workers(crawl, report):
    spouts = crawl.spouts()
    crawl.rebalance(workers=3)
    seconds = crawl.seconds_to_resume(spouts)

    report(seconds_to_resume=seconds)
    assert seconds <= RESUME_SECONDS
    assert all(crawl.hosts_of(machine) for machine in crawl.cluster.machines)


def test_every_host_resumes_soon_after_a_new_submission(crawl, report):
    spouts = crawl.spouts()
    crawl.kill(wait=0)
    until(lambda: not crawl.nimbus.names(), "Nimbus to forget the topology", poll=0.5)
    crawl.submit()
    seconds = crawl.seconds_to_resume(spouts)

    report(seconds_to_resume=seconds)
    assert seconds <= RESUME_SECONDS
