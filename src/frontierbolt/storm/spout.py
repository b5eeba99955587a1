"""A streamparse spout that runs on an event loop, and uses little CPU while it is idle."""

import asyncio
import time
from typing import Any

from pystorm.exceptions import StormWentAwayError
from streamparse import Spout

from frontierbolt.storm.component import LoopComponent
from frontierbolt.storm.pipe import SYNC

_SHORTEST_HOLD_SECONDS = 0.002
_LONGEST_HOLD_SECONDS = 0.1
_IDLE_HOLD_SECONDS = 1.0  # with no tuple pending
_HOLD_SECONDS_PER_TUPLE = 0.00005


class LoopSpout(LoopComponent, Spout):
    """Answers each of Storm's commands with one `sync`, and writes nothing between commands.

    Storm would send an idle spout `next` a thousand times a second. So if a `next` emits nothing,
    its `sync` is held until `_wake` is called or a timer ends. Acks cannot arrive meanwhile, so
    the timer is short just after any activity, unless so many are pending that acks can wait.
    """

    def __init__(self, serializer: str = "json") -> None:
        super().__init__(serializer)
        self._emits = 0
        self._active_at = time.monotonic()
        self._hold: asyncio.TimerHandle | None = None

    def emit(self, *args: Any, **kwargs: Any) -> Any:
        tasks = super().emit(*args, **kwargs)
        self._emits += 1
        return tasks

    def _settled(self, tuple_id: str, *, acked: bool) -> None:
        """Handle an ack or a failure. `ack` and `fail` are called next, for users to override."""

    def _pending(self) -> int:
        """Return the number of tuples that await an ack or a replay."""
        raise NotImplementedError

    def _wake(self) -> None:
        """End the hold early, because there may be something to emit."""
        if self._hold is not None:
            self._hold.cancel()
            self._hold = self._loop.call_later(0, self._end_hold)

    def _handle_input(self) -> None:
        while self._pipe.inbox and self._hold is None:
            message = self._pipe.inbox.popleft()
            if type(message) is not dict:
                continue  # task IDs that nobody waited for
            self._emits = 0
            self._run_command(message)
            if message["command"] == "next" and not self._emits:
                self._hold = self._loop.call_later(self._hold_seconds(), self._end_hold)
            else:
                self._active_at = time.monotonic()
                if message.get("reply", True):  # our Java serializer does not wait after an ack
                    self._sync()

    def _hold_seconds(self) -> float:
        idle, pending = time.monotonic() - self._active_at, self._pending()
        wanted = max(idle / 2, pending * _HOLD_SECONDS_PER_TUPLE, _SHORTEST_HOLD_SECONDS)
        return min(wanted, _LONGEST_HOLD_SECONDS if pending else _IDLE_HOLD_SECONDS)

    def _end_hold(self) -> None:
        self._hold = None
        self._run_command({"command": "next"})
        if self._emits:
            self._active_at = time.monotonic()
        self._sync()
        self._handle_input()

    def _run_command(self, message: dict[str, Any]) -> None:
        try:
            match message["command"]:
                case "next":
                    self.next_tuple()
                case "ack":
                    self._settled(message["id"], acked=True)
                    self.ack(message["id"])
                case "fail":
                    self._settled(message["id"], acked=False)
                    self.fail(message["id"])
                case "activate":
                    self.activate()
                case "deactivate":
                    self.deactivate()
        except StormWentAwayError:
            raise
        except Exception:
            self._report_exception(f"handling {message!r:.200}")

    def _sync(self) -> None:
        self._queue_logs()
        self._pipe.queue(SYNC)
        self._pipe.flush()

    def _flush_soon(self) -> None:
        """Do nothing: queued messages are written with the next `sync`."""
