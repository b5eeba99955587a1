"""The updater against each working frontier: what it acks is what the frontier then holds."""

import time

import pytest

from support.components import BATCH_SIZE, WINDOW, Updater, urls


@pytest.mark.parametrize("batch_size", [2, 0])
def test_discovered_urls_are_stored_with_or_without_batches(frontier, batch_size):
    with Updater(frontier, {BATCH_SIZE: batch_size, "status.updater.use.cache": False}) as bolt:
        for _ in range(2):  # the second time they are SKIPPED
            assert bolt.outcomes([bolt.discovered(url) for url in urls(6)]) == ["ack"] * 6
        assert frontier.stats().size == 6
        assert [key for key, _ in bolt.on("queue")] == ["a.test"] * 12

        bolt.wait(lambda: bolt.metric("acked") == 12)
        falls_back = bool(batch_size) and not frontier.has_batches
        assert bool(bolt.logged("2.6", "sharded")) == falls_back
        if not falls_back:
            assert bolt.metric("batches") == (6 if batch_size else 0)


def test_pages_get_through_a_small_window_or_the_fallback(frontier):
    with Updater(frontier, {WINDOW: 50, "fetchInterval.default": -1}) as bolt:
        sent = [bolt.page(page, urls(120, prefix=f"{page[-1]}/")) for page in urls(5)]
        assert bolt.outcomes(sent) == ["ack"] * 5
    stats = frontier.stats()
    assert (stats.size, stats.counts["completed"]) == (600, 5)


def test_dates_keys_and_metadata_are_stored(frontier):
    page, gone, retry, link = *urls(3), "http://b.test/é"
    with Updater(frontier) as bolt:
        sent = [
            bolt.page(page, [link], {"depth": 1, "isSitemap": "true", "dropped": "x"}),
            bolt.status(gone, "ERROR"),
            bolt.status(retry, "FETCH_ERROR"),
        ]
        assert bolt.outcomes(sent) == ["ack"] * 3

    def held(url):
        info, due = records[url].info, records[url].refetchable_from_date
        metadata = {name: list(entry.values) for name, entry in info.metadata.items()}
        return info.key, due and round((due - time.time()) / 60), metadata

    records = frontier.records()
    assert held(page) == ("a.test", 1440, {"depth": ["1"], "isSitemap": ["true"]})
    assert held(gone)[1:] == (0, {})
    assert held(retry) == ("a.test", 120, {"fetch.error.count": ["1"]})
    assert held(link) == ("b.test", 0, {"depth": ["2"], "url.path": [page]})
    assert frontier.lease() == [link]


def test_large_items_kill_no_stream(frontier):
    links = [[url, {"_redirTo": "x" * 100_000}] for url in urls(100)]
    with Updater(frontier) as bolt:
        assert bolt.outcome(bolt.page("http://a.test/", links)) == "ack"
    assert frontier.stats().size == 101
