"""`frontierbolt status`: shows what the frontier and the records hold for one URL."""

import json
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import click

from frontierbolt.cli.hosts import note_other_crawls, possible_keys
from frontierbolt.cli.options import target_options
from frontierbolt.cli.terminal import moment, note, plain, print_table
from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.errors import SettingsError
from frontierbolt.fetch.admission import REFUSALS, why_set_aside
from frontierbolt.hints import command_line
from frontierbolt.parse.links.parameters import ParameterStripper
from frontierbolt.records.explain import Inlinks, explain_inlinks, explain_record, find_inlinks
from frontierbolt.records.index import RecordIndex
from frontierbolt.runner.folder import CrawlFolder, UnwritableError
from frontierbolt.runner.plan.dropped import DroppedUrls
from frontierbolt.runner.target import Target
from frontierbolt.schema import Record
from frontierbolt.seeds import parse_urls
from frontierbolt.seeds.items import to_json
from frontierbolt.settings.links import LinkSettings
from frontierbolt.status.keys import host_of
from frontierbolt.status.metadata import ERROR_CAUSE, ERROR_COUNT, POSTPONED, count_of, first
from frontierbolt.storm.crawl_defaults import defaults
from frontierbolt.text import counted, plain_json

_SHOWN_FIELDS = (
    "status",
    "http_status",
    "content_type",
    "title",
    "depth",
    "referrer",
    "fetched_at",
)


@dataclass
class _UrlReport:
    url: str
    stored: StoredUrl | None = None
    similar: str | None = None  # a URL in the frontier that the user may have meant
    obstacle: str | None = None  # why its queue is not being served
    record: Record | None = None
    has_records: bool = False
    was_dropped: bool = False
    inlinks: Inlinks = field(default_factory=Inlinks)

    @property
    def is_known(self) -> bool:
        return bool(self.stored or self.record or self.inlinks.pages)


@click.command("status")
@click.argument("url")
@click.option("--json", "as_json", is_flag=True, help="One JSON object, with the whole record.")
@target_options
def command(target: Target, url: str, as_json: bool) -> None:
    """Show what happened to one URL, and why. Exits 1 if the crawl does not know the URL.

    A crawl folder adds the URL's record, the pages that link to it, and why such a link was not
    followed.
    """
    found = _look_up(target, parse_urls([url])[0].url, as_typed=url)
    if not found.is_known and (link := _as_link(found.url, target.conf)) != found.url:
        note(f"A link to this URL is rewritten as {plain(link)}")
        found = _look_up(target, link, as_typed=link)
    if target.directory and target.is_embedded and not CrawlFolder(target.directory).in_use():
        stopped = f"the crawl has stopped: `{command_line('crawl')}` resumes it"
        found.obstacle = found.obstacle or stopped

    if as_json:
        print(plain_json(json.dumps(_as_json(found), ensure_ascii=False)))
    else:
        print(plain(found.url), plain(_explain(found)), sep="\n")
        if details := list(_details(found)):
            print()
            print_table(details)
    if not found.is_known:
        raise click.exceptions.Exit(1)


def _look_up(target: Target, url: str, as_typed: str) -> _UrlReport:
    found = _UrlReport(url)
    pages = target.pages
    try:
        target.ask(lambda admin: _ask_frontier(admin, target, found, as_typed))
    except (UnsupportedError, UnwritableError) as error:
        if pages is None:
            raise
        note(f"{error}; using only the records")
    if target.directory:
        dropped = DroppedUrls(CrawlFolder(target.directory).dropped)
        found.was_dropped = any(entry.url == found.url for entry in dropped)
    if pages is not None:
        found.has_records = True
        with RecordIndex.open(pages, note) as index:
            found.record, found.inlinks = index.record(found.url), find_inlinks(index, found.url)
    return found


def _as_link(url: str, conf: dict[str, Any]) -> str:
    """Return `url` as `crawl` would store a link to it."""
    from frontierbolt.parse.links.url_filters import UrlFilters  # slow to import, and seldom needed

    settings = LinkSettings.read(defaults(conf) | conf)
    url = ParameterStripper(settings)(url)
    if not settings.filters_file:
        return url
    try:
        return UrlFilters(settings.filters_file).apply(url, url) or url
    except SettingsError as error:
        note(f"{error}; going on without the URL filters")
        return url


