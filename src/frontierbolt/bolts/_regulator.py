"""The bolt that blocks and slows down a host's queue in the frontier."""

import time
from typing import Any

from streamparse import Tuple

from frontierbolt.errors import UnstorableError
from frontierbolt.fetch.command_sender import CommandSender
from frontierbolt.fetch.regulation import QueueRegulator
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.metadata import Metadata, coerce_metadata
from frontierbolt.storm.bolt import LoopBolt


class QueueRegulatorBolt(LoopBolt):
    """Blocks the frontier's queues and sets their delays, from the updater's `queue` stream.

    Group that stream on `key`. Every tuple is acked at once. If the frontier is down, the call is
    retried.
    """

    _role = "regulator"

    def _open(self, conf: dict[str, Any]) -> None:
        self._regulator_metrics = metrics = self._metrics_for("regulator")
        self._regulator = QueueRegulator(RegulatorSettings.read(conf), self._on_ignored)
        frontier = FrontierSettings.read(conf)
        # Every node gets every command: before 2.6, no node forwards one to the queue's owner.
        self._senders = [
            CommandSender(frontier, node, metrics, self._warn) for node in frontier.addresses
        ]
        for sender in self._senders:
            self._spawn(sender.run())
        metrics.gauge("unsent", lambda: sum(len(sender.unsent) for sender in self._senders))
        connections = [sender.connection for sender in self._senders]
        metrics.gauge("frontier_up", lambda: all(each.trouble is None for each in connections))

    def process(self, tup: Tuple) -> None:
        key = getattr(tup.values, "key", None)
        try:
            if not isinstance(key, str) or not key:  # an empty key would set every queue's delay
                raise UnstorableError(f"key is {key!r:.80}; expected a string")
            metadata = coerce_metadata(getattr(tup.values, "metadata", None))
        except UnstorableError as error:
            self._regulator_metrics.count("invalid")
            self._warn("invalid", "dropped a tuple from %r: %s", tup.component, error)
        else:
            self._regulate(key, metadata)
        self.ack(tup)

    def _regulate(self, key: str, metadata: Metadata) -> None:
        for command in self._regulator.commands(key, metadata, time.time()):
            for sender in self._senders:
                sender.submit(key, command)

    def _on_ignored(self, key: str, value: str) -> None:
        self._regulator_metrics.count("ignored")
        self._warn(key, "ignored the metadata %s: %.80r is not a positive number", key, value)
