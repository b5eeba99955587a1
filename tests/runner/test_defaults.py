"""The defaults that let a crawl on a cluster keep its pace and survive faults."""

import pytest
from streamparse import Grouping

from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.settings import cluster_settings, topology_for, topology_settings
from frontierbolt.settings.spout import SpoutSettings

SUBMITTED = {"urlfrontier.address": "frontier:7071", "topology.workers": 3}


def specs(conf):
    return {spec.name: spec for spec in topology_for(conf).specs}


def test_each_worker_has_an_updater_of_its_own_and_a_spare_fetcher():
    built = specs(cluster_settings(SUBMITTED))
    assert (built["fetcher"].par, built["updater"].par) == (6, 3)
    assert list(built["updater"].inputs.values()) == [Grouping.LOCAL_OR_SHUFFLE]


def test_a_sharded_frontier_has_one_writer_for_each_node():
    conf = cluster_settings(SUBMITTED | {"urlfrontier.address": ["a:7071", "b:7071"]})
    assert specs(conf)["updater"].par == 2


def test_only_a_cluster_has_short_leases_and_several_updaters(tmp_path):
    here = topology_settings(SUBMITTED, CrawlFolder(tmp_path))
    assert SpoutSettings.read(cluster_settings(SUBMITTED)).sole_reader
    assert not SpoutSettings.read(here).sole_reader
    assert specs(here)["updater"].par == 1


@pytest.mark.parametrize("pages", ["/shared", "s3://bucket/crawl"])
@pytest.mark.parametrize("delay", [0.5, 1, 2, 3, 5, 10, 60])
def test_a_host_has_urls_until_it_is_next_served_and_none_waits_too_long(delay, pages):
    chosen = {"fetcher.server.delay": delay, "frontierbolt.pages.dir": pages}
    urls = SpoutSettings.read(cluster_settings(SUBMITTED | chosen)).urls_per_bucket
    most_held = 2 * urls - 1  # a queue with one lease less than the limit is served in full
    assert urls * delay > 2
    assert (most_held - 1) * delay < 28
