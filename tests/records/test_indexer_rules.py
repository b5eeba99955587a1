"""The indexer's rules, with no process and no clock."""

import math

from frontierbolt.records.indexing import MAX_BYTES, Backlog, PendingPage
from frontierbolt.records.storing import Replays
from frontierbolt.settings.indexer import IndexerSettings


def backlog(batch_size=4, replays=None):
    return Backlog(IndexerSettings(batch_size, wait_seconds=1), replays or Replays(60))


def page(url, size=1, now=0.0):
    return PendingPage(url, url, {}, "FETCHED", [], {"url": url, "status": "FETCHED"}, size, now)


def test_a_batch_is_due_when_it_is_full_or_its_first_page_has_waited():
    pages = backlog(batch_size=3)
    due = [pages.due_at]
    for now in 10, 10.9, 10.95:
        pages.add(page("a", now=now))
        due.append(pages.due_at)
    assert due == [math.inf, 11, 11, -math.inf]


def test_large_records_fill_the_backlog_early():
    pages = backlog()
    pages.add(page("a", size=MAX_BYTES - 1))
    assert not pages.is_full
    pages.add(page("b"))
    assert (pages.is_full, pages.due_at) == (True, -math.inf)
    pages.stored(pages.next_batch())
    assert not pages.is_full


def test_the_replay_delay_doubles_up_to_its_limit_until_the_page_is_stored():
    replays = Replays(60)
    pages = backlog(replays=replays)
    delays = [replays.next_delay("a") for _ in range(2000)]
    assert delays == [2, 4, 8, 16, 32] + [60] * 1995
    assert replays.next_delay("b") == 2
    pages.add(page("a"))
    pages.stored(pages.next_batch())
    assert replays.next_delay("a") == 2


def test_records_that_always_raise_cannot_hold_up_the_others():
    replays = Replays(60)
    pages, bad = backlog(replays=replays), {"b", "d", "g"}
    unstored = list("abcdefgh")
    for _ in range(3):
        for url in unstored:
            pages.add(page(url))
        unstored = []
        while batch := pages.next_batch():
            if bad & {each.url for each in batch}:
                pages.failed(batch)
                for each in batch:
                    replays.next_delay(each.url)
                    unstored.append(each.url)
            else:
                pages.stored(batch)
    assert set(unstored) == bad


def test_a_refused_record_is_found_by_halving():
    pages, sizes, done = backlog(batch_size=64), [], []
    for number in range(64):
        pages.add(page(str(number)))
    while batch := pages.next_batch():
        sizes.append(len(batch))
        refuses = any(each.url == "0" and not each.is_gone for each in batch)
        done += pages.refused(batch, ValueError("no")) if refuses else pages.stored(batch)
    assert sizes == [64, 32, 16, 8, 4, 2, 1, 1, 1, 2, 4, 8, 16, 32]
    assert [each.status for each in done] == ["ERROR"] + ["FETCHED"] * 63
