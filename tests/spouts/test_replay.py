"""A failed URL really comes again, and no URL is in flight twice."""

import time

import pytest

from frontierbolt.testing import Item
from support.components import TUPLE_TIMEOUT, urls
from support.customised import ClumsySpout

LEASE = "urlfrontier.delay.requestable"
MAX_PAGES = "frontierbolt.max.pages"
PAUSE = "frontierbolt.spout.replay.pause.secs"

PAGE = Item("http://a.test/", "a.test", {"depth": ["1"]})


def finish(spout, emission, due=0):
    """What the updater does before Storm acks the spout."""
    spout.frontier.add(Item(*emission.values[:2], due=due))
    spout.ack(emission.id)


def test_a_failed_tuple_is_emitted_again_after_a_pause(start, scripted):
    scripted.add(PAGE)
    spout = start({PAUSE: 0.2})
    [first] = latest = spout.take(1)
    for pause in (0.2, 0.4):
        failed_at = time.monotonic()
        spout.fail(latest[0].id)
        latest = spout.take(1)  # the lease has 100 s to run, so this is the spout's doing
        assert time.monotonic() - failed_at >= pause
        assert latest[0].values == first.values
    finish(spout, latest[0])
    spout.outlast_requests()
    assert len(spout.emitted) == 3
    spout.wait(lambda: (spout.metric("failed"), spout.metric("acked")) == (2, 1))


def test_near_the_end_of_its_lease_a_failed_url_is_left_to_the_frontier(start, scripted):
    scripted.add(PAGE)
    spout = start({TUPLE_TIMEOUT: 30, LEASE: 62})  # a tree can live 60 s
    [emission] = spout.take(1)
    spout.run_for(2)
    spout.fail(emission.id)
    spout.run_for(0.5)
    assert len(spout.emitted) == 1

    scripted.expire_leases()
    assert spout.take(1)[0].values == emission.values


@pytest.mark.slow
def test_a_url_whose_lease_ended_in_the_buffer_is_not_emitted(start, scripted):
    scripted.add(*(Item(url, "a.test") for url in urls(5)))
    spout = start({TUPLE_TIMEOUT: 30, LEASE: 62, "topology.max.spout.pending": 1})
    [first] = spout.take(1)
    spout.run_for(2)
    finish(spout, first)
    spout.run_for(0.3)
    assert len(spout.emitted) == 1
    scripted.expire_leases()
    assert spout.take(1)


def test_a_lease_too_short_for_the_tuple_timeout_gets_a_warning_and_still_works(start, scripted):
    scripted.add(PAGE)
    spout = start({TUPLE_TIMEOUT: 30, LEASE: 30})  # StormCrawler's default
    assert spout.take(1)
    assert spout.logged(LEASE)


@pytest.mark.slow
def test_the_default_lease_outlives_a_tuple_tree(start, scripted):
    scripted.add(PAGE)
    spout = start({TUPLE_TIMEOUT: 1})
    [emission] = spout.take(1)
    spout.ack(emission.id)  # with no write, so only the lease holds it back
    spout.run_for(2.2)
    assert len(spout.emitted) == 1


def test_a_url_served_again_is_never_in_flight_twice(start, scripted):
    scripted.add(*(Item(url, "a.test") for url in urls(4)))
    spout = start({"topology.max.spout.pending": 3, PAUSE: 0.3})
    pending = spout.take(3)
    finish(spout, pending.pop())
    pending += spout.take(1)
    finish(spout, pending.pop())
    failed = pending.pop()
    spout.fail(failed.id)
    for _ in range(2):  # during the pause, and after it
        scripted.expire_leases()
        spout.outlast_requests()
    assert spout.take(1)[0].values == failed.values
    assert sorted(spout.urls) == sorted([*urls(4), failed.values[0]])


def test_a_url_served_again_while_in_the_buffer_is_emitted_once(start, scripted):
    scripted.add(*(Item(url, "a.test") for url in urls(4)))
    spout = start({"topology.max.spout.pending": 1, "spout.max.delay.queries": 20})
    emissions = spout.take(1)
    scripted.expire_leases()
    spout.outlast_requests()
    for _ in range(3):
        finish(spout, emissions[-1])
        emissions += spout.take(1)
    finish(spout, emissions[-1])
    spout.outlast_requests()
    assert sorted(spout.urls) == urls(4)


def test_an_acked_url_comes_again_when_it_is_due_again(start, scripted):
    scripted.add(PAGE)
    spout = start()
    finish(spout, spout.take(1)[0], due=1)
    [again] = spout.take(1)
    assert again.values[0] == PAGE.url
    assert "depth" not in again.values[2]  # as stored now, not as served before


