"""A Storm cluster of separate processes, made from the same Maven jars as local mode."""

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

LOOPBACK = "127.0.0.1"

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


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class StormCluster:
    """ZooKeeper, Nimbus and one supervisor with two slots. All but ZooKeeper listen everywhere."""

    def __init__(self, home, java, jars):
        self.home = Path(home)
        self.logs = self.home / "logs"
        self._java = Path(java).resolve()
        self._jars = jars
        self._daemons = {}
        self._zookeeper_port, self._nimbus_port, *self._supervisor_ports = free_ports(5)
        self.nimbus = f"{LOOPBACK}:{self._nimbus_port}"

    def __enter__(self):
        self._lay_out_home()
        try:
            self._start(
                "zookeeper",
                self._zookeeper_port,
                "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain",
                self.home / "conf/zoo.cfg",
            )
            self._start("nimbus", self._nimbus_port, "org.apache.storm.daemon.nimbus.Nimbus")
            self._start(
                "supervisor",
                self._supervisor_ports[0],
                "org.apache.storm.daemon.supervisor.Supervisor",
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in self._daemons.values():
            # Workers and their components stay in the supervisor's process group.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()

    def workers(self):
        """The worker JVMs that are running now, each with the classes of its Python components."""
        found = {}
        for process in psutil.Process(self._daemons["supervisor"].pid).children(recursive=True):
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

    def _lay_out_home(self):
        for folder in ("conf", "log4j2", "lib-worker", "logs"):
            (self.home / folder).mkdir(parents=True)
        for jar in self._jars:
            (self.home / "lib-worker" / Path(jar).name).symlink_to(jar)
        worker_log = "${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.port}/worker.log"
        daemon_log = "${sys:storm.log.dir}/${sys:daemon.name}.log"
        (self.home / "log4j2/worker.xml").write_text(LOG_CONFIG.format(file=worker_log))
        (self.home / "log4j2/cluster.xml").write_text(LOG_CONFIG.format(file=daemon_log))
        (self.home / "conf/zoo.cfg").write_text(
            f"dataDir={self.home / 'zookeeper'}\n"
            f"clientPort={self._zookeeper_port}\n"
            f"clientPortAddress={LOOPBACK}\n"
            "admin.enableServer=false\n"
            "maxSessionTimeout=120000\n"
        )
        settings = {
            "storm.zookeeper.servers": [LOOPBACK],
            "storm.zookeeper.port": self._zookeeper_port,
            "storm.local.hostname": LOOPBACK,
            "storm.local.dir": str(self.home / "local"),
            "nimbus.seeds": [LOOPBACK],
            "nimbus.thrift.port": self._nimbus_port,
            "supervisor.thrift.port": self._supervisor_ports[0],
            "supervisor.slots.ports": self._supervisor_ports[1:],
            "worker.childopts": " ".join(JVM_OPTIONS),
            # Notice changes quickly, but never take a busy machine for a dead one.
            "nimbus.monitor.freq.secs": 1,
            "supervisor.monitor.frequency.secs": 1,
            "nimbus.task.timeout.secs": 120,
            "nimbus.task.launch.secs": 300,
            "supervisor.worker.timeout.secs": 120,
            "supervisor.worker.start.timeout.secs": 300,
            "storm.zookeeper.session.timeout": 120_000,
        }
        (self.home / "conf/storm.yaml").write_text(json.dumps(settings, indent=2))

    def _start(self, name, port, *main):
        output = self.logs / f"{name}.out"
        with output.open("w") as log:
            daemon = self._daemons[name] = subprocess.Popen(
                [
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
        until(lambda: daemon.poll() is not None or is_listening(port), f"{name} to listen")
        assert daemon.poll() is None, f"{name} exited; see {self.logs}\n{output.read_text()}"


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
