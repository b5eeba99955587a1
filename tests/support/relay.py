"""A TCP relay to a loopback port, which can go mute and counts the client's HTTP/2 pings."""

import contextlib
import socket
import threading

PING_HEADER = bytes([0, 0, 8, 6, 0, 0, 0, 0, 0])  # length 8, type PING, no ACK flag, stream 0


class Relay:
    def __init__(self, target):
        host, port = target.split(":")
        self._target = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._dead = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = 0
        self.pings = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def mute(self):
        """Pass nothing on, and close nothing."""
        self._flowing.clear()

    def recover(self, *, old_connections):
        """Without old connections it is like a NAT that forgot them: they stay mute for ever."""
        if not old_connections:
            self._dead.update(self._sockets)
        self._flowing.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._flowing.set()
        for each in [self._listener, *self._sockets]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                for arguments in (client, server, True), (server, client, False):
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, source, sink, from_client):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._flowing.wait()
                if from_client:
                    self.pings += data.count(PING_HEADER)
                if source not in self._dead:
                    sink.sendall(data)
            if source not in self._dead:
                sink.shutdown(socket.SHUT_WR)
