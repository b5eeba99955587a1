"""The stage that blocks and slows down a host's queue in the frontier."""

import time
from collections.abc import Callable
from typing import Any, TypeAlias

from streamparse import Tuple

from frontierbolt.bolts.stages.task import BoltTask, Stage
from frontierbolt.crashes.guard import Guard
from frontierbolt.errors import UnstorableError
from frontierbolt.fetch.command_sender import CommandSender
from frontierbolt.fetch.regulation import QueueRegulator
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.metadata import Metadata, coerce_metadata
from frontierbolt.storm.bolt import LoopBolt

Emit: TypeAlias = Callable[[str, list[Any]], None]  # takes a stream and its values


class Regulating(Stage):
    def __init__(self, task: BoltTask) -> None:
        self._task = task
        self._metrics = metrics = task.metrics_for("regulator")
        self._regulator = QueueRegulator(RegulatorSettings.read(task.conf), self._on_ignored)
        frontier = FrontierSettings.read(task.conf)
        # Every node gets every command: before 2.6, no node forwards one to the queue's owner.
        self._senders = [
            CommandSender(frontier, node, metrics, task.warn) for node in frontier.addresses
        ]
        for sender in self._senders:
            task.spawn(sender.run())
        metrics.gauge("unsent", lambda: sum(len(sender.unsent) for sender in self._senders))
        connections = [sender.connection for sender in self._senders]
        metrics.gauge("frontier_up", lambda: all(each.trouble is None for each in connections))

    def receive(self, tup: Tuple) -> None:
        key = getattr(tup.values, "key", None)
        try:
            if not isinstance(key, str) or not key:  # an empty key would set every queue's delay
                raise UnstorableError(f"key is {key!r:.80}; expected a string")
            metadata = coerce_metadata(getattr(tup.values, "metadata", None))
        except UnstorableError as error:
            self._metrics.count("invalid")
            self._task.warn("invalid", "dropped a tuple from %r: %s", tup.component, error)
        else:
            self.regulate(key, metadata)
        self._task.ack(tup)

    def regulate(self, key: str, metadata: Metadata) -> None:
        for command in self._regulator.commands(key, metadata, time.time()):
            for sender in self._senders:
                sender.submit(key, command)

    def _on_ignored(self, key: str, value: str) -> None:
        self._metrics.count("ignored")
        self._task.warn(key, "ignored the metadata %s: %.80r is not a positive number", key, value)


def regulate_in(updater: LoopBolt, conf: dict[str, Any], emit: Emit) -> Emit:
    """Return an `emit` that acts on the updater's `queue` stream in its own task."""
    regulate = Regulating(BoltTask.of(updater, conf, Guard())).regulate
    return lambda stream, values: regulate(*values) if stream == "queue" else emit(stream, values)
