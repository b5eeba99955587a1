"""`frontierbolt requeue`."""

import time
from contextlib import closing

import click

from frontierbolt.cli.display import open_display
from frontierbolt.cli.hosts import note_other_crawls, read_host
from frontierbolt.cli.options import target_options
from frontierbolt.client.admin import Admin
from frontierbolt.errors import FrontierboltError, SettingsError
from frontierbolt.fetch.admission import Admission
from frontierbolt.patterns import Pattern
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.plan.core import Plan
from frontierbolt.runner.plan.dropped import DroppedUrls
from frontierbolt.runner.plan.planner import write_changes
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.runner.plan.records import Records
from frontierbolt.runner.plan.requeue import Requeuer, UrlSelection
from frontierbolt.runner.settings import topology_settings
from frontierbolt.runner.target import Target
from frontierbolt.seeds import parse_urls
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.text import counted

_URLS_SHOWN = 5


@click.command("requeue")
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option("--errors", is_flag=True, help="Each URL whose latest record is an error.")
@click.option("--all", "everything", is_flag=True, help="Each URL that has a record or is waiting.")
@click.option("--missing", is_flag=True, help="Each URL that was fetched, but has no record.")
@click.option("--host", metavar="HOST", callback=read_host, help="Only URLs of this exact host.")
@click.option("--match", metavar="REGEX", type=Pattern, help="Only URLs that match.")
@click.option("--first", is_flag=True, help="Put them ahead of the other URLs in their queues.")
@target_options
def command(
    target: Target,
    urls: tuple[str, ...],
    errors: bool,
    everything: bool,
    missing: bool,
    host: str | None,
    match: Pattern | None,
    first: bool,
) -> None:
    """Make URLs due again, with the depth and scope that they had.

    It changes only the frontier: a running crawl fetches them, or else the next `crawl` does.
    --host or --match on its own chooses among all URLs.
    """
    if not (urls or errors or everything or missing):
        if not (host or match):
            raise click.UsageError("Give URLs, --errors, --all, --missing, --host or --match.")
        everything = True
    named = dict.fromkeys(seed.url for seed in parse_urls(urls, "give the URLs themselves"))
    selection = UrlSelection(named, errors, everything, everything, missing, host, match, first)
    if target.pages is None and (errors or everything or missing):
        raise SettingsError(
            "requeue needs the crawl's records: give its --dir, or --set frontierbolt.pages.dir=DIR"
        )
    folder = CrawlFolder.open(target.directory) if target.directory else None
    with (
        closing(open_display()) as display,
        target.connection(share=True) as given,
        Admin(FrontierSettings.read(given)) as admin,
    ):
        if note_other_crawls(admin):
            raise click.exceptions.Exit(1)
        conf = topology_settings(given, folder) if folder else given
        with closing(Records(conf, display.notice)) as records:
            queue, plan = (
                Queue(conf, admin),
                Plan(conf, Admission.from_files(conf), int(time.time())),
            )
            dropped = DroppedUrls(folder.dropped).by_url() if folder else {}
            requeuer = Requeuer(plan, queue, records, selection, dropped)
            total = records.count() if everything and not (host or match) else 0
            done = write_changes(queue, requeuer.changes(), display, total)
        if done and plan.admission.has_rules:
            display.notice("The crawl's --exclude, host limit and forgotten hosts still apply")
        if requeuer.untraced:
            display.notice(
                f"No record leads to {counted(requeuer.untraced, 'URL')}, so each is queued as if "
                "it were a seed. A private address needs its host in frontierbolt.private.allow"
            )
    print(f"Queued {counted(done, 'URL')}.")
    if unknown := requeuer.unknown:
        more = f" and {len(unknown) - _URLS_SHOWN:,} more" if len(unknown) > _URLS_SHOWN else ""
        names = ", ".join(unknown[:_URLS_SHOWN])
        raise FrontierboltError(f"the crawl does not have {names}{more}. `inject` adds new URLs")
