"""Input that can never be stored is logged, counted and acked, and harms nothing else."""

import pytest

from support.components import urls

REJECTED = "rejected_tuples"
HUGE = "x" * (4 * 1024 * 1024)


@pytest.mark.parametrize(
    "values",
    [
        [None, {}, "FETCHED"],
        ["", {}, "DISCOVERED"],
        [42, {}, "FETCHED"],
        [["http://a.test/"], {}, "DISCOVERED"],
        ["http://a.test/\ud800", {}, "DISCOVERED"],
        ["http://a.test/", {}, "PARSED"],
        ["http://a.test/", {}, None],
        ["http://a.test/", {}, ["FETCHED"]],
        ["http://a.test/" + HUGE, {}, "DISCOVERED"],
        ["http://a.test/", {"_redirTo": HUGE}, "DISCOVERED"],
    ],
    ids=lambda values: ascii(values)[:50],
)
def test_a_hopeless_tuple_is_acked_and_its_neighbours_are_stored(bolt, site, values):
    before, calls = bolt.metric(REJECTED), len(bolt.frontier.calls)
    first, second, page = urls(3, site)
    sent = [bolt.discovered(first), bolt.send(values, "status"), bolt.discovered(second)]
    assert bolt.outcomes([*sent, bolt.fetched(page)]) == ["ack"] * 4
    assert {item.url for item in bolt.frontier.received} == {first, second, page}
    bolt.wait(lambda: bolt.metric(REJECTED) == before + 1)
    assert bolt.frontier.calls[max(calls, 2) :] == []  # no stream was killed


def test_the_cause_is_logged_as_one_short_line(start):
    bolt = start()
    sent = [bolt.status("http://a.test/\n\x1b[2Jforged" + "x" * 100_000, "PARSED")]
    sent += [bolt.status(None, "FETCHED"), bolt.discovered("http://big.test/", {"_redirTo": HUGE})]
    assert bolt.outcomes(sent) == ["ack"] * 3
    bolt.wait(lambda: bolt.logged("PARSED") and bolt.logged("None") and bolt.logged("big.test"))
    assert all(line.isprintable() and len(line) < 2000 for line in bolt.logs)


def test_a_page_whose_metadata_is_too_large_becomes_its_error(bolt, site):
    page, link = urls(2, site)
    assert bolt.outcome(bolt.page(page, [link], {"_redirTo": HUGE})) == "ack"
    assert link in bolt.frontier.stored
    assert bolt.frontier.stored[page].due == 0  # or it would be served after every lease


@pytest.mark.parametrize(
    "link",
    [
        "http://a.test/\ud800",
        "http://\udfff.test/",
        "http://a.test/" + HUGE,
        ["http://a.test/", {"_redirTo": HUGE}],
        "",
        None,
        7,
        [],
        [None, {}],
        {"url": "http://a.test/"},
    ],
    ids=lambda link: ascii(link)[:40],
)
def test_a_hopeless_outlink_is_skipped_and_its_page_is_written(bolt, site, link):
    before = bolt.metric("rejected_outlinks")
    first, second, page = urls(3, site)
    assert bolt.outcome(bolt.page(page, [first, link, second])) == "ack"
    assert [item.url for item in bolt.frontier.received] == [first, second, page]
    bolt.wait(lambda: bolt.metric("rejected_outlinks") == before + 1)


@pytest.mark.parametrize(
    "metadata",
    [
        "text",
        ["a", "list"],
        {"_redirTo": {"nested": "object"}},
        {"_redirTo": [None, 1.5, True, ["nested"]]},
        {"_redirTo": "lone \ud800 surrogate", "frontierbolt.\ud800": "in a name"},
        {"depth": "9" * 5000, "fetch.error.count": "9" * 5000},
        {"depth": float("nan"), "scheduler.delay.mins": "inf"},
        {"frontierbolt.key": "\ud800", "frontierbolt.crawlid": ""},
    ],
    ids=lambda metadata: ascii(metadata)[:40],
)
def test_odd_metadata_never_causes_a_replay_loop(bolt, site, metadata):
    page, link, own = urls(3, site)
    assert bolt.outcome(bolt.page(page, [link, [own, metadata]], metadata, "FETCH_ERROR")) == "ack"
    assert bolt.outcome(bolt.fetched(f"http://{site}/next")) == "ack"


@pytest.mark.parametrize("outlinks", ["http://a.test/", 7, {"http://a.test/": {}}])
def test_outlinks_that_are_no_list_are_not_taken_apart(bolt, site, outlinks):
    assert bolt.outcome(bolt.page(f"http://{site}/", outlinks)) == "ack"
    assert {item.url for item in bolt.frontier.received} <= {f"http://{site}/", "http://a.test/"}


def test_an_item_just_under_the_limit_is_stored(bolt, site):
    metadata = {"_redirTo": [HUGE[:-100_000]]}
    page, link = urls(2, site)
    assert bolt.outcome(bolt.page(page, [[link, metadata]], metadata)) == "ack"
    assert all("_redirTo" in bolt.frontier.stored[url].metadata for url in (page, link))


def test_fields_are_read_by_name_from_any_stream(start, scripted):
    fields = {
        "shuffled": ["status", "url.path", "metadata", "url"],
        "bare": ["url", "status"],
        "foreign": ["word"],
    }
    bolt = start({"topology.tick.tuple.freq.secs": 1}, fields=fields)
    sent = [
        bolt.send(["FETCHED", "ignored", {"depth": 1}, "http://a.test/"], "shuffled"),
        bolt.send(["http://b.test/", "FETCHED"], "bare"),
        bolt.send(["hello"], "foreign"),
        bolt.tick(),
    ]
    assert bolt.outcomes(sent) == ["ack"] * 4
    stored = {url: item.metadata for url, item in scripted.stored.items()}
    assert stored == {"http://a.test/": {"depth": ["1"]}, "http://b.test/": {}}


def test_a_nested_value_costs_a_page_only_that_key(bolt, site):
    page, link = urls(2, site)
    metadata = {"og": {"title": "x"}, "isFeed": "true"}
    assert bolt.outcome(bolt.page(page, [[link, metadata]], metadata)) == "ack"
    stored = bolt.frontier.stored
    assert (stored[page].metadata, stored[page].due > 0) == ({"isFeed": ["true"]}, True)
    assert stored[link].metadata["isFeed"] == ["true"]
