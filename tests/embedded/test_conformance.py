"""What a client may rely on from any URLFrontier. These run against the reference server too."""

import time

import grpc
import pytest

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from support.frontiers import connect

A1, A2, A3 = (f"http://a.test/{n}" for n in (1, 2, 3))
B1, C1 = "http://b.test/1", "http://c.test/1"
PAST, FUTURE = 1_000_000_000, 9_000_000_000
LONG_LEASE = {"delay_requestable": 600}


def metadata_of(info):
    return {name: list(values.values) for name, values in info.metadata.items()}


def code_of(call, request):
    with pytest.raises(grpc.RpcError) as raised:
        call(request)
    return raised.value.code()


def counters(stats):
    return stats.size, stats.inProcess, stats.counts["completed"], stats.numberOfQueues


def needs_2_6(frontier):
    if not frontier.has_batches:
        pytest.skip("this frontier is older than 2.6")


# Writing


def test_a_discovered_url_is_stored_once_and_keeps_its_first_metadata(frontier):
    assert frontier.discover(A1, metadata={"depth": ["1"], "é": ["x", ""]}) == ["OK"]
    assert frontier.discover(A1, metadata={"depth": ["2"]}) == ["SKIPPED"]

    record = frontier.records()[A1]
    assert metadata_of(record.info) == {"depth": ["1"], "é": ["x", ""]}
    assert record.refetchable_from_date == pytest.approx(time.time(), abs=60)


def test_a_known_url_replaces_the_date_and_all_metadata(frontier):
    frontier.discover(A1, metadata={"old": ["1"]})
    assert frontier.update(A1, FUTURE, metadata={"new": ["2"]}) == "OK"

    record = frontier.records()[A1]
    assert (record.refetchable_from_date, metadata_of(record.info)) == (FUTURE, {"new": ["2"]})


def test_a_completed_url_loses_its_metadata_and_is_not_discovered_again(frontier):
    assert frontier.update(A1, 0, metadata={"depth": ["1"]}) == "OK"
    assert frontier.discover(A1) == ["SKIPPED"]

    record = frontier.records()[A1]
    assert (record.refetchable_from_date, metadata_of(record.info)) == (0, {})
    assert frontier.get() == []


def test_a_record_is_a_crawl_a_key_and_a_url(frontier):
    assert frontier.discover(A1, key="one") + frontier.discover(A1, key="two") == ["OK", "OK"]
    assert frontier.discover(A1.upper(), key="one") == ["OK"]
    with connect(frontier.address) as other:
        assert other.discover(A1, key="one") == ["OK"]
        assert other.stub.DeleteCrawl(pb.DeleteCrawlMessage(value=other.crawl_id)).value == 1
    assert frontier.stats().size == 3


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://A.test:8080/x", "A.test"),
        ("http://a.test?next=http://b.test/", "a.test"),
        ("http://a.test&x", "a.test"),
        ("http://user:secret@a.test/", "user"),
        ("a.test/no-scheme", "a.test"),
    ],
)
def test_a_missing_key_is_cut_from_the_url(frontier, url, key):
    frontier.discover(url)
    assert frontier.queues() == [key]


def test_an_unusable_key_is_skipped(frontier):
    assert frontier.discover("http:///path") == ["SKIPPED"]
    assert frontier.discover(A1, key="k" * 256) == ["SKIPPED"]
    assert frontier.update(A1, PAST, key="😀" * 128) == "SKIPPED"
    assert frontier.discover(A1, key="k" * 255) == ["OK"]
    assert counters(frontier.stats()) == (1, 0, 0, 1)


def test_an_ack_echoes_the_id_or_else_the_url(frontier):
    items = [
        pb.URLItem(ID="write-1", discovered=pb.DiscoveredURLItem(info=frontier.info(A1))),
        pb.URLItem(discovered=pb.DiscoveredURLItem(info=frontier.info(A2))),
        pb.URLItem(known=pb.KnownURLItem(info=frontier.info(A3))),
    ]
    assert {ack.ID for ack in frontier.stub.PutURLs(iter(items))} == {"write-1", A2, A3}


