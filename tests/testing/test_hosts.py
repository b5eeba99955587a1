import os
import subprocess
import sys
import threading

import psutil
import pytest
from streamparse import Bolt

from frontierbolt.testing import BoltHost, Emission, SpoutHost, WorkerDied
from support.stock_components import CountingSpout, FailsToStart, ObedientBolt

FIELDS = {"default": ["order"], "echo": ["a", "b"]}
IMPATIENT = {"topology.subprocess.timeout.secs": 1}

FATAL_TO_BOTH = {
    "print": "not a frame.*hello",
    "exit": "exited with code 0",
    "metric": "reported the metric 'pages'",
    "undeclared stream": "the stream 'nowhere', which is not in its outputs",
    "too many values": r"emitted \['x', 'y'\]",
    "direct emit": "emitted directly",
    "no command": "no command",
}
FATAL_TO_BOLTS = FATAL_TO_BOTH | {
    "raise": "(?s)exited with code 1.*a bug in user code",
    "ack twice": "acked the tuple .* already acked",
    "ack then fail": "failed the tuple .* already acked",
    "ack a number": r"acked -?\d+, which is not the ID",
    "ack a heartbeat": "which is not the ID",
    "emit after ack": "anchored on the tuple .* already acked",
}
FATAL_TO_SPOUTS = FATAL_TO_BOTH | {
    "raise": "(?s)exited with code 1.*a bug in user code",
    "unknown command": "the command 'dance'",
}


class Shout(Bolt):
    outputs = ["word"]

    def process(self, tup):
        self.emit([tup.values.word.upper()])


@pytest.fixture(scope="module")
def bolt():
    with BoltHost(
        "support.stock_components.ObedientBolt",
        FIELDS,
        config={"overridden": 2},
        subscribed=["pairs"],
        task_index=1,
        task_count=3,
    ) as host:
        yield host


def reply_to(bolt, order):
    sent = bolt.send([order])
    replies = bolt.wait(
        lambda: [e for e in bolt.emitted if e.anchors == (sent,) and e.values[0] != 1]
    )
    return replies[0].values[0]


def test_acks_and_fails_are_told_apart(bolt):
    ignored, acked, failed = bolt.send(["nothing"]), bolt.send(["ack"]), bolt.send(["fail"])
    assert (bolt.outcome(acked), bolt.outcome(failed)) == ("ack", "fail")
    assert (bolt.acked[-1], bolt.failed[-1], bolt.pending[-1]) == (acked, failed, ignored)
    with pytest.raises(TimeoutError, match="ObedientBolt kept the test waiting"):
        bolt.outcome(ignored, timeout=0.05)


def test_values_cross_the_pipe_unchanged(bolt):
    values = ["a/b\\/\nend\n é ☃ " * 20_000, {"list": [1, None, 2.5]}]
    sent = bolt.send(values, stream="echo")
    assert bolt.outcome(sent) == "ack"
    assert bolt.emitted[-1] == Emission(values, "pairs", (sent,))


def test_the_handshake_describes_the_task(bolt):
    seen = reply_to(bolt, "describe")
    conf, context = seen["conf"], seen["context"]
    assert (conf["from.class"], conf["overridden"]) == (1, 2)
    assert conf["topology.message.timeout.secs"] == 30
    tasks = [int(t) for t, name in context["task->component"].items() if name == "ObedientBolt"]
    assert (sorted(tasks).index(context["taskid"]), len(tasks)) == (1, 3)
    assert context["stream->outputfields"] == {"default": ["value"], "pairs": ["a", "b"]}
    assert list(context["stream->target->grouping"]) == ["pairs"]
    assert context["source->stream->fields"] == {"source": FIELDS}


def test_task_ids_are_those_of_subscribers(bolt):
    assert reply_to(bolt, "task ids") == [[], [3]]


def test_logs_errors_and_unknown_commands_are_harmless(bolt):
    for order in ("talk", "unknown command", "extra sync"):
        bolt.send([order])
    assert bolt.outcome(bolt.send(["ack"])) == "ack"
    assert "a log line" in bolt.logs
    assert "ValueError" in bolt.errors[-1]
    bolt.send(["ack"])
    bolt.wait(lambda: "on stderr" in bolt.stderr)


def test_a_tick_can_be_sent_by_hand(bolt):
    tick = bolt.tick()
    assert bolt.outcome(tick) == "ack"
    assert tick not in bolt.acked


