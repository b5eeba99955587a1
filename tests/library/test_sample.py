"""The streamparse project at the repository's root stays true to the library."""

import json
import runpy
import sys
import time
import tomllib
from pathlib import Path

import pytest

from frontierbolt.runner.defaults import local_defaults
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.settings import topology_settings
from frontierbolt.runner.topology import crawl_topology
from frontierbolt.settings.catalogue import definition_for
from frontierbolt.settings.layers import check_values
from frontierbolt.storm.crawl_defaults import in_force
from support.components import Updater

ROOT = Path(__file__).parents[2]
COMMAND_LINE_ONLY = {
    *("cjdk", "click", "cloudpickle", "jgo", "packaging", "psutil", "rich", "ruamel.yaml"),
    "thriftpy2",
}


@pytest.fixture
def sample(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "src")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"))
    yield runpy.run_path(str(ROOT / "topologies/crawl.py"))["Crawl"]
    for name in [name for name in sys.modules if name.partition(".")[0] in ("bolts", "spouts")]:
        del sys.modules[name]


def wiring(topology):
    """Each component's library class, inputs with their groupings, and outputs."""
    return {
        spec.name: (
            next(c for c in spec.component_cls.__mro__ if c.__module__.startswith("frontierbolt.")),
            {(stream.componentId, stream.streamId): how for stream, how in spec.inputs.items()},
            spec.outputs,
        )
        for spec in topology.specs
    }


def test_the_sample_is_wired_like_the_topology_that_submit_runs_on_two_workers(sample):
    assert wiring(sample) == wiring(crawl_topology(updaters_per_node=2))


def test_the_sample_has_the_settings_of_a_continuous_crawl(sample, tmp_path):
    chosen = {"frontierbolt.crawl.continuous": True}
    crawl = topology_settings(chosen, CrawlFolder(tmp_path))
    shared = {key: value for key, value in crawl.items() if str(tmp_path) not in str(value)}
    conf = in_force(sample.config)
    differences = {key for key in shared if conf.get(key) != shared[key]}
    assert differences <= local_defaults(chosen).keys()
    assert conf["sitemap.discovery"] and conf["frontierbolt.traps.detect"]
    assert "urlfrontier.crawlid" not in sample.config  # it would override config.json's


def test_config_json_overrides_the_defaults_and_those_that_follow_from_them(sample):
    options = {
        "http.use.cookies": False,
        "fetchInterval.fetch.error": 30,
        "fetchInterval.isFeed=true": 10,
        "frontierbolt.max.depth": 2,
    }
    conf = in_force(options | sample.config)  # the order in which `sparse` merges them
    assert options.items() <= conf.items()
    assert "fetchInterval.FETCHED.isFeed=true" not in conf
    assert not conf["sitemap.discovery"]


def test_a_task_fills_in_the_defaults(sample, embedded_frontier):
    with Updater(embedded_frontier, sample.config) as bolt:
        assert bolt.outcome(bolt.fetched("http://a.test/", {"isSeed": ["true"]})) == "ack"
    (item,) = embedded_frontier.records().values()
    assert item.refetchable_from_date - time.time() == pytest.approx(3600, abs=120)


def test_every_setting_in_the_project_is_known_and_valid(sample):
    environments = json.loads((ROOT / "config.json").read_text())["envs"]
    assert set(environments) == {"local", "production"}
    for environment in environments.values():
        for spec in sample.specs:
            conf = environment["options"] | sample.config | json.loads(spec.config)
            check_values(conf)
            assert [k for k in conf if not (k.startswith("topology.") or definition_for(k))] == []


def test_workers_install_what_the_components_need_and_never_frontierbolt_by_name():
    lines = (ROOT / "virtualenvs/crawl.txt").read_text().splitlines()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    needed = [
        each for each in project["dependencies"] if each.split(">")[0] not in COMMAND_LINE_ONLY
    ]
    assert [line for line in lines if not line.startswith("#")] == needed


def test_the_samples_updater_fetches_a_dated_article_once(sample, embedded_frontier):
    dated, other = "http://a.test/2024/05/article", "http://a.test/2024/"
    with Updater(embedded_frontier, component=sample.updater.component_cls) as bolt:
        assert bolt.outcomes([bolt.fetched(dated), bolt.fetched(other)]) == ["ack", "ack"]

    due = {url: item.refetchable_from_date for url, item in embedded_frontier.records().items()}
    assert due[dated] == 0 < due[other]
