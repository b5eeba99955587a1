"""Chooses the URLs to queue again, by joining the records with the queue."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from frontierbolt.client.admin import UnsupportedError
from frontierbolt.fetch.admission import host_name
from frontierbolt.parse.urls import host_of
from frontierbolt.patterns import Pattern
from frontierbolt.runner.plan.core import Entry, Plan, Recorded
from frontierbolt.runner.plan.queue import Queue, in_portions
from frontierbolt.runner.plan.records import Records
from frontierbolt.status.checks import checked_link
from frontierbolt.status.metadata import PRIVATE_HOSTS, SCOPE
from frontierbolt.status.rules import NEVER

Change = tuple[Entry | None, Entry]  # what the frontier holds, if that is known, and what it should


@dataclass(frozen=True)
class UrlSelection:
    """The URLs of each kind that is set. `host` and `pattern` narrow them all."""

    urls: Collection[str] = ()
    errors: bool = False
    recorded: bool = False
    waiting: bool = False  # scheduled, with no record yet
    missing: bool = False  # completed, with no record
    host: str | None = None
    pattern: Pattern | None = None
    first: bool = False  # whether they go ahead of their queues

    def includes(self, url: str) -> bool:
        if self.host and host_name(url) != self.host:
            return False
        return not self.pattern or self.pattern.search(checked_link(url))


class Requeuer:
    """Finds the changes for a selection. For `urls` and `errors`, it lists nothing."""

    def __init__(
        self,
        plan: Plan,
        queue: Queue,
        records: Records,
        selection: UrlSelection,
        dropped: Mapping[str, Entry],
    ) -> None:
        self.unknown: list[str] = []  # the selection's `urls` that the crawl does not have
        self.untraced = 0  # missing URLs of which no record says how they were reached
        self._plan = plan
        self._queue = queue
        self._records = records
        self._selection = selection
        self._dropped = dropped
        self._seen: set[str] = set()

    def changes(self) -> Iterator[Change]:
        selection, records, dropped = self._selection, self._records, self._dropped
        missing: list[Entry] = []
        named = self._queue.find(selection.urls)
        for url in filter(self._is_new, selection.urls):
            held, recorded = named.get(url), records.get(url)
            if recorded or (held and (held.due or url in dropped)):
                yield self._change(url, recorded, held)
            elif held:
                missing.append(held)
            else:
                self.unknown.append(url)
        if selection.recorded:
            yield from self._all()
        elif selection.errors:
            yield from self._errors()
        if selection.missing:
            completed = (held for held in self._queue.entries(selection.host) if held.due == NEVER)
            lost = (
                held for held in completed if not (held.url in dropped or records.has(held.url))
            )
            missing += (held for held in lost if self._is_new(held.url))
        yield from self._without_records(missing)

    def _errors(self) -> Iterator[Change]:
        errors = self._records.all(errors_only=True, host=self._selection.host)
        for some in in_portions(each for each in errors if self._is_new(each.url)):
            found = self._queue.find([each.url for each in some])
            yield from (self._change(each.url, each, found.get(each.url)) for each in some)

    def _all(self) -> Iterator[Change]:
        selection = self._selection
        # A frontier that has lost URLs may have lost unfetched links, and a 304 would not add them.
        has_lost_urls = self._queue.size() < self._records.count()
        for url, recorded, held in joined(self._queue, self._records, selection.host):
            if (
                (recorded or selection.waiting)
                and url not in self._seen
                and selection.includes(url)
            ):
                if recorded and has_lost_urls:
                    recorded = recorded._replace(last_visit={})
                yield self._change(url, recorded, held)

    def _without_records(self, missing: list[Entry]) -> Iterator[Change]:
        selection = self._selection
        origins = self._records.origins_of_unrecorded([held.url for held in missing])
        for held in missing:
            if (origin := origins.get(held.url)) is None:
                host = host_of(held.url)
                # Only the user can allow a private address, by naming the URL or its host.
                if held.url in selection.urls or selection.host:
                    origin = {SCOPE: [host], PRIVATE_HOSTS: [host]}
                else:
                    origin = {SCOPE: [host]}
                    self.untraced += 1
            yield held, self._plan.due_as_new(held, origin, first=selection.first)

    def _change(self, url: str, recorded: Recorded | None, held: Entry | None) -> Change:
        first = self._selection.first
        # A dropped URL only looks completed.
        current = held if held and held.due else self._dropped.get(url, held)
        if recorded:
            return held, self._plan.due_again(recorded, current, first=first)
        assert current
        return held, self._plan.brought_forward(current, first=first)

    def _is_new(self, url: str) -> bool:
        is_new = url not in self._seen and self._selection.includes(url)
        self._seen.add(url)
        return is_new


def joined(
    queue: Queue, records: Records, host: str | None = None
) -> Iterator[tuple[str, Recorded | None, Entry | None]]:
    """Yield each URL that is scheduled or has a record, once.

    To save memory, a completed URL comes without its entry, unless that has an unusual key.
    """
    scheduled: set[str] = set()
    completed: dict[str, Entry] = {}
    with suppress(UnsupportedError):  # a sharded frontier cannot list, and the records are enough
        for held in queue.entries(host) if host else queue.notable(records.host_counts()):
            if held.due != NEVER:
                scheduled.add(held.url)
                yield held.url, records.get(held.url), held
            elif held.key:
                completed[held.url] = held
    for recorded in records.all(host=host):
        if recorded.url not in scheduled:
            yield recorded.url, recorded, completed.get(recorded.url)
