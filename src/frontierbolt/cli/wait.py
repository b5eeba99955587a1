"""`frontierbolt wait`."""

import math
import time

import click

from frontierbolt.cli.hosts import note_other_crawls
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import moment, note
from frontierbolt.client.admin import Admin, Stats, UnreachableError, UnsupportedError
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import command_line
from frontierbolt.runner.target import Target
from frontierbolt.text import counted

_POLL_SECONDS = 1.0
# With one tuple per URL, a page's status can be stored a second before its outlinks are.
_QUIET_SECONDS = 3.0
_STALL_SECONDS = 10.0
_REPORT_SECONDS = 30.0
_OUTAGE_SECONDS = 120.0


@click.command("wait")
@click.option(
    "--idle",
    is_flag=True,
    help="Also stop when all that is left is due later, as in a crawl that revisits pages.",
)
@click.option(
    "--timeout", type=click.FloatRange(min=0), metavar="SECONDS", help="Exit 1 after this long."
)
@target_options
def command(target: Target, idle: bool, timeout: float | None) -> None:
    """Block until a crawl is finished: nothing is in process and nothing is scheduled."""
    watcher = _Watcher(idle=idle, embedded=target.is_embedded)
    if target.ask(note_other_crawls):
        raise click.exceptions.Exit(1)
    answered_at = time.monotonic()
    deadline = math.inf if timeout is None else answered_at + timeout
    while True:
        try:
            if message := target.ask(watcher.poll):
                print(message)
                return
            answered_at = time.monotonic()
        except UnreachableError as error:  # keep waiting while the frontier restarts
            if time.monotonic() > min(answered_at + _OUTAGE_SECONDS, deadline):
                raise
            watcher.note_once(f"{error}; trying again")
        if time.monotonic() > deadline and not watcher.is_confirming:
            raise FrontierboltError(f"not finished after {timeout:g} s: {_left(watcher.stats)}")
        time.sleep(_POLL_SECONDS)


def _left(stats: Stats) -> str:
    return f"{counted(max(stats.scheduled, 0), 'URL')} scheduled, {stats.in_process:,} in process"


class _Watcher:
    """Polls the counters. Listing is slow, so it lists only once they have stopped changing."""

    def __init__(self, *, idle: bool, embedded: bool) -> None:
        self.stats = Stats()
        self.is_confirming = False
        self._idle = idle
        self._embedded = embedded
        self._changed_at = self._reported_at = time.monotonic()
        self._listed_at = -math.inf
        self._noted: set[str] = set()

    def note_once(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            note(text)

    def poll(self, admin: Admin) -> str | None:
        """Return the final message if the wait is over, or else None."""
        now, stats = time.monotonic(), admin.stats()
        if stats != self.stats:
            self.stats, self._changed_at, self._listed_at = stats, now, -math.inf
        if now - self._reported_at >= _REPORT_SECONDS:
            self._reported_at = now
            note(f"{_left(stats)}, {stats.completed:,} completed")

        unchanged = now - self._changed_at
        seems_done = stats.scheduled <= 0 and not stats.in_process
        self.is_confirming = seems_done and unchanged < _QUIET_SECONDS
        if stats.in_process or unchanged < _QUIET_SECONDS:
            return None
        if not (seems_done or self._idle or unchanged >= _STALL_SECONDS):
            return None
        if now - self._listed_at < _REPORT_SECONDS:
            return None
        self._listed_at = now
        if self._is_finished(admin):
            return f"Finished: {counted(stats.completed, 'URL')} completed."
        return self._explain_no_progress(admin)

    def _is_finished(self, admin: Admin) -> bool:
        try:
            return admin.is_finished(trust_counters=self._embedded)
        except UnsupportedError as error:
            self.note_once(f"{error}; using its counters, which can drift")
            return admin.is_finished(trust_counters=True)

    def _explain_no_progress(self, admin: Admin) -> str | None:
        try:
            due = admin.next_due()
        except UnsupportedError:
            if self._idle:
                raise
            due = None
        if due and due > time.time() and admin.stats() == self.stats:
            if self._idle:
                return f"Idle: the next URL is due at {moment(due)}."
            self.note_once(
                f"Nothing is due before {moment(due)}. With --idle, this would stop now."
            )
        elif not admin.is_active():
            self.note_once(f"The frontier is paused: run `{command_line('resume')}` to continue.")
        elif time.monotonic() - self._changed_at >= _STALL_SECONDS:
            self.note_once("No progress: check that a topology is running and no queue is blocked.")
        return None
