"""IndexerBolt and the parser's `records` stream as real processes, and docs/indexing.md."""

import importlib
import json
import re
import sqlite3
import threading
import time
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from streamparse import Grouping, Stream, Topology

from frontierbolt.bolts import FetcherBolt, IndexerBolt, ParserBolt, StatusUpdaterBolt
from frontierbolt.crashes import guard
from frontierbolt.metrics import read_metrics
from frontierbolt.records import stream
from frontierbolt.spouts import FrontierSpout
from frontierbolt.testing import BoltHost, WorkerDied
from support.parsing import FIELDS, SITE, anchors, fetch, read

MANUAL = (Path(__file__).parents[2] / "docs/indexing.md").read_text()
SIZE, WAIT = "frontierbolt.indexer.batch.size", "frontierbolt.indexer.batch.wait.secs"
TIMEOUT = "topology.message.timeout.secs"
NO_ANSWER = {"fetch.statusCode": []}
TIMED_OUT = {"frontierbolt.cause": ["timeout"], **NO_ANSWER}
VALIDATORS = {"protocol.etag": ['"1"'], "protocol.last-modified": ["x"], "last-modified": ["y"]}


class Journal(IndexerBolt):
    """Writes a line for each batch. Files in its folder make it block or fail."""

    permanent_errors = (UnicodeError,)

    def initialize(self, conf, context):
        self.folder = Path(conf["folder"])

    def store(self, records, gone):
        while (self.folder / "hold").exists():
            (self.folder / "held").touch()
            time.sleep(0.01)
        if (self.folder / "down").exists():
            raise ConnectionError("the store is down\nforged line")
        titles = {record.pop("url"): record["title"] for record in records}
        if "refuse" in titles.values() or any("never" in record["url"] for record in gone):
            raise UnicodeError("a NUL")
        with (self.folder / "journal").open("a") as file:
            print(json.dumps([titles, [record["url"] for record in gone]]), file=file)

    def cleanup(self):
        threads = [threading.Thread(target=self.count_often) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def count_often(self):
        for _ in range(20_000):
            self.count("own")


class Hangs(Journal):
    def run(self):
        guard._MIN_TIMEOUT_SECONDS = 0
        super().run()

    def store(self, records, gone):
        time.sleep(4)


class Async(IndexerBolt):
    async def store(self, records, gone):
        pass


class ListsErrors(Journal):
    permanent_errors = [ValueError]


class OddFields(ParserBolt):
    # BoltHost declares `outputs` alone, where a topology declares what `spec` returns.
    outputs = (*ParserBolt.outputs, Stream(stream.FIELDS, "records"))

    def open_sinks(self):
        return []

    def extract(self, page):
        nested = []
        for _ in range(150):
            nested = [nested]
        plain = [date(2026, 1, 2), Decimal("1.10"), {3}, float("nan"), {1: "\ud800"}]
        values = {"plain": plain, "object": object(), "nested": nested, "long": 10**5000}
        return {"odd": values[page.record["title"]]}


class OwnOutputs(ParserBolt):
    outputs = ["url", "metadata", "status", "outlinks"]


def page(name, title="Title", content="", **options):
    """Return the parser's tuple for a page."""
    result = read(f"<title>{title}</title>{content}", url=f"{SITE}/{name}", **options)
    values = [result.page.url, result.page.metadata, result.status.value, list(result.followed)]
    return [*values, stream.record_of(result)]


def answered(code, name, status, **metadata):
    return page(name, status=status, metadata={"fetch.statusCode": [str(code)], **metadata})


def host(folder, config=None, component=Journal, fields=stream.FIELDS, **options):
    usual = {"folder": str(folder), "frontierbolt.metrics.dir": str(folder), WAIT: 0}
    return BoltHost(component, fields, config=usual | (config or {}), **options)


def journal(folder):
    return [json.loads(line) for line in (folder / "journal").read_text().splitlines()]


def outcomes(bolt, tuples):
    return [bolt.outcome(each) for each in [bolt.send(values) for values in tuples]]


def example(words):
    (block,) = (b for b in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if words in b)
    return block


@pytest.fixture
def documented(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def load(name):
        (tmp_path / f"indexing_{name}.py").write_text(example(f"class {name}("))
        importlib.invalidate_caches()
        return getattr(importlib.import_module(f"indexing_{name}"), name)

    return load


def test_a_page_is_emitted_only_once_it_is_stored_and_a_slow_store_stops_the_intake(tmp_path):
    (tmp_path / "hold").touch()
    pages = [page(number, content="word " * 10_000) for number in range(30)]
    config = {SIZE: 3, WAIT: 20, "topology.subprocess.timeout.secs": 2}
    with host(tmp_path, config) as bolt:
        ids = [bolt.send(values) for values in pages]
        bolt.wait((tmp_path / "held").exists)
        bolt.run_for(2.5)
        assert (bolt.emitted, bolt.acked) == ([], [])
        assert bolt.backlog > 10
        (tmp_path / "hold").unlink()
        assert bolt.outcome(ids[-1]) == "ack"

    assert bolt.acked == ids
    assert [(each.values, each.anchors) for each in bolt.emitted] == [
        (values[:4], (tuple_id,)) for values, tuple_id in zip(pages, ids, strict=True)
    ]
    assert [len(titles) for titles, _ in journal(tmp_path)] == [3] * 10
    counters = read_metrics(tmp_path)["indexer"]
    assert (counters["pages_stored"], counters["own"]) == (30, 80_000)


def test_each_kind_of_page_is_stored_removed_or_passed_on(tmp_path):
    gone = [
        answered(404, "404", "ERROR"),
        answered(301, "moved", "REDIRECTION", _redirTo=["/new"]),
        answered(410, "410", "ERROR", **VALIDATORS),
        page("banned", status="ERROR", metadata={"frontierbolt.cause": ["robots"], **NO_ANSWER}),
        page("noindex", content='<meta name="robots" content="noindex">'),
        page("refresh", content='<meta http-equiv="refresh" content="0; url=/new">'),
    ]
    passed_on = [answered(304, "same", "FETCHED", **VALIDATORS), answered(500, "x", "FETCH_ERROR")]
    last = {"fetch.error.count": ["2"]}
    passed_on += [
        answered(500, "broken", "FETCH_ERROR", **last, **VALIDATORS),
        answered(403, "forbidden", "FETCH_ERROR", **last),
        page("slow", status="FETCH_ERROR", metadata={**TIMED_OUT, **last}),
        page("bug", extract=lambda page: 1 / 0),
    ]
    twice = [page("a", "Old"), page("a", "New"), page("404"), answered(404, "back", "ERROR")]
    tuples = [*twice, *passed_on, *gone, page("back")]
    with host(tmp_path, {SIZE: 11, WAIT: 20}) as bolt:
        assert outcomes(bolt, tuples) == ["ack"] * 17
        assert bolt.outcome(bolt.send([SITE, {}, "FETCHED", [], "not a record"])) == "ack"

    ((titles, removed),) = journal(tmp_path)
    assert titles == {f"{SITE}/a": "New", f"{SITE}/back": "Title"}
    assert removed == [values[0] for values in gone]
    emitted = {each.values[0]: each.values for each in bolt.emitted}
    assert len(bolt.emitted) == 17
    assert [emitted[values[0]] for values in passed_on] == [values[:4] for values in passed_on]
    assert read_metrics(tmp_path)["indexer"]["pages_failed"] == 4
    _, metadata, status, _ = emitted[f"{SITE}/410"]
    assert status == "ERROR"
    assert not metadata.keys() & VALIDATORS.keys()  # or a 304 would keep it out of the index


def test_a_refused_record_alone_is_an_error_and_its_old_version_is_removed(tmp_path):
    pages = [page(number) for number in range(8)]
    pages[2] = page("bad", "refuse", anchors("/next"), metadata=VALIDATORS)
    pages[7] = page("never", "refuse")
    with host(tmp_path, {SIZE: 8, WAIT: 0.3}) as bolt:
        assert outcomes(bolt, pages) == ["ack"] * 8

    errors = [each.values for each in bolt.emitted if each.values[2] == "ERROR"]
    assert [values[0] for values in errors] == [f"{SITE}/bad", f"{SITE}/never"]
    _, metadata, _, outlinks = errors[0]
    assert (metadata["error.cause"], outlinks) == (["UnicodeError: a NUL"], [f"{SITE}/next"])
    assert "protocol.etag" not in metadata
    assert sum(len(titles) for titles, _ in journal(tmp_path)) == 6
    assert [url for _, gone in journal(tmp_path) for url in gone] == [f"{SITE}/bad"]
    assert read_metrics(tmp_path)["indexer"]["pages_refused"] == 2


def test_an_outage_replays_pages_after_a_delay_and_does_not_stop_the_intake(tmp_path):
    down, hold = tmp_path / "down", tmp_path / "hold"
    down.touch()
    with host(tmp_path, {SIZE: 1}) as bolt:
        sent_at = time.monotonic()
        first = bolt.send(page("first"))
        bolt.wait(lambda: any("the store is down" in line for line in bolt.logs))
        hold.touch()  # the next call is slow to fail
        ids = [bolt.send(page(number)) for number in range(10)]
        assert bolt.outcome(first) == "fail"
        assert time.monotonic() - sent_at > 1.9
        assert [bolt.outcome(each) for each in ids[2:]] == ["fail"] * 8
        assert bolt.emitted == []

        down.unlink()
        hold.unlink()
        assert [bolt.outcome(each) for each in ids[:2]] == ["ack"] * 2
        assert outcomes(bolt, [page("first")]) == ["ack"]

    assert {each.values[2] for each in bolt.emitted} == {"FETCHED"}
    assert not any("\nforged line" in line for line in bolt.logs)


def test_a_store_that_hangs_stops_the_task(tmp_path):
    with host(tmp_path, {TIMEOUT: 1}, Hangs) as bolt:
        with pytest.raises(WorkerDied, match="store has been stuck for 2 s"):
            bolt.outcome(bolt.send(page("a")))
        assert bolt.acked == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": ParserBolt.outputs}, r"'default' of 'source', lacks the fields \['record'\]"),
        ({"component": IndexerBolt}, "define `store"),
        ({"component": Async}, "without async"),
        ({"component": ListsErrors}, "a tuple of exception classes"),
        ({"config": {WAIT: 30}}, "less than the tuple timeout, 30"),
    ],
)
def test_a_mistake_is_named_at_start_up(tmp_path, options, message):
    with pytest.raises(WorkerDied, match=message), host(tmp_path, **options) as bolt:
        bolt.outcome(bolt.send([None] * len(options.get("fields", stream.FIELDS))))