@pytest.mark.parametrize("settle", ["ack", "fail"])
def test_a_url_due_again_before_its_tuple_is_settled_waits_for_that(start, scripted, settle):
    scripted.add(PAGE)
    spout = start()
    [first] = spout.take(1)
    scripted.add(Item(PAGE.url, PAGE.key, {"fetch.error.count": ["1"]}, due=1))
    spout.outlast_requests()
    assert len(spout.emitted) == 1
    getattr(spout, settle)(first.id)
    assert spout.take(1)[0].values[2]["fetch.error.count"] == ["1"]  # its new lease is not wasted


def test_one_url_in_two_crawls_is_fetched_for_both(start, scripted):
    scripted.add(*(Item(PAGE.url, PAGE.key, crawl_id=crawl) for crawl in "ab"))
    spout = start()
    crawls = []
    for _ in range(2):
        [emission] = spout.take(1)
        crawls += emission.values[2]["frontierbolt.crawlid"]
        scripted.add(Item(PAGE.url, PAGE.key, crawl_id=crawls[-1], due=0))
        spout.ack(emission.id)
        scripted.expire_leases()
    assert sorted(crawls) == ["a", "b"]


def test_max_pages_counts_urls_not_attempts(start, scripted):
    scripted.add(*(Item(url, "a.test") for url in urls(30)))
    spout = start({MAX_PAGES: 3})
    done, failed, retried = spout.take(3)
    finish(spout, done)
    spout.fail(failed.id)
    [replay] = spout.take(1)
    assert replay.values == failed.values
    finish(spout, replay)
    finish(spout, retried)
    scripted.expire_leases()
    spout.run_for(0.3)
    assert len(spout.emitted) == 4
    spout.wait(lambda: spout.metric("limit_reached") and not spout.metric("beingProcessed"))
    assert sum(item.due is None for item in scripted.stored.values()) == 27


def test_a_failed_url_that_is_left_to_the_frontier_still_counts(start, scripted):
    scripted.add(*(Item(url, key=url) for url in urls(5)))
    spout = start({MAX_PAGES: 1, PAUSE: 3600})  # the pause would outlast the lease
    [emission] = spout.take(1)
    spout.fail(emission.id)  # its page may be fetched, and on disk, all the same
    spout.run_for(1)
    assert set(spout.urls) == {"http://a.test/0"}


def test_a_retry_before_the_limit_does_not_use_it_up(start, scripted):
    scripted.add(PAGE)
    spout = start({MAX_PAGES: 2})
    finish(spout, spout.take(1)[0], due=1)
    finish(spout, spout.take(1)[0])
    scripted.add(*(Item(url, "a.test") for url in urls(5)))
    spout.take(1)
    spout.run_for(0.2)
    assert spout.urls == [PAGE.url, PAGE.url, "http://a.test/0"]


def test_max_pages_of_zero_emits_nothing(start, scripted):
    scripted.add(PAGE)
    spout = start({MAX_PAGES: "0"})
    spout.wait(lambda: spout.metric("limit_reached"))
    spout.run_for(0.2)
    assert spout.emitted == []


@pytest.mark.parametrize("fails", [False, True])
def test_once_draining_nothing_more_is_emitted(start, scripted, tmp_path, fails):
    scripted.add(*(Item(url, "a.test") for url in urls(5)))
    spout = start(
        {"frontierbolt.drain.file": str(tmp_path / "drain"), "topology.max.spout.pending": 1}
    )
    [emission] = spout.take(1)
    (tmp_path / "drain").touch()
    spout.run_for(1)
    (spout.fail if fails else spout.ack)(emission.id)
    spout.wait(lambda: spout.metric("failed" if fails else "acked"))
    spout.run_for(0.3)
    assert len(spout.emitted) == 1
    assert spout.metric("beingProcessed") == 0


def test_user_code_that_prints_or_raises_loses_no_url(start, scripted):
    pages = [f"http://a.test/{path}" for path in ("noise-in-emit", "raise-in-emit", "plain")]
    scripted.add(*(Item(url, "a.test") for url in pages))
    spout = start(component="support.customised.CustomSpout")
    spout.take(3)
    assert sorted(spout.urls) == sorted(pages)
    spout.wait(lambda: spout.logged("a bug in emit") and spout.logged("descriptor 1"))


def test_a_subclass_that_filters_and_breaks_its_acks_leaks_no_slots(start, scripted):
    wanted = urls(5, "b.test")
    scripted.add(*(Item(f"{url}.pdf", url) for url in urls(3)), *(Item(u, u) for u in wanted))
    spout = start({"topology.max.spout.pending": 2}, ClumsySpout)
    for _ in wanted:
        spout.ack(spout.take(1)[0].id)
    assert sorted(spout.urls) == wanted