def _ask_frontier(admin: Admin, target: Target, found: _UrlReport, as_typed: str) -> None:
    conf = target.conf

    def find(url: str) -> StoredUrl | None:
        answers = (admin.find(url, key) for key in possible_keys(host_of(url), conf))
        return next(filter(None, answers), None)

    # Another crawler that shares the frontier may have stored it without normalising.
    found.stored = stored = find(found.url) or find(as_typed)
    if stored is None:
        found.similar = next(filter(find, _similar_urls(found.url)), None)
        note_other_crawls(admin)
        return
    found.url = stored.url
    if not admin.is_active():
        found.obstacle = f"the frontier is paused: `{command_line('resume')}` resumes it"
    elif admin.stats(stored.key).scheduled > 0 and stored.key not in admin.queues(servable=True):
        resume = command_line(f"resume --host {shlex.quote(host_of(stored.url))}")
        found.obstacle = f"its queue is blocked, by a pause or by back-off: `{resume}` ends that"


def _similar_urls(url: str) -> Iterator[str]:
    scheme, _, rest = url.partition("://")
    other_name = rest.removeprefix("www.") if rest.startswith("www.") else f"www.{rest}"
    other_end = rest.removesuffix("/") if rest.endswith("/") else f"{rest}/"
    yield f"{'https' if scheme == 'http' else 'http'}://{rest}"
    yield from (f"{scheme}://{other}" for other in (other_name, other_end, f"{rest}index.html"))


def _explain(found: _UrlReport) -> str:
    if found.record:
        return explain_record(found.record)
    if found.stored and not found.stored.due and found.was_dropped:
        return "Dropped without a request, by --exclude or `frontierbolt forget`."
    if found.stored:
        return _explain_stored(found.stored, found.obstacle, found.has_records)
    if found.inlinks.pages:
        return explain_inlinks(found.url, found.inlinks)
    hint = f" The frontier does have {found.similar}" if found.similar else ""
    if found.has_records:
        return f"Unknown: it is not a seed, and no page fetched so far links to it.{hint}"
    return f"Unknown to the frontier. With --dir, the records would show a dropped link.{hint}"


def _explain_stored(stored: StoredUrl, obstacle: str | None, has_records: bool) -> str:
    if not stored.due:
        where = "It has no record here." if has_records else "With --dir, its record would say how."
        return f"Completed: fetched, or failed permanently. {where}"
    if refusal := why_set_aside(stored.metadata):
        return f"Set aside: it is {REFUSALS[refusal]}."
    when = "its turn" if stored.due <= time.time() else moment(stored.due)
    if postponed := first(stored.metadata, POSTPONED):
        cause = f" It was postponed: {postponed}."
    elif failures := count_of(stored.metadata, ERROR_COUNT):
        last = first(stored.metadata, ERROR_CAUSE)
        cause = f" {counted(failures, 'attempt')} failed{f': {last}' if last else ''}."
    else:
        cause = ""
    return f"Scheduled: waiting for {when}{f', but {obstacle}' if obstacle else ''}.{cause}"


def _details(found: _UrlReport) -> Iterator[tuple[str, str]]:
    if record := found.record:
        for name in _SHOWN_FIELDS:
            if record.get(name) is not None:
                yield name, str(record[name])[:200]
        if links := record.get("outlinks"):
            dropped = [f"{len(urls):,} {why}" for why, urls in record.get("dropped", {}).items()]
            yield (
                "outlinks",
                f"{len(links):,}" + (f" (dropped: {', '.join(dropped)})" if dropped else ""),
            )
    for position, page in enumerate(found.inlinks.examples):
        yield "" if position else "linked from", page
    if more := found.inlinks.pages - len(found.inlinks.examples):
        yield "", f"and {more:,} more"
    if not found.inlinks.complete:
        yield "note", "other pages may link to it: only part of this large crawl was searched"
    if stored := found.stored:
        yield "queue", stored.key
        yield "next fetch", moment(stored.due) if stored.due else "never"
        for position, (name, values) in enumerate(stored.metadata.items()):
            yield "" if position else "metadata", f"{name}={' '.join(values)[:200]}"


def _as_json(found: _UrlReport) -> dict[str, Any]:
    return {
        "url": found.url,
        "explanation": _explain(found),
        "item": found.stored and to_json(found.stored),
        "record": found.record,
        "linking_pages": found.inlinks.pages,
        "linking_pages_complete": found.inlinks.complete,
        "dropped": dict(found.inlinks.dropped),
    }
