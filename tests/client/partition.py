"""Drops the packets to a frontier while each kind of client uses it, and prints what they did.

test_partition.py runs this in a network namespace. All the clients share one cut, to save time.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from frontierbolt.client import admin
from frontierbolt.embedded.child import FrontierProcess
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.testing import BoltHost
from support.cluster import network_is_private
from support.commands import at, running
from support.components import Measured, Spout, Updater, eventually, urls
from support.frontiers import connect

CUT_SECONDS = 15
# TCP sends lost data again after about 13 s, and then not until 26 s. So that this does not depend
# on its timing, the connections that were open at the cut stay cut for longer.
OLD_CUT_SECONDS = 23
LONG_URLS = urls(1000, prefix="x" * 180)


class Network:
    """Cuts a port off once every client is ready, and repairs it CUT_SECONDS later."""

    def __init__(self, port, clients):
        self._port = port
        self._ready = threading.Barrier(clients, action=self._cut, timeout=120)
        self.repaired_at = None
        # With loopback's usual sizes, a socket would take all that a client writes.
        subprocess.run(["ip", "link", "set", "lo", "mtu", "1500"], check=True)
        Path("/proc/sys/net/ipv4/tcp_wmem").write_text("4096 16384 65536")

    def wait_for_cut(self):
        self._ready.wait()

    def _cut(self):
        sockets = psutil.net_connections("tcp")
        drop("old", [each.laddr.port for each in sockets if each.raddr[1:] == (self._port,)])
        drop("all", [self._port])
        threading.Timer(CUT_SECONDS, self._repair).start()
        threading.Timer(OLD_CUT_SECONDS, restore, ["old"]).start()

    def _repair(self):
        restore("all")
        self.repaired_at = time.monotonic()


def drop(name, ports):
    listed = ", ".join(map(str, ports))
    rules = f"tcp dport {{ {listed} }} drop; tcp sport {{ {listed} }} drop;"
    chain = f"chain input {{ type filter hook input priority 0; {rules} }}"
    subprocess.run(["nft", f"table inet cut_{name} {{ {chain}; }}"], check=True)


def restore(name):
    subprocess.run(["nft", f"delete table inet cut_{name}"], check=True)


class Regulator(Measured, BoltHost):
    def __init__(self, frontier):
        config = self.configure(frontier, {})
        super().__init__(
            "frontierbolt.bolts.QueueRegulatorBolt", ["key", "metadata"], config=config
        )


def watch(network, host, has_recovered):
    """Return what a component reported, and how soon after the repair its work resumed."""
    values = []  # of frontier_up, without repeats

    def noting(condition):
        if values[-1:] != [value := host.metric("frontier_up")]:
            values.append(value)
        return condition

    host.wait(lambda: noting(network.repaired_at), CUT_SECONDS + 30)
    host.wait(lambda: noting(has_recovered()), 60)
    seconds = time.monotonic() - network.repaired_at
    with suppress(TimeoutError):
        host.wait(lambda: noting(values[-1]), 5)
    return {"frontier_up": values, "warnings": len(host.logged("cannot reach")), "seconds": seconds}


def updater(network, frontier):
    with Updater(frontier) as bolt:
        bolt.outcome(bolt.fetched("http://a.test/"))
        network.wait_for_cut()
        for url in LONG_URLS:
            bolt.discovered(url)

        def replay_until_acked():
            if bolt.failed and len(bolt.pending) == 0:
                bolt.fetched("http://a.test/replayed")
            return len(bolt.acked) > 1

        seen = watch(network, bolt, replay_until_acked)
        # The first connection still holds some of the URLs, and TCP would soon send them again.
        bolt.run_for(network.repaired_at - CUT_SECONDS + 29 - time.monotonic())
        return seen | {
            "failed": len(bolt.failed),
            "acked": len(bolt.acked),
            "stored": len(frontier.records()),
        }


def spout(network, frontier):
    with Spout(frontier) as host:
        host.wait(lambda: host.metric("queries"))
        host.deactivate()
        host.run_for(1)  # for a request that is under way
        frontier.discover("http://a.test/")
        network.wait_for_cut()
        host.activate()
        return watch(network, host, lambda: host.emitted)


def regulator(network, frontier):
    overloaded = {"fetch.statusCode": ["429"]}
    with Regulator(frontier) as bolt:
        bolt.send(["before.test", overloaded])
        bolt.wait(lambda: bolt.metric("blocks"))
        network.wait_for_cut()
        bolt.send(["meanwhile.test", overloaded])
        return watch(network, bolt, lambda: bolt.metric("blocks") == 2)


def inject(network, frontier):
    with running("inject", "-", *at(frontier)) as command:
        print("http://a.test/", file=command.stdin, flush=True)
        eventually(frontier.records, 90)
        network.wait_for_cut()
        _, errors = command.communicate("\n".join(LONG_URLS), timeout=60)
        return {"code": command.returncode, "errors": errors, "in_time": not network.repaired_at}


def other_commands(network, frontier):
    """Their client, with a request that is too large for the socket, and then a listing."""
    errors = []
    with open_admin(frontier) as client:
        assert client.has_bulk
        network.wait_for_cut()
        for ask in (
            lambda: list(client.urls(LONG_URLS)),
            lambda: client.find("x" * 200_000, "a.test"),
            client.stats,
        ):
            try:
                ask()
            except admin.UnreachableError as error:
                errors.append(str(error))
    return {"errors": errors, "in_time": not network.repaired_at}


def monitor(network, frontier):
    """A client that keeps asking, as `crawl` does."""
    with open_admin(frontier) as client:
        network.wait_for_cut()
        while True:
            with suppress(admin.UnreachableError):
                client.stats()
                return {"seconds": time.monotonic() - network.repaired_at}


def open_admin(frontier):
    return admin.Admin(FrontierSettings.read({"urlfrontier.address": frontier.address}))


def main():
    assert network_is_private(), "this changes the firewall, so it needs a namespace of its own"
    admin._ANSWER_SECONDS = 2
    clients = [updater, spout, regulator, inject, other_commands, monitor]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(FrontierProcess(folder / "frontier.db"))
        network = Network(int(server.address.rpartition(":")[2]), len(clients))
        frontiers = {run: stack.enter_context(connect(server.address)) for run in clients}
        with ThreadPoolExecutor(len(clients)) as threads:
            runs = {run: threads.submit(run, network, frontiers[run]) for run in clients}
        seen = {run.__name__: outcome.result() for run, outcome in runs.items()}
    json.dump(seen, sys.stdout)


if __name__ == "__main__":
    main()
