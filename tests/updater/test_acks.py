"""Each tuple is settled once, by the answer to its own write. A second settling kills the host."""

import time

import pytest

from frontierbolt.testing import Message, ScriptedFrontier
from support.components import (
    ACK_TIMEOUT,
    BATCH_SIZE,
    TUPLE_TIMEOUT,
    WINDOW,
    Updater,
    batches,
    known,
    urls,
)

STRAY_ACKS = "ack_unexpected"
BAD_BATCH_ACKS = "ack_malformed"


@pytest.fixture(scope="module")
def updater_with_batches_of_one():
    with ScriptedFrontier(None) as frontier, Updater(frontier, {BATCH_SIZE: 1}) as updater:
        yield updater


@pytest.fixture
def manual(updater_with_batches_of_one):
    """Every write leaves at once, and the test answers it."""
    updater_with_batches_of_one.frontier.messages.clear()
    return updater_with_batches_of_one


def assert_still_pending(bolt, *tuple_ids):
    bolt.run_for(0.1)
    bolt.catch_up()
    assert set(tuple_ids) <= set(bolt.pending)


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
@pytest.mark.parametrize(
    ("answer", "outcome"), [("OK", "ack"), ("SKIPPED", "ack"), ("FAIL", "fail")]
)
def test_a_tuple_waits_for_the_answer(manual, site, status, answer, outcome):
    sent = manual.status(f"http://{site}/", status)
    message = manual.arrival(f"http://{site}/")
    assert_still_pending(manual, sent)
    message.ack([answer])
    assert manual.outcome(sent) == outcome


def test_each_status_of_a_batch_settles_its_own_tuple(start, scripted):
    scripted.script = lambda message: message.ack(["FAIL", "OK", "SKIPPED", "FAIL", "OK"])
    bolt = start({BATCH_SIZE: 5})
    sent = [bolt.discovered(url) for url in urls(5)]
    assert bolt.outcomes(sent) == ["fail", "ack", "ack", "fail", "ack"]
    bolt.wait(lambda: (bolt.metric("acked"), bolt.metric("failed")) == (3, 2))


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_answers_may_come_in_any_order(manual, site, status):
    sent = [manual.status(url, status) for url in urls(3, site)]
    first, second, third = map(manual.arrival, urls(3, site))
    third.ack()
    first.fail()
    second.ack()
    assert manual.outcomes(sent) == ["fail", "ack", "ack"]


@pytest.mark.parametrize(("answer", "outcome"), [("OK", "ack"), ("FAIL", "fail")])
def test_a_duplicate_in_flight_shares_the_outcome(manual, site, answer, outcome):
    url = f"http://{site}/"
    sent = [manual.discovered(url), manual.discovered(url), manual.discovered(url)]
    message = manual.arrival(url)
    assert_still_pending(manual, *sent)
    message.ack([answer])
    assert manual.outcomes(sent) == [outcome] * 3
    assert len(manual.frontier.messages) == 1


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_a_confirmed_url_is_acked_from_the_cache(manual, site, status):
    url = f"http://{site}/"
    sent = manual.status(url, status)
    manual.arrival(url).ack()
    assert manual.outcome(sent) == manual.outcome(manual.discovered(url)) == "ack"
    assert len(manual.frontier.messages) == 1

    refetched = manual.fetched(url)  # a known write never comes from the cache
    manual.arrival(url, 2).fail()
    assert manual.outcome(refetched) == "fail"


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_a_url_whose_write_failed_is_sent_again(manual, site, status):
    url = f"http://{site}/"
    sent = manual.status(url, status)
    manual.arrival(url).fail()
    assert manual.outcome(sent) == "fail"
    again = manual.discovered(url)
    manual.arrival(url, 2).ack()
    assert manual.outcome(again) == "ack"


def test_one_url_in_two_crawls_is_two_writes(manual, site):
    url = f"http://{site}/"
    places = [{}, {"frontierbolt.crawlid": "other"}]
    for number, place in enumerate(places, 1):
        sent = manual.discovered(url, place)
        manual.arrival(url, number).ack()
        assert manual.outcome(sent) == "ack"
    assert [item.crawl_id for item in manual.frontier.received] == ["DEFAULT", "other"]


@pytest.mark.parametrize(
    ("setting", "sent_again"),
    [
        ({"status.updater.cache.spec": "maximumSize=2"}, [0]),
        ({"status.updater.use.cache": False}, [2, 0]),
    ],
)
def test_the_cache_is_bounded_and_optional(start, scripted, setting, sent_again):
    bolt = start({BATCH_SIZE: 1, **setting})
    three = urls(3)
    for number in (0, 1, 2, 2, 0):
        assert bolt.outcome(bolt.discovered(three[number])) == "ack"
    assert batches(scripted)[3:] == [[three[number]] for number in sent_again]


def test_a_cache_entry_expires(start, scripted):
    bolt = start({BATCH_SIZE: 1, "status.updater.cache.spec": "expireAfterWrite=1s"})
    began = time.monotonic()
    bolt.wait(lambda: bolt.outcome(bolt.discovered("http://a.test/")) and scripted.messages[1:])
    assert time.monotonic() - began > 0.4


