"""What running components say about themselves, in the frontier and in their files."""

import os
import signal
from pathlib import Path

import pytest

from frontierbolt.client.reports import read_reports
from frontierbolt.testing import WorkerDied
from support.components import Updater, eventually
from support.reports import admin_of

OFTEN = {"frontierbolt.report.secs": 0.05, "storm.id": "test-7"}


def test_a_task_reports_from_its_start_to_its_exit(embedded_frontier):
    with admin_of(embedded_frontier) as admin:
        with Updater(embedded_frontier, OFTEN) as bolt:
            eventually(lambda: read_reports(admin))
            assert bolt.outcome(bolt.fetched("http://a.test/")) == "ack"
            eventually(lambda: read_reports(admin)[0].metrics["updater"].get("ack_count") == 1)
            (running,) = read_reports(admin)
        (last,) = read_reports(admin)
        assert [stored.url for stored in admin.urls()] == ["http://a.test/"]
    assert (running.topology_id, running.ended, running.troubles) == ("test-7", "", [])
    assert running.rates["updater"]["ack_count"] > 0
    assert running.at - running.idle_seconds > running.started_at
    assert last.ended == "stopped"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_dead_tasks_file_does_not_say_that_it_is_up(embedded_frontier, how):
    def ups():
        lines = (line for file in folder.glob("*.prom") for line in file.read_text().splitlines())
        return {line.split("{")[0]: float(line.split()[-1]) for line in lines if "_up{" in line}

    names = "frontierbolt_updater_frontier_up", "frontierbolt_task_up"
    with pytest.raises(WorkerDied), Updater(embedded_frontier) as bolt:
        folder = Path(bolt._metrics_dir.name)
        eventually(lambda: ups() == dict.fromkeys(names, 1))
        os.kill(bolt.pid, how)
        eventually(lambda: ups() == dict.fromkeys(names, 0))
