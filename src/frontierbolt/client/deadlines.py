"""Time limits for gRPC calls that hold whatever state the connection is in.

gRPC ends a call only when it has written the request to the socket. If packets are being lost and
the socket is full, that can be minutes after the call's deadline. Closing a blocking channel waits
for the same thing.
"""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

import grpc

T = TypeVar("T")

_GRACE_SECONDS = 0.25  # for gRPC to end the call itself


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[float]:
    """Yield `seconds`, as the `timeout` of a call, and raise DEADLINE_EXCEEDED if gRPC does not."""
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(None) as limit:
            # In two steps, so that an answer which arrived while the loop was blocked is read.
            timer = loop.call_later(seconds, lambda: limit.reschedule(loop.time() + _GRACE_SECONDS))
            try:
                yield seconds
            finally:
                timer.cancel()
    except TimeoutError:
        raise _exceeded() from None


def result_of(call: "grpc.Future[T]", seconds: float) -> T:
    """Return the answer to a blocking call that was started with a `timeout` of `seconds`."""
    try:
        return call.result(seconds + _GRACE_SECONDS)
    except grpc.FutureTimeoutError:
        raise _exceeded() from None
    finally:
        call.cancel()


def close(channel: grpc.Channel) -> None:
    """Close a blocking channel. If that takes long, it goes on in the background."""
    closing = threading.Thread(target=channel.close, name="close-channel", daemon=True)
    closing.start()
    closing.join(_GRACE_SECONDS)


def _exceeded() -> grpc.aio.AioRpcError:
    """Return an error that blocking callers catch too, as a `grpc.RpcError`."""
    none = grpc.aio.Metadata()
    return grpc.aio.AioRpcError(grpc.StatusCode.DEADLINE_EXCEEDED, none, none, "Deadline Exceeded")
