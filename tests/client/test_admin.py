"""Listing and control against frontiers that behave as the reference server does."""

import contextlib

import grpc
import pytest

from frontierbolt.client.admin import Admin
from frontierbolt.client.listing import IncompleteListingError, list_queue
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded import EmbeddedFrontier
from frontierbolt.embedded.service import FrontierService
from frontierbolt.errors import SettingsError
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.testing import WorkerDied
from support.commands import at, dead_address, needs_listing, run
from support.components import Spout
from support.frontiers import connect

URLS = [f"http://a.test/{n}" for n in range(10, 40)]


def admin_at(*addresses, crawl_id=None):
    return Admin(FrontierSettings(address=addresses, crawl_id=crawl_id))


def listed(read_from, count):
    def items(start):
        return [pb.URLItem(known={"info": {"url": url}}) for url in read_from(start)]

    return [item.known.info.url for item in list_queue("a.test", items, count)]


def test_a_listing_that_is_cut_short_is_resumed():
    lengths = iter([7, 0, 0, 1, 30])
    assert listed(lambda start: URLS[start:][: next(lengths)], lambda: 30) == URLS


def test_a_queue_that_keeps_growing_gives_every_url_that_it_began_with():
    queue = list(URLS)

    def read_from(start):
        queue.insert(0, f"http://a.test/0{len(queue)}")
        answer = queue[start:][:10]
        queue.insert(0, f"http://a.test/0{len(queue)}")
        return answer

    urls = listed(read_from, lambda: len(queue))
    assert set(urls) >= set(URLS)
    assert len(urls) == len(set(urls))


def test_repeated_urls_do_not_hide_missing_ones():
    answers = iter([URLS[:20] * 2, URLS])
    assert listed(lambda start: next(answers)[start:], lambda: 30) == URLS


def test_a_listing_that_cannot_be_finished_raises():
    with pytest.raises(IncompleteListingError, match="29 of 30 URLs in the queue"):
        listed(lambda start: URLS[start:29], lambda: 30)


@pytest.fixture
def truncating(monkeypatch, no_bulk_service):
    """Make the embedded frontier end each listing after two URLs, and never reach a sixth."""
    list_urls = FrontierService.ListURLs

    async def truncated(self, request, context):
        request.size = 2
        if request.start < 5:
            await list_urls(self, request, context)

    monkeypatch.setattr(FrontierService, "ListURLs", truncated)


def test_list_gives_every_url_or_exits_1(truncating, embedded_frontier):
    embedded_frontier.discover(*URLS[:5])
    assert run("list", *at(embedded_frontier)).stdout.split() == URLS[:5]
    embedded_frontier.discover(*URLS)
    for command in ["list", "--json"], ["stats", "--exact"]:
        assert "incomplete" in run(*command, *at(embedded_frontier), code=1).stderr


def test_names_that_another_client_did_not_escape_are_found(frontier):
    needs_listing(frontier)
    frontier.discover("http://a_b.test/theirs", key="a_b.test")
    frontier.discover("http://a_b.test/ours", key="a%5fb.test")
    with admin_at(frontier.address, crawl_id=frontier.crawl_id) as admin:
        assert sorted(stored.url[16:] for stored in admin.urls()) == ["ours", "theirs"]
        assert admin.stats("a_b.test").scheduled == 2
        assert admin.find("http://a_b.test/theirs", "a_b.test")
        admin.block("a_b.test", 4_000_000_000)
        assert admin.queues(servable=True) == []


def test_a_crawl_id_that_another_client_did_not_escape_is_found(embedded_frontier):
    embedded_frontier.crawl_id = "my_crawl"
    embedded_frontier.discover(URLS[0])
    with admin_at(embedded_frontier.address, crawl_id="my_crawl") as admin:
        assert [stored.url for stored in admin.urls()] == URLS[:1]


class Shards:
    """Two embedded frontiers that report `names` as their nodes, and forward nothing."""

    def __init__(self):
        self.version = "2.5"
        self.nodes = []
        self.names = []

    def active(self):
        return [node.stub.GetActive(pb.Local()).state for node in self.nodes]


