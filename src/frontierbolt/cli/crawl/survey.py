"""Why each host still has URLs, found by listing them when the crawl has gone quiet."""

from dataclasses import dataclass

from frontierbolt.frontier.admin import Admin, StoredUrl, UnsupportedError
from frontierbolt.status.metadata import ERROR_COUNT, ERROR_MESSAGE, first

_POSTPONED = "frontierbolt.postponed"
_CRAWL_DELAY = "robots.crawl.delay"


@dataclass(frozen=True)
class Leftover:
    key: str
    urls: int
    wakes_at: float = 0  # epoch seconds; 0 if there is no telling
    trouble: str | None = None
    crawl_delay: str | None = None  # if that alone holds the host back


def survey(admin: Admin) -> list[Leftover]:
    """The longest queue first."""
    servable = set(admin.queues(servable=True))
    leftovers = []
    for key in admin.queues():
        try:
            leftover = _examine(admin, key, blocked=key not in servable)
        except UnsupportedError:
            leftover = Leftover(key, admin.stats(key).scheduled, trouble="paused or unreachable")
        if leftover is not None and leftover.urls > 0:
            leftovers.append(leftover)
    return sorted(leftovers, key=lambda leftover: -leftover.urls)


def _examine(admin: Admin, key: str, *, blocked: bool) -> Leftover | None:
    count, earliest = 0, 0
    held: StoredUrl | None = None  # the one that was put off the longest, which knows the most
    for stored in admin.urls([key]):
        if stored.due:
            count += 1
            earliest = min(earliest or stored.due, stored.due)
            if _excuse(stored) and (held is None or stored.due > held.due):
                held = stored
    if count == 0:
        return None
    if held is None:
        return Leftover(key, count, 0, "paused") if blocked else Leftover(key, count, earliest)
    # No call tells when a block ends, but a URL that was postponed by it is due just then.
    wakes_at = held.due if blocked else earliest
    excuse = _excuse(held) or ""
    if "Crawl-delay" in excuse and (delay := first(held.metadata, _CRAWL_DELAY)):
        return Leftover(key, count, wakes_at, crawl_delay=delay)
    return Leftover(key, count, wakes_at, excuse)


def _excuse(stored: StoredUrl) -> str | None:
    if postponed := first(stored.metadata, _POSTPONED):
        return postponed
    if first(stored.metadata, ERROR_COUNT):
        return first(stored.metadata, ERROR_MESSAGE) or "a fetch failed"
    return None
