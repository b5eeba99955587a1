"""Decides whether a crawl is working. No I/O, but for the one question that is passed in.

- A task that is gone is a problem while the rest of its topology runs, or while it should run.
- A topology that was stopped, or whose spouts are not asking, is a problem only if a URL is due.
- A topology that asks for URLs and is given none has nothing due, whatever the reason.
- A topology that has had pages for a tuple's whole life, and finished none, has stalled.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from frontierbolt.client.admin import Stats
from frontierbolt.client.reports import STOPPED, TaskReport
from frontierbolt.hints import command_line
from frontierbolt.runner.health.activity import Activity
from frontierbolt.status.outcome import Cause
from frontierbolt.text import counted, duration

_TIMEOUTS_IN_A_STALL = 2  # Storm fails a tuple after one to two timeouts


class Condition(StrEnum):
    # Healthy.
    WORKING = "working"
    IDLE = "idle"  # nothing is due
    PAUSED = "paused"

    # Not healthy.
    FRONTIER_UNREACHABLE = "frontier_unreachable"
    STORE_UNREACHABLE = "store_unreachable"
    LOGIN_NEEDED = "login_needed"
    SILENT = "silent"
    STALLED = "stalled"
    NOT_RUNNING = "not_running"


class Finding(NamedTuple):
    condition: Condition
    reason: str

    @property
    def is_healthy(self) -> bool:
        return self.condition in (Condition.WORKING, Condition.IDLE, Condition.PAUSED)


@dataclass(frozen=True)
class Observation:
    activity: Activity
    stats: Stats = field(default_factory=Stats)
    is_paused: bool = False
    is_submitted: bool = False  # so its topology should be running, even with nothing due
    may_have_due_urls: Callable[[], bool] = lambda: True  # costly, so it is asked last


def judge(seen: Observation) -> list[Finding]:
    """Return every problem, causes before effects, or else one finding that is healthy."""
    if not seen.activity.live:
        return _without_live_tasks(seen)
    return list(_problems(seen)) or [_while_running(seen)]


def _problems(seen: Observation) -> Iterator[Finding]:
    activity = seen.activity
    for report in activity.live:
        if report.is_down("frontier_up"):
            reason = f"{report.name} cannot reach the frontier"
            yield Finding(Condition.FRONTIER_UNREACHABLE, reason)
        if report.is_down("store_up"):
            yield Finding(Condition.STORE_UNREACHABLE, f"{report.name} cannot write to its store")
    reasons = (host.reason for host in activity.waiting_hosts if host.cause == Cause.LOGIN)
    yield from (Finding(Condition.LOGIN_NEEDED, reason) for reason in dict.fromkeys(reasons))
    yield from (_silence(report, activity.now) for report in activity.gone)
    for component, task in activity.unheard:
        yield Finding(Condition.SILENT, f"{component} task {task} has never reported")
    for report in activity.live:
        spout = report.metrics.get("spout", {})
        # After a failure the frontier holds the lease, and the spout may hold nothing.
        has_pages = spout.get("beingProcessed") or spout.get("buffer_size") or seen.stats.in_process
        if has_pages and (seconds := spout.get("unacked_seconds", 0)) > _stall_seconds(report):
            reason = f"no page from {report.name} has been finished for {duration(seconds)}"
            yield Finding(Condition.STALLED, reason)


def _while_running(seen: Observation) -> Finding:
    activity = seen.activity
    if seen.is_paused:
        return _paused()
    asking = activity.values("spout", "active")
    if asking and not all(asking) and seen.may_have_due_urls():
        reason = "URLs are due, but the topology is not asking for them: is it deactivated?"
        return Finding(Condition.STALLED, reason)
    is_still = all(report.idle_seconds > _stall_seconds(report) for report in activity.live)
    if not asking and is_still and seen.may_have_due_urls():
        return Finding(Condition.STALLED, "URLs are due, but no spout reports and no task has any")
    if activity.pages_per_second or any(activity.values("spout", "beingProcessed")):
        tasks = counted(len(activity.live), "task")
        return Finding(Condition.WORKING, f"{activity.pages_per_second:,.1f} pages/s, {tasks}")
    if asking and all(activity.values("spout", "limit_reached")):
        return Finding(Condition.IDLE, "the topology has fetched as many pages as --max-pages")
    if hosts := activity.waiting_hosts:
        host = hosts[-1]
        reason = f"nothing is due; {host.host} waits {duration(host.seconds)} more: {host.reason}"
        return Finding(Condition.IDLE, reason)
    if seen.stats.in_process:
        leased = counted(seen.stats.in_process, "URL")
        return Finding(Condition.IDLE, f"nothing is due until the lease on {leased} ends")
    return _nothing_due(seen.stats)


def _without_live_tasks(seen: Observation) -> list[Finding]:
    gone, now = seen.activity.gone, seen.activity.now
    endings = {report.ended for report in gone} - {""}
    # Storm may kill some of a stopped topology's tasks before they can say so.
    has_died = gone and endings != {STOPPED}
    if gone and (seen.is_submitted or (has_died and seen.stats.scheduled > 0)):
        crashed_first = sorted(gone, key=lambda report: report.ended in ("", STOPPED))
        return [_silence(report, now) for report in crashed_first]
    if seen.is_paused:  # a paused sharded frontier shows no reports either
        return [_paused()]
    if seen.is_submitted:
        return [Finding(Condition.SILENT, "no task of the submitted topology has reported")]
    if not seen.may_have_due_urls():
        return [_nothing_due(seen.stats)]
    last = max((report.at for report in gone), default=None)
    what = "no task has reported" if last is None else f"it stopped {duration(now - last)} ago"
    return [Finding(Condition.NOT_RUNNING, f"the crawl has URLs to fetch, but {what}")]


def _silence(report: TaskReport, now: float) -> Finding:
    age = duration(now - report.at)
    what = f"ended {age} ago: {report.ended}" if report.ended else f"has not reported for {age}"
    return Finding(Condition.SILENT, f"{report.name} {what}")


def _stall_seconds(report: TaskReport) -> float:
    return _TIMEOUTS_IN_A_STALL * report.tuple_seconds


def _paused() -> Finding:
    return Finding(Condition.PAUSED, f"no URL is handed out until `{command_line('resume')}`")


def _nothing_due(stats: Stats) -> Finding:
    if stats.scheduled <= 0:
        return Finding(Condition.IDLE, "nothing is scheduled")
    return Finding(Condition.IDLE, f"nothing is due, of {stats.scheduled:,} scheduled")
