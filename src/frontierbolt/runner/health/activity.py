"""Adds up the reports of a crawl's tasks. No I/O: the time is passed in."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

from frontierbolt.client.reports import TaskReport
from frontierbolt.metrics import WaitingHost

_MISSED_REPORTS = 10  # after this many, a task is silent
_LEAST_SILENCE_SECONDS = 5.0
_ERRORS = "errors_"


@dataclass(frozen=True)
class Activity:
    """The tasks that count: those of each running topology, or else of the last that ran."""

    live: list[TaskReport]
    gone: list[TaskReport]  # they have exited, or fallen silent
    now: float

    @classmethod
    def of(cls, reports: Iterable[TaskReport], now: float) -> Self:
        by_start = sorted(reports, key=attrgetter("started_at"))
        last_run = {report.topology: report.topology_id for report in by_start}
        current = [each for each in by_start if each.topology_id == last_run[each.topology]]
        current.sort(key=attrgetter("topology", "task"))
        live = [report for report in current if is_live(report, now)]
        wanted = {report.topology for report in live or by_start[-1:]}
        gone = [each for each in current if each.topology in wanted and not is_live(each, now)]
        return cls(live, gone, now)

    def values(self, role: str, name: str) -> list[float]:
        """Return a metric's value in each live task that has the role."""
        return [each.metrics[role].get(name, 0) for each in self.live if role in each.metrics]

    @property
    def unheard(self) -> list[tuple[str, int]]:
        """The component and number of each task that has never reported, if a sibling has."""
        reports = self.live + self.gone
        heard = {(each.topology, each.task) for each in reports}
        return sorted(
            {
                (each.component, task)
                for each in reports
                for task in each.siblings
                if (each.topology, task) not in heard
            }
        )

    @property
    def pages_per_second(self) -> float:
        """Records stored, or else tuples acked, in a topology that has no `ParserBolt`."""
        role, name = (
            ("parser", "records") if self.values("parser", "records") else ("spout", "acked")
        )
        return round(sum(each.rates.get(role, {}).get(name, 0) for each in self.live), 2)

    @property
    def idle_seconds(self) -> float | None:
        """How long ago a task last finished some work."""
        return min((each.idle_seconds for each in self.live), default=None)

    @property
    def errors(self) -> dict[str, int]:
        """The failed attempts since each task started, by cause, the commonest first."""
        errors: Counter[str] = Counter()
        for report in self.live:
            for name, number in report.metrics.get("parser", {}).items():
                if name.startswith(_ERRORS):
                    errors[name.removeprefix(_ERRORS)] += int(number)
        return dict(errors.most_common())

    @property
    def waiting_hosts(self) -> list[WaitingHost]:
        """The hosts that the tasks have named, the longest wait first."""
        hosts = [host for report in self.live for host in report.waiting_hosts]
        return sorted(hosts, key=lambda host: (-host.seconds, host.host))


def is_live(report: TaskReport, now: float) -> bool:
    patience = max(_MISSED_REPORTS * report.interval_seconds, _LEAST_SILENCE_SECONDS)
    return not report.ended and now - report.at <= patience
