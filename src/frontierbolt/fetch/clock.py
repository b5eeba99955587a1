"""Time as the rest of the world sees it, which goes on while this process is suspended."""

import math
import time
from collections.abc import Callable

# Linux's monotonic clock stands still while a laptop sleeps. Leases and servers do not.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

TICK_SECONDS = 0.25
_STALL_SECONDS = 1.0


def steady_time() -> float:
    return time.clock_gettime(_STEADY)


class StallWatch:
    """Notices sleep, SIGSTOP or a blocked loop by the gap that it leaves between two ticks."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._ticked_at = clock()
        self._woke_at = -math.inf

    def tick(self) -> None:
        """To be called every `TICK_SECONDS`."""
        now = self._clock()
        if now - self._ticked_at > _STALL_SECONDS:
            self._woke_at = now
        self._ticked_at = now

    def stalled_since(self, moment: float) -> bool:
        self.tick()  # after a stall, a request's timeout may well run before the next tick
        return self._woke_at > moment
