"""Follows a crawl's state over time, and decides when it is over. No I/O."""

from collections import deque

from frontierbolt.runner.events import Ending
from frontierbolt.runner.hosts_left import HostLeft
from frontierbolt.runner.state import CrawlState
from frontierbolt.settings.crawl import CrawlSettings

_RATE_SECONDS = 5.0
_LONGEST_STEP_SECONDS = 1.0  # a longer gap between updates means that this machine was asleep
_METRICS_LAG_SECONDS = 1.5  # how far the components' counters may be behind the frontier's
_RELIST_SECONDS = 30.0
_URLS_LISTED_PER_SECOND = 5000


class Tracker:
    """Call `update` with each new state. The other methods describe the latest one."""

    state: CrawlState

    def __init__(self, settings: CrawlSettings, delay_seconds: float, spouts: int) -> None:
        self.delay_seconds = delay_seconds
        self._settings = settings
        self._spouts = spouts
        self._quiet_seconds = 0.0  # since the last record, while the crawl was able to run
        self._idle_seconds = 0.0  # since a URL was last held or settled
        self._history: deque[tuple[float, int]] = deque()  # times, and records by then
        self._activity: object = None
        self._listings = 0  # in this idle period

    def update(self, state: CrawlState, now: float) -> None:
        self.state, records = state, state.pages.records
        then, records_then = self._history[-1] if self._history else (now, 0)
        step = min(now - then, _LONGEST_STEP_SECONDS)
        running = state.topology.started and state.frontier.active and not state.frontier.trouble
        quiet = running and records == records_then
        self._quiet_seconds = self._quiet_seconds + step if quiet else 0
        activity = records, state.pages.settled
        idle = running and not state.topology.held and activity == self._activity
        self._idle_seconds = self._idle_seconds + step if idle else 0
        self._activity = activity
        if any(host.is_slow for host in self.hosts_left):  # it may have been paused since
            self._listings = int(self._idle_seconds // _RELIST_SECONDS)

        if not records:
            self._history.clear()  # Storm's start-up does not count towards the rate
        self._history.append((now, records))
        rate_seconds = max(_RATE_SECONDS, 10 * self.delay_seconds)
        while len(self._history) > 2 and now - self._history[1][0] >= rate_seconds:
            self._history.popleft()

    @property
    def pages_per_second(self) -> float:
        (began, before), (ended, after) = self._history[0], self._history[-1]
        return (after - before) / max(ended - began, 1.0)

    @property
    def seconds_left(self) -> float | None:
        """An estimate for the queued URLs. The longest queue may take longer than the average."""
        queued, hosts = self.state.frontier.queued, self.state.frontier.busiest_hosts
        if self._settings.continuous or not queued or not self.pages_per_second:
            return None
        longest = min(hosts[0][1], queued) if hosts else 0  # the ranking may be out of date
        return max(queued / self.pages_per_second, longest * self.delay_seconds)

    @property
    def idle_period(self) -> object:
        """An ID for the current idle period, once it is long enough to justify listing URLs."""
        urls = self.state.frontier.queued + self.state.frontier.stats.completed
        wait = min(_METRICS_LAG_SECONDS + urls / _URLS_LISTED_PER_SECOND, self._timeout_seconds)
        return (self._activity, self._listings) if self._idle_seconds > wait else None

    @property
    def hosts_left(self) -> tuple[HostLeft, ...]:
        """The hosts that still have URLs, if they were listed in the current idle period."""
        frontier = self.state.frontier
        current = self._idle_seconds and frontier.idle_period == (self._activity, self._listings)
        return frontier.hosts_left if current else ()

    @property
    def has_stray_leases(self) -> bool:
        """Whether the frontier has leased URLs that this topology does not hold."""
        leased = self.state.frontier.stats.in_process
        return leased > 0 and self._idle_seconds > _METRICS_LAG_SECONDS

    def ending(self, wall_time: float) -> Ending | None:
        """Return why the crawl should end now, if it should."""
        frontier, topology = self.state.frontier, self.state.topology
        if frontier.trouble:
            return None
        # A page's status is the last thing written for it, so the topology has nothing pending.
        if frontier.finished and not self._settings.continuous:
            return Ending.FINISHED
        if topology.spouts_at_limit >= self._spouts and not topology.held:
            return Ending.LIMIT
        if self._settings.continuous or not self.hosts_left or frontier.stats.in_process:
            return None
        if any(host.is_slow for host in self.hosts_left):
            return None
        next_due = min(host.due_at for host in self.hosts_left) - wall_time
        seconds_left = self._timeout_seconds - self._quiet_seconds
        return Ending.LEFT_HOSTS if seconds_left <= 0 or next_due > seconds_left else None

    @property
    def _timeout_seconds(self) -> float:
        # A mistyped seed should be reported soon. Any HTTP response shows that it is not one.
        share = 1 if self.state.pages.responses else 1 / 6
        return self._settings.stall_seconds * share + self.delay_seconds
