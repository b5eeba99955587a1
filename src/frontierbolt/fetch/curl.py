"""The default transport: HTTP/1.1 and HTTP/2 through libcurl, directly or by a proxy."""

import asyncio
import math
import os
import re
import resource
import ssl
import tempfile
from pathlib import Path
from typing import Any

import pycurl

from frontierbolt.fetch import encodings
from frontierbolt.fetch.certificates import read_certificates
from frontierbolt.fetch.transport import (
    FetchFailure,
    ProxyUnreachable,
    Request,
    Response,
    SiteUnreachable,
)
from frontierbolt.settings.access import AccessSettings
from frontierbolt.status.outcome import Cause

_MAX_CONNECTIONS = 2000  # kept open; libcurl checks each idle one every second
_IDLE_SECONDS = 15
_IN_MEMORY_BYTES = 2**20  # a larger body waits in a temporary file until it is complete
_MAX_SECONDS = 86400  # for a request that has no deadline
# An unwanted body is read if it is small and prompt, because stopping closes the connection.
_UNWANTED_BYTES = 64 * 1024
_UNWANTED_SECONDS = 0.1

_STATUS_LINE = re.compile(r"(HTTP/[\d.]+)\s+(\d{3}) ?(.*)", re.IGNORECASE)
_E_HTTP2_STREAM = 92  # pycurl has no name for it
_DISCONNECTS = (pycurl.E_PARTIAL_FILE, pycurl.E_RECV_ERROR, pycurl.E_HTTP2, _E_HTTP2_STREAM)
_NOT_CONNECTED = (pycurl.E_COULDNT_CONNECT, pycurl.E_SSL_CONNECT_ERROR)
_PROXY_LOGIN = "the proxy wants a user and password, or refused the ones given (HTTP 407)"


