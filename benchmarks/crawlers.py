"""Starts the crawlers that the benchmarks compare, and checks their records."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.plan import require
from frontierbolt.storm.local.child import ChildProcess

_FIELDS = ("status", "http_status", "content_type", "text", "outlinks", "depth", "fetched_at")


def scrapy_command(folder: Path, seeds: list[str], **settings: object) -> list[str]:
    return [
        *(sys.executable, "-m", "scrapy", "runspider"),
        str(Path(__file__).with_name("scrapy_spider.py")),
        *("-a", f"seeds={' '.join(seeds)}", "-o", str(folder / "crawl/pages/all.jsonl")),
        # aiohttp on uvloop, in place of Twisted. A spider's own settings come too late for this.
        *("--set=TWISTED_REACTOR_ENABLED=False", "--set=ASYNCIO_EVENT_LOOP=uvloop.Loop"),
        *(f"--set={name}={value}" for name, value in settings.items()),
    ]


@contextmanager
def running(
    command: Sequence[str], folder: Path, grace_seconds: float = 30
) -> Iterator[ChildProcess]:
    with (folder / "output.txt").open("w") as file:
        crawler = ChildProcess(command, stdout=file, stderr=subprocess.STDOUT, cwd=folder)
    try:
        yield crawler
    finally:
        others = psutil.Process(crawler.pid).children(True) if crawler.poll() is None else []
        crawler.stop(grace_seconds)
        psutil.wait_procs(others, timeout=10)  # tasks write to the folder as they exit


def output(folder: Path) -> str:
    return (folder / "output.txt").read_text()[-2000:]


def require_fields(record: dict, titles: dict[str, str]) -> None:
    """Check that a record is of an expected page, with its title and every field filled in."""
    url = record["url"]
    require(f"the title of {url}", record["title"], titles.get(url, "no such page"))
    require(f"empty fields of {url}", [f for f in _FIELDS if record[f] in (None, "")], [])
