"""The command that starts Storm's JVM, tuned for a quick start beside busy Python processes."""

import hashlib
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frontierbolt.storm import serializer
from frontierbolt.storm.local.cache import cache_dir
from frontierbolt.storm.local.java import Java

_NETTY = "org.apache.storm.shade.io.netty"
_FLAGS = (
    # Little outlives a tuple here, and a parallel collector would take cores from Python.
    "-XX:+UseSerialGC",
    # The optimising compiler costs more than it saves: threads here mostly wait for pipes.
    "-XX:TieredStopAtLevel=1",
    "-Xms56m",
    "-XX:MinHeapFreeRatio=20",
    "-XX:MaxRAMPercentage=50",  # large bodies can cross as text; the heap grows only if they do
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",  # would leave a file in /tmp after kill -9
    "-Dfile.encoding=UTF-8",
    "-Dzookeeper.forceSync=no",  # its data is thrown away with the JVM
    "-Dzookeeper.preAllocSize=64",
    # The default client sleeps for 100 ms whenever it closes, a dozen times in each start.
    "-Dzookeeper.clientCnxnSocket=org.apache.storm.shade.org.apache.zookeeper.ClientCnxnSocketNetty",
    f"-D{_NETTY}.jfr.enabled=false",
    f"-D{_NETTY}.machineId=00:00:00:00:00:01",  # otherwise taken from the network interfaces
    f"-D{_NETTY}.allocator.type=unpooled",
    "-Dzookeeper.jmx.log4j.disable=true",
    "-Dzookeeper.sasl.client=false",
    "-Dlog4j2.disableJmx=true",
    f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.xml').as_uri()}",
)


@dataclass(frozen=True)
class Jvm:
    java: Java
    jars: tuple[Path, ...]
    extra_flags: tuple[str, ...] = ()
    extra_jars: tuple[Path, ...] = ()  # at the end of the class path, and not in the class archive
    serializer_jar: Path | None = None  # likewise

    @property
    def quickest_settings(self) -> dict[str, Any]:
        """The topology settings that choose our serializer, if its jar is here."""
        return {serializer.SETTING: serializer.CLASS_NAME} if self.serializer_jar else {}

    @property
    def archive(self) -> Path:
        """The path of the class archive, which is valid only for this Java and these jars."""
        stamps = [(str(jar), jar.stat().st_mtime_ns) for jar in self.jars]
        digest = hashlib.sha256(repr((self.java, stamps)).encode()).hexdigest()
        return cache_dir() / f"classes-{digest[:16]}.jsa"

    def flux_command(self, definition: Path, scratch: Path) -> list[str | Path]:
        """Run a Flux definition, with every temporary file in `scratch`."""
        # Storm looks up this machine's name, which can take seconds. It needs no other.
        hosts = scratch / "hosts"
        hosts.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        return [
            self.java.path,
            *_FLAGS,
            *self.extra_flags,
            *([f"-XX:SharedArchiveFile={self.archive}"] if self._has_archive() else []),
            f"-Djdk.net.hosts.file={hosts}",
            f"-Djava.io.tmpdir={scratch}",
            f"-XX:ErrorFile={scratch / 'crash.log'}",
            f"-Dstorm.jar={self.jars[-1]}",  # must name a file, which local mode never opens
            *_class_path(*self.jars, self.serializer_jar, *self.extra_jars),
            "org.apache.storm.flux.Flux",
            "--dry-run",  # builds the definition's components, and submits nothing of its own
            "--no-splash",
            "--no-detail",
            definition,
        ]

    def write_archive(self, class_list: Path) -> None:
        """Archive the listed classes. On failure, leave an empty file to prevent another try."""
        draft = self.archive.with_suffix(".tmp")
        options = [f"-XX:SharedClassListFile={class_list}", f"-XX:SharedArchiveFile={draft}"]
        command = [str(self.java.path), "-Xshare:dump", *options, *_class_path(*self.jars)]
        draft.unlink(missing_ok=True)
        if subprocess.run(command, capture_output=True).returncode != 0:
            draft.unlink(missing_ok=True)
            draft.touch()
        draft.replace(self.archive)

    def _has_archive(self) -> bool:
        return self.archive.exists() and self.archive.stat().st_size > 0


def _class_path(*jars: Path | None) -> list[str]:
    return ["-cp", os.pathsep.join(str(jar) for jar in jars if jar)]
