"""One run of `crawl`, from its seeds to its summary."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from frontierbolt.cli.display import open_display
from frontierbolt.cli.main import DONE, INTERRUPTED
from frontierbolt.cli.summary import Outcome, Summary
from frontierbolt.cli.terminal import counted, note, plain
from frontierbolt.client.admin import Admin, UnsupportedError
from frontierbolt.cpu import work_in_batches
from frontierbolt.embedded.child import FrontierKilled
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.runner import settings as configuration
from frontierbolt.runner.demo import DEMO_SETTINGS, settle_demo
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.frontier import OwnFrontier
from frontierbolt.runner.loop import CrawlLoop
from frontierbolt.runner.progress import Ending
from frontierbolt.runner.supervisor import Supervisor
from frontierbolt.runner.survey import survey
from frontierbolt.runner.target import Target
from frontierbolt.runner.watch import FrontierWatch
from frontierbolt.seeds import Rejected, Seed, SeedFile, parse_urls
from frontierbolt.seeds.loader import inject
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.layers import Layer, check_values, merge
from frontierbolt.storm.local import prepare_jvm

Seeds = list[Iterable[Seed | Rejected]]

_REPEATED_STARTS = 2


def crawl(
    directory: Path, urls: Sequence[str], files: Sequence[str], layers: list[Layer], *, demo: bool
) -> int:
    """Returns the exit code."""
    work_in_batches()  # the JVM and the frontier inherit this
    can_repeat = all(Path(file).is_file() and file != "-" for file in files)
    for _ in range(_REPEATED_STARTS if can_repeat else 0):
        try:
            return _crawl(directory, urls, files, layers, demo=demo)
        except FrontierKilled as error:
            note(f"Starting again, since {error}")
    return _crawl(directory, urls, files, layers, demo=demo)


def _crawl(
    directory: Path, urls: Sequence[str], files: Sequence[str], layers: list[Layer], *, demo: bool
) -> int:
    began_at = time.monotonic()
    seeds: Seeds = [*([parse_urls(urls)] if urls else []), *(SeedFile(f, note) for f in files)]
    target = Target(directory, layers)
    # Whatever can be refused is refused before the folder is made.
    check_values(configuration.topology_settings(target.conf, CrawlFolder(directory)))
    if not (seeds or demo or CrawlFolder(directory).exists() or not target.is_embedded):
        raise SettingsError(
            f"there is no crawl in {directory} to resume: give a URL or --seeds FILE, or try --demo"
        )
    if demo and not Target(None, layers).is_embedded:
        raise SettingsError("--demo has a frontier of its own, and takes no other")
    if parser := CrawlSettings.read(merge(layers)).parser:
        configuration.parser_class(parser)

    with ExitStack() as stack:
        folder = stack.enter_context(CrawlFolder.claim(directory))
        is_real = bool(seeds) or not target.is_embedded
        site = settle_demo(folder, stack, wanted=demo, seeded=is_real and not demo)
        chosen = target.conf
        if site is not None:
            note(f"Serving the demo site at {site.url}")
            seeds.append(parse_urls([site.url]))
        conf = configuration.topology_settings((DEMO_SETTINGS if site else {}) | chosen, folder)
        run = _Run(folder, conf, stack, embedded=target.is_embedded)
        if not seeds:
            run.require_urls()  # first, so that a mistyped crawl ID or address is not saved
        run.remember(chosen)
        run.seed(seeds)
        outcome = run.complete(began_at)

    pages = Path(conf["frontierbolt.pages.dir"]) if conf["frontierbolt.pages.dir"] else None
    summary = Summary(outcome, directory, pages, time.monotonic() - began_at)
    for line in summary.lines():
        print(plain(line))
    if failure := summary.failure():
        raise FrontierboltError(failure)
    return INTERRUPTED if outcome.ending is Ending.INTERRUPTED else DONE


class _Run:
    """Has reached its frontier, after starting it if it is the embedded one."""

    def __init__(
        self, folder: CrawlFolder, conf: dict[str, Any], stack: ExitStack, *, embedded: bool
    ) -> None:
        self._folder = folder
        self._conf = conf
        self._frontier: OwnFrontier | None = None
        with ThreadPoolExecutor(1) as aside:
            starting = aside.submit(lambda: embedded and stack.enter_context(OwnFrontier(folder)))
            self._topology = configuration.topology_for(conf)
        if frontier := starting.result():
            self._frontier = frontier
            conf["urlfrontier.address"] = [frontier.process.address]
            conf["urlfrontier.tls.enabled"] = False
        self._admin = stack.enter_context(Admin(FrontierSettings.read(conf)))

    def remember(self, chosen: dict[str, Any]) -> None:
        saved, stats = self._folder.saved_settings(), self._admin.stats()
        if stats.queues:
            queued = max(stats.scheduled, 0)
            note(f"Resuming with {counted(stats.completed, 'URL')} done and {queued:,} queued")
        if stats.queues or saved:
            for change in configuration.changes(saved, chosen):
                note(change)
        was, now = (CrawlSettings.read(settings).continuous for settings in (saved, chosen))
        if now and not was and stats.completed:
            note("The URLs that are done were never given a date, so they will not be revisited")
        self._folder.save_settings(configuration.to_save(chosen))

    def seed(self, seeds: Seeds) -> None:
        if seeds:
            note(f"Seeds: {inject(self._conf, *seeds)}")
            self.require_urls()

    def require_urls(self) -> None:
        if not self._admin.stats().queues and not CrawlSettings.read(self._conf).continuous:
            raise FrontierboltError(
                f"the crawl {self._admin.crawl_id!r} has no URLs: give a URL or --seeds FILE"
            )

    def complete(self, began_at: float) -> Outcome:
        from frontierbolt.records.folder import repair_folder  # loaded with the topology

        try:
            if self._has_nothing_to_do():
                note("Nothing is left to fetch. To crawl these pages again, name a new --dir")
                return Outcome(Ending.FINISHED)
            return self._run_topology(began_at)
        finally:
            if pages := self._conf["frontierbolt.pages.dir"]:
                repair_folder(Path(pages))  # a parser does so as it starts, but none may follow

    def _has_nothing_to_do(self) -> bool:
        if CrawlSettings.read(self._conf).continuous:
            return False
        try:
            return self._admin.is_finished(trust_counters=self._frontier is not None)
        except UnsupportedError:
            return False

    def _run_topology(self, began_at: float) -> Outcome:
        jvm = prepare_jvm(note)
        with (
            closing(FrontierWatch(self._admin, embedded=self._frontier is not None)) as watch,
            closing(open_display()) as display,
            Supervisor(
                jvm, self._topology, self._conf, self._folder, self._frontier, display.say
            ) as supervisor,
        ):
            ending = CrawlLoop(self._conf, supervisor, watch, display, began_at).run()

        view, totals = watch.view, supervisor.totals
        queued = view.stats.scheduled
        leftovers = view.leftovers if ending is Ending.LEFT_HOSTS else ()
        if not view.trouble:
            with suppress(FrontierboltError):  # then the view, a moment older, will do
                queued = self._admin.stats().scheduled
                if ending is Ending.LIMIT and not totals["parser.records"]:
                    leftovers = tuple(survey(self._admin))
        queued = max(queued, sum(leftover.urls for leftover in leftovers))  # counters can drift
        return Outcome(ending, totals, queued, leftovers, supervisor.restarts)
