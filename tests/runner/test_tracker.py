"""When a crawl is over, and what it says that it is waiting for. The time is passed in."""

import pytest

from frontierbolt.cli.display import describe
from frontierbolt.client.admin import Stats
from frontierbolt.metrics import add_metrics
from frontierbolt.runner.events import Ending, Progress
from frontierbolt.runner.hosts_left import HostLeft
from frontierbolt.runner.state import CrawlState, FrontierState, PageCounts, TopologyState
from frontierbolt.runner.tracker import Tracker
from frontierbolt.runner.waiting import waiting_for
from frontierbolt.settings.crawl import CrawlSettings

DOWN = HostLeft("down.test", 3, reason="the site is unreachable")
SLOW = HostLeft("a.test", 9, 0, "Crawl-delay", is_slow=True)
ANSWERED = {"fetcher.fetched": 1}
IN_FLIGHT = {"spout.beingProcessed": 1}
FAR = 4_000_000_000


class Crawl:
    """Gives a `Tracker` a state each second, and lists the hosts when it is asked to."""

    def __init__(self, delay=0, **settings):
        self.tracker = Tracker(CrawlSettings(stall_seconds=60, **settings), delay, spouts=1)
        self.now = 0
        self._listed_for = None

    def go(self, seconds, figures=ANSWERED, stats=Stats(scheduled=3), cpu_share=0, **frontier):  # noqa: B008
        """Return the ending, if there is one within that time."""
        metrics = {"spout": {}}
        for figure, value in figures.items():
            role, name = figure.split(".")
            metrics = add_metrics(metrics, {role: {name: value}})
        for _ in range(seconds):
            self.now += 1
            state = CrawlState(
                FrontierState(stats, listed_for=self._listed_for, **frontier),
                TopologyState.from_metrics(metrics, cpu_share),
                PageCounts.from_metrics(metrics),
            )
            self.tracker.update(state, self.now)
            self._listed_for = self.tracker.listing_request
            if ending := self.tracker.ending(self.now):
                return ending
        return None


def test_only_a_one_off_crawl_ends_with_an_empty_frontier():
    assert Crawl().go(1, finished=True) is Ending.FINISHED
    assert Crawl(continuous=True).go(500, finished=True) is None
    assert Crawl().go(1, finished=True, trouble="gone") is None


def test_the_page_limit_waits_for_what_is_held():
    limit = {"spout.limit_reached": 1}
    assert Crawl().go(500, limit | {"spout.beingProcessed": 1}) is None
    assert Crawl().go(500, limit | {"spout.buffer_size": 1}) is None
    assert Crawl().go(1, limit) is Ending.LIMIT


@pytest.mark.parametrize(
    ("figures", "delay", "seconds"),
    [(ANSWERED, 0, 60), ({}, 0, 10), (ANSWERED, 100, 160), ({"fetcher.robots_answered": 1}, 0, 60)],
)
def test_an_unreachable_host_is_left_after_a_bounded_wait(figures, delay, seconds):
    crawl = Crawl(delay)
    assert crawl.go(500, figures, hosts_left=(DOWN,)) is Ending.LEFT_HOSTS
    assert crawl.now == seconds + 1


def test_a_page_restarts_the_timeout():
    crawl = Crawl()
    assert crawl.go(50, hosts_left=(DOWN,)) is None
    assert crawl.go(50, ANSWERED | {"parser.records": 1}, hosts_left=(DOWN,)) is None


@pytest.mark.parametrize("completed", [10, 50_000_000])
def test_retries_do_not_extend_the_wait_whatever_the_size_of_the_crawl(completed):
    crawl, ending = Crawl(), None
    while not ending and crawl.now < 500:
        retries = {"spout.acked": crawl.now, "fetcher.robots_answered": crawl.now}
        stats = Stats(scheduled=3, in_process=1, completed=completed)
        ending = crawl.go(1, ANSWERED | IN_FLIGHT | retries, stats, hosts_left=(DOWN,))
    assert (ending, crawl.now) == (Ending.LEFT_HOSTS, 61)


@pytest.mark.parametrize(("responses", "ends_at"), [(1, 61), (2, 111)])
def test_an_error_restarts_the_wait_only_if_a_host_answered(responses, ends_at):
    crawl = Crawl()
    crawl.go(50, ANSWERED | {"parser.records": 1}, hosts_left=(DOWN,))
    error = {"fetcher.fetched": responses, "parser.records": 2}
    assert crawl.go(500, error, hosts_left=(DOWN,)) is Ending.LEFT_HOSTS
    assert crawl.now == ends_at


