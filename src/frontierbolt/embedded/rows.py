"""Reading stored URLs."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.queues import Crawl, Queue

_SELECT = "SELECT url, due, created, metadata FROM urls"
_ROWS_PER_READ = 500


class Record(NamedTuple):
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


def by_row(db: Connection, crawl: Crawl, queue: Queue, row: int) -> Record:
    return Record(crawl.id, queue.key, *db.execute(f"{_SELECT} WHERE id = ?", (row,)).fetchone())


def by_url(db: Connection, crawl: Crawl, queue: Queue, url: str) -> Record | None:
    found = db.execute(f"{_SELECT} WHERE queue = ? AND url = ?", (queue.id, url)).fetchone()
    return Record(crawl.id, queue.key, *found) if found else None


def scan(db: Connection, crawl: Crawl, queues: list[Queue]) -> Iterator[Record]:
    """Each queue's records by URL. No cursor stays open, so writes may come between any two."""
    query = f"{_SELECT} WHERE queue = ? AND url >= ? ORDER BY url LIMIT {_ROWS_PER_READ + 1}"
    for queue in queues:
        start = ""
        while True:
            rows = db.execute(query, (queue.id, start)).fetchall()
            yield from (Record(crawl.id, queue.key, *row) for row in rows[:_ROWS_PER_READ])
            if len(rows) <= _ROWS_PER_READ:
                break
            start = rows[-1][0]
