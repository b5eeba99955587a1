"""The examples for your own topology do what the manual says."""

import importlib
import math
import re
import time
from pathlib import Path

import pytest

from frontierbolt import topology_config
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.testing import BoltHost, ScriptedFrontier
from support.components import Spout, Updater

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/own-topology.md").read_text()
LIBRARY = (ROOT / "docs/library.md").read_text()
STORMCRAWLER = (ROOT / "docs/stormcrawler.md").read_text()
CLUSTER = (ROOT / "docs/cluster.md").read_text()

CRAWLER_CONF = """
config:
  topology.workers: 1
  topology.kryo.register:
    - org.apache.stormcrawler.Metadata
  worker.heap.memory.mb: 2048
  http.agent.name: "sharedbot"
  fetcher.server.delay: 2.5
  fetchInterval.isFeed=true: 10
"""


def example(page, words):
    (block,) = (b for b in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if words in b)
    return block


@pytest.fixture
def component(tmp_path, monkeypatch):
    """Saves the example that defines a class as a module, and returns that class."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(name):
        (tmp_path / f"manual_{name}.py").write_text(example(GUIDE + LIBRARY, f"class {name}("))
        importlib.invalidate_caches()
        return getattr(importlib.import_module(f"manual_{name}"), name)

    return load


def test_the_topology_is_the_example_that_runs_on_storm():
    source = (ROOT / "examples/own-fetcher/topologies/mine.py").read_text()
    assert example(GUIDE, "class Mine(") == source


def test_the_table_of_the_config_line_is_whole_and_right():
    listed = dict(
        re.findall(r"^\| `((?:topology|frontierbolt)\.\S+)` \| `?(.*?)`? \|", LIBRARY, re.MULTILINE)
    )
    actual = {key: str(value) for key, value in topology_config().items()}
    assert listed == actual | {"topology.kryo.register": "Yours, and Storm's JSON classes"}


def test_a_topology_of_your_own_writes_only_its_urls_to_the_frontier():
    with ScriptedFrontier() as frontier, Updater(frontier, topology_config()) as updater:
        assert updater.outcome(updater.discovered("http://a.test/")) == "ack"
    assert list(frontier.stored) == ["http://a.test/"]


def test_the_paginators_links_inherit_from_their_page(component, embedded_frontier):
    with BoltHost(component("Paginator"), ["url", "key", "metadata"]) as bolt:
        assert bolt.outcome(bolt.send(["http://a.test/?p=1", "a.test", {"depth": ["4"]}])) == "ack"
    with Updater(embedded_frontier) as updater:
        assert updater.outcome(updater.send(bolt.emitted[0].values)) == "ack"

    assert embedded_frontier.records()["http://a.test/?p=2"].info.metadata["depth"].values == ["5"]


def test_the_blog_updater_splits_a_host_and_the_blog_spout_joins_it(component, embedded_frontier):
    live, blogs = "http://a.test/live/", ["http://a.test/~one/post", "http://a.test/~two"]
    config, before = {"blogs.live.minutes": "2"}, int(time.time())
    with Updater(embedded_frontier, config, component("BlogUpdater")) as updater:
        assert updater.outcome(updater.page(live, blogs)) == "ack"
    with Spout(embedded_frontier, component=component("BlogSpout")) as spout:
        served = [emission.values for emission in spout.take(2)]

    records = embedded_frontier.records()
    assert [records[url].info.key for url in (live, *blogs)] == [
        "a.test",
        "a.test/~one",
        "a.test/~two",
    ]
    assert before <= records[live].refetchable_from_date - 120 <= time.time() + 1
    assert {url: key for url, key, _ in served} == dict.fromkeys(blogs, "a.test")


def test_a_topology_takes_stormcrawlers_settings_but_not_its_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("crawler-conf.yaml").write_text(CRAWLER_CONF)
    names = {}

    exec(example(STORMCRAWLER, "crawler-conf.yaml"), names)

    fetcher = FetcherSettings.read(names["config"])
    assert (fetcher.agent_name, fetcher.delay_seconds) == ("sharedbot", 2.5)
    assert names["config"].items() >= topology_config({"fetchInterval.isFeed=true": 10}).items()


def test_the_sizing_table_follows_from_its_measurements():
    pages = round(1e9 / (30 * 86400))
    needed = {"page": pages, "link": 50 * pages}
    rows = re.findall(r"^\| .*? \| (page|link) \| (.*) \|$", CLUSTER, re.MULTILINE)
    assert rows
    for unit, figures in rows:
        microseconds, *derived = (float(each.replace(",", "")) for each in figures.split(" | "))
        cores = needed[unit] * microseconds / 1e6
        assert derived == [round(1e6 / microseconds), round(cores, 1), math.ceil(2 * cores)]
