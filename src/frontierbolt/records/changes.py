"""Finds the URLs that are new, changed or gone."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from frontierbolt.parse.hashing import hash_of_text
from frontierbolt.records.reading import Record, all_records, is_unchanged

_GONE = (404, 410)


class _Content(NamedTuple):
    redirect_to: str | None
    text_hash: str
    content_hash: str | None  # an earlier release wrote none

    def differs_from(self, other: "_Content") -> bool:
        if self.content_hash and other.content_hash:
            return self.content_hash != other.content_hash
        return (self.redirect_to, self.text_hash) != (other.redirect_to, other.text_hash)


class _Observation(NamedTuple):
    fetched_at: str
    content: _Content | None  # none if the page is gone
    repeats: bool  # it found the content of the visit before


def find_changes(pages: Path, since: str | None) -> dict[str, str]:
    """Return `new`, `changed` or `gone` for each URL that is not as it was at the time `since`.

    With no time, each URL's last visit is compared with the one before. A failure other than 404
    or 410 says nothing about the content, so it is passed over.
    """
    visits: defaultdict[str, list[_Observation]] = defaultdict(list)
    for record in all_records(pages):
        if record["status"] != "ERROR" or record["http_status"] in _GONE:
            visit = _Observation(record["fetched_at"], _content(record), is_unchanged(record))
            visits[record["url"]].append(visit)
    changes = {url: _change(history, since) for url, history in visits.items()}
    return {url: change for url, change in changes.items() if change}


def _change(visits: list[_Observation], since: str | None) -> str | None:
    visits.sort(key=lambda visit: visit.fetched_at)
    since = since or visits[-1].fetched_at
    before = after = None
    for visit in visits:
        if not visit.repeats:
            after = visit.content
        if visit.fetched_at < since:
            before = after
    if before is None:
        return "new" if after else None
    if after is None:
        return "gone"
    return "changed" if after.differs_from(before) else None


def _content(record: Record) -> _Content | None:
    if record["status"] == "ERROR":
        return None
    text_hash = hash_of_text(record.get("title"), record.get("text") or "")
    return _Content(record.get("redirect_to"), text_hash, record.get("content_hash"))
