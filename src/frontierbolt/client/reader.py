"""Keeps the spout's buffer filled from GetURLs, ahead of need."""

import asyncio
import contextlib
import math
from collections.abc import Callable
from time import monotonic
from typing import NoReturn

import grpc

from frontierbolt.client.connection import Connection, Warn
from frontierbolt.client.leases import Lease, Leases, Queue, Request
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.metrics import Metrics
from frontierbolt.settings.frontier import DEFAULT_CRAWL_ID, FrontierSettings
from frontierbolt.settings.spout import SpoutSettings
from frontierbolt.status.keys import escape
from frontierbolt.status.metadata import POSTPONED

_DEADLINE_SECONDS = 30.0
_AUDIT_SECONDS = 2.0
_IDLE_GAP_SECONDS = 0.5


def lease_seconds(settings: SpoutSettings, tuple_timeout: float) -> int:
    """A tuple's tree can live for two timeouts. The third is for the buffer and for replays."""
    return settings.lease_seconds or math.ceil(3 * tuple_timeout + 10)


class FrontierReader:
    """Lives on one event loop, where `run` must be running. It starts inactive."""

    def __init__(
        self,
        frontier: FrontierSettings,
        address: str,
        settings: SpoutSettings,
        tuple_timeout: float,
        *,
        on_leased: Callable[[], None],
        warn: Warn,
        metrics: Metrics,
    ) -> None:
        self.leases = Leases(settings, metrics.counters)
        self.connection = Connection(frontier, address, warn, lambda: self._requesting)
        self.active = asyncio.Event()
        self.progress = asyncio.Event()  # set when more URLs may be wanted, or may have come due
        self._settings = settings
        self._crawl_id = None if frontier.crawl_id is None else escape(frontier.crawl_id_or_default)
        self._on_leased = on_leased
        self._warn = warn
        self._metrics = metrics
        self._requesting = False
        self._lease_seconds = lease_seconds(settings, tuple_timeout)
        # The frontier counts from the start of the current second, so grants up to one less.
        spare = self._lease_seconds - 1 - 2 * tuple_timeout
        self.lease_is_safe = spare >= 1
        self._usable_seconds = spare if self.lease_is_safe else self._lease_seconds / 2

    async def run(self) -> NoReturn:
        await self.connection.run(self._keep_leasing)

    async def _keep_leasing(self, channel: grpc.aio.Channel) -> NoReturn:
        stub = rpc.URLFrontierStub(channel)
        answered_at = monotonic()
        while True:
            await self.active.wait()
            self.progress.clear()
            await self._audit(stub)
            started = monotonic()
            overdue = started - answered_at >= self._settings.max_query_gap_ms / 1000
            requests = self.leases.requests(started, overdue=overdue)
            leased = sum([await self._lease(stub, request) for request in requests])
            if requests:
                answered_at = monotonic()
            if not leased:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_GAP_SECONDS):
                        await self.progress.wait()
            gap = self._settings.min_query_gap_ms / 1000 if requests else 0.01
            await asyncio.sleep(started + gap - monotonic())

    async def _audit(self, stub: "rpc.URLFrontierAsyncStub") -> None:
        """An ack does not say whether the page was fetched or put off, but the frontier does."""
        for _ in range(len(self.leases.unaudited)):
            lease = self.leases.unaudited[0]
            crawl_id, key = lease.queue
            request = pb.URLStatusRequest(url=lease.url, key=key, crawlID=crawl_id)
            try:
                stored = await stub.GetURLStatus(request, timeout=_AUDIT_SECONDS)
                postponed = POSTPONED in stored.known.info.metadata
            except grpc.aio.AioRpcError:  # an old or sharded frontier cannot say
                postponed = False
            self.leases.audited(postponed=postponed)

    async def _lease(self, stub: "rpc.URLFrontierAsyncStub", wanted: Request) -> int:
        if not self.active.is_set() or (request := self.leases.begin(wanted)) is None:
            return 0
        started, count = monotonic(), 0
        self._requesting = True
        self.connection.expect_answer()
        try:
            # No waiting for a connection: the lease must be timed from about when it is granted.
            async for info in stub.GetURLs(self._parameters(request), timeout=_DEADLINE_SECONDS):
                self.leases.offer(_lease_of(info, started + self._usable_seconds))
                count += 1
            self.connection.heard()
        except grpc.aio.AioRpcError as error:
            self._metrics.count("query.errors")
            problem = f"{error.code().name}: {error.details()!r}"
            self._warn("query", f"GetURLs at {self.connection.address} ended with {problem}")
        finally:
            self._requesting = False
            self.leases.end()
        self._metrics.count("queries")
        self._metrics.count("spout_query_time_msec", 1000 * (monotonic() - started))
        if count:
            self._on_leased()
        return count

    def _parameters(self, request: Request) -> pb.GetParams:
        parameters = pb.GetParams(
            max_urls_per_queue=request.urls_per_queue,
            max_queues=request.max_queues,
            delay_requestable=self._lease_seconds,
        )
        if request.queue is not None:
            parameters.crawlID, parameters.key = request.queue
        elif self._crawl_id is not None:
            parameters.crawlID = self._crawl_id
        else:
            parameters.anyCrawlID.SetInParent()
        return parameters


def _lease_of(info: pb.URLInfo, usable_until: float) -> Lease:
    crawl_id = info.crawlID if info.crawlID.strip() else DEFAULT_CRAWL_ID
    metadata = {name: list(entry.values) for name, entry in info.metadata.items()}
    return Lease(info.url, Queue(crawl_id, info.key), metadata, usable_until)
