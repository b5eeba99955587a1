"""Hosts for the updater and the spout that know their tuples and can read their metrics."""

import contextlib
import os
import signal
import tempfile
import time
from pathlib import Path

from frontierbolt.metrics import read_metrics
from frontierbolt.testing import BoltHost, SpoutHost

ACK_TIMEOUT = "urlfrontier.cache.expireafter.sec"
BATCH_SIZE = "urlfrontier.batch.size"
SUBPROCESS_TIMEOUT = "topology.subprocess.timeout.secs"
TUPLE_TIMEOUT = "topology.message.timeout.secs"
WINDOW = "urlfrontier.max.messages.in.flight"


def urls(count, host="a.test", prefix=""):
    return [f"http://{host}/{prefix}{number}" for number in range(count)]


def urls_of(message):
    return [item.url for item in message.items]


def batches(frontier):
    return [urls_of(message) for message in frontier.messages if message.rpc == "PutDiscovered"]


def known(frontier):
    return [item for item in frontier.received if item.due is not None]


def eventually(condition, timeout=30):
    """Wait without driving any component."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.01)


class Measured:
    def configure(self, frontier, config):
        self._metrics_dir = tempfile.TemporaryDirectory()
        return {
            "urlfrontier.address": frontier.address,
            "urlfrontier.crawlid": getattr(frontier, "crawl_id", None),
            "frontierbolt.metrics.dir": self._metrics_dir.name,
            "frontierbolt.metrics.interval.secs": 0.05,
            **(config or {}),
        }

    def metric(self, name):
        roles = read_metrics(Path(self._metrics_dir.name))
        return sum(figures.get(name, 0) for figures in roles.values())

    def logged(self, *words):
        """The log lines and reported errors that have all these words."""
        return [line for line in self.logs + self.errors if all(word in line for word in words)]

    def _stop(self):
        super()._stop()
        self._metrics_dir.cleanup()


class Updater(Measured, BoltHost):
    """Deadlines and the backstop are out of reach, so that neither can hide a missed event."""

    FIELDS = {
        "status": ["url", "metadata", "status"],
        "default": ["url", "metadata", "status", "outlinks"],
    }

    def __init__(
        self,
        frontier,
        config=None,
        component="frontierbolt.bolts.StatusUpdaterBolt",
        fields=FIELDS,
        **options,
    ):
        patient = {
            TUPLE_TIMEOUT: 600,
            ACK_TIMEOUT: 400,
            "urlfrontier.throttling.time.msec": 400_000,
        }
        config = self.configure(frontier, patient | (config or {}))
        super().__init__(component, fields, config=config, **options)
        self.frontier = frontier

    def status(self, url, status, metadata=None):
        return self.send([url, metadata or {}, status], "status")

    def discovered(self, url, metadata=None):
        return self.status(url, "DISCOVERED", metadata)

    def fetched(self, url, metadata=None):
        return self.status(url, "FETCHED", metadata)

    def page(self, url, outlinks, metadata=None, status="FETCHED"):
        return self.send([url, metadata or {}, status, outlinks])

    def outcomes(self, tuple_ids, timeout=30):
        return [self.outcome(tuple_id, timeout) for tuple_id in tuple_ids]

    def catch_up(self):
        """Return once the bolt has read everything sent so far. It flushes nothing."""
        assert self.outcome(self.tick()) == "ack"

    def arrival(self, url, number=1):
        """Wait for the first, or a later, message that brings `url` to a scripted frontier."""

        def messages():
            return [message for message in self.frontier.messages if url in urls_of(message)]

        return self.wait(lambda: messages()[number - 1 :])[0]

    def on(self, stream):
        return [emission.values for emission in self.emitted if emission.stream == stream]

    @contextlib.contextmanager
    def all_at_once(self):
        """What is sent meanwhile is waiting in the pipe when the bolt next looks."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
            self.wait(lambda: not self.backlog)
            self.run_for(0.05)
        finally:
            os.kill(self.pid, signal.SIGCONT)


class Spout(Measured, SpoutHost):
    def __init__(
        self, frontier, config=None, component="frontierbolt.spouts.FrontierSpout", **options
    ):
        brisk = {"spout.min.delay.queries": 20, "frontierbolt.spout.replay.pause.secs": 0.05}
        super().__init__(
            component, config=self.configure(frontier, brisk | (config or {})), **options
        )
        self.frontier = frontier

    @property
    def urls(self):
        return [emission.values[0] for emission in self.emitted]

    def outlast_requests(self, count=2):
        """Run until the spout has asked a scripted frontier this many more times."""
        target = len(self.frontier.calls) + count
        self.wait(lambda: len(self.frontier.calls) >= target)
