"""Lets coroutines wait for their turn at a host. The decisions are those of `HostQueues`."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from frontierbolt.fetch.queues import HostQueues, Ticket


class Postponed(Exception):
    """The URL cannot be tried before `until`. If `whole_host`, nor can any other of its host's."""

    def __init__(self, reason: str, until: float, *, whole_host: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.until = until
        self.whole_host = whole_host


class Abandoned(Exception):
    """The URL was not fetched and gets no status: its tuple must fail."""


@dataclass(slots=True)
class Waiter:
    granted: asyncio.Future[bool]
    by_robots: bool  # whether the delay is a Crawl-delay


Turn: TypeAlias = Ticket[Waiter]


class Turns:
    def __init__(self, queues: HostQueues[Waiter], clock: Callable[[], float]) -> None:
        self.queues = queues
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self.closed: asyncio.Future[None] = self._loop.create_future()

    async def take(
        self, host: str, delay: float, start_by: float, *, by_robots: bool = False
    ) -> Turn | None:
        """Wait until a request may start. None if that is not by `start_by`.

        A turn that is granted must be given back with `finish`.
        """
        turn = Ticket(host, delay, start_by, Waiter(self._loop.create_future(), by_robots))
        if not self.closed.done() and self.queues.add(turn, self._clock()):
            self._grant()
            if await turn.holder.granted:
                return turn
        if self.closed.done():
            raise Abandoned
        return None

    def finish(self, turn: Turn) -> None:
        self.queues.finish(turn, self._clock())
        self._grant()

    def tick(self) -> None:
        self._turn_away(self.queues.expire(self._clock()))
        self._grant()  # the loop's timers run late after a laptop's sleep

    def close(self) -> None:
        """Abandon all that is waiting, and all that comes later. Requests in flight go on."""
        if not self.closed.done():
            self.closed.set_result(None)
        self._turn_away(self.queues.clear(self._clock()))

    def _turn_away(self, turns: list[Turn]) -> None:
        for turn in turns:
            if not turn.holder.granted.cancelled():
                turn.holder.granted.set_result(False)

    def _grant(self) -> None:
        now = self._clock()
        for turn in self.queues.due(now):
            if not turn.holder.granted.cancelled():
                turn.holder.granted.set_result(turn.started_at is not None)
            elif turn.started_at is not None:
                self.queues.finish(turn, now)
        if (due_at := self.queues.next_due_at) < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at = due_at
            self._timer = self._loop.call_later(due_at - now, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, math.inf
        self._grant()
