"""One run of a crawl, from its seeds to its result."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.embedded.child import FrontierKilled
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.fetch.browser_process import find_chromium
from frontierbolt.parse.scope import Drop
from frontierbolt.parse.url_filters import UrlFilters
from frontierbolt.records.reading import all_records, has_body
from frontierbolt.runner import settings, traps
from frontierbolt.runner.access import CrawlAccess
from frontierbolt.runner.demo import DEMO_SETTINGS, prepare_demo
from frontierbolt.runner.events import CrawlResult, Ending, FailedPage, Listener
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.frontier import ManagedFrontier
from frontierbolt.runner.hosts_left import list_hosts_left
from frontierbolt.runner.monitor import FrontierMonitor
from frontierbolt.runner.next_run import NextRun
from frontierbolt.runner.requeue import Action
from frontierbolt.runner.seeding import store_seeds
from frontierbolt.runner.target import Target
from frontierbolt.seeds import Rejected, Seed, SeedFile, parse_urls
from frontierbolt.settings.browser import BrowserSettings
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.layers import Layer, check_values, merge
from frontierbolt.settings.links import LinkSettings
from frontierbolt.settings.secret_sources import read_secrets
from frontierbolt.text import counted

_EXTRA_STARTS = 2  # if the embedded frontier is killed before Storm has started
_FAILURES_REPORTED = 5


class Crawl:
    """A crawl in the folder of `target`. `run` blocks its thread, and any other may call `stop`."""

    def __init__(
        self,
        target: Target,
        listener: Listener,
        *,
        urls: Sequence[str] = (),
        seed_files: Sequence[str] = (),
        demo: bool = False,
        retry: bool = False,
        refresh: bool = False,
    ) -> None:
        if retry and refresh:
            raise SettingsError("--refresh fetches the errors again too, so leave out --retry")
        assert target.directory is not None
        self.storm_started = False
        secrets = Layer("the secrets file or variable", read_secrets(target.conf))
        self._target = Target(target.directory, [secrets, *target.given])
        self._directory = target.directory
        self._listener = listener
        self._urls = urls
        self._seed_files = seed_files
        self._demo = demo
        self._action = Action.RETRY if retry else Action.REFRESH if refresh else None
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
        seeds: list[Iterable[Seed | Rejected]] = [parse_urls(self._urls)] if self._urls else []
        seeds += [SeedFile(file, notice) for file in self._seed_files]
        self._check_request(has_seeds=bool(seeds))
        self._check_access(seeds)

        with ExitStack() as stack:
            self._folder = folder = stack.enter_context(CrawlFolder.claim(self._directory))
            seeded = not self._demo and (bool(seeds) or not self._target.is_embedded)
            site = prepare_demo(folder, stack, notice, wanted=self._demo, seeded=seeded)
            if site is not None:
                notice(f"Serving the demo site at {site.url}")
                seeds.append(parse_urls([site.url]))
            chosen = self._target.conf | self._access.settings()
            conf = settings.topology_settings((DEMO_SETTINGS if site else {}) | chosen, folder)
            self._connect(conf, stack)
            if not seeds:
                self._require_urls()  # first, so that a mistyped crawl ID or address is not saved
            self._queue_allowed_links()  # first, since it compares with the saved settings
            self._next_run = NextRun(conf, self._admin, folder, self._listener, self._action)
            self._next_run.requeue(embedded=self._frontier is not None)  # likewise
            self._save_settings(chosen)
            if seeds:
                try:
                    counts = store_seeds(conf, seeds, self._listener, self._access.watch)
                finally:  # the seeds may have had logins
                    conf |= self._access.settings()
                    self._save_manifest(chosen)
                notice(f"Seeds: {counts}")
                self._require_urls()
            return self._crawl()

    def _check_request(self, *, has_seeds: bool) -> None:
        """Raise for wrong usage, before the folder is created."""
        target, folder = self._target, CrawlFolder(self._directory)
        check_values(settings.topology_settings(target.conf, folder))
        if not (has_seeds or self._demo or folder.exists() or not target.is_embedded):
            raise SettingsError(
                f"there is no crawl in {self._directory} to resume: "
                "give a URL or --seeds FILE, or try --demo"
            )
        if self._demo and not Target(None, target.given).is_embedded:
            raise SettingsError("--demo has a frontier of its own, and takes no other")
        given = CrawlSettings.read(merge(target.given))
        if given.parser or given.fetcher:  # the import is slow, so it usually waits
            settings.bolt_classes(merge(target.given))
        if (browser := BrowserSettings.read(target.conf)).render:
            find_chromium(browser)
        if filters_file := LinkSettings.read(target.conf).filters_file:
            UrlFilters(filters_file)

    def _check_access(self, seeds: list[Iterable[Seed | Rejected]]) -> None:
        """Raise if a secret is missing. This may replace each source of `seeds` with a list."""
        target, needed = self._target, CrawlFolder(self._directory).needed_secrets()
        self._access = access = CrawlAccess(target.conf, merge(target.given), needed)
        if access.depends_on_seeds:
            seeds[:] = [list(access.watch(source)) for source in seeds]
        access.check()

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
            conf["urlfrontier.address"] = [self._frontier.process.address]
            conf["urlfrontier.tls.enabled"] = False
        self._admin = stack.enter_context(Admin(FrontierSettings.read(conf)))
        self._admin.require_all_nodes()

    def _queue_allowed_links(self) -> None:
        """Queue the links that earlier runs cut as traps, if the settings now allow them."""
        conf, pages = self._conf, self._conf["frontierbolt.pages.dir"]
        if not pages or not traps.allows_more(self._folder.saved_settings(), conf):
            return
        if links := list(traps.allowed_links(Path(pages), conf)):
            counts = store_seeds(conf, [links], self._listener)
            self._listener.notice(f"Links that are now allowed: {counts}")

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

    def _save_manifest(self, chosen: dict[str, Any]) -> None:
        needed = None if self._demo else self._access.to_save()
        self._folder.save_settings(settings.to_save(chosen), needed)

    def _require_urls(self) -> None:
        if not self._admin.stats().queues and not CrawlSettings.read(self._conf).continuous:
            raise FrontierboltError(
                f"the crawl {self._admin.crawl_id!r} has no URLs: give a URL or --seeds FILE"
            )

    def _crawl(self) -> CrawlResult:
        from frontierbolt.records.folder import repair_folder  # loaded with the topology

        pages = Path(name) if (name := self._conf["frontierbolt.pages.dir"]) else None
        try:
            if not self._next_run.sort_queued() or self._is_finished():
                self._listener.notice(self._next_run.why_nothing_is_left())
                result = self._next_run.skip()
            else:
                self._next_run.begin()
                result = self._next_run.end(self._run_topology())
        finally:
            if pages:
                repair_folder(pages)  # a parser does this as it starts, but none may follow
        if pages and Drop.TRAP in result.pages.dropped_links:
            allowed = LinkSettings.read(self._conf).allowed_traps
            cut = traps.cut_families(pages, self._conf)
            result = replace(result, traps=cut, allowed_traps=allowed)
        return replace(
            result,
            seconds=time.monotonic() - self._began_at,
            pages_dir=pages,
            failed_pages=_failed_pages(result, pages) if pages else (),
        )

    def _is_finished(self) -> bool:
        if CrawlSettings.read(self._conf).continuous:
            return False
        try:
            return self._admin.is_finished(trust_counters=self._frontier is not None)
        except UnsupportedError:
            return False

    def _run_topology(self) -> CrawlResult:
        # These load streamparse, which is imported while the frontier starts.
        from frontierbolt.runner.loop import CrawlLoop
        from frontierbolt.runner.supervisor import Supervisor
        from frontierbolt.storm.local import prepare_jvm

        conf, listener = self._conf, self._listener
        jvm = prepare_jvm(listener.notice)
        with (
            closing(FrontierMonitor(self._admin, embedded=self._frontier is not None)) as monitor,
            Supervisor(
                jvm, self._topology, conf, self._folder, self._frontier, listener.notice
            ) as supervisor,
        ):
            self.storm_started = True
            ending = CrawlLoop(
                conf, supervisor, monitor, listener, lambda: self._stop_requests, self._began_at
            ).run()

        frontier, pages = monitor.state, supervisor.pages
        queued = frontier.queued
        hosts_left = frontier.hosts_left if ending is Ending.LEFT_HOSTS else ()
        if not frontier.trouble:
            with suppress(FrontierboltError):  # the monitor's slightly older state will do
                queued = self._admin.stats().scheduled
                if ending is Ending.LIMIT and not pages.records:
                    hosts_left = list_hosts_left(self._admin)
        queued = max(queued, sum(host.urls for host in hosts_left))  # counters can drift
        return CrawlResult(ending, pages, queued, hosts_left, supervisor.restarts)


def _failed_pages(result: CrawlResult, pages_dir: Path) -> list[FailedPage]:
    """Return the folder's last few failures, if it holds nothing but failures."""
    stopped_early = result.ending is Ending.LIMIT and not result.pages.errors
    if result.pages.fetched or result.ending is Ending.INTERRUPTED or stopped_early:
        return []
    failures: list[FailedPage] = []
    for record in all_records(pages_dir):
        if record["status"] == "FETCHED":
            return []
        cause = record.get("error") or f"redirects to {record.get('redirect_to')}"
        failures.append(FailedPage(record["url"], cause, has_body(record)))
        failures = sorted(failures, key=lambda page: page.downloaded)[-_FAILURES_REPORTED:]
    return failures
