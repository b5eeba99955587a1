"""Runs the benchmarks, and prints their results as Markdown.

Every run's output is checked, and one that dropped work gives exit code 1. A missed target is
reported in its table and does not. Figures mean something only on a machine that is otherwise idle.
"""

import argparse
import os
import platform
import sys
import time
from dataclasses import replace
from pathlib import Path

import grpc
import psutil

from benchmarks import bolt, broad, commands, crawl, ingest, markdown, records, sweep
from benchmarks.frontiers import ACK_ONLY, EMBEDDED, REFERENCE
from benchmarks.plan import ROOT, TINY, BenchmarkError, Plan, Sizes
from benchmarks.report import progress
from frontierbolt.errors import FrontierboltError
from frontierbolt.settings.frontier import with_port
from frontierbolt.settings.layers import read_assignments

ROWS = {
    "bolt": bolt.rates,
    "java": bolt.against_stormcrawler,
    "latency": bolt.latency,
    "scale": bolt.scale,
    "sweep": sweep.sweep,
    "crawl": crawl.against_scrapy,
    "broad": broad.against_scrapy,
    "variants": broad.variants,
    "bucket": broad.into_a_bucket,
    "start": crawl.start,
    "idle": crawl.idle,
    "frontier": ingest.ingest,
    "markdown": markdown.against_trafilatura,
    "commands": commands.at_scale,
    "records": records.at_scale,
}


def parse_arguments() -> tuple[list[str], Plan]:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:10}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("rows", nargs="*", metavar="ROW", help="the rows to run (default: all)")
    option("--tiny", action="store_true", help="only show that everything works")
    option("--runs", type=int, metavar="N", help=f"runs of each case (default: {Sizes.runs})")
    option("--reference", type=with_port, metavar="HOST:PORT", help="a reference server, 2.6")
    option(
        "--stormcrawler",
        default="",
        metavar="CLASSPATH",
        help="the jars of StormCrawler's core and batching StatusUpdaterBolt, without Storm's",
    )
    option(
        "--frontier",
        action="append",
        choices=(ACK_ONLY, EMBEDDED, REFERENCE),
        help="measure the bolt against this one only; may be repeated",
    )
    option("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")
    option("--out", type=Path, default=ROOT / "build/benchmarks", help="default: %(default)s")
    options = parser.parse_args()

    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}: choose from {', '.join(ROWS)}")
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be 1 or more")
    frontiers = options.frontier or [ACK_ONLY, EMBEDDED, *([REFERENCE] * bool(options.reference))]
    if REFERENCE in frontiers and not options.reference:
        parser.error("--frontier reference needs --reference HOST:PORT")
    jars = tuple(Path(jar).absolute() for jar in options.stormcrawler.split(os.pathsep) if jar)
    if jars and not options.reference:
        parser.error("--stormcrawler needs --reference HOST:PORT")
    if missing := [jar for jar in jars if not jar.exists()]:
        parser.error(f"--stormcrawler: there is no {missing[0]}")
    try:
        settings = dict(read_assignments(options.set).values)
    except FrontierboltError as error:
        parser.error(str(error))
    sizes = TINY if options.tiny else Sizes()
    sizes = replace(sizes, runs=options.runs or sizes.runs)
    plan = Plan(sizes, options.out.absolute(), tuple(frontiers), options.reference, settings, jars)
    return options.rows or list(ROWS), plan


def describe(plan: Plan) -> str:
    return (
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}. "
        f"Medians of {plan.sizes.runs} runs, with the lowest and the highest."
        + (f" Settings: {plan.settings}." if plan.settings else "")
    )


def main() -> int:
    rows, plan = parse_arguments()
    plan.out.mkdir(parents=True, exist_ok=True)
    print(describe(plan), flush=True)
    failed = False
    for row in rows:
        began = time.monotonic()
        try:
            text = ROWS[row](plan)
        except (BenchmarkError, FrontierboltError, grpc.RpcError) as error:
            text, failed = f"## {row}\n\n**Failed:** {error}", True
        print(f"\n{text}", flush=True)
        (plan.out / f"{row}.md").write_text(f"{text}\n\n{describe(plan)}\n", encoding="utf-8")
        progress(f"{row} took {time.monotonic() - began:.0f} s")
    return int(failed)


if __name__ == "__main__":
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    sys.exit(main())
