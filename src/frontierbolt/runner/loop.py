"""A crawl while it runs: look, show, decide, four times a second."""

import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from frontierbolt.cli.display import Display, compose, why_waiting
from frontierbolt.runner.progress import Ending, Progress, Reading
from frontierbolt.runner.supervisor import Supervisor
from frontierbolt.runner.watch import FrontierWatch
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.frontier import FrontierSettings

_TICK_SECONDS = 0.25
_DRAIN_SECONDS = 30.0
_CLEARING_GAP_SECONDS = 5.0
_REASON_SECONDS = 3.0


class CrawlLoop:
    def __init__(
        self,
        conf: Mapping[str, Any],
        supervisor: Supervisor,
        watch: FrontierWatch,
        display: Display,
        began_at: float,
    ) -> None:
        self._supervisor = supervisor
        self._watch = watch
        self._display = display
        self._began_at = began_at
        self._delay_seconds = FetcherSettings.read(conf).delay_seconds
        self._spouts = len(FrontierSettings.read(conf).addresses)
        self._progress = Progress(CrawlSettings.read(conf), self._delay_seconds, self._spouts)
        self._completed_before = watch.view.stats.completed
        self._recent_reason = "", 0.0
        self._interrupts = 0

    def run(self) -> Ending:
        with self._counting_interrupts():
            return self._crawl() or self._drain()

    def _crawl(self) -> Ending | None:
        """None if it was interrupted."""
        cleared_at = 0.0
        while not self._interrupts:
            self._check(revive=True)
            reading = self._read()
            if ending := self._progress.ending(reading, time.time()):
                return ending
            self._watch.occasion = self._progress.occasion(reading)
            # After an outage the spout has let go of URLs whose leases still have minutes to run.
            if (
                self._progress.has_stray_leases(reading)
                and time.monotonic() - cleared_at > _CLEARING_GAP_SECONDS
            ):
                self._supervisor.clear_leases()
                cleared_at = time.monotonic()
            self._show(reading, self._steady_reason(reading))
        return None

    def _drain(self) -> Ending:
        """Let the pages under way finish, so that the next run need not fetch them again."""
        self._display.say("Finishing the pages under way. Press Ctrl-C again to stop at once.")
        deadline = time.monotonic() + _DRAIN_SECONDS
        with suppress(OSError):  # then there is no way to tell the components
            self._supervisor.drain()
            while self._interrupts < 2 and time.monotonic() < deadline:
                if not self._check(revive=False):
                    break
                reading = self._read()
                in_flight = reading.figures["spout.beingProcessed"]
                heard = reading.figures["spout.draining"] >= self._spouts
                if not reading.started or reading.frontier.trouble or (heard and not in_flight):
                    break
                self._show(reading, f"{in_flight:,} under way")
        return Ending.INTERRUPTED

    def _check(self, *, revive: bool) -> bool:
        completed = self._watch.view.stats.completed - self._completed_before
        return self._supervisor.check(completed, revive=revive)

    def _read(self) -> Reading:
        reading = Reading(self._watch.view, self._supervisor.figures, self._supervisor.totals)
        self._progress.update(reading, time.monotonic())
        return reading

    def _steady_reason(self, reading: Reading) -> str:
        """A host counts as delayed only between its requests, which would make the line blink."""
        reason, now = why_waiting(reading, self._progress, self._delay_seconds), time.monotonic()
        if reason and reading.held and not reading.frontier.trouble:
            self._recent_reason = reason, now + _REASON_SECONDS
        recent, until = self._recent_reason
        return reason or (recent if now < until else "")

    def _show(self, reading: Reading, waiting: str) -> None:
        elapsed = time.monotonic() - self._began_at
        self._display.show(compose(reading, self._progress, elapsed, waiting))
        time.sleep(_TICK_SECONDS)

    @contextmanager
    def _counting_interrupts(self) -> Iterator[None]:
        def count(*_: object) -> None:
            self._interrupts += 1
            if self._interrupts > 2:  # something is stuck
                raise KeyboardInterrupt

        before = {each: signal.signal(each, count) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
