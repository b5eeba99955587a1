"""The embedded frontier's own gRPC service, which carries many messages in each frame.

grpcio costs about 300 microseconds for a frame and its answer, whatever its size. The calls here
have the names and meanings of URLFrontier's, and each frame is a MessagePack list:

| Call          | Request                    | Response                    |
|---------------|----------------------------|-----------------------------|
| Ping          | Empty                      | Empty                       |
| GetURLs       | One GetParams, not a list  | Encoded URLInfos            |
| PutURLs       | Encoded URLItems           | IDs, each with its statuses |
| PutDiscovered | Encoded DiscoveredBatches  | IDs, each with its statuses |

Clients use the standard calls on a frontier that does not answer Ping.
"""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import grpc
import msgspec

SERVICE = "frontierbolt.Bulk"

Answer: TypeAlias = tuple[str, list[int]]  # a message's ID and its statuses

_FRAME_BYTES = 256 * 1024
_PING_SECONDS = 2.0

encode = msgspec.msgpack.Encoder().encode
decode_messages = msgspec.msgpack.Decoder(list[bytes]).decode
decode_answers = msgspec.msgpack.Decoder(list[Answer]).decode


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


async def is_offered(channel: grpc.aio.Channel) -> bool:
    """Return whether the frontier has this service. If in doubt, it has not."""
    ping: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(method("Ping"))
    try:
        await ping(b"", timeout=_PING_SECONDS)
    except grpc.aio.AioRpcError:
        return False
    return True
