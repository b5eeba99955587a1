"""How a crawl is going, and whether it is over. No I/O: readings and the time are passed in."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from frontierbolt.runner.survey import Leftover
from frontierbolt.runner.watch import FrontierView
from frontierbolt.settings.crawl import CrawlSettings

_RATE_SECONDS = 5.0
_LONGEST_STEP_SECONDS = 1.0  # a longer gap between readings is this machine's sleep
_SETTLE_SECONDS = 1.5  # for the components' counters to catch up with the frontier's
_RESURVEY_SECONDS = 30.0
_URLS_LISTED_PER_SECOND = 5000


class Ending(Enum):
    FINISHED = auto()
    LIMIT = auto()  # --max-pages
    LEFT_HOSTS = auto()
    INTERRUPTED = auto()


@dataclass(frozen=True)
class Reading:
    """One look at a crawl. Figures are named `role.name`."""

    frontier: FrontierView
    figures: Counter[str]  # of the topology that is running now; none until its spout is up
    totals: Counter[str]  # of the whole run, across restarts

    @property
    def started(self) -> bool:
        return "spout.beingProcessed" in self.figures

    @property
    def held(self) -> int:
        """URLs that the topology has leased and not finished with."""
        return self.figures["spout.beingProcessed"] + self.figures["spout.buffer_size"]

    @property
    def records(self) -> int:
        return self.totals["parser.records"]

    @property
    def fetched(self) -> int:
        return self.totals["parser.records_fetched"]

    @property
    def errors(self) -> int:
        return self.totals["parser.records_error"]

    @property
    def queued(self) -> int:
        return max(self.frontier.stats.scheduled, 0)


def flattened(metrics: Mapping[str, Mapping[str, float]]) -> Counter[str]:
    return Counter(
        {f"{role}.{name}": int(n) for role, named in metrics.items() for name, n in named.items()}
    )


class Progress:
    def __init__(self, settings: CrawlSettings, delay_seconds: float, spouts: int) -> None:
        self.quiet_seconds = 0.0  # without a record, though topology and frontier were both well
        self.idle_seconds = 0.0  # of those, the latest with no URL held or newly settled
        self._settings = settings
        self._delay_seconds = delay_seconds
        self._spouts = spouts
        self._history: deque[tuple[float, int]] = deque()
        self._activity: object = None
        self._round = 0  # of surveys in one spell of idleness

    def update(self, reading: Reading, now: float) -> None:
        then, records = self._history[-1] if self._history else (now, 0)
        step = min(now - then, _LONGEST_STEP_SECONDS)
        well = reading.started and reading.frontier.active and not reading.frontier.trouble
        self.quiet_seconds = self.quiet_seconds + step if well and records == reading.records else 0
        activity = reading.records, reading.totals["spout.acked"], reading.totals["spout.failed"]
        idle = well and not reading.held and activity == self._activity
        self.idle_seconds = self.idle_seconds + step if idle else 0
        self._activity = activity
        if any(leftover.is_slow for leftover in self.leftovers(reading) or ()):
            self._round = int(self.idle_seconds // _RESURVEY_SECONDS)  # it may be paused by now

        if not reading.records:
            self._history.clear()  # the time that Storm takes to start is no part of the rate
        self._history.append((now, reading.records))
        while len(self._history) > 2 and now - self._history[1][0] >= self._rate_seconds:
            self._history.popleft()

    @property
    def pages_per_second(self) -> float:
        (began, before), (ended, after) = self._history[0], self._history[-1]
        return (after - before) / max(ended - began, 1.0)

    def seconds_left(self, reading: Reading) -> float | None:
        """For the URLs known so far. The longest queue may take longer than the rate suggests."""
        if self._settings.continuous or not reading.queued or not self.pages_per_second:
            return None
        longest = reading.frontier.hosts[0][1] if reading.frontier.hosts else 0
        longest = min(longest, reading.queued)  # the ranking is the older figure
        return max(reading.queued / self.pages_per_second, longest * self._delay_seconds)

    def occasion(self, reading: Reading) -> object:
        """Names this spell of idleness once it is worth a survey, which lists every URL."""
        urls = reading.queued + reading.frontier.stats.completed
        wait = min(_SETTLE_SECONDS + urls / _URLS_LISTED_PER_SECOND, self._patience(reading))
        return (self._activity, self._round) if self.idle_seconds > wait else None

    def leftovers(self, reading: Reading) -> tuple[Leftover, ...] | None:
        """None unless they were surveyed in this spell of idleness."""
        current = self.idle_seconds and reading.frontier.surveyed == (self._activity, self._round)
        return reading.frontier.leftovers if current else None

    def has_stray_leases(self, reading: Reading) -> bool:
        return reading.frontier.stats.in_process > 0 and self.idle_seconds > _SETTLE_SECONDS

    def ending(self, reading: Reading, wall_time: float) -> Ending | None:
        if reading.frontier.trouble:
            return None
        # A page's status is the last thing written for it, so the topology has nothing pending.
        if reading.frontier.finished and not self._settings.continuous:
            return Ending.FINISHED
        if reading.figures["spout.limit_reached"] >= self._spouts and not reading.held:
            return Ending.LIMIT
        leftovers = self.leftovers(reading)
        if self._settings.continuous or not leftovers or reading.frontier.stats.in_process:
            return None
        if any(leftover.is_slow for leftover in leftovers):
            return None
        patience_left = self._patience(reading) - self.quiet_seconds
        soonest = min(leftover.wakes_at for leftover in leftovers)
        if patience_left <= 0 or soonest - wall_time > patience_left:
            return Ending.LEFT_HOSTS
        return None

    @property
    def _rate_seconds(self) -> float:
        return max(_RATE_SECONDS, 10 * self._delay_seconds)

    def _patience(self, reading: Reading) -> float:
        # A mistyped seed should be reported soon. Any HTTP status shows that it is not one.
        answers = ("fetcher.status_", "fetcher.robots_answered")
        answered = any(name.startswith(answers) for name in reading.totals)
        return self._settings.patience_seconds / (1 if answered else 6) + self._delay_seconds
