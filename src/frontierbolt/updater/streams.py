"""The writer's core, wired to gRPC streams and a clock. The bolt and `inject` both use it."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any, Generic, NoReturn

import grpc

from frontierbolt.client.connection import Connection, Warn
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.metrics import Metrics
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.updater import wire
from frontierbolt.updater.core import Token, Writer
from frontierbolt.updater.model import Item, Lane, Limits, Verdict
from frontierbolt.updater.outbox import Message

_Call = grpc.aio.StreamStreamCall[bytes, Any]

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0
_LONGEST_TURN_SECONDS = 0.25
_PROBLEMS = {
    "write.refused": "the frontier answered FAIL for {!r:.200}",
    "write.expired": "the frontier did not answer in time for {!r:.200}",
    "write.interrupted": "a stream to the frontier ended before the answer for {!r:.200}",
    "write.skipped": "the frontier skipped the status of {!r:.200}: is its queue being deleted?",
    "ack.unexpected": "the frontier answered {!r:.80}, which is late, repeated or was never sent",
    "ack.malformed": "the frontier's answer to {!r:.80} has the wrong number of statuses",
}


class FrontierWriter(Generic[Token]):
    """Lives on one event loop, where `run` must be running.

    Submit only while `core.has_room`; `on_room` is called whenever there may be room again.
    """

    def __init__(
        self,
        settings: FrontierSettings,
        address: str,
        limits: Limits,
        *,
        settle: Callable[[Token, Verdict], None],
        on_room: Callable[[], None],
        warn: Warn,
        metrics: Metrics,
    ) -> None:
        self.core = core = Writer(limits, settle, self._report, metrics.counters)
        self.connection = Connection(settings, address, warn, core.outbox.awaits_frontier)
        self._on_room = on_room
        self._warn = warn
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._has_unsent = {lane: asyncio.Event() for lane in Lane}
        self._answers = dict.fromkeys(Lane, 0)
        self._give_up_at = dict.fromkeys(Lane, math.inf)  # on a stream that owes an answer
        self._ack_timeout = limits.ack_timeout_seconds
        self._reaction_scheduled = False
        self._busy_since: float | None = None
        self._timer: asyncio.Handle | None = None
        self._timer_at = math.inf
        metrics.gauge("window.urls", lambda: core.in_flight)
        metrics.gauge("window.bytes", lambda: core.held_bytes)
        metrics.gauge("window.tuples", lambda: core.waiting_jobs)
        metrics.gauge("cache.size", lambda: len(core.cache))
        metrics.gauge("frontier_up", lambda: self.connection.trouble is None)

    def submit(self, token: Token, item: Item, outlinks: Iterable[Item] | None = None) -> None:
        self.core.submit(token, item, monotonic(), outlinks)
        if not self._reaction_scheduled:  # once for all the tuples of a chunk
            self._reaction_scheduled = True
            self._loop.call_soon(self._react)

    def pace(self) -> None:
        """Call before each step that may be slow, such as a user's hook.

        Nothing is sent while such steps hold the loop, so a long run of them is interrupted.
        Otherwise its first writes would expire unsent, and do so again on every replay.
        """
        if self._busy_since is None:
            self._busy_since = monotonic()
        elif monotonic() - self._busy_since > _LONGEST_TURN_SECONDS:
            self.core.catch_up()

    def is_news(self, item: Item) -> bool:
        return self.core.is_news(item, monotonic())

    def input_drained(self) -> None:
        self.core.input_drained()
        self._react()

    def flush(self) -> None:
        """Send the open batch now: no more input is coming."""
        self.core.outbox.flush("end")
        self._react()

    async def run(self) -> NoReturn:
        await self.connection.run(self._keep_streams)

    def _react(self) -> None:
        """Do what the core's last events call for."""
        self._reaction_scheduled, self._busy_since = False, None
        core = self.core
        for lane, has_unsent in self._has_unsent.items():
            if core.outbox.has_unsent(lane):
                has_unsent.set()
        if core.outbox.awaits_frontier():
            self.connection.expect_answer()
        # A timer that is too early only costs a tick, so it is never moved back.
        if (wake_at := core.wake_at) < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at = wake_at
            self._timer = self._loop.call_later(wake_at - monotonic(), self._tick)
        if core.has_room:
            self._on_room()

    def _tick(self) -> None:
        self._timer, self._timer_at = None, math.inf
        self.core.tick(monotonic())
        self._react()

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
            await self._until_unsent(lane)
            await channel.channel_ready()  # until then writes stay with the core, and can expire
            answers = self._answers[lane]
            try:
                await self._run_stream(channel, lane)
            finally:
                self.core.stream_ended(lane, monotonic())
                self._react()
            if self._answers[lane] > answers:
                pause = 0.0
            else:
                pause = min(max(2 * pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def _run_stream(self, channel: grpc.aio.Channel, lane: Lane) -> None:
        call = _open(channel, lane)
        self._metrics.count("streams.opened")
        self._give_up_at[lane] = math.inf
        try:
            async with asyncio.TaskGroup() as tasks:
                sender = tasks.create_task(self._send(call, lane))
                receiver = tasks.create_task(self._receive(call, lane))
                receiver.add_done_callback(lambda _: sender.cancel())
                sender.add_done_callback(lambda _: call.done() or receiver.cancel())
        finally:
            call.cancel()
        code = await call.code()
        if lane is Lane.BATCH and await _means_unimplemented(code, channel):
            self.core.batches_unsupported(monotonic())
            self._metrics.count("fallbacks")
            self._warn(
                "fallback",
                f"the frontier at {self.connection.address} has no PutDiscovered, being older "
                "than 2.6 or sharded: discovered URLs will be sent singly, which is slower",
            )
        else:
            ending = f"{code.name}: {await call.details()!r}"
            self._warn("stream", f"{lane.value} at {self.connection.address} ended with {ending}")

    async def _send(self, call: _Call, lane: Lane) -> None:
        """Returns when the stream ends, or has been silent for so long that it is not worth using.

        That can happen on a sound connection: a proxy loses its upstream, or the server its slots.
        """
        with contextlib.suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError, TimeoutError):
            while True:
                await self._until_unsent(lane)
                if call.done() or (now := monotonic()) >= self._give_up_at[lane]:
                    return
                message = self.core.take(lane, now)
                self._react()
                if message is not None:
                    self._give_up_at[lane] = min(self._give_up_at[lane], now + self._ack_timeout)
                    async with asyncio.timeout(self._ack_timeout):
                        await call.write(_encode(lane, message))

    async def _receive(self, call: _Call, lane: Lane) -> None:
        with contextlib.suppress(grpc.aio.AioRpcError):
            while isinstance(ack := await call.read(), pb.BatchAck | pb.AckMessage):
                statuses = ack.statuses if isinstance(ack, pb.BatchAck) else [ack.status]
                self._answers[lane] += 1
                self._give_up_at[lane] = math.inf
                self.connection.heard()
                self.core.answered(lane, ack.ID, statuses, monotonic())
                self._react()

    async def _until_unsent(self, lane: Lane) -> None:
        while not self.core.outbox.has_unsent(lane):
            self._has_unsent[lane].clear()
            await self._has_unsent[lane].wait()


def _open(channel: grpc.aio.Channel, lane: Lane, timeout: float | None = None) -> _Call:
    """The generated stub would insist on message objects, and these requests are bytes already."""
    answer = pb.BatchAck if lane is Lane.BATCH else pb.AckMessage
    method = f"/urlfrontier.URLFrontier/{lane.value}"
    start: grpc.aio.StreamStreamMultiCallable[bytes, Any] = channel.stream_stream(
        method, None, answer.FromString
    )
    return start(wait_for_ready=True, timeout=timeout)


def _encode(lane: Lane, message: Message) -> bytes:
    if lane is Lane.BATCH:
        return wire.encode_batch(message.id, [write.item for write in message.writes])
    return wire.encode_single(message.id, message.writes[0].item)


async def _means_unimplemented(code: grpc.StatusCode, channel: grpc.aio.Channel) -> bool:
    """grpcio reports INTERNAL, whatever the server said, if a write races with the stream's end.

    A stream on which nothing is written has no such race, so ask again with one.
    """
    if code is grpc.StatusCode.INTERNAL:
        call = _open(channel, Lane.BATCH, timeout=2.0)
        with contextlib.suppress(grpc.aio.BaseError, grpc.aio.InternalError):
            await call.done_writing()
        code = await call.code()
    return code is grpc.StatusCode.UNIMPLEMENTED
