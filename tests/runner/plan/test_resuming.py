"""What a real `crawl` leaves in the frontier when it is cut short, and what the next one finds."""

import signal

import pytest

from frontierbolt.status.rules import LATEST_DATE
from support.commands import at, make_folder, needs_listing, record, run, running
from support.crawls import until

A = "http://a.test/"
ORIGIN = {"frontierbolt.origin": {"scope": ["a.test"]}}
COUNTING = "--exclude", "."  # the summary then counts the queued URLs, and Storm does not start


def interrupt(*arguments, after, how, once=lambda: True):
    with running("crawl", *arguments) as crawl:
        assert any(line.startswith(after) for line in crawl.stderr), f"it never said {after!r}"
        until(once, "the moment to interrupt")
        crawl.send_signal(how)
        crawl.wait()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill"])
def test_a_refresh_that_is_cut_short_is_finished_by_a_plain_crawl(frontier, tmp_path, how):
    needs_listing(frontier)
    folder = make_folder(tmp_path, [record(f"{A}{n}", **ORIGIN) for n in range(7500)])
    frontier.update(f"{A}0", 0)
    interrupt("--refresh", "--dir", folder, *at(frontier), after="Queueing: 2,500 of", how=how)
    assert len(frontier.records()) < 7500
    assert "7,500 queued URLs matched" in run("crawl", *COUNTING, "--dir", folder).stdout
    assert "for --refresh" not in run("crawl", "--dir", folder).stderr


@pytest.mark.storm
def test_ctrl_c_early_in_a_retry_leaves_the_other_urls_as_they_were(frontier, tmp_path):
    needs_listing(frontier)
    error = "http://127.0.0.1:1/"  # it has no permission for that address, so it is not requested
    folder = make_folder(tmp_path, [record(error, "ERROR", http_status=500, **ORIGIN)])
    frontier.update(error, 0)
    frontier.discover(*(f"{error}{n}" for n in range(50)), metadata={"own": ["1"]})
    before = frontier.records()
    flags, storm_starts = ("--retry", "--dir", folder, *at(frontier)), (folder / "logs").exists
    interrupt(*flags, after="Queued 1 URL", once=storm_starts, how=signal.SIGINT)
    after = frontier.records()
    del before[error], after[error]
    assert after == before


def test_urls_that_an_earlier_release_left_due_in_2286_come_back(frontier, tmp_path):
    needs_listing(frontier)
    folder = make_folder(tmp_path, [record(A, **ORIGIN)])
    (folder / "dropped.jsonl").touch()
    reasons = "left for a crawl without --retry", "on a host that is at --max-pages-per-host"
    for number, reason in enumerate(reasons):
        frontier.update(f"{A}{number}", LATEST_DATE, metadata={"frontierbolt.postponed": [reason]})
    summary = run("crawl", "--max-pages-per-host", 1, "--dir", folder, *at(frontier)).stdout
    assert "2 queued URLs on a host that is at" in summary
    assert all(each.refetchable_from_date < LATEST_DATE for each in frontier.records().values())
