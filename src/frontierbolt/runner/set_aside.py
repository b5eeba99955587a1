"""Sets aside the queued URLs that the settings forbid, and restores those now allowed.

An excluded or forgotten URL is dropped: saved in the folder with its metadata, then marked
completed. Any other URL set aside stays in the frontier, with the latest possible date.
"""

import json
import os
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from frontierbolt.client.admin import Admin, StoredUrl
from frontierbolt.fetch.admission import (
    SET_ASIDE,
    Admission,
    ForgottenHosts,
    Refusal,
    host_name,
    is_set_aside,
)
from frontierbolt.fetch.host_counts import TICKET, HostCounts, save_host_counts, ticket_for
from frontierbolt.records.files import replace_file
from frontierbolt.records.reading import recorded_urls
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.seeds import Seed
from frontierbolt.seeds.items import from_json, to_json
from frontierbolt.seeds.loader import load_seeds
from frontierbolt.settings.parser import ParserSettings
from frontierbolt.status.metadata import POSTPONED, remove
from frontierbolt.status.rules import LATEST_DATE, NEVER

NOT_RETRIED = "left for a crawl without --retry"


@dataclass
class QueueCounts:
    fetchable: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)  # by reason


def sort_queued(
    conf: Mapping[str, Any], admin: Admin, folder: CrawlFolder, only: Collection[str] | None = None
) -> QueueCounts | None:
    """Apply the settings to every queued URL, and set aside those that are not among `only`.

    Do nothing and return None if no rule has ever applied. The topology must be stopped.
    """
    pages = ParserSettings.read(conf).pages_dir
    forgotten = ForgottenHosts(folder.forgotten).read
    admission = Admission(conf, HostCounts(), forgotten)
    if only is None and not admission.has_rules and not folder.dropped.exists():
        return None
    folder.dropped.touch()  # so that a later run looks for URLs to put back, even with no rules
    recorded = set(recorded_urls(pages))
    by_host = Counter(map(host_name, recorded))
    if pages:
        save_host_counts(Path(pages), by_host)
    admission = Admission(conf, HostCounts(counts=by_host), forgotten)
    _restore_dropped(conf, folder.dropped, admission)
    counts, dropped, redated = QueueCounts(), [], []
    for stored in admin.urls():
        if not stored.due:
            continue
        had_ticket = bool(stored.metadata.pop(TICKET, None))
        if has_record := stored.url in recorded:
            stored.metadata[TICKET] = [ticket_for(stored.url)]
        refusal = admission.refusal(stored.url, stored.metadata)
        reason = refusal and refusal.phrase
        if refusal is None and only is not None and stored.url not in only:
            reason = NOT_RETRIED
        if reason is None:
            counts.fetchable += 1
        else:
            counts.set_aside[reason] += 1
        if refusal in (Refusal.EXCLUDED, Refusal.FORGOTTEN):
            dropped.append(stored)
        elif reason or is_set_aside(stored.due, stored.metadata):
            redated.append(_redated(stored, reason))
        elif had_ticket != has_record:
            redated.append(
                Seed(stored.url, stored.url, stored.metadata, stored.key, due=stored.due)
            )
    drop(conf, folder.dropped, dropped)
    _write(conf, redated)
    return counts


def drop(conf: Mapping[str, Any], path: Path, urls: Collection[StoredUrl]) -> None:
    """Append the URLs to `path`, then mark them completed in the frontier."""
    with path.open("a", encoding="ascii") as file:
        file.write("\n")  # ends a partial line left by a crash
        file.writelines(json.dumps(to_json(stored)) + "\n" for stored in urls)
        file.flush()
        os.fsync(file.fileno())
    _write(conf, [Seed(each.url, each.url, {}, each.key, due=NEVER) for each in urls])


def read_dropped(path: Path) -> Iterator[tuple[Seed, str]]:
    """Yield each dropped URL with its line in the file, if there is a file."""
    with suppress(FileNotFoundError), path.open(encoding="ascii") as file:
        for line in file:
            with suppress(ValueError):  # a blank line, or a partial one whose URL is still queued
                yield from_json(str(path), line.strip()), line


def _restore_dropped(conf: Mapping[str, Any], path: Path, admission: Admission) -> None:
    restored, kept = {}, {}
    for seed, line in read_dropped(path):
        if admission.refusal(seed.url, seed.metadata) in (None, Refusal.HOST_LIMIT):
            restored[seed.url] = seed
        else:
            kept[seed.url] = line
    _write(conf, list(restored.values()))
    replace_file(path, "".join(kept.values()).encode())


def _redated(stored: StoredUrl, refusal: str | None) -> Seed:
    metadata = dict(stored.metadata)
    remove(metadata, POSTPONED, SET_ASIDE)
    if refusal:
        metadata[POSTPONED] = [refusal]
    due = LATEST_DATE if refusal else int(time.time())
    return Seed(stored.url, stored.url, metadata, stored.key, due=due)


def _write(conf: Mapping[str, Any], seeds: list[Seed]) -> None:
    if seeds:
        load_seeds(conf, [seeds], notify=lambda _: None)
