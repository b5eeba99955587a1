"""Applies the plan to a crawl folder's frontier, before and after its topology runs.

It may be killed at any point. A run's tasks are noted in the folder before its settings are saved,
and the note is removed only when they are done, so the next run finishes them. A dropped URL is in
the folder before the frontier lets go of it, and back in the frontier before the folder does.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.admission import Admission, ForgottenHosts, why_set_aside
from frontierbolt.fetch.host_counts import HostCounts, counts_folder, save_host_counts
from frontierbolt.records.files import replace_file
from frontierbolt.runner.events import Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.core import Entry, Plan, Task, tasks_for_change
from frontierbolt.runner.plan.dropped import DroppedUrls
from frontierbolt.runner.plan.queue import Queue, in_portions
from frontierbolt.runner.plan.records import Records
from frontierbolt.runner.plan.requeue import Change, Requeuer, UrlSelection, joined
from frontierbolt.runner.runs import begin_new_run
from frontierbolt.settings.revisits import RevisitSettings
from frontierbolt.status.outcome import Cause
from frontierbolt.status.rules import NEVER
from frontierbolt.text import counted


@dataclass
class QueueCounts:
    fetchable: int = 0
    set_aside: Counter[Cause] = field(default_factory=Counter)
    dropped: Counter[Cause] = field(default_factory=Counter)


class Retry(NamedTuple):
    errors: list[Entry]
    others: int  # the number of other URLs that are scheduled


class Planner:
    """Before a run, call `note_tasks`, save the settings, and call `prepare` and `review`.

    No topology may be running, since this replaces the counts that fetchers add to.
    """

    def __init__(
        self,
        conf: Mapping[str, Any],
        queue: Queue,
        records: Records,
        folder: CrawlFolder,
        listener: Listener,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._conf = conf
        self._queue = queue
        self._records = records
        self._folder = folder
        self._listener = listener
        self._dropped = DroppedUrls(folder.dropped)
        has_limit = RevisitSettings.read(conf).max_pages_per_host >= 0
        self._host_counts = records.host_counts() if has_limit else None
        forgotten = ForgottenHosts(folder.forgotten).read()
        admission = Admission(conf, HostCounts(counts=self._host_counts), lambda: forgotten)
        self._plan = Plan(conf, admission, int(clock()))

    def note_tasks(self, action: Task | None) -> None:
        """Note the action, and the tasks that follow from the settings that are not saved yet."""
        tasks = tasks_for_change(self._folder.saved_settings(), self._conf)
        if action:
            if reason := self._records.why_unusable():
                raise SettingsError(f"--{action} is not possible: {reason}")
            tasks.add(action)
        if tasks:
            names = "".join(f"{task}\n" for task in sorted(tasks | pending_tasks(self._folder)))
            replace_file(self._folder.pending, names.encode())

    def prepare(self) -> Retry | None:
        """Do the noted tasks, and bring back dropped URLs. Return the errors, if it retried any."""
        if self._has_ever_had_rules():
            self._restore_dropped()
        if self._host_counts is not None and (folder := counts_folder(self._conf)):
            save_host_counts(folder, self._host_counts)
        tasks, retry = pending_tasks(self._folder), None
        if Task.CUT_LINKS in tasks:
            self._queue_cut_links()
        if Task.REFRESH in tasks:
            self._requeue(Task.REFRESH, self._changes(UrlSelection(recorded=True)))
        if Task.RETRY in tasks:
            changes = list(self._changes(UrlSelection(errors=True)))
            others = self._queue.count_scheduled() - sum(
                bool(old and old.due) for old, _ in changes
            )
            self._requeue(Task.RETRY, iter(changes), len(changes))
            retry = Retry([entry for _, entry in changes], max(others, 0))
        if Task.REVISITS in tasks:
            self._schedule_revisits()
        self._folder.pending.unlink(missing_ok=True)
        return retry

    def review(self) -> QueueCounts | None:
        """Apply the settings to every scheduled URL. Return None if there have never been rules."""
        if not self._has_ever_had_rules():
            return None
        counts, limits = QueueCounts(), self._plan.admission.limits
        for some in in_portions(self._queue.scheduled()):
            changed, dropped = [], []
            for held in some:
                has_record = limits(held.url) and self._records.has(held.url)
                entry, refusal, is_dropped = self._plan.review(held, has_record=has_record)
                if refusal:
                    (counts.dropped if is_dropped else counts.set_aside)[refusal] += 1
                else:
                    counts.fetchable += 1
                if is_dropped:
                    dropped.append(entry)
                elif entry != held:
                    changed.append(entry)
            drop(self._queue, self._dropped, dropped)
            self._queue.write(changed)
        return counts

    def _has_ever_had_rules(self) -> bool:
        if self._plan.admission.has_rules:
            self._folder.dropped.touch()  # so that a run without rules looks for URLs to put back
        return self._folder.dropped.exists()

    def _restore_dropped(self) -> None:
        with self._dropped.locked():
            kept: list[Entry] = []
            restored: list[Entry] = []
            for entry in self._dropped.by_url().values():
                (kept if self._plan.stays_dropped(entry) else restored).append(entry)
            self._queue.write(restored)
            self._dropped.replace(kept)

    def _changes(self, selection: UrlSelection) -> Iterator[Change]:
        dropped = self._dropped.by_url()
        return Requeuer(self._plan, self._queue, self._records, selection, dropped).changes()

    def _requeue(self, task: Task, changes: Iterator[Change], total: int | None = None) -> None:
        total = self._records.count() if total is None else total
        if total:  # with none, `export --changed` keeps showing the last run
            begin_new_run(self._folder.run)
        done = write_changes(self._queue, changes, self._listener, total)
        self._listener.notice(f"Queued {counted(done, 'URL')} for --{task}")

    def _schedule_revisits(self) -> None:
        if not self._queue.size():
            return
        if reason := self._records.why_unusable():
            self._listener.notice(f"The URLs that are done will not be revisited: {reason}")
        elif total := self._records.count():
            dropped = self._dropped.by_url()
            changes = (
                (held, entry)
                for url, recorded, held in joined(self._queue, self._records)
                if recorded and (entry := self._plan.next_visit(recorded, dropped.get(url, held)))
            )
            done = write_changes(self._queue, changes, self._listener, total)
            self._listener.notice(f"Scheduled revisits of {counted(done, 'URL')}")

    def _queue_cut_links(self) -> None:
        if added := sum(map(self._queue.discover, in_portions(self._records.allowed_cut_links()))):
            self._listener.notice(f"Queued {counted(added, 'link')} that had been dropped as traps")


def count_scheduled(queue: Queue) -> QueueCounts:
    """Count the scheduled URLs as they are. Unlike `review`, this changes nothing."""
    counts = QueueCounts()
    for held in queue.scheduled():
        if refusal := why_set_aside(held.metadata):
            counts.set_aside[refusal] += 1
        else:
            counts.fetchable += 1
    return counts


def pending_tasks(folder: CrawlFolder) -> set[Task]:
    """Return the tasks that were noted, and are not done."""
    names = folder.pending.read_text(errors="replace").split() if folder.pending.exists() else []
    return {task for task in Task if task in names}


def write_changes(queue: Queue, changes: Iterable[Change], listener: Listener, total: int) -> int:
    """Write the entries that differ, with progress towards `total`. Return the number of URLs."""
    done = 0
    try:
        for some in in_portions(changes):
            queue.write([entry for held, entry in some if entry != held])
            done += len(some)
            listener.requeueing(done, max(total, done))
    finally:
        listener.seeding(None, None)
    return done


def drop(queue: Queue, dropped: DroppedUrls, entries: Collection[Entry]) -> None:
    if entries:
        with dropped.locked():
            dropped.add(entries)
            queue.write([entry._replace(due=NEVER, metadata={}) for entry in entries])
