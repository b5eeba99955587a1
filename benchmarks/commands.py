"""The commands' row: `inject`, `list`, `stats --queues` and `status` on a large crawl folder."""

import json
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.plan import Plan, require
from benchmarks.report import Run, Target, section, side_by_side
from benchmarks.usage import Watch

_SECONDS = "s"
_RECORDS_PER_FILE = 50_000
_TEXT = "word " * 200


def at_scale(plan: Plan) -> str:
    """`inject`, `list`, `stats --queues` and `status` on a large crawl."""
    hosts = plan.sizes.command_hosts
    few, listed, many = (_urls(hosts, each) for each in (2, 10, 20))
    with plan.scratch() as scratch:
        small, large = scratch / "small", scratch / "large"
        for folder, urls in (small, few), (large, many):
            _inject(folder, urls)
            _write_records(folder / "pages", urls)
        items = run_command("list", "--json", "--dir", large)[0].splitlines()
        cases: dict[str, Callable[[], Run]] = {
            "inject": partial(_inject, scratch / "listed", listed),
            "list": partial(_list, scratch / "listed", listed),
            "stats --queues": partial(_stats, scratch / "listed", hosts, len(listed) // hosts),
            "inject, twice as many": partial(_inject, scratch / "plain", many),
            "inject of list --json": partial(_inject, scratch / "moved", items, "restored"),
            "status, a tenth, first": partial(_status, small, few, first=True),
            "status, a tenth": partial(_status, small, few),
            "status, first": partial(_status, large, many, first=True),
            "status": partial(_status, large, many),
        }
        results = side_by_side(cases, plan.sizes.runs)
        _list(scratch / "moved", many)

    def ratio(case: str, other: str, at_most: float) -> Target:
        return Target(f"{case} ÷ {other}", results.ratio(case, other, _SECONDS), at_most=at_most)

    targets = [
        ratio("list", "inject", 1),
        ratio("inject of list --json", "inject, twice as many", 3),
        Target("stats --queues, s", results.median("stats --queues", _SECONDS), at_most=2.5),
        ratio("status, first", "status, a tenth, first", 2),
        ratio("status", "status, a tenth", 2),
    ]
    title = f"Commands: {len(listed):,} URLs on {hosts:,} hosts, and {len(many):,} records"
    return section(title, results, targets)


def _urls(hosts: int, each: int) -> list[str]:
    return [f"https://host-{host}.test/{page}" for host in range(hosts) for page in range(each)]


def _write_records(pages: Path, urls: list[str]) -> None:
    """Write a record for each URL. Each page links to the next ten."""
    pages.mkdir()
    for start in range(0, len(urls), _RECORDS_PER_FILE):
        with (pages / f"{start:09}.jsonl").open("w", encoding="utf-8") as file:
            for n, url in enumerate(urls[start : start + _RECORDS_PER_FILE], start):
                record = {
                    "url": url,
                    "status": "FETCHED",
                    "http_status": 200,
                    "fetched_at": "2030-01-01T00:00:00.000Z",
                    "text": _TEXT,
                    "outlinks": urls[n + 1 : n + 11],
                    "referrer": urls[n - 1] if n else None,
                }
                print(json.dumps(record), file=file)


def _inject(folder: Path, lines: list[str], outcome: str = "new") -> Run:
    shutil.rmtree(folder, ignore_errors=True)
    seeds = folder.with_suffix(".txt")
    seeds.write_text("\n".join(lines), encoding="utf-8")
    output, run = run_command("inject", seeds, "--dir", folder)
    require(f"whether {output!r} counts every URL", f"{len(lines):,} {outcome}" in output, True)
    return run


def _list(folder: Path, urls: list[str]) -> Run:
    output, run = run_command("list", "--dir", folder)
    require("listed URLs", sorted(output.split()), sorted(urls))
    return run


def _stats(folder: Path, hosts: int, each: int) -> Run:
    output, run = run_command("stats", "--queues", "--dir", folder)
    sizes = [line.split()[1] for line in output.splitlines() if line.startswith("host-")]
    require("sizes of the queues", sizes, [str(each)] * hosts)
    return run


def _status(folder: Path, urls: list[str], *, first: bool = False) -> Run:
    if first:
        shutil.rmtree(folder / "pages/.index", ignore_errors=True)
    output, run = run_command("status", urls[-1], "--json", "--dir", folder)
    report = json.loads(output)
    require("the record's URL", report["record"]["url"], urls[-1])
    require("whether a page links to it", report["linking_pages"] > 0, True)
    return run


def run_command(*arguments: str | Path) -> tuple[str, Run]:
    """Run a command, and return its output and what it took."""
    command = [sys.executable, "-m", "frontierbolt", *map(str, arguments)]
    with Watch() as watch:
        start, cpu_before = time.perf_counter(), _children_cpu()
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        figures = {_SECONDS: time.perf_counter() - start, "CPU s": _children_cpu() - cpu_before}
    require(f"exit code of {arguments[0]} ({result.stderr[-300:]!r})", result.returncode, 0)
    return result.stdout, Run(figures, watch.usage())


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
