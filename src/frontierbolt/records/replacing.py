"""Replaces a folder's records with the drafts that `reparse` made of them.

Each file is replaced in one step, with its lines in the same order. So whenever the process dies,
the folder has every record once, either old or new.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from frontierbolt.parse.page import notes_of
from frontierbolt.records.files import sync_folder
from frontierbolt.records.reading import Record, has_body, located_records


@dataclass
class ReparseCounts:
    rebuilt: int = 0
    unchanged: int = 0  # downloaded pages that have no draft
    recovered: int = 0  # of those rebuilt, the pages that were errors
    failed: int = 0
    incomplete: int = 0
    first_failure: str = ""
    first_note: str = ""


def replace_records(pages: Path, drafts: Path) -> ReparseCounts:
    """Replace each record that has a draft, unless the draft is an error and the record is not."""
    places = {_key(draft): (path, offset) for path, offset, draft in located_records(drafts)}
    counts = ReparseCounts()
    for path in sorted(pages.glob("*.jsonl")):
        new_path = drafts / "next.tmp"
        with path.open("rb") as old, new_path.open("wb") as new:
            for line in old:
                record = msgspec.json.decode(line) if line.strip() and line.endswith(b"\n") else {}
                if has_body(record):
                    draft = _read(*place) if (place := places.get(_key(record))) else None
                    new.write(msgspec.json.encode(_choose(record, draft, counts)) + b"\n")
                else:
                    new.write(line)
            new.flush()
            os.fsync(new.fileno())
        shutil.copymode(path, new_path)
        new_path.replace(path)
    sync_folder(pages)
    return counts


def _key(record: Record) -> tuple[str, str]:
    return record["url"], record["fetched_at"]


def _read(path: Path, offset: int) -> Record:
    with path.open("rb") as file:
        file.seek(offset)
        return msgspec.json.decode(file.readline(), type=Record)


def _choose(record: Record, draft: Record | None, counts: ReparseCounts) -> Record:
    """Return the record to keep, and count it."""
    if draft is None:
        counts.unchanged += 1
        return record
    if draft["status"] == "ERROR":
        counts.failed += 1
        counts.first_failure = counts.first_failure or f"{draft['url']}: {draft.get('error')}"
        return draft if record["status"] == "ERROR" else record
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
    return draft
