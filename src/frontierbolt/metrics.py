"""A task's counters, and the files in which it publishes them.

Each task is a process, so fixed ports would collide. It writes two files instead: one in Prometheus
text format for the node exporter's textfile collector, and one in JSON for `crawl`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import msgspec

if TYPE_CHECKING:
    from prometheus_client import Metric

MetricsByRole: TypeAlias = dict[str, dict[str, float]]


class Metrics:
    """Counters and gauges, owned by one thread. Hot paths may add to `counters` directly."""

    def __init__(self) -> None:
        self.counters: defaultdict[str, float] = defaultdict(int)
        self.gauges: dict[str, Callable[[], float]] = {}

    def count(self, name: str, amount: float = 1) -> None:
        self.counters[name] += amount

    def gauge(self, name: str, read: Callable[[], float]) -> None:
        self.gauges[name] = read

    def snapshot(self) -> dict[str, float]:
        return {**self.counters, **{name: read() for name, read in self.gauges.items()}}

    def summary(self) -> str:
        return " ".join(f"{name}={round(n, 3):.15g}" for name, n in sorted(self.snapshot().items()))


class MetricsFiles:
    """The two files of one task."""

    def __init__(
        self, metrics: Metrics, folder: Path, role: str, labels: Mapping[str, str]
    ) -> None:
        parts = dict.fromkeys([*labels.values(), role])
        self.path = folder / ("-".join(map(_safe_name, parts)) + ".prom")
        self._metrics = metrics
        self._role = role
        self._labels = dict(labels)
        self._values: dict[str, float] = {}
        self._written: dict[str, float] | None = None

    def update(self) -> None:
        """Rewrite the files if a value has changed. A reader never sees half a file."""
        from prometheus_client import write_to_textfile  # slow to import, and optional in a task

        self._values = defaultdict(int)
        for name, value in self._metrics.snapshot().items():
            self._values[_safe_name(name)] += value
        if self._values != self._written:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_to_textfile(str(self.path), self)
            draft = self.path.with_suffix(".tmp")
            draft.write_bytes(msgspec.json.encode({self._role: self._values}))
            draft.replace(self.path.with_suffix(".json"))
            self._written = self._values

    def collect(self) -> Iterator["Metric"]:
        """Yield the values for `prometheus_client`."""
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        gauges = set(map(_safe_name, self._metrics.gauges))
        for name, value in sorted(self._values.items()):
            kind = GaugeMetricFamily if name in gauges else CounterMetricFamily
            family = kind(f"frontierbolt_{self._role}_{name}", name, labels=list(self._labels))
            family.add_metric(list(self._labels.values()), value)
            yield family


def read_metrics(folder: Path) -> MetricsByRole:
    """Return each role's values, summed over its tasks. Punctuation in a name becomes `_`."""
    totals: MetricsByRole = {}
    for path in folder.glob("*.json"):
        with suppress(FileNotFoundError):
            totals = add_metrics(totals, msgspec.json.decode(path.read_bytes(), type=MetricsByRole))
    return totals


def add_metrics(first: MetricsByRole, second: MetricsByRole) -> MetricsByRole:
    totals = {role: dict(values) for role, values in first.items()}
    for role, values in second.items():
        sums = totals.setdefault(role, {})
        for name, value in values.items():
            sums[name] = sums.get(name, 0) + value
    return totals


def _safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", name)
