"""StormCrawler's status rules, as seen in what reaches the frontier."""

import time
from datetime import datetime

import pytest

from frontierbolt.testing import ScriptedFrontier
from support.components import BATCH_SIZE, Updater, urls

AS_IS = "status.store.as.is.with.nextfetchdate"
NEVER = "never"


def store(bolt, url, status="FETCHED", metadata=None):
    assert bolt.outcome(bolt.status(url, status, metadata)) == "ack"
    return bolt.frontier.stored[url]


def interval(bolt, url, status="FETCHED", metadata=None):
    """Minutes until the URL is due again."""
    due = store(bolt, url, status, metadata).due
    return round((due - time.time()) / 60) if due else NEVER


@pytest.fixture(scope="module")
def tuned():
    config = {
        BATCH_SIZE: 1,
        "max.fetch.errors": "2",
        "fetchInterval.default": 60,
        "fetchInterval.fetch.error": "5",
        "fetchInterval.error": 600,
        "fetchInterval.isFeed=true": 10,
        "fetchInterval.FETCH_ERROR.isFeed=true": 20,
        "fetchInterval.FETCHED.page.kind=archive": -1,
        "metadata.persist": ["kept", "prefix.*", "discoveryDate", "lastProcessedDate"],
        "metadata.transfer": "topic",
        "partition.url.mode": "byDomain",
        "urlfrontier.crawlid": "my_crawl",
    }
    with ScriptedFrontier() as frontier, Updater(frontier, config) as updater:
        yield updater


@pytest.mark.parametrize(
    ("status", "metadata", "minutes"),
    [
        ("FETCHED", {}, 1440),
        ("redirection", {}, 1440),
        ("Fetch_Error", {}, 120),
        ("ERROR", {}, NEVER),
        ("FETCHED", {"scheduler.delay.mins": ["7"]}, 7),
        ("ERROR", {"scheduler.delay.mins": 7}, 7),
        ("FETCHED", {"scheduler.delay.mins": "-1"}, NEVER),
        ("FETCHED", {"scheduler.delay.mins": "soon"}, 1440),
        ("FETCHED", {"scheduler.delay.mins": "nan"}, 1440),
        ("FETCHED", {AS_IS: "next Tuesday"}, 1440),
    ],
)
def test_default_intervals(bolt, site, status, metadata, minutes):
    assert interval(bolt, f"http://{site}/", status, metadata) == minutes


@pytest.mark.parametrize(
    ("status", "metadata", "minutes"),
    [
        ("FETCHED", {}, 60),
        ("FETCH_ERROR", {}, 5),
        ("FETCH_ERROR", {"fetch.error.count": "1"}, 600),
        ("FETCHED", {"isFeed": ["no", "true"]}, 10),
        ("ERROR", {"isFeed": "true"}, 10),
        ("FETCH_ERROR", {"isFeed": "true"}, 20),
        ("FETCHED", {"isfeed": "true"}, 10),
        ("FETCHED", {"isFeed": "true", "scheduler.delay.mins": "3"}, 3),
        ("FETCHED", {"page.kind": "archive"}, NEVER),
        ("REDIRECTION", {"page.kind": "archive"}, 60),
    ],
)
def test_custom_intervals(tuned, site, status, metadata, minutes):
    assert interval(tuned, f"http://{site}/", status, metadata) == minutes


def test_an_unparsable_delay_or_date_is_logged(start):
    bolt = start()
    store(bolt, "http://a.test/", metadata={"scheduler.delay.mins": "soon"})
    store(bolt, "http://a.test/", metadata={AS_IS: "next Tuesday"})
    bolt.wait(lambda: bolt.logged("scheduler.delay.mins", "soon"))


@pytest.mark.parametrize(
    ("metadata", "due"),
    [
        (
            {"scheduler.delay.mins": "1e300"},
            9_999_999_999,
        ),  # more digits stall the reference server
        ({AS_IS: "9999-01-01T00:00:00Z"}, 9_999_999_999),
        ({AS_IS: "1960-01-01T00:00:00Z"}, 1),  # 0 would mean never
    ],
)
def test_dates_stay_within_what_a_frontier_can_hold(bolt, site, metadata, due):
    assert store(bolt, f"http://{site}/", metadata=metadata).due == due


def test_a_date_given_as_is_bypasses_the_rules(bolt, site):
    metadata = {AS_IS: "2040-01-02T03:04:05Z", "fetch.error.count": "2", "dropped": "x"}
    item = store(bolt, f"http://{site}/", "FETCH_ERROR", metadata)
    assert item.due == datetime.fromisoformat(metadata[AS_IS]).timestamp()
    assert item.metadata == {"fetch.error.count": ["2"]}
    assert bolt.on("deletion") == []


