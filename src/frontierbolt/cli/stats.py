"""`frontierbolt stats`."""

import json
import sys
import time
from collections import Counter
from typing import Any

import click

from frontierbolt.cli.activity import activity_figures, print_activity
from frontierbolt.cli.hosts import note_other_crawls
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import note, plain, print_table
from frontierbolt.client.admin import Admin, QueueStats, Stats, UnreachableError, UnsupportedError
from frontierbolt.client.listing import IncompleteListingError
from frontierbolt.client.reports import read_reports
from frontierbolt.hints import command_line
from frontierbolt.runner.health.activity import Activity
from frontierbolt.runner.target import Target

Report = dict[str, Any]

_WATCH_SECONDS = 2.0
_MAX_URLS_TO_RECOUNT = 50_000
_QUEUES_SHOWN_IN_WATCH = 20


@click.command("stats")
@click.option("--queues", "by_queue", is_flag=True, help="Also each queue, the longest first.")
@click.option(
    "--watch",
    is_flag=True,
    help="Repeat every two seconds, with the rate, the errors and the waiting hosts, until Ctrl-C.",
)
@click.option(
    "--exact",
    is_flag=True,
    help="Count by listing every URL, since the reference server's counters drift.",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@target_options
def command(target: Target, by_queue: bool, watch: bool, exact: bool, as_json: bool) -> None:
    """Count a crawl's URLs, in all or by queue."""
    counters_drift = not target.is_embedded

    def read_report(admin: Admin) -> Report:
        if not watch and not admin.stats().queues:
            note_other_crawls(admin)
        report = _report(admin, by_queue=by_queue, exact=exact, counters_drift=counters_drift)
        if watch:
            report |= activity_figures(Activity.of(read_reports(admin), time.time()))
        return report

    report = target.ask(read_report)
    show = _print_json if as_json else _print_report
    if not watch:
        show(report)
        return
    while True:
        if not as_json:
            _start_frame(report)
        show(report)
        sys.stdout.flush()
        since, completed = time.monotonic(), report["completed"]
        while True:
            time.sleep(_WATCH_SECONDS)
            try:
                report = target.ask(read_report)
                break
            except UnreachableError as error:  # a restart must not end the watch
                note(str(error))
        rate = (report["completed"] - completed) / (time.monotonic() - since)
        report["completed_per_second"] = round(rate, 1)


def _report(admin: Admin, *, by_queue: bool, exact: bool, counters_drift: bool) -> Report:
    total = admin.stats()
    queues = admin.queue_stats() if by_queue else []
    # A false "nothing left" would mislead, so confirm it by listing if the crawl is small.
    suspect = counters_drift and total.scheduled <= 0 and total.queues > 0
    listed = False
    if exact or (suspect and total.completed <= _MAX_URLS_TO_RECOUNT):
        try:
            total, queues = _recounted(admin, total, queues)
            listed = True
        except (UnsupportedError, IncompleteListingError):
            if exact:
                raise
    if total.scheduled < 0:
        note("This frontier's counters have drifted. --exact counts by listing.")

    report = {
        "crawl_id": admin.crawl_id,
        "paused": not admin.is_active(),
        **_figures(total),
        "queues": total.queues,
        "active_queues": total.active_queues,
        "exact": listed or not counters_drift,
    }
    if by_queue:
        report["by_queue"] = [
            {"key": queue.key, **_figures(queue), "blocked": queue.blocked}
            for queue in sorted(queues, key=lambda queue: -queue.scheduled)
        ]
    return report


def _figures(stats: Stats | QueueStats) -> dict[str, int]:
    return {
        "scheduled": max(stats.scheduled, 0),
        "in_process": stats.in_process,
        "completed": stats.completed,
    }


def _recounted(
    admin: Admin, total: Stats, queues: list[QueueStats]
) -> tuple[Stats, list[QueueStats]]:
    scheduled: Counter[str] = Counter()
    completed: Counter[str] = Counter()
    for stored in admin.urls():
        (scheduled if stored.due else completed)[stored.key] += 1
    total = total._replace(
        scheduled=scheduled.total(), completed=completed.total(), active_queues=len(scheduled)
    )
    return total, [
        queue._replace(scheduled=scheduled[queue.key], completed=completed[queue.key])
        for queue in queues
    ]


def _start_frame(report: Report) -> None:
    if sys.stdout.isatty():
        click.clear()
        del report.get("by_queue", [])[_QUEUES_SHOWN_IN_WATCH:]
    print(time.strftime("%H:%M:%S"))


def _print_json(report: Report) -> None:
    print(json.dumps(report))


def _print_report(report: Report) -> None:
    paused = f" (paused: run `{command_line('resume')}` to continue)" if report["paused"] else ""
    # A page that will be revisited is never completed, so the tasks' own rate is the better one.
    rate = None if report.get("tasks") else report.get("completed_per_second")
    print(f"crawl       {plain(report['crawl_id'])}{paused}")
    print(f"scheduled   {report['scheduled']:,} ({report['in_process']:,} in process)")
    print(f"completed   {report['completed']:,}" + ("" if rate is None else f" ({rate:,}/s)"))
    print(f"queues      {report['queues']:,} ({report['active_queues']:,} active)")
    if "tasks" in report:
        print_activity(report, _QUEUES_SHOWN_IN_WATCH if sys.stdout.isatty() else None)
    if queues := report.get("by_queue"):
        print()
        columns = ["scheduled", "in_process", "completed"]
        rows = [
            [
                queue["key"],
                *(queue[name] for name in columns),
                "blocked" if queue["blocked"] else "",
            ]
            for queue in queues
        ]
        print_table([["queue", "scheduled", "in process", "completed", ""], *rows])
