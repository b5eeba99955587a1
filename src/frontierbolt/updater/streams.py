"""Runs the writer on gRPC streams and timers. The bolt and `inject` both use it."""

import asyncio
import contextlib
import math
import secrets
from collections.abc import Callable
from time import monotonic
from typing import Generic, NoReturn

import grpc

from frontierbolt.client import bulk
from frontierbolt.client.connection import Connection, Warn
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.metrics import Metrics
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.updater import wire
from frontierbolt.updater.core import Token, Writer
from frontierbolt.updater.model import Lane, Limits, Verdict
from frontierbolt.updater.outbox import Write

_Call = grpc.aio.StreamStreamCall[bytes, list[bulk.Answer]]

_SHORTEST_TIMER_SECONDS = 0.001
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0
_PROBLEMS = {
    "write.refused": "the frontier answered FAIL for {!r:.200}",
    "write.expired": "the frontier did not answer in time for {!r:.200}",
    "write.interrupted": "a stream to the frontier ended before the answer for {!r:.200}",
    "write.skipped": "the frontier skipped the status of {!r:.200}: is its queue being deleted?",
    "ack.unexpected": "the frontier answered {!r:.80}, which is late, repeated or was never sent",
    "ack.malformed": "the frontier's answer to {!r:.80} has the wrong number of statuses",
}


