"""The rows of a broad, polite crawl: thousands of small hosts, with default settings."""

import gzip
import json
import string
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from benchmarks import broad_site
from benchmarks.crawlers import output, require_fields, running, scrapy_command
from benchmarks.plan import BenchmarkError, Plan, require
from benchmarks.report import Run, Target, progress, section, side_by_side
from benchmarks.s3_server import S3Server
from benchmarks.usage import Watch
from frontierbolt.storm.local import prepare_jvm

_DELAY_SECONDS = 1
_SHARE = 0.99  # of the good pages
_TIMEOUT_SECONDS = 1800
_RATE, _CPU, _MEMORY, _GAP = "pages/s", "CPU ms a page", "peak MB", "least gap, s"
_DECODER = msgspec.json.Decoder(msgspec.defstruct("Record", [("url", str), ("status", str)]))

Command = Callable[[Plan, Path], list[str]]


def against_scrapy(plan: Plan) -> str:
    """A polite crawl of thousands of hosts, beside Scrapy."""
    prepare_jvm(progress)
    hosts = plan.sizes.broad_hosts
    cases = {
        "frontierbolt": lambda: _measure(plan, _ours, hosts),
        "Scrapy": lambda: _measure(plan, _scrapy, hosts),
    }
    results = side_by_side(cases, plan.sizes.runs)
    targets = [
        Target("frontierbolt ÷ Scrapy", results.ratio("frontierbolt", "Scrapy", _RATE), at_least=6),
        Target(_MEMORY, results.median("frontierbolt", _MEMORY), at_most=730),
    ]
    return section(f"A broad crawl of {hosts:,} hosts, start-up included", results, targets)


def variants(plan: Plan) -> str:
    """The same crawl over TLS, and with ten times the hosts: one run of each."""
    prepare_jvm(progress)
    hosts = plan.sizes.broad_hosts
    cases = {
        "HTTP": lambda: _measure(plan, _ours, hosts),
        "HTTPS": lambda: _measure(plan, _ours, hosts, tls=True),
        "ten times the hosts": lambda: _measure(plan, _ours, 10 * hosts),
    }
    results = side_by_side(cases, runs=1)
    growth = results.ratio("ten times the hosts", "HTTP", _CPU)
    target = Target(f"{_CPU}, at ten times the hosts", growth, at_most=1.25)
    return section("A broad crawl over TLS, and at scale", results, [target])


def into_a_bucket(plan: Plan) -> str:
    """The same crawl with its records in a local S3 server, which needs rclone: one run of each."""
    prepare_jvm(progress)
    hosts = plan.sizes.broad_hosts

    def measure_bucket() -> Run:
        with plan.scratch() as root, S3Server(root) as server:
            variables = [f"{name}={value}" for name, value in server.environment.items()]

            def command(plan: Plan, folder: Path) -> list[str]:
                return ["env", *variables, *_ours(plan, folder), f"--pages={server.url}"]

            run = _measure(plan, command, hosts, pages=server.folder)
            progress(f"{len(list(server.folder.glob('*.gz'))):,} objects")
            return run

    cases = {"disk": lambda: _measure(plan, _ours, hosts), "bucket": measure_bucket}
    results = side_by_side(cases, runs=1)
    target = Target("bucket ÷ disk", results.ratio("bucket", "disk", _RATE), at_least=0.8)
    return section("A broad crawl into a bucket", results, [target])


