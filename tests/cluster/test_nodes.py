"""Several frontier nodes, with Storm's own numbering of tasks. These submit with `-j`."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from frontierbolt.embedded import EmbeddedFrontier
from support.crawls import until
from support.deployment import ROOT, Deployment
from support.frontiers import connect
from support.hosts import ManyHosts

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(600)]

NO_LEININGEN = {"PATH": "/nonexistent"}


@pytest.fixture
def nodes(as_two_nodes, tmp_path):
    with ExitStack() as stack:
        servers = [stack.enter_context(EmbeddedFrontier(tmp_path / name)) for name in "ab"]
        yield [stack.enter_context(connect(server.address, "DEFAULT")) for server in servers]


@pytest.fixture
def submit(cluster, virtualenvs, nodes, tmp_path):
    """Submits a copy of the sample whose NODES is as given, in a jar made as the manual says."""
    options = {"urlfrontier.address": [node.address for node in nodes], "fetchInterval.default": -1}
    deployment = Deployment(cluster, tmp_path, virtualenvs, options)
    project = tmp_path / "project"
    shutil.copytree(ROOT / "src", project / "src")
    (project / "topologies").mkdir()
    manual = (ROOT / "docs/streamparse.md").read_text()
    *make_jar, _ = re.findall(r"^\$ (.*_build.*)", manual, re.MULTILINE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    subprocess.run(" && ".join(make_jar), shell=True, cwd=project, env={"PATH": path}, check=True)

    def with_nodes(count):
        sample = (ROOT / "topologies/crawl.py").read_text()
        (project / "topologies/crawl.py").write_text(
            sample.replace("NODES = 1", f"NODES = {count}")
        )
        deployment.sparse("submit", "-j", "_build/crawl.jar", project=project, env=NO_LEININGEN)
        return deployment

    yield with_nodes
    deployment.kill(wait=0)
    deployment.wait_until_gone()


def test_every_node_has_a_reader_and_a_writer(submit, nodes):
    with ManyHosts(hosts=24, pages=1) as site:
        for number, (host, seed) in enumerate(zip(site.hosts, site.seeds, strict=True)):
            nodes[number % 2].discover(seed, metadata={"frontierbolt.private": [host]})

        deployment = submit(2)

        until(lambda: deployment.metric("spout", "acked") >= 24, "every seed")
    assert {visit.url for visit in site.visits} == site.urls
    assert deployment.metric_by_task("spout", "emitted") == [12, 12]
    # Any node takes any write. A sharded frontier would pass it on, but these keep it.
    written = [node.stats().counts["completed"] for node in nodes]
    assert sum(written) == 24
    assert min(written) > 0


def test_too_few_readers_is_an_error_that_gives_the_right_number(submit, cluster):
    submit(1)

    remedy = "this component has 1 task(s): set its parallelism to 2, one for each node"
    until(lambda: remedy in cluster.worker_logs(), "the error in the worker's log")
