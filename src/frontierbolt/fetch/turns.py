"""Lets coroutines wait for their turn at a host. `HostQueues` makes the decisions."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from frontierbolt.fetch.queues import HostQueues, Turn
from frontierbolt.status.outcome import Cause


class Postponed(Exception):
    """The URL cannot be tried before `until`. With `whole_host`, that holds for its whole host."""

    def __init__(
        self, cause: Cause, reason: str, until: float, *, whole_host: bool = False
    ) -> None:
        super().__init__(reason)
        self.cause = cause
        self.reason = reason
        self.until = until
        self.whole_host = whole_host
        self.outage: object = None  # the failure or the response that began an outage


class Abandoned(Exception):
    """The URL was not fetched and gets no status: its tuple must fail."""


@dataclass(slots=True)
class Waiter:
    granted: asyncio.Future[bool]
    by_robots: bool  # whether the delay is a Crawl-delay


class Turns:
    def __init__(self, queues: HostQueues[Waiter], clock: Callable[[], float]) -> None:
        self.queues = queues
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self.closed = False
        # One for each waiter, since a future takes linear time to drop one of its callbacks.
        self._until_closed: set[asyncio.Future[None]] = set()

    async def take(
        self,
        host: str,
        delay: float,
        start_by: float,
        *,
        by_robots: bool = False,
        is_page: bool = True,
    ) -> Turn[Waiter] | None:
        """Wait until a request may start. Return None if it cannot start by `start_by`.

        The caller must pass a granted turn to `finish`.
        """
        turn = Turn(
            host, delay, start_by, Waiter(self._loop.create_future(), by_robots), is_page=is_page
        )
        if not self.closed and self.queues.add(turn, self._clock()):
            self.grant()
            if await turn.waiter.granted:
                return turn
        if self.closed:
            raise Abandoned
        return None

    def finish(self, turn: Turn[Waiter]) -> None:
        self.queues.finish(turn, self._clock())
        self.grant()

    async def wait_for(self, task: asyncio.Task[Any], seconds: float) -> None:
        """Wait until `task` is done, the time is up, or `close` is called. The task goes on."""
        if self.closed:
            return
        self._until_closed.add(closed := self._loop.create_future())
        try:
            await asyncio.wait([task, closed], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._until_closed.discard(closed)

    def tick(self) -> None:
        self._reject(self.queues.expire(self._clock()))
        self.grant()  # the loop's timers run late after a laptop's sleep

    def close(self) -> None:
        """Abandon the waiting turns and all later ones. Requests in flight continue."""
        self.closed = True
        while self._until_closed:
            self._until_closed.pop().set_result(None)
        self._reject(self.queues.expire(self._clock(), everything=True))

    def _reject(self, turns: list[Turn[Waiter]]) -> None:
        for turn in turns:
            if not turn.waiter.granted.cancelled():
                turn.waiter.granted.set_result(False)

    def grant(self) -> None:
        """Start the turns that are due, and set a timer for the next."""
        now = self._clock()
        for turn in self.queues.due(now):
            if not turn.waiter.granted.cancelled():
                turn.waiter.granted.set_result(turn.started_at is not None)
            elif turn.started_at is not None:
                self.queues.finish(turn, now)
        if (due_at := self.queues.next_due_at) < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at = due_at
            self._timer = self._loop.call_later(due_at - now, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, math.inf
        self.grant()
