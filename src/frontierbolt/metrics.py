"""A task's counters, and their files in Prometheus text format.

Each task is a process, so fixed ports would collide. Files suit the node exporter's textfile
collector, and `crawl` reads the same ones for its display.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

_SAMPLE = re.compile(r"frontierbolt_([a-z]+)_(\w+?)(?:_total)?\{.*\} (\S+)")


class Metrics:
    """Owned by one thread. Hot paths may add to `counters` directly."""

    def __init__(self) -> None:
        self.counters: defaultdict[str, float] = defaultdict(int)
        self._gauges: dict[str, Callable[[], float]] = {}

    def count(self, name: str, amount: float = 1) -> None:
        self.counters[name] += amount

    def gauge(self, name: str, read: Callable[[], float]) -> None:
        self._gauges[name] = read

    def snapshot(self) -> dict[str, float]:
        return {**self.counters, **{name: read() for name, read in self._gauges.items()}}

    def summary(self) -> str:
        return " ".join(f"{name}={_number(n)}" for name, n in sorted(self.snapshot().items()))

    def exposition(self, role: str, labels: Mapping[str, str]) -> str:
        label_text = ",".join(f'{name}="{_escape(value)}"' for name, value in labels.items())
        samples: defaultdict[tuple[str, str], float] = defaultdict(int)
        for name, value in self.snapshot().items():
            kind, suffix = ("gauge", "") if name in self._gauges else ("counter", "_total")
            samples[f"frontierbolt_{role}_{safe_name(name)}{suffix}", kind] += value
        return "".join(
            f"# TYPE {name} {kind}\n{name}{{{label_text}}} {_number(value)}\n"
            for (name, kind), value in sorted(samples.items())
        )


class MetricsFile:
    def __init__(self, folder: Path, role: str, labels: Mapping[str, str]) -> None:
        self.path = folder / ("-".join(map(safe_name, labels.values())) + ".prom")
        self._role = role
        self._labels = labels
        self._written: str | None = None

    def update(self, metrics: Metrics) -> None:
        text = metrics.exposition(self._role, self._labels)
        if text != self._written:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path.with_suffix(".tmp")  # a reader never sees half a file
            draft.write_text(text, encoding="utf-8")
            draft.replace(self.path)
            self._written = text


def read_metrics(folder: Path) -> dict[str, dict[str, float]]:
    """Each role's figures, summed over its tasks. Names are as `safe_name` gives them."""
    totals: dict[str, dict[str, float]] = {}
    for path in folder.glob("*.prom"):
        try:
            text = path.read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            continue
        for role, name, value in _SAMPLE.findall(text):
            figures = totals.setdefault(role, {})
            figures[name] = figures.get(name, 0) + float(value)
    return totals


def safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def _escape(label: str) -> str:
    return label.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _number(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.3f}"
