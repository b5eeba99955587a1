"""The URLFrontier service: each RPC as calls to the store."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import grpc

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.leasing import LeaseParams
from frontierbolt.embedded.names import derive_key
from frontierbolt.embedded.queues import CrawlQueues, QueueState
from frontierbolt.embedded.rows import UrlRow
from frontierbolt.embedded.store import AckStatus, UrlStore, UrlWrite
from frontierbolt.embedded.worker import StoreWorker
from frontierbolt.errors import FrontierboltError

T = TypeVar("T")
Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

# A stream is not read further while it has this many messages without an ack.
_MAX_UNACKED_ITEMS = 1024
_MAX_UNACKED_BATCHES = 16

_DEFAULT_LEASE_SECONDS = 30
_DEFAULT_PAGE_SIZE = 100
_ROWS_PER_CHUNK = 1000  # other calls can use the store between two chunks of a listing
_SECONDS_PER_DAY = 86_400

_LOG_LEVELS = {
    pb.LogLevelParams.TRACE: logging.DEBUG,
    pb.LogLevelParams.DEBUG: logging.DEBUG,
    pb.LogLevelParams.INFO: logging.INFO,
    pb.LogLevelParams.WARN: logging.WARNING,
    pb.LogLevelParams.ERROR: logging.ERROR,
}


class FrontierService:
    def __init__(self, worker: StoreWorker, address: str) -> None:
        self._worker = worker
        self._address = address

    async def run(self, context: Context, work: Callable[[UrlStore], T]) -> T:
        try:
            return await self._worker.run(work)
        except FrontierboltError as error:
            await context.abort(grpc.StatusCode.INTERNAL, str(error))

    # Writing

    async def PutURLs(self, items: AsyncIterator[pb.URLItem], context: Context) -> None:
        def ack(id: str, statuses: list[AckStatus]) -> pb.AckMessage:
            return pb.AckMessage(ID=id, status=statuses[0])

        await self.store_and_ack(context, unpack_item, ack, _MAX_UNACKED_ITEMS)

    async def PutDiscovered(
        self, batches: AsyncIterator[pb.DiscoveredBatch], context: Context
    ) -> None:
        def ack(id: str, statuses: list[AckStatus]) -> pb.BatchAck:
            return pb.BatchAck(ID=id, statuses=statuses)

        await self.store_and_ack(context, unpack_batch, ack, _MAX_UNACKED_BATCHES)

    async def store_and_ack(
        self,
        context: Context,
        unpack: Callable[[Any], tuple[T, list[UrlWrite]]],
        ack: Callable[[T, list[AckStatus]], object],
        max_unacked: int,
    ) -> None:
        """Read ahead of the acks, so that one commit can hold many of a stream's messages."""
        unacked: asyncio.Queue[tuple[T, asyncio.Future[list[AckStatus]]] | None]
        unacked = asyncio.Queue(max_unacked)

        async def read() -> None:
            while (message := await context.read()) is not grpc.aio.EOF:
                id, writes = unpack(message)
                await unacked.put((id, self._worker.put(writes)))
            await unacked.put(None)

        async def answer() -> None:
            while entry := await unacked.get():
                await context.write(ack(entry[0], await entry[1]))

        # Not a TaskGroup: gRPC must see its own errors as they are, or it logs them as ours.
        tasks = [asyncio.create_task(read()), asyncio.create_task(answer())]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    # Leasing

    async def GetURLs(self, request: pb.GetParams, context: Context) -> None:
        for row in await self.lease(request, context):
            await context.write(row.info())

    async def lease(self, request: pb.GetParams, context: Context) -> list[UrlRow]:
        crawl_id = request.crawlID if request.HasField("crawlID") else None
        if request.key and crawl_id is None:
            return []
        params = LeaseParams(
            seconds=request.delay_requestable or _DEFAULT_LEASE_SECONDS,
            key=request.key,
            per_queue=request.max_urls_per_queue,
            max_queues=request.max_queues,
        )
        return await self.run(context, lambda store: store.lease(crawl_id, params))

    # Reading

    async def ListNodes(self, request: pb.Empty, context: Context) -> pb.StringList:
        return pb.StringList(values=[self._address])

    async def ListCrawls(self, request: pb.Local, context: Context) -> pb.StringList:
        return await self.run(context, lambda store: pb.StringList(values=list(store.crawls)))

    async def GetActive(self, request: pb.Local, context: Context) -> pb.Boolean:
        return await self.run(context, lambda store: pb.Boolean(state=store.active))

    async def GetStats(self, request: pb.QueueWithinCrawlParams, context: Context) -> pb.Stats:
        def count(store: UrlStore) -> pb.Stats:
            crawl = store.crawl(request.crawlID)
            crawl.expire_leases(store.clock())
            if request.key:
                queue = crawl.queues.get(request.key, QueueState(0, request.key))
                return pb.Stats(
                    size=queue.scheduled,
                    inProcess=len(queue.leases),
                    counts={"completed": queue.completed, "active_queues": min(queue.scheduled, 1)},
                    numberOfQueues=int(request.key in crawl.queues),
                    crawlID=crawl.id,
                )
            return pb.Stats(
                size=crawl.scheduled,
                inProcess=crawl.leased,
                counts={"completed": crawl.completed, "active_queues": crawl.active_queues},
                numberOfQueues=len(crawl.queues),
                crawlID=crawl.id,
            )

        return await self.run(context, count)

    async def ListQueues(self, request: pb.Pagination, context: Context) -> pb.QueueList:
        def list_keys(store: UrlStore) -> pb.QueueList:
            crawl, now = store.crawl(request.crawlID), store.clock()
            everything = request.include_inactive
            keys = [
                key
                for key, queue in crawl.queues.items()
                if everything or (queue.scheduled and queue.blocked_until <= now)
            ]
            page = keys[request.start : request.start + (request.size or _DEFAULT_PAGE_SIZE)]
            return pb.QueueList(
                values=page, total=len(keys), start=request.start, size=len(page), crawlID=crawl.id
            )

        return await self.run(context, list_keys)

    async def GetURLStatus(self, request: pb.URLStatusRequest, context: Context) -> pb.URLItem:
        key = request.key or derive_key(request.url)
        if not key:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no key, and no host in the URL")

        def find(store: UrlStore) -> UrlRow | None:
            crawl = store.crawl(request.crawlID)
            queue = crawl.queues.get(key)
            return store.find(crawl, queue, request.url) if queue else None

        row = await self.run(context, find)
        if row is None:
            await context.abort(grpc.StatusCode.NOT_FOUND, "the frontier does not know this URL")
        return _as_item(row)

    async def ListURLs(self, request: pb.ListUrlParams, context: Context) -> None:
        end = request.start + (request.size or _DEFAULT_PAGE_SIZE)
        position = 0
        async for row in self._matching(request, context):
            if position >= request.start:
                await context.write(_as_item(row))
            position += 1
            if position == end:
                break

    async def CountURLs(self, request: pb.CountUrlParams, context: Context) -> pb.Long:
        def count_all(store: UrlStore) -> int:
            _, queues = _select(store, request.crawlID, request.key)
            return sum(queue.scheduled + queue.completed for queue in queues)

        if not request.filter:
            return pb.Long(value=await self.run(context, count_all))
        count = 0
        async for _ in self._matching(request, context):
            count += 1
        return pb.Long(value=count)

    async def _matching(
        self, request: pb.ListUrlParams | pb.CountUrlParams, context: Context
    ) -> AsyncIterator[UrlRow]:
        fold = str.lower if request.ignoreCase else str
        wanted = fold(request.filter)
        rows = await self.run(
            context, lambda store: store.scan(*_select(store, request.crawlID, request.key))
        )
        async for chunk in self.in_chunks(context, rows):
            for row in chunk:
                if wanted in fold(row.url):
                    yield row

    async def in_chunks(
        self, context: Context, rows: Iterator[UrlRow]
    ) -> AsyncIterator[list[UrlRow]]:
        """Read rows on the store's thread."""
        while chunk := await self.run(
            context, lambda _: list(itertools.islice(rows, _ROWS_PER_CHUNK))
        ):
            yield chunk

    # Control

    async def SetActive(self, request: pb.Active, context: Context) -> pb.Empty:
        await self.run(context, lambda store: store.set_active(request.state))
        return pb.Empty()

    async def SetDelay(self, request: pb.QueueDelayParams, context: Context) -> pb.Empty:
        if request.key:
            await self._set_on_queue(
                request, context, UrlStore.set_delay, request.delay_requestable
            )
        else:
            await self.run(context, lambda s: s.set_default_delay(request.delay_requestable))
        return pb.Empty()

    async def BlockQueueUntil(self, request: pb.BlockQueueParams, context: Context) -> pb.Empty:
        await self._set_on_queue(request, context, UrlStore.block, request.time)
        return pb.Empty()

    async def SetCrawlLimit(self, request: pb.CrawlLimitParams, context: Context) -> pb.Empty:
        if not await self._set_on_queue(request, context, UrlStore.set_limit, request.limit):
            await context.abort(grpc.StatusCode.NOT_FOUND, "the crawl has no such queue")
        return pb.Empty()

    async def _set_on_queue(
        self,
        request: pb.QueueDelayParams | pb.BlockQueueParams | pb.CrawlLimitParams,
        context: Context,
        setter: Callable[[UrlStore, CrawlQueues, QueueState, int], None],
        value: int,
    ) -> bool:
        """Set a value on the request's queue. Return False if there is no such queue."""

        def apply(store: UrlStore) -> bool:
            crawl = store.crawl(request.crawlID)
            if queue := crawl.queues.get(request.key):
                setter(store, crawl, queue, value)
            return queue is not None

        return await self.run(context, apply)

    async def SetLogLevel(self, request: pb.LogLevelParams, context: Context) -> pb.Empty:
        # The package is ignored, so that a client cannot change the host program's other loggers.
        logging.getLogger(__package__).setLevel(_LOG_LEVELS.get(request.level, logging.INFO))
        return pb.Empty()

    # Removing

    async def DeleteCrawl(self, request: pb.DeleteCrawlMessage, context: Context) -> pb.Long:
        removed = await self.run(context, lambda s: s.delete(*_select(s, request.value, "")))
        return pb.Long(value=removed)

    async def DeleteQueue(self, request: pb.QueueWithinCrawlParams, context: Context) -> pb.Long:
        def delete(store: UrlStore) -> int:
            return store.delete(*_select(store, request.crawlID, request.key))

        return pb.Long(value=await self.run(context, delete) if request.key else 0)

    async def PurgeURLs(self, request: pb.PurgeUrlParams, context: Context) -> pb.Long:
        def purge(store: UrlStore) -> int:
            crawl, queues = _select(store, request.crawlID, request.key)
            return store.purge(crawl, queues, store.clock() - request.days * _SECONDS_PER_DAY)

        return pb.Long(value=await self.run(context, purge))


def unpack_item(item: pb.URLItem) -> tuple[str, list[UrlWrite]]:
    """Return the ID to ack, and the write."""
    write: UrlWrite
    if item.HasField("known"):
        write = (item.known.info, item.known.refetchable_from_date)
    else:
        write = (item.discovered.info, None)
    return item.ID or write[0].url, [write]


def unpack_batch(batch: pb.DiscoveredBatch) -> tuple[str, list[UrlWrite]]:
    return batch.ID, [(info, None) for info in batch.items]


def _select(store: UrlStore, crawl_id: str, key: str) -> tuple[CrawlQueues, list[QueueState]]:
    """Return a crawl and its queue with that key, or all its queues if the key is empty."""
    crawl = store.crawl(crawl_id)
    if not key:
        return crawl, list(crawl.queues.values())
    return crawl, [crawl.queues[key]] if key in crawl.queues else []


def _as_item(row: UrlRow) -> pb.URLItem:
    known = pb.KnownURLItem(info=row.info(), refetchable_from_date=row.due)
    return pb.URLItem(known=known, creation_date=row.created)
