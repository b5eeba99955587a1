"""One run of a crawl, from its seeds to its result."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.embedded.child import FrontierKilled
from frontierbolt.embedded.database import move_if_damaged
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.fetch.browser.process import find_chromium
from frontierbolt.hints import command_line
from frontierbolt.parse.links.scope import Drop
from frontierbolt.parse.links.url_filters import UrlFilters
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.places import check_place, copy_records, open_store
from frontierbolt.records.reading import has_body
from frontierbolt.runner import saved_hooks, settings
from frontierbolt.runner.access import CrawlAccess
from frontierbolt.runner.cluster.deployment import Deployment
from frontierbolt.runner.defaults import has_own_code
from frontierbolt.runner.demo import DEMO_SETTINGS, prepare_demo
from frontierbolt.runner.events import Additions, CrawlResult, Ending, FailedPage, Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.frontier import ManagedFrontier
from frontierbolt.runner.hosts_left import list_hosts_left
from frontierbolt.runner.monitor import FrontierMonitor
from frontierbolt.runner.plan.core import Task
from frontierbolt.runner.plan.planner import (
    Planner,
    QueueCounts,
    Retry,
    count_scheduled,
    pending_tasks,
)
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.runner.plan.records import Records
from frontierbolt.runner.runs import begin_or_resume_run, end_run
from frontierbolt.runner.seeding import store_seeds
from frontierbolt.runner.target import Target
from frontierbolt.runner.upkeep import keeping_up
from frontierbolt.seeds import Rejected, Seed, SeedFile, parse_urls
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.layers import Layer, check_values, merge
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.places import is_bucket
from frontierbolt.settings.secret_sources import read_secrets
from frontierbolt.status.metadata import Status
from frontierbolt.status.outcome import Cause
from frontierbolt.text import counted

if TYPE_CHECKING:
    from frontierbolt.embedded.server import EmbeddedFrontier

_EXTRA_STARTS = 2  # if the embedded frontier is killed before Storm has started
_FAILURES_REPORTED = 5
_ADDITIONS_POLL_SECONDS = 0.05
_PAGES_DIR = "frontierbolt.pages.dir"
_MISCOUNTING = (
    "The reference frontier miscounts URLs that are queued again, so the numbers of queued and "
    "completed URLs may be wrong. Every URL is still fetched"
)


class Crawl:
    """A crawl in the folder of `target`. `run` blocks its thread, and any other may call `stop`.

    `hook_sources` has the source of each module that the settings name, and the folder is to keep.
    """

    def __init__(
        self,
        target: Target,
        listener: Listener,
        *,
        seeds: Sequence[Seed] = (),
        seed_files: Sequence[str] = (),
        demo: bool = False,
        retry: bool = False,
        refresh: bool = False,
        hook_sources: Mapping[str, str] | None = None,
        additions: Additions | None = None,
    ) -> None:
        if retry and refresh:
            raise SettingsError("--refresh fetches the errors again too, so leave out --retry")
        assert target.directory is not None
        self.heeds_stop = False  # until then, only an exception ends it
        secrets = Layer("the secrets file or variable", read_secrets(target.conf))
        self._target = Target(target.directory, [secrets, *target.given])
        self._directory = target.directory
        self._listener = listener
        self._seeds = seeds
        self._hook_sources = hook_sources or {}
        self._additions = additions or Additions()
        self._seed_files = seed_files
        self._demo = demo
        self._action = Task.RETRY if retry else Task.REFRESH if refresh else None
        self._stop_requests = 0

    def run(self) -> CrawlResult:
        """Crawl until the end or `stop`. Raises `FrontierboltError` if the crawl cannot go on."""
        can_reread = all(Path(file).is_file() and file != "-" for file in self._seed_files)
        for _ in range(_EXTRA_STARTS if can_reread else 0):
            try:
                return self._run_once()
            except FrontierKilled as error:
                self._listener.notice(f"Starting again, since {error}")
        return self._run_once()

    def stop(self) -> None:
        """Stop once the pages in flight have finished. A second call stops without waiting."""
        self._stop_requests += 1

    def _run_once(self) -> CrawlResult:
        self._began_at = time.monotonic()
        notice = self._listener.notice
        seeds: list[Iterable[Seed | Rejected]] = [self._seeds] if self._seeds else []
        seeds += [SeedFile(file, notice) for file in self._seed_files]
        self._check_request(has_seeds=bool(seeds))
        self._check_access(seeds)

        with ExitStack() as stack:
            self._folder = folder = stack.enter_context(CrawlFolder.claim(self._directory))
            self._check_folder()
            saved_hooks.save(folder, self._hook_sources)
            self._bring_records()
            seeded = not self._demo and (bool(seeds) or not self._target.is_embedded)
            site = prepare_demo(folder, stack, notice, wanted=self._demo, seeded=seeded)
            if site is not None:
                notice(f"Serving the demo site at {site.url}")
                seeds.append(parse_urls([site.url]))
            chosen = self._target.conf | self._access.settings()
            conf = settings.topology_settings((DEMO_SETTINGS if site else {}) | chosen, folder)
            self._connect(conf, stack)
            if not (seeds or self._rebuilds_frontier()):
                self._require_urls()  # first, so that a mistyped crawl ID or address is not saved
            with self._planner(notice) as planner:
                planner.note_tasks(self._action)
                self._save_settings(chosen)
                retry = planner.prepare()
            if self._action and self._frontier is None:
                notice(_MISCOUNTING)
            if seeds:
                try:
                    counts = store_seeds(conf, seeds, self._listener, self._access.watch)
                finally:  # the seeds may have had logins
                    conf |= self._access.settings()
                    self._save_manifest(chosen)
                notice(f"Seeds: {counts}")
                self._require_urls()
            return self._crawl(retry if self._action is Task.RETRY else None)

    def _check_request(self, *, has_seeds: bool) -> None:
        """Raise for wrong usage, before the folder is created."""
        target, folder = self._target, CrawlFolder(self._directory)
        if deployment := Deployment.of(folder):
            raise FrontierboltError(
                f"this crawl is on the cluster at {deployment.nimbus}: change it with "
                f"`{command_line('submit')}`, or first end it with `{command_line('stop')}`"
            )
        settings.refuse_cluster_paths(target.conf)
        check_values(settings.topology_settings(target.conf, folder))
        if not (has_seeds or self._demo or folder.exists() or not target.is_embedded):
            raise SettingsError(
                f"there is no crawl in {self._directory} to resume: "
                "give a URL or --seeds FILE, or try --demo"
            )
        if self._demo and not Target(None, target.given).is_embedded:
            raise SettingsError("--demo has a frontier of its own, and takes no other")
        saved_hooks.make_importable(folder, self._hook_sources)
        if has_own_code(merge(target.given)):  # the import is slow, so it usually waits
            settings.bolt_classes(merge(target.given))
        settings.indexer_class(merge(target.given))
        if (browser := BrowserSettings.read(target.conf)).render:
            find_chromium(browser)
        if filters_file := LinkSettings.read(target.conf).filters_file:
            UrlFilters(filters_file)
        if is_bucket(pages := target.conf.get(_PAGES_DIR) or ""):
            check_place(pages)

    def _check_folder(self) -> None:
        """Say if the settings are lost, and clear the way for --refresh to rebuild a frontier."""
        folder, notice = self._folder, self._listener.notice
        if folder.has_lost_settings():
            notice(f"{self._directory} has no saved settings, so only the options given now apply")
        rebuilds = self._action is Task.REFRESH and self._target.is_embedded
        if rebuilds and (moved := move_if_damaged(folder.database)):
            notice(f"The frontier was damaged, and is now {moved}. Rebuilding it from the records")

    def _bring_records(self) -> None:
        """Copy the records of earlier runs, if the crawl moves from a folder to a bucket."""
        before = self._folder.saved_settings().get(_PAGES_DIR, str(self._folder.pages))
        now = self._target.conf.get(_PAGES_DIR) or ""
        moves = before and not is_bucket(before) and is_bucket(now)
        if moves and (files := copy_records(before, now)):
            self._listener.notice(f"Copied {counted(files, 'file')} of records to {now}")

    def _check_access(self, seeds: list[Iterable[Seed | Rejected]]) -> None:
        """Raise if a secret is missing. This may replace each source of `seeds` with a list."""
        target, needed = self._target, CrawlFolder(self._directory).needed_secrets()
        self._access = access = CrawlAccess(target.conf, merge(target.given), needed)
        if access.depends_on_seeds:
            seeds[:] = [list(access.watch(source)) for source in seeds]
        access.check(self._listener.notice)

    def _connect(self, conf: dict[str, Any], stack: ExitStack) -> None:
        """Connect to the frontier. The embedded one starts while the topology is imported."""
        self._conf = conf
        self._frontier: ManagedFrontier | None = None
        with ThreadPoolExecutor(1) as thread:
            starting = self._target.is_embedded and thread.submit(
                lambda: stack.enter_context(ManagedFrontier(self._folder))
            )
            self._topology = settings.topology_for(conf)
        if starting:
            self._frontier = starting.result()
            conf |= _address_settings(self._frontier.process.address)
        self._admin = stack.enter_context(Admin(FrontierSettings.read(conf)))
        self._admin.require_all_nodes()

    def _rebuilds_frontier(self) -> bool:
        """Return whether the folder's frontier is empty, and a refresh is to fill it."""
        refreshes = Task.REFRESH in {self._action, *pending_tasks(self._folder)}
        return refreshes and self._frontier is not None and not self._admin.crawls()

    @contextmanager
    def _planner(self, on_damage: Callable[[str], None] | None = None) -> Iterator[Planner]:
        conf = self._conf
        with closing(Records(conf, on_damage)) as records:
            yield Planner(conf, Queue(conf, self._admin), records, self._folder, self._listener)

    def _save_settings(self, chosen: dict[str, Any]) -> None:
        """Save the settings in the folder, and report how they differ from the last run's."""
        notice = self._listener.notice
        saved, stats = self._folder.saved_settings(), self._admin.stats()
        if stats.queues:
            queued = max(stats.scheduled, 0)
            notice(f"Resuming with {counted(stats.completed, 'URL')} done and {queued:,} queued")
        if stats.queues or saved:
            for change in settings.changes(saved, chosen):
                notice(change)
        if unused := settings.unused_intervals(merge(self._target.given), self._conf):
            notice(f"No page is revisited without --continuous, despite {', '.join(unused)}")
        self._save_manifest(chosen)
        saved_hooks.remove_unused(self._folder, chosen.values())

    def _save_manifest(self, chosen: dict[str, Any]) -> None:
        needed = None if self._demo else self._access.to_save()
        self._folder.save_settings(settings.to_save(chosen), needed)

    def _require_urls(self) -> None:
        if not self._admin.stats().queues and not CrawlSettings.read(self._conf).continuous:
            advice = "give a URL or --seeds FILE"
            pages = self._conf[_PAGES_DIR]
            if self._frontier and not self._admin.crawls() and pages and open_store(pages).exists():
                advice += (
                    f", or rebuild it from the records with `{command_line('crawl --refresh')}`"
                )
            raise FrontierboltError(f"the crawl {self._admin.crawl_id!r} has no URLs: {advice}")

    def _crawl(self, retry: Retry | None) -> CrawlResult:
        from frontierbolt.records.folder import repair_folder  # loaded with the topology

        pages = self._conf[_PAGES_DIR] or None
        try:
            if retry is None or CrawlSettings.read(self._conf).continuous:
                result = self._fetch_queued()
            else:
                result = self._fetch_errors(retry)
        finally:
            if pages:
                repair_folder(pages)  # a parser does this as it starts, but none may follow
        if pages and Drop.TRAP in result.pages.dropped_links:
            allowed = LinkSettings.read(self._conf).allowed_traps
            with closing(Records(self._conf, None)) as records:
                result = replace(result, traps=records.cut_families(), allowed_traps=allowed)
        return replace(
            result,
            seconds=time.monotonic() - self._began_at,
            pages_dir=pages,
            failed_pages=_failed_pages(result, pages) if pages else (),
        )

    def _fetch_queued(self) -> CrawlResult:
        before = self._review()
        is_continuous = CrawlSettings.read(self._conf).continuous
        while not is_continuous and (not before.fetchable if before else self._is_finished()):
            if self._await_additions(lambda: self._additions.store(self._conf)):
                before = self._review()
                continue
            if before and before.set_aside[Cause.HOST_LIMIT]:
                advice = "Every host with URLs left is at --max-pages-per-host. Raise it to go on"
            else:
                advice = "Nothing is left to fetch. To visit these pages again, add --refresh"
            self._listener.notice(advice)
            return self._ended(CrawlResult(Ending.FINISHED), before)
        begin_or_resume_run(self._folder.run)
        if is_continuous:  # it has no end, so each start is a new run
            end_run(self._folder.run)
        result, after = self._run_topology(self._conf, self._admin), None
        if result.ending is not Ending.INTERRUPTED:  # listing URLs can be slow
            with suppress(FrontierboltError), self._planner() as planner:
                after = planner.review()  # if this fails, the next run does it as it starts
        return self._ended(replace(result, set_aside=before.dropped if before else {}), after)

    def _await_additions(self, have_come: Callable[[], bool]) -> bool:
        """Return whether the caller adds URLs to a crawl that has nothing to fetch."""
        while not (self._stop_requests or self._additions.allow_end(is_done=True)):
            self.heeds_stop = True
            if have_come():
                return True
            time.sleep(_ADDITIONS_POLL_SECONDS)
        return False

    def _review(self) -> QueueCounts | None:
        try:
            with self._planner() as planner:
                return planner.review()
        except UnsupportedError:
            self._listener.notice(
                "This frontier cannot list URLs. So those that an earlier limit, --exclude or "
                "`forget` set aside come back only after a day"
            )
            return None

    def _fetch_errors(self, retry: Retry) -> CrawlResult:
        from frontierbolt.runner.retry import serve_errors  # loads the embedded frontier

        if not (retry.errors or self._await_additions(self._additions.are_waiting)):
            self._listener.notice("There are no errors to retry")
            return CrawlResult(Ending.FINISHED)
        if self._frontier and self._admin.stats().scheduled == len(retry.errors):
            return self._fetch_queued()
        with serve_errors(self._conf, self._admin, self._folder, retry.errors) as view:
            conf = self._conf | _address_settings(view.address)
            with Admin(FrontierSettings.read(conf)) as admin:
                result = self._run_topology(conf, admin, view)
                counts = count_scheduled(Queue(conf, admin))
        others = {Cause.NOT_RETRIED: retry.others} if retry.others else {}
        return self._ended(replace(result, set_aside=others), counts)

    def _ended(self, result: CrawlResult, counts: QueueCounts | None) -> CrawlResult:
        """Return the result, with the URLs that are set aside counted apart from those left."""
        if result.ending in (Ending.FINISHED, Ending.LEFT_HOSTS):
            end_run(self._folder.run)
        if counts is None:
            return result
        is_finished = result.ending is Ending.LEFT_HOSTS and not counts.fetchable
        return replace(
            result,
            ending=Ending.FINISHED if is_finished else result.ending,
            queued=counts.fetchable,
            hosts_left=[host for host in result.hosts_left if not host.is_set_aside],
            set_aside=Counter(result.set_aside) + counts.dropped + counts.set_aside,
        )

    def _is_finished(self) -> bool:
        try:
            return self._admin.is_finished(trust_counters=self._frontier is not None)
        except UnsupportedError:
            return False

    def _run_topology(
        self, conf: dict[str, Any], admin: Admin, view: "EmbeddedFrontier | None" = None
    ) -> CrawlResult:
        # These load streamparse, which is imported while the frontier starts.
        from frontierbolt.runner.loop import CrawlLoop
        from frontierbolt.runner.supervisor import Supervisor
        from frontierbolt.storm.local import prepare_jvm

        listener, embedded = self._listener, bool(view or self._frontier)
        topology = settings.topology_for(conf) if view else self._topology
        jvm = prepare_jvm(listener.notice)
        with (
            closing(FrontierMonitor(admin, embedded=embedded)) as monitor,
            Supervisor(
                jvm, topology, conf, self._folder, self._frontier, listener.notice, view
            ) as supervisor,
            keeping_up(conf, self._folder, listener.notice),
        ):
            self.heeds_stop = True
            stops, began_at = lambda: self._stop_requests, self._began_at
            ending = CrawlLoop(
                conf, supervisor, monitor, listener, self._additions, stops, began_at
            ).run()

        frontier, pages = monitor.state, supervisor.pages
        queued = frontier.queued
        hosts_left = frontier.hosts_left if ending is Ending.LEFT_HOSTS else ()
        if not frontier.trouble:
            with suppress(FrontierboltError):  # the monitor's slightly older state will do
                queued = admin.stats().scheduled
                if ending is Ending.LIMIT and not pages.records:
                    hosts_left = list_hosts_left(admin)
        queued = max(queued, sum(host.urls for host in hosts_left))  # counters can drift
        return CrawlResult(ending, pages, queued, hosts_left, supervisor.restarts)


def _address_settings(address: str) -> dict[str, Any]:
    """Return the settings for a frontier that this command serves."""
    return {"urlfrontier.address": [address], "urlfrontier.tls.enabled": False}


def _failed_pages(result: CrawlResult, pages_dir: str) -> list[FailedPage]:
    """Return the folder's last few failures, if it holds nothing but failures."""
    stopped_early = result.ending is Ending.LIMIT and not result.pages.errors
    if result.pages.fetched or result.ending is Ending.INTERRUPTED or stopped_early:
        return []
    failures: list[FailedPage] = []
    with RecordIndex.open(pages_dir, notice=None) as index:
        for row in index.rows(last_good=True):
            if row.status == Status.FETCHED:
                return []
            reason = row.summary.get("error") or f"redirects to {row.redirect_to}"
            page = FailedPage(row.url, reason, has_body(row.summary), row.cause, row.http_status)
            failures = sorted([*failures, page], key=lambda page: page.downloaded)
            del failures[:-_FAILURES_REPORTED]
    return failures
