"""The Java calls that build Storm's local cluster and run a topology on it.

Storm's own launcher opens ZooKeeper on every interface and starts two supervisors. Its daemons
also hand a topology on by polling, which wastes three seconds, so each step is called here in turn.
Some of those steps are private in Storm. For a Storm that lacks one, there is also a public way,
which leaves the topology to the daemons.
"""

import re
from pathlib import Path

from frontierbolt.storm.local.flux import as_text
from frontierbolt.storm.local.java_calls import JavaCalls, JavaObject
from frontierbolt.storm.local.jvm import Jvm

_STORM = "org.apache.storm"
_SLOT = 1024  # the number that a local cluster gives its first slot. No port is opened
_ZOOKEEPER = f"{_STORM}.shade.org.apache.zookeeper.server"
_WEEK_SECONDS = 7 * 24 * 3600
_HEARTBEAT_SECONDS = 60
_SESSION_MS = 5 * 3600 * 1000  # Curator multiplies it by 100 in a 32-bit integer

_NO_SUCH_MEMBER = re.compile("NoSuchMethodException|Cannot locate field|ClassNotFoundException")

# Defaults of the cluster. A topology's own config overrides those that start with `topology.`.
_CLUSTER = {
    "storm.local.hostname": "localhost",
    "storm.zookeeper.servers": ["127.0.0.1"],
    "topology.enable.message.timeouts": True,
    # Nothing reads Storm's own metrics here, and their store is slow to open.
    "storm.metricstore.class": "org.apache.storm.metricstore.NoOpMetricStore",
    "storm.daemon.metrics.reporter.plugins": [],
    "worker.metrics": {},
    "nimbus.assignments.service.threads": 1,
    "supervisor.heartbeat.frequency.secs": _HEARTBEAT_SECONDS,
    "worker.heartbeat.frequency.secs": _HEARTBEAT_SECONDS,
    # The daemons share one JVM and cannot lose each other, but a laptop's sleep looks that way.
    "storm.zookeeper.session.timeout": _SESSION_MS,
    "nimbus.supervisor.timeout.secs": _WEEK_SECONDS,
    "nimbus.task.timeout.secs": _WEEK_SECONDS,
    "supervisor.worker.timeout.secs": _WEEK_SECONDS,
    "worker.max.timeout.secs": _WEEK_SECONDS,
    "topology.subprocess.timeout.secs": 30,  # would otherwise follow the worker's timeout
    # An idle executor would spin, then wake a thousand times a second, on cores that Python needs.
    "topology.bolt.wait.progressive.level3.sleep.millis": 10,
    "topology.bolt.wait.progressive.level2.count": 0,
    "topology.backpressure.wait.progressive.level2.count": 0,
    "topology.spout.recvq.skips": 0,
    "topology.disable.loadaware.messaging": True,
}


def render(jvm: Jvm, topology_file: Path, scratch: Path) -> str:
    """Return a Flux definition that runs the topology in another one."""
    java = JavaCalls()
    zookeeper_port = _start_zookeeper(java, scratch / "zookeeper")
    start = _leave_to_daemons if public_mark(jvm).exists() else _call_each_step
    start(java, zookeeper_port, topology_file)
    return as_text({"name": "launch", "components": java.components})


def public_mark(jvm: Jvm) -> Path:
    """Return the path of a file that exists if these jars must be started in the public way."""
    return jvm.archive.with_suffix(".public")


def lacks_member(failure: str) -> bool:
    """Return whether a start failed because Storm lacks a class, a method or a field."""
    return _NO_SUCH_MEMBER.search(failure) is not None


def _leave_to_daemons(java: JavaCalls, zookeeper_port: JavaObject, topology_file: Path) -> None:
    cluster = _build_cluster(java, zookeeper_port, {"nimbus.monitor.freq.secs": 1})
    java.get(cluster, "addSupervisor", 1)
    _submit(java, topology_file)


def _call_each_step(java: JavaCalls, zookeeper_port: JavaObject, topology_file: Path) -> None:
    cluster = _build_cluster(java, zookeeper_port, {"NIMBUS-DO-NOT-REASSIGN": True})
    slots = java.get(java.get(cluster, "addSupervisor", 1), "getReadClusterState")
    java.run(slots, "close")  # ends their polling
    _submit(java, topology_file)
    assignment = _assign(java, cluster, slots)
    _stop_nimbus_timers(java, cluster)
    _start_worker(java, slots, assignment)  # last, so that a topology runs only if all went well


def _start_zookeeper(java: JavaCalls, folder: Path) -> JavaObject:
    """Start ZooKeeper on loopback, and return its port."""
    data = java.new("java.io.File", str(folder))
    server = java.new(f"{_ZOOKEEPER}.ZooKeeperServer", data, data, 2000)
    java.run(server, "setMaxSessionTimeout", _SESSION_MS)
    listener = java.new(f"{_ZOOKEEPER}.NIOServerCnxnFactory")
    java.run(listener, "configure", java.new("java.net.InetSocketAddress", "127.0.0.1", 0), 0)
    java.run(listener, "startup", server)
    return java.get(listener, "getLocalPort")


def _build_cluster(
    java: JavaCalls, zookeeper_port: JavaObject, settings: dict[str, object]
) -> JavaObject:
    builder = java.new(f"{_STORM}.LocalCluster$Builder")
    java.run(builder, "withSupervisors", 0)
    java.run(builder, "withDaemonConf", _CLUSTER | settings)  # a second map would replace this one
    java.run(builder, "withDaemonConf", "storm.zookeeper.port", zookeeper_port)
    return java.get(builder, "build")


def _submit(java: JavaCalls, file: Path) -> None:
    java.run_main(f"{_STORM}.flux.Flux", "--no-splash", "--no-detail", str(file))


def _assign(java: JavaCalls, cluster: JavaObject, slots: JavaObject) -> JavaObject:
    """Return the submitted topology's assignment to the slot."""
    state = java.get(cluster, "getClusterState")
    java.run(state, "setAssignmentsBackendSynchronized")  # Nimbus does too, on another thread
    java.run(java.get(cluster, "getNimbus"), "mkAssignments", private=True)
    by_topology = java.get(state, "assignmentsInfo")
    by_slot = java.get(slots, "readAssignments", by_topology, private=True)
    return java.get(by_slot, "get", _SLOT)


def _start_worker(java: JavaCalls, slots: JavaObject, assignment: JavaObject) -> None:
    localizer = java.field(slots, "localizer")
    no_callback = java.field(f"{_STORM}.localizer.LocallyCachedBlob", "NOOP_CB")
    download = java.get(localizer, "requestDownloadTopologyBlobs", assignment, _SLOT, no_callback)
    java.run(download, "get")
    launcher = java.field(slots, "launcher")
    state = java.field(slots, "localState")
    container = java.get(launcher, "launchContainer", _SLOT, assignment, state)
    workers = java.field(f"{_STORM}.ProcessSimulator", "processMap")
    worker = java.get(workers, "get", java.get(container, "getWorkerId"))
    # A worker waits for its connections to other workers, and this one has none.
    java.run(java.field(java.field(worker, "workerState"), "isWorkerActive"), "countDown")


def _stop_nimbus_timers(java: JavaCalls, cluster: JavaObject) -> None:
    """Nimbus has no more work, and would look for some every second."""
    nimbus = java.get(cluster, "getNimbus")
    for timer in "timer", "cleanupTimer":
        java.run(java.field(java.field(nimbus, timer), "task"), "setActive", False)
