"""When a crawl is over, and what it says that it is waiting for. The time is passed in."""

from collections import Counter

import pytest

from frontierbolt.cli.display import compose, why_waiting
from frontierbolt.client.admin import Admin, Stats
from frontierbolt.runner.progress import Ending, Progress, Reading
from frontierbolt.runner.survey import Leftover, survey
from frontierbolt.runner.watch import FrontierView
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings

DOWN = Leftover("down.test", 3, reason="the site is unreachable")
ANSWERED = {"fetcher.status_200": 1}
FAR = 4_000_000_000


class Crawl:
    """Feeds a `Progress` a reading each second, and surveys when it is asked to."""

    def __init__(self, delay=0, **settings):
        self.progress = Progress(CrawlSettings(patience_seconds=60, **settings), delay, spouts=1)
        self.now = 0
        self._surveyed = None

    def go(self, seconds, figures=ANSWERED, stats=Stats(scheduled=3), **view):  # noqa: B008
        """The ending, if there is one within that time."""
        figures = Counter({"spout.beingProcessed": 0} | figures)
        for _ in range(seconds):
            self.now += 1
            frontier = FrontierView(stats, surveyed=self._surveyed, **view)
            self.reading = Reading(frontier, figures, figures)
            self.progress.update(self.reading, self.now)
            self._surveyed = self.progress.occasion(self.reading)
            if ending := self.progress.ending(self.reading, self.now):
                return ending
        return None

    @property
    def waiting(self):
        return why_waiting(self.reading, self.progress, 2)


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
    assert crawl.go(500, figures, leftovers=(DOWN,)) is Ending.LEFT_HOSTS
    assert crawl.now == seconds + 1


def test_a_page_renews_the_patience():
    crawl = Crawl()
    assert crawl.go(50, leftovers=(DOWN,)) is None
    assert crawl.go(50, ANSWERED | {"parser.records": 1}, leftovers=(DOWN,)) is None


def test_there_is_no_waiting_for_what_is_due_too_late():
    late = Leftover("a.test", 1, 3600, "HTTP 429")
    assert Crawl().go(5, leftovers=(late,)) is Ending.LEFT_HOSTS
    assert Crawl().go(50, leftovers=(late, Leftover("b.test", 1, 55, "HTTP 503"))) is None


@pytest.mark.parametrize(
    ("state", "explanation"),
    [
        ({"trouble": "refused"}, "the frontier is down: refused"),
        ({"active": False}, "frontierbolt resume"),
        ({"stats": Stats(scheduled=3, in_process=2)}, "the lease on 2 URLs"),
        ({"figures": {"spout.beingProcessed": 1, "fetcher.hosts_delayed": 1}}, "--delay"),
        ({"figures": {"spout.beingProcessed": 1, "fetcher.hosts_backing_off": 2}}, "2 hosts after"),
        ({"leftovers": (DOWN, Leftover("a.test", 9, 0, "Crawl-delay", True))}, "is unreachable"),
    ],
)
def test_other_waits_are_explained_and_never_given_up(state, explanation):
    crawl = Crawl()
    assert crawl.go(500, **{"leftovers": (DOWN,)} | state) is None
    assert explanation in crawl.waiting


def test_a_sleep_does_not_use_up_the_patience():
    crawl = Crawl()
    crawl.go(5, leftovers=(DOWN,))
    crawl.now += 36_000
    assert crawl.go(50, leftovers=(DOWN,)) is None


def test_the_time_left_is_that_of_the_longest_queue_at_its_delay():
    crawl = Crawl(delay=1)
    for second in range(20):
        figures = {"parser.records": 50 * second}
        crawl.go(1, figures, Stats(scheduled=1000), hosts=(("big.test", 900), ("b.test", 100)))
    frame = compose(crawl.reading, crawl.progress, 3725, "")
    assert (frame.elapsed, frame.pace) == ("1:02:05", "50 pages/s, about 15 min for the queue")
    assert frame.hosts == "big.test (900), b.test (100)"


def test_a_survey_tells_trouble_from_slowness_and_from_the_schedule(embedded_frontier):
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
        found = {each.key: (each.wakes_at, each.trouble, each.is_slow) for each in survey(admin)}
    assert found == {
        "later": (FAR, None, False),
        "slow": (FAR, None, True),
        "down": (FAR, "unreachable", False),
        "delayed": (0, None, True),
        "paused": (0, "its queue is paused", False),
        "paused.slow": (0, "its queue is paused", False),
        "busy": (FAR + 1, "HTTP 429", False),
    }


def test_a_slow_host_is_surveyed_again_in_case_it_has_been_paused():
    crawl, slow = Crawl(), (Leftover("a.test", 1, reason="the host is busy", is_slow=True),)
    crawl.go(10, leftovers=slow)
    first = crawl.progress.occasion(crawl.reading)
    assert crawl.go(30, leftovers=slow) is None
    assert crawl.progress.occasion(crawl.reading) not in (None, first)
