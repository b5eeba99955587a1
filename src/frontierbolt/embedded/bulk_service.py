"""The server's side of the service that `client.bulk` describes."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import grpc

from frontierbolt.client import bulk
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.embedded.service import Context, FrontierService, unpack_batch, unpack_item
from frontierbolt.embedded.store import AckStatus, UrlWrite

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
        }
        return grpc.method_handlers_generic_handler(bulk.SERVICE, handlers)

    async def _ping(self, request: bytes, context: Context) -> bytes:
        return b""

    async def _get(self, request: pb.GetParams, context: Context) -> None:
        rows = await self._service.lease(request, context)
        for frame in bulk.frames(row.info().SerializeToString() for row in rows):
            await context.write(frame)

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
