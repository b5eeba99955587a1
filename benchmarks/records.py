"""The records' row: indexing, exporting, reparsing and compacting a large crawl folder."""

import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.commands import run_command
from benchmarks.plan import Plan, require
from benchmarks.record_folders import CHANGED_EVERY, url_of, write_folder
from benchmarks.report import Run, Target, section, side_by_side
from benchmarks.requeue import requeueing
from benchmarks.usage import Watch
from frontierbolt.records.places import open_store

_VISITS = 200
_CPU, _PEAK = "CPU s", "peak MB"


def at_scale(plan: Plan) -> str:
    """The index, `export`, `reparse`, `compact` and `requeue` at scale; a bounded crawl."""
    return f"{_reading(plan)}\n\n{requeueing(plan)}\n\n{_continuous(plan)}"


def _reading(plan: Plan) -> str:
    total = plan.sizes.records
    urls = total // _VISITS
    few = urls // 10  # `reparse` parses every visit, which is slow
    with plan.scratch() as scratch:
        wide = write_folder(scratch / "wide", total, 1)
        deep, shallow = (write_folder(scratch / f"{n}", urls, n) for n in (_VISITS, _VISITS // 10))
        deep_warc, shallow_warc = (
            write_folder(scratch / f"warc-{n}", few, n, warc=True) for n in (_VISITS, _VISITS // 10)
        )
        for folder in deep, shallow, deep_warc, shallow_warc:
            run_command("export", "--match", "^$", "--dir", folder)  # builds the index
        cases: dict[str, Callable[[], Run]] = {
            "building the index": partial(_build_index, wide),
            "export": partial(_export, wide, total),
            "export --changed, 20 visits": partial(_changed, shallow, urls),
            "export --changed, 200 visits": partial(_changed, deep, urls),
            "reparse, 20 visits": partial(_reparse, shallow_warc, few * _VISITS // 10),
            "reparse, 200 visits": partial(_reparse, deep_warc, few * _VISITS),
            "compact, 200 visits": partial(_compact, deep, urls),
        }
        results = side_by_side(cases, plan.sizes.runs)

    targets = [
        Target(
            f"{work}, 200 visits ÷ 20, {figure}",
            results.ratio(f"{work}, 200 visits", f"{work}, 20 visits", figure),
            at_most=at_most,
        )
        for work in ("export --changed", "reparse")
        # Ten times the visits may fill SQLite's cache, but must take no other memory.
        for figure, at_most in ((_CPU, 11), (_PEAK, 2))
    ]
    title = f"Records: {total:,}, of as many URLs or of {urls:,}; `reparse` has {few:,} URLs"
    return section(title, results, targets)


def _measure(*arguments: str | Path) -> tuple[str, Run]:
    output, run = run_command(*arguments)
    peak = run.usage["command"].peak_mb if "command" in run.usage else 1  # too quick to be seen
    return output, Run(run.figures | {_PEAK: peak}, run.usage)


def _build_index(folder: Path) -> Run:
    shutil.rmtree(folder / "pages/.index", ignore_errors=True)
    output, run = _measure("status", url_of(0), "--dir", folder)
    require("what happened to the first page", output.splitlines()[1], "Fetched.")
    return run


def _export(folder: Path, urls: int) -> Run:
    path = folder / "export.jsonl"
    _, run = _measure("export", "-o", path, "--dir", folder)
    with path.open("rb") as file:
        require("exported records", sum(1 for _ in file), urls)
    path.unlink()
    return run


def _changed(folder: Path, urls: int) -> Run:
    output, run = _measure("export", "--changed", "--fields", "url", "--dir", folder)
    expected = [f'{{"url": "{url_of(number)}"}}' for number in range(0, urls, CHANGED_EVERY)]
    require("changed pages", output.splitlines(), expected)
    return run


def _reparse(folder: Path, records: int) -> Run:
    output, run = _measure("reparse", "--dir", folder)
    require("what reparse says", output, f"Rebuilt {records:,} records\n")
    run_command("export", "--match", "^$", "--dir", folder)  # builds the index for the next run
    return run


def _compact(folder: Path, urls: int) -> Run:
    copy = shutil.copytree(folder, folder.with_name("copy"))
    before = run_command("export", "--dir", copy)[0]
    output, run = _measure("compact", "--dir", copy)
    require(
        "what compact says", output.split(".")[0], f"Dropped {urls * (_VISITS - 2):,} old visits"
    )
    require("the export", run_command("export", "--dir", copy)[0], before)
    _changed(copy, urls)
    shutil.rmtree(copy)
    return run


def _continuous(plan: Plan) -> str:
    """Revisit a site as fast as possible, and watch the size of its records."""
    urls, seconds = plan.sizes.revisited_urls, plan.sizes.revisit_seconds
    results = side_by_side({"keep 2 visits": partial(_revisit, plan, urls, seconds)}, runs=1)
    return section(f"A continuous crawl of {urls:,} URLs, for {seconds:g} s", results)


def _revisit(plan: Plan, urls: int, seconds: float) -> Run:
    settings = {
        "fetchInterval.default": 0.05,
        "frontierbolt.crawl.keep.visits": 2,
        "frontierbolt.pages.file.secs": max(seconds / 20, 1),
    }
    with plan.scratch() as folder, _site(urls) as (address, requests), Watch() as watch:
        command = [sys.executable, "-m", "frontierbolt", "crawl", address, "--dir", str(folder)]
        command += ["--continuous", "--delay", "0"]
        command += [f"--set={key}={value}" for key, value in (settings | plan.settings).items()]
        store, sizes = open_store(folder / "pages"), list[float]()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as crawl:
            try:
                while len(sizes) < seconds and crawl.poll() is None:
                    time.sleep(1)
                    sizes += [sum(file.size for file in store.files()) / 1e6] if requests else []
            finally:
                crawl.send_signal(signal.SIGINT)
        require("seconds that the crawl ran", len(sizes), seconds)
        exported = run_command("export", "--dir", folder)[0]
    require("exported records", exported.count("\n"), urls)
    half = len(sizes) // 2
    figures = {
        "visits": len(requests),
        "MB written": len(requests) * len(exported) / urls / 1e6,
        "most MB, first half": max(sizes[:half]),
        "most MB, second half": max(sizes[half:]),
    }
    return Run(figures, watch.usage())


@contextmanager
def _site(urls: int) -> Iterator[tuple[str, list[int]]]:
    """Serve a tree of pages. Yield its root, and a list of the pages that are requested."""
    requests: list[int] = []

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not self.path[1:].isdigit():
                self.send_error(404)
                return
            requests.append(number := int(self.path[1:]))
            children = range(10 * number + 1, min(10 * number + 11, urls))
            links = "".join(f"<a href=/{child}>link</a>" for child in children)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f"<p>{f'page{number} ' * 300}</p>{links}".encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/0", requests
        server.shutdown()
