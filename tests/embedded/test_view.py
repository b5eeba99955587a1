"""The view that `crawl --retry` runs on, in front of each frontier."""

from contextlib import contextmanager

from frontierbolt.client.admin import Admin
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.core import Entry
from frontierbolt.runner.retry import serve_errors
from frontierbolt.settings.frontier import FrontierSettings
from support.commands import needs_listing
from support.frontiers import connect

ERROR, WAITING, DONE, NEW = (f"http://a.test/{path}" for path in "ewdn")


@contextmanager
def view_of(frontier, path):
    frontier.update(ERROR, 5)
    frontier.update(WAITING, 1)
    frontier.update(DONE, 0)
    settings = FrontierSettings(address=(frontier.address,), crawl_id=frontier.crawl_id)
    with (
        Admin(settings) as real,
        serve_errors({}, real, CrawlFolder(path), [Entry(ERROR, 5, {})]) as server,
        connect(server.address, frontier.crawl_id) as view,
    ):
        yield real, view
    assert not any(path.iterdir())


def test_it_serves_the_errors_and_new_links_and_the_frontier_gets_every_write(frontier, tmp_path):
    needs_listing(frontier)
    with view_of(frontier, tmp_path) as (_, view):
        assert view.get() == [ERROR]
        assert view.discover(WAITING, DONE, NEW) == ["SKIPPED", "SKIPPED", "OK"]
        assert view.update(ERROR, 0) == "OK"
        assert view.get() == [NEW]
        assert view.update(NEW, 7) == "OK"
    dates = {url: item.refetchable_from_date for url, item in frontier.records().items()}
    assert dates == {ERROR: 0, WAITING: 1, DONE: 0, NEW: 7}


def test_a_paused_host_stays_paused(frontier, tmp_path):
    with view_of(frontier, tmp_path) as (real, view):
        real.block("a.test", 4_000_000_000)
        assert view.get() == []
        real.block("a.test", 0)
        assert view.lease() == [ERROR]


def test_a_write_fails_while_the_frontier_is_down(embedded_frontier, tmp_path):
    with view_of(embedded_frontier, tmp_path) as (_, view):
        embedded_frontier.server.stop()
        assert view.update(ERROR, 0) == "FAIL"
        assert view.stats().size == 1
