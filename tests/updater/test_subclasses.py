"""A user's code runs inside the bolt. Whatever it does affects one tuple at most."""

import time

import pytest

from frontierbolt.testing import ScriptedFrontier, WorkerDied
from support.components import (
    ACK_TIMEOUT,
    BATCH_SIZE,
    SUBPROCESS_TIMEOUT,
    TUPLE_TIMEOUT,
    Updater,
    urls,
)
from support.customised import NEW_YEAR, ClumsyUpdater, CustomUpdater, HungUpdater


@pytest.fixture(scope="module")
def custom():
    config = {"my.prefix": "my", SUBPROCESS_TIMEOUT: 2}
    with ScriptedFrontier() as frontier, Updater(frontier, config, CustomUpdater) as updater:
        yield updater


def between_neighbours(bolt, site, send):
    """The outcome of one tuple, given that those around it are stored."""
    before, after = f"http://{site}/before", f"http://{site}/after"
    first, sent, last = bolt.discovered(before), send(), bolt.fetched(after)
    assert bolt.outcomes([first, last]) == ["ack"] * 2
    assert {before, after} <= bolt.frontier.stored.keys()
    return bolt.outcome(sent)


def test_hooks_choose_the_queue_and_the_date(custom, site):
    page, link, moved, other = (f"http://{site}/{p}" for p in ("news/", "news/1", "news/2", "x"))
    sent = [custom.page(page, [link]), custom.status(moved, "REDIRECTION"), custom.fetched(other)]
    assert custom.outcomes(sent) == ["ack"] * 3
    stored = custom.frontier.stored
    assert [(stored[url].key, stored[url].due) for url in (page, link, moved)] == [
        ("my%5fnews", NEW_YEAR.timestamp()),
        ("my%5fnews", None),
        ("my%5fnews", 0),
    ]
    assert stored[page].metadata == {"isFeed": ["true"]}
    assert stored[other].key == site
    assert stored[other].due == pytest.approx(time.time() + 86400, abs=60)


@pytest.mark.parametrize(
    "fault",
    [
        "noise-in-process",
        "flood-in-next_fetch",
        "emit-and-ask-for-task-ids",
        pytest.param("sleep-in-process", marks=pytest.mark.slow),
    ],
)
def test_printing_asking_and_sleeping_are_harmless(custom, site, fault):
    assert (
        between_neighbours(custom, site, lambda: custom.fetched(f"http://{site}/{fault}")) == "ack"
    )


def test_what_is_printed_goes_to_the_log(custom, site):
    assert custom.outcome(custom.fetched(f"http://{site}/noise-in-process")) == "ack"
    texts = "printed", "descriptor 1", "from a child process"
    custom.wait(lambda: all(map(custom.logged, texts)))


@pytest.mark.parametrize("fault", ["raise-in-process", "raise-in-the-end", "settle-again"])
def test_a_fault_in_process_fails_that_tuple_once(custom, site, fault):
    url = f"http://{site}/{fault}"
    assert between_neighbours(custom, site, lambda: custom.fetched(url)) == "fail"


@pytest.mark.parametrize(
    "fault", ["raise-in-queue_key", "raise-in-next_fetch", "wrong-key", "wrong-date"]
)
def test_a_fault_in_a_hook_becomes_the_error_of_that_page(custom, site, fault):
    page, link = f"http://{site}/{fault}", f"http://{site}/link"
    assert between_neighbours(custom, site, lambda: custom.page(page, [link])) == "ack"
    stored = custom.frontier.stored
    assert (stored[page].due, stored[link].due) == (0, None)
    assert "Error" in stored[page].metadata["error.cause"][0]


@pytest.mark.parametrize(
    "fault", ["raise-in-queue_key", "raise-in-next_fetch", "wrong-key", "wrong-date"]
)
def test_a_fault_in_a_hook_becomes_the_error_of_a_plain_status_too(custom, site, fault):
    url = f"http://{site}/{fault}"
    assert between_neighbours(custom, site, lambda: custom.fetched(url)) == "ack"
    stored = custom.frontier.stored[url]
    assert (stored.key, stored.due) == (site, 0)
    assert "Error" in stored.metadata["error.cause"][0]


