"""The rows of the whole product: a crawl beside Scrapy's, the time to start, and idling."""

import json
import queue
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import manual
from benchmarks.crawlers import output, require_fields, running, scrapy_command
from benchmarks.plan import BenchmarkError, Plan, require
from benchmarks.report import Run, Target, progress, section, side_by_side
from benchmarks.usage import Watch
from frontierbolt.storm.local import prepare_jvm
from frontierbolt.storm.local.child import ChildProcess

_PER_HOST = 4  # requests in flight, for both crawlers
_RATE, _SECONDS, _COMPONENTS = "pages/s", "seconds", "Python components, % of a core"
_ALL = "all processes, % of a core"
_COMPONENT_NAMES = ["FetchParseBolt", "FrontierSpout", "StatusUpdaterBolt"]
_SETTLING_SECONDS = 5
_TIMEOUT_SECONDS = 120


def against_scrapy(plan: Plan) -> str:
    """`frontierbolt crawl` of the PostgreSQL manual, beside Scrapy."""
    titles = manual.titles()
    prepare_jvm(progress)  # a first download is no part of any run
    with plan.scratch() as scratch, manual.serve(plan.sizes.crawl_hosts, scratch) as sites:
        expected = {site + name: title for site in sites for name, title in titles.items()}
        seeds = [site + manual.START for site in sites]

        def measure(command_for) -> Run:
            with plan.scratch() as folder:
                with Watch() as watch:
                    start = time.perf_counter()
                    with running(command_for(plan, folder, seeds), folder) as crawler:
                        _require_success(crawler, folder)
                    seconds = time.perf_counter() - start
                _require_pages(_records(folder), expected)
            return Run({_RATE: len(expected) / seconds, _SECONDS: seconds}, watch.usage())

        cases = {"frontierbolt": lambda: measure(_ours), "Scrapy": lambda: measure(_scrapy)}
        results = side_by_side(cases, plan.sizes.runs)
    ratio = results.ratio("frontierbolt", "Scrapy", _RATE)
    title = f"A crawl of {len(expected):,} pages on {len(sites)} hosts, start-up included"
    return section(title, results, [Target(f"{_RATE}: frontierbolt ÷ Scrapy", ratio, at_least=4)])


def start(plan: Plan) -> str:
    """A second start, to the first page fetched."""

    def measure() -> Run:
        with plan.scratch() as folder, _one_page_site() as (url, fetches):
            with Watch() as watch:
                began = time.perf_counter()
                with running(_ours(plan, folder, [url]), folder) as crawler:
                    _require_success(crawler, folder)
            _require_pages(_records(folder), {url: _OnePage.TITLE})
            return Run({_SECONDS: fetches.get_nowait() - began}, watch.usage())

    measure()  # the first start
    results = side_by_side({"crawl": measure}, plan.sizes.runs)
    target = Target(_SECONDS, results.median("crawl", _SECONDS), at_most=5)
    return section("A second start, to the first page fetched", results, [target])


def idle(plan: Plan) -> str:
    """The CPU that a topology with nothing to do takes."""

    def measure() -> Run:
        with (
            plan.scratch() as folder,
            _one_page_site() as (url, fetches),
            running([*_ours(plan, folder, [url]), "--continuous"], folder) as crawler,
        ):
            try:
                fetches.get(timeout=_TIMEOUT_SECONDS)
            except queue.Empty:
                raise BenchmarkError(f"nothing was fetched: {output(folder)}") from None
            time.sleep(_SETTLING_SECONDS)
            with Watch() as watch:
                time.sleep(plan.sizes.idle_seconds)
            require("the exit code of a crawl that should be running", crawler.poll(), None)
            _require_pages(_records(folder), {url: _OnePage.TITLE})
        usage = watch.usage()
        shares = {name: 100 * u.cpu_seconds / plan.sizes.idle_seconds for name, u in usage.items()}
        components = sorted(name for name in shares if name.endswith(("Bolt", "Spout")))
        require("the components seen", components, _COMPONENT_NAMES)
        return Run(
            {_COMPONENTS: sum(shares[name] for name in components), _ALL: sum(shares.values())},
            usage,
        )

    prepare_jvm(progress)
    results = side_by_side({"crawl --continuous": measure}, plan.sizes.runs)
    target = Target(_ALL, results.median("crawl --continuous", _ALL), at_most=5)
    return section("An idle topology", results, [target])


def _ours(plan: Plan, folder: Path, seeds: list[str]) -> list[str]:
    return [
        *(sys.executable, "-m", "frontierbolt", "crawl", *seeds),
        *(f"--dir={folder / 'crawl'}", "--delay=0", f"--concurrency={_PER_HOST}"),
        *(f"--set={key}={value}" for key, value in plan.settings.items()),
    ]


def _scrapy(_: Plan, folder: Path, seeds: list[str]) -> list[str]:
    return scrapy_command(
        folder,
        seeds,
        CONCURRENT_REQUESTS=_PER_HOST * len(seeds),
        CONCURRENT_REQUESTS_PER_DOMAIN=_PER_HOST,
        LOG_LEVEL="WARNING",
    )


def _require_success(crawler: ChildProcess, folder: Path) -> None:
    if code := crawler.wait():
        raise BenchmarkError(f"the crawler exited with code {code}: {output(folder)}")


def _records(folder: Path) -> Iterator[dict]:
    for path in folder.glob("crawl/pages/*.jsonl"):
        with path.open("rb") as lines:
            yield from map(json.loads, lines)


def _require_pages(records: Iterable[dict], titles: dict[str, str]) -> None:
    """Exactly these pages, with these titles, and every field filled in."""
    missing = set(titles)
    for record in records:
        require_fields(record, titles)
        missing.discard(record["url"])
    require("pages without a record", sorted(missing), [])


class _OnePage(BaseHTTPRequestHandler):
    TITLE = "The only page"

    def do_GET(self) -> None:
        if self.path != "/":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<title>{self.TITLE}</title><p>No links.".encode())
        self.server.fetches.put(time.perf_counter())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _one_page_site() -> Iterator[tuple[str, queue.SimpleQueue[float]]]:
    """Its URL, and the times at which it is fetched."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _OnePage) as server:
        server.fetches = queue.SimpleQueue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", server.fetches
        finally:
            server.shutdown()
