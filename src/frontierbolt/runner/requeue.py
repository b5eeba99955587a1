"""Queues URLs that have records again: to retry them, to refresh them, or to revisit them later."""

import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Any

from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.errors import SettingsError
from frontierbolt.parse.revisits import Revisits
from frontierbolt.parse.urls import host_of, stays_on_loopback
from frontierbolt.records.ancestry import Ancestry
from frontierbolt.records.archive import warc_files
from frontierbolt.records.lines import CHECKS_FOLDER
from frontierbolt.records.reading import Record, latest_records
from frontierbolt.seeds import Seed
from frontierbolt.settings.link_check import LinkCheckSettings
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.checks import as_check, checked_link
from frontierbolt.status.fetch_keys import ETAG, LAST_MODIFIED
from frontierbolt.status.metadata import (
    DEPTH,
    ERROR_COUNT,
    POSTPONED,
    PRIVATE_HOSTS,
    RECORD_HASH,
    SCOPE,
    URL_PATH,
    Metadata,
    Status,
    remove,
    values_of,
)
from frontierbolt.status.rules import StatusRules


class Action(Enum):
    """What one run does besides fetching the queued URLs. The values are the flags."""

    RETRY = "--retry"
    REFRESH = "--refresh"


def why_impossible(conf: Mapping[str, Any]) -> str | None:
    """Return why the records cannot say how each URL was reached, if they cannot."""
    tracking = MetadataSettings.read(conf)
    if not ParserSettings.read(conf).pages_dir:
        return "frontierbolt.pages.dir is empty, so there are no records"
    if not (tracking.track_path and tracking.track_depth):
        return "metadata.track.path or metadata.track.depth is off, so a URL's seed is unknown"
    return None


def urls_to_requeue(conf: Mapping[str, Any], admin: Admin, action: Action | None) -> Iterator[Seed]:
    """Yield the URLs for an action, due now. With none, give each completed URL its next date."""
    if action and (reason := why_impossible(conf)):
        raise SettingsError(f"{action.value} is not possible: {reason}")
    parser = ParserSettings.read(conf)
    pages = Path(parser.pages_dir)
    ancestry, revisits = Ancestry(pages, has_referrers=True), Revisits(conf)
    rules = StatusRules(conf, on_ignored=lambda key, value: None)
    conditional = not parser.warc or bool(warc_files(pages))
    stored_urls, now = _stored_urls(admin), int(time.time())
    for record in latest_records(pages):
        url, stored = record["url"], stored_urls.get(record["url"])
        is_queued = stored is not None and stored.due > 0
        if action is Action.RETRY and record["status"] != "ERROR":
            continue
        metadata = dict(stored.metadata) if stored and is_queued else ancestry.metadata_of(url)
        remove(metadata, ETAG, LAST_MODIFIED, "last-modified", RECORD_HASH, ERROR_COUNT, POSTPONED)
        if record["status"] == "FETCHED":
            metadata |= revisits.metadata_for(record, conditional=conditional)
        due = now
        if action is None:
            date = rules.next_fetch(Status(record["status"]), metadata, _fetch_time(record))
            due = 0 if is_queued else rules.rounded(date)
        if due:
            yield Seed(url, url, metadata, key=stored.key if stored else "", due=due)
    if action and LinkCheckSettings.read(conf).enabled:
        for url, metadata in _checks(pages, ancestry, errors_only=action is Action.RETRY):
            yield Seed(url, url, metadata, due=now)


def _checks(
    pages: Path, ancestry: Ancestry, *, errors_only: bool
) -> Iterator[tuple[str, Metadata]]:
    """Yield the link checks, each with the scope of the page that led to it."""
    records = {record["url"]: record for record in latest_records(pages / CHECKS_FOLDER)}
    for url, record in records.items():
        if errors_only and record["status"] != "ERROR":
            continue
        page, hops = checked_link(record["referrer"] or ""), set()
        while page not in ancestry and page in records and page not in hops:  # past redirects
            hops.add(page)
            page = checked_link(records[page]["referrer"] or "")
        if page in ancestry:
            inherited = ancestry.metadata_of(page)
            allowed = values_of(inherited, PRIVATE_HOSTS)
            if stays_on_loopback(page, url):
                allowed = [*allowed, host_of(url)]
            yield (
                as_check(url),
                {
                    SCOPE: inherited[SCOPE],
                    PRIVATE_HOSTS: list(allowed),
                    DEPTH: [str(record["depth"])],
                    URL_PATH: [record["referrer"]],
                },
            )


def _stored_urls(admin: Admin) -> dict[str, StoredUrl]:
    try:
        return {stored.url: stored for stored in admin.urls()}
    except UnsupportedError:  # a sharded frontier cannot list, and the records are enough
        return {}


def _fetch_time(record: Record) -> float:
    return datetime.fromisoformat(record["fetched_at"]).timestamp()
