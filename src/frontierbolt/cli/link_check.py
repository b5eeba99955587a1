"""What `export --broken` says, beside its rows, about the links that were not checked."""

from contextlib import suppress

from frontierbolt.cli.terminal import note
from frontierbolt.client.admin import UnsupportedError
from frontierbolt.hints import command_line
from frontierbolt.records.selection import Selection
from frontierbolt.runner.plan.planner import QueueCounts, count_scheduled
from frontierbolt.runner.plan.queue import Queue
from frontierbolt.runner.target import Target
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.status.outcome import Cause
from frontierbolt.text import counted

_PAGES_SHOWN = 3


def note_unchecked(selection: Selection) -> None:
    for row in filter(selection.matches, selection.link_report.unchecked):
        pages = row["linked_from"]
        shown = ", ".join(pages[:_PAGES_SHOWN]) or "no page"
        more = f" and {len(pages) - _PAGES_SHOWN:,} more" if len(pages) > _PAGES_SHOWN else ""
        reason = row["error"].removeprefix("not checked: ")
        note(f"Not checked: {row['url']} ({reason}), linked from {shown}{more}")


def why_incomplete(target: Target, selection: Selection) -> str | None:
    """Return why the list of broken links may lack some, if it may."""
    if selection.checks_links and (pages := selection.link_report.pages_without_checks):
        return (
            f"the links of {counted(pages, 'page')} were not checked, because --check-links was "
            "off then. Crawl into a new --dir"
        )
    if selection.checks_links and (over := selection.link_report.pages_over_limit):
        return (
            f"{counted(len(over), 'page')} had more links than the limit, so some are unchecked. "
            f"The first is {over[0]}"
        )
    has_frontier = target.directory is not None or not target.is_embedded
    if not has_frontier or CrawlSettings.read(target.conf).continuous:
        return None
    if target.ask(lambda admin: admin.is_finished(trust_counters=target.is_embedded)):
        return None
    counts = QueueCounts()
    with suppress(UnsupportedError):  # a sharded frontier cannot list URLs
        counts = target.ask(lambda admin: count_scheduled(Queue(target.conf, admin)))
    if not counts.fetchable and (held := counts.set_aside[Cause.HOST_LIMIT]):
        return (
            f"the crawl stopped at --max-pages-per-host, so {counted(held, 'URL')} and the links "
            f"on them are unchecked. Run `{command_line('crawl --max-pages-per-host -1')}`"
        )
    again = f"crawl --dir {target.directory}" if target.directory else "wait"
    return f"the crawl has not finished, so some links are unchecked. Run `frontierbolt {again}`"
