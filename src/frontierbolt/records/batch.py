"""Writes a group of pages to every sink, and tells a page's fault from an outage."""

from collections.abc import Sequence

from frontierbolt.parse.reader import Outcome
from frontierbolt.records.sink import Sink


class Batch:
    def __init__(self, sinks: Sequence[Sink]) -> None:
        self._sinks = sinks
        self._outage: Exception | None = None

    def write(self, outcome: Outcome) -> None:
        """If a sink refuses the page, it becomes an ERROR, and every sink is told that instead."""
        if not outcome.final:
            return
        if (fault := self._offer(outcome, stop_at_fault=True)) is not None:
            outcome.condemn(fault)
            self._offer(outcome, stop_at_fault=False)

    def sync(self) -> Exception | None:
        """None if the whole group is stored. Every sink is synced, to leave its buffer empty."""
        for sink in self._sinks:
            try:
                sink.sync()
            except Exception as error:
                self._outage = self._outage or error
        return self._outage

    def _offer(self, outcome: Outcome, *, stop_at_fault: bool) -> Exception | None:
        for sink in self._sinks:
            try:
                sink.write(outcome.page)
            except OSError as error:
                self._outage = self._outage or error
            except Exception as fault:
                if stop_at_fault:
                    return fault
        return None
