"""Finds the URLs that are new, changed or gone."""

from frontierbolt.records.fingerprint import Fingerprint
from frontierbolt.records.index import RecordIndex
from frontierbolt.records.visits import before_and_after


def find_changes(index: RecordIndex, since: str | None) -> dict[str, str]:
    """Return `new`, `changed` or `gone` for each URL that is not as it was at the time `since`.

    With no time, each URL's last visit is compared with the one before. A failure other than 404
    or 410 says nothing about the content, so it is passed over.
    """
    changes = {}
    compared: list[int] = []
    for url, history in index.histories():
        before, after = (
            None if visit is None or visit.is_gone else visit
            for visit in before_and_after(history, since)
        )
        if before and after and before != after:
            compared += before.place, after.place
        elif before != after:
            changes[url] = "new" if after else "gone"

    waiting: dict[str, str] = {}  # the fingerprint of whichever visit came first in the files
    for row in index.visit_rows(compared):
        fingerprint = Fingerprint.of(index.read(row))
        if row.url not in waiting:
            waiting[row.url] = fingerprint.packed()
        elif fingerprint.differs_from(Fingerprint.parse(waiting.pop(row.url))):
            changes[row.url] = "changed"
    return changes
