"""Runs cases side by side, and tells of them in Markdown."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import median

from benchmarks.usage import Usage


@dataclass(frozen=True)
class Run:
    """One verified run of a case."""

    figures: dict[str, float]
    usage: dict[str, Usage]


@dataclass(frozen=True)
class Results:
    runs: dict[str, list[Run]]  # by case

    def values(self, case: str, figure: str) -> list[float]:
        return [run.figures[figure] for run in self.runs[case] if figure in run.figures]

    def median(self, case: str, figure: str) -> float:
        return median(self.values(case, figure))

    def ratio(self, case: str, other: str, figure: str) -> float:
        return self.median(case, figure) / self.median(other, figure)

    def table(self) -> str:
        """Medians with their range, and each process's median CPU time and highest peak."""
        every_run = [run for runs in self.runs.values() for run in runs]
        figures = list(dict.fromkeys(name for run in every_run for name in run.figures))
        rows = [
            [case, *(_spread(self.values(case, name)) for name in figures), _processes(runs)]
            for case, runs in self.runs.items()
        ]
        return _table(["Case", *figures, "CPU time and peak memory"], rows)


@dataclass(frozen=True)
class Target:
    what: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def cells(self) -> list[str]:
        if self.at_least is not None:
            goal, met = f"{self.at_least:g} or more", self.value >= self.at_least
        elif self.at_most is not None:
            goal, met = f"{self.at_most:g} or less", self.value <= self.at_most
        else:
            return [self.what, number(self.value), "", ""]
        return [self.what, number(self.value), goal, "met" if met else "**missed**"]


def side_by_side(cases: Mapping[str, Callable[[], Run]], runs: int) -> Results:
    """The cases take turns, so that a slow spell of the machine is shared among them."""
    results = Results({case: [] for case in cases})
    for turn in range(1, runs + 1):
        for case, measure in cases.items():
            run = measure()
            results.runs[case].append(run)
            name, value = next(iter(run.figures.items()))
            progress(f"{turn}/{runs} {case}: {number(value)} {name}")
    return results


def section(title: str, results: Results, targets: Iterable[Target] = ()) -> str:
    parts = [f"## {title}", results.table()]
    if rows := [target.cells() for target in targets]:
        parts.append(_table(["Measure", "Result", "Target", "Verdict"], rows))
    return "\n\n".join(parts)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(values: list[float]) -> str:
    if not values:
        return ""
    return f"{number(median(values))} ({number(min(values))} to {number(max(values))})"


def _processes(runs: list[Run]) -> str:
    cells = []
    for name in sorted({name for run in runs for name in run.usage}):
        cpu, peaks = zip(*(run.usage[name] for run in runs if name in run.usage), strict=True)
        cells.append(f"{name} {median(cpu):.1f} s {max(peaks):.0f} MB")
    return ", ".join(cells)


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
