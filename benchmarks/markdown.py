"""Compares `to_markdown` with trafilatura, on Debian's manuals and on news articles.

Each manual in `markdown_score.MANUALS` is used if it is installed in /usr/share, or unpacked in the
folder that the variable SHARE names. The variable ARTICLES names a checkout of
scrapinghub/article-extraction-benchmark.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.markdown_score import (
    MANUALS,
    Sample,
    article_samples,
    code_kept,
    f1,
    titles_kept,
    without_list_numbers,
)
from benchmarks.plan import TINY, BenchmarkError, Plan
from benchmarks.report import Target, _table, progress
from frontierbolt.parse.markdown.convert import to_markdown

ARTICLES = "articles"


@dataclass(frozen=True)
class Score:
    f1: float
    f1_without_numbers: float
    code_kept: int
    code_blocks: int
    titles_kept: int
    titles: int
    cpu_ms: float  # for a page

    def code(self) -> str:
        return f"{self.code_kept / self.code_blocks:.0%}" if self.code_blocks else "none"


def against_trafilatura(plan: Plan) -> str:
    """Markdown beside trafilatura's. ARTICLES=FOLDER adds the article benchmark."""
    sets = _sets(plan)
    first_sample = next(iter(sets.values()))[0]
    _trafilatura(first_sample.markup, first_sample.url)  # imports are not measured
    ours, theirs, rows = {}, {}, []
    for name, samples in sets.items():
        to_markdown(samples[0].markup, samples[0].url)
        our = ours[name] = _score(to_markdown, samples)
        their = theirs[name] = _score(_trafilatura, samples)
        progress(f"{name}: F1 {our.f1:.3f}")
        scores = f"{our.f1:.3f} / {their.f1:.3f}"
        code = f"{our.code()} / {their.code()}"
        rows.append(
            [name, str(len(samples)), scores, code, f"{our.cpu_ms:.1f} / {their.cpu_ms:.1f}"]
        )

    memory = sum(child.memory_info().rss for child in psutil.Process().children()) / 1e6
    notes = f"Each cell is frontierbolt / trafilatura. The converting process held {memory:.0f} MB."
    if missing := [name for name in [*(m.package for m in MANUALS), ARTICLES] if name not in sets]:
        notes += f" Not installed, so not measured: {', '.join(missing)}."
    parts = [
        "## Markdown",
        _table(["Set", "Pages", "F1", "Code blocks kept", "CPU ms for a page"], rows),
        notes,
        _table(
            ["Measure", "Result", "Target", "Verdict"], [t.cells() for t in _targets(ours, theirs)]
        ),
    ]
    return "\n\n".join(parts)


def _sets(plan: Plan) -> dict[str, list[Sample]]:
    count = plan.sizes.markdown_pages
    share = Path(os.environ.get("SHARE") or "/usr/share")
    sets = {
        manual.package: samples
        for manual in MANUALS
        if (samples := manual.samples(count, share) or manual.samples(count))
    }
    if not sets:
        raise BenchmarkError(f"no manual is installed: on Debian, install {MANUALS[0].package}")
    if folder := os.environ.get("ARTICLES"):
        try:
            articles = article_samples(Path(folder).expanduser())
        except OSError as error:
            raise BenchmarkError(f"ARTICLES does not name the article benchmark: {error}") from None
        sets[ARTICLES] = articles[:count] if count == TINY.markdown_pages else articles
    return sets


def _targets(ours: dict[str, Score], theirs: dict[str, Score]) -> list[Target]:
    manuals = {name: score for name, score in ours.items() if name != ARTICLES}
    cpu = max(score.cpu_ms / theirs[name].cpu_ms for name, score in manuals.items())
    unnumbered = min(score.f1_without_numbers for score in manuals.values())
    targets = [
        Target("F1, worst manual", min(score.f1 for score in manuals.values()), at_least=0.96),
        Target("The same, without the numbers of lists", unnumbered),
        Target("CPU as a share of trafilatura's, worst manual", cpu, at_most=0.333),
    ]
    if blocks := sum(score.code_blocks for score in manuals.values()):
        kept = sum(score.code_kept for score in manuals.values())
        targets.append(
            Target(f"Share kept of {blocks:,} code blocks", kept / blocks, at_least=0.97)
        )
    if titles := sum(score.titles for score in manuals.values()):
        kept = sum(score.titles_kept for score in manuals.values())
        targets.append(Target(f"Share kept of {titles:,} titles", kept / titles, at_least=0.97))
    if ARTICLES in ours:
        targets.append(Target("F1, articles", ours[ARTICLES].f1, at_least=0.95))
    return targets


def _score(convert: Callable[[str, str], str], samples: list[Sample]) -> Score:
    before = _cpu_seconds()
    outputs = [convert(sample.markup, sample.url) for sample in samples]
    cpu_ms = 1000 * (_cpu_seconds() - before) / len(samples)
    unnumbered = f1(samples, without_list_numbers(outputs))
    kept = *code_kept(samples, outputs), *titles_kept(samples, outputs)
    return Score(f1(samples, outputs), unnumbered, *kept, cpu_ms)


def _cpu_seconds() -> float:
    """Return the CPU time of this process and its children, since a child converts our pages."""
    children = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return time.process_time() + children


def _trafilatura(markup: str, url: str) -> str:
    import trafilatura  # slow, and the other rows do not need it

    options = {"output_format": "markdown", "include_links": True, "include_comments": False}
    return trafilatura.extract(markup, url=url, **options) or ""
