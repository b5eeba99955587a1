"""The records' rows for queueing URLs again: `--refresh` and `--retry` on large crawl folders.

`requeue --all` and `requeue --errors` apply the same plan as those flags, and then start no crawl.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.commands import run_command
from benchmarks.plan import Plan, require
from benchmarks.report import Run, Target, section, side_by_side
from frontierbolt.parse.page import Page
from frontierbolt.parse.revisits import Revisits
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.settings import topology_settings
from frontierbolt.schema import ORIGIN

_CPU, _PEAK = "CPU s", "peak MB"
_PAGES_PER_HOST = 150
_ERROR_EVERY = 20
_TEXT = "word " * 200

Record = dict[str, Any]


def requeueing(plan: Plan) -> str:
    total = plan.sizes.records
    errors, chain = total // _ERROR_EVERY, total * 2 // 75
    with plan.scratch() as scratch:
        wide = _write_folder(scratch / "wide", _hosts(total, _ERROR_EVERY))
        failed = _write_folder(scratch / "failed", _hosts(errors, 1))
        cases: dict[str, Callable[[], Run]] = {
            "refresh": partial(_requeue, wide, "--all", total),
            "retry": partial(_requeue, wide, "--errors", errors),
            "retry, no other URLs": partial(_requeue, failed, "--errors", errors),
        }
        for age, has_origin in ("", True), (", older records", False):
            for shape, is_chain in ("chain", True), ("shallow site", False):
                records = _site(chain, is_chain=is_chain, has_origin=has_origin)
                folder = _write_folder(scratch / f"{shape}{age}", records)
                cases[f"{shape}{age}"] = partial(_requeue, folder, "--all", chain)
        results = side_by_side(cases, plan.sizes.runs)

    def ratio(case: str, other: str) -> Target:
        return Target(f"{case} ÷ {other}, {_CPU}", results.ratio(case, other, _CPU), at_most=1.5)

    targets = [
        Target(f"refresh, {_CPU}", results.median("refresh", _CPU), at_most=16),
        Target(f"refresh, {_PEAK}", results.median("refresh", _PEAK), at_most=250),
        ratio("retry", "retry, no other URLs"),
        ratio("chain", "shallow site"),
        ratio("chain, older records", "shallow site, older records"),
    ]
    title = f"Queueing again: {total:,} records, {errors:,} errors, and sites of {chain:,} pages"
    return section(title, results, targets)


def _requeue(folder: Path, flag: str, urls: int) -> Run:
    shutil.copy(folder / "completed.db", folder / "frontier.db")
    output, run = run_command("requeue", flag, "--dir", folder)
    require("what requeue says", output, f"Queued {urls:,} URLs.\n")
    stats = json.loads(run_command("stats", "--json", "--dir", folder)[0])
    require("scheduled URLs", stats["scheduled"], urls)
    peak = max((usage.peak_mb for usage in run.usage.values()), default=1)  # of any one process
    return Run({_CPU: run.figures[_CPU], _PEAK: peak}, run.usage)


def _hosts(urls: int, error_every: int) -> Iterator[Record]:
    for number in range(urls):
        host, page = divmod(number, _PAGES_PER_HOST)
        record = _record(f"host-{host}.test", page, parent=(page - 1) // 10, depth=min(page, 2))
        if number % error_every == 0:
            record |= {"status": "ERROR", "http_status": 500, "error": "HTTP 500", "cause": "http"}
        yield record


def _site(pages: int, *, is_chain: bool, has_origin: bool) -> Iterator[Record]:
    for page in range(pages):
        parent, depth = (page - 1, page) if is_chain else (0, min(page, 1))
        record = _record("site.test", page, parent=parent, depth=depth)
        if not has_origin:
            del record[ORIGIN]
        yield record


def _record(host: str, page: int, *, parent: int, depth: int) -> Record:
    return {
        "url": f"https://{host}/{page}",
        "status": "FETCHED",
        "http_status": 200,
        "text": _TEXT,
        "depth": depth,
        "referrer": f"https://{host}/{parent}" if page else None,
        "fetched_at": "2024-01-01T00:00:00.000Z",
        ORIGIN: {"scope": [host], "private": [host]},
    }


def _write_folder(path: Path, records: Iterable[Record]) -> Path:
    """Write a finished crawl: the records with their validators, their index, and the frontier."""
    items = path.with_suffix(".jsonl")
    with CrawlFolder.claim(path) as folder:
        folder.pages.mkdir()
        revisits = Revisits(topology_settings({}, folder))
        with (folder.pages / "1.jsonl").open("w") as lines, items.open("w") as completed:
            for number, record in enumerate(records):
                revisits.finish_record(Page("", b"", {"protocol.etag": [f'"{number}"']}, record))
                print(json.dumps(record), file=lines)
                info = {"url": record["url"], "key": record["url"].split("/")[2], "crawlID": ""}
                print(json.dumps({"known": {"info": info}}), file=completed)
    run_command("inject", items, "--dir", path)
    shutil.copy(folder.database, path / "completed.db")
    run_command("export", "--broken", "--match", "^$", "--dir", path)  # builds the index
    return path
