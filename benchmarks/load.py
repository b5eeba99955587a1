"""One run of a bolt in real Storm, under the load of PageSpout.java."""

import json
import os
import shutil
import subprocess
import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from streamparse import JavaBolt, JavaSpout, Topology

from benchmarks.frontiers import open_frontier
from benchmarks.plan import ROOT, BenchmarkError, Plan, program, require
from benchmarks.report import Run, progress
from benchmarks.usage import Watch
from frontierbolt import topology_config
from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.storm.local import Jvm, LocalStorm, prepare_jvm

RATE, SECONDS = "URLs/s", "seconds"
BOLT_CPU, FRONTIER_CPU, BOLT_PEAK = "bolt CPU µs/URL", "frontier CPU µs/URL", "bolt peak MB"

_UNLIMITED = 2**31 - 1
_PATIENCE_SECONDS = 1800

# The same 100 pages in flight for both shapes. That keeps the bolt busy, and is little beside what
# a run stores, so work that is half done when the clock starts or stops hardly moves the rate.
_PENDING_TUPLES = {"pages": 100, "urls": 100 * 51}


@dataclass(frozen=True)
class Case:
    shape: str  # "urls" for a tuple per URL, "pages" for page tuples
    frontier: str | None = None
    settings: dict[str, object] = field(default_factory=dict)
    bolt: type | None = StatusUpdaterBolt  # None for a Java bolt that only acks


def steady_rate(plan: Plan, case: Case, seconds: float) -> Run:
    """Measured from the end of the warm-up to the last emit, so with a full pipeline throughout."""
    pending = {"topology.max.spout.pending": _PENDING_TUPLES[case.shape]}
    case = replace(case, settings=pending | plan.settings | case.settings)
    seen, watch = _run(plan, case, _UNLIMITED, round(seconds * 1000))
    (start, before), (end, after) = seen["warm"], seen["stop"]
    figures = {RATE: (after - before) / (end - start)}
    cpu = watch.cpu_between(start, end)
    for figure, name in ((BOLT_CPU, case.bolt and case.bolt.__name__), (FRONTIER_CPU, "frontier")):
        if name in cpu:
            figures[figure] = cpu[name] / (after - before) * 1e6
    return Run(figures, watch.usage())


def total_time(plan: Plan, case: Case, pages: int) -> Run:
    seen, watch = _run(plan, case, pages, _UNLIMITED)
    usage = watch.usage()
    seconds = seen["end"][0] - seen["start"][0]
    return Run({SECONDS: seconds, BOLT_PEAK: usage[case.bolt.__name__].peak_mb}, usage)


def _run(plan: Plan, case: Case, max_pages: int, max_millis: int) -> tuple[dict, Watch]:
    jvm = _jvm_with_spout(plan.out)
    frontier_context = open_frontier(case.frontier, plan) if case.frontier else nullcontext()
    with plan.scratch() as scratch, frontier_context as frontier:
        result = scratch / "result.json"
        topology = _topology(case, [case.shape, max_pages, max_millis, str(result)])
        config = {**plan.settings, **case.settings, **(frontier.settings if frontier else {})}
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
            case.bolt.spec(inputs=[spout])
            if case.bolt
            else JavaBolt.spec(full_class_name="PageSpout$Sink", args_list=[], inputs=[spout])
        )
        config = topology_config()

    return Load


@cache
def _jvm_with_spout(out: Path) -> Jvm:
    jvm = prepare_jvm(progress)
    classes = out / "classes"
    subprocess.run(
        [
            program("javac", "default-jdk-headless"),
            *("--release", "17", "-proc:none", "-d", classes),
            *("-cp", os.pathsep.join(map(str, jvm.jars))),
            Path(__file__).with_name("PageSpout.java"),
        ],
        check=True,
    )
    jar = Path(shutil.make_archive(str(classes), "zip", classes))
    # Storm's archive of classes still fits a class path that has grown at its end.
    flag = f"-XX:SharedArchiveFile={jvm.archive}"
    flags = (flag,) if jvm.archive.stat().st_size else ()
    return replace(jvm, jars=(*jvm.jars, jar), extra_flags=flags)
