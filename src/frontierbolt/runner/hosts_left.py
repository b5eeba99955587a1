"""Finds out why each host still has URLs, from the metadata of those that are scheduled."""

import time
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from frontierbolt.client.admin import Admin, QueueStats, StoredUrl, UnsupportedError
from frontierbolt.fetch.admission import is_set_aside
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL, CRAWL_DELAY, EXCEPTION
from frontierbolt.status.metadata import ERROR_COUNT, ERROR_MESSAGE, POSTPONED, count_of, first

# As the fetcher words them.
_CRAWL_DELAY_REASON = "robots.txt sets a Crawl-delay"
_BUSY_REASON = "the host is busy"

_SAMPLE_URLS = 20  # for each host. A URL that has been tried is due later than those that have not
_GRACE_SECONDS = 2
_RETRY_SECONDS = 5  # a one-off crawl repeats a failed request within this time


class ListingRequest(NamedTuple):
    """Says when a listing of the hosts is out of date. Its values are only compared."""

    period: object  # once this changes, the listing must not be used
    version: object  # once this changes, it is worth listing again


@dataclass(frozen=True)
class HostLeft:
    """A host that still has URLs scheduled."""

    key: str
    urls: int
    due_at: float = 0  # epoch seconds; 0 if it is unknown
    reason: str | None = None  # none if its URLs are simply not due yet
    is_slow: bool = False  # it is only waiting out its delay
    failed_url: str | None = None  # set if the reason concerns this URL, and not the whole host

    @property
    def trouble(self) -> str | None:
        return None if self.is_slow and not self.failed_url else self.reason


class _Cause(IntEnum):
    """Why a URL was scheduled again. The highest among a host's URLs describes the host."""

    BUSY = auto()
    HTTP_ERROR = auto()
    NO_ANSWER = auto()
    HOST_WIDE = auto()  # an outage, a back-off or a Crawl-delay, of which the latest counts


class _Attempt(NamedTuple):
    cause: _Cause
    due: int
    reason: str
    failed_url: str = ""
    has_crawl_delay: bool = False


def list_hosts_left(admin: Admin) -> tuple[HostLeft, ...]:
    """Return the hosts that have URLs scheduled, the longest queue first."""
    queues = {queue.key: queue for queue in admin.longest_queues()}
    samples: defaultdict[str, list[StoredUrl]] = defaultdict(list)
    try:
        for stored in admin.scheduled_urls(_SAMPLE_URLS):
            samples[stored.key].append(stored)
    except UnsupportedError:
        return tuple(map(_from_counters, queues.values()))
    hosts = [_examine(queues.get(key, QueueStats(key)), urls) for key, urls in samples.items()]
    return tuple(sorted(hosts, key=lambda host: -host.urls))


def _from_counters(queue: QueueStats) -> HostLeft:
    """Describe a host on a frontier that cannot list URLs."""
    if queue.in_process:  # it may be a first attempt
        return HostLeft(queue.key, queue.scheduled, is_slow=True)
    return HostLeft(queue.key, queue.scheduled, reason="paused or unreachable")


def _examine(queue: QueueStats, urls: list[StoredUrl]) -> HostLeft:
    key, count, now = queue.key, max(queue.scheduled, len(urls)), time.time()
    # No call returns the end of a block, but the URL that caused it has it in metadata.
    blocked_until = max(count_of(stored.metadata, BLOCKED_UNTIL) for stored in urls)
    due_at = max(min(stored.due for stored in urls), blocked_until)
    attempt = max(filter(None, map(_last_attempt, urls)), default=None)
    # A block that outlasts every URL's own date was set by `pause`, so older reasons do not apply.
    if attempt and not (queue.blocked and due_at + _GRACE_SECONDS <= now):
        is_slow = _is_slow(attempt, is_due=due_at <= now + _RETRY_SECONDS)
        return HostLeft(key, count, due_at, attempt.reason, is_slow, attempt.failed_url or None)
    if queue.blocked:
        return HostLeft(key, count, 0 if due_at <= now else due_at, "its queue is paused")
    if due_at <= now:  # it is being fetched, or a long Crawl-delay has moved into the frontier
        return HostLeft(key, count, 0, "its queue has a delay in the frontier", is_slow=True)
    return HostLeft(key, count, due_at)


def _is_slow(attempt: _Attempt, *, is_due: bool) -> bool:
    if attempt.cause is _Cause.HOST_WIDE:
        return attempt.reason.startswith(_CRAWL_DELAY_REASON)
    if attempt.cause is _Cause.BUSY:
        return True
    # A host that answers is worked through at its delay, even if some of its pages fail.
    return is_due and (attempt.cause is _Cause.HTTP_ERROR or attempt.has_crawl_delay)


def _last_attempt(stored: StoredUrl) -> _Attempt | None:
    metadata, due = stored.metadata, stored.due
    if is_set_aside(due, metadata):
        return None
    postponed = first(metadata, POSTPONED)
    if postponed and postponed != _BUSY_REASON:
        return _Attempt(_Cause.HOST_WIDE, due, postponed)
    if not first(metadata, ERROR_COUNT):
        return _Attempt(_Cause.BUSY, due, postponed) if postponed else None
    if postponed or EXCEPTION in metadata:
        cause = _Cause.NO_ANSWER
    else:
        cause = _Cause.HOST_WIDE if BLOCKED_UNTIL in metadata else _Cause.HTTP_ERROR
    reason = first(metadata, ERROR_MESSAGE) or "a fetch failed"
    return _Attempt(cause, due, reason, stored.url, CRAWL_DELAY in metadata)
