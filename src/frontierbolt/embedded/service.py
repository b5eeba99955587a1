"""The URLFrontier service: each RPC in terms of the store."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeAlias, TypeVar

import grpc

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.leasing import Demand
from frontierbolt.embedded.names import derive_key
from frontierbolt.embedded.queues import Crawl, Queue
from frontierbolt.embedded.rows import Record
from frontierbolt.embedded.store import Outcome, Store, Write
from frontierbolt.embedded.worker import StoreWorker
from frontierbolt.errors import FrontierboltError

T = TypeVar("T")
Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

# A stream is not read further while it has this many messages without an ack.
_MAX_UNACKED_ITEMS = 1024
_MAX_UNACKED_BATCHES = 16

_DEFAULT_LEASE_SECONDS = 30
_DEFAULT_PAGE_SIZE = 100
_RECORDS_PER_TURN = 1000  # a listing lets other calls at the store this often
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

    async def _run(self, context: Context, work: Callable[[Store], T]) -> T:
        try:
            return await self._worker.run(work)
        except FrontierboltError as error:
            await context.abort(grpc.StatusCode.INTERNAL, str(error))

    # Writing

    async def PutURLs(self, items: AsyncIterator[pb.URLItem], context: Context) -> None:
        def unpack(item: pb.URLItem) -> tuple[str, list[Write]]:
            write: Write
            if item.HasField("known"):
                write = (item.known.info, item.known.refetchable_from_date)
            else:
                write = (item.discovered.info, None)
            return item.ID or write[0].url, [write]

        def ack(id: str, outcomes: list[Outcome]) -> pb.AckMessage:
            return pb.AckMessage(ID=id, status=outcomes[0])

        await self._store_and_ack(context, unpack, ack, _MAX_UNACKED_ITEMS)

    async def PutDiscovered(
        self, batches: AsyncIterator[pb.DiscoveredBatch], context: Context
    ) -> None:
        def unpack(batch: pb.DiscoveredBatch) -> tuple[str, list[Write]]:
            return batch.ID, [(info, None) for info in batch.items]

        def ack(id: str, outcomes: list[Outcome]) -> pb.BatchAck:
            return pb.BatchAck(ID=id, statuses=outcomes)

        await self._store_and_ack(context, unpack, ack, _MAX_UNACKED_BATCHES)

    async def _store_and_ack(
        self,
        context: Context,
        unpack: Callable[[T], tuple[str, list[Write]]],
        ack: Callable[[str, list[Outcome]], object],
        max_unacked: int,
    ) -> None:
        """Read ahead of the acks, so that one commit can hold many of a stream's messages."""
        unacked: asyncio.Queue[tuple[str, asyncio.Future[list[Outcome]]] | None]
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
        crawl_id = request.crawlID if request.HasField("crawlID") else None
        if request.key and crawl_id is None:
            return
        demand = Demand(
            seconds=request.delay_requestable or _DEFAULT_LEASE_SECONDS,
            key=request.key,
            per_queue=request.max_urls_per_queue,
            max_queues=request.max_queues,
        )
        for record in await self._run(context, lambda store: store.lease(crawl_id, demand)):
            await context.write(record.info())

    # Looking

    async def ListNodes(self, request: pb.Empty, context: Context) -> pb.StringList:
        return pb.StringList(values=[self._address])

    async def ListCrawls(self, request: pb.Local, context: Context) -> pb.StringList:
        return await self._run(context, lambda store: pb.StringList(values=list(store.crawls)))

    async def GetActive(self, request: pb.Local, context: Context) -> pb.Boolean:
        return await self._run(context, lambda store: pb.Boolean(state=store.active))

    async def GetStats(self, request: pb.QueueWithinCrawlParams, context: Context) -> pb.Stats:
        def count(store: Store) -> pb.Stats:
            crawl = store.crawl(request.crawlID)
            crawl.expire_leases(store.clock())
            if request.key:
                queue = crawl.queues.get(request.key, Queue(0, request.key))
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

        return await self._run(context, count)

    async def ListQueues(self, request: pb.Pagination, context: Context) -> pb.QueueList:
        def list_keys(store: Store) -> pb.QueueList:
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

        return await self._run(context, list_keys)

    async def GetURLStatus(self, request: pb.URLStatusRequest, context: Context) -> pb.URLItem:
        key = request.key or derive_key(request.url)
        if not key:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no key, and no host in the URL")

        def find(store: Store) -> Record | None:
            crawl = store.crawl(request.crawlID)
            queue = crawl.queues.get(key)
            return store.find(crawl, queue, request.url) if queue else None

        record = await self._run(context, find)
        if record is None:
            await context.abort(grpc.StatusCode.NOT_FOUND, "the frontier does not know this URL")
        return _as_item(record)

    async def ListURLs(self, request: pb.ListUrlParams, context: Context) -> None:
        end = request.start + (request.size or _DEFAULT_PAGE_SIZE)
        position = 0
        async for record in self._matching(request, context):
            if position >= request.start:
                await context.write(_as_item(record))
            position += 1
            if position == end:
                break

    async def CountURLs(self, request: pb.CountUrlParams, context: Context) -> pb.Long:
        def count_all(store: Store) -> int:
            _, queues = _select(store, request.crawlID, request.key)
            return sum(queue.scheduled + queue.completed for queue in queues)

        if not request.filter:
            return pb.Long(value=await self._run(context, count_all))
        count = 0
        async for _ in self._matching(request, context):
            count += 1
        return pb.Long(value=count)

    async def _matching(
        self, request: pb.ListUrlParams | pb.CountUrlParams, context: Context
    ) -> AsyncIterator[Record]:
        fold = str.lower if request.ignoreCase else str
        wanted = fold(request.filter)
        records = await self._run(
            context, lambda store: store.scan(*_select(store, request.crawlID, request.key))
        )
        while some := await self._run(
            context, lambda _: list(itertools.islice(records, _RECORDS_PER_TURN))
        ):
            for record in some:
                if wanted in fold(record.url):
                    yield record

    # Steering

    async def SetActive(self, request: pb.Active, context: Context) -> pb.Empty:
        await self._run(context, lambda store: store.set_active(request.state))
        return pb.Empty()

    async def SetDelay(self, request: pb.QueueDelayParams, context: Context) -> pb.Empty:
        if request.key:
            await self._steer(request, context, Store.set_delay, request.delay_requestable)
        else:
            await self._run(context, lambda s: s.set_default_delay(request.delay_requestable))
        return pb.Empty()

    async def BlockQueueUntil(self, request: pb.BlockQueueParams, context: Context) -> pb.Empty:
        await self._steer(request, context, Store.block, request.time)
        return pb.Empty()

    async def SetCrawlLimit(self, request: pb.CrawlLimitParams, context: Context) -> pb.Empty:
        if not await self._steer(request, context, Store.set_limit, request.limit):
            await context.abort(grpc.StatusCode.NOT_FOUND, "the crawl has no such queue")
        return pb.Empty()

    async def _steer(
        self,
        request: pb.QueueDelayParams | pb.BlockQueueParams | pb.CrawlLimitParams,
        context: Context,
        setter: Callable[[Store, Crawl, Queue, int], None],
        value: int,
    ) -> bool:
        """Set a value on the request's queue. False if there is no such queue."""

        def steer(store: Store) -> bool:
            crawl = store.crawl(request.crawlID)
            if queue := crawl.queues.get(request.key):
                setter(store, crawl, queue, value)
            return queue is not None

        return await self._run(context, steer)

    async def SetLogLevel(self, request: pb.LogLevelParams, context: Context) -> pb.Empty:
        # Whichever package is named: this server has one log, and its host's are not the caller's.
        logging.getLogger(__package__).setLevel(_LOG_LEVELS.get(request.level, logging.INFO))
        return pb.Empty()

    # Removing

    async def DeleteCrawl(self, request: pb.DeleteCrawlMessage, context: Context) -> pb.Long:
        removed = await self._run(context, lambda s: s.delete(*_select(s, request.value, "")))
        return pb.Long(value=removed)

    async def DeleteQueue(self, request: pb.QueueWithinCrawlParams, context: Context) -> pb.Long:
        def delete(store: Store) -> int:
            return store.delete(*_select(store, request.crawlID, request.key))

        return pb.Long(value=await self._run(context, delete) if request.key else 0)

    async def PurgeURLs(self, request: pb.PurgeUrlParams, context: Context) -> pb.Long:
        def purge(store: Store) -> int:
            crawl, queues = _select(store, request.crawlID, request.key)
            return store.purge(crawl, queues, store.clock() - request.days * _SECONDS_PER_DAY)

        return pb.Long(value=await self._run(context, purge))


def _select(store: Store, crawl_id: str, key: str) -> tuple[Crawl, list[Queue]]:
    """A crawl, and its queue of that key or, without a key, all its queues."""
    crawl = store.crawl(crawl_id)
    if not key:
        return crawl, list(crawl.queues.values())
    return crawl, [crawl.queues[key]] if key in crawl.queues else []


def _as_item(record: Record) -> pb.URLItem:
    known = pb.KnownURLItem(info=record.info(), refetchable_from_date=record.due)
    return pb.URLItem(known=known, creation_date=record.created)
