"""The store's thread, and the group commit in front of it.

While one transaction is on its way to the disk, the event loop goes on reading from every stream.
All that arrived meanwhile makes up the next one, so a busy frontier syncs once for many messages
and an idle one keeps nobody waiting.
"""

import asyncio
import itertools
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from math import inf
from pathlib import Path
from typing import Self, TypeVar

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.store import Outcome, Store, Write
from frontierbolt.errors import FrontierboltError

log = logging.getLogger(__name__)

T = TypeVar("T")

# A commit costs as much CPU as several messages do, so under load they are spaced this far apart.
_SECONDS_BETWEEN_COMMITS = 0.005
_SECONDS_BETWEEN_COMPLAINTS = 30.0


class StoreWorker:
    """Use it from one event loop."""

    def __init__(self, path: Path, store: Store, thread: ThreadPoolExecutor) -> None:
        self._path = path
        self._store = store
        self._thread = thread
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[list[Write], asyncio.Future[list[Outcome]]]] = []
        self._committer: asyncio.Task[None] | None = None
        self._complained_at = -inf

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path, queue_delay: float) -> AsyncIterator[Self]:
        with ThreadPoolExecutor(1, thread_name_prefix="frontier-store") as thread:
            try:
                store = await asyncio.wrap_future(thread.submit(Store, path, queue_delay))
            except sqlite3.Error as error:
                raise FrontierboltError(f"cannot read the frontier in {path}: {error}") from error
            worker = cls(path, store, thread)
            try:
                yield worker
            finally:
                if worker._committer:
                    await worker._committer
                await worker.run(Store.close)

    async def run(self, work: Callable[[Store], T]) -> T:
        """Call `work` on the store's thread."""
        try:
            return await self._loop.run_in_executor(self._thread, work, self._store)
        except sqlite3.Error as error:
            message = f"the frontier cannot use {self._path}: {_explain(error)}"
            if time.monotonic() - self._complained_at >= _SECONDS_BETWEEN_COMPLAINTS:
                self._complained_at = time.monotonic()
                log.error("%s", message)
            raise FrontierboltError(message) from error

    def put(self, writes: list[Write]) -> asyncio.Future[list[Outcome]]:
        """The writes' outcomes, which come once they are on the disk or have failed."""
        outcomes: asyncio.Future[list[Outcome]] = self._loop.create_future()
        self._waiting.append((writes, outcomes))
        if self._committer is None:
            self._committer = self._loop.create_task(self._commit_waiting())
        return outcomes

    async def _commit_waiting(self) -> None:
        while self._waiting:
            began = self._loop.time()
            group, self._waiting = self._waiting, []
            outcomes = iter(await self._commit([write for part, _ in group for write in part]))
            for part, future in group:
                share = list(itertools.islice(outcomes, len(part)))
                if not future.cancelled():  # as it is when its client has gone
                    future.set_result(share)
            if len(group) > 1 or self._waiting:  # a client that awaits each ack is never held up
                await asyncio.sleep(began + _SECONDS_BETWEEN_COMMITS - self._loop.time())
        self._committer = None

    async def _commit(self, writes: list[Write]) -> list[Outcome]:
        try:
            return await self.run(lambda store: store.put(writes))
        except FrontierboltError:
            pass  # already logged
        except Exception:
            log.exception("the frontier failed to store %d URLs", len(writes))
        # Duplicates fail too: what they duplicate may have been in this very transaction.
        return [pb.AckMessage.FAIL] * len(writes)


def _explain(error: sqlite3.Error) -> str:
    # SQLite knows a full disk only by ENOSPC. A quota or a size limit is a failed write to it.
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR_WRITE:
        return f"{error} (is the disk full?)"
    return str(error)
