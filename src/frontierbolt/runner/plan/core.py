"""The plan: what the frontier should hold for a URL, given the settings and the URL's record.

No I/O. Each method returns the URL as it should be stored, so applying a plan twice is harmless.

A URL that the settings forbid is not requested, and is never lost:

- It is *set aside* if it may be wanted later. It stays in the frontier, due a day later.
- It is *dropped* if the user has ruled it out. The crawl folder keeps it, and the frontier marks it
  completed, so that the crawl can finish.
"""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from frontierbolt.fetch.admission import (
    FORGOTTEN_MARK,
    REFUSALS,
    SET_ASIDE_SECONDS,
    Admission,
    why_set_aside,
)
from frontierbolt.fetch.host_counts import TICKET, ticket_for
from frontierbolt.settings.crawl import CrawlSettings
from frontierbolt.settings.links import LinkSettings
from frontierbolt.status.fetch_keys import BLOCKED_UNTIL, ETAG, EXCEPTION, LAST_MODIFIED
from frontierbolt.status.metadata import (
    ERROR_CAUSE,
    ERROR_COUNT,
    ERROR_MESSAGE,
    POSTPONED,
    RECORD_HASH,
    Metadata,
    Status,
    remove,
)
from frontierbolt.status.outcome import CAUSE, Cause
from frontierbolt.status.rules import NEVER, StatusRules

FIRST = NEVER + 1  # a frontier serves each queue in the order of its dates

_VALIDATORS = (ETAG, LAST_MODIFIED)
_LAST_VISIT = (*_VALIDATORS, "last-modified", RECORD_HASH)
_LAST_ATTEMPT = (CAUSE, POSTPONED, ERROR_COUNT, ERROR_CAUSE, ERROR_MESSAGE, EXCEPTION)


class Entry(NamedTuple):
    """A URL in the frontier."""

    url: str
    due: int  # epoch seconds; NEVER once it is completed
    metadata: Metadata
    key: str = ""  # empty for the queue that the settings give it


class Recorded(NamedTuple):
    """What the records say about a URL."""

    url: str  # as the frontier holds it
    status: Status
    fetched_at: str
    origin: Metadata  # what the URL was first queued with
    last_visit: Metadata  # lets the next visit find out that the page is unchanged


class Review(NamedTuple):
    """What the settings mean for a scheduled URL."""

    entry: Entry  # as it should be stored, or kept in the folder if it is dropped
    refusal: Cause | None = None
    is_dropped: bool = False


class Task(StrEnum):
    """Work on the frontier that a run needs before its topology starts."""

    REFRESH = "refresh"
    RETRY = "retry"
    REVISITS = "revisits"  # give each completed URL the date of its next visit
    CUT_LINKS = "cut_links"  # queue the links that were cut as traps and are now allowed


def tasks_for_change(saved: Mapping[str, Any], conf: Mapping[str, Any]) -> set[Task]:
    """Return the work that follows from replacing the `saved` settings."""
    tasks = set()
    if CrawlSettings.read(conf).continuous and not CrawlSettings.read(saved).continuous:
        tasks.add(Task.REVISITS)
    before = LinkSettings.read({"frontierbolt.traps.detect": True} | dict(saved))
    now = LinkSettings.read(conf)
    has_new_pattern = not set(now.allowed_traps) <= set(before.allowed_traps)
    if before.detect_traps and (has_new_pattern or not now.detect_traps):
        tasks.add(Task.CUT_LINKS)
    return tasks


class Plan:
    """The rules at the time `now`. `held` is always the frontier's entry, if it has one."""

    def __init__(self, conf: Mapping[str, Any], admission: Admission, now: int) -> None:
        self.admission = admission
        self._rules = StatusRules(conf, on_ignored=lambda key, value: None)
        self._now = now

    def due_again(self, recorded: Recorded, held: Entry | None, *, first: bool = False) -> Entry:
        """Make a URL that has a record due, with a fresh count of attempts."""
        if held is None or held.due == NEVER:
            due = FIRST if first else self._now
            return self._with_record(recorded, held, due)
        entry = self.brought_forward(held, first=first)
        remove(entry.metadata, *_LAST_VISIT)
        entry.metadata.update(recorded.last_visit)
        # A record is written before its links are stored. So a 304 is safe only for validators
        # that the frontier has too, since it gets them last.
        if any(held.metadata.get(key) != recorded.last_visit.get(key) for key in _VALIDATORS):
            remove(entry.metadata, *_VALIDATORS)
        return self._counted(entry, has_record=True)

    def due_as_new(self, held: Entry, origin: Metadata, *, first: bool = False) -> Entry:
        """Make a completed URL due whose record has been lost."""
        return held._replace(due=FIRST if first else self._now, metadata=origin)

    def brought_forward(self, held: Entry, *, first: bool = False) -> Entry:
        """Make a scheduled URL due. One that already is keeps its place in the queue."""
        metadata = dict(held.metadata)
        remove(metadata, *_LAST_ATTEMPT, BLOCKED_UNTIL)
        return held._replace(due=FIRST if first else min(held.due, self._now), metadata=metadata)

    def next_visit(self, recorded: Recorded, held: Entry | None) -> Entry | None:
        """Schedule a completed URL from the time of its last fetch, if it has a next visit."""
        if held is not None and held.due != NEVER:
            return None
        entry = self._with_record(recorded, held, NEVER)
        fetched_at = datetime.fromisoformat(recorded.fetched_at).timestamp()
        date = self._rules.next_fetch(recorded.status, entry.metadata, fetched_at)
        return entry._replace(due=self._rules.rounded(date)) if date else None

    def review(self, held: Entry, *, has_record: bool) -> Review:
        """Set a scheduled URL aside, drop it, or put it back."""
        entry = self._counted(held, has_record=has_record)
        refusal = self.admission.refusal(entry.url, entry.metadata)
        if refusal in (Cause.EXCLUDED, Cause.FORGOTTEN) and FORGOTTEN_MARK not in entry.metadata:
            return Review(entry, refusal, is_dropped=True)
        if refusal:
            return Review(self.set_aside(entry, refusal), refusal)
        return Review(self.brought_forward(entry) if why_set_aside(entry.metadata) else entry)

    def set_aside(self, held: Entry, refusal: Cause) -> Entry:
        if held.due > self._now and held.metadata.get(CAUSE) == [refusal]:
            return held
        metadata = held.metadata | {CAUSE: [refusal.value], POSTPONED: [REFUSALS[refusal]]}
        return held._replace(due=self._now + SET_ASIDE_SECONDS, metadata=metadata)

    def stays_dropped(self, dropped: Entry) -> bool:
        refusal = self.admission.refusal(dropped.url, dropped.metadata)
        return refusal in (Cause.EXCLUDED, Cause.FORGOTTEN)

    def _with_record(self, recorded: Recorded, held: Entry | None, due: int) -> Entry:
        metadata = recorded.origin | recorded.last_visit
        entry = Entry(recorded.url, due, metadata, held.key if held else "")
        return self._counted(entry, has_record=True)

    def _counted(self, entry: Entry, *, has_record: bool) -> Entry:
        """Give a ticket to exactly the URLs that their host's count includes."""
        if not self.admission.limits(entry.url):
            return entry
        metadata = {key: values for key, values in entry.metadata.items() if key != TICKET}
        if has_record:
            metadata[TICKET] = [ticket_for(entry.url)]
        return entry._replace(metadata=metadata)
