"""The rules that turn the visits to one URL into what readers see. There is no I/O here.

Each function takes all of a URL's visits, the oldest first.
"""

from collections.abc import Sequence
from typing import NamedTuple

_GONE = (404, 410)


class Visit(NamedTuple):
    """What the rules need to know about one record."""

    place: int  # tells the index where the record is
    fetched_at: str
    status: str
    http_status: int | None
    unchanged: bool  # a 304 or a short record, which only confirms the last full one

    @property
    def is_full(self) -> bool:
        return self.status == "FETCHED" and not self.unchanged

    @property
    def is_gone(self) -> bool:
        return self.status == "ERROR" and self.http_status in _GONE

    @property
    def is_conclusive(self) -> bool:
        """Whether it says anything about the content. A timeout or a 5xx does not."""
        return self.status != "ERROR" or self.is_gone


class Version(NamedTuple):
    """A record to show, and the latest visit that found it to be up to date."""

    record: Visit
    confirmed: Visit


def current(visits: Sequence[Visit]) -> Version:
    """Return the latest visit. If it only confirms a full record, that record stands for it."""
    latest = visits[-1]
    return Version((latest.unchanged and _last_full(visits)) or latest, latest)


def last_good(visits: Sequence[Visit]) -> Version | None:
    """Return what the URL gave before it began to fail, unless it was gone by then.

    Redirects at the end count as failures, since a redirect fails if it is part of a loop.
    """
    failing = ("ERROR", "REDIRECTION") if visits[-1].status == "REDIRECTION" else ("ERROR",)
    for end in range(len(visits), 0, -1):
        if visits[end - 1].is_gone:
            break
        if visits[end - 1].status not in failing:
            return current(visits[:end])
    return None


def before_and_after(
    visits: Sequence[Visit], since: str | None
) -> tuple[Visit | None, Visit | None]:
    """Return the visits that say what the URL had at the time `since`, and what it has now.

    With no time, the last conclusive visit is compared with the one before it.
    """
    conclusive = [visit for visit in visits if visit.is_conclusive]
    before = after = None
    for visit in conclusive:
        if not visit.unchanged:
            after = visit
        if visit.fetched_at < (since or conclusive[-1].fetched_at):
            before = after
    return before, after


def worth_keeping(visits: Sequence[Visit], keep: int, since: str | None) -> set[Visit]:
    """Return the last `keep` visits, and the older ones that any function above still needs."""
    # A killed `compact` leaves two copies of a record, which count as one visit.
    distinct = list({visit.fetched_at: visit for visit in visits}.values())
    needed = {
        *distinct[-keep:],
        *(last_good(visits) or ()),
        *before_and_after(visits, since),
        _last_full(visits),  # a later 304 would stand for it
        *[visit for visit in visits if visit.is_conclusive][-1:],
        *[visit for visit in visits if visit.is_gone or visit.is_full][-1:],
    }
    return {visit for visit in needed if visit}


def _last_full(visits: Sequence[Visit]) -> Visit | None:
    return next((visit for visit in reversed(visits) if visit.is_full), None)
