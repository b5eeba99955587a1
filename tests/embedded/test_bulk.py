"""The embedded frontier's bulk service, and its clients with and without it."""

import grpc
import pytest

from frontierbolt.client import bulk
from frontierbolt.client.admin import Admin, QueueStats
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.settings.frontier import FrontierSettings
from support.components import Spout, Updater, urls

OK, SKIPPED = pb.AckMessage.OK, pb.AckMessage.SKIPPED
FAR = 4_000_000_000
LARGE = {"text": ["x" * 3_000_000]}


@pytest.fixture
def channel(embedded_frontier):
    with grpc.insecure_channel(embedded_frontier.address, [("grpc.enable_http_proxy", 0)]) as ours:
        yield ours


def put(channel, call, messages):
    frames = bulk.frames(message.SerializeToString() for message in messages)
    answers = channel.stream_stream(bulk.method(call), None, bulk.decode_answers)(frames)
    return [answer for frame in answers for answer in frame]


def admin_of(frontier):
    return Admin(FrontierSettings(address=(frontier.address,), crawl_id=frontier.crawl_id))


def test_a_large_message_gets_a_frame_of_its_own():
    large = b"x" * 3_000_000
    frames = bulk.frames([b"a", b"b", large, b"c", b"d"])
    assert list(map(bulk.decode_messages, frames)) == [[b"a", b"b"], [large], [b"c", b"d"]]


def test_large_items_are_stored_and_served_beside_small_ones(embedded_frontier, channel):
    sizes = zip(urls(5), [{}, LARGE, LARGE, {}, {}], strict=True)
    infos = [embedded_frontier.info(url, "a.test", metadata) for url, metadata in sizes]
    items = [pb.URLItem(discovered={"info": info}) for info in infos]
    assert put(channel, "PutURLs", items) == [(url, [OK]) for url in urls(5)]

    get = channel.unary_stream(bulk.method("GetURLs"), None, bulk.decode_messages)
    frames = get(pb.GetParams(crawlID=embedded_frontier.crawl_id).SerializeToString())
    assert [pb.URLInfo.FromString(message) for frame in frames for message in frame] == infos


def test_each_batch_of_a_frame_gets_its_own_statuses(embedded_frontier, channel):
    a, b, c = map(embedded_frontier.info, urls(3))
    unusable = embedded_frontier.info("http://b.test/", key="k" * 256)
    batches = {"1": [a, a, b], "empty": [], "3": [unusable, c, b]}
    messages = [pb.DiscoveredBatch(ID=id, items=items) for id, items in batches.items()]
    assert put(channel, "PutDiscovered", messages) == [
        ("1", [OK, SKIPPED, OK]),
        ("empty", []),
        ("3", [SKIPPED, OK, SKIPPED]),
    ]


def test_the_updater_writes_and_the_spout_reads(either_frontier):
    with Updater(either_frontier, {"fetchInterval.default": -1}) as updater:
        assert updater.outcome(updater.page("http://a.test/page", urls(5))) == "ack"
    stats = either_frontier.stats()
    assert (stats.size, stats.counts["completed"]) == (5, 1)
    with Spout(either_frontier) as spout:
        spout.take(5)
        assert sorted(spout.urls) == urls(5)


def test_urls_are_listed_under_both_spellings_of_a_name(either_frontier):
    either_frontier.update("http://a_b.test/1", FAR, "a_b.test", LARGE)
    either_frontier.update("http://a_b.test/2", 0, "a%5fb.test")
    either_frontier.update("http://c.test/", 7)
    with admin_of(either_frontier) as admin:
        everything = sorted((s.url, s.key, s.due, s.metadata) for s in admin.urls())
        assert everything == [
            ("http://a_b.test/1", "a_b.test", FAR, LARGE),
            ("http://a_b.test/2", "a_b.test", 0, {}),
            ("http://c.test/", "c.test", 7, {}),
        ]
        assert sorted(s.due for s in admin.urls(["a_b.test", "missing.test"])) == [0, FAR]
        assert list(admin.urls([])) == []
        assert sorted(s.due for s in admin.scheduled_urls(sample=5)) == [7, FAR]
        assert admin.next_due() == 7
        assert admin.queue_stats()[0] == QueueStats("a_b.test", scheduled=1, completed=1)


def test_the_counters_of_many_queues(either_frontier):
    hosts = [f"{n}.test" for n in range(10, 50)]
    either_frontier.discover(*(f"http://{host}/" for host in hosts), *urls(3))
    either_frontier.update("http://done.test/", 0)
    with admin_of(either_frontier) as admin:
        admin.block("a.test", FAR)
        admin.block("done.test", FAR)
        longest = QueueStats("a.test", scheduled=3, blocked=True)
        short = [QueueStats(host, scheduled=1) for host in hosts]
        assert admin.queue_stats() == [*short, longest, QueueStats("done.test", completed=1)]
        assert admin.longest_queues() == [longest, *short]
        assert admin.longest_queues(1) == [longest]
