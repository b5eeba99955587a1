"""Sends the regulator's commands to one node of the frontier."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc

from frontierbolt.client.connection import Connection
from frontierbolt.client.deadlines import deadline
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.fetch.backoff import MAX_HOSTS
from frontierbolt.fetch.regulation import Block, Delay
from frontierbolt.metrics import Metrics
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.status.keys import escape
from frontierbolt.text import well_formed

_DEADLINE_SECONDS = 10.0
_RETRY_SECONDS = 1.0
_RETRIED_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class CommandSender:
    """Sends one command at a time, so that an older one never arrives after a newer one."""

    def __init__(
        self, settings: FrontierSettings, address: str, metrics: Metrics, warn: Callable[..., None]
    ) -> None:
        self.connection = Connection(settings, address, warn, lambda: bool(self.unsent))
        self._address = address
        self._crawl_id = escape(settings.crawl_id_or_default)
        self._local = len(settings.addresses) > 1
        self._metrics = metrics
        self._warn = warn
        self._work = asyncio.Event()
        self.unsent: dict[tuple[str, type], Block | Delay] = {}

    def submit(self, key: str, command: Block | Delay) -> None:
        slot = key, type(command)
        if slot in self.unsent or len(self.unsent) < MAX_HOSTS:
            self.unsent[slot] = command
            self._work.set()
        else:
            self._metrics.count("dropped")  # the fetcher still pauses the host

    async def run(self) -> None:
        await self.connection.run(self._keep_sending)

    async def _keep_sending(self, channel: grpc.aio.Channel) -> None:
        stub = rpc.URLFrontierStub(channel)
        while await self._work.wait():
            slot, command = next(iter(self.unsent.items()))
            self.connection.expect_answer()
            try:
                async with deadline(_DEADLINE_SECONDS):
                    await self._send(stub, escape(well_formed(slot[0])), command)
            except grpc.aio.AioRpcError as error:
                self._metrics.count("failed")
                code = error.code()
                self._warn("rpc", "%s did not accept %r: %s", self._address, command, code.name)
                if code in _RETRIED_CODES:
                    self.unsent[slot] = self.unsent.pop(slot)  # retry it after the others
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
            self.connection.heard()
            if self.unsent[slot] is command:
                del self.unsent[slot]
            if not self.unsent:
                self._work.clear()

    async def _send(
        self, stub: "rpc.URLFrontierAsyncStub", key: str, command: Block | Delay
    ) -> None:
        queue: dict[str, Any] = {"key": key, "crawlID": self._crawl_id, "local": self._local}
        if isinstance(command, Block):
            block = pb.BlockQueueParams(time=command.until, **queue)
            await stub.BlockQueueUntil(block, timeout=_DEADLINE_SECONDS)
            self._metrics.count("blocks")
        else:
            delay = pb.QueueDelayParams(delay_requestable=command.seconds, **queue)
            await stub.SetDelay(delay, timeout=_DEADLINE_SECONDS)
            self._metrics.count("delays")
