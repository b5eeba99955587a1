"""An HTTP proxy and a SOCKS5 proxy that reach only the loopback servers that they are given."""

import select
import socket
import socketserver
from base64 import b64encode
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from support.digest import is_digest_of
from support.servers import reply
from support.sites import Server


class Proxy(Server):
    """`sites` maps each `host:port` that it knows to a server. `requests` logs its input.

    In place of a server, a number is a refusal: an HTTP status, or a SOCKS reply code.
    """

    def __init__(self, sites, login=None, socks=False, challenge="Basic", **options):
        self.sites, self.login, self.challenge = sites, login, challenge
        super().__init__(_Socks if socks else _Http, **options)
        self.address = self.url.removeprefix("http://")


class _Http(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if site := self._admit(self.path):
            self.wfile.write(b"HTTP/1.1 200 Connected\r\nX-From: proxy\r\n\r\n")
            _relay(self.connection, site)

    def do_GET(self):
        url = urlsplit(self.path)
        if site := self._admit(url.netloc if url.port else f"{url.netloc}:80"):
            del self.headers["Proxy-Authorization"]
            lines = [f"GET {url.path} HTTP/1.1", "Connection: close"]
            lines += [f"{name}: {value}" for name, value in self.headers.items()]
            _relay(self.connection, site, "\r\n".join([*lines, "", ""]).encode(), one_way=True)

    def _admit(self, address):
        server = self.server
        server.requests.append((self.requestline, dict(self.headers)))
        expected = server.login and f"Basic {b64encode(server.login.encode()).decode()}"
        given = self.headers["Proxy-Authorization"]
        if server.challenge == "Basic":
            is_admitted = given == expected
        else:
            is_admitted = is_digest_of(server.login, self.command, given)
        if not is_admitted:
            self.wfile.write(reply(407, Proxy_Authenticate=server.challenge, Connection="close"))
        elif isinstance(site := server.sites.get(address, 502), int):
            self.wfile.write(reply(site, Connection="close"))
        else:
            return site
        return None


class _Socks(socketserver.StreamRequestHandler):
    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        host = self.rfile.read(self.rfile.read(5)[4]).decode()
        address = f"{host}:{int.from_bytes(self.rfile.read(2))}"
        self.server.requests.append((address, {}))
        site = self.server.sites[address]
        code = site if isinstance(site, int) else 0
        self.wfile.write(bytes([5, code, 0, 1]) + bytes(6))
        if not code:
            _relay(self.connection, site)


def _relay(client, site, first=b"", one_way=False):
    with socket.create_connection(site.server_address) as upstream:
        upstream.sendall(first)
        other = {client: upstream, upstream: client}
        while True:
            source = select.select(list(other), [], [])[0][0]
            if not (data := source.recv(65536)) or (one_way and source is client):
                return
            other[source].sendall(data)
