"""Rebuilds a folder's records from its WARC files, with the parser that a crawl would use."""

import shutil
from collections.abc import Callable
from datetime import datetime
from itertools import starmap
from pathlib import Path
from typing import Any

from frontierbolt.cpu import usable_cores
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import command_line
from frontierbolt.parse.body import encode_body
from frontierbolt.parse.origin import metadata_from
from frontierbolt.records.archive import ArchivedResponse
from frontierbolt.records.folder import repair_folder
from frontierbolt.records.index import RecordIndex, Row
from frontierbolt.records.matching import responses_with_rows
from frontierbolt.records.places import open_store
from frontierbolt.records.replacing import ReparseCounts, replace_records
from frontierbolt.runner import saved_hooks, settings
from frontierbolt.runner.folder import CrawlFolder
from frontierbolt.runner.target import Target
from frontierbolt.settings.content import ContentSettings
from frontierbolt.settings.layers import check_values
from frontierbolt.status.fetch_keys import FETCH_TIME
from frontierbolt.status.metadata import DEPTH, URL_PATH, Status
from frontierbolt.storm.standalone import run_bolt

_INPUT_FIELDS = ("url", "content", "metadata", "status")
_PAGES_PER_TASK = 20  # fewer are not worth starting a process for


def reparse(target: Target, notice: Callable[[str], None]) -> ReparseCounts:
    """Rebuild the records, and save the settings in the folder unless no page could be parsed."""
    assert target.directory is not None
    conf = settings.topology_settings(target.conf, CrawlFolder.open(target.directory))
    check_values(conf)
    saved_hooks.make_importable(CrawlFolder(target.directory))
    parser, _ = settings.bolt_classes(conf | {"frontierbolt.crawl.fetcher": None})
    max_tasks = conf.get("frontierbolt.crawl.parsers") or usable_cores()
    with CrawlFolder.claim(target.directory) as folder:
        pages = conf["frontierbolt.pages.dir"] or folder.pages
        store = open_store(pages)
        if not store.archives():
            raise FrontierboltError(
                f"there are no WARC files in {pages}. To keep them, crawl with --warc. To fetch "
                f"these pages again with other settings, use `{command_line('crawl --refresh')}`"
            )
        repair_folder(pages)
        with store.rewriting(), RecordIndex.open(pages, notice) as index:
            drafts = store.cache / "reparse"
            shutil.rmtree(drafts, ignore_errors=True)
            drafts.mkdir()
            try:
                run_bolt(
                    parser,
                    conf | _task_settings(drafts),
                    _INPUT_FIELDS,
                    starmap(_as_tuple, responses_with_rows(index, notice)),
                    tasks=min(max_tasks, 1 + index.count() // _PAGES_PER_TASK),
                    pid_dir=drafts,
                    pass_fds=folder.lock_fds,
                )
                counts = replace_records(store, index, drafts, ContentSettings.read(conf))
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


def _as_tuple(response: ArchivedResponse, row: Row) -> list[Any]:
    """Return what the fetcher emitted, with the metadata that the record preserves."""
    referrer = row.summary.get("referrer")
    metadata = metadata_from(row.summary) or {
        DEPTH: [str(row.summary.get("depth", 0))],
        URL_PATH: [referrer] if referrer else [],
    }
    metadata[FETCH_TIME] = [str(datetime.fromisoformat(row.fetched_at).timestamp())]
    return [row.url, encode_body(response.body), metadata | response.metadata, Status.FETCHED.value]
