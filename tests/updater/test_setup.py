"""Settings, addresses and the life of the process."""

import contextlib
import re

import pytest

from frontierbolt.testing import ScriptedFrontier, WorkerDied
from support.components import BATCH_SIZE, WINDOW, Updater


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        (BATCH_SIZE, "many", "whole number"),
        (WINDOW, 0, "1 or more"),
        ("urlfrontier.address", "http://127.0.0.1:1/", "HOST:PORT"),
        ("partition.url.mode", "byPath", "byDomain"),
        ("status.updater.cache.spec", "big", "maximumSize="),
        ("fetchInterval.isFeed=true", "hourly", "number"),
    ],
)
def test_a_bad_setting_stops_start_up_with_key_value_and_remedy(scripted, key, value, remedy):
    with pytest.raises(WorkerDied) as died, Updater(scripted, {key: value}) as bolt:
        bolt.run_for(30)
    assert re.search(".*".join(map(re.escape, [key, repr(value), remedy])), str(died.value))
    assert "Traceback" not in str(died.value)


def test_host_and_port_may_be_given_apart(start, scripted):
    host, port = scripted.address.split(":")
    bolt = start({"urlfrontier.address": None, "urlfrontier.host": host, "urlfrontier.port": port})
    assert bolt.outcome(bolt.fetched("http://a.test/")) == "ack"
    assert list(scripted.stored) == ["http://a.test/"]


def test_tasks_share_the_sorted_addresses():
    with contextlib.ExitStack() as running:
        nodes = [running.enter_context(ScriptedFrontier()) for _ in range(2)]
        nodes.sort(key=lambda node: node.address)
        config = {"urlfrontier.address": [node.address for node in reversed(nodes)]}
        for index in range(3):
            with Updater(nodes[0], config, task_index=index, task_count=4) as bolt:
                assert bolt.outcome(bolt.fetched(f"http://a.test/{index}")) == "ack"
        assert [[url[-1] for url in node.stored] for node in nodes] == [["0", "2"], ["1"]]

        with (
            pytest.raises(WorkerDied, match=r"3 task.*a multiple of 2"),
            Updater(nodes[0], config, task_count=3) as bolt,
        ):
            bolt.run_for(30)


def test_stopping_settles_nothing_that_is_unconfirmed(start, scripted):
    scripted.script = None
    bolt = start()
    bolt.fetched("http://a.test/")
    bolt.arrival("http://a.test/")
    bolt.close()
    assert bolt.acked == []
    assert "Traceback" not in bolt.stderr