class FrontierWriter(Generic[Token]):
    """Connects a `Writer` to the frontier. It lives on one event loop, with `run` running.

    Call `step_soon` after giving `core` any input. `on_step` is called after each step, which is
    when `core.accepts_input` may have become true.
    """

    def __init__(
        self,
        settings: FrontierSettings,
        address: str,
        limits: Limits,
        *,
        settle: Callable[[Token, Verdict], None],
        on_step: Callable[[], None],
        warn: Warn,
        metrics: Metrics,
    ) -> None:
        # A sharded 2.5 matches answers by ID across all its clients, so IDs must not collide.
        id_prefix = f"{secrets.token_hex(6)}-"
        core = Writer(limits, settle, self._report, metrics.counters, monotonic, id_prefix)
        self.core = core
        self.connection = Connection(settings, address, warn, core.outbox.awaits_frontier)
        self._on_step = on_step
        self._warn = warn
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._has_frame = {lane: asyncio.Event() for lane in Lane}
        self._answers = dict.fromkeys(Lane, 0)
        self._arrived: dict[Lane, list[bulk.Answer]] = {lane: [] for lane in Lane}
        self._give_up_at = dict.fromkeys(Lane, math.inf)  # on a stream that has not answered
        self._stuck_at = dict.fromkeys(Lane, math.inf)  # if the write in progress has not returned
        self._ack_timeout = limits.ack_timeout_seconds
        self._step_scheduled = False
        self._timer: asyncio.Handle | None = None
        self._timer_at = math.inf
        metrics.gauge("window.urls", lambda: core.in_flight)
        metrics.gauge("window.bytes", lambda: core.held_bytes)
        metrics.gauge("window.tuples", lambda: core.waiting_jobs)
        metrics.gauge("cache.size", lambda: len(core.cache))
        metrics.gauge("frontier_up", lambda: self.connection.trouble is None)

    def step_soon(self) -> None:
        """Schedule one step for all the events until then. The core says how long it may wait."""
        if not self._step_scheduled:
            self._step_scheduled = True
            if (slack := self.core.slack_seconds) >= _SHORTEST_TIMER_SECONDS:
                self._loop.call_later(slack, self._step)
            else:
                self._loop.call_soon(self._step)

    async def run(self) -> NoReturn:
        await self.connection.run(self._keep_streams)

    def _step(self) -> None:
        self._step_scheduled = False
        core = self.core
        for lane in self._arrived:
            self._pass_answers(lane)
        core.step()
        for lane, has_frame in self._has_frame.items():
            if core.has_frame(lane):
                has_frame.set()
        if core.outbox.awaits_frontier():
            self.connection.expect_answer()
        # A timer that is too early only costs a step, so it is never postponed.
        if (wake_at := core.wake_at) < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at = wake_at
            self._timer = self._loop.call_later(wake_at - monotonic(), self._on_timer)
        self._on_step()

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, math.inf
        self._step()

    def _report(self, problem: str, subject: str) -> None:
        self._metrics.count(problem)
        self._warn(problem, _PROBLEMS[problem].format(subject))

    async def _keep_streams(self, channel: grpc.aio.Channel) -> None:
        async with asyncio.TaskGroup() as tasks:
            for lane in Lane:
                tasks.create_task(self._keep_stream(channel, lane))

    async def _keep_stream(self, channel: grpc.aio.Channel, lane: Lane) -> None:
        """Open a stream whenever there is something to send and none is open."""
        pause = 0.0
        while lane is Lane.SINGLE or self.core.outbox.batching:
            await self._until_frame(lane)
            await channel.channel_ready()  # until then writes stay with the core, and can expire
            answers = self._answers[lane]
            try:
                await self._run_stream(channel, lane)
            finally:
                self.core.stream_ended(lane)
                self.step_soon()
            if self._answers[lane] > answers:
                pause = 0.0
            else:
                pause = min(max(2 * pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def _run_stream(self, channel: grpc.aio.Channel, lane: Lane) -> None:
        in_bulk = await bulk.is_offered(channel)
        call = _open_bulk(channel, lane) if in_bulk else _open(channel, lane)
        self.core.outbox.gather(lane, in_bulk)
        self._metrics.count("streams.opened")
        self._give_up_at[lane] = self._stuck_at[lane] = math.inf
        try:
            async with asyncio.TaskGroup() as tasks:
                sender = tasks.create_task(self._send(call, lane, in_bulk))
                receiver = tasks.create_task(self._receive(call, lane, in_bulk))
                watcher = tasks.create_task(self._until_stuck(lane))
                watcher.add_done_callback(lambda _: sender.cancel())
                receiver.add_done_callback(lambda _: watcher.cancel())
                sender.add_done_callback(lambda _: call.done() or receiver.cancel())
        finally:
            call.cancel()
            self._pass_answers(lane)
        code = await call.code()
        if lane is Lane.BATCH and not in_bulk and await _means_unimplemented(code, channel):
            self.core.outbox.fall_back()
            self._metrics.count("fallbacks")
            self._warn(
                "fallback",
                f"the frontier at {self.connection.address} has no PutDiscovered, being older "
                "than 2.6 or sharded: discovered URLs will be sent singly, which is slower",
            )
        else:
            ending = f"{code.name}: {await call.details()!r}"
            self._warn("stream", f"{lane.value} at {self.connection.address} ended with {ending}")

    async def _send(self, call: _Call, lane: Lane, in_bulk: bool) -> None:
        """Send messages until the stream ends, or has not answered for the ack timeout.

        A stream can fall silent on a working connection, for example behind a proxy.
        """
        with contextlib.suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            while True:
                await self._until_frame(lane)
                if call.done() or (now := monotonic()) >= self._give_up_at[lane]:
                    return
                messages = [_encode(lane, write) for write in self.core.take(lane)]
                self.step_soon()
                for frame in bulk.frames(messages) if in_bulk else messages:
                    self._give_up_at[lane] = min(self._give_up_at[lane], now + self._ack_timeout)
                    self._stuck_at[lane] = monotonic() + self._ack_timeout
                    await call.write(frame)
                    self._stuck_at[lane] = math.inf

    async def _until_stuck(self, lane: Lane) -> None:
        """Return once a write has taken the ack timeout. A timer for each write costs more."""
        while (seconds := self._stuck_at[lane] - monotonic()) > 0:  # noqa: ASYNC110 - not a poll
            await asyncio.sleep(min(seconds, self._ack_timeout))

    async def _receive(self, call: _Call, lane: Lane, in_bulk: bool) -> None:
        with contextlib.suppress(grpc.aio.AioRpcError):
            while isinstance(answers := await call.read(), list):
                self._answers[lane] += 1
                self._give_up_at[lane] = math.inf
                self.connection.heard()
                self._arrived[lane] += answers
                if in_bulk:  # these are many already, and the frontier may now be idle
                    self._pass_answers(lane)
                self.step_soon()

    def _pass_answers(self, lane: Lane) -> None:
        """Give the core the answers that have arrived. Many at a time cost less than each alone."""
        answers, self._arrived[lane] = self._arrived[lane], []
        for message_id, statuses in answers:
            self.core.answered(lane, message_id, statuses)

    async def _until_frame(self, lane: Lane) -> None:
        while not self.core.has_frame(lane):
            self._has_frame[lane].clear()
            await self._has_frame[lane].wait()


def _open(channel: grpc.aio.Channel, lane: Lane, timeout: float | None = None) -> _Call:
    """Open a stream that takes bytes. The generated stub accepts only message objects."""
    method = f"/urlfrontier.URLFrontier/{lane.value}"
    decode = _decode_batch_ack if lane is Lane.BATCH else _decode_ack
    return channel.stream_stream(method, None, decode)(wait_for_ready=True, timeout=timeout)


def _open_bulk(channel: grpc.aio.Channel, lane: Lane) -> _Call:
    method = bulk.method(lane.value)
    return channel.stream_stream(method, None, bulk.decode_answers)(wait_for_ready=True)


def _decode_ack(data: bytes) -> list[bulk.Answer]:
    ack = pb.AckMessage.FromString(data)
    return [(ack.ID, [ack.status])]


def _decode_batch_ack(data: bytes) -> list[bulk.Answer]:
    ack = pb.BatchAck.FromString(data)
    return [(ack.ID, list(ack.statuses))]


def _encode(lane: Lane, write: Write) -> bytes:
    if lane is Lane.BATCH:
        return wire.encode_batch(write.id, write.items)
    return wire.encode_single(write.id, write.items[0])


async def _means_unimplemented(code: grpc.StatusCode, channel: grpc.aio.Channel) -> bool:
    """Return whether a batch stream ended because the server has no PutDiscovered.

    grpcio reports INTERNAL, whatever the server said, if a write races with the stream's end. In
    that case this asks again on a stream with no writes.
    """
    if code is grpc.StatusCode.INTERNAL:
        call = _open(channel, Lane.BATCH, timeout=2.0)
        with contextlib.suppress(grpc.aio.BaseError, grpc.aio.InternalError):
            await call.done_writing()
        code = await call.code()
    return code is grpc.StatusCode.UNIMPLEMENTED
