"""Runs the store on its own thread, and commits writes in groups.

While one transaction is being written, the event loop keeps reading from every stream. Everything
that arrives meanwhile goes into the next transaction. So a busy frontier syncs once for many
messages, and an idle one commits at once.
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
from frontierbolt.embedded.database import explain
from frontierbolt.embedded.store import AckStatus, UrlStore, UrlWrite
from frontierbolt.errors import FrontierboltError

log = logging.getLogger(__name__)

T = TypeVar("T")
OpenStore = Callable[[Path, float], UrlStore]  # takes the path and the queues' delay

# A commit costs as much CPU as several messages do, so under load they are spaced this far apart.
_SECONDS_BETWEEN_COMMITS = 0.005
_SECONDS_BETWEEN_LOGS = 30.0


class StoreWorker:
    """An asynchronous interface to the store. Use it from one event loop."""

    def __init__(self, path: Path, store: UrlStore, thread: ThreadPoolExecutor) -> None:
        self._path = path
        self._store = store
        self._thread = thread
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[list[UrlWrite], asyncio.Future[list[AckStatus]]]] = []
        self._committer: asyncio.Task[None] | None = None
        self._logged_at = -inf

    @classmethod
    @asynccontextmanager
    async def open(
        cls, path: Path, queue_delay: float, open_store: OpenStore = UrlStore
    ) -> AsyncIterator[Self]:
        with ThreadPoolExecutor(1, thread_name_prefix="frontier-store") as thread:
            try:
                store = await asyncio.wrap_future(thread.submit(open_store, path, queue_delay))
            except sqlite3.Error as error:
                message = f"cannot read the frontier in {path}: {explain(error, path)}"
                raise FrontierboltError(message) from error
            worker = cls(path, store, thread)
            try:
                yield worker
            finally:
                if worker._committer:
                    await worker._committer
                await worker.run(UrlStore.close)

    async def run(self, work: Callable[[UrlStore], T]) -> T:
        """Call `work` on the store's thread."""
        try:
            return await self._loop.run_in_executor(self._thread, work, self._store)
        except sqlite3.Error as error:
            message = f"the frontier cannot use {self._path}: {explain(error, self._path)}"
            if time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LOGS:
                self._logged_at = time.monotonic()
                log.error("%s", message)
            raise FrontierboltError(message) from error

    def put(self, writes: list[UrlWrite]) -> asyncio.Future[list[AckStatus]]:
        """Return a future for the writes' statuses, set once they are on disk or have failed."""
        statuses: asyncio.Future[list[AckStatus]] = self._loop.create_future()
        self._waiting.append((writes, statuses))
        if self._committer is None:
            self._committer = self._loop.create_task(self._commit_waiting())
        return statuses

    async def _commit_waiting(self) -> None:
        while self._waiting:
            began = self._loop.time()
            group, self._waiting = self._waiting, []
            statuses = iter(await self._commit([write for part, _ in group for write in part]))
            for part, future in group:
                share = list(itertools.islice(statuses, len(part)))
                if not future.cancelled():  # its client may have disconnected
                    future.set_result(share)
            if len(group) > 1 or self._waiting:  # do not delay a lone client that awaits each ack
                await asyncio.sleep(began + _SECONDS_BETWEEN_COMMITS - self._loop.time())
        self._committer = None

    async def _commit(self, writes: list[UrlWrite]) -> list[AckStatus]:
        try:
            return await self.run(lambda store: store.put(writes))
        except FrontierboltError:
            pass  # already logged
        except Exception:
            log.exception("the frontier failed to store %d URLs", len(writes))
        # Duplicates fail too: what they duplicate may have been in this very transaction.
        return [pb.AckMessage.FAIL] * len(writes)
