"""Every client of the frontier, while a firewall drops their packets."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.isolated import namespace_prefix

HERE = Path(__file__).parent


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it takes Linux's network namespaces")
def test_components_resume_soon_after_a_partition_and_commands_end_during_it():
    prefix = namespace_prefix()
    assert prefix, "cannot make a network namespace: it takes unshare and ip"
    command = [*prefix, sys.executable, "-P", HERE / "partition.py"]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    environment["PATH"] += ":/usr/sbin:/sbin"
    seen = json.loads(subprocess.check_output(command, env=environment))

    for name in "updater", "spout", "regulator":
        assert seen[name]["frontier_up"] == [1, 0, 1], name
        assert seen[name]["warnings"] >= 2, name
        assert seen[name]["seconds"] < 5, name
    inject, others = seen["inject"], seen["other_commands"]
    assert (inject["code"], inject["in_time"]) == (1, True)
    assert "1,000 unconfirmed" in inject["errors"]
    assert others["in_time"]
    assert ["does not answer" in error for error in others["errors"]] == [True] * 3
    assert seen["monitor"]["seconds"] < 5
    updater = seen["updater"]  # what it gave up does not arrive later, over newer writes
    assert updater["failed"] and updater["stored"] == updater["acked"]