def test_mistakes_in_the_test_are_named(bolt):
    class Local(Bolt):
        pass

    with pytest.raises(ValueError, match="2 values on the stream 'default'"):
        bolt.send(["one", "two"])
    with pytest.raises(ValueError, match="no stream named 'pears'"):
        BoltHost(ObedientBolt, FIELDS, subscribed=["pears"])
    with pytest.raises(ValueError, match="task_index is 1"):
        BoltHost(ObedientBolt, FIELDS, task_index=1)
    with pytest.raises(TypeError, match="top level of a module"):
        BoltHost(Local, FIELDS)


def test_a_class_in_the_test_module_runs_and_nothing_is_left_behind():
    threads = set(threading.enumerate())
    with BoltHost(Shout, ["word"]) as host:
        assert host.outcome(host.send(["hi"])) == "ack"
        assert host.pid != os.getpid()
    assert [emission.values for emission in host.emitted] == [["HI"]]
    assert not psutil.pid_exists(host.pid)
    assert set(threading.enumerate()) <= threads
    with pytest.raises(RuntimeError, match="closed"):
        host.send(["again"])


def test_a_class_in_a_script_runs(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from streamparse import Bolt\n"
        "class Quiet(Bolt):\n"
        "    def process(self, tup): pass\n"
        "if __name__ == '__main__':\n"
        "    from frontierbolt.testing import BoltHost\n"
        "    with BoltHost(Quiet, ['x']) as host:\n"
        "        print(host.outcome(host.send([1])))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "ack\n"


@pytest.mark.parametrize("fault", FATAL_TO_BOLTS)
def test_a_bolt_fault_that_kills_a_worker_raises(fault):
    with BoltHost(ObedientBolt, FIELDS) as host:
        host.send([fault])
        with pytest.raises(WorkerDied, match=FATAL_TO_BOLTS[fault]):
            host.run_for(30)


def test_a_fault_that_nobody_waited_for_raises_on_leaving():
    with pytest.raises(WorkerDied, match="already acked"), BoltHost(ObedientBolt, FIELDS) as host:
        host.outcome(host.send(["ack twice"]))


def test_a_failed_start_raises_with_the_traceback():
    with pytest.raises(WorkerDied, match=r"(?s)exited with code 1.*ValueError: no such model"):
        BoltHost(FailsToStart, FIELDS)


def test_a_bolt_lives_while_it_sends_anything_and_dies_of_silence():
    config = {"topology.subprocess.timeout.secs": 2, "topology.tick.tuple.freq.secs": 1}
    with BoltHost(ObedientBolt, FIELDS, config=config) as host:
        assert host.outcome(host.send(["busy but alive"])) == "ack"
        host.wait(lambda: [1] in [emission.values for emission in host.emitted])  # a tick
        host.send(["hang"])
        for _ in range(100):
            host.send(["x" * 10_000])
        with pytest.raises(WorkerDied, match="silent for 2 s"):
            host.run_for(30)
        assert host.backlog > 50


def test_a_spout_is_driven_in_lock_step():
    with SpoutHost(CountingSpout, config={"topology.max.spout.pending": 2}) as host:
        first, second = host.take(2)
        assert first == Emission([1], id=["id", 1])
        assert host.next() == []  # at the limit

        host.ack(first.id)
        assert "acked ['id', 1]" in host.logs
        host.deactivate()
        assert host.next() == []
        host.fail(second.id)
        assert host.take(1) == [Emission([-2])]
        assert host.pending == []
        with pytest.raises(ValueError, match="not the ID of a pending tuple"):
            host.ack(second.id)

        host.activate()
        assert host.take(1)[0].values == [3]


@pytest.mark.parametrize("fault", FATAL_TO_SPOUTS)
def test_a_spout_fault_that_kills_a_worker_raises(fault):
    with (
        SpoutHost(CountingSpout, config={"fault": fault}) as host,
        pytest.raises(WorkerDied, match=FATAL_TO_SPOUTS[fault]),
    ):
        host.run_for(30)


@pytest.mark.parametrize("fault", ["hang", "flood stderr"])
def test_a_spout_that_does_not_answer_times_out(fault):
    with (
        SpoutHost(CountingSpout, config={"fault": fault, **IMPATIENT}) as host,
        pytest.raises(WorkerDied, match="silent for 1 s"),
    ):
        host.next()


def test_a_spout_that_breaks_the_lock_step_raises():
    with (
        SpoutHost(CountingSpout, config={"fault": "extra sync"}) as host,
        pytest.raises(WorkerDied, match="a sync that answers no command"),
    ):
        host.run_for(30)
