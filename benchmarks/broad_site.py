"""Serves thousands of small sites on loopback, some of them faulty, until standard input closes.

It prints its port and one that refuses connections. At the end it prints the least gap, in seconds,
between two requests to one host.
"""

import argparse
import asyncio
import datetime
import ipaddress
import math
import resource
import socket
import ssl
import sys
import time
from contextlib import suppress
from pathlib import Path

import uvloop

PAGES = 12
LATENCY_SECONDS = 0.15
SLOW_SECONDS = 15
GOOD, REFUSING, SILENT, SLOW = "good", "refusing", "silent", "slow"

_MENU = "".join(f'<li><a href="/{n}">Page {n}</a>' for n in range(PAGES))
_TEXT = "<p>" + "Some words to fill a paragraph of an ordinary size. " * 10


def address(host: int) -> str:
    return f"127.1.{host // 250}.{host % 250 + 1}"


def kind(host: int) -> str:
    """Return how a host behaves. One in twenty is faulty."""
    return (REFUSING, SILENT, SLOW)[host // 20 % 3] if host % 20 == 19 else GOOD


def title(host: int, page: int) -> str:
    return f"Page {page} of host {host}"


class Site:
    def __init__(self, host: int) -> None:
        self.host = host
        self.least_gap = math.inf
        self._asked_at = -math.inf

    def answer(self, path: str) -> tuple[float, bytes]:
        """Return the response's delay and bytes."""
        now = time.monotonic()
        self.least_gap, self._asked_at = min(self.least_gap, now - self._asked_at), now
        if path == "/robots.txt":
            delay, media_type, body = LATENCY_SECONDS, "text/plain", "User-agent: *\nDisallow: /x\n"
        else:
            delay = SLOW_SECONDS if kind(self.host) == SLOW else LATENCY_SECONDS
            media_type = "text/html"
            body = f"<title>{title(self.host, int(path[1:]))}</title><ul>{_MENU}</ul>{_TEXT * 5}"
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}"
        return delay, f"{head}\r\n\r\n{body}".encode()


class Connection(asyncio.Protocol):
    def __init__(self, site: Site) -> None:
        self._site = site
        self._received = b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._received.endswith(b"\r\n\r\n"):
            request, self._received = self._received, b""
            delay, response = self._site.answer(request.split(maxsplit=2)[1].decode())
            if kind(self._site.host) != SILENT:
                asyncio.get_running_loop().call_later(delay, self._send, response)

    def _send(self, response: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(response)


class Authority:
    """A certificate authority, whose certificate is `ca.pem` in the folder."""

    def __init__(self, folder: Path) -> None:
        from cryptography.hazmat.primitives.asymmetric import ec

        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        (folder / "ca.pem").write_bytes(self._certificate(None))

    def context(self, ip: str) -> ssl.SSLContext:
        from cryptography.hazmat.primitives import serialization as formats

        key = self._key.private_bytes(
            formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()
        )
        (path := self._folder / "site.pem").write_bytes(key + self._certificate(ip))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        return context

    def _certificate(self, ip: str | None) -> bytes:
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes, serialization

        now = datetime.datetime.now(datetime.UTC)
        extension = (
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(ip))])
            if ip
            else x509.BasicConstraints(ca=True, path_length=None)
        )
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=authority"),
            x509.Name.from_rfc4514_string(f"CN={ip or 'authority'}"),
            self._key.public_key(),
            x509.random_serial_number(),
            now - datetime.timedelta(days=1),
            now + datetime.timedelta(days=1),
        ).add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


async def serve(hosts: int, tls_folder: Path | None) -> None:
    loop = asyncio.get_running_loop()
    sites = {address(host): Site(host) for host in range(hosts)}
    authority = tls_folder and Authority(tls_folder)
    contexts = {ip: authority and authority.context(ip) for ip in sites}
    # One socket answers for every loopback address, and on no other interface.
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("", 0))
    listener.listen(4096)
    closed = socket.socket()  # bound and not listening, so it refuses connections
    closed.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    closed.bind(("", 0))

    async def open_connection(client: socket.socket) -> None:
        ip = client.getsockname()[0]
        with suppress(OSError):
            await loop.connect_accepted_socket(
                lambda: Connection(sites[ip]), client, ssl=contexts[ip]
            )

    async with asyncio.TaskGroup() as tasks:
        loop.add_reader(listener, lambda: tasks.create_task(open_connection(listener.accept()[0])))
        print(listener.getsockname()[1], closed.getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
        loop.remove_reader(listener)
    print(min(site.least_gap for site in sites.values()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int)
    parser.add_argument("--tls", type=Path, metavar="FOLDER", help="serve HTTPS; see ca.pem there")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(serve(options.hosts, options.tls))
