"""What a running crawl shows on standard error: a live block on a terminal, else plain lines."""

import sys
import time
from dataclasses import dataclass
from typing import Protocol

from frontierbolt.cli.terminal import counted, note, plain
from frontierbolt.runner.progress import Progress, Reading

_PLAIN_SECONDS = 10.0
_REDRAW_SECONDS = 0.5
_HOSTS_SHOWN = 3


def duration(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@dataclass(frozen=True)
class Frame:
    elapsed: str
    counts: str
    pace: str
    hosts: str
    waiting: str


def compose(reading: Reading, progress: Progress, elapsed: float, waiting: str) -> Frame:
    minutes, seconds = divmod(int(elapsed), 60)
    rate = progress.pages_per_second
    pace = f"{rate:,.{0 if rate >= 10 else 1}f} pages/s"
    if (left := progress.seconds_left(reading)) is not None:
        pace += f", about {duration(left)} for the queue"
    return Frame(
        elapsed=f"{minutes // 60}:{minutes % 60:02}:{seconds:02}",
        counts=f"{reading.fetched:,} fetched, {counted(reading.errors, 'error')}, "
        f"{reading.queued:,} queued",
        pace=pace,
        hosts=", ".join(f"{key} ({n:,})" for key, n in reading.frontier.hosts[:_HOSTS_SHOWN]),
        waiting=waiting,
    )


def why_waiting(reading: Reading, progress: Progress, delay_seconds: float) -> str:
    """The chief thing that holds the crawl back, or nothing if it is going as fast as it can."""
    frontier, figures = reading.frontier, reading.figures
    if frontier.trouble:
        return f"the frontier is down: {frontier.trouble}"
    if not frontier.active:
        return "the frontier is paused; `frontierbolt resume` lets it go on"
    if not reading.started:
        return "Storm is starting"
    if progress.has_stray_leases(reading):
        leased = counted(frontier.stats.in_process, "URL")
        return f"the lease on {leased}, held by an earlier run or another crawler, to end"
    if leftovers := progress.leftovers(reading):
        next_up = min(leftovers, key=lambda leftover: leftover.wakes_at)
        seconds = next_up.wakes_at - time.time()
        when = f"in {duration(seconds)}" if seconds > 0 else "when it may be"
        if next_up.reason:
            return f"{next_up.key} is tried {when}: {next_up.reason}"
        return f"the next visit is due {when}"
    if frontier.finished:
        return "nothing is scheduled; `frontierbolt inject` adds seeds"
    causes = {
        "delayed": f"{delay_seconds:g} s between requests to a host; --delay changes that",
        "crawl_delayed": "the Crawl-delay in robots.txt of {hosts}",
        "backing_off": "backing off from {hosts} after HTTP 429 or 503",
        "unreachable": "cannot reach {hosts}",
    }
    chief = max(causes, key=lambda cause: figures[f"fetcher.hosts_{cause}"])
    hosts = figures[f"fetcher.hosts_{chief}"]
    return causes[chief].format(hosts=counted(hosts, "host")) if hosts else ""


class Display(Protocol):
    def show(self, frame: Frame) -> None: ...

    def say(self, text: str) -> None:
        """Print something that stays. Any thread may call this."""

    def close(self) -> None: ...


def open_display() -> Display:
    return LiveDisplay() if sys.stderr.isatty() else PlainDisplay()


class PlainDisplay:
    def __init__(self) -> None:
        self._due_at = time.monotonic() + _PLAIN_SECONDS

    def show(self, frame: Frame) -> None:
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + _PLAIN_SECONDS
            waiting = f"; waiting: {frame.waiting}" if frame.waiting else ""
            note(f"{frame.elapsed} {frame.counts}; {frame.pace}{waiting}")

    def say(self, text: str) -> None:
        for line in text.split("\n"):
            note(line)

    def close(self) -> None:
        pass


class LiveDisplay:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        # Nothing is markup: host names and error messages come from the web.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._live.start()
        self._due_at = 0.0

    def show(self, frame: Frame) -> None:
        from rich.table import Table
        from rich.text import Text

        if time.monotonic() < self._due_at:
            return
        self._due_at = time.monotonic() + _REDRAW_SECONDS
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        for label, text, style in (
            (frame.elapsed, frame.counts, "bold"),
            ("pace", frame.pace, ""),
            ("busiest", frame.hosts, ""),
            ("waiting", frame.waiting, "yellow"),
        ):
            if text:
                table.add_row(label, Text(plain(text), style))
        self._live.update(table, refresh=True)

    def say(self, text: str) -> None:
        self._console.print("\n".join(map(plain, text.split("\n"))), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()
