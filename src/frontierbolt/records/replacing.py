"""Replaces a folder's records with the drafts that `reparse` made of them.

Each file is replaced in one step, with its lines in the same order. So whenever the process dies,
the folder has every record once, either old or new.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from frontierbolt.parse.fields.matches import count_matches
from frontierbolt.parse.page import notes_of
from frontierbolt.records.decoding import DamagedLineError, decode_record
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.reading import has_body
from frontierbolt.records.store import RecordStore, holds_checks, is_gzipped
from frontierbolt.schema import ORIGIN, Record
from frontierbolt.settings.content import ContentSettings


@dataclass
class ReparseCounts:
    rebuilt: int = 0
    unchanged: int = 0  # downloaded pages that have no draft
    recovered: int = 0  # of those rebuilt, the pages that were errors
    failed: int = 0
    incomplete: int = 0
    first_failure: str = ""
    first_note: str = ""
    matches: Counter[str] = field(default_factory=Counter)  # of the user's selectors


def replace_records(
    store: RecordStore, index: RecordIndex, drafts_folder: Path, content: ContentSettings
) -> ReparseCounts:
    """Replace each record that has a draft, unless the draft is an error and the record is not."""
    counts = ReparseCounts()

    def new_lines(name: str) -> Iterator[bytes]:
        with index.store.open(name) as file:
            for line in file:
                record = None
                with suppress(DamagedLineError):  # it has been reported, and stays as it is
                    record = decode_record(line) if line.endswith(b"\n") else None
                if record and has_body(record):
                    time = record["fetched_at"]
                    row = drafts.visit_between(record["url"], time, time)
                    chosen = _choose(record, drafts.read(row) if row else None, counts)
                    if chosen is not record:
                        counts.matches.update(count_matches(chosen, content))
                    yield msgspec.json.encode(chosen) + b"\n"
                else:
                    yield line

    with RecordIndex.open(drafts_folder) as drafts:
        for file in index.files():
            name = file.stored.name
            is_readable = file.is_whole or (file.length and not is_gzipped(name))
            if is_readable and not holds_checks(name):
                store.write(name, new_lines(name), like=name)
    return counts


def _choose(record: Record, draft: Record | None, counts: ReparseCounts) -> Record:
    """Return the record to keep, and count it."""
    if draft is None:
        counts.unchanged += 1
        return record
    if draft["status"] == "ERROR":
        counts.failed += 1
        counts.first_failure = counts.first_failure or f"{draft['url']}: {draft.get('error')}"
        return _with_origin(draft, record) if record["status"] == "ERROR" else record
    counts.rebuilt += 1
    counts.recovered += record["status"] == "ERROR"
    if notes := notes_of(draft):
        counts.incomplete += 1
        counts.first_note = counts.first_note or f"{draft['url']}: {notes[0]}"
    # `dropped` says what the crawl did, and reparsing follows no link.
    if "dropped" in record:
        draft["dropped"] = record["dropped"]
    elif record["status"] != "ERROR":
        draft.pop("dropped", None)
    return _with_origin(draft, record)


def _with_origin(draft: Record, record: Record) -> Record:
    """How the URL came into the crawl has not changed. An older record does not say."""
    if ORIGIN in record:
        return draft | {ORIGIN: record[ORIGIN]}
    return {name: value for name, value in draft.items() if name != ORIGIN}
