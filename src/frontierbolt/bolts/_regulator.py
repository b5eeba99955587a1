"""The bolt that makes the frontier hold back a host's URLs."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import grpc
from streamparse import Tuple

from frontierbolt.client.channel import open_async_channel
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.errors import UnstorableError
from frontierbolt.fetch.backoff import MAX_HOSTS
from frontierbolt.fetch.regulation import Block, Delay, Regulation
from frontierbolt.metrics import Metrics
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.regulator import RegulatorSettings
from frontierbolt.status.keys import DEFAULT_KEY, escape
from frontierbolt.status.metadata import coerce_metadata
from frontierbolt.storm.bolt import LoopBolt
from frontierbolt.text import well_formed

_DEADLINE_SECONDS = 10.0
_RETRY_SECONDS = 1.0
_PASSING_FAULTS = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class QueueRegulatorBolt(LoopBolt):
    """Pauses and paces the frontier's queues, from the status updater's `queue` stream.

    Group that stream on `key`. Every tuple is acked at once; an order that the frontier cannot take
    just now is kept until it can.
    """

    _role = "regulator"

    def _open(self, conf: dict[str, Any]) -> None:
        self._regulation = Regulation(RegulatorSettings.read(conf), self._on_ignored)
        frontier = FrontierSettings.read(conf)
        # Only a queue's own node acts on an order, and before 2.6 none passes one on.
        self._nodes = [
            _Node(frontier, address, self._metrics, self._warn) for address in frontier.addresses
        ]
        for node in self._nodes:
            self._spawn(node.run())
        self._metrics.gauge("unsent", lambda: sum(len(node.unsent) for node in self._nodes))

    def process(self, tup: Tuple) -> None:
        key = getattr(tup.values, "key", None)
        try:
            if not isinstance(key, str) or not key:  # an empty key would set every queue's delay
                raise UnstorableError(f"key is {key!r:.80}; expected a string")
            metadata = coerce_metadata(getattr(tup.values, "metadata", None))
        except UnstorableError as error:
            self._metrics.count("invalid")
            self._warn("invalid", "dropped a tuple from %r: %s", tup.component, error)
        else:
            if key != DEFAULT_KEY:  # that queue is shared by unrelated URLs
                for order in self._regulation.orders(key, metadata, time.time()):
                    for node in self._nodes:
                        node.submit(key, order)
        self.ack(tup)

    def _on_ignored(self, key: str, value: str) -> None:
        self._metrics.count("ignored")
        self._warn(key, "ignored the metadata %s: %.80r is not a positive number", key, value)


class _Node:
    """Sends one order at a time, so that an older one never overtakes its replacement."""

    def __init__(
        self, settings: FrontierSettings, address: str, metrics: Metrics, warn: Callable[..., None]
    ) -> None:
        self._address = address
        self._stub = rpc.URLFrontierStub(open_async_channel(settings, address))
        self._crawl_id = escape(settings.crawl_id_or_default)
        self._local = len(settings.addresses) > 1
        self._metrics = metrics
        self._warn = warn
        self._work = asyncio.Event()
        self.unsent: dict[tuple[str, type], Block | Delay] = {}

    def submit(self, key: str, order: Block | Delay) -> None:
        slot = key, type(order)
        if slot in self.unsent or len(self.unsent) < MAX_HOSTS:
            self.unsent[slot] = order
            self._work.set()
        else:
            self._metrics.count("dropped")  # the fetcher still keeps the pause by itself

    async def run(self) -> None:
        while await self._work.wait():
            slot, order = next(iter(self.unsent.items()))
            try:
                await self._send(escape(well_formed(slot[0])), order)
            except grpc.aio.AioRpcError as error:
                self._metrics.count("failed")
                code = error.code()
                self._warn("rpc", "%s did not take %r: %s", self._address, order, code.name)
                if code in _PASSING_FAULTS:
                    self.unsent[slot] = self.unsent.pop(slot)  # to the back of the line
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
            if self.unsent[slot] is order:
                del self.unsent[slot]
            if not self.unsent:
                self._work.clear()

    async def _send(self, key: str, order: Block | Delay) -> None:
        queue: dict[str, Any] = {"key": key, "crawlID": self._crawl_id, "local": self._local}
        if isinstance(order, Block):
            block = pb.BlockQueueParams(time=order.until, **queue)
            await self._stub.BlockQueueUntil(block, timeout=_DEADLINE_SECONDS)
            self._metrics.count("blocks")
        else:
            delay = pb.QueueDelayParams(delay_requestable=order.seconds, **queue)
            await self._stub.SetDelay(delay, timeout=_DEADLINE_SECONDS)
            self._metrics.count("delays")
