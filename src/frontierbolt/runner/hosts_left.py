"""Finds out why each host still has URLs, from the metadata of those that are scheduled."""

import time
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from frontierbolt.client.admin import Admin, QueueStats, StoredUrl, UnsupportedError
from frontierbolt.fetch.admission import why_set_aside
from frontierbolt.status.causes import cause_in
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL, CRAWL_DELAY, EXCEPTION
from frontierbolt.status.metadata import ERROR_COUNT, ERROR_MESSAGE, POSTPONED, count_of, first
from frontierbolt.status.outcome import Cause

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
    cause: Cause | None = None  # the code for `reason`, if a URL gave it
    is_set_aside: bool = False  # all its URLs are

    @property
    def trouble(self) -> str | None:
        return None if self.is_slow and not self.failed_url else self.reason


class _Reach(IntEnum):
    """How much a URL's last attempt says about its host. The highest describes the host."""

    BUSY = auto()
    HTTP_ERROR = auto()
    NO_ANSWER = auto()
    HOST_WIDE = auto()  # an outage, a back-off or a Crawl-delay, of which the latest counts


class _Attempt(NamedTuple):
    reach: _Reach
    due: int
    cause: Cause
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
        failed_url = attempt.failed_url or None
        return HostLeft(key, count, due_at, attempt.reason, is_slow, failed_url, attempt.cause)
    if due_at > now and all(why_set_aside(stored.metadata) for stored in urls):
        return HostLeft(key, count, due_at, is_set_aside=True)
    if queue.blocked:
        return HostLeft(key, count, 0 if due_at <= now else due_at, "its queue is paused")
    if due_at <= now:  # it is being fetched, or a long Crawl-delay has moved into the frontier
        return HostLeft(key, count, 0, "its queue has a delay in the frontier", is_slow=True)
    return HostLeft(key, count, due_at)


def _is_slow(attempt: _Attempt, *, is_due: bool) -> bool:
    if attempt.reach is _Reach.HOST_WIDE:
        return attempt.cause is Cause.CRAWL_DELAY
    if attempt.reach is _Reach.BUSY:
        return True
    # A host that answers is worked through at its delay, even if some of its pages fail.
    return is_due and (attempt.reach is _Reach.HTTP_ERROR or attempt.has_crawl_delay)


def _last_attempt(stored: StoredUrl) -> _Attempt | None:
    metadata, due = stored.metadata, stored.due
    if why_set_aside(metadata):
        return None
    cause, postponed = cause_in(metadata) or Cause.HTTP, first(metadata, POSTPONED)
    if postponed and cause is not Cause.BUSY:
        return _Attempt(_Reach.HOST_WIDE, due, cause, postponed)
    if not first(metadata, ERROR_COUNT):
        return _Attempt(_Reach.BUSY, due, cause, postponed) if postponed else None
    if postponed or EXCEPTION in metadata:
        reach = _Reach.NO_ANSWER
    else:
        reach = _Reach.HOST_WIDE if BLOCKED_UNTIL in metadata else _Reach.HTTP_ERROR
    reason = first(metadata, ERROR_MESSAGE) or "a fetch failed"
    return _Attempt(reach, due, cause, reason, stored.url, CRAWL_DELAY in metadata)