def test_everything_sent_before_a_half_close_is_acked(frontier):
    infos = [frontier.info(f"http://a.test/{n}") for n in range(1500)]
    items = (pb.URLItem(discovered=pb.DiscoveredURLItem(info=info)) for info in infos)

    acks = [(ack.ID, ack.status) for ack in frontier.stub.PutURLs(items)]

    assert sorted(acks) == sorted((info.url, pb.AckMessage.OK) for info in infos)
    assert sorted(frontier.records()) == sorted(info.url for info in infos)


def test_a_batch_gets_a_status_for_each_url_in_order(frontier):
    needs_2_6(frontier)
    frontier.discover(A2)
    urls = [A1, A2, B1, A1, "http:///no-host"]
    batches = [
        pb.DiscoveredBatch(ID="batch-1", items=map(frontier.info, urls)),
        pb.DiscoveredBatch(ID="empty"),
    ]

    acks = {ack.ID: list(ack.statuses) for ack in frontier.stub.PutDiscovered(iter(batches))}

    ok, skipped = pb.AckMessage.OK, pb.AckMessage.SKIPPED
    assert acks == {"batch-1": [ok, skipped, ok, skipped, skipped], "empty": []}
    assert set(frontier.records()) == {A1, A2, B1}


def test_a_message_over_4_mib_ends_its_stream_only(frontier):
    with pytest.raises(grpc.RpcError):
        frontier.discover(A1, metadata={"large": ["x" * 2**22]})
    assert frontier.discover(A1, metadata={"large": ["x" * (2**22 - 1000)]}) == ["OK"]


# Leasing


def test_a_served_url_has_its_key_crawl_and_metadata(frontier):
    frontier.discover(A1, key="queue", metadata={"depth": ["3"]})

    (info,) = frontier.stub.GetURLs(pb.GetParams(crawlID=frontier.crawl_id))

    assert info == frontier.info(A1, "queue", {"depth": ["3"]})


def test_only_due_urls_are_served_and_the_earliest_first(frontier):
    frontier.update(A1, PAST + 1)
    frontier.update(A2, FUTURE)
    frontier.update(A3, PAST)
    assert frontier.lease() == [A3, A1]


def test_a_leased_url_is_withheld_while_the_next_is_served(frontier):
    frontier.discover(A1)
    assert frontier.lease(**LONG_LEASE) == [A1]
    frontier.discover(A2)
    assert frontier.lease(**LONG_LEASE) == [A2]
    assert counters(frontier.stats()) == (2, 2, 0, 1)


def test_a_url_comes_back_when_its_lease_ends(frontier):
    frontier.discover(A1)
    assert frontier.lease(delay_requestable=1) == [A1]
    assert frontier.lease(**LONG_LEASE) == [A1]


def test_a_known_write_ends_the_lease(frontier):
    frontier.discover(A1)
    frontier.lease(**LONG_LEASE)
    frontier.update(A1, PAST)
    assert frontier.stats().inProcess == 0
    assert frontier.lease(**LONG_LEASE) == [A1]


def test_a_queue_at_its_lease_limit_is_skipped(frontier):
    frontier.discover(A1, A2, A3)
    assert frontier.lease(max_urls_per_queue=2, **LONG_LEASE) == [A1, A2]
    frontier.discover(B1)
    assert frontier.lease(max_urls_per_queue=2, **LONG_LEASE) == [B1]
    frontier.update(A1, 0)
    assert frontier.lease(max_urls_per_queue=2, **LONG_LEASE) == [A3]


def test_queues_take_turns_and_only_those_that_yield_count(frontier):
    frontier.update("http://0.test/", FUTURE)
    frontier.discover(A1, B1, C1)
    served = [frontier.get(max_queues=1, **LONG_LEASE) for _ in range(3)]
    assert sorted(served) == [[A1], [B1], [C1]]


def test_one_queue_can_be_asked_for_but_only_within_a_crawl(frontier):
    frontier.discover(A1, B1)
    assert list(frontier.stub.GetURLs(pb.GetParams(key="b.test"))) == []
    assert frontier.get(key="unknown.test") == []
    assert frontier.get(key="b.test") == [B1]


# Looking


