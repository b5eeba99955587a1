"""The main loop of a running crawl. It checks the processes and reports, four times a second."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from frontierbolt.runner.events import Additions, Ending, Listener, Progress
from frontierbolt.runner.monitor import FrontierMonitor
from frontierbolt.runner.state import CrawlState
from frontierbolt.runner.supervisor import Supervisor
from frontierbolt.runner.tracker import Tracker
from frontierbolt.runner.waiting import waiting_for
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.fetcher import FetcherSettings
from frontierbolt.settings.frontier import FrontierSettings

_TICK_SECONDS = 0.25
_DRAIN_SECONDS = 30.0
_CLEAR_LEASES_GAP_SECONDS = 5.0
_REASON_SECONDS = 3.0


class CrawlLoop:
    """Runs until the crawl ends. `stop_requests` returns how often the user has asked to stop."""

    def __init__(
        self,
        conf: Mapping[str, Any],
        supervisor: Supervisor,
        monitor: FrontierMonitor,
        listener: Listener,
        additions: Additions,
        stop_requests: Callable[[], int],
        began_at: float,
    ) -> None:
        self._supervisor = supervisor
        self._monitor = monitor
        self._conf = conf
        self._listener = listener
        self._additions = additions
        self._stop_requests = stop_requests
        self._began_at = began_at
        self._spouts = len(FrontierSettings.read(conf).addresses)
        delay_seconds = FetcherSettings.read(conf).delay_seconds
        self._tracker = Tracker(CrawlSettings.read(conf), delay_seconds, self._spouts)
        self._completed_before = monitor.state.stats.completed
        self._recent_reason = "", 0.0

    def run(self) -> Ending:
        tracker, cleared_at, ending = self._tracker, 0.0, None
        while not self._stop_requests():
            self._update(restart=True)
            if self._additions.store(self._conf):
                tracker.urls_added(time.monotonic())
            ending = tracker.ending(time.time())
            if self._additions.allow_end(is_done=ending is not None):
                break
            self._monitor.listing_request = tracker.listing_request
            # After an outage the spout has dropped URLs whose leases still have minutes to run.
            now = time.monotonic()
            if tracker.has_stray_leases and now - cleared_at > _CLEAR_LEASES_GAP_SECONDS:
                self._supervisor.clear_leases()
                cleared_at = now
            self._report(self._steady_reason())
        if ending is not None:
            return ending
        with suppress(OSError):  # the drain file cannot be written
            self._drain()
        return Ending.INTERRUPTED

    def _drain(self) -> None:
        """Let the pages in flight finish, so that the next run need not fetch them again."""
        self._listener.notice("Finishing the pages under way. Press Ctrl-C again to stop at once.")
        deadline = time.monotonic() + _DRAIN_SECONDS
        self._supervisor.drain()
        while self._stop_requests() < 2 and time.monotonic() < deadline:
            if not self._update(restart=False):
                return
            state = self._tracker.state
            topology = state.topology
            drained = topology.spouts_draining >= self._spouts and not topology.in_flight
            if drained or not topology.started or state.frontier.trouble:
                return
            self._report(f"{topology.in_flight:,} under way")

    def _update(self, *, restart: bool) -> bool:
        """Check the processes and read their state. Return False if one is dead."""
        frontier, supervisor = self._monitor.state, self._supervisor
        alive = supervisor.check(frontier.stats.completed - self._completed_before, restart=restart)
        state = CrawlState(frontier, supervisor.topology_state, supervisor.pages)
        self._tracker.update(state, time.monotonic())
        return alive

    def _steady_reason(self) -> str:
        """Keep a reason for a few seconds. A host counts as delayed only between its requests."""
        state, reason, now = self._tracker.state, waiting_for(self._tracker), time.monotonic()
        if reason and state.topology.held and not state.frontier.trouble:
            self._recent_reason = reason, now + _REASON_SECONDS
        recent, until = self._recent_reason
        return reason or (recent if now < until else "")

    def _report(self, reason: str) -> None:
        tracker, state = self._tracker, self._tracker.state
        progress = Progress(
            elapsed_seconds=time.monotonic() - self._began_at,
            pages=state.pages,
            queued=state.frontier.queued,
            pages_per_second=tracker.pages_per_second,
            seconds_left=tracker.seconds_left,
            busiest_hosts=state.frontier.busiest_hosts,
            waiting_for=reason,
        )
        self._listener.progress(progress)
        time.sleep(_TICK_SECONDS)
