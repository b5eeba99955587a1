"""The embedded frontier's row: ingest when empty and when large, and how fast it then answers."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import median

from benchmarks.frontiers import EMBEDDED, REFERENCE, Frontier, open_frontier
from benchmarks.plan import Plan, require
from benchmarks.report import Run, Target, progress, section, side_by_side
from benchmarks.usage import Watch
from frontierbolt.client.stubs import urlfrontier_pb2 as pb

_BATCH = 256
_CALLS = 9
_RATE, _GET_URLS, _GET_STATS = "URLs/s", "GetURLs ms", "GetStats ms"

# How many URLs in a row are of one host: a page's links mostly are, a shuffled seed list's never.
_ORDERS = {"50 to a host": 50, "scattered": 1}


class _Filler:
    """Adds new URLs to one frontier, and knows how many that should hold."""

    def __init__(self, frontier: Frontier, queues: int) -> None:
        self.frontier = frontier
        self._queues = queues
        self._made = 0

    def batches(self, urls: int, in_a_row: int) -> Iterator[pb.DiscoveredBatch]:
        template = pb.URLInfo(crawlID=self.frontier.crawl_id, metadata={"depth": {"values": ["2"]}})
        for _ in range(0, urls, _BATCH):
            batch = pb.DiscoveredBatch(items=itertools.repeat(template, _BATCH))
            for n, info in enumerate(batch.items, self._made):
                # The primes shuffle hosts and paths: in sorted order they would flatter a B-tree.
                info.key = host = f"host-{n // in_a_row * 7919 % self._queues}.test"
                info.url = f"https://{host}/articles/{n * 2654435761 % 2**32:08x}.html"
            self._made += _BATCH
            yield batch

    def send(self, batches: Iterable[pb.DiscoveredBatch]) -> int:
        acks = self.frontier.stub.PutDiscovered(iter(batches))
        return sum(list(ack.statuses).count(pb.AckMessage.OK) for ack in acks)

    def measure(self, urls: int, in_a_row: int) -> Run:
        batches = list(self.batches(urls, in_a_row))  # ahead, so that the client is no limit
        with Watch(*self.frontier.processes, descendants=False) as watch:
            start = time.perf_counter()
            stored = self.send(batches)
            figures = {_RATE: stored / (time.perf_counter() - start)}
            figures[_GET_URLS] = _median_ms(self._lease)
            figures[_GET_STATS] = _median_ms(self.frontier.stats)
        require("URLs acked as new", stored, len(batches) * _BATCH)
        self.frontier.require_urls(self._made)
        return Run(figures, watch.usage())

    def _lease(self) -> None:
        params = pb.GetParams(crawlID=self.frontier.crawl_id, max_queues=10, max_urls_per_queue=10)
        queues = {info.key for info in self.frontier.stub.GetURLs(params)}
        require("queues served by one GetURLs", len(queues), params.max_queues)


def ingest(plan: Plan) -> str:
    """The embedded frontier: ingest beside the reference server, and when it is large."""
    sizes = plan.sizes

    def when_empty(kind: str, in_a_row: int) -> Run:
        with open_frontier(kind, plan) as frontier:
            return _Filler(frontier, sizes.held_queues).measure(sizes.ingest_urls, in_a_row)

    with open_frontier(EMBEDDED, plan) as frontier:
        progress(f"filling a frontier with {sizes.held_urls:,} URLs, once for all runs")
        large = _Filler(frontier, sizes.held_queues)
        large.send(large.batches(sizes.held_urls, 50))
        require("queues", frontier.stats().numberOfQueues, sizes.held_queues)

        if plan.reference:
            when_empty(REFERENCE, 50)  # uncounted: a JVM is slow until it has compiled its code

        cases = {}
        for order, in_a_row in _ORDERS.items():
            cases[f"{order}: empty"] = partial(when_empty, EMBEDDED, in_a_row)
            cases[f"{order}: large"] = partial(large.measure, sizes.ingest_urls, in_a_row)
            if plan.reference:
                cases[f"{order}: reference"] = partial(when_empty, REFERENCE, in_a_row)
        results = side_by_side(cases, sizes.runs)

    targets = []
    for order in _ORDERS:
        for case, other in [("empty", "reference"), ("large", "empty")]:
            if f"{order}: {other}" in cases:
                ratio = results.ratio(f"{order}: {case}", f"{order}: {other}", _RATE)
                targets.append(Target(f"{order}, {_RATE}: {case} ÷ {other}", ratio, at_least=0.5))
    for call in (_GET_URLS, _GET_STATS):
        slowest = max(results.median(f"{order}: large", call) for order in _ORDERS)
        targets.append(Target(f"large: {call}", slowest, at_most=50))
    title = (
        f"The embedded frontier, in batches of {_BATCH}: empty, and large "
        f"({sizes.held_urls:,} URLs in {sizes.held_queues:,} queues)"
    )
    return section(title, results, targets)


def _median_ms(call: Callable[[], object]) -> float:
    times = []
    for _ in range(_CALLS):
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1000)
    return median(times)
