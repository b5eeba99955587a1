"""A clock that keeps running while the machine sleeps, and a detector of such stalls."""

import math
import time
from collections.abc import Callable

# Linux's monotonic clock stops while a laptop sleeps, but leases and connections still expire.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

TICK_SECONDS = 0.25
_STALL_SECONDS = 1.0


def monotonic_time() -> float:
    return time.clock_gettime(_CLOCK)


class StallDetector:
    """Detects sleep, SIGSTOP or a blocked event loop from a long gap between two ticks."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._ticked_at = clock()
        self._woke_at = -math.inf

    def tick(self) -> None:
        """Record that the loop is running. Call this every `TICK_SECONDS`."""
        now = self._clock()
        if now - self._ticked_at > _STALL_SECONDS:
            self._woke_at = now
        self._ticked_at = now

    def stalled_since(self, moment: float) -> bool:
        self.tick()  # after a stall, a request's timeout may run before the next tick
        return self._woke_at > moment
