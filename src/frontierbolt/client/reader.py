"""Keeps the spout's buffer filled by calling GetURLs before it runs empty."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from time import monotonic
from typing import NoReturn

import grpc

from frontierbolt.client import bulk
from frontierbolt.client.admin import REPORTS_CRAWL_ID
from frontierbolt.client.connection import Connection, Warn
from frontierbolt.client.deadlines import deadline
from frontierbolt.client.leases import Lease, LeaseRequest, Leases, QueueId
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.errors import SettingsError
from frontierbolt.metrics import Metrics
from frontierbolt.settings.frontier import DEFAULT_CRAWL_ID, FrontierSettings
from frontierbolt.status.keys import escape
from frontierbolt.status.metadata import POSTPONED

_DEADLINE_SECONDS = 30.0
_STATUS_SECONDS = 2.0
_IDLE_GAP_SECONDS = 0.5
_NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class FrontierReader:
    """Fills `leases` while `run` is running and `active` is set. Use it from one event loop."""

    def __init__(
        self,
        frontier: FrontierSettings,
        address: str,
        leases: Leases,
        *,
        on_leased: Callable[[], None],
        warn: Warn,
        metrics: Metrics,
    ) -> None:
        self.connection = Connection(frontier, address, warn, lambda: self._requesting)
        self.active = asyncio.Event()
        self.progress = asyncio.Event()  # set when more URLs may be wanted, or may have come due
        self._frontier = frontier
        self._leases = leases
        self._crawl_id = None if frontier.crawl_id is None else escape(frontier.crawl_id_or_default)
        self._on_leased = on_leased
        self._warn = warn
        self._metrics = metrics
        self._requesting = False
        self._nodes_checked = False
        self._has_bulk = True  # until the frontier refuses the call

    async def run(self) -> NoReturn:
        try:
            await self.connection.run(self._keep_leasing)
        except* SettingsError as errors:
            raise errors.exceptions[0] from None  # a group would be reported with a traceback

    async def _keep_leasing(self, channel: grpc.aio.Channel) -> NoReturn:
        stub = rpc.URLFrontierStub(channel)
        answered_at = monotonic()
        while True:
            await self.active.wait()
            self.progress.clear()
            await self._check_postponed(stub)
            started = monotonic()
            requests = self._leases.requests(started, answered_at=answered_at)
            leased = sum([await self._lease(channel, stub, request) for request in requests])
            if requests:
                answered_at = monotonic()
            if not leased:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_GAP_SECONDS):
                        await self.progress.wait()
            gap = self._leases.query_gap_seconds if requests else 0.01
            await asyncio.sleep(started + gap - monotonic())

    async def _check_postponed(self, stub: "rpc.URLFrontierAsyncStub") -> None:
        """Ask the frontier which acked URLs were postponed. Those do not count as pages."""
        timed_out = False  # after one timeout, do not wait for each of the others as well
        for _ in range(len(self._leases.unchecked)):
            lease = self._leases.unchecked[0]
            crawl_id, key = lease.queue
            request = pb.URLStatusRequest(url=lease.url, key=key, crawlID=crawl_id)
            postponed = False
            try:
                if not timed_out:
                    async with deadline(_STATUS_SECONDS) as timeout:
                        stored = await stub.GetURLStatus(request, timeout=timeout)
                    postponed = POSTPONED in stored.known.info.metadata
            except grpc.aio.AioRpcError as error:  # an old or sharded frontier lacks the call
                timed_out = error.code() is grpc.StatusCode.DEADLINE_EXCEEDED
            self._leases.checked(postponed=postponed)

    async def _check_nodes(self, stub: "rpc.URLFrontierAsyncStub") -> None:
        """Raise `SettingsError` if the frontier has a node that no spout reads."""
        try:
            async with deadline(_DEADLINE_SECONDS) as timeout:
                nodes = await stub.ListNodes(pb.Empty(), timeout=timeout)
            self._frontier.require_nodes(nodes.values)
        except grpc.aio.AioRpcError as error:
            if error.code() in _NO_ANSWER:
                raise
        self._nodes_checked = True

    async def _lease(
        self, channel: grpc.aio.Channel, stub: "rpc.URLFrontierAsyncStub", wanted: LeaseRequest
    ) -> int:
        if not self.active.is_set() or (request := self._leases.begin(wanted)) is None:
            return 0
        started, count = monotonic(), 0
        self._requesting = True
        self.connection.expect_answer()
        try:
            if not self._nodes_checked:
                await self._check_nodes(stub)
            # Do not wait for a connection, since the lease is timed from the start of this call.
            async with deadline(_DEADLINE_SECONDS):
                async for info in self._get_urls(channel, stub, self._parameters(request)):
                    if info.crawlID != REPORTS_CRAWL_ID:  # they are due on a sharded frontier
                        self._leases.offer(_lease_of(info, started + self._leases.usable_seconds))
                        count += 1
            self.connection.heard()
        except grpc.aio.AioRpcError as error:
            self._metrics.count("query.errors")
            problem = f"{error.code().name}: {error.details()!r}"
            self._warn("query", f"GetURLs at {self.connection.address} ended with {problem}")
        finally:
            self._requesting = False
            self._leases.end()
        self._metrics.count("queries")
        self._metrics.count("spout_query_time_msec", 1000 * (monotonic() - started))
        if count:
            self._on_leased()
        return count

    async def _get_urls(
        self, channel: grpc.aio.Channel, stub: "rpc.URLFrontierAsyncStub", request: pb.GetParams
    ) -> AsyncIterator[pb.URLInfo]:
        if self._has_bulk:
            encode = pb.GetParams.SerializeToString
            call = channel.unary_stream(bulk.method("GetURLs"), encode, bulk.decode_messages)
            try:
                async for messages in call(request, timeout=_DEADLINE_SECONDS):
                    for message in messages:
                        yield pb.URLInfo.FromString(message)
                return
            except grpc.aio.AioRpcError as error:
                if error.code() in _NO_ANSWER:
                    raise
                self._has_bulk = False
        async for info in stub.GetURLs(request, timeout=_DEADLINE_SECONDS):
            yield info

    def _parameters(self, request: LeaseRequest) -> pb.GetParams:
        parameters = pb.GetParams(
            max_urls_per_queue=request.urls_per_queue,
            max_queues=request.max_queues,
            delay_requestable=self._leases.lease_seconds,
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
    return Lease(info.url, QueueId(crawl_id, info.key), metadata, usable_until)
