"""The default transport: HTTP/1.1 and HTTP/2 through libcurl, directly or by a proxy."""

import base64
import contextlib
import math
import os
import resource
import ssl
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pycurl
from cachetools import LRUCache

from frontierbolt.fetch import encodings
from frontierbolt.fetch.certificates import read_certificates
from frontierbolt.fetch.proxies import ProxyLink
from frontierbolt.fetch.transfer import HTTP2_ERRORS, Transfer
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
_MAX_SECONDS = 86400  # for a request that has no deadline
_MAX_SITES = 10_000  # whose needs are remembered

_SUPPRESS_CONNECT_HEADERS = 265  # pycurl has no name for this option
_NOT_CONNECTED = (
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_SSL_CONNECT_ERROR,
    pycurl.E_PEER_FAILED_VERIFICATION,
)


class _Needs(NamedTuple):
    """How a request must differ from the usual one, as earlier requests have shown."""

    http1: bool = False
    digest: bool = False
    proxy_digest: bool = False


_USUAL = _Needs()


class CurlTransport:
    """Sends requests with libcurl. It must be used and closed in one event loop.

    Without a proxy, it connects only to a request's `addresses`.
    """

    def __init__(self, settings: AccessSettings) -> None:
        self._proxy = settings.proxy
        self._link = ProxyLink(self._proxy) if self._proxy else None
        self._needs: LRUCache[str, _Needs] = LRUCache(_MAX_SITES)
        self._options: dict[int, Any] = {
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.NOSIGNAL: True,
            pycurl.HTTP_VERSION: _http_version(settings.http_versions),
            _SUPPRESS_CONNECT_HEADERS: True,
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
        site = "/".join(request.url.split("/", 3)[:3])
        while True:  # each repeat meets one more need
            needs = self._needs_of(site)
            handle = self._idle_handles.pop() if self._idle_handles else self._new_handle()
            headers = request.headers | {"Accept-Encoding": encodings.ACCEPTED}
            self._configure(handle, request, headers, needs)
            done = self._multi.add_handle(handle)
            transfer = Transfer(request, handle, done, logs_in=needs.digest or needs.proxy_digest)
            try:
                await transfer.finished()
                failure = self._failure(transfer, handle)
                if self._learn(site, needs, transfer, handle, failure):
                    continue
                if failure:
                    raise failure
                return transfer.response(headers)
            finally:
                is_plain = needs == _USUAL and request.method == "GET" and request.body is None
                if transfer.succeeded and is_plain:
                    self._idle_handles.append(handle)
                else:
                    handle.close()  # with any login that it holds
                transfer.release()

    def _needs_of(self, site: str) -> _Needs:
        needs = self._needs.get(site, _USUAL)
        return (
            needs._replace(proxy_digest=True) if self._link and self._link.wants_digest else needs
        )

    def _learn(
        self,
        site: str,
        met: _Needs,
        transfer: Transfer,
        handle: pycurl.Curl,
        failure: Exception | None,
    ) -> bool:
        """Remember a need that the transfer did not meet. Return whether to send it again."""
        request = transfer.request
        if failure and transfer.error and transfer.error[0] in HTTP2_ERRORS:
            self._needs[site] = self._needs_of(site)._replace(http1=True)
            return not met.http1 and request.method in ("GET", "HEAD")
        if isinstance(failure, ProxyUnreachable) and failure.cause is Cause.PROXY_LOGIN:
            return self._needs_of(site).proxy_digest and not met.proxy_digest
        if transfer.status == 401 and not met.digest and _basic_login(request):
            if not handle.getinfo(pycurl.HTTPAUTH_AVAIL) & pycurl.HTTPAUTH_DIGEST:
                return False
            self._needs[site] = self._needs_of(site)._replace(digest=True)
            return True
        return False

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

    def _configure(
        self, handle: pycurl.Curl, request: Request, headers: dict[str, str], needs: _Needs
    ) -> None:
        seconds = max(min(request.seconds_left, _MAX_SECONDS), 0.002)
        _, _, authority, path = request.url.split("/", 3)
        handle.setopt(pycurl.URL, request.url.encode())
        # libcurl would put the path's escapes in upper case, and some servers mind.
        target = request.url if self._proxy and self._proxy.forwards(request.url) else f"/{path}"
        handle.setopt(pycurl.REQUEST_TARGET, target.encode())
        handle.setopt(pycurl.TIMEOUT_MS, int(seconds * 1000))
        handle.setopt(pycurl.CONNECTTIMEOUT_MS, int(seconds * 500))
        if needs.http1:
            handle.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        if needs.proxy_digest:
            handle.setopt(pycurl.PROXYAUTH, pycurl.HTTPAUTH_DIGEST)
        if needs.digest and (login := _basic_login(request)):
            # Other parts of the site may want Basic. libcurl asks first, and prefers Digest.
            handle.setopt(pycurl.HTTPAUTH, pycurl.HTTPAUTH_DIGEST | pycurl.HTTPAUTH_BASIC)
            user, _, password = login.partition(b":")
            handle.setopt(pycurl.USERNAME, user)
            handle.setopt(pycurl.PASSWORD, password)
            headers = {name: v for name, v in headers.items() if name.lower() != "authorization"}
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

    def _failure(self, transfer: Transfer, handle: pycurl.Curl) -> Exception | None:
        """Return the exception for a transfer that has no usable response."""
        link, url = self._link, transfer.request.url
        if link and (refusal := link.refused_login(handle, url)):
            return refusal
        if transfer.error is None or transfer.has_partial_response():
            if link:
                link.is_working = True
            return None
        code, message = transfer.error
        if code == pycurl.E_URL_MALFORMAT:
            return FetchFailure(message, "Malformed URL", cause=Cause.MALFORMED_URL)
        is_refused = link and handle.getinfo(pycurl.HTTP_CONNECTCODE) >= 300
        if not transfer.connected or code in _NOT_CONNECTED or is_refused:
            reason = _connection_error(code, message, handle.getinfo(pycurl.OS_ERRNO))
            if link:
                return link.outage(handle, code, reason)
            is_untrusted = code == pycurl.E_PEER_FAILED_VERIFICATION
            return SiteUnreachable(reason, cause=Cause.CERTIFICATE if is_untrusted else None)
        if code == pycurl.E_OPERATION_TIMEDOUT:
            return TimeoutError()
        closed = not transfer.status and code in (pycurl.E_GOT_NOTHING, pycurl.E_RECV_ERROR)
        if closed and link and link.proxy.forwards(url) and not link.is_working:
            return ProxyUnreachable("the proxy closed the connection without a response")
        return FetchFailure(message, pycurl.easy_strerror(code))


def _basic_login(request: Request) -> bytes | None:
    """Return the `user:password` that the request carries. So Digest goes only where Basic may."""
    for name, value in request.headers.items():
        if name.lower() == "authorization" and value.startswith("Basic "):
            with contextlib.suppress(ValueError):
                login = base64.b64decode(value.removeprefix("Basic "))
                return None if b"\0" in login else login
    return None


def _http_version(versions: tuple[str, ...]) -> int:
    if versions == ("h2c",):
        return int(pycurl.CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)
    if versions == ("http/1.0",):
        return int(pycurl.CURL_HTTP_VERSION_1_0)
    allows_h2 = not versions or "h2" in versions
    return int(pycurl.CURL_HTTP_VERSION_2TLS if allows_h2 else pycurl.CURL_HTTP_VERSION_1_1)


def _connection_error(code: int, message: str, errno: int) -> str:
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return "connection timed out"
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        return f"bad certificate ({message.rpartition(': ')[2]})"
    return os.strerror(errno).lower() if errno and code == pycurl.E_COULDNT_CONNECT else message