def test_stats_count_a_crawl_or_a_queue(frontier):
    frontier.discover(A1, A2, B1)
    frontier.update(A3, FUTURE)
    frontier.update(B1, 0)
    frontier.lease(max_urls_per_queue=1, **LONG_LEASE)

    stats = frontier.stats()
    assert counters(stats) == (3, 1, 1, 2)
    assert (stats.counts["active_queues"], stats.crawlID) == (1, frontier.crawl_id)
    assert counters(frontier.stats("a.test")) == (3, 1, 0, 1)
    assert counters(frontier.stats("b.test")) == (0, 0, 1, 1)
    assert counters(frontier.stats("unknown.test")) == (0, 0, 0, 0)


def test_a_blank_crawl_id_is_the_default_crawl(frontier):
    assert frontier.stub.GetStats(pb.QueueWithinCrawlParams(crawlID=" ")).crawlID == "DEFAULT"


def test_crawls_and_nodes_are_listed(frontier):
    assert frontier.crawl_id not in frontier.stub.ListCrawls(pb.Local()).values
    frontier.discover(A1)
    assert frontier.crawl_id in frontier.stub.ListCrawls(pb.Local()).values
    assert len(frontier.stub.ListNodes(pb.Empty()).values) == 1


def test_drained_and_blocked_queues_are_listed_only_on_request(frontier):
    frontier.discover(A1, B1)
    frontier.update(C1, 0)
    block = pb.BlockQueueParams(crawlID=frontier.crawl_id, key="b.test", time=FUTURE)
    frontier.stub.BlockQueueUntil(block)

    assert frontier.queues() == ["a.test"]
    assert sorted(frontier.queues(include_inactive=True)) == ["a.test", "b.test", "c.test"]


def test_queues_are_listed_in_pages(frontier):
    needs_2_6(frontier)
    frontier.discover(A1, B1, C1)
    first, second = frontier.queues(size=2), frontier.queues(start=2, size=2)
    assert (len(first), sorted(first + second)) == (2, ["a.test", "b.test", "c.test"])


def test_one_url_can_be_looked_up(frontier):
    frontier.update(A1, FUTURE, metadata={"depth": ["1"]})

    def request(url):
        return pb.URLStatusRequest(url=url, crawlID=frontier.crawl_id)

    look_up = frontier.stub.GetURLStatus
    known = look_up(request(A1)).known
    assert (known.refetchable_from_date, metadata_of(known.info)) == (FUTURE, {"depth": ["1"]})
    assert code_of(look_up, request(A2)) is grpc.StatusCode.NOT_FOUND
    assert code_of(look_up, request(B1)) is grpc.StatusCode.NOT_FOUND
    assert code_of(look_up, request("http:///")) is grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, ["http://a.test/100%", "http://a.test/News", "http://b.test/news"]),
        ({"key": "b.test"}, ["http://b.test/news"]),
        ({"key": "unknown.test"}, []),
        ({"filter": "news"}, ["http://b.test/news"]),
        ({"filter": "NEWS", "ignoreCase": True}, ["http://a.test/News", "http://b.test/news"]),
        ({"filter": "%"}, ["http://a.test/100%"]),
    ],
)
def test_urls_are_listed_and_counted_by_queue_and_substring(frontier, params, expected):
    frontier.discover("http://a.test/News", "http://a.test/100%")
    frontier.update("http://b.test/news", 0)

    items = frontier.stub.ListURLs(pb.ListUrlParams(crawlID=frontier.crawl_id, **params))
    count = frontier.stub.CountURLs(pb.CountUrlParams(crawlID=frontier.crawl_id, **params))

    assert sorted(item.known.info.url for item in items) == expected
    assert count.value == len(expected)
    assert frontier.stats().inProcess == 0


def test_urls_are_listed_in_pages_of_100(frontier):
    urls = [f"http://a.test/{n}" for n in range(103)]
    frontier.discover(*urls)

    def page(**params):
        items = frontier.stub.ListURLs(pb.ListUrlParams(crawlID=frontier.crawl_id, **params))
        return [item.known.info.url for item in items]

    pages = [page(), page(start=100, size=2), page(start=102, size=2)]
    assert [len(each) for each in pages] == [100, 2, 1]
    assert sorted(url for each in pages for url in each) == sorted(urls)


