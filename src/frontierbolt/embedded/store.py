"""The frontier's operations on its file.

Use a `UrlStore` only on the thread that opened it. Each change is one transaction. The queues in
memory are updated only after it commits, so a failed write changes nothing.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import TypeAlias

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded import database, leasing, rows
from frontierbolt.embedded.names import crawl_name, derive_key, is_usable_key
from frontierbolt.embedded.queues import CrawlQueues, QueueState
from frontierbolt.embedded.rows import UrlRow

# A URL and its next date: None if it is only discovered, 0 if it is completed.
UrlWrite = tuple[pb.URLInfo, int | None]
AckStatus: TypeAlias = "pb.AckMessage.Status.ValueType"

_MAX_DATE = 2**63 - 1  # the wire's integers are unsigned, SQLite's are not
_INSERT = "INSERT OR IGNORE INTO urls (queue, url, due, created, metadata) VALUES (?, ?, ?, ?, ?)"


@dataclass(slots=True)
class _Change:
    """The current transaction's effect on one queue."""

    crawl_id: str
    queue: QueueState
    scheduled: int = 0
    completed: int = 0
    next_due: float = inf
    released: list[int] = field(default_factory=list)


class UrlStore:
    def __init__(
        self, path: Path, queue_delay: float, clock: Callable[[], float] = time.time
    ) -> None:
        self.crawls: dict[str, CrawlQueues] = {}
        self.clock = clock
        self._default_delay = queue_delay
        self._db = database.connect(path)
        try:
            self.active = bool(self._db.execute("SELECT active FROM frontier").fetchone()[0])
            self._load_queues()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def crawl(self, crawl_id: str) -> CrawlQueues:
        """Return the crawl with that ID, or a temporary empty one."""
        name = crawl_name(crawl_id)
        return self.crawls.get(name) or CrawlQueues(name, self._default_delay)

    def _load_queues(self) -> None:
        queues = self._db.execute(
            "SELECT id, crawl, key, scheduled, completed, delay, blocked_until, crawl_limit,"
            " (SELECT min(due) FROM urls WHERE queue = queues.id AND due > 0)"
            " FROM queues ORDER BY id"
        )
        for id, crawl_id, key, scheduled, completed, delay, blocked_until, limit, due in queues:
            queue = QueueState(id, key, delay=delay, blocked_until=blocked_until, limit=limit)
            self._apply(_Change(crawl_id, queue, scheduled, completed, due or inf))

    # Writing

    def put(self, writes: Iterable[UrlWrite]) -> list[AckStatus]:
        """Store all the writes, or raise and store none. This clears fields of each `URLInfo`."""
        now = int(self.clock())
        statuses: list[AckStatus] = []
        changes: dict[tuple[str, str], _Change] = {}
        execute = self._db.cursor().execute
        ok, skipped = pb.AckMessage.OK, pb.AckMessage.SKIPPED
        with self._transaction(changes.values()):
            for info, date in writes:
                url = info.url
                name = (crawl_name(info.crawlID), info.key or derive_key(url))
                change = changes.get(name)
                if change is None:
                    if not is_usable_key(name[1]):
                        statuses.append(skipped)
                        continue
                    change = changes[name] = _Change(name[0], self._find_or_add_queue(*name))
                info.url = info.key = info.crawlID = ""  # they have columns of their own
                metadata = info.SerializeToString()
                if date is not None:
                    self._put_known(change, url, min(date, _MAX_DATE), now, metadata)
                    statuses.append(ok)
                elif execute(_INSERT, (change.queue.id, url, now, now, metadata)).rowcount:
                    change.scheduled += 1
                    if now < change.next_due:
                        change.next_due = now
                    statuses.append(ok)
                else:
                    statuses.append(skipped)
        return statuses

    def _find_or_add_queue(self, crawl_id: str, key: str) -> QueueState:
        if (crawl := self.crawls.get(crawl_id)) and (queue := crawl.queues.get(key)):
            return queue
        added = self._db.execute("INSERT INTO queues (crawl, key) VALUES (?, ?)", (crawl_id, key))
        assert added.lastrowid is not None
        return QueueState(added.lastrowid, key)

    def _put_known(self, change: _Change, url: str, due: int, now: int, metadata: bytes) -> None:
        if due:
            change.scheduled += 1
            change.next_due = min(change.next_due, due)
        else:
            change.completed += 1
            metadata = b""
        old = self._db.execute(
            "SELECT id, due FROM urls WHERE queue = ? AND url = ?", (change.queue.id, url)
        ).fetchone()
        if old is None:
            self._db.execute(_INSERT, (change.queue.id, url, due, now, metadata))
        else:
            self._db.execute(
                "UPDATE urls SET due = ?, metadata = ? WHERE id = ?", (due, metadata, old[0])
            )
            _uncount(change, *old)

    @contextmanager
    def _transaction(self, changes: Iterable[_Change] = ()) -> Iterator[None]:
        """Commit the block together with `changes`, a collection that the block may fill."""
        with self._db:
            self._db.execute("BEGIN")
            yield
            self._db.executemany(
                "UPDATE queues SET scheduled = scheduled + ?, completed = completed + ?"
                " WHERE id = ?",
                [(c.scheduled, c.completed, c.queue.id) for c in changes],
            )
        for change in changes:
            self._apply(change)

    def _apply(self, change: _Change) -> None:
        queue = change.queue
        crawl = self.crawls[change.crawl_id] = self.crawl(change.crawl_id)
        crawl.count(queue, change.scheduled, change.completed)
        crawl.release(queue, change.released)
        queue.next_due = min(queue.next_due, change.next_due)
        crawl.reschedule(queue)

    # Leasing

    def lease(self, crawl_id: str | None, params: leasing.LeaseParams) -> list[UrlRow]:
        """Lease the URLs that are due in one crawl, or in all if `crawl_id` is None."""
        now = self.clock()
        crawls = list(self.crawls.values()) if crawl_id is None else [self.crawl(crawl_id)]
        if not (self.active and crawls):
            return []
        for crawl in crawls:
            crawl.expire_leases(now)
        return leasing.lease(self._db, crawls, params, now)

    def clear_leases(self) -> None:
        for crawl in self.crawls.values():
            crawl.expire_leases(inf)

    # Reading

    def find(self, crawl: CrawlQueues, queue: QueueState, url: str) -> UrlRow | None:
        return rows.by_url(self._db, crawl, queue, url)

    def scan(self, crawl: CrawlQueues, queues: list[QueueState]) -> Iterator[UrlRow]:
        return rows.scan(self._db, crawl, queues)

    def sample(self, crawl: CrawlQueues, queues: list[QueueState], size: int) -> Iterator[UrlRow]:
        return rows.sample(self._db, crawl, queues, size)

    # Control

    def set_active(self, active: bool) -> None:
        self._db.execute("UPDATE frontier SET active = ?", (active,))
        self.active = active

    def set_default_delay(self, seconds: float) -> None:
        self._default_delay = seconds
        for crawl in self.crawls.values():
            crawl.default_delay = seconds
            for queue in crawl.queues.values():
                crawl.reschedule(queue)

    def set_delay(self, crawl: CrawlQueues, queue: QueueState, seconds: int) -> None:
        self._db.execute("UPDATE queues SET delay = ? WHERE id = ?", (seconds, queue.id))
        queue.delay = seconds
        crawl.reschedule(queue)

    def block(self, crawl: CrawlQueues, queue: QueueState, until: int) -> None:
        until = min(until, _MAX_DATE)
        self._db.execute("UPDATE queues SET blocked_until = ? WHERE id = ?", (until, queue.id))
        queue.blocked_until = until
        crawl.reschedule(queue)

    def set_limit(self, crawl: CrawlQueues, queue: QueueState, limit: int) -> None:
        self._db.execute("UPDATE queues SET crawl_limit = ? WHERE id = ?", (limit, queue.id))
        queue.limit = limit
        crawl.reschedule(queue)

    # Removing

    def delete(self, crawl: CrawlQueues, queues: list[QueueState]) -> int:
        """Remove whole queues, and return how many URLs they held."""
        removed = sum(queue.scheduled + queue.completed for queue in queues)
        ids = [(queue.id,) for queue in queues]
        with self._transaction():
            self._db.executemany("DELETE FROM urls WHERE queue = ?", ids)
            self._db.executemany("DELETE FROM queues WHERE id = ?", ids)
        for queue in queues:
            crawl.remove(queue)
        if not crawl.queues:
            self.crawls.pop(crawl.id, None)
        return removed

    def purge(self, crawl: CrawlQueues, queues: list[QueueState], created_by: float) -> int:
        """Remove the URLs created at or before a time, and return their number."""
        changes = [_Change(crawl.id, queue) for queue in queues]
        old_rows = "FROM urls WHERE queue = ? AND created <= ?"
        with self._transaction(changes):
            for change in changes:
                values = (change.queue.id, created_by)
                for row, due in self._db.execute(f"SELECT id, due {old_rows}", values):
                    _uncount(change, row, due)
                self._db.execute(f"DELETE {old_rows}", values)
        return -sum(change.scheduled + change.completed for change in changes)


def _uncount(change: _Change, row: int, due: int) -> None:
    """Account for a row that is replaced or removed."""
    if due:
        change.scheduled -= 1
    else:
        change.completed -= 1
    if row in change.queue.leases:
        change.released.append(row)
