"""Prepares Java, Storm's jars and the class archive, once for each machine."""

import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from streamparse import Grouping, JavaBolt, JavaSpout, Topology

from frontierbolt.errors import FrontierboltError
from frontierbolt.storm.local import launch
from frontierbolt.storm.local.cache import filling_cache
from frontierbolt.storm.local.cluster import LocalStorm
from frontierbolt.storm.local.compiler import serializer_jar
from frontierbolt.storm.local.jars import storm_jars
from frontierbolt.storm.local.java import find_java
from frontierbolt.storm.local.jvm import Jvm
from frontierbolt.storm.local.log import LogEvent

_TIMEOUT_SECONDS = 180


class _WarmUp(Topology):
    """Two of Storm's own test components, which make it load the classes of a real start."""

    words = JavaSpout.spec(
        full_class_name="org.apache.storm.testing.TestWordSpout", args_list=[], outputs=["word"]
    )
    counts = JavaBolt.spec(
        full_class_name="org.apache.storm.testing.TestGlobalCount",
        args_list=[],
        inputs={words: Grouping.fields("word")},
    )
    config = {"topology.debug": True}  # noqa: RUF012 - announces each tuple


def prepare_jvm(notify: Callable[[str], None] = lambda _: None) -> Jvm:
    """Find or fetch Java and Storm. `notify` is told of each slow step."""
    jvm = Jvm(find_java(notify), tuple(storm_jars(notify)))
    if not jvm.archive.exists():
        with filling_cache(), tempfile.TemporaryDirectory() as folder:
            if not jvm.archive.exists():
                notify("Preparing Storm for quick starts (once)")
                jvm.write_archive(_try_starts(jvm, Path(folder), notify))
    return replace(jvm, serializer_jar=serializer_jar(notify, jvm.java))


def _try_starts(jvm: Jvm, folder: Path, notify: Callable[[str], None]) -> Path:
    """Find the way in which this Storm starts, and return the list of the classes that it loads."""
    try:
        return _classes_of_a_start(jvm, folder)
    except FrontierboltError as error:
        if not launch.lacks_member(str(error)):
            raise
    notify("This Storm lacks a part that quick starts use, so each will take a few seconds longer")
    launch.public_mark(jvm).touch()
    return _classes_of_a_start(jvm, folder)


def _classes_of_a_start(jvm: Jvm, folder: Path) -> Path:
    listing = folder / "classes.txt"
    flags = (f"-XX:DumpLoadedClassList={listing}", "-Dfrontierbolt.storm.log=info")
    running = threading.Event()

    def watch(event: LogEvent) -> None:
        if event.text.startswith("BOLT ack"):
            running.set()

    with LocalStorm(
        replace(jvm, extra_flags=flags),
        _WarmUp,
        {},
        scratch=folder / "storm",
        log_file=folder / "storm.log",
        on_event=watch,
    ) as storm:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not running.wait(0.1):
            late = time.monotonic() > deadline
            if cause := storm.failure() or (late and f"nothing ran in {_TIMEOUT_SECONDS} s"):
                raise FrontierboltError(f"Storm does not start on {jvm.java.path}: {cause}")
    # The JVM was killed as it wrote, so the last line may be torn. Another vendor's Java
    # ignores the flag, and then there is no list.
    whole_lines = listing.read_text().rpartition("\n")[0] if listing.exists() else ""
    listing.write_text(whole_lines + "\n")
    return listing
