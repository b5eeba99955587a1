"""The cores that a crawl's processes share: how many, how busy, and how they are scheduled."""

import contextlib
import os
import sys

_NEWEST_WEIGHT = 0.3


def work_in_batches() -> None:
    """Ask Linux not to let this thread, or those that it starts, preempt others on waking.

    A message passes through several threads in gRPC, and several more in Storm. By default each
    wakes for every message. With this policy it finds a few waiting, unless a core is idle.
    """
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with contextlib.suppress(OSError):  # a sandbox may forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def usable_cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class CpuMeter:
    """Measures how busy the usable cores have recently been. Use it from one thread."""

    _share = 0.0

    def share(self) -> float:
        import psutil  # only `crawl` needs it

        percents = psutil.cpu_percent(percpu=True)  # since the last call
        if sys.platform == "linux":
            percents = [p for core, p in enumerate(percents) if core in os.sched_getaffinity(0)]
        self._share += _NEWEST_WEIGHT * (sum(percents) / (100 * len(percents) or 1) - self._share)
        return self._share
