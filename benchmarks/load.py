"""One run of a bolt in real Storm, under the load of PageSpout.java."""

import json
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from streamparse import JavaBolt, JavaSpout, Topology

from benchmarks.frontiers import open_frontier
from benchmarks.plan import ROOT, BenchmarkError, Plan, require
from benchmarks.report import Run, progress
from benchmarks.usage import Watch
from frontierbolt import topology_config
from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.storm import serializer
from frontierbolt.storm.local import Jvm, LocalStorm, prepare_jvm
from frontierbolt.storm.local.compiler import compiled_jar

RATE, SECONDS = "URLs/s", "seconds"
BOLT_CPU, FRONTIER_CPU, BOLT_PEAK = "bolt CPU µs/URL", "frontier CPU µs/URL", "bolt peak MB"
JVM_CPU = "Storm CPU µs/URL"

_UNLIMITED = 2**31 - 1
_PATIENCE_SECONDS = 1800

# The same 100 pages in flight for both shapes. That keeps the bolt busy, and is little beside what
# a run stores, so work that is half done when the clock starts or stops hardly moves the rate.
_PENDING_TUPLES = {"pages": 100, "urls": 100 * 51, "StormCrawler": 100 * 51}

# A worker on a cluster has the optimising compiler and this heap. Local mode saves on both.
_AS_ON_A_CLUSTER = ("-XX:TieredStopAtLevel=4", "-Xms768m")


@dataclass(frozen=True)
class Case:
    shape: str  # "pages"; or for a tuple per URL, "urls" or "StormCrawler" (with its Java types)
    frontier: str | None = None
    settings: dict[str, object] = field(default_factory=dict)
    bolt: type | str = StatusUpdaterBolt  # or the name of a Java class


def steady_rate(plan: Plan, case: Case, seconds: float) -> Run:
    """Measured from the end of the warm-up to the last emit, so with a full pipeline throughout."""
    pending = {"topology.max.spout.pending": _PENDING_TUPLES[case.shape]}
    case = replace(case, settings=pending | plan.settings | case.settings)
    seen, watch = _run(plan, case, _UNLIMITED, round(seconds * 1000))
    (start, before), (end, after) = seen["warm"], seen["stop"]
    figures = {RATE: (after - before) / (end - start)}
    cpu = watch.cpu_between(start, end)
    python = getattr(case.bolt, "__name__", None)
    for figure, name in (BOLT_CPU, python), (JVM_CPU, "JVM"), (FRONTIER_CPU, "frontier"):
        if name in cpu:
            figures[figure] = cpu[name] / (after - before) * 1e6
    return Run(figures, watch.usage())


def total_time(plan: Plan, case: Case, pages: int) -> Run:
    seen, watch = _run(plan, case, pages, _UNLIMITED)
    usage = watch.usage()
    seconds = seen["end"][0] - seen["start"][0]
    return Run({SECONDS: seconds, BOLT_PEAK: usage[case.bolt.__name__].peak_mb}, usage)


def _run(plan: Plan, case: Case, max_pages: int, max_millis: int) -> tuple[dict, Watch]:
    jvm = _jvm_with_spout(plan)
    frontier_context = open_frontier(case.frontier, plan) if case.frontier else nullcontext()
    with plan.scratch() as scratch, frontier_context as frontier:
        result = scratch / "result.json"
        topology = _topology(case, [case.shape, max_pages, max_millis, str(result)])
        config = {serializer.SETTING: serializer.CLASS_NAME} | plan.settings | case.settings
        config |= frontier.settings if frontier else {}
        log = plan.out / "storm.log"
        with (
            LocalStorm(
                jvm, topology, config, scratch=scratch / "storm", log_file=log, resources=ROOT
            ) as storm,
            Watch(*(frontier.processes if frontier else ())) as watch,
        ):
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not result.exists():
                if cause := storm.failure() or (time.monotonic() > deadline and "it never ended"):
                    raise BenchmarkError(f"Storm failed: {cause} (see {log})")
                time.sleep(0.1)
        seen = json.loads(result.read_text())
        require("failed tuples", seen["failed"], 0)
        require("acked URLs", seen["end"][1], seen["sent"])
        if frontier:
            frontier.require_urls(seen["sent"])
    return seen, watch


def _topology(case: Case, spout_arguments: list[object]) -> type[Topology]:
    class Load(Topology):
        spout = JavaSpout.spec(
            full_class_name="PageSpout", args_list=spout_arguments, outputs=["url"]
        )
        bolt = (
            JavaBolt.spec(full_class_name=case.bolt, args_list=[], inputs=[spout])
            if isinstance(case.bolt, str)
            else case.bolt.spec(inputs=[spout])
        )
        config = topology_config()

    return Load


def _jvm_with_spout(plan: Plan) -> Jvm:
    jvm = prepare_jvm(progress)
    spout = compiled_jar(jvm.java, [Path(__file__).with_name("PageSpout.java")], jvm.jars)
    return replace(jvm, extra_jars=(spout, *plan.stormcrawler), extra_flags=_AS_ON_A_CLUSTER)
