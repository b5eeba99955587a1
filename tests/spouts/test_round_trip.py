"""The spout and the updater together, against each working frontier."""

import time

import pytest

from support.components import Spout, Updater, urls

ONCE = {"fetchInterval.default": -1}


def fetch(spout, bolt, emission, outlinks=()):
    url, _, metadata = emission.values
    assert bolt.outcome(bolt.page(url, list(outlinks), metadata)) == "ack"
    spout.ack(emission.id)


def test_keys_and_crawl_ids_with_underscores_are_served_and_completed(frontier):
    crawl = {"urlfrontier.crawlid": f"my_{frontier.crawl_id}", **ONCE}
    frontier.crawl_id = f"my%5f{frontier.crawl_id}"
    pages = ["http://a_b.test/", "no host at all"]
    with Updater(frontier, crawl) as bolt, Spout(frontier, crawl) as spout:
        assert bolt.outcome(bolt.page("http://seed.test/", pages)) == "ack"
        for emission in spout.take(2):
            fetch(spout, bolt, emission)
    assert sorted(spout.urls) == pages
    assert sorted(emission.values[1] for emission in spout.emitted) == ["_DEFAULT_", "a_b.test"]
    stats = frontier.stats()
    assert (stats.size, stats.counts["completed"], stats.numberOfQueues) == (0, 3, 3)


@pytest.mark.parametrize("key", ["", "a queue of its own"])
def test_a_page_is_completed_where_it_was_injected(frontier, key):
    """The updater would choose another queue and another crawl."""
    frontier.discover("http://www.example.org/", key=key, metadata={"depth": ["4"]})
    elsewhere = {"partition.url.mode": "byDomain", "urlfrontier.crawlid": None, **ONCE}
    with Updater(frontier, elsewhere) as bolt, Spout(frontier) as spout:
        fetch(spout, bolt, spout.take(1)[0], urls(1, "www.example.org"))
        [link] = spout.take(1)
        assert link.values[:2] == ["http://www.example.org/0", "example.org"]
        assert link.values[2]["depth"] == ["5"]
        fetch(spout, bolt, link)
    stats = frontier.stats()
    assert (stats.size, stats.counts["completed"]) == (0, 2)


@pytest.mark.slow
def test_a_sole_reader_keeps_its_urls_while_it_lives_and_a_successor_soon_has_them(frontier):
    sole = {"frontierbolt.spout.sole.reader": True, "urlfrontier.max.urls.per.bucket": 2}
    frontier.discover(*urls(5, "a.test"))
    with Spout(frontier, sole) as first:
        first.take(2)
        first.wait(lambda: first.metric("duplicates") >= 2)  # the leases ran out, and were renewed
        assert len(first.urls) == 2

    with Spout(frontier, sole) as second:
        started = time.monotonic()
        second.take(2)
        assert time.monotonic() - started < 20
    assert second.urls == first.urls
