"""A Storm cluster on separate machines, made from the same Maven jars as local mode."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from support.crawls import until
from support.machines import HUB, Machine, make_hub, remove_hub

LOOPBACK = "127.0.0.1"
MACHINES = 3
ZOOKEEPER_PORT, NIMBUS_PORT, SUPERVISOR_PORT, WORKER_PORT = 2181, 6627, 6628, 6700

# Start-up time and memory matter here; peak speed does not.
JVM_OPTIONS = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

LOG_CONFIG = """\
<configuration>
  <appenders>
    <File name="file" fileName="{file}"><PatternLayout pattern="%d %p %c{{1}} %m%n"/></File>
  </appenders>
  <loggers><root level="info"><appender-ref ref="file"/></root></loggers>
</configuration>
"""


def network_is_private():
    """Whether loopback is the only interface that is up, as in a fresh network namespace."""
    return [name for name, state in psutil.net_if_stats().items() if state.isup] == ["lo"]


def is_listening(port, host=LOOPBACK):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class StormCluster:
    """ZooKeeper and Nimbus here, and three machines that each have a supervisor with one slot."""

    def __init__(self, home, java, jars):
        self.home = Path(home)
        self.logs = self.home / "logs"
        self.disk = self.home / "disk"  # a different folder on each machine
        self.machines = []
        self.nimbus = f"{HUB}:{NIMBUS_PORT}"
        self._java = Path(java).resolve()
        self._jars = jars
        self._daemons = {}  # by name, or by a supervisor's machine

    def __enter__(self):
        self._lay_out_home()
        make_hub()
        try:
            zookeeper = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain"
            self._start("zookeeper", zookeeper, self.home / "conf/zoo.cfg")
            self._await("zookeeper", HUB, ZOOKEEPER_PORT)
            self._start("nimbus", "org.apache.storm.daemon.nimbus.Nimbus")
            for number in range(MACHINES):
                disk = self.home / f"disk-{number}"
                (disk / "tmp").mkdir(parents=True)
                self.machines.append(Machine(number, disk, self.disk))
            self._await("nimbus", HUB, NIMBUS_PORT)
            self.switch_on(*self.machines)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self._daemons):
            self._kill(name)
        for machine in self.machines:
            machine.close()
        remove_hub()

    def switch_on(self, *machines):
        for machine in machines:
            machine.mend()
            self._start(
                machine,
                f"-Dstorm.options=storm.local.hostname={machine.address}",
                "org.apache.storm.daemon.supervisor.Supervisor",
                prefix=[*machine.prefix, "env", f"TMPDIR={self.disk / 'tmp'}"],
            )
        for machine in machines:
            self._await(machine, machine.address, SUPERVISOR_PORT)

    def switch_off(self, machine):
        """As in a power cut, its peers are not told that their connections have ended."""
        machine.cut()
        self._kill(machine)

    def workers(self, *machines):
        """The worker JVMs that are running now, each with the classes of its Python components."""
        found = {}
        for process in self._processes(machines or self.machines):
            with contextlib.suppress(psutil.Error):
                command = process.cmdline()
                # Storm's log writer is each worker's parent, and has the same words at its end.
                if "org.apache.storm.daemon.worker.Worker" in command and not any(
                    word.endswith(".LogWriter") for word in command
                ):
                    children = [" ".join(child.cmdline()) for child in process.children()]
                    found[process] = [line.rpartition(".")[2] for line in children]
        return found

    def worker_logs(self):
        logs = sorted(self.logs.glob("workers-artifacts/*/*/worker.log"))
        return "".join(log.read_text(errors="replace") for log in logs)

    def _processes(self, machines):
        for machine in machines:
            if supervisor := self._daemons.get(machine):
                yield from psutil.Process(supervisor.pid).children(recursive=True)

    def _lay_out_home(self):
        for folder in ("conf", "disk", "log4j2", "lib-worker", "logs"):
            (self.home / folder).mkdir(parents=True)
        for jar in self._jars:
            (self.home / "lib-worker" / Path(jar).name).symlink_to(jar)
        worker_log = "${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.id}/worker.log"
        daemon_log = "${sys:storm.log.dir}/${sys:daemon.name}.log"
        (self.home / "log4j2/worker.xml").write_text(LOG_CONFIG.format(file=worker_log))
        (self.home / "log4j2/cluster.xml").write_text(LOG_CONFIG.format(file=daemon_log))
        (self.home / "conf/zoo.cfg").write_text(
            f"dataDir={self.home / 'zookeeper'}\n"
            f"clientPort={ZOOKEEPER_PORT}\n"
            f"clientPortAddress={HUB}\n"
            "admin.enableServer=false\n"
            "maxSessionTimeout=120000\n"
        )
        settings = {
            "storm.zookeeper.servers": [HUB],
            "storm.zookeeper.port": ZOOKEEPER_PORT,
            "storm.local.hostname": HUB,
            "storm.local.dir": str(self.disk / "storm"),
            "nimbus.seeds": [HUB],
            "nimbus.thrift.port": NIMBUS_PORT,
            "supervisor.thrift.port": SUPERVISOR_PORT,
            "supervisor.slots.ports": [WORKER_PORT],
            "worker.childopts": " ".join(JVM_OPTIONS),
            # Notice changes quickly, but do not take a busy machine for a dead one.
            "nimbus.monitor.freq.secs": 1,
            "supervisor.monitor.frequency.secs": 1,
            "nimbus.task.timeout.secs": 30,
            "nimbus.task.launch.secs": 90,
            "supervisor.worker.timeout.secs": 120,
            "supervisor.worker.start.timeout.secs": 300,
            "storm.zookeeper.session.timeout": 30_000,
            "blacklist.scheduler.tolerance.count": 1_000_000,  # a machine may come back at once
        }
        (self.home / "conf/storm.yaml").write_text(json.dumps(settings, indent=2))

    def _start(self, name, *main, prefix=()):
        with (self.logs / f"{name}.out").open("w") as log:
            self._daemons[name] = subprocess.Popen(
                [
                    *prefix,
                    self._java,
                    *JVM_OPTIONS,
                    f"-Ddaemon.name={name}",
                    f"-Dstorm.home={self.home}",
                    f"-Dstorm.log.dir={self.logs}",
                    f"-Dlog4j.configurationFile={self.home / 'log4j2/cluster.xml'}",
                    "-cp",
                    f"{self.home / 'conf'}:{self.home / 'lib-worker'}/*",
                    *main,
                ],
                cwd=self.home,
                env=os.environ | {"JAVA_HOME": str(self._java.parent.parent)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _await(self, name, host, port):
        daemon, output = self._daemons[name], self.logs / f"{name}.out"
        until(lambda: daemon.poll() is not None or is_listening(port, host), f"{name} to listen")
        assert daemon.poll() is None, f"{name} exited; see {self.logs}\n{output.read_text()}"

    def _kill(self, name):
        daemon = self._daemons.pop(name)
        # Workers and their components stay in the supervisor's process group.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()


def sparse(*arguments, cwd, env=None):
    """Run the real `sparse`, and return what it printed."""
    done = subprocess.run(
        [Path(sys.executable).with_name("sparse"), *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"LEIN_ROOT": "yes"} | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
