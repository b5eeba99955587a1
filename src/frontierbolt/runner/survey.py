"""Why each host still has URLs, found by listing them when the crawl has gone quiet."""

import time
from dataclasses import dataclass

from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL
from frontierbolt.status.metadata import ERROR_COUNT, ERROR_MESSAGE, POSTPONED, count_of, first

_MERELY_SLOW = ("robots.txt sets a Crawl-delay", "the host is busy")  # the fetcher's words
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Leftover:
    key: str
    urls: int
    wakes_at: float = 0  # epoch seconds; 0 if there is no telling
    reason: str | None = None  # none if its URLs are simply not due yet
    is_slow: bool = False  # nothing is wrong: it is waiting for its turn

    @property
    def trouble(self) -> str | None:
        return None if self.is_slow else self.reason


def survey(admin: Admin) -> list[Leftover]:
    """The longest queue first."""
    servable = set(admin.queues(servable=True))
    leftovers = []
    for key in admin.queues():
        try:
            leftover = _examine(admin, key, blocked=key not in servable)
        except UnsupportedError:
            leftover = Leftover(key, admin.stats(key).scheduled, reason="paused or unreachable")
        if leftover.urls > 0:
            leftovers.append(leftover)
    return sorted(leftovers, key=lambda leftover: -leftover.urls)


def _examine(admin: Admin, key: str, *, blocked: bool) -> Leftover:
    count = earliest = blocked_until = 0
    latest_excuse: tuple[int, str] | None = None
    for stored in admin.urls([key]):
        if stored.due:
            count += 1
            earliest = min(earliest or stored.due, stored.due)
            # No call tells when a block ends, but the URL that asked for it remembers.
            blocked_until = max(blocked_until, count_of(stored.metadata, BLOCKED_UNTIL))
            if excuse := _excuse(stored):
                latest_excuse = max(latest_excuse or (0, ""), (stored.due, excuse))
    wakes_at = max(earliest, blocked_until)
    overdue = wakes_at <= time.time()
    # A block that outlasts every URL's own date was set by hand, whatever they say of the past.
    if latest_excuse is not None and not (blocked and wakes_at + _GRACE_SECONDS <= time.time()):
        reason = latest_excuse[1]
        return Leftover(key, count, wakes_at, reason, reason.startswith(_MERELY_SLOW))
    if blocked:
        return Leftover(key, count, 0 if overdue else wakes_at, "its queue is paused")
    if overdue:  # as after a long Crawl-delay has moved into the frontier
        return Leftover(key, count, 0, "its queue has a delay in the frontier", is_slow=True)
    return Leftover(key, count, wakes_at)


def _excuse(stored: StoredUrl) -> str | None:
    if postponed := first(stored.metadata, POSTPONED):
        return postponed
    if first(stored.metadata, ERROR_COUNT):
        return first(stored.metadata, ERROR_MESSAGE) or "a fetch failed"
    return None
