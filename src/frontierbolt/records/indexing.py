"""The indexer's rules: what goes in a batch, and what follows each outcome. It does no I/O.

- Pages are stored in the order in which they arrived, so a newer record replaces an older one.
- A page leaves the backlog only when it is stored, refused, or set aside for a replay.
- A page is gone only on the site's own word. A failure that may pass leaves it in the store.

`storing` has the rules for a store that fails.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

from frontierbolt import schema
from frontierbolt.errors import FrontierboltError
from frontierbolt.records.storing import Replays
from frontierbolt.settings.indexer import IndexerSettings
from frontierbolt.status import fetch_keys, schedule
from frontierbolt.status.causes import cause_of
from frontierbolt.status.metadata import (
    ERROR_CAUSE,
    ERROR_SOURCE,
    RECORD_HASH,
    REDIRECT_TO,
    Metadata,
    Status,
    put,
    remove,
)
from frontierbolt.status.outcome import CAUSE, Cause, as_error
from frontierbolt.text import well_formed

Records: TypeAlias = list[dict[str, Any]]

MAX_BYTES = 32 * 2**20

_GONE_STATUSES = (404, 410)
_MAX_ERROR_LENGTH = 500
_VALIDATORS = fetch_keys.ETAG, fetch_keys.LAST_MODIFIED, schedule.LAST_MODIFIED


def is_unchanged(record: dict[str, Any]) -> bool:
    """Return whether the record only says that the page has not changed."""
    return schema.is_unchanged(record) and record.get("status") == Status.FETCHED


def is_passing_failure(record: dict[str, Any]) -> bool:
    """Return whether the record is an ERROR that does not mean that the page has gone."""
    cause = cause_of(record)
    if cause in (None, Cause.ROBOTS):
        return False
    return record.get("http_status") not in _GONE_STATUSES


@dataclass(eq=False)
class PendingPage:
    """A tuple of the `records` stream that has not been stored yet."""

    tuple_id: str
    url: str
    metadata: Metadata
    status: str
    outlinks: Any
    record: dict[str, Any]
    size: int
    arrived_at: float
    max_batch: float = math.inf  # lowered to find the page that makes a batch fail
    refusal: str | None = None

    @property
    def is_gone(self) -> bool:
        """Whether the page should leave the store. No passing failure is ever pending."""
        record = self.record
        has_content = record.get("status") == Status.FETCHED and "redirect_to" not in record
        return not has_content or "noindex" in record

    def set_error(self, error: Exception, cause: Cause = Cause.STORE_REFUSED) -> None:
        """Make the page an ERROR. Its links are still followed."""
        is_ours = isinstance(error, FrontierboltError)
        sentence = str(error) if is_ours else f"{type(error).__name__}: {error}"
        self.refusal = well_formed(sentence[:_MAX_ERROR_LENGTH])
        self.status = Status.ERROR
        remove(self.metadata, REDIRECT_TO)
        put(self.metadata, CAUSE, cause.value)
        put(self.metadata, ERROR_CAUSE, self.refusal)
        put(self.metadata, ERROR_SOURCE, "indexing")
        self.record = as_error(self.record, cause, self.refusal) | {"title": None, "text": None}

    def output(self) -> list[Any]:
        """Return the tuple for the status updater."""
        if self.record.get("status") != Status.FETCHED:
            # If the page comes back, a 304 would leave it out of the index.
            remove(self.metadata, *_VALIDATORS, RECORD_HASH)
        return [self.url, self.metadata, self.status, self.outlinks]


def split(batch: list[PendingPage]) -> tuple[Records, Records]:
    """Return copies of the records to store and of those that are gone, the latest of each URL."""
    latest = {page.url: page for page in batch}.values()
    records = [page.record.copy() for page in latest if not page.is_gone]
    gone = [page.record.copy() for page in latest if page.is_gone]
    return records, gone


class Backlog:
    """The pages that wait to be stored, including the batch that is being stored."""

    def __init__(self, settings: IndexerSettings, replays: Replays) -> None:
        self._settings = settings
        self._replays = replays
        self._pages: list[PendingPage] = []
        self.in_outage = False

    def __len__(self) -> int:
        return len(self._pages)

    @property
    def is_full(self) -> bool:
        """Whether it holds two batches, or the most bytes allowed."""
        size = sum(page.size for page in self._pages)
        return len(self._pages) >= 2 * self._settings.batch_size or size >= MAX_BYTES

    @property
    def due_at(self) -> float:
        """When to store the next batch. It is infinity while there is nothing to store."""
        if not self._pages:
            return math.inf
        if len(self._pages) >= self._settings.batch_size or self.is_full:
            return -math.inf
        return self._pages[0].arrived_at + self._settings.wait_seconds

    def add(self, page: PendingPage) -> None:
        if self._replays.goes_alone(page.url):
            page.max_batch = 1  # it may be the cause, and must not fail the others again
        self._pages.append(page)

    def next_batch(self) -> list[PendingPage]:
        """Return the oldest pages. Report the outcome with `stored`, `refused` or `failed`."""
        batch: list[PendingPage] = []
        limit: float = self._settings.batch_size
        for page in self._pages:
            limit = min(limit, page.max_batch)
            if len(batch) >= limit:
                break
            batch.append(page)
        return batch

    def stored(self, batch: list[PendingPage]) -> list[PendingPage]:
        """Remove the batch, and return its pages, which are ready to be emitted."""
        self.in_outage = False
        del self._pages[: len(batch)]
        for page in batch:
            self._replays.stored(page.url)
        return batch

    def refused(self, batch: list[PendingPage], error: Exception) -> list[PendingPage]:
        """Narrow down which page the store refuses. Return the pages ready to be emitted."""
        self.in_outage = False
        if len(batch) > 1:
            for page in batch:
                page.max_batch = math.ceil(len(batch) / 2)
            return []
        (page,) = batch
        was_gone = page.is_gone
        if page.refusal is None:
            page.set_error(error)
        # A page that has just become an ERROR is sent once more, to remove any older version.
        return self.stored(batch) if was_gone else []

    def failed(self, batch: list[PendingPage]) -> None:
        """Remove a batch that met an outage. Its pages must be replayed."""
        self.in_outage = True
        del self._pages[: len(batch)]
