"""What the benchmarks are to do, and how much of it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BenchmarkError(Exception):
    """A run did not do all its work, so its figures mean nothing."""


@dataclass(frozen=True)
class Sizes:
    runs: int = 3
    bolt_seconds: float = 6  # of load in each Storm run; the first third is warm-up
    peer_seconds: float = 100  # the same beside StormCrawler, whose JVM needs long to warm up
    sweep_seconds: float = 4.5
    sweep_batch_sizes: tuple[int, ...] = (0, 10, 30, 100, 300)
    lone_urls: int = 300
    scale_pages: int = 1_500  # and ten times as many
    crawl_hosts: int = 16
    broad_hosts: int = 2000
    idle_seconds: float = 10
    ingest_urls: int = 256_000
    held_urls: int = 10_000_000
    held_queues: int = 100_000
    markdown_pages: int = 40  # of each manual
    command_hosts: int = 10_000  # with 10 URLs each to list, and 20 to inject and to look up
    records: int = 300_000
    revisited_urls: int = 1_050
    revisit_seconds: int = 120


TINY = Sizes(
    runs=1,
    bolt_seconds=1.5,
    peer_seconds=1.5,
    sweep_seconds=1.5,
    sweep_batch_sizes=(10, 100),
    lone_urls=20,
    scale_pages=20,
    crawl_hosts=1,
    broad_hosts=20,
    idle_seconds=1,
    ingest_urls=5_120,
    held_urls=102_400,
    held_queues=2_000,
    markdown_pages=2,
    command_hosts=50,
    records=4_000,
    revisited_urls=30,
    revisit_seconds=4,
)


@dataclass(frozen=True)
class Plan:
    sizes: Sizes
    out: Path
    frontiers: tuple[str, ...]  # those that the bolt is measured against
    reference: str | None  # the address of a reference server
    settings: dict[str, object]  # overrides for our side of every comparison
    stormcrawler: tuple[Path, ...] = ()  # the class path of its batching StatusUpdaterBolt

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for one run. Not in /tmp, which may be in memory, where syncing is free."""
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.out) as folder:
            yield Path(folder)


def program(name: str, package: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        raise BenchmarkError(f"{name} is not installed: on Debian, install {package}")
    return path


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise BenchmarkError(f"{what}: expected {expected!r:.300}, found {found!r:.300}")