@pytest.mark.parametrize("discovered_sent_first", [True, False])
@pytest.mark.parametrize("discovered_answered_first", [True, False])
def test_only_the_fetched_tuple_fails_if_only_its_write_does(
    manual, site, discovered_sent_first, discovered_answered_first
):
    url = f"http://{site}/"
    statuses = ["DISCOVERED", "FETCHED"][:: 1 if discovered_sent_first else -1]
    sent = {status: manual.status(url, status) for status in statuses}
    manual.arrival(url, 2)
    messages = {message.rpc: message for message in manual.frontier.messages}
    answers = [
        (messages["PutDiscovered"].ack, sent["DISCOVERED"], "ack"),
        (messages["PutURLs"].fail, sent["FETCHED"], "fail"),
    ]
    for answer, tuple_id, outcome in answers[:: 1 if discovered_answered_first else -1]:
        assert_still_pending(manual, tuple_id)
        answer()
        assert manual.outcome(tuple_id) == outcome


def test_known_writes_for_one_url_take_turns(manual, site):
    url = f"http://{site}/"
    sent = [manual.fetched(url, {"_redirTo": turn}) for turn in "abc"]
    for number, answer in enumerate(["FAIL", "OK", "FAIL"], 1):
        message = manual.arrival(url, number)
        assert_still_pending(manual, *sent[number - 1 :])
        assert len(manual.frontier.messages) == number
        message.ack([answer])
    assert manual.outcomes(sent) == ["fail", "ack", "fail"]
    assert [item.metadata["_redirTo"] for item in known(manual.frontier)] == [["a"], ["b"], ["c"]]


def test_a_skipped_known_write_is_reported(start, scripted):
    scripted.script = lambda message: message.ack(["SKIPPED"])
    bolt = start()
    assert bolt.outcome(bolt.fetched("http://a.test/page")) == "ack"
    bolt.wait(lambda: bolt.logged("skipped", "http://a.test/page"))
    assert bolt.outcome(bolt.page("http://a.test/", ["http://a.test/page"])) == "ack"
    assert batches(scripted) == [["http://a.test/page"]]  # nothing was stored


@pytest.mark.parametrize("length", [0, 2, 4])
def test_a_batch_ack_of_the_wrong_length_fails_the_whole_batch(start, scripted, length):
    scripted.script = lambda message: message.ack(["OK"] * length)
    bolt = start({BATCH_SIZE: 3})
    assert bolt.outcomes([bolt.discovered(url) for url in urls(3)]) == ["fail"] * 3
    bolt.wait(lambda: bolt.metric(BAD_BATCH_ACKS) == 1)

    scripted.script = Message.ack
    assert bolt.outcomes([bolt.discovered(url) for url in urls(3)]) == ["ack"] * 3
    assert batches(scripted) == [urls(3), urls(3)]


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_an_ack_with_a_blank_unknown_or_repeated_id_settles_nothing(start, scripted, status):
    scripted.script = None
    bolt = start({BATCH_SIZE: 1})
    first, second = (bolt.status(url, status) for url in urls(2))
    message, other = map(bolt.arrival, urls(2))
    for wrong in ("", "batch-999", "999", "batch-", "\N{SUPERSCRIPT TWO}", message.items[0].url):
        message.ack(id=wrong)
    bolt.wait(lambda: bolt.metric(STRAY_ACKS) == 6)
    assert bolt.pending == [first, second]

    message.fail()
    message.ack()
    message.fail()
    bolt.wait(lambda: bolt.metric(STRAY_ACKS) == 8)
    assert (bolt.failed, bolt.pending) == ([first], [second])
    other.ack()
    assert bolt.outcome(second) == "ack"


@pytest.mark.parametrize("status", ["DISCOVERED", "FETCHED"])
def test_an_ack_just_after_the_deadline_does_not_settle_the_replay(start, scripted, status):
    url = "http://a.test/"
    scripted.script = lambda message: message.items[0].url == url or message.ack()
    bolt = start({BATCH_SIZE: 1, ACK_TIMEOUT: 1.5})
    sent = bolt.status(url, status)
    late = bolt.arrival(url)
    bolt.run_for(0.5)
    assert bolt.outcome(bolt.status("http://b.test/", status)) == "ack"  # the stream is alive
    assert bolt.outcome(sent) == "fail"

    replay = bolt.status(url, status)
    retry = bolt.arrival(url, 2)
    late.ack()
    bolt.wait(lambda: bolt.metric(STRAY_ACKS) == 1)
    retry.fail()
    assert bolt.outcome(replay) == "fail"


def test_silence_fails_every_tuple_at_its_deadline_with_no_further_input(start, scripted):
    scripted.script = None
    bolt = start({WINDOW: 10, ACK_TIMEOUT: 1})
    began = time.monotonic()
    sent = [bolt.discovered(url) for url in urls(8)]
    sent += [bolt.fetched(url) for url in urls(4, "b.test")]
    sent += [bolt.page("http://c.test/", urls(3, "c.test"))]
    bolt.wait(lambda: bolt.failed)
    assert time.monotonic() - began >= 1
    assert bolt.outcomes(sent) == ["fail"] * 13

    scripted.script = Message.ack
    assert bolt.outcome(bolt.page("http://c.test/", urls(3, "c.test"))) == "ack"


def test_the_deadline_is_capped_below_the_tuple_timeout(start, scripted):
    scripted.script = None
    bolt = start({TUPLE_TIMEOUT: 1, ACK_TIMEOUT: 60})

    def seconds_to_fail(url):
        began = time.monotonic()
        assert bolt.outcome(bolt.fetched(url)) == "fail"
        seconds = time.monotonic() - began
        assert seconds >= 0.8
        return seconds

    assert any(seconds_to_fail(url) < 1 for url in urls(20))
