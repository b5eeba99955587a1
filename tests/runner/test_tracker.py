"""When a crawl is over, and what it says that it is waiting for. The time is passed in."""

import pytest

from frontierbolt.cli.display import describe
from frontierbolt.client.admin import Admin, Stats
from frontierbolt.metrics import add_metrics
from frontierbolt.runner.events import Ending, Progress
from frontierbolt.runner.hosts_left import HostLeft, list_hosts_left
from frontierbolt.runner.state import CrawlState, FrontierState, PageCounts, TopologyState
from frontierbolt.runner.tracker import Tracker
from frontierbolt.runner.waiting import waiting_for
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings

DOWN = HostLeft("down.test", 3, reason="the site is unreachable")
ANSWERED = {"fetcher.fetched": 1}
FAR = 4_000_000_000


class Crawl:
    """Gives a `Tracker` a state each second, and lists the hosts when it is asked to."""

    def __init__(self, delay=0, **settings):
        self.tracker = Tracker(CrawlSettings(stall_seconds=60, **settings), delay, spouts=1)
        self.now = 0
        self._listed_in = None

    def go(self, seconds, figures=ANSWERED, stats=Stats(scheduled=3), cpu_share=0, **frontier):  # noqa: B008
        """Return the ending, if there is one within that time."""
        metrics = {"spout": {}}
        for figure, value in figures.items():
            role, name = figure.split(".")
            metrics = add_metrics(metrics, {role: {name: value}})
        for _ in range(seconds):
            self.now += 1
            state = CrawlState(
                FrontierState(stats, idle_period=self._listed_in, **frontier),
                TopologyState.from_metrics(metrics, cpu_share),
                PageCounts.from_metrics(metrics),
            )
            self.tracker.update(state, self.now)
            self._listed_in = self.tracker.idle_period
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
        ({"figures": {"spout.beingProcessed": 1, "fetcher.hosts_delayed": 1}}, "--delay"),
        ({"figures": {"spout.beingProcessed": 1, "fetcher.hosts_backing_off": 2}}, "2 hosts after"),
        ({"hosts_left": (DOWN, HostLeft("a.test", 9, 0, "Crawl-delay", True))}, "is unreachable"),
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


def test_a_listing_tells_trouble_from_slowness_and_from_the_schedule(embedded_frontier):
    frontier = embedded_frontier
    slow = "robots.txt sets a Crawl-delay of 45 s"
    for key, due, metadata in [
        ("done", 0, {}),
        ("later", FAR, {}),
        ("slow", FAR, {"frontierbolt.postponed": [slow]}),
        ("down", FAR, {"frontierbolt.postponed": ["unreachable"]}),
        ("delayed", 5, {}),
        ("paused", 5, {}),
        ("paused.slow", 5, {"frontierbolt.postponed": [slow]}),
        (
            "busy",
            5,
            {
                "fetch.error.count": ["1"],
                "error.message": ["HTTP 429"],
                "frontierbolt.blocked.until": [str(FAR + 1)],
            },
        ),
    ]:
        frontier.update(f"http://{key}/", due, key, metadata)
    settings = FrontierSettings(address=(frontier.address,), crawl_id=frontier.crawl_id)
    with Admin(settings) as admin:
        admin.block("paused", FAR)
        admin.block("paused.slow", FAR)
        found = {
            each.key: (each.due_at, each.trouble, each.is_slow) for each in list_hosts_left(admin)
        }
    assert found == {
        "later": (FAR, None, False),
        "slow": (FAR, None, True),
        "down": (FAR, "unreachable", False),
        "delayed": (0, None, True),
        "paused": (0, "its queue is paused", False),
        "paused.slow": (0, "its queue is paused", False),
        "busy": (FAR + 1, "HTTP 429", False),
    }


def test_a_slow_host_is_listed_again_in_case_it_has_been_paused():
    crawl, slow = Crawl(), (HostLeft("a.test", 1, reason="the host is busy", is_slow=True),)
    crawl.go(10, hosts_left=slow)
    first = crawl.tracker.idle_period
    assert crawl.go(30, hosts_left=slow) is None
    assert crawl.tracker.idle_period not in (None, first)
