"""The page that hooks and sinks receive, and its initial record."""

import functools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from frontierbolt.parse.mime import mime_type
from frontierbolt.parse.trial import parse_tree
from frontierbolt.schema import CHECK_ONLY, DATA
from frontierbolt.status.checks import checked_link, is_check
from frontierbolt.status.data import data_in
from frontierbolt.status.fetch_keys import FETCH_TIME
from frontierbolt.status.metadata import (
    DEPTH,
    HTTP_STATUS,
    URL_PATH,
    Metadata,
    Status,
    count_of,
    first,
    values_of,
)


@dataclass
class Page:
    """A URL and the result of fetching it.

    `content` is the body, decompressed. `metadata` goes on to the status updater, and `record` is
    the page's line in the JSON files.
    """

    url: str
    content: bytes = field(repr=False)
    metadata: dict[str, list[str]]
    record: dict[str, Any]
    _markup: str = field(default="", repr=False, init=False)
    _is_empty_shell: bool = field(default=False, repr=False, init=False)
    _is_skipped_pdf: bool = field(default=False, repr=False, init=False)

    @functools.cached_property
    def html(self) -> LexborHTMLParser:
        """The document's tree, built on first use. It is empty if the page is not HTML."""
        return parse_tree(self._markup)


def note_incomplete(page: Page, message: str) -> None:
    """Say in the page's record that something was left out, and why."""
    page.record.setdefault("incomplete", []).append(message)


def notes_of(record: dict[str, Any]) -> list[str]:
    """Return what the record says was left out. `extract` may have given the field another use."""
    notes = record.get("incomplete")
    return list(map(str, notes)) if isinstance(notes, list) else []


def new_record(url: str, status: Status, metadata: Metadata) -> dict[str, Any]:
    """Return the fields that every record has, with the values known before parsing."""
    path = values_of(metadata, URL_PATH)
    record: dict[str, Any] = {
        "url": url,
        "status": status.value,
        "http_status": count_of(metadata, HTTP_STATUS) or None,
        "content_type": mime_type(metadata).essence,
        "title": None,
        "text": None,
        "outlinks": [],
        "depth": count_of(metadata, DEPTH),
        "referrer": checked_link(path[-1]) if path else None,
        "fetched_at": _fetch_time(metadata).isoformat(timespec="milliseconds")[:-6] + "Z",
        "canonical": None,
        "language": None,
        "content_hash": None,
    }
    if (data := data_in(metadata)) is not None:
        record[DATA] = data
    if is_check(url):
        record |= {"url": checked_link(url), CHECK_ONLY: True}
    return record


def _fetch_time(metadata: Metadata) -> datetime:
    try:
        return datetime.fromtimestamp(float(first(metadata, FETCH_TIME) or time.time()), UTC)
    except (ValueError, OverflowError, OSError):
        return datetime.now(UTC)
