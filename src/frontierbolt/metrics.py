"""A task's counters, and the files in which it publishes them.

Each task is a process, so fixed ports would collide. It writes two files instead: one in Prometheus
text format for the node exporter's textfile collector, and one in JSON for `crawl`.
"""

import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import msgspec

if TYPE_CHECKING:
    from prometheus_client import Metric

MetricsByRole: TypeAlias = dict[str, dict[str, float]]

# The counter that grows when a role finishes a piece of work.
_PROGRESS = {
    "spout": "acked",
    "fetcher": "fetched",
    "parser": "tuple_success",
    "indexer": "store_calls",
    "updater": "ack.count",
}
_REWRITE_SECONDS = 5.0  # so that the time in a file shows that its task is alive

# Waits on a pipe from the task. If that closes without a line, the task was killed, and every
# gauge named `..._up` in its files is set to 0.
_WATCHER = r"""
read -r line && exit
for file; do
    sed 's/^\([A-Za-z0-9_]*_up{.*}\) [^ ]*$/\1 0.0/' "$file" >"$file.new" && mv "$file.new" "$file"
done
"""


class WaitingHost(NamedTuple):
    host: str
    cause: str  # a code
    reason: str  # a sentence
    seconds: float  # until it may be asked again


class Metrics:
    """Counters and gauges, owned by one thread. Hot paths may add to `counters` directly."""

    def __init__(self) -> None:
        self.counters: defaultdict[str, float] = defaultdict(int)
        self.gauges: dict[str, Callable[[], float]] = {}
        self.waiting_hosts: Callable[[], Iterable[WaitingHost]] = list
        self._progress: tuple[float, float] = 0, time.time()  # the counter, and since when

    def count(self, name: str, amount: float = 1) -> None:
        self.counters[name] += amount

    def gauge(self, name: str, read: Callable[[], float]) -> None:
        self.gauges[name] = read

    def snapshot(self) -> dict[str, float]:
        return {**self.counters, **{name: read() for name, read in self.gauges.items()}}

    def published(self, *, gauges: bool = True) -> dict[str, float]:
        """Return the values under names in which punctuation has become `_`."""
        values: dict[str, float] = defaultdict(int)
        for name, value in (self.snapshot() if gauges else {**self.counters}).items():
            values[_safe_name(name)] += value
        return values

    def progressed_at(self, role: str) -> float:
        """Return when new work was last seen to be finished, or else when the task started."""
        if (done := self.counters.get(_PROGRESS.get(role, ""), 0)) != self._progress[0]:
            self._progress = done, time.time()
        return self._progress[1]

    def summary(self) -> str:
        return " ".join(f"{name}={round(n, 3):.15g}" for name, n in sorted(self.snapshot().items()))


class MetricsFiles:
    """The two files of one role in a task."""

    def __init__(
        self, metrics: Metrics, folder: Path, role: str, labels: Mapping[str, str], run: str = ""
    ) -> None:
        parts = dict.fromkeys([*labels.values(), role])
        self.path = folder / ("-".join(map(_safe_name, parts)) + ".prom")
        self._metrics = metrics
        self._role = role
        self._labels = dict(labels)
        self._values: dict[str, float] = {}
        self._written: dict[str, float] | None = None
        self._written_at = 0.0
        self._run = run
        self._is_up = True

    def update(self, *, last: bool = False) -> None:
        """Rewrite the files if they are out of date. A reader never sees half a file."""
        from prometheus_client import write_to_textfile  # slow to import, and optional in a task

        self._values, self._is_up, now = self._metrics.published(), not last, time.monotonic()
        if last or self._values != self._written or now - self._written_at >= _REWRITE_SECONDS:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_to_textfile(str(self.path), self)
            draft = self.path.with_suffix(".tmp")
            draft.write_bytes(msgspec.json.encode({self._role: self._values}))
            draft.replace(self.path.with_suffix(".json"))
            self._written, self._written_at = self._values, now

    def collect(self) -> Iterator["Metric"]:
        """Yield the values for `prometheus_client`."""
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        gauges = set(map(_safe_name, self._metrics.gauges))
        for name, value in sorted(self._values.items()):
            kind = GaugeMetricFamily if name in gauges else CounterMetricFamily
            family = kind(f"frontierbolt_{self._role}_{name}", name, labels=list(self._labels))
            is_void = name.endswith("_up") and not self._is_up
            family.add_metric(list(self._labels.values()), 0 if is_void else value)
            yield family

        labels = self._labels | {"role": self._role, "run": self._run}
        for name, value in {
            "up": self._is_up,
            "updated_timestamp_seconds": time.time(),
            "progress_timestamp_seconds": self._metrics.progressed_at(self._role),
        }.items():
            family = GaugeMetricFamily(f"frontierbolt_task_{name}", name, labels=list(labels))
            family.add_metric(list(labels.values()), value)
            yield family


class TaskFiles:
    """All the files of one task, which never say that a dead task is up."""

    def __init__(
        self, roles: Mapping[str, Metrics], folder: Path, labels: Mapping[str, str], run: str
    ) -> None:
        self._files = [MetricsFiles(roles[role], folder, role, labels, run) for role in roles]
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "frontierbolt", *(files.path for files in self._files)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that it outlives a kill of the task's process group
        )

    def update(self, *, last: bool = False) -> None:
        for files in self._files:
            files.update(last=last)
        if last:
            self._watcher.communicate(b"\n")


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
