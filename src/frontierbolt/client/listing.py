"""Lists a whole queue from a frontier that may cut a listing short without an error.

The reference server ends ListURLs with OK when it meets a URL that was rescheduled during the
call, and version 2.5 can skip or repeat a queue while it serves GetURLs. So a listing is compared
with the queue's counters, and resumed from where it stopped.
"""

import time
from collections.abc import Callable, Iterable, Iterator

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.errors import FrontierboltError
from frontierbolt.hints import command_line

# A listing is given up after this many calls, or this long, without a new URL.
_MAX_FRUITLESS_CALLS = 200
_MAX_FRUITLESS_SECONDS = 60.0


class IncompleteListingError(FrontierboltError):
    """The frontier listed fewer queues or URLs than it counts."""

    def __init__(self, listed: int, counted: int, what: str) -> None:
        super().__init__(
            f"the listing is incomplete: the frontier gave {listed:,} of {counted:,} {what}. "
            f"If a crawl is running, stop it or run `{command_line('pause')}`, and try again"
        )


def list_queue(
    key: str, read_from: Callable[[int], Iterable[pb.URLItem]], count: Callable[[], int]
) -> Iterator[pb.URLItem]:
    """Yield at least the URLs that the queue held at the start.

    `read_from` lists the queue from an offset, and `count` returns its current size.
    """
    seen: set[tuple[str, bool]] = set()  # each URL, and whether it was scheduled
    size = first_size = count()
    offset = ends_reached = fruitless_calls = 0
    progress_at = time.monotonic()
    while True:
        fruitless_calls += 1
        for item in read_from(offset):
            offset += 1
            url, scheduled = item.known.info.url, item.known.refetchable_from_date > 0
            # The in-memory server counts a completed URL a second time if it is scheduled again.
            if (url, True) not in seen and (url, scheduled) not in seen:
                seen.add((url, scheduled))
                yield item
                fruitless_calls, progress_at = 0, time.monotonic()
        ends_reached += offset >= size
        size = count()
        # A queue that keeps growing is never caught up with, so reaching its end twice is enough.
        if offset >= size or ends_reached == 2:
            if len(seen) >= min(first_size, size):
                return
            offset = ends_reached = 0  # the order changed between two calls
        timed_out = time.monotonic() - progress_at > _MAX_FRUITLESS_SECONDS
        if timed_out or fruitless_calls == _MAX_FRUITLESS_CALLS:
            raise IncompleteListingError(len(seen), size, f"URLs in the queue {key!r}")
