"""The frontiers that runs write to. Each run gets a crawl of its own, and checks what it holds."""

import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psutil

from benchmarks.plan import ROOT, Plan, require
from benchmarks.report import progress
from frontierbolt.client.channel import open_channel
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.storm.local.child import ChildProcess

ACK_ONLY, EMBEDDED, REFERENCE = "ack-only", "embedded", "reference"

_MOST_QUEUES_DELETED = 10_000  # the reference server had not deleted 100,000 after eight minutes


@dataclass(frozen=True)
class Frontier:
    address: str
    crawl_id: str
    stub: rpc.URLFrontierStub
    processes: list[psutil.Process]  # its server, unless that is out of our sight

    @property
    def settings(self) -> dict[str, object]:
        return {"urlfrontier.address": [self.address], "urlfrontier.crawlid": self.crawl_id}

    def stats(self) -> pb.Stats:
        return self.stub.GetStats(pb.QueueWithinCrawlParams(crawlID=self.crawl_id))

    def require_urls(self, expected: int) -> None:
        stats = self.stats()
        require("distinct URLs in the frontier", stats.size + stats.counts["completed"], expected)

    def delete_crawl(self) -> None:
        # Queue by queue, since the reference server's DeleteCrawl can harm other crawls.
        page = pb.Pagination(crawlID=self.crawl_id, size=2**31 - 1, include_inactive=True)
        keys = self.stub.ListQueues(page).values
        if len(keys) > _MOST_QUEUES_DELETED:
            progress(f"leaving the crawl {self.crawl_id} in the reference server")
            return
        for key in keys:
            self.stub.DeleteQueue(pb.QueueWithinCrawlParams(crawlID=self.crawl_id, key=key))


@contextmanager
def open_frontier(kind: str, plan: Plan) -> Iterator[Frontier]:
    with ExitStack() as stack:
        if kind == ACK_ONLY:
            command = [sys.executable, "-m", "benchmarks.ack_only"]
            server = stack.enter_context(ChildProcess(command, stdout=subprocess.PIPE, cwd=ROOT))
            stack.callback(server.stop)
            address = server.stdout.readline().decode().strip()
        elif kind == EMBEDDED:
            database = stack.enter_context(plan.scratch()) / "frontier.db"
            address = stack.enter_context(FrontierProcess(database)).address
        else:
            address = plan.reference
        channel = stack.enter_context(open_channel(FrontierSettings.read({}), address))
        frontier = Frontier(
            address,
            f"bench-{uuid.uuid4().hex}",
            rpc.URLFrontierStub(channel),
            _listening_at(address),
        )
        frontier.require_urls(0)
        if kind == REFERENCE:
            stack.callback(frontier.delete_crawl)
        yield frontier


def _listening_at(address: str) -> list[psutil.Process]:
    """The server's process, if it is on this machine and we may see it."""
    host, _, port = address.rpartition(":")
    if host in ("localhost", "127.0.0.1", "[::1]"):
        with suppress(psutil.Error):
            for socket in psutil.net_connections("tcp"):
                if socket.status == "LISTEN" and socket.laddr.port == int(port) and socket.pid:
                    return [psutil.Process(socket.pid)]
    return []
