"""Machines made of namespaces, inside the private one that tests/cluster/isolated.py makes.

The tests' own namespace is the hub: it has Nimbus, the frontier and the sites. A machine has no
loopback addresses of its own. They are routed to the hub, so it reaches a test's servers over its
wire, at the addresses that the test knows.
"""

import os
import subprocess

HUB = "10.77.0.1"

_ENV = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
_ROUTE_LOOPBACK = "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"


def _shell(*commands, prefix=()):
    subprocess.run([*prefix, "sh", "-ec", "\n".join(commands)], env=_ENV, check=True)


def make_hub():
    _shell(
        "ip link add hub address 02:00:00:00:00:01 type bridge",
        f"ip address add {HUB}/24 dev hub",
        "ip link set hub up",
        _ROUTE_LOOPBACK,
    )


def remove_hub():
    _shell("ip link delete hub")


class Machine:
    """It has its own address and firewall, and its own `disk`, which it sees at `mount_point`.

    Every other folder is like a network mount that all the machines share.
    """

    def __init__(self, number, disk, mount_point):
        self.address = f"10.77.0.{10 + number}"
        self.disk = disk
        self._holder = subprocess.Popen(  # keeps the namespaces until its input closes
            ["unshare", "--net", "--mount", "sh", "-c", "echo && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "cannot make a machine's namespaces"
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount"]
        _shell(
            f"ip link add wire{number} type veth peer name eth0 netns {self._holder.pid}",
            f"ip link set wire{number} master hub up",
        )
        subprocess.run([*self.prefix, "mount", "--bind", disk, mount_point], check=True)
        self._run(
            "ip link set lo up",
            "ip -4 address flush dev lo",
            f"ip address add {self.address}/24 dev eth0",
            "ip link set eth0 up",
            _ROUTE_LOOPBACK,
            f"ip route add 127.0.0.0/8 via {HUB}",
            "nft add table inet faults",
            "nft add chain inet faults out '{ type filter hook output priority 0; }'",
        )

    def __repr__(self):
        return self.address

    def cut(self, *ports):
        """Drop what it sends to these ports, or else all that it sends, without a word."""
        match = f"tcp dport {{ {', '.join(map(str, ports))} }}" if ports else "oif eth0"
        self._run(f"nft add rule inet faults out '{match} drop'")

    def mend(self):
        self._run("nft flush chain inet faults out")

    def close(self):
        self._holder.communicate()

    def _run(self, *commands):
        _shell(*commands, prefix=self.prefix)