def test_dates_are_rounded_to_the_nearest_unit(start):
    bolt = start({"status.updater.unit.round.date": "HOUR"})
    for minutes in (100, 120, 140):
        before = time.time()
        due = store(bolt, "http://a.test/", metadata={"scheduler.delay.mins": minutes}).due
        assert due % 3600 == 0
        assert before - 1800 <= due - minutes * 60 <= time.time() + 1800


def test_the_third_fetch_error_in_a_row_is_final(bolt, site):
    url = f"http://{site}/"
    first = store(bolt, url, "FETCH_ERROR", {"fetch.error.count": "not a number"})
    second = store(bolt, url, "FETCH_ERROR", first.metadata)
    assert [item.metadata["fetch.error.count"] for item in (first, second)] == [["1"], ["2"]]
    assert bolt.on("deletion") == []

    third = store(bolt, url, "FETCH_ERROR", second.metadata)
    assert (third.due, third.metadata) == (0, {"error.cause": ["maxFetchErrors"]})
    assert [values[0] for values in bolt.on("deletion")] == [url]


@pytest.mark.parametrize("status", ["FETCHED", "REDIRECTION"])
def test_success_clears_past_errors(bolt, site, status):
    metadata = {"fetch.error.count": 2, "error.cause": "x", "error.source": "y", "_redirTo": "/z"}
    assert store(bolt, f"http://{site}/", status, metadata).metadata == {"_redirTo": ["/z"]}


def test_only_listed_metadata_is_stored_in_any_of_its_forms(bolt, site):
    metadata = {
        "depth": 3,
        "url.path": ["http://x.test/", "http://y.test/é☃"],
        "isSitemap": "true",
        "isFeed": None,
        "_redirto": "/lower-cased/by/Java",
        "protocol.etag": ["dropped"],
    }
    assert store(bolt, f"http://{site}/", metadata=metadata).metadata == {
        "depth": ["3"],
        "url.path": ["http://x.test/", "http://y.test/é☃"],
        "isSitemap": ["true"],
        "_redirTo": ["/lower-cased/by/Java"],
    }
    assert bolt.outcome(bolt.send([f"http://{site}/", None, "FETCHED"], "status")) == "ack"
    assert bolt.frontier.stored[f"http://{site}/"].metadata == {}


@pytest.mark.parametrize(
    ("status", "stamp"), [("DISCOVERED", "discoveryDate"), ("FETCHED", "lastProcessedDate")]
)
def test_a_persist_list_replaces_the_default(tuned, site, status, stamp):
    metadata = {"kept": "1", "prefix.a": "2", "prefixed": "3", "topic": "4", "isSitemap": "true"}
    stored = dict(store(tuned, f"http://{site}/", status, metadata).metadata)
    [date] = stored.pop(stamp)
    assert stored == {"kept": ["1"], "prefix.a": ["2"], "topic": ["4"]}
    assert date.endswith("Z")
    assert datetime.fromisoformat(date).timestamp() == pytest.approx(time.time(), abs=60)


def test_outlinks_inherit_by_the_transfer_rules(tuned, site):
    page, plain, own = urls(3, site)
    metadata = {
        "topic": "cats",
        "kept": "for the page alone",
        "depth": "2",
        "max.depth": "9",
        "url.path": ["http://seed.test/"],
        "frontierbolt.scope": site,
    }
    links = [plain, [own, {"topic": "dogs", "depth": 2, "kept": "own", "unlisted": "x"}]]
    assert tuned.outcome(tuned.page(page, links, metadata)) == "ack"
    stored = {url: dict(tuned.frontier.stored[url].metadata) for url in (plain, own)}
    assert stored[plain].pop("discoveryDate") and stored[own].pop("discoveryDate")
    assert stored[plain] == {
        "topic": ["cats"],
        "depth": ["3"],
        "max.depth": ["9"],
        "url.path": ["http://seed.test/", page],
        "frontierbolt.scope": [site],
    }
    assert stored[own] == stored[plain] | {"topic": ["dogs"], "depth": ["2"], "kept": ["own"]}
    assert tuned.frontier.stored[page].metadata["url.path"] == ["http://seed.test/"]


def test_tracking_can_be_turned_off(start, scripted):
    bolt = start({"metadata.track.path": "false", "metadata.track.depth": False})
    assert bolt.outcome(bolt.page("http://a.test/", urls(1), {"depth": "1"})) == "ack"
    assert [item.metadata for item in scripted.received] == [{}, {}]


