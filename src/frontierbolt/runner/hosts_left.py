"""Finds out why each host still has URLs, by listing them once the crawl is idle."""

import time
from dataclasses import dataclass

from frontierbolt.client.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL
from frontierbolt.status.metadata import ERROR_COUNT, ERROR_MESSAGE, POSTPONED, count_of, first

_SLOW_REASONS = ("robots.txt sets a Crawl-delay", "the host is busy")  # as the fetcher words them
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class HostLeft:
    """A host that still has URLs scheduled."""

    key: str
    urls: int
    due_at: float = 0  # epoch seconds; 0 if it is unknown
    reason: str | None = None  # none if its URLs are simply not due yet
    is_slow: bool = False  # nothing is wrong: it is waiting for its turn

    @property
    def trouble(self) -> str | None:
        return None if self.is_slow else self.reason


def list_hosts_left(admin: Admin) -> tuple[HostLeft, ...]:
    """Return the hosts that have URLs scheduled, the longest queue first."""
    servable = set(admin.queues(servable=True))
    hosts = []
    for key in admin.queues():
        try:
            host = _examine(admin, key, blocked=key not in servable)
        except UnsupportedError:
            host = HostLeft(key, admin.stats(key).scheduled, reason="paused or unreachable")
        if host.urls > 0:
            hosts.append(host)
    return tuple(sorted(hosts, key=lambda host: -host.urls))


def _examine(admin: Admin, key: str, *, blocked: bool) -> HostLeft:
    count = earliest = blocked_until = 0
    latest_reason: tuple[int, str] | None = None
    for stored in admin.urls([key]):
        if stored.due:
            count += 1
            earliest = min(earliest or stored.due, stored.due)
            # No call returns the end of a block, but the URL that caused it has it in metadata.
            blocked_until = max(blocked_until, count_of(stored.metadata, BLOCKED_UNTIL))
            if reason := _reason(stored):
                latest_reason = max(latest_reason or (0, ""), (stored.due, reason))
    due_at = max(earliest, blocked_until)
    overdue = due_at <= time.time()
    # A block that outlasts every URL's own date was set by `pause`, so older reasons do not apply.
    if latest_reason is not None and not (blocked and due_at + _GRACE_SECONDS <= time.time()):
        reason = latest_reason[1]
        return HostLeft(key, count, due_at, reason, reason.startswith(_SLOW_REASONS))
    if blocked:
        return HostLeft(key, count, 0 if overdue else due_at, "its queue is paused")
    if overdue:  # as after a long Crawl-delay has moved into the frontier
        return HostLeft(key, count, 0, "its queue has a delay in the frontier", is_slow=True)
    return HostLeft(key, count, due_at)


def _reason(stored: StoredUrl) -> str | None:
    if postponed := first(stored.metadata, POSTPONED):
        return postponed
    if first(stored.metadata, ERROR_COUNT):
        return first(stored.metadata, ERROR_MESSAGE) or "a fetch failed"
    return None
