"""Page tuples: the page is written only after the frontier has confirmed all its outlinks."""

import pytest

from frontierbolt.testing import Message
from support.components import ACK_TIMEOUT, BATCH_SIZE, WINDOW, batches, known, urls


def test_outlinks_then_the_page_then_the_ack(bolt, site):
    bolt.frontier.script = None
    page, links = f"http://{site}/", urls(150, site)
    sent = bolt.page(page, links)
    first, last = bolt.arrival(links[0]), bolt.arrival(links[-1])
    last.ack()
    bolt.run_for(0.2)
    assert known(bolt.frontier) == []

    first.ack(["SKIPPED"] * 100)
    own_write = bolt.arrival(page)
    bolt.catch_up()
    assert sent in bolt.pending
    own_write.ack()
    assert bolt.outcome(sent) == "ack"


def test_a_failed_outlink_fails_the_page_and_the_replay_completes_it(bolt, site):
    bolt.frontier.script = lambda message: message.ack(["OK", "FAIL", "OK"])
    page, links = f"http://{site}/", urls(3, site)
    assert bolt.outcome(bolt.page(page, links)) == "fail"

    bolt.frontier.script = Message.ack
    assert bolt.outcome(bolt.fetched(f"http://{site}/later")) == "ack"
    assert page not in bolt.frontier.stored

    assert bolt.outcome(bolt.page(page, links)) == "ack"
    assert batches(bolt.frontier) == [links, [links[1]]]
    assert {page, *links} <= bolt.frontier.stored.keys()


def test_a_page_fails_if_its_own_write_does(bolt, site):
    bolt.frontier.script = lambda message: message.fail() if message.items[0].due else message.ack()
    assert bolt.outcome(bolt.page(f"http://{site}/", urls(3, site))) == "fail"


@pytest.mark.parametrize(("answer", "outcome"), [("OK", "ack"), ("FAIL", "fail")])
def test_a_page_waits_for_an_outlink_that_another_page_sent(bolt, site, answer, outcome):
    shared, first, second = urls(3, site)
    bolt.frontier.script = lambda message: message.rpc == "PutURLs" and message.ack()
    sent = [bolt.page(first, [shared]), bolt.page(second, [shared, shared])]
    message = bolt.arrival(shared)
    bolt.run_for(0.1)
    bolt.catch_up()
    assert known(bolt.frontier) == []
    message.ack([answer])
    assert bolt.outcomes(sent) == [outcome] * 2
    assert batches(bolt.frontier) == [[shared]]
    assert len(known(bolt.frontier)) == (2 if answer == "OK" else 0)


def test_pages_that_link_to_themselves_and_each_other_complete(bolt, site):
    pages = urls(3, site)
    assert bolt.outcomes([bolt.page(page, pages) for page in pages]) == ["ack"] * 3
    assert all(bolt.frontier.stored[page].due for page in pages)


@pytest.mark.parametrize("outlinks", [[], None])
def test_a_page_may_have_no_outlinks(bolt, site, outlinks):
    assert bolt.outcome(bolt.page(f"http://{site}/", outlinks)) == "ack"
    assert [message.rpc for message in bolt.frontier.messages] == ["PutURLs"]


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCH_ERROR", "REDIRECTION", "ERROR"])
def test_outlinks_count_with_any_status(bolt, site, status):
    page, link = urls(2, site)
    assert bolt.outcome(bolt.page(page, [link], status=status)) == "ack"
    assert [item.url for item in bolt.frontier.received] == [link, page]
    assert (bolt.frontier.stored[page].due is None) == (status == "DISCOVERED")


@pytest.mark.parametrize("batch_size", [0, 100])
@pytest.mark.parametrize("window", [1, 7])
def test_pages_larger_than_the_window_get_through(start, scripted, window, batch_size):
    bolt = start({WINDOW: window, BATCH_SIZE: batch_size})
    pages = {page: urls(25, prefix=f"{page[-1]}/") for page in urls(10)}
    sent = [bolt.page(page, [*links, "http://a.test/home"]) for page, links in pages.items()]
    assert bolt.outcomes(sent) == ["ack"] * 10
    order = [item.url for item in scripted.received]
    assert len(order) == len(scripted.stored) == 261
    for page, links in pages.items():
        assert max(map(order.index, links)) < order.index(page)


def test_a_large_page_that_fails_part_way_is_not_written(start, scripted):
    doomed = urls(100)[12]
    scripted.script = lambda m: m.ack(["FAIL" if i.url == doomed else "OK" for i in m.items])
    bolt = start({WINDOW: 5})
    sent = [bolt.page("http://a.test/", urls(100)), bolt.page("http://b.test/", urls(20, "b.test"))]
    assert bolt.outcomes(sent) == ["fail", "ack"]
    assert [item.url for item in known(scripted)] == ["http://b.test/"]


@pytest.mark.slow
def test_a_large_page_that_makes_progress_does_not_expire(start, scripted):
    scripted.script = None
    bolt = start({WINDOW: 2, ACK_TIMEOUT: 1.5})
    links = urls(20)
    sent = bolt.page("http://a.test/", links)
    for url in [*links[::2], "http://a.test/"]:
        message = bolt.arrival(url)
        bolt.run_for(0.2)
        message.ack()
    assert bolt.outcome(sent) == "ack"


def test_a_page_with_50_000_links(start, scripted):
    bolt = start()
    assert bolt.outcome(bolt.page("http://a.test/", urls(50_000)), timeout=120) == "ack"
    assert len(scripted.stored) == len(scripted.received) == 50_001
    assert sorted(scripted.calls) == ["PutDiscovered", "PutURLs"]