@pytest.fixture
def shards(monkeypatch, tmp_path):
    shards = Shards()

    async def list_nodes(self, request, context):
        return pb.StringList(values=shards.names)

    async def purge_urls(self, request, context):
        if shards.version == "2.5":
            await context.abort(grpc.StatusCode.UNIMPLEMENTED, "Method not found")
        return pb.Long()

    monkeypatch.setattr(FrontierService, "ListNodes", list_nodes)
    monkeypatch.setattr(FrontierService, "PurgeURLs", purge_urls)
    with contextlib.ExitStack() as stack:
        for name in "ab":
            server = stack.enter_context(EmbeddedFrontier(tmp_path / name, queue_delay=0))
            shards.nodes.append(stack.enter_context(connect(server.address, "DEFAULT")))
            shards.names.append(server.address)
        yield shards


def test_crawl_and_the_spout_refuse_one_address_of_several(shards, tmp_path):
    given, missing = shards.nodes
    given.discover(URLS[0])
    refusal = run("crawl", "--frontier", given.address, "--dir", tmp_path / "crawl", code=2).stderr
    assert f"lacks {missing.address}" in refusal
    with pytest.raises(WorkerDied, match=f"lacks {missing.address}") as died, Spout(given) as spout:
        spout.take(1)
    assert "Traceback" not in str(died.value)
    assert given.stats().inProcess == 0


def test_two_independent_frontiers_are_not_taken_for_one(shards):
    shards.names = ["localhost:7071"]  # as each of two containers calls itself
    first, second = shards.nodes
    both = [first.address, second.address]
    refusal = run("inject", URLS[0], "--frontier", ",".join(both), code=2).stderr
    assert "are not the nodes of one sharded frontier" in refusal
    assert first.stats().size == second.stats().size == 0
    with (
        pytest.raises(WorkerDied, match="not the nodes of one"),
        Spout(first, {"urlfrontier.address": both}, task_count=2) as spout,
    ):
        spout.take(1)


@pytest.mark.parametrize("count", [1, 2])
def test_nodes_may_report_other_names_than_their_addresses(shards, count):
    shards.names = ["inside-1:7071", "inside-2:7071"][:count]
    with admin_at(*(node.address for node in shards.nodes[:count])) as admin:
        admin.require_all_nodes()
        admin.set_active(False)
    assert shards.active() == [False, count == 1]


def test_a_pause_through_one_node_of_version_2_5_reaches_every_node(shards):
    shards.nodes[1].discover(URLS[0])
    with admin_at(shards.nodes[0].address) as admin:
        admin.set_active(False)
        admin.block("a.test", 4_000_000_000)
    assert shards.active() == [False, False]
    assert shards.nodes[1].queues() == []


def test_only_version_2_5_needs_every_node_to_be_reachable(shards):
    with dead_address() as hidden:
        shards.names[1] = hidden
        with admin_at(shards.nodes[0].address) as admin:
            with pytest.raises(SettingsError, match=hidden):
                admin.set_active(False)
            assert shards.active() == [True, True]
            shards.version = "2.6"
            admin.set_active(False)
    assert not shards.active()[0]


@pytest.fixture
def unanswered_lookups(monkeypatch):
    """Make the embedded frontier time out on GetURLStatus, and list the URLs asked for."""
    asked = []

    async def time_out(self, request, context):
        asked.append(request.url)
        await context.abort(grpc.StatusCode.DEADLINE_EXCEEDED, "")

    monkeypatch.setattr(FrontierService, "GetURLStatus", time_out)
    return asked


def test_the_spout_waits_for_one_unanswered_lookup_not_for_each(
    unanswered_lookups, embedded_frontier
):
    embedded_frontier.discover(*URLS[:5])
    with Spout(embedded_frontier, {"frontierbolt.max.pages": 5}) as spout:
        emissions = spout.take(5)
        spout.deactivate()
        for emission in emissions:
            spout.ack(emission.id)
        spout.activate()
        spout.wait(lambda: spout.metric("limit_reached"))
    assert len(unanswered_lookups) == 1
