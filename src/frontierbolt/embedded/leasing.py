"""Serves one GetURLs call from the queues that are ready, longest-waiting first."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from math import inf
from sqlite3 import Connection

from frontierbolt.embedded.queues import CrawlQueues, QueueState
from frontierbolt.embedded.rows import UrlRow, by_row

MAX_LEASED_AT_ONCE = 100_000  # bounds the memory of a call that asks for everything


@dataclass(frozen=True)
class LeaseParams:
    """The parameters of GetURLs. As on the wire, "" and 0 mean no limit."""

    seconds: float
    key: str = ""
    per_queue: int = 0
    max_queues: int = 0


def lease(
    db: Connection, crawls: list[CrawlQueues], params: LeaseParams, now: float
) -> list[UrlRow]:
    leased: list[UrlRow] = []
    served = 0
    visited = []  # rescheduled only at the end, so that none is served twice in one call
    for crawl in () if params.key else crawls:
        crawl.bring_back(params.per_queue or inf)
    try:
        for crawl, queue in _ready_queues(crawls, params.key, now):
            if 0 < params.per_queue <= len(queue.leases):
                crawl.set_aside(queue)
                continue
            visited.append((crawl, queue))
            room = MAX_LEASED_AT_ONCE - len(leased)
            if rows := _due_rows(db, queue, now, min(params.per_queue or room, room)):
                crawl.lease(queue, rows, now, until=now + params.seconds)
                leased += (by_row(db, crawl, queue, row) for row in rows)
                served += 1
                if served == params.max_queues or len(leased) == MAX_LEASED_AT_ONCE:
                    break
    finally:
        for crawl, queue in visited:
            crawl.reschedule(queue)
    return leased


def _ready_queues(
    crawls: list[CrawlQueues], key: str, now: float
) -> Iterator[tuple[CrawlQueues, QueueState]]:
    if key:
        for crawl in crawls:
            if (queue := crawl.queues.get(key)) and crawl.ready_at(queue) <= now:
                yield crawl, queue
    else:
        while (crawl := min(crawls, key=CrawlQueues.next_turn_at)).next_turn_at() <= now:
            yield crawl, crawl.take_turn()


def _due_rows(db: Connection, queue: QueueState, now: float, limit: int) -> list[int]:
    """Return the next rows to lease, and set `queue.next_due` for the one after them."""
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
