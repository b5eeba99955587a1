import os

import pytest

from frontierbolt.storm.local.jars import storm_jars
from frontierbolt.storm.local.java import find_java
from support.cluster import StormCluster, network_is_private


@pytest.fixture(scope="session")
def virtualenvs():
    """The folder in which isolated.py has installed virtualenvs/crawl.txt."""
    if not (folder := os.environ.get("FRONTIERBOLT_TEST_VIRTUALENVS")):
        pytest.fail("run the cluster tests with `make test-cluster`", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def cluster(virtualenvs, tmp_path_factory):
    if not network_is_private():
        pytest.fail("Storm would listen on every interface: use `make test-cluster`", pytrace=False)
    jars = [jar for jar in storm_jars() if not jar.name.startswith("flux")]
    with StormCluster(tmp_path_factory.mktemp("storm"), find_java().path, jars) as running:
        yield running