def test_the_adaptive_scheduler_copes_without_a_status_code(start):
    bolt = start({"scheduler.class": "org.apache.stormcrawler.persistence.AdaptiveScheduler"})
    url, seen = "http://a.test/", {"fetchInterval": "1000", "signatureOld": "a"}
    assert interval(bolt, url) == 1440
    assert interval(bolt, url, metadata=seen | {"signature": "a"}) == 1500
    assert interval(bolt, url, metadata=seen | {"signature": "b"}) == 530
    assert interval(bolt, url, metadata=seen | {"fetch.statusCode": 304}) == 1500


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("http://user:pw@WWW.Example.test:8080/a?b#c", "WWW.Example.test"),
        ("http://example.test?next=http://other.test/", "example.test"),
        ("https://[2001:DB8::1]:443/", "[2001:DB8::1]"),
        ("http://under_score.test/a_b", "under%5fscore.test"),
        ("not a URL", "%5fDEFAULT%5f"),
    ],
)
def test_the_key_is_the_host_as_written(bolt, url, key):
    item = store(bolt, url)
    assert (item.key, item.crawl_id) == (key, "DEFAULT")
    assert bolt.outcome(bolt.page("http://keys.test/", [f"{url}-link"])) == "ack"
    assert bolt.frontier.stored[f"{url}-link"].key == key


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("http://a.b.example.co.uk/", "example.co.uk"),
        ("http://www.example.org:81/", "example.org"),
        ("http://192.0.2.1/", "192.0.2.1"),
    ],
)
def test_keys_by_domain(tuned, url, key):
    item = store(tuned, url)
    assert (item.key, item.crawl_id) == (key, "my%5fcrawl")


def test_keys_by_ip_come_from_metadata_and_never_from_dns(start, scripted):
    bolt = start({"partition.url.mode": "byIP"})
    assert store(bolt, "http://localhost/").key == "localhost"
    links = ["http://b.test/", ["http://c.test/", {"ip": "192.0.2.3"}]]
    assert bolt.outcome(bolt.page("http://a.test/", links, {"ip": "192.0.2.1"})) == "ack"
    assert [item.key for item in scripted.received[1:]] == ["b.test", "192.0.2.3", "192.0.2.1"]


def test_a_status_goes_back_to_the_queue_and_crawl_that_served_it(bolt, site):
    page, link = urls(2, site)
    served = {"frontierbolt.key": "a%5fqueue", "frontierbolt.crawlid": "a%5fcrawl"}
    assert bolt.outcome(bolt.page(page, [link], served)) == "ack"
    stored = bolt.frontier.stored
    assert (stored[page].key, stored[page].crawl_id) == ("a%5fqueue", "a%5fcrawl")
    assert (stored[link].key, stored[link].crawl_id) == (site, "a%5fcrawl")
    assert not served.keys() & {*stored[page].metadata, *stored[link].metadata}


def test_queue_has_the_plain_key_and_the_stored_metadata(bolt):
    url = "http://queue_stream.test/"
    sent = [bolt.discovered(url, {"depth": 1, "dropped": "x"}), bolt.discovered(url)]
    sent.append(bolt.page(url, urls(3, "queue.test"), {"depth": 2}))
    assert bolt.outcomes(sent) == ["ack"] * 3
    assert bolt.outcome(bolt.discovered(url)) == "ack"
    assert bolt.on("queue") == [  # nothing for the duplicate, the outlinks or the cache hit
        ["queue_stream.test", {"depth": ["1"]}],
        ["queue_stream.test", {"depth": ["2"]}],
    ]
    assert all(emission.anchors == () for emission in bolt.emitted)


def test_queue_can_be_limited_to_pauses_and_to_queues_that_have_had_a_delay(start):
    only_pauses = {"frontierbolt.updater.queue.pauses.only": True}
    bolt = start(only_pauses | {"metadata.persist": ["robots.crawl.delay"]})
    sent = [
        bolt.discovered("http://quiet.test/1"),
        bolt.fetched("http://quiet.test/2"),
        bolt.fetched("http://paused.test/", {"frontierbolt.blocked.until": "5"}),
        bolt.fetched("http://slow.test/1", {"robots.crawl.delay": "60"}),
        bolt.fetched("http://slow.test/2"),
    ]
    assert bolt.outcomes(sent) == ["ack"] * 5
    assert [key for key, _ in bolt.on("queue")] == ["paused.test", "slow.test", "slow.test"]


def test_deletion_has_unfiltered_metadata(bolt, site):
    store(bolt, f"http://{site}/", "ERROR", {"not.stored": "x"})
    [(url, metadata)] = bolt.on("deletion")
    assert (url, metadata["not.stored"]) == (f"http://{site}/", ["x"])
    assert all(emission.anchors == () for emission in bolt.emitted)


@pytest.mark.parametrize("subscribed", [[], ["deletion"]])
def test_a_stream_that_nothing_reads_gets_no_tuples(start, subscribed):
    bolt = start(subscribed=subscribed)
    store(bolt, "http://a.test/", "ERROR")
    assert [emission.stream for emission in bolt.emitted] == subscribed