@pytest.mark.parametrize("parser_class", [ParserBolt, OwnOutputs, OddFields])
@pytest.mark.parametrize("name", [None, "parser"])
@pytest.mark.parametrize(
    "inputs",
    [
        lambda parser: parser,
        lambda parser: [parser],
        lambda parser: [parser["records"]],
        lambda parser: {parser: Grouping.fields("url")},
        lambda parser: {parser["records"]: Grouping.SHUFFLE},
    ],
)
def test_every_way_to_name_the_parser_subscribes_to_its_records(parser_class, name, inputs):
    class Wired(Topology):
        spout = FrontierSpout.spec()
        parser = parser_class.spec(name, inputs=[spout])
        indexer = Journal.spec(inputs=inputs(parser))

    assert [(s.componentId, s.streamId) for s in Wired.indexer.inputs] == [("parser", "records")]
    assert {name: info.output_fields for name, info in Wired.parser.outputs.items()} == {
        "default": ["url", "metadata", "status", "outlinks"],
        "records": ["url", "metadata", "status", "outlinks", "record"],
    }


def test_the_stream_carries_each_record_as_plain_json():
    fetches = [fetch(f"<title>{title}</title>") for title in ("plain", "object", "nested", "long")]
    fetches.append(fetch(status="FETCH_ERROR"))
    with BoltHost(OddFields, FIELDS) as bolt:
        assert outcomes(bolt, fetches) == ["ack"] * 5

    pages, records = bolt.emitted[::2], bolt.emitted[1::2]
    assert [(each.stream, each.values[:4], each.anchors) for each in records] == [
        ("records", each.values, each.anchors) for each in pages
    ]
    assert [each.values[2] for each in pages] == ["FETCHED", *["ERROR"] * 3, "FETCH_ERROR"]
    plain, unknown, nested, long, attempt = (each.values[4] for each in records)
    assert plain["odd"] == ["2026-01-02", "1.10", [3], None, {"1": "\ufffd"}]
    assert "type object is unsupported" in unknown["error"]
    assert "nested more than 100 deep" in nested["error"]
    assert "4300 digits" in long["error"]
    assert attempt is None


