"""Updates the frontier and the crawl folder before and after the topology runs."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.errors import FrontierboltError
from frontierbolt.fetch.admission import Refusal
from frontierbolt.runner.events import CrawlResult, Ending, Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.requeue import Action, urls_to_requeue, why_impossible
from frontierbolt.runner.runs import Run, latest_run
from frontierbolt.runner.seeding import store_seeds
from frontierbolt.runner.set_aside import NOT_RETRIED, QueueCounts, sort_queued
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.status.schedule import iso_instant
from frontierbolt.text import counted

_DROPPED = (Refusal.EXCLUDED.phrase, Refusal.FORGOTTEN.phrase)


class NextRun:
    """Call `requeue` and `sort_queued`, and then either `skip` or `begin` and `end`."""

    def __init__(
        self,
        conf: Mapping[str, Any],
        admin: Admin,
        folder: CrawlFolder,
        listener: Listener,
        action: Action | None,
    ) -> None:
        self._conf = conf
        self._admin = admin
        self._folder = folder
        self._listener = listener
        self._action = action
        self._continuous = CrawlSettings.read(conf).continuous
        self._retried: set[str] | None = None
        self._counts: QueueCounts | None = None

    def requeue(self, *, embedded: bool) -> None:
        """Requeue URLs for --retry or --refresh, or when a crawl first becomes continuous."""
        if self._action:
            seeds = list(urls_to_requeue(self._conf, self._admin, self._action))
            if seeds:  # with none, `export --changed` keeps showing the last run
                Run(iso_instant(time.time())).save(self._folder.run)
            store_seeds(self._conf, [seeds], self._listener)
            self._listener.notice(f"Queued {counted(len(seeds), 'URL')} for {self._action.value}")
            if self._action is Action.RETRY and not self._continuous:
                self._retried = {seed.url for seed in seeds}
            if seeds and not embedded:
                self._listener.notice(
                    "The reference frontier miscounts URLs that are queued again, so the numbers "
                    "of queued and completed URLs may be wrong. Every URL is still fetched"
                )
        was_continuous = CrawlSettings.read(self._folder.saved_settings()).continuous
        if self._continuous and not was_continuous and self._admin.stats().completed:
            self._schedule_completed()

    def sort_queued(self) -> bool:
        """Set aside the URLs that this run must not fetch. Return False if that leaves none."""
        if self._retried == set():
            return False
        try:
            self._counts = sort_queued(self._conf, self._admin, self._folder, self._retried)
        except UnsupportedError:
            self._listener.notice(
                "This frontier cannot list URLs. So --retry fetches the queued ones too, and those "
                "that an earlier limit, --exclude or `forget` set aside cannot be put back"
            )
        return self._continuous or self._counts is None or self._counts.fetchable > 0

    def why_nothing_is_left(self) -> str:
        if self._retried == set():
            return "There are no errors to retry"
        if self._counts and self._counts.set_aside[Refusal.HOST_LIMIT.phrase]:
            return "Every host with URLs left is at --max-pages-per-host. Raise it to go on"
        return "Nothing is left to fetch. To visit these pages again, add --refresh"

    def skip(self) -> CrawlResult:
        """Return the result of a run that has nothing to fetch."""
        if self._retried != set() and (run := latest_run(self._folder.run)):
            Run(run.began_at, is_over=True).save(self._folder.run)
        return CrawlResult(
            Ending.FINISHED, set_aside=self._counts.set_aside if self._counts else {}
        )

    def begin(self) -> None:
        run = latest_run(self._folder.run)
        if run is None or run.is_over:
            run = Run(iso_instant(time.time()))
        self._began_at = run.began_at
        # A continuous crawl has no end, so each start is a new run.
        Run(run.began_at, is_over=self._continuous).save(self._folder.run)

    def end(self, result: CrawlResult) -> CrawlResult:
        """Return the result, with separate counts of queued and set-aside URLs."""
        if result.ending in (Ending.FINISHED, Ending.LEFT_HOSTS):
            Run(self._began_at, is_over=True).save(self._folder.run)
        before = self._counts.set_aside if self._counts else Counter()
        set_aside = Counter({reason: n for reason, n in before.items() if reason in _DROPPED})
        counts = None
        if result.ending is not Ending.INTERRUPTED:  # listing URLs can be slow
            with suppress(FrontierboltError):  # the next run does this on start-up
                counts = sort_queued(self._conf, self._admin, self._folder)
        if counts is None:
            return replace(result, set_aside=set_aside)
        if held := before[NOT_RETRIED]:  # `sort_queued` just requeued them
            set_aside[NOT_RETRIED] = held
        queued = max(counts.fetchable - held, 0)
        is_finished = result.ending is Ending.LEFT_HOSTS and not queued
        return replace(
            result,
            ending=Ending.FINISHED if is_finished else result.ending,
            queued=queued,
            hosts_left=[host for host in result.hosts_left if host.reason],
            set_aside=set_aside + counts.set_aside,
        )

    def _schedule_completed(self) -> None:
        if reason := why_impossible(self._conf):
            self._listener.notice(f"The URLs that are done will not be revisited: {reason}")
            return
        seeds = list(urls_to_requeue(self._conf, self._admin, None))
        store_seeds(self._conf, [seeds], self._listener)
        self._listener.notice(f"Scheduled revisits of {counted(len(seeds), 'URL')}")
