"""The thread and the failure rules that a `Sink` and an `IndexerBolt` share.

- A refusal is one page's fault, and makes that page an ERROR. A panic or `sys.exit` is always one.
- Any other exception is an outage. It makes no page an ERROR: the pages are replayed.
- A replay fetches the page again, so its delay doubles with each failure of the same URL.
- A page that has failed twice, or was in hand when a task died, is stored alone. So it cannot hold
  up the others.
- A call that hangs or kills the process is dealt with in `frontierbolt.crashes`.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from cachetools import LRUCache

from frontierbolt.parse.errors import PageError, only_exceptions

T = TypeVar("T")

CLOSE_SECONDS = 5

_FAILURES_BEFORE_ALONE = 2
_MAX_DOUBLINGS = 16
_MAX_FAILED_URLS = 10_000


class StoreFailure(NamedTuple):
    error: Exception
    is_refusal: bool


class StoreThread:
    """The one thread on which a task's blocking hooks run, so that they can share a connection."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=name)

    async def run(self, function: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function)

    def run_and_wait(self, function: Callable[[], T], timeout: float | None) -> T:
        """Block until `function` has run. That includes the wait for the thread's current work."""
        return self._executor.submit(function).result(timeout)


def attempt(
    call: Callable[[], object], is_refusal: Callable[[Exception], bool] = lambda error: False
) -> StoreFailure | None:
    """Call a store, and return how that failed, if it did."""
    try:
        with only_exceptions():
            call()
    except Exception as error:
        return StoreFailure(error, isinstance(error, PageError) or is_refusal(error))
    return None


class Replays:
    """Counts the outages that each page has met since it was last stored. No I/O."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._failures: LRUCache[str, int] = LRUCache(_MAX_FAILED_URLS)

    def next_delay(self, url: str) -> float:
        """Count a failure of `url`, and return the seconds to wait before failing its tuple."""
        failures = self._failures[url] = self._failures.get(url, 0) + 1
        return min(2.0 ** min(failures, _MAX_DOUBLINGS), self._max_seconds)

    def goes_alone(self, url: str) -> bool:
        return self._failures.get(url, 0) >= _FAILURES_BEFORE_ALONE

    def stored(self, url: str) -> None:
        self._failures.pop(url, None)