def _measure(
    plan: Plan, command: Command, hosts: int, *, tls: bool = False, pages: Path | None = None
) -> Run:
    with plan.scratch() as folder, _sites(hosts, folder, tls=tls) as (roots, least_gap):
        pages = pages or folder / "crawl/pages"
        (folder / "seeds.txt").write_text("".join(f"{root}0\n" for root in roots))
        titles = {
            f"{root}{page}": broad_site.title(host, page)
            for host, root in enumerate(roots)
            for page in range(broad_site.PAGES)
        }
        good = {root for host, root in enumerate(roots) if broad_site.kind(host) == broad_site.GOOD}
        wanted = int(_SHARE * len(good) * broad_site.PAGES)
        began = time.perf_counter()
        with running(command(plan, folder), folder, grace_seconds=0) as crawler, Watch() as watch:
            for good_found in _pages_written(pages, good):
                seconds = time.perf_counter() - began
                if good_found >= wanted:
                    break
                if crawler.poll() is not None or seconds > _TIMEOUT_SECONDS:
                    raise BenchmarkError(f"{good_found:,} pages of {wanted:,}: {output(folder)}")
        gap = least_gap()
        _check_records(pages, titles)
    if command is not _scrapy:
        require(f"the least gap, {gap:.3f} s, is the delay or more", gap >= _DELAY_SECONDS, True)
    usage = watch.usage()
    figures = {
        _RATE: wanted / seconds,
        _CPU: 1000 * sum(u.cpu_seconds for name, u in usage.items() if name != "sites") / wanted,
        _MEMORY: sum(u.peak_mb for name, u in usage.items() if name != "sites"),
        _GAP: gap,
    }
    return Run(figures, usage)


def _ours(plan: Plan, folder: Path) -> list[str]:
    return [
        *(sys.executable, "-m", "frontierbolt", "crawl", "--seeds=seeds.txt"),
        *(["--cacert=ca.pem"] if (folder / "ca.pem").exists() else []),
        *(f"--set={key}={value}" for key, value in plan.settings.items()),
    ]


def _scrapy(plan: Plan, folder: Path) -> list[str]:
    return scrapy_command(
        folder,
        (folder / "seeds.txt").read_text().split(),
        CONCURRENT_REQUESTS=2000,
        CONCURRENT_REQUESTS_PER_DOMAIN=1,
        DOWNLOAD_DELAY=_DELAY_SECONDS,
        DOWNLOAD_DELAY_JITTER=0,
        DOWNLOAD_TIMEOUT=20,
        # Breadth first, so that the requests in hand are spread over the hosts.
        DEPTH_PRIORITY=1,
        SCHEDULER_MEMORY_QUEUE="scrapy.squeues.FifoMemoryQueue",
        LOG_LEVEL="CRITICAL",
    )


@contextmanager
def _sites(hosts: int, folder: Path, *, tls: bool) -> Iterator[tuple[list[str], Callable]]:
    """Yield each host's root URL, and a function that ends the server and returns its least gap."""
    command = [sys.executable, broad_site.__file__, str(hosts), *([f"--tls={folder}"] * tls)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        port, closed_port = map(int, server.stdout.readline().split())
        roots = [
            f"http{'s' * tls}://{broad_site.address(host)}:"
            f"{closed_port if broad_site.kind(host) == broad_site.REFUSING else port}/"
            for host in range(hosts)
        ]
        yield roots, lambda: float(server.communicate()[0])


def _pages_written(pages: Path, roots: set[str]) -> Iterator[int]:
    """Yield how many different pages of these hosts have a record, ten times a second."""
    offsets, found = {}, set()
    while True:
        for lines in _new_lines(pages, offsets):
            for record in _DECODER.decode_lines(lines):
                if record.status == "FETCHED" and record.url.rstrip(string.digits) in roots:
                    found.add(record.url)
        yield len(found)
        time.sleep(0.1)


def _new_lines(pages: Path, offsets: dict[Path, int]) -> Iterator[bytes]:
    """Yield the whole lines that each file has gained since `offsets`, and update those."""
    for path in pages.glob("*.jsonl"):
        with path.open("rb") as file:
            file.seek(offsets.get(path, 0))
            lines, newline, _ = file.read().rpartition(b"\n")
        offsets[path] = offsets.get(path, 0) + len(lines + newline)
        yield lines
    for path in set(pages.glob("*.jsonl.gz")).difference(offsets):
        with suppress(EOFError):  # the server is still writing it
            if lines := gzip.decompress(path.read_bytes()):
                offsets[path] = len(lines)
                yield lines


def _check_records(pages: Path, titles: dict[str, str]) -> None:
    for lines in _new_lines(pages, {}):
        for record in map(json.loads, lines.splitlines()):
            if record["status"] == "FETCHED":
                require_fields(record, titles)
