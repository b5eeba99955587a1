"""Writes the Flux definition that starts a local cluster and submits a streamparse topology.

Storm's own launcher for local mode opens ZooKeeper on every interface and starts two
supervisors. Flux can construct any object before it submits a topology, so it builds the cluster
instead: one JVM, on loopback, with nothing to compile.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamparse import Topology
from streamparse.dsl.component import ShellComponentSpec

Definition = dict[str, Any]

_ZOOKEEPER = "org.apache.storm.shade.org.apache.zookeeper.server"
_WEEK_SECONDS = 7 * 24 * 3600
_SESSION_MS = 5 * 3600 * 1000  # Curator multiplies it by 100 in a 32-bit integer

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


def render(
    topology: type[Topology], config: Mapping[str, Any], scratch: Path, resources: Path | None
) -> str:
    """Return the definition as text. `config` overrides the topology's own."""
    definition: Definition = topology.to_flux_dict("local")
    specs = {spec.name: spec for spec in topology.specs}  # type: ignore[attr-defined]
    for component in [*definition["spouts"], *definition.get("bolts", [])]:
        _adapt(component, specs[component["id"]], resources)
    definition["components"] = _cluster(scratch / "zookeeper")
    definition["config"] = {
        **topology.config,  # type: ignore[attr-defined]
        **config,
        "topology.workers": 1,
    }
    # JSON is YAML. Flux would take ${...} in a value for a property to substitute.
    return json.dumps(definition, indent=1, default=str).replace("$", "\\u0024")


def _adapt(component: Definition, spec: Any, resources: Path | None) -> None:
    par = spec.par  # a number, or one for each environment
    component["parallelism"] = par.get("local", 1) if isinstance(par, dict) else par
    if not isinstance(spec, ShellComponentSpec):
        return
    program, script = component["constructorArgs"][0]
    if program == "streamparse_run":  # which is not on PATH unless the environment is activated
        command = [sys.executable, "-P", "-m", "streamparse.run", script]
    else:  # a script in another language, named relative to the resources as on a cluster
        command = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(resources or "."), program, script]
    component["constructorArgs"][0] = command
    component["configMethods"] = [
        # Flux cannot pass a null, and to a component a null setting is an unset one.
        *(call for call in component.get("configMethods", []) if None not in call["args"]),
        _call("changeChildCWD", False),
    ]


def _cluster(data_dir: Path) -> list[Definition]:
    return [
        _new("data", "java.io.File", str(data_dir)),
        _new("zookeeper", f"{_ZOOKEEPER}.ZooKeeperServer", _ref("data"), _ref("data"), 2000)
        | {"configMethods": [_call("setMaxSessionTimeout", _SESSION_MS)]},
        _new("any-port", "java.net.InetSocketAddress", "127.0.0.1", 0),
        _new("listener", f"{_ZOOKEEPER}.NIOServerCnxnFactory")
        | {
            "configMethods": [
                _call("configure", _ref("any-port"), 0),
                _call("startup", _ref("zookeeper")),
            ]
        },
        {  # listener.getLocalPort(), since Flux keeps the results of static methods only
            "id": "port",
            "className": "org.apache.commons.lang3.reflect.MethodUtils",
            "factory": "invokeMethod",
            "factoryArgs": [_ref("listener"), "getLocalPort"],
        },
        _new("cluster", "org.apache.storm.LocalCluster$Builder")
        | {
            "configMethods": [
                _call("withSupervisors", 1),
                _call("withPortsPerSupervisor", 1),
                _call("withDaemonConf", _CLUSTER),
                _call("withDaemonConf", "storm.zookeeper.port", _ref("port")),
                _call("build"),
            ]
        },
    ]


def _new(name: str, java_class: str, *args: object) -> Definition:
    return {"id": name, "className": java_class, "constructorArgs": args}


def _call(method: str, *args: object) -> Definition:
    return {"name": method, "args": args}


def _ref(name: str) -> Definition:
    return {"ref": name}
