"""Runs the embedded frontier on threads of this process."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

import grpc
import uvloop

from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.embedded.bulk_service import BulkService
from frontierbolt.embedded.service import FrontierService
from frontierbolt.embedded.store import UrlStore
from frontierbolt.embedded.worker import OpenStore, StoreWorker
from frontierbolt.errors import FrontierboltError

DEFAULT_QUEUE_DELAY_SECONDS = 1.0  # the reference server's


class EmbeddedFrontier:
    """Serves the database at `path`, which is created if needed, from `start` to `stop`.

    Port 0 picks a free port, which is kept across restarts.
    `queue_delay` is the default for the seconds between two servings of a queue.
    """

    def __init__(
        self,
        path: Path | str,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        queue_delay: float = DEFAULT_QUEUE_DELAY_SECONDS,
        open_store: OpenStore = UrlStore,
    ) -> None:
        self.path = Path(path)
        self.host = host.strip("[]")
        self.port = port
        self._queue_delay = queue_delay
        self._open_store = open_store
        self._thread: threading.Thread | None = None

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Return once clients can connect, or raise a `FrontierboltError` that says why not."""
        started: Future[None] = Future()

        def run() -> None:
            try:
                uvloop.run(self._serve(started))
            except BaseException as error:
                if started.done():
                    raise
                started.set_exception(error)

        thread = threading.Thread(target=run, name="frontier", daemon=True)
        thread.start()
        started.result()
        self._thread = thread
        return self

    def stop(self) -> None:
        """End every call, and close the database. Writes that were acked are on the disk."""
        thread, self._thread = self._thread, None
        if thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            thread.join()

    def clear_leases(self) -> None:
        """Make all leased URLs available again. Call this after the spout has died."""
        asyncio.run_coroutine_threadsafe(
            self._worker.run(UrlStore.clear_leases), self._loop
        ).result()

    async def _serve(self, started: Future[None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._stopping = asyncio.Event()
        async with StoreWorker.open(self.path, self._queue_delay, self._open_store) as self._worker:
            # By default gRPC shares a port that is taken, and two frontiers would split the calls.
            server = grpc.aio.server(options=[("grpc.so_reuseport", 0)])
            self._listen(server)
            # The generated base class cannot describe handlers that write to their context.
            service: Any = FrontierService(self._worker, self.address)
            rpc.add_URLFrontierServicer_to_server(service, server)
            server.add_generic_rpc_handlers([BulkService(service).handler()])
            await server.start()
            started.set_result(None)
            await self._stopping.wait()
            await server.stop(grace=None)

    def _listen(self, server: grpc.aio.Server) -> None:
        try:
            # gRPC does not say why binding failed, so try a plain socket first.
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            with socket.socket(family) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((self.host, self.port))
            self.port = server.add_insecure_port(self.address)
        except (OSError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise FrontierboltError(f"cannot listen on {self.address}: {reason}") from error
