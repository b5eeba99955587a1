"""Shows what a crawl's tasks are doing, for `stats --watch` and `health`."""

from collections.abc import Mapping
from typing import Any

from frontierbolt.cli.terminal import plain, print_table
from frontierbolt.runner.health.activity import Activity
from frontierbolt.text import duration


def activity_figures(activity: Activity) -> dict[str, Any]:
    idle_seconds = activity.idle_seconds
    return {
        "pages_per_second": activity.pages_per_second if activity.live else None,
        "seconds_since_progress": None if idle_seconds is None else round(idle_seconds),
        "tasks": len(activity.live),
        "silent_tasks": len(activity.gone) + len(activity.unheard) if activity.live else 0,
        "errors": activity.errors,
        "waiting_hosts": [host._asdict() for host in activity.waiting_hosts],
        "waiting_hosts_not_named": sum(each.hosts_not_named for each in activity.live),
    }


def print_activity(figures: Mapping[str, Any], max_hosts: int | None) -> None:
    if not figures["tasks"]:
        print("tasks       none is reporting")
        return
    silent = f", {figures['silent_tasks']:,} silent" if figures["silent_tasks"] else ""
    errors = [f"{n:,} {cause.replace('_', ' ')}" for cause, n in figures["errors"].items()]
    print(f"tasks       {figures['tasks']:,} reporting{silent}")
    print(f"pages       {figures['pages_per_second']:,.1f}/s")
    print(f"errors      {plain(', '.join(errors)) or 'none'}")
    if hosts := figures["waiting_hosts"]:
        rows = [[each["host"], duration(each["seconds"]), each["reason"]] for each in hosts]
        print()
        print_table([["waiting host", "for", "reason"], *rows[:max_hosts]])
        if more := len(rows) - len(rows[:max_hosts]) + figures["waiting_hosts_not_named"]:
            print(f"and {more:,} more")
