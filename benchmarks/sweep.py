"""The bolt's rate against its batch size, as a table and a plot."""

from functools import partial
from pathlib import Path

from benchmarks.bolt import BATCH_SIZE, FILL_BATCHES
from benchmarks.frontiers import ACK_ONLY
from benchmarks.load import RATE, Case, steady_rate
from benchmarks.plan import Plan
from benchmarks.report import Results, section, side_by_side

PLOT = "batch-size.svg"

_SERIES = {
    "a tuple per URL, flushed at each page": ("urls", {}),
    "page tuples, filled batches": ("pages", FILL_BATCHES),
}


def sweep(plan: Plan) -> str:
    """The bolt's rate against its batch size, with a plot."""
    sizes, seconds = plan.sizes.sweep_batch_sizes, plan.sizes.sweep_seconds
    cases = {
        _name(series, size): partial(
            steady_rate, plan, Case(shape, ACK_ONLY, settings | {BATCH_SIZE: size}), seconds
        )
        for series, (shape, settings) in _SERIES.items()
        for size in sizes
    }
    results = side_by_side(cases, plan.sizes.runs)
    _plot(results, sizes, plan.out / PLOT)
    title = "Rate against batch size"
    return f"{section(title, results)}\n\n![{title}]({PLOT})"


def _name(series: str, size: int) -> str:
    return f"{series}: {size}"


def _plot(results: Results, sizes: tuple[int, ...], path: Path) -> None:
    import matplotlib  # slow to import, and no other row needs it
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    labels = [str(size or "0 (off)") for size in sizes]
    for series in _SERIES:
        cases = [_name(series, size) for size in sizes]
        rates = [results.values(case, RATE) for case in cases]
        axes.plot(labels, [results.median(case, RATE) for case in cases], "o-", label=series)
        axes.fill_between(labels, list(map(min, rates)), list(map(max, rates)), alpha=0.2)
    axes.set(xlabel=BATCH_SIZE, ylabel=f"{RATE} (median and range)", ylim=(0, None))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):  # text stays text, and the file small
        figure.savefig(path, metadata={"Date": None, "Creator": None})
