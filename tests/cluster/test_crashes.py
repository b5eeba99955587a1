"""A page that crashes its worker, with no setting that says where to remember that."""

import shutil

import pytest

from frontierbolt.embedded import EmbeddedFrontier
from support.commands import run
from support.crawls import until
from support.deployment import ROOT, Deployment
from support.hosts import ManyHosts
from support.stored import all_records

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

CRASHING = """
import ctypes
from frontierbolt.bolts import FetchParseBolt

class DescribingFetcher(FetchParseBolt):
    def extract(self, page):
        if page.url == self.storm_conf["test.fatal.url"]:
            ctypes.string_at(0)
        return {}
"""


def test_only_the_page_that_crashes_its_worker_is_an_error(cluster, virtualenvs, tmp_path):
    project = tmp_path / "project"
    shutil.copytree(ROOT / "topologies", project / "topologies")
    for sources in project / "src", tmp_path / "jar/resources":
        shutil.copytree(ROOT / "src", sources)
        (sources / "bolts/parser.py").write_text(CRASHING)
    jar = shutil.make_archive(str(tmp_path / "crawl"), "zip", tmp_path / "jar")

    with EmbeddedFrontier(tmp_path / "db") as frontier, ManyHosts(hosts=4, pages=5) as site:
        fatal = site.seeds[0].removesuffix("0") + "2"
        options = {"urlfrontier.address": frontier.address, "test.fatal.url": fatal}
        deployment = Deployment(cluster, tmp_path, virtualenvs, options)
        run("inject", "-", "--frontier", frontier.address, stdin="\n".join(site.seeds))
        timeout = "topology.message.timeout.secs=10"
        deployment.sparse("submit", "-j", jar, "--workers", 2, "-o", timeout, project=project)

        def causes():
            return {each["url"]: each.get("cause") for each in all_records(deployment.pages)}

        try:
            until(lambda: causes().keys() >= site.urls, "every page", seconds=500, poll=1)
        finally:
            deployment.kill(wait=0)
            deployment.wait_until_gone()

    assert causes() == dict.fromkeys(site.urls) | {fatal: "crash"}
    assert "the process died 2 times" in cluster.worker_logs()
