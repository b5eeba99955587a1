"""The bolt that fetches and parses: both sets of hooks and counters, and back-pressure."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from frontierbolt.bolts import FetcherBolt, FetchParseBolt, ParserBolt
from frontierbolt.fetch.queues import HostQueues, Turn
from frontierbolt.metrics import read_metrics
from frontierbolt.parse.backlog import BacklogLimit
from frontierbolt.records.worker import FetchedPage
from frontierbolt.runner.topology import crawl_topology
from frontierbolt.testing import BoltHost
from support.sites import Tree, serve
from support.stored import all_records

LOCAL = {"fetcher.server.delay": 0, "frontierbolt.private.allow": ["127.0.0.0/8"]}
JOIN = "frontierbolt.fetch.and.parse"


class Hooked(FetchParseBolt):
    def initialize(self, conf, context):
        self.gate = Path(conf["test.gate"])

    def prepare_request(self, request):
        request.headers["X-Hook"] = "yes"

    def extract(self, page):
        while not self.gate.exists():
            time.sleep(0.01)
        return {"size": len(page.content)}


class Extracting(ParserBolt):
    def extract(self, page):
        return {"own": 1, **super().extract(page)}


class Preparing(FetcherBolt):
    def prepare_request(self, request):
        request.headers["X-Hook"] = "yes"


class PreparingPages(Preparing):
    outputs = ParserBolt.outputs  # as the topology declares them


class Processing(ParserBolt):
    def process(self, tup):
        super().process(tup)


@pytest.fixture
def crawl(tmp_path):
    config = LOCAL | {
        "test.gate": str(tmp_path / "gate"),
        "frontierbolt.pages.dir": str(tmp_path / "pages"),
        "frontierbolt.metrics.dir": str(tmp_path / "metrics"),
    }
    with ExitStack() as stack:
        site = stack.enter_context(serve(Tree(100)))
        yield site, stack.enter_context(BoltHost(Hooked, ["url"], config=config))


def test_it_has_the_hooks_and_counters_of_both_bolts(crawl, tmp_path):
    site, bolt = crawl
    (tmp_path / "gate").touch()
    assert bolt.outcome(bolt.send([f"{site.url}/0"])) == "ack"
    bolt.close()

    url, _, status, outlinks = bolt.emitted[0].values
    assert (url, status, len(outlinks)) == (f"{site.url}/0", "FETCHED", 4)
    assert site.requests[-1].headers["X-Hook"] == "yes"
    assert [record["size"] for record in all_records(tmp_path / "pages")] == [
        len(Tree(100)("/0", {}))
    ]
    metrics = read_metrics(tmp_path / "metrics")
    assert (metrics["fetcher"]["fetched"], metrics["parser"]["records"]) == (1, 1)


@pytest.mark.parametrize(("bolt", "field"), [(Extracting, 1), (PreparingPages, None)])
def test_a_subclass_of_either_bolt_can_do_both_jobs(tmp_path, bolt, field):
    config = LOCAL | {JOIN: True, "frontierbolt.pages.dir": str(tmp_path)}
    with serve(Tree(5)) as site, BoltHost(bolt, ["url"], config=config) as host:
        assert host.outcome(host.send([f"{site.url}/0"])) == "ack"
    assert [(r["status"], r.get("own")) for r in all_records(tmp_path)] == [("FETCHED", field)]
    assert site.requests[-1].headers.get("X-Hook") == (None if field else "yes")
    assert len(host.emitted[0].values[3]) == 4


def test_fetching_waits_for_a_parser_that_is_behind(crawl, tmp_path):
    site, bolt = crawl
    sent = [bolt.send([f"{site.url}/{number}"]) for number in range(100)]
    bolt.wait(lambda: len(site.visits()) >= BacklogLimit().pages)
    bolt.run_for(0.5)
    assert len(site.visits()) <= BacklogLimit().pages + 1

    (tmp_path / "gate").touch()
    assert [bolt.outcome(each) for each in sent] == ["ack"] * 100
    assert site.visits() == dict.fromkeys(Tree(100).urls(site), 1)


@pytest.mark.parametrize(
    ("size", "seconds", "pages"), [(3000, 0.002, 2499), (7_000_000, 0.1, 14), (3000, 0.2, 25)]
)
def test_the_backlog_is_what_fits_in_memory_and_time(size, seconds, pages):
    limit = BacklogLimit()
    for _ in range(300):
        limit.record(size, seconds)
    assert limit.pages == pytest.approx(pages, abs=1)


def test_robots_txt_needs_no_page_slot():
    queues = HostQueues(10, 1, page_slots=lambda: 1)
    first, second = (Turn(host, 0, 99, None) for host in "ab")
    robots = Turn("c", 0, 99, None, is_page=False)
    for turn in first, second, robots:
        queues.add(turn, 0)
    assert list(queues.due(0)) == [first, robots]
    assert queues.count_without_slot(0) == (0, 1)
    queues.finish(first, 1)
    assert list(queues.due(1)) == [second]


def test_a_body_comes_back_from_disk():
    page = FetchedPage("http://a.test/", b"body", {}, "FETCHED")
    page.move_to_disk()
    assert page.take_content() == b"body"


@pytest.mark.parametrize(
    ("classes", "parsers", "together"),
    [
        ((), 1, True),
        ((Extracting,), 1, True),
        ((ParserBolt, Preparing), 1, True),
        ((Hooked,), 1, True),
        ((Hooked, Hooked), 1, True),
        ((), 3, False),
        ((Processing,), 1, False),
        ((Extracting, Preparing), 1, False),
    ],
)
def test_crawl_uses_one_bolt_unless_that_would_change_what_the_user_asked_for(
    classes, parsers, together
):
    specs = {spec.name: spec for spec in crawl_topology(*classes, parsers=parsers).specs}
    joins = json.loads(specs["fetcher"].config).get(JOIN, False)
    emits_pages = "outlinks" in specs["fetcher"].common.streams["default"].output_fields
    assert (joins, emits_pages, "parser" not in specs) == (together,) * 3
    for custom in set(classes) - {ParserBolt}:
        assert any(issubclass(spec.component_cls, custom) for spec in specs.values())
