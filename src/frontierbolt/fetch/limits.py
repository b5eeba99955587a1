"""The limits on a response's time and size, which hold whatever the transport does."""

import asyncio

from frontierbolt.fetch.transport import FetchFailure, Request, Response, Transport
from frontierbolt.status.outcome import Cause

_TIMEOUT_LABEL = "Socket timeout fetching"  # StormCrawler's

_MAX_HEADER_BYTES = 64 * 1024
_GRACE_SECONDS = 0.25  # lets a transport that keeps the deadline itself return what has arrived


async def send_within_limits(
    transport: Transport, request: Request, *, is_stream: bool = False
) -> Response:
    """Send `request`. Cancel it at its deadline, and cut the body at its size limit.

    Only a stream may be unfinished at the deadline.
    """
    seconds = request.seconds_left
    try:
        async with asyncio.timeout(seconds + _GRACE_SECONDS):
            response = await transport.send(request)
        if response.truncated == "time" and response.status < 300 and not is_stream:
            raise TimeoutError
    except TimeoutError:
        message = f"no complete answer within {round(seconds, 1):g} s"
        raise FetchFailure(message, _TIMEOUT_LABEL, cause=Cause.TIMEOUT) from None
    if response.status >= 300 and not request.wants_error_body:
        response.body, response.truncated = b"", None
    if len(response.body) > (limit := request.size_limit(response.header("Content-Type") or "")):
        response.body, response.truncated = response.body[:limit], "length"
    if response.status < 300 and any(len(v) > _MAX_HEADER_BYTES for _, v in response.headers):
        raise FetchFailure("a response header is longer than 64 KiB")
    return response
