"""Rebuilds a folder's records from its WARC files, with the parser that a crawl would use."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from frontierbolt.cpu import usable_cores
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import command_line
from frontierbolt.parse.body import encode_body
from frontierbolt.parse.urls import normalise
from frontierbolt.records.archive import ArchivedResponse, read_responses, warc_files
from frontierbolt.records.folder import repair_folder
from frontierbolt.records.reading import all_records, has_body
from frontierbolt.records.replacing import ReparseCounts, replace_records
from frontierbolt.runner import settings
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.target import Target
from frontierbolt.settings.layers import check_values
from frontierbolt.status.fetch_keys import FETCH_TIME
from frontierbolt.status.metadata import DEPTH, URL_PATH, Metadata, Status
from frontierbolt.storm.standalone import run_bolt

_INPUT_FIELDS = ("url", "content", "metadata", "status")
_ROUNDING = timedelta(milliseconds=2)
_PAGES_PER_TASK = 20  # fewer are not worth starting a process for


class _Visit(NamedTuple):
    """What a record says about one fetch of a URL."""

    fetched_at: datetime
    url: str
    has_body: bool
    depth: int
    referrer: str | None


def reparse(target: Target, notice: Callable[[str], None]) -> ReparseCounts:
    """Rebuild the records, and save the settings in the folder unless no page could be parsed."""
    assert target.directory is not None
    conf = settings.topology_settings(target.conf, CrawlFolder.open(target.directory))
    check_values(conf)
    parser, _ = settings.bolt_classes(conf | {"frontierbolt.crawl.fetcher": None})
    max_tasks = conf.get("frontierbolt.crawl.parsers") or usable_cores()
    with CrawlFolder.claim(target.directory) as folder:
        pages = Path(conf["frontierbolt.pages.dir"] or folder.pages)
        if not warc_files(pages):
            raise FrontierboltError(
                f"there are no WARC files in {pages}. To keep them, crawl with --warc. To fetch "
                f"these pages again with other settings, use `{command_line('crawl --refresh')}`"
            )
        repair_folder(pages)
        visits = _visits(pages)
        drafts = pages / ".reparse"
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir()
        try:
            run_bolt(
                parser,
                conf | _task_settings(drafts),
                _INPUT_FIELDS,
                _tuples(read_responses(pages, notice), visits),
                tasks=min(max_tasks, 1 + len(visits) // _PAGES_PER_TASK),
                pid_dir=drafts,
                pass_fds=folder.lock_fds,
            )
            counts = replace_records(pages, drafts)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        if counts.rebuilt:
            for change in settings.changes(folder.saved_settings(), target.conf):
                notice(change)
            folder.save_settings(settings.to_save(target.conf), folder.needed_secrets())
        return counts


def _task_settings(drafts: Path) -> dict[str, Any]:
    return {
        "frontierbolt.pages.draft.dir": str(drafts),
        "frontierbolt.metrics.dir": None,  # the crawl's counters stay as they are
        "frontierbolt.drain.file": None,
    }


def _visits(pages: Path) -> dict[str | None, list[_Visit]]:
    """Return the visits to each URL, under the normalised form that WARC files use."""
    visits: dict[str | None, list[_Visit]] = {}
    for record in all_records(pages):
        url, date = record["url"], datetime.fromisoformat(record["fetched_at"])
        visit = _Visit(date, url, has_body(record), record["depth"], record["referrer"])
        visits.setdefault(normalise(url), []).append(visit)
    return visits


def _tuples(
    responses: Iterable[ArchivedResponse], visits: dict[str | None, list[_Visit]]
) -> Iterator[list[Any]]:
    """Yield the fetcher's tuple for each response that has a record.

    That is the first record from the response's date on. A killed crawl can leave a response with
    no record, but a newer file then has another, which is read first.
    """
    used: set[_Visit] = set()
    for response in responses:
        earliest = response.date - _ROUNDING
        later = (visit for visit in visits.get(response.url, ()) if visit.fetched_at >= earliest)
        visit = min(later, key=lambda visit: visit.fetched_at, default=None)
        if visit is not None and visit.has_body and visit not in used:
            used.add(visit)
            metadata = _metadata(visit) | response.metadata
            yield [visit.url, encode_body(response.body), metadata, Status.FETCHED.value]


def _metadata(visit: _Visit) -> Metadata:
    """Return the metadata that a record preserves. A frontier keeps none for a completed URL."""
    return {
        FETCH_TIME: [str(visit.fetched_at.timestamp())],
        DEPTH: [str(visit.depth)],
        URL_PATH: [visit.referrer] if visit.referrer else [],
    }
