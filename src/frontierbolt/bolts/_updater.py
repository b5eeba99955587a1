"""The bolt that stores statuses in URLFrontier."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from streamparse import Stream, Tuple

from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.stages import StageSettings
from frontierbolt.settings.updater import UpdaterSettings
from frontierbolt.status.metadata import (
    Metadata,
    Status,
)
from frontierbolt.storm import serializer
from frontierbolt.storm.bolt import LoopBolt
from frontierbolt.updater.model import FAIL, Limits, Verdict
from frontierbolt.updater.streams import FrontierWriter
from frontierbolt.updater.tuples import StatusTuples


class StatusUpdaterBolt(LoopBolt):
    """Stores each tuple's URL in the frontier, and acks it once the frontier has confirmed.

    It reads the fields `url`, `metadata`, `status` and, optionally, `outlinks`, from any stream.
    Override `queue_key` or `next_fetch` to customise it. Its rules are in `frontierbolt.updater`.
    """

    outputs: Any = (Stream(["key", "metadata"], "queue"), Stream(["url", "metadata"], "deletion"))
    _role = "updater"

    def queue_key(self, url: str, metadata: Metadata) -> str:
        """Return the queue for a new URL. Do not change `metadata`: it is shared."""
        return self._tuples.keys.key_for(url, metadata)

    def next_fetch(self, url: str, status: Status, metadata: Metadata) -> datetime | None:
        """Return the next fetch date after a fetch attempt, or None for never."""
        return self._tuples.rules.next_fetch(status, metadata, time.time())

    def _open(self, conf: dict[str, Any]) -> None:
        frontier, settings = FrontierSettings.read(conf), UpdaterSettings.read(conf)
        self._counters = self._metrics.counters
        self._counters.update(received=0, acked=0, failed=0, batches=0, batched=0)
        self._confirmed: list[str] = []  # the IDs of the tuples to ack after this step
        self._writer = FrontierWriter(
            frontier,
            frontier.address_for_writer(*self._task_position()),
            Limits.from_settings(settings, self._storm.tuple_timeout_seconds),
            settle=self._settle_tuple,
            on_step=self._after_step,
            warn=self._warn,
            metrics=self._metrics,
        )
        streams = set(filter(self._is_subscribed, ["queue", "deletion"]))
        emit: Callable[[str, list[Any]], None] = self._announce
        if StageSettings.read(conf).regulate:
            from frontierbolt.bolts.stages.regulating import regulate_in  # few updaters need it

            streams, emit = streams | {"queue"}, regulate_in(self, conf, emit)
        self._tuples = StatusTuples(
            conf,
            self._writer.core,
            hooks=self,
            has_own_keys=type(self).queue_key is not StatusUpdaterBolt.queue_key,
            streams=streams,
            emit=emit,
            warn=self._warn,
            report_exception=self._report_exception,
            counters=self._counters,
            has_serializer=serializer.is_in_use(conf),
        )
        self._spawn(self._writer.run())

    def process(self, tup: Tuple) -> None:
        self._writer.step_soon()
        self._tuples.receive(tup.id, tup.values)

    def _process_run(self) -> None:
        if type(self).process is StatusUpdaterBolt.process:  # an override must see every tuple
            self._writer.step_soon()
            self._writer.core.submit_run(self._take_while(self._tuples.discovered_item))

    def _announce(self, stream: str, values: list[Any]) -> None:
        self.emit(values, stream=stream)

    def _accepts_input(self) -> bool:
        return self._writer.core.accepts_input

    def _input_drained(self) -> None:
        if not self._pipe.has_input():
            self._writer.core.input_drained()
            self._writer.step_soon()

    def _settle_tuple(self, tuple_id: str, verdict: Verdict) -> None:
        if verdict is FAIL:
            self._counters["failed"] += 1
            self._call_override("fail", tuple_id)
        else:
            self._confirmed.append(tuple_id)

    def _after_step(self) -> None:
        if confirmed := self._confirmed:
            self._confirmed = []
            self._counters["acked"] += len(confirmed)
            if type(self).ack is LoopBolt.ack:
                self._ack_all(confirmed)
            else:
                for tuple_id in confirmed:
                    self._call_override("ack", tuple_id)
        self._update_intake()

    def _call_override(self, command: str, tuple_id: str) -> None:
        """Call `ack` or `fail`. If a subclass's version raises, settle the tuple without it."""
        try:
            getattr(self, command)(tuple_id)
        except Exception:
            self._report_exception("settling a tuple")
            self._settle(command, tuple_id)