# Steering


def test_a_paused_frontier_takes_writes_and_serves_nothing(frontier):
    frontier.stub.SetActive(pb.Active(state=False))
    try:
        assert frontier.discover(A1) == ["OK"]
        assert (frontier.stub.GetActive(pb.Local()).state, frontier.get()) == (False, [])
    finally:
        frontier.stub.SetActive(pb.Active(state=True))
    assert (frontier.stub.GetActive(pb.Local()).state, frontier.get()) == (True, [A1])


def test_a_blocked_queue_is_withheld_until_the_block_is_lifted(frontier):
    def block(key, until):
        params = pb.BlockQueueParams(crawlID=frontier.crawl_id, key=key, time=until)
        frontier.stub.BlockQueueUntil(params)

    frontier.discover(A1)
    block("a.test", FUTURE)
    block("b.test", FUTURE)  # unknown as yet, so this does nothing
    frontier.discover(B1)
    assert frontier.get(**LONG_LEASE) == [B1]
    assert frontier.get(key="a.test") == []
    block("a.test", 0)
    assert frontier.get() == [A1]


def test_a_queue_waits_for_its_own_delay(frontier):
    def set_delay(key, seconds):
        params = pb.QueueDelayParams(crawlID=frontier.crawl_id, key=key, delay_requestable=seconds)
        frontier.stub.SetDelay(params)

    set_delay("b.test", 600)  # unknown as yet, so this does nothing
    frontier.discover(A1, B1)
    set_delay("a.test", 600)
    assert sorted(frontier.get(**LONG_LEASE)) == [A1, B1]
    frontier.discover(A2, "http://b.test/2")
    assert frontier.lease(**LONG_LEASE) == ["http://b.test/2"]
    set_delay("a.test", 0)
    assert frontier.lease() == [A2]


def test_a_queue_stops_at_its_limit_of_completed_urls(frontier):
    needs_2_6(frontier)

    def limit(key, count):
        return pb.CrawlLimitParams(crawlID=frontier.crawl_id, key=key, limit=count)

    frontier.discover(A1)
    frontier.update(A2, 0)
    frontier.stub.SetCrawlLimit(limit("a.test", 1))
    assert frontier.get() == frontier.get(key="a.test") == []
    frontier.stub.SetCrawlLimit(limit("a.test", 0))
    assert frontier.get() == [A1]
    with pytest.raises(grpc.RpcError):
        frontier.stub.SetCrawlLimit(limit("unknown.test", 1))


# Removing


def test_a_deleted_queue_is_forgotten(frontier):
    def delete(key):
        params = pb.QueueWithinCrawlParams(crawlID=frontier.crawl_id, key=key)
        return frontier.stub.DeleteQueue(params).value

    frontier.discover(A1, B1)
    frontier.update(A2, 0)
    frontier.lease(key="a.test", **LONG_LEASE)

    assert (delete("a.test"), delete("a.test"), delete("")) == (2, 0, 0)
    assert counters(frontier.stats()) == (1, 0, 0, 1)
    assert frontier.discover(A2) == ["OK"]


def test_a_deleted_crawl_is_forgotten(frontier):
    frontier.discover(A1, B1)
    frontier.update(A2, 0)

    assert frontier.stub.DeleteCrawl(pb.DeleteCrawlMessage(value=frontier.crawl_id)).value == 3
    assert frontier.crawl_id not in frontier.stub.ListCrawls(pb.Local()).values
    assert (frontier.records(), counters(frontier.stats())) == ({}, (0, 0, 0, 0))


def test_urls_are_purged_by_age(frontier):
    needs_2_6(frontier)

    def purge(**params):
        return frontier.stub.PurgeURLs(pb.PurgeUrlParams(crawlID=frontier.crawl_id, **params)).value

    frontier.discover(A1, B1)
    frontier.update(A2, 0)
    item = frontier.stub.GetURLStatus(pb.URLStatusRequest(url=A1, crawlID=frontier.crawl_id))

    assert item.creation_date == pytest.approx(time.time(), abs=60)
    assert (purge(days=1), purge(key="a.test", days=0)) == (0, 2)
    assert set(frontier.records()) == {B1}