class CurlTransport:
    """Sends requests with libcurl. It must be used and closed in one event loop.

    Without a proxy, it connects only to a request's `addresses`.
    """

    def __init__(self, settings: AccessSettings) -> None:
        self._proxy = settings.proxy
        self._options: dict[int, Any] = {
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.NOSIGNAL: True,
            pycurl.MAXAGE_CONN: _IDLE_SECONDS,
            # Setting these two stops libcurl from reading `*_proxy` in the environment.
            pycurl.PROXY: self._proxy.url if self._proxy else "",
            pycurl.NOPROXY: "",
        }
        if self._proxy and self._proxy.user:
            self._options[pycurl.PROXYUSERNAME] = self._proxy.user.encode()
            self._options[pycurl.PROXYPASSWORD] = self._proxy.password.encode()
        self._ca_bundle = tempfile.TemporaryFile()  # noqa: SIM115 - closed in `close`
        self._trust(settings.ca_file)
        self._idle_handles: list[pycurl.Curl] = []
        self._multi = pycurl.AsyncCurlMulti()
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        connections = _MAX_CONNECTIONS if open_files < 0 else min(open_files // 2, _MAX_CONNECTIONS)
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._multi.setopt(pycurl.M_MAX_TOTAL_CONNECTIONS, connections)

    async def close(self) -> None:
        await self._multi.aclose()
        self._ca_bundle.close()

    async def send(self, request: Request) -> Response:
        if not request.addresses and not self._proxy:
            raise SiteUnreachable("the host's name was not found", "Unknown host")
        handle = self._idle_handles.pop() if self._idle_handles else self._new_handle()
        headers = request.headers | {"Accept-Encoding": encodings.ACCEPTED}
        self._configure(handle, request, headers)
        transfer = _Transfer(request, handle, self._multi.add_handle(handle))
        try:
            await transfer.finished()
            if failure := self._failure(transfer, handle):
                raise failure
            return transfer.response(headers)
        finally:
            if transfer.succeeded and request.method == "GET" and request.body is None:
                self._idle_handles.append(handle)
            else:
                handle.close()
            transfer.release()

    def _trust(self, ca_file: str) -> None:
        """Trust the system's authorities and those in `ca_file`.

        They are joined into one file, because libcurl caches a file but not a folder or bytes.
        """
        system = ssl.get_default_verify_paths()
        parts = [Path(system.cafile).read_bytes()] if system.cafile else []
        parts += [read_certificates(ca_file)] if ca_file else []
        self._ca_bundle.write(b"\n".join(parts))
        self._ca_bundle.flush()
        bundle = f"/dev/fd/{self._ca_bundle.fileno()}" if parts else None
        needs_folder = not system.cafile or system.openssl_capath_env in os.environ
        folder = system.capath if needs_folder else None
        self._options |= {pycurl.CAINFO: bundle, pycurl.PROXY_CAINFO: bundle}
        self._options |= {pycurl.CAPATH: folder, pycurl.PROXY_CAPATH: folder}

    def _new_handle(self) -> pycurl.Curl:
        handle = pycurl.Curl()
        for option, value in self._options.items():
            handle.setopt(option, value)
        return handle

    def _configure(self, handle: pycurl.Curl, request: Request, headers: dict[str, str]) -> None:
        seconds = max(min(request.seconds_left, _MAX_SECONDS), 0.002)
        _, _, authority, path = request.url.split("/", 3)
        handle.setopt(pycurl.URL, request.url.encode())
        # libcurl would put the path's escapes in upper case, and some servers mind.
        target = request.url if self._proxy and self._proxy.forwards(request.url) else f"/{path}"
        handle.setopt(pycurl.REQUEST_TARGET, target.encode())
        handle.setopt(pycurl.TIMEOUT_MS, int(seconds * 1000))
        handle.setopt(pycurl.CONNECTTIMEOUT_MS, int(seconds * 500))
        # To libcurl, `Name;` is a header with no value, and `Name:` removes one of its own.
        lines = [f"{name}: {value}" if value else f"{name};" for name, value in headers.items()]
        lines += ["Accept:"] * ("Accept" not in headers) + ["Expect:"]
        handle.setopt(pycurl.HTTPHEADER, [line.encode(errors="surrogateescape") for line in lines])
        if request.body is not None:
            handle.setopt(pycurl.COPYPOSTFIELDS, request.body)
        if request.method != "GET" or request.body is not None:
            handle.setopt(pycurl.CUSTOMREQUEST, request.method)
            if request.method == "HEAD":
                handle.setopt(pycurl.NOBODY, True)
        if not self._proxy:
            # An alias stands for exactly these addresses. libcurl then tries each of them, and
            # reuses only a connection that was opened for the same ones.
            addresses = ",".join(f"[{a}]" if ":" in a else a for a in request.addresses)
            alias = f"{abs(hash(addresses))}.invalid"
            default_port = "443" if request.url.startswith("https") else "80"
            port = authority.rpartition("]")[2].partition(":")[2] or default_port
            handle.setopt(pycurl.CONNECT_TO, [f"::{alias}:"])
            handle.setopt(pycurl.RESOLVE, [f"+{alias}:{port}:{addresses}"])
            handle.setopt(pycurl.DNS_CACHE_TIMEOUT, math.ceil(seconds) + 1)
        self._ca_bundle.seek(0)  # on macOS, opening /dev/fd/N continues from the same offset

    def _failure(self, transfer: "_Transfer", handle: pycurl.Curl) -> Exception | None:
        """Return the exception for a transfer that has no usable response."""
        if self._proxy and 407 in (transfer.status, handle.getinfo(pycurl.HTTP_CONNECTCODE)):
            return ProxyUnreachable(_PROXY_LOGIN, cause=Cause.PROXY_LOGIN)
        if transfer.error is None or transfer.has_partial_response():
            return None
        code, message = transfer.error
        if code == pycurl.E_URL_MALFORMAT:
            return FetchFailure(message, "Malformed URL", cause=Cause.MALFORMED_URL)
        if not transfer.connected or code in _NOT_CONNECTED:
            reason = _connection_error(code, message, handle.getinfo(pycurl.OS_ERRNO))
            if code == pycurl.E_PEER_FAILED_VERIFICATION:
                return SiteUnreachable(reason, cause=Cause.CERTIFICATE)
            if self._proxy:
                reason = f"no connection through the proxy: {reason}"
                if not _proxy_tried_site(handle, message):
                    return ProxyUnreachable(reason)
            return SiteUnreachable(reason)
        if code == pycurl.E_OPERATION_TIMEDOUT:
            return TimeoutError()
        closed = not transfer.status and code in (pycurl.E_GOT_NOTHING, pycurl.E_RECV_ERROR)
        if closed and self._proxy and self._proxy.forwards(transfer.request.url):
            return ProxyUnreachable("the proxy closed the connection without a response")
        return FetchFailure(message, pycurl.easy_strerror(code))


class _Transfer:
    """Collects one response from libcurl's callbacks."""

    def __init__(self, request: Request, handle: pycurl.Curl, done: asyncio.Future[Any]) -> None:
        self.request = request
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
            self.succeeded = True
        except pycurl.error as error:
            code, message = error.args
            # Many servers close a TLS connection without announcing it, and browsers accept that.
            if not (self._ends_with_connection() and "EOF" in message.upper()):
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
        if self.status >= 400 or self._head.location:
            return True
        stopped = self._size > self._limit or self.error[0] in _DISCONNECTS
        return self._head_complete and (self.status >= 300 or (stopped and self._size > 0))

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
        self.connected = True
        return int(pycurl.PREREQFUNC_OK)

    def _on_header(self, data: bytes) -> None:
        if not self.connected or self._head_complete:
            return  # a proxy's answer to CONNECT, or a trailer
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
            self._timer = self._done.get_loop().call_later(_UNWANTED_SECONDS, self._stop_waiting)

    def _on_body(self, data: bytes) -> int:
        self._body.write(data)
        self._size += len(data)
        return len(data) if self._size <= self._limit else 0  # 0 ends the transfer

    def _stop_waiting(self) -> None:
        if not self._done.done():
            self._done.set_exception(pycurl.error(pycurl.E_OPERATION_TIMEDOUT, ""))


def _proxy_tried_site(handle: pycurl.Curl, message: str) -> bool:
    """Return whether the proxy accepted the request, so that a failure is the site's."""
    answer = handle.getinfo(pycurl.HTTP_CONNECTCODE)
    return bool(answer == 200 or answer >= 500 or "complete SOCKS" in message)


def _connection_error(code: int, message: str, errno: int) -> str:
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return "connection timed out"
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        return f"bad certificate ({message.rpartition(': ')[2]})"
    return os.strerror(errno).lower() if errno and code == pycurl.E_COULDNT_CONNECT else message