def test_the_error_for_a_failed_next_fetch_goes_to_the_queue_that_the_hook_chose(custom, site):
    url = f"http://{site}/news/raise-in-next_fetch"
    assert custom.outcome(custom.fetched(url)) == "ack"
    assert (custom.frontier.stored[url].key, custom.frontier.stored[url].due) == ("my%5fnews", 0)


def test_slow_hooks_that_raise_do_not_stall_the_bolt(custom, site):
    with custom.all_at_once():
        sent = [custom.fetched(f"http://{site}/slow-raise-in-next_fetch/{n}") for n in range(3)]
    assert custom.outcomes([*sent, custom.fetched(f"http://{site}/")]) == ["ack"] * 4


def test_a_page_whose_links_raise_part_way_is_an_error(custom, site):
    page, first, bad = (f"http://{site}/{path}" for path in ("", "first", "exploding-key"))
    assert between_neighbours(custom, site, lambda: custom.page(page, [first, bad])) == "ack"
    stored = custom.frontier.stored
    assert (stored[page].due, stored[first].due) == (0, None)
    assert stored[page].metadata["error.cause"] == ["RuntimeError('exploded')"]


@pytest.mark.parametrize("fault", ["raise-in-queue_key", "wrong-key"])
def test_a_link_that_trips_the_hook_goes_to_the_queue_of_its_host(custom, site, fault):
    page, link, alone = (f"http://{site}/{path}" for path in ("", fault, f"{fault}/alone"))
    assert custom.outcomes([custom.discovered(alone), custom.page(page, [link])]) == ["ack"] * 2
    assert [custom.frontier.stored[url].key for url in (link, alone)] == [site, site]
    assert custom.frontier.stored[page].due > 0


@pytest.mark.parametrize("batch_size", [0, 1000])
def test_a_hook_that_is_slow_for_each_link_does_not_expire_the_page(start, batch_size):
    bolt = start({"my.prefix": "my", ACK_TIMEOUT: 3, BATCH_SIZE: batch_size}, CustomUpdater)
    links = urls(200, prefix="slow-in-queue_key/")  # 4 s in all
    assert bolt.outcome(bolt.page("http://a.test/", links)) == "ack"
    assert bolt.frontier.stored.keys() == {"http://a.test/", *links}


def test_a_hook_that_is_slow_for_each_tuple_does_not_expire_the_first_of_many(start):
    bolt = start({"my.prefix": "my", ACK_TIMEOUT: 3}, CustomUpdater)
    with bolt.all_at_once():
        sent = [bolt.fetched(url) for url in urls(200, prefix="slow-in-next_fetch/")]
    assert bolt.outcomes(sent) == ["ack"] * 200


def test_a_broken_ack_a_metric_and_logging_to_stdout_are_survived(start):
    bolt = start({}, ClumsyUpdater)
    assert bolt.outcomes([bolt.fetched(url) for url in urls(8)]) == ["ack"] * 8
    assert bolt.logged("settling a tuple", "AttributeError")


@pytest.mark.slow
def test_a_hung_bolt_is_left_for_storm_to_kill():
    with (
        ScriptedFrontier() as frontier,
        Updater(frontier, {SUBPROCESS_TIMEOUT: 5, TUPLE_TIMEOUT: 1}, HungUpdater) as bolt,
        pytest.raises(WorkerDied, match="silent"),
    ):
        bolt.outcome(bolt.page("http://a.test/", urls(1)), timeout=60)


def test_an_emit_that_storm_cannot_take_fails_only_that_tuple(start, site):
    bolt = start({"my.prefix": "my"}, CustomUpdater)
    faults = ["directly", "on-an-undeclared-stream", "what-json-cannot-hold", "too-few-values"]
    sent = [bolt.fetched(f"http://{site}/emit-{fault}") for fault in faults]
    assert bolt.outcomes([*sent, bolt.fetched(f"http://{site}/")]) == ["fail"] * 4 + ["ack"]


def test_an_exception_is_reported_with_its_traceback(start):
    bolt = start({"my.prefix": "my"}, CustomUpdater)
    assert bolt.outcome(bolt.fetched("http://a.test/raise-in-process")) == "fail"
    assert bolt.logged("customised.py", "a bug in process")
