"""The indexer's rules: what goes in a batch, and what follows each outcome. It does no I/O.

- Pages are stored in the order in which they arrived, so a newer record replaces an older one.
- A page leaves the backlog only when it is stored, refused, or set aside for a replay.
- An outage never makes a page an ERROR. Only a refusal of that page alone does.
- A replay fetches the page again, so its delay doubles with each failure of the same URL.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

from cachetools import LRUCache

from frontierbolt.records import reading
from frontierbolt.settings.indexer import IndexerSettings
from frontierbolt.status import fetch_keys, schedule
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
from frontierbolt.text import well_formed

Records: TypeAlias = list[dict[str, Any]]

MAX_BYTES = 32 * 2**20

_FAILURES_BEFORE_ALONE = 2
_MAX_DOUBLINGS = 16
_MAX_FAILED_URLS = 10_000
_MAX_ERROR_LENGTH = 500
_VALIDATORS = fetch_keys.ETAG, fetch_keys.LAST_MODIFIED, schedule.LAST_MODIFIED


def is_unchanged(record: dict[str, Any]) -> bool:
    """Return whether the record is a 304 or as short. It must not replace the last."""
    return reading.is_unchanged(record) and record.get("status") == Status.FETCHED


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
        """Whether the page should be removed from the index."""
        record = self.record
        has_content = record.get("status") == Status.FETCHED and "redirect_to" not in record
        return not has_content or "noindex" in record

    def set_refused(self, error: Exception) -> None:
        """Make the page an ERROR. Its links are still followed."""
        self.refusal = well_formed(f"{type(error).__name__}: {error}"[:_MAX_ERROR_LENGTH])
        self.status = Status.ERROR
        remove(self.metadata, REDIRECT_TO)
        put(self.metadata, ERROR_CAUSE, self.refusal)
        put(self.metadata, ERROR_SOURCE, "indexing")
        self.record |= {"status": "ERROR", "error": self.refusal, "title": None, "text": None}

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

    def __init__(self, settings: IndexerSettings, max_replay_seconds: float) -> None:
        self._settings = settings
        self._max_replay_seconds = max_replay_seconds
        self._pages: list[PendingPage] = []
        self._failures: LRUCache[str, int] = LRUCache(_MAX_FAILED_URLS)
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
        if self._failures.get(page.url, 0) >= _FAILURES_BEFORE_ALONE:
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
            self._failures.pop(page.url, None)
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
            page.set_refused(error)
        # A page that has just become an ERROR is sent once more, to remove any older version.
        return self.stored(batch) if was_gone else []

    def failed(self, batch: list[PendingPage]) -> None:
        """Remove a batch that met an outage. Its pages must be replayed."""
        self.in_outage = True
        del self._pages[: len(batch)]

    def next_replay_delay(self, url: str) -> float:
        """Count a failure of `url`, and return the seconds to wait before failing its tuple."""
        failures = self._failures[url] = self._failures.get(url, 0) + 1
        return min(2.0 ** min(failures, _MAX_DOUBLINGS), self._max_replay_seconds)
