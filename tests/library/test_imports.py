"""Taking the updater and the spout into a project costs that project next to nothing."""

import json
import subprocess
import sys

import pytest

PROBE = """
import gc, json, sys
import psutil, streamparse

stock = set(sys.modules)
process = psutil.Process()
before = process.num_threads(), process.num_fds()

from frontierbolt import topology_config
from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.spouts import FrontierSpout

topology_config()
spout = FrontierSpout.spec()
StatusUpdaterBolt.spec(inputs=[spout])

import grpc

kinds = grpc.Channel, grpc.aio.Channel
channels = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
print(json.dumps({
    "modules": sorted(set(sys.modules) - stock),
    "threads": process.num_threads() - before[0],
    "descriptors": process.num_fds() - before[1],
    "channels": len(channels),
}))
"""

HTTP = {
    "aiohttp",
    "httpx",
    "pycurl",
    "requests",
    "urllib3",
    "yarl",
    "selectolax",
    "lxml",
    "warcio",
}
COMMAND_LINE = {"click", "rich", "jgo", "cjdk", "fabric", "pkg_resources"}
OURS = {
    f"frontierbolt.{name}"
    for name in ("api", "cli", "runner", "fetch", "parse", "embedded", "testing")
}


@pytest.fixture(scope="module")
def added():
    """What the imports add to a process that has streamparse already."""
    return json.loads(subprocess.check_output([sys.executable, "-c", PROBE]))


def test_importing_starts_and_opens_nothing(added):
    assert (added["threads"], added["descriptors"], added["channels"]) == (0, 0, 0)


def test_importing_loads_no_http_or_command_line_library(added):
    assert "grpc" in added["modules"]
    assert not (HTTP | COMMAND_LINE | OURS) & set(added["modules"])