def test_the_wait_does_not_end_on_an_old_listing():
    crawl = Crawl()
    crawl.go(10, hosts_left=(DOWN,))
    old = crawl.tracker.listing_request
    for _ in range(100):
        crawl._listed_for = old
        assert crawl.go(1, hosts_left=(DOWN,)) is None


def test_an_idle_continuous_crawl_is_listed_once():
    crawl, later = Crawl(continuous=True), (HostLeft("a.test", 1, FAR),)
    crawl.go(5, hosts_left=later)
    first = crawl.tracker.listing_request
    crawl.go(500, hosts_left=later)
    assert crawl.tracker.listing_request == first is not None


def test_there_is_no_waiting_for_what_is_due_too_late():
    late = HostLeft("a.test", 1, 3600, "HTTP 429")
    assert Crawl().go(5, hosts_left=(late,)) is Ending.LEFT_HOSTS
    assert Crawl().go(50, hosts_left=(late, HostLeft("b.test", 1, 55, "HTTP 503"))) is None


@pytest.mark.parametrize(
    ("state", "explanation"),
    [
        ({"trouble": "refused"}, "the frontier is down: refused"),
        ({"active": False}, "frontierbolt resume"),
        ({"stats": Stats(scheduled=3, in_process=2)}, "the lease on 2 URLs"),
        ({"figures": IN_FLIGHT | {"fetcher.hosts_delayed": 1}, "hosts_left": (SLOW,)}, "--delay"),
        (
            {"figures": IN_FLIGHT | {"fetcher.hosts_backing_off": 2}, "hosts_left": (DOWN, SLOW)},
            "2 hosts after",
        ),
        ({"hosts_left": (DOWN, SLOW)}, "is unreachable"),
    ],
)
def test_other_waits_are_explained_and_never_given_up(state, explanation):
    crawl = Crawl()
    assert crawl.go(500, **{"hosts_left": (DOWN,)} | state) is None
    assert explanation in waiting_for(crawl.tracker)


@pytest.mark.parametrize(
    ("figures", "cpu_share", "explanation"),
    [
        ({"fetcher.hosts_delayed": 1700, "fetcher.activethreads": 250}, 1, "--delay"),
        ({"fetcher.hosts_delayed": 300}, 1, "the CPU: every core"),
        ({"fetcher.hosts_delayed": 300, "fetcher.hosts_awaiting_parser": 9}, 0.5, "are parsed"),
        ({"fetcher.hosts_delayed": 300, "fetcher.hosts_without_slot": 9}, 0.5, "threads.number"),
        ({"fetcher.hosts_delayed": 300, "spout.buffer_size": 900}, 0.5, "max.spout.pending"),
        ({"fetcher.hosts_delayed": 300, "updater.window_tuples": 700}, 0.5, "the frontier"),
    ],
)
def test_the_delay_is_named_only_when_it_is_the_limit(figures, cpu_share, explanation):
    crawl = Crawl(delay=1)
    stats = Stats(scheduled=20_000, active_queues=2000)
    crawl.go(1, figures | {"spout.beingProcessed": 1000}, stats, cpu_share=cpu_share)
    assert explanation in waiting_for(crawl.tracker)


def test_a_sleep_does_not_count_towards_the_timeout():
    crawl = Crawl()
    crawl.go(5, hosts_left=(DOWN,))
    crawl.now += 36_000
    assert crawl.go(50, hosts_left=(DOWN,)) is None


def test_the_time_left_is_that_of_the_longest_queue_at_its_delay():
    crawl, busiest = Crawl(delay=1), (("big.test", 900), ("b.test", 100))
    for second in range(20):
        figures = {"parser.records": 50 * second}
        crawl.go(1, figures, Stats(scheduled=1000), busiest_hosts=busiest)
    tracker = crawl.tracker
    pace = tracker.pages_per_second, tracker.seconds_left
    shown = describe(Progress(3725, PageCounts(), 1000, *pace, busiest, ""))
    assert (shown["elapsed"], shown["pace"]) == (
        "1:02:05",
        "50 pages/s, about 15 min for the queue",
    )
    assert shown["busiest"] == "big.test (900), b.test (100)"


def test_a_slow_host_is_listed_again_in_case_it_has_been_paused():
    crawl, slow = Crawl(), (HostLeft("a.test", 1, reason="the host is busy", is_slow=True),)
    crawl.go(10, hosts_left=slow)
    first = crawl.tracker.listing_request
    assert crawl.go(30, hosts_left=slow) is None
    assert crawl.tracker.listing_request not in (None, first)
