"""One GetURLs: a pass over the queues that are ready, longest-waiting first."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from math import inf
from sqlite3 import Connection

from frontierbolt.embedded.queues import Crawl, Queue
from frontierbolt.embedded.rows import Record, by_row

MAX_LEASED_AT_ONCE = 100_000  # bounds the memory of a call that asks for everything


@dataclass(frozen=True)
class Demand:
    """What a client asks for. As on the wire, "" and 0 restrict nothing."""

    seconds: float
    key: str = ""
    per_queue: int = 0
    max_queues: int = 0


def lease(db: Connection, crawls: list[Crawl], demand: Demand, now: float) -> list[Record]:
    records: list[Record] = []
    served = 0
    visited = []  # rescheduled only at the end, so that none has two turns in one pass
    try:
        for crawl, queue in _ready_queues(crawls, demand.key, now):
            visited.append((crawl, queue))
            if 0 < demand.per_queue <= len(queue.leases):
                continue
            room = MAX_LEASED_AT_ONCE - len(records)
            if rows := _due_rows(db, queue, now, min(demand.per_queue or room, room)):
                crawl.lease(queue, rows, now, until=now + demand.seconds)
                records += (by_row(db, crawl, queue, row) for row in rows)
                served += 1
                if served == demand.max_queues or len(records) == MAX_LEASED_AT_ONCE:
                    break
    finally:
        for crawl, queue in visited:
            crawl.reschedule(queue)
    return records


def _ready_queues(crawls: list[Crawl], key: str, now: float) -> Iterator[tuple[Crawl, Queue]]:
    if key:
        for crawl in crawls:
            if (queue := crawl.queues.get(key)) and crawl.ready_at(queue) <= now:
                yield crawl, queue
    else:
        while (crawl := min(crawls, key=Crawl.next_turn_at)).next_turn_at() <= now:
            yield crawl, crawl.take_turn()


def _due_rows(db: Connection, queue: Queue, now: float, limit: int) -> list[int]:
    """The next rows to lease. Notes in the queue when the one after them is due."""
    rows: list[int] = []
    query = "SELECT id, due FROM urls WHERE queue = ? AND due > 0 ORDER BY due, id"
    with closing(db.execute(query, (queue.id,))) as scheduled:
        for row, due in scheduled:
            if row in queue.leases:
                continue
            if due > now or len(rows) == limit:
                queue.next_due = due
                return rows
            rows.append(row)
    queue.next_due = inf
    return rows
