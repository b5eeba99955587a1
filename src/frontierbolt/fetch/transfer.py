"""Collects one response from libcurl's callbacks, and decides whether it is whole."""

import asyncio
import re
import tempfile
from typing import Any

import pycurl

from frontierbolt.fetch import encodings
from frontierbolt.fetch.transport import FetchFailure, Request, Response

HTTP2_ERRORS = (pycurl.E_HTTP2, 92)  # of the connection and of a stream, which pycurl does not name

_DISCONNECTS = (pycurl.E_PARTIAL_FILE, pycurl.E_RECV_ERROR, *HTTP2_ERRORS)
_UNREADABLE_HEADER = (8, 100)  # "weird server reply" and "too large"
_IN_MEMORY_BYTES = 2**20  # a larger body waits in a temporary file until it is complete
# An unwanted body is read if it is small and prompt, because stopping closes the connection.
_UNWANTED_BYTES = 64 * 1024
_UNWANTED_SECONDS = 0.1
_CHALLENGES = (401, 407)  # libcurl may answer these within the transfer

_STATUS_LINE = re.compile(r"(HTTP/[\d.]+)\s+(\d{3}) ?(.*)", re.IGNORECASE)


class Transfer:
    """The last response of a transfer. libcurl may first log in, or try a new connection."""

    def __init__(
        self, request: Request, handle: pycurl.Curl, done: asyncio.Future[Any], *, logs_in: bool
    ) -> None:
        self.request = request
        self._logs_in = logs_in
        self.connected = self.succeeded = False
        self.error: tuple[int, str] | None = None  # libcurl's code and message
        self._done = done
        self._head = Response(0)
        self._headers: list[tuple[str, str]] = []
        self._head_complete = False
        self._body = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._size = self._limit = 0
        self._timer: asyncio.TimerHandle | None = None
        handle.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        handle.setopt(pycurl.HEADERFUNCTION, self._on_header)
        handle.setopt(pycurl.WRITEFUNCTION, self._on_body)

    @property
    def status(self) -> int:
        return self._head.status

    async def finished(self) -> None:
        try:
            await self._done
            self.succeeded = self._head_complete
            if not self.succeeded:
                self.error = pycurl.E_PARTIAL_FILE, "the connection closed inside the headers"
        except pycurl.error as error:
            code, message = error.args
            # Many servers close a TLS connection without announcing it, and browsers accept that.
            # libcurl gives it the code of a corrupt TLS record, so only the message tells.
            unannounced = code == pycurl.E_RECV_ERROR and "EOF" in message.upper()
            if not (unannounced and self._ends_with_connection()):
                self.error = code, "".join(filter(str.isprintable, message[:200]))
        finally:
            if self._timer is not None:
                self._timer.cancel()

    def release(self) -> None:
        """Free the body. The handle refers to this object until its next request."""
        self._body.close()
        self._head = Response(0)

    def has_partial_response(self) -> bool:
        """Return whether enough arrived before the error to be of use."""
        assert self.error is not None
        code = self.error[0]
        if not self._head_complete:
            return code in _UNREADABLE_HEADER and bool(self.status >= 400 or self._head.location)
        stopped = self._size > self._limit or code in (*_DISCONNECTS, pycurl.E_OPERATION_TIMEDOUT)
        return self.status >= 300 or (stopped and self._size > 0)

    def response(self, request_headers: dict[str, str]) -> Response:
        response = self._head
        response.request_headers = request_headers
        self._body.seek(0)
        response.body = self._body.read(min(self._size, self._limit))
        if self._size > self._limit:
            response.truncated = "length"
        elif self.error is not None:
            timed_out = self.error[0] == pycurl.E_OPERATION_TIMEDOUT
            response.truncated = "time" if timed_out else "disconnect"
        if layers := ",".join(response.header_values("Content-Encoding")):
            try:
                response.body, whole = encodings.decode(response.body, layers, self._limit)
            except encodings.EncodingError as error:
                if response.status < 300:
                    raise FetchFailure(str(error), "EncodingError") from None
                response.body, whole = b"", False  # the status still counts
            if not whole:
                response.truncated = response.truncated or "length"
        return response

    def _ends_with_connection(self) -> bool:
        """Return whether only the end of the connection can mark the end of the body."""
        head = self._head
        has_length = head.header("Content-Length") or head.header("Transfer-Encoding")
        return self._head_complete and head.version.startswith("HTTP/1") and not has_length

    def _on_connected(self, *_: object) -> int:
        """Start again. libcurl calls this before each request that it sends."""
        self.connected = True
        self._head, self._head_complete = Response(0), False
        return int(pycurl.PREREQFUNC_OK)

    def _on_header(self, data: bytes) -> None:
        if self._head_complete:
            return  # a trailer
        line = data.decode(errors="surrogateescape").rstrip("\r\n")
        if not self._head.status:
            if match := _STATUS_LINE.match(line):
                self._headers = []
                self._head = Response(int(match[2]), self._headers, b"", None, match[1], match[3])
        elif line:
            name, _, value = line.partition(":")
            self._headers.append((name.strip(), value.strip(" \t")))
        elif self._head.status < 200:
            self._head = Response(0)  # an interim response, such as 103
        else:
            self._on_head_complete()

    def _on_head_complete(self) -> None:
        self._head_complete = True
        if self.status < 300 or self.request.wants_error_body:
            self._limit = self.request.size_limit(self._head.header("Content-Type") or "")
        else:
            self._limit = _UNWANTED_BYTES
            if not (self._logs_in and self.status in _CHALLENGES):
                loop = self._done.get_loop()
                self._timer = loop.call_later(_UNWANTED_SECONDS, self._stop_waiting)

    def _on_body(self, data: bytes) -> int:
        self._body.write(data)
        self._size += len(data)
        return len(data) if self._size <= self._limit else 0  # 0 ends the transfer

    def _stop_waiting(self) -> None:
        if not self._done.done():
            self._done.set_exception(pycurl.error(pycurl.E_OPERATION_TIMEDOUT, ""))
