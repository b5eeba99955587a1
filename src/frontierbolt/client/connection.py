"""A connection to the frontier that is reopened when it stops responding.

A firewall or a sleeping laptop can leave a TCP connection that neither answers nor closes.
Keepalive pings would detect that, but the reference server disconnects clients that send them.
So when an answer is late, we call GetActive on both a new connection and the current one. If only
the new one answers, it replaces the current one. Otherwise the frontier itself is slow or down,
and each call's own deadline applies. Nothing waits for the old connection: its work is cancelled,
and closing an asyncio channel returns at once.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

import grpc

from frontierbolt.client.channel import open_async_channel, tls_credentials, why_unreachable
from frontierbolt.client.deadlines import deadline
from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.client.stubs import urlfrontier_pb2_grpc as rpc
from frontierbolt.settings.frontier import FrontierSettings

Warn = Callable[[str, str], None]  # takes a kind, by which warnings are rate-limited, and the text

_SILENCE_SECONDS = 1.5
_PROBE_SECONDS = 1.5
_CHECK_SECONDS = 0.5


class Connection:
    """Runs work on a channel that it monitors. `is_waiting` says whether an answer is due."""

    def __init__(
        self, settings: FrontierSettings, address: str, warn: Warn, is_waiting: Callable[[], bool]
    ) -> None:
        tls_credentials(settings)  # a bad file must stop start-up, not the first connection
        self.address = address
        self.trouble: str | None = None  # why the frontier cannot be reached, while it cannot
        self._settings = settings
        self._warn = warn
        self._is_waiting = is_waiting
        self._silent_since: float | None = None
        self._answer_due = asyncio.Event()

    def expect_answer(self) -> None:
        if self._silent_since is None:
            self._silent_since = time.monotonic()
            self._answer_due.set()

    def heard(self) -> None:
        self._silent_since = self.trouble = None

    async def run(self, work: Callable[[grpc.aio.Channel], Coroutine[Any, Any, Any]]) -> NoReturn:
        """Run `work` on a channel. If the channel dies, cancel `work` and rerun it on a new one."""
        while True:
            channel = open_async_channel(self._settings, self.address)
            async with channel, asyncio.TaskGroup() as tasks:
                worker = tasks.create_task(work(channel))
                await self._wait_until_dead(channel)
                worker.cancel()
            self._warn("dead", f"no answer on the connection to {self.address}: opening a new one")
            self._silent_since, self.trouble = time.monotonic(), None

    async def _wait_until_dead(self, channel: grpc.aio.Channel) -> None:
        while True:
            await self._wait_until_silent()
            async with open_async_channel(self._settings, self.address) as fresh:
                trouble = await self._probe(fresh, wait=False)
            if self._silent_since is None:
                continue
            if trouble:
                self.trouble = trouble
                self._warn("unreachable", f"cannot reach the frontier at {self.address}: {trouble}")
            elif await self._probe(channel, wait=True) and self._silence() > _PROBE_SECONDS:
                return
            elif self._is_waiting():  # both answer, so the frontier is only slow
                self._silent_since, self.trouble = time.monotonic(), None
            else:
                self.heard()

    async def _wait_until_silent(self) -> None:
        while True:
            if self._silent_since is None:
                self._answer_due.clear()
                await self._answer_due.wait()
            await asyncio.sleep(_CHECK_SECONDS)
            if self._silence() >= _SILENCE_SECONDS:
                return

    def _silence(self) -> float:
        return 0.0 if self._silent_since is None else time.monotonic() - self._silent_since

    async def _probe(self, channel: grpc.aio.Channel, *, wait: bool) -> str | None:
        """Return why the frontier did not answer, or None if it did."""
        stub = rpc.URLFrontierStub(channel)
        try:
            async with deadline(_PROBE_SECONDS) as timeout:
                await stub.GetActive(pb.Local(local=True), timeout=timeout, wait_for_ready=wait)
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.UNIMPLEMENTED:  # which is still an answer
                return why_unreachable(self._settings, error)
        return None