def test_the_stream_is_silent_without_a_subscriber():
    with BoltHost(OddFields, FIELDS, subscribed=["default"]) as bolt:
        assert outcomes(bolt, [fetch("<title>object</title>")]) == ["ack"]
    assert [(each.stream, each.values[2]) for each in bolt.emitted] == [("default", "FETCHED")]


def test_the_manuals_indexer_keeps_a_table_of_titles(documented, tmp_path):
    file = tmp_path / "titles.db"
    with host(tmp_path, {"titles.file": str(file)}, documented("Titles"), subscribed=[]) as bolt:
        outcomes(bolt, [page("a", "A"), page("b", "B"), page("c", "")])
        outcomes(bolt, [answered(304, "a", "FETCHED"), answered(410, "b", "ERROR")])

    with closing(sqlite3.connect(file)) as db:
        assert dict(db.execute("SELECT * FROM titles")) == {f"{SITE}/a": "A", f"{SITE}/c": ""}
    assert read_metrics(tmp_path)["indexer"]["untitled"] == 1
    assert "Traceback" not in bolt.stderr
    assert any("nothing reads this indexer's output" in line for line in bolt.logs)


def test_the_manuals_wiring_puts_the_indexer_before_the_updater():
    names = {"Titles": Journal, "Grouping": Grouping, "StatusUpdaterBolt": StatusUpdaterBolt}
    names["parser"] = ParserBolt.spec("parser", inputs=[FetcherBolt.spec("fetcher")])
    exec(example("Titles.spec"), names)
    assert [each.streamId for each in names["indexer"].inputs] == ["records"]
    assert [each.componentId for each in names["updater"].inputs] == [names["indexer"]]


def test_the_manuals_stock_bolt_reads_the_stream(documented):
    with BoltHost(documented("WordCounter"), stream.FIELDS) as bolt:
        outcomes(bolt, [page("a", content="<p>one two three"), answered(500, "b", "FETCH_ERROR")])
    assert [each.values for each in bolt.emitted] == [[f"{SITE}/a", 3]]
