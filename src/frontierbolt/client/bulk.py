"""The embedded frontier's own gRPC service, which carries many messages in each frame.

grpcio costs about 300 microseconds for a frame and its answer, whatever its size. The calls here
have the names and meanings of URLFrontier's, and each frame is a MessagePack list:

| Call          | Request                    | Response                    |
|---------------|----------------------------|-----------------------------|
| Ping          | Empty                      | Empty                       |
| GetURLs       | One GetParams, not a list  | Encoded URLInfos            |
| PutURLs       | Encoded URLItems           | IDs, each with its statuses |
| PutDiscovered | Encoded DiscoveredBatches  | IDs, each with its statuses |
| ListQueues    | One QueueQuery, not a list | Encoded QueueEntries        |
| ListURLs      | One UrlQuery, not a list   | Encoded UrlEntries          |
| GetURLStatus  | One UrlNames, not a list   | Encoded UrlEntries          |

Clients use the standard calls on a frontier that does not answer Ping.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import grpc
import msgspec

from frontierbolt.client.deadlines import deadline, result_of

SERVICE = "frontierbolt.Bulk"

Answer: TypeAlias = tuple[str, list[int]]  # a message's ID and its statuses

_FRAME_BYTES = 256 * 1024
_PING_SECONDS = 2.0


class QueueQuery(NamedTuple):
    crawl_id: str
    longest: int | None = None  # only this many of the queues with URLs scheduled


class QueueEntry(NamedTuple):
    key: str
    scheduled: int
    in_process: int
    completed: int
    blocked: bool


class UrlQuery(NamedTuple):
    crawl_id: str
    keys: list[str] | None = None  # None for all. Queues are listed in the order of their keys
    sample: int | None = None  # only each queue's URL that is due first, and this many due last


class UrlNames(NamedTuple):
    crawl_id: str
    names: list[tuple[str, str]]  # each URL with its key. Those that are unknown get no answer


class UrlEntry(NamedTuple):
    key: str
    url: str
    due: int
    created: int
    metadata: bytes  # an encoded URLInfo in which only `metadata` is set


encode = msgspec.msgpack.Encoder().encode
decode_messages = msgspec.msgpack.Decoder(list[bytes]).decode
decode_answers = msgspec.msgpack.Decoder(list[Answer]).decode
decode_queue_query = msgspec.msgpack.Decoder(QueueQuery).decode
decode_queue_entry = msgspec.msgpack.Decoder(QueueEntry).decode
decode_url_query = msgspec.msgpack.Decoder(UrlQuery).decode
decode_url_names = msgspec.msgpack.Decoder(UrlNames).decode
decode_url_entry = msgspec.msgpack.Decoder(UrlEntry).decode


def method(name: str) -> str:
    return f"/{SERVICE}/{name}"


def frames(messages: Iterable[bytes]) -> Iterator[bytes]:
    """Group encoded messages into frames. A large message gets a frame of its own."""
    group: list[bytes] = []
    size = 0
    for message in messages:
        if group and size + len(message) > _FRAME_BYTES:
            yield encode(group)
            group, size = [], 0
        group.append(message)
        size += len(message)
    if group:
        yield encode(group)


def is_offered_blocking(channel: grpc.Channel) -> bool:
    """Do the same as `is_offered`, on a blocking channel."""
    ping: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method("Ping"))
    try:
        result_of(ping.future(b"", timeout=_PING_SECONDS), _PING_SECONDS)
    except grpc.RpcError:
        return False
    return True


async def is_offered(channel: grpc.aio.Channel) -> bool:
    """Return whether the frontier has this service. If in doubt, it has not."""
    ping: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method("Ping"))
    try:
        async with deadline(_PING_SECONDS) as timeout:
            await ping(b"", timeout=timeout)
    except grpc.aio.AioRpcError:
        return False
    return True
