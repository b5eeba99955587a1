"""Shows a crawl's events on standard error: as a live block on a terminal, or as plain lines."""

import sys
import time
from typing import TYPE_CHECKING

from frontierbolt.cli.terminal import note, plain
from frontierbolt.runner.events import Listener, Progress
from frontierbolt.text import counted, duration

if TYPE_CHECKING:
    from rich.console import RenderableType

_PLAIN_SECONDS = 10.0
_PLAIN_REQUEUEING_SECONDS = 3.0
_REDRAW_SECONDS = 0.25
_HOSTS_SHOWN = 3


def describe(progress: Progress) -> dict[str, str]:
    """Return the parts of the display as text."""
    minutes, seconds = divmod(int(progress.elapsed_seconds), 60)
    rate, pages = progress.pages_per_second, progress.pages
    pace = f"{rate:,.{0 if rate >= 10 else 1}f} pages/s"
    if progress.seconds_left is not None:
        pace += f", about {duration(progress.seconds_left)} for the queue"
    return {
        "elapsed": f"{minutes // 60}:{minutes % 60:02}:{seconds:02}",
        "counts": f"{pages.fetched:,} fetched, {counted(pages.errors, 'error')}, "
        f"{progress.queued:,} queued",
        "pace": pace,
        "busiest": ", ".join(f"{key} ({n:,})" for key, n in progress.busiest_hosts[:_HOSTS_SHOWN]),
    }


def _requeued(done: int, total: int) -> str:
    return f"Queueing: {done:,} of {counted(total, 'URL')}"


class PlainDisplay(Listener):
    """Prints a line of progress every ten seconds."""

    _due_at: float | None = None
    _requeueing_due_at = 0.0

    def notice(self, text: str) -> None:
        for line in text.split("\n"):
            note(line)

    def requeueing(self, done: int, total: int) -> None:
        if done < total and time.monotonic() >= self._requeueing_due_at:
            self._requeueing_due_at = time.monotonic() + _PLAIN_REQUEUEING_SECONDS
            note(_requeued(done, total))

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        self._due_at = self._due_at or now + _PLAIN_SECONDS
        if now >= self._due_at:
            self._due_at = now + _PLAIN_SECONDS
            waiting = f"; waiting: {progress.waiting_for}" if progress.waiting_for else ""
            note("{elapsed} {counts}; {pace}".format_map(describe(progress)) + waiting)

    def close(self) -> None:
        pass


class LiveDisplay(Listener):
    """Redraws a block of progress below the notices."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console
        from rich.live import Live

        # Nothing is markup: host names and error messages come from the web.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        # Rich moves what a script prints to this console, so that the block stays below it.
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        columns = progress.BarColumn, progress.TaskProgressColumn, progress.TimeRemainingColumn
        self._bar = progress.Progress(*(column() for column in columns), "{task.description}")
        self._seeds = self._bar.add_task("", total=None)
        self._due_at = 0.0

    def notice(self, text: str) -> None:
        self._console.print("\n".join(map(plain, text.split("\n"))), soft_wrap=True)

    def seeding(self, counts: str | None, share_read: float | None) -> None:
        if counts is None:
            self.close()
            return
        total = None if share_read is None else 1
        self._bar.update(self._seeds, total=total, completed=share_read, description=counts)
        if self._is_due():
            self._draw(self._bar)

    def requeueing(self, done: int, total: int) -> None:
        self.seeding(_requeued(done, total), done / total)

    def progress(self, progress: Progress) -> None:
        from rich.table import Table
        from rich.text import Text

        if not self._is_due():
            return
        parts = describe(progress)
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        for label, text, style in (
            (parts["elapsed"], parts["counts"], "bold"),
            ("pace", parts["pace"], ""),
            ("busiest", parts["busiest"], ""),
            ("waiting", progress.waiting_for, "yellow"),
        ):
            if text:
                table.add_row(label, Text(plain(text), style))
        self._draw(table)

    def close(self) -> None:
        self._live.stop()

    def _is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def _draw(self, content: "RenderableType") -> None:
        self._due_at = time.monotonic() + _REDRAW_SECONDS
        self._live.start()
        self._live.update(content, refresh=True)


def open_display() -> PlainDisplay | LiveDisplay:
    return LiveDisplay() if sys.stderr.isatty() else PlainDisplay()
