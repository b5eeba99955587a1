"""The server's side of the service that `client.bulk` describes."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import grpc

from frontierbolt.client import bulk
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.queues import QueueState
from frontierbolt.embedded.rows import UrlRow
from frontierbolt.embedded.service import Context, FrontierService, unpack_batch, unpack_item
from frontierbolt.embedded.store import AckStatus, UrlStore, UrlWrite

_MAX_UNACKED_FRAMES = 16


class BulkService:
    def __init__(self, service: FrontierService) -> None:
        self._service = service

    def handler(self) -> grpc.GenericRpcHandler:
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Ping": grpc.unary_unary_rpc_method_handler(self._ping),
            "GetURLs": grpc.unary_stream_rpc_method_handler(self._get, pb.GetParams.FromString),
            "PutURLs": grpc.stream_stream_rpc_method_handler(self._put_urls),
            "PutDiscovered": grpc.stream_stream_rpc_method_handler(self._put_discovered),
            "ListQueues": grpc.unary_stream_rpc_method_handler(
                self._list_queues, bulk.decode_queue_query
            ),
            "ListURLs": grpc.unary_stream_rpc_method_handler(
                self._list_urls, bulk.decode_url_query
            ),
            "GetURLStatus": grpc.unary_stream_rpc_method_handler(self._find, bulk.decode_url_names),
        }
        return grpc.method_handlers_generic_handler(bulk.SERVICE, handlers)

    async def _ping(self, request: bytes, context: Context) -> bytes:
        return b""

    async def _get(self, request: pb.GetParams, context: Context) -> None:
        rows = await self._service.lease(request, context)
        await _write(context, (row.info().SerializeToString() for row in rows))

    async def _list_queues(self, query: bulk.QueueQuery, context: Context) -> None:
        def describe(store: UrlStore) -> list[bulk.QueueEntry]:
            crawl, now = store.crawl(query.crawl_id), store.clock()
            crawl.expire_leases(now)
            queues: Iterable[QueueState] = crawl.queues.values()
            if query.longest is not None:
                active = [queue for queue in queues if queue.scheduled]
                queues = heapq.nlargest(query.longest, active, key=lambda queue: queue.scheduled)
            return [
                bulk.QueueEntry(
                    each.key,
                    each.scheduled,
                    len(each.leases),
                    each.completed,
                    blocked=each.scheduled > 0 and each.blocked_until > now,
                )
                for each in queues
            ]

        await _write(context, map(bulk.encode, await self._service.run(context, describe)))

    async def _list_urls(self, query: bulk.UrlQuery, context: Context) -> None:
        def select(store: UrlStore) -> Iterator[UrlRow]:
            crawl = store.crawl(query.crawl_id)
            keys = crawl.queues.keys() if query.keys is None else crawl.queues.keys() & query.keys
            queues = [crawl.queues[key] for key in sorted(keys)]
            if query.sample is None:
                return store.scan(crawl, queues)
            return store.sample(crawl, queues, query.sample)

        rows = await self._service.run(context, select)
        async for chunk in self._service.in_chunks(context, rows):
            await _write(context, map(_encode_row, chunk))

    async def _find(self, query: bulk.UrlNames, context: Context) -> None:
        def find(store: UrlStore) -> list[UrlRow]:
            crawl = store.crawl(query.crawl_id)
            known = ((url, crawl.queues[key]) for url, key in query.names if key in crawl.queues)
            return [row for url, queue in known if (row := store.find(crawl, queue, url))]

        await _write(context, map(_encode_row, await self._service.run(context, find)))

    async def _put_urls(self, _: object, context: Context) -> None:
        await self._put(context, lambda message: unpack_item(pb.URLItem.FromString(message)))

    async def _put_discovered(self, _: object, context: Context) -> None:
        await self._put(context, lambda batch: unpack_batch(pb.DiscoveredBatch.FromString(batch)))

    async def _put(
        self, context: Context, unpack: Callable[[bytes], tuple[str, list[UrlWrite]]]
    ) -> None:
        def unpack_frame(frame: bytes) -> tuple[list[tuple[str, int]], list[UrlWrite]]:
            messages = [unpack(message) for message in bulk.decode_messages(frame)]
            sizes = [(id, len(writes)) for id, writes in messages]
            return sizes, [write for _, writes in messages for write in writes]

        def answer(sizes: list[tuple[str, int]], statuses: list[AckStatus]) -> bytes:
            remaining = iter(statuses)
            return bulk.encode([(id, list(islice(remaining, size))) for id, size in sizes])

        await self._service.store_and_ack(context, unpack_frame, answer, _MAX_UNACKED_FRAMES)


def _encode_row(row: UrlRow) -> bytes:
    return bulk.encode(bulk.UrlEntry(row.key, row.url, row.due, row.created, row.metadata))


async def _write(context: Context, messages: Iterable[bytes]) -> None:
    for frame in bulk.frames(messages):
        await context.write(frame)
