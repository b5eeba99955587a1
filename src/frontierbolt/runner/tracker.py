"""Follows a crawl's state over time, and decides when it is over. No I/O."""

from collections import deque

from frontierbolt.runner.events import Ending
from frontierbolt.runner.hosts_left import HostLeft, ListingRequest
from frontierbolt.runner.state import CrawlState, PageCounts
from frontierbolt.settings.crawl import CrawlSettings

_RATE_SECONDS = 5.0
_LONGEST_STEP_SECONDS = 1.0  # a longer gap between updates means that this machine was asleep
_METRICS_LAG_SECONDS = 1.5  # how far the components' counters may be behind the frontier's
_RELIST_SECONDS = 30.0


class Tracker:
    """Call `update` with each new state. The other methods describe the latest one."""

    state: CrawlState

    def __init__(self, settings: CrawlSettings, delay_seconds: float, spouts: int) -> None:
        self.delay_seconds = delay_seconds
        self._settings = settings
        self._spouts = spouts
        self._quiet_seconds = 0.0  # since the last page, while the crawl was able to run
        self._idle_seconds = 0.0  # since a URL was last held, acked or failed
        self._history: deque[tuple[float, int]] = deque()  # (time, record count)
        self._activity: object = None
        self._at_last_page = PageCounts()
        self._added_at = 0.0

    def urls_added(self, now: float) -> None:
        """Note that the frontier has new URLs, which the earlier states do not show."""
        self._added_at = now
        self._quiet_seconds = self._idle_seconds = 0.0

    def update(self, state: CrawlState, now: float) -> None:
        self.state, records = state, state.pages.records
        then = self._history[-1][0] if self._history else now
        step = min(now - then, _LONGEST_STEP_SECONDS)
        running = state.topology.started and state.frontier.active and not state.frontier.trouble
        running = running and not state.topology.bucket_is_down
        if has_new_page := _has_new_page(self._at_last_page, state.pages):
            self._at_last_page = state.pages
        self._quiet_seconds = self._quiet_seconds + step if running and not has_new_page else 0
        activity = records, state.pages.settled
        idle = running and not state.topology.held and activity == self._activity
        self._idle_seconds = self._idle_seconds + step if idle else 0
        self._activity = activity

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
        """Estimated time for the queued URLs, or for the longest queue if that is more."""
        queued, hosts = self.state.frontier.queued, self.state.frontier.busiest_hosts
        if self._settings.continuous or not queued or not self.pages_per_second:
            return None
        longest = min(hosts[0][1], queued) if hosts else 0  # the ranking may be out of date
        return max(queued / self.pages_per_second, longest * self.delay_seconds)

    @property
    def listing_request(self) -> ListingRequest | None:
        """A request to list the remaining hosts, if the crawl is idle or about to time out."""
        if self._idle_seconds <= _METRICS_LAG_SECONDS and not self._wait_is_ending:
            return None
        # A slow host keeps the crawl running, so list again in case it has been paused.
        repeats = any(host.is_slow for host in self.state.frontier.hosts_left)
        repeat = int(self._quiet_seconds // _RELIST_SECONDS) if repeats else 0
        return ListingRequest(self._period, (self._activity, repeat))

    @property
    def hosts_left(self) -> tuple[HostLeft, ...]:
        """The hosts that still have URLs, while the crawl is idle."""
        return self._listed_hosts if self._idle_seconds else ()

    @property
    def has_stray_leases(self) -> bool:
        """Whether the frontier has leased URLs that this topology does not hold."""
        leased = self.state.frontier.stats.in_process
        return leased > 0 and self._idle_seconds > _METRICS_LAG_SECONDS

    def ending(self, wall_time: float) -> Ending | None:
        """Return why the crawl should end now, if it should."""
        frontier, topology = self.state.frontier, self.state.topology
        if frontier.trouble or frontier.asked_at < self._added_at:
            return None
        # A page's status is written last, so a finished frontier means no pending writes.
        if frontier.finished and not self._settings.continuous:
            return Ending.FINISHED
        if topology.spouts_at_limit >= self._spouts and not topology.held:
            return Ending.LIMIT
        return Ending.LEFT_HOSTS if self._stops_waiting(wall_time) else None

    def _stops_waiting(self, wall_time: float) -> bool:
        hosts = self._listed_hosts
        if self._settings.continuous or not hosts or self.has_stray_leases:
            return False
        if any(host.is_slow for host in hosts):
            return False
        seconds_left = self._timeout_seconds - self._quiet_seconds
        if seconds_left <= 0:
            return True  # any URL in flight is for a failing host
        next_due = min(host.due_at for host in hosts) - wall_time
        return next_due > seconds_left and not self.state.frontier.stats.in_process

    @property
    def _listed_hosts(self) -> tuple[HostLeft, ...]:
        frontier = self.state.frontier
        current = frontier.listed_for and frontier.listed_for.period == self._period
        return frontier.hosts_left if current and self._quiet_seconds else ()

    @property
    def _period(self) -> object:
        """An ID that expires the host list. It changes on each page and near the timeout."""
        return self._at_last_page.records, self._wait_is_ending

    @property
    def _wait_is_ending(self) -> bool:
        seconds = max(self._timeout_seconds - _METRICS_LAG_SECONDS, _METRICS_LAG_SECONDS)
        return self._quiet_seconds > seconds and not self._settings.continuous

    @property
    def _timeout_seconds(self) -> float:
        # Give up sooner if no host has answered, since the seed may be mistyped.
        share = 1 if self.state.pages.responses else 1 / 6
        return self._settings.stall_seconds * share + self.delay_seconds


def _has_new_page(before: PageCounts, now: PageCounts) -> bool:
    """Return whether a response was recorded. An error with no response does not count."""
    answered = now.responses != before.responses or now.fetched != before.fetched
    return answered and now.records != before.records
