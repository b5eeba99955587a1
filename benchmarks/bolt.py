"""The status updater's rows: its rate, its CPU, its latency, and how it scales."""

import time
from collections.abc import Iterator
from functools import partial
from statistics import median, quantiles

from benchmarks.frontiers import ACK_ONLY, REFERENCE, open_frontier
from benchmarks.load import BOLT_CPU, BOLT_PEAK, RATE, SECONDS, Case, steady_rate, total_time
from benchmarks.plan import Plan, require
from benchmarks.report import Results, Run, Target, section, side_by_side
from benchmarks.stock import StockBolt
from benchmarks.usage import Watch
from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.storm import serializer
from frontierbolt.testing import BoltHost

BATCH_SIZE = "urlfrontier.batch.size"
FILL_BATCHES = {"frontierbolt.updater.fill.batches": True}


_PEER_CLASS = "org.apache.stormcrawler.urlfrontier.StatusUpdaterBolt"
_PEER_SETTINGS = {  # it reads these from crawler-default.yaml
    "scheduler.class": "org.apache.stormcrawler.persistence.DefaultScheduler",
    "status.updater.cache.spec": "maximumSize=10000,expireAfterAccess=1h",
}
_STORMS_SERIALIZER = {serializer.SETTING: "org.apache.storm.multilang.JsonSerializer"}
_LARGE_BATCHES = FILL_BATCHES | {BATCH_SIZE: 500}  # the Java bolt ends a batch at every page

_JAVA, _STOCK = "a Java bolt that only acks", "a stock streamparse bolt that only acks"
_UNBATCHED, _URLS = "a tuple per URL, batch size 0", "a tuple per URL"
_PAGES, _FILLED = "page tuples", "page tuples, filled batches"
_PEER = "StormCrawler's batching Java bolt"
_MEDIAN = "ms, median"


def against_stormcrawler(plan: Plan) -> str:
    """The bolt beside StormCrawler's, on the reference server. Needs --stormcrawler."""
    title = "The bolt beside StormCrawler's, 50 new outlinks a page"
    if not plan.stormcrawler:
        return f"## {title}\n\n**Not run:** it needs --stormcrawler and --reference."
    cases = {
        _PEER: Case("StormCrawler", REFERENCE, _PEER_SETTINGS, _PEER_CLASS),
        _URLS: Case("StormCrawler", REFERENCE),
        _PAGES: Case("pages", REFERENCE),
        f"{_URLS}, filled batches of 500": Case("StormCrawler", REFERENCE, _LARGE_BATCHES),
        f"{_PAGES}, filled batches of 500": Case("pages", REFERENCE, _LARGE_BATCHES),
        f"{_URLS}, Storm's serializer": Case("urls", REFERENCE, _STORMS_SERIALIZER),
    }
    results = _steady_rates(plan, cases, plan.sizes.peer_seconds)
    goals = {_URLS: 1.0, _PAGES: 1.5}
    targets = [
        Target(f"{case} ÷ the Java bolt", results.ratio(case, _PEER, RATE), goals.get(case))
        for case in list(cases)[1:]
    ]
    return section(title, results, targets)


def rates(plan: Plan) -> str:
    """The bolt in Storm: its rate and CPU per URL, beside no batching and a stock bolt."""
    cases = {_JAVA: Case("urls", bolt="PageSpout$Sink"), _STOCK: Case("urls", bolt=StockBolt)}
    for frontier in plan.frontiers:
        cases |= {
            f"{frontier}: {_UNBATCHED}": Case("urls", frontier, {BATCH_SIZE: 0}),
            f"{frontier}: {_URLS}": Case("urls", frontier),
            f"{frontier}: {_PAGES}": Case("pages", frontier),
            f"{frontier}: {_FILLED}": Case("pages", frontier, FILL_BATCHES),
        }
    results = _steady_rates(plan, cases, plan.sizes.bolt_seconds)
    targets = [target for frontier in plan.frontiers for target in _compare(results, frontier)]
    return section("The bolt in Storm, 50 new outlinks a page", results, targets)


def _steady_rates(plan: Plan, cases: dict[str, Case], seconds: float) -> Results:
    measures = {name: partial(steady_rate, plan, case, seconds) for name, case in cases.items()}
    return side_by_side(measures, plan.sizes.runs)


def _compare(results: Results, frontier: str) -> Iterator[Target]:
    for case, other, figure, bound in [
        (_URLS, f"{frontier}: {_UNBATCHED}", RATE, {"at_least": 4}),
        (_URLS, _STOCK, RATE, {"at_least": 0.5}),
        (_PAGES, _STOCK, RATE, {"at_least": 1}),
        (_PAGES, _STOCK, BOLT_CPU, {"at_most": 1}),
        (_FILLED, f"{frontier}: {_PAGES}", RATE, {}),
    ]:
        what = f"{frontier}, {figure}: {case} ÷ {other.removeprefix(f'{frontier}: ')}"
        ratio = results.ratio(f"{frontier}: {case}", other, figure)
        yield Target(what, ratio, **_binding(frontier, bound))


def _binding(frontier: str, bound: dict[str, float]) -> dict[str, float]:
    """The bolt has targets only where the frontier is no limit."""
    return bound if frontier == ACK_ONLY else {}


def latency(plan: Plan) -> str:
    """A lone known URL, from tuple to ack."""
    cases = {frontier: partial(_lone_urls, plan, frontier) for frontier in plan.frontiers}
    results = side_by_side(cases, plan.sizes.runs)
    targets = [
        Target(
            f"{name}: {_MEDIAN}", results.median(name, _MEDIAN), **_binding(name, {"at_most": 5})
        )
        for name in cases
    ]
    return section("A lone known URL, from tuple to ack, over multilang", results, targets)


def _lone_urls(plan: Plan, kind: str) -> Run:
    times = []
    with open_frontier(kind, plan) as frontier:
        config = plan.settings | frontier.settings
        with (
            BoltHost(
                StatusUpdaterBolt, ["url", "metadata", "status"], config=config, subscribed=()
            ) as host,
            Watch(*frontier.processes) as watch,
        ):
            for n in range(1 + plan.sizes.lone_urls):
                time.sleep(0.01)  # so that each finds the bolt idle
                start = time.perf_counter()
                outcome = host.outcome(host.send([f"https://host.test/{n}", {}, "FETCHED"]))
                times.append((time.perf_counter() - start) * 1000)
                require("the tuple's outcome", outcome, "ack")
        frontier.require_urls(len(times))
    del times[0]  # it waited for the connection
    figures = {_MEDIAN: median(times), "ms, 95th percentile": quantiles(times, n=20)[-1]}
    return Run(figures, watch.usage())


def scale(plan: Plan) -> str:
    """Ten times the URLs: the time, and the updater's memory."""
    counts = (plan.sizes.scale_pages, 10 * plan.sizes.scale_pages)
    cases = {f"{n:,} pages": partial(total_time, plan, Case("pages", ACK_ONLY), n) for n in counts}
    results = side_by_side(cases, plan.sizes.runs)
    small, large = cases
    targets = [
        Target("time, large ÷ small", results.ratio(large, small, SECONDS), at_most=11),
        Target("peak memory, large ÷ small", results.ratio(large, small, BOLT_PEAK), at_most=1.1),
        Target("peak MB, large", max(results.values(large, BOLT_PEAK)), at_most=150),
    ]
    return section("Ten times the URLs, as page tuples", results, targets)
