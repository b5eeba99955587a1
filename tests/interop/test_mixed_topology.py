"""Python bolts between Java ones on real Storm, with stand-ins for StormCrawler's two classes."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from streamparse import JavaBolt, JavaSpout, Stream, Topology

from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.storm.local import LocalStorm, prepare_jvm
from frontierbolt.storm.local.compiler import compiled_jar
from frontierbolt.testing import BoltHost, ScriptedFrontier
from support.components import Updater
from support.crawls import until
from support.mixed import Fussy, OftenReportingUpdater, Reviser, StockRelay

TESTS = Path(__file__).parents[1]
EXAMPLE = TESTS.parent / "examples/stormcrawler"
FLUX = YAML(typ="safe").load(EXAMPLE / "crawler.flux")
JAVA_CLASSES = ["org.apache.stormcrawler.Metadata", "org.apache.stormcrawler.persistence.Status"]
TEST_CLASSES = ["[Ljava.lang.String;", "java.util.Collections$EmptyMap"]  # ours, and the metrics'

BODY = b"<!doctype>\x00\xff\nend\n".hex()
TITLE = ['café "🕷"\nend\n', "a\\b"]


def mixed_topology():
    sys.path.insert(0, str(EXAMPLE / "resources"))
    try:
        from words import WordCountBolt
    finally:
        sys.path.pop(0)

    class Mixed(Topology):
        source = JavaSpout.spec(
            full_class_name="Ends$Source",
            args_list=[],
            outputs=[Stream(["url"]), Stream(["url"], "status")],
        )
        words = WordCountBolt.spec(inputs=[source])
        stock = StockRelay.spec(inputs=[source])
        reviser = Reviser.spec(inputs=[source["status"]])
        status = OftenReportingUpdater.spec(inputs=[source["status"]])
        sink = JavaBolt.spec(
            full_class_name="Ends$Sink",
            args_list=[],
            inputs=[words, stock, reviser, status["deletion"]],
        )

    return Mixed


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    notes = folder / "notes.jsonl"
    notes.touch()

    def noted(kind):
        lines = notes.read_text().split("\n")[:-1]
        return [value for each, value in map(json.loads, lines) if each == kind]

    def metric(name):
        return [value for *source, value in noted("metric") if source == ["status", name]]

    def is_done():
        return (
            len(noted("ack") + noted("fail")) == 4
            and noted("status")
            and sum(each["acked"] for each in metric("StatusUpdaterBolt")) == 3
            and 3 in metric("StatusUpdaterBolt.acked")
        )

    jvm = prepare_jvm()
    stand_ins = compiled_jar(jvm.java, sorted(TESTS.glob("interop/stand_ins/*.java")), jvm.jars)
    with ScriptedFrontier() as frontier:
        config = FLUX["config"] | {
            "urlfrontier.address": frontier.address,
            "test.notes": str(notes),
            "topology.environment": {"PYTHONPATH": str(TESTS)},
            "topology.kryo.register": [*JAVA_CLASSES, *TEST_CLASSES],  # none of the JSON parser's
            "topology.testing.always.try.serialize": True,  # as between workers
            "topology.metrics.consumer.register": [
                {"class": "Ends$Consumer", "parallelism.hint": 1}
            ],
            "stormcrawler.metrics.version": "both",
            "topology.enable.v2.metrics.tick": True,
            "topology.v2.metrics.tick.interval.seconds": 1,
        }
        with LocalStorm(
            replace(jvm, extra_jars=(stand_ins,)),
            mixed_topology(),
            config,
            scratch=folder / "storm",
            log_file=folder / "storm.log",
            resources=EXAMPLE / "resources",
        ) as storm:
            until(lambda: storm.failure() or is_done(), "every tuple, and the metrics")
            assert storm.failure() is None
        return SimpleNamespace(noted=noted, metric=metric, stored=frontier.stored)


@pytest.mark.storm
class TestOnStorm:
    def test_every_tuple_is_acked(self, run):
        assert sorted(run.noted("ack")) == ["new", "page", "thrice", "twice"]

    def test_the_updater_stores_what_java_metadata_held(self, run):
        new, twice, thrice = (run.stored[f"http://a.test/{n}"] for n in ("new", "twice", "thrice"))
        assert (new.due, new.metadata) == (None, {"depth": ["2"]})
        assert twice.metadata == {"fetch.error.count": ["2"]}
        assert thrice.due == 0
        [deletion] = run.noted("status")
        kind, metadata = deletion["metadata"]
        assert (kind, metadata["error.cause"]) == ("Metadata", ["maxFetchErrors"])

    def test_the_example_bolt_reads_bytes_and_adds_metadata(self, run):
        assert run.noted("words") == [
            {
                "url": ["String", "http://a.test/"],
                "content": ["byte[]", BODY],
                "metadata": ["Metadata", {"title": TITLE, "words": ["3"], "has.doctype": ["true"]}],
                "text": ["String", "one two three"],
            }
        ]

    def test_a_stock_bolt_passes_the_java_types_through(self, run):
        [seen] = run.noted("stock")
        assert seen["content"] == ["byte[]", BODY]
        assert seen["metadata"] == ["Metadata", {"title": TITLE}]

    def test_python_values_become_java_types(self, run):
        metadata = {"depth": ["2"], "bare": ["value"], "number": ["3"], "nothing": []}
        assert run.noted("reviser") == [
            {
                "url": ["String", "http://a.test/new"],
                "metadata": ["Metadata", metadata],
                "status": ["Status", "ERROR"],
                "digest": ["byte[]", "00ff"],
                "scores": ["HashMap", {"pi": [0.1 + 0.2]}],
            }
        ]

    def test_counters_have_stormcrawlers_names_in_both_metrics_apis(self, run):
        assert sum(each["batched"] for each in run.metric("StatusUpdaterBolt")) == 1
        assert sum(each.get("misses", 0) for each in run.metric("cache")) == 1
        assert run.metric("StatusUpdaterBolt.frontier_up")[-1] == 1


def test_the_example_declares_the_updaters_streams():
    [entry] = [bolt for bolt in FLUX["bolts"] if bolt["id"] == "status"]
    declared = dict(call["args"] for call in entry["configMethods"])
    assert declared == {stream.name: stream.fields for stream in StatusUpdaterBolt.outputs}


@pytest.mark.parametrize(
    ("config", "status", "metadata", "warnings"),
    [
        ({}, "FETCH_ERROR", {}, 1),
        ({"topology.kryo.register": JAVA_CLASSES}, "DISCOVERED", {}, 1),
        ({}, "DISCOVERED", {}, 0),
        ({}, "FETCHED", {"depth": ["1"]}, 0),
        (FLUX["config"], "FETCHED", {}, 0),
    ],
)
def test_metadata_that_looks_lost_gets_one_warning(config, status, metadata, warnings):
    with ScriptedFrontier() as frontier, Updater(frontier, config) as bolt:
        sent = [bolt.send([f"http://a.test/{n}", metadata, status, None]) for n in range(3)]
        assert bolt.outcomes([*sent, bolt.fetched("http://a.test/", {"a": "b"})]) == ["ack"] * 4
    assert sum("frontierbolt.Serializer" in line for line in bolt.logs) == warnings


def test_a_basic_bolt_anchors_and_acks_and_an_exception_fails_one_tuple():
    with BoltHost(Fussy, ["word"]) as host:
        sent = [host.send([word]) for word in ("a", 7, "b")]
        assert list(map(host.outcome, sent)) == ["ack", "fail", "ack"]
    assert [(each.values, list(each.anchors)) for each in host.emitted] == [
        (["A"], sent[:1]),
        (["B"], sent[2:]),
    ]
