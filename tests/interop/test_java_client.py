"""A Java StormCrawler can share the frontier: its client classes agree with ours on the wire."""

import json
import os
import subprocess
import time
from pathlib import Path

import jgo
import pytest

from frontierbolt.storm.local.java import find_java
from support.components import Spout, Updater

pytestmark = pytest.mark.storm

API = "com.github.crawler-commons:urlfrontier-API:2.5"
PAGE, LINK = "https://example.org/café", "https://example.com/?q=🕷"


@pytest.fixture(scope="module")
def java_client():
    jars = os.pathsep.join(str(artifact.resolve()) for artifact in jgo.resolve(API))
    source = Path(__file__).with_name("JavaClient.java")
    program = [find_java().path, "-XX:TieredStopAtLevel=1", "-cp", jars, source]

    def call(frontier, *arguments, items=()):
        done = subprocess.run(
            [*program, *frontier.address.rsplit(":", 1), *arguments],
            input="\n".join(map(json.dumps, items)),
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return call


def test_java_reads_what_the_bolt_wrote(java_client, frontier):
    config = {"metadata.persist": ["topic"], "fetchInterval.default": 60}
    before = int(time.time())
    with Updater(frontier, config) as bolt:
        page = bolt.page(PAGE, [LINK], {"topic": ["thé", "café"], "depth": ["2"], "lost": ["x"]})
        assert bolt.outcome(page) == "ack"

    items = java_client(frontier, "list", frontier.crawl_id)

    known = {item["known"]["info"]["url"]: item["known"] for item in items}
    assert {url: item["info"] for url, item in known.items()} == {
        PAGE: {
            "url": PAGE,
            "key": "example.org",
            "crawlID": frontier.crawl_id,
            "metadata": {"topic": {"values": ["thé", "café"]}, "depth": {"values": ["2"]}},
        },
        LINK: {
            "url": LINK,
            "key": "example.com",
            "crawlID": frontier.crawl_id,
            "metadata": {"url.path": {"values": [PAGE]}, "depth": {"values": ["3"]}},
        },
    }
    assert before <= int(known[PAGE]["refetchableFromDate"]) - 3600 <= time.time() + 1


def test_the_spout_serves_what_java_injected(java_client, frontier):
    def info(url, key):
        metadata = {"topic": {"values": ["thé", "café"]}}
        return {"url": url, "key": key, "crawlID": frontier.crawl_id, "metadata": metadata}

    items = [
        {"ID": "new", "discovered": {"info": info(PAGE, "a queue of Java's choosing")}},
        {"ID": "due", "known": {"info": info(LINK, "example.com"), "refetchableFromDate": 1}},
        {"ID": "done", "known": {"info": info("https://example.com/done", "example.com")}},
    ]
    acks = java_client(frontier, "put", items=items)
    assert {ack["ID"]: ack["status"] for ack in acks} == {"new": "OK", "due": "OK", "done": "OK"}

    with Spout(frontier) as spout:
        served = [emission.values for emission in spout.take(2)]
    assert {url: (key, metadata["topic"]) for url, key, metadata in served} == {
        PAGE: ("a queue of Java's choosing", ["thé", "café"]),
        LINK: ("example.com", ["thé", "café"]),
    }

    with Updater(frontier, {"fetchInterval.default": -1}) as bolt:
        assert bolt.outcomes([bolt.fetched(url, meta) for url, _, meta in served]) == ["ack"] * 2
    stats = frontier.stats()
    assert (stats.size, stats.counts["completed"], stats.numberOfQueues) == (0, 3, 2)
