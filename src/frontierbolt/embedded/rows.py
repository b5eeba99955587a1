"""Reads stored URLs."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.queues import CrawlQueues, QueueState

_SELECT = "SELECT url, due, created, metadata FROM urls"
_ROWS_PER_READ = 500


class UrlRow(NamedTuple):
    crawl_id: str
    key: str
    url: str
    due: int
    created: int
    metadata: bytes

    def info(self) -> pb.URLInfo:
        info = pb.URLInfo(url=self.url, key=self.key, crawlID=self.crawl_id)
        info.MergeFromString(self.metadata)
        return info


def by_row(db: Connection, crawl: CrawlQueues, queue: QueueState, row: int) -> UrlRow:
    return UrlRow(crawl.id, queue.key, *db.execute(f"{_SELECT} WHERE id = ?", (row,)).fetchone())


def by_url(db: Connection, crawl: CrawlQueues, queue: QueueState, url: str) -> UrlRow | None:
    found = db.execute(f"{_SELECT} WHERE queue = ? AND url = ?", (queue.id, url)).fetchone()
    return UrlRow(crawl.id, queue.key, *found) if found else None


def sample(
    db: Connection, crawl: CrawlQueues, queues: list[QueueState], size: int
) -> Iterator[UrlRow]:
    """Yield each queue's row that is due first, and the `size` rows that are due last."""
    query = f"{_SELECT} WHERE queue = ? AND due > 0 ORDER BY due"
    for queue in queues:
        if queue.scheduled:
            rows = db.execute(f"{query} DESC, id DESC LIMIT ?", (queue.id, size)).fetchall()
            if queue.scheduled > size:
                rows += db.execute(f"{query}, id LIMIT 1", (queue.id,)).fetchall()
            yield from (UrlRow(crawl.id, queue.key, *row) for row in rows)


def scan(db: Connection, crawl: CrawlQueues, queues: list[QueueState]) -> Iterator[UrlRow]:
    """Yield each queue's rows in URL order. No cursor stays open, so writes may interleave."""
    query = f"{_SELECT} WHERE queue = ? AND url >= ? ORDER BY url LIMIT {_ROWS_PER_READ + 1}"
    for queue in queues:
        start = ""
        while True:
            rows = db.execute(query, (queue.id, start)).fetchall()
            yield from (UrlRow(crawl.id, queue.key, *row) for row in rows[:_ROWS_PER_READ])
            if len(rows) <= _ROWS_PER_READ:
                break
            start = rows[-1][0]
