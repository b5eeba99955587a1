"""CPU scheduling for a crawl's processes."""

import contextlib
import os
import sys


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
