"""Moving a crawl's URLs from one running frontier to another."""

import pytest

from frontierbolt.client.admin import Admin
from frontierbolt.errors import FrontierboltError
from frontierbolt.runner.cluster.move import Move
from frontierbolt.runner.events import Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.settings.frontier import FrontierSettings
from support.commands import dead_address

URLS = [f"http://a.test/{number}" for number in range(3)]


@pytest.fixture
def folder(tmp_path):
    with CrawlFolder.claim(tmp_path) as claimed:
        yield claimed


@pytest.fixture
def new(embedded_frontier):
    """The settings and a client for an empty crawl."""
    conf = {"urlfrontier.address": embedded_frontier.address, "urlfrontier.crawlid": "new"}
    with Admin(FrontierSettings.read(conf)) as admin:
        yield conf, admin


def test_a_move_that_was_cut_short_is_finished(folder, embedded_frontier, new):
    conf, admin = new
    earlier = conf | {"urlfrontier.crawlid": embedded_frontier.crawl_id}
    embedded_frontier.discover(URLS[0])
    Move(folder, earlier, conf, admin).copy(Listener())
    for url in URLS[1:]:  # as if the first copy had not reached these
        embedded_frontier.discover(url)

    again = Move(folder, earlier, conf, admin)
    again.copy(Listener())
    again.finish()

    assert sorted(stored.url for stored in admin.urls()) == URLS
    assert not Move(folder, earlier, conf, admin).brings_urls


def test_a_lost_frontier_stops_a_move_unless_the_new_one_has_the_crawl(folder, new):
    conf, admin = new
    with dead_address() as address:
        earlier = conf | {"urlfrontier.address": address}
        with pytest.raises(FrontierboltError, match="requeue --all"):
            Move(folder, earlier, conf, admin).check(folder)
        Queue(conf, admin).discover([(URLS[0], {})])
        Move(folder, earlier, conf, admin).check(folder)
